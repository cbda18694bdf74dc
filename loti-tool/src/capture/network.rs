//! From a frame down to what its IP packet carries. Checksums are not checked, since a capture on
//! the sending host is taken before the network card fills them in.

use std::net::{IpAddr, SocketAddr};

use bytes::Bytes;
use etherparse::{
    EtherType, IpFragOffset, IpNumber, Ipv6ExtensionSlice, LaxIpPayloadSlice, LaxIpSlice,
    LaxNetSlice, LaxSlicedPacket, TcpHeaderSlice, UdpHeader, UdpHeaderSlice,
};
use loti_core::analysis::IcmpError;
use loti_core::openmv::Route;
use loti_core::recognise::Flow;

use super::records::Frame;
use super::{Unread, usb};
use crate::sighting::{Cause, Form, Packet, Seen, Segment, Shortfall, TcpPlace};

const NULL: u32 = 0;
const ETHERNET: u32 = 1;
const LOOP: u32 = 108;
const LINUX_SLL: u32 = 113;
const LINUX_SLL2: u32 = 276;
const RAW_IP: [u32; 5] = [12, 14, 101, 228, 229];
/// IPv4, then IPv6 as Linux and each of the BSDs number it.
const IP_FAMILIES: [u32; 5] = [2, 10, 24, 28, 30];
const ICMP_HEADER: usize = 8;

pub enum Carried<'f> {
    Seen(Seen),
    Fragment(Fragment<'f>),
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Hosts {
    pub src: IpAddr,
    pub dst: IpAddr,
}

impl Hosts {
    fn flow(self, src_port: u16, dst_port: u16) -> Flow {
        Flow { src: SocketAddr::new(self.src, src_port), dst: SocketAddr::new(self.dst, dst_port) }
    }
}

/// What the fragments of one datagram share. As in tshark, each VLAN has its own copy.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FragmentKey {
    pub hosts: Hosts,
    id: u32,
    vlan: Option<u16>,
}

pub struct Fragment<'f> {
    pub key: FragmentKey,
    pub offset: IpFragOffset,
    pub more: bool,
    pub captured: &'f [u8],
    /// The size on the wire.
    pub length: usize,
}

struct Ip<'f> {
    hosts: Hosts,
    payload: LaxIpPayloadSlice<'f>,
    /// The payload's size according to the header.
    length: usize,
    /// Id, offset, and whether more follow.
    fragment: Option<(u32, IpFragOffset, bool)>,
}

pub fn carried(frame: &Frame) -> Result<Carried<'_>, Unread> {
    let unreadable = if frame.snapped { Unread::CutHeaders } else { Unread::DamagedHeaders };
    if let Some(header) = usb::header_size(frame.link_type) {
        let transfer = usb::bulk_data(&frame.data, header).ok_or(unreadable)?;
        return Ok(transfer.map_or(Carried::Other, |segment| Carried::Seen(Seen::Segment(segment))));
    }
    let Some((ether_type, bytes)) = strip_link(frame.link_type, &frame.data, unreadable)? else {
        return Ok(Carried::Other);
    };
    let packet = LaxSlicedPacket::from_ether_type(ether_type, bytes);
    let ip = match &packet.net {
        Some(LaxNetSlice::Ipv4(v4)) => Ip::new(&LaxIpSlice::Ipv4(v4.clone())),
        Some(LaxNetSlice::Ipv6(v6)) => Ip::new(&LaxIpSlice::Ipv6(v6.clone())),
        None if packet.stop_err.is_some() && ether_type != EtherType::ARP => {
            return Err(unreadable);
        }
        _ => return Ok(Carried::Other),
    };
    let (hosts, captured) = (ip.hosts, ip.payload.payload);
    let seen = match (ip.payload.ip_number, ip.fragment) {
        (IpNumber::UDP, Some((id, offset, more))) => {
            let key =
                FragmentKey { hosts, id, vlan: packet.vlan_ids().first().map(|id| id.value()) };
            let length = ip.length.max(captured.len());
            return Ok(Carried::Fragment(Fragment { key, offset, more, captured, length }));
        }
        (IpNumber::UDP, None) => {
            let cause = if frame.snapped { Cause::Snapped } else { Cause::Overstated };
            Some(Seen::Packet(udp(hosts, &frame.data, captured, cause).ok_or(unreadable)?))
        }
        (IpNumber::TCP, None) => tcp(&ip, &frame.data).map(Seen::Segment),
        (IpNumber::ICMP | IpNumber::IPV6_ICMP, None) => {
            icmp_error(hosts.src, &frame.data, captured)
        }
        (number, _) if number.is_ipv6_ext_header_value() && packet.stop_err.is_some() => {
            return Err(unreadable);
        }
        _ => None,
    };
    Ok(seen.map_or(Carried::Other, Carried::Seen))
}

