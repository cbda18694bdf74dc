//! `craft`, and `decode -w`.

use std::fs;

use ed25519_dalek::{Signature, SigningKey, Verifier};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::frames::*;
use crate::support::tshark::Tshark;
use crate::support::*;

/// Each fault, with the verdict that goes with it.
pub const FAULTS: [(&str, &str); 20] = [
    ("truncated", "malformed"),
    ("unknown-type", "malformed"),
    ("empty-bound", "invalid"),
    ("wrong-endpoint", "invalid"),
    ("hash-mismatch", "invalid"),
    ("broken-link", "invalid"),
    ("inverted-interval", "invalid"),
    ("bad-signature", "invalid"),
    ("wrong-signer", "invalid"),
    ("missing-signature", "invalid"),
    ("unknown-key", "unverified"),
    ("ambiguous-content", "unverified"),
    ("ambiguous-kind", "unverified"),
    ("backward-clock", "unverified"),
    ("short-signature", "valid"),
    ("trailing-bytes", "valid"),
    ("hash-length", "valid"),
    ("inverted-range", "valid"),
    ("out-of-range", "valid"),
    ("bad-path", "valid"),
];

fn crafted(args: &[&str]) -> Value {
    let hex = tool(&[&["craft"], args].concat()).exits(0).out;
    tool_with(&["decode", "--json", "-"], hex).exits(0).json().remove(0)
}

fn rebuilt(json: impl ToString, options: &[&str]) -> Ran {
    tool_with(&[&["craft", "--from-json", "-"], options].concat(), json.to_string())
}

fn redecoded(json: impl ToString, options: &[&str]) -> Value {
    rebuilt(json, &[options, &["--format", "json"]].concat()).exits(0).json().remove(0)
}

#[test]
fn each_type_is_sound_by_default_and_a_seed_repeats_it() {
    for kind in ["notification", "request", "response"] {
        let line = crafted(&[kind]);
        assert_eq!(
            (&line["loti"]["type"], &line["verdict"], codes(&line)),
            (&json!(kind), &json!("valid"), vec![])
        );
        let seeded = |seed| tool(&["craft", kind, "--seed", seed, "--format", "pcap"]).bytes;
        assert_eq!(seeded("1"), seeded("1"));
        assert_ne!(seeded("1"), seeded("2"));
    }
}

#[test]
fn fields_land_where_the_protocol_puts_them() {
    let (id, hash) = (|number: u8| format!("{number:032x}"), "ab".repeat(32));
    let notification = tool(&[
        "craft",
        "notification",
        "--sender",
        "7",
        "--chain",
        "3",
        "--last-hash",
        &hash,
        "--neighbor-hash",
        "",
    ]);
    assert_eq!(notification.out, format!("00{}000000000000000300000020{hash}00000000\n", id(7)));
    let request = tool(&[
        "craft",
        "request",
        "--path",
        "1,2",
        "--event",
        &format!("3:{hash}"),
        "--lo",
        "-1",
        "--hi",
        "1970-01-01T00:00:01Z",
        "--hop-limit",
        "9",
    ]);
    let tail =
        format!("ffffffffffffffff000000003b9aca00000000000000000900000002{}{}", id(1), id(2));
    assert_eq!(request.out, format!("01{}{}{}00000020{hash}{tail}\n", id(2), id(1), id(3)));
}

