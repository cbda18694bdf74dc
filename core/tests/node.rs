//! What a node promises, in virtual time.

use std::net::SocketAddr;

use loti_core::identity::Identity;
use loti_core::internal::loti::craft::{Keyring, plant};
use loti_core::internal::loti::node::*;
use loti_core::internal::random::Random;
use loti_core::proof::ProofBuf;
use loti_core::verify::Code;
use loti_core::wire::*;

const SECOND: i64 = Timestamp::SECOND;
const STEP: i64 = SECOND / 50;

/// A line of nodes, each with further neighbors that only gossip.
struct Network {
    nodes: Vec<Node>,
    now: Timestamp,
    /// Of the first node's clock.
    offset: i64,
    steps: usize,
    answer: Option<Result<Box<ProofBuf>, QueryError>>,
    responses: Vec<(usize, Vec<u8>)>,
}

fn address(index: usize) -> SocketAddr {
    ([127, 0, 0, 1], index as u16).into()
}

impl Network {
    fn line(length: usize, neighbors: usize, keep: usize) -> Self {
        let config = Config { keep, ..Config::DEFAULT };
        let start = |index| {
            let random = Random::from_seed(index as u64);
            Node::new(
                Identity::sample(index),
                config,
                History::default(),
                random,
                Default::default(),
            )
        };
        let mut nodes: Vec<_> = (0..length + neighbors - 2).map(start).collect();
        let ids: Vec<_> = nodes.iter().map(Node::id).collect();
        for index in 0..length {
            for other in (index.checked_sub(1).into_iter()).chain(length..ids.len()) {
                nodes[index].add_neighbor(ids[other], address(other)).unwrap();
                nodes[other].add_neighbor(ids[index], address(index)).unwrap();
            }
            nodes[index].add_route(
                ids[0],
                Route { next_hop: ids[index.saturating_sub(1)], valid: TimeRange::ANY },
            );
        }
        let now = Timestamp(1_800_000_000 * SECOND);
        Self { nodes, now, offset: 0, steps: 0, answer: None, responses: Vec::new() }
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
    for (pause, chain) in [(12, 1), (200, 2), (1700, 3)] {
        network.wait(pause);
        let node = &network.nodes[0];
        let stored = node.entries().map(|entry| (entry, node.encoded(entry).unwrap()));
        let loaded = History::from_entries(node.id(), stored).unwrap();
        assert!(loaded.ticks().eq(node.history().ticks()));
        let (now, snapshot) = (network.now, node.snapshot());
        if chain == 2 {
            assert_eq!(network.nodes[0].restore(now, &snapshot, false), Ok(false));
        }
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
