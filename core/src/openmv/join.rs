//! Joins the fragments of a reply. They have no index, so only their sequence numbers show a gap.

use super::exchange::{Part, Party};
use super::limits::MESSAGE_BYTES;
use super::packet::OpenMvPacket;
use super::{Flags, Header, Opcode};
use crate::base::finding::{Code, Finding};

#[derive(Clone, Default)]
pub struct Joiner {
    open: Option<OpenMessage>,
    /// The number of the last sound payload.
    taken: Option<u8>,
}

#[derive(Clone)]
struct OpenMessage {
    about: (Opcode, u8),
    due: u8,
    bytes: Vec<u8>,
    fragments: u32,
    /// A part is missing, and that has been told.
    is_lost: bool,
}

impl OpenMessage {
    fn new(header: Header) -> Self {
        Self {
            about: (header.opcode, header.channel),
            due: header.seq,
            bytes: Vec::new(),
            fragments: 0,
            is_lost: false,
        }
    }

    fn lose(&mut self, why: impl std::fmt::Display) -> Option<Finding> {
        let (opcode, channel) = self.about;
        self.bytes = Vec::new();
        let text = format!("the reply to {opcode} on channel {channel} is not joined: {why}");
        (!std::mem::replace(&mut self.is_lost, true))
            .then(|| Finding::new(Code::LostFragment, text))
    }
}

impl Joiner {
    pub fn held(&self) -> usize {
        self.open.as_ref().map_or(0, |message| message.bytes.len())
    }

    /// Whether this is the next fragment of a message that has begun.
    pub fn continues(&self, header: Header) -> bool {
        self.open.as_ref().is_some_and(|open| {
            open.fragments > 0
                && open.about == (header.opcode, header.channel)
                && open.due == header.seq
        })
    }

    /// Whether a fragment with this number is in the message already.
    pub fn has(&self, header: Header) -> bool {
        self.open.as_ref().is_some_and(|open| {
            let behind = u32::from(open.due.wrapping_sub(header.seq));
            !open.is_lost
                && open.about == (header.opcode, header.channel)
                && (1..=open.fragments.min(128)).contains(&behind)
        })
    }

    /// Whether a message has begun, and nothing has been said of its loss.
    pub fn is_waiting(&self) -> bool {
        self.open.as_ref().is_some_and(|open| open.fragments > 0 && !open.is_lost)
    }

    /// A reply starts with its request's number, so the loss of a first fragment shows too.
    pub fn expect(&mut self, header: Header, sender: Party) {
        let awaits = sender == Party::Host && header.opcode.reply_may_be_fragmented();
        self.taken.take_if(|taken| {
            sender == Party::Host && (*taken == header.seq || header.opcode == Opcode::PROTO_SYNC)
        });
        self.open = awaits.then(|| OpenMessage::new(header));
    }

    pub fn give_up(&mut self) -> Option<Finding> {
        let mut open = self.open.take().filter(|open| open.fragments > 0)?;
        open.lose(format!("it ends before its fragment {}", open.due))
    }

    /// `room` is how large the message may grow.
    pub fn add(
        &mut self,
        packet: &OpenMvPacket,
        is_sound: bool,
        is_resent: bool,
        room: usize,
    ) -> (Part, Option<Finding>) {
        let Header { seq, channel, flags, opcode } = packet.header;
        if ((is_resent || flags.has(Flags::RTX)) && self.taken == Some(seq))
            || self.has(packet.header)
        {
            return (Part::Repeat, None);
        }
        let is_other = self.open.as_ref().is_some_and(|open| open.about != (opcode, channel));
        let mut lost = if is_other { self.give_up() } else { None };
        let open = self.open.get_or_insert_with(|| OpenMessage::new(packet.header));
        if open.due != seq {
            lost = open.lose(format!("expected its fragment {}, found {seq}", open.due));
        } else if open.bytes.len() + packet.payload.len() > room {
            lost = open.lose(MESSAGE_BYTES);
        }
        if !is_sound {
            return (Part::Piece, lost);
        }
        (open.due, open.fragments, self.taken) =
            (seq.wrapping_add(1), open.fragments.saturating_add(1), Some(seq));
        let is_last = !flags.has(Flags::FRAGMENT);
        if !open.is_lost && (open.fragments > 1 || !is_last) {
            open.bytes.extend(packet.payload);
        }
        let part = match self.open.take_if(|_| is_last) {
            None | Some(OpenMessage { is_lost: true, .. }) => Part::Piece,
            Some(OpenMessage { fragments: 1, .. }) => Part::Whole,
            Some(OpenMessage { bytes, fragments, .. }) => Part::Last { message: bytes, fragments },
        };
        (part, lost)
    }
}
