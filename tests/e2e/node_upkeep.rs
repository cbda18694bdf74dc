//! A daemon over time: restarts, bursts, and clients and readers that misbehave.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::{fs, thread};

use serde_json::json;

use crate::support::daemon::{Daemon, eventually};
use crate::support::*;

fn stop(node: Daemon) {
    node.ask(&["stop"]);
    node.process.finish().exits(0);
}

#[test]
fn peers_and_routes_outlast_a_restart_and_flags_replace_only_flags() {
    let scratch = Scratch::new();
    let start = |flags: &[&str]| {
        Daemon::start(
            &scratch.path("control"),
            &[&["--id", "1", "--store", &scratch.path("store")], flags].concat(),
        )
    };
    let listed = |node: &Daemon| {
        let digits = |list: &serde_json::Value| -> String {
            list.as_array().unwrap().iter().map(|line| &line.as_str().unwrap()[33..34]).collect()
        };
        [digits(&node.ask(&["peer", "ls"])["peer"]), digits(&node.ask(&["route-ls"])["route"])]
    };
    let (_socket, address) = listener("127.0.0.1");
    let node = start(&["--peer", &format!("2:{address}"), "--route", "6:2@5..9"]);
    node.ask(&["peer-add", &format!("3:{address}")]);
    node.ask(&["route-add", "7:3"]);
    drop(node);
    let node = start(&[]);
    assert_eq!(listed(&node), ["23", "67"]);
    assert!(node.ask(&["route-ls"])["route"][0].as_str().unwrap().ends_with("2@5..9"));
    stop(node);
    let node = start(&["--peer", &format!("4:{address}"), "--route", "8:4"]);
    assert_eq!(listed(&node), ["34", "78"]);
    node.ask(&["peer-rm", "3"]);
    node.ask(&["route-rm", "8"]);
    node.ctl(&["peer-rm", "3"]).exits(4);
    stop(node);
    assert_eq!(listed(&start(&[])), ["4", "7"]);
}

#[test]
fn a_store_of_format_1_opens_whole() {
    let scratch = Scratch::new();
    let mut store = Vec::new();
    flate2::read::GzDecoder::new(fs::File::open(sample("format-1.redb.gz")).unwrap())
        .read_to_end(&mut store)
        .unwrap();
    let node = Daemon::start(
        &scratch.path("control"),
        &["--id", "1", "--store", &scratch.file("store", store)],
    );
    assert_eq!(node.ask(&["event", "find", "a"])["content"], json!(["alpha", "beta"]));
    node.ask(&["bounds", "last"]);
    node.ctl(&["event-find", "gamma"]).exits(4);
}

#[test]
fn a_start_from_a_snapshot_signs_no_second_first_tick() {
    let scratch = Scratch::new();
    let (snapshot, store) = (sample("unsigned.snapshot"), scratch.path("store"));
    let flags = ["--id", "1", "--store", &store, "--restore", &snapshot];
    let node = Daemon::start(&scratch.path("control"), &flags);
    node.ask(&["db", "backup", "--out", &scratch.path("backup")]);
    stop(node);
    let records = |file: &str| {
        tool(&["decode", "--json", file]).json()[0]["snapshot"]["records"]
            .as_array()
            .unwrap()
            .clone()
    };
    let (old, new) = (records(&snapshot), records(&scratch.path("backup")));
    assert!(old.iter().all(|record| new.contains(record)));
    let tick = new.iter().find(|it| it["chain"] == 0 && !old.contains(it)).unwrap();
    assert_eq!(
        tick["references"][0]["hash"],
        old.iter().rfind(|it| it["chain"] == 0).unwrap()["hash"]
    );
    tool(&[&["node", "--port", "0"], &flags[..]].concat()).exits(2).tells("would fork");
}

