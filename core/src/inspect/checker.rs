//! The pure step.

use std::sync::Arc;

use super::inspected::Inspected;
use super::protocols::{Memories, Parse};
use super::step::{Recognised, Step};
use crate::base::limits::Limit;
use crate::base::origin::Origin;
use crate::base::packet::Packet;
use crate::base::protocol::{Protocol, Settings};
use crate::loti::rules::{Rules, Unchecked};
use crate::loti::verify::Report;

/// Judges each packet by its own bytes. Any thread may run it, in any order.
#[derive(Clone)]
pub struct Checker(Arc<Rules>);

impl Checker {
    pub(super) fn new(settings: &Settings) -> Self {
        Self(Rules::new(settings).into())
    }

    /// Takes the keys that the packet carries.
    #[inline]
    pub(super) fn learn(&self, packet: &Recognised) {
        if let Some(loti) = packet.loti() {
            self.0.learn(loti);
        }
    }

    /// Checks what the [`Recogniser`](super::Recogniser) gave, for the [`Recorder`](super::Recorder).
    pub fn check(&self, step: Step<Recognised>) -> Step<Inspected> {
        let origin = step.origin;
        step.map(|packet| self.judge(origin, packet, |it| self.0.report(it)))
    }

    /// The same for each of `steps`, which it empties. Records and signatures that they share, as
    /// the responses along a path do, cost less so. The results replace what `checked` held.
    pub fn check_all(&self, steps: &mut Vec<Step<Recognised>>, checked: &mut Vec<Step<Inspected>>) {
        let packets = steps.iter().filter_map(|step| step.recognised()?.loti());
        let mut reports = self.0.report_all(packets).into_iter();
        checked.clear();
        checked.extend(steps.drain(..).map(|step| {
            let origin = step.origin;
            let report = |it: Unchecked| reports.next().unwrap_or_else(|| self.0.report(it));
            step.map(|packet| self.judge(origin, packet, report))
        }));
    }

    #[inline(always)]
    fn judge(
        &self,
        origin: Origin,
        Recognised { protocol, packet, parse, serial }: Recognised,
        report: impl FnOnce(Unchecked) -> Report,
    ) -> Inspected {
        let dissection = parse.into_dissection(|outline| {
            let report = report((&packet, &outline, serial));
            self.0.checked(&packet, outline, report)
        });
        Inspected { origin, protocol, packet, dissection, selected: true }
    }

    /// Judges a packet that is no part of the stream, with every key that is known by now.
    pub fn check_alone(
        &self,
        origin: Origin,
        protocol: &'static Protocol,
        packet: Packet,
    ) -> Inspected {
        let parse = Parse::new(protocol, &packet);
        self.check_parsed(origin, Recognised { protocol, packet, parse, serial: u64::MAX })
    }

    /// The same for each packet of a datagram, which may hold several.
    pub fn check_each_alone(
        &self,
        origin: Origin,
        protocol: &'static Protocol,
        datagram: Packet,
        mut take: impl FnMut(Inspected),
    ) {
        Recognised::each_in(protocol, datagram, |packet, parse| {
            take(
                self.check_parsed(origin, Recognised { protocol, packet, parse, serial: u64::MAX }),
            )
        });
    }

    fn check_parsed(&self, origin: Origin, packet: Recognised) -> Inspected {
        self.learn(&packet);
        let mut inspected = self.judge(origin, packet, |it| self.0.report(it));
        // Even the first packet of a stream may tell who sent it.
        let Inspected { packet, dissection, .. } = &mut inspected;
        Memories::default().record((origin, true), packet, dissection, &mut drop);
        inspected
    }

    /// The caps that it has come up against.
    pub fn reached(&self) -> impl Iterator<Item = Limit> {
        self.0.reached()
    }
}
