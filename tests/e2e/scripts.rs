//! `probe` with a user's scripts, against a real node.

use std::fs;

use crate::support::daemon::{Daemon, isolated};
use crate::support::*;

const RELAY: &str = "\
# A relay passes a request on, and the answer back.
neighbor near
neighbor far
near send request --event far
far expect --type request
far answer
near expect --type response

near send request --event far --hop-limit 1
far expect-none --type request --within 0.5
";

fn play(scripts: &[&[u8]], options: &[&str]) -> (Scratch, Ran) {
    let scratch = Scratch::new();
    let node = Daemon::start(&scratch.path("control"), &["--key", &scratch.path("key")]);
    let mut probe =
        command(&["probe", "--to", &node.address, "--control", &node.control, "--timeout", "20"]);
    for (number, script) in (1..).zip(scripts) {
        scratch.file(&format!("{number}.probe"), script);
        probe.arg(format!("{number}.probe"));
    }
    let ran = run(probe.args(options).current_dir(scratch.path("")), b"");
    assert_eq!(node.ask(&["status"])["peers"], "0");
    (scratch, ran)
}

#[test]
fn a_script_passes_however_it_was_saved_and_a_failure_has_its_line_and_what_came() {
    let windows: Vec<_> = format!("\u{feff}{}", RELAY.replace('\n', "\r\n"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let wrong = RELAY.replace("--hop-limit 1", "--hop-limit 9");
    let (scratch, ran) = play(
        &[RELAY.as_bytes(), &windows, wrong.as_bytes()],
        &["--junit", "out.xml", "--capture", "out.pcap"],
    );
    ran.exits(1)
        .prints("3 expectations held")
        .prints("line 10, `far expect-none --type request --within 0.5`: expected no such datagram, and this came: [valid] Request")
        .prints("2 passed, 1 failed");
    assert!(
        fs::read_to_string(scratch.path("out.xml")).unwrap().contains(r#"tests="3" failures="1""#)
    );
    assert_eq!(
        tool(&["decode", &scratch.path("out.pcap"), "--type", "response"]).out.lines().count(),
        6
    );
}

#[test]
fn a_node_is_held_to_its_control_codes_with_faulty_answers_and_faulty_neighbors() {
    let script = "\
neighbor near --offset 3600
neighbor far
neighbor liar --tamper
near send request --event far
far answer --fault bad-signature
near expect-none --type response --within 0.3
control bounds far &
far expect request loti.originator == node
near send --hex 01
far answer
wait
control bounds 0123abcd --code 4
near send request --event liar
liar answer
near expect-none --type response --within 0.3
near send --hex 00ff
near send request --event node
near expect response loti.event.data contains probe loti.bounds.clock == node
far expect --type notification loti.chain == 0
shell test -S \"$LOTI_CONTROL\"
";
    let (scratch, ran) = play(&[script.as_bytes()], &["--capture", "out.pcap"]);
    ran.exits(0).prints("8 expectations held");
    let forks = "neighbor far --fork --answers --offset -3600\ncontrol bounds far\npause 0.2\n";
    let (forked, ran) = play(&[forks.as_bytes()], &["--capture", "out.pcap"]);
    ran.exits(0);
    tool(&["verify", &forked.path("out.pcap")]).exits(1).prints("[fork]").prints("[clock-skew]");
    tool(&["verify", &scratch.path("out.pcap")])
        .prints("[bad-signature]")
        .prints("[hash-mismatch]");
}

#[test]
fn each_kind_of_step_can_fail() {
    let cases = [
        (
            "near send request --event node\nnear expect loti.path.node == 5 --within 1",
            "with no loti.path.node",
        ),
        (
            "near expect-none --within 0\nnear send request --event node\npause 1\ncontrol status\nnear expect-none --until 5",
            "line 6",
        ),
        (
            "neighbor far --down 0\nnear send request --event far\nfar expect-none --within 20",
            "this came: [valid] Request",
        ),
        ("near send request --event node\npause 1\nshell true\nnear expect --within 0.2", "line 5"),
        ("near expect --within 0.2", "and none came"),
        ("control status --code 4", "expected code 4, and the node accepted"),
        (
            "control bounds 0123abcd &\npause 0",
            "line 2, `control bounds 0123abcd &`: expected code 0, and 4 came",
        ),
        ("shell echo oops; exit 3", "exit status: 3. It printed \"oops\""),
        ("near expect-none --type notification --within 20", "this came: [valid] "),
    ];
    let scripts = cases.map(|(steps, _)| format!("neighbor near\n{steps}\n"));
    let lines = play(&scripts.each_ref().map(|it| it.as_bytes()), &["--json"]).1.exits(1).json();
    for (line, (_, evidence)) in lines.iter().zip(cases) {
        assert!(
            line["result"] == "fail" && line["evidence"].as_str().unwrap().contains(evidence),
            "{line}"
        );
    }
}

#[test]
fn a_mistake_in_any_script_is_found_before_anything_is_sent() {
    let (scratch, (node, to)) = (Scratch::new(), listener("127.0.0.1"));
    let sound = scratch.file("sound", format!("shell touch {}\n", scratch.path("ran")));
    for (line, cause) in [
        ("far send request", "no neighbor is called far"),
        ("near send request --event fa", "no neighbor is called fa"),
        ("near send request --hop-limit many", "--hop-limit"),
        ("near send request --fault broken-link", "only a response can have that fault"),
        ("near answer --fault bad-path", "only a request can have that fault"),
        ("near send request --event node", "needs --control"),
        ("near expect-none loti.hop_limt == 1", "no such field"),
        ("near expect-none loti.resend_of", "only a capture has it"),
        ("near expect --type 'request", "quote is never closed"),
        ("control status", "needs --control"),
        ("neighbor node", "a keyword of scripts"),
    ] {
        let script = scratch.file("script", format!("neighbor near\n\n{line}\n"));
        tool(&["probe", &sound, &script, "--to", &to])
            .exits(2)
            .tells("script: line 3")
            .tells(cause);
    }
    node.set_nonblocking(true).unwrap();
    assert!(node.recv(&mut [0; 9]).is_err() && !fs::exists(scratch.path("ran")).unwrap());
}

#[test]
fn a_listed_script_runs_as_a_users_own_and_only_picks_checks() {
    assert_eq!(tool(&["probe", "--list"]).exits(0).out.lines().count(), 20);
    let script = tool(&["probe", "--list", "--only", "ignore-stranger"]).exits(0).out;
    play(&[script.as_bytes()], &[]).1.exits(0).prints("2 expectations held");
    let ran = play(&[], &["--only", "hop-limit", "--json"]).1.exits(0);
    assert_eq!(column(&ran.json()[..1], "check"), ["hop-limit"]);
    assert_eq!((ran.json().len(), &ran.summary()["passed"]), (2, &1.into()));
}

#[test]
fn the_manuals_regression_suite_passes() {
    let page = fs::read_to_string(root().join("docs/implementing.md")).unwrap();
    let suite = page.split_once("## A regression suite").unwrap().1.split("```").nth(1).unwrap();
    let scratch = Scratch::new();
    scratch.file("suite.sh", suite.strip_prefix("sh\n").unwrap());
    isolated(
        &format!("ip link set lo up; PATH={}:$PATH sh suite.sh", BUILT.display()),
        &scratch.path(""),
    )
    .exits(0)
    .prints("3 passed, 0 failed")
    .prints("rule 1 dropped");
}
