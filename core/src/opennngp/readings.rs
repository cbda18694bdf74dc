//! One datagram: its parser, its encoder and its faults.

use std::fmt;
use std::str::FromStr;

use nom::bytes::streaming::take;
use nom::number::streaming::{le_f32, le_u8, le_u16};

use super::fields as f;
use crate::base::finding::{Code, Finding, Judgement};
use crate::base::hex::TextError;
use crate::base::reader::{Group, Observer, ParseError, Reader};
use crate::base::text::{Count, Hex};

/// The only version that there is.
pub const VERSION: u8 = 1;
/// The command of a record whose value is a float.
pub const DATA_FLOAT: u8 = 1;
pub(crate) const MOST_RECORDS: usize = 31;
const HEADER: usize = 2;
const RECORD: usize = 8;

/// One record of a datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Measurement {
    /// What the value is.
    pub command: u8,
    /// This field has no known meaning.
    pub option: u8,
    /// Which sensor.
    pub id: u16,
    /// The value.
    pub data: [u8; 4],
}

impl Measurement {
    /// A float from this sensor.
    pub fn new(id: u16, value: f32) -> Self {
        Self { command: DATA_FLOAT, option: 0, id, data: value.to_le_bytes() }
    }

    /// `None` if the command is not known.
    pub fn value(&self) -> Option<f32> {
        (self.command == DATA_FLOAT).then(|| f32::from_le_bytes(self.data))
    }

    fn read(reader: &mut Reader<impl Observer>) -> Result<Self, ParseError> {
        reader.open(&f::RECORD);
        let command = reader.field(&f::COMMAND, "command", le_u8)?;
        let option = reader.field(&f::OPTION, "option", le_u8)?;
        let id = reader.field(&f::ID, "id", le_u16)?;
        let data = reader.rest().first_chunk().copied().unwrap_or_default();
        match command {
            DATA_FLOAT => reader.field(&f::VALUE, "value", le_f32).map(drop)?,
            _ => reader.field(&f::DATA, "data", take(data.len())).map(drop)?,
        }
        reader.close(Group::Other);
        Ok(Self { command, option, id, data })
    }
}

/// One datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Readings<'a> {
    /// The datagram's first byte.
    pub version: u8,
    /// The size that the datagram states.
    pub length: u8,
    /// The whole records that both the length and the datagram have room for.
    records: &'a [u8],
}

impl<'a> Readings<'a> {
    /// Each whole record.
    pub fn records(&self) -> impl Iterator<Item = Measurement> + Clone + use<'a> {
        self.records
            .chunks(RECORD)
            .filter_map(|bytes| Measurement::read(&mut Reader::at(bytes, 0)).ok())
    }
}

/// Fails only if there is no whole header.
pub fn parse(bytes: &[u8]) -> Result<Readings<'_>, ParseError> {
    read(&mut Reader::at(bytes, 0))
}

pub(super) fn read<'a>(reader: &mut Reader<'a, impl Observer>) -> Result<Readings<'a>, ParseError> {
    let version = reader.field(&f::VERSION, "version", le_u8)?;
    let length = reader.field(&f::LENGTH, "length", le_u8)?;
    let room = usize::from(length).saturating_sub(HEADER).min(reader.rest().len());
    let count = if version == VERSION { room / RECORD } else { 0 };
    let records = &reader.rest()[..count * RECORD];
    (0..count).try_for_each(|_| Measurement::read(reader).map(drop))?;
    Ok(Readings { version, length, records })
}

/// This many records do not fit into a datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} records are too many: the length is one byte, so a datagram holds {MOST_RECORDS}")]
pub struct TooManyRecords(pub usize);

/// With no `length`, the right length is written.
pub fn encode(
    version: u8,
    length: Option<u8>,
    records: &[Measurement],
) -> Result<Vec<u8>, TooManyRecords> {
    let size =
        u8::try_from(HEADER + RECORD * records.len()).map_err(|_| TooManyRecords(records.len()))?;
    let mut bytes = vec![version, length.unwrap_or(size)];
    for Measurement { command, option, id, data } in records {
        bytes.extend([[*command, *option], id.to_le_bytes()].concat().iter().chain(data));
    }
    Ok(bytes)
}

fn is_possible(length: u8) -> bool {
    usize::from(length) % RECORD == HEADER
}

/// What the datagram's bytes amount to.
pub fn check(bytes: &[u8]) -> Judgement {
    let mut findings = Vec::new();
    let size = bytes.len();
    let bad_length =
        |what: &str| Finding::at(Code::BadLength, "length", size.min(1)..size.min(HEADER), what);
    match parse(bytes) {
        Err(_) => findings.push(bad_length(&format!(
            "expected a header of 2 bytes, found {}",
            Count(size, "byte")
        ))),
        Ok(message @ Readings { version: VERSION, length, .. }) => {
            if usize::from(length) != size {
                findings.push(bad_length(&format!(
                    "expected {size}, the datagram's size, found {length}"
                )));
            }
            if !is_possible(length) {
                findings.push(bad_length(&format!(
                    "expected 2 for the header and 8 for each record, found {length}"
                )));
            }
            for (index, record) in
                message.records().enumerate().filter(|(_, record)| record.value().is_none())
            {
                let at = HEADER + index * RECORD;
                let what = format!("expected 1, found {}", record.command);
                findings.push(Finding::at(
                    Code::UnknownCommand,
                    format_args!("records[{index}].command"),
                    at..at + 1,
                    what,
                ));
            }
        }
        Ok(Readings { version, .. }) => {
            findings.push(Finding::at(
                Code::BadVersion,
                "version",
                0..1,
                format_args!("expected 1, found {version}"),
            ));
        }
    }
    findings.into()
}

/// All the evidence that there is: a faultless message with at least one record.
pub fn has_opennngp_shape(bytes: &[u8]) -> bool {
    bytes.len() > HEADER && bytes[0] == VERSION && check(bytes).findings.is_empty()
}

/// The size of the first of several messages that stand back to back, or `None` if more bytes are
/// needed. Nothing marks where the next message starts after a bad length, so such a message takes all
/// the bytes that it can.
pub fn cut(bytes: &[u8], at_end: bool) -> Option<usize> {
    let stated = bytes.get(1).copied().filter(|length| is_possible(*length));
    let size = usize::from(stated.unwrap_or(u8::MAX));
    (size <= bytes.len() || (at_end && !bytes.is_empty())).then(|| size.min(bytes.len()))
}

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.value() {
            // Debug gives an exponent where Display would give forty zeros.
            Some(value) => write!(f, "{}={value:?}", self.id),
            None => write!(f, "{}=0x{}", self.id, Hex(&self.data)),
        }
    }
}

/// A reading's value, as people type it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Float(pub f32);

impl FromStr for Float {
    type Err = TextError;

    fn from_str(text: &str) -> Result<Self, TextError> {
        match text.trim().parse::<f32>() {
            Ok(value) if value.is_infinite() && text.contains(char::is_numeric) => Err(TextError(
                format!("expected a number within ±{:e}, which a 32-bit float can hold", f32::MAX),
            )),
            Ok(value) => Ok(Self(value)),
            Err(_) => Err(TextError("expected a number such as 1.5, or nan, inf or -inf".into())),
        }
    }
}
