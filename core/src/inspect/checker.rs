//! The pure step.

use std::mem::take;
use std::sync::Arc;

use super::inspected::Inspected;
use super::protocols::Memories;
use super::step::{Recognised, Step};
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

    /// Takes the keys that the packet carries. `serial` is its place among all packets.
    #[inline]
    pub(super) fn learn(&self, inspected: &mut Inspected, serial: u64) {
        if let Some((packet, checked)) = inspected.loti_mut() {
            self.0.learn(packet, checked, serial);
        }
    }

    /// Checks what the [`Recogniser`](super::Recogniser) gave, for the [`Recorder`](super::Recorder).
    pub fn check(&self, mut step: Step<Recognised>) -> Step<Inspected> {
        if let Some((packet, checked)) = step.packet_at_any_stage().and_then(Inspected::loti_mut) {
            self.0.check(packet, checked, None);
        }
        step.into_stage()
    }

    /// The same for each of `steps`, which it empties. Records and signatures that they share, as
    /// the responses along a path do, cost less so. The results replace what `checked` held.
    pub fn check_all(&self, steps: &mut Vec<Step<Recognised>>, checked: &mut Vec<Step<Inspected>>) {
        self.0.in_batch(steps.iter().map(Step::size).sum(), |batch| {
            for step in steps.iter_mut() {
                if let Some((packet, checked)) =
                    step.packet_at_any_stage().and_then(Inspected::loti_mut)
                {
                    self.0.check(packet, checked, batch);
                }
            }
        });
        // The two lists trade their memory, so that no step moves.
        checked.clear();
        let spare = take(checked).into_iter().map(Step::into_stage).collect();
        *checked = std::mem::replace(steps, spare).into_iter().map(Step::into_stage).collect();
    }

    /// Judges a packet that is no part of the stream, with every key that is known by now.
    pub fn check_alone(
        &self,
        origin: Origin,
        protocol: &'static Protocol,
        packet: Packet,
    ) -> Inspected {
        self.finish_alone(Inspected::parse(origin, protocol, packet))
    }

    /// The same for each packet of a datagram, which may hold several.
    pub fn check_each_alone(
        &self,
        origin: Origin,
        protocol: &'static Protocol,
        datagram: Packet,
        mut take: impl FnMut(Inspected),
    ) {
        Inspected::parse_each(origin, protocol, datagram, |it| take(self.finish_alone(it)));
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

    /// The caps that it has come up against.
    pub fn reached(&self) -> impl Iterator<Item = Limit> {
        self.0.reached()
    }
}
