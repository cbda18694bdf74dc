//! Capture files as people really bring them.

use std::fs;
use std::io::Write;

use serde_json::Value;

use crate::support::frames::*;
use crate::support::tshark::Tshark;
use crate::support::*;

fn decode(capture: impl AsRef<[u8]>) -> Ran {
    let scratch = Scratch::new();
    tool(&["decode", "--json", &scratch.file("capture", capture)])
}

fn verdicts(lines: &[Value]) -> Vec<(u64, &str)> {
    lines
        .iter()
        .map(|line| (line["frame"].as_u64().unwrap(), line["verdict"].as_str().unwrap()))
        .collect()
}

#[test]
fn every_link_type_gives_the_same_datagram() {
    let (v4, v6) = (packet(&case(3)), ipv6(&udp((7000, 7000), &case(3))));
    let mut offloaded = v4.clone();
    offloaded[2..4].fill(0);
    let macs = [0; 12];
    let cases: [(u32, &[u8], &[u8]); 14] = [
        (1, &[&macs[..], &[8, 0]].concat(), &[&v4[..], &[0xfc; 4]].concat()),
        (1, &[&macs[..], &[0x88, 0xa8, 0, 5, 0x81, 0, 0, 6, 0x86, 0xdd]].concat(), &v6),
        (0x2400_0001, &[&macs[..], &[8, 0]].concat(), &[&v4[..], &[0xfc; 4]].concat()),
        (113, &[0, 0, 3, 4, 0, 6, 0, 0, 0, 0, 0, 0, 0, 0, 8, 0], &v4),
        (276, &[&[0x86, 0xdd, 0, 0, 0, 0, 0, 1, 0xff, 0xfe][..], &[0; 10]].concat(), &v6),
        (0, &[2, 0, 0, 0], &v4),
        (0, &[30, 0, 0, 0], &v6),
        (108, &[0, 0, 0, 24], &v6),
        (12, &[], &v4),
        (14, &[], &v6),
        (101, &[], &v6),
        (101, &[], &offloaded),
        (228, &[], &v4),
        (229, &[], &v6),
    ];
    let plain = tool(&["decode", "--json", "--hex", &hex::encode(case(3))]).json();
    for (link_type, header, ip) in cases {
        let lines = decode(pcap(link_type, &[[header, ip].concat()])).exits(0).json();
        assert_eq!(verdicts(&lines), [(1, "valid")], "link type {link_type}");
        assert_eq!((&lines[0]["loti"], lines[0].get("raw")), (&plain[0]["loti"], None));
    }
}

#[test]
fn compression_and_other_formats_change_nothing() {
    let (scratch, name) = (Scratch::new(), sample("pair-signed.pcap"));
    let (file, plain) = (fs::read(&name).unwrap(), tool(&["decode", "--json", &name]).out);
    let gzip = |part: &[u8]| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(part).and_then(|()| encoder.finish()).unwrap()
    };
    let mut variants = vec![
        [gzip(&file[..999]), gzip(&file[999..])].concat(),
        zstd::encode_all(&file[..], 3).unwrap(),
    ];
    for packer in ["xz", "lz4"] {
        let pack = |part: &[u8]| program(packer, &["-c", &scratch.file("part", part)]).bytes;
        variants.push([pack(&file[..999]), pack(&file[999..])].concat());
    }
    for format in ["pcapng", "nsecpcap", "modpcap"] {
        program("editcap", &["-F", format, &name, &scratch.path("converted")]);
        variants.push(fs::read(scratch.path("converted")).unwrap());
    }
    let mut big_endian = [0xa1b2_c3d4, 0x0002_0004, 0, 0, 0, 1].map(u32::to_be_bytes).concat();
    for (time, frame) in read_pcap(&file) {
        let size = frame.len() as u32;
        big_endian.extend(
            [(time / 1_000_000) as u32, (time % 1_000_000) as u32, size, size]
                .map(u32::to_be_bytes)
                .concat(),
        );
        big_endian.extend(frame);
    }
    for variant in variants.iter().chain([&big_endian]) {
        assert_eq!(decode(variant).exits(0).out, plain);
        assert_eq!(tool_with(&["decode", "--json", "-"], variant).exits(0).out, plain);
    }
    for packed in &variants[..4] {
        decode(&packed[..packed.len() - 99]).exits(2).tells("cut short");
    }
}

