//! `decode`, against the reference implementation's own reading.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::frames::*;
use crate::support::*;

#[test]
fn gives_the_references_frames_fields_and_verdicts() {
    for capture in RECORDED {
        let (ran, expected) =
            (tool(&["decode", "--json", &sample(capture)]).exits(0), expected(capture));
        let lines = ran.json();
        assert_eq!(column(&lines, "frame"), column(&expected, "frame"), "{capture}");
        assert_eq!(ran.err, "", "{capture}");
        for (line, expected) in lines.iter().zip(&expected) {
            assert_eq!(line["verdict"], expected["verdict"], "{capture} {}", line["frame"]);
            if let Some(fields) = expected.get("loti") {
                assert_eq!(&line["loti"], fields, "{capture}");
            }
            if let Some(finding) = expected["finding"].as_str() {
                assert!(codes(line).contains(&finding), "{expected}: {:?}", codes(line));
            }
        }
    }
}

#[test]
fn the_json_line_is_pinned() {
    let capture = pcap(RAW, &[packet(&[case(1), vec![7]].concat())]);
    let line =
        tool_with(&["decode", "--json", "--port", "7000", "-"], capture).exits(0).json().remove(0);
    let fields = json!({
        "type": "notification", "sender": "d120421216bfee813d946ef9ea8e6d41", "chain": 0,
        "last_hash": hex::encode(&case(1)[29..61]), "neighbor_hash": hex::encode(&case(1)[65..]),
    });
    let message = "the end at offset 97: expected nothing more, found 1 byte";
    assert_eq!(
        line,
        json!({
            "frame": 1, "time": "2026-12-25T12:00:00.000000000Z", "src": "10.0.0.1:7000", "dst": "10.0.0.2:7000",
            "loti": fields, "raw": hex::encode(case(1)) + "07", "verdict": "valid",
            "findings": [{"code": "trailing-bytes", "severity": "warning", "message": message, "offset": 97}],
        })
    );
}

#[test]
fn numbers_that_a_double_would_round_are_strings() {
    for (chain, expected) in
        [(1_u64 << 53, json!(1_u64 << 53)), ((1 << 53) + 1, json!("9007199254740993"))]
    {
        let mut payload = case(1);
        payload[17..25].copy_from_slice(&chain.to_be_bytes());
        let line = tool(&["decode", "--json", "--hex", &hex::encode(payload)]).json().remove(0);
        assert_eq!((&line["loti"]["chain"], &line["frame"]), (&expected, &Value::Null));
    }
}

#[test]
fn look_alikes_are_not_taken_unless_their_port_is_named() {
    let ran = tool(&["decode", &sample("look-alikes.pcap")])
        .exits(0)
        .tells("no LOTI datagram in 155 frames");
    assert_eq!(ran.out, "");
    tool(&["decode", "--port", "53", &sample("look-alikes.pcap")]).prints("malformed");
}

#[test]
fn a_damaged_datagram_counts_once_an_end_has_sent_a_sound_one() {
    let (sound, damaged) = (udp((9, 8), &case(1)), udp((8, 9), &case(24)));
    let frames = [
        ipv4((2, 1), 0, 0, &damaged),
        ipv4((1, 2), 0, 0, &sound),
        ipv4((2, 1), 0, 0, &damaged),
        ipv4((2, 3), 0, 0, &damaged),
    ];
    assert_eq!(
        column(&tool_with(&["decode", "--json", "-"], pcap(RAW, &frames)).json(), "frame"),
        [2, 3]
    );
}

#[test]
fn selectors_narrow_the_output() {
    let count = |selectors: &[&str]| {
        tool(&[&["decode", &sample("line-fragmented.pcapng")], selectors].concat())
            .exits(0)
            .out
            .lines()
            .count()
    };
    let expected = expected("line-fragmented.pcapng");
    let having = |test: &dyn Fn(&Value) -> bool| expected.iter().filter(|line| test(line)).count();
    let node = "178d77065c0fe7fb7e71c94c97bfb91f";
    assert_eq!(
        count(&["--type", "request,response"]),
        having(&|line| line["loti"]["type"] != "notification")
    );
    assert_eq!(count(&["--node", node]), having(&|line| line["loti"].to_string().contains(node)));
    assert_eq!(
        count(&["--node", "0x178D7"]),
        count(&["--name", &format!("{node}=far"), "--node", "far"])
    );
    assert_eq!(
        count(&["--event", "abababab"]),
        having(&|line| line["loti"]["event"]["hash"] == "ab".repeat(32))
    );
    assert_eq!(count(&["--frames", "160-165"]), 5);
    assert_eq!(count(&["--verdict", "invalid"]), 0);
    tool(&["decode", "--frames", "9-3", "-"]).exits(2).tells("ends before it starts");
    tool(&["decode", "--node", "nobody", "-"]).exits(2).tells("not an id");
}

