//! The answer depends on the set of records alone. A cap may turn it into "a limit was reached".

use std::collections::BTreeSet;
use std::path::Path;

use loti_core::evidence::{Claim, Limit, Question, Reason, Room, Wanted};
use loti_core::identity::Identity;
use loti_core::inspect::{
    Arrival, Carrier, Conclusion, Frame, Inspector, LOTI, Observation, Origin, Packet, Settings,
};
use loti_core::proof::{self, ProofBuf};
use loti_core::random::Random;
use loti_core::verify::Code;
use loti_core::wire::*;

const SKEWED: &str = "f55a9b0837f1b8fcfca7c4f7467a099c";
const ON_TIME: &str = "026a0d6be39f3a9b5245c93c4fab8719";

/// Files under `captures/answers`, the document, the clocks, the reason, and whether there is a fork.
type Case = (&'static str, &'static str, &'static [&'static str], Option<Reason>, bool);

const CASES: [Case; 11] = [
    ("fork/a.loti", "fork/deed.txt", &[], None, false),
    ("fork/a.loti fork/b.pcap", "fork/deed.txt", &[], Some(Reason::Fork), true),
    (
        "backdated/forged.loti backdated/real.loti",
        "backdated/will.txt",
        &[],
        Some(Reason::BackwardClock),
        false,
    ),
    (
        "backdated/forged.loti backdated/pruned.snapshot",
        "backdated/will.txt",
        &[],
        Some(Reason::ContentConflict),
        false,
    ),
    ("recut/cut.loti recut/whole.loti", "recut/pay.txt", &[], Some(Reason::ContentConflict), false),
    ("no-fork/a.loti no-fork/b.loti no-fork/real.loti", "fork/deed.txt", &[], None, false),
    ("skew/skew.loti", "skew/ev.txt", &[SKEWED], None, false),
    ("skew/skew.loti", "skew/ev.txt", &[SKEWED, ON_TIME], Some(Reason::ClocksDisagree), false),
    (
        "skew/skew.loti ../forged/skew-hidden.pcap.gz",
        "skew/ev.txt",
        &[SKEWED],
        Some(Reason::ClockSkew),
        false,
    ),
    ("skew/skew.loti ../forged/skew-hidden.pcap.gz", "skew/ev.txt", &[ON_TIME], None, false),
    (
        "batch/proofs/d150.loti batch/proofs/d000.loti",
        "batch/d150.bin",
        &[],
        Some(Reason::OtherContent),
        false,
    ),
];

/// What one input holds, each with its time.
type Input = Vec<(Option<Timestamp>, Arrival)>;

fn read(name: &str) -> Vec<u8> {
    let bytes = std::fs::read(Path::new("../captures/answers").join(name)).unwrap();
    let mut unpacked = Vec::new();
    let is_packed =
        std::io::copy(&mut flate2::read::GzDecoder::new(&bytes[..]), &mut unpacked).is_ok();
    if is_packed { unpacked } else { bytes }
}

fn given(bytes: Vec<u8>) -> Input {
    vec![(None, Arrival::Packet(&LOTI, LOTI.given(bytes)))]
}

fn frames(capture: &[u8]) -> Input {
    let mut reader = pcap_file::pcap::PcapReader::new(capture).unwrap();
    let (link_type, mut input) = (reader.header().datalink.into(), Input::new());
    while let Some(packet) = reader.next_packet() {
        let packet = packet.unwrap();
        let frame = Frame { link_type, data: packet.data().to_vec().into(), snapped: false };
        input.push((Some(Timestamp(packet.timestamp().as_nanos() as i64)), Arrival::Frame(frame)));
    }
    input
}

struct Dice(Random);

impl Dice {
    fn below(&mut self, end: usize) -> usize {
        self.0.salt().0 as usize % end
    }

    /// The same records in other packaging: as a response, or also each in a snapshot of its own.
    fn repack(&mut self, bytes: Vec<u8>) -> Vec<Input> {
        let Ok(ProofBuf { reference, chain, .. }) = proof::parse(&bytes).map(|it| it.to_buf())
        else {
            return vec![if bytes[0] == 0 { given(bytes) } else { frames(&bytes) }];
        };
        let snapshot = |record: &RecordBuf| {
            let (one, none) = ([&1_u64.to_be_bytes()[..], &record.encode()].concat(), [0; 8]);
            let lists = if record.tick().is_some() {
                [&none[..], &one, &[0; 4]]
            } else {
                [&one[..], &none, &[]]
            };
            given([&3_u64.to_be_bytes()[..], &lists.concat(), &[0; 24]].concat())
        };
        match self.below(4) {
            0 => chain.records().map(snapshot).collect(),
            1 => {
                let response = ResponseBuf { originator: 7.into(), chain, path: Vec::new() };
                vec![given(DatagramBuf::new(reference, MessageBuf::Response(response)).encode())]
            }
            copies => vec![given(bytes); copies - 1],
        }
    }

