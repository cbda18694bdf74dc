//! What a front end turns its input into.

use bytes::Bytes;

use super::flow::{Carrier, Hosts, IcmpError};
use super::packet::Packet;
use super::protocol::Protocol;
use super::unread::{Unread, Wrapper};

/// One item of an input, such as a frame or a datagram.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Arrival {
    /// A record of a capture.
    Frame(Frame),
    /// A UDP datagram, of whatever protocol.
    Datagram(Packet),
    /// A packet whose protocol is known.
    Packet(&'static Protocol, Packet),
    /// A part of an IP packet.
    Fragment(Fragment),
    /// An ICMP error, and the start of the UDP payload that it quotes.
    Icmp(IcmpError, Bytes),
    /// One host asks for the link address of another, by ARP or by IPv6's neighbor solicitation.
    Lookup(Hosts),
    /// Some bytes of a stream.
    Segment(Segment),
    /// The rest of a frame that was not followed to its end.
    Opaque(Opaque),
    /// A frame that could not be read.
    Unread(Unread),
    /// Time has passed, as any other frame shows.
    Time,
    /// Somebody is watching live, so no packet may be held back for fragments that are still missing.
    Hurry,
    /// The capture has ended.
    End,
}

/// One record of a capture.
#[derive(Clone, Debug)]
pub struct Frame {
    /// The link type, as pcap numbers it.
    pub link_type: u32,
    /// The frame's bytes, as far as they were captured.
    pub data: Bytes,
    /// Whether the frame was longer on the wire.
    pub snapped: bool,
}

/// Bytes of a kind that is not read.
#[derive(Clone, Debug)]
pub struct Opaque {
    /// What kind.
    pub wrapper: Wrapper,
    /// The bytes, as far as they were captured.
    pub bytes: Bytes,
    /// How many frames brought the bytes.
    pub frames: u16,
}

/// A part of an IP packet.
#[derive(Clone, Debug)]
pub struct Fragment {
    /// Which packet.
    pub key: FragmentKey,
    /// Where this fragment starts in the IP packet's payload.
    pub offset: usize,
    /// Whether another part follows.
    pub more: bool,
    /// The fragment's bytes, as far as they were captured.
    pub bytes: Bytes,
    /// The size on the wire.
    pub length: usize,
    /// How many IP packets are wrapped around the fragment.
    pub tunnels: u8,
    /// How many frames brought the fragment: more than one, if a tunnel's packet was itself fragmented.
    pub frames: u16,
}

/// What the fragments of one IP packet share. As in Wireshark, each VLAN has its own copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FragmentKey {
    /// The packet's two ends.
    pub hosts: Hosts,
    /// The id in the IP header.
    pub id: u32,
    /// The number of the protocol that the IP packet carries.
    pub protocol: u8,
    /// The outermost tag.
    pub vlan: Option<u16>,
}

/// Some bytes of a TCP or USB stream.
#[derive(Clone, Debug)]
pub struct Segment {
    /// Which stream.
    pub carrier: Carrier,
    /// The bytes, as far as they were captured.
    pub bytes: Bytes,
    /// How many more the snap length cut.
    pub missing: usize,
    /// `None` if the bytes are in order already.
    pub tcp: Option<TcpPlace>,
}

/// Where a TCP segment belongs.
#[derive(Clone, Copy, Debug)]
pub struct TcpPlace {
    /// The number of the first byte.
    pub seq: u32,
    /// How far the other direction has been received.
    pub ack: Option<u32>,
    /// SYN.
    pub opens: bool,
    /// FIN.
    pub closes: bool,
}
