//! What happens at the caps.

use crate::support::frames::*;
use crate::support::*;

fn from_host(host: u32, mut packet: Vec<u8>) -> Vec<u8> {
    packet[12..16].copy_from_slice(&(host + (11 << 24)).to_be_bytes());
    packet
}

#[test]
fn a_full_table_is_told_of_once_and_reading_goes_on() {
    let (sound, first_fragment) = (packet(&case(1)), fragments(1, &case(3)).remove(0));
    let half_a_packet =
        tcp((50312, 5555), 1, 1, 0x10, &hex::decode("aad5000000000000b0acaad5").unwrap());
    for (frame, count, datagrams, limit) in [
        (sound, 66_000, 66_000, "65536 endpoints"),
        (first_fragment, 9000, 9000, "4096 datagrams in reassembly"),
        (half_a_packet, 9000, 18_000, "4096 TCP or USB streams"),
    ] {
        let frames: Vec<_> = (0..count).map(|host| (0, from_host(host, frame.clone()))).collect();
        let ran = tool_with(&["verify", "--json", "-"], timed_pcap(RAW, &frames));
        assert_eq!(ran.summary()["datagrams"], datagrams);
        assert_eq!(
            ran.err.matches(&format!("reached the limit of {limit}")).count(),
            1,
            "{}",
            ran.err
        );
    }
}

#[test]
fn input_past_a_limit_is_refused_before_it_ends() {
    let huge_record = [&pcap(RAW, &[])[..], &[0; 8], &[0, 0, 0, 0x7f, 0, 0, 0, 0x7f]].concat();
    let endless_string = [&b"{\"raw\": \""[..], &vec![b'0'; (4 << 20) + 1]].concat();
    for (start, cause) in [
        (huge_record, "past the limit of 4194304"),
        (b"{\"a\":".repeat(17), "16"),
        (endless_string, "limit of 4194304"),
        (vec![b'0'; (4 << 20) + 1], "limit of 4194304"),
    ] {
        let mut running =
            Running::start(command(&["decode", "-"]).stderr(std::process::Stdio::piped()));
        running.feed(&start);
        running.finish().exits(2).tells(cause);
    }
}