/// What follows the link header, unless that is plainly not IP.
fn strip_link(
    link_type: u32,
    data: &[u8],
    cut: Unread,
) -> Result<Option<(EtherType, &[u8])>, Unread> {
    let typed = |at: usize, size: usize| {
        let (header, rest) = data.split_at_checked(size).ok_or(cut)?;
        Ok(Some((EtherType(u16::from_be_bytes([header[at], header[at + 1]])), rest)))
    };
    let by_version = |ip: &[u8]| match ip.first() {
        Some(0x60..=0x6f) => EtherType::IPV6,
        _ => EtherType::IPV4,
    };
    match link_type {
        ETHERNET => typed(12, 14),
        LINUX_SLL => typed(14, 16),
        LINUX_SLL2 => typed(0, 20),
        NULL | LOOP => {
            // The family is in the byte order of the host that captured.
            let (family, ip) = data.split_first_chunk().ok_or(cut)?;
            let family = u32::from_be_bytes(*family).min(u32::from_le_bytes(*family));
            Ok(IP_FAMILIES.contains(&family).then(|| (by_version(ip), ip)))
        }
        _ if RAW_IP.contains(&link_type) => Ok(Some((by_version(data), data))),
        _ => Err(Unread::LinkType(link_type)),
    }
}

impl<'f> Ip<'f> {
    fn new(ip: &LaxIpSlice<'f>) -> Self {
        let (length, fragment) = match ip {
            LaxIpSlice::Ipv4(v4) => {
                let header = v4.header();
                let id = header.identification().into();
                let fragment = (id, header.fragments_offset(), header.more_fragments());
                (header.payload_len().map_or(0, usize::from), Some(fragment))
            }
            LaxIpSlice::Ipv6(v6) => {
                let extensions = v6.extensions();
                let fragment = extensions.clone().into_iter().find_map(|header| match header {
                    Ipv6ExtensionSlice::Fragment(header) => Some((
                        header.identification(),
                        header.fragment_offset(),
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
}

/// The datagram in `segment`, a part of `owner`. If the header claims more, `cause` says why.
pub fn udp(hosts: Hosts, owner: &Bytes, segment: &[u8], cause: Cause) -> Option<Packet> {
    let header = UdpHeaderSlice::from_slice(segment).ok()?;
    let rest = &segment[UdpHeader::LEN..];
    let length = match header.length() {
        0 => rest.len(),
        length => usize::from(length).checked_sub(UdpHeader::LEN)?,
    };
    Some(Packet {
        flow: Some(hosts.flow(header.source_port(), header.destination_port())),
        payload: owner.slice_ref(rest.get(..length).unwrap_or(rest)),
        form: Form::Captured,
        shortfall: (length > rest.len()).then_some(Shortfall { length, cause }),
        fragments: 0,
    })
}

/// A segment, unless it only acknowledges.
fn tcp(ip: &Ip, owner: &Bytes) -> Option<Segment> {
    let captured = ip.payload.payload;
    let header = TcpHeaderSlice::from_slice(captured).ok()?;
    let (bytes, missing) =
        (&captured[header.slice().len()..], ip.length.saturating_sub(captured.len()));
    let place = TcpPlace {
        seq: header.sequence_number().wrapping_add(header.syn().into()),
        ack: header.ack().then(|| header.acknowledgment_number()),
        opens: header.syn(),
        closes: header.fin(),
    };
    (bytes.len() + missing > 0 || place.opens || place.closes).then(|| Segment {
        route: Route::Tcp(ip.hosts.flow(header.source_port(), header.destination_port())),
        bytes: owner.slice_ref(bytes),
        missing,
        tcp: Some(place),
    })
}

fn icmp_error(reporter: IpAddr, owner: &Bytes, message: &[u8]) -> Option<Seen> {
    let (&[kind, code, ..], quoted) = message.split_first_chunk::<ICMP_HEADER>()?;
    let ip = Ip::new(&LaxIpSlice::from_slice(quoted).ok()?.0);
    let has_header = ip.fragment.is_none_or(|(_, offset, _)| offset.value() == 0);
    if ip.payload.ip_number != IpNumber::UDP || !has_header {
        return None;
    }
    let quoted = udp(ip.hosts, owner, ip.payload.payload, Cause::Snapped)?;
    Some(Seen::Icmp(IcmpError::new(reporter, kind, code, quoted.flow?)?, quoted.payload))
}
