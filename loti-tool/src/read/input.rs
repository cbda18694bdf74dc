//! What the user named as an input, and how to read it.

use std::ops::Range;
use std::path::{Path, PathBuf};

use loti_core::evidence::Prefix;
use loti_core::inspect::{PROTOCOLS, Protocol};
use loti_core::json::Sealer;
use loti_core::text::Escaped;

use crate::spool::Spool;

#[derive(Clone)]
pub enum Input {
    Stdin,
    File(PathBuf),
    /// One datagram from the command line.
    Given(Vec<u8>),
    /// A network interface, by its name.
    Interface(String),
    /// Bytes in a temporary file, and what messages call them.
    Spooled(Spool, String),
}

impl From<&Path> for Input {
    fn from(path: &Path) -> Self {
        if path == Path::new("-") { Self::Stdin } else { Self::File(path.into()) }
    }
}

impl Input {
    pub fn is_live(&self) -> bool {
        let metadata = match self {
            Self::Stdin => crate::platform::as_file(std::io::stdin()).and_then(|it| it.metadata()),
            Self::File(path) => path.metadata(),
            Self::Given(_) | Self::Spooled(..) => return false,
            Self::Interface(_) => return true,
        };
        metadata.is_ok_and(|file| !file.is_file())
    }

    /// Whether the input is a file, which can be read twice.
    pub fn is_stored(&self) -> bool {
        !matches!(self, Self::Stdin | Self::Given(_)) && !self.is_live()
    }

    /// The name as the user gave it.
    pub fn name(&self) -> String {
        match self {
            Self::Stdin => "-".into(),
            Self::File(path) => path.display().to_string(),
            Self::Given(_) => "--hex".into(),
            Self::Interface(name) | Self::Spooled(_, name) => name.clone(),
        }
    }

    /// The name in a message, before it is escaped.
    pub fn title(&self) -> String {
        if let Self::Stdin = self { "standard input".into() } else { self.name() }
    }

    /// The name in a message.
    pub fn label(&self) -> String {
        Escaped(&self.title()).to_string()
    }
}

/// How to read inputs that are not captures.
#[derive(Clone)]
pub struct ReadOptions {
    /// The protocol of bytes that do not name their own protocol.
    pub protocol: &'static Protocol,
    pub raw: Raw,
    pub sealer: Option<Sealer>,
    /// While a pipe is silent, its capture's time is taken to go on.
    pub keeps_time: bool,
    /// The only events that the command asks about. A large snapshot is then read piece by piece.
    pub sought: Option<Vec<Prefix>>,
    /// The frames of a capture that are read.
    pub frames: Range<u64>,
}

/// When an input's bytes are themselves one datagram.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Raw {
    /// Only if the bytes parse as a datagram. Any other binary file is a mistake.
    #[default]
    IfSound,
    IfBinary,
    Always,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            protocol: PROTOCOLS[0],
            raw: Raw::default(),
            sealer: None,
            keeps_time: false,
            sought: None,
            frames: 0..u64::MAX,
        }
    }
}
