//! `send`, over loopback sockets.

use std::net::{SocketAddr, UdpSocket};
use std::thread;
use std::time::Instant;

use crate::support::frames::*;
use crate::support::*;

fn receive(socket: &UdpSocket) -> (Vec<u8>, SocketAddr) {
    let mut buffer = vec![0; 1 << 16];
    let (length, from) = socket.recv_from(&mut buffer).unwrap();
    (buffer[..length].to_vec(), from)
}

#[test]
fn every_kind_of_input_arrives_from_the_chosen_source() {
    let hex = hex::encode(case(3));
    let json = tool(&["decode", "--json", "--hex", &hex]).bytes;
    let other_traffic = ipv4((5, 6), 0, 0, &udp((53, 53), b"not LOTI"));
    let capture = pcap(RAW, &[vec![other_traffic], fragments(1, &case(3))].concat());
    for host in ["127.0.0.1", "[::1]"] {
        let (node, to) = listener(host);
        for input in [hex.as_bytes(), &json, &case(3), &capture] {
            let from = unused_address(host);
            tool_with(&["send", "-", "--to", &to, "--from", &from], input)
                .exits(0)
                .tells("sent 1 datagram");
            assert_eq!(receive(&node), (case(3), from.parse().unwrap()));
        }
        tool_with(&["send", "-", "--raw", "--to", &to], "00").exits(0);
        assert_eq!(receive(&node).0, b"00");
    }
}

#[test]
fn count_repeats_and_pacing_waits() {
    let (node, to) = listener("127.0.0.1");
    let capture = timed_pcap(RAW, &[(0, packet(&case(1))), (3_000_000, packet(&case(24)))]);
    for pace in [["--speed", "10"], ["--rate", "5"]] {
        let started = Instant::now();
        tool_with(&[&["send", "-", "--to", &to, "--count", "2"], &pace[..]].concat(), &capture)
            .exits(0);
        // Only a least time, which no slow machine can fail.
        assert!(started.elapsed().as_millis() >= 600);
        assert_eq!([(); 4].map(|()| receive(&node).0), [1, 24, 1, 24].map(case));
    }
}

#[test]
fn replies_are_decoded_and_verified() {
    let (node, to) = listener("127.0.0.1");
    let replies = thread::spawn(move || {
        let from = receive(&node).1;
        for frame in [3, 13] {
            node.send_to(&case(frame), from).unwrap();
        }
    });
    let sending = Running::start(&mut command(&[
        "send",
        "--hex",
        &hex::encode(case(2)),
        "--to",
        &to,
        "--wait",
        "60",
        "--json",
    ]));
    let lines = json_lines(&[sending.line(), sending.line()].join("\n"));
    replies.join().unwrap();
    assert_eq!(column(&lines, "verdict"), ["valid", "invalid"]);
    assert_eq!(lines[0]["src"], to);
}

#[test]
fn what_cannot_be_sent_is_an_error_that_says_so() {
    let (_node, to) = listener("127.0.0.1");
    tool_with(&["send", "-", "--to", &to], "00".repeat(65_508))
        .exits(2)
        .tells("65508 bytes is too large for UDP");
    tool(&["send", "--hex", "00", "--to", &to, "--from", &to]).exits(2).tells("cannot send from");
    tool(&["send", &sample("look-alikes.pcap"), "--to", &to]).exits(2).tells("nothing to send");
    tool(&["send", &sample("pair-signed.pcap")]).exits(2).tells("--to");
    tool(&["send", "--hex", "00", "--to", &unused_address("127.0.0.1")]).exits(2).tells("refused");
}

#[test]
fn a_long_run_at_full_speed_is_told_of_pacing() {
    let (_node, to) = listener("127.0.0.1");
    let advises = |options: &[&str]| {
        let args = [&["send", "--hex", "00", "--to", &to], options].concat();
        tool(&args).exits(0).err.contains("--rate")
    };
    assert!(advises(&["--count", "300"]));
    assert!(!advises(&["--count", "300", "--rate", "100000"]) && !advises(&[]));
}

#[test]
fn expectations_tell_a_sound_reply_from_a_forged_one_and_from_silence() {
    let crafted =
        |words: &[&str]| hex::decode(tool(&[&["craft"], words].concat()).out.trim()).unwrap();
    let (gossip, sound) = (crafted(&["notification"]), crafted(&["response"]));
    let (forged, stripped) =
        (crafted(&["--fault", "bad-signature"]), crafted(&["response", "--unsigned"]));
    for (reply, option, pattern, status) in [
        (&sound, "--expect", "--type response", 0),
        (&forged, "--expect", "--type response", 1),
        (&stripped, "--expect", "--type response", 1),
        (&gossip, "--expect", "", 1),
        (&forged, "--expect", "--verdict invalid", 0),
        (&sound, "--expect", "response loti.event.data == other", 1),
        (&gossip, "--expect-none", "", 0),
        (&forged, "--expect-none", "--type response", 1),
    ] {
        let (scratch, (node, to)) = (Scratch::new(), listener("127.0.0.1"));
        let capture = scratch.path("out.pcap");
        thread::scope(|scope| {
            scope.spawn(|| node.send_to(reply, receive(&node).1));
            let words =
                ["send", "-", "--to", &to, option, pattern, "--wait", "1.5", "--capture", &capture];
            tool_with(&words, case(2)).exits(status);
        });
        let frames = read_pcap(&std::fs::read(capture).unwrap());
        assert!(
            frames.len() == 2 && frames[0].1.ends_with(&case(2)) && frames[1].1.ends_with(reply)
        );
    }
}

#[test]
fn a_reply_is_printed_while_the_input_is_open_and_idle() {
    let (node, to) = listener("127.0.0.1");
    let mut send = Running::start(&mut command(&["send", "-", "--to", &to, "--wait", "1"]));
    send.feed(format!("{}\n", hex::encode(case(2))).as_bytes());
    node.send_to(&case(3), receive(&node).1).unwrap();
    assert!(send.line().contains("Response from"));
}
