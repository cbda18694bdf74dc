//! From one input's bytes to frames or packets.

use std::collections::VecDeque;

use anyhow::Result;
use bytes::{Bytes, BytesMut};
use loti_core::internal::arrival::Arrival;
use loti_core::internal::origin::Origin;
use loti_core::internal::packet::Packet;
use loti_core::internal::protocol::Protocol;

/// One record of a capture.
pub struct Frame {
    pub link_type: u32,
    pub data: Bytes,
    /// It was longer on the wire.
    pub snapped: bool,
}

pub enum Unit {
    Frame(Frame),
    Arrival(Arrival),
}

/// What has been read, and not yet handed on.
pub type Units = VecDeque<(Origin, Unit)>;

/// Reads one kind of input, as its bytes arrive.
pub trait Decoder: Send {
    /// Takes what it can off the front of `buffer`.
    fn feed(&mut self, buffer: &mut BytesMut, units: &mut Units) -> Result<()>;

    /// The input has come to its end, with `rest` left over.
    fn finish(&mut self, rest: &mut BytesMut, units: &mut Units) -> Result<()>;

    fn frames(&self) -> u64 {
        0
    }
}

/// A packet that stands in no frame.
pub fn unframed(protocol: &'static Protocol, packet: Packet) -> (Origin, Unit) {
    (Origin::default(), Unit::Arrival(Arrival::Packet(protocol, packet)))
}
