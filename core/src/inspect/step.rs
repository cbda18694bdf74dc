//! What passes from one part of the inspector to the next.

use super::inspected::Inspected;
use crate::base::limits::Limit;
use crate::base::origin::{FrameId, Origin};
use crate::base::packet::Packet;
use crate::base::protocol::{Notice, Protocol};
use crate::base::unread::Unread;

/// One packet or notice, in the order of the input.
#[derive(Clone)]
pub struct Step<P = Inspected> {
    /// The step belongs in the place that was kept under this ticket.
    pub(super) redeems: Option<Ticket>,
    pub(super) content: StepContent<P>,
}

/// A packet that is parsed. A LOTI packet is unverified until the [`Checker`](super::Checker) has seen it.
pub type Recognised = Inspected;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Ticket(pub u64);

#[derive(Clone)]
pub(super) enum StepContent<P> {
    Packet(P),
    Notice(Origin, Notice),
    Fragments(Origin, Vec<FrameId>),
    Unread(Origin, Unread),
    Limit(Origin, Limit),
    /// Keep this place: the IP packet that begins here may never come whole.
    Reserve(Ticket),
    Hurry,
    Nothing,
}

impl Step {
    #[inline(always)]
    pub(super) fn new(content: StepContent<Inspected>) -> Self {
        Self { redeems: None, content }
    }

    /// Parses the packet at the end of `steps`. A step is large, so it is made in its place and never moved.
    #[inline(always)]
    pub(super) fn push_packet(
        steps: &mut Vec<Self>,
        origin: Origin,
        protocol: &'static Protocol,
        packet: Packet,
    ) {
        let make = || Self::new(StepContent::Packet(Inspected::blank(origin, protocol, packet)));
        steps.extend(std::iter::once_with(make));
        if let Some(inspected) = steps.last_mut().and_then(Self::packet) {
            inspected.parse();
        }
    }

    /// Appends a step for each packet of a datagram. Most datagrams are a single packet.
    #[inline(always)]
    pub(super) fn push_each(
        steps: &mut Vec<Self>,
        origin: Origin,
        protocol: &'static Protocol,
        datagram: Packet,
    ) {
        let several = if protocol.streaming.is_some() {
            datagram
        } else {
            Self::push_packet(steps, origin, protocol, datagram);
            let whole = steps.last_mut().and_then(Self::packet).filter(|it| it.holds_several());
            let Some(several) = whole.map(|it| it.packet.clone()) else { return };
            steps.pop();
            several
        };
        protocol.split(several, &mut |part| Self::push_packet(steps, origin, protocol, part));
    }

    /// The packet, if the step is a packet.
    #[inline]
    pub fn packet(&mut self) -> Option<&mut Inspected> {
        match &mut self.content {
            StepContent::Packet(packet) => Some(packet),
            _ => None,
        }
    }

    /// Whether the step belongs in an earlier place, because it is the remains of a datagram that never came whole.
    pub fn is_late(&self) -> bool {
        self.redeems.is_some()
    }

    /// How many bytes there are to check.
    pub fn size(&self) -> usize {
        match &self.content {
            StepContent::Packet(inspected) => inspected.packet.payload.len(),
            _ => 0,
        }
    }
}
