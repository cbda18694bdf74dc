//! What takes more than one datagram to see: each is compared with those before it, in
//! capped tables.

mod beat;
#[cfg(test)]
pub(crate) mod bench;
mod condition;
mod discoveries;
mod discovery;
mod gossip;
mod health;
mod hindsight;
mod judge;
mod mistakes;
mod outcome;
mod repeats;
mod sighting;
mod statistics;

pub use condition::Condition;
pub use discovery::{Discovery, Hop, Reply};
pub use health::{CAUSES, Health, Incident, Vitals};
pub use hindsight::Hindsight;
pub use loti_proof::TOLERATED_SKEW;
pub use mistakes::{Recurrences, Tally};
pub use outcome::{Cause, Ending, Outcome, Stop};
pub use sighting::Sighting;
pub use statistics::{LinkStatistics, NodeStatistics, Samples, Statistics};

use std::any::Any;

use crate::base::flow::{Ends, Flow, Hosts};
use crate::base::limits::{self, Limit};
use crate::base::origin::Origin;
use crate::base::protocol::{Conclusion, Inspected, Memory, Notice, Settings};
use crate::base::unread::Unread;
use crate::loti::bundle::Statement;
use crate::loti::dissect::{Checked, Links, Parsed};
use crate::loti::evidence::{Accusation, Evidence, Intake};
use crate::loti::verify::{Code, Verdict};
use crate::loti::wire::layout::UNFRAGMENTED;
use crate::loti::wire::{Datagram, Kind, Message, Reference, usual};

#[derive(Clone)]
pub struct Analysis {
    repeats: repeats::Repeats,
    gossip: gossip::Gossip,
    pub(crate) evidence: Evidence,
    discoveries: discoveries::Discoveries,
    several_inputs: bool,
    health: Option<Health>,
}

impl Analysis {
    pub fn new(
        Settings { several_clocks, incidents, room, input_names, keys, .. }: &Settings,
    ) -> Self {
        Self {
            repeats: Default::default(),
            gossip: Default::default(),
            evidence: Evidence::new(*room, input_names, keys),
            discoveries: discoveries::Discoveries::new(*several_clocks),
            health: incidents.then(Health::default),
            several_inputs: *several_clocks,
        }
    }

    /// Takes the next datagram or proof, and adds to it what the earlier ones tell.
    fn see(&mut self, seen: &Sighting, links: &mut Links) {
        self.gossip.reach(seen.origin);
        if !matches!(seen.parsed, Parsed::Datagram(_)) {
            // A fork is no fault of a lone file that is the evidence of it.
            let claim = || seen.parsed.bundle()?.claim;
            let is_expected =
                !self.several_inputs && matches!(claim(), Some((Statement::Fork(_), _)));
            let intake = Intake { selected: seen.selected && !is_expected, ..seen.intake() };
            self.evidence.take_file(&intake, links);
            links.findings.retain(|finding| !(is_expected && finding.code == Code::Fork));
            links.provisional = links.provisional.min(links.findings.len());
            return;
        }
        let is_query = matches!(Kind::of(seen.bytes), Some(Kind::Request | Kind::Response));
        if is_query {
            self.discoveries.close_due(seen.origin.time, &self.gossip);
        }
        let repeated = self.repeats.check(seen);
        links.repeat = repeated.is_some();
        let datagram =
            seen.parsed.datagram().filter(|_| seen.report.verdict != Verdict::Incomplete);
        self.gossip.see(seen, datagram, links);
        let mut accused = Vec::new();
        if let Some(datagram) = datagram {
            accused = match datagram.chain() {
                Some(chain) => chain.labelled(|records| {
                    links.findings.extend(mistakes::wrong_unit(seen, records));
                    self.evidence.take_response(&seen.intake(), datagram.sender, records, links)
                }),
                None => self.evidence.take_gossip(&seen.intake(), datagram, links),
            };
        } else if let Some(cut) = seen.report.findings.iter().find(|it| it.code == Code::Incomplete)
            && !matches!(Kind::of(seen.bytes), Some(Kind::Notification | Kind::Request))
        {
            self.evidence.note_unread_at(seen.origin, &cut.message);
        }
        if is_query {
            self.discoveries.see(seen, datagram, repeated.flatten(), &self.gossip, links);
        }
        if !links.repeat {
            self.repeats.remember(seen, links.discovery);
            if let Some(health) = &mut self.health {
                health.see(seen, datagram, links, &accused);
            }
        }
    }

