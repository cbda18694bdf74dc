//! Who makes records.

use std::sync::LazyLock;

use ed25519_dalek::{Signer, SigningKey};
use sha2::{Digest as _, Sha256};

use crate::wire::{BodyBuf, HashBuf, NodeId, PublicKey, RecordBuf, ReferenceBuf, Salt, WireHash};

/// How many sample keys there are.
pub const SAMPLES: usize = 256;

/// A node's id and, unless it is unsigned, its private key.
#[derive(Clone, Debug)]
pub struct Identity {
    pub id: NodeId,
    key: Option<SigningKey>,
}

impl Identity {
    pub fn signed(secret: &[u8; 32]) -> Self {
        let key = SigningKey::from_bytes(secret);
        Self { id: PublicKey(key.verifying_key().to_bytes()).fingerprint(), key: Some(key) }
    }

    pub fn unsigned(id: NodeId) -> Self {
        Self { id, key: None }
    }

    /// One of a fixed set whose private keys anyone can derive. Crafted records use them, so that
    /// they can be edited and signed again later.
    pub fn sample(index: usize) -> Self {
        Self::signed(&Sha256::digest(format!("loti-tool sample key {}", index % SAMPLES)).into())
    }

    pub fn public_key(&self) -> Option<PublicKey> {
        self.key.as_ref().map(|key| PublicKey(key.verifying_key().to_bytes()))
    }

    /// The signature and then the key; empty if unsigned.
    pub fn sign(&self, hash: WireHash) -> Vec<u8> {
        let signed = |key: &SigningKey| {
            [&key.sign(hash.0).to_bytes()[..], key.verifying_key().as_bytes()].concat()
        };
        self.key.as_ref().map(signed).unwrap_or_default()
    }

    /// A new record, hashed and signed.
    pub fn record(&self, body: BodyBuf, salt: Salt, references: Vec<ReferenceBuf>) -> RecordBuf {
        let mut record = RecordBuf {
            creator: self.id,
            hash: HashBuf::default(),
            body,
            salt,
            references,
            signature: Vec::new(),
        };
        record.hash = record.compute_hash().into();
        record.signature = self.sign(record.hash.view());
        record
    }
}

/// The private keys at hand: the ones given, and the samples.
#[derive(Clone, Debug, Default)]
pub struct Keyring(pub Vec<Identity>);

impl Keyring {
    pub fn find(&self, node: NodeId) -> Option<&Identity> {
        static ALL_SAMPLES: LazyLock<Vec<Identity>> =
            LazyLock::new(|| (0..SAMPLES).map(Identity::sample).collect());
        let is_it = |identity: &&Identity| identity.id == node;
        self.0.iter().find(is_it).or_else(|| ALL_SAMPLES.iter().find(is_it))
    }
}
