//! One query, with all its hops.

use smallvec::SmallVec;

use super::outcome::{Ending, Outcome};
use super::sighting::Sighting;
use super::tries::{LONGEST_WAIT, Tries};
use crate::base::flow::{Flow, IcmpError};
use crate::base::origin::{FrameId, Origin};
use crate::loti::dissect::Trail;
use crate::loti::parsed::Records;
use crate::loti::verify::{Bounds, Verdict};
use crate::loti::wire::{Digest, Kind, NodeId, Timestamp};

/// After this time, another request starts another query.
pub(super) const LIFETIME: i64 = 5 * Timestamp::SECOND;
/// One query, with all its hops and resends.
#[derive(Clone, Debug)]
pub struct Discovery {
    /// Queries are numbered from 1, in the order in which they began.
    pub number: u32,
    /// The node that asked.
    pub originator: NodeId,
    /// The node that published the event.
    pub creator: NodeId,
    /// The event's hash.
    pub event: Digest,
    /// If the originator asks for its own event: the neighbor on whose clock it wants the proof.
    pub witness: Option<std::net::SocketAddr>,
    /// The hops in the order in which they were first seen. There is at least one.
    pub hops: Vec<Hop>,
    /// The query's first datagram in each capture.
    pub starts: Vec<Origin>,
    /// Whether the user has selected one of the query's datagrams.
    pub selected: bool,
    /// Set once the query is over.
    pub ending: Ending,
    /// The frame of the query's last datagram.
    pub last: Option<FrameId>,
    pub(super) last_time: Option<Timestamp>,
    /// Where the capture's clock has jumped to while the query was under way.
    pub(super) resumed: Option<Timestamp>,
    /// Whether a part of the query was dropped to stay within a limit.
    pub(super) clipped: bool,
    /// `None` until a request has been seen whole.
    pub(super) tries: Option<Tries>,
}

/// A request from one node to the next, and the response back.
#[derive(Clone, Debug, Default)]
pub struct Hop {
    /// As the request travels.
    pub flow: Option<Flow>,
    /// The node that sent the request.
    pub from: Option<NodeId>,
    /// The node that got the request.
    pub to: Option<NodeId>,
    /// The request's path; empty if the request was not seen whole.
    pub path: SmallVec<[NodeId; 6]>,
    /// The length of that path, which a response also tells.
    pub depth: Option<usize>,
    /// The request's; zero means no limit.
    pub hop_limit: u64,
    /// Whether some request over this hop was not a flood.
    pub(super) is_routed: bool,
    /// The first request over this hop.
    pub request: Option<Origin>,
    /// How often the request was sent again.
    pub resends: u32,
    /// The best response over this hop.
    pub reply: Option<Reply>,
    /// The first ICMP error about this hop.
    pub icmp: Option<Box<(Origin, IcmpError)>>,
    /// For how long the receiver had sent nothing when the request came.
    pub(super) receiver_silence: Option<i64>,
    /// The latest request in each capture.
    pub(super) requests: SmallVec<[Origin; 1]>,
    /// The first few different responses. Kept only where frames are linked.
    pub(super) passages: Vec<Passage>,
}

/// How many different responses over one hop are told apart.
const MOST_PASSAGES: usize = 8;

/// One response over a hop, and its copies.
#[derive(Clone, Copy, Debug)]
pub(super) struct Passage {
    /// A relay keeps this chain inside its own longer chain.
    chain: ChainMark,
    first: Option<FrameId>,
    latest: Option<FrameId>,
}

fn hash_starts<'a>(seen: &Sighting<'a>) -> impl Iterator<Item = u64> + use<'a> {
    let start = |hash: &[u8]| hash.first_chunk().map_or(0, |it| u64::from_be_bytes(*it));
    seen.parsed.all_records().iter().map(move |(_, record)| start(record.hash.0))
}

/// Tells one chain from another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct ChainMark {
    first: u64,
    count: usize,
    all: u64,
}

impl ChainMark {
    fn of(hashes: impl Iterator<Item = u64>) -> Self {
        hashes.fold(Self::default(), |Self { first, count, all }, hash| Self {
            first: if count == 0 { hash } else { first },
            count: count + 1,
            all: all.rotate_left(1) ^ hash,
        })
    }

    fn is_inside(self, outer: &Sighting) -> bool {
        self == Self::of(hash_starts(outer).skip_while(|it| *it != self.first).take(self.count))
    }
}

/// A response over one hop.
#[derive(Clone, Copy, Debug)]
pub struct Reply {
    /// Where the response was seen.
    pub origin: Origin,
    /// The verdict on the response.
    pub verdict: Verdict,
    /// The response's bounds, on its sender's clock.
    pub bounds: Option<Bounds>,
    /// How much the sender widened those bounds.
    pub widening: Option<Widening>,
    /// The response's size in bytes, and whether it needed IP fragments.
    pub(super) size: (usize, bool),
    /// Nanoseconds since the request, within one capture.
    pub latency: Option<i64>,
}

