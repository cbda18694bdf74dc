//! `probe`, against a real node, and against the same node behind a relay that breaks it.

use std::net::UdpSocket;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::support::daemon::Daemon;
use crate::support::*;

type Forward = Arc<dyn Fn(&[u8], String) + Send + Sync>;

const CHECKS: [&str; 20] = [
    "gossip",
    "echo",
    "answer",
    "relay-request",
    "relay-response",
    "fragmented-response",
    "largest-response",
    "hop-limit",
    "ignore-loop",
    "ignore-stranger",
    "ignore-wrong-address",
    "ignore-malformed",
    "ignore-unasked",
    "time-range",
    "duplicates",
    "invalid-then-sound",
    "clock-chains",
    "own-links",
    "own-timestamps",
    "alive",
];

fn results(ran: &Ran, result: &str) -> Vec<String> {
    let lines = ran.json().into_iter().filter(|line| line["result"] == result);
    lines.map(|line| line["check"].as_str().unwrap().into()).collect()
}

#[test]
fn a_sound_node_passes_every_check() {
    let scratch = Scratch::new();
    for identity in [["--key", &scratch.path("key")], ["--id", "1"]] {
        let node = Daemon::start(&scratch.path(&identity[0][2..4]), &identity);
        let ran = tool(&[
            "probe",
            "--json",
            "--to",
            &node.address,
            "--control",
            &node.control,
            "--timeout",
            "30",
        ]);
        assert_eq!(results(&ran.exits(0).tells("--peer"), "pass"), CHECKS);
        assert_eq!(node.ask(&["status"])["peers"], "0");
    }
}

#[test]
fn a_node_that_ticks_faster_than_the_probe_relays_too() {
    let scratch = Scratch::new();
    let node = Daemon::start(&scratch.path("control"), &["--id", "1", "--clock-interval", "0.01"]);
    let [near, far] = [(); 2].map(|()| unused_address("127.0.0.1"));
    let probe = ["probe", "--to", &node.address, "--from", &near, "--from", &far];
    for peer in tool(&[&probe[..], &["--peers"]].concat()).exits(0).out.split("--peer ").skip(1) {
        node.ask(&["peer-add", peer.trim()]);
    }
    let ran = tool(&[&probe[..], &["--json", "--timeout", "30"]].concat()).exits(0);
    assert!(results(&ran, "pass").contains(&"relay-response".into()), "{}", ran.out);
}

/// Changes a datagram on its way, so that the node seems to have the flaw that `check` is for.
/// Gives how often it goes on. Offsets are those of PROTOCOL's fixed layouts.
fn distort(
    check: &str,
    inward: bool,
    bytes: &mut Vec<u8>,
    ids: &[Vec<u8>; 3],
    dead: &AtomicBool,
) -> usize {
    let [node, near, _] = ids;
    let is_own = |bytes: &[u8]| bytes[33..49] == node[..];
    match (check, inward, bytes.first()) {
        ("gossip", false, Some(0)) => return 0,
        ("echo", false, Some(0)) => *bytes = [&bytes[..61], &[0; 4]].concat(),
        ("answer", false, Some(2)) if is_own(bytes) => bytes[90] ^= 1,
        ("relay-request", false, Some(1)) => return 0,
        ("relay-response", false, Some(2)) if !is_own(bytes) => return 0,
        ("hop-limit", true, Some(1)) if bytes.len() > 109 => bytes[101..109].fill(0),
        ("ignore-loop", true, Some(1)) if bytes.len() == 161 => bytes[129] ^= 1,
        ("ignore-stranger", true, Some(1)) => bytes[1..17].copy_from_slice(near),
        ("ignore-malformed", true, Some(3)) => bytes[0] = 1,
        ("alive", true, None) => dead.store(true, Ordering::Relaxed),
        ("alive", false, Some(0)) => return usize::from(!dead.load(Ordering::Relaxed)),
        ("fragmented-response", true, Some(2))
            if (4000..40_000).contains(&bytes.len()) && bytes[85..89] == 4001_u32.to_be_bytes() =>
        {
            return 0;
        }
        ("largest-response", true, Some(2)) => bytes.truncate(32_768),
        ("time-range", false, Some(1)) => bytes[85..93].copy_from_slice(&i64::MIN.to_be_bytes()),
        ("duplicates", false, Some(1)) => return 2,
        ("invalid-then-sound", true, Some(2)) if bytes.get(89..93) == Some(b"Loti") => {
            bytes[89] = b'l'
        }
        ("clock-chains", true, Some(0)) if bytes[24] == 1 => return 0,
        ("clock-chains", true, Some(0)) if bytes[24] == 0 => return 2,
        ("own-links", false, Some(0)) => return 2,
        ("fuzz", true, Some(1)) if bytes.get(49..53) == Some(&[0, 0, 0, 33]) => {
            dead.store(true, Ordering::Relaxed)
        }
        ("fuzz", false, _) => return usize::from(!dead.load(Ordering::Relaxed)),
        _ => {}
    }
    1
}

