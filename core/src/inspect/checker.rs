//! The pure step.

use std::sync::Arc;

use super::inspected::Inspected;
use super::protocols::Memories;
use super::step::{Recognised, Step, StepContent};
use crate::base::limits::Limit;
use crate::base::origin::Origin;
use crate::base::packet::Packet;
use crate::base::protocol::{Protocol, Settings};
use crate::loti::rules::Rules;

/// Judges each packet by its own bytes. Any thread may run it, in any order.
#[derive(Clone)]
pub struct Checker(Arc<Rules>);

impl Checker {
    pub(super) fn new(settings: &Settings) -> Self {
        Self(Rules::new(settings).into())
    }

    /// Learns the keys that the packet carries. `serial` is the packet's place among all packets.
    #[inline]
    pub(super) fn learn(&self, inspected: &mut Inspected, serial: u64) {
        if let Some((packet, checked)) = inspected.loti_mut() {
            self.0.learn(packet, checked, serial);
        }
    }

    /// Checks what the [`Recogniser`](super::Recogniser) gave, for the [`Recorder`](super::Recorder).
    pub fn check(&self, mut step: Step<Recognised>) -> Step<Inspected> {
        if let Some((packet, checked)) = step.packet().and_then(Inspected::loti_mut) {
            self.0.check(packet, checked, None);
        }
        step
    }

    /// Checks each of `steps`, and empties that list. Checking a batch is cheaper, because the responses
    /// along a path share records and signatures. The results replace the contents of `checked`.
    pub fn check_all(&self, steps: &mut Vec<Step<Recognised>>, checked: &mut Vec<Step<Inspected>>) {
        self.0.in_batch(steps.iter().map(Step::size).sum(), |batch| {
            let packets = steps.iter_mut().filter_map(Step::packet);
            for (packet, checked) in packets.filter_map(Inspected::loti_mut) {
                self.0.check(packet, checked, batch);
            }
        });
        checked.clear();
        std::mem::swap(steps, checked);
    }

    /// Judges a packet that is no part of the stream, with every key that is known by now.
    pub fn check_alone(
        &self,
        origin: Origin,
        protocol: &'static Protocol,
        packet: Packet,
    ) -> Inspected {
        let mut inspected = Inspected::blank(origin, protocol, packet);
        inspected.parse();
        self.finish_alone(inspected)
    }

    /// Like [`Self::check_alone`], for each packet of a datagram, which may hold several.
    pub fn check_each_alone(
        &self,
        origin: Origin,
        protocol: &'static Protocol,
        datagram: Packet,
        mut take: impl FnMut(Inspected),
    ) {
        let mut steps = Vec::with_capacity(1);
        Step::push_each(&mut steps, origin, protocol, datagram);
        for step in steps {
            if let StepContent::Packet(inspected) = step.content {
                take(self.finish_alone(inspected));
            }
        }
    }

    fn finish_alone(&self, mut inspected: Inspected) -> Inspected {
        self.learn(&mut inspected, u64::MAX);
        if let Some((packet, checked)) = inspected.loti_mut() {
            self.0.check(packet, checked, None);
        }
        // Even the first packet of a stream may tell who sent it.
        let Inspected { origin, packet, dissection, .. } = &mut inspected;
        Memories::default().record((*origin, true), packet, dissection, &mut drop);
        inspected
    }

    /// The caps that the checker has reached.
    pub fn reached(&self) -> impl Iterator<Item = Limit> {
        self.0.reached()
    }
}
