//! Compares a signed timestamp with the capture's clock.

use std::fmt::Display;

use super::addresses::{Addresses, SentFrom};
use super::lineage::{Ancestors, Lineage, RecordKey};
use crate::base::text::{Date, Span};
use crate::loti::wire::{NodeId, Timestamp};

/// How far a node's clock may be from the capture's.
pub const TOLERATED_SKEW: i64 = 2 * Timestamp::SECOND;

/// What gives the capture's time for a clock event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Moment {
    /// Its notification, which anyone can send late.
    Announced(SentFrom),
    /// A response that holds it, which nobody can send early.
    Captured,
}

/// A signed clock event whose timestamp is off.
#[derive(Clone, Copy, Debug)]
pub(super) struct Skew {
    pub node: NodeId,
    pub record: RecordKey,
    pub moment: Moment,
    pub signed: Timestamp,
    pub seen: Timestamp,
}

impl Skew {
    pub fn is_too_large(&self) -> bool {
        match (self.moment, self.signed.since(self.seen)) {
            (Moment::Captured, ahead) => ahead > TOLERATED_SKEW,
            (Moment::Announced(_), ahead) => ahead.saturating_abs() > TOLERATED_SKEW,
        }
    }

    /// Whether it can be held against the node, by all that is known so far.
    pub fn stands(&self, addresses: &Addresses, lineage: &Lineage) -> bool {
        let is_own = match self.moment {
            Moment::Announced(source) => addresses.is_own(self.node, source),
            Moment::Captured => true,
        };
        is_own && lineage.later_ancestor(self.record, Ancestors::Signed).is_none()
    }

    /// `frame` names the announcement.
    pub fn explain(&self, frame: impl Display) -> String {
        let Self { node, signed, seen, .. } = *self;
        let ahead = signed.since(seen);
        let by = Span(ahead.saturating_abs());
        let signed = Date::millis(signed);
        let seen = Date::millis(seen);
        match self.moment {
            Moment::Captured => format!(
                "the clock of node {node} is at least {by} ahead: \
                 expected no later than {seen}, when it was captured, found {signed}"
            ),
            Moment::Announced(_) => format!(
                "the clock of node {node} is {by} {}: \
                 expected {seen}, when it was announced ({frame}), found {signed}",
                if ahead > 0 { "ahead" } else { "behind" },
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::loti::analysis::bench::{Bench, IMPOSTOR};
    use crate::loti::testing::*;
    use crate::loti::verify::Code::ClockSkew;
    use crate::loti::wire::ChainBuf;

    const HOME: u8 = 1;
    const NEIGHBOR: u8 = 2;

    /// The lower bound's announcement from `host`, at a second of the capture.
    fn announce(bench: &mut Bench, time: i64, host: u8, proof: &ChainBuf) {
        bench.notify(time, (host, NEIGHBOR), &proof.lower[0], None);
    }

    /// Another tick of the node's is announced from home, and echoed.
    fn gossip(bench: &mut Bench, time: i64, node: &Author) {
        let tip = node.tick(3, time, &[]);
        bench.notify(time, (HOME, NEIGHBOR), &tip, None);
        bench.notify(time, (NEIGHBOR, HOME), &Author::new(1).tick(0, time, &[&tip]), Some(&tip));
    }

    #[test]
    fn two_seconds_either_way_are_tolerated() {
        for (announced, is_off) in [(97, true), (98, false), (102, false), (103, true)] {
            let proof = Author::new(0).proof(b"deed", 100, 101);
            let mut bench = Bench::default();
            announce(&mut bench, announced, HOME, &proof);
            assert_eq!(bench.respond(200, (HOME, NEIGHBOR), &proof) == [ClockSkew], is_off);
        }
    }

    #[test]
    fn a_timestamp_after_the_captures_time_needs_no_announcement() {
        let proof = Author::new(0).proof(b"deed", 100, 101);
        assert_eq!(Bench::default().respond(99, (HOME, NEIGHBOR), &proof), []);
        assert_eq!(Bench::default().respond(98, (HOME, NEIGHBOR), &proof), [ClockSkew]);
    }

    #[test]
    fn a_replay_from_elsewhere_frames_nobody_even_if_it_comes_first() {
        let node = Author::new(0);
        let mut bench = Bench::default();
        let proof = node.proof(b"deed", 100, 101);
        announce(&mut bench, 150, IMPOSTOR, &proof);
        bench.respond(150, (IMPOSTOR, NEIGHBOR), &proof);
        gossip(&mut bench, 151, &node);
        assert_eq!(bench.respond(152, (HOME, NEIGHBOR), &proof), []);
        assert_eq!(bench.accusations(), []);
    }

    #[test]
    fn impostors_that_announce_on_time_hide_nothing() {
        let node = Author::new(0);
        let mut bench = Bench::default();
        let proof = node.proof(b"deed", 100, 101);
        (IMPOSTOR..IMPOSTOR + 20).for_each(|host| announce(&mut bench, 100, host, &proof));
        announce(&mut bench, 142, HOME, &proof);
        gossip(&mut bench, 143, &node);
        assert!(bench.respond(150, (HOME, NEIGHBOR), &proof).contains(&ClockSkew));
        assert_eq!(bench.accusations(), [ClockSkew]);
    }

    #[test]
    fn a_doubtful_record_shows_no_skew() {
        let node = Author::new(0);
        let posing = node.tick(1 << 32, 900, &[]);
        let event = node.event(b"deed", &[&posing]);
        let proof = chain(&[&posing, &event, &node.tick(1 << 32, 901, &[&event])]);
        assert_eq!(Bench::default().respond(100, (HOME, NEIGHBOR), &proof), []);
    }
}
