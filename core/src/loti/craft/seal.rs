//! Computes the hashes, links and signatures that a chain lacks, or that an edit has outdated.

use foldhash::HashMap;

use super::keyring::Keyring;
use crate::loti::wire::layout::SIGNATURE;
use crate::loti::wire::{ChainBuf, HashBuf, NodeId, RecordBuf, ReferenceBuf};

/// What was left out of one record.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gaps {
    pub hash: bool,
    pub signature: bool,
    pub references: bool,
    /// The references whose hash was left out. Each of them stands for the record before.
    pub reference_hashes: Vec<usize>,
}

/// A record that needed a signature by a node whose key is not at hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unsealed {
    /// In time order.
    pub index: usize,
    pub creator: NodeId,
    /// Whether the record keeps a signature that no longer holds. Otherwise it has no signature.
    pub stale: bool,
}

/// Fills the `gaps`, which are in time order. With `rehash`, this also recomputes every hash, links each
/// record to the record before it, and signs again with signatures of the same length.
pub(crate) fn seal(
    chain: &mut ChainBuf,
    gaps: &[Gaps],
    rehash: bool,
    keys: &Keyring,
) -> Vec<Unsealed> {
    let mut unsealed = Vec::new();
    let no_gaps = Gaps::default();
    let mut renamed: HashMap<HashBuf, ReferenceBuf> = HashMap::default();
    let mut before: Option<ReferenceBuf> = None;
    for (index, record) in chain.records_mut().enumerate() {
        let gaps = gaps.get(index).unwrap_or(&no_gaps);
        let old_hash = record.hash.clone();
        for reference in record.references.iter_mut().filter(|_| rehash) {
            if let Some(new) = renamed.get(&reference.hash) {
                *reference = new.clone();
            }
        }
        if let Some(before) = before {
            for at in &gaps.reference_hashes {
                record.references[*at].hash = before.hash.clone();
            }
            if (rehash || gaps.references) && !record.references.contains(&before) {
                record.references.push(before);
            }
        }
        if rehash || gaps.hash {
            record.hash = record.compute_hash().into();
        }
        let outdated = rehash && !record.signature.is_empty();
        if (gaps.signature || outdated) && !sign_again(record, keys) {
            let stale = outdated && !gaps.hash && record.hash != old_hash;
            if stale || (gaps.signature && record.creator.number().is_none()) {
                unsealed.push(Unsealed { index, creator: record.creator, stale });
            }
        }
        if !gaps.hash {
            renamed.insert(old_hash, record.name());
        }
        before = Some(record.name());
    }
    unsealed
}

/// Signs in the form that the record had, if its creator's key is at hand.
pub(super) fn sign_again(record: &mut RecordBuf, keys: &Keyring) -> bool {
    let Some(creator) = keys.find(record.creator) else { return false };
    let was_short = record.signature.len() == SIGNATURE;
    record.signature = creator.sign(record.hash.view());
    if was_short {
        record.signature.truncate(SIGNATURE);
    }
    true
}

/// Drops the key from every signature, which leaves the 64-byte form.
pub fn shorten_signatures(chain: &mut ChainBuf) {
    chain
        .records_mut()
        .for_each(|record| record.signature.truncate(crate::loti::wire::layout::SIGNATURE));
}
