//! How a run ends.

use loti_core::evidence::Refusal;

/// The exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Done,
    /// An error was found, or there was nothing to verify.
    Failed,
    /// Bad usage, or unreadable input.
    Trouble,
    /// No error was found, but something went unchecked.
    Unchecked,
    /// A node refused a command, with this code.
    Refused(u8),
    Interrupted,
    PipeClosed,
}

impl Status {
    /// For a question whose answer is no.
    pub fn of_refusal(refusal: &Refusal) -> Self {
        if refusal.reason.leaves_doubt() { Self::Unchecked } else { Self::Failed }
    }

    pub fn code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Failed => 1,
            Self::Trouble => 2,
            Self::Unchecked => 3,
            Self::Refused(code) => code,
            Self::Interrupted => 130,
            Self::PipeClosed => 141,
        }
    }
}
