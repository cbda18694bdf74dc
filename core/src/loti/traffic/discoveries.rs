//! Gathers the requests and responses of each query, across hops, branches and resends.

use std::collections::VecDeque;
use std::net::SocketAddr;

use foldhash::HashMap;

use super::discovery::{Discovery, Hop, LIFETIME, Reply, Widening};
use super::gossip::Gossip;
use super::judge::judge;
use super::outcome::Ending;
use super::repeats::CLOCKS_APART;
use super::sighting::Sighting;
use super::tries::{LONGEST_WAIT, Tries};
use crate::base::finding::Verdict;
use crate::base::flow::{Flow, IcmpError};
use crate::base::ids::{Digest, NodeId};
use crate::base::limits::{self, Limit};
use crate::base::origin::Origin;
use crate::base::recent::Recent;
use crate::base::time::Timestamp;
use crate::loti::dissect::{QueryPart, Trail};
use crate::loti::parsed::Heading;
use crate::loti::wire::{Datagram, Kind, Message};

/// How long an answer is waited for, over IPv4 and over IPv6: longer than it can take to give up
/// on its fragments.
const PATIENCE: [i64; 2] = [35 * Timestamp::SECOND, 65 * Timestamp::SECOND];

/// How many of the newest queries are searched for a packet that does not name its query.
const SEARCHED: usize = 64;

/// The originator, the creator, the event, and the neighbor that is asked for the originator's own event.
type QueryKey = (NodeId, NodeId, Digest, Option<SocketAddr>);

fn query_key(heading: &Heading, flow: Option<&Flow>) -> Option<QueryKey> {
    let (originator, event) = heading.originator.zip(heading.event)?;
    let far_end =
        |flow: &Flow| if heading.sender == Some(originator) { flow.dst } else { flow.src };
    let witness = flow.filter(|_| originator == event.creator).map(far_end);
    Some((originator, event.creator, event.hash.digest()?, witness))
}

#[derive(Clone)]
pub(super) struct Discoveries {
    /// The open queries, with consecutive numbers.
    open: VecDeque<Box<Discovery>>,
    latest: HashMap<QueryKey, u32>,
    ended: VecDeque<Box<Discovery>>,
    /// When each node last sent a sound response for an event.
    answered: Recent<(NodeId, Digest), Timestamp>,
    count: u32,
    bytes: usize,
    /// How long an answered query stays open, for late branches and for copies in other captures.
    linger: i64,
    pub reached: Option<Limit>,
}

impl Discoveries {
    pub fn new(several_inputs: bool) -> Self {
        let (open, latest, ended) = Default::default();
        let linger = if several_inputs { CLOCKS_APART } else { LIFETIME };
        Self {
            open,
            latest,
            ended,
            answered: Recent::new(limits::PASSAGES),
            count: 0,
            bytes: 0,
            linger,
            reached: None,
        }
    }

    /// The queries that [`Self::next_ended`] has yet to give.
    pub fn ended(&self) -> impl Iterator<Item = &Discovery> {
        self.ended.iter().map(Box::as_ref)
    }

    pub fn next_ended(&mut self) -> Option<Box<Discovery>> {
        self.ended.pop_front()
    }

