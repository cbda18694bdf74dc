//! IP, UDP, TCP and ICMP. Checksums are not checked, since a capture on the sending host is taken
//! before the network card fills them in.

use std::ops::Range;

use bytes::{Buf, Bytes};
use etherparse::{
    IpAuthHeaderSlice, IpNumber, Ipv4HeaderSlice, Ipv6FragmentHeaderSlice, Ipv6HeaderSlice,
    Ipv6RawExtHeaderSlice, TcpHeaderSlice, UdpHeader, UdpHeaderSlice,
};

use crate::base::arrival::{Arrival, Fragment, FragmentKey, Segment, TcpPlace};
use crate::base::flow::{Carrier, Hosts, IcmpError, IcmpForm};
use crate::base::packet::{Loss, Packet, Shortfall};

const ICMP_HEADER: usize = 8;
/// How much padding and checksum a link layer may add after an IP packet.
const MOST_TRAILER: usize = 32;

/// How some bytes came.
#[derive(Clone, Copy)]
pub struct Way {
    /// The outermost tag.
    pub vlan: Option<u16>,
    /// Why bytes are missing, if any are.
    pub loss: Loss,
    /// How many IP packets are wrapped around the innermost packet.
    pub tunnels: u8,
    /// How many frames brought the bytes; 0 if they were not fragmented.
    pub fragments: u16,
}

impl Way {
    /// For bytes that came in one frame, with no tag and no tunnel.
    pub fn direct(loss: Loss) -> Self {
        Self { vlan: None, loss, tunnels: 0, fragments: 0 }
    }
}

/// An IP packet, as far as it was captured.
pub struct Ip<'f> {
    /// The source and the destination.
    pub hosts: Hosts,
    number: IpNumber,
    payload: &'f [u8],
    /// The payload's size according to the header.
    length: usize,
    /// The size of the whole packet according to its header; 0 if the network card was to fill that in.
    stated_size: usize,
    /// Id, offset, and whether more follow.
    fragment: Option<(u32, usize, bool)>,
}

/// The payload of an IP packet, or of several fragments once they are joined.
pub struct IpPayload {
    /// The packet's two ends.
    pub hosts: Hosts,
    /// The protocol that the payload belongs to.
    pub number: IpNumber,
    /// The bytes, as far as they were captured.
    pub bytes: Bytes,
    /// The size on the wire.
    pub length: usize,
    /// The tags, tunnels and fragments through which the bytes came.
    pub way: Way,
}

/// What follows the extension headers. A header that fragments the packet ends the list.
pub(super) fn past_extensions(
    hosts: Hosts,
    mut number: IpNumber,
    mut bytes: &[u8],
) -> Option<(IpNumber, &[u8])> {
    loop {
        let (next, header) = match number {
            IpNumber::AUTHENTICATION_HEADER => IpAuthHeaderSlice::from_slice(bytes)
                .map(|it| (it.next_header(), it.slice()))
                .ok()?,
            _ if hosts.src.is_ipv4() => break,
            IpNumber::IPV6_HEADER_HOP_BY_HOP
            | IpNumber::IPV6_ROUTE_HEADER
            | IpNumber::IPV6_DESTINATION_OPTIONS => {
                let header = Ipv6RawExtHeaderSlice::from_slice(bytes).ok()?;
                (header.next_header(), header.slice())
            }
            IpNumber::IPV6_FRAGMENTATION_HEADER => {
                match Ipv6FragmentHeaderSlice::from_slice(bytes).ok()? {
                    header if header.is_fragmenting_payload() => break,
                    header => (header.next_header(), header.slice()),
                }
            }
            _ => break,
        };
        (number, bytes) = (next, &bytes[header.len()..]);
    }
    Some((number, bytes))
}

impl<'f> Ip<'f> {
    /// `None` unless the bytes start with a whole IP header.
    #[inline(always)]
    pub fn parse(bytes: &'f [u8]) -> Option<Self> {
        let sized = |hosts, number, header: usize, stated_size: usize| {
            let size = if stated_size < header { bytes.len() } else { stated_size };
            let payload = &bytes[header..size.min(bytes.len())];
            Self { hosts, number, payload, length: size - header, stated_size, fragment: None }
        };
        if bytes.first()? >> 4 == 4 {
            let header = Ipv4HeaderSlice::from_slice(bytes).ok()?;
            let hosts =
                Hosts { src: header.source_addr().into(), dst: header.destination_addr().into() };
            let offset = header.fragments_offset().byte_offset().into();
            let fragment = (header.identification().into(), offset, header.more_fragments());
            return Some(Self {
                fragment: header.is_fragmenting_payload().then_some(fragment),
                ..sized(hosts, header.protocol(), header.slice().len(), header.total_len().into())
            });
        }
        let header = Ipv6HeaderSlice::from_slice(bytes).ok()?;
        let hosts =
            Hosts { src: header.source_addr().into(), dst: header.destination_addr().into() };
        let stated_size = match header.payload_length() {
            0 => 0,
            length => header.slice().len() + usize::from(length),
        };
        let mut ip = sized(hosts, header.next_header(), header.slice().len(), stated_size);
        let (mut number, mut rest) = past_extensions(hosts, ip.number, ip.payload)?;
        if number == IpNumber::IPV6_FRAGMENTATION_HEADER {
            let header = Ipv6FragmentHeaderSlice::from_slice(rest).ok()?;
            let offset = header.fragment_offset().byte_offset().into();
            ip.fragment = Some((header.identification(), offset, header.more_fragments()));
            (number, rest) = (header.next_header(), &rest[header.slice().len()..]);
        }
        Some(Self {
            number,
            payload: rest,
            length: ip.length - (ip.payload.len() - rest.len()),
            ..ip
        })
    }

