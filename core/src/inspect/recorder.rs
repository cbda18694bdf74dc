//! The ordered step.

use super::inspected::Inspected;
use super::order::InOrder;
use super::protocols::Memories;
use super::step::{Step, StepContent};
use crate::base::limits::Limit;
use crate::base::origin::Origin;
use crate::base::prefetch::prefetch;
use crate::base::protocol::{Aside, Notice, Settings};
use crate::base::unread::Unread;
use crate::loti::evidence::Evidence;
use crate::loti::traffic::{Analysis, Conclusion};

/// Recording this many steps takes as long as one fetch from memory.
const LOOK_AHEAD: usize = 3;
const PAYLOAD_START: usize = 128;

/// What comes out of the inspector.
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "nearly every observation is a packet")]
pub enum Observation {
    /// A packet, with what the earlier packets add to it.
    Packet(Inspected),
    /// What only later packets, or the end, could settle.
    Conclusion(Conclusion),
    /// A frame that could not be read.
    Unread(Origin, Unread),
    /// A frame that matters, though it is no packet.
    Aside(Origin, Aside),
    /// A cap was reached.
    Limit(Limit),
}

/// Compares each packet with the packets before it. The recorder must see all packets, in order.
#[derive(Clone)]
pub struct Recorder {
    memories: Memories,
    waiting: InOrder,
}

impl Recorder {
    pub(super) fn new(settings: &Settings) -> Self {
        Self { memories: Memories::new(settings), waiting: InOrder::default() }
    }

    /// Takes what the [`Checker`](super::Checker) gave. While an earlier datagram lacks a fragment, the step waits.
    pub fn record(&mut self, step: Step<Inspected>, observe: &mut dyn FnMut(Observation)) {
        if !self.is_waiting() && !matches!(step.content, StepContent::Reserve(_)) {
            return self.record_now(step, observe);
        }
        self.waiting.push(step);
        while let Some(step) = self.waiting.pop() {
            self.record_now(step, observe);
        }
    }

    /// Like [`Self::record`], but moves no packet. A packet that need not wait is returned, and is not
    /// observed. Any other step is taken out of its place.
    #[inline]
    pub fn record_in_place<'s>(
        &mut self,
        step: &'s mut Step<Inspected>,
        observe: &mut dyn FnMut(Observation),
    ) -> Option<&'s mut Inspected> {
        if self.is_waiting() || step.packet().is_none() {
            self.record(std::mem::replace(step, Step::new(StepContent::Nothing)), observe);
        }
        let packet = step.packet()?;
        self.compare(packet, observe);
        Some(packet)
    }

    /// Tells the recorder which steps come next. This changes nothing but the speed.
    #[inline]
    pub fn prefetch(&self, coming: &[Step<Inspected>]) {
        if let Some(step) = coming.get(2 * LOOK_AHEAD) {
            prefetch(step);
        }
        if let Some(Step { content: StepContent::Packet(Inspected { packet, .. }), .. }) =
            coming.get(LOOK_AHEAD)
        {
            prefetch(&packet.payload[..packet.payload.len().min(PAYLOAD_START)]);
        }
    }

    #[inline]
    fn compare(&mut self, inspected: &mut Inspected, observe: &mut dyn FnMut(Observation)) {
        let Inspected { origin, selected, packet, dissection, .. } = inspected;
        let tell = &mut |told| observe(Observation::Conclusion(told));
        self.memories.record((*origin, *selected), packet, dissection, tell);
    }

    /// Whether the next step would have to wait.
    pub fn is_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Takes a step out of turn, for a front end that cannot wait.
    pub fn record_now(
        &mut self,
        Step { content, .. }: Step<Inspected>,
        observe: &mut dyn FnMut(Observation),
    ) {
        match content {
            StepContent::Packet(mut packet) => {
                self.compare(&mut packet, observe);
                observe(Observation::Packet(packet));
            }
            StepContent::Notice(origin, notice) => {
                self.notice(origin, &notice, observe);
                match notice {
                    Notice::Icmp(error, quoted) => {
                        observe(Observation::Aside(origin, Aside::Icmp(error, quoted)))
                    }
                    Notice::Lookup(hosts) => {
                        observe(Observation::Aside(origin, Aside::Lookup(hosts)))
                    }
                    _ => {}
                }
            }
            StepContent::Fragments(origin, frames) => {
                observe(Observation::Aside(origin, Aside::Fragments(frames)))
            }
            StepContent::Unread(origin, unread) => {
                self.notice(origin, &Notice::Unread(unread.clone()), observe);
                observe(Observation::Unread(origin, unread));
            }
            StepContent::Limit(origin, limit) => {
                self.notice(origin, &Notice::Limit(limit), observe);
                observe(Observation::Limit(limit));
            }
            StepContent::Reserve(_) | StepContent::Hurry | StepContent::Nothing => {}
        }
    }

    fn notice(&mut self, origin: Origin, notice: &Notice, observe: &mut dyn FnMut(Observation)) {
        if let Some(analysis) = &mut self.memories.loti {
            analysis.notice(origin, notice, &mut |told| observe(Observation::Conclusion(told)));
        }
    }

    /// Settles all that is still open, once every input has had its [`End`](super::Arrival::End).
    pub fn finish(&mut self, observe: &mut dyn FnMut(Observation)) {
        self.memories.finish(&mut |told| observe(Observation::Conclusion(told)));
    }

    /// What LOTI's traffic has shown so far; `None` if the settings switch the analyses off.
    pub fn analysis(&self) -> Option<&Analysis> {
        self.memories.loti.as_deref()
    }

    /// The records of all packets so far; `None` if the settings switch the analyses off.
    pub fn evidence(&self) -> Option<&Evidence> {
        self.analysis().map(|analysis| &analysis.evidence)
    }

    /// The evidence, so that a front end can tell it of an input that could not be read.
    pub fn evidence_mut(&mut self) -> Option<&mut Evidence> {
        self.memories.loti.as_mut().map(|analysis| &mut analysis.evidence)
    }

    /// The caps that the recorder has reached.
    pub fn reached(&self) -> impl Iterator<Item = Limit> {
        self.memories.reached()
    }
}
