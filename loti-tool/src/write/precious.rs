//! The files that output must not take the place of.

use std::fs::{File, TryLockError};
use std::io::{Cursor, Read};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use loti_core::proof;
use loti_core::snapshot;

use crate::{read, stored};

const KEY_SIZE: usize = 32;

/// A kind of file that may be the only copy of some evidence.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Precious {
    Capture,
    Proof,
    Evidence,
    Snapshot,
}

impl Precious {
    pub const ALL: &[Self] = &[Self::Capture, Self::Proof, Self::Evidence, Self::Snapshot];
}

#[derive(clap::Args, Clone, Copy)]
pub struct Force {
    /// Replace the output file even if it is a capture, proof, evidence file or snapshot, of a kind that this command does not make
    #[arg(long, global = true)]
    pub force: bool,
}

impl Force {
    /// What a command that `makes` these kinds of file may replace.
    pub fn or(self, makes: &'static [Precious]) -> &'static [Precious] {
        if self.force { Precious::ALL } else { makes }
    }
}

pub fn ensure_replaceable(path: &Path, replaceable: &[Precious]) -> Result<()> {
    if !path.is_file() {
        return Ok(());
    }
    let name = path.display();
    let mut start = Vec::new();
    let Ok(file) =
        File::open(path).and_then(|file| (&file).take(4096).read_to_end(&mut start).map(|_| file))
    else {
        bail!("{name} cannot be read to see what it holds, and is left as it is");
    };
    let never = |what| format!("{name} looks like {what}, and is left as it is. Name another file");
    ensure!(start.len() != KEY_SIZE, never("a private key"));
    ensure!(!start.starts_with(stored::MAGIC) && !stored::is_lmdb(&start), never("a node's store"));
    let is_locked = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    ensure!(
        !is_locked,
        "a running node or another program has locked {name}, which is left as it is"
    );
    let has_key = |key: &str| memchr::memmem::find(&start, key.as_bytes()).is_some();
    let (kind, what) = match start.trim_ascii_start() {
        _ if start.starts_with(proof::MAGIC) => (Precious::Proof, "a proof"),
        _ if start.starts_with(snapshot::MAGIC) => (Precious::Snapshot, "a snapshot"),
        [b'{', ..] if has_key("\"claim\"") || has_key("\"records\"") => {
            (Precious::Evidence, "an evidence file")
        }
        _ if read::is_capture(Box::new(Cursor::new(start.clone()).chain(file))) => {
            (Precious::Capture, "a capture")
        }
        _ => return Ok(()),
    };
    ensure!(
        replaceable.contains(&kind),
        "{name} is {what}, and is left as it is. Name another file, or add --force"
    );
    Ok(())
}
