//! Reads and replaces whole files.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use loti_core::wire::Digest;
use sha2::{Digest as _, Sha256};
use tempfile::{NamedTempFile, PersistError};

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

/// Refuses to let output take the place of what can never be made again.
pub fn ensure_replaceable(path: &Path) -> Result<()> {
    let Some(file) = path.metadata().ok().filter(|file| file.is_file()) else { return Ok(()) };
    let mut magic = [0; 4];
    let is_store = File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"redb";
    let is_key = file.len() == 32 && file.permissions().mode() & 0o077 == 0;
    let what = if is_key { "a private key" } else { "a node's store" };
    ensure!(
        !is_key && !is_store,
        "{} looks like {what}, and is left as it is. Name another file",
        path.display()
    );
    Ok(())
}

/// Puts a whole new file in place, or leaves the old one.
pub fn replace_file(path: &Path, bytes: &[u8]) -> Result<()> {
    ensure!(!path.exists() || path.is_file(), "{} is not a plain file", path.display());
    ensure_replaceable(path)?;
    write_beside(path, bytes, |file| file.persist(path))
}

/// Writes a private file next to `path`, and has `place` give it its name.
pub fn write_beside(
    path: &Path,
    bytes: &[u8],
    place: impl FnOnce(NamedTempFile) -> Result<File, PersistError>,
) -> Result<()> {
    let write = || -> Result<()> {
        let folder = std::path::absolute(path)?.parent().context("it has no folder")?.to_path_buf();
        let mut file = NamedTempFile::new_in(&folder)?;
        file.write_all(bytes).and_then(|()| file.as_file().sync_all())?;
        place(file)?;
        Ok(File::open(folder)?.sync_all()?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
