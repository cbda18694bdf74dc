//! From one input's bytes to frames or packets.

use std::collections::VecDeque;

use anyhow::Result;
use bytes::BytesMut;
use loti_core::internal::arrival::Arrival;
use loti_core::internal::origin::Origin;
use loti_core::internal::packet::Packet;
use loti_core::internal::protocol::Protocol;

/// What has been read, and not yet handed on.
pub type Units = VecDeque<(Origin, Arrival)>;

/// Reads one kind of input, as its bytes arrive.
pub trait Decoder: Send {
    /// Takes what it can off the front of `buffer`.
    fn feed(&mut self, buffer: &mut BytesMut, units: &mut Units) -> Result<()>;

    /// The input has come to its end, with `rest` left over.
    fn finish(&mut self, rest: &mut BytesMut, units: &mut Units) -> Result<()>;

    /// A pipe has had nothing for a while.
    fn pause(&mut self, _units: &mut Units) -> Result<()> {
        Ok(())
    }

    fn frames(&self) -> u64 {
        0
    }
}

/// A packet that stands in no frame.
pub fn unframed(protocol: &'static Protocol, packet: Packet) -> (Origin, Arrival) {
    (Origin::default(), Arrival::Packet(protocol, packet))
}
