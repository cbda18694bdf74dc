//! Keeps sightings in frame order, although a datagram proves incomplete only long after its frame.

use std::collections::VecDeque;

use crate::sighting::Sighting;

/// How much of the capture is held back for a datagram in doubt. Past it, that one comes late.
const MOST_HELD_BYTES: usize = 8 << 20;

/// A place in the queue.
#[derive(Clone, Copy)]
pub struct Ticket(u64);

enum Slot {
    Reserved { bytes_then: usize },
    Settled(Option<Sighting>),
}

#[derive(Default)]
pub struct InOrder {
    slots: VecDeque<Slot>,
    /// The ticket of the first slot.
    first: u64,
    /// Tickets below this are not waited for.
    waited_from: u64,
    bytes: usize,
}

impl InOrder {
    pub fn count_bytes(&mut self, bytes: usize) {
        self.bytes = self.bytes.wrapping_add(bytes);
    }

    pub fn push(&mut self, sighting: Sighting) {
        self.slots.push_back(Slot::Settled(Some(sighting)));
    }

    /// Holds back all that follows, until the ticket is redeemed.
    pub fn reserve(&mut self) -> Ticket {
        self.slots.push_back(Slot::Reserved { bytes_then: self.bytes });
        Ticket(self.first + self.slots.len() as u64 - 1)
    }

    pub fn redeem(&mut self, ticket: Ticket, sighting: Option<Sighting>) {
        match ticket.0.checked_sub(self.first).and_then(|index| self.slots.get_mut(index as usize))
        {
            Some(slot) => *slot = Slot::Settled(sighting),
            None => self.slots.push_back(Slot::Settled(sighting)),
        }
    }

    pub fn stop_waiting(&mut self) {
        self.waited_from = self.first + self.slots.len() as u64;
    }

    pub fn pop(&mut self) -> Option<Sighting> {
        loop {
            if let Slot::Reserved { bytes_then } = self.slots.front()?
                && self.first >= self.waited_from
                && self.bytes.wrapping_sub(*bytes_then) < MOST_HELD_BYTES
            {
                return None;
            }
            self.first += 1;
            if let Slot::Settled(Some(sighting)) = self.slots.pop_front()? {
                return Some(sighting);
            }
        }
    }
}
