//! The wire format, field by field. All integers are big-endian.

use nom::{IResult, Needed};

use super::layout::{ID, MIN_CLOCK_EVENT, MIN_REFERENCE, PREFIX};
use super::view::Elements;
use super::*;
use crate::base::fields::Field;
use crate::base::reader::{Group, Observer, ParseResult, Reader};
use crate::loti::fields as f;

/// Parses one UDP payload, without allocating.
pub fn parse(payload: &[u8]) -> Result<Datagram<'_>, ParseError> {
    datagram(&mut Reader::quick(payload, 0)).map_err(|error| named_fault(payload, error))
}

#[cold]
fn named_fault(payload: &[u8], unnamed: ParseError) -> ParseError {
    datagram(&mut Reader::new(payload, ())).err().unwrap_or(unnamed)
}

#[inline(always)]
pub(crate) fn datagram<'a>(r: &mut Reader<'a, impl Observer>) -> ParseResult<Datagram<'a>> {
    let first = r.field(&f::TYPE, "type", be_u8)?;
    let unknown = Problem::Unknown { expected: "0, 1 or 2", found: first.into() };
    let kind = Kind::of(&[first]).ok_or_else(|| r.error("type", 0, unknown))?;
    let sender = r.field(&f::SENDER, "sender", node_id)?;
    let message = match kind {
        Kind::Notification => Message::Notification(notification(r)?),
        Kind::Request => Message::Request(request(r)?),
        Kind::Response => Message::Response(response(r)?),
    };
    Ok(Datagram { sender, message, trailing: r.rest() })
}

#[inline(always)]
fn notification<'a>(r: &mut Reader<'a, impl Observer>) -> ParseResult<Notification<'a>> {
    Ok(Notification {
        chain: r.field(&f::CHAIN, "chain", be_u64)?,
        last_hash: hash(r, &f::LAST_HASH, "last_hash")?,
        neighbor_hash: WireHash(blob(r, &f::NEIGHBOR_LENGTH, &f::NEIGHBOR_HASH, "neighbor_hash")?),
    })
}

#[inline(always)]
fn request<'a>(r: &mut Reader<'a, impl Observer>) -> ParseResult<Request<'a>> {
    Ok(Request {
        originator: r.field(&f::ORIGINATOR, "originator", node_id)?,
        event: Reference {
            creator: r.field(&f::EVENT_CREATOR, "event.creator", node_id)?,
            hash: hash(r, &f::EVENT_HASH, "event.hash")?,
        },
        range: TimeRange {
            lo: r.field(&f::RANGE_LO, "range.lo", timestamp)?,
            hi: r.field(&f::RANGE_HI, "range.hi", timestamp)?,
        },
        hop_limit: r.field(&f::HOP_LIMIT, "hop_limit", be_u64)?,
        path: path(r)?,
    })
}

#[inline(never)]
fn response<'a>(r: &mut Reader<'a, impl Observer>) -> ParseResult<Response<'a>> {
    Ok(Response {
        originator: r.field(&f::ORIGINATOR, "originator", node_id)?,
        chain: chain(r)?,
        path: path(r)?,
    })
}

#[inline(always)]
pub(crate) fn chain<'a>(r: &mut Reader<'a, impl Observer>) -> ParseResult<Chain<'a>> {
    r.go(|place| place.record = Some(Position::Event.place()));
    let event = event(r)?;
    r.go(|place| place.record = None);
    Ok(Chain {
        event,
        lower: bound(r, &f::LOWER, "lower", Position::Lower)?,
        upper: bound(r, &f::UPPER, "upper", Position::Upper)?,
    })
}

#[inline(always)]
fn bound<'a, O: Observer>(
    r: &mut Reader<'a, O>,
    field: &'static Field,
    name: &'static str,
    position: fn(usize) -> Position,
) -> ParseResult<ClockEvents<'a>> {
    if !O::HEARS_USUAL
        && let Some(list) = usual::clock_events(r.rest(), r.offset())
    {
        r.skip(PREFIX + list.0.bytes.len());
        return Ok(list);
    }
    let elements = array(r, field, name, MIN_CLOCK_EVENT, |r, index| {
        r.go(|place| place.record = Some(position(index).place()));
        clock_event(r).map(drop)
    });
    elements.map(ClockEvents)
}

#[inline(always)]
pub(crate) fn event<'a>(r: &mut Reader<'a, impl Observer>) -> ParseResult<Record<'a>> {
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
    r.close(Group::Other);
    Ok(record)
}

