//! Files of records that are no chain: a node's snapshot, and an evidence file.

use loti_proof::evidence::{self, EvidenceFile};
pub use loti_proof::evidence::{MAGIC as EVIDENCE_MAGIC, Statement};
use loti_proof::parse::{be_u64, blob, clock_event, event, node_id, references};

use crate::base::reader::{ParseResult, Reader};
use crate::loti::fields as f;
use crate::loti::wire::{Label, NodeId, ParseError, Problem, Record, References, WireHash};

/// A snapshot starts with its version, and has no other mark.
pub const SNAPSHOT_MAGIC: &[u8; 8] = &3_u64.to_be_bytes();

/// What `db-backup` writes.
pub(crate) struct Snapshot<'a> {
    pub events: Vec<Record<'a>>,
    /// Each with the neighbors' clock events that reference it.
    pub ticks: Vec<(Record<'a>, References<'a>)>,
    /// Copies of some of the events.
    pub unreferenced: Vec<Record<'a>>,
    /// Each neighbor's latest hash on each chain.
    pub tips: Vec<(NodeId, Vec<WireHash<'a>>)>,
    pub routes: Vec<(NodeId, NodeId)>,
}

/// The records of either kind of file.
pub struct Bundle<'a> {
    /// An evidence file's statement, and whether it says that the records are signed.
    pub claim: Option<(Statement, bool)>,
    pub records: Vec<(Label, Record<'a>)>,
    pub trailing: &'a [u8],
}

pub fn is_bundle(file: &[u8]) -> bool {
    file.starts_with(SNAPSHOT_MAGIC) || file.starts_with(EVIDENCE_MAGIC)
}

pub fn parse(file: &[u8]) -> Result<Bundle<'_>, ParseError> {
    let r = &mut Reader::new(file, ());
    if file.starts_with(EVIDENCE_MAGIC) {
        let EvidenceFile { statement, is_signed, records } = evidence::parse(file)?;
        return Ok(Bundle { claim: Some((statement, is_signed)), records, trailing: &[] });
    }
    let Snapshot { events, ticks, unreferenced, .. } = snapshot(r)?;
    let ticks = ticks.into_iter().map(|(tick, _)| tick).collect();
    let lists =
        [("events", events), ("clock_events", ticks), ("unreferenced_events", unreferenced)];
    let records = lists.into_iter().flat_map(|(name, list)| {
        list.into_iter().enumerate().map(move |(index, record)| (Label(name, Some(index)), record))
    });
    Ok(Bundle { claim: None, records: records.collect(), trailing: r.rest() })
}

/// A u64 count, then the elements. Each takes some bytes, so a false count fails at the file's end.
fn list<'a, T>(
    r: &mut Reader<'a, ()>,
    name: &'static str,
    mut element: impl FnMut(&mut Reader<'a, ()>) -> ParseResult<T>,
) -> ParseResult<Vec<T>> {
    let count = r.field(&f::COUNT, name, be_u64)?;
    let outer = r.place.record;
    let read = |index| {
        r.place.record = outer.or(Some(Label(name, Some(index as usize))));
        element(r)
    };
    let elements = (0..count).map(read).collect();
    r.place.record = outer;
    elements
}

pub(crate) fn linked_tick<'a>(r: &mut Reader<'a, ()>) -> ParseResult<(Record<'a>, References<'a>)> {
    Ok((clock_event(r)?, references(r)?))
}

fn node(r: &mut Reader<()>) -> ParseResult<NodeId> {
    r.field(&f::NODE, "node", node_id)
}

pub(crate) fn snapshot<'a>(r: &mut Reader<'a, ()>) -> ParseResult<Snapshot<'a>> {
    let version = r.field(&f::PROOF_VERSION, "version", be_u64)?;
    if version.to_be_bytes() != *SNAPSHOT_MAGIC {
        return Err(r.error("version", 0, Problem::Unknown { expected: "3", found: version }));
    }
    let tip = |r: &mut Reader<'a, ()>| blob(r, &f::HASH_LENGTH, &f::HASH, "tip").map(WireHash);
    Ok(Snapshot {
        events: list(r, "events", event)?,
        ticks: list(r, "clock_events", linked_tick)?,
        unreferenced: list(r, "unreferenced_events", event)?,
        tips: list(r, "neighbors", |r| Ok((node(r)?, list(r, "tips", tip)?)))?,
        routes: list(r, "routes", |r| Ok((node(r)?, node(r)?)))?,
    })
}

/// A snapshot of records that are encoded as it holds them, with no neighbors and no routes.
pub fn snapshot_of(events: &[&[u8]], linked_ticks: &[&[u8]]) -> Vec<u8> {
    let mut out = SNAPSHOT_MAGIC.to_vec();
    for list in [events, linked_ticks, &[], &[], &[]] {
        out.extend((list.len() as u64).to_be_bytes());
        list.iter().for_each(|record| out.extend_from_slice(record));
    }
    out
}
