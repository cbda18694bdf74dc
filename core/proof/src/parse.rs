//! Records and chains, field by field. All integers are big-endian.

#![allow(missing_docs)]

use nom::{IResult, Needed};

use crate::field::Field;
use crate::layout::{MIN_CLOCK_EVENT, MIN_REFERENCE};
use crate::reader::{Group, Observer, ParseResult, Reader};
use crate::record::Elements;
use crate::{fields as f, *};

#[inline(always)]
pub fn chain<'a>(r: &mut Reader<'a, impl Observer>) -> ParseResult<Chain<'a>> {
    r.place.record = Some(Position::Event.label());
    let event = event(r)?;
    r.place.record = None;
    Ok(Chain {
        event,
        lower: bound(r, &f::LOWER, "lower", Position::Lower)?,
        upper: bound(r, &f::UPPER, "upper", Position::Upper)?,
    })
}

#[inline(always)]
fn bound<'a>(
    r: &mut Reader<'a, impl Observer>,
    field: &'static Field,
    name: &'static str,
    position: fn(usize) -> Position,
) -> ParseResult<ClockEvents<'a>> {
    let elements = array(r, field, name, MIN_CLOCK_EVENT, |r, index| {
        r.place.record = Some(position(index).label());
        clock_event(r).map(drop)
    });
    elements.map(ClockEvents)
}

#[inline(always)]
pub fn event<'a>(r: &mut Reader<'a, impl Observer>) -> ParseResult<Record<'a>> {
    r.open(&f::EVENT);
    let record = Record {
        offset: r.offset(),
        creator: r.field(&f::EVENT_CREATOR, "creator", node_id)?,
        hash: hash(r, &f::EVENT_HASH, "hash")?,
        body: Body::Content(blob(r, &f::DATA_LENGTH, &f::EVENT_DATA, "data")?),
        salt: Salt(r.field(&f::EVENT_SALT, "salt", be_u64)?),
        references: references(r)?,
        signature: blob(r, &f::SIGNATURE_LENGTH, &f::SIGNATURE, "signature")?,
    };
    r.observer.record(&record, &r.place);
    r.close(Group::Other);
    Ok(record)
}

#[inline(always)]
pub fn clock_event<'a>(r: &mut Reader<'a, impl Observer>) -> ParseResult<Record<'a>> {
    r.open(&f::CLOCK);
    let record = Record {
        offset: r.offset(),
        creator: r.field(&f::CLOCK_CREATOR, "creator", node_id)?,
        hash: hash(r, &f::CLOCK_HASH, "hash")?,
        body: Body::Tick(Tick {
            chain: r.field(&f::CLOCK_CHAIN, "chain", be_u64)?,
            timestamp: r.field(&f::CLOCK_TIMESTAMP, "timestamp", timestamp)?,
        }),
        salt: Salt(r.field(&f::CLOCK_SALT, "salt", be_u64)?),
        references: references(r)?,
        signature: blob(r, &f::SIGNATURE_LENGTH, &f::SIGNATURE, "signature")?,
    };
    r.observer.record(&record, &r.place);
    r.close(Group::Other);
    Ok(record)
}

#[inline(always)]
pub fn references<'a>(r: &mut Reader<'a, impl Observer>) -> ParseResult<References<'a>> {
    let elements = array(r, &f::REFERENCES, "references", MIN_REFERENCE, |r, index| {
        r.place.element = Some(("references", index));
        reference(r).map(drop)
    });
    elements.map(References)
}

#[inline(always)]
pub fn reference<'a>(r: &mut Reader<'a, impl Observer>) -> ParseResult<Reference<'a>> {
    r.open(&f::REF);
    let reference = Reference {
        creator: r.field(&f::REF_CREATOR, "creator", node_id)?,
        hash: hash(r, &f::REF_HASH, "hash")?,
    };
    r.close(Group::Other);
    Ok(reference)
}

#[inline(always)]
fn prefix<O: Observer>(input: &[u8]) -> IResult<&[u8], u32, ()> {
    O::ODD_PREFIX.map_or_else(|| be_u32(input), |read| read(input).ok_or(nom::Err::Error(())))
}

/// A u32 count, then the elements.
#[inline(always)]
pub fn array<'a, O: Observer>(
    r: &mut Reader<'a, O>,
    field: &'static Field,
    name: &'static str,
    least_size: usize,
    mut element: impl FnMut(&mut Reader<'a, O>, usize) -> ParseResult<()>,
) -> ParseResult<Elements<'a>> {
    let place = r.place;
    let start = r.offset();
    r.open(field);
    let count = r.field(&f::COUNT, name, prefix::<O>)? as usize;
    let offset = r.offset();
    let bytes = r.rest();
    // If a count is only a little too large, the parse fails at an element. The elements before it are
    // then still shown.
    if count > bytes.len() {
        let count = count as u64;
        let left = bytes.len();
        let needed = count * least_size as u64;
        return Err(r.error(name, start, Problem::CountTooLarge { count, needed, left }));
    }
    for index in 0..count {
        element(r, index)?;
    }
    r.place = place;
    r.close(Group::List(count));
    Ok(Elements { offset, count, bytes: &bytes[..r.offset() - offset] })
}

/// A u32 length, then the bytes.
#[inline(always)]
pub fn blob<'a, O: Observer>(
    r: &mut Reader<'a, O>,
    length: &'static Field,
    field: &'static Field,
    name: &'static str,
) -> ParseResult<&'a [u8]> {
    let length = r.field(length, name, prefix::<O>)?;
    let take = |input: &'a [u8]| match input.split_at_checked(length as usize) {
        Some((bytes, rest)) => Ok((rest, bytes)),
        None => Err(nom::Err::Incomplete(Needed::new(length as usize - input.len()))),
    };
    r.field(field, name, take)
}

#[inline(always)]
pub fn hash<'a>(
    r: &mut Reader<'a, impl Observer>,
    field: &'static Field,
    name: &'static str,
) -> ParseResult<WireHash<'a>> {
    blob(r, &f::HASH_LENGTH, field, name).map(WireHash)
}

impl<'a> References<'a> {
    /// Each element, in order.
    pub fn iter(&self) -> impl Iterator<Item = Reference<'a>> + Clone + use<'a> {
        let mut reader = Reader::at(self.0.bytes, self.0.offset);
        (0..self.len()).map_while(move |_| reference(&mut reader).ok())
    }
}

impl<'a> ClockEvents<'a> {
    /// Each element, in order.
    pub fn iter(&self) -> impl Iterator<Item = Record<'a>> + Clone + use<'a> {
        let mut reader = Reader::at(self.0.bytes, self.0.offset);
        (0..self.len()).map_while(move |_| clock_event(&mut reader).ok())
    }
}

/// Declares a parser of one fixed-size value. nom's own parsers read byte by byte, which costs a tenth
/// of a run's time.
macro_rules! fixed {
    ($($name:ident: $type:ty = $convert:expr;)*) => {
        $(#[inline(always)]
        pub fn $name(input: &[u8]) -> IResult<&[u8], $type, ()> {
            match input.split_first_chunk::<{ size_of::<$type>() }>() {
                Some((bytes, rest)) => Ok((rest, $convert(*bytes))),
                None => Err(nom::Err::Incomplete(Needed::new(size_of::<$type>() - input.len()))),
            }
        })*
    };
}

fixed! {
    be_u8: u8 = u8::from_be_bytes;
    be_u32: u32 = u32::from_be_bytes;
    be_u64: u64 = u64::from_be_bytes;
    timestamp: Timestamp = |bytes| Timestamp(i64::from_be_bytes(bytes));
    node_id: NodeId = NodeId;
}
