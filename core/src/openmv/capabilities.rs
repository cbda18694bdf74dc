//! What the two sides have agreed on, as far as the capture shows.

use super::packet::OpenMvPacket;
use super::{Flags, Opcode};

const CRCS: u8 = 0x01;
const SEQUENCE_CHECK: u8 = 0x02;

#[derive(Clone, Copy)]
struct Terms {
    bits: u8,
    most_payload: u16,
}

#[derive(Clone, Default)]
pub struct Capabilities {
    /// The capabilities in the last request. They count at once, since the request's ACK may be out of view.
    asked: Option<Terms>,
    /// What the camera has acknowledged, or told of itself.
    agreed: Option<Terms>,
}

impl Capabilities {
    pub fn see(&mut self, OpenMvPacket { header, payload, .. }: &OpenMvPacket) {
        let terms = <[u8; 16]>::try_from(*payload).ok();
        let terms =
            terms.map(|it| Terms { bits: it[0], most_payload: u16::from_le_bytes([it[4], it[5]]) });
        match header.opcode {
            _ if header.channel != 0 => {}
            Opcode::PROTO_SYNC | Opcode::SYS_RESET | Opcode::SYS_BOOT => *self = Self::default(),
            Opcode::PROTO_SET_CAPS if header.flags.has(Flags::NAK) => self.asked = self.agreed,
            Opcode::PROTO_SET_CAPS if header.flags.has(Flags::ACK) => self.agreed = self.asked,
            Opcode::PROTO_SET_CAPS if terms.is_some() => self.asked = terms,
            Opcode::PROTO_GET_CAPS if terms.is_some() => {
                *self = Self { asked: terms, agreed: terms }
            }
            _ => {}
        }
    }

    pub fn check_sequence(&self) -> bool {
        self.asked.is_none_or(|terms| terms.bits & SEQUENCE_CHECK != 0)
    }

    pub fn demand_crcs(&self) -> bool {
        [self.asked, self.agreed].iter().all(|terms| terms.is_some_and(|it| it.bits & CRCS != 0))
    }

    pub fn most_payload(&self) -> Option<u16> {
        self.asked.iter().chain(&self.agreed).map(|terms| terms.most_payload).max()
    }
}
