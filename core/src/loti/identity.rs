//! Who makes records.
//!
//! ```
//! use loti_core::identity::Identity;
//! use loti_core::proof::ProofBuf;
//! use loti_core::verify::{Cache, Keys, Verdict, Verifier};
//! use loti_core::wire::{BodyBuf, ChainBuf, Salt, Tick, Timestamp};
//!
//! // A real node draws its secret and each salt at random.
//! let node = Identity::signed(&[7; 32]);
//! let tick = |time| BodyBuf::Tick(Tick { chain: 0, timestamp: Timestamp(time) });
//! let before = node.record(tick(100), Salt(1), vec![]);
//! let event = node.record(BodyBuf::Content(b"my idea".into()), Salt(2), vec![before.name()]);
//! let after = node.record(tick(200), Salt(3), vec![before.name(), event.name()]);
//!
//! let chain = ChainBuf { event, lower: vec![before], upper: vec![after] };
//! let file = ProofBuf::bounds(node.id, chain).encode();
//! let report = Verifier::new(&Keys::default(), &Cache::default()).proof(&file);
//! assert_eq!(report.verdict, Verdict::Valid);
//! ```

use ed25519_dalek::{Signer, SigningKey};
use sha2::{Digest as _, Sha256};

use crate::loti::wire::{
    BodyBuf, HashBuf, NodeId, PublicKey, RecordBuf, ReferenceBuf, Salt, WireHash,
};

/// A node's id and, unless it is unsigned, its private key.
#[derive(Clone, Debug)]
pub struct Identity {
    /// The key's fingerprint, if there is a key.
    pub id: NodeId,
    pub(crate) key: Option<SigningKey>,
}

impl Identity {
    /// How many sample keys there are.
    pub const SAMPLES: usize = 256;

    /// From the 32 bytes of a key file.
    pub fn signed(secret: &[u8; 32]) -> Self {
        Self::with_key(SigningKey::from_bytes(secret))
    }

    pub(crate) fn with_key(key: SigningKey) -> Self {
        Self { id: PublicKey(key.verifying_key().to_bytes()).fingerprint(), key: Some(key) }
    }

    /// A node whose records anyone can forge.
    pub fn unsigned(id: NodeId) -> Self {
        Self { id, key: None }
    }

    /// One of a fixed set whose private keys anyone can derive. Crafted records use them, so that
    /// they can be edited and signed again later.
    pub fn sample(index: usize) -> Self {
        Self::signed(
            &Sha256::digest(format!("loti-tool sample key {}", index % Self::SAMPLES)).into(),
        )
    }

    /// `None` if the node is unsigned.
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
