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
    /// They register Wireshark's fields, drive `decode -V` and write the manual.
    pub fields: &'static [&'static Field],
    /// Every finding that its packets can have.
    pub findings: &'static [Code],
    /// The caps on its own state.
    pub limits: &'static [Limit],
    /// For a capture that is written with no addresses given.
    pub usual_port: u16,
    /// How it is told from other UDP traffic.
    pub marks: Marks,
    /// The files of its own: their first bytes, and the cap on their size.
    pub files: &'static [(&'static [u8], Limit)],
    /// How to find its packets where they stand back to back.
    pub cut: Option<Cut>,
    /// Set if it also runs over TCP and USB. It then needs `cut`.
    pub streaming: Option<Streaming>,
    /// The forms in which its packets are read from JSON.
    pub json: &'static [Shape],
    /// For `verify`: what its unverified packets are, and what follows from that.
    pub unverified: Option<[&'static str; 2]>,
}

/// How a protocol is told from other UDP traffic.
pub struct Marks {
    /// Whether the captured bytes, of a payload with this size on the wire, are of the protocol.
    pub has_shape: fn(&[u8], Option<usize>) -> bool,
    /// Whether a payload was cut before its shape could be told.
    pub is_too_short: fn(&[u8]) -> bool,
    /// The size of each packet but the last, if GRO or GSO has put several into this payload.
    pub merged_size: fn(&[u8]) -> Option<usize>,
    /// Whether the shape is rare enough to be looked for unasked.
    pub is_sought: bool,
    /// What one datagram of its shape speaks for.
    pub scope: Scope,
    /// Why a reader may miss a packet of it.
    pub why_missed: &'static str,
}

/// What is taken for a protocol, once one datagram has had its shape.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// All to or from its sender.
    Sender,
    /// All between the same two ends.
    Conversation,
}

/// How a protocol is told from other streams.
pub struct Streaming {
    /// The first bytes of every packet. They are enough if the user has named the protocol.
    pub sync: &'static [u8],
    /// Whether there is a header in these bytes that chance would not have put there.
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
    /// All on these is that protocol, or else the first in the list, whatever it looks like.
    pub ports: Vec<u16>,
    /// Leave a datagram with several packets as it is.
    pub whole_datagrams: bool,
    /// Check hashes, links and signatures.
    pub checks: bool,
    /// Compare records, and follow queries across packets.
    pub analyses: bool,
    /// With `analyses`: work out what broke, where and since when.
    pub incidents: bool,
    /// With `analyses`: for a front end that shows trees, link each packet to the frames before it, and
    /// tell of incidents as early as they show.
    pub links_frames: bool,
    /// Tell which frames brought each IP packet that came in fragments.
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
    /// It stands for an IP packet, whole or not, whose fragments came in these frames.
    Fragments(Vec<FrameId>),
    /// An error about a packet, with the start of the payload that it quotes.
    Icmp(IcmpError, Bytes),
    /// One host asks for the link address of another.
    Lookup(Hosts),
}

/// What bears on a protocol's traffic, though it is no packet of it.
#[derive(Clone, Debug)]
pub(crate) enum Notice {
    /// With the start of the payload that it quotes.
    Icmp(IcmpError, Bytes),
    /// One host asks for the link address of another.
    Lookup(Hosts),
    /// A frame that could not be read.
    Unread(Unread),
    /// A cap has kept the recogniser from seeing all.
    Limit(Limit),
    /// The capture reaches to this time. It comes once in each second that has a frame.
    Time,
    /// The capture ends at this time.
    End,
}

impl Protocol {
    /// The display filter of a finding's expert info.
    pub fn expert_name(&self, code: Code) -> String {
        format!("{}.expert.{}", self.name, code.name().replace('-', "_"))
    }

    /// `None` unless the bytes start a file of its own.
    pub fn file_limit(&self, bytes: &[u8]) -> Option<Limit> {
        let (_, limit) = self.files.iter().find(|(magic, _)| bytes.starts_with(magic))?;
        Some(*limit).filter(|_| !(self.marks.has_shape)(bytes, Some(bytes.len())))
    }

    /// A packet from bytes that were typed or stored, not captured.
    pub fn given(&self, payload: Vec<u8>) -> Packet {
        let is_file = self.file_limit(&payload).is_some();
        Packet { is_file, ..Packet::new(Carrier::Bare, payload) }
    }

    /// Hands on each packet of a datagram: itself, unless it holds several.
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

/// The codes of some findings, each once. They go before the summary, which may be cut off.
pub fn codes<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<&'static str> {
    let mut codes = Vec::new();
    for finding in findings {
        if !codes.contains(&finding.code.name()) {
            codes.push(finding.code.name());
        }
    }
    codes
}
