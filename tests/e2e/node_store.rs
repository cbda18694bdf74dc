//! A daemon's store: where it is, its older formats, backups and restores.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::{fs, thread};

use loti_core::identity::Identity;
use loti_core::snapshot::snapshot_of;
use loti_core::wire::{BodyBuf, RecordBuf, Salt, Tick, Timestamp};
use serde_json::{Value, json};

use crate::support::daemon::{Daemon, isolated, request, stop};
use crate::support::*;

fn records(file: &str) -> Vec<Value> {
    let mut line = tool(&["decode", "--json", file]).exits(0).json().remove(0);
    serde_json::from_value(line["snapshot"]["records"].take()).unwrap()
}

#[test]
fn a_signed_node_has_a_store_beside_its_key_unless_told_otherwise() {
    let scratch = Scratch::new();
    let start = |key: &str, flags: &[&str]| {
        Daemon::start(&scratch.path("control"), &[&["--key", &scratch.path(key)], flags].concat())
    };
    for (key, store) in [("a.key", "a.redb"), ("node.1", "node.1.redb")] {
        let throwaway = start(key, &["--no-store"]);
        throwaway.publish("lost");
        stop(throwaway);
        assert!(!fs::exists(scratch.path(store)).unwrap());
        start(key, &[]).publish("kept");
        assert_eq!(start(key, &[]).ask(&["event-find", "t"])["content"], json!(["kept"]));
        assert!(fs::exists(scratch.path(store)).unwrap());
    }
    let script =
        "mkdir keys; cp a.key keys; mount -o bind,ro keys keys; $0 node --key keys/a.key --port 0";
    isolated(script, &scratch.path(""))
        .exits(2)
        .tells("Read-only")
        .tells("--store")
        .tells("--no-store");
}

#[test]
fn stores_of_the_older_formats_open_whole() {
    for (format, contents, peers) in
        [(1, &["alpha", "beta"][..], 0), (2, &["alpha", "beta", "gamma"], 2)]
    {
        let scratch = Scratch::new();
        let (packed, mut bytes) = (sample(&format!("format-{format}.redb.gz")), Vec::new());
        flate2::read::GzDecoder::new(fs::File::open(&packed).unwrap())
            .read_to_end(&mut bytes)
            .unwrap();
        let (store, before) = (scratch.file("store", bytes), records(&packed));
        for _ in 0..2 {
            let node = Daemon::start(
                &scratch.path("control"),
                &["--id", "1", "--store", &store, "--bind", "::1"],
            );
            assert_eq!(node.ask(&["event", "find", "a"])["content"], json!(contents));
            assert_eq!(node.ask(&["status"])["peers"], peers.to_string());
            for event in node.ask(&["events"])["event"].as_array().unwrap() {
                node.ask(&["bounds", event.as_str().unwrap()]);
            }
        }
        let after = records(&store);
        assert!(
            before.len() > contents.len() && before.iter().all(|record| after.contains(record))
        );
        // No chain has started anew.
        let tip = &before.iter().rfind(|it| it["chain"] == 0).unwrap()["hash"];
        assert!(after.iter().any(|it| it["chain"] == 0 && it["references"][0]["hash"] == *tip));
    }
}

#[test]
fn a_restore_forks_nothing_however_often_it_is_done() {
    let scratch = Scratch::new();
    let [key, backup, kept, capture] =
        ["a.key", "backup", "kept", "kept/traffic.pcap"].map(|it| scratch.path(it));
    fs::create_dir(&kept).unwrap();
    let neighbor = Daemon::start(
        &scratch.path("b"),
        &["--key", &scratch.path("b.key"), "--capture", &capture],
    );
    let start = |store: &str, flags: &[&str]| {
        let node = Daemon::start(
            &scratch.path("a"),
            &[&["--key", &key, "--store", &scratch.path(store)], flags].concat(),
        );
        node.link(&neighbor);
        node.await_ticks(12);
        node
    };
    let mut proofs = 0;
    let mut prove = |node: &Daemon, event: &str| {
        for asker in [node, &neighbor] {
            proofs += 1;
            asker.ask(&["prove", "bounds", event, "-o", &format!("{kept}/{proofs}.loti")]);
        }
    };
    let node = start("kept/0.redb", &[]);
    let early = node.publish("early");
    prove(&node, &early);
    let late = node.publish("just before the backup");
    node.ask(&["db", "backup", "--out", &backup]);
    prove(&node, &node.publish("lost"));
    let id = node.id.clone();
    stop(node);
    for store in ["kept/1.redb", "kept/2.redb"] {
        let node = start(store, &["--restore", &backup]);
        for round in 0..2 {
            for event in [&early, &late, &node.publish("new")] {
                prove(&node, event);
            }
            node.ask(&["db-backup", &format!("{}-{round}", scratch.path(store))]);
            node.ctl(&["db-restore", &backup]).exits(6).tells("lacks 1 event");
            node.ask(&["db-restore", "--force", &backup]);
            node.await_ticks(12);
        }
        stop(node);
    }
    let clocks = ["--reference", &id, "--reference", &neighbor.id.clone()].map(str::to_owned);
    stop(neighbor);
    let clocks = clocks.each_ref().map(String::as_str);
    tool(&[&["verify", &kept, "--expect-event", &early[33..]], &clocks[..]].concat())
        .exits(0)
        .prints("Proven");
    tool(&["prove", "fork", &id, &kept]).exits(1).tells("show no fork");
    tool(&[
        "node",
        "--port",
        "0",
        "--key",
        &key,
        "--store",
        &scratch.path("kept/0.redb"),
        "--restore",
        &backup,
    ])
    .exits(2)
    .tells("has records already");
}

