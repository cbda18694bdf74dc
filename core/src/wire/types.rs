//! The small values that datagrams are made of.

use std::fmt;
use std::str::FromStr;

use sha2::{Digest as _, Sha256};

use crate::text::Hex;

/// Why typed text is not the value that was asked for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TextError(pub(crate) String);

/// Reads hex as people paste it: either case, `0x` prefixes, and spaces or colons between bytes.
pub fn parse_hex(text: &str) -> Result<Vec<u8>, TextError> {
    let mut bytes = Vec::with_capacity(text.len() / 2);
    for word in text.split(|c: char| c.is_whitespace() || c == ':') {
        let digits = without_0x(word);
        if let Some(other) = digits.chars().find(|c| !c.is_ascii_hexdigit()) {
            return Err(TextError(format!("{other:?} is not a hex digit")));
        }
        bytes.extend(
            hex::decode(digits).map_err(|_| {
                TextError(format!("an odd number of hex digits ({})", digits.len()))
            })?,
        );
    }
    Ok(bytes)
}

fn without_0x(text: &str) -> &str {
    text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text)
}

macro_rules! fixed_bytes {
    ($(#[$doc:meta])* $name:ident, $len:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub [u8; $len]);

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

/// A hash as it stands on the wire, where it can have any length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WireHash<'a>(pub &'a [u8]);

impl WireHash<'_> {
    /// The hash, if it has the 32 bytes that it should.
    pub fn digest(&self) -> Option<Digest> {
        self.0.try_into().ok().map(Digest)
    }
}

impl fmt::Display for WireHash<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Hex(self.0).fmt(f)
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

/// Nanoseconds since 1970 on a real node; any tick in a simulation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// One second, in a timestamp's unit.
    pub const SECOND: i64 = 1_000_000_000;

    /// Nanoseconds from `earlier` to this one, saturating.
    pub fn since(self, earlier: Self) -> i64 {
        self.0.saturating_sub(earlier.0)
    }

    /// This time moved by some nanoseconds, saturating.
    pub fn plus(self, nanoseconds: i64) -> Self {
        Self(self.0.saturating_add(nanoseconds))
    }

    pub(crate) fn civil(self) -> jiff::Timestamp {
        // Every i64 of nanoseconds is within jiff's range.
        jiff::Timestamp::from_nanosecond(self.0.into()).unwrap_or_default()
    }
}

/// RFC 3339 in UTC, with all nine decimals.
impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.9}", self.civil())
    }
}

impl FromStr for Timestamp {
    type Err = TextError;

    /// Nanoseconds since 1970, or an RFC 3339 time.
    fn from_str(text: &str) -> Result<Self, TextError> {
        let text = text.trim();
        let nanoseconds = text.parse::<i128>().or_else(|_| {
            text.parse::<jiff::Timestamp>().map(|time| time.as_nanosecond()).map_err(|_| {
                TextError(
                    "a time is whole nanoseconds since 1970, or has a date and a zone, \
                     as in 2026-12-25T17:13:36Z"
                        .into(),
                )
            })
        })?;
        i64::try_from(nanoseconds).map(Self).map_err(|_| {
            TextError("a timestamp has 64 bits, which reach from the year 1677 to 2262".into())
        })
    }
}

/// The time in which a request says that its event happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeRange {
    pub lo: Timestamp,
    pub hi: Timestamp,
}

impl TimeRange {
    /// "Any time", the default.
    pub const ANY: Self = Self { lo: Timestamp(i64::MIN), hi: Timestamp(i64::MAX) };
}

/// What a clock event says: which of its creator's chains ticked, and when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tick {
    pub chain: u64,
    pub timestamp: Timestamp,
}

/// A datagram's type. The discriminant is its first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Notification = 0,
    Request = 1,
    Response = 2,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Notification, Self::Request, Self::Response];

    /// The type that a payload claims, whether or not the rest of it parses.
    pub fn of(payload: &[u8]) -> Option<Self> {
        Self::ALL.get(usize::from(*payload.first()?)).copied()
    }

    /// The name used in JSON and on the command line.
    pub fn name(self) -> &'static str {
        ["notification", "request", "response"][self as usize]
    }
}

/// Where a record stands in its chain. Positions sort in time order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Position {
    Lower(usize),
    Event,
    Upper(usize),
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Lower(index) => write!(f, "lower[{index}]"),
            Self::Event => f.write_str("event"),
            Self::Upper(index) => write!(f, "upper[{index}]"),
        }
    }
}
