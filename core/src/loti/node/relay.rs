//! What a node does with each datagram that it receives.

use std::net::SocketAddr;

use sha2::{Digest as _, Sha256};

use super::errors::{Dropped, Stuck};
use super::extend::{Finest, enclose};
use super::routing::{Awaited, Retry, Routing};
use super::{COARSEST, Config, Node, Output};
use crate::base::limits;
use crate::loti::verify::{Code, Verifier};
use crate::loti::wire;
use crate::loti::wire::*;

/// For each neighbor that got a request: the finest response, and a coarser response.
const RESPONSES_PER_FORWARD: usize = 2;
const MOST_RESPONSES: usize = 16;

/// A request that comes again may mean that a node on the way has pruned the chain of the response. So
/// each repeat also gets a response on the next of these chains. A finer upper bound serves while the
/// coarsest chain has not yet carried the event to the asker. The finest upper bound comes last, since
/// it would give wide bounds for an event that is merely new.
const COARSER: [Finest; 7] = [
    Finest { lower: 1, upper: 1, onward: 0 },
    Finest { lower: 2, upper: 2, onward: 0 },
    Finest { lower: 3, upper: 3, onward: 0 },
    Finest { lower: 3, upper: 1, onward: 0 },
    Finest { lower: 3, upper: 2, onward: 0 },
    Finest { lower: 3, upper: 3, onward: 48 },
    Finest { lower: 3, upper: 0, onward: 0 },
];
/// Each retry may take a long walk. Further retries wait a millisecond, so that they do not delay a tick.
const RETRIES_AT_ONCE: usize = 8;

/// What a request, as it came, and its response have in common.
fn exchange(originator: NodeId, event: &ReferenceBuf, path: &[NodeId]) -> Digest {
    let mut hasher = Sha256::new_with_prefix(Sha256::digest(event.hash.view().0));
    for node in [originator, event.creator].iter().chain(path) {
        hasher.update(node.0);
    }
    Digest(hasher.finalize().into())
}

impl Node {
    /// Takes a datagram from the network.
    pub fn receive(&mut self, now: Timestamp, from: SocketAddr, payload: &[u8]) {
        if let Err(why) = self.hear(now, from, payload) {
            self.outputs.push_back(Output::Ignored(from, why));
        }
    }

    fn hear(&mut self, now: Timestamp, from: SocketAddr, payload: &[u8]) -> Result<(), Dropped> {
        let datagram = wire::parse(payload).map_err(Dropped::Malformed)?;
        let sender = datagram.sender;
        let neighbor = self.neighbors.get(&sender).ok_or(Dropped::Stranger(sender))?;
        if (neighbor.address.ip(), neighbor.address.port()) != (from.ip(), from.port()) {
            return Err(Dropped::WrongAddress(sender, neighbor.address));
        }
        match datagram.message {
            Message::Notification(tick) => self.note_tick(now, sender, tick),
            Message::Request(request) => {
                // In this way, one flood shows every node the way to its asker.
                if self.is_auto() && request.hop_limit > 0 {
                    self.learn_if_new(now, request.originator, sender);
                }
                self.pass_request(now, sender, request.to_buf())
            }
            Message::Response(response) => {
                let (chain, path) = (response.chain.to_buf(), response.path.iter().collect());
                let owned = ResponseBuf { originator: response.originator, chain, path };
                let check = |node: &Self| node.check(&response, payload);
                if !owned.path.is_empty() {
                    return self.relay(now, sender, owned, check);
                } else if owned.originator != self.id() {
                    return Err(Dropped::ForAnother(owned.originator));
                }
                if self.is_auto() && self.seeks(&owned.chain.event.name()) && check(self).is_ok() {
                    self.learn_routes(now, sender, &owned.chain);
                }
                self.take_answer(sender, &owned.chain);
                Ok(())
            }
        }
    }

    fn is_auto(&self) -> bool {
        self.config.routing == Routing::Auto
    }

    /// Whether another node's response is sound enough for this node to pass it on.
    fn check(&self, response: &Response, payload: &[u8]) -> Result<(), Dropped> {
        self.keys.learn(&response.chain, 0);
        let report = Verifier::new(&self.keys, &self.cache.0).datagram(payload);
        let failure = report.findings.into_iter().find(|finding| match finding.code {
            Code::HashMismatch | Code::BrokenLink | Code::BadSignature | Code::WrongSigner => true,
            Code::MissingSignature => self.identity.public_key().is_some(),
            _ => false,
        });
        failure.map_or(Ok(()), |finding| Err(Dropped::Unsound(finding)))
    }

