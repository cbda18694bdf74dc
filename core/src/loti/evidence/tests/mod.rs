//! Each rule of the evidence, on a few records. Times are in seconds.

mod answers;
mod forks;
mod readings;
mod skew;

use super::*;
use crate::loti::snapshot::snapshot_of;
use crate::loti::testing::*;
use crate::loti::traffic::bench::Bench;
use crate::loti::verify::Code;
use crate::loti::wire::*;

/// The bounds and the number of other events, or the reason.
type Told = Result<([i64; 2], usize), Reason>;

fn question(content: &[u8], clocks: &[&Author]) -> Question {
    let clocks = clocks.iter().map(|it| it.id()).collect();
    Question { clocks, content: Some(Wanted::Bytes(content.into())), ..Question::default() }
}

fn told(evidence: &Evidence, question: &Question) -> Told {
    let Answer { outcome, others, .. } = evidence.inquire(question).answer();
    let Claim::Dates(dates) = outcome.map_err(|it| it.reason)?.claim().clone() else {
        panic!("no dates")
    };
    Ok(([dates[0].bounds.lower, dates[0].bounds.upper].map(|it| it.0 / Timestamp::SECOND), others))
}

fn evidence_of(files: &[Vec<u8>]) -> Evidence {
    let mut evidence = Evidence::default();
    for (number, file) in files.iter().enumerate() {
        evidence.add(&format!("file{number}"), file);
    }
    evidence
}

/// What `look` finds in these files, which must be the same whichever comes first.
fn in_any_order<T: PartialEq + std::fmt::Debug>(
    files: &[Vec<u8>],
    look: impl Fn(Evidence) -> T,
) -> T {
    let (mut files, first) = (files.to_vec(), look(evidence_of(files)));
    for _ in 0..files.len() {
        files.rotate_left(1);
        assert_eq!(look(evidence_of(&files)), first);
        assert_eq!(look(evidence_of(&files.iter().rev().cloned().collect::<Vec<_>>())), first);
    }
    first
}

fn ask(files: &[Vec<u8>], content: &[u8], clocks: &[&Author]) -> Told {
    in_any_order(files, |evidence| told(&evidence, &question(content, clocks)))
}

fn snapshot(records: &[&RecordBuf]) -> Vec<u8> {
    let (ticks, events): (Vec<&RecordBuf>, Vec<_>) =
        records.iter().partition(|it| it.tick().is_some());
    let events: Vec<_> = events.iter().map(|it| it.encode()).collect();
    let ticks: Vec<_> = ticks.iter().map(|it| [it.encode(), vec![0; 4]].concat()).collect();
    let [events, ticks] =
        [&events, &ticks].map(|list| list.iter().map(Vec::as_slice).collect::<Vec<_>>());
    snapshot_of(&events, &ticks)
}

/// The record as an event whose content has taken in this many more references.
fn recut(record: &RecordBuf, references: usize) -> RecordBuf {
    let mut bytes = match record.tick() {
        Some(tick) => [tick.chain.to_be_bytes(), tick.timestamp.0.to_be_bytes()].concat(),
        None => record.content().to_vec(),
    };
    bytes.extend(record.salt.0.to_be_bytes());
    for reference in &record.references[..references] {
        bytes.extend([&reference.creator.0, reference.hash.view().0].concat());
    }
    let (start, salt) = bytes.split_last_chunk().unwrap();
    let (body, salt) = (content(start), Salt(u64::from_be_bytes(*salt)));
    RecordBuf { body, salt, references: record.references[references..].to_vec(), ..record.clone() }
}

/// A reference that names no record, as the salt of a re-cut event makes one.
fn junk(node: &Author) -> ReferenceBuf {
    ReferenceBuf { creator: node.id(), hash: Digest([7; 32]).into() }
}

fn codes(mut evidence: Evidence) -> Vec<Code> {
    evidence.verdicts().standing.iter().map(|(it, _)| it.finding.code).collect()
}
