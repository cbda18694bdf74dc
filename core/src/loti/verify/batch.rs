//! Checks the records of many packets together. Each record is checked once, and the signatures are
//! checked in groups.

use std::ops::Range;

use foldhash::HashMap;

use super::cache::Cache;
use crate::loti::wire::layout::NUMBER;
use crate::loti::wire::{Digest, NodeId, PublicKey, Record};

/// This many signatures share one inversion in the field. An inversion takes as long as two checks.
const GROUP: usize = 256;
const MOST_BYTES: usize = 1 << 20;

/// A batch vouches for a signature before checking it. So a report that relied on the batch counts only
/// if [`Batch::settle`] then returns true.
#[derive(Debug, Default)]
pub struct Batch {
    /// Where the fields of each record are.
    taken: HashMap<Digest, Range<usize>>,
    fields: Vec<u8>,
    ids: HashMap<PublicKey, NodeId>,
    waiting: Vec<(PublicKey, Digest, [u8; 64])>,
    has_failed: bool,
}

impl Batch {
    /// A batch for packets of this total size.
    pub fn with_room(bytes: usize) -> Self {
        let fields = Vec::with_capacity(bytes.min(MOST_BYTES) / 2);
        let taken = HashMap::with_capacity_and_hasher(fields.capacity() / 1024, Default::default());
        Self { taken, fields, waiting: Vec::with_capacity(GROUP), ..Self::default() }
    }

    /// Whether the record's hash holds, and the record carries its creator's key.
    pub(super) fn vouches_for(&mut self, record: &Record, cache: &Cache) -> bool {
        let (Some(hash), Some(key), Some(signature)) =
            (record.hash.digest(), record.key(), record.signature.first_chunk())
        else {
            return false;
        };
        let tick = record.tick().map_or([0; 2], |tick| [tick.chain, tick.timestamp.0 as u64]);
        let numbers = [
            record.tick().is_some().into(),
            tick[0],
            tick[1],
            record.salt.0,
            record.content().len() as u64,
        ];
        let numbers: [[u8; NUMBER]; 5] = numbers.map(u64::to_ne_bytes);
        let fields = [
            numbers.as_flattened(),
            &record.creator.0,
            record.signature,
            record.content(),
            record.references.as_bytes(),
        ];
        if let Some(span) = self.taken.get(&hash) {
            let rest = fields
                .iter()
                .try_fold(&self.fields[span.clone()], |rest, field| rest.strip_prefix(*field));
            return rest.is_some_and(<[u8]>::is_empty);
        }
        let signer = *self.ids.entry(key).or_insert_with(|| key.fingerprint());
        if signer != record.creator || record.compute_hash() != hash {
            return false;
        }
        if self.fields.len() > MOST_BYTES {
            self.taken.clear();
            self.fields.clear();
            self.ids.clear();
        }
        let start = self.fields.len();
        fields.iter().for_each(|field| self.fields.extend_from_slice(field));
        self.taken.insert(hash, start..self.fields.len());
        self.waiting.push((key, hash, *signature));
        if self.waiting.len() == GROUP {
            self.settle(cache);
        }
        true
    }

    /// Whether every signature that the batch has vouched for holds.
    pub fn settle(&mut self, cache: &Cache) -> bool {
        let signed =
            self.waiting.iter().map(|(key, hash, signature)| (key, &hash.0[..], signature));
        self.has_failed |= !cache.all_hold(signed);
        self.waiting.clear();
        !self.has_failed
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::reader::Reader;
    use crate::loti::testing::*;
    use crate::loti::wire::parse;

    /// Whether a batch that has taken `first` passes `second`.
    fn passes(first: &[u8], second: &[u8]) -> bool {
        let (mut batch, cache) = (Batch::default(), Cache::default());
        let mut vouches = |bytes| {
            let record = parse::clock_event(&mut Reader::at(bytes, 0));
            record.is_ok_and(|record| batch.vouches_for(&record, &cache))
        };
        assert!(vouches(first));
        vouches(second) && batch.settle(&cache)
    }

    #[test]
    fn no_changed_byte_passes_for_a_record_that_was_seen() {
        let node = Author::new(0);
        let [mut sound, mut other] = [Vec::new(), Vec::new()];
        node.tick(0, 2, &[&node.tick(0, 1, &[])]).put(&mut sound);
        node.tick(0, 3, &[]).put(&mut other);
        assert!(passes(&sound, &sound) && passes(&other, &sound));
        for at in 0..sound.len() {
            let mut changed = sound.clone();
            changed[at] ^= 1;
            assert!(!passes(&sound, &changed) && !passes(&other, &changed), "byte {at}");
        }
    }
}
