//! The ways by which packets travel.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU64;

/// The two ends of a datagram or a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Flow {
    /// The sender.
    pub src: SocketAddr,
    /// The receiver.
    pub dst: SocketAddr,
}

/// An address in whole words. As a table's key, a `SocketAddr` is slow to copy, compare and hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct End {
    high: u64,
    low: u64,
    /// From the top: the scope, the port, and the version of IP.
    rest: NonZeroU64,
}

impl Hash for End {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        [self.high, self.low, self.rest.get()].into_iter().for_each(|word| state.write_u64(word));
    }
}

impl From<&SocketAddr> for End {
    #[inline(always)]
    fn from(address: &SocketAddr) -> Self {
        let (host, port, scope, version) = match address {
            SocketAddr::V4(it) => (it.ip().to_bits().into(), it.port(), 0, 4),
            SocketAddr::V6(it) => (it.ip().to_bits(), it.port(), it.scope_id(), 6),
        };
        let rest = NonZeroU64::MIN | (u64::from(scope) << 32 | u64::from(port) << 16 | version);
        Self { high: (host >> 64) as u64, low: host as u64, rest }
    }
}

/// A flow as two [`End`]s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ends {
    pub src: End,
    pub dst: End,
}

impl From<&Flow> for Ends {
    #[inline(always)]
    fn from(flow: &Flow) -> Self {
        Self { src: End::from(&flow.src), dst: End::from(&flow.dst) }
    }
}

impl Hash for Ends {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.src.hash(state);
        self.dst.hash(state);
    }
}

impl Ends {
    pub fn reversed(self) -> Self {
        Self { src: self.dst, dst: self.src }
    }
}

impl Flow {
    /// The two ends without their ports.
    pub fn hosts(self) -> Hosts {
        Hosts { src: self.src.ip(), dst: self.dst.ip() }
    }

    /// The way back.
    pub fn reversed(self) -> Self {
        Self { src: self.dst, dst: self.src }
    }
}

/// The two ends of an IP packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Hosts {
    /// The sender.
    pub src: IpAddr,
    /// The receiver.
    pub dst: IpAddr,
}

impl Hosts {
    /// With these ports.
    pub fn flow(self, src_port: u16, dst_port: u16) -> Flow {
        Flow { src: SocketAddr::new(self.src, src_port), dst: SocketAddr::new(self.dst, dst_port) }
    }
}

/// What brought a packet: one direction of a conversation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Carrier {
    /// A file or a dump, with no addresses.
    #[default]
    Bare,
    /// A datagram.
    Udp(Flow),
    /// A connection.
    Tcp(Flow),
    /// Bulk transfers.
    Usb(UsbEndpoint),
}

/// One direction of a USB endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct UsbEndpoint {
    /// The bus's number.
    pub bus: u16,
    /// The device's address on the bus.
    pub device: u8,
    /// The endpoint's number, without its direction.
    pub number: u8,
    /// Otherwise the host sends.
    pub from_device: bool,
}

/// Shows the endpoint as Wireshark does.
impl fmt::Display for UsbEndpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}.{}", self.bus, self.device, self.number)
    }
}

impl Carrier {
    /// What both directions have in common.
    pub fn conversation(self) -> Self {
        match self {
            Self::Bare => self,
            Self::Udp(flow) => Self::Udp(flow.min(flow.reversed())),
            Self::Tcp(flow) => Self::Tcp(flow.min(flow.reversed())),
            Self::Usb(endpoint) => {
                Self::Usb(UsbEndpoint { number: 0, from_device: false, ..endpoint })
            }
        }
    }

    /// The way back.
    pub fn reversed(self) -> Self {
        match self {
            Self::Bare => self,
            Self::Udp(flow) => Self::Udp(flow.reversed()),
            Self::Tcp(flow) => Self::Tcp(flow.reversed()),
            Self::Usb(endpoint) => {
                Self::Usb(UsbEndpoint { from_device: !endpoint.from_device, ..endpoint })
            }
        }
    }

    /// The addresses and ports, if the carrier has any.
    pub fn flow(self) -> Option<Flow> {
        self.as_flow().copied()
    }

    #[inline(always)]
    pub(crate) fn as_flow(&self) -> Option<&Flow> {
        match self {
            Self::Udp(flow) | Self::Tcp(flow) => Some(flow),
            _ => None,
        }
    }
}

/// An ICMP error about a UDP datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IcmpError {
    /// The host that sent the error.
    pub reporter: IpAddr,
    /// Such as "port unreachable".
    pub what: &'static str,
    /// The ends of the datagram that failed.
    pub about: Flow,
    pub(crate) form: IcmpForm,
}

/// The details that are needed to write the same ICMP error again with other addresses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct IcmpForm {
    pub kind: u8,
    pub code: u8,
    /// For "packet too big".
    pub mtu: u16,
    /// The size that the quoted payload had on the wire.
    pub length: u16,
    pub quotes_fragment: bool,
}

impl IcmpError {
    /// Reads an ICMP or ICMPv6 message's type and code. `None` if the message is not an error.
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
        Some(Self { reporter, what, about, form: IcmpForm { kind, code, ..IcmpForm::default() } })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_ends_are_the_same_only_if_their_addresses_are() {
        let addresses = [
            "10.0.0.1:7000",
            "10.0.0.1:7001",
            "10.0.0.2:7000",
            "[::10.0.0.1]:7000",
            "[::ffff:10.0.0.1]:7000",
            "[fe80::10.0.0.1]:7000",
            "[fe80::10.0.0.1%1]:7000",
            "[fe80::10.0.0.1%7000]:1",
        ];
        let ends = addresses.map(|it| End::from(&it.parse().unwrap()));
        for (at, end) in ends.iter().enumerate() {
            assert_eq!(ends.iter().position(|it| it == end), Some(at), "{}", addresses[at]);
        }
    }
}
