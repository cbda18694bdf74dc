//! What can be made without a private key, through every way in which a proof is shown.

use serde_json::{Value, json};

use crate::answers::{as_responses, exported};
use crate::support::daemon::*;
use crate::support::tshark::Tshark;
use crate::support::*;

const CLOCK: &str = "9e8dd83b91181441c6eb69b2500938b9";
/// Each forgery, its content, and a finding that it must raise.
const FORGERIES: [(&str, &str, &str); 4] = [
    ("posing-content.loti", "deed.txt", "backward-clock"),
    ("posing-digests.loti", "deed.txt", "ambiguous-kind"),
    ("framed-fork.loti", "deed.txt", "backward-clock"),
    ("recut.loti", "recut.txt", "ambiguous-content"),
];

fn forged(name: &str) -> String {
    sample(&format!("forged/{name}"))
}

fn found(ran: &Ran) -> Vec<Value> {
    column(&ran.json(), "code").into_iter().filter(|code| !code.is_null()).collect()
}

fn ask(inputs: &[&str], content: &str) -> Ran {
    tool(&[&["verify", "--json", "--content", content], inputs].concat())
}

#[test]
fn no_forgery_is_proven_anywhere() {
    let (scratch, tshark) = (Scratch::new(), Tshark::new());
    let honest = ("honest.loti", "deed.txt", "");
    for (name, content, code) in FORGERIES.into_iter().chain([honest]) {
        let is_true = code.is_empty();
        let capture = as_responses(&[&forged(name)], &scratch);
        for input in [&forged(name), &capture] {
            let ran = ask(&[input, "--reference", CLOCK], &forged(content)).exits(if is_true {
                0
            } else {
                1
            });
            assert_eq!(ran.summary()["unverified"], u64::from(!is_true), "{name}");
            assert!(is_true || found(&ran).contains(&json!(code)), "{name}: {}", ran.out);
            assert!(!found(&ran).contains(&json!("fork")), "{name}");
            let page = tool(&["report", input, "-o", "-"]).out;
            assert_eq!(page.contains("What it proves"), is_true, "{name}");
        }
        let files = if is_true { 2 } else { 0 };
        let extracted = tool(&["extract", &capture, "-o", &scratch.path(name)]).exits(0);
        assert_eq!(extracted.out.lines().count(), files, "{name}");
        assert_eq!(exported(&tshark, &capture, name).len(), files, "{name}");
        let verdict = if is_true { "valid" } else { "unverified" };
        assert_eq!(tshark.verdicts(&capture, &[]), [(1, verdict.into())], "{name}");
    }
}

#[test]
fn forgeries_take_nothing_from_the_true_proof_beside_them() {
    let [a, b, c, honest] =
        [FORGERIES[0].0, FORGERIES[1].0, FORGERIES[2].0, "honest.loti"].map(forged);
    let ran = ask(&[&a, &b, &honest, &c, "--reference", CLOCK], &forged("deed.txt")).exits(3);
    let bounds = &tool(&["decode", "--json", &honest]).json()[0]["bounds"];
    assert_eq!(&ran.summary()["answer"]["bounds"], bounds);
    let ran = tool(&["verify", "--json", &forged("recut-honest.loti"), &forged("recut.loti")]);
    assert!(found(&ran.exits(1)).contains(&json!("content-conflict")));
}

#[test]
fn content_existed_by_its_earliest_proof() {
    let [january, june, will] = ["will-january.loti", "will-june.loti", "will.txt"].map(forged);
    let clock = "--reference=210eb817ad9364780c3fd293a408cde0";
    for inputs in [[&january[..], &june, clock], [&june, &january, clock]] {
        assert_eq!(ask(&inputs, &will).exits(0).summary()["answer"]["others"], 1);
        let text = tool(&[&["verify", "--content", &will], &inputs[..]].concat()).out;
        let answer = text.split_once("Proven").unwrap().1;
        assert!(answer.contains("before 2026-01-") && answer.contains("1 other event"), "{text}");
    }
}

