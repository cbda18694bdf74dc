//! Whether a document is proven by the proof files that came with it.

use loti_proof::{Dated, Sound, Wanted};

use super::body::Evidence;
use super::inquiry::Inquiry;
use super::question::{Claims, Question, Reason, Refusal};
use super::quorum::{holds, too_few};
use super::support::Support;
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
    /// Takes a document's proof file. A file that is no proof fails its own document, and says nothing about the others.
    pub fn add_proof(&mut self, name: &str, file: &[u8]) {
        if crate::loti::proof::parse(file).is_ok() {
            self.add(name, file);
        }
    }

    /// Every proof file must be among the inputs. The question names clocks, and no content.
    pub fn documents<'e>(&'e self, question: &'e Question) -> Documents<'e> {
        let mut inquiry = self.inquire(question);
        inquiry.is_about_content = true;
        Documents(inquiry)
    }
}

/// Whether other named clocks may stand in for a proof that is refused for this reason.
fn is_about_a_clock(reason: Reason) -> bool {
    use Reason::*;
    matches!(
        reason,
        Fork | PossibleFork | BackwardClock | ClocksDisagree | ClockSkew | TooFewClocks
    )
}

fn holds_any(sound: &Sound, forms: &[Wanted]) -> bool {
    let mut events = sound.records().into_iter().filter(|it| it.tick().is_none());
    events.any(|event| forms.iter().any(|it| it.matches(event.content())))
}

impl Documents<'_> {
    /// `forms` are the ways in which an event may hold the document. A sound proof on a clock that was
    /// not named is ignored. A damaged proof, or a proof of other content, fails the document. A refusal
    /// comes with the index of its proof.
    pub fn judge(
        &self,
        forms: &[Wanted],
        proofs: &[&[u8]],
    ) -> Result<Dating, (Option<usize>, Refusal)> {
        let (mut dates, mut refusals) = (Vec::<Dated>::new(), Vec::new());
        for (place, proof) in proofs.iter().enumerate() {
            match self.date_in(proof, forms) {
                Ok(found) => dates.extend(found),
                Err(refusal) => refusals.push((place, refusal)),
            }
        }
        dates.sort_by_key(|it| it.bounds.upper);
        let is_harmless = |it: &Refusal| match it.reason {
            Reason::ClocksDisagree => self.0.question.required > 0,
            reason => reason == Reason::OtherClock || is_about_a_clock(reason),
        };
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
        // The proofs of other documents may show a dissent, but the agreeing clocks must be in this
        // document's own proofs.
        let required = self.0.question.required;
        let mut own = Support::count(dates.iter().map(|it| it.bounds).collect(), required);
        let existed_by = own.existed_by.ok_or((None, too_few(own.agreeing.len(), required)))?;
        let support = self.0.support(first.event).map(|all| {
            own.dissenting = all.dissenting;
            own
        });
        refusals.retain(|(_, it)| it.reason != Reason::OtherClock);
        Ok(Dating { existed_by, dates, support, set_aside: refusals })
    }

    /// The document's bounds in this proof: on one clock or, where several are required, on each that counts.
    fn date_in(&self, proof: &[u8], forms: &[Wanted]) -> Result<Vec<Dated>, Refusal> {
        let changed = || {
            Refusal::new(
                Reason::OtherContent,
                "the proof is for other content, so the document has changed or is the wrong file",
            )
        };
        let outcome = self.0.judge(proof);
        let Some((sound, claim)) = outcome.claimed() else {
            // A fault of the clock must not hide that the proof is for other content.
            if outcome.as_ref().is_err_and(|it| is_about_a_clock(it.reason))
                && !holds_any(&self.0.evidence.check(proof)?, forms)
            {
                return Err(changed());
            }
            return outcome.map(|_| Vec::new());
        };
        let loti_proof::Claim::Dates(dates) = claim else {
            return Err(Refusal::new(Reason::OtherClock, "the file gives no time"));
        };
        // An order proof has two events, and only the document's own gives its time.
        let dated = *dates.iter().find(|it| holds(sound, it, forms)).ok_or_else(changed)?;
        let Question { clocks, required, .. } = self.0.question;
        let others = clocks.iter().filter(|it| *required > 0 && **it != dated.bounds.clock);
        let others = others.filter_map(|clock| sound.dates_on(*clock)).flatten();
        let others = others.filter(|it| it.event == dated.event && self.0.objection(it).is_none());
        let all = [dated].into_iter().chain(others).collect();
        outcome.map(|_| all)
    }
}
