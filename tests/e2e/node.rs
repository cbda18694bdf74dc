//! Real daemons on loopback.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::sync::mpsc;
use std::thread;

use serde_json::{Value, json};

use crate::support::daemon::{Daemon, eventually};
use crate::support::*;

/// Three signed nodes in a line, linked for long enough that any new event can be proven.
fn line(scratch: &Scratch, flags: &[&str]) -> [Daemon; 3] {
    let start = |name: &str, more: &[&str]| {
        let (key, capture) =
            (scratch.path(&format!("{name}.key")), scratch.path(&format!("{name}.pcap")));
        Daemon::start(
            &scratch.path(name),
            &[&["--key", &key, "--capture", &capture], flags, more].concat(),
        )
    };
    let (far, middle) = (start("far", &[]), start("middle", &[]));
    let route = format!("{}:{}", far.id, middle.id);
    let near = start("near", &["--route", &route][..if flags.contains(&"flood") { 0 } else { 2 }]);
    near.link(&middle);
    middle.link(&far);
    [&near, &middle, &far].iter().for_each(|node| node.await_ticks(6));
    [near, middle, far]
}

#[test]
fn an_event_is_proven_across_two_hops() {
    for flags in [&[][..], &["--bind", "::1", "--routing", "flood"]] {
        let scratch = Scratch::new();
        let [near, middle, far] = line(&scratch, flags);
        let (content, proof) =
            (scratch.file("content", b"\x00binary\n\xff"), scratch.path("proof.loti"));
        let first = format!(
            "{}:{}",
            far.id,
            far.ask(&["publish", "--file", &content])["event"].as_str().unwrap()
        );
        near.ask(&["prove", "bounds", &first, "-o", &proof]);
        tool(&["verify", &proof, "--content", &content, "--reference", &near.id]).exits(0);
        assert_eq!(
            near.ask(&["chain", &first])["lower"]
                .as_array()
                .unwrap()
                .last()
                .unwrap()
                .as_str()
                .unwrap()[10..42],
            far.id
        );

        near.await_ticks(3);
        let second = near.publish("later");
        assert_eq!(near.ask(&["order", &first, &second])["order"], "-1");
        assert_eq!(near.ask(&["prove", "order", &second, &first, "-o", &proof])["order"], "1");
        tool(&["verify", &proof]).exits(0).prints("came after");

        middle.process.signal("TERM");
        middle.process.finish().exits(0);
        assert!(!fs::exists(&middle.control).unwrap());
        tool(&[
            "verify",
            &scratch.path("middle.pcap"),
            "--content",
            &content,
            "--reference",
            &middle.id,
        ])
        .exits(0);
    }
}

