//! What takes more than one datagram to see: an ordered fold over sightings, with capped state.
//! Both front ends feed the same fold.

mod census;
mod discovery;
mod gossip;
mod outcome;
mod repeats;
mod sighting;
mod witness;

pub use census::{Census, LinkCensus, NodeCensus, Samples};
pub use discovery::{Discovery, Hop, Reply};
pub use outcome::{Cause, Ending, Outcome, Stop};
pub use sighting::{IcmpError, Origin, Sighting};
pub use witness::Corroboration;

use std::net::IpAddr;

use crate::dissect::{Links, Parsed};
use crate::limits::Limit;
use crate::verify::Verdict;
use crate::wire::{Kind, Message, Reference};

pub struct Analysis {
    repeats: repeats::Repeats,
    gossip: gossip::Gossip,
    witness: witness::Witness,
    discoveries: discovery::Discoveries,
}

impl Analysis {
    /// With several inputs it waits longer for a discovery's end, since their clocks may differ.
    pub fn new(inputs: usize) -> Self {
        let (repeats, gossip, witness) = Default::default();
        Self { repeats, gossip, witness, discoveries: discovery::Discoveries::new(inputs > 1) }
    }

    /// Takes the next datagram or proof, and gives what the earlier ones add to it.
    pub fn see(&mut self, seen: &Sighting) -> Links {
        let mut links = Links::default();
        self.reach(seen.origin);
        if let Parsed::Proof(_) = seen.parsed {
            self.witness.proof(seen, &mut links);
            return links;
        }
        self.discoveries.close_due(seen.origin.time, &self.gossip);
        let (key, repeated) = self.repeats.check(seen);
        links.repeat = repeated.is_some();
        let datagram =
            seen.parsed.datagram().filter(|_| seen.report.verdict != Verdict::Incomplete);
        self.gossip.see(seen, datagram, &mut links);
        match datagram.map(|datagram| (datagram.sender, &datagram.message)) {
            Some((sender, Message::Notification(tick)))
                if self.gossip.is_at_home(sender, seen.flow) =>
            {
                self.witness.announcement(
                    seen.origin,
                    Reference { creator: sender, hash: tick.last_hash },
                    &mut links,
                );
            }
            Some((_, Message::Response(_))) => self.witness.chains(seen, &mut links),
            _ => {}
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
    pub fn corroboration(&self, record: Reference) -> Option<&Corroboration> {
        self.witness.corroboration(record)
    }

    pub fn reached(&self) -> impl Iterator<Item = Limit> + use<> {
        let own = [self.repeats.reached(), self.discoveries.reached];
        own.into_iter().chain(self.gossip.reached()).chain(self.witness.reached()).flatten()
    }
}
