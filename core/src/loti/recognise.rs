//! What counts as LOTI among all UDP traffic.

use std::ops::Range;

use crate::base::fields::{Field, Value};
use crate::base::reader::{Observer, Place, Reader};
use crate::loti::fields as f;
use crate::loti::wire::layout::{HASH, ID};
use crate::loti::wire::{Kind, Problem, parse};

/// Whether a payload parses exactly, with hashes of 32 bytes. In a response, one such hash is enough. A
/// payload that was cut short must fit as far as it goes, and must reach the length of its first hash.
/// Several datagrams that GRO has merged count too.
pub fn has_loti_shape(captured: &[u8], length: Option<usize>) -> bool {
    shape(captured, length).unwrap_or_else(|size| is_merged(captured, size))
}

/// The least that two merged datagrams take.
const LEAST_MERGED: usize = 2 * 65;
/// How many places are tried for the start of a second datagram, when the first is damaged.
const MOST_TRIED: usize = 64;

/// The size of the datagrams that GRO or GSO has put into one payload. The last may be shorter.
pub fn merged_size(payload: &[u8]) -> Option<usize> {
    if payload.len() < LEAST_MERGED {
        return None;
    }
    match parse(payload).as_ref().map(|first| first.trailing.len()) {
        Ok(0) => return None,
        Ok(rest) if is_merged(payload, payload.len() - rest) => return Some(payload.len() - rest),
        _ => {}
    }
    // The first datagram is damaged, so only its sender's id shows where the next datagram starts.
    let starts = memchr::memmem::find_iter(&payload[1..], &payload[1..=ID]);
    let starts = starts.filter(|at| *at > ID && Kind::of(&payload[*at..]).is_some());
    starts.take(MOST_TRIED).find(|size| payload.chunks(*size).nth(1).is_some_and(is_exact))
}

fn is_exact(payload: &[u8]) -> bool {
    shape(payload, Some(payload.len())) == Ok(true)
}

/// Whether the bytes after the first `size` are a datagram too, even a damaged datagram.
fn is_merged(payload: &[u8], size: usize) -> bool {
    let sender = payload.get(1..=ID).filter(|id| id.iter().any(|byte| *byte != 0));
    let has_sender = |next: &[u8]| sender.is_some() && next.get(1..=ID) == sender;
    payload.chunks(size).skip(1).any(|next| has_sender(next) || is_exact(next))
}

/// The error is the size of a first datagram that has the shape, and more bytes after it.
fn shape(captured: &[u8], length: Option<usize>) -> Result<bool, usize> {
    let mut reader = Reader::new(captured, HashLengths::default());
    let parsed = parse::datagram(&mut reader);
    // A forgery may have hashes of odd lengths, and must still be recognised.
    let is_response = parsed.is_ok_and(|whole| whole.chain().is_some()) && reader.observer.whole;
    if (reader.observer.odd && !is_response) || !reader.observer.seen {
        return Ok(false);
    }
    let missing = length.map_or(usize::from(u16::MAX), |all| all.saturating_sub(captured.len()));
    let (needed, left) = match parsed.map_err(|error| error.problem) {
        Ok(whole) if whole.trailing.is_empty() => return Ok(missing == 0 || length.is_none()),
        Ok(first) => return Err(captured.len() - first.trailing.len()),
        Err(Problem::Truncated { needed, left } | Problem::CountTooLarge { needed, left, .. }) => {
            (needed, left)
        }
        Err(_) => return Ok(false),
    };
    let possible_size = match (Kind::of(captured), length) {
        (Some(Kind::Notification), Some(length)) => length == 65 || length == 97,
        (Some(Kind::Request), Some(length)) => length >= 113 && (length - 113) % ID == 0,
        _ => true,
    };
    Ok(possible_size && needed <= (left + missing) as u64)
}

/// Whether a payload was cut before the point at which its shape could be told.
pub fn too_short_to_tell(captured: &[u8]) -> bool {
    let mut reader = Reader::new(captured, HashLengths::default());
    let problem = parse::datagram(&mut reader).err().map(|error| error.problem);
    matches!(problem, Some(Problem::Truncated { .. })) && !reader.observer.seen
}

/// Whether a length field belongs to a hash and is not what a hash's should be.
pub(crate) fn is_odd_hash_length(field: &Field, value: &Value) -> bool {
    let whole = *value == Value::Unsigned(HASH as u64);
    (field.is(&f::HASH_LENGTH) && !whole)
        || (field.is(&f::NEIGHBOR_LENGTH) && !whole && *value != Value::Unsigned(0))
}

#[derive(Default)]
struct HashLengths {
    seen: bool,
    odd: bool,
    whole: bool,
}

impl Observer for HashLengths {
    #[inline(always)]
    fn field(&mut self, field: &'static Field, _: &Place, _: Range<usize>, value: Value) {
        self.seen |= field.is(&f::HASH_LENGTH);
        self.whole |= field.is(&f::HASH_LENGTH) && value == Value::Unsigned(HASH as u64);
        self.odd |= is_odd_hash_length(field, &value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn notification(sender: u8, hash: u8) -> Vec<u8> {
        [&[0; 16][..], &[sender], &[0; 11], &[32], &[hash; 32], &[0; 4]].concat()
    }

    #[test]
    fn merged_datagrams_are_cut_at_their_size_even_if_one_is_damaged() {
        let sound = [notification(7, 1), notification(7, 2), notification(7, 3)].concat();
        assert!(has_loti_shape(&sound, Some(sound.len())));
        assert_eq!(merged_size(&sound), Some(65));
        for damaged in [0, 28, 65, 65 + 28] {
            let mut payload = sound.clone();
            payload[damaged] = 200;
            assert_eq!(merged_size(&payload[..130]), Some(65), "byte {damaged}");
        }
    }

    #[test]
    fn trailing_bytes_are_no_second_datagram() {
        for filler in [0, 0x41] {
            let payload = [notification(7, 1), vec![filler; 65]].concat();
            assert_eq!(merged_size(&payload), None);
            assert!(!has_loti_shape(&payload, Some(payload.len())));
        }
    }
}
