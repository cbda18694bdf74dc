//! When a node ticks, and what it does when its host's clock steps.

use super::COARSEST;
use super::config::{LEAST_STEP, NOT_STARTED};
use super::covering::MOST_EVENTS_PER_TICK;
use super::rows::OwnTick;
use super::{CHAINS, Node, Output};
use crate::base::text::{Date, Span};
use crate::loti::wire::*;

/// Each chain is this many times slower than the chain before it.
const SLOWDOWN: i64 = 8;
/// A neighbor is taken to be at most this many times slower, so that it cannot stop the pruning.
const SLOWEST_NEIGHBOR: i64 = 64;

impl Node {
    /// The host's clock has jumped by `by` nanoseconds, and now says `now`. All timers keep their pace.
    pub fn note_step(&mut self, now: Timestamp, by: i64) {
        let ticks = self.next_ticks.iter_mut().filter(|due| **due != NOT_STARTED);
        let queries = self.queries.values_mut().flat_map(|it| [&mut it.began, &mut it.next_try]);
        let heard = self.neighbors.values_mut().filter_map(|it| it.heard.as_mut());
        let retries = self.router.retries.values_mut().flat_map(|it| [&mut it.began, &mut it.due]);
        ticks
            .chain(queries)
            .chain(retries)
            .chain(heard)
            .chain([&mut self.paced_until])
            .for_each(|it| *it = it.plus(by));
        self.tell_step(now, by);
    }

    fn tell_step(&mut self, now: Timestamp, by: i64) {
        self.last_step = Some((now, by));
        self.outputs.push_back(Output::Alarm(format!(
            "the host's clock has stepped {} by {}, to {}, and this node signs that time. If that time is wrong, correct the clock; no restart is needed. Then publish again what was published while the clock was wrong",
            if by < 0 { "back" } else { "ahead" },
            Span(by.saturating_abs()),
            Date::millis(now),
        )));
    }

    /// When the host's clock last stepped, and by how much.
    pub fn last_step(&self) -> Option<(Timestamp, i64)> {
        self.last_step
    }

    fn tip_time(&self, chain: usize) -> Option<Timestamp> {
        Some(self.history.tip(chain)?.tick()?.timestamp)
    }

    /// No event may follow a tip that lies in the future, so each such chain ticks at once.
    fn leave_the_future(&mut self, now: Timestamp) {
        let ahead = (0..CHAINS)
            .filter_map(|chain| self.tip_time(chain))
            .max()
            .map_or(0, |it| it.since(now));
        if ahead <= LEAST_STEP {
            return;
        }
        if self.last_step.is_none_or(|(then, _)| !(0..LEAST_STEP).contains(&now.since(then))) {
            self.tell_step(now, -ahead);
        }
        for chain in 0..CHAINS {
            if self.tip_time(chain) > Some(now) {
                self.tick(now, chain);
            }
        }
    }

    /// When [`Self::wake`] is next due.
    pub fn next_wake(&self) -> Timestamp {
        let resends = self.queries.values().map(|query| query.next_try);
        let retries = self.router.retries.values().map(|retry| retry.due);
        resends.chain(retries).chain(self.next_ticks).min().unwrap_or_default()
    }

    /// Does whatever is due.
    pub fn wake(&mut self, now: Timestamp) {
        self.leave_the_future(now);
        let mut is_due: [bool; CHAINS] = std::array::from_fn(|chain| self.is_due(now, chain));
        if is_due[COARSEST] {
            self.hurry.note_regular_tick();
        }
        is_due[COARSEST] |= is_due[0] && self.hurry.beat();
        for chain in (0..CHAINS).filter(|chain| is_due[*chain]) {
            self.tick(now, chain);
        }
        self.retry_queries(now);
        self.retry_floods(now);
    }

    /// Whether the chain is due to tick. If so, this sets the time of its next tick.
    fn is_due(&mut self, now: Timestamp, chain: usize) -> bool {
        let period = self.config.interval.saturating_mul(SLOWDOWN.pow(chain as u32));
        let due = self.next_ticks[chain];
        let late = now.since(due);
        if (-period..0).contains(&late) {
            return false;
        }
        // After a pause, or a step of the system clock, the beat starts anew.
        self.next_ticks[chain] = if (0..period).contains(&late) { due } else { now }.plus(period);
        // A new node's first events need the finest chain to be provable at once, and the coarsest chain
        // to stay provable. A first clock event on the other chains would only make those events larger.
        let is_new = due == NOT_STARTED && self.history.tip(chain).is_none();
        !(is_new && (1..COARSEST).contains(&chain))
    }

