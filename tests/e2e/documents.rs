//! `stamp` with real nodes, and `verify --documents`.

use std::fs;
use std::process::Stdio;

use serde_json::Value;

use crate::support::browser::{look, print_sheets};
use crate::support::daemon::Daemon;
use crate::support::*;

fn node(scratch: &Scratch, name: &str, flags: &[&str]) -> Daemon {
    Daemon::start(
        &scratch.path(name),
        &[&["--key", &scratch.path(&format!("{name}.key"))], flags].concat(),
    )
}

/// A node with two neighbors, and a folder of documents.
fn office(documents: usize, flags: &[&str]) -> (Scratch, [Daemon; 3]) {
    let scratch = Scratch::new();
    let nodes =
        [node(&scratch, "own", flags), node(&scratch, "bank", &[]), node(&scratch, "court", &[])];
    nodes[1..].iter().for_each(|other| nodes[0].link(other));
    nodes[0].await_ticks(5);
    fs::create_dir_all(scratch.path("deeds/old")).unwrap();
    for number in 0..documents {
        scratch.file(
            &format!("deeds/{}{number}.txt", ["", "old/"][number % 2]),
            format!("deed {number}"),
        );
    }
    scratch.file("deeds/.hidden", "secret");
    scratch.file("clocks", format!("{}=bank\r\n{}=court\r\n", nodes[1].id, nodes[2].id));
    (scratch, nodes)
}

fn within(scratch: &Scratch, line: &str) -> Ran {
    run(command(&[]).args(line.split(' ')).current_dir(scratch.path("")), b"")
}

#[test]
fn a_folder_is_stamped_on_two_clocks_and_a_second_run_does_only_what_is_missing() {
    let (scratch, [own, bank, court]) = office(40, &[]);
    let proof =
        |name: &str, clock: &Daemon| scratch.path(&format!("deeds/{name}.{}.loti", &clock.id[..8]));
    within(&scratch, "stamp deeds --control own")
        .exits(0)
        .prints("40 of 40 documents stamped, 0 not; 80 proofs written");
    tool(&[
        "verify",
        &proof("0.txt", &bank),
        "--digest-of",
        &scratch.path("deeds/0.txt"),
        "--reference",
        &bank.id,
    ])
    .exits(0);
    let check = "verify --documents deeds --references clocks --require 2";
    within(&scratch, check).exits(0).prints("40 of 40 documents proven").prints("bank");

    within(&scratch, "verify deeds --references clocks").exits(3).tells("add --documents");

    let kept = fs::read(proof("0.txt", &bank)).unwrap();
    fs::remove_file(proof("2.txt", &court)).unwrap();
    within(&scratch, check).exits(1).prints("it is proven on 1 named clock, and 2 must agree");
    within(&scratch, "verify --documents deeds/2.txt --references clocks").exits(0);
    scratch.file("deeds/0.txt", "changed");
    within(&scratch, "stamp deeds --control own --references clocks")
        .exits(1)
        .prints("Not stamped: deeds/0.txt: the document has changed")
        .prints("39 of 40 documents stamped, 1 not; 1 proof written");
    assert_eq!(
        (own.ask(&["status"])["events"].as_str(), fs::read(proof("0.txt", &bank)).unwrap()),
        (Some("40"), kept)
    );

    fs::remove_file(scratch.path("deeds/4.txt")).unwrap();
    scratch.file("deeds/new\n.txt", "new");
    fs::copy(proof("8.txt", &bank), proof("6.txt", &bank)).unwrap();
    let lines = within(&scratch, &format!("{check} --json")).exits(1).json();
    let reasons = ["other-content", "no-document", "no-document", "other-content", "no-proof"];
    assert_eq!(
        column(&lines[..6], "reason"),
        [&reasons.map(Value::from)[..], &[Value::Null]].concat()
    );
    scratch.file("deeds/10.txt.loti", "");
    within(&scratch, check)
        .exits(1)
        .prints("Not proven: deeds/10.txt")
        .prints("Proven: deeds/12.txt");
    within(&scratch, "verify --documents deeds/8.txt").exits(3);
    within(&scratch, &format!("verify --documents deeds/8.txt --reference {}", court.id)).exits(0);
}

