//! What passes from one part of the inspector to the next.

use super::protocols::Parse;
use crate::base::limits::Limit;
use crate::base::origin::Origin;
use crate::base::packet::Packet;
use crate::base::protocol::{Notice, Protocol};
use crate::base::unread::Unread;
use crate::loti::rules::Unchecked;

/// One thing in the order of the input. `P` is a packet, before or after its check.
#[derive(Clone)]
pub struct Step<P> {
    pub(super) origin: Origin,
    /// It belongs in the place that was kept under this ticket.
    pub(super) redeems: Option<Ticket>,
    pub(super) content: StepContent<P>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Ticket(pub u64);

#[derive(Clone)]
pub(super) enum StepContent<P> {
    Packet(P),
    Notice(Notice),
    Unread(Unread),
    Limit(Limit),
    /// Keep this place: the IP packet that begins here may never come whole.
    Reserve(Ticket),
    Hurry,
    Nothing,
}

/// A packet whose protocol is known.
pub struct Recognised {
    pub(super) protocol: &'static Protocol,
    pub(super) packet: Packet,
    pub(super) parse: Parse,
    /// Its place among all packets.
    pub(super) serial: u64,
}

impl Recognised {
    #[inline]
    pub(super) fn loti(&self) -> Option<Unchecked<'_>> {
        Some((&self.packet, self.parse.outline()?, self.serial))
    }

    /// Parses each packet of a datagram. That is the datagram itself, unless it holds several.
    #[inline(always)]
    pub(super) fn each_in(
        protocol: &'static Protocol,
        packet: Packet,
        mut take: impl FnMut(Packet, Parse),
    ) {
        let parse = protocol.streaming.is_none().then(|| Parse::new(protocol, &packet));
        let is_exact =
            |parse: &Parse| parse.outline().is_some_and(|it| it.is_exact(&packet.payload));
        match parse {
            Some(parse)
                if is_exact(&parse) || (protocol.marks.merged_size)(&packet.payload).is_none() =>
            {
                take(packet, parse)
            }
            _ => protocol.split(packet, &mut |part| {
                let parse = Parse::new(protocol, &part);
                take(part, parse)
            }),
        }
    }
}

impl<P> Step<P> {
    pub(super) fn new(origin: Origin, content: StepContent<P>) -> Self {
        Self { origin, redeems: None, content }
    }

    #[inline(always)]
    pub(super) fn map<Q>(self, change: impl FnOnce(P) -> Q) -> Step<Q> {
        let content = match self.content {
            StepContent::Packet(packet) => StepContent::Packet(change(packet)),
            StepContent::Notice(notice) => StepContent::Notice(notice),
            StepContent::Unread(unread) => StepContent::Unread(unread),
            StepContent::Limit(limit) => StepContent::Limit(limit),
            StepContent::Reserve(ticket) => StepContent::Reserve(ticket),
            StepContent::Hurry => StepContent::Hurry,
            StepContent::Nothing => StepContent::Nothing,
        };
        Step { origin: self.origin, redeems: self.redeems, content }
    }

    /// Whether it belongs in an earlier place, as what is left of a datagram that never came whole.
    pub fn is_late(&self) -> bool {
        self.redeems.is_some()
    }

    /// The packet, if it is one.
    pub fn packet(&mut self) -> Option<&mut P> {
        match &mut self.content {
            StepContent::Packet(packet) => Some(packet),
            _ => None,
        }
    }
}

impl Step<Recognised> {
    pub(super) fn recognised(&self) -> Option<&Recognised> {
        match &self.content {
            StepContent::Packet(recognised) => Some(recognised),
            _ => None,
        }
    }

    /// How many bytes there are to check.
    pub fn size(&self) -> usize {
        self.recognised().map_or(0, |recognised| recognised.packet.payload.len())
    }
}
