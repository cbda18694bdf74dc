//! `probe`, against a real node, and against the same node behind a relay that breaks it.

use std::net::UdpSocket;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::support::daemon::Daemon;
use crate::support::*;

type Forward = Box<dyn Fn(&[u8], String) + Send>;

const CHECKS: [&str; 11] = [
    "gossip",
    "echo",
    "answer",
    "relay-request",
    "relay-response",
    "hop-limit",
    "ignore-loop",
    "ignore-stranger",
    "ignore-wrong-address",
    "ignore-malformed",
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
    }
}

/// Changes a datagram on its way, so that the node seems to have the flaw that `check` is for.
/// Gives false to drop it. Offsets are those of PROTOCOL's fixed layouts.
fn distort(
    check: &str,
    inward: bool,
    bytes: &mut Vec<u8>,
    ids: &[Vec<u8>; 3],
    dead: &AtomicBool,
) -> bool {
    let [node, near, _] = ids;
    let is_own = |bytes: &[u8]| bytes[33..49] == node[..];
    match (check, inward, bytes.first()) {
        ("gossip", false, Some(0)) => return false,
        ("echo", false, Some(0)) => *bytes = [&bytes[..61], &[0; 4]].concat(),
        ("answer", false, Some(2)) if is_own(bytes) => bytes[90] ^= 1,
        ("relay-request", false, Some(1)) => return false,
        ("relay-response", false, Some(2)) if !is_own(bytes) => return false,
        ("hop-limit", true, Some(1)) if bytes.len() > 109 => bytes[101..109].fill(0),
        ("ignore-loop", true, Some(1)) if bytes.len() == 161 => bytes[129] ^= 1,
        ("ignore-stranger", true, Some(1)) => bytes[1..17].copy_from_slice(near),
        ("ignore-malformed", true, Some(3)) => bytes[0] = 1,
        ("alive", true, None) => dead.store(true, Ordering::Relaxed),
        ("alive", false, Some(0)) => return !dead.load(Ordering::Relaxed),
        _ => {}
    }
    true
}

fn probe_broken(check: &'static str) -> Ran {
    let scratch = Scratch::new();
    let node = Daemon::start(&scratch.path("control"), &["--key", &scratch.path("key")]);
    let ((front, to), backs) = (listener("127.0.0.1"), [(); 2].map(|()| listener("127.0.0.1")));
    let from = [(); 2].map(|()| unused_address("127.0.0.1"));
    let flags = tool(&["probe", "--peers", "--to", &to]).exits(0).out;
    let peers: Vec<_> = flags.split("--peer ").skip(1).map(|peer| &peer[..32]).collect();
    let (ids, dead) = (
        [&node.id[..], peers[0], peers[1]].map(|id| hex::decode(id).unwrap()),
        Arc::new(AtomicBool::new(false)),
    );
    let relay = |socket: &UdpSocket, inward, forward: Forward| {
        let (socket, ids, dead) = (socket.try_clone().unwrap(), ids.clone(), dead.clone());
        thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok((length, source)) = socket.recv_from(&mut buffer) {
                let mut bytes = buffer[..length].to_vec();
                if distort(check, inward, &mut bytes, &ids, &dead) {
                    forward(&bytes, source.to_string());
                }
            }
        });
    };
    for (((back, address), peer), from) in backs.iter().zip(&peers).zip(from.clone()) {
        node.ask(&["peer-add", &format!("{peer}:{address}")]);
        let front = front.try_clone().unwrap();
        relay(back, false, Box::new(move |bytes, _| drop(front.send_to(bytes, &from))));
    }
    let (sources, target) = (from.clone(), node.address.clone());
    relay(
        &front,
        true,
        Box::new(move |bytes, source| {
            let known = sources
                .iter()
                .position(|known| *known == source)
                .or((check == "ignore-wrong-address").then_some(0));
            known.map(|index| backs[index].0.send_to(bytes, &target));
        }),
    );
    tool(&[
        "probe",
        "--json",
        "--to",
        &to,
        "--from",
        &from[0],
        "--from",
        &from[1],
        "--control",
        &node.control,
        "--timeout",
        "4",
    ])
}

#[test]
fn each_check_fails_against_a_node_that_is_broken_in_its_way() {
    for (check, probe) in CHECKS.map(|check| (check, thread::spawn(move || probe_broken(check)))) {
        let ran = probe.join().unwrap().exits(1);
        assert_eq!(results(&ran, "fail"), [check], "{}", ran.out);
    }
}
