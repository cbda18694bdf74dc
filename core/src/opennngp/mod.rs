//! OpenNNGP version 1: sensor readings over UDP. Its byte order is inferred to be little-endian.

mod fields;
mod json;
mod readings;

pub use readings::{
    DATA_FLOAT, Float, Measurement, Readings, TooManyRecords, VERSION, check, encode, parse,
};

use crate::base::fields::Value;
use crate::base::finding::{Code, Judgement};
use crate::base::json::{AsJson, Members};
use crate::base::packet::Packet;
use crate::base::protocol::{Marks, Protocol, Scope};
use crate::base::reader::Reader;
use crate::base::text::Count;
use crate::base::tree::{Role, Tree};

/// How many readings a summary line gives.
const MOST_NAMED: usize = 6;

/// Sensor readings over UDP.
pub static PROTOCOL: Protocol = Protocol {
    name: "opennngp",
    short_title: "OpenNNGP",
    title: "Open NetNode Grid Protocol",
    fields: fields::FIELDS,
    findings: &[Code::BadVersion, Code::BadLength, Code::UnknownCommand, Code::Incomplete],
    limits: &[],
    // The protocol has no port of its own.
    usual_port: 40100,
    marks: Marks {
        has_shape: |bytes, _| readings::has_opennngp_shape(bytes),
        is_too_short: |_| false,
        merged_size: |_| None,
        // With no magic number, too much other traffic would match by chance.
        is_sought: false,
        scope: Scope::Conversation,
        why_missed: "nothing marks OpenNNGP",
    },
    files: &[],
    cut: Some(readings::cut),
    streaming: None,
    json: &[json::SHAPE],
    unverified: None,
};

/// The result of parsing and checking one datagram.
#[derive(Clone)]
pub struct OpenNngp {
    pub(crate) judgement: Judgement,
}

pub(crate) fn summarise(bytes: &[u8], line: &mut String) {
    let summary = match parse(bytes) {
        Err(_) => format!("No header: {}", Count(bytes.len(), "byte")),
        Ok(message) if message.version != VERSION => format!("Version {}", message.version),
        Ok(message) => match message.records().count() {
            0 => "No records".into(),
            count => {
                let named: Vec<_> =
                    message.records().take(MOST_NAMED).map(|record| record.to_string()).collect();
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

impl OpenNngp {
    pub(crate) fn new(packet: &Packet) -> Self {
        Self { judgement: packet.judge(check) }
    }

    pub(crate) fn tree(&self, bytes: &[u8]) -> Tree {
        let mut reader = Reader::new(bytes, Tree::default());
        let records = readings::read(&mut reader).into_iter().flat_map(|message| message.records());
        let end = reader.offset();
        let mut tree = reader.observer;
        let groups = tree.items.iter_mut().filter(|item| item.field.is(&fields::RECORD));
        groups.zip(records).for_each(|(group, record)| group.shown = Some(record.to_string()));
        if end < bytes.len() {
            tree.add(Role::Wire, &fields::UNREAD, end..bytes.len(), Value::Bytes);
        }
        tree.derive(&fields::VERDICT, self.judgement.verdict.to_string());
        tree
    }
}

/// Tells whether the fields alone give the bytes back.
pub(crate) fn put_fields(bytes: &[u8], line: &mut Members) -> bool {
    line.put("opennngp", parse(bytes).ok().map(AsJson));
    json::covered(bytes).as_deref() == Some(bytes)
}
