//! What an implementer is told about a mistake. The vectors were computed apart from this code.

use std::collections::BTreeSet;
use std::fs;

use loti_core::verify::Mistake;
use serde_json::{Value, json};

use crate::support::tshark::Tshark;
use crate::support::*;

fn vectors() -> Vec<Value> {
    json_lines(&fs::read_to_string(sample("vectors.jsonl")).unwrap())
}

/// The hint of each finding; empty for a finding without a hint.
fn hints(line: &Value) -> BTreeSet<&str> {
    line["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["hint"].as_str().unwrap_or(""))
        .collect()
}

#[test]
fn what_the_test_vectors_expect_comes_from_outside_the_tool() {
    let labels = json_lines(&program("zcat", &[&sample("expected/faults.expected.jsonl.gz")]).out);
    for vector in vectors() {
        let (case, first) = (vector["case"].as_str().unwrap(), &vector["findings"][0]);
        let own_label = labels.iter().find(|label| label["case"] == case);
        let is_alone =
            |label: &&Value| !["fork", "content-conflict"].iter().any(|it| label["finding"] == *it);
        if let Some(label) = own_label.filter(is_alone) {
            assert_eq!(
                [&vector["verdict"], first],
                [&label["verdict"], &label["finding"]],
                "{case}"
            );
        } else if let Some(planted) = case.strip_prefix("craft --seed 1 --fault ") {
            assert_eq!(vector["findings"], json!([planted]));
        }
        let verdict = match vector["findings"].as_array().unwrap().last().and_then(Value::as_str) {
            None => own_label.map_or("valid", |label| label["verdict"].as_str().unwrap()),
            Some("ambiguous-kind" | "backward-clock") => "unverified",
            Some("short-signature") => "valid",
            Some(code) => {
                labels.iter().find(|it| it["finding"] == code).unwrap()["verdict"].as_str().unwrap()
            }
        };
        assert_eq!(vector["verdict"], verdict, "{case}");
    }
}

#[test]
fn the_test_vectors_get_their_verdicts_hints_and_preimages() {
    assert!(vectors().len() >= 55 + Mistake::ALL.len());
    for vector in vectors() {
        let hex = vector["hex"].as_str().unwrap();
        let line = tool(&["decode", "--json", "--preimage", "--hex", hex]).json().remove(0);
        let found = [&line["verdict"], &json!(codes(&line)), &line["preimages"]];
        assert_eq!(
            found,
            ["verdict", "findings", "preimages"].map(|key| &vector[key]),
            "{}",
            vector["case"]
        );
        let hint = vector["hint"].as_str().unwrap_or("");
        assert!(hints(&line).iter().all(|found| *found == hint), "{line}");
        assert_eq!(
            tool_with(&["craft", "--from-json", "-"], line.to_string())
                .out
                .trim()
                .trim_start_matches("0x"),
            hex
        );
    }
}

#[test]
fn each_crafted_mistake_is_named_in_both_front_ends() {
    let (scratch, tshark) = (Scratch::new(), Tshark::new());
    for mistake in Mistake::ALL {
        let capture = scratch.path(&format!("{}.pcap", mistake.name()));
        tool(&["craft", "--fault", mistake.name(), "-o", &capture]).exits(0);
        let line = tool(&["decode", "--json", "--port", "7000", &capture]).json().remove(0);
        assert_eq!(hints(&line), [mistake.name()].into(), "{line}");
        let [did, right] = mistake.story();
        tshark
            .read(&capture, &["-V", "-d", "udp.port==7000,loti"])
            .prints(&format!("the sender {did}. {right}"));
    }
    tool(&["craft", "request", "--fault", "key-first"]).exits(2).tells("only a response");
    tool(&["craft", "response", "--unsigned", "--fault", "key-first"])
        .exits(2)
        .tells("would not show the mistake");
}

#[test]
fn a_mistake_that_does_not_explain_a_record_exactly_is_not_guessed() {
    for name in ["little-endian", "key-first", "preimage-signed", "hex-signed"] {
        let mut line = tool(&["craft", "--fault", name, "--format", "json"]).json().remove(0);
        let field =
            &mut line["loti"]["event"][if name == "little-endian" { "data" } else { "signature" }];
        let mut bytes = hex::decode(field.as_str().unwrap()).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        *field = hex::encode(bytes).into();
        let found = tool_with(&["verify", "--json", "-"], line.to_string()).json();
        for finding in found.iter().filter(|it| it["code"].is_string()) {
            let is_altered = finding["message"].as_str().unwrap().starts_with("event.");
            assert_eq!(finding.get("hint").is_none(), is_altered, "{finding}");
        }
    }
}

#[test]
fn a_mistake_that_recurs_is_summed_up_for_its_sender() {
    let lines = tool(&["craft", "--fault", "little-endian"]).out.repeat(3);
    let ran = tool_with(&["verify", "-"], &lines).exits(1).prints("Failed: 15 errors");
    assert_eq!(ran.prints("little-endian explains 15 findings").out.matches("error[").count(), 1);
    let hints = &tool_with(&["verify", "--json", "-"], &lines).summary()["hints"];
    assert_eq!(*hints, json!([{"sender": &lines[2..34], "hint": "little-endian", "findings": 15}]));
}

#[test]
fn a_warning_does_not_stand_in_for_the_error_of_the_same_mistake() {
    let line = tool(&["craft", "--fault", "wide-lengths"]).out;
    let ran = tool_with(&["verify", "-"], line.repeat(2)).exits(1).prints("2 errors, 2 warnings");
    let ran = ran.prints("explains 4 findings, of which the first and the first error are shown");
    assert_eq!(["warning[hash-length]", "error["].map(|it| ran.out.matches(it).count()), [1, 1]);
}
