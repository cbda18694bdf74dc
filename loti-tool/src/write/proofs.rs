//! Saves a proof and the content of each proven event.
//!
//! What comes later may show that a clock has forked, so a proof waits for as long as it can.

use std::path::PathBuf;

use anyhow::Result;
use foldhash::HashSet;
use loti_core::internal::limits;
use loti_core::internal::loti::analysis::{Claim, Files, Trust};
use loti_core::wire::{Digest, NodeId};

use super::extracted::save;
use crate::output::{self, Out};

const MOST_WAITING_BYTES: usize = 64 << 20;

pub struct Proofs {
    folder: PathBuf,
    /// The first on each clock, with its files.
    waiting: Vec<(Claim, Files)>,
    waiting_bytes: usize,
    offered: HashSet<(Digest, NodeId)>,
    saved_events: HashSet<Digest>,
    saved: Vec<(Claim, PathBuf)>,
    /// The clocks that the user has been warned of.
    refused: HashSet<NodeId>,
    pub events: u64,
}

impl Proofs {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            waiting: Vec::new(),
            waiting_bytes: 0,
            offered: HashSet::default(),
            saved_events: HashSet::default(),
            saved: Vec::new(),
            refused: HashSet::default(),
            events: 0,
        }
    }

    pub fn offer(&mut self, claim: Claim, files: impl FnOnce() -> Files) {
        let Claim { event, bounds, .. } = claim;
        if !self.saved_events.contains(&event) && self.offered.insert((event, bounds.clock)) {
            let (_, files) = self.waiting.push_mut((claim, files()));
            self.waiting_bytes += files.iter().map(|(_, bytes)| bytes.len()).sum::<usize>();
        }
    }

    pub fn is_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.waiting_bytes > MOST_WAITING_BYTES
    }

    pub fn save_waiting(&mut self, trust: &Trust, out: &mut Out) -> Result<()> {
        self.offered.clear();
        self.waiting_bytes = 0;
        for (claim, files) in std::mem::take(&mut self.waiting) {
            if self.saved_events.contains(&claim.event) {
                continue;
            }
            if let Some(objection) = trust.objection(&claim) {
                let clock = claim.bounds.clock;
                if self.refused.len() < limits::NODES.most && self.refused.insert(clock) {
                    output::warning(format_args!(
                        "passed over what is not proven on the clock of {clock}: {objection}"
                    ));
                }
                continue;
            }
            if self.saved.len() >= limits::EVENTS.most {
                output::note_limit(limits::EVENTS);
                self.take_back(trust);
                self.saved_events.clear();
            }
            let mut paths = Vec::new();
            for (extension, bytes) in files {
                let path = save(&self.folder, &claim.event.to_string(), extension, &bytes)?;
                out.line(paths.push_mut(path).display());
            }
            self.saved_events.insert(claim.event);
            self.saved.push((claim, paths.swap_remove(0)));
            self.events += 1;
        }
        Ok(())
    }

    /// Names each file that was saved before the inputs spoke against it.
    pub fn take_back(&mut self, trust: &Trust) {
        for (claim, path) in self.saved.drain(..) {
            if let Some(objection) = trust.objection(&claim) {
                output::warning(format_args!("{} proves nothing: {objection}", path.display()));
                self.events -= 1;
            }
        }
    }
}
