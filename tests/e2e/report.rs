//! `report` on captures, in a real browser.

use crate::support::browser::{look, print};
use crate::support::*;

pub fn report(words: &[&str]) -> String {
    tool(&[&["report", "-o", "-"], words].concat()).exits(0).out
}

fn simulate(scratch: &Scratch, name: &str, options: &str) -> String {
    let capture = scratch.path(name);
    let options: Vec<_> = options.split(' ').collect();
    tool(&[&["simulate", "-o", &capture], &options[..]].concat()).exits(0);
    capture
}

#[track_caller]
pub fn assert_in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its place in:\n{text}")).1
    });
}

#[test]
fn markup_in_content_names_and_files_stays_text() {
    let scratch = Scratch::new();
    let markup = "</text></svg><u id=x>&lt;<script>document.title=1</script>";
    let capture = scratch.path("<u id=y>.pcap");
    let line = tool(&["craft", "response", "--content", markup, "--format", "json"]);
    tool_with(&["craft", "--from-json", "-", "-o", &capture], &line.out).exits(0);
    let name = format!("{}=<u id=z>", line.json()[0]["loti"]["sender"].as_str().unwrap());
    let seen = look(&[report(&[&capture, "--name", &name])]);
    assert_in_order(&seen[0].text, &["<u id=y>", "<u id=z>", markup]);
    assert!(!report(&[&capture, "--redact"]).contains("document.title"));
}

#[test]
fn each_recorded_incident_comes_first_and_is_marked_on_the_map() {
    let truths = [
        ("node-down", "node-down"),
        ("wrong-peer", "one-way-link"),
        ("no-route", "no-route"),
        ("fragments-dropped", "fragments-dropped"),
        ("nat", "address-change"),
        ("new-key", "identity-change"),
        ("store-lost", "history-lost"),
    ];
    let pages = truths.map(|(name, _)| report(&[&sample(&format!("incidents/{name}.pcap.gz"))]));
    let seen = look(&pages);
    for (seen, (name, cause)) in seen.iter().zip(truths) {
        let parts = [
            "Broken: 1 incident open",
            cause,
            "(10.77.0.3:7000)",
            "Since",
            "lost",
            "What to do",
            "Topology",
        ];
        assert_in_order(&seen.text, &parts);
        assert!(
            !seen.marked.is_empty() && seen.marked.iter().all(|it| it.contains("10.77.0.3:")),
            "{name}"
        );
        assert!(!seen.is_green, "{name}");
    }
    let finding =
        "frame 620, from 11ad01c8 (10.77.0.1:7000) to 75526bd9 (10.77.0.2:7000), in discovery 3";
    let why = "The query stopped at a3d007da (10.77.0.3:7000): it had stopped gossiping";
    assert_in_order(
        &seen[0].text,
        &["Since 2026-12-26 16:38:22", "6 queries lost", finding, "Discovery 3", why],
    );
    assert!(pages[0].contains("href=\"#discovery-3\""));
}

#[test]
fn only_a_whole_and_sound_capture_is_green() {
    let scratch = Scratch::new();
    let [sound, restart] = ["pair-signed.pcap", "incidents/restart.pcap.gz"].map(sample);
    let cases = [
        (&[&sound[..]][..], "Healthy"),
        (&[&restart], "Healthy"),
        (&[&sound, "--verdict", "valid"], "Filtered"),
        (&[&sound, "--node", "deadbeef"], "Filtered: this page shows 0 of"),
        (&[&scratch.file("empty.pcap", frames::pcap(1, &[]))], "Empty"),
        (&[&sample("faults.pcap")], "hash-mismatch"),
    ];
    for (seen, (words, text)) in look(&cases.map(|(words, _)| report(words))).iter().zip(cases) {
        assert_in_order(&seen.text, &[text]);
        assert_eq!(
            [seen.is_green, seen.text.contains("Healthy")],
            [text == "Healthy"; 2],
            "{words:?}"
        );
    }
}

#[test]
fn a_tamperer_is_named_and_no_proof_is_featured_on_a_wrong_clock() {
    let scratch = Scratch::new();
    let capture =
        simulate(&scratch, "odd.pcap", "--nodes 4 --topology line --offset 2=42 --tamper 3");
    let mut seen = look(&[report(&[&capture])]).remove(0);
    seen.marked.sort();
    assert_eq!(seen.marked, ["ea30f6ad (10.77.0.3:7000)", "f55a9b08 (10.77.0.2:7000)"]);
    let first_invalid = "The first invalid response came from ea30f6ad (10.77.0.3:7000)";
    assert_in_order(
        &seen.text,
        &[
            "tampering ea30f6ad (10.77.0.3:7000)",
            "clock-skew 1 ×",
            "UTC, frame",
            ", from",
            first_invalid,
        ],
    );
    assert!(!seen.text.to_lowercase().replace('\n', " ").contains("clock of f55a9b08"));
}

#[test]
fn every_node_of_a_large_network_is_found_by_its_address() {
    let scratch = Scratch::new();
    let long = "a very long name for a node, 很长很长的名字 and then some more of it";
    let nodes = [
        (57, "--nodes 57 --duration 30"),
        (300, "--nodes 300 --duration 3"),
        (9, "--nodes 9 --ipv6 --routing flood"),
    ];
    let mut truths = Vec::new();
    let pages = nodes.map(|(count, options)| {
        let capture = simulate(&scratch, "net.pcap", options);
        let nodes =
            tool(&["stats", "--json", &capture]).json()[0]["nodes"].as_array().unwrap().clone();
        assert_eq!(nodes.len(), count);
        let names: String = nodes[..3]
            .iter()
            .map(|it| format!("{}={long}\n", it["id"].as_str().unwrap()))
            .collect();
        truths.push(nodes);
        report(&[&capture, "--names", &scratch.file("names", names)])
    });
    for ((seen, nodes), page) in look(&pages).iter().zip(truths).zip(&pages) {
        assert_in_order(&seen.text, &["Contents:", "Nodes"]);
        assert_eq!(page.matches("class=\"vertex ").count(), nodes.len());
        for node in nodes {
            let [id, address] = [&node["id"], &node["addresses"][0]].map(|it| it.as_str().unwrap());
            let is_row = |line: &str| line.contains(&format!("({address})\t")) && line.contains(id);
            assert!(seen.text.lines().any(is_row), "{address}");
        }
    }
    assert!(pages[0].contains("Left out: ") && pages[1].contains("Left out: 740 links"));
}

#[test]
fn paper_has_every_word_of_the_screen() {
    let pages = ["line-fragmented.pcapng", "order.loti"].map(|name| report(&[&sample(name)]));
    for (seen, page) in look(&pages).iter().zip(&pages) {
        let paper = print(page);
        let words: Vec<_> = seen
            .text
            .lines()
            .filter(|it| !it.starts_with("Contents"))
            .flat_map(str::split_whitespace)
            .collect();
        assert!(words.len() > 200);
        // The machine may have no font for other scripts.
        let lost: Vec<_> =
            words.iter().filter(|word| word.is_ascii() && !paper.contains(**word)).collect();
        assert!(lost.is_empty(), "{lost:?}");
    }
}

#[test]
fn every_sample_gives_a_page_that_needs_nothing_else() {
    for input in all_captures().into_iter().chain([sample("unsigned.snapshot")]) {
        let page = report(&[&input]);
        let page = page.replace("href=\"#", "");
        assert!(["src=", "href=", "url(", "NaN"].iter().all(|it| !page.contains(it)), "{input}");
    }
}
