//! One document while it is being stamped: its digest, its events, and its proofs so far.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, anyhow, bail, ensure};
use loti_core::evidence::{Evidence, Question, Reason, Wanted};
use loti_core::proof;
use loti_core::wire::{Digest, NodeId};

use super::notary::{Notary, needs_new_event};
use super::shelf::{label, proof_path, read_document, read_proof};
use crate::draft::{PUBLIC, create_lasting_file};
use crate::interrupt;

pub struct Document<'a> {
    pub path: &'a Path,
    pub digest: Digest,
    /// The clocks on which the document had a proof before this run.
    earlier_clocks: BTreeSet<NodeId>,
    /// The events that hold the digest, oldest first.
    events: Mutex<Vec<Digest>>,
    /// For each clock that was tried: whether a proof was written.
    tried: Mutex<BTreeMap<NodeId, Result<()>>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The proof's own clock, if the proof holds for the document on that clock.
fn clock_of(proof: &[u8], forms: &[Wanted]) -> Result<NodeId> {
    let clock = proof::parse(proof).context("the proof is damaged, or is no proof file")?.reference;
    let (mut evidence, question) =
        (Evidence::default(), Question { clocks: vec![clock], ..Question::default() });
    evidence.add_proof("the proof", proof);
    match evidence.documents(&question).judge(forms, &[proof]) {
        Ok(_) => Ok(clock),
        Err((_, it)) if it.reason == Reason::OtherContent => {
            bail!("the document has changed since it was stamped")
        }
        Err((_, refusal)) => Err(refusal.into()),
    }
}

impl<'a> Document<'a> {
    pub fn read(path: &'a Path, proofs: &BTreeSet<PathBuf>) -> Result<Self> {
        let (digest, forms) = read_document(path)?;
        let clock = |proof: &PathBuf| {
            let checked = read_proof(proof).and_then(|bytes| clock_of(&bytes, &forms));
            checked.map_err(|error| {
                anyhow!("{error:#}. {} is kept; move it away to stamp again", label(proof))
            })
        };
        let earlier_clocks = proofs.iter().map(clock).collect::<Result<_>>()?;
        Ok(Self { path, digest, earlier_clocks, events: Mutex::default(), tried: Mutex::default() })
    }

    pub fn has_proof_on(&self, clock: NodeId) -> bool {
        self.earlier_clocks.contains(&clock)
            || locked(&self.tried).get(&clock).is_some_and(Result::is_ok)
    }

    pub fn proofs_written(&self) -> usize {
        locked(&self.tried).values().filter(|it| it.is_ok()).count()
    }

    /// Why this run got no proof on the clock, if it tried.
    pub fn failure_on(&self, clock: NodeId) -> Option<String> {
        Some(format!("{:#}", locked(&self.tried).get(&clock)?.as_ref().err()?))
    }

    pub fn set_events(&self, oldest_first: Vec<Digest>) {
        *locked(&self.events) = oldest_first;
    }

    pub fn publish(&self, notary: &Notary) -> Result<Digest> {
        ensure!(!interrupt::asked(), "interrupted");
        notary.publish(self.digest).inspect(|event| locked(&self.events).push(*event))
    }

    /// Asks for the proof of the oldest event that the clock can enclose. `None` means that a new event is needed.
    pub fn prove_oldest(&self, notary: &Notary, clock: NodeId) -> Option<Result<Vec<u8>>> {
        let events = locked(&self.events).clone();
        let events = events.into_iter().take_while(|_| !interrupt::asked());
        events.map(|it| notary.prove(it, clock)).find(|it| !it.as_ref().is_err_and(needs_new_event))
    }

    /// Checks and saves the node's proof, or notes why there is none.
    pub fn settle(&self, clock: NodeId, proof: Result<Vec<u8>>) {
        let saved = proof.and_then(|proof| self.save(&proof, clock));
        locked(&self.tried).insert(clock, saved);
    }

    fn save(&self, proof: &[u8], clock: NodeId) -> Result<()> {
        let found = clock_of(proof, &[Wanted::DigestOf(self.digest)])
            .context("the node's proof does not hold")?;
        ensure!(found == clock, "the node's proof is on the clock of {found}");
        let path = proof_path(self.path, clock);
        create_lasting_file(&path, proof, PUBLIC)
            .with_context(|| format!("cannot write {}", label(&path)))
    }
}
