//! Writes minimal headers with correct checksums. Each function gives `None` if the two addresses have
//! different IP versions, or if the packet is too large.

use std::net::IpAddr;

pub use etherparse::IpNumber;
use etherparse::checksum::Sum16BitWords;
use etherparse::{IpFragOffset, Ipv4Header, Ipv6FragmentHeader, Ipv6Header, UdpHeader};

use crate::base::flow::{Flow, Hosts};

const HOP_LIMIT: u8 = 64;

/// Where a fragment starts in its packet's payload, and whether another follows.
pub type FragmentPlace = (usize, bool);

/// A locally administered Ethernet address, which ends as the host's IP address does.
pub fn mac_of(host: IpAddr) -> [u8; 6] {
    let [.., a, b, c, d] = match host {
        IpAddr::V4(address) => address.to_ipv6_mapped().octets(),
        IpAddr::V6(address) => address.octets(),
    };
    [2, 0, a, b, c, d]
}

/// The EtherType of the host's version of IP.
pub fn ether_type(host: IpAddr) -> [u8; 2] {
    if host.is_ipv4() { [0x08, 0x00] } else { [0x86, 0xdd] }
}

/// For a payload of `length` bytes.
pub fn ip_header(
    hosts: Hosts,
    number: IpNumber,
    length: usize,
    id: u32,
    fragment: Option<FragmentPlace>,
) -> Option<Vec<u8>> {
    let (offset, more) = fragment.unwrap_or_default();
    let offset = IpFragOffset::try_new((offset / 8).try_into().ok()?).ok()?;
    match (hosts.src, hosts.dst) {
        (IpAddr::V4(src), IpAddr::V4(dst)) => {
            let length = length.try_into().ok()?;
            let mut ip =
                Ipv4Header::new(length, HOP_LIMIT, number, src.octets(), dst.octets()).ok()?;
            (ip.identification, ip.dont_fragment) = (id as u16, false);
            (ip.fragment_offset, ip.more_fragments) = (offset, more);
            ip.header_checksum = ip.calc_header_checksum();
            Some(ip.to_bytes().to_vec())
        }
        (IpAddr::V6(src), IpAddr::V6(dst)) => {
            let extension = fragment.map(|_| Ipv6FragmentHeader::new(number, offset, more, id));
            let extension: Vec<_> =
                extension.iter().flat_map(Ipv6FragmentHeader::to_bytes).collect();
            let ip = Ipv6Header {
                payload_length: (length + extension.len()).try_into().ok()?,
                next_header: fragment.map_or(number, |_| IpNumber::IPV6_FRAGMENTATION_HEADER),
                hop_limit: HOP_LIMIT,
                source: src.octets(),
                destination: dst.octets(),
                ..Default::default()
            };
            Some([&ip.to_bytes(), &extension[..]].concat())
        }
        _ => None,
    }
}

/// The UDP header, then `captured`, which starts a payload of `length` bytes.
pub fn datagram(flow: Flow, length: usize, captured: &[u8]) -> Option<Vec<u8>> {
    let mut udp =
        UdpHeader::without_ipv4_checksum(flow.src.port(), flow.dst.port(), length).ok()?;
    udp.checksum = match (flow.src.ip(), flow.dst.ip()) {
        (IpAddr::V4(src), IpAddr::V4(dst)) => {
            udp.calc_checksum_ipv4_raw(src.octets(), dst.octets(), captured).ok()?
        }
        (IpAddr::V6(src), IpAddr::V6(dst)) => {
            udp.calc_checksum_ipv6_raw(src.octets(), dst.octets(), captured).ok()?
        }
        _ => return None,
    };
    Some([&udp.to_bytes(), captured].concat())
}

/// A whole IP packet with this ICMP or ICMPv6 message, whose checksum is still zero.
pub(crate) fn icmp_packet(hosts: Hosts, mut message: Vec<u8>) -> Option<Vec<u8>> {
    let (number, sum) = match (hosts.src, hosts.dst) {
        (IpAddr::V6(src), IpAddr::V6(dst)) => {
            let mut sum = Sum16BitWords::new().add_16bytes(src.octets()).add_16bytes(dst.octets());
            let sum = sum.add_4bytes((message.len() as u32).to_be_bytes());
            (IpNumber::IPV6_ICMP, sum.add_2bytes([0, IpNumber::IPV6_ICMP.0]))
        }
        _ => (IpNumber::ICMP, Sum16BitWords::new()),
    };
    let checksum = sum.add_slice(&message).ones_complement();
    message.get_mut(2..4)?.copy_from_slice(&checksum.to_ne_bytes());
    Some([ip_header(hosts, number, message.len(), 0, None)?, message].concat())
}
