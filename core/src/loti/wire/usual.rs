//! Short cuts through what nearly all traffic is: 32-byte hashes, and chains below 2^32. Each gives
//! `None` for anything else, which the parser then reads field by field.

use super::layout::{HASH, PREFIX, WHOLE_REFERENCE};
use super::view::{Elements, are_whole};
use super::*;

#[inline(always)]
fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

#[inline(always)]
fn prefix(bytes: &mut &[u8]) -> Option<usize> {
    Some(u32::from_be_bytes(take(bytes)?) as usize)
}

#[inline(always)]
fn hash<'a>(bytes: &mut &'a [u8]) -> Option<WireHash<'a>> {
    (prefix(bytes)? == HASH).then(|| bytes.split_off(..HASH).map(WireHash))?
}

#[inline(always)]
fn chain(bytes: &mut &[u8]) -> Option<u64> {
    Some(u64::from_be_bytes(take(bytes)?)).filter(|chain| *chain <= u32::MAX.into())
}

/// A payload that is one notification, and no more.
#[inline(always)]
pub(crate) fn notification(mut payload: &[u8]) -> Option<Datagram<'_>> {
    let bytes = &mut payload;
    (take(bytes)? == [Kind::Notification as u8]).then_some(())?;
    let (sender, chain, last_hash) = (NodeId(take(bytes)?), chain(bytes)?, hash(bytes)?);
    let length = prefix(bytes)?;
    let message = Notification { chain, last_hash, neighbor_hash: WireHash(bytes) };
    let datagram = Datagram { sender, message: Message::Notification(message), trailing: &[] };
    (length == bytes.len() && matches!(length, 0 | HASH)).then_some(datagram)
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
pub(super) fn references(mut bytes: &[u8], offset: usize) -> Option<References<'_>> {
    let end = offset + bytes.len();
    presumed_references(&mut bytes, end).filter(|it| are_whole(it.0.bytes))
}

/// Takes its references for whole, as they are in a list that [`clock_events`] gave.
#[inline(always)]
pub(super) fn clock_event<'a>(bytes: &mut &'a [u8], end: usize) -> Option<Record<'a>> {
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
pub(super) fn clock_events(mut bytes: &[u8], offset: usize) -> Option<ClockEvents<'_>> {
    let count = prefix(&mut bytes)?;
    let (mut rest, offset) = (bytes, offset + PREFIX);
    for _ in 0..count {
        clock_event(&mut rest, offset + bytes.len())
            .filter(|it| are_whole(it.references.0.bytes))?;
    }
    let bytes = &bytes[..bytes.len() - rest.len()];
    Some(ClockEvents(Elements { offset, count, bytes, is_usual: true }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::reader::Reader;
    use crate::loti::testing::Author;

    /// The bytes, each start of them, one more, and each with one byte changed.
    fn variants(sound: Vec<u8>) -> Vec<Vec<u8>> {
        let changed = |(at, mask): (usize, u8)| {
            let mut bytes = sound.clone();
            bytes[at] ^= mask;
            bytes
        };
        let changes = (0..sound.len()).flat_map(|at| [1, 32].map(|mask| (at, mask))).map(changed);
        let starts = (0..=sound.len()).map(|end| sound[..end].to_vec());
        changes.chain(starts).chain([[&sound[..], &[0]].concat()]).collect()
    }

    #[test]
    fn a_short_cut_reads_what_the_parser_reads() {
        let node = Author::new(0);
        let chain = node.proof(b"deed", 1, 2);
        let hash = chain.event.hash.clone();
        let tick = |neighbor_hash| {
            MessageBuf::Notification(NotificationBuf {
                chain: 1,
                last_hash: hash.clone(),
                neighbor_hash,
            })
        };
        let response = ResponseBuf { originator: node.id(), chain, path: vec![node.id()] };
        let told = |parsed: Result<Datagram, _>| {
            let records = |it: Datagram| {
                it.chain().map(|it| it.records().collect::<Vec<_>>()).map(|it| format!("{it:?}"))
            };
            format!("{parsed:?} {:?}", parsed.map(records))
                .replace("is_usual: true", "is_usual: false")
        };
        for message in
            [tick(HashBuf::default()), tick(hash.clone()), MessageBuf::Response(response)]
        {
            let sound = DatagramBuf::new(node.id(), message).encode();
            assert!(
                notification(&sound).is_some()
                    || parse(&sound).unwrap().chain().unwrap().upper.0.is_usual
            );
            for bytes in variants(sound) {
                assert_eq!(
                    told(notification(&bytes).map_or_else(|| parse(&bytes), Ok)),
                    told(parse::datagram(&mut Reader::new(&bytes, ())))
                );
            }
        }
    }
}