#[test]
fn the_text_tells_the_story() {
    let tree = tool(&["decode", "-V", &sample("faults.pcap"), "--frames", "2,3,5"]).exits(0);
    tree.prints("seeks event 7c9c20bc by 178d7706, any time")
        .prints("\"three hops away\" proven in the 752.2 ms after 2026-12-25 17:13:36.145 UTC on b3c26663's clock")
        .prints("lower[1] ✗ hash  ✓ link  ✓ signature")
        .prints("error[hash-mismatch]: lower[1].hash at offset 680: expected ");
    let damaged = tool(&["decode", "-x", "--hex", &hex::encode(case(25))]);
    damaged
        .prints("   33 178d77065c0fe7fb7e71c94c97bfb91f")
        .prints("upper[1].hash at offset 1692: expected 32 bytes, found 23");
}

#[test]
fn content_cannot_drive_the_terminal() {
    let mut payload = case(3);
    payload[89..104].copy_from_slice("\x1b]0;x\x07\u{202e}\r\n%n\0!".as_bytes());
    let ran = tool(&["decode", "-V", "--hex", &hex::encode(payload)])
        .prints(r"\u{1b}]0;x\u{7}\u{202e}\r\n%n\0!");
    assert!(!ran.out.contains(['\x1b', '\x07', '\r', '\0', '\u{202e}']));
    assert!(
        tool(&["decode", "--color", "always", &sample("faults.pcap")])
            .out
            .contains("\x1b[32mvalid")
    );
}

#[test]
fn without_checks_no_chain_is_valid_or_invalid() {
    let lines =
        tool(&["decode", "--json", "--no-verify", "--frames", "1-4,24", &sample("faults.pcap")])
            .json();
    assert_eq!(
        column(&lines, "verdict"),
        ["valid", "valid", "unverified", "unverified", "malformed"]
    );
}

#[test]
fn its_own_output_reads_back_the_same() {
    for input in ["faults.pcap", "ipv6-vlan-reordered.pcap", "order.loti"] {
        let first = tool(&["decode", "--json", &sample(input)]);
        assert_eq!(tool_with(&["decode", "--json", "-"], &first.out).exits(0).out, first.out);
    }
}

#[test]
fn hex_reads_as_people_save_it() {
    let (first, second) = (hex::encode(case(1)), hex::encode(case(2)));
    let clean = tool_with(&["decode", "-"], format!("{first}\n{second}\n")).exits(0).out;
    let spaced: Vec<_> = case(2).iter().map(|byte| format!("{byte:02X}")).collect();
    let typed = format!("\u{feff}# two datagrams\r\n\r\n  0x{first}\r\n{}", spaced.join(":"));
    let utf16: Vec<u8> = typed.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for variant in [typed.as_bytes(), &utf16, format!("{first}\r{second}\r").as_bytes()] {
        assert_eq!(tool_with(&["decode", "-"], variant).exits(0).out, clean);
    }
    let bad = tool_with(&["decode", "-"], format!("{first}\n\n00zz\n"))
        .exits(2)
        .tells("line 3: 'z' is not a hex digit");
    assert_eq!(bad.out.lines().count(), 1);
}

#[test]
fn a_bad_input_is_named_and_the_rest_are_read() {
    let scratch = Scratch::new();
    let (empty, prose) = (scratch.file("empty", ""), scratch.file("prose", "Dear reader"));
    let ran = tool(&[
        "decode",
        "missing.pcap",
        &empty,
        &prose,
        &scratch.path(""),
        &sample("faults.pcap"),
    ])
    .exits(2);
    let ran = ran
        .tells("missing.pcap: No such file")
        .tells("empty: it is empty")
        .tells("prose: this is not a capture");
    assert_eq!(ran.tells("this is a folder").out.lines().count(), 35);
    let typed = scratch.file("typed", "0".repeat(193));
    tool(&["decode", &typed]).exits(2).tells("typed: line 1: an odd number of hex digits (193)");
    tool(&["health", "missing.pcap"]).exits(2).prints("but not everything could be read");
}

#[test]
fn several_captures_merge_by_time() {
    let scratch = Scratch::new();
    let at = |micros: &[u64]| {
        timed_pcap(RAW, &micros.iter().map(|time| (*time, packet(&case(1)))).collect::<Vec<_>>())
    };
    let (odd, even) = (scratch.file("odd", at(&[1, 3])), scratch.file("even", at(&[2, 4])));
    let lines = tool(&["decode", "--json", &even, &odd]).exits(0).json();
    assert_eq!(column(&lines, "input"), [&odd[..], &even, &odd, &even]);
    assert_eq!(column(&lines, "frame"), [1, 1, 2, 2]);
}

#[test]
fn a_live_pipe_prints_as_packets_arrive() {
    let mut decode = Running::start(&mut command(&["decode", "-"]));
    // A datagram whose other fragments never come must not hold up those behind it.
    let capture =
        pcap(RAW, &[packet(&case(1)), fragments(9, &case(3)).remove(0), packet(&case(2))]);
    let (first, rest) = capture.split_at(24 + 16 + packet(&case(1)).len() + 5);
    decode.feed(first);
    assert!(decode.line().contains("Notification"));
    decode.feed(rest);
    assert!(decode.line().contains("Request"));
    decode.signal("INT");
    decode.finish().exits(0).prints("incomplete");
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let mut child = command(&["decode", "-V", &sample("mesh-flood.pcap")])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
    let full = command(&["decode", &sample("faults.pcap")])
        .stdout(fs::File::create("/dev/full").unwrap())
        .output()
        .unwrap();
    assert_eq!(full.status.code(), Some(2));
}