/// Writes pcapng blocks in either byte order.
struct Section(bool);

impl Section {
    fn words(&self, words: &[u32]) -> Vec<u8> {
        words
            .iter()
            .flat_map(|word| if self.0 { word.to_be_bytes() } else { word.to_le_bytes() })
            .collect()
    }

    /// Two 16-bit numbers as one word.
    fn pair(&self, first: u32, second: u32) -> u32 {
        if self.0 { first << 16 | second } else { second << 16 | first }
    }

    fn block(&self, kind: u32, words: &[u32], bytes: &[u8]) -> Vec<u8> {
        let mut body = [&self.words(words), bytes].concat();
        body.resize(body.len().next_multiple_of(4), 0);
        let size = body.len() as u32 + 12;
        [self.words(&[kind, size]), body, self.words(&[size])].concat()
    }

    fn header(&self) -> Vec<u8> {
        self.block(
            0x0a0d_0d0a,
            &[0x1a2b_3c4d, self.pair(1, 0), !0, !0, self.pair(1, 4)],
            b"\xe9t\xe9!",
        )
    }

    fn interface(&self, link_type: u32, resolution: u8, offset: u32) -> Vec<u8> {
        let offset = if self.0 { [0, offset] } else { [offset, 0] };
        let words =
            [self.pair(link_type, 0), 0, self.pair(14, 8), offset[0], offset[1], self.pair(9, 1)];
        self.block(1, &words, &[resolution])
    }

    fn packet(&self, interface: u32, ticks: u64, frame: &[u8]) -> Vec<u8> {
        let size = frame.len() as u32;
        self.block(6, &[interface, (ticks >> 32) as u32, ticks as u32, size, size], frame)
    }
}

#[test]
fn pcapng_sections_interfaces_and_resolutions_agree_with_tshark() {
    let (little, big, ip) = (Section(false), Section(true), packet(&case(1)));
    let looped = [&[2, 0, 0, 0], &ip[..]].concat();
    let file = [
        little.header(),
        little.interface(RAW, 3, 0),
        little.interface(0, 0x80 + 20, START),
        little.packet(0, u64::from(START) * 1000 + 250, &ip),
        little.block(0xbad, &[32473], b"custom"),
        little.block(0x7777, &[], b"unknown"),
        little.packet(1, 3 << 19, &looped),
        big.header(),
        big.interface(0, 9, START),
        big.packet(0, 2_000_000_007, &looped),
        big.block(3, &[looped.len() as u32], &looped),
        big.interface(RAW, 12, START),
        big.packet(1, 3_000_000_009_000, &ip),
    ]
    .concat();
    let lines = decode(&file).exits(0).json();
    let time = |rest: &str| Value::from(format!("2026-12-25T12:00:0{rest}Z"));
    let times = [
        time("0.250000000"),
        time("1.500000000"),
        time("2.000000007"),
        Value::Null,
        time("3.000000009"),
    ];
    assert_eq!(column(&lines, "time"), times);
    let tshark = Tshark::new();
    let theirs = tshark.verdicts(&tshark.home.file("sections", file), &[]);
    assert_eq!(
        verdicts(&lines),
        theirs.iter().map(|(frame, verdict)| (*frame, &verdict[..])).collect::<Vec<_>>()
    );
}

