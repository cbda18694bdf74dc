//! What a node promises, in virtual time.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::Arc;

use loti_core::craft::{Keyring, plant};
use loti_core::identity::Identity;
use loti_core::node::*;
use loti_core::proof::ProofBuf;
use loti_core::random::Random;
use loti_core::verify::Code;
use loti_core::wire::*;

const SECOND: i64 = Timestamp::SECOND;
const STEP: i64 = SECOND / 50;

/// Nodes that tick, each at the address of its index.
struct Network {
    nodes: Vec<Node>,
    now: Timestamp,
    /// Of the first node's clock.
    offset: i64,
    steps: usize,
    /// The node that neither hears nor is heard.
    dead: Option<usize>,
    answer: Option<Result<Box<ProofBuf>, QueryError>>,
    responses: Vec<(usize, Vec<u8>)>,
    /// Each with its sender, its receiver and its hop limit.
    requests: Vec<(usize, usize, u64)>,
}

fn address(index: usize) -> SocketAddr {
    ([127, 0, 0, 1], index as u16).into()
}

fn start(index: usize, config: Config, history: History, seed: usize) -> Node {
    let random = Random::from_seed(seed as u64);
    Node::new(Identity::sample(index), config, history, random, Default::default())
}

fn snapshot(node: &Node) -> Vec<u8> {
    node.backup().pieces().flat_map(Result::unwrap).collect()
}

fn ticks(node: &Node) -> Vec<RecordBuf> {
    let chain = |chain| node.history().ticks_from(Slot { chain, serial: 0 });
    (0..CHAINS).flat_map(chain).map(|(_, tick)| tick.record).collect()
}

fn keeping(keep: usize) -> Config {
    Config { keep, ..Config::DEFAULT }
}

impl Network {
    fn of(configs: &[Config]) -> Self {
        let start =
            |(index, config): (usize, &Config)| start(index, *config, History::default(), index);
        Self {
            nodes: configs.iter().enumerate().map(start).collect(),
            now: Timestamp(1_800_000_000 * SECOND),
            offset: 0,
            steps: 0,
            dead: None,
            answer: None,
            responses: Vec::new(),
            requests: Vec::new(),
        }
    }

    fn link(&mut self, a: usize, b: usize) {
        for (near, far) in [(a, b), (b, a)] {
            let id = self.nodes[far].id();
            self.nodes[near].add_neighbor(id, address(far)).unwrap();
        }
    }

    /// Links a node with the one before it, and gives it a route to the first.
    fn append(&mut self, index: usize) {
        self.link(index - 1, index);
        let [first, next_hop] = [0, index - 1].map(|it| self.nodes[it].id());
        self.nodes[index].add_route(first, Route { next_hop, valid: TimeRange::ANY });
    }

    fn line_of(configs: &[Config]) -> Self {
        let mut network = Self::of(configs);
        (1..configs.len()).for_each(|index| network.append(index));
        network
    }

    /// Each node of the line has further neighbors that only gossip.
    fn line(length: usize, neighbors: usize, keep: usize) -> Self {
        let mut network = Self::of(&vec![keeping(keep); length + neighbors - 2]);
        (1..length).for_each(|index| network.append(index));
        for index in 0..length {
            (length..network.nodes.len()).for_each(|other| network.link(index, other));
        }
        network
    }

    /// Puts a new process with this history in a node's place.
    fn restart(&mut self, index: usize, history: History) {
        let old = &self.nodes[index];
        let mut node = start(index, *old.config(), history, 1000 + self.steps);
        old.neighbors().for_each(|(id, address)| node.add_neighbor(id, address).unwrap());
        old.routes().for_each(|(to, route)| node.add_route(to, route));
        self.nodes[index] = node;
    }

    fn restore(&mut self, index: usize, snapshot: &[u8]) {
        self.restart(index, History::default());
        let mut import = self.nodes[index].import();
        import.feed(snapshot).unwrap();
        self.nodes[index].restore(self.now, import.finish().unwrap());
    }

    fn time(&self, index: usize) -> Timestamp {
        self.now.plus(if index == 0 { self.offset } else { 0 })
    }

    fn settle(&mut self) {
        while let Some((from, output)) =
            self.nodes.iter_mut().enumerate().find_map(|(at, it)| Some((at, it.poll()?)))
        {
            match output {
                Output::Send(to, payload) => {
                    let (to, now) = (usize::from(to.port()), self.time(to.port().into()));
                    if let Message::Request(request) = parse(&payload).unwrap().message {
                        self.requests.push((from, to, request.hop_limit));
                    }
                    if [Some(from), Some(to)].contains(&self.dead) {
                        continue;
                    }
                    self.nodes[to].receive(now, address(from), &payload);
                    self.responses.extend((payload[0] == 2).then_some((from, payload)));
                }
                Output::Answered(_, answer) => self.answer = Some(answer),
                _ => {}
            }
        }
    }

