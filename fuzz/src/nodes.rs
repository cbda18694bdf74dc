//! The targets that need a running node.

use std::net::SocketAddr;

use loti_core::bundle;
use loti_core::identity::Identity;
use loti_core::node::{Config, Flood, History, LoadError, Node, Output, Question, Route, Routing};
use loti_core::random::Random;
use loti_core::wire::{self, MAX_DATAGRAM, ReferenceBuf, TimeRange, Timestamp};

/// The middle one of three in a line. They are unsigned, so that changed records get past the checks.
pub const TESTED: u64 = 2;

fn address(number: u64) -> SocketAddr {
    ([127, 0, 0, number as u8], 7000).into()
}

fn start(number: u64, routing: Routing) -> Node {
    let (identity, config) =
        (Identity::unsigned(number.into()), Config { keep: 6, routing, ..Config::DEFAULT });
    let mut node = Node::new(
        identity,
        config,
        History::default(),
        Random::from_seed(number),
        Default::default(),
    );
    for other in (1..=3).filter(|other| *other != number) {
        let next = if other > number { number + 1 } else { number - 1 };
        node.add_neighbor(next.into(), address(next)).unwrap();
        node.add_route(other.into(), Route { next_hop: next.into(), valid: TimeRange::ANY });
    }
    node
}

fn second(number: usize) -> Timestamp {
    Timestamp(number as i64 * Timestamp::SECOND)
}

/// Each node publishes, and later asks for each event, with `between` deciding what the middle one
/// hears in place of each datagram.
pub fn play(routing: Routing, mut between: impl FnMut(&[u8]) -> Vec<u8>) -> Vec<Node> {
    let (mut nodes, mut events) =
        (Vec::from([1, 2, 3].map(|number| start(number, routing))), Vec::new());
    for step in 0..8 {
        for node in &mut nodes {
            node.wake(second(step));
            if step == 3 {
                let hash = node.publish(second(step), b"content".into()).unwrap().into();
                events.push(ReferenceBuf { creator: node.id(), hash });
            }
            for event in events.iter().filter(|_| step == 7) {
                node.ask(second(step), Question::Bounds(event.clone()), TimeRange::ANY);
            }
        }
        while let Some((from, output)) =
            (1..).zip(&mut nodes).find_map(|(number, node)| Some((number, node.poll()?)))
        {
            let Output::Send(to, payload) = output else { continue };
            assert!(payload.len() <= MAX_DATAGRAM && wire::parse(&payload).is_ok());
            let to = (1..=3).find(|number| address(*number) == to).expect("a neighbor's address");
            let payload = if to == TESTED { between(&payload) } else { payload };
            nodes[to as usize - 1].receive(second(step), address(from), &payload);
        }
    }
    nodes
}

/// The input is a byte for the routing, then datagrams, each after a length of two bytes. They take
/// the place of the honest ones.
pub fn node(bytes: &[u8]) {
    let Some((routing, mut rest)) = bytes.split_first() else { return };
    let routing =
        [Routing::Static, Routing::Flood(Flood::DEFAULT), Routing::Auto][usize::from(*routing) % 3];
    let nodes = play(routing, |honest| {
        let Some(&[high, low]) = rest.split_off(..2) else { return honest.to_vec() };
        rest.split_off(..rest.len().min(u16::from_be_bytes([high, low]).into())).unwrap().to_vec()
    });
    // Whatever it heard, it can still be backed up and restored.
    restore(&mut start(TESTED, routing), 9, &snapshot_of(&nodes[1])).unwrap();
}

pub fn snapshot_of(node: &Node) -> Vec<u8> {
    let size = node.backup().size();
    let bytes: Vec<_> = node.backup().pieces().flat_map(Result::unwrap).collect();
    assert_eq!(bytes.len() as u64, size);
    bytes
}

/// In parts that cut through the records.
fn restore(node: &mut Node, time: usize, snapshot: &[u8]) -> Result<(), LoadError> {
    let mut import = node.import();
    snapshot.chunks(100).try_for_each(|part| import.feed(part))?;
    node.restore(second(time), import.finish()?);
    Ok(())
}

pub fn snapshot(bytes: &[u8]) {
    let mut node = start(TESTED, Routing::Static);
    node.wake(second(0));
    if restore(&mut node, 1, bytes).is_err() {
        return;
    }
    assert!(bundle::parse(bytes).is_ok_and(|it| it.trailing.is_empty()));
    node.wake(second(600));
    let history = node.history().clone();
    for event in history.events(0..history.event_count()) {
        node.ask(second(600), Question::Chain(event.name()), TimeRange::ANY);
    }
    restore(&mut start(TESTED, Routing::Static), 601, &snapshot_of(&node)).unwrap();
}
