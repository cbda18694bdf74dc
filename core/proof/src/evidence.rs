//! Evidence of order or of a fork. The file is JSON, and is converted to this binary form to be checked.

use nom::bytes::streaming::take;

use crate::layout::HASH;
use crate::parse::{be_u8, clock_event, event, node_id};
use crate::reader::{ParseResult, Reader};
use crate::{Label, Name, NodeId, ParseError, Problem, Record, RecordBuf, WireHash, fields as f};

/// The first bytes of the binary form.
pub const MAGIC: &[u8; 8] = b"LOTIEVID";

/// What an evidence file says that its records show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statement {
    /// One event came before another.
    Order {
        /// The first record.
        earlier: Name,
        /// The last record.
        later: Name,
    },
    /// This node has forked: the first two records are rival clock events. Any further records show that
    /// neither rival is an event that poses.
    Fork(NodeId),
}

/// A parsed evidence file.
pub struct EvidenceFile<'a> {
    /// What the file claims.
    pub statement: Statement,
    /// Whether the file says that its records are signed.
    pub is_signed: bool,
    /// The records that are to show the claim.
    pub records: Vec<(Label, Record<'a>)>,
}

fn flag(r: &mut Reader<()>, name: &'static str) -> ParseResult<bool> {
    let at = r.offset();
    match r.field(&f::PROOF_KIND, name, be_u8)?.into() {
        found @ 2.. => Err(r.error(name, at, Problem::Unknown { expected: "0 or 1", found })),
        number => Ok(number == 1),
    }
}

/// Parses bytes that start with [`MAGIC`].
pub fn parse(file: &[u8]) -> Result<EvidenceFile<'_>, ParseError> {
    let r = &mut Reader::new(file, ());
    r.field(&f::PROOF_MAGIC, "magic", take(MAGIC.len()))?;
    let node = |r: &mut Reader<()>| r.field(&f::REF_CREATOR, "node", node_id);
    let name = |r: &mut Reader<()>| {
        let creator = node(r)?;
        let hash = WireHash(r.field(&f::REF_HASH, "hash", take(HASH))?);
        Ok((creator, hash.digest().unwrap_or_default()))
    };
    let statement = match flag(r, "type")? {
        false => Statement::Order { earlier: name(r)?, later: name(r)? },
        true => Statement::Fork(node(r)?),
    };
    let (is_signed, mut records) = (flag(r, "signed")?, Vec::new());
    while !r.rest().is_empty() {
        let record = if flag(r, "kind")? { clock_event(r)? } else { event(r)? };
        records.push((Label("records", Some(records.len())), record));
    }
    Ok(EvidenceFile { statement, is_signed, records })
}

/// The bytes that [`parse`] reads.
pub fn encode(statement: Statement, is_signed: bool, records: &[RecordBuf]) -> Vec<u8> {
    let mut out = match statement {
        Statement::Order { earlier: (a, a_hash), later: (b, b_hash) } => {
            [&MAGIC[..], &[0], &a.0, &a_hash.0, &b.0, &b_hash.0].concat()
        }
        Statement::Fork(node) => [&MAGIC[..], &[1], &node.0].concat(),
    };
    out.push(is_signed.into());
    for record in records {
        out.push(record.tick().is_some().into());
        record.put(&mut out);
    }
    out
}
