//! One neighbor that the probe plays: a real node, which answers only when it is told to.

use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use loti_core::identity::Identity;
use loti_core::inspect::Inspected;
use loti_core::node::{Config, History, Node, Output, Slot};
use loti_core::simulate::{Fault, Host, Quirk};
use loti_core::wire::{self, Digest, Kind, Message, NodeId, Notification, Timestamp};

use crate::environment;

pub const TICK: Duration = Duration::from_millis(100);

/// Who a neighbor is, and where.
pub struct Actor {
    pub identity: Identity,
    pub socket: UdpSocket,
    pub address: SocketAddr,
    /// Whether the user has chosen the address. NAT may then show the node another address.
    pub is_placed: bool,
    /// `None` until the id of the node under test is known.
    pub life: Option<Life>,
}

/// What a script's `neighbor` line says about the neighbor's behaviour.
#[derive(Clone, Default)]
pub struct Role {
    /// The times of the faults count from the moment at which the neighbor is linked.
    pub faults: Vec<Fault>,
    /// Whether the neighbor answers each request for its own events by itself.
    pub answers: bool,
}

pub struct Life {
    pub host: Host,
    pub answers: bool,
    pub linked_at: Option<Instant>,
    /// The serial of the neighbor's latest clock event that the node has echoed, on the finest chain.
    pub echoed: Option<u64>,
    /// The datagrams that came for the neighbor, and that no expectation has taken.
    pub inbox: Vec<Inspected>,
    pub has_overflowed: bool,
    pub last_request: Option<Vec<u8>>,
    /// The event that the neighbor's name stands for.
    pub event: Option<Digest>,
}

impl Actor {
    /// Starts the neighbor's clock. The neighbor signs if the node under test does.
    pub fn start(&mut self, node: (NodeId, SocketAddr), signed: bool, role: &Role) -> Result<()> {
        let config = Config { interval: TICK.as_nanos() as i64, ..Config::DEFAULT };
        let start = |identity: &Identity| -> Result<Node> {
            let identity = if signed { identity.clone() } else { Identity::unsigned(identity.id) };
            Ok(Node::new(
                identity,
                config,
                History::default(),
                environment::random()?,
                Default::default(),
            ))
        };
        let has = |quirk| role.faults.iter().any(|it| it.quirk == quirk);
        let spare = match (has(Quirk::NewKey), has(Quirk::NoHistory)) {
            (true, _) => Some(start(&Identity::signed(&environment::entropy()?))?),
            (_, true) => Some(start(&self.identity)?),
            _ => None,
        };
        let mut host = Host::new(start(&self.identity)?, spare, self.address, role.faults.clone());
        host.add_neighbor(node.0, node.1)?;
        let (linked_at, echoed, inbox, has_overflowed, last_request, event) = Default::default();
        self.life = Some(Life {
            host,
            answers: role.answers,
            linked_at,
            echoed,
            inbox,
            has_overflowed,
            last_request,
            event,
        });
        Ok(())
    }
}

impl Life {
    /// The time by which the neighbor's faults are scheduled. It is negative until the link is up.
    pub fn age(&self) -> i64 {
        self.linked_at.map_or(-1, |then| then.elapsed().as_nanos() as i64)
    }

    fn now(&self) -> Timestamp {
        // A clock with a lasting offset has that offset from its first tick.
        environment::now().plus(self.host.offset(self.age().max(0)))
    }

    /// The serial of the neighbor's next clock event.
    pub fn next_tick(&self) -> u64 {
        self.host.node.history().tip_slot(0).map_or(0, |tip| tip.serial + 1)
    }

    pub fn publish(&mut self, content: Vec<u8>) -> Result<Digest> {
        Ok(self.host.node.publish(self.now(), content)?)
    }

    /// Lets the neighbor's clock tick, and returns what the neighbor sends by itself.
    pub fn run(&mut self) -> Vec<Vec<u8>> {
        let age = self.age();
        if self.host.back_at(age).is_some() {
            return Vec::new();
        } else if self.host.restart(age) {
            (self.echoed, self.event) = (None, None);
        }
        self.host.node.wake(self.now());
        let mut sent = Vec::new();
        while let Some(output) = self.host.node.poll() {
            if let Output::Send(_, payload) = output
                && (self.answers || Kind::of(&payload) == Some(Kind::Notification))
            {
                sent.extend(self.host.misbehave(age, payload));
            }
        }
        sent
    }

    /// Returns the place of the neighbor's own clock event that the notification echoes.
    pub fn hear_gossip(
        &mut self,
        from: SocketAddr,
        payload: &[u8],
        tick: Notification,
    ) -> Option<Slot> {
        self.host.node.receive(self.now(), from, payload);
        let slot = self.host.node.history().slot_of(tick.neighbor_hash.digest()?)?;
        // A coarser chain may tick in the same moment as the finest, and so shows no further tick.
        if tick.chain == 0 {
            self.linked_at.get_or_insert_with(Instant::now);
            self.echoed = self.echoed.max((slot.chain == 0).then_some(slot.serial));
        }
        Some(slot)
    }

    pub fn hear_request(&mut self, from: SocketAddr, payload: &[u8]) {
        self.last_request = Some(payload.into());
        if self.answers {
            self.host.node.receive(self.now(), from, payload);
        }
    }

    /// The neighbor's sound response to a request that came from `from`.
    pub fn respond(&mut self, from: SocketAddr, request: &[u8]) -> Result<Vec<u8>> {
        if let Message::Request(request) = wire::parse(request)?.message {
            let creator = request.event.creator;
            ensure!(
                creator == self.host.node.id(),
                "the request is for an event of {creator}, and not of this neighbor"
            );
        }
        self.host.node.receive(self.now(), from, request);
        // A repeated request also gets a coarser response, which comes second.
        for output in std::iter::from_fn(|| self.host.node.poll()).collect::<Vec<_>>() {
            match output {
                Output::Send(_, payload) if Kind::of(&payload) == Some(Kind::Response) => {
                    return Ok(payload);
                }
                Output::Ignored(_, why) => bail!("the neighbor cannot answer: it dropped {why}"),
                Output::Warning(why) => bail!("the neighbor cannot answer: {why}"),
                _ => {}
            }
        }
        bail!("the neighbor has no answer to that request")
    }
}
