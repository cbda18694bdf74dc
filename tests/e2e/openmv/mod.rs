//! OpenMV, against a session that the makers' Python library encoded.

mod conversation;
mod firmware;
mod stream;

use std::fs;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::tshark::Tshark;
use crate::support::*;

const FIELDS: [&str; 5] = ["seq", "channel", "flags", "opcode", "length"];
/// Each capture, its expected file, and the key there that has its frames.
const CAPTURES: [(&str, &str, &str); 5] = [
    ("udp", "expected", "udp_frame"),
    ("tcp", "expected", "tcp_frames"),
    ("usb", "expected", "usb_frames"),
    ("usb_enum", "expected", "usb_enum_frames"),
    ("nocrc_udp", "expected_nocrc", "udp_frame"),
];

fn items(file: &str) -> Vec<Value> {
    json_file(&format!("openmv/{file}.json"))["items"].as_array().unwrap().clone()
}

fn dump(name: &str) -> Vec<u8> {
    fs::read(sample(&format!("openmv/{name}.bin"))).unwrap()
}

/// The bytes of each item of the session.
fn pieces() -> Vec<Vec<u8>> {
    let (all, number) = (dump("openmv"), |value: &Value| value.as_u64().unwrap() as usize);
    items("expected")
        .iter()
        .map(|item| all[number(&item["offset"])..][..number(&item["size"])].to_vec())
        .collect()
}

fn decode(bytes: impl AsRef<[u8]>) -> Vec<Value> {
    tool_with(&["decode", "--json", "--protocol", "openmv", "-"], bytes).exits(0).json()
}

fn all_codes(lines: &[Value]) -> Vec<&str> {
    lines.iter().flat_map(codes).collect()
}

fn verdict_and_codes(item: &Value) -> (&'static str, Vec<&'static str>) {
    match item["verdict"].as_str().unwrap() {
        "ok" => ("valid", vec![]),
        "crc_disabled" => ("unverified", vec![]),
        "junk" => ("malformed", vec!["junk"]),
        "bad_header_crc" => ("malformed", vec!["header-crc"]),
        "bad_payload_crc" => ("invalid", vec!["payload-crc"]),
        other => panic!("{other}"),
    }
}

#[track_caller]
fn assert_agrees(line: &Value, item: &Value) {
    let (verdict, expected_codes) = verdict_and_codes(item);
    assert_eq!((&line["verdict"], codes(line)), (&json!(verdict), expected_codes), "{item}");
    if verdict == "malformed" {
        return assert_eq!((&line["openmv"], &line["raw"]), (&Value::Null, &item["raw_hex"]));
    }
    for key in FIELDS {
        assert_eq!(line["openmv"][key], item[key], "{key} of {item}");
    }
    assert_eq!(line["openmv"]["payload"], item["payload_hex"].as_str().unwrap_or_default());
    assert_eq!(line["from"], item["sender"], "{item}");
}

/// The items that a capture holds, each with its last frame, the host's before the camera's.
fn in_capture(file: &str, key: &str) -> Vec<(Value, Value)> {
    let last =
        |frames: &Value| frames.as_array().map_or(frames.clone(), |all| all[all.len() - 1].clone());
    let mut held: Vec<_> = items(file).into_iter().map(|item| (last(&item[key]), item)).collect();
    held.retain(|(frame, _)| !frame.is_null());
    held.sort_by_key(|(_, item)| item["sender"] != "host");
    held
}

#[test]
fn dumps_of_either_direction_or_both_decode_as_expected() {
    for (name, file, sender) in [
        ("openmv", "expected", None),
        ("openmv_host", "expected", Some("host")),
        ("openmv_camera", "expected", Some("camera")),
        ("openmv_nocrc", "expected_nocrc", None),
    ] {
        let (lines, mut items) = (decode(dump(name)), items(file));
        items.retain(|item| sender.is_none_or(|sender| item["sender"] == sender));
        assert_eq!(lines.len(), items.len(), "{name}");
        lines.iter().zip(&items).for_each(|(line, item)| assert_agrees(line, item));
    }
}

#[test]
fn captures_are_recognised_and_decode_as_expected() {
    for (name, file, key) in CAPTURES {
        let mut lines = tool(&["decode", "--json", &sample(&format!("openmv/openmv_{name}.pcap"))])
            .exits(0)
            .json();
        lines.sort_by_key(|line| line["src"] != "host" && line["dst"] != "192.0.2.20:5555");
        let items = in_capture(file, key);
        assert_eq!(lines.len(), items.len(), "{name}");
        for (line, (frame, item)) in lines.iter().zip(&items) {
            assert_agrees(line, item);
            // In a stream, only the next packet shows where damage ends.
            if line["verdict"] != "malformed" || key == "udp_frame" {
                assert_eq!(line["frame"], *frame, "{name}: {item}");
            }
        }
    }
}

