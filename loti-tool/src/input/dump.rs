//! A companion protocol's packets back to back, as a serial port gives them.

use std::collections::VecDeque;

use anyhow::Result;
use bytes::BytesMut;
use loti_core::analysis::Origin;
use loti_core::openmv::{self, Route};
use loti_core::opennngp;

use super::Decoder;
use crate::protocol::Protocol;
use crate::sighting::{Packet, Seen, Sighting};

pub struct Dump {
    input: u32,
    protocol: Protocol,
    ready: VecDeque<Packet>,
}

impl Dump {
    pub fn new(input: u32, protocol: Protocol) -> Self {
        Self { input, protocol, ready: VecDeque::new() }
    }

    fn cut(&mut self, buffer: &mut BytesMut, at_end: bool) {
        let is_openmv = self.protocol == Protocol::OpenMv;
        let cut = if is_openmv { openmv::cut } else { opennngp::cut };
        while let Some(size) = cut(buffer, at_end) {
            let piece = buffer.split_to(size).to_vec();
            self.ready.push_back(match is_openmv {
                true => Packet::piece(Route::Serial, piece, at_end && buffer.is_empty()),
                false => Packet::given(self.protocol, piece),
            });
        }
    }
}

impl Decoder for Dump {
    fn feed(&mut self, buffer: &mut BytesMut) -> Result<()> {
        self.cut(buffer, false);
        Ok(())
    }

    fn finish(&mut self, rest: &mut BytesMut) -> Result<()> {
        self.cut(rest, true);
        Ok(())
    }

    fn pop(&mut self) -> Option<Sighting> {
        let origin = Origin { input: self.input, frame: None, time: None };
        self.ready.pop_front().map(|packet| Sighting { origin, seen: Seen::Packet(packet) })
    }
}
