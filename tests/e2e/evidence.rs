//! `events` and `prove`, and the inputs that only they needed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::daemon::Daemon;
use crate::support::*;

/// The two ends of the line of five nodes whose backups these are.
const FIRST: &str = "b048ec4a09466366800006b691dd847d";
const LAST: &str = "00902344ff1652db70179af504371d47";
const MIDDLE: &str = "d0600e65246ac53ffa392d2a4a4cd88b";

fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}

fn time(value: &Value) -> i64 {
    text(value).parse().unwrap()
}

/// By event and clock.
type AllBounds = BTreeMap<(String, String), [i64; 2]>;

fn listed(args: &[&str]) -> AllBounds {
    let lines = tool(&[&["events", "--json"], args].concat()).exits(0).json();
    let of_line = |line: &Value| {
        let bounds = line["bounds"].as_array().unwrap().iter();
        let entry = |it: &Value| {
            (
                (text(&line["event"]["hash"]), text(&it["reference"])),
                [time(&it["lower"]), time(&it["upper"])],
            )
        };
        bounds.map(entry).collect::<Vec<_>>()
    };
    lines.iter().flat_map(of_line).collect()
}

/// Walks from each event over every clock event that it can reach.
fn naive(capture: &str) -> AllBounds {
    let mut records = BTreeMap::new();
    for line in tool(&["decode", "--json", "--type", "response", capture]).json() {
        let ticks =
            ["lower", "upper"].iter().flat_map(|side| line["loti"][side].as_array().unwrap());
        records.extend(
            ticks.chain([&line["loti"]["event"]]).map(|it| (text(&it["hash"]), it.clone())),
        );
    }
    let mut links = [BTreeMap::<_, Vec<_>>::new(), BTreeMap::new()];
    for (hash, record) in &records {
        for earlier in record["references"].as_array().unwrap().iter().map(|it| text(&it["hash"])) {
            links[0].entry(hash.clone()).or_default().push(earlier.clone());
            links[1].entry(earlier).or_default().push(hash.clone());
        }
    }
    let mut all = AllBounds::new();
    for event in records.keys().filter(|hash| records[*hash]["data"].is_string()) {
        let [before, after] = links.each_ref().map(|links| {
            let mut times = BTreeMap::<_, BTreeSet<_>>::new();
            let mut seen = BTreeSet::new();
            let mut open = vec![event];
            while let Some(at) = open.pop() {
                for next in links.get(at).into_iter().flatten().filter(|it| seen.insert(*it)) {
                    if let Some(tick) = records.get(next).filter(|it| it["data"].is_null()) {
                        times
                            .entry(text(&tick["creator"]))
                            .or_default()
                            .insert(time(&tick["timestamp"]));
                        open.push(next);
                    }
                }
            }
            times
        });
        for (clock, times) in before.iter().filter(|(clock, _)| after.contains_key(*clock)) {
            all.insert(
                (event.clone(), clock.clone()),
                [*times.last().unwrap(), *after[clock].first().unwrap()],
            );
        }
    }
    all
}

#[test]
fn bounds_are_those_of_a_naive_search_and_contain_the_truth() {
    let scratch = Scratch::new();
    let capture = scratch.path("network.pcap");
    for (seed, topology) in ["mesh", "line", "ring", "tree", "mesh", "star"].iter().enumerate() {
        let options = format!(
            "--seed {seed} --nodes {} --topology {topology} --loss 0.0{seed} --offset 2=42",
            4 + seed
        );
        let args: Vec<_> = ["simulate", "--json", "--duration", "90", "-o", &capture]
            .into_iter()
            .chain(options.split(' '))
            .collect();
        let truth = tool(&args).exits(0).json().remove(0);
        let bounds = listed(&[&capture]);
        assert!(bounds.len() > 20 && bounds == naive(&capture), "{options}");
        for ((event, clock), [lower, upper]) in bounds {
            let event =
                truth["events"].as_array().unwrap().iter().find(|it| it["hash"] == event).unwrap();
            let offset = if truth["hosts"][1]["id"] == clock { 42_000_000_000 } else { 0 };
            assert!((lower..=upper).contains(&(time(&event["time"]) + offset)), "{options}");
        }
        tool(&["events", &capture])
            .prints("warning[clocks-disagree]")
            .prints(&text(&truth["hosts"][1]["id"]));
    }
}

#[test]
fn every_bound_of_the_backups_becomes_a_proof_that_stands_alone() {
    let scratch = Scratch::new();
    let [backups, proof] = [sample("backups"), scratch.path("proof.loti")];
    let all = listed(&[&backups]);
    assert!(all.len() > 2 * listed(&[&sample("backups/node0.snapshot")]).len());
    for ((event, clock), bounds) in all {
        tool(&["prove", "bounds", &event[..12], &backups, "--reference", &clock, "-o", &proof])
            .exits(0);
        let line = tool(&["decode", "--json", &proof]).json().remove(0);
        assert_eq!([&line["verdict"], &line["bounds"]["reference"]], ["valid", &clock]);
        assert_eq!([time(&line["bounds"]["lower"]), time(&line["bounds"]["upper"])], bounds);
    }
}

