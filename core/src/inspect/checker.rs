//! The pure step.

use std::sync::Arc;

use super::protocols::{PROTOCOLS, index_of};
use super::step::{Recognised, Step, StepContent};
use crate::base::limits::Limit;
use crate::base::origin::Origin;
use crate::base::packet::Packet;
use crate::base::protocol::{Inspected, Protocol, Rules, Settings};

/// Judges each packet by its own bytes. Any thread may run it, in any order.
#[derive(Clone)]
pub struct Checker(Arc<[Box<dyn Rules>]>);

impl Checker {
    pub(super) fn new(settings: &Settings) -> Self {
        Self(PROTOCOLS.iter().map(|protocol| (protocol.rules)(settings)).collect())
    }

    pub(super) fn rules(&self, protocol: &Protocol) -> &dyn Rules {
        &*self.0[index_of(protocol)]
    }

    /// Checks what the [`Recogniser`](super::Recogniser) gave, for the [`Recorder`](super::Recorder).
    pub fn check(&self, step: Step<Recognised>) -> Step<Inspected> {
        let origin = step.origin;
        step.map(|recognised| self.judge(origin, recognised))
    }

    /// The same for each of `steps`, which it empties. Records and signatures that they share, as
    /// the responses along a path do, cost less so. The results replace what `checked` held.
    pub fn check_all(&self, steps: &mut Vec<Step<Recognised>>, checked: &mut Vec<Step<Inspected>>) {
        self.check_next(|| steps, checked);
    }

    /// The same, but `checked` lets go of its bytes before `fill` reads more.
    #[doc(hidden)]
    pub fn check_next<'s>(
        &self,
        fill: impl FnOnce() -> &'s mut Vec<Step<Recognised>>,
        checked: &mut Vec<Step<Inspected>>,
    ) {
        let mut spent: Vec<_> = PROTOCOLS.iter().map(|_| Vec::new()).collect();
        // Nearly all packets are of the first protocol.
        spent[0].reserve(checked.len());
        for step in checked.drain(..) {
            if let StepContent::Packet(packet) = step.content {
                spent[index_of(packet.protocol)].push(packet.dissection);
            }
        }
        let steps = fill();
        let mut packets: Vec<_> = PROTOCOLS.iter().map(|_| Vec::new()).collect();
        packets[0].reserve(steps.len());
        for it in steps.iter().filter_map(Step::recognised) {
            packets[index_of(it.protocol)].push((&it.packet, it.serial));
        }
        let all = self.0.iter().zip(packets).zip(spent);
        let mut dissections: Vec<_> = all
            .map(|((rules, packets), spent)| rules.check_all(&packets, spent).into_iter())
            .collect();
        checked.extend(steps.drain(..).map(|step| {
            let origin = step.origin;
            step.map(|Recognised { protocol, packet, .. }| {
                let dissection = dissections[index_of(protocol)].next();
                let dissection = dissection.expect("check_all gives one for each packet");
                Inspected { origin, protocol, packet, dissection, selected: true }
            })
        }));
    }

    fn judge(
        &self,
        origin: Origin,
        Recognised { protocol, packet, serial }: Recognised,
    ) -> Inspected {
        let dissection = self.rules(protocol).check(&packet, serial);
        Inspected { origin, protocol, packet, dissection, selected: true }
    }

    /// Judges a packet that is no part of the stream, with every key that is known by now.
    pub fn check_alone(
        &self,
        origin: Origin,
        protocol: &'static Protocol,
        packet: Packet,
    ) -> Inspected {
        let rules = self.rules(protocol);
        rules.learn(&packet, u64::MAX);
        let mut inspected = self.judge(origin, Recognised { protocol, packet, serial: u64::MAX });
        if protocol.streaming.is_some()
            && let Some(mut memory) = rules.memory()
        {
            // Even a first packet may tell who sent it.
            memory.record(&mut inspected, &mut drop);
        }
        inspected
    }

    /// The caps that it has come up against.
    pub fn reached(&self) -> impl Iterator<Item = Limit> {
        self.0.iter().flat_map(|rules| rules.reached())
    }
}
