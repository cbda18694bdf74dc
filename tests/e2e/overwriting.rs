//! Every command that writes, against every kind of file that could be lost.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use crate::support::daemon::{Daemon, eventually};
use crate::support::tshark::is_root;
use crate::support::*;

/// Each command line with `OUT` for its file, and the kinds that it may replace unforced.
const WRITERS: &[(&str, &[&str])] = &[
    ("decode CAPTURE -w OUT", &["capture", "packed"]),
    ("craft response --hops 60 -o OUT", &["capture", "packed"]),
    ("simulate -o OUT --nodes 3 --duration 30", &["capture", "packed"]),
    ("cut CAPTURE -o OUT", &["capture", "packed"]),
    ("report CAPTURE -o OUT", &[]),
    (
        "prove bounds 7c9c20bc CAPTURE --reference b3c26663c0df06f693532b3679b57795 -o OUT",
        &["proof", "evidence"],
    ),
    ("ctl --control CONTROL prove bounds last -o OUT", &["proof"]),
    ("ctl --control CONTROL db-backup OUT", &["snapshot"]),
    ("probe --to NOBODY --from 127.0.0.1:0 --timeout 0.01 --junit OUT", &[]),
    ("probe --to NOBODY --from 127.0.0.1:0 --timeout 0.01 --capture OUT", &["capture", "packed"]),
    ("send CAPTURE --frames 1 --to NODE --capture OUT", &["capture", "packed"]),
];

struct Bench {
    scratch: Scratch,
    node: Daemon,
}

impl Bench {
    fn new() -> Self {
        let scratch = Scratch::new();
        let node = Daemon::start(
            &scratch.path("control"),
            &["--key", &scratch.path("key"), "--store", &scratch.path("store")],
        );
        node.publish("deed");
        Self { scratch, node }
    }

    fn words(&self, line: &str, out: &str) -> Vec<String> {
        let word = |word| match word {
            "OUT" => out.into(),
            "CAPTURE" => sample("line-fragmented.pcapng"),
            "CONTROL" => self.node.control.clone(),
            "NODE" => self.node.address.clone(),
            "NOBODY" => unused_address("127.0.0.1"),
            word => word.into(),
        };
        line.split(' ').map(word).collect()
    }

    fn run(&self, line: &str, out: &str) -> Ran {
        run(command(&[]).args(self.words(line, out)), b"")
    }
}

#[test]
fn the_table_has_every_command_that_takes_force() {
    let help = tool(&["--help"]).out;
    let commands = commands_in(&help).into_iter();
    let helps = |name: &str| [tool(&[name, "--help"]), tool(&[name, "bounds", "--help"])];
    let writes = |name: &&str| helps(name).iter().any(|help| help.out.contains("--force"));
    let tested =
        WRITERS.iter().filter_map(|(line, _)| line.split(' ').next()).chain(["node", "proxy"]);
    assert_eq!(commands.filter(writes).collect::<BTreeSet<_>>(), tested.collect());
}

#[test]
fn only_a_commands_own_kind_is_replaced_unforced_and_a_key_or_a_store_never() {
    let bench = Bench::new();
    let read = |name| fs::read(sample(name)).unwrap();
    let files = [
        ("capture", read("faults.pcap")),
        ("packed", read("incidents/nat.pcap.gz")),
        ("proof", read("bounds.loti")),
        ("evidence", br#"{"claim": {"type": "fork"}, "records": []}"#.into()),
        ("snapshot", read("unsigned.snapshot")),
        ("key", fs::read(bench.scratch.path("key")).unwrap()),
        ("store", fs::read(bench.scratch.path("store")).unwrap()),
        ("lmdb", [&[0; 16][..], &[0xde, 0xc0, 0xef, 0xbe], &[0; 99]].concat()),
    ];
    for (line, own) in WRITERS {
        for ((kind, bytes), force) in files.iter().flat_map(|file| [(file, ""), (file, " --force")])
        {
            let path = bench.scratch.file("out", bytes);
            let ran = bench.run(&format!("{line}{force}"), &path);
            let may = own.contains(kind)
                || (!force.is_empty() && !["key", "store", "lmdb"].contains(kind));
            let seen = (fs::read(&path).unwrap() != *bytes, !ran.err.contains("is left as it is"));
            assert_eq!(seen, (may, may), "{line}{force} on a {kind}: {}", ran.err);
        }
    }
}

#[test]
fn a_link_is_written_through_and_a_mode_is_kept() {
    let bench = Bench::new();
    let (real, link) = (bench.scratch.path("real"), bench.scratch.path("link"));
    symlink("real", &link).unwrap();
    for (line, _) in WRITERS {
        bench.run(line, &link);
        fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).expect(line);
        fs::write(&real, "old").unwrap();
        bench.run(line, &link);
        assert!(fs::read(&real).unwrap() != b"old" && fs::read_link(&link).is_ok(), "{line}");
        assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640, "{line}");
        fs::remove_file(&real).unwrap();
    }
}

