//! Seeded networks with planted faults, against the truth. `--nocapture` prints the manual's table.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use loti_core::inspect::{Arrival, Carrier, Inspector, Origin, Packet, Settings};
use loti_core::node::Config;
use loti_core::random::Random;
use loti_core::simulate::{Fault, Quirk, Scenario, Simulation, Topology};
use loti_core::traffic::{CAUSES, Incident};
use loti_core::verify::Code;
use loti_core::wire::Timestamp;
use rayon::prelude::*;

const SECOND: i64 = Timestamp::SECOND;
const START: Timestamp = Timestamp(1_800_000_000 * SECOND);

fn scenario(seed: u64, random: &mut Random) -> Scenario {
    Scenario {
        nodes: 4 + random.below(9),
        topology: Topology::ALL[random.below(Topology::ALL.len())],
        config: Config {
            interval: [SECOND / 2, SECOND, 2 * SECOND][random.below(3)],
            ..Config::DEFAULT
        },
        signed: false,
        ipv6: random.below(4) == 0,
        start: START,
        duration: 240 * SECOND,
        seed,
        latency: SECOND / 200,
        jitter: SECOND / 1000,
        loss: [0.0, 0.0, 0.03, 0.06][random.below(4)],
        faults: Vec::new(),
    }
}

/// With a `view`, only what that address sends and gets is captured.
fn incidents(scenario: Scenario, view: Option<SocketAddr>) -> Vec<Incident> {
    let mut inspector = Inspector::new(&Settings::default());
    for (frame, sent) in (1..).zip(Simulation::new(scenario)) {
        if view.is_none_or(|view| sent.flow.src == view || sent.flow.dst == view) {
            let origin = Origin { frame: Some(frame), time: Some(sent.time), ..Origin::default() };
            let datagram = Packet::new(Carrier::Udp(sent.flow), sent.payload);
            inspector.inspect(origin, Arrival::Datagram(datagram), &mut drop);
        }
    }
    inspector.finish(&mut drop);
    let health = inspector.recorder.analysis().unwrap().health().unwrap();
    health.incidents().into_iter().cloned().collect()
}

/// The place and the address of each node that has two neighbors or more.
fn relays(scenario: &Scenario) -> Vec<(usize, SocketAddr)> {
    let network = Simulation::new(scenario.clone());
    let is_relay = |id| network.links().filter(|(a, b)| *a == id || *b == id).count() > 1;
    network
        .nodes()
        .enumerate()
        .filter(|(_, (id, ..))| is_relay(*id))
        .map(|(at, (_, address, _))| (at, address))
        .collect()
}

fn rounds() -> u64 {
    std::env::var("INCIDENT_ROUNDS").map_or(10, |count| count.parse().unwrap())
}

