//! What earlier packets tell about the next: who sent it, and what its channel is called.

use foldhash::HashMap;

use super::capabilities::Capabilities;
use super::exchange::{Exchange, Party};
use super::join::{Joined, Joiner};
use super::limits::{CAMERAS, MESSAGE_BYTES};
use super::names::{CHANNELS, name_in};
use super::packet::{LAST_CHANNEL, NotAPacket, OpenMvPacket, parse, wrong_header_crc};
use super::payload::{CHANNEL_ENTRY, entry_name};
use super::senders::Senders;
use super::sequence::Counter;
use super::{Flags, Opcode, conformance};
use crate::base::finding::Verdict;
use crate::base::flow::Carrier;
use crate::base::limits::Limit;
use crate::base::text::Count;

/// Every conversation, by input and carrier.
#[derive(Clone, Default)]
pub struct Sessions {
    open: HashMap<(u32, Carrier), Conversation>,
    /// In all messages being joined.
    bytes: usize,
    overflowed: bool,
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

    /// At the end of the inputs: the messages that still wait for their last fragment.
    pub fn warning(&self) -> Option<String> {
        let waiting = self.open.values().filter(|session| session.joiner.is_waiting()).count();
        let messages = Count(waiting, "OpenMV message");
        (waiting > 0)
            .then(|| format!("could not join {messages}: the input ends before the last fragment"))
    }

    pub fn reached(&self) -> Option<Limit> {
        self.overflowed.then_some(CAMERAS)
    }
}

#[derive(Clone, Default)]
struct Conversation {
    senders: Senders,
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
        let sender = self.senders.of(carrier, &packet, &self.counter, &self.joiner);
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
        let most = self.capabilities.most_payload();
        let is_host_receipt = sender == Party::Host && header.flags.is_receipt();
        if !header.flags.has(Flags::EVENT) && !is_host_receipt {
            self.take_turn(&packet, is_sound, room, &mut exchange);
        }
        exchange.findings.extend(conformance::findings(&packet, &exchange, is_sound, most));
        exchange
    }

    /// For a request, and for what the camera sends in reply.
    fn take_turn(
        &mut self,
        packet: &OpenMvPacket,
        is_sound: bool,
        room: usize,
        exchange: &mut Exchange,
    ) {
        let (header, sender) = (packet.header, exchange.sender);
        let (is_checked, cameras_next) =
            (self.capabilities.check_sequence(), self.counter.cameras_next);
        let is_resent = sender == Party::Camera
            && (self.counter.is_last_reply(header) || self.joiner.has(packet, is_sound));
        if !is_resent {
            let missed = self.counter.see(sender, header, is_checked);
            exchange.is_out_of_turn = missed.is_some()
                || (sender == Party::Camera && cameras_next.is_some_and(|due| due != header.seq));
            exchange.findings.extend(missed);
        }
        if is_sound {
            self.capabilities.see(packet);
        }
        let Joined { part, read, lost } = match sender {
            Party::Host => self.joiner.request(
                packet,
                is_sound,
                if is_checked { Some(header.seq) } else { cameras_next },
            ),
            _ if header.flags.is_receipt() && is_resent => Joined::default(),
            _ if header.flags.is_receipt() => self.joiner.receipt(packet, is_sound),
            _ => self.joiner.add(packet, is_sound, is_resent, cameras_next, room),
        };
        (exchange.part, exchange.read) = (part, read);
        exchange.findings.extend(lost);
        let is_list = header.opcode == Opcode::CHANNEL_LIST
            && sender == Party::Camera
            && !header.flags.is_receipt();
        if let Some(list) = exchange.part.message(packet.payload).filter(|_| is_list) {
            let entries = list.chunks_exact(CHANNEL_ENTRY).filter(|entry| entry[0] <= LAST_CHANNEL);
            self.channel_names = entries.map(|entry| (entry[0], entry_name(entry))).collect();
        }
    }

    fn channel_name(&self, channel: u8) -> Option<String> {
        let listed = self.channel_names.get(&channel).map(String::as_str);
        listed.or(name_in(CHANNELS, channel.into())).map(String::from)
    }
}