fn probe_broken(check: &'static str, scratch: &Scratch, options: &[&str]) -> Ran {
    let node = Daemon::start(&scratch.path("control"), &["--key", &scratch.path("key")]);
    let ((front, to), backs) = (listener("127.0.0.1"), [(); 2].map(|()| listener("127.0.0.1")));
    let from = [(); 2].map(|()| unused_address("127.0.0.1"));
    let flags = tool(&["probe", "--peers", "--to", &to]).exits(0).out;
    let peers: Vec<_> = flags.split("--peer ").skip(1).map(|peer| &peer[..32]).collect();
    let (ids, dead) = (
        [&node.id[..], peers[0], peers[1]].map(|id| hex::decode(id).unwrap()),
        Arc::new(AtomicBool::new(false)),
    );
    let relay = |socket: &UdpSocket, check: &'static str, inward, forward: Forward| {
        let (socket, ids, dead) = (socket.try_clone().unwrap(), ids.clone(), dead.clone());
        let (late, queue) = mpsc::channel::<(Instant, Vec<u8>)>();
        let forward_late = forward.clone();
        thread::spawn(move || {
            for (due, bytes) in queue {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                forward_late(&bytes, String::new());
            }
        });
        thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok((length, source)) = socket.recv_from(&mut buffer) {
                let mut bytes = buffer[..length].to_vec();
                let copies = distort(check, inward, &mut bytes, &ids, &dead);
                let is_unasked = bytes.len() > 200
                    && bytes[0] == 2
                    && bytes[1..17] == ids[1][..]
                    && bytes.ends_with(&[0; 4]);
                for copy in 0..copies {
                    let mut bytes = bytes.clone();
                    match (check, copy) {
                        // Our finest clock events count for chain 1 too.
                        ("clock-chains", 1) => bytes[24] = 1,
                        // Before each clock event comes a made-up clock event that it does not reference.
                        ("own-links", 0) if copies == 2 => bytes[29] ^= 1,
                        ("ignore-unasked", _) if inward && is_unasked => {
                            socket.send_to(&bytes, source).unwrap();
                        }
                        _ => {}
                    }
                    if (check, inward, bytes.first()) == ("own-timestamps", false, Some(&0)) {
                        late.send((Instant::now() + Duration::from_millis(2200), bytes)).unwrap();
                    } else {
                        forward(&bytes, source.to_string());
                    }
                }
            }
        });
    };
    for (((back, address), peer), from) in backs.iter().zip(&peers).zip(from.clone()) {
        node.ask(&["peer-add", &format!("{peer}:{address}")]);
        let front = front.try_clone().unwrap();
        // The far neighbor might link a made-up clock event, and its next event would have no proof.
        let check = if (check, peer) == ("own-links", &peers[1]) { "" } else { check };
        relay(back, check, false, Arc::new(move |bytes, _| drop(front.send_to(bytes, &from))));
    }
    let (sources, target) = (from.clone(), node.address.clone());
    relay(
        &front,
        check,
        true,
        Arc::new(move |bytes, source| {
            let known = sources
                .iter()
                .position(|known| *known == source)
                .or((check == "ignore-wrong-address").then_some(0));
            known.map(|index| backs[index].0.send_to(bytes, &target));
        }),
    );
    let patience = if check == "own-timestamps" { "12" } else { "5" };
    let mut probe =
        command(&["probe", "--json", "--to", &to, "--from", &from[0], "--from", &from[1]]);
    probe.args(["--control", &node.control, "--timeout", patience]).args(options);
    run(probe.current_dir(scratch.path("")), b"")
}

