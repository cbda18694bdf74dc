//! The packets that each incident is shown on: where it began, and where it was revealed.

use std::net::SocketAddr;

use foldhash::HashMap;

use super::inspected::Inspected;
use super::recorder::Observation;
use crate::base::finding::Code;
use crate::base::ids::NodeId;
use crate::base::origin::{FrameId, Origin};
use crate::base::time::Timestamp;
use crate::loti::traffic::{Conclusion, Health, Incident};

/// If an early sign and an incident begin further apart than this, they are separate incidents.
const SAME_BEGINNING: u64 = 60 * Timestamp::SECOND as u64;

/// A frame, and a packet's number in it.
type Spot = (Option<FrameId>, u32);
/// What stays the same from an incident's first sign to its end.
type Matter = (Code, Result<SocketAddr, Option<NodeId>>);

fn spot(origin: Origin) -> Spot {
    (origin.frame_id(), origin.number)
}

fn matter(incident: &Incident) -> Matter {
    // For `queries-failing`, the node that is named changes from one failure to the next.
    let address = incident.address.filter(|_| incident.cause != Code::QueriesFailing);
    (
        incident.cause,
        address.ok_or(incident.node.filter(|_| incident.cause != Code::QueriesFailing)),
    )
}

/// Where the incidents of one capture are shown.
#[derive(Default)]
pub struct IncidentPlaces {
    /// The incidents that wait for a packet to be shown on.
    fresh: Vec<Incident>,
    /// The incidents that were reported early and have not opened yet, with the time at which each began.
    likely: HashMap<Matter, Timestamp>,
    /// The incidents as they stood when they were revealed.
    revealed: HashMap<Spot, Vec<Incident>>,
    /// The incidents as they stand after all that was read; `None` during the first pass.
    settled: Option<Settled>,
}

#[derive(Default)]
struct Settled {
    began: HashMap<Spot, Vec<Incident>>,
    revealed: HashMap<Spot, Vec<Incident>>,
    /// For the number of each lost query, the cause and the beginning of the incident that lost it.
    behind: HashMap<u32, (Code, Origin)>,
}

impl IncidentPlaces {
    /// Takes all that one recorder observes, in order.
    pub fn note(&mut self, observation: &Observation) {
        match observation {
            Observation::Packet(packet) => self.note_packet(packet),
            Observation::Conclusion(conclusion) => self.note_conclusion(conclusion),
            _ => {}
        }
    }

    /// Takes one packet that the recorder has observed.
    pub fn note_packet(&mut self, packet: &Inspected) {
        self.settled = None;
        if !self.fresh.is_empty() && packet.dissection.loti().is_some() {
            self.revealed.insert(spot(packet.origin), std::mem::take(&mut self.fresh));
        }
    }

    /// Takes one conclusion that the recorder has observed.
    pub fn note_conclusion(&mut self, conclusion: &Conclusion) {
        let (incident, told) = match conclusion {
            Conclusion::LikelyIncident(it) => (it, self.likely.insert(matter(it), it.since)),
            Conclusion::Incident(it) if it.until.is_none() => (it, self.likely.remove(&matter(it))),
            _ => return,
        };
        if told.is_none_or(|since| since.0.abs_diff(incident.since.0) > SAME_BEGINNING) {
            self.fresh.push(Incident::clone(incident));
        }
    }

    /// Takes the incidents as they stand now. An incident that later frames have explained away is no longer shown.
    pub(super) fn settle(&mut self, health: &Health, failed: impl Iterator<Item = u32>) {
        let mut settled = Settled::default();
        let mut by_matter = HashMap::<_, Vec<_>>::default();
        for incident in health.incidents() {
            settled.began.entry(spot(incident.began)).or_default().push(incident.clone());
            by_matter.entry(matter(incident)).or_default().push(incident);
        }
        for (at, told) in
            self.revealed.iter().flat_map(|(at, all)| all.iter().map(move |it| (at, it)))
        {
            let alike = by_matter.get(&matter(told)).into_iter().flatten();
            let alike = alike.filter(|it| {
                it.began.frame_id() <= at.0 && it.until.is_none_or(|until| until >= told.since)
            });
            let nearest = alike.min_by_key(|it| it.since.since(told.since).unsigned_abs());
            if let Some(incident) = nearest.filter(|it| spot(it.began) != *at) {
                settled.revealed.entry(*at).or_default().push(Incident::clone(incident));
            }
        }
        let behind =
            |number| Some((number, health.incident_behind(number).map(|it| (it.cause, it.began))?));
        settled.behind = failed.filter_map(behind).collect();
        self.settled = Some(settled);
    }

    /// Each incident is counted at one packet: where it began or, in a first pass, where it was revealed.
    pub fn counted_at(&self, origin: Origin) -> &[Incident] {
        let places = self.settled.as_ref().map_or(&self.revealed, |it| &it.began);
        places.get(&spot(origin)).map_or(&[], Vec::as_slice)
    }

    /// The incidents that began at this packet, or that it reveals.
    pub fn raised_at(&self, origin: Origin) -> impl Iterator<Item = &Incident> {
        let revealed = self.settled.as_ref().and_then(|it| it.revealed.get(&spot(origin)));
        self.counted_at(origin).iter().chain(revealed.into_iter().flatten())
    }

    /// The cause and the first frame of each incident that is raised at this packet, or that lost this query.
    pub(super) fn causes_at(
        &self,
        origin: Origin,
        discovery: Option<u32>,
    ) -> Vec<(Code, Option<u64>)> {
        let behind =
            self.settled.as_ref().zip(discovery).and_then(|(it, number)| it.behind.get(&number));
        let all = self.raised_at(origin).map(|it| (it.cause, it.began)).chain(behind.copied());
        let mut causes: Vec<_> = all
            .map(|(cause, began)| (cause, began.frame_id().and_then(|it| it.seen_from(origin))))
            .collect();
        causes.sort_unstable();
        causes.dedup();
        causes
    }
}
