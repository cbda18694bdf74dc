//! What counts as LOTI among all UDP traffic.

use std::net::SocketAddr;
use std::ops::Range;

use crate::fields::{Field, Value, loti as f};
use crate::limits::{self, Limit};
use crate::reader::{Observer, Place, Reader};
use crate::table::FirstSeen;
use crate::wire::layout::{HASH, ID};
use crate::wire::{Kind, Problem, parse};

/// The two ends of a UDP datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Flow {
    pub src: SocketAddr,
    pub dst: SocketAddr,
}

impl Flow {
    pub fn reversed(self) -> Self {
        Self { src: self.dst, dst: self.src }
    }
}

/// Takes a payload for LOTI if it has LOTI's shape, or if either of its ends has sent one that had.
#[derive(Debug)]
pub struct Recogniser {
    senders: FirstSeen<SocketAddr, ()>,
}

impl Default for Recogniser {
    fn default() -> Self {
        Self { senders: FirstSeen::new(limits::ENDPOINTS) }
    }
}

impl Recogniser {
    /// `step` orders the payloads, and `length` is the size on the wire, where it is known.
    pub fn admit(&mut self, step: u64, flow: Flow, captured: &[u8], length: Option<usize>) -> bool {
        if self.senders.get(&flow.src, step).is_some() {
            return true;
        }
        if has_loti_shape(captured, length) {
            self.senders.insert(flow.src, step, ());
            return true;
        }
        self.knows(step, flow)
    }

    /// Whether either end had sent LOTI by `step`.
    pub fn knows(&self, step: u64, flow: Flow) -> bool {
        [flow.src, flow.dst].iter().any(|end| self.senders.get(end, step).is_some())
    }

    pub fn reached(&self) -> Option<Limit> {
        self.senders.reached()
    }
}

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
