//! One table of questions. Every command that judges must give the one right answer to each.

use std::fs;

use serde_json::{Value, json};

use crate::support::frames::*;
use crate::support::tshark::Tshark;
use crate::support::*;

const SKEWED: &str = "f55a9b0837f1b8fcfca7c4f7467a099c";
const ON_TIME: &str = "026a0d6be39f3a9b5245c93c4fab8719";

struct Case {
    /// The first is the proof that is asked about.
    inputs: Vec<String>,
    document: [String; 2],
    clocks: Vec<String>,
    /// `None` if it is proven.
    reason: Option<&'static str>,
    status: i32,
}

fn file(name: &str) -> String {
    if name.starts_with('/') { name.into() } else { sample(&format!("answers/{name}")) }
}

fn clock(folder: &str) -> String {
    fs::read_to_string(file(&format!("{folder}/clock.id"))).unwrap().trim().into()
}

fn case(
    inputs: &[&str],
    document: &str,
    clocks: &[&str],
    reason: Option<&'static str>,
    status: i32,
) -> Case {
    let flag = if document.ends_with(".bin") { "--digest-of" } else { "--content" };
    let clocks =
        clocks.iter().map(|it| if it.len() == 32 { it.to_string() } else { clock(it) }).collect();
    Case {
        inputs: inputs.iter().map(|it| file(it)).collect(),
        document: [flag.into(), file(document)],
        clocks,
        reason,
        status,
    }
}

fn cases(scratch: &Scratch) -> Vec<Case> {
    let skewed = "../forged/skew-hidden.pcap.gz";
    let rival = fs::read(file("fork/b.pcap")).unwrap();
    let cut = scratch.file("cut.pcap", &rival[..rival.len() - 9]);
    let [snapped, shifted] = ["snapped.pcap", "shifted.pcap"].map(|name| scratch.path(name));
    program("editcap", &["-s", "200", &file("fork/b.pcap"), &snapped]);
    program("editcap", &["-t", "100", &file(skewed), &shifted]);
    let unread = scratch.file("unread.pcap", pcap(RAW, &[vec![0x45; 10]]));
    let (deed, will, event) = ("fork/deed.txt", "backdated/will.txt", "skew/ev.txt");
    vec![
        case(&["fork/a.loti"], deed, &["fork"], None, 0),
        case(&["fork/a.loti", "fork/b.pcap"], deed, &["fork"], Some("fork"), 1),
        case(&["fork/a.loti", &cut], deed, &["fork"], Some("unread"), 2),
        case(&["fork/a.loti", &snapped], deed, &["fork"], Some("unread"), 3),
        case(&["fork/a.loti", &unread], deed, &["fork"], Some("unread"), 3),
        case(
            &["backdated/forged.loti", "backdated/real.loti"],
            will,
            &["backdated"],
            Some("backward-clock"),
            1,
        ),
        case(
            &["backdated/forged.loti", "backdated/pruned.snapshot"],
            will,
            &["backdated"],
            Some("content-conflict"),
            1,
        ),
        case(
            &["backdated/forged.loti", "backdated/fresh.snapshot"],
            will,
            &["backdated"],
            Some("content-conflict"),
            1,
        ),
        case(
            &["recut/cut.loti", "recut/whole.loti"],
            "recut/pay.txt",
            &["recut"],
            Some("content-conflict"),
            1,
        ),
        case(
            &["no-fork/real.loti", "no-fork/a.loti", "no-fork/b.loti"],
            deed,
            &["no-fork"],
            None,
            0,
        ),
        case(&["skew/skew.loti", skewed], event, &[SKEWED], Some("clock-skew"), 1),
        case(&["skew/skew.loti", skewed], event, &[ON_TIME], None, 0),
        case(&["skew/skew.loti"], event, &[SKEWED], None, 0),
        case(&["skew/skew.loti"], event, &[SKEWED, ON_TIME], Some("clocks-disagree"), 1),
        case(&["skew/skew.loti", &shifted], event, &[SKEWED], Some("clock-skew"), 1),
        case(&["batch/proofs/d150.loti"], "batch/d150.bin", &[], Some("no-clock"), 3),
        case(
            &["batch/proofs/d150.loti", "batch/proofs/d000.loti"],
            "batch/d150.bin",
            &["batch"],
            Some("other-clock"),
            1,
        ),
    ]
}

