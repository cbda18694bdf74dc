//! Publishes the digests of documents, and writes their proofs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use loti_core::evidence::{Evidence, Question, Reason, Wanted};
use loti_core::inspect::Names;
use loti_core::proof;
use loti_core::text::Count;
use loti_core::wire::{Digest, NodeId};

use super::check::unproven_documents;
use super::notary::{Notary, needs_new_event};
use super::shelf::{Shelf, label, proof_path, read_document, read_proof};
use super::workers::{cores, side_by_side};
use crate::draft::{PUBLIC, create_lasting_file};
use crate::exit::Status;
use crate::interrupt;
use crate::output::{self, BAD, Out};

/// How many requests the node gets at once.
const AT_ONCE: usize = 16;
/// How long a link that is just coming up is waited for, and how often.
const LINK_PAUSE: Duration = Duration::from_secs(1);
const LINK_TRIES: usize = 3;

struct Document<'a> {
    path: &'a Path,
    digest: Digest,
    /// The clocks on which it had a proof before this run.
    had: BTreeSet<NodeId>,
    /// The events that hold its digest, oldest first.
    events: Mutex<Vec<Digest>>,
    /// For each clock that was tried: whether a proof was written.
    tried: Mutex<BTreeMap<NodeId, Result<()>>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The proof's own clock, if the proof holds for the document on that clock.
fn check(proof: &[u8], forms: &[Wanted]) -> Result<NodeId> {
    let clock = proof::parse(proof).context("it is damaged, or no proof file")?.reference;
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
    fn read(path: &'a Path, proofs: &BTreeSet<PathBuf>) -> Result<Self> {
        let (digest, forms) = read_document(path)?;
        let clock = |proof: &PathBuf| {
            let checked = read_proof(proof).and_then(|bytes| check(&bytes, &forms));
            checked.map_err(|error| {
                anyhow!("{error:#}. {} is kept; move it away to stamp again", label(proof))
            })
        };
        let had = proofs.iter().map(clock).collect::<Result<_>>()?;
        Ok(Self { path, digest, had, events: Mutex::default(), tried: Mutex::default() })
    }

    fn has(&self, clock: NodeId) -> bool {
        self.had.contains(&clock) || locked(&self.tried).get(&clock).is_some_and(Result::is_ok)
    }

    fn publish(&self, notary: &Notary) -> Result<Digest> {
        ensure!(!interrupt::asked(), "interrupted");
        notary.publish(self.digest).inspect(|event| locked(&self.events).push(*event))
    }

    /// Its oldest event that the clock can enclose gives the proof. If none can, it is published again.
    fn fetch(&self, notary: &Notary, clock: NodeId) -> Result<Vec<u8>> {
        let events = locked(&self.events).clone();
        let mut old = events.into_iter().map(|event| notary.prove(event, clock));
        match old.find(|it| !it.as_ref().is_err_and(needs_new_event)) {
            Some(outcome) => outcome,
            None => notary.prove(self.publish(notary)?, clock),
        }
    }

    fn save(&self, proof: &[u8], clock: NodeId) -> Result<()> {
        let found = check(proof, &[Wanted::DigestOf(self.digest)])
            .context("the node's proof does not hold")?;
        ensure!(found == clock, "the node's proof is on the clock of {found}");
        let path = proof_path(self.path, clock);
        create_lasting_file(&path, proof, PUBLIC)
            .with_context(|| format!("cannot write {}", label(&path)))
    }
}

struct Stamper<'a> {
    notary: Notary<'a>,
    progress: ProgressBar,
}

impl Stamper<'_> {
    /// Gets each document its proof on one clock. An error means that the clock does not answer.
    fn stamp_on(&self, clock: NodeId, documents: &[&Document]) -> Result<()> {
        let Self { notary, progress } = self;
        let missing: Vec<_> = documents.iter().filter(|it| !it.has(clock)).collect();
        // Once the clock has enclosed the newest event, it has enclosed them all.
        let Some((scout, others)) = missing.split_last() else { return Ok(()) };
        let mut first = scout.fetch(notary, clock);
        for _ in 0..LINK_TRIES {
            if first.as_ref().is_err_and(needs_new_event) {
                thread::sleep(LINK_PAUSE);
                first = scout.fetch(notary, clock);
            }
        }
        let settle = |document: &Document, proof: Result<Vec<u8>>| {
            let saved = proof.and_then(|proof| document.save(&proof, clock));
            locked(&document.tried).insert(clock, saved);
            progress.inc(1);
        };
        progress.inc_length(first.as_ref().map_or(0, |_| missing.len() as u64));
        settle(scout, Ok(first?));
        // Those that are older than the link are published again together, so that they share one wait.
        let late = side_by_side(others, AT_ONCE, |document| {
            let events = locked(&document.events).clone();
            let mut proofs = events
                .into_iter()
                .take_while(|_| !interrupt::asked())
                .map(|it| notary.prove(it, clock));
            match proofs.find(|it| !it.as_ref().is_err_and(needs_new_event)) {
                Some(proof) => settle(document, proof),
                None => return Some((document, document.publish(notary))),
            }
            None
        });
        side_by_side(late.into_iter().flatten(), AT_ONCE, |(document, event)| {
            settle(document, event.and_then(|it| notary.prove(it, clock)))
        });
        Ok(())
    }

    /// Publishes each document that lacks a proof on one of the clocks, unless the node has its digest already.
    fn publish(&self, documents: &[&Document], clocks: &[NodeId]) -> Result<()> {
        let lacking: Vec<_> =
            documents.iter().filter(|it| clocks.iter().any(|clock| !it.has(*clock))).collect();
        let known = self.notary.events_of(&lacking.iter().map(|it| it.digest).collect())?;
        lacking.iter().for_each(|it| {
            *locked(&it.events) = known.get(&it.digest).cloned().unwrap_or_default()
        });
        let new = lacking.into_iter().filter(|it| !known.contains_key(&it.digest));
        let published = side_by_side(new, AT_ONCE, |it| it.publish(&self.notary).map(drop));
        published.into_iter().filter(|_| !interrupt::asked()).collect()
    }
}

