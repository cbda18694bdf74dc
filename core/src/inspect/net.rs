//! The safety net: looks through bytes that were not followed for an IP packet that should be judged.

use bytes::Bytes;

use super::claims::Claims;
use super::protocols::PROTOCOLS;
use crate::base::arrival::Opaque;
use crate::base::layers::Ip;
use crate::base::protocol::Protocol;
use crate::base::unread::{Unread, Wrapper};

const UDP: u8 = 17;
const IPV6_FRAGMENT: u8 = 44;
/// For IPv4 and IPv6: where the protocol's number stands in the header.
const NUMBER_AT: [(u8, usize); 2] = [(4, 9), (6, 6)];
/// How far into a frame of an unknown link type an IP header is looked for.
const LONGEST_LINK_HEADER: usize = 256;
const ARP_START: [u8; 6] = [0, 1, 8, 0, 6, 4];

/// `None` if the bytes are other traffic.
pub(super) fn doubt(Opaque { wrapper, bytes, frames }: &Opaque, claims: &Claims) -> Option<Unread> {
    match *wrapper {
        wrapper if holds_packet(bytes, claims) => {
            Some(Unread::Wrapped { wrapper, frames: *frames })
        }
        Wrapper::LinkType(number) if !holds_ordinary(bytes) => Some(Unread::UnknownLink(number)),
        _ => None,
    }
}

fn holds_packet(bytes: &Bytes, claims: &Claims) -> bool {
    let starts = memchr::memchr2_iter(UDP, IPV6_FRAGMENT, bytes).flat_map(|at| {
        NUMBER_AT.into_iter().filter_map(move |(version, place)| {
            at.checked_sub(place).filter(|start| bytes[*start] >> 4 == version)
        })
    });
    starts.filter_map(|start| Ip::parse(&bytes[start..])?.udp_start(bytes)).any(|packet| {
        let is_its = |protocol: &&Protocol| {
            let marks = &protocol.marks;
            (marks.is_sought && (marks.has_shape)(&packet.payload, Some(packet.length())))
                || packet.flow().is_some_and(|flow| claims.knows(protocol, u64::MAX, &flow))
        };
        PROTOCOLS.iter().filter(|protocol| claims.is_wanted(protocol)).any(is_its)
    })
}

/// Whether the frame ends with an IP packet or holds ARP, which shows that its bytes are in the clear.
fn holds_ordinary(bytes: &[u8]) -> bool {
    (0..bytes.len().min(LONGEST_LINK_HEADER)).map(|start| &bytes[start..]).any(|rest| {
        rest.starts_with(&ARP_START) || Ip::parse(rest).is_some_and(|ip| ip.fills(rest))
    })
}
