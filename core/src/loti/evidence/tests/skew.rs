use super::*;
use crate::loti::analysis::bench::IMPOSTOR;

const HOME: u8 = 1;
const NEIGHBOR: u8 = 2;

/// The lower bound's announcement from `host`, at a second of the capture.
fn announce(bench: &mut Bench, time: i64, host: u8, proof: &ChainBuf) {
    bench.notify(time, (host, NEIGHBOR), &proof.lower[0], None);
}

/// Another tick of the node's is announced from home, and echoed.
fn gossip(bench: &mut Bench, time: i64, node: &Author) {
    let tip = node.tick(3, time, &[]);
    bench.notify(time, (HOME, NEIGHBOR), &tip, None);
    bench.notify(time, (NEIGHBOR, HOME), &Author::new(1).tick(0, time, &[&tip]), Some(&tip));
}

#[test]
fn two_seconds_either_way_are_tolerated() {
    for (announced, is_off) in [(97, true), (98, false), (102, false), (103, true)] {
        let proof = Author::new(0).proof(b"deed", 100, 101);
        let mut bench = Bench::default();
        announce(&mut bench, announced, HOME, &proof);
        assert_eq!(bench.respond(200, (HOME, NEIGHBOR), &proof) == [Code::ClockSkew], is_off);
    }
}

#[test]
fn a_timestamp_after_the_captures_time_needs_no_announcement() {
    let proof = Author::new(0).proof(b"deed", 100, 101);
    assert_eq!(Bench::default().respond(99, (HOME, NEIGHBOR), &proof), []);
    assert_eq!(Bench::default().respond(98, (HOME, NEIGHBOR), &proof), [Code::ClockSkew]);
}

#[test]
fn a_replay_from_elsewhere_frames_nobody_even_if_it_comes_first() {
    let node = Author::new(0);
    let mut bench = Bench::default();
    let proof = node.proof(b"deed", 100, 101);
    announce(&mut bench, 150, IMPOSTOR, &proof);
    bench.respond(150, (IMPOSTOR, NEIGHBOR), &proof);
    gossip(&mut bench, 151, &node);
    assert_eq!(bench.respond(152, (HOME, NEIGHBOR), &proof), []);
    assert_eq!(bench.accusations(), []);
}

#[test]
fn impostors_that_announce_on_time_hide_nothing() {
    let node = Author::new(0);
    let mut bench = Bench::default();
    let proof = node.proof(b"deed", 100, 101);
    (IMPOSTOR..IMPOSTOR + 20).for_each(|host| announce(&mut bench, 100, host, &proof));
    announce(&mut bench, 142, HOME, &proof);
    gossip(&mut bench, 143, &node);
    assert!(bench.respond(150, (HOME, NEIGHBOR), &proof).contains(&Code::ClockSkew));
    assert_eq!(bench.accusations(), [Code::ClockSkew]);
}

#[test]
fn a_doubtful_record_shows_no_skew() {
    let node = Author::new(0);
    let posing = node.tick(1 << 32, 900, &[]);
    let event = node.event(b"deed", &[&posing]);
    let proof = chain(&[&posing, &event, &node.tick(1 << 32, 901, &[&event])]);
    assert_eq!(Bench::default().respond(100, (HOME, NEIGHBOR), &proof), []);
}

/// A capture in which each node announces a proof's two ticks, so many seconds before their time.
fn capture(bench: &mut Bench, start: i64, nodes: &[(&Author, i64)]) {
    for (host, (node, ahead)) in (10..).zip(nodes) {
        let proof = node.proof(format!("at {start}").as_bytes(), start + ahead, start + 1 + ahead);
        bench.proof(&proof);
        for (time, tick) in (start..).zip([&proof.lower[0], &proof.upper[0]]) {
            bench.notify(time, (host, NEIGHBOR), tick, None);
        }
    }
}

fn reason(bench: &Bench, content: &str, node: &Author) -> Option<Reason> {
    told(&bench.analysis.evidence, &question(content.as_bytes(), &[node])).err()
}

#[test]
fn only_bounds_from_the_time_in_which_the_clock_was_off_are_refused() {
    let (node, mut bench) = (Author::new(0), Bench::default());
    for (start, ahead) in [(100, 0), (200, 42), (300, 0)] {
        capture(&mut bench, start, &[(&node, ahead)]);
    }
    for (content, lower) in [("before", 10), ("unannounced", 280), ("after", 400)] {
        bench.proof(&node.proof(content.as_bytes(), lower, lower + 1));
    }
    let reasons = ["before", "at 100", "at 200", "unannounced", "at 300", "after"]
        .map(|it| reason(&bench, it, &node));
    let skew = Some(Reason::ClockSkew);
    assert_eq!(reasons, [None, None, skew, skew, None, None]);
}

#[test]
fn three_clocks_that_are_off_alike_show_the_capture_to_be_wrong_unless_more_are_on_time() {
    let nodes = [0, 1, 2, 3, 4, 5].map(Author::new);
    for (offsets, refused) in [
        (&[60, 60][..], &[0, 1][..]),
        (&[60, 60, 60], &[]),
        (&[-60, -60, -60, 0], &[]),
        (&[60, 60, 60, 102], &[3]),
        (&[10, 20, 30], &[0, 1, 2]),
        (&[60, 60, 60, 0, 0, 0], &[0, 1, 2]),
    ] {
        let mut bench = Bench::default();
        capture(&mut bench, 100, &nodes.iter().zip(offsets.iter().copied()).collect::<Vec<_>>());
        let found = (0..offsets.len()).filter(|at| reason(&bench, "at 100", &nodes[*at]).is_some());
        assert_eq!(found.collect::<Vec<_>>(), refused, "{offsets:?}");
    }
}
