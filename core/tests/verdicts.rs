//! Broken networks, badly captured, against what the simulator knows. `--nocapture` prints the manual's table.

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;

use loti_core::inspect::{Arrival, Carrier, Flow, Inspector, Origin, Packet, Settings};
use loti_core::node::{Config, Routing};
use loti_core::random::Random;
use loti_core::simulate::{Fault, Quirk, Scenario, Simulation, Topology, Transmission};
use loti_core::traffic::{CAUSES, Condition, Incident};
use loti_core::verify::Code;
use loti_core::wire::{self, Kind, Message, Timestamp};
use rayon::prelude::*;

const SECOND: i64 = Timestamp::SECOND;
const START: Timestamp = Timestamp(1_800_000_000 * SECOND);
const DURATION: i64 = 140 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Well,
    Stray(i64),
    Step(i64),
    Joined,
    ThroughNat,
    Inbound,
    Outbound,
    NoGossip,
}

const WAYS: [Way; 10] = [
    Way::Well,
    Way::Stray(3600 * SECOND),
    Way::Stray(-60 * SECOND),
    Way::Step(45 * SECOND),
    Way::Step(-3600 * SECOND),
    Way::Joined,
    Way::ThroughNat,
    Way::Inbound,
    Way::Outbound,
    Way::NoGossip,
];

type Frame<'a> = (Timestamp, Flow, &'a [u8]);

/// What tcpdump sees on one host or, with none, as each datagram leaves.
fn capture(traffic: &[Transmission], host: Option<SocketAddr>) -> Vec<Frame<'_>> {
    let seen = traffic.iter().filter_map(|it| {
        let time = match host {
            Some(host) if it.flow.src.ip() != host.ip() => {
                it.arrival.filter(|_| it.flow.dst == host)?
            }
            _ => it.time,
        };
        Some((time, it.flow, &it.payload[..]))
    });
    // A slow link still delivers after the nodes have stopped.
    let mut frames: Vec<_> = seen.filter(|(time, ..)| time.since(START) <= DURATION).collect();
    frames.sort_by_key(|(time, ..)| *time);
    frames
}

fn spoil<'a>(
    mut frames: Vec<Frame<'a>>,
    way: Way,
    host: SocketAddr,
    second: Vec<Frame<'a>>,
    random: &mut Random,
) -> Vec<Frame<'a>> {
    let at = frames.len() / 10 + random.below(frames.len() * 8 / 10);
    let inner = |address| if address == host { ([172, 17, 0, 2], 7000).into() } else { address };
    match way {
        Way::Well => {}
        Way::Stray(by) => frames[at].0 = frames[at].0.plus(by),
        Way::Step(by) => frames[at..].iter_mut().for_each(|frame| frame.0 = frame.0.plus(by)),
        Way::Joined => frames.extend(second),
        Way::ThroughNat => {
            let copies = |outer @ (time, Flow { src, dst }, payload): Frame<'a>| {
                let copy = (time, Flow { src: inner(src), dst: inner(dst) }, payload);
                if src == host { [copy, copy, outer] } else { [outer, copy, copy] }
            };
            frames = frames.into_iter().flat_map(copies).collect();
        }
        Way::Inbound => frames.retain(|(_, flow, _)| flow.dst == host),
        Way::Outbound => frames.retain(|(_, flow, _)| flow.src == host),
        Way::NoGossip => {
            frames.retain(|(.., payload)| Kind::of(payload) != Some(Kind::Notification))
        }
    }
    frames
}

