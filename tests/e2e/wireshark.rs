//! The plugin, in real tshark.

use serde_json::{Value, json};

use crate::support::frames::*;
use crate::support::tshark::Tshark;
use crate::support::*;

fn frames_and_verdicts(lines: &[Value]) -> Vec<(u64, String)> {
    lines
        .iter()
        .map(|line| (line["frame"].as_u64().unwrap(), line["verdict"].as_str().unwrap().into()))
        .collect()
}

#[test]
fn gives_the_references_frames_and_verdicts() {
    let tshark = Tshark::new();
    for capture in RECORDED {
        for passes in [&[][..], &["-2"]] {
            assert_eq!(
                tshark.verdicts(&sample(capture), passes),
                frames_and_verdicts(&expected(capture)),
                "{capture}"
            );
        }
    }
}

/// Every string under `key`, anywhere in `value`, in wire order.
fn gather(value: &Value, key: &str) -> Vec<String> {
    match value {
        Value::Array(values) => values.iter().flat_map(|value| gather(value, key)).collect(),
        Value::Object(members) => members
            .iter()
            .flat_map(|(name, value)| match value.as_str() {
                Some(text) if name == key => vec![text.into()],
                _ => gather(value, key),
            })
            .collect(),
        _ => Vec::new(),
    }
}

#[test]
fn fields_hold_the_references_values() {
    let fields = [
        "loti.sender",
        "loti.last_hash",
        "loti.neighbor_hash",
        "loti.originator",
        "loti.range.lo",
        "loti.event.data",
        "loti.clock.timestamp",
        "loti.signature",
        "loti.pubkey",
    ];
    let rows = Tshark::new().fields(&sample("pair-signed.pcap"), &["-Y", "loti"], &fields);
    let expected = expected("pair-signed.pcap");
    assert_eq!(rows.len(), expected.len());
    for (row, line) in rows.iter().zip(expected) {
        let mut values =
            ["sender", "last_hash", "neighbor_hash", "originator", "lo", "data", "timestamp"]
                .map(|key| gather(&line, key).join(","))
                .to_vec();
        let signatures = gather(&line, "signature");
        values.extend([0..128, 128..192].map(|part| {
            signatures.iter().map(|all| &all[part.clone()]).collect::<Vec<_>>().join(",")
        }));
        assert_eq!(*row, values);
    }
}

#[test]
fn node_and_hash_match_anywhere() {
    let (tshark, capture) = (Tshark::new(), "line-fragmented.pcapng");
    let hash = "7c9c20bca7204a8b1a2e5d8becd4ea9ee019e5a601070d48cf31ed6965049af4";
    for (field, value) in [("loti.node", "178d77065c0fe7fb7e71c94c97bfb91f"), ("loti.hash", hash)] {
        let bytes: Vec<_> =
            hex::decode(value).unwrap().iter().map(|byte| format!("{byte:02x}")).collect();
        let rows = tshark.fields(
            &sample(capture),
            &["-Y", &format!("{field} == {}", bytes.join(":"))],
            &["frame.number"],
        );
        let having =
            expected(capture).into_iter().filter(|line| line["loti"].to_string().contains(value));
        assert_eq!(rows.concat(), having.map(|line| line["frame"].to_string()).collect::<Vec<_>>());
    }
}

#[test]
fn each_fault_is_expert_info() {
    let expected = expected("faults.pcap");
    let with_findings: Vec<_> =
        expected.iter().filter_map(|line| Some((line, line["finding"].as_str()?))).collect();
    let fields: Vec<_> = with_findings
        .iter()
        .map(|(_, code)| format!("loti.expert.{}", code.replace('-', "_")))
        .collect();
    let pdml = Tshark::new().read(&sample("faults.pcap"), &["-T", "pdml"]).out;
    let packets: Vec<_> = pdml.split("<packet>").collect();
    for ((line, _), field) in with_findings.iter().zip(fields) {
        assert!(packets[line["frame"].as_u64().unwrap() as usize].contains(&field), "{line}");
    }
}

#[test]
fn every_wire_byte_belongs_to_a_field() {
    let pdml = Tshark::new().read(&sample("faults.pcap"), &["-T", "pdml"]).out;
    let packets: Vec<_> = pdml.split("<proto name=\"loti\"").skip(1).collect();
    assert_eq!(packets.len(), 35);
    for (frame, packet) in (1..).zip(packets) {
        let mut covered = vec![0; case(frame).len()];
        let mut parts = packet.split("<field name=\"_ws.expert\"");
        let first = parts.next().unwrap().to_string();
        let without_findings =
            parts.fold(first, |text, it| text + it.split_once("</field>").unwrap().1);
        let is_shown = |line: &&str| !line.contains("hide=") && !line.trim().is_empty();
        let shown: Vec<_> = without_findings.lines().filter(is_shown).collect();
        let is_wire_leaf = |pair: &&[&str]| {
            let derived = ["loti.timeline", "loti.bounds", "loti.expert"];
            pair[0].contains("<field name=\"loti.")
                && (pair[0].ends_with("/>") || pair[1].trim() == "</field>")
                && !derived.iter().any(|mark| pair[0].contains(mark))
        };
        for line in shown.windows(2).filter(is_wire_leaf).map(|pair| pair[0]) {
            let number = |key: &str| {
                line.split(key).nth(1).unwrap().split('"').next().unwrap().parse::<usize>().unwrap()
            };
            let (size, start) = (number(" size=\""), number(" pos=\"").saturating_sub(42));
            // A list whose count was cut off has no fields under it yet.
            if !line.contains("cut short") {
                covered[start..start + size].iter_mut().for_each(|count| *count += 1);
            }
        }
        assert!(covered.iter().all(|count| *count == 1), "frame {frame}: {covered:?}");
    }
}

