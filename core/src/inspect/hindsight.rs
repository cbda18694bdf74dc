//! What later packets add to earlier ones, for a front end that shows a packet more than once.

use std::net::SocketAddr;

use foldhash::HashMap;

use super::inspected::Inspected;
use crate::base::finding::Verdict;
use crate::base::ids::{Digest, NodeId};
use crate::base::origin::Origin;
use crate::loti::dissect::{Heading, Loti, Sequel};
use crate::loti::evidence::{Dated, Evidence, Sound};
use crate::loti::proof::ProofBuf;
use crate::loti::traffic::{Cause, Discovery, Outcome};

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
    /// Takes each packet, in order.
    pub fn note(&mut self, packet: &Inspected) {
        let Some(checked) = packet.dissection.loti() else { return };
        if let Some((request, response)) = checked.context.query.request_in.zip(packet.origin.frame)
        {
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
                claims.reserve_exact(1);
                claims.push((packet.origin, claim));
            }
        }
    }

    /// Whether no earlier packet came from its address.
    pub fn is_first_from_its_source(&self, packet: &Inspected) -> bool {
        let first = packet.packet.flow().and_then(|flow| self.speakers.get(&flow.src)?.first());
        first.is_some_and(|(since, _)| *since == packet.origin.frame)
    }

    /// Takes each discovery that is over.
    pub fn note_ending(&mut self, Discovery { number, ending, .. }: &Discovery) {
        self.endings.insert(*number, (ending.outcome, ending.stop.map(|stop| stop.cause)));
    }

    /// Adds what later packets have shown.
    pub fn add_to(&self, packet: &mut Inspected) {
        let frame = packet.origin.frame;
        let receiver = packet.packet.flow().map(|flow| {
            let speakers = self.speakers.get(&flow.dst).map_or(&[][..], Vec::as_slice);
            let latest = speakers.partition_point(|(since, _)| *since <= frame).saturating_sub(1);
            (flow.dst, speakers.get(latest).map(|(_, node)| *node))
        });
        if let Some(checked) = packet.dissection.loti_mut() {
            let ending = checked.context.query.discovery.and_then(|it| self.endings.get(&it));
            checked.context.sequel = Some(Box::new(Sequel {
                ending: ending.map(|(outcome, cause)| (outcome.name(), cause.map(Cause::name))),
                response_in: frame.and_then(|it| self.responses.get(&it)).copied(),
                receiver,
            }));
        }
    }

    /// The response as a proof file, if it is the first of its event that nothing refutes.
    /// `is_final` if the whole capture has been read.
    pub fn export(&self, packet: &Inspected, evidence: &Evidence, is_final: bool) -> Option<Sound> {
        let loti = packet.loti()?;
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
