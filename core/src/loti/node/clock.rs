//! When a node ticks, and what it does when its host's clock steps.

use super::config::{LEAST_STEP, NOT_STARTED};
use super::history::{MOST_EVENTS_PER_TICK, OwnTick};
use super::{CHAINS, Entry, Node, Output};
use crate::base::text::{Date, Span};
use crate::loti::wire::*;

/// Each chain is this many times slower than the one before.
const SLOWDOWN: i64 = 8;

impl Node {
    /// The host's clock has jumped by `by` nanoseconds, and now says `now`. All timers keep their pace.
    pub fn note_step(&mut self, now: Timestamp, by: i64) {
        let ticks = self.next_ticks.iter_mut().filter(|due| **due != NOT_STARTED);
        let queries = self.queries.values_mut().flat_map(|it| [&mut it.began, &mut it.next_try]);
        let heard = self.neighbors.values_mut().filter_map(|it| it.heard.as_mut());
        ticks
            .chain(queries)
            .chain(heard)
            .chain([&mut self.paced_until])
            .for_each(|it| *it = it.plus(by));
        self.tell_step(now, by);
    }

    fn tell_step(&mut self, now: Timestamp, by: i64) {
        self.last_step = Some((now, by));
        self.outputs.push_back(Output::Alarm(format!(
            "the host's clock has stepped {} by {}, to {}, and this node signs what it says. If that is wrong, \
             correct it; no restart is needed. Publish again what was published while it was wrong",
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
        let retries = self.queries.values().map(|query| query.next_try);
        retries.chain(self.next_ticks).min().unwrap_or_default()
    }

    /// Does whatever is due.
    pub fn wake(&mut self, now: Timestamp) {
        self.leave_the_future(now);
        for chain in 0..CHAINS {
            let period = self.config.interval.saturating_mul(SLOWDOWN.pow(chain as u32));
            let due = self.next_ticks[chain];
            let late = now.since(self.next_ticks[chain]);
            if (-period..0).contains(&late) {
                continue;
            }
            // After a pause, or a step of the system clock, the beat starts anew.
            self.next_ticks[chain] =
                if (0..period).contains(&late) { due } else { now }.plus(period);
            // A new node's first events need the finest chain to be provable at once, and the
            // coarsest to stay so. First ticks of the others would only make them larger.
            let is_starting = due == NOT_STARTED && self.history.tip(chain).is_none();
            if !(is_starting && (1..CHAINS - 1).contains(&chain)) {
                self.tick(now, chain);
            }
        }
        self.retry_queries(now);
    }

    pub(super) fn tick(&mut self, now: Timestamp, chain: usize) {
        if let Some(finer) = chain.checked_sub(1)
            && self.history.awaiting_tick(chain).len() > MOST_EVENTS_PER_TICK
            && !self.history.awaiting_tick(finer).is_empty()
        {
            self.tick(now, finer);
        }
        let tips: Vec<_> = (0..CHAINS).filter_map(|chain| self.tip_time(chain)).collect();
        let timestamp =
            tips.into_iter().filter(|it| it.since(now) <= LEAST_STEP).fold(now, Timestamp::max);
        let heard = self.neighbors.iter().filter_map(|(id, neighbor)| {
            Some(ReferenceBuf { creator: *id, hash: neighbor.tips[chain]?.into() })
        });
        let events = self.history.to_reference(chain);
        let references = self
            .history
            .tip(chain)
            .map(RecordBuf::name)
            .into_iter()
            .chain(heard)
            .chain(events)
            .collect();
        let body = BodyBuf::Tick(Tick { chain: chain as u64, timestamp });
        let record = self.identity.record(body, self.random.salt(), references);
        let last_hash = record.hash.clone();
        let slot = self.history.add_tick(chain, OwnTick { record, back_links: Vec::new() });
        self.outputs.push_back(Output::Store(Entry::Tick(slot)));
        while let Some(pruned) = self.history.prune(chain, self.config.keep) {
            self.outputs.push_back(Output::StoreLater(Entry::Tick(pruned)));
            if !std::mem::replace(&mut self.is_pruning[chain], true) {
                let keep = self.config.keep;
                self.outputs.push_back(Output::Note(format!(
                    "chain {chain} is being pruned to its newest {keep} clock events"
                )));
            }
        }
        for neighbor in self.neighbors.values() {
            let neighbor_hash = neighbor.tips[chain].map(HashBuf::from).unwrap_or_default();
            let tick = NotificationBuf {
                chain: chain as u64,
                last_hash: last_hash.clone(),
                neighbor_hash,
            };
            let payload = DatagramBuf::new(self.id(), MessageBuf::Notification(tick)).encode();
            self.outputs.push_back(Output::Send(neighbor.address, payload));
        }
    }
}