#[test]
fn a_response_is_a_real_chain() {
    let scratch = Scratch::new();
    let (key, public) =
        (scratch.file("key", [5; 32]), SigningKey::from_bytes(&[5; 32]).verifying_key());
    let line = crafted(&[
        "response",
        "--hops",
        "3",
        "--content",
        "hi",
        "--lower",
        "100",
        "--upper",
        "600",
        "--key",
        &key,
    ]);
    let sender = hex::encode(&Sha256::digest(public.as_bytes())[..16]);
    assert_eq!(
        line["bounds"],
        json!({"reference": sender, "lower": "100", "upper": "600", "proven": true})
    );
    assert_eq!(
        (&line["loti"]["event"]["data"], line["loti"]["lower"].as_array().unwrap().len()),
        (&json!("6869"), 3)
    );
    let bytes = |key: &str| hex::decode(line["loti"]["upper"][2][key].as_str().unwrap()).unwrap();
    public
        .verify(&bytes("hash"), &Signature::from_slice(&bytes("signature")[..64]).unwrap())
        .unwrap();

    assert_eq!(
        crafted(&["response", "--unsigned", "--sender", "2", "--creator", "1"])["verdict"],
        "unverified"
    );
    let short = tool(&["craft", "response", "--short-signatures", "--key", &key]).out;
    tool_with(&["verify", "-"], &short).exits(3);
    tool_with(&["verify", "-", "--pubkey", &hex::encode(public.as_bytes())], &short).exits(0);
    tool(&["craft", "response", "--sender", "2"]).exits(2).tells("no key to sign as");
}

#[test]
fn verify_and_tshark_raise_each_fault_and_no_other() {
    let tshark = Tshark::new();
    let mut lines = String::new();
    for (seed, (fault, verdict)) in FAULTS.iter().enumerate() {
        let line = crafted(&["--fault", fault, "--seed", &seed.to_string()]);
        assert_eq!((codes(&line), &line["verdict"]), (vec![*fault], &json!(verdict)));
        let verified = tool_with(&["verify", "--json", "-"], line.to_string());
        assert_eq!(verified.json()[0]["code"], *fault);
        lines += &format!("{line}\n");
        if !["inverted-range", "bad-path"].contains(fault) {
            let mut found = crafted(&["response", "--hops", "3", "--fault", fault]);
            found["findings"]
                .as_array_mut()
                .unwrap()
                .dedup_by_key(|finding| finding["code"].clone());
            let leaves_doubt = ["hash-length", "out-of-range"].contains(fault);
            let doubt = leaves_doubt.then_some("ambiguous-kind");
            assert_eq!(codes(&found), [*fault].into_iter().chain(doubt).collect::<Vec<_>>());
        }
    }
    let capture = tshark.home.path("faults.pcapng");
    rebuilt(lines, &["-o", &capture]).exits(0).tells("--port 7000");
    let pdml = tshark.read(&capture, &["-d", "udp.port==7000,loti", "-T", "pdml"]).out;
    assert_eq!(pdml.matches("<packet>").count(), FAULTS.len());
    for (packet, (fault, _)) in pdml.split("<packet>").skip(1).zip(FAULTS) {
        let raised: Vec<_> = packet
            .split("name=\"loti.expert.")
            .skip(1)
            .filter(|rest| !rest.lines().next().unwrap().contains("Incident at"))
            .map(|rest| rest.split('"').next().unwrap())
            .collect();
        assert_eq!(raised, [fault.replace('-', "_")]);
    }
    tool(&["craft", "notification", "--fault", "broken-link"]).exits(2).tells("only a response");
    tool(&["craft", "response", "--unsigned", "--fault", "bad-signature"])
        .exits(2)
        .tells("unsigned");
}

#[test]
fn the_round_trip_is_byte_exact_on_every_capture() {
    let tshark = Tshark::new();
    for capture in all_captures() {
        let payloads = tshark.fields(&capture, &["-Y", "loti"], &["udp.payload"]).concat();
        let json = tool(&["decode", "--json", &capture]).exits(0).out;
        let whole: String = json
            .lines()
            .filter(|line| line.contains("\"loti\":") && !line.contains("\"incomplete\""))
            .flat_map(|line| [line, "\n"])
            .collect();
        if !payloads.is_empty() {
            assert_eq!(
                rebuilt(whole, &[]).exits(0).out.lines().collect::<Vec<_>>(),
                payloads,
                "{capture}"
            );
        }
    }
    let proof = tool(&["decode", "--json", &sample("order.loti")]).out;
    assert_eq!(rebuilt(proof, &["--format", "raw"]).bytes, fs::read(sample("order.loti")).unwrap());
}

