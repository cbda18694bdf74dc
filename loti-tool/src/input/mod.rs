//! Inputs of every kind, told apart by content, merged into one stream of sightings.

mod chunks;
mod dump;
mod merge;
mod source;
mod text;

pub use merge::{Ending, Merged};
pub use source::Source;

use std::path::{Path, PathBuf};

use anyhow::Result;
use bytes::BytesMut;
use loti_core::text::Escaped;

use crate::json::Sealer;
use crate::protocol::Protocol;
use crate::sighting::Sighting;

#[derive(Clone)]
pub enum Input {
    Stdin,
    File(PathBuf),
    /// One datagram from the command line.
    Given(Vec<u8>),
}

impl From<&Path> for Input {
    fn from(path: &Path) -> Self {
        if path == Path::new("-") { Self::Stdin } else { Self::File(path.into()) }
    }
}

impl Input {
    pub fn is_live(&self) -> bool {
        let metadata = match self {
            Self::Stdin => Path::new("/dev/stdin").metadata(),
            Self::File(path) => path.metadata(),
            Self::Given(_) => return false,
        };
        metadata.is_ok_and(|file| !file.is_file())
    }

    /// The name as the user gave it.
    pub fn name(&self) -> String {
        match self {
            Self::Stdin => "-".into(),
            Self::File(path) => path.display().to_string(),
            Self::Given(_) => "--hex".into(),
        }
    }

    /// The name in a message.
    pub fn label(&self) -> String {
        match self {
            Self::Stdin => "standard input".into(),
            _ => Escaped(&self.name()).to_string(),
        }
    }
}

/// How to read inputs that are not captures.
#[derive(Clone, Default)]
pub struct Reading {
    /// Of bytes that do not name their own.
    pub protocol: Protocol,
    pub raw: Raw,
    pub sealer: Option<Sealer>,
}

/// When an input's bytes are themselves one datagram.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Raw {
    /// If they parse as one. Any other binary file is a mistake.
    #[default]
    IfSound,
    IfBinary,
    Always,
}

/// Turns one input's bytes into sightings, as they arrive.
pub trait Decoder: Send {
    /// Takes what it can off the front of `buffer`.
    fn feed(&mut self, buffer: &mut BytesMut) -> Result<()>;

    /// No more is coming, perhaps because of a fault: let out all that was waiting for more.
    fn give_up(&mut self) {}

    /// The input has come to its end, with `rest` left over.
    fn finish(&mut self, rest: &mut BytesMut) -> Result<()>;

    fn pop(&mut self) -> Option<Sighting>;

    /// Somebody is watching: hold nothing back for the sake of order.
    fn hurry(&mut self) {}

    fn frames(&self) -> u64 {
        0
    }
}