    pub(super) fn tick(&mut self, now: Timestamp, chain: usize) {
        if let Some(finer) = chain.checked_sub(1)
            && self.history.waiting(chain) > MOST_EVENTS_PER_TICK
            && self.history.waiting(finer) > 0
        {
            self.tick(now, finer);
        }
        let covered = self.history.to_cover(chain);
        let is_first = self.history.tip(chain).is_none();
        if is_first || covered.is_empty() {
            self.sign_tick(now, chain, !is_first, &[]);
        }
        self.cover(now, chain, &covered);
    }

    /// Makes a seam in every chain. The clock event after a seam references none of the node's own
    /// records, so it cannot be a rival of a clock event from before the restore. Its successor covers
    /// the events that still wait.
    pub(super) fn start_anew(&mut self, now: Timestamp) {
        for chain in 0..CHAINS {
            let mut covered = self.history.unlinked(chain);
            covered.extend(self.history.to_cover(chain));
            let mut seen = foldhash::HashSet::default();
            covered.retain(|name| seen.insert(name.clone()));
            self.sign_tick(now, chain, false, &[]);
            self.cover(now, chain, &covered);
        }
        self.hurry.start();
    }

    /// Only a restored history has more events waiting than one clock event can cover.
    fn cover(&mut self, now: Timestamp, chain: usize, covered: &[ReferenceBuf]) {
        for part in covered.chunks(2 * MOST_EVENTS_PER_TICK as usize) {
            self.sign_tick(now, chain, true, part);
        }
    }

    /// A slower neighbor takes longer to link the next coarser chain. So the finer chain must keep more
    /// clock events than `keep` may say.
    fn keep(&self) -> usize {
        let slowest = self.neighbors.values().filter_map(|it| it.gaps.into_iter().min()).max();
        let ratio = (slowest.unwrap_or(0) / self.config.interval.max(1)).clamp(0, SLOWEST_NEIGHBOR);
        self.config.keep.max(if ratio < 2 { 0 } else { (2 * SLOWDOWN * ratio) as usize })
    }

    fn sign_tick(&mut self, now: Timestamp, chain: usize, follows: bool, covered: &[ReferenceBuf]) {
        let tips = (0..CHAINS).filter_map(|chain| self.tip_time(chain));
        let timestamp = tips.filter(|it| it.since(now) <= LEAST_STEP).fold(now, Timestamp::max);
        let predecessor = self.history.tip(chain).filter(|_| follows).map(RecordBuf::name);
        let heard = self.neighbors.iter().filter_map(|(id, neighbor)| {
            Some(ReferenceBuf { creator: *id, hash: neighbor.tips[chain]?.into() })
        });
        let references = predecessor.into_iter().chain(heard).chain(covered.to_vec()).collect();
        let body = BodyBuf::Tick(Tick { chain: chain as u64, timestamp });
        let record = self.identity.record(body, self.random.salt(), references);
        let (last_hash, keep) = (record.hash.clone(), self.keep());
        let was_pruning = self.history.is_pruning(chain);
        self.history.add_tick(chain, OwnTick { record, back_links: Vec::new() }, keep);
        self.outputs.push_back(Output::Store);
        if self.history.is_pruning(chain) && !was_pruning {
            self.outputs.push_back(Output::Note(format!(
                "chain {chain} is being pruned to its newest {keep} clock events. The clock events beside an event are kept too"
            )));
        }
        let is_call = chain == COARSEST && self.hurry.is_calling();
        for neighbor in self.neighbors.values() {
            let tip = neighbor.tips[chain].filter(|_| !is_call);
            let tick = NotificationBuf {
                chain: chain as u64,
                last_hash: last_hash.clone(),
                neighbor_hash: tip.map(HashBuf::from).unwrap_or_default(),
            };
            let payload = DatagramBuf::new(self.id(), MessageBuf::Notification(tick)).encode();
            self.outputs.push_back(Output::Send(neighbor.address, payload));
        }
    }
}
