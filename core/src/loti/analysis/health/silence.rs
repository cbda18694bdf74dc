//! Notices a node that has stopped gossiping.

use std::collections::BTreeSet;

use super::hosts::{HostId, Hosts};
use super::incident::{Need, Report};
use super::ledger::Ledger;
use crate::base::finding::Code;
use crate::base::origin::Origin;
use crate::loti::wire::Timestamp;

/// With a tenth of all datagrams lost, this many in a row are one in a million.
const MISSED_TICKS: i64 = 6;
/// A restart takes less, however fast the clock.
const LEAST_SILENCE: i64 = 3 * Timestamp::SECOND;
/// The same if no node is heard, since a capture is often stopped just after its network.
const LEAST_SILENCE_OF_ALL: i64 = 5 * Timestamp::SECOND;

#[derive(Clone, Default)]
pub(super) struct Silence {
    /// Those that gossip, in a capture that goes on.
    watched: BTreeSet<HostId>,
    last_heard: Option<Timestamp>,
    last_check: Option<Timestamp>,
    /// When frames came again, after a time with none at all.
    resumed: Option<Timestamp>,
}

impl Silence {
    pub fn hear(&mut self, host: HostId, now: Timestamp, ledger: &mut Ledger) {
        self.watched.insert(host);
        self.last_heard = Some(now);
        ledger.meet(Need::Gossip(host), now);
    }

    pub fn check(&mut self, hosts: &Hosts, ledger: &mut Ledger, origin: Origin, is_end: bool) {
        let Some(now) = origin.time else { return };
        let hole = self.last_check.replace(now).map_or(0, |then| now.since(then));
        let slowest = self.watched.iter().filter_map(|id| hosts[*id].beat.get()).max();
        // Nothing is known of a time in which the capture has no frame, though there should be many.
        if slowest
            .is_some_and(|beat| hole > LEAST_SILENCE.max(beat.saturating_mul(MISSED_TICKS / 2)))
        {
            self.resumed = Some(now);
        }
        self.watched.retain(|&id| {
            let host = &hosts[id];
            let Some((last, then)) = host.last.and_then(|last| Some((last, last.time?))) else {
                return false;
            };
            let Some(beat) = host.beat.get().or(slowest) else {
                return now.since(then) < 3600 * Timestamp::SECOND;
            };
            let due = then.plus(beat);
            let is_alone = self.last_heard > Some(due.plus(beat));
            let least = if is_alone { LEAST_SILENCE } else { LEAST_SILENCE_OF_ALL };
            let silence = now.since(host.vouched.max(self.resumed).map_or(then, |it| it.max(then)));
            if silence <= least.max(beat.saturating_mul(MISSED_TICKS)) {
                return !(is_end && last.capture == origin.capture);
            }
            let words = match is_alone {
                true => {
                    ["It has sent nothing since, while its neighbors go on.", "Start it again."]
                }
                false => [
                    "It has sent nothing since, and neither has any other node.",
                    "Check the network and the capturing host, then start it again.",
                ],
            };
            let began = Origin { time: Some(due), ..last };
            ledger.open(
                Report::at(hosts, id, Code::NodeDown, began, words.map(String::from)),
                [Need::Gossip(id)],
            );
            false
        });
        // Two nodes that both go on, and have stopped sending to each other, are no neighbors any more.
        let are_apart = |a, b| {
            self.watched.contains(&a)
                && hosts[a].active().all(|it| it.peer != Some(b) && it.stale == 0)
        };
        let is_moot = |need: &Need| matches!(*need, Need::Echo { hearer, heard } if are_apart(hearer, heard) && are_apart(heard, hearer));
        ledger
            .unmet()
            .filter(is_moot)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|need| ledger.meet(need, now));
    }
}
