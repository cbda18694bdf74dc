//! Values as people read them. Whatever comes from a packet leaves here as inert text.

use std::fmt::{self, Display, Formatter, Write};

pub use loti_proof::hex::Hex;

pub use super::hex::parse_number;
use super::time::Timestamp;

/// The first eight digits of a hash.
pub struct Brief<'a>(pub &'a [u8]);

impl Display for Brief<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.0 {
            [] => f.write_str("(empty)"),
            _ if let Some(start) = self.0.first_chunk::<4>() => {
                f.write_str(hex::Buffer::<4>::new().const_format(start).as_str())
            }
            bytes => Hex(bytes).fmt(f),
        }
    }
}

impl Brief<'_> {
    /// Appends the same text without a formatter. This is faster, and most lines of output need it.
    #[inline(always)]
    pub(crate) fn push_to(&self, line: &mut String) {
        match self.0.first_chunk::<4>() {
            Some(start) => line.push_str(hex::Buffer::<4>::new().const_format(start).as_str()),
            None => line.push_str(&self.to_string()),
        }
    }
}

/// A number with its noun: "1 byte", "2 bytes".
pub struct Count<N>(pub N, pub &'static str);

impl<N: Display + PartialEq + From<u8>> Display for Count<N> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match (self.0 == N::from(1), self.1.strip_suffix("ry")) {
            (true, _) => write!(f, "1 {}", self.1),
            (false, Some(stem)) => write!(f, "{} {stem}ries", self.0),
            (false, None) => write!(f, "{} {}s", self.0, self.1),
        }
    }
}

/// Text with control characters, direction marks and other invisible characters escaped.
pub struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for (index, part) in self.0.split('\'').enumerate() {
            if index > 0 {
                f.write_char('\'')?;
            }
            part.escape_debug().fmt(f)?;
        }
        Ok(())
    }
}

/// Published content: quoted where it is text, else hex.
pub struct Content<'a> {
    bytes: &'a [u8],
    most: usize,
}

impl<'a> Content<'a> {
    /// With nothing left out.
    pub fn whole(bytes: &'a [u8]) -> Self {
        Self { bytes, most: usize::MAX }
    }

    /// At most `most` characters, with the size where some are left out.
    pub fn preview(bytes: &'a [u8], most: usize) -> Self {
        Self { bytes, most }
    }
}

impl Display for Content<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let size = Count(self.bytes.len(), "byte");
        match str::from_utf8(self.bytes) {
            Ok(text) => match text.char_indices().nth(self.most) {
                None => write!(f, "\"{}\"", Escaped(text)),
                Some((end, _)) => write!(f, "\"{}\"… ({size})", Escaped(&text[..end])),
            },
            Err(_) => match self.bytes.split_at_checked(self.most / 2) {
                Some((start, [_, ..])) => write!(f, "0x{}… ({size})", Hex(start)),
                _ => write!(f, "0x{} ({size})", Hex(self.bytes)),
            },
        }
    }
}

/// Overwrites the bytes with a word that says that they were redacted.
pub fn redact(bytes: &mut [u8]) {
    bytes.iter_mut().zip(REDACTED.iter().cycle()).for_each(|(byte, mask)| *byte = *mask);
}

pub(crate) const REDACTED: &[u8] = b"[redacted]";

/// A timestamp as a date in UTC. A timestamp that is too small for a date comes from a simulation, and
/// is shown as a count.
pub struct Date {
    time: Timestamp,
    decimals: usize,
}

impl Date {
    /// No node ran before 1973, so smaller timestamps are not dates.
    const FIRST: i64 = 100_000_000 * Timestamp::SECOND;

    /// To the nanosecond.
    pub fn exact(time: Timestamp) -> Self {
        Self { time, decimals: 9 }
    }

    /// "26 December 2026, 16:31:03.110000000 UTC"
    pub fn in_words(time: Timestamp) -> impl Display {
        fmt::from_fn(move |f| match time.0 {
            ..Self::FIRST | i64::MAX => Self::exact(time).fmt(f),
            _ => time.civil().strftime("%-d %B %Y, %T%.9f UTC").fmt(f),
        })
    }

    /// In words, and rounded up to a whole second. What existed by a time also existed by that second.
    pub fn by_the_second(time: Timestamp) -> impl Display {
        fmt::from_fn(move |f| match time.plus(Timestamp::SECOND - 1) {
            up if time.0 < Self::FIRST || up.0 == i64::MAX => Self::exact(time).fmt(f),
            up => up.civil().strftime("%-d %B %Y, %T UTC").fmt(f),
        })
    }

    /// To the millisecond.
    pub fn millis(time: Timestamp) -> Self {
        Self { time, decimals: 3 }
    }
}

impl Display for Date {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.time.0 {
            i64::MIN | i64::MAX => f.write_str("any time"),
            tick @ ..Self::FIRST => write!(f, "tick {tick}"),
            _ => {
                let civil = jiff::tz::Offset::UTC.to_datetime(self.time.civil());
                write!(f, "{} {:.*} UTC", civil.date(), self.decimals, civil.time())
            }
        }
    }
}

/// Nanoseconds, in the unit that suits them.
pub struct Span(pub i64);

impl Display for Span {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let seconds = self.0 as f64 / 1e9;
        match seconds.abs() {
            0.0 => f.write_str("0 s"),
            ..1e-6 => write!(f, "{} ns", self.0),
            ..1e-3 => write!(f, "{:.0} µs", seconds * 1e6),
            ..1.0 => write!(f, "{:.1} ms", seconds * 1e3),
            ..120.0 => write!(f, "{seconds:.3} s"),
            ..7200.0 => write!(f, "{:.1} min", seconds / 60.0),
            ..172_800.0 => write!(f, "{:.1} h", seconds / 3600.0),
            _ => write!(f, "{:.1} days", seconds / 86_400.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_stays_inert_text() {
        let shown = |bytes: &[u8]| Content::whole(bytes).to_string();
        assert_eq!(shown("it's Grüße, नमस्ते".as_bytes()), "\"it's Grüße, नमस्ते\"");
        assert_eq!(shown(b"a\x1b[2J\r\n\"\0"), r#""a\u{1b}[2J\r\n\"\0""#);
        assert_eq!(shown("\u{202e}\u{9b}x".as_bytes()), r#""\u{202e}\u{9b}x""#);
        assert_eq!(shown(b"\xff\x00"), "0xff00 (2 bytes)");
        assert_eq!(Content::preview("äöü".as_bytes(), 2).to_string(), "\"äö\"… (6 bytes)");
    }

    #[test]
    fn times_read_as_dates() {
        let time = Timestamp(1_798_218_816_290_116_047);
        assert_eq!(time.to_string(), "2026-12-25T17:13:36.290116047Z");
        assert_eq!(Date::millis(time).to_string(), "2026-12-25 17:13:36.290 UTC");
        assert_eq!(Date::exact(Timestamp(-5)).to_string(), "tick -5");
        assert_eq!(Date::millis(Timestamp(i64::MAX)).to_string(), "any time");
        assert_eq!(Timestamp(i64::MIN).to_string(), "1677-09-21T00:12:43.145224192Z");
    }
}