    /// Whether the size in the header is exactly the size of the bytes that were parsed.
    pub fn fills(&self, bytes: &[u8]) -> bool {
        (bytes.len().saturating_sub(MOST_TRAILER).max(20)..=bytes.len()).contains(&self.stated_size)
    }

    /// Whether this is only a part of an IP packet.
    pub fn is_fragment(&self) -> bool {
        self.fragment.is_some()
    }

    #[inline(always)]
    pub(super) fn is_whole_udp(&self) -> bool {
        self.number == IpNumber::UDP && !self.is_fragment()
    }

    /// Where its payload stands in the bytes that hold the packet.
    #[inline(always)]
    pub(super) fn span_in(&self, whole: &[u8]) -> Range<usize> {
        let start = self.payload.as_ptr().addr() - whole.as_ptr().addr();
        start..start + self.payload.len()
    }

    /// Whether the packet carries ICMP or ICMPv6.
    pub fn is_icmp(&self) -> bool {
        matches!(self.number, IpNumber::ICMP | IpNumber::IPV6_ICMP)
    }

    /// Whether the packet is UDP, and the capture ends with the UDP header.
    pub fn is_bare_udp(&self) -> bool {
        self.number == IpNumber::UDP && self.payload.len() == UdpHeader::LEN
    }

    /// `keep` gives an owned form of some of the packet's bytes.
    pub fn payload(&self, way: Way, keep: impl FnOnce(&[u8]) -> Bytes) -> IpPayload {
        let Self { hosts, number, length, .. } = *self;
        IpPayload { hosts, number, bytes: keep(self.payload), length, way }
    }

    /// `None` unless this is a fragment of something that may hold UDP.
    pub(super) fn fragment_of(&self, payload: &IpPayload) -> Option<Fragment> {
        const JOINED: [IpNumber; 6] = [
            IpNumber::UDP,
            IpNumber::GRE,
            IpNumber::IPV4,
            IpNumber::IPV6,
            IpNumber::IPV6_DESTINATION_OPTIONS,
            IpNumber::AUTHENTICATION_HEADER,
        ];
        let (id, offset, more) = self.fragment.filter(|_| JOINED.contains(&self.number))?;
        let IpPayload { hosts, length, way: Way { vlan, tunnels, fragments, .. }, .. } = *payload;
        let key = FragmentKey { hosts, id, vlan, protocol: self.number.0 };
        let bytes = payload.bytes.clone();
        Some(Fragment { key, offset, more, bytes, length, tunnels, frames: fragments.max(1) })
    }

    /// The start of the UDP datagram in this first fragment. `whole` holds the fragment's bytes.
    pub(crate) fn udp_start(&self, whole: &Bytes) -> Option<Packet> {
        let is_start = self.fragment.is_none_or(|(_, offset, _)| offset == 0);
        let start = || udp(self.hosts, whole.slice_ref(self.payload), Way::direct(Loss::Snapped));
        (self.number == IpNumber::UDP && is_start).then(start)?
    }
}

/// The datagram in an IP packet's payload.
#[inline(always)]
pub(super) fn udp(hosts: Hosts, mut bytes: Bytes, way: Way) -> Option<Packet> {
    let header = UdpHeaderSlice::from_slice(&bytes).ok()?;
    let rest = bytes.len() - UdpHeader::LEN;
    let length = match header.length() {
        0 => rest,
        length => usize::from(length).checked_sub(UdpHeader::LEN)?,
    };
    let flow = hosts.flow(header.source_port(), header.destination_port());
    bytes.truncate(UdpHeader::LEN + length);
    bytes.advance(UdpHeader::LEN);
    let Way { loss, tunnels, fragments, .. } = way;
    Some(Packet {
        shortfall: (length > rest).then_some(Shortfall { length, loss }),
        fragments,
        tunnels,
        ..Packet::new(Carrier::Udp(flow), bytes)
    })
}

impl IpPayload {
    /// A TCP segment, unless the segment only acknowledges.
    pub(super) fn tcp(&self) -> Option<Segment> {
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

    pub(super) fn icmp_error(&self) -> Option<Arrival> {
        let (&[kind, code, .., high, low], quoted) =
            self.bytes.split_first_chunk::<ICMP_HEADER>()?;
        let ip = Ip::parse(quoted)?;
        let quoted = ip.udp_start(&self.bytes)?;
        let mut error = IcmpError::new(self.hosts.src, kind, code, quoted.flow()?)?;
        let (mtu, length) = (u16::from_be_bytes([high, low]), quoted.length() as u16);
        error.form = IcmpForm { mtu, length, quotes_fragment: ip.is_fragment(), ..error.form };
        Some(Arrival::Icmp(error, quoted.payload))
    }

    /// The sender of a neighbor solicitation, and the address that it asks for.
    pub(super) fn solicitation(&self) -> Option<Hosts> {
        const NEIGHBOR_SOLICITATION: u8 = 135;
        let (&[NEIGHBOR_SOLICITATION, ..], rest) = self.bytes.split_first_chunk::<ICMP_HEADER>()?
        else {
            return None;
        };
        Some(Hosts { src: self.hosts.src, dst: (*rest.first_chunk::<16>()?).into() })
    }

    pub(super) fn is_echo(&self) -> bool {
        matches!(
            (self.number, self.bytes.first()),
            (IpNumber::ICMP, Some(0 | 8)) | (IpNumber::IPV6_ICMP, Some(128 | 129))
        )
    }
}
