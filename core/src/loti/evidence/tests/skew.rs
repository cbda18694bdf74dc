use super::*;
use crate::loti::traffic::bench::IMPOSTOR;

const HOME: u8 = 1;
const NEIGHBOR: u8 = 2;

/// The lower bound's announcement from `host`, at a second of the capture.
fn announce(bench: &mut Bench, time: i64, host: u8, proof: &ChainBuf) {
    bench.notify(time, (host, NEIGHBOR), &proof.lower[0], None);
}

/// Another clock event of the node is announced from the node's own address, and echoed.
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

/// A capture in which each node announces a proof's two clock events, this many seconds before their time.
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
fn three_clocks_that_are_off_alike_show_the_capture_to_be_wrong_unless_their_network_says_otherwise()
 {
    let nodes = [0, 1, 2, 3, 4, 5].map(Author::new);
    // The first clock's neighbors, the offsets, and the clocks that are refused.
    for (neighbors, offsets, refused) in [
        (0..0, &[60, 60][..], &[0, 1][..]),
        (0..0, &[60, 60, 60], &[]),
        (0..0, &[60, 60, 60, 102], &[3]),
        (0..0, &[10, 20, 30], &[0, 1, 2]),
        (0..0, &[60, 60, 60, 0, 0, 0], &[]),
        (1..4, &[-60, -60, -60, 0], &[]),
        (3..4, &[60, 60, 60, 0], &[0]),
        (1..6, &[60, 60, 60, 0, 0, 0], &[0]),
    ] {
        let mut bench = Bench::default();
        capture(&mut bench, 100, &nodes.iter().zip(offsets.iter().copied()).collect::<Vec<_>>());
        let heard = nodes[neighbors].iter().map(junk).collect();
        bench.analysis.evidence.add("backup", &snapshot(&[&nodes[0].sign(tick(1, 0), heard)]));
        let found = (0..offsets.len()).filter(|at| reason(&bench, "at 100", &nodes[*at]).is_some());
        assert_eq!(found.collect::<Vec<_>>(), refused, "{offsets:?}");
    }
}

#[test]
fn neither_other_gossip_nor_impostors_nor_a_response_of_fresh_clocks_hide_a_skew() {
    let (node, mut bench) = (Author::new(0), Bench::default());
    capture(&mut bench, 100, &[(&node, 42)]);
    gossip(&mut bench, 101, &Author::new(7));
    let [a, b] = [8, 9].map(Author::new);
    let first = a.tick(0, 143, &[]);
    let own = b.proof_after(&b.tick(0, 143, &[&first]), b"x", 143);
    bench.respond(
        101,
        (IMPOSTOR, NEIGHBOR),
        &chain(&[
            &first,
            &own.lower[0],
            &own.event,
            &own.upper[0],
            &a.tick(0, 143, &[&own.upper[0]]),
        ]),
    );
    let mut crowd = |hosts: std::ops::Range<u8>| {
        hosts.for_each(|host| {
            drop(bench.notify(102, (host, NEIGHBOR), &node.tick(2, 0, &[]), None))
        });
        reason(&bench, "at 100", &node)
    };
    assert_eq!([crowd(100..120), crowd(120..200)], [Some(Reason::ClockSkew), Some(Reason::Limit)]);
}

#[test]
fn a_replay_frames_nobody_even_from_an_address_that_is_echoed() {
    let (node, mut bench) = (Author::new(0), Bench::default());
    let proof = node.proof(b"deed", 100, 101);
    gossip(&mut bench, 99, &node);
    announce(&mut bench, 100, HOME, &proof);
    announce(&mut bench, 150, IMPOSTOR, &proof);
    bench.notify(
        150,
        (IMPOSTOR + 1, IMPOSTOR),
        &Author::new(5).tick(0, 0, &[]),
        Some(&proof.lower[0]),
    );
    bench.respond(151, (HOME, NEIGHBOR), &proof);
    assert_eq!((bench.accusations(), reason(&bench, "deed", &node)), (vec![], None));
}
