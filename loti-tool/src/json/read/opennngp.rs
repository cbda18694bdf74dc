//! An OpenNNGP datagram from its fields. A length that is given stays as given.

use anyhow::Result;
use loti_core::opennngp::{self, DATA_FLOAT, Record, VERSION};

use super::node::Node;
use crate::values;

pub fn message(node: &Node) -> Result<Vec<u8>> {
    let object = node.object(&["version", "length", "records"])?;
    let version = object.optional("version", Node::number)?.unwrap_or(VERSION);
    let records = object.optional("records", |records| records.list(record))?.unwrap_or_default();
    opennngp::encode(version, object.optional("length", Node::number)?, &records)
        .map_err(|error| node.error(error))
}

fn record(node: &Node) -> Result<Record> {
    let object = node.object(&["command", "option", "id", "value"])?;
    let command = object.optional("command", Node::number)?.unwrap_or(DATA_FLOAT);
    let value =
        if command == DATA_FLOAT { Some(object.required("value")?) } else { object.get("value") };
    let value = value.map_or(Ok(0.0), |value| value.parsed(values::float))?;
    let option = object.optional("option", Node::number)?.unwrap_or(0);
    Ok(Record { command, option, ..Record::reading(object.required("id")?.number()?, value) })
}

/// JSON has one NaN, and no value for an unknown command.
pub fn covered(raw: &[u8]) -> Option<Vec<u8>> {
    let message = opennngp::parse(raw).ok()?;
    let as_written = |record: Record| {
        let value =
            record.value().map_or(0.0, |value| if value.is_nan() { f32::NAN } else { value });
        Record { data: value.to_le_bytes(), ..record }
    };
    let records: Vec<_> = message.records().map(as_written).collect();
    opennngp::encode(message.version, Some(message.length), &records).ok()
}
