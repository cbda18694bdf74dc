//! The start of a hash, which is enough to tell one node's clock events apart.

use crate::loti::wire::WireHash;

pub(super) type Mark = u64;

#[inline(always)]
pub(super) fn mark(hash: WireHash) -> Option<Mark> {
    hash.0.first_chunk().copied().map(Mark::from_be_bytes)
}