#[test]
fn what_cannot_be_proven_leaves_no_file_and_names_the_backup() {
    let scratch = Scratch::new();
    let file = scratch.path("proof");
    let four = [0, 1, 3, 4].map(|node| sample(&format!("backups/node{node}.snapshot")));
    let prove = |question: &[&str]| {
        let ran = tool(
            &[&["prove"], question, &four.each_ref().map(|it| &it[..]), &["-o", &file, "--json"]]
                .concat(),
        );
        assert!(!Path::new(&file).exists());
        ran.exits(1)
    };
    let line = prove(&["bounds", "3eb89a79", "--reference", LAST]).tells(MIDDLE).json().remove(0);
    assert_eq!(line["backups"][0], MIDDLE);
    prove(&["bounds", "ffff", "--reference", LAST]).tells("no sound event");
    assert_eq!(
        prove(&["order", "3eb89a79", "bbce19cb"]).tells(MIDDLE).json()[0]["order"],
        "unknown"
    );
    prove(&["fork", FIRST]).tells("both sides of a fork");
}

/// The program with which the manual checks an evidence file.
pub fn manuals_checker(scratch: &Scratch) -> String {
    let manual = fs::read_to_string(root().join("docs/evidence.md")).unwrap();
    scratch.file("check.py", manual.split("```python").nth(1).unwrap().split("```").next().unwrap())
}

/// Each of its records removed, and each of its values changed.
fn altered(evidence: &Value) -> Vec<Value> {
    let mut all = Vec::new();
    let mut paths: Vec<_> =
        ["node", "earlier/hash", "later/creator"].map(|it| format!("/claim/{it}")).into();
    for index in 0..evidence["records"].as_array().unwrap().len() {
        all.push_mut(evidence.clone())["records"].as_array_mut().unwrap().remove(index);
        all.push_mut(evidence.clone())["records"][index]["signature"] = "".into();
        let keys =
            ["creator", "hash", "data", "timestamp", "salt", "references/0/hash", "signature"];
        paths.extend(keys.map(|key| format!("/records/{index}/{key}")));
    }
    for path in paths.iter().filter(|path| evidence.pointer(path).is_some()) {
        let value = all.push_mut(evidence.clone()).pointer_mut(path).unwrap();
        let mut digits = text(value);
        let last = if digits.pop() == Some('0') { '1' } else { '0' };
        *value = format!("{digits}{last}").into();
    }
    let records = all.push_mut(evidence.clone())["records"].as_array_mut().unwrap();
    records.iter_mut().for_each(|record| record["signature"] = "".into());
    all
}

#[test]
fn an_evidence_file_passes_whole_and_fails_with_any_change() {
    let scratch = Scratch::new();
    let [backups, forked, file] =
        [sample("backups"), sample("gallery/forked.pcapng"), scratch.path("evidence.json")];
    let forker = tool(&["events", &forked]).tells("gives no bounds").err;
    let forker = &forker.split("the clock of ").nth(1).unwrap()[..32];
    assert!(listed(&[&forked]).keys().all(|(_, clock)| clock != forker));
    let checker = manuals_checker(&scratch);
    let order = |a, b| {
        tool(&["prove", "order", a, b, &backups, "--json"]).exits(0).json()[0]["order"].clone()
    };
    assert_eq!([order("3eb89a79", "97184964"), order("97184964", "3eb89a79")], ["before", "after"]);
    for question in [&["order", "97184964", "3eb89a79", &backups][..], &["fork", forker, &forked]] {
        tool(&[&["prove"], question, &["-o", &file]].concat()).exits(0);
        tool(&["verify", &file]).exits(0).prints("valid Evidence that");
        let evidence: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        assert_eq!(tool(&["decode", "--json", &file]).json()[0]["evidence"], evidence);
        program("/usr/bin/python3", &[&checker, &file]).prints("holds");
        for (index, changed) in altered(&evidence).iter().enumerate() {
            let changed = scratch.file("changed", changed.to_string());
            tool(&["verify", &changed]).exits(1);
            if index % 7 == 0 {
                run(Command::new("/usr/bin/python3").args([&checker, &changed]), b"").exits(1);
            }
        }
    }
    tool(&["verify", &file, &forked]).exits(1).prints("error[fork]");
}

