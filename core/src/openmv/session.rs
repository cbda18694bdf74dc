//! What earlier packets tell about the next: who sent it, and what its channel is called.

use foldhash::HashMap;

use super::capabilities::Capabilities;
use super::exchange::{Exchange, Party};
use super::join::Joiner;
use super::limits::{CAMERAS, MESSAGE_BYTES};
use super::names::{CHANNELS, name_in};
use super::packet::{LAST_CHANNEL, NotAPacket, OpenMvPacket, parse, wrong_header_crc};
use super::payload::{CHANNEL_ENTRY, entry_name};
use super::sequence::Counter;
use super::{Flags, Header, Opcode};
use crate::base::finding::Verdict;
use crate::base::flow::Carrier;

/// Every conversation, by input and carrier.
#[derive(Clone, Default)]
pub struct Sessions {
    open: HashMap<(u32, Carrier), Conversation>,
    /// In all messages being joined.
    bytes: usize,
    pub overflowed: bool,
}

impl Sessions {
    /// Must see each piece once, in order.
    pub fn see(
        &mut self,
        input: u32,
        carrier: Carrier,
        piece: &[u8],
        verdict: Verdict,
    ) -> Exchange {
        let key = (input, carrier.conversation());
        if self.open.len() >= CAMERAS.most && !self.open.contains_key(&key) {
            *self = Self { overflowed: true, ..Self::default() };
        }
        let session = self.open.entry(key).or_default();
        self.bytes -= session.joiner.held();
        let room = MESSAGE_BYTES.most.saturating_sub(self.bytes);
        let exchange = session.see(carrier, piece, verdict, room);
        self.bytes += session.joiner.held();
        exchange
    }

    /// How many messages still wait for their last fragment.
    pub fn unfinished(&self) -> usize {
        self.open.values().filter(|session| session.joiner.is_waiting()).count()
    }
}

#[derive(Clone, Default)]
struct Conversation {
    /// A direction whose sender is certain.
    known: Option<(Carrier, Party)>,
    host_in_view: bool,
    /// The last read, until its reply has ended, and its offset.
    read: Option<(Header, u32)>,
    channel_names: HashMap<u8, String>,
    capabilities: Capabilities,
    counter: Counter,
    joiner: Joiner,
}

impl Conversation {
    fn see(&mut self, carrier: Carrier, piece: &[u8], verdict: Verdict, room: usize) -> Exchange {
        let packet = match parse(piece) {
            Ok(packet) => packet,
            Err(NotAPacket::Junk) => return Exchange::default(),
            Err(_) => {
                self.counter.lose_track();
                return Exchange::default();
            }
        };
        let header = packet.header;
        let sender = self.sender(carrier, &packet);
        let is_sound = verdict <= Verdict::Unverified;
        let mut exchange = Exchange {
            sender,
            channel_name: self.channel_name(header.channel),
            ..Exchange::default()
        };
        if verdict == Verdict::Unverified
            && header.opcode != Opcode::PROTO_SYNC
            && self.capabilities.demand_crcs()
        {
            let what = "expected a CRC, since the capabilities have them on, found 0";
            exchange.findings.push(wrong_header_crc(what));
        }
        if header.flags.has(Flags::EVENT) || (sender == Party::Host && header.flags.is_receipt()) {
            return exchange;
        }
        let is_resent = sender == Party::Camera
            && (self.counter.is_last_reply(header) || self.joiner.has(header));
        if !is_resent {
            let out_of_turn = self.counter.see(sender, header);
            exchange.findings.extend(out_of_turn.filter(|_| self.capabilities.check_sequence()));
        }
        if is_sound {
            self.capabilities.see(&packet);
        }
        if sender == Party::Host || header.flags.is_receipt() {
            exchange.findings.extend(self.joiner.give_up());
            let offset =
                packet.payload.first_chunk().filter(|_| header.opcode == Opcode::CHANNEL_READ);
            self.read = offset.map(|offset| (header, u32::from_le_bytes(*offset)));
            self.joiner.expect(header, sender);
            return exchange;
        }
        let (part, lost) = self.joiner.add(&packet, is_sound, is_resent, room);
        exchange.part = part;
        exchange.findings.extend(lost);
        let Some(message) = exchange.part.message(packet.payload) else { return exchange };
        exchange.read_offset = self
            .read
            .take()
            .filter(|(read, _)| read.channel == header.channel)
            .map(|(_, offset)| offset);
        if header.opcode == Opcode::CHANNEL_LIST {
            let entries =
                message.chunks_exact(CHANNEL_ENTRY).filter(|entry| entry[0] <= LAST_CHANNEL);
            self.channel_names = entries.map(|entry| (entry[0], entry_name(entry))).collect();
        }
        exchange
    }

    fn channel_name(&self, channel: u8) -> Option<String> {
        let listed = self.channel_names.get(&channel).map(String::as_str);
        listed.or(name_in(CHANNELS, channel.into())).map(String::from)
    }

    fn sender(&mut self, carrier: Carrier, packet: &OpenMvPacket) -> Party {
        let by_direction = match (carrier, self.known) {
            (Carrier::Usb(endpoint), _) => {
                return if endpoint.from_device { Party::Camera } else { Party::Host };
            }
            (Carrier::Bare, _) | (_, None) => None,
            (_, Some((known, party))) => Some(if known == carrier { party } else { party.other() }),
        };
        let Header { flags, opcode, seq, channel } = packet.header;
        // A read's reply of 8 bytes looks like its request, and either side may send a NAK.
        let is_like_read = opcode == Opcode::CHANNEL_READ
            && packet.payload.len() == 8
            && !flags.has(Flags::FRAGMENT);
        let is_camera = if flags.has(Flags::EVENT) || flags.has(Flags::FRAGMENT) {
            true
        } else if flags.has(Flags::NAK) {
            return by_direction.unwrap_or(Party::Camera);
        } else if flags.has(Flags::ACK) {
            !opcode.draws_data() && !matches!(opcode, Opcode::SYS_EVENT | Opcode::CHANNEL_EVENT)
        } else if is_like_read {
            let is_awaited =
                self.read.is_some_and(|(read, _)| (read.seq, read.channel) == (seq, channel));
            // As an offset or a length, either word would be 16 MiB or more.
            let is_past_any_buffer =
                !self.host_in_view && packet.payload[3] | packet.payload[7] != 0;
            let is_reply = is_awaited
                || is_past_any_buffer
                || self.joiner.continues(packet.header)
                || flags.has(Flags::ACK_REQ);
            return by_direction.unwrap_or(if is_reply { Party::Camera } else { Party::Host });
        } else {
            opcode == Opcode::CHANNEL_READ || (opcode.draws_data() && !packet.payload.is_empty())
        };
        let party = if is_camera { Party::Camera } else { Party::Host };
        self.known = Some((carrier, party));
        self.host_in_view |= !is_camera;
        party
    }
}