#[test]
fn wireshark_gives_the_same_frames_fields_and_findings() {
    let tshark = Tshark::new();
    for ((name, ..), passes) in
        CAPTURES.iter().flat_map(|capture| [(capture, "-n"), (capture, "-2")])
    {
        let capture = sample(&format!("openmv/openmv_{name}.pcap"));
        let ran =
            tshark.read(&capture, &[passes, "-Y", "openmv", "-T", "json", "--no-duplicate-keys"]);
        let (frames, mut shown): (Vec<Value>, _) =
            (serde_json::from_str(&ran.out).unwrap(), Vec::new());
        for layers in frames.iter().map(|frame| &frame["_source"]["layers"]) {
            let packets =
                layers["openmv"].as_array().cloned().unwrap_or(vec![layers["openmv"].clone()]);
            shown.extend(
                packets.into_iter().map(|packet| (layers["frame"]["frame.number"].clone(), packet)),
            );
        }
        let lines = tool(&["decode", "--json", &capture]).json();
        assert_eq!(shown.len(), lines.len(), "{name} {passes}");
        for ((frame, packet), line) in shown.iter().zip(&lines) {
            assert_eq!(
                (frame, &packet["openmv.verdict"]),
                (&json!(line["frame"].to_string()), &line["verdict"])
            );
            let text = packet.to_string();
            assert_eq!(text.matches("\"openmv.expert.").count(), codes(line).len(), "{text}");
            for code in codes(line) {
                assert!(
                    text.contains(&format!("openmv.expert.{}", code.replace('-', "_"))),
                    "{text}"
                );
            }
            let bytes = |field: &str| packet[field].as_str().unwrap_or_default().replace(':', "");
            assert_eq!(
                bytes("openmv.message"),
                line["message"]["payload"].as_str().unwrap_or_default()
            );
            let Some(fields) = line["openmv"].as_object() else { continue };
            assert_eq!(fields["payload"], bytes("openmv.payload"));
            for key in FIELDS {
                let number = fields[key].as_u64().unwrap();
                let expected =
                    if key == "flags" { format!("{number:#04x}") } else { number.to_string() };
                assert_eq!(packet[format!("openmv.{key}")], expected);
            }
        }
        assert_eq!(
            tshark.read(&capture, &[passes, "-Y", "sigcomp || _ws.malformed.expert"]).out,
            ""
        );
    }
}

#[test]
fn fixed_payloads_read_as_the_makers_library_reads_them() {
    let library = &json_file("openmv/expected.json")["host_library_decoded"];
    let (tshark, capture) = (Tshark::new(), sample("openmv/openmv_udp.pcap"));
    let last =
        |field: &str| tshark.fields(&capture, &["-Y", field], &[field]).pop().unwrap().remove(0);
    let (info, version) = (&library["system_info"], &library["version"]["firmware_version"]);
    assert_eq!(
        last("openmv.version.firmware"),
        format!("{}.{}.{}", version[0], version[1], version[2])
    );
    assert_eq!(last("openmv.info.cpu_id"), format!("{:#010x}", info["cpu_id"].as_u64().unwrap()));
    assert_eq!(last("openmv.info.usb_vid"), format!("{:#06x}", info["usb_vid"].as_u64().unwrap()));
    assert_eq!(last("openmv.info.frame_buffer"), info["framebuffer_size_kb"].to_string());
    assert_eq!(last("openmv.info.stream_buffer"), info["stream_buffer_size_kb"].to_string());
    let names = library["channels"]
        .as_object()
        .unwrap()
        .values()
        .map(|channel| channel["name"].as_str().unwrap());
    assert_eq!(last("openmv.entry.name"), names.collect::<Vec<_>>().join(","));
    tool(&["decode", "-V", &capture])
        .prints("(JPEG, CRC unit, SD)")
        .prints("NAK on stream: BUSY")
        .prints("reply on sensors");
}

#[test]
fn decode_then_craft_gives_the_same_bytes() {
    for name in ["openmv", "openmv_nocrc"] {
        let lines = tool_with(&["decode", "--json", "--protocol", "openmv", "-"], dump(name)).out;
        assert_eq!(
            tool_with(&["craft", "--from-json", "-", "--format", "raw"], &lines).exits(0).bytes,
            dump(name)
        );
        // Hex lines are told from a dump, and read as the protocol that is named.
        let hex = tool_with(&["craft", "--from-json", "-"], &lines).out;
        assert_eq!(decode(format!("\u{feff}# a session\r\n{hex}")), json_lines(&lines));
    }
    let over_usb = tool(&["decode", "--json", &sample("openmv/openmv_usb.pcap")]).out;
    let bytes =
        tool_with(&["craft", "--from-json", "-", "--format", "raw"], over_usb).exits(0).bytes;
    assert_eq!(bytes.len(), dump("openmv").len());
}