#[test]
fn a_silent_neighbor_is_named_and_opens_no_incident() {
    let (scratch, [own, bank, court]) = office(2, &["--expiry", "3"]);
    let event = own.publish("deed");
    own.ctl(&["prove", "bounds", &event, "--reference", &bank.id])
        .exits(0)
        .prints(&format!("reference: 0x{}", bank.id));
    own.ctl(&["prove", "bounds", &event, "--reference", "7"]).exits(6).tells("is no neighbor");
    let late = node(&scratch, "late", &[]);
    own.link(&late);
    own.ctl(&["prove", "bounds", &event, "--reference", &late.id])
        .exits(4)
        .tells("Publish it again");
    // This neighbor gossips, and drops every request, as lotid does with these.
    let mut proxy = command(&[
        "proxy",
        "--json",
        "--a",
        &own.address,
        "--b",
        &court.address,
        "--capture",
        &scratch.path("link.pcap"),
    ]);
    let proxy = Running::start(proxy.args([
        "--as-a",
        "127.0.0.1:0",
        "--as-b",
        "127.0.0.1:0",
        "--rule",
        "drop --type request --from b",
    ]));
    let places: Value = serde_json::from_str(&proxy.line()).unwrap();
    own.ask(&["peer-add", &format!("{}:{}", court.id, places["as_b"].as_str().unwrap())]);
    court.ask(&["peer-add", &format!("{}:{}", own.id, places["as_a"].as_str().unwrap())]);
    own.ctl(&["prove", "bounds", &event, "--reference", &court.id]).exits(6).tells("lotid drops");
    within(&scratch, "stamp deeds --control own")
        .exits(0)
        .prints("4 proofs written")
        .tells("lotid drops");
    within(&scratch, "stamp deeds --control own --references clocks --require 1").exits(0);
    proxy.signal("TERM");
    proxy.finish().exits(0);
    within(&scratch, "trace link.pcap").prints("unanswered");
    assert!(!within(&scratch, "health link.pcap").out.contains("queries-failing"));
}

#[test]
fn an_interrupted_run_calls_nothing_stamped_and_a_silent_neighbors_proofs_still_count() {
    let (scratch, [own, bank, court]) = office(2, &["--expiry", "3"]);
    within(&scratch, "stamp deeds --control own").exits(0);
    [bank, court].into_iter().for_each(crate::support::daemon::stop);
    scratch.file("deeds/new.txt", "new");
    let mut stamp = command(&["stamp", "deeds", "--control", "own"]);
    let stamp = Running::start(stamp.current_dir(scratch.path("")).stderr(Stdio::piped()));
    // `stamp` catches signals before it publishes.
    while own.ask(&["status"])["events"] == "2" {
        std::thread::yield_now();
    }
    stamp.signal("INT");
    assert_eq!(stamp.finish().exits(130).tells("Run the command again").out, "");
    within(&scratch, "stamp deeds --control own")
        .exits(0)
        .prints("3 of 3 documents stamped, 0 not; 1 proof written")
        .prints("  2 with a proof on the clock of")
        .tells("dates 1 document");

    let gone = scratch.file("gone.txt", "gone");
    let mut stamp = command(&["stamp", "gone.txt", "deeds", "--control", "own"]);
    let stamp = Running::start(stamp.current_dir(scratch.path("")));
    while own.ask(&["status"])["events"] == "3" {
        std::thread::yield_now();
    }
    fs::remove_file(gone).unwrap();
    scratch.file("deeds/late.txt", "late");
    stamp
        .finish()
        .exits(1)
        .prints("Not stamped: gone.txt: the document was moved or deleted")
        .prints("Not stamped: deeds/late.txt: the document was added")
        .prints("3 of 5 documents stamped, 2 not");
    scratch.file("notes.loti", "text");
    within(&scratch, "stamp notes.loti --control own").exits(2).tells("no document");
}

#[test]
fn clocks_and_their_names_can_come_through_a_pipe() {
    let scratch = Scratch::new();
    let (_, clocks) = proof_on_three_clocks(&scratch, "deed", None);
    let words = ["verify", "--documents", &scratch.path("deed.txt"), "--references", "/dev/stdin"];
    tool_with(&words, format!("{}=bank", clocks[0])).exits(0).prints("on the clock of bank");
}

#[test]
fn each_neighbors_query_is_one_of_its_own() {
    let captures = Scratch::new();
    let (_scratch, [own, bank, court]) =
        office(0, &["--capture", &captures.path("own.pcap"), "--routing", "flood"]);
    let event = own.publish("deed");
    for clock in [&bank.id, &court.id] {
        own.ask(&["prove", "bounds", &event, "--reference", clock]);
    }
    own.await_ticks(30);
    crate::support::daemon::stop(own);
    let lines = tool(&["trace", "--json", &captures.path("own.pcap")]).json();
    assert_eq!(
        column(&lines, "outcome").iter().filter(|it| !it.is_null()).collect::<Vec<_>>(),
        ["answered"; 2]
    );
}

#[test]
fn a_lone_node_stamps_on_its_own_clock_and_says_what_that_is_worth() {
    let scratch = Scratch::new();
    let own = node(&scratch, "own", &[]);
    scratch.file("deed.pdf", "deed");
    within(&scratch, "ctl --control own publish deed.pdf")
        .exits(2)
        .tells("loti-tool stamp deed.pdf");
    within(&scratch, "stamp deed.pdf --control own").exits(0).tells("convinces nobody");
    within(&scratch, &format!("verify --documents deed.pdf --reference {}", own.id)).exits(0);
}

