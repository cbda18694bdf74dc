//! Tells a datagram that was captured twice from a datagram that was sent twice.

use super::Sighting;
use crate::base::limits::{self, Limit};
use crate::base::origin::Origin;
use crate::base::recent::Recent;
use crate::loti::dissect::RepeatKey;
use crate::loti::wire::{Kind, Timestamp};

/// A bridge or a VLAN shows a packet again within this time. No node resends so soon.
const SAME_CAPTURE: i64 = Timestamp::SECOND / 100;
/// How far the clocks of two capturing hosts may be apart.
pub(super) const CLOCKS_APART: i64 = 60 * Timestamp::SECOND;

#[derive(Clone)]
struct First {
    input: u32,
    capture: u32,
    tunnels: u8,
    time: Timestamp,
    discovery: Option<u32>,
}

#[derive(Clone)]
pub(super) struct Repeats {
    seen: Recent<RepeatKey, First>,
    aged_at: Timestamp,
    /// Two inputs seemed to follow one another, but only because their clocks differ.
    inputs_overlap: bool,
}

impl Default for Repeats {
    fn default() -> Self {
        Self {
            seen: Recent::new(limits::RECENT_DATAGRAMS),
            aged_at: Timestamp(0),
            inputs_overlap: false,
        }
    }
}

impl Repeats {
    /// If the datagram is a repeat: the query of its first copy.
    pub fn check(&mut self, seen: &Sighting) -> Option<Option<u32>> {
        let now = seen.origin.time?;
        if now.since(self.aged_at) > CLOCKS_APART {
            self.aged_at = now;
            self.seen.age();
        }
        // No node sends a notification twice, so a second copy is always a repeat.
        let is_unique = Kind::of(seen.bytes) == Some(Kind::Notification);
        let first = self.seen.get(&seen.repeat_key).filter(|first| {
            let is_elsewhere = first.capture != seen.origin.capture
                || first.tunnels != seen.tunnels
                || (self.inputs_overlap && first.input != seen.origin.input);
            let window = if is_elsewhere || is_unique { CLOCKS_APART } else { SAME_CAPTURE };
            now.since(first.time).saturating_abs() <= window
        });
        self.inputs_overlap |= first.is_some_and(|first| {
            (first.capture == seen.origin.capture && first.input != seen.origin.input)
                && (first.tunnels == seen.tunnels && now.since(first.time) > SAME_CAPTURE)
        });
        first.map(|first| first.discovery)
    }

    pub fn remember(&mut self, seen: &Sighting, discovery: Option<u32>) {
        if let Sighting {
            origin: Origin { input, capture, time: Some(time), .. }, tunnels, ..
        } = *seen
        {
            self.seen.insert(seen.repeat_key, First { input, capture, tunnels, time, discovery });
        }
    }

    pub fn reached(&self) -> Option<Limit> {
        self.seen.reached()
    }
}

#[cfg(test)]
mod tests {
    use crate::loti::testing::*;
    use crate::loti::traffic::bench::{Bench, event_of, node};
    use crate::loti::wire::{DatagramBuf, MessageBuf, ResponseBuf};

    #[test]
    fn responses_that_differ_only_in_the_middle_are_two() {
        let (mut bench, author) = (Bench::default(), Author::new(0));
        let lower = author.tick(0, 1, &[]);
        let event = author.event(b"deed", &[&lower]);
        let [a, b] = [2, 3].map(|time| author.tick(0, time, &[&lower, &event]));
        let both = author.tick(1, 4, &[&a, &b]);
        let last = author.tick(1, 5, &[&both]);
        let repeats = [&a, &b, &b].map(|middle| {
            let chain = chain(&[&lower, &event, middle, &both, &last]);
            let message = ResponseBuf { originator: node(2), chain, path: Vec::new() };
            bench
                .send(5, (1, 2), DatagramBuf::new(author.id(), MessageBuf::Response(message)))
                .placement
                .is_repeat
        });
        assert_eq!(repeats, [false, false, true]);
    }

    #[test]
    fn a_copy_is_a_repeat_and_a_later_one_is_a_resend() {
        let mut bench = Bench::default();
        let repeats =
            [1, 1, 2].map(|time| bench.ask(time, &[1, 2], &event_of(3), 0).placement.is_repeat);
        assert_eq!(repeats, [false, true, false]);
        assert_eq!(bench.discoveries(9)[0].hops[0].resends, 1);
    }
}
