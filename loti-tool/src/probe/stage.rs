//! The neighbors that the probe plays, each a real node, and all that the node under test sends them.

use std::collections::VecDeque;
use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, bounded};
use loti_core::identity::Identity;
use loti_core::inspect::Flow;
use loti_core::node::{Config, History, Node, Output};
use loti_core::wire::{self, Datagram, Digest, Kind, NodeId, Timestamp};

use crate::write::{CaptureWriter, Writer};
use crate::{environment, udp};

pub const TICK: Duration = Duration::from_millis(100);
const SLICE: Duration = Duration::from_millis(10);

const MOST_ANNOUNCEMENTS: usize = 1 << 16;

/// A notification that the first actor got.
pub struct Announcement {
    pub chain: u64,
    pub hash: Digest,
    pub heard: Timestamp,
    /// The chain of the actor's clock event that it gives back.
    pub echoed_chain: Option<u64>,
}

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
    arrivals: Receiver<(usize, SocketAddr, Timestamp, Vec<u8>)>,
    /// The latest ones, oldest first.
    pub announcements: VecDeque<Announcement>,
    /// While this is set, the actors' responses go here, and not to the node.
    pub held: Option<Vec<Vec<u8>>>,
    /// It stops at its first error.
    pub capture: Result<Option<CaptureWriter<Writer>>>,
    /// How many the capture has.
    pub frames: u64,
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
            udp::receive_each(&socket, move |from, _, payload| {
                sender.send((index, from, environment::now(), payload)).is_ok()
            })?;
            actors.push(Actor { identity, socket, node: None });
        }
        Ok(Self {
            actors,
            target,
            arrivals,
            oddity: None,
            announcements: VecDeque::new(),
            held: None,
            capture: Ok(None),
            frames: 0,
        })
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

    pub fn publish(&mut self, actor: usize, content: impl Into<Vec<u8>>) -> Option<Digest> {
        self.actors.get_mut(actor)?.node.as_mut()?.publish(environment::now(), content.into()).ok()
    }

    pub fn send(&mut self, actor: usize, payload: &[u8]) {
        let socket = &self.actors[actor].socket;
        // A datagram that cannot be sent shows as the reaction that does not come.
        if let Ok(src) = socket.send_to(payload, self.target).and_then(|_| socket.local_addr()) {
            self.record(Flow { src, dst: self.target }, payload);
        }
    }

    pub fn send_from(&mut self, socket: &UdpSocket, payload: &[u8]) {
        if let Ok(src) = socket.send_to(payload, self.target).and_then(|_| socket.local_addr()) {
            self.record(Flow { src, dst: self.target }, payload);
        }
    }

    fn record(&mut self, flow: Flow, payload: &[u8]) {
        let Ok(Some(capture)) = &mut self.capture else { return };
        self.frames += 1;
        if let Err(error) = capture.write(environment::now(), flow, payload, None) {
            self.capture = Err(error);
        }
    }

    fn run_actors(&mut self) {
        for index in 0..self.actors.len() {
            self.actors[index].node.iter_mut().for_each(|node| node.wake(environment::now()));
            while let Some(output) = self.actors[index].node.as_mut().and_then(Node::poll) {
                let Output::Send(_, payload) = output else { continue };
                match &mut self.held {
                    Some(held) if Kind::of(&payload) == Some(Kind::Response) => held.push(payload),
                    _ => self.send(index, &payload),
                }
            }
        }
    }

    /// Keeps the actors running until `look` finds something, or for `patience`.
    pub fn watch<T>(
        &mut self,
        patience: Duration,
        mut look: impl FnMut(&Heard) -> Option<T>,
    ) -> Option<T> {
        let deadline = Instant::now() + patience;
        while Instant::now() < deadline {
            self.run_actors();
            let Ok((by, from, heard, payload)) = self.arrivals.recv_timeout(SLICE) else {
                continue;
            };
            if let Ok(dst) = self.actors[by].socket.local_addr() {
                self.record(Flow { src: from, dst }, &payload);
            }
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
            let mut node = self.actors[by].node.as_mut();
            node.iter_mut().for_each(|node| node.receive(environment::now(), from, &payload));
            let mut echoes = false;
            if let wire::Message::Notification(tick) = datagram.message {
                let slot = node.and_then(|it| it.history().slot_of(tick.neighbor_hash.digest()?));
                echoes = slot.is_some();
                if let Some(hash) = tick.last_hash.digest().filter(|_| by == 0) {
                    let echoed_chain = slot.map(|slot| slot.chain as u64);
                    self.announcements
                        .drain(..self.announcements.len().saturating_sub(MOST_ANNOUNCEMENTS));
                    self.announcements.push_back(Announcement {
                        chain: tick.chain,
                        hash,
                        heard,
                        echoed_chain,
                    });
                }
            }
            if let Some(found) = look(&Heard { by, payload: &payload, datagram, echoes }) {
                return Some(found);
            }
        }
        None
    }
}
