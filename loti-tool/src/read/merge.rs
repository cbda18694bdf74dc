//! Several inputs as one stream, in time order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use indicatif::ProgressBar;
use loti_core::internal::origin::Origin;
use loti_core::wire::Timestamp;

use super::decoder::Unit;
use super::source::Source;
use super::{Input, ReadOptions};

/// How the reading of all inputs ended.
#[derive(Default)]
pub struct ReadEnd {
    pub frames: u64,
    /// Each names its input.
    pub faults: Vec<anyhow::Error>,
    pub interrupted: bool,
}

type Waiting = Option<(Origin, Unit)>;

pub struct Merged {
    sources: Vec<(String, Source, Waiting)>,
    /// The time of each source's waiting unit. Those without a time come first, in their order.
    waiting: BinaryHeap<Reverse<(Option<Timestamp>, usize)>>,
    /// Sources with no unit waiting. They are read only when needed, since a pipe may block.
    to_read: Vec<usize>,
    ending: ReadEnd,
}

impl Merged {
    /// An input that cannot be opened is noted, and the rest go on.
    pub fn open(inputs: &[Input], reading: &ReadOptions, progress: &ProgressBar) -> Self {
        let mut merged = Self {
            sources: Vec::new(),
            waiting: BinaryHeap::new(),
            to_read: Vec::new(),
            ending: ReadEnd::default(),
        };
        for (index, input) in (0..).zip(inputs) {
            match Source::open(input, index, reading, progress) {
                Ok(source) => merged.sources.push((input.label(), source, None)),
                Err(error) => {
                    merged.ending.faults.push(error.context(input.label()));
                    continue;
                }
            }
            // ReadOptions at once closes a small file, so that thousands of proofs can be named.
            merged.read(merged.sources.len() - 1, &mut || ());
        }
        merged
    }

    pub fn next(&mut self, before_read: &mut dyn FnMut()) -> Option<(Origin, Unit)> {
        if let [(_, only, waiting)] = &mut self.sources[..] {
            return waiting.take().or_else(|| only.next(before_read));
        }
        while let Some(index) = self.to_read.pop() {
            self.read(index, before_read);
        }
        let Reverse((_, index)) = self.waiting.pop()?;
        self.to_read.push(index);
        self.sources[index].2.take()
    }

    fn read(&mut self, index: usize, before_read: &mut dyn FnMut()) {
        let (_, source, waiting) = &mut self.sources[index];
        *waiting = source.next(before_read);
        self.waiting.extend(waiting.as_ref().map(|next| Reverse((next.0.time, index))));
    }

    pub fn end(mut self) -> ReadEnd {
        for (label, source, _) in self.sources {
            self.ending.frames += source.frames();
            self.ending.interrupted |= source.interrupted;
            self.ending.faults.extend(source.fault.map(|fault| fault.context(label)));
        }
        self.ending
    }
}
