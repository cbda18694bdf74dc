//! A network of real nodes in virtual time. The same scenario always gives the same traffic.

mod host;
mod topology;

pub use host::{Fault, Host, Quirk};
pub use topology::Topology;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use foldhash::HashMap;

use crate::base::flow::Flow;
use crate::base::random::Random;
use crate::loti::identity::Identity;
use crate::loti::node::{
    CheckedSignatures, Config, History, Node, Output, QueryId, Question, Route, Routing,
};
use crate::loti::wire::{NodeId, ReferenceBuf, TimeRange, Timestamp};

const PORT: u16 = 7000;
/// The mean time between a node's events, and between its queries.
const ACTIVITY: i64 = 10 * Timestamp::SECOND;
/// How old an event must be before anyone asks for it.
const MATURITY: i64 = 12 * Timestamp::SECOND;

/// Nodes are numbered from 0, and times are nanoseconds from the start.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// How many there are.
    pub nodes: usize,
    /// Who is whose neighbor.
    pub topology: Topology,
    /// The settings of every node.
    pub config: Config,
    /// Whether the nodes have keys.
    pub signed: bool,
    /// Whether the nodes have IPv6 addresses.
    pub ipv6: bool,
    /// The time at which the nodes start.
    pub start: Timestamp,
    /// How long the nodes run.
    pub duration: i64,
    /// One seed always gives the same traffic.
    pub seed: u64,
    /// The least time that a datagram takes over a link.
    pub latency: i64,
    /// The most that is added to the latency, at random.
    pub jitter: i64,
    /// The share of datagrams that is lost.
    pub loss: f64,
    /// What goes wrong.
    pub faults: Vec<Fault>,
}

/// A datagram as it leaves its sender. The datagram may be lost afterwards.
pub struct Transmission {
    /// When the datagram is sent.
    pub time: Timestamp,
    /// When the datagram reaches its receiver's host, unless it is lost.
    pub arrival: Option<Timestamp>,
    /// The source and the destination.
    pub flow: Flow,
    /// The datagram's bytes.
    pub payload: Vec<u8>,
}

/// How a query really ended.
#[derive(Clone, Debug)]
pub struct Ended {
    /// The node that asked.
    pub asker: NodeId,
    /// The event in question.
    pub event: ReferenceBuf,
    /// When the query began.
    pub began: Timestamp,
    /// Whether the asker got its proof.
    pub was_answered: bool,
}

/// What a simulation has done so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// How many datagrams were sent.
    pub datagrams: u64,
    /// How many queries began.
    pub queries: u64,
    /// How many queries were answered.
    pub completed: u64,
}

enum Happening {
    Wake,
    Publish,
    Ask,
    Arrive(SocketAddr, Vec<u8>),
}

/// A network of nodes in simulated time, as an iterator over their datagrams.
pub struct Simulation {
    scenario: Scenario,
    hosts: Vec<Host>,
    links: BTreeSet<(usize, usize)>,
    host_at: HashMap<SocketAddr, usize>,
    /// By time, then in the order of scheduling.
    agenda: BTreeMap<(i64, u64), (usize, Happening)>,
    scheduled: u64,
    workload: Random,
    network: Random,
    published: Vec<(i64, ReferenceBuf)>,
    /// The key is the host, which of its lives, and the number that the node gave the query.
    open_queries: BTreeMap<(usize, bool, QueryId), Ended>,
    /// The truth about each query that is over.
    pub ended_queries: Vec<Ended>,
    sent: VecDeque<Transmission>,
    /// The counts so far.
    pub tally: Tally,
}

