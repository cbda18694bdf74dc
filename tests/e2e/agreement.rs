//! `tshark -2` and the command line say the same, whatever became of the frames.

use std::fs;

use loti_core::random::Random;

use crate::support::frames::{read_pcap, snapped_pcap};
use crate::support::tshark::Tshark;
use crate::support::*;

/// What one front end says: a frame, a subject, and a value.
type Statements = Vec<(u64, String, String)>;

fn command_line(capture: &str) -> Statements {
    let text = |value: &serde_json::Value| value.as_str().map_or(value.to_string(), String::from);
    let mut said = Statements::new();
    for line in tool(&["decode", "--json", capture]).json() {
        for key in ["verdict", "discovery"].into_iter().filter(|key| !line[key].is_null()) {
            said.push((line["frame"].as_u64().unwrap(), key.into(), text(&line[key])));
        }
    }
    for line in tool(&["verify", "--json", capture]).json() {
        if let Some(frame) = line["frame"].as_u64() {
            said.push((frame, text(&line["code"]).replace('-', "_"), text(&line["message"])));
        }
    }
    said
}

fn wireshark(tshark: &Tshark, capture: &str) -> Statements {
    let pdml = tshark.read(capture, &["-2", "-T", "pdml", "-J", "loti openmv"]).out;
    let mut said = Statements::new();
    for (frame, packet) in (1..).zip(pdml.split("<packet>").skip(1)) {
        for field in packet.split("<field name=\"").skip(1) {
            let name = field.split('"').next().unwrap();
            let attribute = |name: &str| {
                let value =
                    field.split_once(&format!(" {name}=\"")).unwrap().1.split('"').next().unwrap();
                let entities = [
                    ("&#x27;", "'"),
                    ("&quot;", "\""),
                    ("&gt;", ">"),
                    ("&lt;", "<"),
                    ("&amp;", "&"),
                ];
                entities.iter().fold(value.to_string(), |text, (from, to)| text.replace(from, to))
            };
            match name.split('.').collect::<Vec<_>>()[..] {
                ["loti" | "openmv", key @ ("verdict" | "discovery")] => {
                    said.push((frame, key.into(), attribute("show")))
                }
                // `verify` does not report those.
                ["loti", "expert", _] if attribute("showname").starts_with("Incident") => {}
                ["loti" | "openmv", "expert", code] => {
                    said.push((frame, code.into(), attribute("showname")))
                }
                _ => {}
            }
        }
    }
    said
}

#[track_caller]
pub fn assert_agreement(tshark: &Tshark, capture: &str, case: &str) {
    let [ours, theirs] = [command_line(capture), wireshark(tshark, capture)].map(|mut said| {
        // Wireshark cuts a long message short.
        said.iter_mut().for_each(|(.., value)| value.truncate(value.floor_char_boundary(230)));
        said.sort();
        said
    });
    let only = |a: &Statements, b: &Statements| {
        a.iter().filter(|it| !b.contains(it)).cloned().collect::<Vec<_>>()
    };
    assert!(
        ours == theirs,
        "{case}\ntool: {:#?}\ntshark: {:#?}",
        only(&ours, &theirs),
        only(&theirs, &ours)
    );
}

#[test]
fn on_every_sample() {
    let tshark = Tshark::new();
    let cameras = ["udp", "tcp", "usb"].map(|over| sample(&format!("openmv/openmv_{over}.pcap")));
    for capture in all_captures().iter().chain(&cameras) {
        assert_agreement(&tshark, capture, capture);
    }
}

/// `DAMAGE_SEEDS` asks for a longer run.
#[test]
fn with_frames_dropped_repeated_and_cut_short() {
    let tshark = Tshark::new();
    let seeds = std::env::var("DAMAGE_SEEDS").map_or(3, |count| count.parse().unwrap());
    let mut losses = 0;
    for name in [
        "line-fragmented.pcapng",
        "ipv6-vlan-reordered.pcap",
        "gallery/lossy.pcapng",
        "gallery/flood.pcapng",
        "openmv/openmv_udp.pcap",
    ] {
        let capture = tshark.home.path("damaged.pcap");
        program("editcap", &["-F", "pcap", &sample(name), &capture]);
        let frames = read_pcap(&fs::read(&capture).unwrap());
        for seed in 0..seeds {
            let mut random = Random::from_seed(seed);
            let mut damaged = Vec::new();
            for (time, frame) in &frames {
                let kept =
                    if random.below(16) == 0 { random.below(frame.len()) } else { frame.len() };
                let copies = [0, 2].get(random.below(12)).copied().unwrap_or(1);
                damaged.extend(vec![(*time, &frame[..kept], frame.len()); copies]);
            }
            fs::write(&capture, snapped_pcap(1, damaged)).unwrap();
            assert_agreement(&tshark, &capture, &format!("{name}, seed {seed}"));
            losses += tool(&["verify", &capture]).out.matches("an IP fragment is missing").count();
        }
    }
    assert!(losses > 0);
}
