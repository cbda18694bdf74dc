//! What counts as LOTI among all UDP traffic.

use std::ops::Range;

use crate::base::fields::{Field, Value};
use crate::base::reader::{Observer, Place, Reader};
use crate::loti::fields as f;
use crate::loti::wire::layout::{HASH, ID};
use crate::loti::wire::{Kind, Problem, parse};

/// Whether a payload parses exactly, with hashes of 32 bytes; in a response, one will do. A payload
/// that was cut short needs to fit only as far as it goes, through the length of its first hash.
pub fn has_loti_shape(captured: &[u8], length: Option<usize>) -> bool {
    let mut reader = Reader::new(captured, HashLengths::default());
    let parsed = parse::datagram(&mut reader);
    // A forgery has odd hashes, and must not go unseen for that.
    let is_response = parsed.is_ok_and(|whole| whole.chain().is_some()) && reader.observer.whole;
    if (reader.observer.odd && !is_response) || !reader.observer.seen {
        return false;
    }
    let missing = length.map_or(usize::from(u16::MAX), |all| all.saturating_sub(captured.len()));
    let (needed, left) = match parsed.map_err(|error| error.problem) {
        Ok(datagram) => return datagram.trailing.is_empty() && (missing == 0 || length.is_none()),
        Err(Problem::Truncated { needed, left } | Problem::CountTooLarge { needed, left, .. }) => {
            (needed, left)
        }
        Err(Problem::Unknown { .. }) => return false,
    };
    let possible_size = match (Kind::of(captured), length) {
        (Some(Kind::Notification), Some(length)) => length == 65 || length == 97,
        (Some(Kind::Request), Some(length)) => length >= 113 && (length - 113) % ID == 0,
        _ => true,
    };
    possible_size && needed <= (left + missing) as u64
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
