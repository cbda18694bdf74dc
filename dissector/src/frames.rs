//! Turns what Wireshark hands over into what the inspector takes.

use std::ops::Range;

use bytes::Bytes;
use loti_core::internal::arrival::{Arrival, Segment};
use loti_core::internal::ip::Ip;
use loti_core::internal::packet::{Loss, Packet};
use loti_core::internal::protocol::Protocol;
use loti_core::internal::stream::pieces;

use crate::bridge::{Over, Visit};

/// Where the two addresses stand in an IPv4 and in an IPv6 header.
const ADDRESSES_AT: [usize; 2] = [12, 8];

/// The packets in the bytes of one visit, over UDP or TCP.
pub fn packets(protocol: &Protocol, visit: &Visit) -> Vec<Packet> {
    let bytes = Bytes::copy_from_slice(visit.payload());
    let shortfall = visit.shortfall();
    let is_datagram = visit.over == Over::Udp;
    let stays_whole = is_datagram && (shortfall.is_some() || bytes.is_empty());
    let Some(cut) = protocol.cut.filter(|_| protocol.streaming.is_some() && !stays_whole) else {
        return vec![Packet { shortfall, ..Packet::new(visit.carrier(), bytes) }];
    };
    let is_torn = !is_datagram && (visit.at_end || shortfall.is_some());
    let piece = |span: Range<usize>| {
        let is_last = is_torn && span.end == bytes.len();
        Packet {
            offset: Some(span.start),
            ..protocol.piece(visit.carrier(), bytes.slice(span), is_last)
        }
    };
    pieces(cut, &bytes, is_datagram || is_torn).map(piece).collect()
}

/// Wireshark joins no USB transfers, so the inspector gets them as they are.
pub fn transfer(visit: &Visit) -> Arrival {
    let bytes = Bytes::copy_from_slice(visit.payload());
    let missing = visit.length().unwrap_or(0).saturating_sub(bytes.len());
    Arrival::Segment(Segment { carrier: visit.carrier(), bytes, missing, tcp: None })
}

/// The frame's innermost IP packet, if it is in the visit's bytes. Wireshark shows no dissector a
/// fragment or an ICMP header, but it tells the addresses, and those mark the header.
pub fn ip_packet(visit: &Visit) -> Option<Ip<'_>> {
    let [src, dst] = visit.addresses();
    let bytes = visit.payload();
    let is_ipv6 = dst.len() > 4;
    memchr::memchr_iter(*src.first()?, bytes).find_map(|at| {
        bytes[at..].strip_prefix(src)?.strip_prefix(dst)?;
        let start = at.checked_sub(ADDRESSES_AT[usize::from(is_ipv6)])?;
        Ip::parse(&bytes[start..]).filter(|ip| ip.hosts.src == visit.flow().src.ip())
    })
}

/// What the inspector needs of an IP packet, beyond what the dissectors are handed.
pub fn unseen(ip: &Ip, visit: &Visit) -> Option<Arrival> {
    let vlan = (visit.vlan > 0).then_some(visit.vlan);
    (ip.is_fragment() || ip.is_icmp())
        .then(|| ip.arrival(vlan, Loss::Snapped, Bytes::copy_from_slice))
}
