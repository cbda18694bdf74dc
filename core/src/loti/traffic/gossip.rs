//! Who is at which address, who hears whom, and whose traffic the captures can show.

use std::net::{IpAddr, SocketAddr};

use super::Sighting;
use super::beat::Beat;
use super::mark::{Mark, mark};
use super::meter::Meter;
use crate::base::flow::{End, Ends, Flow};
use crate::base::limits::{self, Limit};
use crate::base::maps::Capped;
use crate::base::origin::Origin;
use crate::loti::dissect::Measure;
use crate::loti::verify::{Code, Finding};
use crate::loti::wire::{Datagram, Message, NodeId, Notification, Timestamp};

const DEAF_AFTER: u8 = 5;
const MOST_ADDRESSES: usize = 8;

/// An address that sends LOTI.
#[derive(Clone, Copy, Default)]
pub(super) struct Sender {
    pub node: Option<NodeId>,
    pub last_heard: Option<Timestamp>,
    /// Of chain 0.
    pub beat: Beat,
    /// One capture, and the first address to which this sender sent in that capture.
    first_peer: Option<(u32, End)>,
    /// One capture shows this sender sending to two peers, so that capture was not taken at just one neighbor.
    pub fans_out: bool,
    /// When the sender last stopped echoing a neighbor's hash.
    pub restarted: Option<Timestamp>,
    /// When the sender last sent a response, and when it last sent a response that needs fragments.
    pub last_responses: [Option<Timestamp>; 2],
}

/// The notifications of chain 0 in one direction.
#[derive(Clone, Default)]
struct Direction {
    count: u64,
    last: Option<Origin>,
    /// The other direction's count at the time of the last notification.
    answered: u64,
    deaf_streak: u8,
    /// The last hash that was echoed, and how often the echo was a new hash, counted up to 2.
    echo: Option<Mark>,
    fresh_echoes: u8,
    meter: Meter,
}

#[derive(Clone, Default)]
struct View {
    end: Option<Timestamp>,
    /// The start of the last period in which nothing was captured.
    hole: Option<Timestamp>,
    /// The addresses that are an end of every datagram so far. The capture may have been taken at one of them.
    vantage: Option<[Option<End>; 2]>,
}

#[derive(Clone)]
pub(super) struct Gossip {
    addresses: Capped<NodeId, Vec<SocketAddr>>,
    senders: Capped<End, Sender>,
    directions: Directions,
    views: Vec<View>,
}

#[derive(Clone)]
struct Directions {
    links: Capped<Ends, Direction>,
    /// The last flow from a host to an address, whatever its source port.
    from_host: Capped<(IpAddr, SocketAddr), Option<Flow>>,
}

impl Default for Gossip {
    fn default() -> Self {
        Self {
            addresses: Capped::new(limits::NODES),
            senders: Capped::new(limits::NODES),
            directions: Directions {
                links: Capped::new(limits::LINKS),
                from_host: Capped::new(limits::LINKS),
            },
            views: Vec::new(),
        }
    }
}

impl Gossip {
    fn view(&mut self, capture: u32) -> &mut View {
        if self.views.len() <= capture as usize {
            self.views.resize(capture as usize + 1, View::default());
        }
        &mut self.views[capture as usize]
    }

    #[inline(always)]
    pub fn reach(&mut self, origin: Origin) {
        let view = self.view(origin.capture);
        view.end = view.end.max(origin.time);
    }

    pub fn end_of(&self, capture: u32) -> Option<Timestamp> {
        self.views.get(capture as usize)?.end
    }

    /// Forgets who heard whom, since what follows is of another moment.
    pub fn start_afresh(&mut self) {
        *self = Self {
            views: self.views.iter().map(|view| View { vantage: None, ..*view }).collect(),
            addresses: self.addresses.clone(),
            ..Self::default()
        };
    }

    /// The capture has not yet come as far as it seemed.
    pub fn forget_time(&mut self, capture: u32) {
        self.view(capture).end = None;
    }

    pub fn has_several_views(&self) -> bool {
        self.views.iter().filter(|view| view.end.is_some()).count() > 1
    }

    pub fn note_hole(&mut self, capture: u32, since: Timestamp) {
        self.view(capture).hole = Some(since);
    }

    /// Up to when the capture goes on without a hole, after `time`.
    pub fn end_after(&self, capture: u32, time: Option<Timestamp>) -> Option<Timestamp> {
        let view = self.views.get(capture as usize)?;
        view.hole.filter(|hole| Some(*hole) >= time).or(view.end)
    }

    pub fn is_in_view(&self) -> bool {
        self.directions.links.iter().next().is_some()
    }