impl Simulation {
    /// A network that has not yet started.
    pub fn new(scenario: Scenario) -> Self {
        let mut random = Random::from_seed(scenario.seed);
        let links = scenario.topology.links(scenario.nodes, &mut random.split());
        // A cache changes no verdict, so the nodes can share one cache.
        let cache = CheckedSignatures::default();
        let host = |index: usize| {
            let secret = random.digest().0;
            let number = index as u16 + 1;
            let identity = if scenario.signed {
                Identity::signed(&secret)
            } else {
                Identity::unsigned(u64::from(number).into())
            };
            let address = match (scenario.ipv6, number.to_be_bytes()) {
                (true, _) => (Ipv6Addr::new(0xfd77, 0, 0, 0, 0, 0, 0, number), PORT).into(),
                (false, [high, low]) => (Ipv4Addr::new(10, 77, high, low), PORT).into(),
            };
            let faults: Vec<_> =
                scenario.faults.iter().filter(|it| it.node == index).cloned().collect();
            let random = random.split();
            let start = |identity, random| {
                Node::new(
                    identity,
                    scenario.config,
                    History::default(),
                    random,
                    CheckedSignatures::clone(&cache),
                )
            };
            let spare = faults.iter().find_map(|fault| {
                let mut random = random.clone().split();
                let identity = match (fault.quirk, scenario.signed) {
                    (Quirk::NoHistory, _) => identity.clone(),
                    (Quirk::NewKey, true) => Identity::signed(&random.digest().0),
                    (Quirk::NewKey, false) => Identity::unsigned((1000 + u64::from(number)).into()),
                    _ => return None,
                };
                Some(start(identity, random))
            });
            Host::new(start(identity, random), spare, address, faults)
        };
        let hosts: Vec<_> = (0..scenario.nodes).map(host).collect();
        let mut simulation = Self {
            host_at: hosts.iter().enumerate().map(|(index, host)| (host.address, index)).collect(),
            hosts,
            links,
            scenario,
            agenda: BTreeMap::new(),
            scheduled: 0,
            workload: random.split(),
            network: random.split(),
            published: Vec::new(),
            open_queries: BTreeMap::new(),
            ended_queries: Vec::new(),
            sent: VecDeque::new(),
            tally: Tally::default(),
        };
        simulation.begin();
        simulation
    }

    /// Each node's id, address and clock offset.
    pub fn nodes(&self) -> impl Iterator<Item = (NodeId, SocketAddr, i64)> {
        self.hosts
            .iter()
            .map(|host| (host.node.id(), host.address, host.offset(self.scenario.duration)))
    }

    /// Each event so far, with the true time at which it was published.
    pub fn events(&self) -> impl Iterator<Item = (&ReferenceBuf, Timestamp)> {
        self.published.iter().map(|(time, event)| (event, self.scenario.start.plus(*time)))
    }

    /// Each pair of neighbors.
    pub fn links(&self) -> impl Iterator<Item = (NodeId, NodeId)> {
        self.links.iter().map(|(a, b)| (self.hosts[*a].node.id(), self.hosts[*b].node.id()))
    }

    fn begin(&mut self) {
        let interval = self.scenario.config.interval;
        let mut neighbors = vec![Vec::new(); self.hosts.len()];
        for (near, far) in self.links.iter().flat_map(|&(a, b)| [(a, b), (b, a)]) {
            let id = self.hosts[far].node.id();
            let address = self.hosts[far].address;
            if self.hosts[near].add_neighbor(id, address).is_ok() {
                neighbors[near].push(far);
            }
        }
        let mut diameter = 0;
        let mut most_relayed = vec![0; self.hosts.len()];
        for goal in 0..self.hosts.len() {
            let ways = topology::ways_to(goal, &neighbors);
            let goal = self.hosts[goal].node.id();
            let mut relayed = vec![0; self.hosts.len()];
            // The farthest node comes first, so that each node has heard of all nodes behind it.
            for &(host, next, distance) in ways.iter().rev() {
                diameter = diameter.max(distance as i64);
                relayed[next] += relayed[host] + 1;
                if relayed[host] > most_relayed[host] {
                    (most_relayed[host], self.hosts[host].most_relayed) =
                        (relayed[host], Some(goal));
                }
                let route = Route { next_hop: self.hosts[next].node.id(), valid: TimeRange::ANY };
                if self.scenario.config.routing == Routing::Static {
                    self.hosts[host].nodes().for_each(|node| node.add_route(goal, route));
                }
            }
        }
        // A lower bound reaches back up to one tick for each hop, so an event that is published
        // before gossip has crossed the network can never be proven to a distant node.
        let linked = (diameter + 1).saturating_mul(interval);
        for index in 0..self.hosts.len() {
            let [phase, publish, ask] = [interval, ACTIVITY, ACTIVITY]
                .map(|most| (self.workload.fraction() * most as f64) as i64);
            self.hosts[index].alarm = Some(phase);
            self.schedule(phase, index, Happening::Wake);
            self.schedule(linked.saturating_add(publish), index, Happening::Publish);
            self.schedule(linked.saturating_add(MATURITY + ask), index, Happening::Ask);
        }
    }

    fn schedule(&mut self, time: i64, host: usize, happening: Happening) {
        self.scheduled += 1;
        self.agenda.insert((time, self.scheduled), (host, happening));
    }

