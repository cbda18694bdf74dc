//! Tunnels, tags and link types, and the safety net for those that are not read.

use serde_json::Value;

use crate::agreement::assert_agreement;
use crate::support::frames::*;
use crate::support::tshark::Tshark;
use crate::support::*;

/// Puts something around an IPv4 packet.
type Wrap = fn(&[u8]) -> Vec<u8>;

fn after(header: &str, rest: &[u8]) -> Vec<u8> {
    [&hex::decode(header.replace(' ', "")).unwrap(), rest].concat()
}

fn ethernet(kind: &str, rest: &[u8]) -> Vec<u8> {
    after(&format!("020000000002 020000000001 {kind}"), rest)
}

fn framed(ip: &[u8]) -> Vec<u8> {
    ethernet(if ip[0] >> 4 == 4 { "0800" } else { "86dd" }, ip)
}

fn over_ip(protocol: u8, payload: &[u8]) -> Vec<u8> {
    let mut packet = ipv4((201, 202), 9, 0, payload);
    packet[9] = protocol;
    packet
}

fn over_udp(port: u16, header: &str, rest: &[u8]) -> Vec<u8> {
    over_ip(17, &udp((50_000, port), &after(header, rest)))
}

fn vxlan(ip: &[u8]) -> Vec<u8> {
    over_udp(4789, "08000000 00002a00", &framed(ip))
}

fn gre(ip: &[u8]) -> Vec<u8> {
    over_ip(47, &after("b000 0800 00000000 0000002a 00000001", ip))
}

/// Each gives an IP packet.
const TUNNELS: [Wrap; 12] = [
    vxlan,
    gre,
    |ip| ipv6(&udp((50_000, 4789), &after("08000000 00002a00", &framed(ip)))),
    |ip| over_udp(8472, "08000000 00000100", &framed(ip)),
    |ip| over_udp(6081, "02 00 6558 00002a00 01028001 00000007", &framed(ip)),
    |ip| over_udp(37008, "01 00 0001 00 0a01ff 01", &framed(ip)),
    |ip| over_ip(47, &after("0000 88be", &framed(ip))),
    |ip| over_ip(47, &after("1000 88be 00000001 10000001 00000000", &framed(ip))),
    |ip| over_ip(47, &after("1000 22eb 00000001 20000001 00000000 00000000", &framed(ip))),
    |ip| {
        over_ip(
            47,
            &after("1000 22eb 00000001 20000001 00000000 00000001 0400000000000000", &framed(ip)),
        )
    },
    |ip| over_ip(4, ip),
    |ip| vxlan(&gre(&over_ip(4, ip))),
];

const WIFI: &str = "0000 020000000002 020000000001 020000000003 0000";

const LINKS: [(u32, Wrap); 14] = [
    (1, |ip| ethernet("8847 00010040 00020140", ip)),
    (1, |ip| ethernet("8847 00020140 00000000", &framed(ip))),
    (1, |ip| ethernet(&format!("8864 1100 0001 {:04x} 0021", ip.len() + 2), ip)),
    (1, |ip| ethernet("8926 00010002 8100 0005 0800", ip)),
    (1, |ip| ethernet("05dc aaaa03 000000 0800", ip)),
    (9, |ip| after("ff03 0021", ip)),
    (9, |ip| after("21", ip)),
    (105, |ip| after(&format!("0801 {WIFI} aaaa03 000000 0800"), ip)),
    (127, |ip| after(&format!("0000 0800 00000000 8801 {WIFI} 0000 aaaa03 000000 0800"), ip)),
    (127, |ip| {
        after(&format!("0000 0900 02000000 20 8801 {WIFI} 0000 0000 aaaa03 000000 0800"), ip)
    }),
    (117, |ip| after(&format!("3d 02 {:0124}", 0), ip)),
    (239, |ip| {
        after(
            &format!("02000000 0500 0a00 00000000 {:04x} 0900", (ip.len() as u16 + 4).swap_bytes()),
            ip,
        )
    }),
    (239, |ip| after(&format!("02000000 0005 000a 00000000 {:04x} 0009", ip.len() + 4), ip)),
    (258, |ip| after(&format!("6c000000 01000000 01000000 {:0192}", 0), &framed(ip))),
];

fn tampered() -> Vec<u8> {
    let mut response = case(3);
    response[90] ^= 1;
    response
}

fn verify(capture: Vec<u8>) -> Ran {
    tool_with(&["verify", "--json", "-"], capture)
}

fn judged(capture: Vec<u8>) -> Vec<[Value; 3]> {
    let lines = tool_with(&["decode", "--json", "-"], capture).exits(0).json();
    lines.iter().map(|line| ["src", "loti", "verdict"].map(|key| line[key].clone())).collect()
}

