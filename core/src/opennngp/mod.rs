//! OpenNNGP version 1: sensor readings over UDP. Its byte order is inferred to be little-endian.

mod fields;
mod message;

pub use fields::PROTOCOL;
pub use message::{
    DATA_FLOAT, MOST_RECORDS, Message, Record, TooManyRecords, VERSION, check, cut, encode,
    has_opennngp_shape, parse,
};

use std::fmt;

use crate::dissect::Dissection;
use crate::fields::{Protocol, Role, Tree, Value};
use crate::reader::Reader;
use crate::text::{Count, Hex, Names};
use crate::verify::{Finding, Report, Verdict};

/// How many readings a summary line gives.
const MOST_NAMED: usize = 6;

/// One datagram, with its verdict.
#[derive(Clone, Copy)]
pub struct OpenNngp<'a> {
    pub bytes: &'a [u8],
    pub report: &'a Report,
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.value() {
            // Debug gives an exponent where Display would give forty zeros.
            Some(value) => write!(f, "{}={value:?}", self.id),
            None => write!(f, "{}=0x{}", self.id, Hex(&self.data)),
        }
    }
}

impl Dissection for OpenNngp<'_> {
    fn protocol(&self) -> &'static Protocol {
        &PROTOCOL
    }

    fn bytes(&self) -> &[u8] {
        self.bytes
    }

    fn verdict(&self) -> Verdict {
        self.report.verdict
    }

    fn findings(&self) -> [&[Finding]; 2] {
        [&self.report.findings, &[]]
    }

    fn summarise(&self, _: &Names, line: &mut String) {
        let summary = match parse(self.bytes) {
            Err(_) => format!("No header: {}", Count(self.bytes.len(), "byte")),
            Ok(message) if message.version != VERSION => format!("Version {}", message.version),
            Ok(message) => match message.records().count() {
                0 => "No records".into(),
                count => {
                    let named: Vec<_> = message
                        .records()
                        .take(MOST_NAMED)
                        .map(|record| record.to_string())
                        .collect();
                    format!(
                        "{}: {}{}",
                        Count(count, "record"),
                        named.join(" "),
                        if count > MOST_NAMED { " …" } else { "" }
                    )
                }
            },
        };
        line.push_str(&summary);
    }

    fn tree(&self, _: &Names) -> Tree {
        let mut reader = Reader::new(self.bytes, Tree::default());
        let records = message::read(&mut reader).into_iter().flat_map(|message| message.records());
        let (end, mut tree) = (reader.offset(), reader.observer);
        let groups = tree.items.iter_mut().filter(|item| item.field.is(&fields::RECORD));
        groups.zip(records).for_each(|(group, record)| group.shown = Some(record.to_string()));
        if end < self.bytes.len() {
            tree.add(Role::Wire, &fields::UNREAD, end..self.bytes.len(), Value::Bytes);
        }
        tree.derive(&fields::VERDICT, self.verdict().to_string());
        tree
    }
}