/// A response's chain through three clocks, of which `liar` may be far behind, as a proof of `text`.
pub fn proof_on_three_clocks(
    scratch: &Scratch,
    text: &str,
    liar: Option<&str>,
) -> (String, Vec<String>) {
    let mut line = tool(&[
        "craft",
        "response",
        "--hops",
        "3",
        "--content",
        text,
        "--seed",
        "1",
        "--format",
        "json",
    ])
    .json()
    .remove(0);
    let clocks = column(line["loti"]["lower"].as_array().unwrap(), "creator");
    if let Some(time) = liar {
        line["loti"]["lower"][2]["timestamp"] = time.into();
        line["loti"]["upper"][0]["timestamp"] = time.into();
    }
    let hex = tool_with(&["craft", "--from-json", "-", "--rehash"], line.to_string()).exits(0).out;
    let folder = scratch.path("extracted");
    let clocks: Vec<String> = clocks.iter().map(|it| it.as_str().unwrap().into()).collect();
    let saved =
        tool_with(&["extract", "-", "-o", &folder, "--reference", &clocks[0]], hex).exits(0).out;
    let proof = scratch.path("deed.txt.loti");
    fs::rename(saved.lines().find(|it| it.ends_with(".loti")).unwrap(), &proof).unwrap();
    scratch.file("deed.txt", text);
    (proof, clocks)
}

#[test]
fn enough_clocks_outvote_one_that_backdates() {
    let scratch = Scratch::new();
    let (proof, clocks) = proof_on_three_clocks(&scratch, "deed", Some("2020-01-01T00:00:00Z"));
    let (deed, clocks) = (scratch.path("deed.txt"), clocks.join(","));
    for words in [&["verify", &proof, "--content", &deed][..], &["verify", "--documents", &deed]] {
        let ask = |more: &[&str]| tool(&[words, &["--reference", &clocks], more].concat());
        ask(&[]).exits(1).prints("contradict");
        ask(&["--require", "3"]).exits(1).prints("contradict");
        ask(&["--require", "4"]).exits(2);
        let time = if words.len() == 3 {
            "1 January 2026, 00:00:00 UTC"
        } else {
            "before 2026-01-01 00:00:00.000"
        };
        ask(&["--require", "2"])
            .exits(0)
            .prints(time)
            .prints("dissents: it says between 2020-01-01");
    }
}

#[test]
fn a_summary_dates_an_order_proof_by_its_later_event() {
    // The upper bounds of the file's two events are at 17:13:22.935 and 17:13:24.943.
    let (order, chain) = (sample("order.loti"), sample("chain.loti"));
    let inputs = [&order, &chain, "--reference", "c67795e9ded4a5f7971d9a4d9200b1ae"];
    tool(&[&["verify"], &inputs[..]].concat())
        .exits(0)
        .prints("order.loti: before 2026-12-25 17:13:24.943");
    let page = tool(&[&["report", "-o", "-"], &inputs[..]].concat()).exits(0).out;
    let earliest = page.split_once("The earliest date is").unwrap().1;
    assert!(earliest[..80].contains("17:13:25"), "{}", &earliest[..80]);
}

#[test]
fn a_required_time_is_credited_to_the_clock_that_gave_it() {
    // The three clocks end at 23:59:58, 23:59:59 and 00:00:00, from the creator's to the sender's.
    let scratch = Scratch::new();
    let (proof, clocks) = proof_on_three_clocks(&scratch, "deed", None);
    let (event, inner) =
        (column(&tool(&["events", "--json", &proof]).json(), "event"), scratch.path("inner.loti"));
    let event = event[0]["hash"].as_str().unwrap();
    tool(&["prove", "bounds", event, &proof, "--reference", &clocks[2], "-o", &inner]).exits(0);
    tool(&["verify", &proof, &inner, "--reference", &clocks.join(","), "--require", "2"])
        .exits(0)
        .prints(&format!(
            "inner.loti: before 2025-12-31 23:59:59.000000000 UTC on {:.8}'s clock",
            clocks[1]
        ));
}

#[test]
fn a_certificate_shows_text_as_written_on_one_sheet_and_a_summary_leads_with_the_forgery() {
    let scratch = Scratch::new();
    let (proof, clocks) = proof_on_three_clocks(&scratch, "DEED OF SALE\n\nZoë <b>漢字</b>", None);
    let page = |words: &[&str]| {
        tool(&[&["report", "-o", "-", "--reference", &clocks[0]], words].concat()).out
    };
    let one = page(&[&proof, "--content", &scratch.path("deed.txt")]);
    assert_eq!(print_sheets(&one), 1);
    let mut forged = fs::read(&proof).unwrap();
    *forged.last_mut().unwrap() ^= 1;
    let forged = scratch.file("z.loti", forged);
    let beside_forgery = page(&[&proof, &forged, "--content", &scratch.path("deed.txt")]);
    assert!(
        beside_forgery.find("The inputs have").unwrap() < beside_forgery.find("Proven").unwrap()
    );
    let [one, several] = &look(&[one, page(&[&proof, &forged])])[..] else { panic!() };
    assert!(
        one.text.starts_with("deed.txt\n") && one.text.contains("DEED OF SALE\n\nZoë <b>漢字</b>"),
        "{}",
        one.text
    );
    assert!(one.text.contains("existed by 1 January 2026, 00:00:00 UTC."));
    let place = |text| several.text.find(text).expect(text);
    assert!(place("Not proven: 1 of 2 proofs") < place("This proof is damaged or forged"));
    assert!(place("The earliest date is 1 January 2026") < place("What it proves"));
}
