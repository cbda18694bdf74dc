//! What a node does with each datagram that it receives.

use std::net::SocketAddr;

use super::extend::{Stuck, enclose};
use super::{Entry, Node, Output};
use crate::wire::{self, *};

impl Node {
    pub fn receive(&mut self, now: Timestamp, from: SocketAddr, payload: &[u8]) {
        if let Err(why) = self.hear(now, from, payload) {
            self.outputs.push_back(Output::Ignored(format!("from {from}: {why}")));
        }
    }

    fn hear(&mut self, now: Timestamp, from: SocketAddr, payload: &[u8]) -> Result<(), String> {
        let datagram = wire::parse(payload).map_err(|error| format!("malformed: {error}"))?;
        let sender = datagram.sender;
        let neighbor =
            self.neighbors.get(&sender).ok_or_else(|| format!("{sender} is not a neighbor"))?;
        if (neighbor.address.ip(), neighbor.address.port()) != (from.ip(), from.port()) {
            return Err(format!("neighbor {sender} is at {}", neighbor.address));
        }
        match datagram.message {
            Message::Notification(tick) => self.note_tick(sender, tick),
            Message::Request(request) => self.pass_request(now, request.to_buf()),
            Message::Response(response) => {
                let (chain, path) = (response.chain.to_buf(), response.path.iter().collect());
                self.pass_response(ResponseBuf { originator: response.originator, chain, path })
            }
        }
    }

    fn note_tick(&mut self, sender: NodeId, tick: Notification) -> Result<(), String> {
        let hash = tick.last_hash.digest().ok_or("last_hash is not 32 bytes long")?;
        let tips = self.neighbors.get_mut(&sender).map(|neighbor| &mut neighbor.tips);
        let tip = tips
            .zip(usize::try_from(tick.chain).ok())
            .and_then(|(tips, chain)| tips.get_mut(chain));
        *tip.ok_or_else(|| format!("this node has no chain {}", tick.chain))? = Some(hash);
        let link = ReferenceBuf { creator: sender, hash: hash.into() };
        let linked =
            tick.neighbor_hash.digest().and_then(|own| self.history.add_back_link(own, link));
        self.outputs.extend(linked.map(|slot| Output::StoreLater(Entry::Tick(slot))));
        Ok(())
    }

    fn pass_request(&mut self, now: Timestamp, mut request: RequestBuf) -> Result<(), String> {
        request.event.hash.view().digest().ok_or("the event's hash is not 32 bytes long")?;
        if request.path.is_empty() {
            return Err("the request has no path to answer along".into());
        }
        if request.event.creator == self.id() {
            let event = self
                .own_event(&request.event)
                .ok_or_else(|| format!("there is no event {}", request.event.hash.view()))?;
            let chain = ChainBuf { event: event.clone(), lower: Vec::new(), upper: Vec::new() };
            return self.pass_response(ResponseBuf {
                originator: request.originator,
                chain,
                path: request.path,
            });
        }
        if request.path.contains(&self.id()) {
            return Err("the request has been here already".into());
        }
        if (1..=request.path.len() as u64).contains(&request.hop_limit) {
            return Err(format!("the request has reached its hop limit of {}", request.hop_limit));
        }
        request.path.push(self.id());
        if !self.may_forward(now, &request) {
            return Err("the request has been forwarded often enough".into());
        }
        let hops = self.next_hops(&request);
        hops.iter().for_each(|hop| self.send(*hop, MessageBuf::Request(request.clone())));
        if hops.is_empty() {
            Err(format!("there is no route to {}", request.event.creator))
        } else {
            Ok(())
        }
    }

    fn pass_response(&mut self, mut response: ResponseBuf) -> Result<(), String> {
        let Some(next_hop) = response.path.pop() else {
            if response.originator != self.id() {
                return Err(format!(
                    "the response is for {}, and has no path left",
                    response.originator
                ));
            }
            self.take_answer(&response.chain);
            return Ok(());
        };
        let event = response.chain.event.hash.clone();
        let cannot = |stuck| format!("cannot prove event {} to {next_hop}: {stuck}", event.view());
        match enclose(&self.history, self.id(), &mut response.chain, Some(next_hop)) {
            Ok(()) => self.send(next_hop, MessageBuf::Response(response)),
            Err(stuck @ Stuck::TooLarge) => self.outputs.push_back(Output::Warning(cannot(stuck))),
            Err(stuck) => return Err(cannot(stuck)),
        }
        Ok(())
    }
}
