//! What the plugin adds from other frames, held against `trace` and `decode`, and where it puts findings.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::support::frames::*;
use crate::support::tshark::Tshark;
use crate::support::*;

fn seconds(text: &str) -> f64 {
    text.parse().unwrap()
}

#[test]
fn wiresharks_read_filter_invents_nothing_and_links_lead_to_the_new_numbers() {
    let (tshark, capture) = (Tshark::new(), sample("gallery/healthy.pcapng"));
    let fields = [
        "frame.time_epoch",
        "loti.verdict",
        "loti.discovery",
        "loti.discovery.outcome",
        "_ws.expert.message",
    ];
    for filter in ["loti", "loti.type != 0"] {
        let read = |option| tshark.fields(&capture, &["-2", option, filter], &fields);
        assert_eq!(read("-R"), read("-Y"), "{filter}");
    }
    let rows = tshark.fields(
        &capture,
        &["-2", "-R", "loti.type != 0"],
        &["loti.type", "loti.discovery", "loti.request_in"],
    );
    for response in rows.iter().filter(|row| row[0] == "2") {
        assert_eq!(rows[response[2].parse::<usize>().unwrap() - 1][..2], ["1", &response[1]]);
    }
    let without_requests =
        tshark.fields(&capture, &["-2", "-R", "loti.type == 2"], &["loti.request_in"]);
    assert!(!without_requests.is_empty() && without_requests.iter().all(|row| row == &[""]));
}

#[test]
fn wireshark_shows_each_incident_in_a_single_pass_with_a_link_to_its_beginning() {
    let tshark = Tshark::new();
    for name in [
        "fragments-dropped",
        "nat",
        "new-key",
        "no-route",
        "node-down",
        "store-lost",
        "wrong-peer",
        "restart",
    ] {
        let capture = sample(&format!("incidents/{name}.pcap.gz"));
        let health = tool(&["health", "--json", &capture]).json();
        let causes: BTreeSet<_> = health.iter().filter_map(|it| it["cause"].as_str()).collect();
        let fields = ["loti.incident", "frame.number", "loti.incident.began_in"];
        let filter = r#"loti.incident && _ws.expert.message matches "^Incident""#;
        let once = tshark.fields(&capture, &["-Y", filter], &fields);
        assert_eq!(once.iter().map(|row| &row[0][..]).collect::<BTreeSet<_>>(), causes, "{name}");
        let twice = tshark.fields(&capture, &["-2", "-Y", filter], &fields);
        assert!(
            once.iter().all(|row| twice.contains(row) && twice.iter().any(|it| it[1] == row[2])),
            "{name}"
        );
        let lost = tshark.fields(
            &capture,
            &["-2", "-Y", "loti.incident && loti.discovery.cause"],
            &["loti.discovery"],
        );
        let expected = tool(&["trace", "--json", &capture])
            .json()
            .into_iter()
            .filter(|it| it["incident"].is_object());
        assert_eq!(
            lost.concat().into_iter().collect::<BTreeSet<_>>(),
            expected.map(|it| it["discovery"].to_string()).collect(),
            "{name}"
        );
    }
}

#[test]
fn wiresharks_links_between_hops_and_resends_are_those_of_trace() {
    let (tshark, capture) = (Tshark::new(), sample("gallery/lossy.pcapng"));
    let fields = [
        "frame.number",
        "loti.previous_hop_in",
        "loti.next_hop_in",
        "loti.resend_of",
        "loti.discovery.time",
        "loti.discovery.stopped_in",
        "loti.discovery",
    ];
    let rows = tshark.fields(&capture, &["-2"], &fields);
    let row = |frame: &Value| &rows[frame.as_u64().unwrap() as usize - 1];
    let (mut resends, mut slow) = (0, BTreeSet::new());
    for query in tool(&["trace", "--json", &capture]).json() {
        let (hops, number) = (query["hops"].as_array().unwrap(), query["discovery"].to_string());
        let first = row(&hops[0]["request"]["frame"]);
        assert_eq!((!first[4].is_empty()).then(|| seconds(&first[4])), query["latency"].as_f64());
        slow.extend(query["latency"].as_f64().filter(|it| *it > 0.1).map(|_| number.clone()));
        let last = &rows.iter().rfind(|row| row[6] == number).unwrap()[0];
        assert_eq!(first[5], if query["outcome"] == "unanswered" { last } else { "" });
        for hop in hops.iter().filter(|hop| hop["request"].is_object()) {
            let own = row(&hop["request"]["frame"]);
            assert_eq!(
                hop["request"]["resends"],
                rows.iter().filter(|row| row[3] == own[0]).count()
            );
            resends += hop["request"]["resends"].as_u64().unwrap();
            assert_eq!(own[1].is_empty(), hop["depth"] == 1);
        }
    }
    assert!(resends > 0 && !slow.is_empty());
    for row in rows.iter().filter(|row| !row[2].is_empty()) {
        assert_eq!(rows[row[2].parse::<usize>().unwrap() - 1][1], row[0]);
    }
    let in_one_pass =
        tshark.fields(&capture, &["-Y", "loti.discovery.time > 0.1"], &["loti.discovery"]);
    assert!(slow.is_subset(&in_one_pass.concat().into_iter().collect()));
    let back = tshark.fields(
        &sample("line-fragmented.pcapng"),
        &["-2", "-Y", "loti.discovery == 1"],
        &fields[..3],
    );
    let expected = [
        ["160", "", "161"],
        ["161", "160", "162"],
        ["162", "161", ""],
        ["163", "", "165"],
        ["165", "163", "167"],
        ["167", "165", ""],
    ];
    assert_eq!(back, expected);
}

