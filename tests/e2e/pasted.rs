//! Bytes as other programs print them.

use crate::support::frames::*;
use crate::support::*;

const DUMPERS: [&str; 16] = [
    "xxd",
    "xxd -u -g1",
    "xxd -g4 -c32",
    "xxd -a",
    "xxd -p",
    "xxd -p -c 41",
    "od",
    "od -b",
    "od -x",
    "od -tx1",
    "od -Ax -tx1z",
    "od -Ad -tx1",
    "od -An -v -tx1",
    "hexdump",
    "hexdump -C",
    "xxd | sed 's/^/   /; s/$/\\r/'",
];

fn dump(dumper: &str, bytes: &[u8]) -> String {
    run(std::process::Command::new("sh").args(["-c", dumper]), bytes).exits(0).out
}

fn decode(text: &str) -> Ran {
    tool_with(&["decode", "--json", "-"], text)
}

/// Sound, with runs of equal lines, with text that looks like hex or a comment, and damaged.
fn datagrams() -> Vec<Vec<u8>> {
    let mut wordy = case(1);
    wordy[29..61].copy_from_slice(b"  ab cd  # 0000   12 |  dead  be");
    let trailing = [&case(1)[..], &[0; 80], &[7; 14], b"ab"].concat();
    vec![case(1), case(3), wordy, trailing, case(3)[..1001].to_vec()]
}

#[test]
fn a_dump_gives_what_clean_hex_gives() {
    for (index, datagram) in datagrams().iter().enumerate() {
        let clean = decode(&hex::encode(datagram)).exits(0).out;
        // Lines of an unusual width are joined only if that makes a datagram.
        for dumper in DUMPERS.iter().filter(|dumper| index < 3 || !dumper.contains("41")) {
            assert_eq!(decode(&dump(dumper, datagram)).exits(0).out, clean, "{index}: {dumper}");
        }
        assert_eq!(tool(&["decode", "--json", "--hex", &dump("xxd", datagram)]).out, clean);
    }
}

#[test]
fn a_whole_frame_gives_its_datagram() {
    let scratch = Scratch::new();
    for datagram in datagrams() {
        let clean = decode(&hex::encode(&datagram)).json().remove(0);
        let frame = [&[2; 12][..], &[8, 0], &packet(&datagram)].concat();
        let capture = pcap(1, std::slice::from_ref(&frame));
        let printed = |option| {
            run(std::process::Command::new("tcpdump").args(["-nr-", option]), &capture).out
        };
        let tshark = program("tshark", &["-x", "-r", &scratch.file("capture", &capture)]).out;
        let stream = hex::encode(&frame);
        for text in
            [printed("-X"), printed("-XX"), printed("-vx"), tshark, dump("xxd -p", &frame), stream]
        {
            let [line] = &decode(&text).exits(0).json()[..] else { panic!("{text}") };
            assert_eq!([&line["loti"], &line["findings"]], [&clean["loti"], &clean["findings"]]);
            assert_eq!(line["src"], "10.0.0.1:7000");
        }
    }
}

#[test]
fn all_that_tcpdump_prints_of_a_capture_is_read() {
    let capture = sample("line-fragmented.pcapng");
    let pasted = decode(&program("tcpdump", &["-n", "-X", "-r", &capture]).out).exits(0).json();
    assert_eq!(
        column(&pasted, "loti"),
        column(&tool(&["decode", "--json", &capture]).json(), "loti")
    );
}

#[test]
fn what_cannot_be_read_is_named() {
    let mut lines: Vec<_> = dump("xxd", &case(3)).lines().map(String::from).collect();
    lines.remove(4);
    let slip = format!("{}g\n{}", hex::encode(case(1)), dump("xxd", &case(1)));
    for (text, cause) in [
        (&lines.join("\n")[..], "line 5: its offset does not fit the 64 bytes"),
        (&dump("od -An -tx1", &[0; 99]), "od -v"),
        (&dump("xxd -i", &case(1)), "C array"),
        ("\"\\x00\\x95\"", "escaped string"),
        (&slip, "line 1: 'g' is not a hex digit"),
    ] {
        decode(text).exits(2).tells(cause);
    }
}

#[test]
fn damaged_datagrams_of_one_size_stay_apart() {
    let line = hex::encode(&case(1)[..50]) + "\n";
    assert_eq!(column(&decode(&line.repeat(3)).json(), "verdict"), ["malformed"; 3]);
}

#[test]
fn a_dump_on_a_pipe_is_shown_without_waiting_for_the_next() {
    let mut running = Running::start(&mut command(&["decode", "-"]));
    for dumper in ["xxd", "xxd -p"] {
        running.feed(dump(dumper, &case(3)).as_bytes());
        assert!(running.line().contains("three hops away"));
    }
}

#[test]
fn a_damaged_dump_never_gives_other_bytes_as_valid() {
    let mut random = loti_core::random::Random::from_seed(3);
    let clean = decode(&hex::encode(case(3))).json().remove(0);
    for dumper in DUMPERS {
        let text = dump(dumper, &case(3));
        for _ in 0..8 {
            let mut damaged = text.clone();
            let at = 200 + random.below(text.len() - 240);
            damaged.replace_range(
                at..at + random.below(20),
                ["", "\n", "*\n", "é", " 00"][random.below(5)],
            );
            for line in decode(&damaged).json().iter().filter(|line| line["verdict"] == "valid") {
                assert_eq!(line["loti"], clean["loti"], "{damaged}");
            }
        }
    }
}
