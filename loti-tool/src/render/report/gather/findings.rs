//! The first few findings of each code, and the queries that the page shows.

use std::collections::{BTreeMap, BTreeSet};

use loti_core::inspect::{Flow, Origin};
use loti_core::traffic::{Discovery, Ending, Outcome};
use loti_core::verify::{Code, Finding};
use loti_core::wire::{Digest, NodeId};

use super::limits::{DISCOVERIES_PER_OUTCOME, FINDINGS_PER_CODE, MOST_COUNTED, MOST_KEPT};

/// The packet that a finding is about.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub origin: Origin,
    pub flow: Option<Flow>,
    pub sender: Option<NodeId>,
    pub discovery: Option<u32>,
}

/// What one line says of a query that failed.
pub struct FailedQuery {
    pub number: u32,
    pub began: Origin,
    pub asker: NodeId,
    pub event: Digest,
    pub ending: Ending,
}

#[derive(Default)]
pub struct KeptFindings {
    pub failed: Vec<FailedQuery>,
    /// For each code: how many there were, and the first few.
    pub by_code: BTreeMap<Code, (u64, Vec<(Place, String)>)>,
    pub discoveries: BTreeMap<u32, Discovery>,
    /// The queries that a kept finding links to.
    linked: BTreeSet<u32>,
    /// Packets about which a finding may still come.
    suspects: BTreeMap<(u32, Option<u64>, u32), Place>,
    /// The start of the query that ended last, whose finding comes next.
    just_ended: Option<Place>,
}

fn key(origin: Origin) -> (u32, Option<u64>, u32) {
    (origin.input, origin.frame, origin.number)
}

impl KeptFindings {
    /// A finding about this packet may come at the end of the inputs.
    pub fn suspect(&mut self, place: Place) {
        if self.suspects.len() < MOST_COUNTED {
            self.suspects.insert(key(place.origin), place);
            self.linked.extend(place.discovery.filter(|_| self.suspects.len() < MOST_KEPT / 4));
        }
    }

    pub fn add(&mut self, place: Place, finding: &Finding) {
        let (count, first) = self.by_code.entry(finding.code).or_default();
        *count += 1;
        if first.len() < FINDINGS_PER_CODE {
            first.push((place, finding.message.clone()));
            self.linked.extend(place.discovery);
        }
    }

    pub fn add_late(&mut self, origin: Origin, finding: &Finding) {
        let place = match finding.code {
            Code::Unanswered => self.just_ended,
            _ => self.suspects.get(&key(origin)).copied(),
        };
        self.add(place.unwrap_or(Place { origin, ..Place::default() }), finding);
    }

    pub fn withdraw(&mut self, finding: &Finding) {
        if let Some((count, first)) = self.by_code.get_mut(&finding.code) {
            first.retain(|(_, message)| *message != finding.message);
            *count = count.saturating_sub(1);
        }
        self.by_code.retain(|_, (count, _)| *count > 0);
    }

    /// `rank` counts the queries with this outcome, up to this query.
    pub fn add_discovery(&mut self, discovery: &Discovery, rank: u64) {
        let number = discovery.number;
        let (ending, began) = (discovery.ending, discovery.began());
        if ending.outcome.is_failure() && self.failed.len() < MOST_COUNTED {
            self.failed.push(FailedQuery {
                number,
                began,
                asker: discovery.originator,
                event: discovery.event,
                ending,
            });
        }
        let most = match discovery.ending.outcome {
            Outcome::Unanswered => FINDINGS_PER_CODE,
            _ => DISCOVERIES_PER_OUTCOME,
        };
        if rank <= most as u64 || self.linked.contains(&number) {
            self.discoveries.insert(number, discovery.clone());
        }
        self.just_ended = discovery.hops.first().map(|hop| Place {
            origin: discovery.began(),
            flow: hop.flow,
            sender: hop.from,
            discovery: Some(number),
        });
    }
}
