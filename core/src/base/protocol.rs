//! What describes a protocol to generic code, and what the user asks of the inspector.

use std::fmt;
use std::ops::Range;

use bytes::Bytes;

use super::fields::Field;
use super::finding::{Code, Finding};
use super::flow::{Carrier, Hosts, IcmpError};
use super::ids::PublicKey;
use super::json::Shape;
use super::limits::{Limit, Room};
use super::origin::FrameId;
use super::packet::{Loss, Packet, Shortfall};
use super::remedies::Remedies;
use super::stream::{Cut, pieces};
use super::unread::Unread;

/// All that generic code knows of one protocol.
pub struct Protocol {
    /// The name in display filters, in JSON and on the command line.
    pub name: &'static str,
    /// The name in prose and in Wireshark's Protocol column.
    pub short_title: &'static str,
    /// The name in Wireshark's tree.
    pub title: &'static str,
    /// The fields. This table registers Wireshark's fields, drives `decode -V` and fills the manual.
    pub fields: &'static [&'static Field],
    /// Every finding that the protocol's packets can have.
    pub findings: &'static [Code],
    /// The caps on the protocol's own tables.
    pub limits: &'static [Limit],
    /// For a capture that is written with no addresses given.
    pub usual_port: u16,
    /// How the protocol is told from other UDP traffic.
    pub marks: Marks,
    /// The protocol's file formats: their first bytes, and the cap on their size.
    pub files: &'static [(&'static [u8], Limit)],
    /// How to find the packets where they stand back to back.
    pub cut: Option<Cut>,
    /// Set if the protocol also runs over TCP and USB. It then needs `cut`.
    pub streaming: Option<Streaming>,
    /// The forms in which its packets are read from JSON.
    pub json: &'static [Shape],
    /// For `verify`: a name for the protocol's unverified packets, and what such a packet means for the user.
    pub unverified: Option<[&'static str; 2]>,
}

/// How a protocol is told from other UDP traffic.
pub struct Marks {
    /// Whether the captured bytes look like the protocol, given the payload's size on the wire.
    pub has_shape: fn(&[u8], Option<usize>) -> bool,
    /// Whether a payload was cut before its shape could be told.
    pub is_too_short: fn(&[u8]) -> bool,
    /// The size of each packet but the last, if GRO or GSO has put several into this payload.
    pub merged_size: fn(&[u8]) -> Option<usize>,
    /// Whether other traffic so rarely has this shape that the protocol can be looked for by default.
    pub is_sought: bool,
    /// Which further traffic counts as the protocol, once one datagram has had its shape.
    pub scope: Scope,
    /// Why a reader may fail to recognise a packet.
    pub why_missed: &'static str,
}

/// What is taken for a protocol, once one datagram has had its shape.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// All traffic to or from that datagram's sender.
    Sender,
    /// All traffic between the same two ends.
    Conversation,
}

/// How a protocol is told from other streams.
pub struct Streaming {
    /// The first bytes of every packet. They are enough if the user has named the protocol.
    pub sync: &'static [u8],
    /// Whether these bytes hold a header that is too unlikely to be chance.
    pub holds_header: fn(&[u8]) -> bool,
    /// Whether a stream's first bytes, from a device or not, are worth keeping until a header shows.
    pub may_follow: fn(&[u8], bool) -> bool,
    /// The size of the packet that these bytes start, if it is not all there.
    pub size_if_cut: fn(&[u8]) -> Option<usize>,
}

/// What the user has asked for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// Look for this protocol alone.
    pub protocol: Option<&'static Protocol>,
    /// All traffic on these ports is treated as `protocol` or, if that is not set, as the default protocol.
    pub ports: Vec<u16>,
    /// Do not split a datagram that holds several packets.
    pub whole_datagrams: bool,
    /// Check hashes, links and signatures.
    pub checks: bool,
    /// Compare records, and follow queries across packets.
    pub analyses: bool,
    /// With `analyses`: work out what broke, where and since when.
    pub incidents: bool,
    /// With `analyses`, for a front end that shows trees: link each packet to earlier frames, and report
    /// each incident at its first sign.
    pub links_frames: bool,
    /// Report which frames brought each fragmented IP packet.
    pub lists_fragments: bool,
    /// The inputs come from several hosts, whose clocks may differ.
    pub several_clocks: bool,
    /// For signatures that do not carry their key.
    pub keys: Vec<PublicKey>,
    /// How much evidence is kept. To ask a question of it, take [`Room::QUESTIONS`].
    pub room: Room,
    /// What messages call each input.
    pub input_names: Vec<String>,
    /// How messages word their advice.
    pub remedies: Remedies,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            protocol: None,
            ports: Vec::new(),
            whole_datagrams: false,
            checks: true,
            analyses: true,
            incidents: true,
            links_frames: true,
            lists_fragments: false,
            several_clocks: false,
            keys: Vec::new(),
            room: Room::STREAM,
            input_names: Vec::new(),
            remedies: Remedies::default(),
        }
    }
}