#[test]
fn craft_gives_the_documented_packets_and_each_fault() {
    let craft = |args: &[&str]| tool(&[&["craft", "openmv"], args].concat());
    assert_eq!(craft(&[]).out, "aad5000000000000b0ac\n");
    assert_eq!(craft(&["--flags", "ack"]).out, "aad50000010000000846\n");
    let stop =
        ["--seq", "5", "--channel", "1", "--opcode", "channel-ioctl", "--payload", "01000000"];
    assert_eq!(craft(&stop).out.trim(), hex::encode(&pieces()[17]));
    for fault in ["header-crc", "payload-crc"] {
        assert_eq!(
            all_codes(&decode(craft(&[&stop[..], &["--fault", fault]].concat()).out)),
            [fault]
        );
        assert_eq!(all_codes(&decode(tool(&["craft", "--fault", fault]).out)), [fault]);
    }
    assert_eq!(decode(craft(&["--no-crc"]).out)[0]["verdict"], "unverified");
    craft(&["--fault", "payload-crc"]).exits(2).tells("an empty payload has no CRC");
    craft(&["--fault", "broken-link"]).exits(2).tells("OpenMV has no fault broken-link");
    let edited = r#"{"opcode": 38, "length": 2, "payload": "00"}"#;
    tool_with(&["craft", "--from-json", "-"], edited).exits(2).tells(".length: expected 1");
    let mut damaged = decode(&pieces()[21]).remove(0);
    damaged["openmv"]["seq"] = json!(8);
    tool_with(&["craft", "--from-json", "-"], damaged.to_string()).exits(2).tells("disagree");
}

#[test]
fn missing_crcs_are_unchecked_and_no_option_for_loti_waives_that() {
    let summary =
        tool(&["verify", "--json", "--allow-unsigned", &sample("openmv/openmv_nocrc_udp.pcap")])
            .exits(3)
            .summary();
    assert_eq!([&summary["errors"], &summary["warnings"], &summary["unverified"]], [0, 0, 26]);
}

#[test]
fn extract_saves_each_read_and_the_frame_as_an_image() {
    let (scratch, message) = (Scratch::new(), &json_file("openmv/expected.json")["messages"][0]);
    tool(&["extract", &sample("openmv/openmv_tcp.pcap"), "-o", &scratch.path("")])
        .exits(0)
        .tells("3 reads");
    let file = |name: &str| fs::read(scratch.path(name)).unwrap();
    assert_eq!(file("channel-2-000001.bin"), b"tick\r\ntick\r\n");
    let frame = file("channel-3-000002.bin");
    assert_eq!(hex::encode(Sha256::digest(&frame)), message["sha256"]);
    assert_eq!(file("channel-3-000002.pgm"), [b"P5\n40 30\n255\n", &frame[32..]].concat());
    assert_eq!(decode(dump("openmv"))[70]["message"]["payload"], hex::encode(frame));
}

#[test]
fn send_delivers_packets_and_decodes_the_replies() {
    let ((camera, address), pieces) = (listener("127.0.0.1"), pieces());
    let request =
        tool(&["craft", "openmv", "--seq", "3", "--opcode", "PROTO_VERSION", "--format", "json"])
            .out;
    let answering = std::thread::spawn(move || {
        let mut buffer = [0; 100];
        let (size, host) = camera.recv_from(&mut buffer).unwrap();
        assert_eq!(buffer[..size], pieces[11]);
        camera.send_to(&pieces[12], host).unwrap();
    });
    tool_with(&["send", "-", "--to", &address, "--wait", "2"], request)
        .exits(0)
        .prints("firmware 5.0.0");
    answering.join().unwrap();
}

#[test]
fn neither_companion_takes_loti_or_look_alikes() {
    let tshark = Tshark::new();
    for capture in
        ["look-alikes.pcap", "faults.pcap", "pair-signed.pcap", "shared-with-rx.pcap"].map(sample)
    {
        for protocol in ["openmv", "opennngp"] {
            assert_eq!(tool(&["decode", "--protocol", protocol, &capture]).exits(0).out, "");
        }
        assert_eq!(
            tshark
                .read(&capture, &["--enable-heuristic", "opennngp_udp", "-Y", "openmv || opennngp"])
                .out,
            ""
        );
    }
    tool(&["stats", "--protocol", "openmv", &sample("openmv/openmv_udp.pcap")])
        .exits(2)
        .tells("for LOTI alone");
    tool(&["decode", &sample("openmv/openmv.bin")]).exits(2).tells("--protocol openmv");
}

#[test]
fn usb_keeps_its_directions_in_json_and_in_a_saved_capture() {
    let capture = sample("openmv/openmv_usb.pcap");
    let lines = tool(&["decode", "--json", &capture]);
    assert_eq!(tool_with(&["decode", "--json", "-"], &lines.out).out, lines.out);
    let saved =
        tool_with(&["decode", "--json", "-"], tool(&["decode", &capture, "-w", "-"]).bytes).json();
    assert!(!all_codes(&saved).contains(&"sequence"));
    let from_camera = saved.iter().filter(|line| line["from"] == "camera");
    assert_eq!(from_camera.filter(|line| line["src"] == "192.0.2.2:5555").count(), 43);
}