fn hold_to_one_answer(case: &Case, inputs: &[String], scratch: &Scratch) {
    let Case { document, clocks, reason, status, .. } = case;
    let (name, is_proven) = (format!("{inputs:?} on {clocks:?}"), reason.is_none());
    let proof = tool(&["decode", "--json", &case.inputs[0]]).json().remove(0);
    let event = proof["proof"]["chains"][0]["event"]["hash"].as_str().unwrap();
    let ask = |words: &[&str]| {
        let clocks = clocks.iter().flat_map(|clock| ["--reference", clock]);
        tool(
            &words
                .iter()
                .copied()
                .chain(inputs.iter().map(String::as_str))
                .chain(clocks)
                .collect::<Vec<_>>(),
        )
    };
    let [flag, document] = document.each_ref().map(String::as_str);

    let summary = ask(&["verify", "--json", flag, document]).exits(*status).summary();
    assert_eq!(summary["refusal"]["reason"], json!(reason), "{name}");
    assert_eq!(summary["answer"]["bounds"]["proven"] == true, is_proven, "{name}");
    let own = summary["files"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["input"] == case.inputs[0])
        .unwrap();
    assert_eq!([&own["proven"], &own["reason"]], [&json!(is_proven), &json!(reason)], "{name}");
    let text = ask(&["verify", flag, document]).exits(*status).out;
    assert_eq!(text.contains("Proven: event"), is_proven, "{name}");

    let page = ask(&["report", "-o", "-", flag, document]).exits(*status).out;
    let first = page.split_once("<article class=\"certificate ").expect(&name).1;
    assert_eq!(first.starts_with("good"), is_proven, "{name}");
    assert!(is_proven || !page.contains("certificate good"), "{name}");

    let listed = ask(&["events", "--json", "--event", event]).json();
    let bounds = listed.iter().flat_map(|line| line["bounds"].as_array().unwrap());
    let proven: Vec<_> = bounds.filter(|it| it["proven"] == true).collect();
    assert_eq!(proven, Vec::from_iter(is_proven.then_some(&summary["answer"]["bounds"])), "{name}");

    if let [_] = clocks[..] {
        let line = ask(&["prove", "bounds", event, "--json"]).exits(*status).json().remove(0);
        assert_eq!(
            [&line["proven"], &line["reason"]],
            [&json!(is_proven), &json!(reason)],
            "{name}"
        );
    }
    let saved = ask(&["extract", "-o", &scratch.path("extracted")]);
    assert_eq!(saved.out.contains(event), is_proven || clocks.is_empty(), "{name}");
    assert_eq!(saved.err.contains("proven event"), !clocks.is_empty(), "{name}");
    fs::remove_dir_all(scratch.path("extracted")).unwrap();
}

#[test]
fn every_command_gives_the_one_right_answer_in_either_order() {
    let scratch = Scratch::new();
    let filler = scratch.path("filler.pcap");
    tool(&["simulate", "-q", "--seed", "77", "--duration", "20", "-o", &filler]).exits(0);
    for case in cases(&scratch) {
        hold_to_one_answer(&case, &case.inputs, &scratch);
        let mut inputs: Vec<_> = case.inputs.iter().rev().cloned().collect();
        inputs.insert(1, filler.clone());
        hold_to_one_answer(&case, &inputs, &scratch);
    }
}

/// A capture in which each proof's reference node sends its chain.
pub fn as_responses(proofs: &[&str], scratch: &Scratch) -> String {
    let response = |proof: &&str| {
        let mut proof = tool(&["decode", "--json", proof]).json().remove(0)["proof"].take();
        let mut response = proof["chains"][0].take();
        response["type"] = "response".into();
        response["sender"] = proof["reference"].take();
        response["originator"] = "7".into();
        format!("{response}\n")
    };
    let capture = scratch.path("responses.pcap");
    let craft = ["craft", "--from-json", "-", "--time", "2027-01-01T00:00:00Z", "-o", &capture];
    tool_with(&craft, proofs.iter().map(response).collect::<String>()).exits(0);
    capture
}

/// The names of the files that Wireshark exports.
pub fn exported(tshark: &Tshark, capture: &str, folder: &str) -> Vec<String> {
    tshark.read(capture, &["-2", "-q", "--export-objects", &format!("loti,{folder}")]);
    let files = fs::read_dir(tshark.home.path(folder)).unwrap();
    files.map(|file| file.unwrap().path().display().to_string()).collect()
}

