//! What the analysis is fed.

use std::net::IpAddr;

use crate::recognise::Flow;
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
