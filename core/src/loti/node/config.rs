//! How a node behaves.

use super::routing::Routing;
use crate::base::time::Timestamp;

/// Times are in nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// Between the ticks of chain 0.
    pub interval: i64,
    /// How long a discovery lasts.
    pub expiry: i64,
    /// How many clock events each chain keeps.
    pub keep: usize,
    pub routing: Routing,
}

impl Config {
    pub const DEFAULT: Self = Self {
        interval: Timestamp::SECOND,
        expiry: 5 * Timestamp::SECOND,
        keep: 4096,
        routing: Routing::Static,
    };

    pub(super) fn first_resend(&self) -> i64 {
        self.longest_resend().min(Timestamp::SECOND / 2) / 2
    }

    /// Short enough for a dozen tries, which ten lossy hops each way need.
    pub(super) fn longest_resend(&self) -> i64 {
        (self.expiry / 10).max(2_000_000)
    }
}
