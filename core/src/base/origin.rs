//! Where and when something was seen.

use super::time::Timestamp;

/// Where and when something was seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// Which of the inputs.
    pub input: u32,
    /// Which recording. Inputs that follow one another, as rotated files do, share the number of
    /// the first; any other has its own.
    pub capture: u32,
    /// As Wireshark numbers it.
    pub frame: Option<u64>,
    /// On the clock of the host that captured it.
    pub time: Option<Timestamp>,
    /// Which packet of its frame or, where there are no frames, of its input, from 1. It is 0 for a
    /// whole file, and for what never came whole.
    pub number: u32,
}

/// One frame of one input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FrameId {
    /// Which of the inputs.
    pub input: u32,
    /// As Wireshark numbers it.
    pub frame: u64,
}

impl FrameId {
    /// Its number, if it is of the same input as `origin`.
    pub(crate) fn seen_from(self, origin: Origin) -> Option<u64> {
        (self.input == origin.input).then_some(self.frame)
    }
}

impl Origin {
    /// `None` for what came in no frame.
    pub fn frame_id(self) -> Option<FrameId> {
        Some(FrameId { input: self.input, frame: self.frame? })
    }

    /// Nanoseconds since `earlier`, if both are on one capture's clock.
    pub fn since(self, earlier: Self) -> Option<i64> {
        Some(self.time?.since(earlier.time?)).filter(|_| self.capture == earlier.capture)
    }
}
