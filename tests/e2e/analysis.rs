//! `trace`, `stats`, `extract`, and the findings that compare datagrams.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::simulate::simulate;
use crate::support::frames::*;
use crate::support::*;

fn findings(inputs: &[&str]) -> Vec<Value> {
    tool(&[&["verify", "--json"], inputs].concat())
        .json()
        .into_iter()
        .filter(|line| line.get("code").is_some())
        .collect()
}

fn trace(inputs: &[&str]) -> Vec<Value> {
    tool(&[&["trace", "--json"], inputs].concat()).exits(0).json()
}

fn nodes(capture: &str) -> Vec<Value> {
    let run: Value =
        serde_json::from_slice(&fs::read(sample(&format!("expected/{capture}.run.json"))).unwrap())
            .unwrap();
    run["nodes"].as_array().unwrap().clone()
}

/// What tcpdump would have recorded with this filter.
fn filtered(scratch: &Scratch, name: &str, capture: &str, filter: &str) -> String {
    scratch.file(
        name,
        program("tcpdump", &["-r", capture, "-w", "-", "--time-stamp-precision=nano", filter])
            .bytes,
    )
}

#[test]
fn each_unanswered_discovery_stops_at_the_right_node() {
    let (lines, nodes) = (trace(&[&sample("line-fragmented.pcapng")]), nodes("line-fragmented"));
    assert_eq!(
        column(&lines, "outcome"),
        ["answered", "answered", "unanswered", "unanswered", "unanswered"]
    );
    let stops = column(&lines[2..], "stopped");
    assert_eq!(column(&stops, "node"), [3, 3, 2].map(|index| nodes[index]["id"].clone()));
    assert_eq!(column(&stops, "cause"), ["silent-creator", "silent-creator", "icmp-error"]);
    let found = findings(&[&sample("line-fragmented.pcapng")]);
    assert_eq!(column(&found, "frame"), [217, 256, 283]);
    assert!(found[2]["message"].as_str().unwrap().contains("ICMP port unreachable"));
    tool(&["trace", &sample("line-fragmented.pcapng")])
        .prints("bounds 752.2 ms wide")
        .prints("5 queries: 2 answered, 3 unanswered");
}

#[test]
fn the_cause_is_named_as_far_as_the_capture_shows_it() {
    let (scratch, line) = (Scratch::new(), sample("line-fragmented.pcapng"));
    let cause = |capture: &str, index: usize| trace(&[capture])[index]["stopped"].clone();
    let without_icmp = filtered(&scratch, "quiet", &line, "not icmp");
    assert_eq!(cause(&without_icmp, 4)["cause"], "stopped-gossiping");
    let first_host = cause(&filtered(&scratch, "first", &line, "host 10.77.0.1"), 2);
    assert_eq!((&first_host["cause"], &first_host["node"]), (&json!("out-of-view"), &Value::Null));
    let lossy = scratch.path("lossy");
    program("editcap", &[&line, &lossy, "165-167", "283-315"]);
    assert_eq!(cause(&lossy, 0)["cause"], "lost-fragment");
    program("editcap", &[&line, &lossy, "167", "283-315"]);
    assert_eq!(trace(&[&lossy])[0]["outcome"], "unknown");
    program("editcap", &["-r", &line, &lossy, "1-162"]);
    assert_eq!(trace(&[&lossy])[0]["outcome"], "pending");
    let (_, short) =
        simulate(&scratch, "--topology line --nodes 6 --duration 50 --routing flood --hop-limit 2");
    assert!(trace(&[&short]).iter().any(|line| line["stopped"]["cause"] == "hop-limit"));
}

#[test]
fn the_flood_is_all_answered_and_one_clock_is_42_seconds_ahead() {
    let capture = sample("mesh-flood.pcap");
    assert_eq!(column(&trace(&[&capture]), "outcome"), ["answered"; 23]);
    let (found, fast) = (findings(&[&capture]), nodes("mesh-flood")[9]["id"].clone());
    assert_eq!(column(&found, "code"), ["clock-skew"]);
    assert!(
        found[0]["message"]
            .as_str()
            .unwrap()
            .contains(&format!("node {} is 42.000 s ahead", fast.as_str().unwrap())),
        "{}",
        found[0]
    );
}

