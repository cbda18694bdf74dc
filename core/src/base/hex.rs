//! Hex and numbers as people type them.

use std::str::FromStr;

pub use loti_proof::hex::{TextError, parse_hex, without_0x};

/// A whole number in decimal, or after `0x`.
pub fn parse_number<T: TryFrom<u64>>(text: &str) -> Result<T, TextError> {
    let text = text.trim();
    let number = match without_0x(text) {
        digits if digits.len() < text.len() => u64::from_str_radix(digits, 16),
        // Programs that know only doubles write 4 as 4.0.
        digits => digits.strip_suffix(".0").unwrap_or(digits).parse(),
    };
    number.ok().and_then(|number| T::try_from(number).ok()).ok_or_else(|| {
        TextError(format!("expected a whole number from 0 to 2^{} - 1", 8 * size_of::<T>()))
    })
}

/// The first hex digits of a hash or an id.
#[derive(Clone, Debug)]
pub struct Prefix {
    /// With a zero after an odd last digit.
    bytes: Vec<u8>,
    digits: usize,
}

impl FromStr for Prefix {
    type Err = TextError;

    fn from_str(text: &str) -> Result<Self, TextError> {
        // The daemon's client names an event as CREATOR:HASH.
        let digits = without_0x(text.trim().rsplit(':').next().unwrap_or_default());
        let bytes = hex::decode([digits, &"0"[..digits.len() % 2]].concat()).ok();
        // The decoder would pass over a second `0x`.
        let is_whole = |bytes: &Vec<u8>| bytes.len() == digits.len().div_ceil(2);
        let bytes = bytes.filter(|bytes| is_whole(bytes) && (1..=32).contains(&bytes.len()));
        let bytes = bytes.ok_or_else(|| TextError("expected 1 to 64 hex digits".into()))?;
        Ok(Self { bytes, digits: digits.len() })
    }
}

impl Prefix {
    /// How many digits were given.
    pub fn digits(&self) -> usize {
        self.digits
    }

    /// The smallest bytes that start with these digits.
    pub(crate) fn least(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether `bytes`, in hex, start with these digits.
    pub fn starts(&self, bytes: &[u8]) -> bool {
        let (whole, half) = self.bytes.split_at(self.digits / 2);
        let rest = bytes.strip_prefix(whole);
        rest.is_some_and(|rest| {
            half.is_empty() || rest.first().map(|it| it & 0xf0) == Some(half[0])
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_may_end_inside_a_byte() {
        let starts = |text: &str| text.parse::<Prefix>().unwrap().starts(&[0xab, 0xcd]);
        assert_eq!(
            ["a", "0xABC", "7:abcd", "abd", "abcd0"].map(starts),
            [true, true, true, false, false]
        );
    }
}
