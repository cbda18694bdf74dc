//! The one way in which a file is written: whole, or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::{NamedTempFile, TempPath};

use crate::platform;

/// Modes for a new file, before the umask.
pub const PRIVATE: u32 = 0o600;
pub const PUBLIC: u32 = 0o666;
/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// A file in the making. If the draft is dropped, nothing on the disk has changed.
pub struct Draft {
    pub file: File,
    name: TempPath,
    /// `None` if the file has its final name already.
    destination: Option<PathBuf>,
}

/// Where a write to `path` lands, whether or not a file is there.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let Ok(link) = path.read_link() else { return Ok(path) };
        path = path.with_file_name(link);
    }
    path.canonicalize()
}

/// How the names of a file's drafts start.
fn mark_of(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    format!(".draft-{:08x}-", crc32fast::hash(name))
}

/// Removes the drafts of `path` that a killed program has left. Only its sole writer may do so.
pub fn remove_abandoned(path: &Path) -> io::Result<()> {
    let path = resolve(path)?;
    for entry in fs::read_dir(path.parent().unwrap_or(&path))? {
        let entry = entry?;
        if entry.file_name().as_encoded_bytes().starts_with(mark_of(&path).as_bytes()) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

impl Draft {
    /// A draft under a hidden name. It takes over the mode of the file that it will replace.
    pub fn beside(path: &Path, mode: u32) -> io::Result<Self> {
        let path = resolve(path)?;
        // A rename would get round a file's write protection.
        let old = path
            .exists()
            .then(|| File::options().write(true).open(&path)?.metadata())
            .transpose()?;
        let mut builder = tempfile::Builder::new();
        platform::with_mode(&mut builder, if old.is_some() { PRIVATE } else { mode });
        let folder = path.parent().unwrap_or(&path);
        let (file, name) = builder.prefix(&mark_of(&path)).tempfile_in(folder)?.into_parts();
        old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
        Ok(Self { file, name, destination: Some(path) })
    }

    /// Like [`Self::beside`], but a new file gets its final name at once, so that it can be followed as it grows.
    pub fn growing(path: &Path) -> io::Result<Self> {
        if path.exists() {
            return Self::beside(path, PUBLIC);
        }
        let path = resolve(path)?;
        let file = File::create_new(&path)?;
        Ok(Self { file, name: TempPath::try_from_path(path)?, destination: None })
    }

    pub fn replaces_a_file(&self) -> bool {
        self.destination.as_deref().is_some_and(Path::exists)
    }

    pub fn commit(self) -> io::Result<()> {
        self.file.sync_all()?;
        let folder = self.name.parent().map(File::open);
        match self.destination {
            Some(path) => self.name.persist(path)?,
            None => drop(self.name.keep()?),
        }
        // A folder may be writable without being readable.
        folder.and_then(Result::ok).map_or(Ok(()), |folder| folder.sync_all())
    }
}

/// Puts a whole new file in place, or leaves the old file.
pub fn replace_file(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    replace_with(path, mode, |file| Ok(file.write_all(bytes)?))
}

/// Like [`replace_file`], with what `fill` writes.
pub fn replace_with(
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&mut File) -> Result<()>,
) -> Result<()> {
    let write = || {
        ensure!(fs::metadata(path).ok().is_none_or(|it| it.is_file()), "it is not a plain file");
        let mut draft = Draft::beside(path, mode)?;
        fill(&mut draft.file)?;
        Ok(draft.commit()?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn unnamed_beside(path: &Path, bytes: &[u8], mode: u32) -> io::Result<NamedTempFile> {
    let (path, mut builder) = (std::path::absolute(path)?, tempfile::Builder::new());
    platform::with_mode(&mut builder, mode);
    let mut file = builder.tempfile_in(path.parent().unwrap_or(&path))?;
    file.write_all(bytes).map(|()| file)
}

/// Makes a whole file, unless the name is taken. A power cut may still lose its bytes.
pub fn create_file(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    Ok(unnamed_beside(path, bytes, mode)?.persist_noclobber(path).map(drop)?)
}

/// Like [`create_file`], but the file gets its name only once its bytes are on the disk.
pub fn create_lasting_file(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let file = unnamed_beside(path, bytes, mode)?;
    file.as_file().sync_all()?;
    Ok(file.persist_noclobber(path).map(drop)?)
}
