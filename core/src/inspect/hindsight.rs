//! What later packets add to earlier ones, for a front end that shows a packet more than once.

use foldhash::HashMap;

use super::incidents::IncidentPlaces;
use super::inspected::Inspected;
use super::speakers::Speakers;
use crate::base::fields::Field;
use crate::base::finding::Verdict;
use crate::base::ids::Digest;
use crate::base::origin::{FrameId, Origin};
use crate::loti::dissect::{Loti, QueryEnd, Sequel};
use crate::loti::evidence::{Dated, Evidence, Sound};
use crate::loti::fields as f;
use crate::loti::proof::ProofBuf;
use crate::loti::traffic::{Discovery, Health};

/// The tables grow with the capture, as the front end's own list of frames does.
#[derive(Default)]
pub struct Hindsight {
    /// For the frame of each request, the frame of its first response.
    responses: HashMap<FrameId, u64>,
    /// For each event, its first sound response on each clock.
    claims: HashMap<Digest, Vec<(Origin, Dated)>>,
    /// For the frame of each request or response, the first frame that passes it on.
    next_hops: HashMap<FrameId, u64>,
    endings: HashMap<u32, QueryEnd>,
    failed: Vec<u32>,
    speakers: Speakers,
    /// Where the incidents are shown.
    pub incidents: IncidentPlaces,
}

/// Orders frames by their input, then by their number.
fn moment(origin: Origin) -> i64 {
    i64::from(origin.input) << 40 | origin.frame.unwrap_or(0) as i64
}

impl Hindsight {
    /// Whether only later packets can give this field its value.
    pub fn is_needed_for(field: &Field) -> bool {
        let late = [
            f::RESPONSE_IN,
            f::RECEIVER_NAME,
            f::END_NAME,
            f::OUTCOME,
            f::CAUSE,
            f::NEXT_HOP_IN,
            f::STOPPED_IN,
            f::INCIDENT,
            f::INCIDENT_BEGAN_IN,
        ];
        late.iter().any(|it| it.name == field.name)
    }

    /// Takes each packet, in order.
    pub fn note(&mut self, packet: &Inspected) {
        let Some(checked) = packet.dissection.loti() else { return };
        if let Some((request, response)) = checked.context.query.request_in.zip(packet.origin.frame)
        {
            let request = FrameId { input: packet.origin.input, frame: request };
            self.responses.entry(request).or_insert(response);
        }
        let previous = checked.context.trail.as_ref().and_then(|it| it.previous_hop_in);
        if let Some((frame, next)) = previous.zip(packet.origin.frame) {
            self.next_hops.entry(FrameId { input: packet.origin.input, frame }).or_insert(next);
        }
        self.speakers.note(packet, moment(packet.origin));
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

    /// Whether no earlier packet came from this packet's source address.
    pub fn is_first_from_its_source(&self, packet: &Inspected) -> bool {
        let first = packet.packet.flow().and_then(|flow| self.speakers.first_moment(flow.src));
        first == Some(moment(packet.origin))
    }

    /// Takes each query that is over.
    pub fn note_ending(&mut self, discovery: &Discovery) {
        let (number, outcome, stop) =
            (discovery.number, discovery.ending.outcome, discovery.ending.stop);
        let (cause, stopped_in) = (stop.map(|it| it.cause.name()), stop.and(discovery.last));
        let ending =
            QueryEnd { outcome: outcome.name(), cause, waited: discovery.latency(), stopped_in };
        self.endings.insert(number, ending);
        self.failed.extend(outcome.is_failure().then_some(number));
    }

    /// Takes the incidents as they stand after all that was read.
    pub fn settle(&mut self, health: &Health) {
        self.failed.sort_unstable();
        self.failed.dedup();
        self.incidents.settle(health, self.failed.iter().copied());
    }

    /// Adds what later packets have shown.
    pub fn add_to(&self, packet: &mut Inspected) {
        let origin = packet.origin;
        let receiver =
            packet.packet.flow().map(|flow| (flow.dst, self.speakers.at(flow.dst, moment(origin))));
        if let Some(checked) = packet.dissection.loti_mut() {
            let discovery = checked.context.query.discovery;
            let ending = discovery.and_then(|it| self.endings.get(&it)).copied();
            let of = |frames: &HashMap<FrameId, u64>| frames.get(&origin.frame_id()?).copied();
            checked.context.sequel = Some(Box::new(Sequel {
                ending,
                response_in: of(&self.responses),
                next_hop_in: of(&self.next_hops),
                stopped_in: ending.and_then(|it| it.stopped_in?.seen_from(origin)),
                incidents: self.incidents.causes_at(origin, discovery),
                receiver,
            }));
        }
    }

    /// The response as a proof file, if it is the first response for its event that nothing refutes.
    /// `is_final` says that the whole capture has been read.
    pub fn export(&self, packet: &Inspected, evidence: &Evidence, is_final: bool) -> Option<Sound> {
        let loti = packet.loti()?;
        let claim = valid_claim(&loti)?;
        let claims = self.claims.get(&claim.event.1)?;
        let earlier = &claims[..claims.iter().position(|(origin, _)| {
            (origin.frame_id(), origin.number) == (packet.origin.frame_id(), packet.origin.number)
        })?];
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
