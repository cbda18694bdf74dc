//! The one counter that both directions share. It advances with each packet from the camera,
//! except events and retransmissions.

use super::exchange::Party;
use super::{Flags, Header, Opcode};
use crate::base::finding::{Code, Finding};

const SEQ_AT: usize = 2;

#[derive(Clone, Default)]
pub struct Counter {
    due: Option<u8>,
    /// The last request, until the camera is heard.
    unanswered: Option<Header>,
    /// The camera's last packet, until its number comes round again.
    last_reply: Option<Header>,
    camera_in_view: bool,
}

impl Counter {
    pub fn lose_track(&mut self) {
        self.due = None;
    }

    /// With CRCs off, the firmware resends without saying so.
    pub fn is_last_reply(&self, header: Header) -> bool {
        self.last_reply.is_some_and(|last| Header { flags: header.flags, ..last } == header)
    }

    /// Takes a request, or a new packet of the camera's that is no event. Tells if it is out of turn.
    pub fn see(&mut self, sender: Party, header: Header) -> Option<Finding> {
        let Header { seq, flags, opcode, .. } = header;
        let is_excused = flags.has(Flags::RTX)
            || opcode == Opcode::PROTO_SYNC
            || (sender == Party::Host && self.may_follow_unseen_reply(seq));
        let missed = self.due.filter(|due| *due != seq && !is_excused);
        match sender {
            Party::Host => {
                // After a wrong number there is no telling which side is right.
                let restarts =
                    matches!(opcode, Opcode::SYS_RESET | Opcode::SYS_BOOT) || missed.is_some();
                (self.due, self.unanswered) = ((!restarts).then_some(seq), Some(header));
                self.last_reply.take_if(|last| last.seq == seq);
            }
            Party::Camera => {
                (self.due, self.unanswered, self.last_reply) =
                    (Some(seq.wrapping_add(1)), None, Some(header));
                self.camera_in_view = true;
            }
        }
        if opcode == Opcode::PROTO_SYNC {
            (self.due, self.unanswered, self.last_reply) = (Some(0), None, None);
        }
        let what = format!("expected {}, found {seq}", missed?);
        Some(Finding::at(Code::Sequence, "seq", SEQ_AT..SEQ_AT + 1, what))
    }

    /// A capture may hold the host's side alone.
    fn may_follow_unseen_reply(&self, seq: u8) -> bool {
        self.unanswered.filter(|_| !self.camera_in_view).is_some_and(|request| {
            seq == request.seq.wrapping_add(1) || request.opcode.reply_may_be_fragmented()
        })
    }
}
