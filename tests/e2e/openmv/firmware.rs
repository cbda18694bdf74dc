//! Exchanges as the makers' firmware has them, over every transport and in both front ends.

use super::*;
use crate::support::frames::{ipv4, pcap, tcp, udp};

struct Case {
    name: &'static str,
    /// For each packet, `h` for the host or `c` for the camera.
    senders: &'static str,
    codes: &'static [&'static str],
    /// The end of the name of the last file that is saved, and its bytes.
    file: Option<(&'static str, &'static [u8])>,
    /// In the last packet's summary.
    says: &'static str,
}

#[rustfmt::skip]
const CASES: [Case; 9] = [
    Case { name: "sequence-check-off", senders: "hchc", codes: &[], file: Some(("1.bin", b"hello")), says: "hello" },
    Case { name: "host-nak", senders: "hchchch", codes: &[], file: Some(("1.bin", b"helloworld")), says: "ACK" },
    Case { name: "short-read", senders: "hcc", codes: &[], file: Some(("1.bin", b"hello")), says: "run dry" },
    Case { name: "reads-from-100", senders: "hchc", codes: &[], file: Some(("1.bin", b"helloworld")), says: "world" },
    Case { name: "frame-png", senders: "hc", codes: &[], file: Some(("1.png", b"\x89PNG\r\n\x1a\n")), says: "PNG" },
    Case { name: "frame-binary", senders: "hc", codes: &[], file: Some(("1.pbm", b"P4\n1 1\n\x7f")), says: "binary" },
    Case { name: "frame-argb", senders: "hc", codes: &[], file: Some(("1.ppm", b"P6\n1 1\n255\n\x03\x02\x01")), says: "ARGB8" },
    Case { name: "above-the-maximum", senders: "hchc", codes: &["above-maximum"], file: None, says: "OVERFLOW" },
    Case {
        name: "against-the-spec", senders: "hhhhhhc", file: None, says: "NAK",
        codes: &["bad-channel", "bad-flags", "bad-channel", "unknown-opcode", "payload-size", "payload-size", "bad-flags"],
    },
];

/// A bulk transfer of Linux's usbmon: going out it is seen as submitted, and coming in as completed.
fn usb(id: u64, from_camera: bool, bytes: &[u8]) -> Vec<u8> {
    let (event, endpoint) = if from_camera { (b'C', 0x82) } else { (b'S', 0x02) };
    let length = (bytes.len() as u32).to_le_bytes();
    [
        &id.to_le_bytes()[..],
        &[event, 3, endpoint, 19, 1, 0, b'-', 0],
        &[0; 16],
        &length,
        &length,
        &[0; 24],
        bytes,
    ]
    .concat()
}

/// The case as a capture of UDP, of TCP and of USB. A SYNC and its ACK go first.
fn captures(packets: &[Vec<u8>], senders: &str) -> [Vec<u8>; 3] {
    let sync = ["aad5000000000000b0ac", "aad50000010000000846"].map(|it| hex::decode(it).unwrap());
    let (mut sent, mut frames) = ([1, 1], [const { Vec::new() }; 3]);
    for (packet, sender) in sync.iter().chain(packets).zip("hc".chars().chain(senders.chars())) {
        let side = usize::from(sender == 'c');
        let (hosts, ports) = [((1, 2), (40_000, 5555)), ((2, 1), (5555, 40_000))][side];
        frames[0].push(ipv4(hosts, 1, 0, &udp(ports, packet)));
        frames[1].push(tcp(ports, sent[side], sent[1 - side], 0x10, packet));
        frames[2].push(usb(frames[0].len() as u64, side == 1, packet));
        sent[side] += packet.len() as u32;
    }
    [pcap(101, &frames[0]), pcap(101, &frames[1]), pcap(220, &frames[2])]
}

#[test]
fn each_case_reads_alike_everywhere() {
    let tshark = Tshark::new();
    for Case { name, senders, codes, file, says } in CASES {
        let scratch = Scratch::new();
        let text = fs::read_to_string(sample(&format!("openmv/cases/{name}.hex"))).unwrap();
        let packets: Vec<_> = text.lines().map(|line| hex::decode(line).unwrap()).collect();
        let inputs =
            [text.into_bytes(), packets.concat()].into_iter().chain(captures(&packets, senders));
        for (bytes, form) in inputs.zip(["hex", "dump", "udp.pcap", "tcp.pcap", "usb.pcap"]) {
            let input = scratch.file(form, bytes);
            let run = |words: &[&str]| {
                tool(&[words, &["--protocol", "openmv", &input]].concat()).exits(0)
            };
            let lines = run(&["decode", "--json"]).json();
            let from: String =
                lines.iter().map(|line| &line["from"].as_str().unwrap()[..1]).collect();
            assert!(
                from.ends_with(senders) && all_codes(&lines) == codes,
                "{name} {form}: {lines:?}"
            );
            assert!(run(&["decode"]).out.lines().last().unwrap().contains(says), "{name} {form}");

            let ran = run(&["extract", "-o", &scratch.path(&format!("from {form}"))]);
            let saved = ran
                .out
                .lines()
                .last()
                .map(|path| (&path[path.len() - 5..], fs::read(path).unwrap()));
            assert_eq!(saved, file.map(|(end, bytes)| (end, bytes.to_vec())), "{name} {form}");
            assert!(
                ran.err.lines().last().unwrap().contains("OpenMV channel")
                    && !ran.err.contains("partial"),
                "{}",
                ran.err
            );

            if form.ends_with("pcap") {
                let rows = tshark.fields(&input, &[], &["openmv.sender", "_ws.col.Info"]);
                assert_eq!(
                    rows.iter().map(|row| &row[0][..1]).collect::<String>(),
                    from,
                    "{name} {form}"
                );
                assert!(rows.last().unwrap()[1].contains(says), "{name} {form}");
                let tree = tshark.read(&input, &["-T", "pdml"]).out;
                let experts = tree.split("name=\"openmv.expert.").skip(1);
                let experts: Vec<_> =
                    experts.map(|it| it.split('"').next().unwrap().replace('_', "-")).collect();
                assert_eq!(experts, codes, "{name} {form}");
            }
        }
    }
}