    fn note_tick(
        &mut self,
        now: Timestamp,
        sender: NodeId,
        tick: Notification,
    ) -> Result<(), Dropped> {
        let hash = tick.last_hash.digest().ok_or(Dropped::HashLength("last_hash"))?;
        let chain = usize::try_from(tick.chain).ok().filter(|chain| *chain <= COARSEST);
        let chain = chain.ok_or(Dropped::NoChain(tick.chain))?;
        let neighbor = self.neighbors.get_mut(&sender).ok_or(Dropped::Stranger(sender))?;
        let is_first_of_chain = neighbor.tips[chain].replace(hash).is_none();
        let is_first = neighbor.heard.replace(now).is_none();
        let link = ReferenceBuf { creator: sender, hash: hash.into() };
        let own = tick.neighbor_hash.digest();
        let echoed = own.and_then(|own| self.history.add_back_link(own, link));
        if chain == 0 {
            let gap = neighbor.last_beat.replace(now).map_or(0, |then| now.since(then));
            neighbor.gaps = [neighbor.gaps[1], neighbor.gaps[2], gap];
            neighbor.hears_us = echoed.is_some_and(|it| now.since(it) < self.config.silence());
        }
        if is_first || (chain == COARSEST && is_first_of_chain) {
            self.hurry.start();
        } else if chain == COARSEST && own.is_none() && neighbor.hears_us {
            self.hurry.follow();
        }
        Ok(())
    }

    fn pass_request(
        &mut self,
        now: Timestamp,
        sender: NodeId,
        request: RequestBuf,
    ) -> Result<(), Dropped> {
        request.event.hash.view().digest().ok_or(Dropped::HashLength("the event's hash"))?;
        if request.path.is_empty() {
            Err(Dropped::NoPath)
        } else if request.event.creator == self.id() {
            self.answer(now, request)
        } else if request.path.contains(&self.id()) {
            Err(Dropped::Loop)
        } else if (1..=request.path.len() as u64).contains(&request.hop_limit) {
            Err(Dropped::HopLimit(request.hop_limit))
        } else {
            // A neighbor that wants its own event on this node's clock gets its request back, and then
            // answers that request itself.
            let is_for_itself = request.originator == sender
                && request.event.creator == sender
                && request.path == [sender];
            self.forward(now, request, is_for_itself.then_some(sender))
        }
    }

    /// Forwards to `next_hop` if that is given, and otherwise by the routes.
    fn forward(
        &mut self,
        now: Timestamp,
        mut request: RequestBuf,
        next_hop: Option<NodeId>,
    ) -> Result<(), Dropped> {
        let key = exchange(request.originator, &request.event, &request.path);
        request.path.push(self.id());
        if !self.may_forward(now, &request) {
            return Err(Dropped::ForwardCap);
        }
        let hops = next_hop.map_or_else(|| self.next_hops(now, &request), |hop| vec![hop]);
        if hops.is_empty() {
            return Err(Dropped::NoRoute(request.event.creator));
        }
        let left = MOST_RESPONSES.min(RESPONSES_PER_FORWARD * hops.len());
        let is_flood = request.hop_limit > 0;
        self.router
            .awaited
            .insert(key, Awaited { since: now, left, is_flood, was_answered: false });
        hops.iter().try_for_each(|hop| self.send(*hop, MessageBuf::Request(request.clone())))
    }

    /// The request is for an event of this node.
    fn answer(&mut self, now: Timestamp, request: RequestBuf) -> Result<(), Dropped> {
        let RequestBuf { originator, event: ref name, ref path, .. } = request;
        let event = self.own_event(name).ok_or_else(|| Dropped::NoEvent(name.hash.clone()))?;
        let chain = ChainBuf { event, lower: Vec::new(), upper: Vec::new() };
        let bare = ResponseBuf { originator, chain, path: path.clone() };
        let key = exchange(originator, name, path);
        let flood = (request.hop_limit > 0).then_some((request, None));
        let finest = self.extend(bare.clone(), Finest::default());
        self.pass_back(now, key, finest.clone(), flood)?;

        // The asker's pauses may be longer than this node's would be.
        let patience = self.config.expiry.max(Config::DEFAULT.expiry);
        let before =
            self.router.answered.get(&key).filter(|(then, _)| now.since(*then) <= patience);
        let repeats = before.map_or(0, |(_, count)| *count);
        self.router.answered.insert(key, (now, repeats + 1));
        if let Some(repeat) = repeats.checked_sub(1)
            && let coarser @ Ok(_) = self.extend(bare, COARSER[repeat % COARSER.len()])
            && coarser != finest
        {
            self.pass_back(now, key, coarser, None)?;
        }
        Ok(())
    }

