//! What spans packets: sequence numbers, capabilities, resends and fragmented messages.

use super::*;

/// Bare objects, each from `seq opcode flags payload`. A channel's opcode is on channel 2.
fn typed(packets: &[&str]) -> String {
    let object = |packet: &&str| {
        let words: Vec<_> = packet.split(' ').chain([""]).collect();
        let channel = if words[1].starts_with("0x2") { 2 } else { 0 };
        json!({"seq": words[0], "channel": channel, "opcode": words[1], "flags": words[2], "payload": words[3]}).to_string()
    };
    packets.iter().map(object).collect()
}

/// The files that `extract` saves, and what it tells.
fn extracted(input: impl AsRef<[u8]>) -> (Vec<String>, String) {
    let scratch = Scratch::new();
    let ran = tool_with(&["extract", "--protocol", "openmv", "-", "-o", &scratch.path("")], input)
        .exits(0);
    (ran.out.lines().map(|path| hex::encode(fs::read(path).unwrap())).collect(), ran.err)
}

#[test]
fn a_message_is_joined_only_from_all_its_fragments() {
    let pieces = pieces();
    let session = |indexes: &[usize]| {
        indexes.iter().flat_map(|index| pieces[*index].clone()).collect::<Vec<_>>()
    };
    let joined = |lines: &[Value]| {
        lines.iter().filter_map(|line| line["message"]["length"].as_u64()).collect::<Vec<_>>()
    };
    for lacking in [&[63, 65, 68, 70, 72], &[63, 65, 66, 70, 72], &[63, 65, 66, 68, 72]] {
        let lines = decode(session(lacking));
        assert_eq!(
            (all_codes(&lines), joined(&lines)),
            (vec!["sequence", "lost-fragment"], vec![])
        );
    }
    let twice = decode(session(&[65, 66, 66, 68, 70, 70]));
    assert_eq!((all_codes(&twice), joined(&twice)), (vec![], vec![1232]));
    let mut damaged = pieces[68].clone();
    damaged[100] ^= 1;
    let resent = decode([session(&[65, 66]), damaged, session(&[68, 70])].concat());
    assert_eq!((all_codes(&resent), joined(&resent)), (vec!["payload-crc"], vec![1232]));
}

#[test]
fn sequence_numbers_follow_the_shared_counter() {
    let codes_of = |packets: &[(u8, &str, &str, &str)]| {
        let object = |(seq, opcode, flags, payload): &(u8, &str, &str, &str)| {
            json!({"seq": seq, "opcode": opcode, "flags": flags, "payload": payload}).to_string()
        };
        let lines = decode(packets.iter().map(object).collect::<String>());
        lines.iter().map(|line| codes(line).concat()).collect::<Vec<_>>()
    };
    let lock = |seq| [(seq, "CHANNEL_LOCK", "0", ""), (seq, "CHANNEL_LOCK", "ACK", "")];
    assert_eq!(codes_of(&[lock(255), lock(0), lock(2)].concat()), ["", "", "", "", "sequence", ""]);
    assert_eq!(codes_of(&[lock(4), lock(4)].concat()), ["", "", "sequence", ""]);
    let sync = [(9, "PROTO_SYNC", "0", ""), (0, "PROTO_SYNC", "ACK", "")];
    assert_eq!(codes_of(&[lock(4), sync, lock(0)].concat()).concat(), "");
    assert_eq!(codes_of(&[sync, lock(1)].concat()).concat(), "sequence");
    let unchecked = [
        (0, "PROTO_SET_CAPS", "0", "0d000000f20100000000000000000000"),
        (0, "PROTO_SET_CAPS", "ACK", ""),
    ];
    assert_eq!(codes_of(&[unchecked, lock(7), lock(3)].concat()).concat(), "");
}