fn judge(frames: &[Frame]) -> (Condition, Vec<Incident>) {
    let mut inspector = Inspector::new(&Settings::default());
    for (frame, &(time, flow, payload)) in (1..).zip(frames) {
        let origin = Origin { frame: Some(frame), time: Some(time), ..Origin::default() };
        inspector.inspect(
            origin,
            Arrival::Datagram(Packet::new(Carrier::Udp(flow), payload.to_vec())),
            &mut drop,
        );
    }
    inspector.finish(&mut drop);
    let analysis = inspector.recorder.analysis().unwrap();
    let incidents: Vec<_> = analysis.health().unwrap().incidents().into_iter().cloned().collect();
    let open = incidents.iter().filter(|it| it.until.is_none()).count();
    (analysis.scope().unwrap().condition(open, true), incidents)
}

fn draw(seed: u64, random: &mut Random) -> (Scenario, Vec<Code>) {
    let nodes = 4 + random.below(4);
    let causes: Vec<_> =
        (0..1 + random.below(2)).map(|_| CAUSES[random.below(CAUSES.len())]).collect();
    let first = random.below(nodes);
    let plant = |(count, cause): (usize, &Code)| {
        let from = (30 + random.below(30) as i64) * SECOND;
        let until = if random.below(5) == 0 { from + 30 * SECOND } else { i64::MAX };
        Fault {
            node: (first + 2 * count) % nodes,
            quirk: Quirk::causing(*cause).unwrap(),
            during: from..until,
        }
    };
    let faults = causes.iter().enumerate().map(plant).collect();
    let routing = if random.below(3) == 0 { Routing::Auto } else { Routing::Static };
    let scenario = Scenario {
        nodes,
        topology: Topology::ALL[random.below(Topology::ALL.len())],
        config: Config {
            interval: [SECOND / 2, SECOND][random.below(2)],
            routing,
            ..Config::DEFAULT
        },
        signed: causes
            .iter()
            .any(|it| [Code::FragmentsDropped, Code::ClockSkew, Code::Fork].contains(it)),
        ipv6: false,
        start: START,
        duration: DURATION,
        seed,
        latency: SECOND / 200,
        jitter: SECOND / 1000,
        loss: [0.0, 0.0, 0.03][random.below(3)],
        faults,
    };
    (scenario, causes)
}

/// Each node with a fault and, for a fault of a link, the link's other end.
fn unsound(network: &Simulation, faults: &[Fault]) -> Vec<SocketAddr> {
    let nodes: Vec<_> = network.nodes().map(|(id, address, _)| (id, address)).collect();
    let with_neighbor = |fault: &Fault| {
        let (id, address) = nodes[fault.node];
        let other =
            network.links().find_map(|(a, b)| (a == id).then_some(b).or((b == id).then_some(a)));
        let is_of_link = [Quirk::Lossy, Quirk::Slow, Quirk::Cut].contains(&fault.quirk);
        [Some(address), nodes.iter().find(|it| Some(it.0) == other && is_of_link).map(|it| it.1)]
    };
    faults.iter().flat_map(with_neighbor).flatten().collect()
}

/// What `health` made of one drawn network.
struct Trial {
    condition: Condition,
    is_failing: bool,
    /// Each planted cause, and whether an incident named it.
    causes: Vec<(Code, bool)>,
    wrong: Vec<String>,
}