#[test]
fn short_signatures_hold_with_a_warning() {
    let ran = tool(&["verify", "--json", &forged("short-signatures.loti")]).exits(0);
    assert_eq!((found(&ran), &ran.summary()["valid"]), (vec![json!("short-signature")], &json!(1)));
}

#[test]
fn skew_is_neither_faked_nor_hidden() {
    let tshark = Tshark::new();
    for (name, count) in
        [("future.pcap", 1), ("skew-hidden.pcap.gz", 1), ("framed-skew.pcap.gz", 0)]
    {
        let codes = found(&tool(&["verify", "--json", &forged(name)]));
        assert_eq!(codes.iter().filter(|code| *code == "clock-skew").count(), count, "{name}");
        let filter = ["-Y", "loti.expert.clock_skew"];
        assert_eq!(tshark.fields(&forged(name), &filter, &["frame.number"]).len(), count, "{name}");
    }
}

#[test]
fn nothing_is_proven_on_a_forked_clock() {
    let (scratch, capture) = (Scratch::new(), sample("gallery/forked.pcapng"));
    let nodes = tool(&["stats", "--json", &capture]).json().remove(0)["nodes"].take();
    let [honest, forked] = [0, 1].map(|index| nodes[index]["id"].as_str().unwrap());
    let verify =
        |clock, frames| tool(&["verify", &capture, "--reference", clock, "--frames", frames]);
    verify(honest, "1-").prints("Proven");
    let first = tool(&["decode", "--json", &capture]).json();
    let first = first.iter().find(|line| line["bounds"]["reference"] == forked).unwrap();
    // The fork counts although the selection leaves it out.
    for frames in ["1-", &first["frame"].to_string()] {
        let ran = verify(forked, frames).exits(1).prints("but the clock has a fork, in frame");
        assert!(!ran.out.contains("Proven"));
    }

    let clock_of = |file: &str| tool(&["decode", "--json", file]).json()[0]["bounds"].clone();
    let extracted =
        tool(&["extract", &capture, "-o", &scratch.path("all")]).tells("has a fork").out;
    let tshark = Tshark::new();
    for files in [extracted.lines().map(String::from).collect(), exported(&tshark, &capture, "all")]
    {
        let proofs: Vec<_> = files.iter().filter(|file| file.ends_with(".loti")).collect();
        assert!(!proofs.is_empty() && proofs.iter().all(|it| clock_of(it)["reference"] != forked));
    }
    let page = tool(&["report", &capture, "-o", "-"]).out;
    let on =
        |clock: &str| page.contains(&format!("clock of <a class=\"node\" href=\"#node-{clock}"));
    assert!(on(honest) && !on(forked));
}

#[test]
fn extract_on_a_pipe_names_what_a_later_fork_undoes() {
    let (scratch, capture) = (Scratch::new(), sample("gallery/forked.pcapng"));
    let lines = tool(&["decode", "--json", &capture]).json();
    let twin = lines.iter().position(|line| codes(line).contains(&"fork")).unwrap();
    let mut extract = command(&["extract", "-", "-o", &scratch.path("out")]);
    let mut running = Running::start(extract.stderr(std::process::Stdio::piped()));
    running.feed(format!("{}\n", lines[twin - 1]).as_bytes());
    let proof = running.line();
    running.feed(format!("{}\n", lines[twin]).as_bytes());
    running.child.stdin.take();
    running.finish().tells(&format!("{proof} proves nothing")).tells("extracted 0 events");
}

#[test]
fn the_node_signs_nothing_that_can_pose() {
    let scratch = Scratch::new();
    let node = Daemon::start(&scratch.path("a.sock"), &["--key", &scratch.path("a.key")]);
    let publish =
        |content: &[u8]| node.ctl(&["--file", &scratch.file("content", content), "publish"]);
    for size in [16, 64, 112] {
        publish(&vec![0; size]).exits(6).tells("Add a byte");
        publish(&vec![0; size + 1]).exits(0);
    }
    publish(b"sixteen letters!").exits(0);
}
