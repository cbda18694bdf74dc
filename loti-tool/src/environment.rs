//! What `loti-core` may not get for itself: the time, and entropy.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Result, anyhow};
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
