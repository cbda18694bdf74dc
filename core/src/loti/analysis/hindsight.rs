//! What later packets add to earlier ones, for a front end that shows a packet more than once.

use std::net::SocketAddr;

use foldhash::HashMap;

use super::discovery::Discovery;
use super::health::Incident;
use super::outcome::{Cause, Outcome};
use crate::base::finding::{Finding, Verdict};
use crate::base::ids::{Digest, NodeId};
use crate::base::origin::Origin;
use crate::base::protocol::Inspected;
use crate::base::text::{Count, Date};
use crate::loti::dissect::{Checked, Heading, Loti};
use crate::loti::evidence::{Dated, Evidence, Sound};
use crate::loti::proof::ProofBuf;

/// It grows with the capture, as such a front end's own list of frames does.
#[derive(Default)]
pub struct Hindsight {
    /// By the frame of a request, that of its first response.
    responses: HashMap<u64, u64>,
    /// For each event, its first sound response on each clock.
    claims: HashMap<Digest, Vec<(Origin, Dated)>>,
    endings: HashMap<u32, (Outcome, Option<Cause>)>,
    /// Who spoke from each address, and from which frame on.
    speakers: HashMap<SocketAddr, Vec<(Option<u64>, NodeId)>>,
}

impl Hindsight {
    pub fn note(&mut self, packet: &Inspected) {
        let Some(checked) = Checked::of(packet) else { return };
        if let Some((request, response)) = checked.links.request_in.zip(packet.origin.frame) {
            self.responses.entry(request).or_insert(response);
        }
        let sender = Heading::sender_of(&packet.packet.payload);
        if let Some((flow, sender)) = packet.packet.flow().zip(sender) {
            let speakers = self.speakers.entry(flow.src).or_default();
            if speakers
                .last()
                .is_none_or(|(since, last)| *last != sender && *since < packet.origin.frame)
            {
                speakers.push((packet.origin.frame, sender));
            }
        }
        if !checked.report.chains.is_empty()
            && let Some(claim) = valid_claim(&checked.view(&packet.packet.payload))
        {
            let claims = self.claims.entry(claim.event.1).or_default();
            if claims.iter().all(|(_, other)| other.bounds.clock != claim.bounds.clock) {
                claims.push((packet.origin, claim));
            }
        }
    }

    pub fn is_first_from_its_source(&self, packet: &Inspected) -> bool {
        let first = packet.packet.flow().and_then(|flow| self.speakers.get(&flow.src)?.first());
        first.is_some_and(|(since, _)| *since == packet.origin.frame)
    }

    pub fn note_ending(&mut self, Discovery { number, ending, .. }: &Discovery) {
        self.endings.insert(*number, (ending.outcome, ending.stop.map(|stop| stop.cause)));
    }

    pub fn add_to(&self, packet: &mut Inspected) {
        let frame = packet.origin.frame;
        let receiver = packet.packet.flow().map(|flow| {
            let speakers = self.speakers.get(&flow.dst).map_or(&[][..], Vec::as_slice);
            let latest = speakers.partition_point(|(since, _)| *since <= frame).saturating_sub(1);
            (flow.dst, speakers.get(latest).map(|(_, node)| *node))
        });
        if let Some(Checked { links, .. }) = Checked::of_mut(packet) {
            links.response_in =
                links.response_in.or(frame.and_then(|it| self.responses.get(&it)).copied());
            let ending = links.discovery.and_then(|number| self.endings.get(&number));
            links.ending = ending.map(|(outcome, cause)| (outcome.name(), cause.map(Cause::name)));
            links.receiver = receiver;
        }
    }

    /// The response as a proof file, if it is the first of its event that nothing refutes.
    /// `is_final` if the whole capture has been read.
    pub fn export(&self, packet: &Inspected, evidence: &Evidence, is_final: bool) -> Option<Sound> {
        let loti = Loti::of(packet)?;
        let claim = valid_claim(&loti)?;
        let claims = self.claims.get(&claim.event.1)?;
        let earlier = &claims[..claims.iter().position(|(origin, _)| *origin == packet.origin)?];
        let objection = |it: &Dated| {
            if is_final { evidence.objection(it) } else { evidence.distrust(it.bounds.clock) }
        };
        if earlier.iter().any(|(_, earlier)| objection(earlier).is_none()) {
            return None;
        }
        let clock = claim.bounds.clock;
        let file = ProofBuf::bounds(clock, loti.parsed.chains().next()?.to_buf()).encode();
        if is_final {
            evidence.unrefuted(&file).ok()
        } else {
            evidence.unrefuted_so_far(&file, clock)
        }
    }
}

fn valid_claim(loti: &Loti) -> Option<Dated> {
    let datagram = loti.parsed.datagram().filter(|_| loti.report.verdict == Verdict::Valid)?;
    Dated::of(datagram.chain()?, datagram.sender)
}

impl Incident {
    /// For the packet at which it began.
    pub fn finding(&self) -> Finding {
        let place = self.address.map(|it| it.to_string()).or(self.node.map(|it| it.to_string()));
        let end =
            self.until.map_or("still open".into(), |time| format!("until {}", Date::millis(time)));
        let lost = Count(self.queries_lost, "query");
        let message = format!(
            "Incident at {}, {end}, {lost} lost: {} {}",
            place.unwrap_or_default(),
            self.message(),
            self.fix()
        );
        Finding::new(self.cause, message)
    }
}
