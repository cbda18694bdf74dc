//! What later packets add to earlier ones, for a front end that shows a packet more than once.

use foldhash::HashMap;

use super::export::Export;
use super::trust::{Claim, Trust};
use crate::base::ids::Digest;
use crate::base::origin::Origin;
use crate::base::protocol::Inspected;
use crate::loti::dissect::Checked;

/// It grows with the capture, as such a front end's own list of frames does.
#[derive(Default)]
pub struct Hindsight {
    /// By the frame of a request, that of its first response.
    responses: HashMap<u64, u64>,
    /// For each event, its first sound response on each clock.
    claims: HashMap<Digest, Vec<(Origin, Claim)>>,
}

impl Hindsight {
    pub fn note(&mut self, packet: &Inspected) {
        let Some(checked) = Checked::of(packet) else { return };
        if let Some((request, response)) = checked.links.request_in.zip(packet.origin.frame) {
            self.responses.entry(request).or_insert(response);
        }
        if !checked.report.chains.is_empty()
            && let Some(Export { claim, .. }) = checked.view(&packet.packet.payload).export(false)
        {
            let claims = self.claims.entry(claim.event).or_default();
            if claims.iter().all(|(_, other)| other.bounds.clock != claim.bounds.clock) {
                claims.push((packet.origin, claim));
            }
        }
    }

    pub fn add_to(&self, packet: &mut Inspected) {
        let response = packet.origin.frame.and_then(|frame| self.responses.get(&frame)).copied();
        if let Some(Checked { links, .. }) = Checked::of_mut(packet) {
            links.response_in = links.response_in.or(response);
        }
    }

    /// The first response that proves the event, which is the one to save.
    pub fn first_proof(&self, event: Digest, trust: &Trust) -> Option<Origin> {
        let mut claims = self.claims.get(&event)?.iter();
        claims.find(|(_, claim)| trust.objection(claim).is_none()).map(|(origin, _)| *origin)
    }
}