#[test]
fn a_large_store_is_backed_up_read_and_restored_while_its_node_ticks() {
    let scratch = Scratch::new();
    let [key, store, backup] = ["a.key", "a.redb", "backup"].map(|name| scratch.path(name));
    let node = Daemon::start(&scratch.path("control"), &["--key", &key]);
    let publish =
        |number: usize| request(&node.control, &format!("publish {number} {}", "x".repeat(60_000)));
    let first = node.publish("first");
    thread::scope(|scope| {
        for client in 0..10 {
            scope.spawn(move || (0..120).for_each(|at| drop(publish(120 * client + at))));
        }
        tool(&["events", &store]).exits(0).prints(&first[33..41]);
    });
    node.await_ticks(2);
    let prove = |input: &str| tool(&["prove", "bounds", &first, input, "--reference", &node.id]);
    prove(&store).exits(0);

    // This client takes no byte of its snapshot until the node has ticked on.
    let mut stalled = BufReader::new(UnixStream::connect(&node.control).unwrap());
    writeln!(stalled.get_mut(), "db-send").unwrap();
    let heading: Vec<_> =
        stalled.by_ref().lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
    node.await_ticks(20);
    let size: u64 = heading[3].strip_prefix("bytes\t").unwrap().parse().unwrap();
    assert_eq!(
        std::io::copy(&mut stalled.take(size), &mut fs::File::create(&backup).unwrap()).unwrap(),
        size
    );
    prove(&backup).exits(0);

    let whole = fs::read(&backup).unwrap();
    prove(&scratch.file("cut", &whole[..whole.len() - 30]))
        .exits(2)
        .tells("cannot read this snapshot");
    let other = Daemon::start(
        &scratch.path("other"),
        &["--key", &key, "--store", &scratch.path("other.redb")],
    );
    assert_eq!(other.ask(&["db-restore", &backup])["events"], "1201");
    other.ask(&["bounds", "last"]);

    // A kill in mid-restore leaves a draft, which the next start removes.
    let mut upload = UnixStream::connect(&other.control).unwrap();
    upload.write_all(&[b"db-take\n", &whole[..9 << 20]].concat()).unwrap();
    drop(other);
    let drafts = || {
        fs::read_dir(scratch.path(""))
            .unwrap()
            .filter(|it| it.as_ref().unwrap().file_name().to_string_lossy().starts_with(".draft"))
            .count()
    };
    assert_eq!(drafts(), 1);
    let other = Daemon::start(
        &scratch.path("other"),
        &["--key", &key, "--store", &scratch.path("other.redb")],
    );
    assert_eq!((drafts(), &other.ask(&["status"])["events"]), (0, &json!("1201")));

    // A store of this size is not read through as it opens.
    stop(node);
    let mut bytes = fs::read(&store).unwrap();
    let spots: Vec<_> =
        (0..bytes.len()).filter(|at| bytes[*at..].starts_with(b"777 xxx")).collect();
    spots.into_iter().for_each(|at| bytes[at] = b'8');
    fs::write(&store, bytes).unwrap();
    let node = Daemon::start(&scratch.path("control"), &["--key", &key]);
    node.ctl(&["db-backup", &backup]).exits(6).tells("the node stopped after");
    node.ctl(&["event-find", "877 x"]).exits(2).tells("cut short");
    assert!(fs::read(&backup).unwrap() == whole);
    node.ask(&["db-restore", &backup]);
    node.ask(&["event-find", "777 x"]);
}