#[inline(always)]
pub(crate) fn clock_event<'a>(r: &mut Reader<'a, impl Observer>) -> ParseResult<Record<'a>> {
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
    r.close(Group::Other);
    Ok(record)
}

#[inline(always)]
pub(crate) fn references<'a, O: Observer>(r: &mut Reader<'a, O>) -> ParseResult<References<'a>> {
    if !O::HEARS_USUAL
        && let Some(list) = usual::references(r.rest(), r.offset())
    {
        r.skip(PREFIX + list.0.bytes.len());
        return Ok(list);
    }
    let elements = array(r, &f::REFERENCES, "references", MIN_REFERENCE, |r, index| {
        r.go(|place| place.element = Some(("references", index)));
        reference(r).map(drop)
    });
    elements.map(References)
}

#[inline(always)]
pub(crate) fn reference<'a>(r: &mut Reader<'a, impl Observer>) -> ParseResult<Reference<'a>> {
    r.open(&f::REF);
    let reference = Reference {
        creator: r.field(&f::REF_CREATOR, "creator", node_id)?,
        hash: hash(r, &f::REF_HASH, "hash")?,
    };
    r.close(Group::Other);
    Ok(reference)
}

#[inline(always)]
fn path<'a>(r: &mut Reader<'a, impl Observer>) -> ParseResult<Path<'a>> {
    let elements = array(r, &f::PATH, "path", ID, |r, index| {
        r.go(|place| place.element = Some(("path", index)));
        r.field(&f::PATH_NODE, "", node_id).map(drop)
    });
    elements.map(Path)
}

#[inline(always)]
fn prefix<O: Observer>(input: &[u8]) -> IResult<&[u8], u32, ()> {
    O::ODD_PREFIX.map_or_else(|| be_u32(input), |read| read(input).ok_or(nom::Err::Error(())))
}

/// A u32 count, then the elements.
#[inline(always)]
fn array<'a, O: Observer>(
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
    // A count that merely overshoots is left to fail at an element, which shows those before it.
    if count > bytes.len() {
        let count = count as u64;
        let left = bytes.len();
        let needed = count * least_size as u64;
        return Err(r.error(name, start, Problem::CountTooLarge { count, needed, left }));
    }
    for index in 0..count {
        element(r, index)?;
    }
    r.go(|inner| *inner = place);
    r.close(Group::List(count));
    Ok(Elements { offset, count, bytes: &bytes[..r.offset() - offset], is_usual: false })
}

/// A u32 length, then the bytes.
#[inline(always)]
pub(crate) fn blob<'a, O: Observer>(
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
fn hash<'a>(
    r: &mut Reader<'a, impl Observer>,
    field: &'static Field,
    name: &'static str,
) -> ParseResult<WireHash<'a>> {
    blob(r, &f::HASH_LENGTH, field, name).map(WireHash)
}

impl<'a> References<'a> {
    /// Each element, in order.
    pub fn iter(&self) -> impl Iterator<Item = Reference<'a>> + Clone + use<'a> {
        let mut reader = Reader::quick(self.0.bytes, self.0.offset);
        (0..self.len()).map_while(move |_| reference(&mut reader).ok())
    }
}

impl<'a> ClockEvents<'a> {
    /// Each element, in order.
    pub fn iter(&self) -> impl Iterator<Item = Record<'a>> + Clone + use<'a> {
        EachClockEvent { rest: self.0.bytes, end: self.span().end, is_usual: self.0.is_usual }
    }
}

#[derive(Clone)]
struct EachClockEvent<'a> {
    rest: &'a [u8],
    end: usize,
    is_usual: bool,
}

impl<'a> EachClockEvent<'a> {
    #[inline(never)]
    fn next_unusual(&mut self) -> Option<Record<'a>> {
        let mut reader = Reader::quick(self.rest, self.end - self.rest.len());
        let record = clock_event(&mut reader).ok()?;
        self.rest = reader.rest();
        Some(record)
    }
}

impl<'a> Iterator for EachClockEvent<'a> {
    type Item = Record<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Record<'a>> {
        match self.is_usual {
            true => usual::clock_event(&mut self.rest, self.end),
            false => self.next_unusual(),
        }
    }
}

/// Declares a parser of one fixed-size value. nom's own read byte by byte, which took a tenth of a run.
macro_rules! fixed {
    ($($visibility:vis $name:ident: $type:ty = $convert:expr;)*) => {
        $(#[inline(always)]
        $visibility fn $name(input: &[u8]) -> IResult<&[u8], $type, ()> {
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
    pub(crate) node_id: NodeId = NodeId;
}
