//! What passes from one part of the inspector to the next.

use std::marker::PhantomData;

use super::inspected::Inspected;
use crate::base::limits::Limit;
use crate::base::origin::Origin;
use crate::base::protocol::Notice;
use crate::base::unread::Unread;

/// One thing in the order of the input. `Stage` is [`Recognised`] before the check, and [`Inspected`] after.
#[derive(Clone)]
pub struct Step<Stage> {
    /// It belongs in the place that was kept under this ticket.
    pub(super) redeems: Option<Ticket>,
    pub(super) content: StepContent,
    pub(super) stage: PhantomData<Stage>,
}

/// Marks a step whose packet is parsed, and not yet checked.
pub enum Recognised {}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Ticket(pub u64);

#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "nearly every step is a packet")]
pub(super) enum StepContent {
    Packet(Inspected),
    Notice(Origin, Notice),
    Unread(Origin, Unread),
    Limit(Origin, Limit),
    /// Keep this place: the IP packet that begins here may never come whole.
    Reserve(Ticket),
    Hurry,
    Nothing,
}

impl<Stage> Step<Stage> {
    #[inline(always)]
    pub(super) fn new(content: StepContent) -> Self {
        Self { redeems: None, content, stage: PhantomData }
    }

    #[inline(always)]
    pub(super) fn into_stage<Next>(self) -> Step<Next> {
        Step { redeems: self.redeems, content: self.content, stage: PhantomData }
    }

    #[inline]
    pub(super) fn packet_at_any_stage(&mut self) -> Option<&mut Inspected> {
        match &mut self.content {
            StepContent::Packet(packet) => Some(packet),
            _ => None,
        }
    }

    /// Whether it belongs in an earlier place, as what is left of a datagram that never came whole.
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

impl Step<Inspected> {
    /// The packet, if it is one.
    #[inline]
    pub fn packet(&mut self) -> Option<&mut Inspected> {
        self.packet_at_any_stage()
    }
}
