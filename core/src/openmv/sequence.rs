//! The one counter that both directions share. It advances with each packet from the camera,
//! except events and retransmissions.

use super::packet::Packet;
use super::{Flags, Header, Opcode, Party};
use crate::finding::{Code, Finding};

const SEQ_AT: usize = 2;
/// In the first byte of the capabilities.
const SEQUENCE_CHECK: u8 = 0x02;

#[derive(Default)]
pub struct Counter {
    due: Option<u8>,
    is_off: bool,
    /// The last request, until the camera is heard.
    unanswered: Option<Header>,
    /// The camera's last packet, until the next request.
    last_reply: Option<Header>,
    camera_in_view: bool,
}

impl Counter {
    pub fn lose_track(&mut self) {
        self.due = None;
    }

    /// Tells whether the camera has sent this packet before, and whether it is out of turn.
    pub fn see(
        &mut self,
        sender: Party,
        packet: &Packet,
        is_sound: bool,
    ) -> (bool, Option<Finding>) {
        let header @ Header { seq, flags, opcode, channel } = packet.header;
        if flags.has(Flags::EVENT) || (sender == Party::Host && flags.is_receipt()) {
            return (false, None);
        }
        // With CRCs off, the firmware resends without saying so.
        let is_resent = sender == Party::Camera
            && self.last_reply.is_some_and(|last| {
                (last.seq, last.opcode, last.channel) == (seq, opcode, channel)
            });
        let is_excused = self.is_off
            || is_resent
            || flags.has(Flags::RTX)
            || opcode == Opcode::PROTO_SYNC
            || (sender == Party::Host && self.may_follow_unseen_reply(seq));
        let missed = self.due.filter(|due| *due != seq && !is_excused);
        match sender {
            Party::Host => {
                // After a wrong number there is no telling which side is right.
                let restarts =
                    matches!(opcode, Opcode::SYS_RESET | Opcode::SYS_BOOT) || missed.is_some();
                (self.due, self.unanswered, self.last_reply) =
                    ((!restarts).then_some(seq), Some(header), None);
            }
            Party::Camera => {
                (self.due, self.unanswered, self.last_reply) =
                    (Some(seq.wrapping_add(1)), None, Some(header));
                self.camera_in_view = true;
            }
        }
        match (opcode, packet.payload.first()) {
            (Opcode::PROTO_SYNC, _) => {
                (self.due, self.unanswered, self.is_off) = (Some(0), None, false)
            }
            (Opcode::PROTO_SET_CAPS, Some(bits)) if is_sound && !flags.is_receipt() => {
                self.is_off = bits & SEQUENCE_CHECK == 0
            }
            _ => {}
        }
        let finding = |due| {
            Finding::at(
                Code::Sequence,
                "seq",
                SEQ_AT..SEQ_AT + 1,
                format_args!("expected {due}, found {seq}"),
            )
        };
        (is_resent, missed.map(finding))
    }

    /// A capture may hold the host's side alone.
    fn may_follow_unseen_reply(&self, seq: u8) -> bool {
        self.unanswered.filter(|_| !self.camera_in_view).is_some_and(|request| {
            seq == request.seq.wrapping_add(1) || request.opcode.reply_may_be_fragmented()
        })
    }
}
