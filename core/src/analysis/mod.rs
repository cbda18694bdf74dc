//! What takes more than one datagram to see: an ordered fold over sightings, with capped state.
//! Both front ends feed the same fold.

mod accusations;
mod addresses;
mod announcements;
mod audit;
#[cfg(test)]
mod bench;
mod census;
mod conflicts;
mod discovery;
mod forks;
mod gossip;
mod lineage;
mod outcome;
mod records;
mod repeats;
mod sighting;
mod skew;
mod trust;

pub use accusations::Accusation;
pub use audit::{Answer, Audit, Demand};
pub use census::{Census, LinkCensus, NodeCensus, Samples};
pub use discovery::{Discovery, Hop, Reply};
pub use outcome::{Cause, Ending, Outcome, Stop};
pub use records::Corroboration;
pub use sighting::{IcmpError, Origin, Sighting};
pub use skew::TOLERATED_SKEW;
pub use trust::{Claim, Objection, Trust};

use std::net::IpAddr;

use crate::dissect::{Links, Parsed};
use crate::limits::Limit;
use crate::verify::Verdict;
use crate::wire::{Kind, Reference};

pub struct Analysis {
    repeats: repeats::Repeats,
    gossip: gossip::Gossip,
    records: records::Records,
    discoveries: discovery::Discoveries,
}

impl Analysis {
    /// With several inputs it waits longer for a discovery's end, since their clocks may differ.
    pub fn new(inputs: usize) -> Self {
        let (repeats, gossip, records) = Default::default();
        Self { repeats, gossip, records, discoveries: discovery::Discoveries::new(inputs > 1) }
    }

    /// Takes the next datagram or proof, and gives what the earlier ones add to it.
    pub fn see(&mut self, seen: &Sighting) -> Links {
        let mut links = Links::default();
        self.reach(seen.origin);
        if let Parsed::Proof(_) = seen.parsed {
            self.records.proof(seen, &mut links);
            return links;
        }
        self.discoveries.close_due(seen.origin.time, &self.gossip);
        let (key, repeated) = self.repeats.check(seen);
        links.repeat = repeated.is_some();
        let datagram =
            seen.parsed.datagram().filter(|_| seen.report.verdict != Verdict::Incomplete);
        self.gossip.see(seen, datagram, &mut links);
        if let Some(datagram) = datagram {
            let receiver = seen.flow.and_then(|flow| self.gossip.sender(flow.dst)?.node);
            self.records.datagram(seen, datagram, receiver, &mut links);
        }
        if let Some(Kind::Request | Kind::Response) = Kind::of(seen.bytes) {
            self.discoveries.see(seen, datagram, repeated.flatten(), &self.gossip, &mut links);
        }
        if !links.repeat {
            self.repeats.remember(key, seen.origin, links.discovery);
        }
        links
    }

    /// `quoted` is the start of the payload that the error is about.
    pub fn icmp_error(&mut self, origin: Origin, error: IcmpError, quoted: &[u8]) {
        self.reach(origin);
        self.discoveries.icmp_error(origin, error, quoted);
    }

    /// IP fragments were seen whose first, with the ports, was not.
    pub fn stray_fragments(&mut self, origin: Origin, src: IpAddr, dst: IpAddr) {
        self.discoveries
            .unreadable_reply(origin, |flow| (flow.dst.ip(), flow.src.ip()) == (src, dst));
    }

    /// An input has a frame at this time, of whatever protocol.
    pub fn reach(&mut self, origin: Origin) {
        self.gossip.reach(origin);
    }

    /// The next discovery that is over. They come in the order in which they began.
    pub fn next_ended(&mut self) -> Option<Discovery> {
        self.discoveries.next_ended()
    }

    /// Ends every discovery.
    pub fn finish(&mut self) {
        self.discoveries.close_all(&self.gossip);
    }

    /// A discovery that is not over, as it would stand if the input ended here.
    pub fn preview(&self, number: u32) -> Option<(&Discovery, Ending)> {
        self.discoveries
            .get(number)
            .map(|discovery| (discovery, outcome::judge(discovery, &self.gossip)))
    }

    /// What the captures showed of a record of a proof file.
    pub fn corroboration(&self, record: Reference) -> Option<Corroboration> {
        self.records.corroboration(record)
    }

    /// Those that nothing has refuted so far, each with whether [`Self::see`] gave it out.
    pub fn accusations(&self) -> Vec<(&Accusation, bool)> {
        self.records.accusations()
    }

    /// What can still be relied on.
    pub fn trust(&self) -> Trust<'_> {
        Trust::new(&self.records)
    }

    pub fn reached(&self) -> impl Iterator<Item = Limit> + use<> {
        let own = [self.repeats.reached(), self.discoveries.reached];
        own.into_iter().chain(self.gossip.reached()).flatten().chain(self.records.reached())
    }
}
