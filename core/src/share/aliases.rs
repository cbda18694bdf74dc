//! What stands in for each key, id, hash, signature and address. All is derived from one secret, so
//! equal values stay equal, and without the secret no guess at an original can be tested.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ed25519_dalek::{Signer, SigningKey};
use foldhash::HashMap;
use loti_proof::checks::signature_holds;
use sha2::{Digest as _, Sha256};

use super::originals::Originals;
use crate::base::limits::{self, Limit};
use crate::loti::verify::Mistake;
use crate::loti::wire::layout::{KEYED_SIGNATURE, SIGNATURE};
use crate::loti::wire::{Digest, NodeId, PublicKey, Record};

/// The blocks that are reserved for benchmarks and for documentation.
const IPV4_BLOCK: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 0);
const IPV6_BLOCK: Ipv6Addr = Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0xa000, 0);
/// No address ends in 0 or 255.
const HOSTS_PER_SUBNET: u32 = 254;

/// Keeps the noise for one kind of value apart from the noise for another kind.
#[derive(Clone, Copy)]
pub(super) enum Use {
    Key,
    Id,
    Hash,
    Salt,
    Content,
    Signature,
}

pub(super) struct Aliases {
    /// A hasher that has taken in the secret, as a whole block.
    keyed: Sha256,
    pub originals: Originals,
    keys: HashMap<PublicKey, SigningKey>,
    ids: HashMap<NodeId, NodeId>,
    /// For the hashes whose record is known.
    pub hashes: HashMap<Digest, Digest>,
    /// For a hash with several readings, the bytes that all of them are cut from.
    pub shared_preimages: HashMap<Digest, Vec<u8>>,
    /// By a digest of the old record's creator, hash and signature.
    signatures: HashMap<[u8; 32], Box<[u8]>>,
    hosts: HashMap<IpAddr, IpAddr>,
    next_host: u32,
}

fn public(key: &SigningKey) -> PublicKey {
    PublicKey(key.verifying_key().to_bytes())
}

impl Aliases {
    pub fn new(originals: Originals, secret: [u8; 32]) -> Self {
        let keyed = Sha256::new_with_prefix(secret).chain_update([0; 32]);
        let (keys, ids, hashes, shared_preimages, signatures, hosts, next_host) =
            Default::default();
        let mut aliases = Self {
            keyed,
            originals,
            keys,
            ids,
            hashes,
            shared_preimages,
            signatures,
            hosts,
            next_host,
        };
        for (id, (key, mistake)) in aliases.originals.keys.clone() {
            let key = aliases.public_key(key);
            aliases.ids.insert(id, mistake.and_then(|it| it.id(key)).unwrap_or(key.fingerprint()));
        }
        aliases
    }

    fn digest(&self, purpose: Use, parts: &[&[u8]]) -> [u8; 32] {
        let mut hasher = self.keyed.clone().chain_update([purpose as u8]);
        for part in parts {
            hasher.update((part.len() as u32).to_be_bytes());
            hasher.update(part);
        }
        hasher.finalize().into()
    }

    /// Fills `out` with bytes that depend on all of `parts`, and tell nothing of them.
    pub fn noise(&self, purpose: Use, parts: &[&[u8]], out: &mut [u8]) {
        let seed = self.digest(purpose, parts);
        match seed.get(..out.len()) {
            Some(enough) => out.copy_from_slice(enough),
            None => (0_u32..).zip(out.chunks_mut(seed.len())).for_each(|(index, chunk)| {
                self.noise(purpose, &[&seed, &index.to_be_bytes(), &[]], chunk)
            }),
        }
    }

    fn key(&mut self, old: PublicKey) -> &SigningKey {
        if !self.keys.contains_key(&old) {
            self.keys.insert(old, SigningKey::from_bytes(&self.digest(Use::Key, &[&old.0])));
        }
        &self.keys[&old]
    }

    pub fn public_key(&mut self, old: PublicKey) -> PublicKey {
        public(self.key(old))
    }

