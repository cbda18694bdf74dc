//! `report`, in a real browser.

use std::fs;

use crate::support::tshark::is_root;
use crate::support::*;

/// The page's document once Chromium has loaded it.
fn in_browser(scratch: &Scratch, page: &str) -> String {
    let (profile, address) =
        (format!("--user-data-dir={}", scratch.path("browser")), format!("file://{page}"));
    let mut flags = vec![
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ];
    flags.extend([
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        &profile,
        "--dump-dom",
        &address,
    ]);
    flags.extend(is_root().then_some("--no-sandbox"));
    program("chromium", &flags).out
}

#[test]
fn markup_in_content_names_and_files_stays_text() {
    let scratch = Scratch::new();
    let markup = "</text></svg><u id=x>&lt;<script>document.title=1</script>";
    let (capture, page) = (scratch.path("<u id=y>.pcap"), scratch.path("report.html"));
    let line = tool(&["craft", "response", "--content", markup, "--format", "json"]);
    tool_with(&["craft", "--from-json", "-", "-o", &capture], &line.out).exits(0);
    let name = format!("{}=<u id=z>", line.json()[0]["loti"]["sender"].as_str().unwrap());
    tool(&["report", &capture, "-o", &page, "--name", &name]).exits(0);
    let document = in_browser(&scratch, &page);
    assert!(
        document.contains("&lt;/text&gt;&lt;/svg&gt;&lt;u id=x&gt;&amp;lt;&lt;script&gt;")
            && document.contains("&lt;u id=z&gt;")
    );
    assert!(!document.contains("<u") && !document.contains("<script"));
}

#[test]
fn the_page_has_every_part_and_needs_nothing_else() {
    let scratch = Scratch::new();
    let page = scratch.path("report.html");
    tool(&["report", &sample("line-fragmented.pcapng"), "-o", &page]).exits(0);
    let html = fs::read_to_string(page).unwrap();
    let parts = [
        "ICMP port unreachable",
        "\"The network\"",
        "\"Traffic over time\"",
        "\"Sequence diagram\"",
        "\"The records of a proof\"",
        "\"The bounds of events\"",
    ];
    assert!(parts.map(|part| html.find(part).expect(part)).is_sorted());
    assert!(["src=", "href=", "url(", "NaN"].iter().all(|outside| !html.contains(outside)));
    for input in all_captures().into_iter().chain([sample("order.loti")]) {
        assert!(!tool(&["report", &input, "-o", "-"]).exits(0).out.contains("NaN"), "{input}");
    }
}

#[test]
fn the_conclusion_comes_first_and_is_green_only_when_earned() {
    let scratch = Scratch::new();
    let page = scratch.path("report.html");
    tool(&["report", &sample("incidents/node-down.pcap.gz"), "-o", &page]).exits(0);
    let document = in_browser(&scratch, &page);
    let parts = [
        "Broken: 1 incident open",
        "a3d007da (10.77.0.3:7000)",
        "16:38:22",
        "6 queries lost",
        "681 valid",
        "\"bar error\"",
    ];
    assert!(parts.map(|part| document.find(part).expect(part)).is_sorted());

    let report = |words: &[&str]| tool(&[&["report", "-o", "-"], words].concat()).exits(0);
    let sound = sample("pair-signed.pcap");
    report(&[&sound]).prints("Healthy");
    for (words, text) in [
        (&[&sound[..], "--type", "notification"][..], "Filtered"),
        (&[&sound, "--node", "deadbeef"], "shows 0 of"),
        (&[&scratch.file("empty.pcap", frames::pcap(1, &[]))], "Empty"),
    ] {
        assert!(!report(words).prints(text).out.contains("Healthy"), "{words:?}");
    }
}

#[test]
fn a_tamperer_is_named_and_no_proof_is_featured_on_a_wrong_clock() {
    let scratch = Scratch::new();
    let capture = scratch.path("odd.pcap");
    tool(&[
        "simulate",
        "-o",
        &capture,
        "--nodes",
        "4",
        "--topology",
        "line",
        "--offset",
        "2=42",
        "--tamper",
        "3",
    ])
    .exits(0);
    let ran = tool(&["report", &capture, "-o", "-"])
        .prints("tampering</span> <b>ea30f6ad (10.77.0.3:7000)");
    let (_, featured) = ran.out.split_once("<h2>A proof</h2>").unwrap();
    assert!(!featured.contains("on f55a9b08's clock"));
}
