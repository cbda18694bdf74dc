//! A daemon over time: restarts, bursts, and clients and readers that misbehave.

use std::io::{BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::{fs, thread};

use serde_json::json;

use crate::support::daemon::{Daemon, eventually, request, stop};
use crate::support::*;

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
    node.ctl(&["peer-rm", "3"]).exits(4);
    assert_eq!(listed(&node), ["4", "8"]);
    node.ask(&["route-rm", "8"]);
    stop(node);
    assert_eq!(listed(&start(&[])), ["4", ""]);
}

#[test]
fn commands_outlast_a_restart_with_the_same_flags_and_the_last_route_wins() {
    let scratch = Scratch::new();
    let [(_first, here), (_second, there)] = [(); 2].map(|()| listener("127.0.0.1"));
    let line = format!(
        "--id 1 --store {} --peer 2:{here} --peer 3:{here} --peer 4:{here} --route 8:2 --route 8:3 --route 9:2",
        scratch.path("store")
    );
    let start = || Daemon::start(&scratch.path("control"), &line.split(' ').collect::<Vec<_>>());
    let id = |number: u8| format!("0x{number:032x}");
    let route = |to, next_hop| format!("{}:{}", id(to), id(next_hop));
    let node = start();
    assert_eq!(node.ask(&["route-ls"])["route"], json!([route(8, 3), route(9, 2)]));
    node.ctl(&["route-add", "8:5"]).exits(2).tells("is not a peer");
    node.ask(&["route-add", "8:4"]);
    node.ask(&["peer-rm", "2"]);
    node.ask(&["peer-add", &format!("3:{there}")]);
    stop(node);
    for _ in 0..2 {
        let node = start();
        assert_eq!(node.ask(&["route-ls"])["route"], json!([route(8, 4)]));
        assert_eq!(
            node.ask(&["peer-ls"])["peer"],
            json!([format!("{} {there}", id(3)), format!("{} {here}", id(4))])
        );
        stop(node);
    }
}

#[test]
fn a_ring_needs_only_its_peers_and_outlives_a_relay() {
    let scratch = Scratch::new();
    let mut ring = Vec::from(
        ["1", "2", "3", "4", "5"].map(|id| Daemon::start(&scratch.path(id), &["--id", id])),
    );
    (0..5).for_each(|at| ring[at].link(&ring[(at + 1) % 5]));
    ring[4].await_ticks(30);
    let event = ring[2].publish("far away");
    let relays = |node: &Daemon| node.ask(&["chain", &event])["upperBound"].to_string();
    let dead = [1, 3].into_iter().find(|at| relays(&ring[0]).contains(&ring[*at].id)).unwrap();
    let dead = ring.remove(dead).id.clone();
    assert!(!relays(&ring[0]).contains(&dead));
    let creator = ring.iter().find(|node| event.starts_with(&node.id)).unwrap();
    eventually(|| creator.ask(&["peer-ls"])["hearsUs"].to_string().contains("unknown"));
}

#[test]
fn ctl_takes_what_scripts_give_to_loti() {
    let scratch = Scratch::new();
    let node = Daemon::start(&scratch.path("control"), &["--id", "1"]);
    assert_eq!(node.ctl(&["-q", "publish", "hello"]).exits(0).out, "");
    assert_eq!(node.ctl(&["--quiet", "event", "find", "absent"]).exits(4).err, "");
    assert_eq!(node.ask(&["event", "find", "ell"])["matches"][0]["content"], "hello");
    node.ctl(&["node", "status"]).exits(0).prints("events: 1");
    node.ctl(&["key", "show"]).exits(0).prints("publicKey");
    let chain = node.ask(&["chain", "last", "--from", "0", "--to", "9000000000000000000"]);
    assert_eq!(
        [&chain["ok"], &chain["lowerBound"][0]["creator"]],
        [&json!(true), &json!(format!("0x{}", node.id))]
    );
    let refusal = node
        .ctl(&["--json", "bounds", "last", "--from", "2", "--to", "1"])
        .exits(2)
        .json()
        .remove(0);
    assert_eq!(
        refusal,
        json!({"ok": false, "code": 2, "error": "the range ends before it starts"})
    );
    node.process.signal("HUP");
    node.await_ticks(2);
    node.ask(&["node", "stop"]);
    node.process.finish().exits(0);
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
        let reply = request(&first.control, &format!("publish event {number}"));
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

/// Knows only `lotid`'s commands, and is silent on `publish`.
fn play_lotid(control: &str) {
    let server = UnixListener::bind(control).unwrap();
    thread::spawn(move || {
        let mut unanswered = Vec::new();
        for mut stream in server.incoming().flatten() {
            let line = BufReader::new(&stream).lines().next().unwrap().unwrap();
            let reply = match line.split(' ').next().unwrap() {
                "db-backup" | "db-restore" => format!("OK 0\ngot\t{line}"),
                "publish" => {
                    unanswered.push(stream);
                    continue;
                }
                verb => format!("ERR 2 unknown command: {verb}"),
            };
            write!(stream, "LOTI/1 {reply}\n\n").unwrap();
        }
    });
}

#[test]
fn ctl_refuses_only_what_lotid_would_misread_and_gives_up_on_silence() {
    let scratch = Scratch::new();
    let [lotid, plain, spaced] = ["lotid", "x", "my x"].map(|name| scratch.path(name));
    play_lotid(&lotid);
    let ctl = |words: &[&str]| {
        tool_with(&[&["ctl", "--control", &lotid, "--timeout", "2"], words].concat(), "hi")
    };
    ctl(&["db-backup", &spaced]).exits(2).tells("first space");
    ctl(&["db-backup", &plain]).exits(0).prints(&format!("db-backup {plain}"));
    ctl(&["db-restore", &sample("unsigned.snapshot")]).exits(0).prints("db-restore /");
    ctl(&["--file", "-", "publish"]).exits(2).tells("--digest-of");
    ctl(&["publish", "hello"]).exits(2).tells("may have been published");
}
