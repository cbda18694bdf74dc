//! The small values that datagrams are made of.

use std::fmt;

use crate::base::text::Date;
use crate::base::time::Timestamp;

/// The time in which a request says that its event happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeRange {
    /// The start of the range.
    pub lo: Timestamp,
    /// The end of the range.
    pub hi: Timestamp,
}

impl TimeRange {
    /// "Any time", the default.
    pub const ANY: Self = Self { lo: Timestamp(i64::MIN), hi: Timestamp(i64::MAX) };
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
    /// Every type, in order.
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
