//! The neighbors' sockets, and all that the node under test sends them.

use std::collections::VecDeque;
use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, bounded};
use loti_core::identity::Identity;
use loti_core::inspect::{Carrier, Checker, Flow, Inspector, LOTI, Origin, Packet, Settings};
use loti_core::limits;
use loti_core::random::Random;
use loti_core::wire::{self, Datagram, Digest, Kind, Message, NodeId, Timestamp};

use super::actor::{Actor, Life, TICK};
use crate::write::Exchange;
use crate::{environment, interrupt, udp};

const SLICE: Duration = Duration::from_millis(10);

const MOST_ANNOUNCEMENTS: usize = 1 << 16;

/// A neighbor, before it has a socket.
pub struct Seat {
    pub identity: Identity,
    pub address: SocketAddr,
    /// Whether the user has chosen the address.
    pub is_placed: bool,
}

/// A notification that the first actor got.
pub struct Announcement {
    pub chain: u64,
    pub hash: Digest,
    pub heard: Timestamp,
    /// The chain of the actor's clock event that the notification echoes.
    pub echoed_chain: Option<u64>,
}

/// A datagram from the node under test.
pub struct Heard<'a> {
    /// The index of the actor that got the datagram.
    pub by: usize,
    pub payload: &'a [u8],
    pub datagram: Datagram<'a>,
    /// Whether the datagram is a notification that echoes one of that actor's clock events.
    pub echoes: bool,
}

pub struct Stage {
    pub actors: Vec<Actor>,
    pub target: SocketAddr,
    arrivals: Receiver<(usize, SocketAddr, Timestamp, Vec<u8>)>,
    /// The latest announcements, oldest first.
    pub announcements: VecDeque<Announcement>,
    pub exchange: Exchange,
    /// The last datagram that had to be passed over, and why.
    pub oddity: Option<String>,
    /// The sender of the last notification, and the actor that got it.
    pub last_gossip: Option<(NodeId, usize)>,
    /// Whether the inboxes are in use, and whether they take notifications too.
    pub keeps_mail: bool,
    pub keeps_gossip: bool,
    /// What a slow link holds back: when it is due, and whose it is.
    late: VecDeque<(Instant, usize, Vec<u8>)>,
    /// The port that NAT gives.
    rewritten: UdpSocket,
    checker: Checker,
    random: Random,
}

impl Stage {
    pub fn new(target: SocketAddr, seats: Vec<Seat>) -> Result<Self> {
        let (sender, arrivals) = bounded(1024);
        let mut actors = Vec::new();
        for (index, Seat { identity, address, is_placed }) in seats.into_iter().enumerate() {
            let socket =
                UdpSocket::bind(address).with_context(|| format!("cannot send from {address}"))?;
            let sender = sender.clone();
            udp::receive_each(&socket, move |from, payload| {
                sender.send((index, from, environment::now(), payload.to_vec())).is_ok()
            })?;
            actors.push(Actor {
                identity,
                address: socket.local_addr()?,
                socket,
                is_placed,
                life: None,
            });
        }
        Ok(Self {
            actors,
            target,
            arrivals,
            announcements: VecDeque::new(),
            exchange: Exchange::default(),
            oddity: None,
            last_gossip: None,
            keeps_mail: false,
            keeps_gossip: false,
            late: VecDeque::new(),
            rewritten: UdpSocket::bind((udp::source_toward(target)?, 0))?,
            checker: Inspector::new(&Settings::default()).checker,
            random: environment::random()?,
        })
    }

    pub fn life(&mut self, actor: usize) -> Result<&mut Life> {
        self.actors
            .get_mut(actor)
            .and_then(|it| it.life.as_mut())
            .context("that neighbor is not running")
    }

    pub fn lives(&mut self) -> impl Iterator<Item = (usize, &mut Life)> {
        self.actors
            .iter_mut()
            .enumerate()
            .filter_map(|(index, it)| Some((index, it.life.as_mut()?)))
    }

    /// From the actor's own socket, unless another is given.
    pub fn try_send(
        &mut self,
        actor: usize,
        other: Option<&UdpSocket>,
        payload: &[u8],
    ) -> Result<()> {
        let socket = other.unwrap_or(&self.actors[actor].socket);
        socket
            .send_to(payload, self.target)
            .with_context(|| format!("cannot send {} bytes", payload.len()))?;
        self.exchange.record(Flow { src: socket.local_addr()?, dst: self.target }, payload);
        Ok(())
    }

    /// A datagram that cannot be sent shows as the reaction that does not come.
    pub fn send(&mut self, actor: usize, payload: &[u8]) {
        let _ = self.try_send(actor, None, payload);
    }

    /// Sends over the actor's link, with that link's faults.
    pub fn transmit(&mut self, actor: usize, payload: Vec<u8>) {
        let Actor { life: Some(life), address, .. } = &self.actors[actor] else { return };
        let (loss, delay) = life.host.hindrance(life.age(), self.target, false);
        if self.random.fraction() < loss {
        } else if delay > 0 {
            // The delay of both directions is put on this direction.
            self.late.push_back((
                Instant::now() + 2 * Duration::from_nanos(delay as u64),
                actor,
                payload,
            ));
        } else if life.host.flow_to(life.age(), self.target).src != *address {
            let _ = self
                .rewritten
                .try_clone()
                .map(|socket| self.try_send(actor, Some(&socket), &payload));
        } else {
            self.send(actor, &payload);
        }
    }

