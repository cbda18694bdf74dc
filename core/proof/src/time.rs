//! A moment, in nanoseconds.

use std::fmt;
use std::str::FromStr;

use crate::hex::TextError;

/// Nanoseconds since 1970 on a real node. A simulation may count from any point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// One second, in a timestamp's unit.
    pub const SECOND: i64 = 1_000_000_000;

    /// Nanoseconds from `earlier` to this time, saturating.
    pub fn since(self, earlier: Self) -> i64 {
        self.0.saturating_sub(earlier.0)
    }

    /// This time moved by some nanoseconds, saturating.
    pub fn plus(self, nanoseconds: i64) -> Self {
        Self(self.0.saturating_add(nanoseconds))
    }

    /// The same moment in jiff's type.
    pub fn civil(self) -> jiff::Timestamp {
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
