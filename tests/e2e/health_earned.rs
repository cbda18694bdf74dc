//! "Healthy" has to be earned: faults that no gossip shows, captures that were taken badly, and full tables.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Stdio;

use serde_json::Value;

use crate::health::recording;
use crate::support::frames::*;
use crate::support::tshark::Tshark;
use crate::support::*;

fn hard(name: &str) -> String {
    recording(&format!("hard/{name}"))
}

fn frames_of(name: &str) -> Vec<(u64, Vec<u8>)> {
    read_pcap(&program("zcat", &[&recording(name)]).bytes)
}

/// Each incident's cause, address and count of queries.
fn incidents(lines: &[Value]) -> Vec<String> {
    let told = lines.iter().filter(|it| it["cause"].is_string());
    told.map(|it| {
        format!("{} {} {}", it["cause"], it["address"], it["queries_lost"]).replace('"', "")
    })
    .collect()
}

#[test]
fn each_broken_network_has_one_incident_and_the_failures_that_its_asker_had() {
    for (name, cause, host, failed) in [
        ("fragments-dropped-at-asker", "fragments-dropped", 1, 3),
        ("slow-link-hub", "slow-link", 2, 4),
        ("slow-link-asker", "slow-link", 1, 4),
        ("flood-asker", "queries-failing", 1, 4),
        ("paused-relay-from-asker", "queries-failing", 1, 8),
        ("creator-drops-requests", "queries-failing", 3, 8),
        ("both-peers-removed", "queries-failing", 1, 8),
        ("member-removed", "queries-failing", 50, 2),
        ("one-way-loss-60", "lossy-link", 2, 6),
        ("cut-both-ways", "link-down", 2, 8),
        ("nat-outside", "address-change", 9, 3),
    ] {
        let ran = tool(&["health", "--json", &hard(name)]).exits(1);
        let expected = format!("{cause} 10.88.0.{host}:7000 {failed}");
        assert_eq!(incidents(&ran.json()), [expected], "{name}");
        assert_eq!(ran.summary()["queries_failed"], failed, "{name}");
    }
    tool(&["health", &hard("slow-link-hub")]).prints("link with 10.88.0.1:7000").prints("4 of 4");
    assert!(!tool(&["verify", &hard("slow-link-asker")]).out.contains("clock-skew"));
}

#[test]
fn a_host_that_is_switched_off_stays_down_when_nothing_but_arp_seeks_it() {
    let tshark = Tshark::new();
    for (name, address) in [("switched-off", "10.88.0.3"), ("switched-off-ipv6", "[fd00::3]")] {
        let ran = tool(&["health", "--json", &hard(name)]).exits(1);
        assert_eq!(incidents(&ran.json()), [format!("node-down {address}:7000 0")]);
        tshark.read(&hard(name), &["-2", "-V", "-Y", "loti.expert.node_down"]).prints("still open");
    }
}

#[test]
fn wrong_timestamps_change_no_incident_and_are_told_once() {
    const MINUTE: u64 = 60_000_000;
    let scratch = Scratch::new();
    let clean = frames_of("node-down");
    let expected = ["node-down 10.77.0.3:7000 6"];
    let last = clean.len() - 1;
    for range in
        [0..=0, 5..=5, 27..=27, 30..=30, 249..=249, last..=last, 100..=last, 400..=last, 0..=400]
    {
        for is_late in [true, false] {
            let mut frames = clean.clone();
            for (time, _) in &mut frames[range.clone()] {
                *time = if is_late { *time + MINUTE } else { *time - MINUTE };
            }
            let capture = scratch.file("capture", timed_pcap(1, &frames));
            let ran = tool(&["health", "--json", &capture]).exits(1);
            assert_eq!(incidents(&ran.json()), expected, "{range:?} {is_late}");
            assert!(ran.err.lines().count() <= 1, "{}", ran.err);
        }
    }
    let joined = tool(&["health", "--json", &hard("node-down-appended")]);
    assert_eq!(incidents(&joined.tells("5 captures one after another").json()), expected);
}

