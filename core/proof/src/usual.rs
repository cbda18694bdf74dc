//! Short cuts through what nearly all traffic is: 32-byte hashes, and chains below 2^32. Each gives
//! `None` for anything else, which the parser then reads field by field.

#![allow(missing_docs)]

use crate::layout::{HASH, PREFIX, WHOLE_REFERENCE};
use crate::record::{Elements, are_whole};
use crate::*;

#[inline(always)]
pub fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

#[inline(always)]
pub fn prefix(bytes: &mut &[u8]) -> Option<usize> {
    Some(u32::from_be_bytes(take(bytes)?) as usize)
}

#[inline(always)]
pub fn hash<'a>(bytes: &mut &'a [u8]) -> Option<WireHash<'a>> {
    (prefix(bytes)? == HASH).then(|| bytes.split_off(..HASH).map(WireHash))?
}

#[inline(always)]
pub fn chain(bytes: &mut &[u8]) -> Option<u64> {
    Some(u64::from_be_bytes(take(bytes)?)).filter(|chain| *chain <= u32::MAX.into())
}

/// Takes them for whole. `end` is the offset at which `bytes` end.
#[inline(always)]
fn presumed_references<'a>(bytes: &mut &'a [u8], end: usize) -> Option<References<'a>> {
    let count = prefix(bytes)?;
    let offset = end - bytes.len();
    let bytes = bytes.split_off(..count.checked_mul(WHOLE_REFERENCE)?)?;
    Some(References(Elements { offset, count, bytes, is_usual: true }))
}

/// The list at the start of `bytes`, which stand at `offset`.
#[inline(always)]
pub(crate) fn references(mut bytes: &[u8], offset: usize) -> Option<References<'_>> {
    let end = offset + bytes.len();
    presumed_references(&mut bytes, end).filter(|it| are_whole(it.0.bytes))
}

/// Takes its references for whole, as they are in a list that [`clock_events`] gave.
#[inline(always)]
pub(crate) fn clock_event<'a>(bytes: &mut &'a [u8], end: usize) -> Option<Record<'a>> {
    Some(Record {
        offset: end - bytes.len(),
        creator: NodeId(take(bytes)?),
        hash: hash(bytes)?,
        body: Body::Tick(Tick {
            chain: chain(bytes)?,
            timestamp: Timestamp(i64::from_be_bytes(take(bytes)?)),
        }),
        salt: Salt(u64::from_be_bytes(take(bytes)?)),
        references: presumed_references(bytes, end)?,
        signature: prefix(bytes).and_then(|length| bytes.split_off(..length))?,
    })
}

/// The list at the start of `bytes`, which stand at `offset`.
#[inline(always)]
pub(crate) fn clock_events(mut bytes: &[u8], offset: usize) -> Option<ClockEvents<'_>> {
    let count = prefix(&mut bytes)?;
    let (mut rest, offset) = (bytes, offset + PREFIX);
    for _ in 0..count {
        clock_event(&mut rest, offset + bytes.len())
            .filter(|it| are_whole(it.references.0.bytes))?;
    }
    let bytes = &bytes[..bytes.len() - rest.len()];
    Some(ClockEvents(Elements { offset, count, bytes, is_usual: true }))
}
