//! Has the node publish the digests of documents, and fetches their proofs.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use indicatif::ProgressBar;
use loti_core::wire::NodeId;

use super::document::Document;
use super::notary::{Notary, needs_new_event};
use super::workers::side_by_side;
use crate::interrupt;

/// How many requests the node gets at once.
const AT_ONCE: usize = 16;
/// How long to wait for a link that is just coming up, and how often.
const LINK_PAUSE: Duration = Duration::from_secs(1);
const LINK_TRIES: usize = 3;

pub struct Stamper<'a> {
    pub notary: &'a Notary<'a>,
    pub progress: &'a ProgressBar,
}

impl Stamper<'_> {
    /// Gets each document a proof on each clock. The list has an error for each clock that does not answer.
    pub fn stamp(&self, documents: &[&Document], clocks: &[NodeId]) -> Result<Vec<Result<()>>> {
        self.publish(documents, clocks)?;
        Ok(side_by_side(clocks, AT_ONCE, |clock| self.prove_on(*clock, documents)))
    }

    /// Publishes each document that lacks a proof on one of the clocks, unless the node has its digest already.
    fn publish(&self, documents: &[&Document], clocks: &[NodeId]) -> Result<()> {
        let lacks_proof = |it: &&&Document| clocks.iter().any(|clock| !it.has_proof_on(*clock));
        let lacking: Vec<_> = documents.iter().filter(lacks_proof).collect();
        let known = self.notary.events_of(&lacking.iter().map(|it| it.digest).collect())?;
        for document in &lacking {
            document.set_events(known.get(&document.digest).cloned().unwrap_or_default());
        }
        let new = lacking.into_iter().filter(|it| !known.contains_key(&it.digest));
        let published = side_by_side(new, AT_ONCE, |it| it.publish(self.notary).map(drop));
        published.into_iter().filter(|_| !interrupt::asked()).collect()
    }

    fn prove_on(&self, clock: NodeId, documents: &[&Document]) -> Result<()> {
        let Self { notary, progress } = *self;
        let missing: Vec<_> = documents.iter().filter(|it| !it.has_proof_on(clock)).collect();
        // Once the clock has enclosed the newest event, it has enclosed them all.
        let Some((scout, others)) = missing.split_last() else { return Ok(()) };
        let first = self.first_proof(scout, clock)?;
        let settle = |document: &Document, proof| {
            document.settle(clock, proof);
            progress.inc(1);
        };
        progress.inc_length(missing.len() as u64);
        settle(scout, Ok(first));
        // Documents whose events are older than the link are published again together, so that they share one wait.
        let published_again = side_by_side(others, AT_ONCE, |document| {
            let Some(proof) = document.prove_oldest(notary, clock) else {
                return Some((document, document.publish(notary)));
            };
            settle(document, proof);
            None
        });
        side_by_side(published_again.into_iter().flatten(), AT_ONCE, |(document, event)| {
            settle(document, event.and_then(|it| notary.prove(it, clock)))
        });
        Ok(())
    }

    fn first_proof(&self, document: &Document, clock: NodeId) -> Result<Vec<u8>> {
        let fetch = || {
            let anew = || self.notary.prove(document.publish(self.notary)?, clock);
            document.prove_oldest(self.notary, clock).unwrap_or_else(anew)
        };
        for _ in 0..LINK_TRIES {
            match fetch() {
                Err(error) if needs_new_event(&error) => thread::sleep(LINK_PAUSE),
                outcome => return outcome,
            }
        }
        fetch()
    }
}
