//! The neighbors that the probe plays, each a real node, and all that the node under test sends them.

use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, bounded};
use loti_core::identity::Identity;
use loti_core::internal::loti::node::{Config, History, Node, Output};
use loti_core::wire::{self, Datagram, Digest, NodeId};

use crate::{environment, udp};

const TICK: Duration = Duration::from_millis(100);
const SLICE: Duration = Duration::from_millis(10);

pub struct Actor {
    pub identity: Identity,
    pub socket: UdpSocket,
    /// It comes to life once the other side's id is known.
    node: Option<Node>,
}

/// A datagram from the node under test.
pub struct Heard<'a> {
    /// The index of the actor that got it.
    pub by: usize,
    pub payload: &'a [u8],
    pub datagram: Datagram<'a>,
    /// Whether it is a notification that links one of that actor's clock events.
    pub echoes: bool,
}

pub struct Stage {
    pub actors: Vec<Actor>,
    pub target: SocketAddr,
    arrivals: Receiver<(usize, SocketAddr, Vec<u8>)>,
    /// The last datagram that had to be passed over, and why.
    pub oddity: Option<String>,
}

impl Stage {
    pub fn new(target: SocketAddr, cast: Vec<(Identity, SocketAddr)>) -> Result<Self> {
        let (sender, arrivals) = bounded(1024);
        let mut actors = Vec::new();
        for (index, (identity, address)) in cast.into_iter().enumerate() {
            let socket =
                UdpSocket::bind(address).with_context(|| format!("cannot send from {address}"))?;
            let sender = sender.clone();
            udp::receive_each(&socket, move |from, payload| {
                sender.send((index, from, payload)).is_ok()
            })?;
            actors.push(Actor { identity, socket, node: None });
        }
        Ok(Self { actors, target, arrivals, oddity: None })
    }

    /// Starts the actors' clocks, signed or not as the node under test is.
    pub fn begin(&mut self, target: NodeId, signed: bool) -> Result<()> {
        let config = Config { interval: TICK.as_nanos() as i64, ..Config::DEFAULT };
        for actor in &mut self.actors {
            let identity =
                if signed { actor.identity.clone() } else { Identity::unsigned(actor.identity.id) };
            let node = actor.node.insert(Node::new(
                identity,
                config,
                History::default(),
                environment::random()?,
                Default::default(),
            ));
            node.add_neighbor(target, self.target)?;
        }
        Ok(())
    }

    pub fn publish(&mut self, actor: usize, content: &str) -> Option<Digest> {
        self.actors.get_mut(actor)?.node.as_mut()?.publish(environment::now(), content.into()).ok()
    }

    pub fn send(&self, actor: usize, payload: &[u8]) {
        // A datagram that cannot be sent shows as the reaction that does not come.
        let _ = self.actors[actor].socket.send_to(payload, self.target);
    }

    /// Keeps the actors running until `look` finds something, or for `patience`.
    pub fn watch<T>(
        &mut self,
        patience: Duration,
        mut look: impl FnMut(&Heard) -> Option<T>,
    ) -> Option<T> {
        let deadline = Instant::now() + patience;
        while Instant::now() < deadline {
            for Actor { socket, node, .. } in &mut self.actors {
                let Some(node) = node else { continue };
                node.wake(environment::now());
                while let Some(output) = node.poll() {
                    if let Output::Send(to, payload) = output {
                        let _ = socket.send_to(&payload, to);
                    }
                }
            }
            let Ok((by, from, payload)) = self.arrivals.recv_timeout(SLICE) else { continue };
            let datagram = match wire::parse(&payload) {
                Ok(datagram) if from == self.target => datagram,
                parsed => {
                    let fault = parsed
                        .err()
                        .map_or(format!("not from {}", self.target), |error| error.to_string());
                    self.oddity = Some(format!("a datagram came from {from}: {fault}"));
                    continue;
                }
            };
            let mut echoes = false;
            if let Some(node) = &mut self.actors[by].node {
                node.receive(environment::now(), from, &payload);
                if let wire::Message::Notification(tick) = datagram.message {
                    echoes = tick
                        .neighbor_hash
                        .digest()
                        .and_then(|hash| node.history().slot_of(hash))
                        .is_some();
                }
            }
            if let Some(found) = look(&Heard { by, payload: &payload, datagram, echoes }) {
                return Some(found);
            }
        }
        None
    }
}