#[test]
fn each_planted_fault_is_one_incident_at_its_node() {
    let trials = (0..rounds() * CAUSES.len() as u64).into_par_iter().map(|seed| {
        let cause = CAUSES[seed as usize % CAUSES.len()];
        let mut random = Random::from_seed(seed);
        let mut scenario = scenario(seed, &mut random);
        // Signatures take most of the time, and only these causes need them.
        scenario.signed = [Code::FragmentsDropped, Code::ClockSkew, Code::Fork].contains(&cause);
        let relays = relays(&scenario);
        let (node, address) = relays[random.below(relays.len())];
        let from = (70 + random.below(30) as i64) * SECOND;
        scenario.faults.push(Fault {
            node,
            quirk: Quirk::causing(cause).unwrap(),
            during: from..i64::MAX,
        });
        let found = incidents(scenario.clone(), None);
        let is_it = |it: &&Incident| {
            let is_there =
                [it.address, it.peer].contains(&Some(address)) || cause == Code::QueriesFailing;
            it.cause == cause && is_there && it.until.is_none()
        };
        // The failures of a fault whose cause is not found still show.
        let is_wrong = |it: &&Incident| !is_it(it) && it.cause != Code::QueriesFailing;
        let by_gossip =
            [Code::NodeDown, Code::OneWayLink, Code::AddressChange, Code::IdentityChange];
        for incident in found.iter().filter(is_it).filter(|_| by_gossip.contains(&cause)) {
            assert!(
                incident.since.since(START.plus(from)).abs() <= 4 * scenario.config.interval,
                "seed {seed}"
            );
        }
        let hits = found.iter().filter(is_it).count().min(1) as u64;
        if found.len() != 1 || hits == 0 {
            let found: Vec<_> = found
                .iter()
                .map(|it| {
                    (it.cause, it.address, it.since.since(START) / SECOND, it.until.is_some())
                })
                .collect();
            println!(
                "seed {seed}: {cause} at {address} from {}, {:?} {}: {found:?}",
                from / SECOND,
                scenario.topology,
                scenario.loss
            );
        }
        (cause, hits, found.iter().filter(is_wrong).count() as u64)
    });
    // By cause: found, and incidents that nothing was planted for.
    let mut table = BTreeMap::<_, [u64; 2]>::new();
    for (cause, hits, others) in trials.collect::<Vec<_>>() {
        let [right, wrong] = table.entry(cause.name()).or_default();
        *right += hits;
        *wrong += others;
    }
    for (cause, [right, wrong]) in &table {
        println!("| `{cause}` | {right} of {} | {wrong} |", rounds());
    }
    for (cause, [right, wrong]) in table {
        // These show only if somebody asks through that node often enough.
        let least = if ["no-route", "fragments-dropped", "history-lost", "queries-failing"]
            .contains(&cause)
        {
            60
        } else {
            95
        };
        assert!(right * 100 >= least * rounds() && wrong * 20 <= rounds(), "{cause}");
    }
}

#[test]
fn a_sound_network_has_none_whatever_is_lost_and_wherever_it_is_watched() {
    for seed in 0..rounds() * 8 {
        let mut random = Random::from_seed(seed);
        let mut scenario = Scenario { duration: 120 * SECOND, ..scenario(seed, &mut random) };
        let node = random.below(scenario.nodes);
        scenario.faults.push(Fault { node, quirk: Quirk::Down, during: 60 * SECOND..61 * SECOND });
        let view = Simulation::new(scenario.clone()).nodes().nth(random.below(2 * scenario.nodes));
        let found = incidents(scenario, view.map(|(_, address, _)| address));
        assert!(found.is_empty(), "seed {seed}: {found:#?}");
    }
}

#[test]
fn two_faults_are_two_incidents_and_each_closes_when_it_is_mended() {
    let mendable = [
        Code::NodeDown,
        Code::OneWayLink,
        Code::AddressChange,
        Code::IdentityChange,
        Code::NoRoute,
        Code::FragmentsDropped,
        Code::LinkDown,
        Code::SlowLink,
    ];
    for (seed, cause) in (0..).zip(mendable) {
        let fault = |node, cause, until| Fault {
            node,
            quirk: Quirk::causing(cause).unwrap(),
            during: 60 * SECOND..until,
        };
        let faults = vec![fault(2, cause, 150 * SECOND), fault(6, Code::NodeDown, i64::MAX)];
        let line = Scenario {
            nodes: 7,
            topology: Topology::Line,
            loss: 0.0,
            signed: true,
            faults,
            ..scenario(seed, &mut Random::from_seed(0))
        };
        let found = incidents(line, None);
        let mut states: Vec<_> = found.iter().map(|it| (it.until.is_some(), it.cause)).collect();
        states.sort();
        assert_eq!(
            states,
            [(false, Code::NodeDown), (true, cause)],
            "{:?}",
            found.iter().map(|it| (it.address, it.since)).collect::<Vec<_>>()
        );
        assert!(
            found.iter().all(|it| it.queries_lost > 0
                && it.until.is_none_or(|it| it >= START.plus(150 * SECOND)))
        );
    }
}
