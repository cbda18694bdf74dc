//! `report` on proofs and evidence files, in a real browser.

use std::fs;
use std::process::Command;

use crate::report::assert_in_order;
use crate::support::browser::look;
use crate::support::*;

const CLOCK: &str = "9e8dd83b91181441c6eb69b2500938b9";

const SKEWED: &str = "f55a9b0837f1b8fcfca7c4f7467a099c";

fn forged(name: &str) -> String {
    sample(&format!("forged/{name}"))
}

/// With a question, the page is written with the status of `verify`.
fn report(words: &[&str]) -> String {
    let is_asked =
        words.iter().any(|word| ["--reference", "--content", "--digest-of"].contains(word));
    let status = if is_asked { tool(&[&["verify"], words].concat()).status } else { 0 };
    tool(&[&["report", "-o", "-"], words].concat()).exits(status).out
}

/// The status of the page's own command, in a shell.
fn recheck(text: &str) -> i32 {
    let line = text.lines().find(|line| line.starts_with("loti-tool verify")).unwrap();
    run(Command::new("/bin/sh").args(["-c", line]).env("PATH", &*BUILT), b"").status
}

#[test]
fn a_proof_is_told_in_plain_words_and_is_green_only_on_a_named_clock() {
    let scratch = Scratch::new();
    let deed = scratch.file("my $deed's text", fs::read(forged("deed.txt")).unwrap());
    let proof = forged("honest.loti");
    let seen =
        look(&[report(&[&proof]), report(&[&proof, "--content", &deed, "--reference", CLOCK])]);
    let dates =
        ["26 December 2026, 16:29:59.153266872 UTC", "26 December 2026, 16:29:59.263138114 UTC"];
    for seen in &seen {
        assert_in_order(
            &seen.text,
            &["\nmy deed\n", dates[0], dates[1], CLOCK, "does not prove", "interval", "The path"],
        );
        assert!(!seen.text.contains("Topology"));
    }
    assert_eq!([recheck(&seen[0].text), recheck(&seen[1].text)], [3, 0]);
    assert_in_order(
        &seen[0].text,
        &["Proven only if", "if that clock is right", "only as good as that clock"],
    );
    assert_in_order(
        &seen[1].text,
        &[
            "named as trusted",
            &format!("The document {deed} existed by 26 December 2026, 16:30:00 UTC"),
        ],
    );
    assert_eq!([seen[0].is_green, seen[1].is_green], [false, true]);
}

#[test]
fn what_is_not_proven_is_never_green_and_fails_its_own_check() {
    let scratch = Scratch::new();
    let honest = forged("honest.loti");
    let mut altered = fs::read(&honest).unwrap();
    let at = altered.windows(7).position(|it| it == b"my deed").unwrap();
    altered[at] = b'M';
    let [cut, altered] =
        [scratch.file("cut.loti", &altered[..200]), scratch.file("altered.loti", &altered)];
    let (skewed, on_skewed) = (forged("skew-hidden.pcap.gz"), sample("answers/skew/skew.loti"));
    let cases: [(&[&str], _); _] = [
        (&[&forged("posing-content.loti"), "--reference", CLOCK], "DOUBTFUL"),
        (&[&forged("posing-digests.loti"), "--reference", CLOCK], "DOUBTFUL"),
        (&[&forged("framed-fork.loti"), "--reference", CLOCK], "DOUBTFUL"),
        (&[&forged("recut.loti"), "--content", &forged("recut.txt")], "DOUBTFUL"),
        (&[&sample("unsigned.loti")], "NOTHING IS SIGNED"),
        (&[&altered, "--reference", CLOCK], "UNSOUND"),
        (&[&cut], "UNSOUND"),
        (&[&honest, "--reference", CLOCK, "--content", &forged("will.txt")], "NOT WHAT WAS ASKED"),
        (&[&honest, "--reference", "7"], "NOT WHAT WAS ASKED"),
        (&[&sample("order.json"), "--reference", CLOCK], "NOT WHAT WAS ASKED"),
        (&[&sample("order.json"), "--content", &forged("will.txt")], "NOT WHAT WAS ASKED"),
        (&[&on_skewed, &skewed, "--reference", SKEWED], "DOUBTFUL"),
    ];
    for (seen, (words, why)) in look(&cases.map(|(words, _)| report(words))).iter().zip(cases) {
        assert_in_order(&seen.text, &["NOT PROVEN", why]);
        let certificate = seen.text.split("Contents:").next().unwrap();
        assert!(!certificate.contains("What it proves") && !seen.is_green, "{words:?}");
        assert_ne!(recheck(&seen.text), 0, "{words:?}");
    }
}

#[test]
fn order_forks_digests_and_long_chains_are_told() {
    let scratch = Scratch::new();
    let [fork, long] = ["fork.json", "long.loti"].map(|name| scratch.path(name));
    let forked = sample("gallery/forked.pcapng");
    let node = tool(&["health", "--json", &forked]).json()[0]["node"].as_str().unwrap().to_string();
    tool(&["prove", "fork", &node, &forked, "-o", &fork]).exits(0);
    let document = scratch.file("abc.txt", "abc");
    let digest = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    tool(&[
        "craft",
        "response",
        "--hops",
        "9",
        "--content",
        digest,
        "--format",
        "raw",
        "-o",
        &long,
    ])
    .exits(0);
    let cases: [(&[&str], &[&str]); _] = [
        (
            &[&sample("order.loti")],
            &["Event A was recorded before event B", "first manuscript", "második"],
        ),
        (
            &[&sample("order.json")],
            &[
                "without relying on any clock",
                "Event A was recorded before",
                "note 0",
                "note 1",
                "in either order",
            ],
        ),
        (&[&fork], &["cannot be relied on", &node, "two different clock events"]),
        (
            &[&long, "--digest-of", &document],
            &["abc.txt existed by", digest, "more records, checked but not drawn"],
        ),
    ];
    for (seen, (words, parts)) in look(&cases.map(|(words, _)| report(words))).iter().zip(cases) {
        assert_in_order(&seen.text, parts);
        assert_eq!(recheck(&seen.text), if words.len() > 1 { 3 } else { 0 }, "{words:?}");
    }
}

#[test]
fn many_proofs_open_with_a_summary_and_redaction_covers_the_command() {
    let (other, honest) = (sample("bounds.loti"), forged("honest.loti"));
    let page = report(&[&[&other[..]; 21][..], &[&honest, "--reference", CLOCK]].concat());
    assert_in_order(
        &page,
        &["Not proven: 21 of 22 proofs", "bounds.loti", "honest.loti", "Left out: 2 certificates"],
    );
    let given = hex::encode(fs::read(honest).unwrap());
    let page = report(&["--hex", &given, "--redact"]);
    assert!(
        page.contains("What it proves")
            && !page.contains("my deed")
            && !page.contains(&hex::encode("my deed"))
    );
}
