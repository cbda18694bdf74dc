//! A short cut through what nearly all traffic is: a notification with 32-byte hashes.

use loti_proof::usual::{chain, hash, prefix, take};

use super::layout::HASH;
use super::*;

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
                    || format!("{:?}", parse(&sound)).contains("is_usual: true")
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
