//! Counts: nodes, links, sizes and queries.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use super::{Discovery, Outcome};
use crate::base::flow::Flow;
use crate::base::limits::{self, Limit};
use crate::base::maps::Capped;
use crate::base::origin::Origin;
use crate::loti::dissect::{Delay, Loti, Trials};
use crate::loti::wire::layout::{CHAINS, COARSEST};
use crate::loti::wire::{Kind, Message, NodeId, PublicKey, Timestamp};

const MOST_ADDRESSES: usize = 8;
/// NAT shows within this many datagrams of a flow.
const MOST_COPIES: usize = 16;

/// An even sample of at most `N` numbers from a series. A series of up to `N` numbers is kept whole.
#[derive(Clone, Debug, Default)]
pub struct Samples<const N: usize> {
    kept: Vec<i64>,
    count: u64,
    /// One number in 2^`thinned` is kept.
    thinned: u32,
}

impl<const N: usize> Samples<N> {
    /// Takes the next number.
    pub fn add(&mut self, value: i64) {
        if self.count.trailing_zeros() >= self.thinned {
            if self.kept.len() == N {
                self.kept = self.kept.iter().copied().step_by(2).collect();
                self.thinned += 1;
            }
            self.kept.push(value);
        }
        self.count += 1;
    }

    /// By nearest rank.
    pub fn percentile(&self, percent: usize) -> Option<i64> {
        let mut sorted = self.kept.clone();
        sorted.sort_unstable();
        sorted.get((sorted.len() * percent).div_ceil(100).saturating_sub(1)).copied()
    }

    /// `None` if there is no number.
    pub fn median(&self) -> Option<i64> {
        self.percentile(50)
    }
}

/// What one node has sent.
#[derive(Clone, Debug, Default)]
pub struct NodeStatistics {
    /// The first few addresses from which the node sent.
    pub addresses: Vec<SocketAddr>,
    /// The node's key, if one of its signatures was seen to hold.
    pub key: Option<PublicKey>,
    /// How many datagrams.
    pub sent: u64,
    /// For each chain, the nanoseconds between its notifications.
    pub intervals: [Samples<16>; CHAINS],
    /// Nanoseconds by which the node's timestamps are ahead of their announcements.
    pub offsets: Samples<16>,
    /// How many unanswered queries stopped at the node.
    pub dropped: u64,
    /// The most nanoseconds that the node added to the bounds of a response.
    pub most_widened: Option<i64>,
    /// The sum of all that the node added, and the number of those responses.
    widened: (i128, u64),
    last_ticks: [Option<Origin>; CHAINS],
    is_hurried: bool,
}

impl NodeStatistics {
    /// The nanoseconds that the node added to the bounds of a response, on average.
    pub fn mean_widened(&self) -> Option<i64> {
        self.widened.0.checked_div(self.widened.1.into()).map(|mean| mean as i64)
    }
}

/// The traffic in one direction.
#[derive(Clone, Debug, Default)]
pub struct LinkStatistics {
    /// The node that first sent over the link.
    pub sender: Option<NodeId>,
    /// How many datagrams the link carried.
    pub datagrams: u64,
    /// The size of their payloads together.
    pub bytes: u64,
    /// The time of the last.
    pub last: Option<Timestamp>,
    longest_gap: i64,
    /// The losses among the link's notifications, before the capturing host and after it.
    trials: [Trials; 2],
    /// The time from a datagram on the link to the receiver's next datagram, as gossip bounds it and as
    /// a query showed it.
    delay: Option<Delay>,
    turnaround: Option<i64>,
    /// The types and sizes of the link's first datagrams, in case those turn out to be copies.
    first: Vec<(Kind, u16)>,
}

impl LinkStatistics {
    /// The share of the link's datagrams that is lost.
    pub fn loss(&self) -> Option<f64> {
        let [before, after] = self.trials.map(Trials::share);
        before.or(after).map(|_| 1.0 - (1.0 - before.unwrap_or(0.0)) * (1.0 - after.unwrap_or(0.0)))
    }

    /// The link's delay. It is exact where a query has shown it, and otherwise up to a tick too low.
    fn delay(&self) -> Option<i64> {
        let Delay { least, most } = self.delay?;
        Some(self.turnaround.filter(|it| (least..=most).contains(it)).unwrap_or(least))
    }
}

/// Counts of the traffic, by node and by link.
pub struct Statistics {
    nodes: Capped<NodeId, NodeStatistics>,
    links: Capped<Flow, LinkStatistics>,
    /// The time of the earliest datagram.
    pub first: Option<Timestamp>,
    /// The time of the latest datagram.
    pub last: Option<Timestamp>,
    /// How many there were, without the repeats.
    pub datagrams: u64,
    /// Copies that a capture, or several, saw again. They count nowhere else.
    pub repeats: u64,
    /// How many came in IP fragments.
    pub fragmented: u64,
    /// For each type, how many datagrams had each size.
    pub sizes: [BTreeMap<u16, u64>; Kind::ALL.len()],
    /// How many queries had each outcome.
    pub outcomes: [u64; Outcome::ALL.len()],
    /// Nanoseconds from a query's first request to its answer.
    pub latencies: Samples<65_536>,
}

