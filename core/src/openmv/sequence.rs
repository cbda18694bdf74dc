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
    /// The camera counts on by itself, whatever numbers the host uses.
    pub cameras_next: Option<u8>,
}

impl Counter {
    pub fn lose_track(&mut self) {
        (self.due, self.cameras_next) = (None, None);
    }

    /// With CRCs off, the firmware resends without saying so.
    pub fn is_last_reply(&self, header: Header) -> bool {
        self.last_reply.is_some_and(|last| Header { flags: header.flags, ..last } == header)
    }

    /// Whether a NAK with this header refuses the camera's last data. A NAK of the camera would have a new number.
    pub fn is_refused_by(&self, nak: Header) -> bool {
        self.is_last_reply(nak) && self.last_reply.is_some_and(|last| !last.flags.is_receipt())
    }

    /// Takes a request, or a new packet of the camera that is not an event. Returns whether the packet
    /// is out of turn.
    pub fn see(&mut self, sender: Party, header: Header, is_checked: bool) -> Option<Finding> {
        let Header { seq, flags, opcode, channel } = header;
        let is_sync = opcode == Opcode::PROTO_SYNC && channel == 0;
        let is_excused = !is_checked
            || flags.has(Flags::RTX)
            || opcode == Opcode::PROTO_SYNC
            || (sender == Party::Host && self.may_follow_unseen_reply(seq));
        let missed = self.due.filter(|due| *due != seq && !is_excused);
        match sender {
            Party::Host => {
                // After a wrong number there is no telling which side is right.
                let restarts =
                    matches!(opcode, Opcode::SYS_RESET | Opcode::SYS_BOOT) || missed.is_some();
                (self.due, self.unanswered) = ((!restarts).then_some(seq), Some(header));
                self.last_reply.take_if(|last| last.seq == seq && is_checked);
                self.cameras_next
                    .take_if(|_| matches!(opcode, Opcode::SYS_RESET | Opcode::SYS_BOOT));
            }
            Party::Camera => {
                (self.due, self.unanswered, self.last_reply) =
                    (Some(seq.wrapping_add(1)), None, Some(header));
                (self.camera_in_view, self.cameras_next) = (true, self.due);
            }
        }
        if is_sync {
            *self = Self {
                due: Some(0),
                cameras_next: Some(0),
                camera_in_view: self.camera_in_view,
                ..Self::default()
            };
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
