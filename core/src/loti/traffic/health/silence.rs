//! Notices a node that has stopped gossiping.

use std::collections::BTreeSet;

use super::hosts::{Host, HostId, Hosts, Link};
use super::incident::{Need, Report};
use super::ledger::Ledger;
use super::losing::Losing;
use crate::base::finding::Code;
use crate::base::origin::Origin;
use crate::loti::wire::Timestamp;

/// With a tenth of all datagrams lost, this many losses in a row have a chance of one in a million.
const MISSED_TICKS: i64 = 6;
/// A restart takes less, however fast the clock.
const LEAST_SILENCE: i64 = 3 * Timestamp::SECOND;
/// The least silence if no node at all is heard. It is longer, since a capture is often stopped just
/// after its network.
const LEAST_SILENCE_OF_ALL: i64 = 5 * Timestamp::SECOND;

#[derive(Clone, Default)]
pub(super) struct Silence {
    /// The hosts that gossip, in a capture that goes on.
    watched: BTreeSet<HostId>,
    last_heard: Option<Timestamp>,
    last_check: Option<Timestamp>,
    /// When frames came again, after a time with none at all.
    resumed: Option<Timestamp>,
    ended_captures: BTreeSet<u32>,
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
            let is_lossy = |link: &Link| {
                link.peer
                    .is_some_and(|to| ledger.awaiting(Need::Delivery { from: id, to }).is_some())
            };
            let missed = if host.links.iter().any(is_lossy) {
                Losing::LONGEST_RUN.into()
            } else {
                MISSED_TICKS
            };
            if silence <= least.max(beat.saturating_mul(missed)) {
                return !(is_end && last.capture == origin.capture);
            } else if has_left(hosts, id, &self.ended_captures, now) {
                return false;
            }
            let words = match is_alone {
                true => [
                    "The node has gone silent, while its neighbors keep sending.",
                    "Start the node again. If it is running, check its firewall and its network.",
                ],
                false => [
                    "The node has gone silent, and so has every other node.",
                    "Check the network and the capturing host, then start the node again.",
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
        let is_retired = |id: HostId| {
            let patience = hosts[id].beat.get().unwrap_or(0).saturating_mul(MISSED_TICKS);
            let silence = hosts[id].last.and_then(|it| it.time).map(|last| now.since(last));
            silence > Some(patience.max(LEAST_SILENCE))
                && has_left(hosts, id, &self.ended_captures, now)
        };
        let is_moot = |need: &Need| match *need {
            Need::Echo { hearer: a, heard: b } => [(a, b), (b, a)]
                .into_iter()
                .any(|(a, b)| are_apart(a, b) && (are_apart(b, a) || is_retired(b))),
            Need::Delivery { from: a, to: b } | Need::Speed(a, b) => {
                let is_gone = |a: HostId, b| {
                    hosts[a]
                        .links
                        .iter()
                        .filter(|it| it.peer == Some(b))
                        .all(|it| has_stopped(hosts, &hosts[a], it, Losing::LONGEST_RUN.into()))
                };
                is_gone(a, b) && is_gone(b, a)
            }
            Need::Gossip(host) => has_left(hosts, host, &self.ended_captures, now),
            _ => false,
        };
        for need in ledger.unmet().filter(is_moot).collect::<Vec<_>>() {
            ledger.meet(need, now);
        }
        self.ended_captures.extend(is_end.then_some(origin.capture));
    }
}

/// Whether the host has gone on for this many ticks without sending on this link.
fn has_stopped(hosts: &Hosts, host: &Host, link: &Link, ticks: i64) -> bool {
    let idle = host.last.and_then(|it| it.time).map_or(0, |last| last.since(hosts.last_try(link)));
    host.ticks >= link.own_ticks + 3
        && host.beat.get().is_some_and(|beat| {
            idle > beat.saturating_mul(ticks).max(LEAST_SILENCE - Timestamp::SECOND / 2)
        })
}

/// Whether the host's neighbors have stopped sending to it: some go on elsewhere, and the others have
/// no other peer and are silent.
fn has_left(hosts: &Hosts, id: HostId, ended_captures: &BTreeSet<u32>, now: Timestamp) -> bool {
    let address = hosts[id].address;
    let links = hosts.senders_to(address).iter().filter_map(|sender| {
        Some((&hosts[*sender], hosts[*sender].links.iter().find(|link| link.dst == address)?))
    });
    let goes_on_elsewhere = |(host, link): (&Host, &Link)| {
        has_stopped(hosts, host, link, MISSED_TICKS / 2) && !ended_captures.contains(&link.capture)
    };
    let is_silent = |(host, link): (&Host, &Link)| {
        host.links.len() == 1
            && now.since(link.last)
                > LEAST_SILENCE.max(host.beat.get().unwrap_or(0).saturating_mul(MISSED_TICKS / 2))
    };
    links.clone().any(goes_on_elsewhere)
        && links.clone().all(|it| goes_on_elsewhere(it) || is_silent(it))
}