#[test]
fn fragments_join_in_any_order_and_may_repeat() {
    let pieces = fragments(7, &case(3));
    for order in [&[0, 1, 2][..], &[2, 1, 0], &[1, 2, 0], &[0, 0, 1, 1, 2, 2], &[2, 2, 1, 1, 0, 0]]
    {
        let frames: Vec<_> = order.iter().map(|index| pieces[*index].clone()).collect();
        let ran = decode(pcap(RAW, &frames)).exits(0);
        assert_eq!(
            verdicts(&ran.json()),
            [(if order.len() == 3 { 3 } else { 5 }, "valid")],
            "{order:?}"
        );
        assert_eq!(ran.err, "");
    }
    let twice = decode(pcap(RAW, &[&pieces[..], &pieces].concat()));
    assert_eq!(verdicts(&twice.json()), [(3, "valid"), (6, "valid")]);
}

#[test]
fn of_conflicting_fragments_the_earlier_stands_and_it_is_said() {
    let mut frames = fragments(7, &case(3));
    frames.insert(2, frames[1].clone());
    frames[2][99] ^= 1;
    assert_eq!(verdicts(&decode(pcap(RAW, &frames)).tells("contradict").json()), [(4, "valid")]);
}

#[test]
fn a_lost_fragment_is_explained_in_frame_order() {
    let (middle_lost, first_lost) = (fragments(1, &case(3)), fragments(2, &case(3)));
    let frames =
        [&middle_lost[0], &middle_lost[2], &packet(&case(1)), &first_lost[1], &first_lost[2]]
            .map(Vec::clone);
    let ran = decode(pcap(RAW, &frames)).exits(0).tells("an IP fragment is missing");
    let ran = ran.tells("could not read 2 frames, from frame 4").tells("first fragment is missing");
    assert_eq!(verdicts(&ran.json()), [(1, "incomplete"), (3, "valid")]);
}

#[test]
fn the_port_filter_is_blamed_for_missing_fragments() {
    let scratch = Scratch::new();
    let filtered = scratch.path("filtered.pcap");
    let filter = |filter: &str| {
        let kept =
            program("tcpdump", &["-r", &sample("line-fragmented.pcapng"), "-w", "-", filter]);
        fs::write(&filtered, kept.bytes).unwrap();
    };
    filter("udp port 7000");
    let remedy = "udp port 7000 or ip[6:2] & 0x1fff != 0 or ip6[6] == 44";
    tool(&["decode", &filtered]).exits(0).tells("capture filter").tells(remedy);
    tool(&["verify", &filtered]).exits(3).prints("only first IP fragments").prints(remedy);
    filter(remedy);
    assert_eq!(tool(&["verify", "--json", &filtered]).exits(0).summary()["valid"], 227);
}

#[test]
fn a_snapped_capture_names_the_cause_and_the_remedy() {
    let scratch = Scratch::new();
    let snapped = scratch.path("snapped");
    for capture in ["line-fragmented.pcapng", "ipv6-vlan-reordered.pcap"] {
        program("editcap", &["-s", "150", &sample(capture), &snapped]);
        let lines = tool(&["decode", "--json", &snapped])
            .exits(0)
            .tells("snap length")
            .tells("-s 0")
            .json();
        assert_eq!(column(&lines, "frame"), column(&expected(capture), "frame"));
        let summary =
            tool(&["verify", "--json", &snapped]).exits(3).prints("snap length").summary();
        assert_eq!((&summary["errors"], &summary["malformed"]), (&0.into(), &0.into()));
    }
    program("editcap", &["-s", "60", &sample("pair-signed.pcap"), &snapped]);
    tool(&["verify", &snapped]).exits(1).tells("could not read 84 frames").tells("-s 0");
    program("editcap", &["-s", "96", &sample("look-alikes.pcap"), &snapped]);
    assert_eq!(tool(&["decode", &snapped]).out, "");
}

