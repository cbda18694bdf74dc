//! Parsers for the values of arguments.

use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use loti_core::openmv::{Flags, Opcode};
use loti_core::wire::{HashBuf, NodeId, WireHash, parse_hex};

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
        // Programs that know only doubles write 4 as 4.0.
        None => text.trim().strip_suffix(".0").unwrap_or(text.trim()).parse(),
    };
    let number = number.ok().and_then(|number| T::try_from(number).ok());
    number
        .with_context(|| format!("expected a whole number from 0 to 2^{} - 1", 8 * size_of::<T>()))
}

/// One of `names` in any case, or a number.
fn name_or_number(text: &str, names: &[(u32, &str)]) -> Result<u8> {
    let word = text.trim().replace('-', "_");
    let named = names.iter().find(|(_, name)| name.eq_ignore_ascii_case(&word));
    named.map(|(number, _)| *number as u8).or(number(text).ok()).with_context(|| {
        let names: Vec<_> = names.iter().map(|(_, name)| *name).collect();
        format!("expected a number up to 255, or one of {}", names.join(", "))
    })
}

pub fn opcode(text: &str) -> Result<Opcode> {
    name_or_number(text, Opcode::NAMES).map(Opcode)
}

pub fn flags(text: &str) -> Result<Flags> {
    text.split([',', '|'])
        .try_fold(0, |all, flag| Ok(all | name_or_number(flag, Flags::NAMES)?))
        .map(Flags)
}

pub fn float(text: &str) -> Result<f32> {
    let value: f32 =
        text.trim().parse().ok().context("expected a number such as 1.5, or nan, inf or -inf")?;
    ensure!(
        !value.is_infinite() || !text.contains(char::is_numeric),
        "expected a number within ±{:e}, which a 32-bit float can hold",
        f32::MAX
    );
    Ok(value)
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

/// An address, with or without brackets.
pub fn ip(text: &str) -> Result<IpAddr> {
    text.trim_matches(['[', ']']).parse().ok().context("expected an IP address without a port")
}

pub fn peer(text: &str) -> Result<(NodeId, SocketAddr)> {
    const FORM: &str = "expected ID:IP:PORT, or ID:[IPV6]:PORT";
    let (id, address) = text.split_once(':').context(FORM)?;
    let address = crate::daemon::udp::canonical(address.parse().ok().context(FORM)?);
    Ok((id.parse()?, address))
}

/// The first hex digits of a hash or an id.
#[derive(Clone)]
pub struct Prefix(Vec<u8>);

impl FromStr for Prefix {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // The daemon's client names an event as CREATOR:HASH.
        let digits = text.trim().rsplit(':').next().unwrap_or_default().to_ascii_lowercase();
        let digits = digits.strip_prefix("0x").unwrap_or(&digits).chars();
        let nibbles: Option<Vec<_>> =
            digits.map(|digit| digit.to_digit(16).map(|value| value as u8)).collect();
        nibbles
            .filter(|nibbles| (1..=64).contains(&nibbles.len()))
            .map(Self)
            .ok_or("expected 1 to 64 hex digits")
    }
}

impl Prefix {
    pub fn digits(&self) -> usize {
        self.0.len()
    }

    pub fn starts(&self, bytes: &[u8]) -> bool {
        let nibbles = bytes.iter().flat_map(|byte| [byte >> 4, byte & 0xf]);
        nibbles.take(self.0.len()).eq(self.0.iter().copied())
    }
}
