//! Files whose records do not form a chain: a node's snapshot, and an evidence file.

use loti_proof::evidence::{self, EvidenceFile};
pub use loti_proof::evidence::{MAGIC as EVIDENCE_MAGIC, Statement};

use crate::base::reader::Reader;
use crate::loti::snapshot::{self, Cursor, Item};
use crate::loti::wire::{Label, ParseError, Record};

/// The records of either kind of file.
pub struct Bundle<'a> {
    /// An evidence file's statement, and whether it says that the records are signed.
    pub claim: Option<(Statement, bool)>,
    /// In the order of the file.
    pub records: Vec<(Label, Record<'a>)>,
    /// Bytes after the end.
    pub trailing: &'a [u8],
}

/// Everything in a snapshot or an evidence file except its records.
#[derive(Clone, Copy, Debug)]
pub struct BundleHead<'a> {
    /// An evidence file's statement, and whether it says that the records are signed.
    pub claim: Option<(Statement, bool)>,
    /// Bytes after the end.
    pub trailing: &'a [u8],
}

/// Whether the bytes start as a snapshot or an evidence file does.
pub fn is_bundle(file: &[u8]) -> bool {
    file.starts_with(snapshot::MAGIC) || file.starts_with(EVIDENCE_MAGIC)
}

/// Parses either kind of file.
pub fn parse(file: &[u8]) -> Result<Bundle<'_>, ParseError> {
    let mut records = Vec::new();
    let BundleHead { claim, trailing } =
        read(file, |label, record| records.push((label, *record)))?;
    Ok(Bundle { claim, records, trailing })
}

/// Parses the file, and hands each record to `take`.
pub(crate) fn read<'a>(
    file: &'a [u8],
    mut take: impl FnMut(Label, &Record<'a>),
) -> Result<BundleHead<'a>, ParseError> {
    if file.starts_with(EVIDENCE_MAGIC) {
        let EvidenceFile { statement, is_signed, records } = evidence::parse(file)?;
        for (label, record) in &records {
            take(*label, record);
        }
        return Ok(BundleHead { claim: Some((statement, is_signed)), trailing: &[] });
    }
    let (r, mut cursor) = (&mut Reader::new(file, ()), Cursor::default());
    while !cursor.is_at_end() {
        if let (label, Item::Event(record) | Item::Tick(record, _) | Item::Unreferenced(record)) =
            cursor.read(r)?
        {
            take(label, &record);
        }
    }
    Ok(BundleHead { claim: None, trailing: r.rest() })
}