/// An IPv4 packet in fragments of `size` bytes.
fn cut_up(ip: &[u8], id: u16, size: usize) -> Vec<Vec<u8>> {
    let piece = |(index, piece)| {
        let more = if (index + 1) * size < ip.len() - 20 { 0x2000 } else { 0 };
        let mut fragment = ipv4((ip[15], ip[19]), id, (index * size / 8) as u16 + more, piece);
        fragment[9] = ip[9];
        fragment
    };
    ip[20..].chunks(size).enumerate().map(piece).collect()
}

fn traffic() -> Vec<Vec<u8>> {
    [vec![packet(&case(1)), packet(&tampered())], fragments(7, &case(3))].concat()
}

#[test]
fn every_wrapper_gives_what_the_bare_packets_give() {
    let bare = judged(pcap(RAW, &traffic()));
    assert_eq!(
        bare.iter().map(|[.., verdict]| verdict).collect::<Vec<_>>(),
        ["valid", "invalid", "valid"]
    );
    let wrappers = TUNNELS.map(|wrap| (RAW, wrap)).into_iter().chain(LINKS);
    for (index, (link_type, wrap)) in wrappers.enumerate() {
        let frames: Vec<_> = traffic().iter().map(|ip| wrap(ip)).collect();
        assert_eq!(judged(pcap(link_type, &frames)), bare, "wrapper {index}");
    }
}

#[test]
fn a_tunnels_own_fragments_are_joined_and_their_loss_is_told_as_wireshark_tells_it() {
    let tshark = Tshark::new();
    for wrap in [vxlan, gre] {
        let outer = |(id, ip): (u16, &Vec<u8>)| cut_up(&wrap(ip), id, 600);
        let mut frames: Vec<_> = (1..).zip(&traffic()).flat_map(outer).collect();
        assert_eq!(judged(pcap(RAW, &frames)), judged(pcap(RAW, &traffic())));
        assert_agreement(&tshark, &tshark.home.file("whole", pcap(RAW, &frames)), "whole");
        frames.remove(2);
        let summary = verify(pcap(RAW, &frames)).exits(3).prints("fragment is missing").summary();
        assert_eq!(
            [&summary["incomplete"], &summary["valid"], &summary["other_frames"]],
            [1, 2, 0]
        );
        assert_agreement(&tshark, &tshark.home.file("lossy", pcap(RAW, &frames)), "lossy");
    }
}

#[test]
fn a_datagram_that_is_seen_bare_and_wrapped_counts_once() {
    let frames = read_pcap(&std::fs::read(sample("pair-signed.pcap")).unwrap());
    let twice = frames
        .iter()
        .flat_map(|(time, it)| [(*time, it[14..].to_vec()), (time + 40_000, vxlan(&it[14..]))]);
    let mut twice: Vec<_> = twice.collect();
    twice.sort_by_key(|(time, _)| *time);
    let tshark = Tshark::new();
    let capture = tshark.home.file("twice", timed_pcap(RAW, &twice));
    let stats = |capture: &str| tool(&["stats", "--json", capture]).json().remove(0);
    let [once, both] = [stats(&sample("pair-signed.pcap")), stats(&capture)];
    assert_eq!([&both["datagrams"], &both["repeats"]], [frames.len(); 2]);
    assert_eq!(both["discoveries"], once["discoveries"]);
    assert_agreement(&tshark, &capture, "bare and wrapped");
}

#[test]
fn loti_in_a_wrapper_that_is_not_read_never_passes() {
    let sound = framed(&packet(&case(1)));
    let mut broken = case(3);
    broken[0] = 9;
    let nest: Wrap = |ip| framed(&(0..9).fold(ip.to_vec(), |ip, _| over_ip(4, &ip)));
    let wrappers: [(&str, Wrap); 7] = [
        ("GTP-U", |ip| framed(&over_udp(2152, "30ff0000 00000001", ip))),
        ("UDP port 9999", |ip| framed(&over_udp(9999, "08000000 00002a00", &framed(ip)))),
        ("UDP port 4789", |ip| {
            framed(&over_udp(4789, "0800000000000000 0000", &ethernet("0800 ff", ip)[2..]))
        }),
        ("EtherType 0x88b5", |ip| ethernet("88b5 010203", ip)),
        ("L2TP", |ip| framed(&over_ip(115, &after("00000001", &framed(ip))))),
        ("TCP port 1194", |ip| framed(&tcp((50_000, 1194), 1, 1, 0x10, &after("0950", ip)))),
        ("more than 8 tunnels", nest),
    ];
    for (name, wrap) in wrappers {
        for inner in [
            packet(&tampered()),
            packet(&broken),
            ipv6(&udp((1, 2), &case(1))),
            fragments(1, &case(3)).remove(0),
        ] {
            let summary =
                verify(pcap(1, &[sound.clone(), wrap(&inner)])).exits(3).tells(name).summary();
            assert_eq!([&summary["unread_frames"], &summary["other_frames"]], [1, 0], "{name}");
        }
        let other = ipv4((8, 9), 1, 0, &udp((53, 53), b"other traffic"));
        let summary = verify(pcap(1, &[sound.clone(), wrap(&other)])).exits(0).summary();
        assert_eq!([&summary["unread_frames"], &summary["other_frames"]], [0, 1], "{name}");
    }
    verify(pcap(147, &[after("c0ffee", &packet(&case(1)))])).tells("LOTI inside link type 147");
    let ordinary = after("c0ffee", &packet(b"other traffic"));
    assert_eq!(verify(pcap(147, &[ordinary])).summary()["unread_frames"], 0);
}