/// What one node adds to a chain's bounds, by putting its own clock events around the chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Widening {
    /// Nanoseconds. For the event's creator, that is the whole width.
    pub by: i64,
    /// The coarser chain of the node's first and last clock event.
    pub chain: u64,
}

impl Widening {
    /// `records` are the records of a response. The chain that its sender got is still inside, so no
    /// other hop need be in view.
    pub(super) fn of(records: Records, bounds: Bounds) -> Option<Self> {
        let all = || records.iter().map(|(_, record)| record);
        let ends = [all().next()?.tick()?, all().next_back()?.tick()?];
        let mut got = all().filter(|it| it.creator != bounds.clock).filter_map(|it| it.tick());
        let before = got
            .next()
            .zip(got.next_back())
            .map(|(first, last)| last.timestamp.since(first.timestamp));
        Some(Self {
            by: bounds.width().saturating_sub(before.unwrap_or(0)),
            chain: ends[0].chain.max(ends[1].chain),
        })
    }
}

impl Hop {
    /// Whether `next` is where this hop's receiver has passed the request on.
    fn leads_to(&self, next: &Self) -> bool {
        let is_joined = (self.to.is_some() && self.to == next.from)
            || self.flow.zip(next.flow).is_some_and(|(own, next)| own.dst == next.src);
        self.depth.is_some_and(|it| Some(it + 1) == next.depth)
            && next.path.starts_with(&self.path)
            && is_joined
    }

    /// Nanoseconds from the hop's first request to its response, with any resends.
    fn wait(&self) -> Option<i64> {
        let reply = self.reply?;
        self.request.and_then(|request| reply.origin.since(request)).or(reply.latency)
    }

    /// The most memory that the hop can come to take.
    pub(super) fn size(&self) -> usize {
        let path = if self.path.spilled() { size_of_val(&self.path[..]) } else { 0 };
        size_of::<Discovery>() + 2 * size_of::<Self>() + size_of::<(Origin, IcmpError)>() + path
    }

    pub(super) fn merge(&mut self, new: Self, is_sent_again: bool) -> &mut Self {
        self.resends =
            self.resends.saturating_add(u32::from(is_sent_again && self.request.is_some()));
        (self.from, self.to) = (self.from.or(new.from), new.to.or(self.to));
        self.hop_limit = self.hop_limit.max(new.hop_limit);
        self.is_routed |= new.is_routed;
        self
    }

    pub(super) fn note_passage(&mut self, seen: &Sighting) {
        let (chain, frame) = (ChainMark::of(hash_starts(seen)), seen.origin.frame_id());
        match self.passages.iter().position(|it| it.chain == chain) {
            Some(index) => self.passages[index].latest = frame,
            None if self.passages.len() < MOST_PASSAGES => {
                self.passages.reserve_exact(1);
                self.passages.push(Passage { chain, first: frame, latest: frame });
            }
            None => {}
        }
    }

    /// A sound reply outranks an incomplete reply, which outranks an invalid reply.
    pub(super) fn take_reply(&mut self, reply: Reply) {
        let rank = |reply: &Reply| match reply.verdict {
            Verdict::Valid | Verdict::Unverified => 0,
            Verdict::Incomplete => 1,
            _ => 2,
        };
        match &mut self.reply {
            Some(kept) if rank(kept) <= rank(&reply) => {
                kept.latency = kept.latency.or(reply.latency);
                // A repeated request gets a second response, which may pass where a larger response does not.
                if rank(&reply) == 0 {
                    kept.size = kept.size.min(reply.size);
                }
            }
            kept => *kept = Some(reply),
        }
    }
}

impl Discovery {
    /// The query's first datagram.
    pub fn began(&self) -> Origin {
        self.starts.first().copied().unwrap_or_default()
    }

    /// The hops nearest to the originator. A flood has several.
    pub(crate) fn first_hops(&self) -> impl Iterator<Item = &Hop> {
        let least = self.hops.iter().filter_map(|hop| hop.depth).min();
        self.hops
            .iter()
            .enumerate()
            .filter(move |(index, hop)| {
                if least.is_some() && hop.depth.is_some() {
                    hop.depth == least
                } else {
                    *index == 0
                }
            })
            .map(|(_, hop)| hop)
    }

    /// The earliest sound reply over a first hop.
    pub fn answer(&self) -> Option<&Reply> {
        let replies = self.first_hops().filter_map(|hop| hop.reply.as_ref());
        replies
            .filter(|reply| reply.verdict <= Verdict::Unverified)
            .min_by_key(|reply| reply.origin.time)
    }

    /// The hop farthest from the originator whose response is invalid. Its sender spoiled the chain,
    /// unless the damage came from a hop that is out of view.
    pub fn first_invalid(&self) -> Option<&Hop> {
        let is_invalid = |hop: &&Hop| hop.reply.is_some_and(|it| it.verdict == Verdict::Invalid);
        self.hops.iter().filter(is_invalid).max_by_key(|hop| hop.depth)
    }

    /// Nanoseconds from the query's first request to its answer, within one capture.
    pub fn latency(&self) -> Option<i64> {
        let answer = self.answer().filter(|_| self.ending.outcome == Outcome::Answered)?;
        self.wait_until(answer.origin)
    }