#[test]
fn other_protocols_keep_their_packets() {
    let tshark = Tshark::new();
    assert_eq!(tshark.verdicts(&sample("look-alikes.pcap"), &[]), []);
    let without = program(
        "tshark",
        &["-n", "-r", &sample("look-alikes.pcap"), "-T", "fields", "-e", "frame.protocols"],
    );
    assert_eq!(
        tshark.read(&sample("look-alikes.pcap"), &["-T", "fields", "-e", "frame.protocols"]).out,
        without.out
    );
    assert_eq!(
        tshark.fields(&sample("shared-with-rx.pcap"), &["-Y", "afs"], &["frame.number"]).concat(),
        ["2", "4", "6", "8"]
    );
}

#[test]
fn it_is_found_on_ports_that_others_own() {
    let tshark = Tshark::new();
    let ports = [53, 123, 161, 500, 666, 3000, 4789, 5060, 5353, 5555, 7000, 7021, 51820];
    let frames = ports.map(|port| {
        [case(1), case(24)].map(|payload| ipv4((1, 2), 0, 0, &udp((port, port), &payload)))
    });
    let capture = tshark.home.file("ports", pcap(RAW, &frames.concat()));
    let expected: Vec<_> = (1..)
        .zip(["valid", "malformed"].repeat(ports.len()).into_iter().map(String::from))
        .collect();
    assert_eq!(tshark.verdicts(&capture, &["-2"]), expected);
    assert_eq!(tshark.verdicts(&capture, &["--disable-heuristic", "loti_udp"]), []);
    assert_eq!(tshark.verdicts(&capture, &["--disable-protocol", "loti"]), []);
    assert_eq!(tshark.verdicts(&capture, &["-d", "udp.port==666,dns"]).len(), expected.len() - 2);
}

#[test]
fn decode_as_shows_damage_after_the_fields_read_so_far() {
    let tshark = Tshark::new();
    let response = case(3);
    let cuts: Vec<_> = (1..response.len())
        .map(|end| ipv4((1, 2), 0, 0, &udp((9000, 9000), &response[..end])))
        .collect();
    let capture = tshark.home.file("cuts", pcap(RAW, &cuts));
    assert_eq!(tshark.verdicts(&capture, &[]), []);
    let rows = tshark.fields(
        &capture,
        &["-d", "udp.port==9000,loti"],
        &["loti.verdict", "loti.expert.truncated", "loti.event.data"],
    );
    assert_eq!(rows.len(), cuts.len());
    for (end, row) in (1..).zip(rows) {
        let content = if end >= 104 { hex::encode("three hops away") } else { String::new() };
        assert_eq!(row, ["malformed", "1", &content], "cut at {end}");
    }
}

#[test]
fn a_snapped_datagram_is_incomplete_not_malformed() {
    let tshark = Tshark::new();
    let snapped = tshark.home.path("snapped");
    program("editcap", &["-s", "150", &sample("line-fragmented.pcapng"), &snapped]);
    let verdicts = tshark.verdicts(&snapped, &[]);
    assert_eq!(verdicts.len(), 227);
    assert!(verdicts.iter().all(|(_, verdict)| verdict == "valid" || verdict == "incomplete"));
    assert_eq!(tshark.read(&snapped, &["-Y", "_ws.malformed && loti"]).out, "");
}

/// A response with just an event, whose signature is cut to 64 bytes.
fn lone_short_signature() -> Vec<u8> {
    [&case(3)[..220], &[0, 0, 0, 64], &case(3)[224..288], &[0; 12]].concat()
}

#[test]
fn preferences_switch_checks_off_name_nodes_and_give_keys() {
    let (tshark, faults) = (Tshark::new(), sample("faults.pcap"));
    assert_eq!(tshark.verdicts(&faults, &["-o", "loti.verify:false"])[3].1, "unverified");
    let name = r#"uat:loti_nodes:"0xB3C26663C0DF06F693532B3679B57795","100%s relay""#;
    tshark.read(&faults, &["-o", name]).prints(
        "Response from 100%s relay for d1204212: event 7c9c20bc \"three hops away\" proven",
    );

    let key = hex::encode(&case(3)[288..320]);
    let capture = tshark.home.file("short", pcap(RAW, &[packet(&lone_short_signature())]));
    assert_ne!(tshark.read(&capture, &["-Y", "loti.expert.unknown_key"]).out, "");
    assert_eq!(
        tshark
            .read(
                &capture,
                &["-Y", "loti.expert.unknown_key", "-o", &format!("loti.pubkeys:{key}")]
            )
            .out,
        ""
    );
}

#[test]
fn a_frame_shows_the_same_whenever_it_is_selected() {
    let tshark = Tshark::new();
    // The key that would check frame 1 comes in frame 2, and must not reach back.
    let capture = tshark.home.file(
        "keys",
        pcap(RAW, &[packet(&lone_short_signature()), packet(&case(3)), packet(&case(25))]),
    );
    let mut requests = vec![json!({"method": "load", "params": {"file": capture}})];
    requests.extend(
        [1, 3, 2, 1, 2, 3]
            .map(|frame| json!({"method": "frame", "params": {"frame": frame, "proto": true}})),
    );
    let input: String = requests
        .iter()
        .map(|request| format!(r#"{{"jsonrpc":"2.0","id":1,{}"#, &request.to_string()[1..]) + "\n")
        .collect();
    let replies = run(tshark.command("sharkd").arg("-"), input.as_bytes()).exits(0).json();
    assert!(replies[1].to_string().contains("loti.expert.unknown_key"), "{}", replies[1]);
    assert_eq!([&replies[1], &replies[2], &replies[3]], [&replies[4], &replies[6], &replies[5]]);
}