    fn step(&mut self) {
        (self.now, self.steps) = (self.now.plus(STEP), self.steps + 1);
        // The nodes start one after another, so that their beats differ.
        for index in 0..self.nodes.len().min(self.steps / 7 + 1) {
            let now = self.time(index);
            self.nodes[index].wake(now);
        }
        self.settle();
    }

    fn wait(&mut self, seconds: i64) {
        (0..seconds * SECOND / STEP).for_each(|_| self.step());
    }

    fn publish(&mut self, size: usize) -> ReferenceBuf {
        while self.nodes[0].next_publication() > self.time(0) {
            self.step();
        }
        let now = self.time(0);
        let hash = self.nodes[0].publish(now, vec![b'x'; size]).unwrap().into();
        ReferenceBuf { creator: self.nodes[0].id(), hash }
    }

    fn prove(&mut self, asker: usize, event: &ReferenceBuf) -> ChainBuf {
        let now = self.time(asker);
        self.nodes[asker].ask(now, Question::Bounds(event.clone()), TimeRange::ANY);
        self.settle();
        while self.answer.is_none() {
            self.step();
        }
        self.answer.take().unwrap().unwrap().chain
    }
}

#[test]
fn a_burst_is_paced_and_provable_at_the_guaranteed_size_and_distance() {
    for (hops, neighbors) in [(8, 8), (2, 32)] {
        let mut network = Network::line(hops + 1, neighbors, 4096);
        network.wait(20);
        let began = network.now;
        let events: Vec<_> = (0..2000)
            .map(|at| network.publish(if at % 50 == 0 { GUARANTEED_CONTENT } else { 5 }))
            .collect();
        assert!((5 * SECOND..2000 * SECOND / 300).contains(&network.now.since(began)));
        network.wait(12);
        events.iter().step_by(50).for_each(|event| drop(network.prove(hops, event)));
    }
}

#[test]
fn a_burst_outlasts_pruning_and_a_restart_and_shortens_no_reach() {
    let mut network = Network::line(3, 2, 8);
    network.wait(1600);
    let mut events = vec![network.publish(3)];
    events.extend((0..5000).map(|_| network.publish(5)).step_by(125));
    let mut disk = BTreeMap::new();
    for (pause, chain) in [(12, 1), (200, 2), (1700, 3)] {
        network.wait(pause);
        let saved = network.nodes[0].history_mut().save(|changes| {
            for (key, value) in changes.clone() {
                match value {
                    Some(value) => disk.insert(key, value),
                    None => disk.remove(&key),
                };
            }
            Ok::<_, ()>(Arc::new(disk.clone()))
        });
        saved.unwrap();
        network.restart(0, History::open(Arc::new(disk.clone())).unwrap());
        for event in &events {
            assert_eq!(network.prove(2, event).upper.last().unwrap().tick().unwrap().chain, chain);
        }
    }
}

#[test]
fn timestamps_are_true_again_as_soon_as_the_clock_is() {
    // Untold, as across a restart.
    for is_told in [true, false] {
        let mut network = Network::line(2, 2, 4096);
        for offset in [0, 3600 * SECOND, 0] {
            let by = offset - std::mem::replace(&mut network.offset, offset);
            let now = network.time(0);
            if is_told && by != 0 {
                network.nodes[0].note_step(now, by);
            }
            network.wait(3);
        }
        let (published, event) = (network.now, network.publish(5));
        let bounds = network.prove(0, &event).bounds().unwrap();
        assert!(
            bounds.lower <= published && published <= bounds.upper && bounds.width() == SECOND,
            "{bounds:?}"
        );
        network.prove(1, &event);
        let history = network.nodes[0].history();
        assert!(
            (0..CHAINS)
                .filter_map(|it| history.tip(it)?.tick())
                .all(|it| it.timestamp <= network.now)
        );
        assert!(network.nodes[0].last_step().unwrap().1 < -3590 * SECOND);
    }
}

