//! A datagram's JSON. A length that is given stays as given.

use serde::Deserialize;
use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::readings::{self, DATA_FLOAT, Float, Measurement, Readings, VERSION};
use crate::base::json::{
    AsJson, Json, JsonError, List, Number, Sealing, Shape, Typed, object, put,
};

pub const SHAPE: Shape =
    Shape { key: "opennngp", marks: &["records", "version"], derived: &[], encode, covered };

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReadingsJson {
    version: Option<Number<u8>>,
    length: Option<Number<u8>>,
    records: Option<Vec<ReadingJson>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReadingJson {
    command: Option<Number<u8>>,
    option: Option<Number<u8>>,
    id: Number<u16>,
    value: Option<Typed<Float>>,
}

fn encode(json: &Json, _: &mut Sealing) -> Result<Vec<u8>, JsonError> {
    let ReadingsJson { version, length, records } = json.read()?;
    let reading = |(index, fields): (usize, ReadingJson)| {
        let command = fields.command.map_or(DATA_FLOAT, |Number(command)| command);
        if command == DATA_FLOAT && fields.value.is_none() {
            return Err(json.member("records").element(index).missing("value"));
        }
        let value = fields.value.map_or(0.0, |Typed(Float(value))| value);
        let option = fields.option.unwrap_or_default().0;
        Ok(Measurement { command, option, ..Measurement::new(fields.id.0, value) })
    };
    let records: Vec<_> =
        records.into_iter().flatten().enumerate().map(reading).collect::<Result<_, _>>()?;
    let version = version.map_or(VERSION, |Number(version)| version);
    readings::encode(version, length.map(|Number(length)| length), &records)
        .map_err(|error| json.error(error))
}

/// JSON has one NaN, and no value for an unknown command.
pub fn covered(raw: &[u8]) -> Option<Vec<u8>> {
    let message = readings::parse(raw).ok()?;
    let as_written = |record: Measurement| {
        let value =
            record.value().map_or(0.0, |value| if value.is_nan() { f32::NAN } else { value });
        Measurement { data: value.to_le_bytes(), ..record }
    };
    let records: Vec<_> = message.records().map(as_written).collect();
    readings::encode(message.version, Some(message.length), &records).ok()
}

object!(AsJson<Measurement>, |AsJson(record), object| {
    put!(object, "command": record.command, "option": record.option, "id": record.id);
    match record.value() {
        Some(value) if !value.is_finite() => {
            put!(object, "value": value.to_string().to_lowercase())
        }
        // As a double, so that a reader gets the very number that was sent.
        value => put!(object, "value": value.map(f64::from)),
    }
});

object!(AsJson<Readings<'_>>, |AsJson(message), object| {
    put!(object, "version": message.version, "length": message.length, "records": List(message.records().map(AsJson)));
});