    /// `datagram` is given if the datagram is whole. For a repeat, `repeated` has the query of the first copy.
    pub fn see(
        &mut self,
        seen: &Sighting,
        datagram: Option<&Datagram>,
        repeated: Option<Option<u32>>,
        gossip: &Gossip,
        trail: Option<&mut Trail>,
    ) -> Option<QueryPart> {
        let (origin, is_repeat) = (seen.origin, repeated.is_some());
        let is_request = Kind::of(seen.bytes) == Some(Kind::Request);
        let heading = seen.parsed.heading();
        let Some(key) = query_key(&heading, seen.flow) else {
            if !is_request && seen.report.verdict == Verdict::Incomplete {
                self.unreadable_reply(origin, |flow| Some(&flow.reversed()) == seen.flow);
            }
            return None;
        };
        let hop = describe(seen, datagram, heading.sender, gossip);
        let latest = repeated
            .flatten()
            .or(self.latest.get(&key).copied())
            .and_then(|number| self.open.get(self.place(number)));
        let number = match latest {
            // No node acts on a malformed request, and a malformed response belongs to what it answers.
            _ if is_request && seen.report.verdict == Verdict::Malformed => return None,
            Some(open) if !is_request || is_repeat || open.takes_request(seen, &hop) => open.number,
            None if is_repeat || seen.report.verdict == Verdict::Malformed => return None,
            _ => self.begin(key),
        };
        let discovery = self.open.get_mut(self.place(number))?;
        let mut part = QueryPart { discovery: Some(number), ..QueryPart::default() };
        discovery.selected |= seen.selected;
        discovery.last_time = discovery.last_time.max(origin.time);
        if discovery.starts.iter().all(|start| start.capture != origin.capture) {
            discovery.starts.push(origin);
        }
        let verdict = if seen.is_redacted() { Verdict::Unverified } else { seen.report.verdict };
        match (&mut discovery.tries, hop.depth) {
            (Some(tries), Some(depth)) if depth >= tries.depth => match is_request {
                _ if depth > tries.depth || (is_request && seen.is_time_doubtful) => {}
                true => tries.add(origin, hop.hop_limit),
                false if verdict <= Verdict::Unverified => tries.add_answer(origin),
                false => {}
            },
            (tries, Some(depth)) if is_request => {
                *tries = Some(Tries::new(origin, depth, hop.hop_limit))
            }
            _ => {}
        }
        let answerer = heading.sender.filter(|_| !is_request && verdict <= Verdict::Unverified);
        if let Some((node, time)) = answerer.zip(origin.time) {
            self.answered.insert((node, key.2), time);
        }
        let found = discovery.hops.iter().position(|known| is_same_hop(known, &hop, is_request));
        let links_frames = trail.is_some();
        if let Some(trail) = trail {
            *trail = discovery.trail(seen, &hop, found.filter(|_| !is_repeat));
            let is_first_hop = discovery.first_hops().all(|it| it.depth >= hop.depth);
            let is_answer = answerer.is_some() && is_first_hop && discovery.answer().is_none();
            trail.waited = is_answer.then(|| discovery.wait_until(origin)).flatten();
        }
        discovery.last = origin.frame_id().filter(|_| !is_repeat).or(discovery.last);
        let hop = match found {
            Some(index) => discovery.hops[index].merge(hop, is_request && !is_repeat),
            None if discovery.hops.len() < limits::HOPS.most => {
                self.bytes += hop.size();
                discovery.hops.push_mut(hop)
            }
            None => {
                (discovery.clipped, self.reached) = (true, Some(limits::HOPS));
                return Some(part);
            }
        };
        if is_request {
            hop.request.get_or_insert(origin);
            hop.requests.retain(|earlier| earlier.capture != origin.capture);
            hop.requests.push(origin);
        } else {
            if links_frames && !is_repeat {
                hop.note_passage(seen);
            }
            let request = hop.requests.iter().find(|request| request.capture == origin.capture);
            part.request_in = request.filter(|it| it.input == origin.input).and_then(|it| it.frame);
            part.response_time = request.and_then(|request| origin.since(*request));
            let bounds = seen.report.chains.first().and_then(|chain| chain.bounds);
            hop.take_reply(Reply {
                origin,
                verdict,
                bounds,
                widening: bounds.and_then(|it| Widening::of(seen.parsed.all_records(), it)),
                size: (seen.bytes.len(), seen.is_large),
                latency: part.response_time,
            });
        }
        while self.bytes > limits::DISCOVERY_BYTES.most {
            self.reached = Some(limits::DISCOVERY_BYTES);
            if let Some(oldest) = self.open.front_mut() {
                oldest.clipped = true;
            }
            self.close_oldest(gossip);
        }
        Some(part)
    }