fn trial(seed: u64) -> Trial {
    let way = WAYS[seed as usize % WAYS.len()];
    let random = &mut Random::from_seed(seed);
    let (scenario, causes) = draw(seed, random);
    let mut network = Simulation::new(scenario.clone());
    let unsound = unsound(&network, &scenario.faults);
    let [host, other] =
        [(); 2].map(|()| network.nodes().nth(random.below(scenario.nodes)).unwrap().1);
    let traffic: Vec<_> = network.by_ref().collect();
    let sees_all = matches!(way, Way::Well | Way::Stray(_) | Way::Step(_)) && random.below(2) == 0;
    let clean = capture(&traffic, Some(host).filter(|_| !sees_all));
    let frames = spoil(clean.clone(), way, host, capture(&traffic, Some(other)), random);
    let (condition, incidents) = judge(&frames);
    let mut wrong = Vec::new();
    let mut tell = |what: String| {
        let found: Vec<_> =
            incidents.iter().map(|it| (it.cause, it.address, it.until.is_some())).collect();
        let view = (!sees_all).then_some(host);
        wrong.push(format!("seed {seed}, {way:?} at {view:?}, {:?} {:?}, {causes:?} {unsound:?}: {what}; {found:?}", scenario.topology, scenario.config.routing))
    };

    // A flood passes every node, and its answer only some, so a query is in view where its route is.
    let mut requests = HashMap::<_, Vec<_>>::new();
    for (time, _, payload) in &clean {
        if let Ok(Message::Request(it)) = wire::parse(payload).map(|it| it.message)
            && (it.hop_limit == 0 || sees_all)
        {
            requests.entry((it.originator, it.event.to_buf())).or_default().push(*time);
        }
    }
    let in_view = network.ended_queries.iter().filter(|query| {
        let times = requests.get(&(query.asker, query.event.clone()));
        times.into_iter().flatten().any(|time| (0..10 * SECOND).contains(&time.since(query.began)))
    });
    let has_ended = |began: Timestamp| {
        let mut mended = scenario.faults.iter().filter(|it| it.during.end < DURATION);
        mended.any(|it| (it.during.start - 5 * SECOND..it.during.end).contains(&began.since(START)))
    };
    let failed = in_view.clone().filter(|it| !it.was_answered && !has_ended(it.began)).count();
    let is_failing = 5 * failed > in_view.clone().count();
    if is_failing && condition == Condition::Healthy {
        tell(format!("healthy, though {failed} of {} failed", in_view.count()));
    }
    let is_unfair = |it: &&Incident| {
        it.cause != Code::QueriesFailing
            && it.address.is_some_and(|it| !unsound.iter().any(|other| other.ip() == it.ip()))
    };
    if let Some(unfair) = incidents.iter().find(is_unfair) {
        tell(format!("{} blames a sound node", unfair.cause));
    }
    if matches!(way, Way::Stray(_) | Way::Step(_) | Way::ThroughNat) {
        let open = |incidents: &[Incident]| {
            let open = incidents.iter().filter(|it| it.until.is_none());
            open.map(|it| (it.cause, it.address.filter(|_| it.cause != Code::QueriesFailing)))
                .collect::<BTreeMap<_, _>>()
        };
        let expected = open(&judge(&clean).1);
        if open(&incidents) != expected {
            tell(format!("the clean capture gives {expected:?}"));
        }
    }
    let is_named = |cause| incidents.iter().any(|it| it.cause == cause);
    let causes = causes.into_iter().map(|cause| (cause, is_named(cause))).collect();
    Trial { condition, is_failing, causes, wrong }
}

#[test]
fn no_failing_network_is_healthy_and_no_sound_node_is_blamed() {
    let draws = std::env::var("VERDICT_DRAWS").map_or(300, |count| count.parse().unwrap());
    let (mut wrong, mut named) = (Vec::new(), BTreeMap::<_, [u32; 2]>::new());
    let (mut failing, mut verdicts) = (0, [0; 3]);
    for trial in (0..draws).into_par_iter().map(trial).collect::<Vec<_>>() {
        wrong.extend(trial.wrong);
        failing += u32::from(trial.is_failing);
        verdicts[match trial.condition {
            Condition::Healthy => 0,
            Condition::Broken => 1,
            Condition::CannotTell(_) => 2,
        }] += 1;
        for (cause, is_named) in trial.causes {
            let [found, planted] = named.entry(cause.name()).or_default();
            *found += u32::from(is_named);
            *planted += 1;
        }
    }
    for (cause, [found, planted]) in named {
        println!("| `{cause}` | {found} of {planted} |");
    }
    println!("{failing} were failing. Healthy, broken, cannot tell: {verdicts:?}");
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(u64::from(failing) > draws / 5 && verdicts.iter().all(|count| *count > draws / 20));
}