    pub fn is_of_one_link(&self, capture: u32) -> bool {
        self.views
            .get(capture as usize)
            .is_some_and(|it| matches!(it.vantage, Some([Some(_), Some(_)])))
    }

    /// Whether the sender of `flow` hears its receiver, though the capture shows nothing of that.
    pub fn misses_way_back(&self, flow: Flow) -> bool {
        let hears =
            self.directions.links.get(&Ends::from(&flow)).is_some_and(|it| it.fresh_echoes >= 2);
        hears && self.directions.opposite(flow).is_none()
    }

    /// The datagrams of this flow were copies from behind NAT.
    pub fn forget(&mut self, inner: Flow, capture: u32) {
        self.view(capture).vantage = None;
        if let Some(remote) = self.senders.get_mut(&End::from(&inner.dst)) {
            (remote.first_peer, remote.fans_out) = (None, false);
        }
        let node = self.sender(&inner.src).and_then(|it| it.node);
        if let Some(known) = node.and_then(|node| self.addresses.get_mut(&node)) {
            known.retain(|address| *address != inner.src);
        }
    }

    #[inline(always)]
    pub fn sender(&self, address: &SocketAddr) -> Option<&Sender> {
        self.senders.get(&address.into())
    }

    /// Whether all that `address` sends would be in the captures.
    pub fn shows_all_of(&self, capture: u32, address: SocketAddr) -> bool {
        let of_no_one_host =
            self.views.get(capture as usize).is_some_and(|view| view.vantage == Some([None; 2]));
        of_no_one_host || self.sender(&address).is_some_and(|sender| sender.fans_out)
    }

    /// Whether the receiver of `flow` has shown that it does not hear the sender.
    pub fn is_unheard(&self, flow: Flow) -> bool {
        self.directions
            .links
            .get(&Ends::from(&flow).reversed())
            .is_some_and(|link| link.deaf_streak >= DEAF_AFTER)
    }

    /// `datagram` is given if the datagram is whole, and not a repeat. A frame that `may_be_joined` may
    /// belong to another capture, so it tells nothing of where this capture was taken.
    pub fn see(
        &mut self,
        seen: &Sighting,
        datagram: Option<&Datagram>,
        may_be_joined: bool,
        measure: &mut Measure,
        findings: &mut Vec<Finding>,
    ) {
        let (Some(flow), Some(ends), origin) = (seen.flow, &seen.ends, &seen.origin) else {
            return;
        };
        if !may_be_joined {
            let vantage = &mut self.view(origin.capture).vantage;
            for end in vantage.get_or_insert_with(|| [Some(ends.src), Some(ends.dst)]) {
                end.take_if(|end| *end != ends.src && *end != ends.dst);
            }
        }
        let Some(sender) = self.senders.entry(ends.src) else { return };
        sender.last_heard = sender.last_heard.max(origin.time);
        match sender.first_peer {
            _ if may_be_joined => {}
            Some((capture, peer)) if capture == origin.capture => {
                sender.fans_out |= peer != ends.dst
            }
            _ => sender.first_peer = Some((origin.capture, ends.dst)),
        }
        let Some(datagram) = datagram else { return };
        let is_new = sender.node.replace(datagram.sender) != Some(datagram.sender);
        let unheard = match &datagram.message {
            Message::Notification(tick @ Notification { chain: 0, .. }) => {
                self.directions.note_tick(origin, flow, tick, sender, measure)
            }
            Message::Notification(Notification { chain: 1, .. }) => {
                if let Some((link, now)) = self.directions.links.get_mut(ends).zip(origin.time) {
                    link.meter.note_coarser_tick(now);
                }
                None
            }
            Message::Response(_) => {
                sender.last_responses[..=usize::from(seen.is_large)].fill(origin.time);
                None
            }
            _ => None,
        };
        if is_new {
            findings.extend(self.note_address(datagram.sender, flow.src));
        }
        if let Some(unheard) = unheard {
            findings.push(self.one_way_link(datagram.sender, unheard));
        }
    }

    fn one_way_link(&self, node: NodeId, unheard: SocketAddr) -> Finding {
        let other = self.sender(&unheard).and_then(|sender| sender.node).unwrap_or_default();
        let what = format!(
            "expected a hash of {other}, found none in {DEAF_AFTER} notifications: {node} does not hear that neighbor. Its --peer must say {other}:{unheard}, unless NAT is between them",
        );
        Finding::at(Code::OneWayLink, "neighbor_hash", 61..65, what)
    }

