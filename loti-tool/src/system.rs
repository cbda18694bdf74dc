//! What `loti-core` may not do for itself: the clock, entropy and key files.

use std::fs::{File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow, ensure};
use loti_core::identity::Identity;
use loti_core::random::Random;
use loti_core::wire::Timestamp;
use tempfile::{NamedTempFile, PersistError};

use crate::output;

/// Where the clock stands in a seeded run: 2026-01-01T00:00:00Z.
pub const SEEDED_TIME: Timestamp = Timestamp(1_767_225_600 * Timestamp::SECOND);

pub fn now() -> Timestamp {
    let since_1970 = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    Timestamp(i64::try_from(since_1970.as_nanos()).unwrap_or(i64::MAX))
}

pub fn entropy() -> Result<[u8; 32]> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|error| anyhow!("the system gives no random numbers: {error}"))?;
    Ok(bytes)
}

pub fn random() -> Result<Random> {
    entropy().map(Random::from_entropy)
}

/// A whole file of at most `most` bytes.
pub fn read_at_most(path: &Path, most: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(most as u64 + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.len() <= most, "{} is longer than the limit of {most} bytes", path.display());
    Ok(bytes)
}

pub fn read_key(path: &Path) -> Result<Identity> {
    let secret = read_at_most(path, 4096)?.try_into().map_err(|bytes: Vec<u8>| {
        anyhow!(
            "{} is not a key file: expected 32 raw bytes, found {}",
            path.display(),
            bytes.len()
        )
    })?;
    Ok(Identity::signed(&secret))
}

/// A node's own key, which is made private if it is not.
pub fn read_own_key(path: &Path) -> Result<Identity> {
    let identity = read_key(path)?;
    if path.metadata()?.permissions().mode() & 0o077 != 0 {
        let outcome = match std::fs::set_permissions(path, Permissions::from_mode(0o600)) {
            Ok(()) => "it is private now".into(),
            Err(error) => format!("cannot change that: {error}"),
        };
        output::warning(format_args!("others could read the key {}; {outcome}", path.display()));
    }
    Ok(identity)
}

/// Makes a key file, and never replaces one.
pub fn make_key(path: &Path) -> Result<Identity> {
    ensure!(
        !path.exists(),
        "{} exists already, and is left as it is. --show prints its id",
        path.display()
    );
    let secret = entropy()?;
    write_beside(path, &secret, |file| file.persist_noclobber(path))?;
    Ok(Identity::signed(&secret))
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
fn write_beside(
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
