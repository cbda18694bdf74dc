//! Puts one direction's TCP segments in order, and drops what was sent twice.

use std::collections::BTreeMap;

use crate::base::arrival::TcpPlace;

/// A gap is given up once this many segments wait behind it.
const MOST_WAITING: usize = 1024;
/// How many segments may wait behind a gap that the receiver has acknowledged.
const MOST_WAITING_ACKED: usize = 3;

/// Bytes in their order.
pub struct Run {
    pub bytes: Vec<u8>,
    pub follows_gap: bool,
}

#[derive(Clone)]
pub struct TcpOrder {
    pub first_seq: u32,
    /// Places count on past 2^32, where the numbers wrap.
    next: i64,
    acked: i64,
    /// By place and size on the wire.
    waiting: BTreeMap<(i64, usize), Vec<u8>>,
    /// The snap length cut the last run.
    is_torn: bool,
    pub held: usize,
}

impl TcpOrder {
    pub fn new(first_seq: u32) -> Self {
        let next = first_seq.into();
        Self { first_seq, next, acked: next, waiting: BTreeMap::new(), is_torn: false, held: 0 }
    }

    fn place(&self, seq: u32) -> i64 {
        self.next + i64::from(seq.wrapping_sub(self.next as u32).cast_signed())
    }

    pub fn acknowledge(&mut self, ack: u32) {
        self.acked = self.acked.max(self.place(ack));
    }

    /// Whether every byte before a segment's end has been handed on.
    pub fn has_reached(&self, place: TcpPlace, size: usize) -> bool {
        self.place(place.seq) + size as i64 <= self.next
    }

    /// Whether a segment has bytes from before the first byte that was seen. A single such byte is a keep-alive.
    pub fn is_before_start(&self, place: TcpPlace, size: usize) -> bool {
        size > 1 && self.place(place.seq) < self.first_seq.into()
    }

    pub fn add(&mut self, place: TcpPlace, bytes: &[u8], missing: usize) {
        let size = bytes.len() + missing;
        if size > 0 {
            self.waiting.entry((self.place(place.seq), size)).or_insert_with(|| {
                self.held += cost(bytes);
                bytes.to_vec()
            });
        }
    }

    /// With `at_end`, no gap is waited for.
    pub fn pop(&mut self, at_end: bool) -> Option<Run> {
        loop {
            let most = if self.acked > self.next { MOST_WAITING_ACKED } else { MOST_WAITING };
            let waits = !at_end && self.waiting.len() < most;
            let first =
                self.waiting.first_entry().filter(|first| first.key().0 <= self.next || !waits)?;
            let ((place, size), mut bytes) = first.remove_entry();
            self.held -= cost(&bytes);
            let end = place + size as i64;
            let seen = (self.next - place).max(0) as usize;
            if end > self.next {
                let follows_gap =
                    std::mem::replace(&mut self.is_torn, bytes.len() < size) || place > self.next;
                bytes.drain(..seen.min(bytes.len()));
                self.next = end;
                return Some(Run { bytes, follows_gap });
            }
        }
    }
}

/// Includes the map's own overhead, which outweighs a small segment.
fn cost(bytes: &[u8]) -> usize {
    bytes.len() + 96
}