    /// The query's place among the open queries; past their end if the query is over.
    fn place(&self, number: u32) -> usize {
        number.wrapping_sub(self.open.front().map_or(0, |oldest| oldest.number)) as usize
    }

    fn begin(&mut self, key @ (originator, creator, event, witness): QueryKey) -> u32 {
        self.count = self.count.wrapping_add(1);
        let number = self.count;
        let hops = Vec::new();
        let starts = Vec::new();
        let ending = Ending::default();
        let discovery = Discovery {
            number,
            originator,
            creator,
            event,
            witness,
            hops,
            starts,
            selected: false,
            ending,
            last: None,
            last_time: None,
            resumed: None,
            clipped: false,
            tries: None,
        };
        self.latest.insert(key, number);
        self.open.push_back(Box::new(discovery));
        number
    }

    fn newest_hops(&mut self) -> impl Iterator<Item = &mut Hop> {
        self.open.iter_mut().rev().take(SEARCHED).flat_map(|discovery| &mut discovery.hops)
    }

    /// An incomplete datagram went against the direction of the flows that `answers` picks, so it may be a response.
    pub fn unreadable_reply(&mut self, origin: Origin, answers: impl Fn(Flow) -> bool) {
        if let Some(hop) =
            self.newest_hops().find(|hop| hop.reply.is_none() && hop.flow.is_some_and(&answers))
        {
            hop.take_reply(Reply {
                origin,
                verdict: Verdict::Incomplete,
                bounds: None,
                widening: None,
                size: (0, true),
                latency: None,
            });
        }
    }

    pub fn icmp_error(&mut self, origin: Origin, error: IcmpError, quoted: &[u8]) {
        let key = query_key(&Heading::of(quoted), Some(&error.about));
        let is_about = |hop: &&mut Hop| {
            hop.flow == Some(error.about) || hop.flow == Some(error.about.reversed())
        };
        let hop = match (key, Kind::of(quoted)) {
            (Some(key), _) => {
                let place = self.latest.get(&key).map(|number| self.place(*number));
                place.and_then(|place| {
                    self.open.get_mut(place)?.hops.iter_mut().rev().find(is_about)
                })
            }
            // Some routers quote no more than the UDP header.
            (None, Some(Kind::Notification)) => None,
            (None, _) => {
                self.newest_hops().find(|hop| hop.flow == Some(error.about) && hop.reply.is_none())
            }
        };
        if let Some(hop) = hop {
            hop.icmp.get_or_insert_with(|| Box::new((origin, error)));
        }
    }

    /// A capture's clock has jumped. The queries that were under way may go on.
    pub fn note_jump(&mut self, capture: u32, [before, after]: [Timestamp; 2]) {
        for discovery in self.open.iter_mut().rev().take(SEARCHED) {
            if discovery.idle(Some(before)).is_some_and(|idle| idle <= LONGEST_WAIT)
                && let Some(tries) = discovery.tries.as_mut().filter(|it| it.capture() == capture)
            {
                tries.skip(after.since(before));
                discovery.resumed = Some(after);
            }
        }
    }

    pub fn close_due(&mut self, now: Option<Timestamp>, gossip: &Gossip) {
        while let Some(oldest) = self.open.front()
            && let Some(idle) = oldest.idle(now)
            && idle > self.linger
            && let is_ipv6 =
                oldest.hops.iter().any(|hop| hop.flow.is_some_and(|it| it.src.is_ipv6()))
            && (idle > PATIENCE[usize::from(is_ipv6)] || oldest.answer().is_some())
        {
            self.close_oldest(gossip);
        }
    }

    pub fn close_all(&mut self, gossip: &Gossip) {
        while !self.open.is_empty() {
            self.close_oldest(gossip);
        }
    }