/// A frame that matters, though it is no packet.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Aside {
    /// An IP packet, whole or not, whose fragments came in these frames.
    Fragments(Vec<FrameId>),
    /// An error about a packet, with the start of the payload that it quotes.
    Icmp(IcmpError, Bytes),
    /// One host asks for the link address of another.
    Lookup(Hosts),
}

/// Something that matters to a protocol's analysis, though it is not one of the protocol's packets.
#[derive(Clone, Debug)]
pub(crate) enum Notice {
    /// An ICMP error, with the start of the payload that it quotes.
    Icmp(IcmpError, Bytes),
    /// One host asks for the link address of another.
    Lookup(Hosts),
    /// A frame that could not be read.
    Unread(Unread),
    /// A cap has kept the recogniser from seeing all traffic.
    Limit(Limit),
    /// The capture has reached this time. This notice comes once in each second that has a frame.
    Time,
    /// The capture ends at this time.
    End,
}

impl Protocol {
    /// The display filter of a finding's expert info.
    pub fn expert_name(&self, code: Code) -> String {
        format!("{}.expert.{}", self.name, code.name().replace('-', "_"))
    }

    /// The cap on the file's size. `None` unless the bytes start one of the protocol's file formats.
    pub fn file_limit(&self, bytes: &[u8]) -> Option<Limit> {
        let (_, limit) = self.files.iter().find(|(magic, _)| bytes.starts_with(magic))?;
        Some(*limit).filter(|_| !(self.marks.has_shape)(bytes, Some(bytes.len())))
    }

    /// A packet from bytes that were typed or stored, not captured.
    pub fn given(&self, payload: Vec<u8>) -> Packet {
        let is_file = self.file_limit(&payload).is_some();
        Packet { is_file, ..Packet::new(Carrier::Bare, payload) }
    }

    /// Hands on each packet of a datagram. Most datagrams are a single packet.
    pub fn split(&self, datagram: Packet, take: &mut dyn FnMut(Packet)) {
        let part = |span: Range<usize>| Packet {
            offset: datagram.offset.map(|offset| offset + span.start),
            payload: datagram.payload.slice(span),
            ..datagram
        };
        let length = datagram.payload.len();
        if datagram.shortfall.is_some() || datagram.is_file || length == 0 {
            take(datagram);
        } else if let Some(cut) = self.cut.filter(|_| self.streaming.is_some()) {
            pieces(cut, &datagram.payload, true).map(part).for_each(take);
        } else if let Some(size) = (self.marks.merged_size)(&datagram.payload) {
            for start in (0..length).step_by(size) {
                self.split(part(start..length.min(start + size)), take);
            }
        } else {
            take(datagram);
        }
    }

    /// A packet that was cut from a stream. `is_last` if the stream ends after it, or has a gap.
    pub fn piece(&self, carrier: Carrier, payload: Bytes, is_last: bool) -> Packet {
        let streaming = self.streaming.as_ref().filter(|_| is_last);
        let length = streaming.and_then(|streaming| (streaming.size_if_cut)(&payload));
        let shortfall = length.map(|length| Shortfall { length, loss: Loss::StreamCut });
        Packet { shortfall, ..Packet::new(carrier, payload) }
    }
}

impl PartialEq for Protocol {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl fmt::Debug for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// The codes of some findings, without repeats. They are shown before the summary, because a long line
/// may be cut off.
pub fn codes<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<&'static str> {
    let mut codes = Vec::new();
    for finding in findings {
        if !codes.contains(&finding.code.name()) {
            codes.push(finding.code.name());
        }
    }
    codes
}