/// The daemon's `work` is a folder of its own, as `/tmp` is under the packaged unit.
const PRIVATE_FOLDER: &str = r#"
    mkdir work
    unshare -m sh -c 'mount -t tmpfs none work; exec $0 node --key a.key --port 0 --control a.sock' $0 &
    until [ -S a.sock ]; do sleep 0.05; done
    trap '$0 ctl --control a.sock quit' EXIT
    $0 ctl --control a.sock publish hello
    $0 ctl --control a.sock db-backup work/backup
    $0 ctl --control a.sock publish again
    $0 ctl --control a.sock db-restore --force work/backup
"#;

#[test]
fn ctl_itself_writes_and_reads_the_backup() {
    let scratch = Scratch::new();
    isolated(PRIVATE_FOLDER, &scratch.path("")).exits(0).prints("backup\nevents: 1\n");
    assert_eq!(records(&scratch.path("work/backup"))[0]["data"], hex::encode("hello"));
}

const FULL_DISK: &str = r#"
    mkdir disk; mount -t tmpfs -o size=1m none disk
    $0 node --id 1 --port 0 --store disk/store --control a.sock 2> log &
    until [ -S a.sock ]; do sleep 0.05; done
    head -c 8000 /dev/zero | tr '\0' x > content
    while $0 ctl --control a.sock publish --file content; do :; done > acknowledged
    wait $! || cp disk/store store
"#;

#[test]
fn the_log_calls_nothing_published_that_a_full_disk_loses() {
    let scratch = Scratch::new();
    isolated(FULL_DISK, &scratch.path("")).exits(0);
    let [log, acknowledged] =
        ["log", "acknowledged"].map(|it| fs::read_to_string(scratch.path(it)).unwrap());
    assert!(log.contains("No space left"), "{log}");
    let node =
        Daemon::start(&scratch.path("control"), &["--id", "1", "--store", &scratch.path("store")]);
    let kept = node.ctl(&["events"]).out;
    assert!(kept.lines().count() > 5 && kept.starts_with(&acknowledged));
    assert_eq!(log.matches("published event").count(), acknowledged.lines().count());
}

#[test]
fn lotids_store_is_named_with_the_way_to_a_snapshot() {
    let scratch = Scratch::new();
    let lmdb =
        scratch.file("state.lmdb", [&[0; 16][..], &[0xde, 0xc0, 0xef, 0xbe], &[0; 8000]].concat());
    for line in [
        "verify",
        "events",
        "prove fork 1",
        "node --id 1 --port 0 --store",
        "node --id 1 --port 0 --restore",
    ] {
        let words: Vec<_> = line.split(' ').chain([&lmdb[..]]).collect();
        tool(&words).exits(2).tells("LMDB").tells("--clock-interval 0");
    }
}

#[test]
fn filler_in_a_snapshot_changes_no_verdict_of_prove() {
    let node = Identity::sample(0);
    let record = |body, salt, references: &[&RecordBuf]| {
        node.record(body, Salt(salt), references.iter().map(|it| it.name()).collect())
    };
    let tick = |chain, second: i64, references: &[&RecordBuf]| {
        record(
            BodyBuf::Tick(Tick {
                chain,
                timestamp: Timestamp((1_790_000_000 + second) * Timestamp::SECOND),
            }),
            0,
            references,
        )
    };
    // With its coarse tick in the future, the other event shows that the upper bound is backdated.
    for (coarse_time, status) in [(0, 0), (1000, 1)] {
        let (lower, coarse) = (tick(0, 0, &[]), tick(1, coarse_time, &[]));
        let sought = record(BodyBuf::Content(b"sought".into()), 1, &[&lower]);
        let other = record(BodyBuf::Content(b"other".into()), 2, &[&lower, &coarse]);
        let upper = tick(0, 1, &[&lower, &sought, &other]);
        let ticks = [&lower, &upper, &coarse].map(|it| [it.encode(), vec![0; 4]].concat());
        for count in [0, 400] {
            let filler = (0..count)
                .map(|salt| record(BodyBuf::Content(vec![b'x'; 60_001]), salt, &[&upper]));
            let events: Vec<_> =
                filler.chain([sought.clone(), other.clone()]).map(|it| it.encode()).collect();
            let scratch = Scratch::new();
            let file = scratch.file("snapshot", snapshot_of(&events, &ticks));
            let [event, clock] = [sought.hash.view().to_string(), node.id.to_string()];
            tool(&["prove", "bounds", &event, &file, "--reference", &clock]).exits(status);
        }
    }
}