#[test]
fn an_order_falls_back_on_a_clock_only_when_one_is_named() {
    let scratch = Scratch::new();
    let file = scratch.path("order");
    let [january, june] =
        ["january", "june"].map(|month| sample(&format!("forged/will-{month}.loti")));
    let proofs = tool(&["decode", "--json", &january, &june]).json();
    let [a, b] = [0, 1].map(|index| text(&proofs[index]["proof"]["chains"][0]["event"]["hash"]));
    let question = ["prove", "order", &b, &a, &january, &june, "--json", "-o", &file];
    assert_eq!(tool(&question).exits(1).json()[0]["order"], "unknown");
    let clock = text(&proofs[0]["bounds"]["reference"]);
    assert_eq!(
        tool(&[&question[..], &["--reference", &clock]].concat()).exits(0).json()[0]["order"],
        "after"
    );
    assert_eq!(tool(&["decode", "--json", &file]).json()[0]["proof"]["order"], 1);
}

#[test]
fn verify_checks_every_record_of_a_snapshot() {
    let snapshot = fs::read(sample("backups/node0.snapshot")).unwrap();
    let line = tool_with(&["decode", "--json", "-"], &snapshot).json().remove(0);
    let records = line["snapshot"]["records"].as_array().unwrap();
    assert_eq!(
        tool_with(&["verify", "--json", "-"], &snapshot).exits(0).summary()["records"],
        records.len()
    );
    for record in records {
        for key in ["salt", "signature"] {
            let bytes = hex::decode(text(&record[key])).unwrap();
            let mut damaged = snapshot.clone();
            damaged[snapshot.windows(bytes.len()).position(|it| it == bytes).unwrap()] ^= 1;
            tool_with(&["verify", "-"], damaged).exits(1);
        }
    }
    tool_with(&["verify", "-"], &snapshot[..5000])
        .exits(1)
        .prints("error[truncated]: clock_events[");
}

#[test]
fn unsigned_records_count_only_when_asked_for_and_every_result_says_so() {
    let capture = sample("line-unsigned-any.pcap");
    assert_eq!(tool(&["events", "--json", &capture]).tells("--allow-unsigned").out, "");
    tool(&["verify", &sample("unsigned.snapshot")]).exits(3);
    tool(&["events", &capture, "--allow-unsigned"]).prints("(unsigned)").prints("claimed in");
    let line = tool(&["events", "--json", &capture, "--allow-unsigned"]).json().remove(0);
    assert_eq!([&line["signed"], &line["bounds"][0]["proven"]], [false, false]);
    let [event, clock] = [&line["event"]["hash"], &line["bounds"][0]["reference"]].map(text);
    let question = ["prove", "bounds", &event, &capture, "--reference", &clock];
    tool(&question).exits(1);
    tool(&[&question[..], &["--allow-unsigned"]].concat()).exits(0).prints("Linked, but unsigned");
}

#[test]
fn a_document_is_proven_by_its_digest_from_a_running_nodes_store() {
    let scratch = Scratch::new();
    let [store, document] = [scratch.path("store"), scratch.file("document", vec![7; 3 << 20])];
    let node = Daemon::start(
        &scratch.path("control"),
        &["--key", &scratch.path("key"), "--store", &store],
    );
    node.ask(&["publish", "--digest-of", &document]);
    node.publish("something else");
    node.await_ticks(3);
    node.process.signal("STOP");
    let before = fs::read(&store).unwrap();
    let digest = &program("sha256sum", &[&document]).out[..64];
    let events = tool(&["events", "--json", &store, "--digest-of", &document]).exits(0).json();
    assert_eq!(
        events.iter().map(|it| &it["event"]["data"]).collect::<Vec<_>>(),
        [&json!(hex::encode(digest))]
    );
    let verify =
        |file: &str| tool(&["verify", &store, "--digest-of", file, "--reference", &node.id]);
    verify(&document).exits(0).prints("Proven");
    verify(&scratch.file("other", "other")).exits(1).prints("Not proven: ").prints("not-proven");
    tool(&["extract", &store, "--reference", &node.id, "-o", &scratch.path("proofs")])
        .exits(0)
        .tells("2 proven events");
    assert!(fs::read(&store).unwrap() == before);
}

#[test]
fn the_auditors_question_is_answered_across_inputs() {
    let scratch = Scratch::new();
    let backups = sample("backups");
    let event = tool(&["events", "--json", &backups, "--event", "3eb89a79"]).json().remove(0);
    let content = scratch.file("content", hex::decode(text(&event["event"]["data"])).unwrap());
    let ask = |input: &str| tool(&["verify", input, "--content", &content, "--reference", LAST]);
    ask(&backups).exits(0).prints("Proven: event 3eb89a79");
    ask(&sample("backups/node0.snapshot")).exits(1).prints("found no path");
    let lines =
        tool(&["events", "--json", &backups, "--node", &FIRST[..8], "--reference", LAST]).json();
    assert!(!lines.is_empty());
    for line in lines {
        assert_eq!(line["event"]["creator"], FIRST);
        assert_eq!(column(line["bounds"].as_array().unwrap(), "reference"), [LAST]);
    }
}
