//! The incidents that responses show: tampering, a wrong clock and a fork.

use std::net::SocketAddr;

use foldhash::HashSet;
use loti_proof::TOLERATED_SKEW;
use loti_proof::doubt::succession;

use super::hosts::Hosts;
use super::incident::{Need, Report};
use super::ledger::Ledger;
use crate::base::finding::{Code, Verdict};
use crate::base::limits;
use crate::base::maps::Capped;
use crate::base::origin::Origin;
use crate::base::recent::Recent;
use crate::base::text::Span;
use crate::loti::evidence::Accusation;
use crate::loti::traffic::sighting::Sighting;
use crate::loti::wire::{NodeId, Timestamp};

/// A relay passes a response on within this time.
const PASSING: i64 = 10 * Timestamp::SECOND;

#[derive(Clone)]
pub(super) struct Proofs {
    /// When each address last got an unsound response, by its originator.
    got_unsound: Recent<(SocketAddr, Option<NodeId>), Timestamp>,
    /// For each accused clock: its latest clock event that is known to be wrong.
    skewed: Capped<NodeId, Timestamp>,
}

impl Default for Proofs {
    fn default() -> Self {
        Self { got_unsound: Recent::new(limits::LINKS), skewed: Capped::new(limits::NODES) }
    }
}

fn about(
    hosts: &Hosts,
    node: NodeId,
    cause: Code,
    began: Origin,
    [message, fix]: [String; 2],
) -> Report {
    let address = hosts.of(node).map(|host| hosts[host].address);
    Report { cause, host: None, peer: None, node: Some(node), address, began, message, fix }
}

impl Proofs {
    pub fn response(
        &mut self,
        hosts: &mut Hosts,
        ledger: &mut Ledger,
        seen: &Sighting,
        clock_offsets: &[(NodeId, i64, Timestamp)],
    ) {
        let Some((&flow, now)) = seen.flow.zip(seen.origin.time) else { return };
        let heading = seen.parsed.heading();
        let event = heading.event.and_then(|event| event.hash.digest()).unwrap_or_default();
        let fault = seen
            .report
            .findings
            .iter()
            .find(|it| matches!(it.code.verdict(), Verdict::Invalid | Verdict::Malformed))
            .filter(|_| !seen.is_redacted());
        if let Some(fault) = fault {
            let got = self.got_unsound.get(&(flow.src, heading.originator)).copied();
            self.got_unsound.insert((flow.dst, heading.originator), now);
            if got.is_none_or(|then| now.since(then) > PASSING)
                && let Some(host) = hosts.place(flow.src)
            {
                let words = [
                    format!("Unsound responses ({}) come from the node, and the capture shows none going to it.", fault.code),
                    "Route around the node, and examine its host. If it relays for a node that this capture does not show, capture there too.".into(),
                ];
                let report = Report::at(hosts, host, Code::Tampering, seen.origin, words);
                ledger.open(
                    Report { node: report.node.or(heading.sender), ..report },
                    [Need::SoundResponse(host, event)],
                );
            }
        } else if let Some(host) =
            hosts.at(flow.src).filter(|_| seen.report.verdict != Verdict::Incomplete)
        {
            ledger.meet(Need::SoundResponse(host, event), now);
            let first = seen.parsed.all_records().iter().next().map(|(_, record)| record);
            let first = first.filter(|it| succession(it).is_none()).and_then(|it| it.tick());
            let known_since = hosts[host].first.map(|first| first.plus(2 * TOLERATED_SKEW));
            if let Some(tick) = first
                .filter(|it| it.chain == 0 && known_since.is_some_and(|since| it.timestamp > since))
            {
                hosts[host]
                    .reborn
                    .get_or_insert(Origin { time: Some(tick.timestamp.min(now)), ..seen.origin });
            }
        }
        for &(node, offset, then) in clock_offsets {
            if let Some(host) = hosts
                .of(node)
                .filter(|it| hosts[*it].clock_offset.is_none_or(|(_, last)| last < then))
            {
                hosts[host].clock_offset = Some((offset, then));
            }
            self.measure(hosts, ledger, (node, offset), Origin { time: Some(then), ..seen.origin });
        }
    }

    /// Old proofs keep showing old clock events, so only the latest measured clock event tells how the clock is now.
    fn measure(
        &mut self,
        hosts: &Hosts,
        ledger: &mut Ledger,
        (node, offset): (NodeId, i64),
        tick: Origin,
    ) {
        let Some((last_wrong, then)) = self.skewed.get_mut(&node).zip(tick.time) else { return };
        let latest = hosts.of(node).and_then(|host| hosts[host].clock_offset);
        let is_right_since = latest
            .is_some_and(|(offset, at)| offset.saturating_abs() <= TOLERATED_SKEW && at > then);
        if offset.saturating_abs() <= TOLERATED_SKEW {
            if then > *last_wrong {
                ledger.meet(Need::TrueTime(node), then);
            }
        } else if !is_right_since || ledger.awaiting(Need::TrueTime(node)).is_some() {
            *last_wrong = then.max(*last_wrong);
            skew(hosts, ledger, (node, offset), tick);
        }
    }

    pub fn accusation(&mut self, hosts: &Hosts, ledger: &mut Ledger, accusation: &Accusation) {
        let Accusation { node, origin, .. } = *accusation;
        match accusation.skew {
            None if accusation.finding.code != Code::Fork => {}
            None => {
                let words = [
                    "The node has signed two successors of one clock event, so nothing is proven on its clock.",
                    "Look for a second node with the same key, or a restore from an old backup. Then give the node a new key.",
                ];
                ledger.open(
                    about(hosts, node, Code::Fork, origin, words.map(String::from)),
                    [Need::Never(node)],
                );
            }
            Some((offset, seen)) => {
                self.skewed.entry_or(node, || seen);
                skew(hosts, ledger, (node, offset), Origin { time: Some(seen), ..origin });
                let latest = hosts.of(node).and_then(|host| hosts[host].clock_offset);
                if let Some((offset, then)) = latest {
                    self.measure(
                        hosts,
                        ledger,
                        (node, offset),
                        Origin { time: Some(then), ..origin },
                    );
                }
            }
        }
    }

    pub fn keep_only<'a>(
        &self,
        ledger: &mut Ledger,
        standing: impl Iterator<Item = &'a Accusation>,
    ) {
        let standing: HashSet<_> = standing.map(|it| (it.finding.code, Some(it.node))).collect();
        ledger.retain(|it| {
            !matches!(it.cause, Code::Fork | Code::ClockSkew)
                || standing.contains(&(it.cause, it.node))
        });
    }
}

fn skew(hosts: &Hosts, ledger: &mut Ledger, (node, offset): (NodeId, i64), began: Origin) {
    let side = if offset > 0 { "ahead of" } else { "behind" };
    let words = [
        format!("The node's clock is {} {side} the capture's.", Span(offset.saturating_abs())),
        "Check time synchronisation on the node's host. If every node is named, check the capturing host."
            .into(),
    ];
    ledger.open(about(hosts, node, Code::ClockSkew, began, words), [Need::TrueTime(node)]);
}
