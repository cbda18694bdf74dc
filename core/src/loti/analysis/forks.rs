//! Finds a node that tells two stories: two successors of one clock event.

use smallvec::SmallVec;

use super::lineage::{Ancestors, Lineage, RecordKey};
use crate::base::limits::{self, Limit};
use crate::base::origin::{Origin, Spot};
use crate::base::recent::Recent;
use crate::base::text::Brief;
use crate::loti::verify::{Code, Finding, succession};
use crate::loti::wire::{Label, Record};

/// How many successors of one clock event are compared with the next.
const MOST_SUCCESSORS: usize = 8;

/// The place after a clock event, on a chain, which only one record should fill.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Succession {
    predecessor: RecordKey,
    chain: u64,
}

/// Two signed clock events in one place.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fork {
    pub place: Succession,
    pub rivals: [RecordKey; 2],
}

#[derive(Clone)]
struct Successor {
    key: RecordKey,
    hash_start: [u8; 4],
    spot: Spot,
}

#[derive(Clone)]
pub(super) struct Forks(Recent<Succession, SmallVec<[Successor; 1]>>);

impl Default for Forks {
    fn default() -> Self {
        Self(Recent::new(limits::CLOCK_EVENTS))
    }
}

impl Forks {
    /// Takes an authentic record that is in the lineage.
    pub fn see(
        &mut self,
        origin: Origin,
        (position, key, record): (Label, RecordKey, &Record),
        lineage: &Lineage,
    ) -> Option<(Fork, Finding)> {
        let (predecessor, chain) = succession(record)?;
        let place = Succession { predecessor: lineage.key(predecessor), chain };

        let new = Successor { key, hash_start: *record.hash.0.first_chunk()?, spot: origin.spot() };
        let Some(successors) = self.0.get_mut(&place) else {
            self.0.insert(place, [new].into());
            return None;
        };
        if successors.iter().any(|known| known.key == key) {
            return None;
        }
        // The first stays, so that no flood of later ones can make it forgotten.
        successors.truncate(MOST_SUCCESSORS - 1);
        successors.push(new);
        let successors = self.0.get(&place)?;
        let fork_with = |other: &Successor| Fork { place, rivals: [other.key, key] };
        let other = successors
            .iter()
            .find(|other| other.key != key && self.stands(fork_with(other), lineage))?;
        let what = format!(
            "node {} signed two successors of one clock event on chain {}: expected {}, as in {}, \
             found {}. It lies, or was restored from an old backup",
            record.creator,
            place.chain,
            Brief(&other.hash_start),
            other.spot.seen_from(origin),
            Brief(record.hash.0),
        );
        let field = format_args!("{position}.hash");
        Some((fork_with(other), Finding::at(Code::Fork, field, record.hash_span(), what)))
    }

    /// Whether these are two stories, by all that is known so far.
    pub fn stands(&self, Fork { place, rivals: [a, b] }: Fork, lineage: &Lineage) -> bool {
        let on_other_chain =
            lineage.tick(place.predecessor).is_some_and(|tick| tick.chain != place.chain);
        let successors = self.0.get(&place).map_or(&[][..], |successors| successors);
        // An event that poses in this place is referenced by the clock event that really fills it.
        let is_story = |rival: RecordKey| {
            let others = successors.iter().map(|other| other.key).chain([a, b]);
            lineage.later_ancestor(rival, Ancestors::Signed).is_none()
                && !others.filter(|other| *other != rival).any(|it| lineage.references(it, rival))
        };
        !on_other_chain
            && is_story(a)
            && is_story(b)
            && !lineage.descends_from(a, b)
            && !lineage.descends_from(b, a)
    }

    pub fn reached(&self) -> Option<Limit> {
        self.0.reached()
    }
}

#[cfg(test)]
mod tests {
    use crate::loti::analysis::bench::Bench;
    use crate::loti::testing::*;
    use crate::loti::verify::Code;
    use crate::loti::wire::{ChainBuf, RecordBuf};

    /// A sound chain that starts with `records`.
    fn showing(node: &Author, records: &[&RecordBuf]) -> ChainBuf {
        let event = node.event(b"deed", &records[records.len() - 1..]);
        chain(&[records, &[&event, &node.tick(9, 100, &[&event])]].concat())
    }

    /// How many forks stand at the end, which must not depend on the order of the proofs.
    fn forks(proofs: &[ChainBuf]) -> usize {
        let counts = (0..proofs.len()).map(|shift| {
            let mut bench = Bench::default();
            proofs
                .iter()
                .cycle()
                .skip(shift)
                .take(proofs.len())
                .for_each(|it| drop(bench.proof(it)));
            bench.accusations().iter().filter(|code| **code == Code::Fork).count()
        });
        let counts: Vec<_> = counts.collect();
        assert!(counts.iter().all(|count| *count == counts[0]), "{counts:?}");
        counts[0]
    }

    #[test]
    fn successors_of_one_clock_event_are_one_fork() {
        let node = Author::new(0);
        let start = node.tick(0, 1, &[]);
        assert_eq!(forks(&[b"a", b"b", b"c"].map(|text| node.proof_after(&start, text, 2))), 1);
    }

    #[test]
    fn a_record_that_descends_from_the_other_tells_the_same_story() {
        let node = Author::new(0);
        let neighbor = Author::new(1);
        let start = node.tick(0, 1, &[]);
        let first = node.tick(0, 2, &[&start]);
        let between = neighbor.tick(0, 3, &[&first]);
        let second = node.tick(0, 4, &[&start, &between]);
        let first = showing(&node, &[&first]);
        let second = showing(&node, &[&second]);
        assert_eq!(forks(&[first.clone(), second.clone()]), 1);
        assert_eq!(forks(&[first, second, showing(&neighbor, &[&between])]), 0);
    }

    #[test]
    fn a_record_that_is_earlier_than_its_ancestor_is_no_evidence() {
        let node = Author::new(0);
        let start = node.tick(0, 50, &[]);
        let real = node.tick(0, 51, &[&start]);
        let posing = node.tick(0, 2, &[&start]);
        assert_eq!(forks(&[showing(&node, &[&start, &real]), showing(&node, &[&posing])]), 0);
    }

    #[test]
    fn events_that_pose_side_by_side_are_no_fork_once_the_real_tick_shows() {
        let node = Author::new(0);
        let start = node.tick(0, 1, &[]);
        for chain in [0, 5] {
            let a = node.tick(chain, 2, &[&start]);
            let b = node.tick(chain, 2, &[&start]);
            let real = node.tick(0, 3, &[&start, &a, &b]);
            let proofs = [&[&a][..], &[&b], &[&start, &real]].map(|it| showing(&node, it));
            assert_eq!(forks(&proofs), 0);
        }
    }

    #[test]
    fn a_copy_without_the_signature_hides_no_fork() {
        let node = Author::new(0);
        let start = node.tick(0, 1, &[]);
        let [first, second] = [b"a", b"b"].map(|text| node.proof_after(&start, text, 2));
        let mut spoilt = second.clone();
        spoilt.upper[0].signature[0] ^= 1;
        assert_eq!(forks(&[first.clone(), spoilt.clone()]), 0);
        assert_eq!(forks(&[first, spoilt, second]), 1);
    }
}
