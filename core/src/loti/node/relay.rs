//! What a node does with each datagram that it receives.

use std::net::SocketAddr;

use super::errors::{Dropped, Stuck};
use super::extend::enclose;
use super::{Entry, Node, Output};
use crate::loti::wire;
use crate::loti::wire::*;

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
            Message::Notification(tick) => self.note_tick(sender, tick),
            Message::Request(request) => self.pass_request(now, request.to_buf()),
            Message::Response(response) => {
                let chain = response.chain.to_buf();
                let path = response.path.iter().collect();
                self.pass_response(ResponseBuf { originator: response.originator, chain, path })
            }
        }
    }

    fn note_tick(&mut self, sender: NodeId, tick: Notification) -> Result<(), Dropped> {
        let hash = tick.last_hash.digest().ok_or(Dropped::HashLength("last_hash"))?;
        let tips = self.neighbors.get_mut(&sender).map(|neighbor| &mut neighbor.tips);
        let tip = tips
            .zip(usize::try_from(tick.chain).ok())
            .and_then(|(tips, chain)| tips.get_mut(chain));
        *tip.ok_or(Dropped::NoChain(tick.chain))? = Some(hash);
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
        request.path.push(self.id());
        if !self.may_forward(now, &request) {
            return Err(Dropped::ForwardCap);
        }
        let hops = self.next_hops(&request);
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
