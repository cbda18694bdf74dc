//! What `loti-core` may not do for itself: the clock, entropy and key files.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow, ensure};
use loti_core::identity::Identity;
use loti_core::random::Random;
use loti_core::wire::Timestamp;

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