    fn happen(&mut self, time: i64, index: usize, happening: Happening) {
        let host = &mut self.hosts[index];
        let now = self.scenario.start.plus(time).plus(host.offset(time));
        let back_at = host.back_at(time);
        if back_at.is_none() && host.restart(time) {
            host.node.wake(now);
        }
        // Queries that are under way at the end run to their outcome, but none is begun.
        let is_active = back_at.is_none() && time < self.scenario.duration;
        match &happening {
            Happening::Wake if host.alarm != Some(time) => return,
            Happening::Wake if let Some(back_at) = back_at => {
                host.alarm = Some(back_at);
                return self.schedule(back_at, index, Happening::Wake);
            }
            Happening::Wake => {
                host.alarm = None;
                host.node.wake(now);
            }
            Happening::Arrive(from, payload)
                if !host.drops(time, *from, payload) && host.node.history().tick_count() > 0 =>
            {
                host.node.receive(now, *from, payload);
            }
            Happening::Publish if is_active => {
                let content = format!(
                    "event {} of node {}",
                    host.node.history().event_count() + 1,
                    index + 1
                );
                let creator = host.node.id();
                let published = host.node.publish(now, content.into_bytes());
                self.published.extend(
                    published.ok().map(|hash| (time, ReferenceBuf { creator, hash: hash.into() })),
                );
            }
            Happening::Ask if is_active => {
                let mature = &self.published
                    [..self.published.partition_point(|(then, _)| time - then >= MATURITY)];
                let (older, newer) = mature.split_at(self.workload.below(mature.len()));
                if let Some((_, event)) =
                    newer.iter().chain(older).find(|(_, event)| event.creator != host.node.id())
                {
                    let id = host.node.ask(now, Question::Bounds(event.clone()), TimeRange::ANY);
                    let (asker, began) = (host.node.id(), self.scenario.start.plus(time));
                    let query = Ended { asker, event: event.clone(), began, was_answered: false };
                    self.tally.queries += 1;
                    self.open_queries.insert((index, host.runs_spare, id), query);
                }
            }
            _ => {}
        }
        if let Happening::Publish | Happening::Ask = happening {
            let pause = ((0.5 + self.workload.fraction()) * ACTIVITY as f64) as i64;
            self.schedule(time + pause, index, happening);
        }
        self.collect(time, index, now);
    }

    /// Carries out what the node wants, and sets its alarm.
    fn collect(&mut self, time: i64, index: usize, now: Timestamp) {
        while let Some(output) = self.hosts[index].node.poll() {
            match output {
                Output::Send(to, payload) => {
                    let flow = self.hosts[index].flow_to(time, to);
                    for payload in self.hosts[index].misbehave(time, payload) {
                        self.transmit(time, index, flow, payload);
                    }
                }
                Output::Answered(id, outcome) => {
                    let query =
                        self.open_queries.remove(&(index, self.hosts[index].runs_spare, id));
                    self.ended_queries
                        .extend(query.map(|it| Ended { was_answered: outcome.is_ok(), ..it }));
                    self.tally.completed += u64::from(outcome.is_ok());
                }
                _ => {}
            }
        }
        let host = &mut self.hosts[index];
        let due = time.saturating_add(host.node.next_wake().since(now));
        if due > time && host.alarm.is_none_or(|alarm| due < alarm) {
            host.alarm = Some(due);
            self.schedule(due, index, Happening::Wake);
        }
    }

    fn transmit(&mut self, time: i64, from: usize, flow: Flow, payload: Vec<u8>) {
        let delay =
            self.scenario.latency + (self.network.fraction() * self.scenario.jitter as f64) as i64;
        let mut arrival = None;
        if let Some(&to) = self.host_at.get(&flow.dst) {
            let near = self.hosts[from].hindrance(time, flow.dst, false);
            let far = self.hosts[to].hindrance(time, self.hosts[from].address, true);
            if self.network.fraction() >= self.scenario.loss.max(near.0).max(far.0) {
                let due = time + delay + near.1.max(far.1);
                arrival = Some(self.scenario.start.plus(due));
                self.schedule(due, to, Happening::Arrive(flow.src, payload.clone()));
            }
        }
        self.tally.datagrams += 1;
        self.sent.push_back(Transmission {
            time: self.scenario.start.plus(time),
            arrival,
            flow,
            payload,
        });
    }
}

impl Iterator for Simulation {
    type Item = Transmission;

    fn next(&mut self) -> Option<Transmission> {
        while self.sent.is_empty() {
            let ((time, _), (host, happening)) = self.agenda.pop_first()?;
            let overtime =
                if !self.open_queries.is_empty() { self.scenario.config.expiry } else { 0 };
            if time >= self.scenario.duration.saturating_add(overtime) {
                return None;
            }
            self.happen(time, host, happening);
        }
        self.sent.pop_front()
    }
}
