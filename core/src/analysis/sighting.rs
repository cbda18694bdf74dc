//! What the analysis is fed.

use std::net::IpAddr;

use crate::dissect::Parsed;
use crate::recognise::Flow;
use crate::verify::Report;
use crate::wire::Timestamp;

/// Where and when something was seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// Which of the inputs.
    pub input: u32,
    pub frame: Option<u64>,
    pub time: Option<Timestamp>,
}

/// An ICMP error about a UDP datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IcmpError {
    pub reporter: IpAddr,
    /// Such as "port unreachable".
    pub what: &'static str,
    /// The ends of the datagram that failed.
    pub about: Flow,
}

/// A datagram or a proof file, checked already.
#[derive(Clone, Copy)]
pub struct Sighting<'a> {
    pub origin: Origin,
    pub flow: Option<Flow>,
    pub bytes: &'a [u8],
    pub parsed: &'a Parsed<'a>,
    pub report: &'a Report,
    /// Whether the user wants to hear of it, and so of the discovery that it is part of.
    pub selected: bool,
}

impl Origin {
    /// Names it in a message that stands at `here`.
    pub(super) fn seen_from(self, here: Self) -> String {
        match (self.frame, self.input == here.input) {
            (Some(frame), true) => format!("frame {frame}"),
            (Some(frame), false) => format!("frame {frame} of input {}", self.input + 1),
            (None, true) => "an earlier record".into(),
            (None, false) => format!("input {}", self.input + 1),
        }
    }

    /// Nanoseconds since `earlier`, if both are on one capture's clock.
    pub fn since(self, earlier: Self) -> Option<i64> {
        Some(self.time?.since(earlier.time?)).filter(|_| self.input == earlier.input)
    }
}

impl IcmpError {
    /// From an ICMP or ICMPv6 message's type and code. `None` if they are not an error's.
    pub fn new(reporter: IpAddr, kind: u8, code: u8, about: Flow) -> Option<Self> {
        let what = match (reporter.is_ipv4(), kind, code) {
            (true, 3, 3) | (false, 1, 4) => "port unreachable",
            (true, 3, 1 | 7) | (false, 1, 3) => "host unreachable",
            (true, 3, 0 | 6) | (false, 1, 0) => "network unreachable",
            (true, 3, 9 | 10 | 13) | (false, 1, 1 | 5 | 6) => "administratively prohibited",
            (true, 3, 4) | (false, 2, _) => "packet too big",
            (true, 3, _) | (false, 1, _) => "destination unreachable",
            (true, 11, 1) | (false, 3, 1) => "fragment reassembly time exceeded",
            (true, 11, _) | (false, 3, _) => "time exceeded",
            (true, 12, _) | (false, 4, _) => "parameter problem",
            _ => return None,
        };
        Some(Self { reporter, what, about })
    }
}
