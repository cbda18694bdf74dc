//! `cut`, held against tshark's reading of the input and of the result.

use serde_json::{Value, json};

use crate::support::frames::*;
use crate::support::*;

/// A line for each frame, from a tshark without the plugin.
fn shark(capture: &str, filter: &str, fields: &[&str]) -> Vec<String> {
    let mut args = vec!["-n", "-o", "frame.generate_md5_hash:true", "-o", "ip.defragment:false"];
    args.extend(["-r", capture, "-Y", filter, "-T", "fields"]);
    args.extend(fields.iter().flat_map(|field| ["-e", field]));
    program("tshark", &args).out.lines().map(String::from).collect()
}

const ORIGINAL: &[&str] = &["frame.time_epoch", "frame.encap_type", "frame.len", "frame.md5_hash"];

fn endings(capture: &str) -> Vec<Value> {
    let ending = |it: &Value| {
        json!([it["event"], it["outcome"], it["stopped"]["cause"], it["stopped"]["node"]])
    };
    tool(&["trace", "--json", capture]).exits(0).json().iter().map(ending).collect()
}

#[test]
fn the_cut_of_one_discovery_ends_as_that_discovery_did() {
    let scratch = Scratch::new();
    let (cut, mut causes) = (scratch.path("cut.pcapng"), Vec::new());
    let incidents = ["node-down", "no-route", "fragments-dropped", "wrong-peer", "store-lost"];
    let incidents = incidents.map(|name| format!("incidents/{name}.pcap.gz"));
    let others = [
        "line-fragmented.pcapng",
        "gallery/flood.pcapng",
        "gallery/lossy.pcapng",
        "gallery/tampered.pcapng",
    ];
    for capture in incidents.iter().map(String::as_str).chain(others).map(sample) {
        for (number, ending) in (1..).zip(endings(&capture)).take(12) {
            let ran =
                tool(&["cut", &capture, "--discovery", &number.to_string(), "-o", &cut]).exits(0);
            assert_eq!(
                endings(&cut),
                std::slice::from_ref(&ending),
                "{capture} {number}: {}",
                ran.err
            );
            causes.push(ending[2].clone());
        }
    }
    for cause in ["stopped-gossiping", "not-forwarded", "icmp-error", "silent-creator"] {
        assert!(causes.contains(&cause.into()), "{cause}");
    }
}

#[test]
fn frames_keep_their_bytes_times_fragments_and_errors() {
    let (scratch, capture) = (Scratch::new(), sample("line-fragmented.pcapng"));
    let all = shark(&capture, "frame", ORIGINAL);
    for name in ["cut.pcap", "cut.pcapng"] {
        let cut = scratch.path(name);
        tool(&["cut", &capture, "--type", "response", "-o", &cut]).exits(0).tells("only a part of");
        assert!(shark(&cut, "frame", ORIGINAL).iter().all(|frame| all.contains(frame)));
        let fragments = "ip.flags.mf == 1 || ip.frag_offset > 0";
        assert_eq!(shark(&cut, fragments, ORIGINAL), shark(&capture, fragments, ORIGINAL));
        assert!(
            column(&tool(&["decode", "--json", &cut]).json(), "loti")
                .iter()
                .all(|it| it["type"] == "response")
        );
    }
    let cut = scratch.path("requests.pcap");
    tool(&["cut", &capture, "--type", "request", "-o", &cut]).exits(0);
    let about_requests = shark(&capture, "icmp && udp.payload[0] == 1", ORIGINAL);
    assert!(!about_requests.is_empty());
    assert_eq!(shark(&cut, "icmp && udp.payload[0] == 1", ORIGINAL), about_requests);
    let (cooked, cut) = (sample("line-unsigned-any.pcap"), scratch.path("cooked.pcap"));
    tool(&["cut", &cooked, "--frames", "3-5", "-o", &cut]).exits(0);
    assert_eq!(shark(&cut, "frame", ORIGINAL), shark(&cooked, "frame", ORIGINAL)[2..5]);
}

#[test]
fn without_selectors_it_only_adds_comments() {
    let scratch = Scratch::new();
    let [noted, once, twice] =
        ["noted", "once", "twice"].map(|it| scratch.path(&format!("{it}.pcapng")));
    program("mergecap", &["-a", "-w", &once, &sample("look-alikes.pcap"), &sample("faults.pcap")]);
    program("editcap", &["-a", "1:mine", "-a", "2:LOTI verdict: forged", &once, &noted]);
    tool(&["cut", &noted, "-o", &once]).exits(0);
    tool_with(&["cut", "-", "-o", &twice], std::fs::read(&once).unwrap()).exits(0);
    assert_eq!(shark(&twice, "frame", ORIGINAL), shark(&noted, "frame", ORIGINAL));
    let comments = shark(&twice, "frame.comment", &["frame.number", "frame.comment"]);
    assert_eq!(comments[0], "1\tmine");
    let findings = tool(&["verify", "--json", &noted]).json();
    let findings: Vec<_> = findings.iter().filter(|it| it["code"].is_string()).collect();
    assert!(
        findings.len() > 20
            && comments
                .iter()
                .all(|it| it.matches("LOTI verdict").count() <= 1 && !it.contains("forged"))
    );
    for finding in findings {
        let comment =
            comments.iter().find(|it| it.starts_with(&format!("{}\t", finding["frame"]))).unwrap();
        assert!(comment.contains(finding["message"].as_str().unwrap()), "{comment}");
    }
    tool(&["cut", &sample("incidents/node-down.pcap.gz"), "--discovery", "5", "-o", &once])
        .exits(0);
    assert!(
        shark(&once, "frame.comment", &["frame.comment"])
            .concat()
            .contains("valid [node-down, unanswered]")
    );
}