#[test]
fn wireshark_exports_what_extract_saves_and_no_proof_that_others_refute() {
    let (scratch, tshark) = (Scratch::new(), Tshark::new());
    for (folder, names, events) in [
        ("backdated", &["forged", "real"][..], 1),
        ("backdated", &["forged"], 1),
        ("recut", &["cut", "whole"], 0),
        ("no-fork", &["a", "b", "real"], 1),
    ] {
        let proofs: Vec<_> =
            names.iter().map(|name| file(&format!("{folder}/{name}.loti"))).collect();
        let capture =
            as_responses(&proofs.iter().map(String::as_str).collect::<Vec<_>>(), &scratch);
        let out = format!("{folder}-{}", names.len());
        let saved = tool(&["extract", &capture, "-o", &scratch.path(&out)]).out;
        let [mut saved, mut exported]: [Vec<_>; 2] =
            [saved.lines().map(String::from).collect(), exported(&tshark, &capture, &out)]
                .map(|paths: Vec<_>| paths.iter().map(|path| fs::read(path).unwrap()).collect());
        saved.sort();
        exported.sort();
        assert!(saved == exported && saved.len() == 2 * events, "{out}");
    }
}

#[test]
fn a_fork_that_verify_finds_is_one_that_prove_writes_down() {
    let scratch = Scratch::new();
    let evidence = scratch.path("fork.json");
    for (folder, names, has_fork) in [
        ("fork", &["a.loti", "b.pcap"][..], true),
        ("no-fork", &["a.loti", "b.loti"], true),
        ("no-fork", &["a.loti", "b.loti", "real.loti"], false),
    ] {
        let inputs: Vec<_> = names.iter().map(|name| file(&format!("{folder}/{name}"))).collect();
        let run = |words: &[&str]| {
            tool(&[words, &inputs.iter().map(String::as_str).collect::<Vec<_>>()].concat())
        };
        assert_eq!(run(&["verify"]).exits(has_fork.into()).out.contains("error[fork]"), has_fork);
        run(&["prove", "fork", &clock(folder), "-o", &evidence]).exits((!has_fork).into());
        tool(&["verify", &evidence]).exits(0);
    }

    // The two rivals reference only their creator's records, so the file needs their events.
    tool(&[
        "prove",
        "fork",
        &clock("fork"),
        &file("fork/a.loti"),
        &file("fork/b.pcap"),
        "-o",
        &evidence,
    ])
    .exits(0);
    let checker = crate::evidence::manuals_checker(&scratch);
    program("/usr/bin/python3", &[&checker, &evidence]).prints("holds");
    let mut bare: Value = serde_json::from_slice(&fs::read(&evidence).unwrap()).unwrap();
    assert!(bare["records"].as_array_mut().unwrap().pop().unwrap()["data"].is_string());
    let bare = scratch.file("bare.json", bare.to_string());
    tool(&["verify", &bare]).exits(3).prints("ambiguous-kind");
    run(std::process::Command::new("/usr/bin/python3").args([&checker, &bare]), b"").exits(1);
}

#[test]
fn a_pipe_withdraws_a_fork_that_later_records_explain() {
    let lines = tool(&[
        "decode",
        "--json",
        &file("no-fork/a.loti"),
        &file("no-fork/b.loti"),
        &file("no-fork/real.loti"),
    ])
    .out;
    tool_with(&["verify", "-"], lines)
        .exits(0)
        .prints("error[fork]")
        .tells("withdrawn")
        .prints("0 errors");
}

#[test]
fn a_folder_of_proofs_gets_a_tally_with_the_failures_first() {
    let ask = |words: &[&str]| {
        tool(&[words, &[&file("batch/proofs"), "--reference", &clock("batch")]].concat()).exits(1)
    };
    let files = ask(&["verify", "--json"]).summary()["files"].take();
    assert_eq!(
        files[0],
        json!({"input": file("batch/proofs/d150.loti"), "proven": false, "reason": "other-clock"})
    );
    assert_eq!(column(files.as_array().unwrap(), "proven"), [false, true, true, true]);
    crate::report::assert_in_order(
        &ask(&["verify"]).out,
        &["Not proven: ", "d150.loti", "Proven: ", "3 of 4 proof files"],
    );
    ask(&["report", "-o", "-"]).prints("1 of 4 proof files is not proven");
}

#[test]
fn with_no_clock_named_the_command_that_is_given_proves_it() {
    let scratch = Scratch::new();
    let document = scratch.file("the $deed's text", "deed");
    let ran = tool(&["verify", &file("fork/a.loti"), "--content", &document]).exits(3);
    let ran = ran.prints("Proven only if this clock can be trusted");
    let line = ran.out.lines().find(|line| line.contains("--reference")).unwrap();
    run(std::process::Command::new("/bin/sh").args(["-c", line]).env("PATH", &*BUILT), b"")
        .exits(0)
        .prints("Proven: event");
}

