//! The replies of the control protocol, and its client. The daemon has the other end.

pub mod client;

use std::fmt::{self, Display};

pub type Fields = Vec<(String, String)>;

/// The codes of an error reply, which the clients exit with.
pub const USAGE: u8 = 2;
pub const NOT_FOUND: u8 = 4;
pub const ABORTED: u8 = 6;

#[derive(Debug)]
pub struct Refusal {
    pub code: u8,
    pub message: String,
}

pub type ControlReply = Result<Fields, Refusal>;

impl Refusal {
    pub fn new(code: u8, message: impl Display) -> Self {
        Self { code, message: message.to_string() }
    }

    pub fn usage(message: impl Display) -> Self {
        Self::new(USAGE, message)
    }

    pub fn aborted(why: anyhow::Error) -> Self {
        Self::new(ABORTED, format_args!("{why:#}"))
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}