#[test]
fn a_relay_passes_on_only_a_sound_response_that_it_awaits() {
    let mut network = Network::line(3, 2, 4096);
    network.wait(4);
    let event = network.publish(5);
    network.wait(4);
    network.prove(2, &event);
    let sound = network.responses[0].1.clone();
    let passes = |network: &mut Network, payload: &[u8]| {
        network.responses.clear();
        network.nodes[1].receive(network.now, address(0), payload);
        network.settle();
        network.responses.len()
    };
    for fault in [Code::HashMismatch, Code::BrokenLink, Code::BadSignature, Code::WrongSigner] {
        let tampered =
            plant(&[fault], parse(&sound).unwrap().to_buf(), &Keyring::default()).unwrap();
        assert_eq!(passes(&mut network, &tampered), 0, "{fault}");
    }
    assert_eq!([(); 2].map(|()| passes(&mut network, &sound)), [1, 0]);
    network.prove(2, &event);
    network.wait(6);
    assert_eq!(passes(&mut network, &sound), 0);
}

fn chains(chain: &ChainBuf) -> [u64; 2] {
    [chain.lower.first(), chain.upper.last()].map(|end| end.unwrap().tick().unwrap().chain)
}

#[test]
fn an_event_stays_provable_for_good_and_tightly_on_its_creators_clock() {
    let mut network = Network::line(4, 2, 8);
    network.wait(5);
    let event = network.publish(5);
    // Wait for more than `keep` ticks of the coarsest chain.
    network.wait(5000);
    assert_eq!(chains(&network.prove(3, &event)), [3, 3]);
    assert_eq!(network.prove(0, &event).bounds().unwrap().width(), SECOND);
    let fine = ticks(&network.nodes[0]).iter().filter(|it| it.tick().unwrap().chain < 3).count();
    // The event came before chains 1 and 2 first ticked, so those chains have no clock event before it.
    assert_eq!(fine, 3 * 8 + 2 + 1 + 1);
}

#[test]
fn a_node_that_joins_late_and_far_away_proves_the_next_events_for_good() {
    // The second join comes at every stage of the hurry that the first has caused.
    for pause in [3, 20, 30, 36] {
        let mut network = Network::of(&[keeping(8); 7]);
        (1..5).for_each(|index| network.append(index));
        network.wait(600);
        network.append(5);
        network.wait(pause);
        network.append(6);
        network.wait(7);
        let event = network.publish(5);
        network.wait(3200);
        assert_eq!(chains(&network.prove(6, &event))[0], 3, "{pause}");
        let coarse =
            ticks(&network.nodes[2]).iter().filter(|it| it.tick().unwrap().chain == 3).count();
        assert!(coarse <= 3 * 40 + 8, "the hurry never ended: {coarse}");
    }
}

#[test]
fn neighbors_may_keep_less_and_tick_at_another_pace() {
    let paced = |interval, keep| Config { interval, ..keeping(keep) };
    for configs in [
        [keeping(4096), keeping(32), keeping(4096)],
        [keeping(4096), keeping(4096), keeping(32)],
        [paced(SECOND, 4096), paced(SECOND / 10, 512), paced(SECOND, 4096)],
        [paced(SECOND / 50, 32), paced(SECOND, 4096), paced(SECOND / 50, 128)],
        [paced(SECOND / 10, 512), paced(SECOND, 32), paced(SECOND / 5, 4096)],
    ] {
        let mut network = Network::line_of(&configs);
        network.wait(5);
        let event = network.publish(5);
        for pause in [5, 100, 400, 3000] {
            network.wait(pause);
            network.prove(2, &event);
        }
    }
}

#[test]
fn two_restores_of_one_snapshot_give_no_clock_event_a_second_successor() {
    let mut network = Network::line(3, 2, 64);
    network.wait(40);
    let mut events = vec![network.publish(5)];
    // A burst, so that coarser clock events reference finer clock events.
    events.extend((0..300).map(|_| network.publish(5)).step_by(60));
    // No neighbor has linked to the coarsest clock event that covers the events, and no clock event
    // covers the last event.
    while network.nodes[0].history().tip(3).unwrap().references.len() < 3 {
        network.step();
    }
    events.push(network.publish(5));
    let backup = snapshot(&network.nodes[0]);
    let mut all = Vec::new();
    for _ in 0..3 {
        network.wait(20);
        events.iter().for_each(|event| drop(network.prove(2, event)));
        all.extend(ticks(&network.nodes[0]));
        network.restore(0, &backup);
    }
    let mut successors = BTreeMap::<_, BTreeSet<_>>::new();
    for tick in &all {
        if let Some(first) = tick.references.first().filter(|it| it.creator == tick.creator) {
            successors.entry(first.hash.view().0).or_default().insert(tick.hash.view().0);
        }
    }
    assert!(successors.len() > 100 && successors.values().all(|it| it.len() == 1));
    network.wait(4500);
    for event in &events {
        assert_eq!(chains(&network.prove(2, event)), [3, 3]);
    }
}

