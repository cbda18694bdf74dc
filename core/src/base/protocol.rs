//! The seam between a protocol and all else.

use std::any::Any;
use std::fmt;
use std::ops::Range;

use bytes::Bytes;
use dyn_clone::DynClone;

use super::fields::Field;
use super::finding::{Code, Finding, Verdict};
use super::flow::{Carrier, Hosts, IcmpError};
use super::ids::{Names, PublicKey};
use super::json::{Members, Shape};
use super::limits::{Limit, Room};
use super::origin::Origin;
use super::packet::{Loss, Packet, Shortfall};
use super::stream::{Cut, pieces};
use super::text::redact;
use super::tree::Tree;
use super::unread::Unread;

/// All that generic code knows of one protocol.
pub struct Protocol {
    /// The name in display filters, in JSON and on the command line.
    pub name: &'static str,
    pub short_title: &'static str,
    pub title: &'static str,
    /// They register Wireshark's fields, drive `decode -V` and write the manual.
    pub fields: &'static [&'static Field],
    pub findings: &'static [Code],
    /// The caps on its own state.
    pub limits: &'static [Limit],
    /// For a capture that is written with no addresses given.
    pub usual_port: u16,
    pub marks: Marks,
    /// The files of its own: their first bytes, and the cap on their size.
    pub files: &'static [(&'static [u8], Limit)],
    /// How to find its packets where they stand back to back.
    pub cut: Option<Cut>,
    /// Set if it also runs over TCP and USB. It then needs `cut`.
    pub streaming: Option<Streaming>,
    pub json: &'static [Shape],
    /// For `verify`: what its unverified packets are, and what follows from that.
    pub unverified: Option<[&'static str; 2]>,
    pub rules: fn(&Settings) -> Box<dyn Rules>,
    pub extractor: Option<fn() -> Box<dyn Extractor>>,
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
    /// The inputs come from several hosts, whose clocks may differ.
    pub several_clocks: bool,
    /// For signatures that do not carry their key.
    pub keys: Vec<PublicKey>,
    /// How much evidence is kept. To ask a question of it, take [`Room::QUESTIONS`].
    pub room: Room,
    /// What messages call each input.
    pub input_names: Vec<String>,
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
            several_clocks: false,
            keys: Vec::new(),
            room: Room::STREAM,
            input_names: Vec::new(),
        }
    }
}

/// A protocol's checks on one packet. Threads share it.
pub trait Rules: Send + Sync {
    /// Sees each packet in order, before any check. What it keeps counts from `step` on.
    fn learn(&self, _packet: &Packet, _step: u64) {}

    fn check(&self, packet: &Packet, step: u64) -> Box<dyn Dissection>;

    /// Gives what `check` would give for each, and may share work among them. It may use the memory
    /// of `spent`, which are earlier ones of its own.
    fn check_all(
        &self,
        packets: &[(&Packet, u64)],
        _spent: Vec<Box<dyn Dissection>>,
    ) -> Vec<Box<dyn Dissection>> {
        packets.iter().map(|(packet, step)| self.check(packet, *step)).collect()
    }

    /// `None` if each packet stands alone.
    fn memory(&self) -> Option<Box<dyn Memory>> {
        None
    }

    fn reached(&self) -> Vec<Limit> {
        Vec::new()
    }
}

/// What a protocol remembers from packet to packet, in capped tables.
pub trait Memory: Any + DynClone + Send {
    /// Adds to the packet what earlier ones tell about it.
    fn record(&mut self, packet: &mut Inspected, tell: &mut dyn FnMut(Conclusion));

    /// The packet will be recorded soon, so what that looks up can be fetched meanwhile.
    fn prefetch(&self, _packet: &Inspected) {}

    fn notice(&mut self, _origin: Origin, _notice: &Notice, _tell: &mut dyn FnMut(Conclusion)) {}

    /// Every input has ended.
    fn finish(&mut self, tell: &mut dyn FnMut(Conclusion));

    fn reached(&self) -> Vec<Limit>;
}

dyn_clone::clone_trait_object!(Memory);