    /// A new node that announces its clock events, and answers a query.
    fn unrelated(&mut self) -> Input {
        let (node, now) =
            (Identity::signed(&self.0.digest().0), Timestamp(self.below(1 << 61) as i64));
        let tick = BodyBuf::Tick(Tick { chain: 0, timestamp: now });
        let lower = node.record(tick.clone(), self.0.salt(), Vec::new());
        let event =
            node.record(BodyBuf::Content(b"filler".into()), self.0.salt(), vec![lower.name()]);
        let upper = node.record(tick, self.0.salt(), vec![lower.name(), event.name()]);
        let announce = |it: &RecordBuf| {
            let (last_hash, neighbor_hash) = (it.hash.clone(), HashBuf::default());
            MessageBuf::Notification(NotificationBuf { chain: 0, last_hash, neighbor_hash })
        };
        let announcements = [&lower, &upper].map(announce);
        let chain = ChainBuf { event, lower: vec![lower], upper: vec![upper] };
        let response =
            MessageBuf::Response(ResponseBuf { originator: 7.into(), chain, path: Vec::new() });
        let arrival =
            |message| Packet::new(Carrier::Bare, DatagramBuf::new(node.id, message).encode());
        announcements
            .into_iter()
            .chain([response])
            .map(|it| (Some(now), Arrival::Packet(&LOTI, arrival(it))))
            .collect()
    }

    fn room(&mut self) -> Room {
        let mut shrunk = |limit: Limit, unit: usize| match self.below(4) {
            0 => Limit { most: unit * (2 + self.below(12)), ..limit },
            _ => limit,
        };
        let room = Room::QUESTIONS;
        Room {
            records: shrunk(room.records, 1),
            bytes: shrunk(room.bytes, 1000),
            announcements: shrunk(room.announcements, 1),
            nodes: shrunk(room.nodes, 1),
            accusations: shrunk(room.accusations, 1),
            steps: shrunk(room.steps, 1),
            ..room
        }
    }
}

/// The claim or the reason, the errors at the end, and whether a limit was reached.
fn judge(
    inputs: &[Input],
    question: &Question,
    room: Room,
) -> (Result<Claim, Reason>, BTreeSet<Code>, bool) {
    let mut settings = Settings::default();
    (settings.room, settings.several_clocks) = (room, true);
    let (mut inspector, mut errors) = (Inspector::new(&settings), BTreeSet::new());
    let mut observe =
        |observation| {
            if let Observation::Conclusion(Conclusion::Finding { finding, .. }) = observation {
                errors.extend([finding.code].into_iter().filter(|it| {
                    [Code::Fork, Code::PossibleFork, Code::ContentConflict].contains(it)
                }));
            }
        };
    for (input, arrivals) in (0..).zip(inputs) {
        for (frame, (time, arrival)) in (1..).zip(arrivals.iter().cloned()) {
            inspector.inspect(
                Origin { input, capture: input, frame: Some(frame), time, number: 0 },
                arrival,
                &mut observe,
            );
        }
    }
    inspector.finish(&mut observe);
    let evidence = inspector.recorder.evidence().unwrap();
    let outcome = evidence.ask(question).map(|it| it.claim().clone()).map_err(|it| it.reason);
    (outcome, errors, evidence.limits().next().is_some())
}

#[test]
fn order_packaging_unrelated_records_and_small_caps_change_no_answer_but_into_a_limit() {
    let mut counts = [0; 2];
    for (seed, (files, document, clocks, reason, has_fork)) in (0..).zip(CASES) {
        let own = || {
            String::from_utf8(read(&format!("{}/clock.id", files.split('/').next().unwrap())))
                .unwrap()
        };
        let clocks = if clocks.is_empty() {
            vec![own()]
        } else {
            clocks.iter().map(|it| it.to_string()).collect()
        };
        let clocks = clocks.iter().map(|it| it.parse().unwrap()).collect();
        let question = Question {
            clocks,
            content: Some(Wanted::Bytes(read(document))),
            ..Question::default()
        };
        let (mut dice, mut first) = (Dice(Random::from_seed(seed)), None);
        for round in 0..60 {
            let mut inputs: Vec<_> =
                files.split(' ').flat_map(|name| dice.repack(read(name))).collect();
            inputs.extend((0..dice.below(6)).map(|_| dice.unrelated()).collect::<Vec<_>>());
            inputs.sort_by_cached_key(|_| dice.below(1000));
            let room = if round % 2 == 0 { Room::QUESTIONS } else { dice.room() };
            let (outcome, errors, is_limited) = judge(&inputs, &question, room);
            let (expected, all_errors) =
                first.get_or_insert_with(|| (outcome.clone(), errors.clone()));
            assert_eq!(
                (expected.as_ref().err(), all_errors.contains(&Code::Fork)),
                (reason.as_ref(), has_fork),
                "{files}"
            );
            counts[usize::from(is_limited)] += 1;
            if is_limited {
                assert!(
                    outcome == Err(Reason::Limit) && errors.is_subset(all_errors),
                    "{files}, round {round}: {errors:?}"
                );
            } else {
                assert_eq!(
                    (&outcome, &errors),
                    (&*expected, &*all_errors),
                    "{files}, round {round}"
                );
            }
        }
    }
    assert!(counts[0] > 330 && counts[1] > 100, "{counts:?}");
}