#[test]
fn each_reply_is_taken_once_and_raises_no_false_alarm() {
    const READ: &str = "0 0x26 0 0000000001000000";
    const EIGHT: &str = "0 0x26 0 0000000008000000";
    for (packets, files) in [
        // A resend after a fresh start is no repeat of what had that number before.
        (
            &["0 0 0", "0 0 ACK", READ, "0 0x26 0 aa", "0 0 0", "0 0 ACK", READ, "0 0x26 RTX bb"][..],
            &["aa", "bb"][..],
        ),
        // An unmarked resend that comes after the next request.
        (&[READ, "0 0x26 0 aa", "1 0x25 0", "0 0x26 0 aa", "1 0x25 0 00000000"], &["aa"]),
        (
            &[
                "0 0x26 0 0000000003000000",
                "0 0x26 FRAGMENT aa",
                "1 0x26 FRAGMENT bb",
                "0 0x26 FRAGMENT aa",
                "2 0x26 0 cc",
            ],
            &["aabbcc"],
        ),
        (&["0 0x29 EVENT,ACK_REQ", "0 0x29 ACK", READ, "0 0x26 0 aa"], &["aa"]),
        // The camera's side alone, with a reply as long as a request.
        (
            &["0 0x25 0 08000000", "1 0x26 0 0102030405060708", "2 0x25 0 00000000"],
            &["0102030405060708"],
        ),
        (&[READ, "0 0x26 0 aa", "1 0x26 0 0100000001000000", "1 0x26 0 bb"], &["aabb"]),
        // A request that is sent again is no reply of 8 bytes.
        (&[READ, READ, "0 0x26 0 aa"], &["aa"]),
        (&[EIGHT, EIGHT, "0 0x26 0 0102030400000000"], &["0102030400000000"]),
        (&["0 2 0 0d000000f20100000000000000000000", EIGHT, "1 0x26 0 0800000008000000"], &[]),
        (&[EIGHT, "0 0x26 0 0800000008000000"], &["0800000008000000"]),
        // The host starts over, and the first read of that pass is refused.
        (
            &[
                READ,
                "0 0x26 0 aa",
                "1 0x26 0 0000000001000000",
                "1 0x26 NAK 0400",
                "2 0x26 0 0100000001000000",
                "2 0x26 0 bb",
            ],
            &["aa", "bb"],
        ),
        // The read that would go on is refused, so nothing is missing.
        (&[READ, "0 0x26 0 aa", "1 0x26 0 0100000001000000", "1 0x26 NAK 0100"], &["aa"]),
        // So is the first, or it is asked for again.
        (&[READ, "0 0x26 NAK 0400", "1 0x26 0 0100000001000000", "1 0x26 0 bb"], &["bb"]),
        (&[READ, READ, "0 0x26 0 aa"], &["aa"]),
        (&[READ, "0 0x26 0 3200000001000000", "0 0x26 0 aa"], &["aa"]),
        // Only the camera is in view, and it sends on after it has run dry.
        (&["0 0x22 ACK", "1 0x26 FRAGMENT aa", "2 0x26 NAK 0100", "3 0x26 0 bb"], &["aa", "bb"]),
        // The camera itself tells that it checks no numbers.
        (
            &[
                "0 1 0",
                "0 1 0 0d000000f20100000000000000000000",
                READ,
                "1 0x26 0 aa",
                READ,
                "2 0x26 0 bb",
            ],
            &["aa", "bb"],
        ),
    ] {
        assert_eq!(all_codes(&decode(typed(packets))), [""; 0], "{packets:?}");
        let (saved, told) = extracted(typed(packets));
        assert!(saved == files && !told.contains("partial"), "{packets:?}: {saved:?} {told}");
    }
}

#[test]
fn a_file_with_a_gap_says_so() {
    let [three, first, second, third] = [
        "0 0x26 0 0000000003000000",
        "0 0x26 0 0000000001000000",
        "1 0x26 0 0100000001000000",
        "2 0x26 0 0200000001000000",
    ];
    let unchecked = ["0 2 0 0d000000f20100000000000000000000", "0 2 ACK"];
    for (packets, held) in [
        (&[three, "0 0x26 FRAGMENT aa"][..], "aa"),
        (&[three, "0 0x26 FRAGMENT aa", "2 0x26 0 cc"], "aacc"),
        (&[three, "1 0x26 FRAGMENT bb", "2 0x26 0 cc"], "bbcc"),
        (&[three, "0 0x26 FRAGMENT aa", "2 0x26 NAK 0100"], "aa"),
        (&[three, "1 0x26 FRAGMENT bb", "2 0x26 NAK 0100"], "bb"),
        (&[unchecked[0], unchecked[1], three, "2 0x26 FRAGMENT bb", "3 0x26 0 cc"], "bbcc"),
        // A whole reply is missing, without and with its request.
        (&[first, "0 0x26 0 aa", second, third, "2 0x26 0 cc"], "aacc"),
        (&[first, "0 0x26 0 aa", third, "2 0x26 0 cc"], "aacc"),
        (&[first, "0 0x26 0 aa", second], "aa"),
        (&[unchecked[0], unchecked[1], first, "1 0x26 0 aa", third, "3 0x26 0 cc"], "aacc"),
        // It has another size or number than the request in view demands.
        (&[three, "0 0x26 0 aa"], "aa"),
        (&[first, "0 0x26 0 aabb"], "aabb"),
        (
            &[
                "0 0x26 0 0000000002000000",
                "0 0x26 0 aa",
                "1 0x26 0 0200000001000000",
                "1 0x26 0 ccdd",
            ],
            "aaccdd",
        ),
        (&[first, "0 0x26 FRAGMENT aabb", "1 0x26 NAK 0100"], "aabb"),
        (&[first, "1 0x26 0 bb"], "bb"),
        // The recording starts in the middle of a reply.
        (&["5 0x26 0 cc"], "cc"),
    ] {
        let (files, told) = extracted(typed(packets));
        assert!(
            files == [held] && told.contains("-partial.bin is partial"),
            "{packets:?}: {files:?} {told}"
        );
        assert!(
            told.ends_with("1 read from 1 OpenMV channel, with 0 frames; 1 partial\n"),
            "{told}"
        );
    }
}

