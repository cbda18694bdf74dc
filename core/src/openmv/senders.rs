//! Works out who sent a packet. No field says so.

use super::exchange::Party;
use super::join::Joiner;
use super::packet::OpenMvPacket;
use super::sequence::Counter;
use super::{Flags, Header, Opcode};
use crate::base::flow::Carrier;

#[derive(Clone, Default)]
pub struct Senders {
    /// A direction, and who was last seen to send in it.
    known: Option<(Carrier, Party)>,
    /// The other direction has confirmed the sender, so one odd packet no longer overturns that.
    is_settled: bool,
    host_in_view: bool,
}

impl Senders {
    pub fn of(
        &mut self,
        carrier: Carrier,
        packet: &OpenMvPacket,
        counter: &Counter,
        joiner: &Joiner,
    ) -> Party {
        let party = |is_camera| if is_camera { Party::Camera } else { Party::Host };
        let by_direction = match (carrier, self.known) {
            (Carrier::Usb(endpoint), _) => return party(endpoint.from_device),
            (Carrier::Bare, _) | (_, None) => None,
            (_, Some((known, party))) => Some(if known == carrier { party } else { party.other() }),
        };
        let header @ Header { flags, opcode, .. } = packet.header;
        let is_camera = match by_direction {
            Some(party) if self.is_settled => return party,
            _ if flags.has(Flags::EVENT) || flags.has(Flags::FRAGMENT) => true,
            _ if flags.has(Flags::NAK) => {
                return by_direction
                    .unwrap_or(party(!opcode.is_event() && !counter.is_refused_by(header)));
            }
            _ if flags.has(Flags::ACK) => !opcode.draws_data() && !opcode.is_event(),
            // A reply of 8 bytes looks like its request.
            _ if opcode == Opcode::CHANNEL_READ && packet.payload.len() == 8 => {
                // As an offset or a length, either word would be 16 MiB or more.
                let is_past_any_buffer =
                    !self.host_in_view && packet.payload[3] | packet.payload[7] != 0;
                let is_reply =
                    is_past_any_buffer || joiner.would_end(packet) || flags.has(Flags::ACK_REQ);
                let sender = by_direction.unwrap_or(party(is_reply));
                self.host_in_view |= sender == Party::Host;
                return sender;
            }
            _ => {
                opcode == Opcode::CHANNEL_READ
                    || (opcode.draws_data() && !packet.payload.is_empty())
            }
        };
        let sender = party(is_camera);
        self.is_settled =
            by_direction == Some(sender) && self.known.is_some_and(|it| it.0 != carrier);
        self.known = Some((carrier, sender));
        self.host_in_view |= !is_camera;
        sender
    }
}
