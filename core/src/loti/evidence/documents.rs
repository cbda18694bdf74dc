//! Whether a document is proven by the proof files that came with it.

use loti_proof::{Dated, Wanted};

use super::body::Evidence;
use super::inquiry::Inquiry;
use super::question::{Question, Reason, Refusal};
use super::quorum::Support;
use crate::loti::wire::Timestamp;

/// Judges any number of documents, beside all the evidence.
pub struct Documents<'e>(Inquiry<'e>);

/// A document that is proven.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Dating {
    /// The time that the required number of named clocks support.
    pub existed_by: Timestamp,
    /// The event and its bounds in each proof that holds on a named clock, the earliest first.
    pub dates: Vec<Dated>,
    /// What each named clock says, if the question requires a number of them.
    pub support: Option<Support>,
    /// Each proof that was set aside for a fault of its clock, by its place among the proofs.
    pub set_aside: Vec<(usize, Refusal)>,
}

impl Evidence {
    /// Every proof file must be among the inputs. The question names clocks, and no content.
    pub fn documents<'e>(&'e self, question: &'e Question) -> Documents<'e> {
        let mut inquiry = self.inquire(question);
        inquiry.is_about_content = true;
        Documents(inquiry)
    }
}

/// Whether other named clocks may stand in for a proof that is refused so.
fn is_about_a_clock(reason: Reason) -> bool {
    use Reason::*;
    matches!(
        reason,
        Fork | PossibleFork | BackwardClock | ClocksDisagree | ClockSkew | TooFewClocks
    )
}

impl Documents<'_> {
    /// `forms` are the ways in which an event may hold the document. A sound proof on a clock that was not
    /// named is ignored, and a damaged proof or one for other content fails the document. A refusal comes with
    /// its proof's place.
    pub fn judge(
        &self,
        forms: &[Wanted],
        proofs: &[&[u8]],
    ) -> Result<Dating, (Option<usize>, Refusal)> {
        let (mut dates, mut refusals) = (Vec::new(), Vec::new());
        for (place, proof) in proofs.iter().enumerate() {
            match self.date_in(proof, forms) {
                Ok(dated) => dates.push(dated),
                Err(refusal) => refusals.push((place, refusal)),
            }
        }
        dates.sort_by_key(|it| it.bounds.upper);
        let is_harmless =
            |it: &Refusal| it.reason == Reason::OtherClock || is_about_a_clock(it.reason);
        // A fault comes before a mere doubt, and a proof that is ignored comes last.
        refusals.sort_by_key(|(_, it)| {
            (it.reason == Reason::OtherClock, it.reason.leaves_doubt(), is_harmless(it), it.reason)
        });
        let fault = refusals.iter().position(|(_, it)| dates.is_empty() || !is_harmless(it));
        if let Some((place, refusal)) = fault.map(|at| refusals.swap_remove(at)) {
            return Err((Some(place), refusal));
        }
        let first = dates
            .first()
            .ok_or((None, Refusal::new(Reason::NoEvent, "the document has no proof")))?;
        let support = self.0.support(first.event);
        let existed_by =
            support.as_ref().and_then(|it| it.existed_by).unwrap_or(first.bounds.upper);
        refusals.retain(|(_, it)| it.reason != Reason::OtherClock);
        Ok(Dating { existed_by, dates, support, set_aside: refusals })
    }

    fn date_in(&self, proof: &[u8], forms: &[Wanted]) -> Result<Dated, Refusal> {
        let outcome = self.0.judge(proof);
        let (sound, claim) = match &outcome {
            Ok(proven) => (proven.sound(), proven.claim()),
            Err(refusal) => {
                refusal.nearest.as_ref().map(|it| (&it.0, &it.1)).ok_or_else(|| refusal.clone())?
            }
        };
        let loti_proof::Claim::Dates(dates) = claim else {
            return Err(Refusal::new(Reason::OtherClock, "the file gives no time"));
        };
        // An order proof has two events, and only the document's own gives its time.
        let records = sound.records();
        let holds = |dated: &&Dated| {
            let mut events =
                records.iter().filter(|it| it.tick().is_none() && it.hash.0 == dated.event.1.0);
            events.any(|event| forms.iter().any(|form| form.matches(event.content())))
        };
        let changed = || {
            Refusal::new(
                Reason::OtherContent,
                "the proof is for other content, so the document has changed or is another",
            )
        };
        let dated = *dates.iter().find(holds).ok_or_else(changed)?;
        outcome.map(|_| dated)
    }
}
