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

/// As much of an origin as a message names, for the tables that keep one with each record.
#[derive(Clone, Copy)]
pub(crate) struct Spot {
    input: u32,
    /// As an `Option` it would take half as much room again.
    frame: u64,
    has_frame: bool,
}

impl Spot {
    /// Names it in a message that stands at `here`.
    pub fn seen_from(self, here: Origin) -> String {
        match (self.has_frame.then_some(self.frame), self.input == here.input) {
            (Some(frame), true) => format!("frame {frame}"),
            (Some(frame), false) => format!("frame {frame} of input {}", self.input + 1),
            (None, true) => "an earlier record".into(),
            (None, false) => format!("input {}", self.input + 1),
        }
    }
}

impl Origin {
    pub(crate) fn spot(self) -> Spot {
        Spot { input: self.input, frame: self.frame.unwrap_or(0), has_frame: self.frame.is_some() }
    }

    /// Nanoseconds since `earlier`, if both are on one capture's clock.
    pub fn since(self, earlier: Self) -> Option<i64> {
        Some(self.time?.since(earlier.time?)).filter(|_| self.capture == earlier.capture)
    }
}
