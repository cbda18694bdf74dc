//! Joins the fragments of a reply. They have no index, so only their sequence numbers and the size
//! that was asked for show a gap.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::exchange::{Extent, Part, Read};
use super::limits::MESSAGE_BYTES;
use super::packet::OpenMvPacket;
use super::{Flags, Header, Opcode};
use crate::base::finding::{Code, Finding};

/// The status with which a channel says that it has no more.
const FAILED: [u8; 2] = [1, 0];

#[derive(Clone, Default)]
pub struct Joiner {
    open: Option<OpenMessage>,
    /// The number of the last sound payload.
    taken: Option<u8>,
    opened: u64,
    /// The channel, start and end of the latest reads that got no reply.
    unanswered: Option<(u8, u32, u64)>,
}

/// What one packet did to its message.
#[derive(Default)]
pub struct Joined {
    pub part: Part,
    pub read: Option<Read>,
    pub lost: Vec<Finding>,
}

#[derive(Clone)]
struct OpenMessage {
    about: (Opcode, u8),
    due: Option<u8>,
    read: Read,
    is_requested: bool,
    bytes: Vec<u8>,
    fragments: u32,
    /// For each number, a digest of the latest fragment with that number. The numbers come round again
    /// in a long message.
    digests: HashMap<u8, u64>,
    /// A part is missing, and that has been reported.
    is_lost: bool,
}

fn digest(packet: &OpenMvPacket) -> u64 {
    FixedState::default().hash_one(packet.payload)
}

impl OpenMessage {
    fn is_about(&self, header: Header) -> bool {
        self.about == (header.opcode, header.channel)
    }

    fn read(&self) -> Option<Read> {
        (self.about.0 == Opcode::CHANNEL_READ).then_some(self.read)
    }

    fn lose(&mut self, why: impl std::fmt::Display) -> Option<Finding> {
        let (opcode, channel) = self.about;
        self.bytes = Vec::new();
        let text = format!("the reply to {opcode} on channel {channel} is not joined: {why}");
        (!std::mem::replace(&mut self.is_lost, true))
            .then(|| Finding::new(Code::LostFragment, text))
    }

    fn check_turn(&mut self, seq: u8) -> Option<Finding> {
        if self.fragments == 0 {
            self.read.starts_in_turn = self.due.map(|due| due == seq);
        }
        // A read's size will tell, and without a request nothing shows what the missed packet was.
        let must_match = self.fragments > 0 || (self.is_requested && self.read.asked.is_none());
        let due = self.due.filter(|due| *due != seq && must_match)?;
        self.lose(format!("expected its fragment {due}, found {seq}"))
    }

    /// Call this once the message's last packet has come, with `size` bytes in all.
    fn check_start(&mut self, size: usize) -> Option<Finding> {
        let asked = self
            .read
            .asked
            .filter(|it| size < it.count as usize && self.read.starts_in_turn != Some(true))?;
        self.lose(format!(
            "expected {} bytes, found {size}, and not its first fragment's number",
            asked.count
        ))
    }
}

impl Joiner {
    pub fn held(&self) -> usize {
        self.open.as_ref().map_or(0, |message| message.bytes.len())
    }

    /// Whether a last packet like this would end the reply that is awaited.
    pub fn would_end(&self, packet: &OpenMvPacket) -> bool {
        self.open.as_ref().filter(|open| open.is_about(packet.header)).is_some_and(|open| {
            let answers = |asked: Extent| {
                let asks_on =
                    |it: Extent| it.count == asked.count && u64::from(it.offset) == asked.end();
                let is_request = |it| it == asked || (open.due.is_none() && asks_on(it));
                asked.count as usize == packet.payload.len()
                    && !Extent::of(packet.payload).is_some_and(is_request)
            };
            (open.fragments > 0 || open.read.asked.is_some_and(answers))
                && open.due.is_none_or(|due| due == packet.header.seq)
        })
    }

    /// Whether this fragment is in the message already.
    pub fn has(&self, packet: &OpenMvPacket, is_sound: bool) -> bool {
        let header = packet.header;
        self.open.as_ref().filter(|open| open.is_about(header) && !open.is_lost).is_some_and(
            |open| {
                let behind = open.due.map_or(0, |due| due.wrapping_sub(header.seq));
                let is_same = |earlier: &u64| !is_sound || *earlier == digest(packet);
                (1..=128).contains(&behind) && open.digests.get(&header.seq).is_some_and(is_same)
            },
        )
    }

    /// Whether a message has begun, and nothing has been said of its loss.
    pub fn is_waiting(&self) -> bool {
        self.open.as_ref().is_some_and(|open| open.fragments > 0 && !open.is_lost)
    }

