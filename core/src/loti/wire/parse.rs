//! The three datagrams, field by field. `loti-proof` reads the records in them.

use loti_proof::parse::{array, be_u8, be_u64, blob, chain, hash, node_id, timestamp};
pub(crate) use loti_proof::parse::{clock_event, event};

use super::layout::ID;
use super::*;
use crate::base::reader::{Observer, ParseResult, Reader};
use crate::loti::fields as f;

/// Parses one UDP payload, without allocating.
pub fn parse(payload: &[u8]) -> Result<Datagram<'_>, ParseError> {
    datagram(&mut Reader::new(payload, ()))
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
fn path<'a>(r: &mut Reader<'a, impl Observer>) -> ParseResult<Path<'a>> {
    let elements = array(r, &f::PATH, "path", ID, |r, index| {
        r.place.element = Some(("path", index));
        r.field(&f::PATH_NODE, "", node_id).map(drop)
    });
    elements.map(Path)
}