#[test]
fn each_check_fails_against_a_node_that_is_broken_in_its_way() {
    let start = |check| (check, thread::spawn(move || probe_broken(check, &Scratch::new(), &[])));
    for (check, probe) in CHECKS.map(start) {
        let (status, result) = if check == "own-timestamps" { (0, "warn") } else { (1, "fail") };
        let ran = probe.join().unwrap().exits(status);
        assert_eq!(results(&ran, result), [check], "{}", ran.out);
    }
}

#[test]
fn the_fuzzer_saves_the_datagram_that_stopped_the_node() {
    let scratch = Scratch::new();
    let ran =
        probe_broken("fuzz", &scratch, &["--fuzz", "100", "--seed", "1", "--junit", "out.xml"])
            .exits(1);
    assert_eq!(results(&ran, "fail"), ["fuzz"]);
    let name = ran.out.split_once("loti-tool send ").unwrap().1.split(' ').next().unwrap();
    let (socket, address) = listener("127.0.0.1");
    tool(&["send", &scratch.path(name), "--to", &address]).tells("sent 1 datagram ");
    let mut datagram = vec![0; 1 << 16];
    socket.recv(&mut datagram).unwrap();
    assert_eq!((datagram[0], &datagram[49..53]), (1, &[0, 0, 0, 33][..]));
    let xml = fs::read_to_string(scratch.path("out.xml")).unwrap();
    assert!(xml.contains(r#"tests="21" failures="1""#) && xml.contains(name), "{xml}");
}

#[test]
fn a_sound_node_bears_the_fuzzer_and_the_capture_has_each_checks_frames() {
    let scratch = Scratch::new();
    let node = Daemon::start(&scratch.path("control"), &["--key", &scratch.path("key")]);
    let capture = scratch.path("all.pcap");
    let ran = tool(&[
        "probe",
        "--json",
        "--to",
        &node.address,
        "--control",
        &node.control,
        "--timeout",
        "30",
        "--fuzz",
        "2",
        "--capture",
        &capture,
    ])
    .exits(0);
    assert_eq!(results(&ran, "pass").last().unwrap(), "fuzz");
    let line = ran.json().into_iter().find(|line| line["check"] == "fragmented-response").unwrap();
    let frames =
        line["evidence"].as_str().unwrap().split_once("(frames ").unwrap().1.trim_end_matches(')');
    tool(&["decode", "--json", &capture, "--frames", frames])
        .prints(&format!("\"{}\"", "2e".repeat(4001)));
}

#[test]
fn an_interrupted_probe_leaves_earlier_results_as_they_were() {
    let scratch = Scratch::new();
    let node = Daemon::start(&scratch.path("control"), &["--id", "1"]);
    let earlier = fs::read(sample("faults.pcap")).unwrap();
    let (junit, capture) = (scratch.file("out.xml", "old"), scratch.file("out.pcap", &earlier));
    let mut probe = command(&["probe", "--to", &node.address, "--control", &node.control]);
    let running = Running::start(probe.args(["--junit", &junit, "--capture", &capture]));
    running.line();
    running.signal("INT");
    assert_ne!(running.finish().status, 0);
    assert_eq!([junit, capture].map(|it| fs::read(it).unwrap()), [b"old".to_vec(), earlier]);
}
