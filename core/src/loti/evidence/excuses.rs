//! Reasons why a capture's time for a clock event may be wrong, though the node's clock is right.
//!
//! An excuse keeps a node from being accused. An excuse rests on nothing signed, so it never saves a proof.

use foldhash::{HashMap, HashSet};
use loti_proof::TOLERATED_SKEW;

use crate::base::limits;
use crate::base::origin::Origin;
use crate::loti::wire::{NodeId, Timestamp};

/// A node can feign a slow link, so a slow link excuses no more than this.
const MOST_DELAY: i64 = 10 * Timestamp::SECOND;
/// Gossip takes up to this long to show that a link has become slow.
const LEAD: i64 = 30 * Timestamp::SECOND;
/// Further steps of one capture's clock excuse nothing.
const MOST_STEPS: usize = 8;

/// The frames of a capture between two steps of its clock.
#[derive(Clone, Copy, Default)]
struct Stretch {
    first: Position,
    /// The sum of the steps before this stretch.
    moved: i64,
    /// How many clock events were on time by the capture's clock, and how many were not.
    votes: [u32; 2],
}

impl Stretch {
    fn agreement(&self) -> f64 {
        let [on_time, off] = self.votes.map(f64::from);
        (on_time - off) / (on_time + off + 1.0)
    }
}

/// An input and a frame.
type Position = (u32, Option<u64>);

#[derive(Clone, Copy)]
struct Slowness {
    /// How long the node's notifications may have been on their way.
    delay: i64,
    during: [Timestamp; 2],
}

#[derive(Clone, Default)]
pub(crate) struct Excuses {
    strays: HashSet<Position>,
    /// By capture.
    stretches: HashMap<u32, Vec<Stretch>>,
    has_steps: bool,
    /// By capture and node.
    slow: HashMap<(u32, NodeId), Slowness>,
}

impl Excuses {
    /// The frame's timestamp is wrong.
    pub fn note_stray(&mut self, frame: Origin) {
        if self.strays.len() < limits::LINKS.most {
            self.strays.insert((frame.input, frame.frame));
        }
    }

    fn stretches_of(&mut self, capture: u32) -> &mut Vec<Stretch> {
        self.stretches.entry(capture).or_insert_with(|| vec![Stretch::default()])
    }

    /// The capture's clock has stepped at this frame.
    pub fn note_step(&mut self, at: Origin, by: i64) {
        self.has_steps = true;
        let stretches = self.stretches_of(at.capture);
        if let Some(last) = stretches.last().filter(|_| stretches.len() <= MOST_STEPS) {
            let moved = last.moved.saturating_add(by);
            stretches.push(Stretch { first: (at.input, at.frame), moved, votes: [0; 2] });
        }
    }

    /// Notes by how much some clock was ahead of the capture's clock in this frame.
    pub fn note_offset(&mut self, seen: Origin, offset: i64) {
        let mut stretches = self.stretches_of(seen.capture).iter_mut();
        if let Some(Stretch { votes, .. }) =
            stretches.rfind(|it| it.first <= (seen.input, seen.frame))
        {
            let side = &mut votes[usize::from(offset.saturating_abs() > TOLERATED_SKEW)];
            *side = side.saturating_add(1);
        }
    }

    pub fn note_delay(&mut self, seen: Origin, node: NodeId, delay: i64) {
        let Some(now) = seen.time.filter(|_| self.slow.len() < limits::NODES.most) else { return };
        let first = Slowness { delay: 0, during: [now; 2] };
        let known = self.slow.entry((seen.capture, node)).or_insert(first);
        known.delay = delay.clamp(known.delay, MOST_DELAY);
        known.during = [known.during[0].min(now), known.during[1].max(now)];
    }

    /// By how much a right clock seems ahead in this frame. The capture's clock is taken to be right
    /// in the stretch in which the clocks agree with it best.
    #[inline]
    pub(super) fn error_at(&self, seen: Origin) -> i64 {
        self.has_steps.then(|| self.error_after_steps(seen)).flatten().unwrap_or(0)
    }

    fn error_after_steps(&self, seen: Origin) -> Option<i64> {
        let stretches = self.stretches.get(&seen.capture)?;
        let own = self.stretch_of(seen)?;
        let right =
            stretches.iter().rev().max_by(|a, b| a.agreement().total_cmp(&b.agreement()))?;
        Some(right.moved.saturating_sub(own.moved))
    }

    /// The frame's time as if the capture's clock had never stepped back, so that times keep their order.
    pub(super) fn time_in_order(&self, seen: Origin) -> Timestamp {
        let own = self.has_steps.then(|| self.stretch_of(seen)).flatten();
        seen.time.unwrap_or_default().plus(own.map_or(0, |it| it.moved.saturating_neg().max(0)))
    }

    fn stretch_of(&self, seen: Origin) -> Option<&Stretch> {
        self.stretches.get(&seen.capture)?.iter().rfind(|it| it.first <= (seen.input, seen.frame))
    }

    /// Whether a right clock could have seemed this far ahead in this frame. If the frame `is_early`, it
    /// shows only that the clock was at least this far ahead.
    pub(super) fn cover(&self, node: NodeId, seen: Origin, offset: i64, is_early: bool) -> bool {
        let was_slow = |Slowness { during: [from, until], .. }: &&Slowness| {
            seen.time.is_some_and(|time| (from.plus(-LEAD)..=until.plus(LEAD)).contains(&time))
        };
        let delay = self.slow.get(&(seen.capture, node)).filter(was_slow).map_or(0, |it| it.delay);
        let ahead = offset.saturating_sub(self.error_at(seen));
        self.strays.contains(&(seen.input, seen.frame))
            || (ahead <= TOLERATED_SKEW && (is_early || ahead >= -TOLERATED_SKEW - delay))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::loti::testing::second;

    fn at(frame: i64) -> Origin {
        Origin { frame: Some(frame as u64), time: Some(second(frame)), ..Origin::default() }
    }

    #[test]
    fn a_step_excuses_only_the_side_on_which_the_clocks_disagree_with_the_capture() {
        let (node, minute) = (NodeId::from(1), 60 * Timestamp::SECOND);
        for (before, after, excused) in
            [(0, -minute, [false, false, false, true]), (minute, 0, [true, false, false, false])]
        {
            let mut excuses = Excuses::default();
            excuses.note_offset(at(10), before);
            excuses.note_step(at(100), minute);
            excuses.note_offset(at(110), after);
            let cases = [(50, minute), (50, -minute), (150, minute), (150, -minute)];
            assert_eq!(cases.map(|(frame, by)| excuses.cover(node, at(frame), by, false)), excused);
        }
    }

    #[test]
    fn a_slow_link_excuses_only_lateness_and_only_while_it_lasts() {
        let (mut excuses, node) = (Excuses::default(), NodeId::from(1));
        excuses.note_delay(at(100), node, 3 * Timestamp::SECOND);
        let covers =
            |(frame, by): (i64, i64)| excuses.cover(node, at(frame), by * Timestamp::SECOND, false);
        assert_eq!(
            [(100, -4), (100, -6), (100, 4), (5, -4)].map(covers),
            [true, false, false, false]
        );
    }
}