#[test]
fn a_step_of_the_clock_between_any_two_frames_hides_no_dead_node() {
    let scratch = Scratch::new();
    let clean = frames_of("node-down");
    for at in 600..620 {
        let mut frames = clean.clone();
        frames[at..].iter_mut().for_each(|(time, _)| *time += 20_000_000);
        let capture = scratch.file("capture", timed_pcap(1, &frames));
        tool(&["health", &capture])
            .exits(1)
            .prints("node-down")
            .prints("1 incident open, 0 closed");
    }
}

#[test]
fn a_replay_does_not_sleep_on_a_stray_timestamp() {
    let (_socket, address) = listener("127.0.0.1");
    let mut frames = frames_of("node-down")[..200].to_vec();
    for at in [5, 30, 150] {
        frames[at].0 += 1_000_000_000_000;
    }
    let replay = ["send", "-", "--to", &address, "--speed", "100"];
    tool_with(&replay, timed_pcap(1, &frames)).exits(0).tells("sent ");
}

#[test]
fn copies_from_behind_nat_count_once() {
    let capture = hard("healthy-container-host");
    tool(&["health", &capture]).exits(0).prints("3 nodes and 2 links in view");
    tool(&["verify", &capture]).exits(0).prints("0 warnings");
    assert_eq!(tool(&["stats", "--json", &capture]).json()[0]["datagrams"], 362);
}

#[test]
fn what_shows_too_little_cannot_tell_and_says_why() {
    let scratch = Scratch::new();
    let [redacted, no_gossip] = ["redacted.pcap", "queries.pcap"].map(|name| scratch.path(name));
    tool(&["decode", &recording("restart"), "--redact", "-w", &redacted]).exits(0);
    tool(&["decode", &recording("node-down"), "--type", "request,response", "-w", &no_gossip]);
    for (capture, cause) in [
        (hard("wrong-peer-inbound-only"), "only one direction"),
        (hard("wrong-peer-outbound-only"), "only one direction"),
        (redacted, "redacted"),
        (no_gossip, "no node is seen to gossip"),
        (recording("publish-burst"), "1 of only 1 query failed"),
    ] {
        tool(&["health", &capture]).exits(3).prints("Cannot tell: 0 incidents open").prints(cause);
    }
}

#[test]
fn a_full_table_is_never_healthy() {
    let mut frames = frames_of("restart");
    let (time, notification) = frames.iter().rfind(|it| it.1.len() == 42 + 97).unwrap().clone();
    frames.extend((10_000..24_400u16).map(|port| {
        let mut frame = notification.clone();
        frame[34..36].copy_from_slice(&port.to_be_bytes());
        (time + u64::from(port), frame)
    }));
    tool_with(&["health", "-"], timed_pcap(1, &frames)).exits(3).prints("was full");
}

#[test]
fn stats_measures_the_loss_and_the_round_trip_of_each_link() {
    let scratch = Scratch::new();
    let capture = scratch.path("capture");
    let options = "simulate --nodes 4 --duration 600 --loss 0.2 --latency 0.05 --unsigned -o";
    tool(&options.split(' ').chain([&capture[..]]).collect::<Vec<_>>()).exits(0);
    let stats = tool(&["stats", "--json", &capture]).json().remove(0);
    let links = stats["links"].as_array().unwrap();
    assert!(links.len() >= 6);
    for link in links {
        assert!((link["loss"].as_f64().unwrap() - 0.2).abs() < 0.05, "{link}");
        assert!((link["round_trip"].as_f64().unwrap() - 0.1).abs() < 0.005, "{link}");
    }
}

#[test]
fn no_client_keeps_another_from_the_metrics() {
    let mut health =
        Running::start(command(&["health", "--metrics", "0", "-"]).stderr(Stdio::piped()));
    let mut notes = BufReader::new(health.child.stderr.take().unwrap()).lines();
    let url = notes.next().unwrap().unwrap().rsplit(' ').next().unwrap().to_string();
    let connect = || TcpStream::connect(url.split('/').nth(2).unwrap()).unwrap();
    let _idle: Vec<_> = (0..600).map(|_| connect()).collect();
    let _withholding = ["5000", "99999999999999"].map(|length| {
        let mut client = connect();
        write!(client, "POST /metrics HTTP/1.1\r\nContent-Length: {length}\r\n\r\n").unwrap();
        client
    });
    let status = ["-s", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code}", &url];
    program("curl", &status).exits(0).prints("200");
}
