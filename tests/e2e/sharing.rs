//! Picking out, naming and hiding, for output that is to be passed on.

use crate::support::frames::*;
use crate::support::*;

const CREATOR: &str = "178d77065c0fe7fb7e71c94c97bfb91f";

#[test]
fn times_and_senders_select() {
    let capture = sample("line-fragmented.pcapng");
    let all = tool(&["decode", "--json", &capture]).json();
    let selected = |options: &[&str]| {
        tool(&[&["decode", "--json", &capture], options].concat()).exits(0).json()
    };
    let in_second: Vec<_> = all
        .iter()
        .filter(|it| it["time"].as_str().unwrap().contains("17:13:38."))
        .cloned()
        .collect();
    for [since, until] in [
        ["2026-12-25T17:13:38Z", "2026-12-25T18:13:39+01:00"],
        ["2026-12-25 17:13:38.000 UTC", "17:13:39"],
        ["1798218818", "1798218818.999999999"],
    ] {
        assert_eq!(selected(&["--since", since, "--until", until]), in_second, "{since}");
    }
    tool(&["decode", &capture, "--since", "2026-12-25 17:13:38"]).exits(2).tells("zone");
    let sent: Vec<_> = all.iter().filter(|it| it["loti"]["sender"] == CREATOR).cloned().collect();
    assert_eq!(selected(&["--sender", &CREATOR[..8]]), sent);
    assert!(selected(&["--node", CREATOR]).len() > sent.len());
}

#[test]
fn names_come_from_a_file_in_any_of_its_forms() {
    let scratch = Scratch::new();
    let named = |text: &str| {
        let file = scratch.file("names", text.replace("ID", CREATOR));
        tool(&["decode", &sample("line-fragmented.pcapng"), "--names", &file, "--sender", "Zoë B"])
    };
    for text in [
        "ID=Zoë B",
        "\u{feff}# ours\r\n\r\n0xID\tZoë B\r\n",
        "# Wireshark\n\"ID\",\"Zo\\xc3\\xab B\"\n",
    ] {
        named(text).exits(0).prints("Notification from Zoë B");
    }
    named("ID=a\nb").exits(2).tells("line 2: expected ID=NAME");
    named("ID=a\nID=b").exits(2).tells("another name");
}

#[test]
fn redacted_output_has_the_verdicts_and_none_of_the_content() {
    let scratch = Scratch::new();
    let secret = "three hops away";
    let cut = scratch.file("cut", hex::encode(&case(3)[..103]));
    let [capture, proof] = ["line-fragmented.pcapng", "three-hops.loti"].map(sample);
    let other = scratch.file("other", "other");
    for words in [
        &["decode"][..],
        &["decode", "-V"],
        &["decode", "-x"],
        &["decode", "--json"],
        &["verify", "--content", &other],
        &["events"],
        &["events", "--json"],
        &["report", "-o", "-"],
    ] {
        let output = |option: &[&str]| tool(&[words, &[&capture, &proof, &cut], option].concat());
        let shows = |ran: &Ran| {
            [&secret[..10], &hex::encode(&secret[..10])].iter().any(|it| ran.out.contains(it))
        };
        let [plain, redacted] = [output(&[]), output(&["--redact"])];
        assert!(shows(&plain) && !shows(&redacted), "{words:?}");
        assert_eq!(plain.out.matches("valid").count(), redacted.out.matches("valid").count());
    }
    tool(&["extract", &capture, "--redact", "-o", &scratch.path("out")])
        .exits(2)
        .tells("cannot apply");
}
