//! The order of the second reading: one file as it stands, and several merged by time.

use std::collections::BTreeMap;

use anyhow::Result;
use loti_core::inspect::FrameId;

use crate::read::{Pipeline, RawRecord, Record, first_time, raw_records};

impl Pipeline {
    /// The first input of each file. A joined file is among the inputs once for each of its captures.
    fn files(&self) -> impl Iterator<Item = usize> {
        (0..self.inputs.len()).filter(|index| self.frames_of_inputs[*index].start == 0)
    }

    pub(super) fn has_several_files(&self) -> bool {
        self.files().nth(1).is_some()
    }

    /// Each record, with the frame that it holds or follows.
    pub(super) fn each_record(
        &self,
        mut take: impl FnMut(FrameId, RawRecord) -> Result<()>,
    ) -> Result<()> {
        // Each file by when its next record is due. A file stays closed until then, so there may be any number.
        let start = |index: usize| ((first_time(&self.inputs[index], &self.options), index), None);
        let mut due: BTreeMap<_, _> = self.files().map(start).collect();
        while let Some(((_, mut index), open)) = due.pop_first() {
            let mut records = match open {
                Some(records) => records,
                None => raw_records(&self.inputs[index])?.peekable(),
            };
            let rival = due.first_key_value().map(|(key, _)| key.0);
            while let Some(record) = records.next() {
                index += usize::from(record.number >= self.frames_of_inputs[index].end);
                take(FrameId { input: index as u32, frame: record.number }, record)?;
                if let Some(RawRecord { record: Record::Frame(next), .. }) = records.peek()
                    && rival.is_some_and(|time| time < next.time)
                {
                    due.insert((next.time, index), Some(records));
                    break;
                }
            }
        }
        Ok(())
    }
}
