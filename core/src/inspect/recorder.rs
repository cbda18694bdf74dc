//! The ordered step.

use std::any::Any;

use super::checker::Checker;
use super::order::InOrder;
use super::protocols::{PROTOCOLS, index_of};
use super::step::{Step, StepContent};
use crate::base::limits::Limit;
use crate::base::origin::Origin;
use crate::base::prefetch::prefetch;
use crate::base::protocol::{Conclusion, Inspected, Memory, Notice};
use crate::base::unread::Unread;
use crate::loti::analysis::Analysis;
use crate::loti::evidence::Evidence;

/// So many steps take as long as the memory does to answer.
const LOOK_AHEAD: usize = 3;
const PAYLOAD_START: usize = 128;

/// What comes out of the inspector.
#[non_exhaustive]
pub enum Observation {
    /// A packet, with what the earlier ones add to it.
    Packet(Inspected),
    /// What only later packets, or the end, could settle.
    Conclusion(Conclusion),
    /// A frame that could not be read.
    Unread(Origin, Unread),
    /// A cap was reached.
    Limit(Limit),
}

/// Compares each packet with those before it. It must see all of them, in order.
#[derive(Clone)]
pub struct Recorder {
    /// One for each protocol.
    memories: Vec<Option<Box<dyn Memory>>>,
    waiting: InOrder,
}

impl Recorder {
    pub(super) fn new(checker: &Checker) -> Self {
        let memories = PROTOCOLS.iter().map(|protocol| checker.rules(protocol).memory()).collect();
        Self { memories, waiting: InOrder::default() }
    }

    /// Takes what the [`Checker`] gave. While an earlier datagram lacks a fragment, the step waits.
    pub fn record(&mut self, step: Step<Inspected>, observe: &mut dyn FnMut(Observation)) {
        if !self.is_waiting() && !matches!(step.content, StepContent::Reserve(_)) {
            return self.record_now(step, observe);
        }
        self.waiting.push(step);
        while let Some(step) = self.waiting.pop() {
            self.record_now(step, observe);
        }
    }

    /// The same without moving a packet: one that need not wait is given back, and not observed.
    /// Any other step is taken out of its place.
    #[doc(hidden)]
    #[inline]
    pub fn record_in_place<'s>(
        &mut self,
        step: &'s mut Step<Inspected>,
        observe: &mut dyn FnMut(Observation),
    ) -> Option<&'s mut Inspected> {
        if self.is_waiting() || step.packet().is_none() {
            self.record(
                std::mem::replace(step, Step::new(step.origin, StepContent::Nothing)),
                observe,
            );
        }
        let packet = step.packet()?;
        self.compare(packet, observe);
        Some(packet)
    }

    /// Tells it of the steps that come next. That changes nothing but the speed.
    #[doc(hidden)]
    #[inline]
    pub fn prefetch(&self, coming: &[Step<Inspected>]) {
        // Each stage reads what the one before has fetched.
        let packet = |stage: usize| match &coming.get(stage * LOOK_AHEAD)?.content {
            StepContent::Packet(inspected) => Some(inspected),
            _ => None,
        };
        coming.get(3 * LOOK_AHEAD).inspect(|step| prefetch(*step));
        if let Some(Inspected { dissection, packet, .. }) = packet(2) {
            prefetch(&**dissection);
            prefetch(&packet.payload[..packet.payload.len().min(PAYLOAD_START)]);
        }
        if let Some(inspected) = packet(1)
            && let Some(memory) = &self.memories[index_of(inspected.protocol)]
        {
            memory.prefetch(inspected);
        }
    }

    fn compare(&mut self, packet: &mut Inspected, observe: &mut dyn FnMut(Observation)) {
        if let Some(memory) = &mut self.memories[index_of(packet.protocol)] {
            memory.record(packet, &mut |told| observe(Observation::Conclusion(told)));
        }
    }

    /// Whether the next step would have to wait.
    pub fn is_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Takes a step out of turn, for a front end that cannot wait.
    pub fn record_now(
        &mut self,
        Step { origin, content, .. }: Step<Inspected>,
        observe: &mut dyn FnMut(Observation),
    ) {
        match content {
            StepContent::Packet(mut packet) => {
                self.compare(&mut packet, observe);
                observe(Observation::Packet(packet));
            }
            StepContent::Notice(notice) => self.notice(origin, &notice, observe),
            StepContent::Unread(unread) => {
                self.notice(origin, &Notice::Unread(unread.clone()), observe);
                observe(Observation::Unread(origin, unread));
            }
            StepContent::Limit(limit) => {
                self.notice(origin, &Notice::Limit(limit), observe);
                observe(Observation::Limit(limit));
            }
            StepContent::Reserve(_) | StepContent::Hurry | StepContent::Nothing => {}
        }
    }

    fn notice(&mut self, origin: Origin, notice: &Notice, observe: &mut dyn FnMut(Observation)) {
        for memory in self.memories.iter_mut().flatten() {
            memory.notice(origin, notice, &mut |told| observe(Observation::Conclusion(told)));
        }
    }

    /// Settles all that is still open, once every input has had its [`End`](super::Arrival::End).
    pub fn finish(&mut self, observe: &mut dyn FnMut(Observation)) {
        for memory in self.memories.iter_mut().flatten() {
            memory.finish(&mut |told| observe(Observation::Conclusion(told)));
        }
    }

    /// What a protocol remembers, as its own type.
    pub fn memory<M: Memory>(&self) -> Option<&M> {
        self.memories.iter().flatten().find_map(|memory| <dyn Any>::downcast_ref(&**memory))
    }

    /// The records of all packets so far; `None` if the settings switch the analyses off.
    pub fn evidence(&self) -> Option<&Evidence> {
        self.memory::<Analysis>().map(|analysis| &analysis.evidence)
    }

    /// The same, to tell it of an input that could not be read.
    pub fn evidence_mut(&mut self) -> Option<&mut Evidence> {
        let mut memories = self.memories.iter_mut().flatten();
        let analysis = memories.find_map(|it| <dyn Any>::downcast_mut::<Analysis>(&mut **it));
        analysis.map(|analysis| &mut analysis.evidence)
    }

    /// The caps that it has come up against.
    pub fn reached(&self) -> impl Iterator<Item = Limit> {
        self.memories.iter().flatten().flat_map(|memory| memory.reached())
    }
}
