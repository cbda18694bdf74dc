//! `verify --documents`: one line for each document.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use loti_core::evidence::{Dating, Evidence, Question, Reason};
use loti_core::inspect::Names;
use loti_core::json::{self, BoundsJson};
use loti_core::text::{Count, Date};
use serde_json::{Value, json};

use super::shelf::{Shelf, label, read_document, read_proof};
use super::workers::{cores, side_by_side};
use crate::exit::Status;
use crate::output::{self, BAD, GOOD, Out};
use crate::render::answer::{support_json, support_lines};

struct Failure {
    /// The reason's name in JSON.
    reason: &'static str,
    message: String,
    status: Status,
}

impl Failure {
    fn unread(message: String) -> Self {
        Self { reason: Reason::Unread.name(), message, status: Status::Trouble }
    }
}

/// A document, a file that could not be read as a document, or a proof whose document is missing.
struct Row<'a> {
    path: &'a Path,
    proofs: Vec<&'a Path>,
    outcome: Result<Dating, Failure>,
}

fn file_name(path: &Path) -> String {
    label(path.file_name().unwrap_or_default().as_ref())
}

/// All proofs are weighed together, so a fork in one document's proof counts against the others.
fn judge<'a>(shelf: &'a Shelf, question: &Question) -> Vec<Row<'a>> {
    let mut evidence = Evidence::default();
    let mut read =
        |path: &PathBuf| read_proof(path).inspect(|bytes| evidence.add_proof(&label(path), bytes));
    let all_proofs: Vec<Vec<_>> =
        shelf.documents.values().map(|it| it.iter().map(&mut read).collect()).collect();
    shelf.orphans.iter().for_each(|path| drop(read(path)));
    let documents = evidence.documents(question);
    let mut rows = Vec::new();
    let mut all = shelf.documents.iter().zip(all_proofs).peekable();
    // In parts, since a small document's bytes are held until it is judged.
    while all.peek().is_some() {
        let part: Vec<_> = all.by_ref().take(256).collect();
        let forms = side_by_side(&part, cores(), |((path, _), _)| read_document(path));
        for (((path, names), proofs), forms) in part.into_iter().zip(forms) {
            let names: Vec<_> = names.iter().map(PathBuf::as_path).collect();
            let read = forms.and_then(|(_, forms)| {
                Ok((forms, proofs.into_iter().collect::<Result<Vec<_>>>()?))
            });
            let outcome = read.map_err(|error| Failure::unread(format!("{error:#}"))).and_then(
                |(forms, proofs)| {
                    let proofs: Vec<_> = proofs.iter().map(Vec::as_slice).collect();
                    documents.judge(&forms, &proofs).map_err(|(place, refusal)| Failure {
                        reason: if names.is_empty() { "no-proof" } else { refusal.reason.name() },
                        message: place.map_or(refusal.to_string(), |at| {
                            format!("{}: {refusal}", file_name(names[at]))
                        }),
                        status: Status::of_refusal(&refusal),
                    })
                },
            );
            rows.push(Row { path, proofs: names, outcome });
        }
    }
    for path in &shelf.orphans {
        let failure = Failure {
            reason: "no-document",
            message: "the document of this proof is missing".into(),
            status: Status::Failed,
        };
        rows.push(Row { path, proofs: vec![path], outcome: Err(failure) });
    }
    rows.extend(shelf.unread.iter().map(|(path, why)| Row {
        path,
        proofs: Vec::new(),
        outcome: Err(Failure::unread(why.clone())),
    }));
    rows.sort_by_key(|row| (row.outcome.is_ok(), row.path));
    rows
}

/// Why each of these documents is not proven.
pub fn unproven_documents(shelf: &Shelf, question: &Question) -> BTreeMap<PathBuf, String> {
    judge(shelf, question)
        .into_iter()
        .filter_map(|row| Some((row.path.into(), row.outcome.err()?.message)))
        .collect()
}

impl Row<'_> {
    fn json(&self) -> Value {
        let proofs: Vec<_> = self.proofs.iter().map(|it| it.to_string_lossy()).collect();
        let mut row = json!({"document": self.path.to_string_lossy(), "proven": self.outcome.is_ok(), "proofs": proofs});
        match &self.outcome {
            Ok(dating) => {
                row["existed_by"] = dating.existed_by.to_string().into();
                row["bounds"] = json!(
                    dating.dates.iter().map(|it| BoundsJson(it.bounds, true)).collect::<Vec<_>>()
                );
                dating.support.iter().for_each(|it| row["support"] = support_json(it));
                let aside = dating
                    .set_aside
                    .iter()
                    .map(|(at, it)| json!({"proof": proofs[*at], "reason": it.reason.name()}));
                row["set_aside"] = aside.collect();
            }
            Err(Failure { reason, message, .. }) => {
                (row["reason"], row["message"]) = (json!(reason), json!(message));
            }
        }
        row
    }

    fn write(&self, names: &Names, out: &mut Out) {
        let (path, paint) = (label(self.path), out.painter);
        let dating = match &self.outcome {
            Ok(dating) => dating,
            Err(Failure { message, .. }) => {
                let message = names.fill_in(message).replace(char::is_control, " ");
                return out
                    .line(format_args!("{}: {path}: {message}", paint.paint(BAD, "Not proven")));
            }
        };
        let mut remarks = match &dating.support {
            Some(support) => support_lines(support, names),
            None => dating
                .dates
                .iter()
                .take(1)
                .map(|it| format!("on the clock of {}", names.of(it.bounds.clock)))
                .collect(),
        };
        let aside = dating.set_aside.iter().filter(|(_, it)| it.reason != Reason::ClocksDisagree);
        remarks.extend(aside.map(|(at, it)| {
            format!("{} was set aside ({})", file_name(self.proofs[*at]), it.reason.name())
        }));
        let time = Date::by_the_second(dating.existed_by);
        out.line(format_args!(
            "{}: {path}: existed by {time}; {}",
            paint.paint(GOOD, "Proven"),
            remarks.join("; ")
        ));
    }
}

pub fn verify(
    paths: &[PathBuf],
    question: &Question,
    names: &Names,
    as_json: bool,
) -> Result<Status> {
    let (shelf, mut out) = (Shelf::find(paths)?, Out::new());
    let rows = judge(&shelf, question);
    for row in &rows {
        if as_json { json::line(&mut out.buffer, &row.json()) } else { row.write(names, &mut out) }
    }
    let statuses: Vec<_> =
        rows.iter().filter_map(|row| Some(row.outcome.as_ref().err()?.status)).collect();
    let (all, failed) = (rows.len(), statuses.len());
    if as_json {
        json::line(
            &mut out.buffer,
            &json!({"summary": {"documents": all, "proven": all - failed, "not_proven": failed}}),
        );
    } else {
        out.line(format_args!(
            "{} of {} proven, {failed} not",
            all - failed,
            Count(all, "document")
        ));
    }
    out.flush()?;
    if question.clocks.is_empty() {
        output::note("name the clocks that you trust with --reference ID or --references FILE");
    }
    let gravest = [Status::Failed, Status::Trouble, Status::Unchecked]
        .into_iter()
        .find(|it| statuses.contains(it));
    Ok(gravest.unwrap_or(Status::Done))
}