#[test]
fn a_read_whose_first_reply_is_lost_is_partial() {
    let [first, second] = ["0 0x26 0 0000000001000000", "1 0x26 0 0100000001000000"];
    for packets in [
        &[first, second, "1 0x26 0 bb"][..],
        &[first, second, second, "1 0x26 0 bb"],
        &[first, "1 0x22 0", "1 0x22 ACK", "2 0x26 0 0100000001000000", "2 0x26 0 bb"],
    ] {
        let (files, told) = extracted(typed(packets));
        let note = "-partial.bin starts at offset 1 of its channel, and is partial: ";
        assert!(files == ["bb"] && told.contains(note), "{packets:?}: {files:?} {told}");
        assert!(
            told.ends_with("1 read from 1 OpenMV channel, with 0 frames; 1 partial\n"),
            "{told}"
        );
    }
}

#[test]
fn a_reply_that_goes_on_after_a_nak_had_not_run_dry() {
    // The NAK was the host's, for a fragment that the dump lacks.
    let packets =
        ["0 0x26 0 0000000002000000", "0 0x26 FRAGMENT aa", "1 0x26 NAK 0100", "1 0x26 RTX bb"];
    let (files, told) = extracted(typed(&packets));
    assert!(files == ["aa", "bb"] && told.ends_with("; 2 partial\n"), "{files:?} {told}");
}

#[test]
fn fragments_after_a_long_loss_are_kept_and_marked() {
    let came = || (0..150).chain(350..600);
    let fragment = |at: usize| {
        format!("{} 0x26 {} {at:04x}", at % 256, if at < 599 { "FRAGMENT" } else { "0" })
    };
    // 1,200 bytes at 100.
    let packets: Vec<_> =
        ["0 0x26 0 64000000b0040000".into()].into_iter().chain(came().map(fragment)).collect();
    let input = typed(&packets.iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(all_codes(&decode(&input)), ["sequence", "lost-fragment"]);
    let (files, told) = extracted(input);
    assert_eq!(files, [came().map(|at| format!("{at:04x}")).collect::<String>()]);
    assert!(
        told.contains(
            "starts at offset 100 of its channel, and is partial: it has 800 bytes of the 1200"
        ),
        "{told}"
    );
}

#[test]
fn a_frame_is_not_put_together_across_lost_exchanges() {
    let header = hex::encode([1, 1, 0x0802_0001, 0, 24, 0].map(u32::to_le_bytes).concat());
    let object = |(seq, opcode, payload)| {
        json!({"seq": seq, "channel": 3, "opcode": opcode, "payload": payload}).to_string()
    };
    for capabilities in ["0f", "0d"] {
        let agreed =
            typed(&[&format!("0 2 0 {capabilities}000000f20100000000000000000000"), "0 2 ACK"]);
        for (seq, ending) in [(2, "with 1 frame\n"), (9, "with 0 frames; 1 partial\n")] {
            let packets = [
                (1, 0x26, "0000000018000000"),
                (1, 0x26, &header),
                (seq, 0x25, ""),
                (seq, 0x25, "19000000"),
                (seq + 1, 0x26, "1800000001000000"),
                (seq + 1, 0x26, "aa"),
            ];
            let (_, told) = extracted(agreed.clone() + &packets.map(object).concat());
            assert!(told.ends_with(ending), "{capabilities}: {told}");
        }
    }
}

#[test]
fn capabilities_count_only_if_the_camera_takes_them() {
    let refused = typed(&["0 2 0 0d000000f20100000000000000000000", "0 2 NAK 0200", "7 0x22 0"]);
    assert_eq!(all_codes(&decode(refused)), ["sequence"]);
    let without_crcs =
        tool(&["craft", "openmv", "--seq", "2", "--opcode", "0x20", "--no-crc", "--format", "raw"])
            .bytes;
    assert_eq!(
        all_codes(&decode([pieces()[1..8].concat(), without_crcs].concat())),
        ["header-crc"]
    );
}
