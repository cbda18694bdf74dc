//! The small values that datagrams are made of.

use std::fmt;
use std::str::FromStr;

use crate::base::hex::{TextError, without_0x};
use crate::base::ids::Digest;
use crate::base::text::{Date, Hex};
use crate::base::time::Timestamp;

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

impl Position {
    /// As a part of a [`Place`](super::Place).
    pub(crate) fn place(self) -> (&'static str, Option<usize>) {
        match self {
            Self::Lower(index) => ("lower", Some(index)),
            Self::Event => ("event", None),
            Self::Upper(index) => ("upper", Some(index)),
        }
    }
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

impl fmt::Display for TimeRange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (lo, hi) = (Date::millis(self.lo), Date::millis(self.hi));
        match (self.lo == Self::ANY.lo, self.hi == Self::ANY.hi) {
            (true, true) => f.write_str("any time"),
            (true, false) => write!(f, "until {hi}"),
            (false, true) => write!(f, "from {lo}"),
            (false, false) => write!(f, "from {lo} to {hi}"),
        }
    }
}