#[test]
fn a_burst_of_clients_is_refused_nothing_and_proven_two_hops_away() {
    let scratch = Scratch::new();
    let [first, second, third] = ["1", "2", "3"]
        .map(|id| Daemon::start(&scratch.path(id), &["--id", id, "--clock-interval", "0.2"]));
    first.link(&second);
    second.link(&third);
    third.ask(&["route-add", "1:2"]);
    first.await_ticks(8);
    let publish = |number: usize| {
        let mut stream = UnixStream::connect(&first.control).unwrap();
        writeln!(stream, "publish event {number}").unwrap();
        let reply = std::io::read_to_string(stream).unwrap();
        format!("1:{}", reply.strip_prefix("LOTI/1 OK 0\nevent\t").expect(&reply).trim())
    };
    let events: Vec<_> = thread::scope(|scope| {
        let clients: Vec<_> = (0..100)
            .map(|client| {
                scope.spawn(move || (0..50).map(|at| publish(50 * client + at)).collect::<Vec<_>>())
            })
            .collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    events.iter().step_by(251).for_each(|event| drop(third.ask(&["bounds", event])));
    assert_eq!(second.ask(&["peer-ls"])["hearsUs"], json!(["yes", "yes"]));
    first.ctl(&["publish", &"x".repeat(9000)]).exits(0).prints("may not reach distant nodes");
}

#[test]
fn clients_that_leave_and_a_reader_that_stalls_stop_nothing() {
    let scratch = Scratch::new();
    let pipe = scratch.path("pipe");
    program("mkfifo", &[&pipe]).exits(0);
    let _never_read = fs::File::options().read(true).write(true).open(&pipe).unwrap();
    let node = Daemon::start(
        &scratch.path("control"),
        &["--id", "1", "--capture", &pipe, "--expiry", "600", "--clock-interval", "0.005"],
    );
    let (_socket, address) = listener("127.0.0.1");
    (2..20).for_each(|id| drop(node.ask(&["peer-add", &format!("{id}:{address}")])));
    node.await_ticks(200);
    for _ in 0..300 {
        let _ =
            writeln!(UnixStream::connect(&node.control).unwrap(), "bounds 2:{}", "ab".repeat(32));
    }
    eventually(|| node.ctl(&["status"]).out.contains("events: 0"));
    let mut cut = UnixStream::connect(&node.control).unwrap();
    cut.write_all(b"publish I owe Bob 10").and_then(|()| cut.shutdown(Shutdown::Write)).unwrap();
    assert!(std::io::read_to_string(cut).unwrap().starts_with("LOTI/1 ERR 2"));
    assert_eq!(node.ask(&["status"])["events"], "0");
    stop(node);
}

/// A daemon that words its refusals so, has no `clockStep`, and is silent on `publish`.
fn other_daemon(control: &str, unknown: &'static str) {
    let server = UnixListener::bind(control).unwrap();
    thread::spawn(move || {
        let mut unanswered = Vec::new();
        for mut stream in server.incoming().flatten() {
            let line = BufReader::new(&stream).lines().next().unwrap().unwrap();
            let reply = match line.split(' ').collect::<Vec<_>>()[..] {
                ["status"] => "OK 0\nmode\tsigned".into(),
                ["publish-hex"] => format!("ERR 2 {unknown}: publish-hex"),
                ["publish", ..] => {
                    unanswered.push(stream);
                    continue;
                }
                _ => format!("OK 0\ngot\t{line}"),
            };
            write!(stream, "LOTI/1 {reply}\n\n").unwrap();
        }
    });
}

#[test]
fn ctl_refuses_only_what_lotid_would_misread_and_gives_up_on_silence() {
    let scratch = Scratch::new();
    let [lotid, older, spaced] = ["lotid", "older", "my x"].map(|name| scratch.path(name));
    other_daemon(&lotid, "unknown command");
    other_daemon(&older, "unknown command, or wrong arguments");
    let ctl = |control, words: &[&str]| {
        tool_with(&[&["ctl", "--control", control, "--timeout", "2"], words].concat(), "hi")
    };
    ctl(&lotid, &["db-backup", &spaced]).exits(2).tells("first space");
    ctl(&lotid, &["--file", "-", "publish"]).exits(2).tells("--digest-of");
    ctl(&lotid, &["publish", "hello"]).exits(2).tells("may have been published");
    ctl(&older, &["db-backup", &spaced]).exits(0).prints(&format!("db-backup {spaced}"));
    ctl(&older, &["--file", "-", "publish"]).exits(0).prints("publish-hex 0x6869");
}
