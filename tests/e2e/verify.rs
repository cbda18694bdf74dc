//! `verify`: its exit status, proof files and the auditor's question.

use std::fs;

use serde_json::{Value, json};

use crate::support::frames::*;
use crate::support::*;

const CLOCK: &str = "c67795e9ded4a5f7971d9a4d9200b1ae";
const FIRST: &str = "0ce39ebba03f96156c0bb16e3541b37d1348e334fb8f0fce4499831827aab12f";

fn finding_codes(ran: &Ran) -> Vec<Value> {
    column(&ran.json(), "code").into_iter().filter(|code| !code.is_null()).collect()
}

#[test]
fn the_status_says_what_was_found_and_what_went_unchecked() {
    for (input, status, waived) in [
        ("pair-signed.pcap", 0, 0),
        ("line-fragmented.pcapng", 0, 0),
        ("faults.pcap", 1, 1),
        ("look-alikes.pcap", 1, 1),
        ("line-unsigned-any.pcap", 3, 0),
        ("bounds.loti", 0, 0),
        ("chain.loti", 0, 0),
        ("order.loti", 0, 0),
        ("three-hops.loti", 0, 0),
        ("unsigned.loti", 3, 0),
    ] {
        tool(&["verify", &sample(input)]).exits(status);
        tool(&["verify", "--allow-unsigned", &sample(input)]).exits(waived);
    }
    // An unknown key and ambiguous content are doubts that nothing waives.
    for frame in [19, 23] {
        tool(&["verify", "--allow-unsigned", "--hex", &hex::encode(case(frame))]).exits(3);
    }
}

#[test]
fn the_summary_counts_each_verdict() {
    let summary = tool(&["verify", "--json", &sample("faults.pcap")]).summary();
    let verdicts = column(&expected("faults.pcap"), "verdict");
    for verdict in ["valid", "unverified", "invalid", "malformed", "incomplete"] {
        assert_eq!(summary[verdict], verdicts.iter().filter(|found| *found == verdict).count());
    }
    assert_eq!((&summary["frames"], &summary["datagrams"]), (&json!(35), &json!(35)));
}

#[test]
fn all_of_a_datagrams_faults_are_reported() {
    let mut payload = case(13);
    payload[90] ^= 1;
    payload.push(0);
    let ran = tool(&["verify", "--json", "--hex", &hex::encode(payload)]).exits(1);
    assert_eq!(finding_codes(&ran), ["hash-mismatch", "bad-signature", "trailing-bytes"]);
}

#[test]
fn short_signatures_are_checked_with_keys_from_earlier_frames_or_the_user() {
    let mut line =
        tool(&["decode", "--json", "--hex", &hex::encode(case(3))]).json().remove(0)["loti"].take();
    let (whole, mut keys) = (line.to_string(), Vec::new());
    let mut shorten = |record: &mut Value| {
        let signature = record["signature"].as_str().unwrap().to_string();
        record["signature"] = signature[..128].into();
        keys.push(signature[128..].to_string());
    };
    shorten(&mut line["event"]);
    for bound in ["lower", "upper"] {
        line[bound].as_array_mut().unwrap().iter_mut().for_each(&mut shorten);
    }
    let lines = tool_with(&["decode", "--json", "-"], format!("{line}\n{whole}\n{line}")).json();
    assert_eq!(column(&lines, "verdict"), ["unverified", "valid", "valid"]);
    tool_with(&["verify", "--pubkey", &keys.join(","), "-"], line.to_string()).exits(0);
    line["event"]["signature"] = "00".repeat(64).into();
    tool_with(&["verify", "--pubkey", &keys.join(","), "-"], line.to_string())
        .exits(1)
        .prints("bad-signature");
}

#[test]
fn a_proofs_bounds_are_the_ones_that_the_node_reported() {
    let run: Value =
        serde_json::from_slice(&fs::read(sample("expected/line-fragmented.run.json")).unwrap())
            .unwrap();
    let (query, line) = (
        &run["queries"][0],
        tool(&["decode", "--json", &sample("three-hops.loti")]).json().remove(0),
    );
    let expected = json!({"reference": query["originator"], "lower": query["lower"], "upper": query["upper"], "proven": true});
    assert_eq!(line["bounds"], expected);
}

