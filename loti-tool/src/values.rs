//! Parsers for the values of arguments.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use loti_core::wire::{HashBuf, WireHash, parse_hex};

/// An argument that takes one of `values`, by name.
pub fn one_of<T: Copy + Send + Sync + 'static>(
    values: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(values.iter().map(|value| name(*value))).try_map(move |text| {
        values.iter().copied().find(|value| name(*value) == text).ok_or("not a known name")
    })
}

/// A whole number in decimal, or after `0x`.
pub fn number<T: TryFrom<u64>>(text: &str) -> Result<T> {
    let number = match text.trim().to_ascii_lowercase().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.trim().parse(),
    };
    let number = number.ok().and_then(|number| T::try_from(number).ok());
    number
        .with_context(|| format!("expected a whole number from 0 to 2^{} - 1", 8 * size_of::<T>()))
}

/// Hex of any length.
pub fn hash(text: &str) -> Result<HashBuf> {
    Ok(WireHash(&parse_hex(text)?).into())
}

pub fn bytes(text: &str) -> Result<bytes::Bytes> {
    Ok(parse_hex(text)?.into())
}

pub fn positive(text: &str) -> Result<f64> {
    let number = text.trim().parse().ok().filter(|number| (1e-6..=1e9).contains(number));
    number.context("expected a number above 0, such as 2 or 0.5")
}

/// Seconds, which may have a fraction.
pub fn seconds(text: &str) -> Result<Duration> {
    const MOST: f64 = 1e8;
    let seconds: f64 = text.trim().parse().ok().context("expected seconds, such as 5 or 0.25")?;
    ensure!((0.0..=MOST).contains(&seconds), "expected 0 to {MOST} seconds");
    Ok(Duration::from_secs_f64(seconds))
}