    fn begin(&mut self, header: Header, due: Option<u8>, request: Option<&[u8]>) -> OpenMessage {
        self.opened += 1;
        let asked = request.filter(|_| header.opcode == Opcode::CHANNEL_READ).and_then(Extent::of);
        let unanswered_from = asked.and_then(|Extent { offset, .. }| {
            let (_, start, end) = self.unanswered.take_if(|it| it.0 == header.channel)?;
            (start < offset && u64::from(offset) <= end).then_some(start)
        });
        OpenMessage {
            about: (header.opcode, header.channel),
            due,
            read: Read { number: self.opened, asked, starts_in_turn: None, unanswered_from },
            is_requested: request.is_some(),
            bytes: Vec::new(),
            fragments: 0,
            digests: HashMap::default(),
            is_lost: false,
        }
    }

    fn give_up(&mut self) -> Option<Finding> {
        let mut open = self.open.take().filter(|open| open.fragments > 0)?;
        open.lose(format!("it ends before its fragment {}", open.due?))
    }

    /// `due` is the number that the reply will start with.
    pub fn request(&mut self, packet: &OpenMvPacket, is_sound: bool, due: Option<u8>) -> Joined {
        let header = packet.header;
        if let Some(OpenMessage { about: (_, channel), read, fragments: 0, .. }) = self.open
            && let Some(asked) = read.asked
        {
            let start = read.unanswered_from.unwrap_or(asked.offset);
            self.unanswered = Some((channel, start, asked.end()));
        }
        let lost = self.give_up().into_iter().collect();
        self.taken.take_if(|taken| Some(*taken) == due || header.opcode == Opcode::PROTO_SYNC);
        let request = Some(if is_sound { packet.payload } else { &[] });
        self.open =
            header.opcode.reply_may_be_fragmented().then(|| self.begin(header, due, request));
        Joined { part: Part::Whole, read: self.open.as_ref().and_then(OpenMessage::read), lost }
    }

    /// Takes the camera's ACK or NAK. A channel that runs dry sends what it has, and then NAK FAILED.
    pub fn receipt(&mut self, packet: &OpenMvPacket, is_sound: bool) -> Joined {
        let header = packet.header;
        let is_dry = is_sound && header.flags.has(Flags::NAK) && packet.payload == FAILED;
        let read =
            self.open.as_ref().filter(|open| open.is_about(header)).and_then(OpenMessage::read);
        let Some(mut open) =
            self.open.take_if(|open| is_dry && read.is_some() && open.fragments > 0)
        else {
            return Joined { part: Part::Whole, read, lost: self.give_up().into_iter().collect() };
        };
        let lost = open.check_turn(header.seq).or_else(|| open.check_start(open.bytes.len()));
        let part = match open.is_lost {
            true => Part::Whole,
            false => Part::Last { message: open.bytes, fragments: open.fragments },
        };
        Joined { part, read, lost: lost.into_iter().collect() }
    }

    /// Takes the camera's data. `due` is the number after its last packet, and `room` is how large
    /// the message may grow.
    pub fn add(
        &mut self,
        packet: &OpenMvPacket,
        is_sound: bool,
        is_resent: bool,
        due: Option<u8>,
        room: usize,
    ) -> Joined {
        let header @ Header { seq, flags, .. } = packet.header;
        if ((is_resent || flags.has(Flags::RTX)) && self.taken == Some(seq))
            || self.has(packet, is_sound)
        {
            return Joined { part: Part::Repeat, ..Joined::default() };
        }
        let is_other = self.open.as_ref().is_some_and(|open| !open.is_about(header));
        let mut lost: Vec<_> = is_other.then(|| self.give_up()).flatten().into_iter().collect();
        let mut open = self.open.take().unwrap_or_else(|| self.begin(header, due, None));
        lost.extend(open.check_turn(seq));
        let size = open.bytes.len() + packet.payload.len();
        if size > room {
            lost.extend(open.lose(MESSAGE_BYTES));
        }
        let read = open.read();
        if !is_sound {
            self.open = Some(open);
            return Joined { part: Part::Damaged, read, lost };
        }
        (open.due, self.taken) = (Some(seq.wrapping_add(1)), Some(seq));
        open.fragments = open.fragments.saturating_add(1);
        open.digests.insert(seq, digest(packet));
        let is_last = !flags.has(Flags::FRAGMENT);
        lost.extend(is_last.then(|| open.check_start(size)).flatten());
        if !open.is_lost && (open.fragments > 1 || !is_last) {
            open.bytes.extend(packet.payload);
        }
        let part = match open {
            _ if !is_last => {
                self.open = Some(open);
                Part::Piece
            }
            OpenMessage { is_lost: true, .. } => Part::Piece,
            OpenMessage { fragments: 1, .. } => Part::Whole,
            OpenMessage { bytes, fragments, .. } => Part::Last { message: bytes, fragments },
        };
        Joined { part, read, lost }
    }
}
