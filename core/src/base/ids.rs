//! Ids, digests, keys and salts, and the names that a user gives to ids.

use std::fmt::{self, Display};
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use foldhash::HashMap;
use sha2::{Digest as _, Sha256};

use super::hex::{TextError, parse_hex, without_0x};
use super::text::{Brief, Escaped, Hex};

macro_rules! fixed_bytes {
    ($(#[$doc:meta])* $name:ident, $len:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(pub [u8; $len]);

        impl Hash for $name {
            #[inline(always)]
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.0.as_chunks().0.iter().for_each(|it| state.write_u128(u128::from_ne_bytes(*it)));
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

fixed_bytes!(
    /// A node: the fingerprint of its key or, if it is unsigned, a small number.
    NodeId, 16
);
fixed_bytes!(
    /// A SHA-256 value.
    Digest, 32
);
fixed_bytes!(
    /// An Ed25519 public key, not yet known to be a point of the curve.
    PublicKey, 32
);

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
    /// The number of an unsigned node, which no key's fingerprint looks like.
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

/// The names that the user gave to nodes.
#[derive(Clone, Debug, Default)]
pub struct Names(HashMap<NodeId, String>);

impl Names {
    /// Gives the node a name, which is kept as inert text.
    pub fn insert(&mut self, node: NodeId, name: &str) {
        self.0.insert(node, Escaped(name).to_string());
    }

    /// The name, if the node has one.
    pub fn get(&self, node: NodeId) -> Option<&str> {
        self.0.get(&node).map(String::as_str)
    }

    /// The node with this name.
    pub fn node_called(&self, name: &str) -> Option<NodeId> {
        self.0.iter().filter(|(_, known)| *known == name).map(|(node, _)| *node).min()
    }

    /// The node's name, else `#7` for an unsigned node, else the first eight digits of its id.
    pub fn of(&self, node: NodeId) -> impl Display {
        fmt::from_fn(move |f| match (self.get(node), node.number()) {
            (Some(name), _) => f.write_str(name),
            (None, Some(number)) => write!(f, "#{number}"),
            (None, None) => Brief(&node.0).fmt(f),
        })
    }

    /// [`Self::of`] without a formatter.
    pub(crate) fn push_to(&self, node: NodeId, line: &mut String) {
        match self.get(node).is_none() && node.number().is_none() {
            true => Brief(&node.0).push_to(line),
            false => line.push_str(&self.of(node).to_string()),
        }
    }

    /// The whole id, with the name after it if there is one.
    pub fn full(&self, node: NodeId) -> impl Display {
        fmt::from_fn(move |f| match self.get(node) {
            Some(name) => write!(f, "{node} ({name})"),
            None => node.fmt(f),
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
