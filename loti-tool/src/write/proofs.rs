//! Saves the proof that the evidence gives for each event, and the event's content.

use std::path::PathBuf;

use anyhow::Result;
use foldhash::HashSet;
use loti_core::evidence::{Evidence, Export, Name, Question, Reason, Refusal};
use loti_core::limits;
use loti_core::wire::Digest;

use super::extracted::save;
use crate::files::read_at_most;
use crate::output::{self, Out};

/// So many refusals of each kind are told.
const MOST_TOLD: usize = 3;

pub struct Proofs<'q> {
    folder: PathBuf,
    question: &'q Question,
    saved: HashSet<Digest>,
    /// The proofs that were saved before the inputs had ended.
    early: Vec<PathBuf>,
    refused: Vec<Reason>,
    pub events: u64,
}

impl<'q> Proofs<'q> {
    pub fn new(folder: PathBuf, question: &'q Question) -> Self {
        let (saved, early, refused) = Default::default();
        Self { folder, question, saved, early, refused, events: 0 }
    }

    /// Saves these events, of a pipe whose end may be hours away.
    pub fn save_early(
        &mut self,
        evidence: &Evidence,
        events: HashSet<Name>,
        out: &mut Out,
    ) -> Result<()> {
        if self.saved.len() >= limits::EVENTS.most {
            output::note_limit(limits::EVENTS);
            self.take_back(evidence);
            self.saved.clear();
        }
        let due: HashSet<_> =
            events.into_iter().filter(|(_, hash)| !self.saved.contains(hash)).collect();
        if !due.is_empty() {
            let paths = self.save(evidence, |event| due.contains(&event), out)?;
            self.early.extend(paths);
        }
        Ok(())
    }

    pub fn save_rest(&mut self, evidence: &Evidence, out: &mut Out) -> Result<()> {
        self.take_back(evidence);
        let saved = self.saved.clone();
        self.save(evidence, |(_, hash)| !saved.contains(&hash), out).map(drop)
    }

    /// Gives the paths of the proofs.
    fn save(
        &mut self,
        evidence: &Evidence,
        is_due: impl Fn(Name) -> bool,
        out: &mut Out,
    ) -> Result<Vec<PathBuf>> {
        let mut proofs = Vec::new();
        for outcome in evidence.inquire(self.question).proofs(is_due) {
            let proof = match outcome {
                Ok(proof) => proof,
                Err(refusal) => {
                    self.pass_over(&refusal);
                    continue;
                }
            };
            let Some(Export { event, files }) = Export::of(&proof) else { continue };
            for (extension, bytes) in files {
                let path = save(&self.folder, &event.to_string(), extension, bytes)?;
                out.line(path.display());
                proofs.extend((extension == "loti").then_some(path));
            }
            self.events += u64::from(self.saved.insert(event));
        }
        Ok(proofs)
    }

    fn pass_over(&mut self, refusal: &Refusal) {
        // What merely went unchecked is the same for every event.
        let most = if refusal.reason.leaves_doubt() { 1 } else { MOST_TOLD };
        if self.refused.iter().filter(|it| **it == refusal.reason).count() < most {
            self.refused.push(refusal.reason);
            output::warning(format_args!("passed over what is not proven: {refusal}"));
        }
    }

    /// Whether proofs were held back only because something went unchecked.
    pub fn is_in_doubt(&self) -> bool {
        self.refused.iter().any(|reason| reason.leaves_doubt())
    }

    /// Names each file that was saved before the inputs spoke against it.
    fn take_back(&mut self, evidence: &Evidence) {
        let inquiry = evidence.inquire(self.question);
        for path in std::mem::take(&mut self.early) {
            let file = read_at_most(&path, limits::PROOF_BYTES.most);
            if let Some(refusal) = file.ok().and_then(|file| inquiry.keeps(&file).err()) {
                output::warning(format_args!("{} proves nothing: {refusal}", path.display()));
                self.events -= 1;
            }
        }
    }
}