#[test]
fn a_node_tells_its_own_backup_from_that_of_another_life() {
    let mut network = Network::line(2, 2, 4096);
    network.wait(3);
    network.publish(5);
    let has_grown_from = |network: &Network, snapshot: &[u8]| {
        let mut import = network.nodes[0].import();
        import.feed(snapshot).unwrap();
        network.nodes[0].has_grown_from(&import.finish().unwrap())
    };
    let first = snapshot(&network.nodes[0]);
    network.wait(3);
    let second = snapshot(&network.nodes[0]);
    assert!(has_grown_from(&network, &first));
    network.restore(0, &first);
    assert!(has_grown_from(&network, &first) && !has_grown_from(&network, &second));
    network.publish(5);
    assert!(!has_grown_from(&network, &first));
}

fn ring_without_routes(configs: &[Config]) -> Network {
    let auto = |config: &Config| Config { routing: Routing::Auto, ..*config };
    let mut network = Network::of(&configs.iter().map(auto).collect::<Vec<_>>());
    (0..configs.len()).for_each(|index| network.link(index, (index + 1) % configs.len()));
    network.wait(10);
    network
}

#[test]
fn auto_floods_once_learns_the_route_and_goes_round_a_dead_relay() {
    let mut network = ring_without_routes(&[Config::DEFAULT; 7]);
    // It is too new to be proven when the flood arrives.
    let event = network.publish(5);
    network.prove(3, &event);
    let floods = |network: &mut Network| {
        let floods: Vec<_> = network.requests.drain(..).filter(|(.., limit)| *limit > 0).collect();
        assert_eq!(floods.iter().collect::<BTreeSet<_>>().len(), floods.len(), "forwarded twice");
        floods.iter().filter(|(from, ..)| *from == 3).count()
    };
    assert!((2..=4).contains(&floods(&mut network)));
    network.wait(10);
    let relays = |chain: ChainBuf| chain.upper.iter().map(|it| it.creator).collect::<BTreeSet<_>>();
    let first_way = relays(network.prove(3, &event));
    assert_eq!(floods(&mut network), 0);

    network.dead = [2, 4].into_iter().find(|it| first_way.contains(&network.nodes[*it].id()));
    assert_ne!(relays(network.prove(3, &event)), first_way);
    assert_eq!(floods(&mut network), 2);
    network.prove(3, &event);
    assert_eq!(floods(&mut network), 0);

    let unknown = ReferenceBuf { creator: event.creator, hash: Digest([7; 32]).into() };
    network.nodes[3].ask(network.now, Question::Bounds(unknown), TimeRange::ANY);
    network.wait(6);
    assert!(network.answer.take().unwrap().is_err());
    assert_eq!(floods(&mut network), 4);
}

#[test]
fn a_flood_finds_the_chain_that_every_relay_still_has() {
    let mut network = ring_without_routes(&[keeping(4096), keeping(8), keeping(4096), keeping(8)]);
    let event = network.publish(5);
    network.wait(2000);
    assert_eq!(chains(&network.prove(2, &event)), [3, 3]);
}

#[test]
fn a_dead_neighbor_costs_a_restored_node_no_event() {
    let mut network = Network::line(2, 3, 16);
    network.wait(3);
    network.dead = Some(2);
    let events: Vec<_> = (0..2000)
        .map(|at| {
            if at % 100 == 0 {
                network.wait(1);
            }
            network.publish(5)
        })
        .collect();
    network.restore(0, &snapshot(&network.nodes[0]));
    network.wait(1600);
    events.iter().rev().step_by(99).for_each(|event| drop(network.prove(1, event)));
}

#[test]
fn two_neighbors_that_are_restored_in_turn_still_prove_the_older_events() {
    let mut network = Network::line(3, 2, 16);
    network.wait(100);
    let event = network.publish(5);
    network.wait(10);
    let backups = [0, 1].map(|index| snapshot(&network.nodes[index]));
    for (index, backup) in backups.iter().enumerate() {
        network.wait(100);
        network.restore(index, backup);
    }
    network.wait(2200);
    assert_eq!([1, 2].map(|asker| chains(&network.prove(asker, &event))), [[3, 3]; 2]);
}

#[test]
fn a_new_nodes_first_event_waits_for_a_link_but_not_for_long() {
    for dead in [None, Some(1)] {
        let mut network = Network::line(2, 2, 4096);
        network.dead = dead;
        network.step();
        let (began, event) = (network.now, network.publish(5));
        assert!(network.now.since(began) <= 3 * SECOND);
        network.prove(usize::from(dead.is_none()), &event);
    }
}