    fn close_oldest(&mut self, gossip: &Gossip) {
        let Some(mut discovery) = self.open.pop_front() else { return };
        let key = (discovery.originator, discovery.creator, discovery.event, discovery.witness);
        if self.latest.get(&key) == Some(&discovery.number) {
            self.latest.remove(&key);
        }
        self.bytes -= discovery.hops.iter().map(Hop::size).sum::<usize>();
        self.conclude(&mut discovery, gossip);
        self.ended.push_back(discovery);
    }

    pub fn conclude(&self, discovery: &mut Discovery, gossip: &Gossip) {
        for hop in &mut discovery.hops {
            hop.to = hop.to.or(hop.flow.and_then(|flow| gossip.sender(&flow.dst)?.node));
        }
        discovery.ending =
            judge(discovery, gossip, |node| self.answered.get(&(node, discovery.event)).copied());
    }

    /// The oldest open queries whose askers have stopped waiting.
    pub fn given_up(&self, now: Timestamp) -> impl Iterator<Item = &Discovery> {
        let is_over = move |it: &&Discovery| {
            it.idle(Some(now)).is_some_and(|idle| idle > LONGEST_WAIT)
                && it.began().time.is_some_and(|then| now.since(then) > LIFETIME)
        };
        self.open.iter().map(Box::as_ref).take_while(is_over)
    }
}

/// The hop that a request or a response is part of. A response's path is its request's path without the last node.
fn describe(
    seen: &Sighting,
    datagram: Option<&Datagram>,
    sender: Option<NodeId>,
    gossip: &Gossip,
) -> Hop {
    let receiver = seen.flow.and_then(|flow| gossip.sender(&flow.dst));
    let receiver_node = receiver.and_then(|receiver| receiver.node);
    let mut hop = match Kind::of(seen.bytes) {
        Some(Kind::Request) => {
            let silence = seen.origin.time.zip(receiver.and_then(|receiver| receiver.last_heard));
            let receiver_silence = silence.map(|(now, then)| now.since(then));
            Hop {
                flow: seen.flow.copied(),
                from: sender,
                to: receiver_node,
                receiver_silence,
                ..Hop::default()
            }
        }
        _ => Hop {
            flow: seen.flow.map(|flow| flow.reversed()),
            from: receiver_node,
            to: sender,
            ..Hop::default()
        },
    };
    match datagram.map(|datagram| &datagram.message) {
        Some(Message::Request(request)) => {
            (hop.path, hop.hop_limit) = (request.path.iter().collect(), request.hop_limit);
            (hop.depth, hop.is_routed) = (Some(hop.path.len()), hop.hop_limit == 0);
        }
        Some(Message::Response(response)) => {
            hop.from = hop.from.or(response.path.is_empty().then_some(response.originator));
            hop.path = response.path.iter().chain([hop.from.unwrap_or_default()]).collect();
            hop.depth = Some(hop.path.len());
        }
        _ => {}
    }
    hop
}

fn is_same_hop(known: &Hop, new: &Hop, is_request: bool) -> bool {
    let stem = |hop: &'_ Hop| hop.path.len().saturating_sub(1);
    let same_path = known.depth == new.depth && known.path[..stem(known)] == new.path[..stem(new)];
    let path_unknown = known.depth.is_none() || new.depth.is_none();
    known.flow == new.flow
        && (same_path || (path_unknown && (!is_request || known.request.is_none())))
}

#[cfg(test)]
mod tests {
    use crate::loti::traffic::bench::{Bench, event_of};

    #[test]
    fn hops_and_resends_share_a_number_for_five_seconds() {
        let mut bench = Bench::default();
        let asked: [(_, &[u8], _); 5] = [
            (1, &[1, 2], 3),
            (1, &[1, 2, 3], 3),
            (2, &[1, 2], 4),
            (6, &[1, 2], 3),
            (7, &[1, 2], 3),
        ];
        let numbers = asked.map(|(time, hosts, creator)| {
            bench.ask(time, hosts, &event_of(creator), 0).query.discovery
        });
        assert_eq!(numbers, [1, 1, 2, 1, 3].map(Some));
    }
}
