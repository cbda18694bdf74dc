//! `stamp`: chooses the clocks, has the documents stamped, and reports on each.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use loti_core::evidence::Question;
use loti_core::inspect::Names;
use loti_core::text::Count;
use loti_core::wire::NodeId;

use super::check::unproven_documents;
use super::document::Document;
use super::notary::Notary;
use super::shelf::{Shelf, label};
use super::stamper::Stamper;
use super::workers::{cores, side_by_side};
use crate::exit::Status;
use crate::interrupt;
use crate::output::{self, BAD, Out};

/// Why each of these documents is not stamped.
type Failures = BTreeMap<PathBuf, String>;

struct Clocks {
    own: NodeId,
    /// The named clocks or, if none was named, the neighbors.
    asked: Vec<NodeId>,
    /// Each document needs a proof on these clocks. A silent neighbor is left out, unless it was named.
    demanded: Vec<NodeId>,
}

impl Clocks {
    fn choose(notary: &Notary, named: &[NodeId], names: &Names) -> Result<Self> {
        let (own, neighbors) = (notary.id, notary.neighbors()?);
        if let Some(clock) = named.iter().find(|it| **it != own && !neighbors.contains(it)) {
            bail!(
                "{} is neither this node nor a neighbor of it. `loti-tool ctl peer-ls` lists the neighbors",
                names.full(*clock)
            );
        }
        let asked = if named.is_empty() { neighbors } else { named.to_vec() };
        Ok(Self { own, asked, demanded: named.to_vec() })
    }

    fn has_neighbors_proof(&self, document: &Document) -> bool {
        self.asked.iter().any(|clock| *clock != self.own && document.has_proof_on(*clock))
    }

    fn has_only_own_proof(&self, document: &Document) -> bool {
        document.has_proof_on(self.own) && !self.has_neighbors_proof(document)
    }

    /// A clock on which the document still needs a proof. With `required` at 0, it needs a proof on each
    /// demanded clock.
    fn missing_for(&self, document: &Document, required: usize) -> Option<NodeId> {
        let (has, lacks): (Vec<_>, Vec<_>) =
            self.demanded.iter().partition(|clock| document.has_proof_on(**clock));
        match lacks.first() {
            Some(clock) => (!(1..=has.len()).contains(&required)).then_some(*clock),
            None if document.has_proof_on(self.own) || self.has_neighbors_proof(document) => None,
            None => Some(self.own),
        }
    }
}

pub fn stamp(
    paths: &[PathBuf],
    control: &Path,
    question: &Question,
    names: &Names,
) -> Result<Status> {
    let (shelf, notary) = (Shelf::find(paths)?, Notary::reach(control)?);
    ensure!(
        shelf.documents.len() + shelf.unread.len() > 0,
        "there is no document there: a file whose name ends with .loti counts as a proof"
    );
    for orphan in &shelf.orphans {
        output::warning(format_args!("{}: the document of this proof is missing", label(orphan)));
    }
    let mut clocks = Clocks::choose(&notary, &question.clocks, names)?;
    let (documents, mut failures) = read(&shelf)?;
    let documents: Vec<_> = documents.iter().collect();
    interrupt::catch()?;
    let count = Count(documents.len(), "document");
    output::note(format_args!("read {count}; waiting for the clocks"));
    fetch_proofs(&notary, &documents, &mut clocks, names)?;
    let written = Count(documents.iter().map(|it| it.proofs_written()).sum::<usize>(), "proof");
    if !interrupt::asked() {
        failures.extend(check(paths, &shelf, &documents, &clocks, question, names)?);
    }
    if interrupt::asked() {
        output::note(format_args!(
            "interrupted with {written} written. Run the command again to finish, and to check the documents"
        ));
        return Ok(Status::Interrupted);
    }

    let mut out = Out::new();
    for (path, why) in &failures {
        let (heading, why) =
            (out.painter.paint(BAD, "Not stamped"), why.replace(char::is_control, " "));
        out.line(format_args!("{heading}: {}: {why}", label(path)));
    }
    let stamped = documents.iter().filter(|it| !failures.contains_key(it.path)).count();
    let (failed, all) = (failures.len(), Count(stamped + failures.len(), "document"));
    out.line(format_args!("{stamped} of {all} stamped, {failed} not; {written} written"));
    for &clock in &clocks.asked {
        let dated = documents.iter().filter(|it| it.has_proof_on(clock)).count();
        if dated > 0 {
            out.line(format_args!("  {dated} with a proof on the clock of {}", names.full(clock)));
        }
    }
    out.flush()?;
    let unwitnessed = documents.iter().filter(|it| clocks.has_only_own_proof(it)).count();
    if unwitnessed > 0 {
        output::warning(format_args!(
            "only the node's own clock, {}, dates {}. That convinces nobody who does not trust you, since you could have set that clock",
            clocks.own,
            Count(unwitnessed, "document")
        ));
    }
    Ok(if failures.is_empty() { Status::Done } else { Status::Failed })
}