#[test]
fn a_proof_fails_on_any_changed_byte_that_matters() {
    let proof = fs::read(sample("order.loti")).unwrap();
    let last = proof.len() - 1;
    for (at, code) in [
        (15, "unknown-type"),
        (16, "unknown-type"),
        (40, "wrong-signer"),
        (130, "hash-mismatch"),
        (last, "wrong-order"),
    ] {
        let mut changed = proof.clone();
        changed[at] ^= 0x55;
        assert_eq!(finding_codes(&tool_with(&["verify", "--json", "-"], changed).exits(1)), [code]);
    }
    tool_with(&["verify", "-"], &proof[..last]).exits(1).prints("order at offset 2993");
    tool(&["verify", &sample("order.loti")]).prints("\"first manuscript\" came before");
}

#[test]
fn the_auditors_question_is_answered() {
    let scratch = Scratch::new();
    let ask =
        |input: &str, question: &[&str]| tool(&[&["verify", &sample(input)], question].concat());
    let (content, other) = (scratch.file("content", "first manuscript"), "ab".repeat(16));
    ask("order.loti", &["--content", &content, "--reference", &other, "--reference", CLOCK])
        .exits(0)
        .prints("Proven: event 0ce39ebb");
    ask("order.loti", &["--expect-event", FIRST])
        .exits(3)
        .prints("--reference 23d65dd6a03cfe8851c16e3b3453ac45");
    ask("order.loti", &["--content", &content, "--reference", &other])
        .exits(1)
        .prints(&format!("expected the clock of {other}, found"))
        .prints(&format!("on the clock of {CLOCK}"));
    ask("order.loti", &["--expect-event", &"ab".repeat(32)]).exits(1).prints("not-proven");
    ask("order.loti", &["--content", &scratch.file("echoed", "first manuscript\n")])
        .exits(1)
        .prints("final line break");
    // The content and the event are both in the file, but not in one chain.
    let second = scratch.file("second", "második kézirat 第二");
    ask("order.loti", &["--content", &second, "--reference", CLOCK]).exits(0);
    ask("order.loti", &["--content", &second, "--expect-event", FIRST]).exits(1);
    // A response is on its sender's clock, not on the originator's.
    ask(
        "pair-signed.pcap",
        &["--expect-event", FIRST, "--reference", "23d65dd6a03cfe8851c16e3b3453ac45"],
    )
    .exits(0);
    ask("pair-signed.pcap", &["--expect-event", FIRST, "--reference", CLOCK]).exits(1);
    ask("unsigned.loti", &["--reference", "1"]).exits(1).prints("unsigned");
    ask("unsigned.loti", &["--reference", "1", "--allow-unsigned"]).exits(0);
    ask("order.loti", &["--content", "missing"]).exits(2).tells("--content: cannot read missing");
}

#[test]
fn recut_content_proves_nothing() {
    let scratch = Scratch::new();
    let recut = tool(&["decode", "--json", "--hex", &hex::encode(case(23))]).json().remove(0);
    let content = scratch
        .file("content", hex::decode(recut["loti"]["event"]["data"].as_str().unwrap()).unwrap());
    tool(&["verify", "--hex", &hex::encode(case(23)), "--content", &content])
        .exits(1)
        .prints("not-proven");

    // The other way: the salt and the first reference move into the content.
    let mut line =
        tool(&["decode", "--json", "--hex", &hex::encode(case(22))]).json().remove(0)["loti"]
            .take();
    let event = &mut line["event"];
    let reference = event["references"].as_array_mut().unwrap().remove(0);
    let [data, salt, creator, hash] =
        [&event["data"], &event["salt"], &reference["creator"], &reference["hash"]]
            .map(|part| part.as_str().unwrap().to_string());
    (event["data"], event["salt"]) =
        (format!("{data}{salt}{creator}{}", &hash[..48]).into(), hash[48..].into());
    let line = tool_with(&["decode", "--json", "-"], line.to_string()).json().remove(0);
    assert!(
        codes(&line).contains(&"ambiguous-content") && !codes(&line).contains(&"hash-mismatch")
    );
}