impl Default for Statistics {
    fn default() -> Self {
        let (first, last, datagrams, repeats, fragmented, sizes, outcomes, latencies) =
            Default::default();
        let nodes = Capped::new(limits::NODES);
        let links = Capped::new(limits::LINKS);
        Self {
            nodes,
            links,
            first,
            last,
            datagrams,
            repeats,
            fragmented,
            sizes,
            outcomes,
            latencies,
        }
    }
}

impl Statistics {
    /// `length` is the size on the wire.
    pub fn count(
        &mut self,
        origin: Origin,
        flow: Option<Flow>,
        loti: &Loti,
        length: usize,
        fragmented: bool,
    ) {
        if loti.parsed.is_file() {
            return;
        } else if loti.context.placement.is_repeat {
            self.repeats += 1;
            return;
        }
        if let Some(inner) = loti.context.placement.inner_flow.as_deref() {
            self.forget(*inner);
            self.forget(inner.reversed());
        }
        let measure = loti.context.measure;
        if let Some(back) = flow
            .filter(|_| measure != Default::default())
            .and_then(|it| self.links.get_mut(&it.reversed()))
        {
            back.trials[1].add(measure.inbound);
            back.delay = measure.inbound_delay.or(back.delay);
        }
        self.datagrams += 1;
        self.fragmented += u64::from(fragmented);
        (self.first, self.last) =
            (self.first.into_iter().chain(origin.time).min(), self.last.max(origin.time));
        if let Some(kind) = Kind::of(loti.parsed.bytes) {
            *self.sizes[kind as usize].entry(length.try_into().unwrap_or(u16::MAX)).or_default() +=
                1;
        }
        let sender = loti.parsed.heading().sender;
        if let Some(link) = flow.and_then(|flow| self.links.entry(flow)) {
            link.sender = link.sender.or(sender);
            link.datagrams += 1;
            link.trials[0].add(measure.outbound);
            let size = Kind::of(loti.parsed.bytes)
                .map(|kind| (kind, length.try_into().unwrap_or(u16::MAX)));
            link.first.extend(size.filter(|_| link.first.len() < MOST_COPIES));
            link.bytes += length as u64;
            link.longest_gap = link
                .longest_gap
                .max(origin.time.zip(link.last).map_or(0, |(now, then)| now.since(then)));
            link.last = link.last.max(origin.time);
        }
        if let Some(node) = sender.and_then(|sender| self.nodes.entry(sender)) {
            node.sent += 1;
            let address =
                flow.map(|flow| flow.src).filter(|address| !node.addresses.contains(address));
            node.addresses.extend(address.filter(|_| node.addresses.len() < MOST_ADDRESSES));
            if let Some(Message::Notification(tick)) =
                loti.parsed.datagram().map(|datagram| datagram.message)
                && let Some(chain) = usize::try_from(tick.chain).ok().filter(|chain| {
                    *chain < CHAINS && loti.context.comparison.is_first_announcement
                })
                && let Some(gap) =
                    node.last_ticks[chain].replace(origin).and_then(|last| origin.since(last))
            {
                // After a new link, the coarsest chain ticks with the finest for a while.
                let is_hurried =
                    chain == COARSEST && node.intervals[0].median().is_some_and(|it| gap / 8 < it);
                let was_hurried =
                    chain == COARSEST && std::mem::replace(&mut node.is_hurried, is_hurried);
                if !is_hurried && !was_hurried {
                    node.intervals[chain].add(gap);
                }
            }
        }
        self.count_records(loti);
    }

    /// The datagrams of this flow were copies from behind NAT.
    fn forget(&mut self, flow: Flow) {
        let is_known =
            self.links.get(&flow).is_some_and(|link| link.first.len() as u64 == link.datagrams);
        let Some(link) = is_known.then(|| self.links.remove(&flow)).flatten() else { return };
        (self.datagrams, self.repeats) =
            (self.datagrams - link.datagrams, self.repeats + link.datagrams);
        for (kind, size) in link.first {
            self.sizes[kind as usize].entry(size).and_modify(|count| *count -= 1);
            self.sizes[kind as usize].retain(|_, count| *count > 0);
        }
        if let Some(node) = link.sender.and_then(|sender| self.nodes.get_mut(&sender)) {
            node.sent = node.sent.saturating_sub(link.datagrams);
            if self.links.iter().all(|(other, _)| other.src != flow.src) {
                node.addresses.retain(|address| *address != flow.src);
            }
        }
    }

    /// In nanoseconds, there and back over this link.
    pub fn round_trip(&self, flow: Flow) -> Option<i64> {
        Some(
            self.links
                .get(&flow)?
                .delay()?
                .saturating_add(self.links.get(&flow.reversed())?.delay()?),
        )
    }