/// What bears on a protocol's traffic, though it is no packet of it.
#[derive(Clone, Debug)]
pub enum Notice {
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

/// What only later packets, or the end, could settle.
#[non_exhaustive]
pub enum Conclusion {
    /// A finding about an earlier packet.
    Finding {
        /// That packet's.
        origin: Origin,
        /// What was found.
        finding: Finding,
        /// The packet came with it, as a provisional one.
        was_told: bool,
    },
    /// A provisional finding no longer stands.
    Withdrawn {
        /// The packet that came with it.
        origin: Origin,
        /// What was told.
        finding: Finding,
    },
    /// Something of a protocol's own that spans many packets, such as a query.
    Story(Box<dyn Any>),
    /// Something that the user should know about the inputs as a whole.
    Warning(String),
}

/// What a protocol makes of one packet. `bytes` are always that packet's.
pub trait Dissection: Any + DynClone + Send {
    fn verdict(&self) -> Verdict;

    /// The packet's own findings, then those from comparing it with others.
    fn findings(&self) -> [&[Finding]; 2];

    /// Appends the line that tells the packet's story.
    fn summarise(&self, bytes: &[u8], names: &Names, line: &mut String);

    fn tree(&self, bytes: &[u8], names: &Names) -> Tree;

    /// The message that this packet is the last part of, and a tree whose spans count in it.
    fn joined(&self, _bytes: &[u8]) -> Option<(&[u8], Tree)> {
        None
    }

    /// Writes the fields, and tells whether they alone give the bytes back.
    fn put_fields(&self, bytes: &[u8], line: &mut Members) -> bool;

    /// Writes what was worked out.
    fn put_derived(&self, _line: &mut Members) {}

    /// The bytes that hold what somebody published, or would let it be guessed.
    fn private_spans(&self, _bytes: &[u8]) -> Vec<Range<usize>> {
        Vec::new()
    }

    /// Drops the findings that later packets may refute. Those that stand come as conclusions.
    fn drop_provisional(&mut self) {}

    /// Whether checking the packet again, by itself, would give all of this.
    fn stands_alone(&self) -> bool {
        false
    }

    /// Whether the device sent it, in a protocol between a host and a device.
    fn is_from_device(&self) -> bool {
        false
    }
}

dyn_clone::clone_trait_object!(Dissection);

/// Gathers the files that a protocol's packets carry.
pub trait Extractor: Send {
    fn take(&mut self, packet: &Inspected, files: &mut Vec<Extracted>);

    /// Gives a line that sums it up, unless there was nothing.
    fn finish(&mut self, files: &mut Vec<Extracted>) -> Option<String>;
}

/// A file to save. Its name never comes from captured text.
pub struct Extracted {
    pub stem: String,
    pub extension: &'static str,
    pub bytes: Vec<u8>,
    /// What the user must know of it, in words that follow its name.
    pub note: Option<String>,
}

/// One packet, with all that is known about it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Inspected {
    /// Where it was seen.
    pub origin: Origin,
    /// What it is.
    pub protocol: &'static Protocol,
    /// Its bytes, and how they came.
    pub packet: Packet,
    /// What its protocol makes of it.
    pub dissection: Box<dyn Dissection>,
    /// Whether the user wants to hear of it, and so of what it is part of.
    pub selected: bool,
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

    #[inline(always)]
    pub(crate) fn may_hold_several(&self, datagram: &Packet) -> bool {
        self.streaming.is_some() || (self.marks.merged_size)(&datagram.payload).is_some()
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

impl Inspected {
    /// What its own bytes amount to.
    pub fn verdict(&self) -> Verdict {
        self.dissection.verdict()
    }

    /// All that is wrong or odd about it, so far.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> + Clone {
        self.dissection.findings().into_iter().flatten()
    }

    /// Appends the line that tells its story.
    pub fn summarise(&self, names: &Names, line: &mut String) {
        self.dissection.summarise(&self.packet.payload, names, line);
    }

    /// Its fields.
    pub fn tree(&self, names: &Names) -> Tree {
        self.dissection.tree(&self.packet.payload, names)
    }

    /// Overwrites what somebody published. The verdict and the findings stay those of the true bytes.
    pub fn redact(&mut self) {
        let spans = self.dissection.private_spans(&self.packet.payload);
        if !spans.is_empty() {
            let mut bytes = self.packet.payload.to_vec();
            spans.into_iter().for_each(|span| redact(&mut bytes[span]));
            self.packet.payload = bytes.into();
        }
    }

    /// The dissection as its protocol's own type.
    pub(crate) fn detail<D: Dissection>(&self) -> Option<&D> {
        <dyn Any>::downcast_ref(&*self.dissection)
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
