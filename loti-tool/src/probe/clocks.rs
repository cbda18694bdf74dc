//! What a node's own clock events must be, by its notifications and its proofs.

use std::collections::BTreeSet;

use loti_core::text::{Brief, Count, Span};
use loti_core::traffic::TOLERATED_SKEW;
use loti_core::wire::*;

use super::CheckResult::{self, Fail, Pass, Skip, Warn};
use super::{NEAR, Probe};

const NO_TICKS: &str = "no proof had a clock event that the node had announced";

impl Probe<'_> {
    pub(super) fn clock_chains(&mut self) -> CheckResult {
        if !self.stage.announcements.iter().any(|it| it.chain > 0 && it.echoed_chain.is_some()) {
            self.stage.watch(2 * self.patience, |heard| {
                let is_coarse =
                    matches!(heard.datagram.message, Message::Notification(tick) if tick.chain > 0);
                (is_coarse && heard.echoes && heard.by == NEAR).then_some(())
            });
        }
        let links =
            self.stage.announcements.iter().filter_map(|it| Some((it.chain, it.echoed_chain?)));
        let links: BTreeSet<_> = links.collect();
        let chains: Vec<_> = links.iter().map(|(chain, _)| chain).collect();
        match links.iter().find(|(own, ours)| own != ours) {
            Some((own, ours)) => Fail(format!("a clock event of the node's chain {own} referenced our chain {ours}")),
            None if chains.len() > 1 => Pass(format!("chains {chains:?} each linked our chain of that number; no other did meanwhile")),
            None => Warn("no coarser chain linked ours, so events cannot be proven once the finest is pruned".into()),
        }
    }

    /// The node's clock events in its proofs, each with the index of its announcement.
    fn announced_ticks(&self) -> Vec<(&RecordBuf, usize)> {
        let own = self
            .proofs
            .iter()
            .flat_map(ChainBuf::records)
            .filter(|it| Some(it.creator) == self.node);
        let announced = |hash| self.stage.announcements.iter().position(|it| Some(it.hash) == hash);
        let mut ticks: Vec<_> =
            own.filter_map(|it| Some((it, announced(it.hash.view().digest())?))).collect();
        ticks.sort_by_key(|(_, index)| *index);
        ticks.dedup_by_key(|(_, index)| *index);
        ticks
    }

    pub(super) fn own_links(&mut self) -> CheckResult {
        let ticks = self.announced_ticks();
        let announcements = &self.stage.announcements;
        for &(record, index) in &ticks {
            let (own, name) = (&announcements[index], Brief(record.hash.view().0));
            if record.tick().map(|tick| tick.chain) != Some(own.chain) {
                return Fail(format!(
                    "{name} is not on chain {}, as its notification said",
                    own.chain
                ));
            }
            let mut earlier = announcements.range(..index).rev().filter(|it| it.chain == own.chain);
            let Some(before) = earlier.next() else { continue };
            let mut own_links = record.references.iter().filter(|it| it.creator == record.creator);
            let links = |hash: Digest| record.references.iter().any(|it| it.hash == hash.into());
            // A predecessor that was never announced may be a notification that was lost.
            if !links(before.hash)
                && (own_links.next().is_none() || earlier.any(|it| links(it.hash)))
            {
                return Fail(format!(
                    "{name} does not reference {}, the clock event before it",
                    Brief(&before.hash.0)
                ));
            }
        }
        match ticks.len() {
            0 => Skip(NO_TICKS.into()),
            count => Pass(format!(
                "none of {} skips the clock event that was announced before it",
                Count(count, "clock event")
            )),
        }
    }

    pub(super) fn own_timestamps(&mut self) -> CheckResult {
        let ticks = self.announced_ticks();
        let ticks: Vec<_> = ticks
            .iter()
            .filter_map(|(it, index)| Some((it.tick()?, self.stage.announcements[*index].heard)))
            .collect();
        let mut in_order: Vec<_> = ticks.iter().map(|(tick, _)| tick).collect();
        in_order.sort_by_key(|tick| tick.chain);
        let step_back =
            in_order.array_windows().find(|[a, b]| a.chain == b.chain && b.timestamp < a.timestamp);
        let off =
            ticks.iter().map(|(tick, heard)| tick.timestamp.since(*heard).saturating_abs()).max();
        match (step_back, off) {
            (Some([a, b]), _) => {
                Fail(format!("on chain {}, {} came after {}", a.chain, b.timestamp, a.timestamp))
            }
            (_, Some(off)) if off > TOLERATED_SKEW => Warn(format!(
                "read as nanoseconds, the node's timestamps are up to {} from this host's clock",
                Span(off)
            )),
            (_, Some(off)) => Pass(format!(
                "the node's timestamps are in order, and within {} of this host's clock",
                Span(off)
            )),
            (_, None) => Skip(NO_TICKS.into()),
        }
    }
}
