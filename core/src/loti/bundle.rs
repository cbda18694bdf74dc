//! Files of records that are no chain: a node's snapshot, and an evidence file.

use loti_proof::evidence::{self, EvidenceFile};
pub use loti_proof::evidence::{MAGIC as EVIDENCE_MAGIC, Statement};

use crate::base::reader::Reader;
use crate::loti::snapshot::{self, Cursor, Item};
use crate::loti::wire::{Label, ParseError, Record};

/// The records of either kind of file.
pub struct Bundle<'a> {
    /// An evidence file's statement, and whether it says that the records are signed.
    pub claim: Option<(Statement, bool)>,
    pub records: Vec<(Label, Record<'a>)>,
    pub trailing: &'a [u8],
}

pub fn is_bundle(file: &[u8]) -> bool {
    file.starts_with(snapshot::MAGIC) || file.starts_with(EVIDENCE_MAGIC)
}

pub fn parse(file: &[u8]) -> Result<Bundle<'_>, ParseError> {
    let r = &mut Reader::new(file, ());
    if file.starts_with(EVIDENCE_MAGIC) {
        let EvidenceFile { statement, is_signed, records } = evidence::parse(file)?;
        return Ok(Bundle { claim: Some((statement, is_signed)), records, trailing: &[] });
    }
    let (mut cursor, mut records) = (Cursor::default(), Vec::new());
    while !cursor.is_at_end() {
        if let (label, Item::Event(record) | Item::Tick(record, _) | Item::Unreferenced(record)) =
            cursor.read(r)?
        {
            records.push((label, record));
        }
    }
    Ok(Bundle { claim: None, records, trailing: r.rest() })
}
