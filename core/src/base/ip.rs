//! From an IP packet to what it carries. Checksums are not checked, since a capture on the sending
//! host is taken before the network card fills them in.

use std::net::IpAddr;

use bytes::Bytes;
use etherparse::{
    IpNumber, Ipv6ExtensionSlice, LaxIpPayloadSlice, LaxIpSlice, TcpHeaderSlice, UdpHeader,
    UdpHeaderSlice,
};

use super::arrival::{Arrival, Fragment, FragmentKey, Segment, TcpPlace};
use super::flow::{Carrier, Hosts, IcmpError};
use super::packet::{Loss, Packet, Shortfall};
use super::unread::Unread;

const ICMP_HEADER: usize = 8;

/// An IP packet, as far as it was captured.
pub struct Ip<'f> {
    pub hosts: Hosts,
    payload: LaxIpPayloadSlice<'f>,
    /// The payload's size according to the header.
    length: usize,
    /// Id, offset, and whether more follow.
    fragment: Option<(u32, usize, bool)>,
}

/// The payload of an IP packet, or of several fragments once they are joined.
pub struct IpPayload {
    pub hosts: Hosts,
    pub number: IpNumber,
    pub bytes: Bytes,
    /// The size on the wire.
    pub length: usize,
    /// Why bytes are missing, if any are.
    pub loss: Loss,
    pub fragments: u16,
}

impl<'f> Ip<'f> {
    pub fn new(ip: &LaxIpSlice<'f>) -> Self {
        let (length, fragment) = match ip {
            LaxIpSlice::Ipv4(v4) => {
                let header = v4.header();
                let id = header.identification().into();
                let fragment =
                    (id, header.fragments_offset().byte_offset().into(), header.more_fragments());
                (header.payload_len().map_or(0, usize::from), Some(fragment))
            }
            LaxIpSlice::Ipv6(v6) => {
                let extensions = v6.extensions();
                let fragment = extensions.clone().into_iter().find_map(|header| match header {
                    Ipv6ExtensionSlice::Fragment(header) => Some((
                        header.identification(),
                        header.fragment_offset().byte_offset().into(),
                        header.more_fragments(),
                    )),
                    _ => None,
                });
                let length = usize::from(v6.header().payload_length());
                (length.saturating_sub(extensions.slice().len()), fragment)
            }
        };
        let payload = ip.payload().clone();
        let hosts = Hosts { src: ip.source_addr(), dst: ip.destination_addr() };
        Self { hosts, length, fragment: fragment.filter(|_| payload.fragmented), payload }
    }

    pub fn parse(bytes: &'f [u8]) -> Option<Self> {
        Some(Self::new(&LaxIpSlice::from_slice(bytes).ok()?.0))
    }

    pub fn number(&self) -> IpNumber {
        self.payload.ip_number
    }

    pub fn is_fragment(&self) -> bool {
        self.fragment.is_some()
    }

    pub fn is_icmp(&self) -> bool {
        matches!(self.number(), IpNumber::ICMP | IpNumber::IPV6_ICMP)
    }

    /// Whether it is UDP, and was captured no further than that header.
    pub fn is_bare_udp(&self) -> bool {
        self.number() == IpNumber::UDP && self.payload.payload.len() == UdpHeader::LEN
    }

    /// `keep` gives an owned form of some of the packet's bytes.
    pub fn payload(&self, loss: Loss, keep: impl FnOnce(&[u8]) -> Bytes) -> IpPayload {
        let bytes = keep(self.payload.payload);
        let length = self.length.max(bytes.len());
        IpPayload { hosts: self.hosts, number: self.number(), bytes, length, loss, fragments: 0 }
    }

    pub fn arrival(
        &self,
        vlan: Option<u16>,
        loss: Loss,
        keep: impl FnOnce(&[u8]) -> Bytes,
    ) -> Arrival {
        let payload = self.payload(loss, keep);
        let IpPayload { hosts, length, .. } = payload;
        match (self.fragment, self.number()) {
            (None, _) => payload.arrival(),
            (Some((id, offset, more)), IpNumber::UDP) => {
                let key = FragmentKey { hosts, id, vlan };
                Arrival::Fragment(Fragment { key, offset, more, bytes: payload.bytes, length })
            }
            _ => Arrival::Time,
        }
    }
}

impl IpPayload {
    pub fn arrival(&self) -> Arrival {
        let arrival = match self.number {
            IpNumber::UDP => Some(match self.udp() {
                Some(datagram) => Arrival::Datagram(datagram),
                None => Arrival::Unread(Unread::headers(self.loss == Loss::Snapped)),
            }),
            IpNumber::TCP => self.tcp().map(Arrival::Segment),
            IpNumber::ICMP | IpNumber::IPV6_ICMP => icmp_error(self.hosts.src, &self.bytes),
            _ => None,
        };
        arrival.unwrap_or(Arrival::Time)
    }

    fn udp(&self) -> Option<Packet> {
        let header = UdpHeaderSlice::from_slice(&self.bytes).ok()?;
        let rest = self.bytes.len() - UdpHeader::LEN;
        let length = match header.length() {
            0 => rest,
            length => usize::from(length).checked_sub(UdpHeader::LEN)?,
        };
        let flow = self.hosts.flow(header.source_port(), header.destination_port());
        let payload = self.bytes.slice(UdpHeader::LEN..UdpHeader::LEN + length.min(rest));
        Some(Packet {
            shortfall: (length > rest).then_some(Shortfall { length, loss: self.loss }),
            fragments: self.fragments,
            ..Packet::new(Carrier::Udp(flow), payload)
        })
    }

    /// A segment, unless it only acknowledges.
    fn tcp(&self) -> Option<Segment> {
        let header = TcpHeaderSlice::from_slice(&self.bytes).ok()?;
        let bytes = self.bytes.slice(header.slice().len()..);
        let missing = self.length - self.bytes.len();
        let place = TcpPlace {
            seq: header.sequence_number().wrapping_add(header.syn().into()),
            ack: header.ack().then(|| header.acknowledgment_number()),
            opens: header.syn(),
            closes: header.fin(),
        };
        let carrier =
            Carrier::Tcp(self.hosts.flow(header.source_port(), header.destination_port()));
        (bytes.len() + missing > 0 || place.opens || place.closes).then_some(Segment {
            carrier,
            bytes,
            missing,
            tcp: Some(place),
        })
    }
}

fn icmp_error(reporter: IpAddr, message: &Bytes) -> Option<Arrival> {
    let (&[kind, code, ..], quoted) = message.split_first_chunk::<ICMP_HEADER>()?;
    let mut ip = Ip::parse(quoted).filter(|ip| ip.number() == IpNumber::UDP)?;
    // A first fragment has the header, as a whole datagram does.
    ip.fragment.take_if(|(_, offset, _)| *offset == 0);
    let Arrival::Datagram(quoted) = ip.arrival(None, Loss::Snapped, |part| message.slice_ref(part))
    else {
        return None;
    };
    Some(Arrival::Icmp(IcmpError::new(reporter, kind, code, quoted.flow()?)?, quoted.payload))
}