    fn relay(
        &mut self,
        now: Timestamp,
        sender: NodeId,
        response: ResponseBuf,
        check: impl FnOnce(&Self) -> Result<(), Dropped>,
    ) -> Result<(), Dropped> {
        let (originator, event) = (response.originator, response.chain.event.name());
        let key = exchange(originator, &event, &response.path);
        let is_open =
            |it: &&Awaited| it.left > 0 && (0..=self.config.expiry).contains(&now.since(it.since));
        let awaited = *self.router.awaited.get(&key).filter(is_open).ok_or(Dropped::Unasked)?;
        check(self)?;
        self.router
            .awaited
            .insert(key, Awaited { left: awaited.left - 1, was_answered: true, ..awaited });
        // A flood's first response came the shortest way.
        if self.is_auto() && !awaited.was_answered {
            self.learn_routes(now, sender, &response.chain);
        }
        let flood = awaited.is_flood.then(|| {
            let (range, path) = (TimeRange::ANY, response.path.clone());
            (RequestBuf { originator, event, range, hop_limit: 0, path }, Some(sender))
        });
        let extended = self.extend(response, Finest::default());
        self.pass_back(now, key, extended, flood)
    }

    /// Adds this node's clock events to a response. Also returns the response's next hop.
    fn extend(&self, mut response: ResponseBuf, finest: Finest) -> Extended {
        let next_hop = response.path.pop().ok_or(Dropped::NoPath)?;
        match enclose(&self.history, self.id(), &mut response.chain, Some(next_hop), finest) {
            Ok(()) => Ok((next_hop, response)),
            Err(stuck) => Err(Dropped::Stuck(response.chain.event.hash, next_hop, stuck)),
        }
    }

    /// Sends a response on. If that fails and the response answers a `flood`, this node asks again by itself.
    fn pass_back(
        &mut self,
        now: Timestamp,
        key: Digest,
        extended: Extended,
        flood: Option<(RequestBuf, Option<NodeId>)>,
    ) -> Result<(), Dropped> {
        match extended {
            Ok((next_hop, response)) => {
                self.router.retries.remove(&key);
                self.send(next_hop, MessageBuf::Response(response))
            }
            Err(why @ Dropped::Stuck(.., Stuck::TooLarge)) => {
                self.outputs.push_back(Output::Warning(why.to_string()));
                Ok(())
            }
            Err(why) => {
                let has_room = self.is_auto() && self.router.retries.len() < limits::RETRIES.most;
                if let Some((request, next_hop)) = flood.filter(|_| has_room) {
                    let due = now.plus(self.config.first_resend());
                    let retry = Retry { request, next_hop, began: now, due };
                    self.router.retries.entry(key).or_insert(retry);
                }
                Err(why)
            }
        }
    }

    pub(super) fn retry_floods(&mut self, now: Timestamp) {
        let Config { expiry, .. } = self.config;
        self.router.retries.retain(|_, retry| (0..expiry).contains(&now.since(retry.began)));
        let mut due = Vec::new();
        for retry in self.router.retries.values_mut().filter(|retry| retry.due <= now) {
            if due.len() == RETRIES_AT_ONCE {
                retry.due = now.plus(Timestamp::SECOND / 1000);
                continue;
            }
            retry.due = now.plus(self.config.first_resend());
            due.push((retry.request.clone(), retry.next_hop));
        }
        for (request, next_hop) in due {
            // The first failure has been told.
            let _ = match next_hop {
                Some(_) => self.forward(now, request, next_hop),
                None => self.answer(now, request),
            };
        }
    }
}

/// A response with this node's part, and its next hop.
type Extended = Result<(NodeId, ResponseBuf), Dropped>;