#[test]
fn an_edit_is_never_lost_behind_raw() {
    let mut line = crafted(&["--fault", "trailing-bytes"]);
    line["loti"]["chain"] = 5.into();
    rebuilt(&line, &[]).exits(2).tells("line 1: .raw: \"raw\" and the fields disagree");
    let mut malformed = crafted(&["--fault", "truncated"]);
    malformed["loti"] = json!({"chain": 5});
    rebuilt(malformed, &[]).exits(2).tells(".loti");
}

#[test]
fn given_hashes_stay_and_the_rest_are_computed() {
    let sound = crafted(&["response", "--hops", "2"]);
    let mut forged = sound.clone();
    forged["loti"]["lower"][0]["timestamp"] = "2001-01-01T00:00:00Z".into();
    assert_eq!(codes(&redecoded(&forged, &[])), ["hash-mismatch"]);
    let rehashed = redecoded(&forged, &["--rehash"]);
    assert_eq!(
        (&rehashed["verdict"], &rehashed["bounds"]["lower"]),
        (&json!("valid"), &json!("978307200000000000"))
    );

    let mut bare = sound["loti"].clone();
    for key in ["hash", "signature", "references"] {
        bare["event"].as_object_mut().unwrap().remove(key);
    }
    assert_eq!(redecoded(&bare, &[])["loti"], sound["loti"]);
    tool_with(&["verify", "-"], bare.to_string())
        .exits(2)
        .tells(".event: the key \"hash\" is missing");

    // Without the nodes' keys, the links can be mended and the signatures cannot.
    let mut real = tool(&["decode", "--json", "--hex", &hex::encode(case(3))]).json().remove(0);
    real["loti"]["upper"][1]["timestamp"] = 5.into();
    let ran = rebuilt(real, &["--rehash", "--format", "json"])
        .tells(".loti.upper[1] and 1 more: the old signature stays");
    assert_eq!(codes(&ran.json()[0]), ["bad-signature", "bad-signature"]);
}

#[test]
fn json_works_as_people_type_it() {
    let hash = "ab".repeat(32);
    let clean = tool(&[
        "craft",
        "request",
        "--sender",
        "7",
        "--event",
        &format!("9:{hash}"),
        "--lo",
        "1798200000000000001",
        "--hop-limit",
        "4",
    ])
    .out;
    let typed = format!(
        "\u{feff}[\r\n  {{\r\n    \"type\": \"Request\", \"sender\": 7, \"hop_limit\": \"4\",\r\n    \"event\": {{\"creator\": \"0x9\", \"hash\": \"0x{}\"}},\r\n    \"range\": {{\"lo\": 1798200000000000001}}\r\n  }},\r\n{{\"loti\": {{\"type\": 1, \"sender\": \"7\", \"hop_limit\": 4, \"event\": {{\"creator\": 9, \"hash\": \"{hash}\"}}, \"range\": {{\"lo\": \"2026-12-25T13:00:00.000000001+01:00\"}}}}}}\r\n]",
        hash.to_uppercase(),
    );
    assert_eq!(rebuilt(&typed, &[]).exits(0).out, clean.repeat(2));
    for (from, to, message) in [
        ("\"hop_limit\": \"4\"", "\"hop_limt\": 4", "line 3: .hop_limt: unknown key"),
        (
            "\"hop_limit\": \"4\"",
            "\"hop_limit\": -4",
            "line 3: .hop_limit: expected a whole number",
        ),
        ("\"hop_limit\": \"4\"", "\"sender\": 8", "line 3: .sender: this key is given twice"),
        ("\"sender\": 7", "\"sendr\": 7", "expected one of type, sender, originator, event, "),
        (
            "\"creator\": \"0x9\"",
            "\"by\": 9",
            ".event.by: unknown key; expected one of creator, hash",
        ),
        ("0xAB", "0xZB", "line 4: .event.hash: 'Z' is not a hex digit"),
        ("1798200000000000001", "1.7982e18", "line 5: .range.lo: a time is whole nanoseconds"),
        ("\"0x9\",", "\"0x9\"", "line 4, column 32: not valid JSON"),
    ] {
        rebuilt(typed.replacen(from, to, 1), &[]).exits(2).tells(message);
    }
    rebuilt(format!("{{\"loti\": {}", "[".repeat(100_000)), &[]).exits(2).tells("nested deeper");
    rebuilt(format!("{{\"raw\": \"{}", "0".repeat(5 << 20)), &[])
        .exits(2)
        .tells("longer than the limit");
}