#[test]
fn a_kill_in_mid_publishing_loses_no_event_and_forks_no_chain() {
    let scratch = Scratch::new();
    let (neighbor, address) = listener("127.0.0.1");
    let (key, store, control) =
        (scratch.path("key"), scratch.path("store"), scratch.path("control"));
    let flags = [
        "--key",
        &key,
        "--store",
        &store,
        "--peer",
        &format!("9:{address}"),
        "--clock-interval",
        "0.01",
    ];
    let mut acknowledged = Vec::new();
    for _ in 0..3 {
        let mut node = Daemon::start(&control, &flags);
        let (sender, events) = mpsc::channel();
        thread::scope(|scope| {
            for _ in 0..3 {
                let replies = std::iter::repeat_with(|| {
                    tool(&["ctl", "--control", &control, "--json", "publish", "x"])
                });
                let sender = sender.clone();
                scope.spawn(move || {
                    replies
                        .take_while(|ran| ran.status == 0)
                        .for_each(|ran| sender.send(ran.json()[0]["event"].clone()).unwrap())
                });
            }
            acknowledged.extend(events.iter().take(15));
            node.process.child.kill().unwrap();
        });
        acknowledged.extend(events.try_iter());
    }
    let mut announced = Vec::new();
    neighbor.set_nonblocking(true).unwrap();
    let mut buffer = [0; 97];
    while neighbor.recv(&mut buffer).is_ok() {
        announced.push(buffer[29..61].to_vec());
    }
    let node = Daemon::start(&control, &flags);
    let kept = node.ask(&["events"])["event"].as_array().unwrap().clone();
    assert!(acknowledged.len() >= 45 && acknowledged.iter().all(|event| kept.contains(event)));
    node.ask(&["bounds", acknowledged[0].as_str().unwrap()]);
    node.ask(&["db-backup", &scratch.path("backup")]);
    let backup = fs::read(scratch.path("backup")).unwrap();
    assert!(
        !announced.is_empty()
            && announced.iter().all(|hash| backup.windows(32).any(|window| window == hash))
    );
    for private in [&key, &store, &control] {
        assert_eq!(fs::metadata(private).unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn an_event_stays_provable_after_chain_0_has_pruned_it() {
    let scratch = Scratch::new();
    let start = |id| {
        Daemon::start(&scratch.path(id), &["--id", id, "--keep", "40", "--clock-interval", "0.02"])
    };
    let (asker, creator) = (start("1"), start("2"));
    asker.link(&creator);
    creator.await_ticks(28);
    let (event, proof) = (creator.publish("old"), scratch.path("proof"));
    let chains = || {
        asker.ask(&["prove", "chain", &event, "-o", &proof]);
        let line = tool(&["decode", "--json", &proof]).json().remove(0);
        let chain = &line["proof"]["chains"][0];
        [&chain["lower"][0]["chain"], &chain["upper"][0]["chain"]].map(Value::clone)
    };
    eventually(|| chains().iter().all(|chain| *chain != 0));
    tool(&["verify", "--allow-unsigned", &proof, "--reference", "1"]).exits(0);
}

#[test]
fn lotids_snapshot_restores_and_a_bad_one_changes_nothing() {
    let scratch = Scratch::new();
    let (snapshot, flags) =
        (sample("unsigned.snapshot"), ["--id", "1", "--store", &scratch.path("store")]);
    let node = Daemon::start(&scratch.path("control"), &flags);
    node.publish("mine");
    let bytes = fs::read(&snapshot).unwrap();
    let mut flipped = bytes.clone();
    flipped[73] ^= 1;
    for (bad, cause) in [
        (&bytes[..999], "damaged"),
        (&flipped, "does not recompute"),
        (b"not a snapshot", "version"),
    ] {
        node.ctl(&["db-restore", &scratch.file("bad", bad)])
            .exits(6)
            .tells("changed nothing")
            .tells(cause);
    }
    assert_eq!(node.ask(&["event", "last"])["content"], "mine");
    node.ctl(&["db-backup", &scratch.path("store")]).exits(2);
    node.ctl(&["db-restore", &scratch.path("store")]).exits(6).tells("not a snapshot");
    node.ctl(&["db-restore", &snapshot]).exits(6).tells("lacks 1 event");
    node.ctl(&["db-restore", "--force", &snapshot]).exits(0).prints("events: 2");
    node.ask(&["quit"]);
    node.process.finish().exits(0);

    let node = Daemon::start(&scratch.path("control"), &flags);
    assert_eq!(node.ask(&["event-find", "a"])["content"], json!(["alpha", "beta"]));
    node.ask(&["bounds", "last"]);
    Daemon::start(&scratch.path("other"), &["--id", "2"])
        .ctl(&["db-restore", &snapshot])
        .exits(6)
        .tells("this node is");
}

#[test]
fn a_store_that_cannot_be_used_is_named_and_left_untouched() {
    let scratch = Scratch::new();
    let store = scratch.path("store");
    let start = |id, store: &str| {
        tool(&["node", "--id", id, "--bind", "127.0.0.1", "--port", "0", "--store", store]).exits(2)
    };
    let mut node = Daemon::start(&scratch.path("control"), &["--id", "1", "--store", &store]);
    node.publish("needle in the store");
    start("1", &store).tells("another node has it open");
    node.process.child.kill().and_then(|()| node.process.child.wait()).unwrap();

    let sound = fs::read(&store).unwrap();
    let mut altered = sound.clone();
    (0..sound.len())
        .filter(|at| sound[*at..].starts_with(b"needle"))
        .for_each(|at| altered[at] = b'N');
    let lmdb = [&[0; 16][..], &[0xde, 0xc0, 0xef, 0xbe], &[0; 8000]].concat();
    for (id, bytes, cause) in [
        ("2", &sound[..], "belongs to node 00000000000000000000000000000001"),
        ("1", &altered, "damaged"),
        ("1", &sound[..sound.len() / 3], "damaged"),
        ("1", &lmdb, "lotid's own LMDB"),
        ("1", b"my notes", "not a store"),
    ] {
        let path = scratch.file("bad", bytes);
        start(id, &path).tells(cause);
        assert!(fs::read(path).unwrap() == bytes, "{cause}");
    }
}

#[test]
fn refusals_say_why() {
    let scratch = Scratch::new();
    let (_silent, address) = listener("127.0.0.1");
    let node = Daemon::start(
        &scratch.path("control"),
        &["--id", "1", "--expiry", "0.2", "--peer", &format!("2:{address}")],
    );
    let hash = "ab".repeat(32);
    node.ctl(&["bounds", &format!("3:{hash}")]).exits(6).tells("no route to");
    node.ctl(&["bounds", &format!("2:{hash}")]).exits(6).tells("nothing has ever been heard from");
    node.ctl(&["bounds", &hash]).exits(4);
    node.ctl(&["frobnicate"]).exits(2).tells("unknown command");
    node.ctl(&["publish", "--file", &scratch.file("large", vec![1; 65_000])])
        .exits(6)
        .tells("could never be proven");
    tool(&["node", "--id", "2", "--bind", "127.0.0.1", "--port", "0", "--control", &node.control])
        .exits(2)
        .tells("another node is listening");
    tool(&["ctl", "--control", &scratch.path("none"), "status"]).exits(2).tells("no node answers");
}

#[test]
fn a_node_that_hangs_up_in_mid_request_is_no_success() {
    let scratch = Scratch::new();
    // More than a socket buffers, so the client is still writing when the other end closes.
    let word = "x".repeat(100_000);
    let publish = [&["publish"][..], &[&word[..]; 8]].concat();
    let node = Daemon::start(&scratch.path("control"), &["--id", "1"]);
    node.ctl(&publish).exits(2).tells("control request");

    let path = scratch.path("dying");
    let dying = UnixListener::bind(&path).unwrap();
    thread::spawn(move || dying.accept().map(drop));
    tool(&[&["ctl", "--control", &path], &publish[..]].concat()).exits(2).tells("without a reply");
}

#[test]
fn keygen_never_replaces_a_key() {
    let scratch = Scratch::new();
    let key = scratch.path("key");
    let made = tool(&["keygen", &key]).exits(0).out;
    tool(&["keygen", &key]).exits(2).tells("exists already");
    assert_eq!(tool(&["keygen", "--show", &key]).out, made);
    assert_eq!(Daemon::start(&scratch.path("control"), &["--key", &key]).ctl(&["key"]).out, made);
}
