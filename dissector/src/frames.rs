//! Turns what Wireshark hands over into what the inspector takes.

use std::net::IpAddr;
use std::ops::Range;

use bytes::Bytes;
use loti_core::inspect::{Arrival, Hosts, Loss, Packet, Protocol, Segment, pieces};
use loti_core::layers::{Ip, Way, arp_request};

use crate::bridge::{Over, Visit};

/// Where the two addresses stand in an IPv4 and in an IPv6 header.
const ADDRESSES_AT: [usize; 2] = [12, 8];

/// The datagram in the bytes of one visit or, over TCP, each packet.
pub fn packets(protocol: &Protocol, visit: &Visit) -> Vec<Packet> {
    let bytes = Bytes::copy_from_slice(visit.payload());
    let shortfall = visit.shortfall();
    if visit.over == Over::File {
        return vec![Packet { is_file: true, shortfall, ..Packet::new(visit.carrier(), bytes) }];
    }
    let stream_cut = protocol.cut.filter(|_| protocol.streaming.is_some());
    let Some(cut) = stream_cut.filter(|_| visit.over != Over::Udp) else {
        let (carrier, tunnels) = (visit.carrier(), visit.tunnels);
        return vec![Packet { shortfall, tunnels, ..Packet::new(carrier, bytes) }];
    };
    let is_torn = visit.at_end || shortfall.is_some();
    let piece = |span: Range<usize>| {
        let is_last = is_torn && span.end == bytes.len();
        Packet {
            offset: Some(span.start),
            ..protocol.piece(visit.carrier(), bytes.slice(span), is_last)
        }
    };
    pieces(cut, &bytes, is_torn).map(piece).collect()
}

/// Wireshark joins no USB transfers, so the inspector gets them as they are.
pub fn transfer(visit: &Visit) -> Arrival {
    let bytes = Bytes::copy_from_slice(visit.payload());
    let missing = visit.length().unwrap_or(0).saturating_sub(bytes.len());
    Arrival::Segment(Segment { carrier: visit.carrier(), bytes, missing, tcp: None })
}

/// The IP packet between these hosts, if it is in the visit's bytes. Wireshark shows no dissector
/// a fragment or an ICMP header, but it tells the addresses, and those mark the header.
pub fn ip_packet(visit: &Visit, hosts: Hosts) -> Option<Ip<'_>> {
    let bytes = visit.payload();
    let find = |src: &[u8], dst: &[u8]| {
        memchr::memchr_iter(src[0], bytes).find_map(|at| {
            bytes[at..].strip_prefix(src)?.strip_prefix(dst)?;
            let start = at.checked_sub(ADDRESSES_AT[usize::from(hosts.src.is_ipv6())])?;
            Ip::parse(&bytes[start..]).filter(|ip| ip.hosts == hosts)
        })
    };
    match (hosts.src, hosts.dst) {
        (IpAddr::V4(src), IpAddr::V4(dst)) => find(&src.octets(), &dst.octets()),
        (IpAddr::V6(src), IpAddr::V6(dst)) => find(&src.octets(), &dst.octets()),
        _ => None,
    }
}

/// The ARP request in a frame that has no IP addresses.
pub fn lookup(visit: &Visit) -> Option<Arrival> {
    const LONGEST_LINK_HEADER: usize = 32;
    let mut starts = (0..=LONGEST_LINK_HEADER).map_while(|start| visit.payload().get(start..));
    starts.find_map(arp_request).map(Arrival::Lookup)
}

pub fn way(visit: &Visit) -> Way {
    let vlan = (visit.vlan > 0).then_some(visit.vlan);
    Way { vlan, tunnels: visit.tunnels, ..Way::direct(Loss::Snapped) }
}

/// What the inspector needs of an IP packet, beyond what the dissectors are handed.
pub fn unseen(ip: &Ip, visit: &Visit) -> Option<Arrival> {
    (ip.is_fragment() || ip.is_icmp()).then(|| ip.arrival(way(visit), Bytes::copy_from_slice))
}
