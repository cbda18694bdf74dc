//! How a node behaves.

use super::routing::Routing;
use crate::base::time::Timestamp;

pub(super) const NOT_STARTED: Timestamp = Timestamp(i64::MIN);
/// During a smaller step back, the timestamps stand still. That keeps the chains across the step valid.
pub const LEAST_STEP: i64 = Timestamp::SECOND / 4;

/// Times are in nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// The time between the ticks of chain 0.
    pub interval: i64,
    /// How long a query lasts.
    pub expiry: i64,
    /// How many clock events each chain but the coarsest keeps.
    pub keep: usize,
    /// Where requests go.
    pub routing: Routing,
}

impl Config {
    /// The settings of a node without flags.
    pub const DEFAULT: Self = Self {
        interval: Timestamp::SECOND,
        expiry: 5 * Timestamp::SECOND,
        keep: 4096,
        routing: Routing::Static,
    };

    /// How long a neighbor may be silent before the node reports a trouble.
    pub fn silence(&self) -> i64 {
        self.interval.max(Timestamp::SECOND).saturating_mul(5)
    }

    pub(super) fn first_resend(&self) -> i64 {
        self.longest_resend().min(Timestamp::SECOND / 2) / 2
    }

    /// How long after a query's start its first and its second flood come, if the query has a route.
    pub(super) fn floods(&self) -> [i64; 2] {
        [(self.expiry / 5 * 2).min(2 * Timestamp::SECOND), self.expiry / 5 * 3]
    }

    /// Short enough for a dozen tries, which are needed over ten lossy hops each way.
    pub(super) fn longest_resend(&self) -> i64 {
        (self.expiry / 10).max(2_000_000)
    }
}
