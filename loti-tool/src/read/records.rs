//! What the commands that prove things need of the reading.

use anyhow::{Result, bail};
use loti_core::evidence::{Evidence, Limit, Room};
use loti_core::inspect::{Inspected, Recorder};
use loti_core::text::Count;

use super::pipeline::{Consumer, Pipeline, Reading};
use crate::output::{self, Out};

/// The error that ends a command at once, since the records that it needs have been forgotten.
#[derive(Debug)]
pub struct PastLimit(pub Limit);

impl std::fmt::Display for PastLimit {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "the inputs are past the limit of {} {}. Give fewer", self.0.most, self.0.what)
    }
}

impl std::error::Error for PastLimit {}

/// The evidence is all that is wanted.
struct Gather;

impl Consumer for Gather {
    const LOTI_ONLY: bool = true;
    const NEEDS_CONTENT: bool = true;

    fn packet(&mut self, _: &Inspected, _: &mut Out) -> Result<()> {
        Ok(())
    }

    fn flush(&mut self, recorder: &Recorder, _: &mut Out) -> Result<()> {
        match recorder.evidence().and_then(Evidence::forgot) {
            Some(limit) => bail!(PastLimit(limit)),
            None => Ok(()),
        }
    }
}

impl Pipeline {
    /// Reads all inputs, and tells the user of the records that prove nothing.
    pub fn gather(&mut self, allow_unsigned: bool) -> Result<Reading> {
        self.settings.room = Room::QUESTIONS;
        let reading = self.run(&mut Gather, &mut Out::new())?;
        let [unsound, unsigned] = reading.evidence()?.left_out().map(|count| match count {
            0 => None,
            1 => Some("1 datagram or file".into()),
            _ => Some(format!("{} or files", Count(count, "datagram"))),
        });
        if let Some(unsound) = unsound {
            output::warning(format_args!(
                "left out unsound or doubtful records of {unsound}; `verify` names them"
            ));
        }
        if let Some(unsigned) = unsigned.filter(|_| !allow_unsigned) {
            output::note(format_args!(
                "left out the unsigned records of {unsigned}; --allow-unsigned takes them"
            ));
        }
        Ok(reading)
    }
}