    fn run_actors(&mut self) {
        for index in 0..self.actors.len() {
            for payload in self.actors[index].life.as_mut().map(Life::run).unwrap_or_default() {
                self.transmit(index, payload);
            }
        }
        while let Some((_, actor, payload)) = self.late.pop_front_if(|it| it.0 <= Instant::now()) {
            self.send(actor, &payload);
        }
    }

    /// Runs the actors. If a datagram comes soon, shows it to `look`.
    fn turn<T>(&mut self, look: impl FnOnce(&Heard) -> Option<T>) -> Option<T> {
        self.run_actors();
        let (by, from, heard, payload) = self.arrivals.recv_timeout(SLICE).ok()?;
        let flow = Flow { src: from, dst: self.actors[by].address };
        self.exchange.record(flow, &payload);
        if from != self.target {
            self.oddity = Some(format!("a datagram came from {from}: not from {}", self.target));
            return None;
        }
        let parsed = wire::parse(&payload);
        let mut life = self.actors[by].life.as_mut();
        if let Some(life) = &mut life {
            let is_gossip = parsed.as_ref().is_ok_and(|it| it.kind() == Kind::Notification);
            let is_kept = self.keeps_mail && (self.keeps_gossip || !is_gossip);
            life.has_overflowed |= is_kept && life.inbox.len() == limits::INBOX.most;
            if is_kept && life.inbox.len() < limits::INBOX.most {
                let origin = Origin { time: Some(heard), ..Default::default() };
                let packet = Packet::new(Carrier::Udp(flow), payload.clone());
                life.inbox.push(self.checker.check_alone(origin, &LOTI, packet));
            }
            // The script sees what the node has sent, even where a fault keeps the neighbor from hearing it.
            let loss = life.host.hindrance(life.age(), from, true).0;
            if life.host.drops(life.age(), from, &payload) || self.random.fraction() < loss {
                return None;
            }
        }
        let datagram = parsed
            .inspect_err(|error| {
                self.oddity = Some(format!("a datagram came from {from}: {error}"))
            })
            .ok()?;
        let mut echoes = false;
        match datagram.message {
            Message::Notification(tick) => {
                self.last_gossip = Some((datagram.sender, by));
                let slot = life.and_then(|it| it.hear_gossip(from, &payload, tick));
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
            Message::Request(_) => life.into_iter().for_each(|it| it.hear_request(from, &payload)),
            Message::Response(_) => {}
        }
        look(&Heard { by, payload: &payload, datagram, echoes })
    }

    /// Keeps the actors running until `look` finds something in a datagram, or for `patience`.
    pub fn watch<T>(
        &mut self,
        patience: Duration,
        mut look: impl FnMut(&Heard) -> Option<T>,
    ) -> Option<T> {
        let deadline = Instant::now() + patience;
        std::iter::from_fn(|| (Instant::now() < deadline).then(|| self.turn(&mut look)))
            .flatten()
            .next()
    }

    /// Keeps the actors running until `find` finds something, for `patience`, or until Ctrl-C.
    pub fn until<T>(
        &mut self,
        patience: Duration,
        mut find: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<T> {
        let deadline = Instant::now() + patience;
        loop {
            if let found @ Some(_) = find(self) {
                return found;
            } else if Instant::now() >= deadline || interrupt::asked() {
                return None;
            }
            self.turn(|_| None::<()>);
        }
    }

    pub fn pause(&mut self, length: Duration) {
        self.until(length, |_| None::<()>);
    }

    /// Takes in what has arrived by now.
    pub fn catch_up(&mut self) {
        for _ in 0..self.arrivals.len() {
            self.turn(|_| None::<()>);
        }
    }

    /// Waits until the node has linked a new clock event of each neighbor that it can hear, `rounds`
    /// times over. A response can pass only once the clocks on its way enclose its event, which takes a
    /// round for each link.
    pub fn await_rounds(&mut self, rounds: usize, patience: Duration) {
        for _ in 0..rounds {
            let wanted: Vec<_> =
                self.lives().map(|(_, it)| it.echoed.map(|_| it.next_tick())).collect();
            let is_done = |(_, life): &(usize, &mut Life), wanted: Option<u64>| {
                life.echoed.is_none() || life.echoed >= wanted || life.host.is_cut_off(life.age())
            };
            let all_done = |stage: &mut Self| {
                stage.lives().zip(&wanted).all(|(it, wanted)| is_done(&it, *wanted)).then_some(())
            };
            // If the node has stopped gossiping, the expectations report what it fails to do.
            if self.until(patience, all_done).is_none() {
                break;
            }
        }
        // Our own clocks must link the node's last clock event too, however soon that came.
        self.pause(2 * TICK);
    }
}