    fn count_records(&mut self, loti: &Loti) {
        for (records, report) in loti.parsed.lists().zip(&loti.report.chains) {
            for ((_, record), _) in
                records.iter().zip(&report.records).filter(|(_, checks)| checks.is_authentic())
            {
                if let Some(node) = self.nodes.entry(record.creator) {
                    node.key = node.key.or(record.key());
                }
            }
        }
        for (node, offset, _) in &loti.context.comparison.clock_offsets {
            self.nodes.entry(*node).into_iter().for_each(|node| node.offsets.add(*offset));
        }
    }

    /// Takes each query that is over.
    pub fn count_discovery(&mut self, discovery: &Discovery) {
        self.outcomes[discovery.ending.outcome as usize] += 1;
        let stopped_at = discovery.ending.stop.and_then(|stop| stop.node);
        stopped_at
            .and_then(|node| self.nodes.entry(node))
            .into_iter()
            .for_each(|it| it.dropped += 1);
        for reply in discovery.hops.iter().filter_map(|hop| hop.reply) {
            if let Some((bounds, widening)) = reply.bounds.zip(reply.widening)
                && let Some(node) = self.nodes.entry(bounds.clock)
            {
                node.most_widened = node.most_widened.max(Some(widening.by));
                node.widened = (node.widened.0 + i128::from(widening.by), node.widened.1 + 1);
            }
        }
        for (flow, time) in discovery.turnarounds() {
            if let Some(link) = self.links.get_mut(&flow) {
                // The link may have become slower since the quickest query.
                let known =
                    link.turnaround.filter(|known| link.delay.is_none_or(|it| *known >= it.least));
                link.turnaround = Some(known.map_or(time, |known| known.min(time)));
            }
        }
        discovery.latency().into_iter().for_each(|latency| self.latencies.add(latency));
    }

    /// Nanoseconds from the first datagram to the last.
    pub fn duration(&self) -> i64 {
        self.last.zip(self.first).map_or(0, |(last, first)| last.since(first))
    }

    /// A count as a rate for each second. `None` if no time passed.
    pub fn rate(&self, count: u64) -> Option<f64> {
        (self.duration() > 0)
            .then(|| count as f64 * Timestamp::SECOND as f64 / self.duration() as f64)
    }

    /// The silence at the end counts too, since a link that has died shows in no other way.
    pub fn longest_silence(&self, link: &LinkStatistics) -> i64 {
        link.longest_gap.max(self.last.zip(link.last).map_or(0, |(end, last)| end.since(last)))
    }

    /// The nodes, sorted by address. Nodes without an address come last.
    pub fn nodes(&self) -> Vec<(NodeId, &NodeStatistics)> {
        let mut nodes: Vec<_> = self.nodes.iter().map(|(id, node)| (*id, node)).collect();
        nodes.sort_by_key(|(id, node)| (node.addresses.is_empty(), node.addresses.first(), *id));
        nodes
    }

    /// Each link, with the node at its receiving end if that node has sent anything.
    pub fn links(&self) -> Vec<(Flow, &LinkStatistics, Option<NodeId>)> {
        let mut links: Vec<_> = self.links.iter().map(|(flow, link)| (*flow, link, None)).collect();
        links.sort_by_key(|(flow, ..)| *flow);
        let senders: BTreeMap<_, _> =
            links.iter().filter_map(|(flow, link, _)| Some((flow.src, link.sender?))).collect();
        links
            .iter_mut()
            .for_each(|(flow, _, receiver)| *receiver = senders.get(&flow.dst).copied());
        links
    }

    /// The size that `percent` of a type's datagrams do not exceed.
    pub fn size_percentile(&self, kind: Kind, percent: u64) -> Option<u16> {
        let sizes = &self.sizes[kind as usize];
        let mut seen = 0;
        let rank = (sizes.values().sum::<u64>() * percent).div_ceil(100);
        let reaches_rank = |(size, count): (&u16, &u64)| {
            seen += count;
            (seen >= rank).then_some(*size)
        };
        sizes.iter().find_map(reaches_rank)
    }

    /// The caps that the statistics have reached.
    pub fn reached(&self) -> impl Iterator<Item = Limit> + use<> {
        self.nodes.reached().into_iter().chain(self.links.reached())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_go_by_nearest_rank_and_a_long_series_is_thinned_evenly() {
        let mut few = Samples::<16>::default();
        [40, 10, 30, 20].into_iter().for_each(|value| few.add(value));
        assert_eq!([50, 75, 100].map(|percent| few.percentile(percent)), [20, 30, 40].map(Some));
        let mut many = Samples::<16>::default();
        (0..1024).for_each(|value| many.add(value));
        assert_eq!(many.kept, (0..1024).step_by(64).collect::<Vec<_>>());
    }
}