#[test]
fn a_capture_cut_short_gives_the_results_so_far() {
    for (capture, whole) in [("pair-signed.pcap", 83), ("line-fragmented.pcapng", 227)] {
        let file = fs::read(sample(capture)).unwrap();
        let ran = decode(&file[..file.len() - 10])
            .exits(2)
            .tells("cut short")
            .tells("stop tcpdump with Ctrl-C");
        assert!((whole - 1..=whole).contains(&ran.json().len()), "{capture}");
        tool_with(&["verify", "-"], &file[..file.len() - 10]).exits(2).prints("valid");
    }
}

#[test]
fn unreadable_frames_are_counted_and_never_pass() {
    let little = Section(false);
    let blocks = [
        little.header(),
        little.interface(RAW, 6, 0),
        little.interface(147, 6, 0),
        little.packet(0, 1, &packet(&case(3))),
        little.packet(1, 2, b"radio"),
        little.packet(1, 3, b"radio"),
    ];
    tool_with(&["verify", "-"], blocks.concat())
        .exits(3)
        .tells("could not read 2 frames, from frame 2: link type 147");
    let mut huge = pcap(RAW, &[packet(&case(1)), vec![]]);
    let size = huge.len() - 8;
    huge[size..].fill(0xff);
    assert_eq!(
        decode(huge).exits(2).tells("damaged after frame 1").tells("past the limit").json().len(),
        1
    );
}

#[test]
fn a_format_that_is_not_read_is_named_with_the_command_that_converts_it() {
    let scratch = Scratch::new();
    let [capture, foreign] = [sample("pair-signed.pcap"), scratch.path("foreign")];
    for (format, name) in [
        ("netmon1", "NetMon 1"),
        ("netmon2", "NetMon 2"),
        ("snoop", "snoop"),
        ("ngsniffer", "Sniffer"),
        ("ngwsniffer_2_0", "NetXRay"),
        ("observer", "Observer"),
        ("visual", "Visual Networks"),
        ("lanalyzer", "LANalyzer"),
        ("k12text", "If Wireshark opens it"),
    ] {
        program("editcap", &["-F", format, &capture, &foreign]);
        tool(&["verify", &foreign]).exits(2).tells(name).tells("editcap -F pcapng");
    }
    decode(program("bzip2", &["-c", &capture]).bytes).exits(2).tells("bzip2").tells("bzcat");
}

#[test]
fn advice_is_given_only_where_the_capture_supports_it() {
    let scratch = Scratch::new();
    let pieces = fragments(1, &case(3));
    let at =
        |second: u64, frame: &Vec<u8>| ((u64::from(START) + second) * 1_000_000, frame.clone());
    let id_reused =
        [at(0, &pieces[0]), at(600, &pieces[0]), at(600, &pieces[1]), at(600, &pieces[2])];
    let firsts: Vec<_> =
        (0..5).map(|id| at(u64::from(id) * 10, &fragments(id, &case(3))[0])).collect();
    let mut overstated = packet(&case(3));
    overstated[24] += 1;
    for (frames, cause) in [
        (&id_reused[..], "fragment is missing"),
        (&[at(0, &pieces[0]), at(0, &pieces[2])], "fragment is missing"),
        (&[at(0, &pieces[0])], "fragment is missing"),
        (&firsts, "capture filter"),
        (&[at(0, &packet(&case(1))), at(0, &overstated)], "UDP header claims more"),
    ] {
        let [capture, copy] =
            [scratch.file("capture", timed_pcap(RAW, frames)), scratch.path("copy")];
        tool(&["decode", &capture, "-w", &copy]).exits(0);
        for file in [capture, copy] {
            let said = tool(&["verify", &file]).exits(3).out;
            for blame in
                ["fragment is missing", "capture filter", "snap length", "UDP header claims more"]
            {
                assert_eq!(said.contains(blame), blame == cause, "{file}: {said}");
            }
        }
    }
    assert!(!decode(pcap(RAW, &[])).tells("no frames at all").err.contains("--port"));
    assert!(!decode(pcap(1, &[vec![0x88; 60]])).tells("in 1 frame").err.contains("--port"));
    decode(pcap(RAW, &[packet(b"noise")])).tells("--port");
}
