//! Parsers for the values of arguments.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use loti_core::node::Route;
use loti_core::wire::{HashBuf, NodeId, TimeRange, Timestamp, WireHash, parse_hex};

use crate::read::Moment;
use crate::udp;

/// An argument that takes one of `values`, by name.
pub fn one_of<T: Copy + Send + Sync + 'static>(
    values: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(values.iter().map(|value| name(*value))).try_map(move |text| {
        values.iter().copied().find(|value| name(*value) == text).ok_or("not a known name")
    })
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

pub fn fraction(text: &str) -> Result<f64> {
    let number = text.parse().ok().filter(|number| (0.0..=1.0).contains(number));
    number.context("expected 0 to 1, such as 0.05 for 5%")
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

pub fn route(text: &str) -> Result<(NodeId, Route)> {
    let (ends, valid) = match text.split_once('@') {
        None => (text, TimeRange::ANY),
        Some((ends, times)) => {
            let (lo, hi) = times.split_once("..").context("expected LO..HI after the @")?;
            let time = |text: &str, open| if text.is_empty() { Ok(open) } else { text.parse() };
            (ends, TimeRange { lo: time(lo, TimeRange::ANY.lo)?, hi: time(hi, TimeRange::ANY.hi)? })
        }
    };
    let (destination, next_hop) = ends.split_once(':').context("expected DEST:NEXTHOP")?;
    Ok((destination.parse()?, Route { next_hop: next_hop.parse()?, valid }))
}

/// Where a peer is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    Address(SocketAddr),
    /// A host's name, or a link-local address with an interface's name, and then a port.
    Name(String, u16),
}

impl Place {
    pub fn address(&self) -> Option<SocketAddr> {
        if let Self::Address(address) = self { Some(*address) } else { None }
    }

    /// This may take as long as a name server does.
    pub fn look_up(&self) -> Result<Vec<SocketAddr>> {
        match self {
            Self::Address(address) => Ok(vec![*address]),
            Self::Name(host, port) => {
                let found = (&host[..], *port).to_socket_addrs();
                Ok(found
                    .with_context(|| format!("cannot look up {host}"))?
                    .map(udp::canonical)
                    .collect())
            }
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Address(address) => address.fmt(f),
            Self::Name(host, port) if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::Name(host, port) => write!(f, "{host}:{port}"),
        }
    }
}

pub fn peer(text: &str) -> Result<(NodeId, Place)> {
    const FORM: &str = "expected ID:HOST:PORT, ID:[IPV6]:PORT or ID:[IPV6%INTERFACE]:PORT";
    let (id, place) = text.trim().split_once(':').context(FORM)?;
    if let Ok(address) = place.parse() {
        return Ok((id.parse()?, Place::Address(udp::canonical(address))));
    }
    let (host, port) = place.rsplit_once(':').context(FORM)?;
    let is_name = |name: &str| {
        name.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it))
            // The resolver would take a mistyped address, such as 192.0.2, for another.
            && name.trim_end_matches('.').rsplit('.').next().is_some_and(|last| last.contains(char::is_alphabetic))
    };
    let scoped = host.strip_prefix('[').and_then(|it| it.strip_suffix(']')).filter(|it| {
        it.split_once('%').is_some_and(|(ip, interface)| {
            ip.parse::<Ipv6Addr>().is_ok()
                && !interface.is_empty()
                && interface.chars().all(|it| it.is_ascii_graphic())
        })
    });
    let host = scoped.or(Some(host).filter(|it| is_name(it))).context(FORM)?;
    Ok((id.parse()?, Place::Name(host.into(), port.parse().ok().context(FORM)?)))
}

/// A time as `decode`, `health` or tshark's `frame.time_epoch` shows it.
pub fn moment(text: &str) -> Result<Moment> {
    let text = text.trim();
    let zoned = text.strip_suffix(" UTC").map_or(text.into(), |local| format!("{local}Z"));
    let (seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
    if seconds.len() <= 10
        && let Ok(time) = format!("{seconds}{fraction:0<9.9}").parse::<u64>()
        && !text.is_empty()
    {
        return Ok(Moment::At(Timestamp(time.try_into()?)));
    } else if let Ok(Timestamp(part)) =
        format!("1970-01-01T{}Z", zoned.trim_end_matches('Z')).parse()
    {
        return Ok(Moment::OfDay(part));
    }
    let forms = "expected a time with its zone, as in 2026-12-26T16:38:22Z; a time of day in UTC, as in 16:38:22; or seconds since 1970";
    zoned.parse().map(Moment::At).ok().context(forms)
}
