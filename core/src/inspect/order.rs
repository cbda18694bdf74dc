//! Keeps steps in frame order, although a datagram proves incomplete only long after its frame.

use std::collections::VecDeque;

use bytes::Bytes;
use foldhash::HashMap;

use super::inspected::Inspected;
use super::step::{Step, StepContent, Ticket};
use crate::base::protocol::Notice;

/// How many bytes are held back while a datagram waits for a fragment. Past that size, the datagram is reported late.
const MOST_HELD_BYTES: usize = 8 << 20;

#[derive(Clone, Default)]
pub(super) struct InOrder {
    /// Each step, with the number of bytes that it holds. A place that is kept for a datagram holds a `Reserve`.
    slots: VecDeque<(Step<Inspected>, usize)>,
    /// How many have left.
    passed: u64,
    places: HashMap<Ticket, u64>,
    /// Places below this are not waited for.
    waited_from: u64,
    bytes: usize,
}

impl InOrder {
    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn push(&mut self, mut step: Step<Inspected>) {
        let end = self.passed + self.slots.len() as u64;
        // A slice would keep all of its reader's buffer alive.
        let keep =
            |bytes: &mut Bytes| std::mem::replace(bytes, Bytes::copy_from_slice(bytes)).len();
        let size = size_of_val(&step)
            + match &mut step.content {
                StepContent::Packet(inspected) => {
                    // Findings can take twenty times the room of the bytes that they are about.
                    let findings =
                        inspected.findings().map(|it| size_of_val(it) + it.message.len());
                    let outline =
                        inspected.dissection.loti().map_or(0, |it| it.outline.heap_size());
                    findings.sum::<usize>() + outline + keep(&mut inspected.packet.payload)
                }
                StepContent::Notice(_, Notice::Icmp(_, quoted)) => keep(quoted),
                StepContent::Reserve(ticket) => {
                    self.places.insert(*ticket, end);
                    0
                }
                StepContent::Hurry => return self.waited_from = end,
                _ => 0,
            };
        self.bytes += size;
        match step.redeems.and_then(|ticket| self.places.remove(&ticket)) {
            Some(place) => {
                let slot = &mut self.slots[(place - self.passed) as usize];
                self.bytes -= std::mem::replace(slot, (step, size)).1;
            }
            None => self.slots.push_back((step, size)),
        }
    }

    pub fn pop(&mut self) -> Option<Step<Inspected>> {
        if let StepContent::Reserve(ticket) = self.slots.front()?.0.content {
            if self.passed >= self.waited_from && self.bytes < MOST_HELD_BYTES {
                return None;
            }
            self.places.remove(&ticket);
        }
        let (step, size) = self.slots.pop_front()?;
        self.passed += 1;
        self.bytes -= size;
        Some(step)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::finding::{Code, Finding};
    use crate::base::origin::Origin;
    use crate::base::packet::Packet;
    use crate::inspect::{Checker, Settings};
    use crate::loti::PROTOCOL;

    #[test]
    fn findings_count_toward_what_is_held_back() {
        let (mut order, origin) = (InOrder::default(), Origin::default());
        order.push(Step::new(StepContent::Reserve(Ticket(1))));
        let gives_up = |_| {
            let findings = vec![Finding::new(Code::BadSignature, "x".repeat(1 << 20))];
            let checker = Checker::new(&Settings::default());
            let mut inspected = checker.check_alone(origin, &PROTOCOL, Packet::default());
            inspected.dissection.loti_mut().unwrap().report.findings = findings;
            order.push(Step::new(StepContent::Packet(inspected)));
            order.pop().is_some()
        };
        assert_eq!((0..20).position(gives_up), Some(7));
    }
}
