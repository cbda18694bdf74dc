//! Runs nom parsers over a packet, and adds what nom lacks: offsets, the name of the field that failed,
//! and an observer that is told of every field.

#![allow(missing_docs)]

use std::fmt;
use std::ops::Range;

use nom::{Needed, Parser};

use crate::Record;
use crate::field::{Field, Value};

/// Why and where a parse stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ParseError {
    /// The field that could not be read.
    pub place: Place,
    /// Where that field starts.
    pub offset: usize,
    /// What was wrong with the field.
    pub problem: Problem,
}

/// What was wrong with the field at which a parse stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Problem {
    /// The bytes end inside the field.
    Truncated {
        /// The field's size.
        needed: u64,
        /// How many bytes there were.
        left: usize,
    },
    /// A list cannot have that many elements in the bytes that are left.
    CountTooLarge {
        /// The number of elements.
        count: u64,
        /// How many bytes that many elements need at the least.
        needed: u64,
        /// How many bytes there were.
        left: usize,
    },
    /// The format defines no such value.
    Unknown {
        /// The values that the format defines, in words.
        expected: &'static str,
        /// The value.
        found: u64,
    },
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} at offset {}: {}", self.place, self.offset, self.problem)
    }
}

/// A length or a count in a message. A huge value is not quoted, since its bytes may be published content.
pub struct Size(pub u64);

impl Size {
    /// From this value on, a size is not quoted.
    pub const TOO_LARGE: u64 = 1 << 24;
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.0 < Self::TOO_LARGE { self.0.fmt(f) } else { f.write_str("over 16 million") }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Truncated { needed: 1, left } => write!(f, "expected 1 byte, found {left}"),
            Self::Truncated { needed, left } => {
                write!(f, "expected {} bytes, found {left}", Size(needed))
            }
            Self::CountTooLarge { count: count @ Size::TOO_LARGE.., left, .. } => {
                write!(f, "a count of {} cannot fit in the {left} bytes that are left", Size(count))
            }
            Self::CountTooLarge { count, needed, left } => {
                write!(f, "a count of {count} needs at least {needed} bytes, found {left}")
            }
            Self::Unknown { expected, found } => write!(f, "expected {expected}, found {found}"),
        }
    }
}

impl std::error::Error for ParseError {}
impl std::error::Error for Problem {}

/// Where a record stands in a chain or in any other file: a name and, in a list, an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub &'static str, pub Option<usize>);

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0)?;
        self.1.map_or(Ok(()), |index| write!(f, "[{index}]"))
    }
}

/// The path of a field, such as `upper[2].references[0].hash`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// Which chain of an order proof.
    pub chain: Option<u8>,
    pub record: Option<Label>,
    pub element: Option<(&'static str, usize)>,
    pub field: &'static str,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parts = [
            self.chain.map(|index| format!("chains[{index}]")),
            self.record.map(|label| label.to_string()),
            self.element.map(|(list, index)| format!("{list}[{index}]")),
            (!self.field.is_empty()).then(|| self.field.to_string()),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join("."))
    }
}

/// A group of fields, once all of it has been read.
pub enum Group {
    List(usize),
    Other,
}

pub type PrefixParser = fn(&[u8]) -> Option<(&[u8], u32)>;

/// Is told of each field as it is read. When a parse fails, an observer therefore has the fields before the fault.
pub trait Observer {
    /// Reads a length or a count as a faulty sender writes it.
    const ODD_PREFIX: Option<PrefixParser> = None;

    fn field(
        &mut self,
        _field: &'static Field,
        _place: &Place,
        _span: Range<usize>,
        _value: Value,
    ) {
    }
    /// All fields of a record have been read.
    fn record(&mut self, _record: &Record, _place: &Place) {}
    fn open(&mut self, _field: &'static Field, _offset: usize) {}
    fn close(&mut self, _group: Group, _place: &Place, _end: usize) {}
}

impl Observer for () {}

pub type ParseResult<T> = Result<T, ParseError>;

#[derive(Clone)]
pub struct Reader<'a, O> {
    rest: &'a [u8],
    end: usize,
    pub place: Place,
    pub observer: O,
}

impl<'a> Reader<'a, ()> {
    /// An unobserved reader of `bytes`, which start at `offset` in their packet.
    #[inline(always)]
    pub fn at(bytes: &'a [u8], offset: usize) -> Self {
        Self { rest: bytes, end: offset + bytes.len(), place: Place::default(), observer: () }
    }
}

impl<'a, O: Observer> Reader<'a, O> {
    pub fn new(bytes: &'a [u8], observer: O) -> Self {
        Self { rest: bytes, end: bytes.len(), place: Place::default(), observer }
    }

    pub fn offset(&self) -> usize {
        self.end - self.rest.len()
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Reads one field. The parser must be a streaming parser of nom, since those say how many bytes were missing.
    #[inline(always)]
    pub fn field<T>(
        &mut self,
        field: &'static Field,
        name: &'static str,
        mut parser: impl Parser<&'a [u8], Output = T, Error = ()>,
    ) -> ParseResult<T>
    where
        T: Copy + Into<Value>,
    {
        let start = self.offset();
        match parser.parse(self.rest) {
            Ok((rest, value)) => {
                self.rest = rest;
                let place = Place { field: name, ..self.place };
                self.observer.field(field, &place, start..self.offset(), value.into());
                Ok(value)
            }
            Err(error) => {
                let left = self.rest.len();
                let missing = match error {
                    nom::Err::Incomplete(Needed::Size(missing)) => missing.get(),
                    _ => 1,
                };
                let needed = left as u64 + missing as u64;
                Err(self.error(name, start, Problem::Truncated { needed, left }))
            }
        }
    }

    #[inline(always)]
    pub fn error(&self, name: &'static str, offset: usize, problem: Problem) -> ParseError {
        std::hint::cold_path();
        ParseError { place: Place { field: name, ..self.place }, offset, problem }
    }

    #[inline(always)]
    pub fn open(&mut self, field: &'static Field) {
        self.observer.open(field, self.offset());
    }

    #[inline(always)]
    pub fn close(&mut self, group: Group) {
        self.observer.close(group, &self.place, self.offset());
    }
}
