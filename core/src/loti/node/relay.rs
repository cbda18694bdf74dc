//! What a node does with each datagram that it receives.

use std::net::SocketAddr;

use sha2::{Digest as _, Sha256};

use super::errors::{Dropped, Stuck};
use super::extend::enclose;
use super::{Entry, Node, Output};
use crate::loti::verify::{Code, Verifier};
use crate::loti::wire;
use crate::loti::wire::*;

/// For each neighbor that got a request. With two, a node that signs two answers is caught upstream.
const RESPONSES_PER_FORWARD: usize = 2;
const MOST_RESPONSES: usize = 16;

/// What a request, as it came, and its response have in common.
fn exchange(originator: NodeId, event: Reference, path: impl Iterator<Item = NodeId>) -> Digest {
    let mut hasher = Sha256::new_with_prefix(Sha256::digest(event.hash.0));
    [originator, event.creator].into_iter().chain(path).for_each(|node| hasher.update(node.0));
    Digest(hasher.finalize().into())
}

impl Node {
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
            Message::Request(request) => self.pass_request(now, request.to_buf()),
            Message::Response(response) => {
                if !response.path.is_empty() {
                    self.admit(now, &response, payload)?;
                }
                let chain = response.chain.to_buf();
                let path = response.path.iter().collect();
                self.pass_response(ResponseBuf { originator: response.originator, chain, path })
            }
        }
    }

    /// Whether this node will put its name to somebody else's response.
    fn admit(
        &mut self,
        now: Timestamp,
        response: &Response,
        payload: &[u8],
    ) -> Result<(), Dropped> {
        let key = exchange(response.originator, response.chain.event.name(), response.path.iter());
        let is_open = |(since, left): &&mut (Timestamp, usize)| {
            *left > 0 && (0..=self.config.expiry).contains(&now.since(*since))
        };
        let (_, left) =
            self.router.awaited.get_mut(&key).filter(is_open).ok_or(Dropped::Unasked)?;
        self.keys.learn(&response.chain, 0);
        let report = Verifier::new(&self.keys, &self.cache.0).datagram(payload);
        let failure = report.findings.into_iter().find(|finding| match finding.code {
            Code::HashMismatch | Code::BrokenLink | Code::BadSignature | Code::WrongSigner => true,
            Code::MissingSignature => self.identity.public_key().is_some(),
            _ => false,
        });
        *left -= usize::from(failure.is_none());
        failure.map_or(Ok(()), |finding| Err(Dropped::Unsound(finding)))
    }

    fn note_tick(
        &mut self,
        now: Timestamp,
        sender: NodeId,
        tick: Notification,
    ) -> Result<(), Dropped> {
        let hash = tick.last_hash.digest().ok_or(Dropped::HashLength("last_hash"))?;
        let tips = self.neighbors.get_mut(&sender).map(|neighbor| &mut neighbor.tips);
        let tip = tips
            .zip(usize::try_from(tick.chain).ok())
            .and_then(|(tips, chain)| tips.get_mut(chain));
        *tip.ok_or(Dropped::NoChain(tick.chain))? = Some(hash);
        if let Some(neighbor) = self.neighbors.get_mut(&sender) {
            neighbor.heard = Some(now);
            if tick.chain == 0 {
                let own = tick.neighbor_hash.digest().and_then(|own| self.history.slot_of(own));
                let echoed = own.and_then(|slot| self.history.get(slot)?.record.tick());
                neighbor.hears_us =
                    echoed.is_some_and(|it| now.since(it.timestamp) < self.config.silence());
            }
        }
        let link = ReferenceBuf { creator: sender, hash: hash.into() };
        let linked =
            tick.neighbor_hash.digest().and_then(|own| self.history.add_back_link(own, link));
        self.outputs.extend(linked.map(|slot| Output::StoreLater(Entry::Tick(slot))));
        Ok(())
    }

    fn pass_request(&mut self, now: Timestamp, mut request: RequestBuf) -> Result<(), Dropped> {
        request.event.hash.view().digest().ok_or(Dropped::HashLength("the event's hash"))?;
        if request.path.is_empty() {
            return Err(Dropped::NoPath);
        }
        if request.event.creator == self.id() {
            let event = self
                .own_event(&request.event)
                .ok_or_else(|| Dropped::NoEvent(request.event.hash.clone()))?;
            let chain = ChainBuf { event: event.clone(), lower: Vec::new(), upper: Vec::new() };
            return self.pass_response(ResponseBuf {
                originator: request.originator,
                chain,
                path: request.path,
            });
        }
        if request.path.contains(&self.id()) {
            return Err(Dropped::Loop);
        }
        if (1..=request.path.len() as u64).contains(&request.hop_limit) {
            return Err(Dropped::HopLimit(request.hop_limit));
        }
        let key = exchange(request.originator, request.event.view(), request.path.iter().copied());
        request.path.push(self.id());
        if !self.may_forward(now, &request) {
            return Err(Dropped::ForwardCap);
        }
        let hops = self.next_hops(&request);
        if !hops.is_empty() {
            self.router
                .awaited
                .insert(key, (now, MOST_RESPONSES.min(RESPONSES_PER_FORWARD * hops.len())));
        }
        hops.iter().try_for_each(|hop| self.send(*hop, MessageBuf::Request(request.clone())))?;
        if hops.is_empty() { Err(Dropped::NoRoute(request.event.creator)) } else { Ok(()) }
    }

    fn pass_response(&mut self, mut response: ResponseBuf) -> Result<(), Dropped> {
        let Some(next_hop) = response.path.pop() else {
            if response.originator != self.id() {
                return Err(Dropped::ForAnother(response.originator));
            }
            self.take_answer(&response.chain);
            return Ok(());
        };
        let event = response.chain.event.hash.clone();
        let cannot = |stuck| Dropped::Stuck(event, next_hop, stuck);
        match enclose(&self.history, self.id(), &mut response.chain, Some(next_hop)) {
            Ok(()) => self.send(next_hop, MessageBuf::Response(response))?,
            Err(stuck @ Stuck::TooLarge) => {
                self.outputs.push_back(Output::Warning(cannot(stuck).to_string()))
            }
            Err(stuck) => return Err(cannot(stuck)),
        }
        Ok(())
    }
}