#[test]
fn a_partial_or_doubled_view_raises_no_false_alarm() {
    let (scratch, capture) = (Scratch::new(), sample("mesh-flood.pcap"));
    let mut views: Vec<_> = (1..=10)
        .map(|host| {
            filtered(&scratch, &host.to_string(), &capture, &format!("host 10.77.0.{host}"))
        })
        .collect();
    let merged = trace(&views.iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(column(&merged, "outcome"), ["answered"; 23]);
    program("mergecap", &["-w", views.push_mut(scratch.path("doubled")), &capture, &capture]);
    assert_eq!(trace(&[&views[10]]).len(), 23);
    for start in [586, 590, 594, 600] {
        program(
            "editcap",
            &[
                &capture,
                views.push_mut(scratch.path(&format!("from {start}"))),
                &format!("1-{start}"),
            ],
        );
    }
    for view in &views {
        assert!(findings(&[view]).iter().all(|finding| finding["code"] == "clock-skew"), "{view}");
    }
    assert_eq!(findings(&[&sample("pair-signed.pcap")]), [] as [Value; 0]);
}

#[test]
fn latencies_are_measured_within_one_capture() {
    let (scratch, line) = (Scratch::new(), sample("line-fragmented.pcapng"));
    let (near, far) = (
        filtered(&scratch, "near", &line, "host 10.77.0.2"),
        filtered(&scratch, "far", &line, "host 10.77.0.3"),
    );
    let shifted = scratch.path("shifted");
    program("editcap", &["-t", "0.7", &far, &shifted]);
    let latencies = |lines: Vec<Value>| {
        column(&column(lines[0]["hops"].as_array().unwrap(), "response"), "latency")
    };
    assert_eq!(latencies(trace(&[&near, &shifted])), latencies(trace(&[&line])));
    assert_eq!(tool(&["stats", "--json", &near, &shifted]).json()[0]["datagrams"], 227);
}

#[test]
fn forks_and_conflicts_are_found_and_cannot_be_forged() {
    let found = findings(&[&sample("faults.pcap")]);
    let frames = |code: &str| {
        column(
            &found.iter().filter(|finding| finding["code"] == code).cloned().collect::<Vec<_>>(),
            "frame",
        )
    };
    assert_eq!((frames("fork"), frames("content-conflict")), (vec![json!(21)], vec![json!(23)]));
    tool(&["verify", &sample("faults.pcap")]).prints("old backup");
    tool(&["verify", &sample("gallery/forked.pcapng")]).exits(1).prints("error[fork]");

    // A second history with good hashes, but without the node's signature, is no evidence.
    let honest = tool(&["decode", "--json", &sample("pair-signed.pcap")]).json();
    let mut forged = honest.iter().find(|line| line["loti"]["type"] == "response").unwrap().clone();
    forged["loti"]["upper"][0]["timestamp"] = "2030-01-01T00:00:00Z".into();
    let forged = tool_with(
        &["craft", "--from-json", "-", "--rehash", "--format", "json"],
        forged.to_string(),
    )
    .out;
    let ran = tool_with(&["verify", "--json", &sample("pair-signed.pcap"), "-"], forged);
    assert_eq!(column(&ran.json(), "code"), [json!("bad-signature"), Value::Null]);
}

#[test]
fn a_moved_node_and_a_deaf_neighbor_are_named() {
    let tick = |sender: u8, count: u8, heard: bool| {
        let neighbor = if heard { [&[0, 0, 0, 32][..], &[9; 32]].concat() } else { vec![0; 4] };
        [&[0; 16][..], &[sender], &[0; 8], &[0, 0, 0, 32], &[count; 32], &neighbor].concat()
    };
    let codes_of = |frames: Vec<Vec<u8>>| {
        column(&tool_with(&["verify", "--json", "-"], pcap(RAW, &frames)).exits(0).json(), "code")
    };
    let talk = |rounds: u8, port| {
        (0..rounds)
            .flat_map(|count| {
                [
                    ipv4((1, 2), 0, 0, &udp((port, 7), &tick(1, count, true))),
                    ipv4((2, 1), 0, 0, &udp((7, 7), &tick(2, count, false))),
                ]
            })
            .collect::<Vec<_>>()
    };
    assert_eq!(codes_of(talk(4, 7)), [Value::Null]);
    for port in [7, 40_000] {
        assert_eq!(codes_of(talk(9, port)), [json!("one-way-link"), Value::Null]);
    }
    assert_eq!(codes_of(talk(9, 7).into_iter().skip(1).step_by(2).collect()), [Value::Null]);
    let moved = [1, 3, 3, 1]
        .iter()
        .zip(0..)
        .map(|(host, count)| ipv4((*host, 2), 0, 0, &udp((7, 7), &tick(1, count, true))));
    assert_eq!(codes_of(moved.collect()), [json!("address-change"), Value::Null]);
}

#[test]
fn stats_match_what_the_simulator_did() {
    let scratch = Scratch::new();
    let (did, capture) = simulate(
        &scratch,
        "--nodes 8 --duration 90 --offset 3=42 --offset 5=-7.5 --loss 0.05 --clock-interval 0.5",
    );
    let stats = tool(&["stats", "--json", &capture]).exits(0).json().remove(0);
    assert_eq!(
        (stats["nodes"].as_array().unwrap().len(), &stats["datagrams"]),
        (8, &did["datagrams"])
    );
    for (node, host) in
        stats["nodes"].as_array().unwrap().iter().zip(did["hosts"].as_array().unwrap())
    {
        assert_eq!(
            [&node["id"], &node["addresses"][0], &node["clock_offset"]],
            [&host["id"], &host["address"], &host["clock_offset"]]
        );
        assert_eq!([&node["tick_intervals"][0], &node["tick_intervals"][1]], [0.5, 4.0]);
    }
    let dot = tool(&["stats", "--dot", &capture]).out;
    let drawn: BTreeSet<_> = dot
        .lines()
        .filter(|line| line.contains("--"))
        .map(|line| line.trim().to_string())
        .collect();
    assert_eq!(
        drawn,
        did["links"]
            .as_array()
            .unwrap()
            .iter()
            .map(|link| format!("{} -- {};", link[0], link[1]))
            .collect()
    );
    assert!(
        stats["discoveries"]["answered"].as_u64() >= did["completed"].as_u64()
            && did["completed"].as_u64() > Some(40)
    );
    assert_eq!(column(&findings(&[&capture]), "code"), ["clock-skew"; 2]);
    assert_eq!(
        tool(&["stats", "--json", &sample("line-fragmented.pcapng")]).json()[0]["fragmented"],
        5
    );
}

#[test]
fn a_capture_corroborates_a_proofs_records() {
    let ask =
        |proof: &str| tool(&["verify", &sample(proof), &sample("line-fragmented.pcapng")]).exits(0);
    ask("three-hops.loti")
        .prints("corroborates 9 of 9 records")
        .prints("announced in frame")
        .prints("carried in frame 163");
    ask("bounds.loti").prints("corroborates 0 of 5 records");
}

#[test]
fn extract_saves_proofs_that_hold_and_overwrites_nothing() {
    let scratch = Scratch::new();
    let extract = |capture: &str, flags: &[&str]| {
        let ran =
            tool(&[&["extract", &sample(capture), "-o", &scratch.path("out")], flags].concat())
                .exits(0);
        ran.out.lines().map(String::from).collect::<Vec<_>>()
    };
    let files = extract("line-fragmented.pcapng", &[]);
    assert_eq!(files.len(), 4);
    assert!(
        files[1]
            .ends_with("/7c9c20bca7204a8b1a2e5d8becd4ea9ee019e5a601070d48cf31ed6965049af4.content")
    );
    assert_eq!(fs::read(&files[1]).unwrap(), b"three hops away");
    assert_eq!(extract("line-fragmented.pcapng", &[]), files);
    let relay = "b3c26663c0df06f693532b3679b57795";
    let others = extract("line-fragmented.pcapng", &["--reference", relay]);
    tool(&["verify", &others[0], "--content", &files[1], "--reference", relay]).exits(0);
    tool(&[
        "verify",
        &files[0],
        "--content",
        &files[1],
        "--reference",
        "178d77065c0fe7fb7e71c94c97bfb91f",
    ])
    .exits(0);
    assert!(
        extract("faults.pcap", &["--frames", "4-19,23"]).is_empty()
            && extract("line-unsigned-any.pcap", &[]).is_empty()
    );
}
