//! Ids, digests, keys and salts.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use sha2::{Digest as _, Sha256};

use crate::hex::{Hex, TextError, parse_hex, without_0x};

macro_rules! fixed_bytes {
    ($doc:literal, $name:ident, $len:literal) => {
        #[doc = $doc]
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(pub [u8; $len]);

        impl Hash for $name {
            #[inline(always)]
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.0
                    .as_chunks()
                    .0
                    .iter()
                    .for_each(|it| state.write_u128(u128::from_ne_bytes(*it)));
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                fmt::Display::fmt(&Hex(&self.0), f)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                fmt::Display::fmt(&Hex(&self.0), f)
            }
        }
    };
}

fixed_bytes!("A node: the fingerprint of its key or, if unsigned, a small number.", NodeId, 16);
fixed_bytes!("A SHA-256 value.", Digest, 32);
fixed_bytes!("An Ed25519 public key, not yet known to be a point of the curve.", PublicKey, 32);

/// A record's creator and hash.
pub type Name = (NodeId, Digest);

fn parse_32_bytes(text: &str) -> Result<[u8; 32], TextError> {
    parse_hex(text)?.try_into().map_err(|bytes: Vec<u8>| {
        TextError(format!("expected 64 hex digits, found {}", 2 * bytes.len()))
    })
}

impl FromStr for Digest {
    type Err = TextError;
    fn from_str(text: &str) -> Result<Self, TextError> {
        parse_32_bytes(text).map(Self)
    }
}

impl FromStr for PublicKey {
    type Err = TextError;
    fn from_str(text: &str) -> Result<Self, TextError> {
        parse_32_bytes(text).map(Self)
    }
}

impl PublicKey {
    /// The id of the node that owns this key.
    pub fn fingerprint(&self) -> NodeId {
        let mut id = NodeId::default();
        id.0.copy_from_slice(&Sha256::digest(self.0)[..16]);
        id
    }
}

impl NodeId {
    /// The number of an unsigned node. No key's fingerprint looks like such a number.
    pub fn number(&self) -> Option<u64> {
        u64::try_from(u128::from_be_bytes(self.0)).ok()
    }
}

impl From<u64> for NodeId {
    fn from(number: u64) -> Self {
        Self(u128::from(number).to_be_bytes())
    }
}

impl FromStr for NodeId {
    type Err = TextError;

    /// 32 hex digits, or a small number in decimal or after `0x`.
    fn from_str(text: &str) -> Result<Self, TextError> {
        let text = text.trim();
        if let Some(id) = parse_hex(text).ok().and_then(|bytes| bytes.try_into().ok()) {
            return Ok(Self(id));
        }
        let digits = without_0x(text);
        let radix = if digits.len() < text.len() { 16 } else { 10 };
        u64::from_str_radix(digits.trim_start_matches('#'), radix).map(Self::from).map_err(|_| {
            TextError("a node id is all 32 hex digits, or an unsigned node's number".into())
        })
    }
}

/// The random number that makes a record's hash unpredictable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Salt(pub u64);

impl FromStr for Salt {
    type Err = TextError;

    fn from_str(text: &str) -> Result<Self, TextError> {
        let number = u64::from_str_radix(without_0x(text.trim()), 16);
        number.map(Self).map_err(|_| TextError("a salt is at most 16 hex digits".into()))
    }
}