#[test]
fn wireshark_follows_each_branch_of_a_flood_and_calls_none_a_resend() {
    let (tshark, capture) = (Tshark::new(), sample("gallery/flood.pcapng"));
    assert!(tshark.fields(&capture, &["-Y", "loti.resend_of"], &["frame.number"]).is_empty());
    let rows = tshark.fields(&capture, &[], &["loti.previous_hop_in", "loti.clock.hash"]);
    let relayed: Vec<_> =
        rows.iter().filter(|row| !row[0].is_empty() && !row[1].is_empty()).collect();
    assert!(relayed.len() > 30);
    for row in relayed {
        assert!(row[1].contains(&rows[row[0].parse::<usize>().unwrap() - 1][1]), "{}", row[0]);
    }
}

#[test]
fn wireshark_links_ticks_to_their_predecessors_and_echoes() {
    let (tshark, capture) = (Tshark::new(), sample("pair-signed.pcap"));
    let fields = [
        "frame.time_relative",
        "loti.sender",
        "loti.chain",
        "loti.last_hash",
        "loti.neighbor_hash",
        "loti.tick_interval",
        "loti.echoes",
    ];
    let rows = tshark.fields(&capture, &["-2"], &fields);
    assert_eq!(rows, tshark.fields(&capture, &[], &fields));
    for (index, row) in rows.iter().enumerate().filter(|(_, row)| !row[2].is_empty()) {
        let before = rows[..index].iter().rfind(|it| it[1..3] == row[1..3]);
        assert_eq!(before.is_none(), row[5].is_empty());
        assert!(
            before.is_none_or(
                |it| (seconds(&row[0]) - seconds(&it[0]) - seconds(&row[5])).abs() < 1e-6
            )
        );
        let echoed = rows[..index].iter().position(|it| !row[4].is_empty() && it[3] == row[4]);
        assert_eq!(row[6], echoed.map_or(String::new(), |it| (it + 1).to_string()));
    }
    tool(&["decode", "-V", &capture])
        .prints("[Gives back the hash of frame: ")
        .prints("[Outcome: answered]");
}

#[test]
fn wireshark_puts_a_finding_on_its_field_and_says_what_was_altered() {
    let (tshark, sound) = (Tshark::new(), case(3));
    let mut altered = sound.clone();
    altered[89] ^= 1;
    let capture = tshark.home.file("altered.pcap", pcap(101, &[packet(&sound), packet(&altered)]));
    let fields = [
        "loti.hash.status",
        "loti.signature.status",
        "loti.link.status",
        "loti.altered_from",
        "loti.hash.calculated",
        "loti.lower.time",
    ];
    let rows = tshark.fields(&capture, &["-Y", "frame.number == 2"], &fields);
    assert!(
        rows[0][0].starts_with("bad,good")
            && !rows[0][1].contains("bad")
            && rows[0][2].starts_with("good,unchecked,")
    );
    let message = tool(&["verify", &capture]).prints("Its content changed after frame 1").out;
    assert!(
        rows[0][3] == "1"
            && message.contains(&format!("expected {},", rows[0][4]))
            && !rows[0][5].is_empty()
    );
    let pdml = tshark.read(&capture, &["-T", "pdml", "-Y", "frame.number == 2"]).out;
    let lines: Vec<_> = pdml
        .lines()
        .map(str::trim)
        .skip_while(|it| !it.starts_with("<proto name=\"loti\""))
        .collect();
    let hash =
        lines.iter().position(|it| it.starts_with("<field name=\"loti.event.hash\"")).unwrap();
    assert!(lines[hash + 2].starts_with("<field name=\"_ws.expert\""), "{}", lines[hash + 2]);
    assert!(lines.iter().all(|it| !it.starts_with("<field name=\"\"")), "every line is a field");
    let column = r#"gui.column.format:"When","%Cus:loti.clock.timestamp:1:R""#;
    tshark.read(&capture, &["-o", column]).prints(" UTC\n");
}

#[test]
fn wiresharks_statistics_and_graph_count_as_trace_does_and_use_names() {
    let (tshark, capture) = (Tshark::new(), sample("incidents/node-down.pcap.gz"));
    let name = r#"uat:loti_nodes:"a3d007da96eade20f5bdecb38bfade2f","Carol""#;
    let tree = tshark
        .read(&capture, &["-2", "-q", "-z", "loti,tree", "-o", name])
        .prints("node-down at Carol")
        .out;
    let count = |label: &str| {
        tree.lines()
            .find_map(|it| it.trim().strip_prefix(label)?.split_whitespace().next())
            .unwrap()
    };
    assert_eq!(["Queries by outcome", "answered", "stopped-gossiping"].map(count), ["8", "2", "6"]);
    tshark
        .read(&capture, &["-2", "-V", "-o", name, "-Y", "loti.expert.unanswered"])
        .prints("2f (Carol) (10.77.0.3");
    let graphs = fs::read_to_string(root().join("loti-tool/profile/io_graphs")).unwrap();
    let filters =
        graphs.lines().map(|line| line.split("\",\"").nth(2).unwrap().replace("\\x22", "\""));
    let counts: Vec<_> = filters
        .map(|it| tshark.fields(&capture, &["-2", "-Y", &it], &["frame.number"]).len())
        .collect();
    assert_eq!(counts, [8, 6, 0]);
}
