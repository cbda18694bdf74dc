//! Where and when something was seen.

use super::time::Timestamp;

/// Where and when something was seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// Which of the inputs.
    pub input: u32,
    /// The number of the recording. Inputs that continue one another, as rotated files do, share the
    /// number of the first input.
    pub capture: u32,
    /// The frame's number, as in Wireshark.
    pub frame: Option<u64>,
    /// The time on the clock of the capturing host.
    pub time: Option<Timestamp>,
    /// The packet's number within its frame, from 1. Without frames, its number within the input. The
    /// number is 0 for a whole file, and for a packet that never came whole.
    pub number: u32,
}

/// One frame of one input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FrameId {
    /// Which of the inputs.
    pub input: u32,
    /// The frame's number, as in Wireshark.
    pub frame: u64,
}

impl FrameId {
    /// The frame's number, if the frame is in the same input as `origin`.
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
