//! Finding packets in a byte stream that has gaps, repeats or lost bytes.

use super::*;
use crate::support::frames::{RAW, pcap, tcp};

const PORTS: (u16, u16) = (50312, 5555);
const SYN: u8 = 0x02;
const ACK: u8 = 0x10;

#[test]
fn tcp_is_read_through_reordering_repeats_and_wrapping_numbers() {
    let (bytes, first) = (dump("openmv_camera"), u32::MAX - 500);
    let back = (PORTS.1, PORTS.0);
    let segment = |start: usize, size: usize| {
        tcp(
            back,
            first.wrapping_add(start as u32 + 1),
            1,
            ACK,
            &bytes[start..bytes.len().min(start + size)],
        )
    };
    let mut frames = vec![tcp(PORTS, 0, 0, SYN, b""), tcp(back, first, 1, SYN | ACK, b"")];
    for start in (0..bytes.len() - 60).step_by(90) {
        frames.extend([
            segment(start + 60, 30),
            segment(start, 30),
            segment(start, 30),
            segment(start + 20, 50),
        ]);
    }
    frames.push(segment(bytes.len() - 100, 100));
    let without_addresses =
        |lines: Vec<Value>| ["openmv", "raw", "verdict", "message"].map(|key| column(&lines, key));
    let lines = tool_with(&["decode", "--json", "-"], pcap(RAW, &frames)).exits(0).json();
    assert_eq!(without_addresses(lines), without_addresses(decode(&bytes)));
}

#[test]
fn a_gap_or_an_early_end_makes_a_packet_incomplete() {
    let (pieces, back) = (pieces(), (PORTS.1, PORTS.0));
    let after_gap = pieces[66].len() as u32;
    let frames =
        [tcp(back, 0, 1, ACK, &pieces[66][..100]), tcp(back, after_gap, 1, ACK, &pieces[73])];
    let lines = tool_with(&["decode", "--json", "-"], pcap(RAW, &frames)).exits(0).json();
    assert_eq!(
        (column(&lines, "verdict"), &lines[0]["length"]),
        (vec![json!("incomplete"), json!("valid")], &json!(512))
    );
    tool_with(&["verify", "--protocol", "openmv", "-"], &pieces[66][..100])
        .exits(3)
        .prints("the recording ends here");
}

#[test]
fn lost_bytes_cost_one_packet_and_no_more() {
    let pieces = pieces();
    for lost in [1, 9, 400] {
        let lines = decode([&pieces[66][..512 - lost], &pieces[66..74].concat()].concat());
        assert_eq!((all_codes(&lines), lines.len()), (vec!["truncated"], 9), "{lost}");
    }
    // This payload holds a sound header by right.
    let mut damaged = pieces[86].clone();
    damaged[10] ^= 1;
    assert_eq!(all_codes(&decode([&damaged[..], &pieces[87]].concat())), ["payload-crc"]);
    tool_with(&["verify", "--protocol", "openmv", "-"], &pieces[0])
        .exits(1)
        .prints("Nothing to verify");
}

#[test]
fn one_direction_vouches_for_the_other_and_a_late_start_is_told() {
    let (pieces, back) = (pieces(), (PORTS.1, PORTS.0));
    let no_crc = tool(&["craft", "openmv", "--flags", "ack", "--no-crc", "--format", "raw"]).bytes;
    let frames = [
        tcp(PORTS, 100, 1, ACK, &pieces[1]),
        tcp(back, 1, 110, ACK, &no_crc),
        tcp(PORTS, 90, 1, ACK, &pieces[1]),
    ];
    let ran = tool_with(&["decode", "--json", "-"], pcap(RAW, &frames))
        .tells("before the first one captured");
    assert_eq!(column(&ran.json(), "verdict"), ["valid", "unverified"]);
}
