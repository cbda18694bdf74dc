//! Random damage that follows a datagram's structure.

use super::layout::extents;
use crate::base::random::Random;
use crate::loti::wire::MAX_DATAGRAM;
use crate::loti::wire::layout::ID;

/// Sizes at which parsers and buffers tend to go wrong.
const SIZES: [usize; 10] = [0, 1, 31, 33, 63, 64, 65, 97, 1500, 60_000];

/// One to three changes. The sender's id stays, so that a node listens.
pub fn mutate(sound: &[u8], random: &mut Random) -> Vec<u8> {
    let mut bytes = sound.to_vec();
    for _ in 0..=random.below(3) {
        let mut fields = extents(&bytes);
        fields.retain(|field| field.span != (1..1 + ID));
        let index = random.below(fields.len());
        let Some(field) = fields.get(index) else { break };
        let span = field.span.clone();
        let old = bytes[span.clone()].to_vec();
        let other = fields[random.below(fields.len())].span.clone();
        let blob = fields.get(index + 1).map(|next| next.span.clone());
        let blob = blob.filter(|it| field.is_prefix && old == (it.len() as u32).to_be_bytes());
        let extreme =
            |first, rest| (0..old.len()).map(|at| if at == 0 { first } else { rest }).collect();
        let (span, new): (_, Vec<u8>) = match (random.below(10), blob) {
            (0..=5, Some(blob)) => {
                let size = SIZES[random.below(SIZES.len())];
                let filling = random.digest().0.into_iter().cycle().take(size);
                (
                    span.start..blob.end,
                    (size as u32).to_be_bytes().into_iter().chain(filling).collect(),
                )
            }
            (0, _) => (span, extreme(0, 0)),
            (1, _) => (span, extreme(0xff, 0xff)),
            (2, _) => (span, extreme(0x7f, 0xff)),
            (3, _) => (span, extreme(0x80, 0)),
            (4, _) => (span, bytes[other].to_vec()),
            (5, _) => (span, old.repeat(2 * random.below(2))),
            (6, _) => (span.start + random.below(span.len() + 1)..bytes.len(), Vec::new()),
            _ => {
                let step = [1, 0xff, random.below(256) as u8][random.below(3)];
                let last = old.last().map(|byte| byte.wrapping_add(step));
                (span.end - old.len().min(1)..span.end, last.into_iter().collect())
            }
        };
        bytes.splice(span, new);
    }
    bytes.truncate(MAX_DATAGRAM);
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::loti::wire::{self, DatagramBuf, MessageBuf, NodeId, NotificationBuf};

    #[test]
    fn mutations_repeat_with_their_seed_and_often_still_parse() {
        let hash = wire::HashBuf::from(wire::Digest([7; 32]));
        let tick = NotificationBuf { chain: 0, last_hash: hash.clone(), neighbor_hash: hash };
        let sound = DatagramBuf::new(NodeId::from(9), MessageBuf::Notification(tick)).encode();
        let run = |seed| {
            let mut random = Random::from_seed(seed);
            (0..1000).map(|_| mutate(&sound, &mut random)).collect::<Vec<_>>()
        };
        let parsing = run(1).iter().filter(|it| **it != sound && wire::parse(it).is_ok()).count();
        assert!((300..900).contains(&parsing), "{parsing}");
        assert!(run(1) == run(1) && run(1) != run(2));
    }
}