    pub(super) fn wait_until(&self, answer: Origin) -> Option<i64> {
        self.hops.first()?.request.and(self.starts.iter().find_map(|start| answer.since(*start)))
    }

    /// The earlier frames that a datagram over `hop` follows from. `known` is that hop's index, if it is not new.
    pub(super) fn trail(&self, seen: &Sighting, hop: &Hop, known: Option<usize>) -> Trail {
        let here = |frame: Option<FrameId>| frame?.seen_from(seen.origin);
        let known = known.map(|index| &self.hops[index]);
        let mut others = self.hops.iter();
        let (first_copy, passed_on) = match Kind::of(seen.bytes) {
            Some(Kind::Request) => (
                known.and_then(|it| it.request?.frame_id()),
                others.find(|it| it.leads_to(hop)).and_then(|it| it.requests.last()?.frame_id()),
            ),
            _ => {
                let hop = known.unwrap_or(hop);
                let is_inside = |it: &&Passage| it.chain.is_inside(seen);
                let inner = others.filter(|it| hop.leads_to(it)).flat_map(|it| &it.passages);
                // A flood brings different responses over one hop, and those do not count as resends.
                let chain = ChainMark::of(hash_starts(seen));
                let is_copy =
                    |it: &&Passage| it.chain == chain || (hop.resends > 0 && hop.hop_limit == 0);
                (
                    hop.passages.iter().find(is_copy).and_then(|it| it.first),
                    inner.filter(is_inside).filter_map(|it| it.latest).max(),
                )
            }
        };
        let began_in = self.starts.iter().find_map(|start| here(start.frame_id()));
        Trail {
            began_in,
            resend_of: here(first_copy),
            previous_hop_in: here(passed_on),
            ..Trail::default()
        }
    }

    /// The part of a hop's wait that no later hop in view accounts for: the time on its link, both
    /// ways, and in its receiver.
    pub fn own_delay(&self, hop: &Hop) -> Option<i64> {
        let wait = hop.wait()?;
        let onward = self
            .hops
            .iter()
            .filter(|next| hop.leads_to(next))
            .filter_map(Hop::wait)
            .filter(|it| *it <= wait)
            .min();
        Some(wait.saturating_sub(onward.unwrap_or(0)))
    }

    pub(super) fn tries(&self) -> Option<&Tries> {
        self.tries.as_ref()
    }

    /// For each hop, an upper bound on the time from its request to its receiver's next datagram, and
    /// from its response to the next datagram of that response's receiver.
    pub(super) fn turnarounds(&self) -> impl Iterator<Item = (Flow, i64)> {
        // A flood has too many hops to compare each with each.
        let hops = &self.hops[..self.hops.len().min(64)];
        let each = hops.iter().filter_map(move |hop| {
            let flow = hop.flow?;
            let follows = |a: &Hop, b: &Hop| {
                a.flow.map(|it| it.dst) == b.flow.map(|it| it.src)
                    && a.depth.map(|it| it + 1) == b.depth
            };
            let reply = hop.reply.map(|it| it.origin);
            let onward = hops.iter().find(|next| follows(hop, next)).and_then(|it| it.request);
            let back = hops.iter().find(|before| follows(before, hop)).and_then(|it| it.reply);
            let there = hop.request.zip(onward.or(reply)).and_then(|(sent, next)| next.since(sent));
            let back = reply.zip(back).and_then(|(sent, next)| next.origin.since(sent));
            Some([there.map(|time| (flow, time)), back.map(|time| (flow.reversed(), time))])
        });
        each.flatten().flatten().filter(|(_, time)| *time >= 0)
    }

    /// For how long the capture has shown nothing of the query.
    pub(super) fn idle(&self, now: Option<Timestamp>) -> Option<i64> {
        Some(now?.since(self.last_time.max(self.resumed)?))
    }

    pub(super) fn takes_request(&self, seen: &Sighting, hop: &Hop) -> bool {
        let (origin, idle) = (seen.origin, self.idle(seen.origin.time).unwrap_or(0));
        if seen.is_time_doubtful && idle <= LONGEST_WAIT {
            return true;
        }
        if let Some(tries) = self.tries.filter(|it| it.capture() == origin.capture || it.count > 1)
        {
            // A new query would show nearer to its asker first.
            if (hop.depth > Some(tries.depth) && idle <= LIFETIME)
                || tries.expect(origin, hop.hop_limit)
            {
                return true;
            }
        }
        let start = self
            .starts
            .iter()
            .find(|start| start.capture == origin.capture)
            .copied()
            .unwrap_or(self.began());
        let is_old = origin
            .time
            .zip(start.time)
            .is_some_and(|(now, then)| now.since(then).saturating_abs() > LIFETIME);
        let has_hop = || {
            self.hops.iter().any(|known| {
                known.request.is_some() && known.flow == hop.flow && known.path == hop.path
            })
        };
        !(is_old || (self.answer().is_some() && has_hop()))
    }
}