#[test]
fn a_file_in_a_folder_that_is_not_read_stops_the_proof_unless_it_is_a_document() {
    let scratch = Scratch::new();
    let [folder, deed] = [scratch.path("case"), scratch.file("case/deed.txt", "deed")];
    tool(&["extract", &file("fork/a.loti"), "-o", &folder]).exits(0);
    let ask =
        || tool(&["verify", "--json", &folder, "--content", &deed, "--reference", &clock("fork")]);
    assert_eq!(ask().exits(0).summary()["answer"]["bounds"]["proven"], true);
    scratch.file("case/more.zip", b"PK\x03\x04");
    let refusal = ask().exits(3).summary()["refusal"].take();
    assert!(
        refusal["reason"] == "unread" && refusal["message"].as_str().unwrap().contains("more.zip")
    );
}

#[test]
fn a_skewed_clock_still_gives_its_proofs_and_bounds_where_no_clock_is_named() {
    let (scratch, capture) = (Scratch::new(), sample("forged/skew-hidden.pcap.gz"));
    let lines = tool(&["events", "--json", &capture]).exits(0).json();
    let bounds: Vec<_> = lines.iter().flat_map(|line| line["bounds"].as_array().unwrap()).collect();
    assert!(
        bounds.iter().any(|it| it["reference"] == SKEWED)
            && bounds.iter().all(|it| it["proven"] == false)
    );
    assert!(!tool(&["events", &capture]).out.contains("proven"));
    let saved = tool(&["extract", &capture, "-o", &scratch.path("out")]).exits(0).out;
    assert_eq!(saved.lines().count(), 2 * lines.len());
}

#[test]
fn files_keep_what_a_pipe_forgets_and_the_pipe_says_so() {
    // Unsigned records cost no signature, and each has a hash of its own.
    let tick = |number: u64| {
        let hashed = [[0; 8], [0; 8], number.to_be_bytes()].concat();
        let hash = <sha2::Sha256 as sha2::Digest>::digest(&hashed);
        [&[0; 15][..], &[7, 0, 0, 0, 32], &hash, &hashed, &[0; 12]].concat()
    };
    let ticks: Vec<_> = (0..120_000).flat_map(tick).collect();
    let scratch = Scratch::new();
    let filler = scratch.file(
        "filler",
        [&[3, 0, 120_000].map(u64::to_be_bytes).concat()[..], &ticks, &[0; 24]].concat(),
    );
    let verify = |names: &[&str], last: Option<&str>| {
        let files: Vec<_> = names.iter().map(|name| file(name)).collect();
        let words = ["verify", "--json", "--allow-unsigned"]
            .into_iter()
            .chain(files.iter().map(String::as_str));
        let words: Vec<_> = words.chain(last.map(|_| "-")).collect();
        tool_with(&words, last.map_or(Vec::new(), |name| fs::read(file(name)).unwrap()))
    };
    let ran = verify(&["fork/a.loti", &filler, "fork/b.pcap"], None).exits(1).prints("\"fork\"");
    assert_eq!(ran.summary()["limits"], json!([]));
    let ran =
        verify(&["fork/a.loti", &filler], Some("fork/b.pcap")).exits(3).prints("\"limit-reached\"");
    assert_eq!(ran.summary()["limits"][0]["most"], 114_688);
    verify(&["no-fork/real.loti", &filler, "no-fork/a.loti"], Some("no-fork/b.loti")).exits(3);
}

#[test]
fn a_key_that_comes_after_its_short_signatures_gives_the_same_status() {
    let (scratch, whole) = (Scratch::new(), file("fork/a.loti"));
    let mut line = tool(&["decode", "--json", &whole]).json().remove(0);
    line["proof"]["public_key"] = "".into();
    for path in ["event", "lower/0", "upper/0"] {
        let signature = line.pointer_mut(&format!("/proof/chains/0/{path}/signature")).unwrap();
        *signature = signature.as_str().unwrap()[..128].into();
    }
    let short = scratch.file("short.json", json!({"proof": line["proof"]}).to_string());
    for inputs in [[&short, &whole], [&whole, &short]] {
        tool(&["verify", inputs[0], inputs[1], "--reference", &clock("fork")])
            .exits(0)
            .prints("2 of 2");
    }
}

#[test]
fn a_proof_that_hides_behind_another_in_one_file_is_unread() {
    let [forged, real] = ["backdated/forged.loti", "backdated/real.loti"]
        .map(|name| std::fs::read(file(name)).unwrap());
    let scratch = Scratch::new();
    let joined = scratch.file("joined.loti", [&forged[..], &real].concat());
    tool(&["verify", &joined]).exits(3).prints("trailing-bytes");
    let ran = tool(&["verify", "--json", &joined, "--reference", &clock("backdated")]).exits(3);
    assert_eq!(ran.summary()["refusal"]["reason"], "unread");
    tool(&["verify", &scratch.file("newline.loti", [&real[..], b"\r\n"].concat())]).exits(0);
}
