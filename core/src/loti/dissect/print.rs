//! What tells one datagram from all others.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::LazyLock;

use foldhash::quality::RandomState;

use crate::base::flow::{Ends, Flow};

/// A hash of a datagram's addresses and payload, with a seed that holds for this run alone. It is
/// taken with the checks, on any thread, while the bytes are still in the processor's cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Print(u64);

impl Print {
    #[inline(always)]
    pub(crate) fn of(flow: Option<&Flow>, payload: &[u8]) -> Self {
        static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        let mut hasher = SEED.build_hasher();
        hasher.write(payload);
        flow.inspect(|flow| Ends::from(*flow).hash(&mut hasher));
        Self(hasher.finish())
    }
}
