//! What Wireshark's own tools get from the plugin, and what the plugin leaves alone.

use std::collections::BTreeSet;
use std::fs;

use crate::health::{RECORDED_FAULTS, recording};
use crate::support::frames::*;
use crate::support::tshark::{Tshark, VERSION, as_user};
use crate::support::*;

const LINE: &str = "line-fragmented.pcapng";

#[test]
fn a_proof_file_is_one_frame_with_the_command_lines_verdict() {
    let tshark = Tshark::new();
    let cut = tshark.home.file("cut", &fs::read(sample("bounds.loti")).unwrap()[..300]);
    let samples = ["bounds", "order", "unsigned", "forged/recut", "forged/posing-content"];
    for file in samples.iter().map(|name| sample(&format!("{name}.loti"))).chain([cut]) {
        let verdict =
            tool(&["decode", "--json", &file]).json()[0]["verdict"].as_str().unwrap().to_string();
        for passes in [&[][..], &["-2"]] {
            assert_eq!(tshark.verdicts(&file, passes), [(1, verdict.clone())], "{file}");
        }
    }
    tshark
        .read(&sample("forged/recut.loti"), &["-Y", "loti.expert.ambiguous_content"])
        .prints("Proof of bounds");
}

#[test]
fn conversations_endpoints_and_flows_are_by_node() {
    let tshark = Tshark::new();
    let name = r#"uat:loti_nodes:"d120421216bfee813d946ef9ea8e6d41","alice""#;
    let sent =
        tool(&["decode", &sample(LINE), "--sender", "d1204212"]).out.lines().count().to_string();
    for passes in [&[][..], &["-2"]] {
        let table = |which| {
            tshark.read(&sample(LINE), &[passes, &["-q", "-o", name, "-z", which]].concat()).out
        };
        let conversations = table("conv,loti");
        let rows = conversations.lines().filter(|row| row.contains("<->"));
        let ends: BTreeSet<BTreeSet<_>> =
            rows.map(|row| row.split_whitespace().step_by(2).take(2).collect()).collect();
        let line = [["alice", "b3c26663"], ["b3c26663", "95dff573"], ["95dff573", "178d7706"]];
        assert_eq!(ends, line.map(BTreeSet::from).into(), "{conversations}");
        let endpoints = table("endpoints,loti");
        let alice: Vec<_> = endpoints
            .lines()
            .find(|row| row.starts_with("alice"))
            .unwrap()
            .split_whitespace()
            .collect();
        assert!(alice[2..].contains(&&sent[..]) && !endpoints.contains("10.77."), "{endpoints}");
        let flow = table("flow,loti,network");
        assert!(
            flow.contains("| alice") && flow.contains("response") && !flow.contains("| 10.77."),
            "{flow}"
        );
    }
}

#[test]
fn each_packet_has_its_discoverys_fate_and_names_and_dates_to_filter_by() {
    let tshark = Tshark::new();
    let fields = ["loti.discovery", "loti.discovery.outcome", "loti.discovery.cause"];
    let rows = tshark.fields(&sample(LINE), &["-2", "-Y", "loti.discovery"], &fields);
    let traced = tool(&["trace", "--json", &sample(LINE)]).json();
    assert!(rows.len() > 3 * traced.len());
    for row in rows {
        let line = &traced[row[0].parse::<usize>().unwrap() - 1];
        assert_eq!(
            row[1..],
            [&line["outcome"], &line["stopped"]["cause"]].map(|it| it.as_str().unwrap_or(""))
        );
    }
    let filter = r#"loti.sender.name == "95dff573" && loti.originator.name == "d1204212" && loti.event.creator.name == "178d7706"
        && loti.bounds.lower_time > "2026-12-25 17:13:36" && loti.bounds.upper_time < "2026-12-25 17:13:37""#;
    assert_eq!(tshark.fields(&sample(LINE), &["-Y", filter], &["frame.number"])[0], ["165"]);
}

