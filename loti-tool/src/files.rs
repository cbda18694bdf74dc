//! Reads whole files.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use loti_core::wire::Digest;
use sha2::{Digest as _, Sha256};
use walkdir::DirEntry;

/// A whole file of at most `most` bytes.
pub fn read_at_most(path: &Path, most: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(most as u64 + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.len() <= most, "{} is longer than the limit of {most} bytes", path.display());
    Ok(bytes)
}

/// The SHA-256 of a file of any size; `-` is standard input.
pub fn digest_of(path: &Path) -> Result<Digest> {
    let digest = || -> io::Result<Digest> {
        let file: Box<dyn Read> =
            if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let mut reader = BufReader::with_capacity(128 << 10, file);
        let mut hasher = Sha256::new();
        while let chunk @ [_, ..] = reader.fill_buf()? {
            hasher.update(chunk);
            let size = chunk.len();
            reader.consume(size);
        }
        Ok(Digest(hasher.finalize().into()))
    };
    digest().with_context(|| format!("cannot read {}", path.display()))
}

/// Whether a walk through a folder takes this entry. A hidden file or folder is taken only if the user named it.
pub fn is_shown(entry: &DirEntry) -> bool {
    entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
}
