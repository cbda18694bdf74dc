//! Which checks the two sides have agreed on, as far as the capture shows.

use super::packet::OpenMvPacket;
use super::{Flags, Opcode};

const CRCS: u8 = 0x01;
const SEQUENCE_CHECK: u8 = 0x02;

#[derive(Clone, Default)]
pub struct Capabilities {
    /// The bits of the last request. They count at once, since its ACK may be out of view.
    asked: Option<u8>,
    /// The bits that the camera has acknowledged.
    agreed: Option<u8>,
}

impl Capabilities {
    pub fn see(&mut self, OpenMvPacket { header, payload, .. }: &OpenMvPacket) {
        match header.opcode {
            Opcode::PROTO_SYNC | Opcode::SYS_RESET | Opcode::SYS_BOOT => *self = Self::default(),
            Opcode::PROTO_SET_CAPS if header.flags.has(Flags::NAK) => self.asked = self.agreed,
            Opcode::PROTO_SET_CAPS if header.flags.has(Flags::ACK) => self.agreed = self.asked,
            Opcode::PROTO_SET_CAPS => self.asked = payload.first().copied(),
            _ => {}
        }
    }

    pub fn check_sequence(&self) -> bool {
        self.asked.is_none_or(|bits| bits & SEQUENCE_CHECK != 0)
    }

    pub fn demand_crcs(&self) -> bool {
        [self.asked, self.agreed].iter().all(|bits| bits.is_some_and(|bits| bits & CRCS != 0))
    }
}
