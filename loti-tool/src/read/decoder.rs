//! From one input's bytes to frames or packets.

use std::collections::VecDeque;

use anyhow::Result;
use bytes::BytesMut;
use loti_core::inspect::{Arrival, Frame, Origin, Packet, Protocol};
use loti_core::wire::Timestamp;

/// What has been read, and not yet handed on.
#[derive(Default)]
pub struct Units(VecDeque<(Origin, Unit)>);

/// Nearly all units are frames, and a frame takes less than a third of the room of an arrival.
enum Unit {
    Frame(Frame),
    Other(Box<Arrival>),
}

impl Units {
    #[inline(always)]
    pub fn push_back(&mut self, (origin, arrival): (Origin, Arrival)) {
        self.0.push_back(match arrival {
            Arrival::Frame(frame) => (origin, Unit::Frame(frame)),
            other => (origin, Unit::Other(Box::new(other))),
        });
    }

    /// The next unit, if it is a frame.
    #[inline(always)]
    pub fn pop_frame(&mut self) -> Option<(Origin, Frame)> {
        match self.0.pop_front_if(|(_, unit)| matches!(unit, Unit::Frame(_)))? {
            (origin, Unit::Frame(frame)) => Some((origin, frame)),
            _ => None,
        }
    }

    pub fn pop_front(&mut self) -> Option<(Origin, Arrival)> {
        Some(match self.0.pop_front()? {
            (origin, Unit::Frame(frame)) => (origin, Arrival::Frame(frame)),
            (origin, Unit::Other(other)) => (origin, *other),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn times(&self) -> impl DoubleEndedIterator<Item = Option<Timestamp>> + ExactSizeIterator {
        self.0.iter().map(|(origin, _)| origin.time)
    }
}

/// Reads one kind of input, as its bytes arrive.
pub trait Decoder: Send {
    /// Takes as many whole units as possible off the front of `buffer`.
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
