//! Rewrites datagrams so that nothing in them identifies anyone, and every check has the same result as before.

use foldhash::HashSet;
use loti_proof::doubt;
use sha2::{Digest as _, Sha256};

use super::aliases::Aliases;
use super::originals::{Originals, Reading};
use super::rewrite::{Rewrite, hashed_spans};
use crate::base::packet::Packet;
use crate::base::reader::{Observer, Reader};
use crate::loti::PROTOCOL;
use crate::loti::verify::{Mistake, OddPrefixes};
use crate::loti::wire::{Digest, Hashed, NodeId, PublicKey, parse};

/// Replaces every key, id, hash, salt, signature, content and address. The new private keys are
/// forgotten when the anonymiser is dropped.
pub struct Anonymiser {
    pub(super) aliases: Aliases,
}

impl Anonymiser {
    /// `secret` must be random, and must not be kept.
    pub fn new(mut originals: Originals, secret: [u8; 32]) -> Self {
        let readings = std::mem::take(&mut originals.readings);
        let mut anonymiser = Self { aliases: Aliases::new(originals, secret) };
        // A record's new hash covers the new hashes of its references, and chains are too long for recursion.
        let mut due: Vec<_> = readings.keys().map(|hash| (*hash, false)).collect();
        let mut begun = HashSet::default();
        while let Some((hash, is_ready)) = due.pop() {
            let Some(readings) = readings.get(&hash) else { continue };
            if is_ready {
                anonymiser.rehash(hash, readings);
            } else if begun.insert(hash) {
                due.push((hash, true));
                let records = readings.iter().filter_map(|it| it.record(&it.bytes));
                let references = records.flat_map(|record| record.references.iter());
                due.extend(references.filter_map(|it| Some((it.hash.digest()?, false))));
            }
        }
        anonymiser
    }

    fn rehash(&mut self, hash: Digest, readings: &[Reading]) -> Option<()> {
        let rewrite = |reading: &Reading| {
            let mut reader = Reader::new(
                &reading.bytes,
                Rewrite::<()>::new(&mut self.aliases, &reading.bytes, false),
            );
            _ = reading.parse(&mut reader);
            reader.observer.new
        };
        let copies: Vec<_> = readings.iter().map(rewrite).collect();
        let mut records: Vec<_> = readings
            .iter()
            .zip(&copies)
            .filter_map(|(it, copy)| Some((it.record(copy)?, copy)))
            .collect();
        let first = records.first()?.0;
        let new = match readings[0].mistake {
            Some(mistake) => mistake.hash(&first)?,
            None if readings.len() == 1 => first.compute_hash(),
            // A forger has cut the same signed bytes in several ways, and each way must go on holding.
            None => {
                records.sort_by_key(|(record, _)| doubt::in_shape(record).is_none());
                let mut preimage = records.last()?.0.preimage();
                for (record, copy) in &records {
                    let mut at = 0;
                    for (field, span) in hashed_spans(record) {
                        if !matches!(field, Hashed::Content | Hashed::Salt) {
                            preimage
                                .get_mut(at..at + span.len())?
                                .copy_from_slice(&copy[span.clone()]);
                        }
                        at += span.len();
                    }
                }
                let new = Digest(Sha256::digest(&preimage).into());
                self.aliases.shared_preimages.insert(hash, preimage);
                new
            }
        };
        self.aliases.hashes.insert(hash, new);
        Some(())
    }

    /// The node's new id.
    pub fn id(&self, node: NodeId) -> NodeId {
        self.aliases.id(node)
    }

    /// The key that signs in this key's place.
    pub fn public_key(&mut self, key: PublicKey) -> PublicKey {
        self.aliases.public_key(key)
    }

    /// The new bytes of a datagram, as many as were captured. It may hold several packets.
    pub(super) fn payload(&mut self, packet: &Packet) -> Vec<u8> {
        let mut new = Vec::with_capacity(packet.payload.len());
        PROTOCOL.split(packet.clone(), &mut |part| new.extend(self.packet(&part.payload)));
        new
    }

    /// The new bytes of one packet, or of its start.
    pub(super) fn packet(&mut self, old: &[u8]) -> Vec<u8> {
        fn rewrite<P: Observer>(aliases: &mut Aliases, old: &[u8]) -> (Vec<u8>, bool) {
            let mut reader = Reader::new(old, Rewrite::<P>::new(aliases, old, true));
            let is_exact = parse::datagram(&mut reader).is_ok_and(|it| it.trailing.is_empty());
            (reader.observer.new, is_exact)
        }
        let (new, is_exact) = rewrite::<()>(&mut self.aliases, old);
        match (!is_exact).then(|| Mistake::in_encoding(old)).flatten() {
            Some(Mistake::WideLengths) => rewrite::<OddPrefixes<true>>(&mut self.aliases, old).0,
            Some(_) => rewrite::<OddPrefixes<false>>(&mut self.aliases, old).0,
            None => new,
        }
    }
}
