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
