//! The small values that datagrams are made of.

use std::fmt;
use std::hash::{Hash, Hasher};

use crate::base::ids::Digest;
use crate::base::text::{Date, Hex};
use crate::base::time::Timestamp;

/// A hash as it stands on the wire, where it can have any length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WireHash<'a>(pub &'a [u8]);

impl Hash for WireHash<'_> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.digest() {
            Some(digest) => digest.hash(state),
            None => self.0.hash(state),
        }
    }
}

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

/// The time in which a request says that its event happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeRange {
    /// Its start.
    pub lo: Timestamp,
    /// Its end.
    pub hi: Timestamp,
}

impl TimeRange {
    /// "Any time", the default.
    pub const ANY: Self = Self { lo: Timestamp(i64::MIN), hi: Timestamp(i64::MAX) };
}

/// What a clock event says: which of its creator's chains ticked, and when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tick {
    /// Which of the node's chains ticked; 0 is the finest.
    pub chain: u64,
    /// The time on the creator's clock.
    pub timestamp: Timestamp,
}

/// A datagram's type. The discriminant is its first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A clock has ticked.
    Notification = 0,
    /// A proof is sought.
    Request = 1,
    /// A proof.
    Response = 2,
}

impl Kind {
    /// Every one, in order.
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
    /// At this index of the lower bound.
    Lower(usize),
    /// The event itself.
    Event,
    /// At this index of the upper bound.
    Upper(usize),
}

impl Position {
    pub(crate) fn label(self) -> Label {
        let (name, index) = self.place();
        Label(name, index)
    }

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
        self.label().fmt(f)
    }
}

/// Where a record stands in a chain or in any other file: a name and, in a list, an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct Label(pub &'static str, pub Option<usize>);

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0)?;
        self.1.map_or(Ok(()), |index| write!(f, "[{index}]"))
    }
}

impl fmt::Display for TimeRange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lo = Date::millis(self.lo);
        let hi = Date::millis(self.hi);
        match (self.lo == Self::ANY.lo, self.hi == Self::ANY.hi) {
            (true, true) => f.write_str("any time"),
            (true, false) => write!(f, "until {hi}"),
            (false, true) => write!(f, "from {lo}"),
            (false, false) => write!(f, "from {lo} to {hi}"),
        }
    }
}