#[test]
fn the_captures_of_two_hosts_become_one_in_which_each_query_counts_once() {
    let (scratch, all) = (Scratch::new(), sample("incidents/node-down.pcap.gz"));
    let [a, b, cut] = ["a", "b", "cut"].map(|name| scratch.path(name));
    for (host, file) in [("10.77.0.1", &a), ("10.77.0.2", &b)] {
        program("tshark", &["-r", &all, "-Y", &format!("ip.addr == {host}"), "-w", file]);
    }
    assert!(!tool(&["cut", &a, &b, "-o", &cut]).exits(0).err.contains("warning"));
    let times = shark(&cut, "frame", &["frame.time_epoch"]);
    assert!(
        times.is_sorted()
            && times.len()
                == [a, b].iter().map(|it| shark(it, "frame", ORIGINAL).len()).sum::<usize>()
    );
    tool(&["stats", &cut]).prints("8 queries: 2 answered, 6 unanswered");
}

#[test]
fn what_a_cut_loses_is_named() {
    let cut = Scratch::new();
    tool(&["cut", &sample("faults.pcap"), "--frames", "23", "-o", &cut.path("cut")])
        .exits(0)
        .tells("does not keep the finding `content-conflict`, which is in frame 23");
}

#[test]
fn what_cannot_be_cut_is_refused_and_no_file_is_lost() {
    let scratch = Scratch::new();
    let (capture, cut) = (sample("pair-signed.pcap"), scratch.file("cut.pcap", "old"));
    tool(&["cut", &sample("bounds.loti"), "-o", &cut]).exits(2).tells("not a capture");
    tool(&["cut", &capture, "--redact", "-o", &cut]).exits(2).tells("--anonymise");
    tool(&["cut", &capture, &sample("line-unsigned-any.pcap"), "-o", &cut])
        .exits(2)
        .tells("one link type");
    tool(&["cut", &capture, "--discovery", "999", "-o", &cut])
        .exits(2)
        .tells("no file was written");
    let short = scratch.file("short", &std::fs::read(&capture).unwrap()[..1000]);
    tool(&["cut", &short, "-o", &cut]).exits(2).tells("cut short");
    tool(&["cut", &short, "-o", &short]).exits(2).tells("also an input");
    assert_eq!(std::fs::read(&cut).unwrap(), b"old");
}

#[test]
fn receivers_discoveries_and_addresses_select() {
    let capture = sample("line-fragmented.pcapng");
    let all = tool(&["decode", "--json", &capture]).json();
    let those = |test: &dyn Fn(&Value) -> bool| {
        all.iter().filter(|it| test(it)).cloned().collect::<Vec<_>>()
    };
    let selected = |options: &[&str]| {
        tool(&[&["decode", "--json", &capture], options].concat()).exits(0).json()
    };
    // The very first datagram goes to a node that has not yet spoken.
    let address = all[0]["dst"].as_str().unwrap();
    let (host, node) = (
        address.split(':').next().unwrap(),
        those(&|it| it["src"] == address)[0]["loti"]["sender"].clone(),
    );
    for who in [address, host, &node.as_str().unwrap()[..8]] {
        assert_eq!(selected(&["--receiver", who]), those(&|it| it["dst"] == address), "{who}");
        assert_eq!(selected(&["--sender", who]), those(&|it| it["src"] == address), "{who}");
    }
    let is_about = |it: &Value| {
        it["dst"] == address || it["loti"].to_string().contains(node.as_str().unwrap())
    };
    assert_eq!(selected(&["--node", host]), those(&is_about));
    assert_eq!(
        selected(&["--discovery", "2,3"]),
        those(&|it| it["discovery"] == 2 || it["discovery"] == 3)
    );
    assert_eq!(
        column(&tool(&["trace", "--json", &capture, "--discovery", "3"]).json(), "discovery"),
        [3]
    );
    tool(&["decode", &capture, "--node", "10.0.0.256"]).exits(2).tells("IP address");
    let down = sample("incidents/node-down.pcap.gz");
    tool(&["health", &down, "--node", "10.77.0.3"]).exits(1).prints("node-down");
    assert!(!tool(&["health", &down, "--node", "10.77.0.1:7000"]).out.contains("node-down"));
}

#[test]
fn no_message_quotes_what_may_be_content() {
    let scratch = Scratch::new();
    let page = tool(&["report", &sample("faults.pcap"), "--redact", "-o", "-"]).out;
    assert!(page.contains("ambiguous-content") && !page.contains(&hex::encode("ods arrive undam")));
    let secret = "TOPSECRETTOPSECRETTOPSECRET";
    let sound = tool(&["craft", "response", "--seed", "1", "--content", secret]).exits(0).out;
    let sound = hex::decode(sound.trim()).unwrap();
    // The lengths of the event's hash and of its content.
    for (at, length) in [(52, 40), (52, 48), (88, 1), (88, 9), (0, 1)] {
        let mut damaged = sound.clone();
        damaged[at] = length;
        let capture = scratch.file("damaged", pcap(101, &[packet(&sound), packet(&damaged)]));
        let out = tool(&["decode", "-V", "--redact", &capture]).out;
        for piece in
            secret.as_bytes().as_chunks::<4>().0.iter().chain(secret.as_bytes()[1..].as_chunks().0)
        {
            for form in [hex::encode(piece), u32::from_be_bytes(*piece).to_string()] {
                assert!(out.contains("malformed") && !out.contains(&form), "{form} in {out}");
            }
        }
    }
}
