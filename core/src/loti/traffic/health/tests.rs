//! Each rule on a few hosts that gossip once a second.

use super::super::bench::*;
use crate::base::finding::Code;
use crate::base::flow::{Flow, Hosts};
use crate::base::origin::Origin;
use crate::base::protocol::Notice;
use crate::loti::testing::second;
use crate::loti::wire::NodeId;

/// Hosts 1, 2 and 3 are in a line, and 4 is beside 2. For each second, `act` says under which id a host
/// speaks to a neighbor, if at all, and whether the host has heard that neighbor.
fn gossip(act: impl Fn(i64, (u8, u8)) -> Option<(NodeId, bool)>) -> Bench {
    gossip_and(act, |_, _| {})
}

/// Like `gossip`, with further traffic at the end of each second.
fn gossip_and(
    act: impl Fn(i64, (u8, u8)) -> Option<(NodeId, bool)>,
    more: impl Fn(&mut Bench, i64),
) -> Bench {
    let mut bench = Bench::default();
    for time in 0..40 {
        bench.analysis.notice(
            Origin { time: Some(second(time)), ..Origin::default() },
            &Notice::Time,
            &mut drop,
        );
        for hosts in [(2, 1), (2, 3), (2, 4), (1, 2), (3, 2), (4, 2)] {
            if let Some((sender, has_heard)) = act(time, hosts) {
                bench.beat_as(sender, time, hosts, has_heard);
            }
        }
        more(&mut bench, time);
    }
    bench
}

/// The cause, the host, and the seconds in which it began and ended.
fn incidents(bench: &Bench) -> Vec<(Code, u8, i64, Option<i64>)> {
    let seconds = |time: crate::loti::wire::Timestamp| time.0 / second(1).0;
    let host =
        |address: std::net::SocketAddr| (1..=4).find(|it| flow((*it, 0)).src == address).unwrap();
    let all = bench.analysis.health().unwrap().incidents();
    all.iter()
        .map(|it| (it.cause, host(it.address.unwrap()), seconds(it.since), it.until.map(seconds)))
        .collect()
}

#[test]
fn a_silent_node_is_down_from_its_first_missed_tick_to_its_next() {
    let down = |times: std::ops::Range<i64>| {
        incidents(&gossip(|time, (from, to)| {
            let is_down = |host| host == 3 && times.contains(&time);
            (!is_down(from)).then_some((node(from), !is_down(to)))
        }))
    };
    assert_eq!(down(10..30), [(Code::NodeDown, 3, 10, Some(30))]);
    assert_eq!(down(10..13), []);
    assert_eq!(down(36..99), []);
    assert_eq!(down(0..99), [(Code::NodeDown, 3, 0, None)]);
}

#[test]
fn a_node_that_hears_no_neighbor_is_one_incident() {
    let bench = gossip(|time, (from, _)| Some((node(from), from != 2 || time < 10)));
    assert_eq!(incidents(&bench), [(Code::OneWayLink, 2, 10, None)]);
}

#[test]
fn two_nodes_that_do_not_hear_each_other_are_one_link_that_is_down() {
    let bench = gossip(|time, hosts| {
        Some((node(hosts.0), !([(2, 3), (3, 2)].contains(&hosts) && (10..30).contains(&time))))
    });
    assert_eq!(incidents(&bench), [(Code::LinkDown, 2, 10, Some(31))]);
    assert_eq!(
        bench.analysis.health().unwrap().incidents()[0].message(),
        "The node's link with 10.0.0.3:7000 was cut in both directions."
    );
}

#[test]
fn a_node_that_is_dropped_by_its_neighbor_and_then_stopped_leaves_nothing_open() {
    let bench = gossip(|time, hosts| match hosts {
        (2, 3) if time >= 10 => None,
        (3, 2) => (time < 25).then_some((node(3), time < 10)),
        _ => Some((node(hosts.0), true)),
    });
    assert!(matches!(incidents(&bench)[..], [(Code::OneWayLink, 2, 10, Some(30..34))]));
}

#[test]
fn a_node_that_nobody_sends_to_any_more_has_left() {
    let removed_at = |second| {
        incidents(&gossip(|time, (from, to)| {
            (!(from == 3 && time >= 10 || to == 3 && time >= second))
                .then_some((node(from), to != 3 || time < 10))
        }))
    };
    assert_eq!(removed_at(10), []);
    assert!(matches!(removed_at(25)[..], [(Code::NodeDown, 3, 10, Some(25..=30))]));
}

#[test]
fn a_node_that_its_neighbor_still_seeks_by_arp_is_down() {
    let switched_off = |time, (from, to)| {
        (!(from == 3 && time >= 10 || to == 3 && time >= 25))
            .then_some((node(from), to != 3 || time < 10))
    };
    let seek = |bench: &mut Bench, time| {
        let Flow { src, dst } = flow((2, 3));
        let lookup = Notice::Lookup(Hosts { src: src.ip(), dst: dst.ip() });
        let origin = Origin { time: Some(second(time)), ..Origin::default() };
        bench.analysis.notice(origin, &lookup, &mut drop);
    };
    assert_eq!(incidents(&gossip_and(switched_off, seek)), [(Code::NodeDown, 3, 10, None)]);
}

#[test]
fn healthy_needs_both_directions_of_every_link() {
    let doubts = |sends: fn((u8, u8)) -> bool| {
        gossip(|_, hosts| sends(hosts).then_some((node(hosts.0), true)))
            .analysis
            .scope()
            .unwrap()
            .doubts
    };
    assert_eq!(doubts(|_| true), [""; 0]);
    assert!(doubts(|(from, _)| from == 2)[0].contains("only one direction"));
    assert!(doubts(|(_, to)| to == 2)[0].contains("only one direction"));
    assert_eq!(doubts(|_| false), ["no node is seen to gossip"]);
}

#[test]
fn a_new_id_is_neither_down_nor_unheard_and_closes_when_all_neighbors_hear_it() {
    let changed = |last_mended| {
        incidents(&gossip(|time, (from, to)| {
            let id = if from == 2 && time >= 10 { node(9) } else { node(from) };
            Some((id, to != 2 || !(10..if from == 4 { last_mended } else { 20 }).contains(&time)))
        }))
    };
    assert_eq!(changed(30), [(Code::IdentityChange, 2, 10, Some(30))]);
    assert_eq!(changed(99), [(Code::IdentityChange, 2, 10, None)]);
}

#[test]
fn a_request_that_ends_in_a_dead_end_is_blamed_on_the_node_that_sent_it_there() {
    let asked = |creator, path: &[u8]| {
        let ask = |bench: &mut Bench, time| {
            for hops in (2..=path.len()).filter(|_| [1, 10, 20].contains(&time)) {
                bench.ask(time, &path[..hops], &event_of(creator), 0);
            }
        };
        let mut bench = gossip_and(|_, (from, _)| Some((node(from), true)), ask);
        bench.analysis.finish(&mut drop);
        incidents(&bench)
    };
    assert_eq!(asked(3, &[1, 2]), [(Code::NoRoute, 2, 1, None)]);
    assert_eq!(asked(3, &[1, 2, 4]), [(Code::NoRoute, 2, 1, None)]);
    assert_eq!(asked(3, &[1, 2, 3]), [(Code::QueriesFailing, 2, 1, None)]);
    assert_eq!(asked(77, &[1, 2]), [(Code::QueriesFailing, 1, 1, None)]);
}