#[test]
fn a_full_disk_keeps_the_old_file_and_gets_no_half_one() {
    let bench = Bench::new();
    let others = ["extract CAPTURE -o .", "keygen OUT", "node --id 1 --port 0 --store OUT"];
    let lines = WRITERS.iter().map(|(line, _)| *line).filter(|line| !line.contains("db-backup"));
    let backup = "ctl --control own.sock db-backup OUT";
    // The daemon that writes a backup must see the same mount.
    let script = r#"cd "$1"; mount -t tmpfs -o size=8k none disk || exit 9; "$2" node --id 1 --bind 127.0.0.1 --port 0 --control disk.sock 2>/dev/null &
        until [ -S disk.sock ]; do sleep 0.05; done; cd disk; echo old > old; ln -s ../disk.sock own.sock; cat /dev/zero > filler 2>/dev/null
        shift; "$@" > /dev/null; kill $!; echo $(ls -A) $(cat old)"#;
    fs::create_dir(bench.scratch.path("disk")).unwrap();
    for line in lines.chain([backup]).chain(others) {
        for name in if others.contains(&line) { &["new"][..] } else { &["old", "new"] } {
            let mut shell = Command::new("unshare");
            shell.args(if is_root() { ["-m"] } else { ["-rm"] }).args([
                "sh",
                "-c",
                script,
                "sh",
                &bench.scratch.path(""),
            ]);
            let ran = run(shell.arg(BUILT.join("loti-tool")).args(bench.words(line, name)), b"");
            assert_eq!(ran.tells("No space left").out.trim(), "filler old own.sock old", "{line}");
            let _ = fs::remove_file(bench.scratch.path("disk.sock"));
        }
    }
}

#[test]
fn a_run_that_fails_keeps_the_old_file_and_saves_its_part_only_where_none_was() {
    let scratch = Scratch::new();
    let (good, missing) = (sample("faults.pcap"), scratch.path("missing"));
    let json = scratch.file(
        "lines",
        tool(&["decode", "--json", &good, "--frames", "1-2"]).out + "{\"loti\": 1}\n",
    );
    for words in [
        &["decode", &good, &missing, "-w"][..],
        &["report", &good, &missing, "-o"],
        &["craft", "--from-json", &json, "-o"],
    ] {
        let old = scratch.file("old", "old");
        tool(&[words, &[&old]].concat()).exits(2);
        assert_eq!(fs::read(old).unwrap(), b"old");
    }
    tool(&["decode", &good, &missing, "-w", &scratch.path("new")]).exits(2);
    assert_eq!(tool(&["decode", &scratch.path("new")]).out.lines().count(), 35);

    let big = scratch.path("big.pcap");
    tool(&["simulate", "-o", &big, "--nodes", "20"]).exits(0);
    let count = || tool(&["decode", "--no-verify", &big]).exits(0).out.lines().count();
    let before = count();
    program(
        "sh",
        &[
            "-c",
            r#"cat "$1" | "$0" decode - -w "$1""#,
            BUILT.join("loti-tool").to_str().unwrap(),
            &big,
        ],
    )
    .exits(0);
    assert_eq!(count(), before);
}

#[test]
fn a_nodes_capture_is_locked_added_to_and_reopened() {
    let scratch = Scratch::new();
    let (_socket, address) = listener("127.0.0.1");
    let peer = format!("2:{address}");
    for capture in ["a.pcap", "a.pcapng"].map(|name| scratch.path(name)) {
        let flags = ["--id", "1", "--peer", &peer, "--capture", &capture];
        let lines = || tool(&["decode", &capture]).out;
        let node = Daemon::start(&scratch.path("control"), &flags);
        eventually(|| lines().lines().count() > 3);
        tool(&[&["node", "--bind", "127.0.0.1", "--port", "0"], &flags[..]].concat())
            .exits(2)
            .tells("locked");
        drop(node);
        let bytes = fs::read(&capture).unwrap();
        fs::write(&capture, &bytes[..bytes.len() - 9]).unwrap();
        let before = lines();
        let node = Daemon::start(&scratch.path("control"), &flags);
        eventually(|| lines().len() > before.len());
        let rotated = scratch.path("rotated");
        fs::rename(&capture, &rotated).unwrap();
        node.process.signal("HUP");
        eventually(|| !lines().is_empty());
        tool(&["decode", &rotated]).exits(0).prints(&before);
    }
    let proof = scratch.file("proof", fs::read(sample("bounds.loti")).unwrap());
    tool(&["node", "--id", "1", "--bind", "127.0.0.1", "--port", "0", "--capture", &proof])
        .exits(2)
        .tells("is a proof");
}
