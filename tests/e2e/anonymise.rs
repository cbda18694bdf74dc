//! `cut --anonymise`: nothing that identifies is left, and the diagnosis is the same.

use std::collections::HashSet;
use std::fs;
use std::net::{IpAddr, SocketAddr};

use loti_core::random::Random;
use serde_json::{Value, json};

use crate::support::frames::*;
use crate::support::*;

/// This many bytes in a row do not recur by chance.
const TELLING: usize = 8;

/// Every id, hash, key, salt, signature and content in the fields.
fn secrets(key: &str, value: &Value, found: &mut Vec<Vec<u8>>) {
    match value {
        Value::Object(members) => members.iter().for_each(|(key, it)| secrets(key, it, found)),
        Value::Array(list) => list.iter().for_each(|it| secrets(key, it, found)),
        Value::String(_) if ["timestamp", "lo", "hi", "chain", "hop_limit"].contains(&key) => {}
        Value::String(text) => found.extend(hex::decode(text)),
        _ => {}
    }
}

/// What `verify`, `trace` and `health` say, with each node as the number of its first datagram.
fn diagnosis(capture: &str) -> Vec<Value> {
    let datagrams = tool(&["decode", "--json", capture]).json();
    let node = |id: &Value| datagrams.iter().position(|it| it["loti"]["sender"] == *id);
    let port = |end: &Value| end.as_str().unwrap().parse::<SocketAddr>().unwrap().port();
    let datagram = |it: &Value| {
        let findings: Vec<_> = it["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| [&it["code"], &it["hint"], &it["offset"]])
            .collect();
        json!([
            it["time"],
            port(&it["src"]),
            port(&it["dst"]),
            it["verdict"],
            findings,
            it["bounds"]["upper"],
            it["length"]
        ])
    };
    let query = |it: &Value| {
        json!([it["outcome"], it["latency"], it["stopped"]["cause"], node(&it["stopped"]["node"])])
    };
    let incident = |it: &Value| {
        json!([
            it["cause"],
            node(&it["node"]),
            it["since"],
            it["until"],
            it["queries_lost"],
            it["summary"]["healthy"]
        ])
    };
    let [verify, trace, health] =
        ["verify", "trace", "health"].map(|command| tool(&[command, "--json", capture]));
    let mut all: Vec<_> = datagrams.iter().map(datagram).collect();
    all.extend(column(&verify.json(), "code"));
    all.extend(trace.json().iter().map(query).chain(health.json().iter().map(incident)));
    all.push(json!([verify.status, health.status]));
    all
}

fn check(capture: &str, scratch: &Scratch) -> String {
    let copy = scratch.path("anonymous.pcapng");
    let ran = tool(&["cut", "--anonymise", capture, "-o", &copy]).exits(0);
    assert!(!ran.err.contains("the cut"), "{capture}: {}", ran.err);
    let [before, after] = [capture, &copy].map(diagnosis);
    assert_eq!(before.len(), after.len(), "{capture}");
    before.iter().zip(&after).for_each(|(before, after)| assert_eq!(before, after, "{capture}"));

    let bytes = fs::read(&copy).unwrap();
    let with_comments: HashSet<_> = bytes.windows(TELLING).collect();
    // A comment may use the same words as some content.
    let frames = program("editcap", &["-F", "pcap", &copy, "-"]).bytes;
    let windows: HashSet<_> = frames.windows(TELLING).collect();
    let (mut found, mut hosts) = (Vec::new(), HashSet::new());
    for datagram in tool(&["decode", "--json", capture]).json() {
        secrets("", &datagram["loti"], &mut found);
        let host = |end| datagram[end].as_str().unwrap().parse::<SocketAddr>().unwrap().ip();
        hosts.insert([host("src"), host("dst")]);
    }
    assert!(!found.is_empty(), "{capture}");
    // Zeros, and the times that a forger has put into content, identify nobody.
    let telling =
        found.iter().filter(|it| !it.starts_with(&[0; 4])).flat_map(|it| it.windows(TELLING));
    for piece in telling.filter(|it| it.iter().filter(|byte| **byte == 0).count() < 4) {
        let as_text = hex::encode(&piece[..TELLING / 2]);
        assert!(!windows.contains(piece), "{capture}: {}", hex::encode(piece));
        assert!(
            !with_comments.contains(as_text.as_bytes()) || as_text.parse::<u64>().is_ok(),
            "{capture}: {as_text}"
        );
    }
    for ends in hosts {
        let octets = ends.map(|host| match host {
            IpAddr::V4(it) => it.octets().to_vec(),
            IpAddr::V6(it) => it.octets().to_vec(),
        });
        assert!(
            ends[0].is_ipv6() || !windows.contains(&octets.concat()[..]),
            "{capture}: {ends:?}"
        );
    }
    copy
}

#[test]
fn real_captures_keep_their_diagnosis_and_sizes_and_lose_their_addresses() {
    let scratch = Scratch::new();
    let incidents = ["node-down", "fragments-dropped", "nat", "new-key", "store-lost"]
        .map(|it| format!("incidents/{it}.pcap.gz"));
    let others = ["forged/framed-skew.pcap.gz", "gallery/forked.pcapng", "gallery/ipv6.pcapng"];
    for name in RECORDED.into_iter().chain(incidents.iter().map(String::as_str)).chain(others) {
        let copy = check(&sample(name), &scratch);
        let fields = [
            "frame.time_epoch",
            "frame.len",
            "vlan.id",
            "eth.addr",
            "sll.src.eth",
            "ip.addr",
            "ipv6.addr",
            "ip.checksum.status",
            "icmp.checksum.status",
            "icmpv6.checksum.status",
        ];
        let [old, new] = [&sample(name), &copy].map(|capture| {
            let mut args =
                vec!["-n", "-o", "ip.check_checksum:true", "-r", capture, "-T", "fields"];
            args.extend(fields.iter().flat_map(|field| ["-e", field]));
            let rows = program("tshark", &args).out;
            rows.lines()
                .map(|row| row.split('\t').map(String::from).collect())
                .collect::<Vec<Vec<_>>>()
        });
        let old: HashSet<_> = old.iter().map(|row| &row[..3]).collect();
        for row in &new {
            assert!(old.contains(&row[..3]), "{name}: {row:?}");
            let allowed = ["02:00:", "198.18.", "2001:db8::", "1"];
            let mut values = row[3..].iter().flat_map(|it| it.split_terminator(','));
            assert!(
                values
                    .all(|it| it == allowed[3]
                        || allowed[..3].iter().any(|start| it.starts_with(start))),
                "{name}: {row:?}"
            );
        }
    }
}

#[test]
fn seeded_networks_and_planted_faults_keep_theirs() {
    let (scratch, random) = (Scratch::new(), &mut Random::from_seed(32));
    let capture = scratch.path("drawn.pcap");
    for seed in 0..8 {
        let node = 2 + random.below(3);
        let faults = [
            format!("--down={node}@8"),
            "--loss=0.2".into(),
            "--mtu=576".into(),
            "--routing=flood".into(),
        ];
        let [a, b] =
            [seed % faults.len(), random.below(faults.len())].map(|it| faults[it].as_str());
        let seed = seed.to_string();
        let mut args = vec![
            "simulate",
            "-q",
            "--nodes",
            "4",
            "--duration",
            "25",
            "--seed",
            &seed,
            "-o",
            &capture,
            a,
        ];
        args.extend((a != b).then_some(b));
        tool(&args).exits(0);
        check(&capture, &scratch);
    }
    let help = tool(&["craft", "response", "--help"]).out;
    let faults = help
        .split_once("--fault")
        .unwrap()
        .1
        .split_once("values:")
        .unwrap()
        .1
        .split_once(']')
        .unwrap()
        .0;
    let mut frames = vec![packet(&case(1))];
    for (seed, fault) in faults.split(',').map(str::trim).enumerate() {
        for kind in ["notification", "request", "response"] {
            let crafted = tool(&["craft", kind, "--seed", &seed.to_string(), "--fault", fault]);
            frames.extend(crafted.out.lines().map(|line| packet(&hex::decode(line).unwrap())));
        }
    }
    assert!(frames.len() > 35);
    check(&scratch.file("faults.pcap", pcap(101, &frames)), &scratch);
}

#[test]
fn no_damage_turns_a_secret_into_a_number_that_is_kept() {
    let (scratch, sound) = (Scratch::new(), case(3));
    let mut frames = vec![packet(&sound)];
    for at in 0..sound.len().min(700) {
        frames.extend(
            [0, 1, 2, 40].map(|byte| packet(&[&sound[..at], &[byte], &sound[at + 1..]].concat())),
        );
        frames.extend([1, 8].map(|cut| packet(&[&sound[..at], &sound[at + cut..]].concat())));
    }
    let (capture, mut found) = (scratch.file("damaged.pcap", pcap(101, &frames)), Vec::new());
    secrets(
        "",
        &tool(&["decode", "--json", "--frames", "1", &capture]).json()[0]["loti"],
        &mut found,
    );
    let copy = tool(&["cut", "--anonymise", &capture, "-o", "-"]).exits(0).bytes;
    let pieces: HashSet<_> = found.iter().flat_map(|it| it.windows(TELLING)).collect();
    assert!(pieces.len() > 500 && copy.len() > 1 << 20);
    assert_eq!(copy.windows(TELLING).find(|it| pieces.contains(it)), None);
}

#[test]
fn other_traffic_tunnels_and_unparsed_bytes_carry_nothing_over() {
    let (scratch, secret) = (Scratch::new(), b"a secret that must not get out");
    let vxlan = |inner: &[u8]| {
        ipv4(
            (8, 9),
            0,
            0,
            &udp(
                (5, 4789),
                &[&[8, 0, 0, 0, 0, 0, 1, 0][..], &secret[..12], &[8, 0], inner].concat(),
            ),
        )
    };
    let mut frames = vec![
        packet(&case(1)),
        packet(&[&case(1)[..], secret].concat()),
        packet(&[&[9][..], secret].concat()),
        [&packet(&case(2))[..], secret].concat(),
        ipv4((7, 8), 0, 0, &udp((53, 53), secret)),
        vxlan(&packet(&case(3))),
    ];
    frames.extend(fragments(5, &[&case(3)[..], &secret.repeat(60)].concat()));
    let copy = check(&scratch.file("odd.pcap", pcap(101, &frames)), &scratch);
    assert!(
        !fs::read(&copy)
            .unwrap()
            .windows(TELLING)
            .any(|it| secret.windows(TELLING).any(|piece| piece == it))
    );
    assert_eq!(tool(&["verify", "--json", &copy]).summary()["other_frames"], 0);
    let again = tool(&["cut", "--anonymise", &scratch.path("odd.pcap"), "-o", "-"]).bytes;
    assert_ne!(again, fs::read(&copy).unwrap(), "each run has keys of its own");
}