#[test]
fn ordinary_traffic_raises_no_doubt_and_is_counted() {
    let mut random = loti_core::random::Random::from_seed(1);
    let mut noise = || (0..1400).map(|_| random.below(256) as u8).collect::<Vec<_>>();
    let mut frames = vec![
        framed(&packet(&case(1))),
        ethernet("0806 0001 0800 06 04 0001", &[7; 20]),
        ethernet("88cc 0207 04 020000000001 0000", &[]),
        ethernet("0026 424203", &[0; 35]),
        ethernet("8864 1100 0001 000a c021", &[9; 8]),
    ];
    for round in 0..500 {
        frames.push(framed(&tcp((50_000, 443), round * 1400, 1, 0x10, &noise())));
        frames.push(framed(&over_ip(50, &noise())));
        frames.push(ethernet("8847 00020140", &noise()));
        frames.extend([443, 4789].map(|port| framed(&over_udp(port, "48", &noise()))));
    }
    let count = format!("Not LOTI: {} frames", frames.len() - 1);
    assert_eq!(tool_with(&["verify", "-"], pcap(1, &frames)).exits(0).prints(&count).err, "");
}

#[test]
fn each_datagram_that_gro_has_merged_is_judged_in_wireshark_too() {
    let mut broken = case(3);
    broken[49] = 0xff;
    let merged = [[case(3), tampered(), case(1)], [broken, case(3), tampered()]];
    let frames = merged.map(|datagrams| packet(&datagrams.concat()));
    let tshark = Tshark::new();
    let capture = tshark.home.file("gro", pcap(RAW, &frames));
    let lines = tool(&["decode", "--json", &capture]).json();
    assert_eq!(
        column(&lines, "verdict"),
        ["valid", "invalid", "valid", "malformed", "valid", "invalid"]
    );
    assert_eq!(column(&lines, "frame"), [1, 1, 1, 2, 2, 2]);
    assert_agreement(&tshark, &capture, "GRO");
}

#[test]
fn ipv6_fragments_may_be_a_minute_apart_and_hold_destination_options() {
    let whole = after("1100 010400000000", &udp((7000, 7000), &case(3)));
    let fragment = |flags: u16, piece: &[u8]| {
        let mut packet = ipv6(&after(&format!("3c00 {flags:04x} 00000007"), piece));
        packet[6] = 44;
        packet
    };
    for (seconds, verdict) in [(59, "valid"), (61, "incomplete")] {
        let start = u64::from(START) * 1_000_000;
        let frames = [
            (start, fragment(1, &whole[..1200])),
            (start + seconds * 1_000_000, fragment(1200, &whole[1200..])),
        ];
        assert_eq!(judged(timed_pcap(RAW, &frames))[0][2], verdict);
    }
}

#[test]
fn usbpcap_brings_a_cameras_packets() {
    let record = |info: &str, endpoint: &str| {
        let header =
            format!("1b00 0100000000000000 00000000 0900 {info} 0100 0500 {endpoint} 03 0a000000");
        after(&format!("{header} aad5000000000000b0ac"), &[])
    };
    let capture = pcap(249, &[record("00", "02"), record("01", "02"), record("01", "82")]);
    let lines = tool_with(&["decode", "--json", "-"], capture).exits(0).json();
    assert_eq!(column(&lines, "frame"), [1, 3]);
    assert_eq!(column(&lines, "src"), ["host", "1.5.2"]);
}

#[test]
fn every_damaged_frame_is_judged_unread_or_counted() {
    let mut random = loti_core::random::Random::from_seed(2);
    for (link_type, wrap) in TUNNELS.map(|wrap| (RAW, wrap)).into_iter().chain(LINKS) {
        let sound = wrap(&packet(&case(1)));
        let damage = |_| {
            let mut frame = sound.clone();
            for _ in 0..=random.below(3) {
                let at = random.below(frame.len() - 65);
                frame[at] = [0, 0xff, 0x45, random.below(256) as u8][random.below(4)];
            }
            frame.truncate(random.below(4 * frame.len()));
            frame
        };
        // A minute apart, so that none is taken for a repeat of another's fragment.
        let frames: Vec<_> = (0..2000).map(|at| at * 61_000_000).zip((0..).map(damage)).collect();
        let summary = verify(timed_pcap(link_type, &frames)).summary();
        let counts = ["datagrams", "unread_frames", "other_frames"]
            .map(|key| summary[key].as_u64().unwrap());
        assert_eq!(counts.iter().sum::<u64>(), 2000, "{link_type}: {summary}");
    }
}