#[test]
fn an_incident_is_expert_info_where_it_begins_and_is_in_the_statistics() {
    let tshark = Tshark::new();
    for (name, cause, ..) in RECORDED_FAULTS {
        let filter = format!(
            r#"loti.expert.{} && _ws.expert.message matches "^Incident""#,
            cause.replace('-', "_")
        );
        let rows = tshark.fields(&recording(name), &["-2", "-Y", &filter], &["frame.time_epoch"]);
        let since = tool(&["health", "--json", &recording(name)]).json()[0]["since"]
            .as_str()
            .unwrap()[17..21]
            .parse::<f64>()
            .unwrap();
        assert!(
            rows.len() == 2 && (rows[0][0].parse::<f64>().unwrap() % 60.0 - since).abs() < 1.0,
            "{name}: {rows:?}"
        );
    }
    for passes in [&[][..], &["-2"]] {
        tshark
            .read(&recording("nat"), &[passes, &["-q", "-z", "loti,tree"]].concat())
            .prints("address-change at 10.77.0.3:7000");
    }
}

#[test]
fn plain_json_keeps_every_record_reference_and_finding() {
    let tshark = Tshark::new();
    for capture in [LINE, "faults.pcap", "order.loti"].map(sample) {
        let json = tshark.read(&capture, &["-T", "json", "-J", "loti"]).out;
        // serde keeps only the last of several equal keys, as jq and Python do.
        let kept = serde_json::from_str::<serde_json::Value>(&json).unwrap().to_string();
        let count = |text: &str| text.matches("\"loti.").count();
        assert!(count(&json) > 100 && count(&kept) == count(&json), "{capture}");
        let hashes = tshark.fields(&capture, &[], &["loti.ref.hash"]).concat().join(",");
        let ek = tshark.read(&capture, &["-T", "ek"]).out;
        let parsed: String = json_lines(&ek).iter().map(ToString::to_string).collect();
        for value in ["\"good\"", "\"bad\"", "_ws_expert_message"] {
            assert_eq!(
                parsed.matches(value).count(),
                ek.matches(value).count(),
                "{capture}: {value}"
            );
        }
        let ek: String =
            json_lines(&ek).iter().map(|line| line.to_string().replace(':', "")).collect();
        assert!(hashes.split(',').all(|hash| ek.contains(hash)));
    }
}

#[test]
fn other_traffic_reads_the_same_as_without_the_plugin() {
    let tshark = Tshark::new();
    let afs = read_pcap(&fs::read(sample("shared-with-rx.pcap")).unwrap());
    let loti: Vec<_> = tshark
        .verdicts(&sample("shared-with-rx.pcap"), &[])
        .into_iter()
        .map(|(frame, _)| frame)
        .collect();
    let mut frames: Vec<_> = (1..)
        .zip(afs)
        .filter(|(frame, _)| !loti.contains(frame))
        .map(|(_, (_, it))| it[14..].to_vec())
        .collect();
    let with = |protocol, payload: &[u8]| {
        let mut packet = ipv4((8, 9), 1, 0, payload);
        packet[9] = protocol;
        packet
    };
    let vxlan = |ip: &[u8]| {
        udp((50_000, 4789), &[&[8, 0, 0, 0, 0, 0, 1, 0][..], &[2; 12], &[8, 0], ip].concat())
    };
    for inner in frames.clone() {
        frames.extend([
            with(17, &vxlan(&inner)),
            with(4, &inner),
            with(1, &[&[3, 3, 0, 0, 0, 0, 0, 0], &inner[..]].concat()),
        ]);
    }
    frames.extend(fragments(5, &[7; 2000]));
    frames.push(tcp((50_000, 5555), 1, 1, 0x18, b"\xf8\x01\x02 not a camera"));
    for capture in [tshark.home.file("other", pcap(RAW, &frames)), sample("look-alikes.pcap")] {
        for options in [&["-V"][..], &["-V", "-2"]] {
            let with_plugin = tshark.read(&capture, options).out;
            let without = run(
                as_user("tshark", &tshark.home).args(["-n", "-r", "capture"]).args(options),
                b"",
            )
            .out;
            assert!(with_plugin.len() > 10_000 && with_plugin == without, "{capture} {options:?}");
        }
    }
}

#[test]
fn a_port_is_won_from_its_owner_with_deinterlacing_too() {
    let tshark = Tshark::new();
    let has_preference = tshark
        .run(&["-G", "defaultprefs"])
        .out
        .contains("protocols.conversation_deinterlacing_key");
    assert!(has_preference || ["4.0", "4.2"].contains(&&VERSION[..]));
    let options: &[&str] =
        if has_preference { &["-o", "protocols.conversation_deinterlacing_key:14"] } else { &[] };
    let capture = sample("shared-with-rx.pcap");
    assert_eq!(
        tshark.verdicts(&capture, options).len(),
        tool(&["decode", &capture]).out.lines().count()
    );
}