    fn tell_ended(&mut self, tell: &mut dyn FnMut(Conclusion)) {
        while let Some(discovery) = self.discoveries.next_ended() {
            self.health.iter_mut().for_each(|health| health.discovery(&discovery));
            if discovery.selected {
                let origin = discovery.began();
                let finding = discovery.finding();
                tell(Conclusion::Story(discovery));
                finding.into_iter().for_each(|finding| {
                    tell(Conclusion::Finding { origin, finding, was_told: false })
                });
            }
        }
        while let Some(incident) = self.health.as_mut().and_then(Health::news) {
            tell(Conclusion::Story(Box::new(incident)));
        }
    }

    /// `None` if incidents were not asked for.
    pub fn health(&self) -> Option<&Health> {
        self.health.as_ref()
    }
}

impl Memory for Analysis {
    fn record(&mut self, inspected: &mut Inspected, tell: &mut dyn FnMut(Conclusion)) {
        let Inspected { origin, selected, ref packet, ref mut dissection, .. } = *inspected;
        let Some(Checked { report, links, is_file, repeat_key }) =
            <dyn Any>::downcast_mut(&mut **dissection)
        else {
            return;
        };
        let flow = packet.carrier.as_flow();
        let seen = Sighting {
            origin,
            flow,
            ends: flow.map(Ends::from),
            repeat_key: *repeat_key,
            tunnels: packet.tunnels,
            is_large: packet.fragments > 0 || packet.length() > UNFRAGMENTED,
            bytes: &packet.payload,
            parsed: &Parsed::new(&packet.payload, *is_file),
            report,
            selected,
        };
        self.see(&seen, links);
        self.tell_ended(tell);
    }

    fn prefetch(&self, inspected: &Inspected) {
        let packet = &inspected.packet;
        Checked::of(inspected).inspect(|checked| self.repeats.prefetch(checked.repeat_key));
        if let Some(Datagram { sender, message: Message::Notification(tick), .. }) =
            usual::notification(&packet.payload)
        {
            let name = Reference { creator: sender, hash: tick.last_hash };
            self.evidence.prefetch(name);
        }
    }

    fn notice(&mut self, origin: Origin, notice: &Notice, tell: &mut dyn FnMut(Conclusion)) {
        if let Notice::Unread(unread) = notice
            && unread.leaves_doubt()
        {
            self.evidence
                .note_unread_at(origin, std::fmt::from_fn(|f| f.write_str(&unread.explain())));
        }
        match notice {
            Notice::Icmp(error, quoted) => self.discoveries.icmp_error(origin, *error, quoted),
            Notice::Unread(Unread::Headless { hosts: Hosts { src, dst }, .. }) => {
                let answers = |request: Flow| request.dst.ip() == *src && request.src.ip() == *dst;
                self.discoveries.unreadable_reply(origin, answers);
            }
            // A damaged datagram may still hold sound records.
            Notice::Limit(limits::ENDPOINTS) => return self.evidence.note_limit(limits::ENDPOINTS),
            Notice::Unread(_) | Notice::Limit(_) => return,
            Notice::Time | Notice::End => {}
        }
        self.gossip.reach(origin);
        if let Notice::Time | Notice::End = notice {
            self.discoveries.close_due(origin.time, &self.gossip);
            self.health
                .iter_mut()
                .for_each(|health| health.time(origin, matches!(notice, Notice::End)));
            self.tell_ended(tell);
        }
    }

    fn finish(&mut self, tell: &mut dyn FnMut(Conclusion)) {
        self.discoveries.close_all(&self.gossip);
        self.tell_ended(tell);
        let verdicts = self.evidence.verdicts();
        if let Some(health) = &mut self.health {
            health.keep_only(verdicts.standing.iter().map(|(it, _)| it));
        }
        for Accusation { origin, finding, .. } in
            verdicts.withdrawn.into_iter().filter(|it| it.selected)
        {
            tell(Conclusion::Withdrawn { origin, finding });
        }
        for (Accusation { origin, finding, selected, .. }, was_told) in verdicts.standing {
            if selected {
                tell(Conclusion::Finding { origin, finding, was_told });
            }
        }
    }

    fn reached(&self) -> Vec<Limit> {
        let own = [self.repeats.reached(), self.discoveries.reached];
        own.into_iter()
            .chain(self.gossip.reached())
            .flatten()
            .chain(self.evidence.limits())
            .chain(self.health.iter().flat_map(Health::reached))
            .collect()
    }
}