pub fn stamp(
    paths: &[PathBuf],
    control: &Path,
    question: &Question,
    names: &Names,
) -> Result<Status> {
    let (shelf, notary) = (Shelf::find(paths)?, Notary::reach(control)?);
    let (own, neighbors, is_named) = (notary.id, notary.neighbors()?, !question.clocks.is_empty());
    if let Some(clock) = question.clocks.iter().find(|it| **it != own && !neighbors.contains(it)) {
        bail!(
            "{} is neither this node nor a neighbor of it. `loti-tool ctl peer-ls` lists the neighbors",
            names.full(*clock)
        );
    }
    let clocks = if is_named { &question.clocks } else { &neighbors };
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}")?;
    let progress =
        ProgressBar::new(shelf.documents.len() as u64).with_style(style).with_message("reading");
    let read = side_by_side(&shelf.documents, cores(), |(path, proofs)| {
        progress.inc(1);
        Document::read(path, proofs).map_err(|error| (path.as_path(), format!("{error:#}")))
    });
    let documents: Vec<_> = read.iter().flatten().collect();
    let mut failures: Vec<_> = read.iter().filter_map(|it| it.as_ref().err().cloned()).collect();
    failures.extend(shelf.unread.iter().map(|(path, why)| (path.as_path(), why.clone())));
    interrupt::catch()?;
    progress.suspend(|| {
        output::note(format_args!(
            "read {}; waiting for the clocks",
            Count(documents.len(), "document")
        ))
    });
    progress.update(|state| {
        state.set_pos(0);
        state.set_len(0);
    });
    progress.set_message("proving");
    let stamper = Stamper { notary, progress };
    stamper.publish(&documents, clocks)?;
    let answers = side_by_side(clocks, AT_ONCE, |clock| stamper.stamp_on(*clock, &documents));
    let mut used = Vec::new();
    for (clock, answer) in clocks.iter().zip(answers) {
        if let Some(error) = answer.as_ref().err().filter(|_| !interrupt::asked()) {
            stamper.progress.suspend(|| {
                output::warning(format_args!(
                    "no proof on the clock of {}: {error:#}",
                    names.of(*clock)
                ))
            });
        }
        used.extend((is_named || answer.is_ok()).then_some(*clock));
    }
    let unwitnessed: Vec<_> = documents
        .iter()
        .copied()
        .filter(|it| !clocks.iter().any(|clock| *clock != own && it.has(*clock)))
        .collect();
    if used.is_empty() && !interrupt::asked() {
        stamper.publish(&unwitnessed, &[own])?;
        stamper.stamp_on(own, &unwitnessed)?;
    }
    stamper.progress.finish_and_clear();
    // The last word is that of `verify --documents`. A document may have changed meanwhile, or two clocks may disagree.
    let own_too = unwitnessed
        .iter()
        .any(|it| it.has(own))
        .then_some(own)
        .filter(|it| !is_named && !used.contains(it));
    let asked =
        Question { clocks: used.iter().copied().chain(own_too).collect(), ..question.clone() };
    let unproven = if interrupt::asked() {
        BTreeMap::new()
    } else {
        unproven_documents(&Shelf::find(paths)?, &asked)
    };
    let (mut written, mut complete) = (0, 0);
    for document in &documents {
        let lacks: Vec<_> = used.iter().filter(|clock| !document.has(**clock)).collect();
        let has_any = [own].iter().chain(clocks).any(|clock| document.has(*clock));
        let tried = locked(&document.tried);
        written += tried.values().filter(|it| it.is_ok()).count();
        if has_any
            && (lacks.is_empty() || (1..=used.len() - lacks.len()).contains(&question.required))
        {
            match unproven.get(document.path).filter(|_| !asked.clocks.is_empty()) {
                Some(why) => failures.push((document.path, why.clone())),
                None => complete += 1,
            }
        } else if !interrupt::asked() {
            let clock = **lacks.first().unwrap_or(&&own);
            let why = tried
                .get(&clock)
                .and_then(|it| it.as_ref().err())
                .map(|error| format!(": {error:#}"));
            failures.push((
                document.path,
                format!("no proof on the clock of {}{}", names.of(clock), why.unwrap_or_default()),
            ));
        }
    }
    let mut out = Out::new();
    failures.sort();
    for (path, why) in &failures {
        let heading = out.painter.paint(BAD, "Not stamped");
        out.line(format_args!(
            "{heading}: {}: {}",
            label(path),
            why.replace(char::is_control, " ")
        ));
    }
    let all = shelf.documents.len() + shelf.unread.len();
    out.line(format_args!(
        "{complete} of {} stamped, {} not; {} written",
        Count(all, "document"),
        all - complete,
        Count(written, "proof")
    ));
    used.iter()
        .filter(|clock| documents.iter().any(|it| it.has(**clock)))
        .for_each(|clock| out.line(format_args!("  on the clock of {}", names.full(*clock))));
    out.flush()?;
    if unwitnessed.iter().any(|it| it.has(own)) {
        output::warning(format_args!(
            "only the node's own clock, {own}, dates {}. That convinces nobody who does not trust you, since you could have set that clock",
            Count(unwitnessed.len(), "document")
        ));
    }
    Ok(match complete == all {
        true => Status::Done,
        false if interrupt::asked() => Status::Interrupted,
        false => Status::Failed,
    })
}