    pub fn id(&self, old: NodeId) -> NodeId {
        self.ids.get(&old).copied().unwrap_or_else(|| {
            let mut new = NodeId::default();
            // An id of zeros names nobody.
            if old != new {
                self.noise(Use::Id, &[&old.0], &mut new.0);
            }
            new
        })
    }

    pub fn hash(&self, old: &[u8], out: &mut [u8]) {
        match old.try_into().ok().and_then(|old| self.hashes.get(&Digest(old))) {
            Some(new) => out.copy_from_slice(&new.0),
            None => self.noise(Use::Hash, &[old], out),
        }
    }

    /// A signature of `new` that holds exactly when the signature of `old` holds.
    pub fn signature(&mut self, old: &Record, new: &Record) -> &[u8] {
        let name = self.digest(Use::Signature, &[&old.creator.0, old.hash.0, old.signature]);
        if !self.signatures.contains_key(&name) {
            let signature = self.sign(old, new);
            self.signatures.insert(name, signature.into());
        }
        &self.signatures[&name]
    }

    fn sign(&mut self, old: &Record, new: &Record) -> Vec<u8> {
        let mut bytes = vec![0; old.signature.len()];
        self.noise(Use::Signature, &[old.signature], &mut bytes);
        let creators_key = self.originals.keys.get(&old.creator).map(|(key, _)| *key);
        let (key, key_at, signature_at) = match (bytes.len(), creators_key) {
            (KEYED_SIGNATURE, Some(key)) if old.signature.starts_with(&key.0) => {
                (key, Some(0), key.0.len())
            }
            (KEYED_SIGNATURE, _) if let Some(key) = old.key() => (key, Some(SIGNATURE), 0),
            (SIGNATURE, Some(key)) => (key, None, 0),
            _ => return bytes,
        };
        let message = self.signed_message(old, key, &old.signature[signature_at..], new);
        let key = self.key(key);
        if let Some(at) = key_at {
            bytes[at..][..size_of::<PublicKey>()].copy_from_slice(&public(key).0);
        }
        if let Some(message) = message {
            bytes[signature_at..][..SIGNATURE].copy_from_slice(&key.sign(&message).to_bytes());
        }
        bytes
    }

    /// The bytes of `new` that correspond to the bytes of `old` that the signature covers, if it covers any.
    fn signed_message(
        &self,
        old: &Record,
        key: PublicKey,
        signature: &[u8],
        new: &Record,
    ) -> Option<Vec<u8>> {
        let seen = self.originals.sound.get(signature.first_chunk::<32>()?);
        let is_seen = seen.is_some_and(|(hash, bytes, creator)| {
            (&hash.0[..], &bytes[..], *creator) == (old.hash.0, old.signature, old.creator)
        });
        let holds = |message: &[u8]| {
            signature.first_chunk().is_some_and(|it| signature_holds(&key, message, it))
        };
        if is_seen || holds(old.hash.0) {
            return Some(new.hash.0.to_vec());
        }
        let mistake =
            Mistake::ALL.iter().find(|it| it.signed_bytes(old).is_some_and(|it| holds(&it)));
        mistake?.signed_bytes(new)
    }

    /// Hosts are numbered as they first appear. An address that the capture already has is never given out.
    pub fn host(&mut self, old: IpAddr) -> Result<IpAddr, Limit> {
        while !self.hosts.contains_key(&old) {
            let number = self.next_host;
            if number as usize >= limits::ANONYMISED_HOSTS.most {
                return Err(limits::ANONYMISED_HOSTS);
            }
            self.next_host += 1;
            let suffix = (number / HOSTS_PER_SUBNET) << 8 | (number % HOSTS_PER_SUBNET + 1);
            let new = match old {
                IpAddr::V4(_) => Ipv4Addr::from_bits(IPV4_BLOCK.to_bits() | suffix).into(),
                IpAddr::V6(_) => {
                    Ipv6Addr::from_bits(IPV6_BLOCK.to_bits() | u128::from(suffix)).into()
                }
            };
            self.hosts.extend((!self.originals.hosts.contains(&new)).then_some((old, new)));
        }
        Ok(self.hosts[&old])
    }
}