fn progress_bar(message: &'static str, length: usize) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}")?;
    Ok(ProgressBar::new(length as u64).with_style(style).with_message(message))
}

fn read(shelf: &Shelf) -> Result<(Vec<Document<'_>>, Failures)> {
    let progress = progress_bar("reading", shelf.documents.len())?;
    let outcomes = side_by_side(&shelf.documents, cores(), |(path, proofs)| {
        progress.inc(1);
        (path.clone(), Document::read(path, proofs))
    });
    progress.finish_and_clear();
    let unread = shelf.unread.iter().map(|(path, why)| (path.clone(), why.clone()));
    let (mut documents, mut failures) = (Vec::new(), Failures::from_iter(unread));
    for (path, outcome) in outcomes {
        match outcome {
            Ok(document) => documents.push(document),
            Err(error) => drop(failures.insert(path, format!("{error:#}"))),
        }
    }
    Ok((documents, failures))
}

/// If no clock was named and no neighbor answers, the node's own clock stands in.
fn fetch_proofs(
    notary: &Notary,
    documents: &[&Document],
    clocks: &mut Clocks,
    names: &Names,
) -> Result<()> {
    let progress = &progress_bar("proving", 0)?;
    let stamper = Stamper { notary, progress };
    let answers = stamper.stamp(documents, &clocks.asked)?;
    for (clock, answer) in clocks.asked.iter().zip(answers).filter(|_| !interrupt::asked()) {
        match answer {
            Ok(()) if clocks.demanded.contains(clock) => {}
            Ok(()) => clocks.demanded.push(*clock),
            Err(error) => progress.suspend(|| {
                let clock = names.of(*clock);
                output::warning(format_args!("no proof on the clock of {clock}: {error:#}"))
            }),
        }
    }
    if clocks.demanded.is_empty() && !interrupt::asked() {
        let left = documents.iter().copied().filter(|it| !clocks.has_neighbors_proof(it));
        let answers = stamper.stamp(&left.collect::<Vec<_>>(), &[clocks.own])?;
        answers.into_iter().filter(|_| !interrupt::asked()).collect::<Result<()>>()?;
    }
    progress.finish_and_clear();
    Ok(())
}

/// Ends with the check of `verify --documents`, which compares the clocks with each other. That check
/// reads each document again, because a document may have changed during the wait.
fn check(
    paths: &[PathBuf],
    at_start: &Shelf,
    documents: &[&Document],
    clocks: &Clocks,
    question: &Question,
    names: &Names,
) -> Result<Failures> {
    let mut trusted = clocks.asked.clone();
    if question.clocks.is_empty() && documents.iter().any(|it| clocks.has_only_own_proof(it)) {
        trusted.push(clocks.own);
    }
    let remaining: Vec<_> = paths.iter().filter(|it| it.exists()).cloned().collect();
    let shelf = if remaining.is_empty() { Shelf::default() } else { Shelf::find(&remaining)? };
    let unproven = unproven_documents(&shelf, &Question { clocks: trusted, ..question.clone() });
    let failure = |document: &Document| match clocks.missing_for(document, question.required) {
        Some(clock) => {
            let cause = document.failure_on(clock).map_or(String::new(), |it| format!(": {it}"));
            Some(format!("no proof on the clock of {}{cause}", names.of(clock)))
        }
        None if !shelf.documents.contains_key(document.path) => {
            Some("the document was moved or deleted while it was being stamped".into())
        }
        None => unproven.get(document.path).cloned(),
    };
    let added = shelf.documents.keys().filter(|it| !at_start.documents.contains_key(*it));
    let added = added.filter(|it| unproven.contains_key(*it)).map(|it| {
        (it.clone(), "the document was added while `stamp` was running. Run it again".into())
    });
    Ok(documents
        .iter()
        .filter_map(|it| Some((it.path.into(), failure(it)?)))
        .chain(added)
        .collect())
}
