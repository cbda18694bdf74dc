//! Saves a file without ever replacing another.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use loti_core::text::Hex;
use sha2::{Digest as _, Sha256};

use crate::draft::{PUBLIC, create_file};
use crate::files;

/// Writes `STEM.EXTENSION`. If that file holds other bytes, the new file's name also gets a hash of its bytes.
pub fn save(folder: &Path, stem: &str, extension: &str, bytes: &[u8]) -> Result<PathBuf> {
    let digest = Sha256::digest(bytes);
    for name in [format!("{stem}.{extension}"), format!("{stem}-{}.{extension}", Hex(&digest[..8]))]
    {
        let path = folder.join(name);
        let written = if path.exists() {
            Err(ErrorKind::AlreadyExists.into())
        } else {
            create_file(&path, bytes, PUBLIC)
        };
        match written {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                if path.is_file()
                    && files::read_at_most(&path, bytes.len()).is_ok_and(|there| there == bytes)
                {
                    return Ok(path);
                }
            }
            written => {
                return written
                    .with_context(|| format!("cannot write {}", path.display()))
                    .map(|_| path);
            }
        }
    }
    bail!("other files in {} have both names for {stem}.{extension}", folder.display())
}