#[test]
fn tshark_finds_good_checksums_and_the_right_times() {
    let tshark = Tshark::new();
    let checking = ["-o", "ip.check_checksum:true", "-o", "udp.check_checksum:true", "-Y", "loti"];
    let fields =
        ["frame.number", "frame.time_epoch", "udp.checksum.status", "udp.srcport", "loti.verdict"];
    let largest = tshark.home.file("content", vec![b'x'; 64_700]);
    for (file, src, mtu, content, frames) in [
        ("a.pcap", "10.1.1.1:9", "65535", &largest[..], "1"),
        ("b.pcapng", "10.1.1.1:9", "1500", &largest, "45"),
        ("c.pcap", "[fd00::1]:9", "1280", &largest, "54"),
        ("d.pcapng", "[fd00::1]:9", "1280", "/dev/null", "1"),
    ] {
        let path = tshark.home.path(file);
        let time = "2026-12-25T12:00:00.123456789Z";
        tool(&[
            "craft",
            "response",
            "--content-file",
            content,
            "--src",
            src,
            "--mtu",
            mtu,
            "--time",
            time,
            "-o",
            &path,
        ])
        .exits(0);
        assert_eq!(
            tshark.fields(&path, &checking, &fields),
            [[frames, "1798200000.123456789", "1", "9", "valid"]]
        );
        assert_eq!(
            tshark
                .read(&path, &["-o", "ip.check_checksum:true", "-Y", "ip.checksum.status != 1"])
                .out,
            ""
        );
        assert_eq!(fs::read(&path).unwrap()[0] == 0x0a, file.ends_with("ng"));
    }
}

#[test]
fn decode_saves_a_selection() {
    let scratch = Scratch::new();
    let (source, saved) = (sample("line-fragmented.pcapng"), scratch.path("saved.pcap"));
    assert_eq!(tool(&["decode", &source, "--type", "response", "-w", &saved]).exits(0).out, "");
    let (before, after) = (
        tool(&["decode", "--json", "--type", "response", &source]).json(),
        tool(&["decode", "--json", &saved]).json(),
    );
    for key in ["loti", "time", "src", "dst", "verdict"] {
        assert_eq!(column(&after, key), column(&before, key));
    }
}

#[test]
fn output_never_destroys_input_or_a_terminal() {
    let scratch = Scratch::new();
    let (content, link) =
        (tool(&["craft", "request", "--format", "json"]).out, scratch.path("link"));
    let input = scratch.file("in.json", &content);
    fs::hard_link(&input, &link).unwrap();
    tool(&["craft", "--from-json", &input, "-o", &link]).exits(2).tells("also an input");
    tool(&["decode", &input, "-w", &input]).exits(2).tells("also an input");
    tool(&["decode", "missing", "-w", &input]).exits(2);
    rebuilt("{\"bad\": 1}", &["-o", &input]).exits(2);
    assert_eq!(fs::read_to_string(&input).unwrap(), content);
    let on_terminal =
        format!("{} craft request --format raw; echo status $?", BUILT.join("loti-tool").display());
    program("script", &["-qc", &on_terminal, "/dev/null"])
        .prints("garble the terminal")
        .prints("status 2");
}
