//! The short hash by which a datagram is known when it comes again.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::LazyLock;

use foldhash::quality::RandomState;

use crate::base::flow::{Ends, Flow};

/// A hash of a datagram's addresses and payload, with a seed that holds for this run alone. It is
/// taken with the checks, on any thread, while the bytes are still in the processor's cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RepeatKey(u64);

impl RepeatKey {
    #[inline(always)]
    pub(crate) fn of(flow: Option<&Flow>, payload: &[u8]) -> Self {
        static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        let mut hasher = SEED.build_hasher();
        hasher.write(payload);
        flow.inspect(|flow| Ends::from(*flow).hash(&mut hasher));
        Self(hasher.finish())
    }
}