    fn note_address(&mut self, node: NodeId, address: SocketAddr) -> Option<Finding> {
        let known = self
            .addresses
            .entry(node)
            .filter(|known| !known.contains(&address) && known.len() < MOST_ADDRESSES)?;
        known.push(address);
        let what = format!("expected node {node} at {}, found it at {address}", known[0]);
        (known.len() > 1).then(|| Finding::at(Code::AddressChange, "sender", 1..17, what))
    }

    pub fn reached(&self) -> [Option<Limit>; 2] {
        [self.senders.reached().or(self.addresses.reached()), self.directions.links.reached()]
    }
}

impl Directions {
    /// The other direction. Behind NAT, its source port differs from the port that this direction sends to.
    fn opposite(&self, flow: Flow) -> Option<(Flow, &Direction)> {
        let rewritten = || {
            let other = (*self.from_host.get(&(flow.dst.ip(), flow.src))?)?;
            (flow.src.ip() != flow.dst.ip()
                && self.links.get(&Ends::from(&other).reversed()).is_none())
            .then_some(other)
        };
        let with_link = |flow: Flow| Some((flow, self.links.get(&Ends::from(&flow))?));
        with_link(flow.reversed()).or_else(|| with_link(rewritten()?))
    }

    /// Returns an address if this notification proves that the sender does not hear that address.
    #[inline(always)]
    fn note_tick(
        &mut self,
        origin: &Origin,
        flow: &Flow,
        tick: &Notification,
        sender: &mut Sender,
        measure: &mut Measure,
    ) -> Option<SocketAddr> {
        let is_deaf = tick.neighbor_hash.0.is_empty();
        let opposite =
            is_deaf.then(|| self.opposite(*flow)).flatten().map(|(flow, link)| (flow, link.count));
        let echo = mark(tick.neighbor_hash);
        let mut opposite_gap = None;
        if let Some((back, now)) = self.links.get_mut(&Ends::from(flow).reversed()).zip(origin.time)
        {
            measure.inbound = back.meter.note_echo(echo, now);
            (measure.inbound_delay, opposite_gap) = (back.meter.delay(), back.meter.shortest_gap());
        }
        let link = self.links.entry(flow.into())?;
        match (std::mem::replace(&mut link.echo, echo), echo) {
            (Some(_), None) => sender.restarted = origin.time,
            (Some(before), Some(echo)) if before != echo => {
                link.fresh_echoes = 2.min(link.fresh_echoes + 1)
            }
            _ => {}
        }
        link.count += 1;
        if link.count == 1
            && let Some(last) = self.from_host.entry((flow.src.ip(), flow.dst))
        {
            *last = Some(*flow);
        }
        let gap = link.last.replace(*origin).and_then(|last| origin.since(last));
        if let Some(gap) = gap {
            sender.beat.add(gap);
        }
        if let Some((own, now)) = mark(tick.last_hash).zip(origin.time) {
            measure.outbound = link.meter.note_tick(own, now, gap, opposite_gap);
            measure.least_round_trip = link
                .meter
                .delay()
                .zip(measure.inbound_delay)
                .map(|(a, b)| a.least.saturating_add(b.least));
        }
        let Some((opposite, count)) = opposite else {
            link.deaf_streak = 0;
            return None;
        };
        let streak = link.deaf_streak;
        link.deaf_streak = match std::mem::replace(&mut link.answered, count) < count {
            true => streak.saturating_add(1),
            false if streak >= DEAF_AFTER => streak,
            false => 0,
        };
        (streak < DEAF_AFTER && link.deaf_streak == DEAF_AFTER).then_some(opposite.src)
    }
}

#[cfg(test)]
mod tests {
    use crate::loti::traffic::bench::{Bench, node};
    use crate::loti::verify::Code;

    #[test]
    fn a_second_address_of_one_id_is_told_once() {
        let mut bench = Bench::default();
        let found = [1, 5, 1, 5].map(|host| bench.beat_as(node(1), host.into(), (host, 2), true));
        assert_eq!(found, [vec![], vec![Code::AddressChange], vec![], vec![]]);
    }

    #[test]
    fn a_link_is_one_way_after_five_ticks_that_miss_what_came() {
        let told_at = |other_sends: bool| {
            let mut bench = Bench::default();
            let is_told = |time: &i64| {
                if other_sends {
                    bench.beat(*time, (2, 1), true);
                }
                bench.beat(*time, (1, 2), false) == [Code::OneWayLink]
            };
            (1..=12).filter(is_told).collect::<Vec<_>>()
        };
        assert_eq!(told_at(true), [5]);
        assert_eq!(told_at(false), [0; 0]);
    }
}
