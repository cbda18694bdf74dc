//! What must hold for any input. Each target panics if its rule does not hold.

mod forger;
mod nodes;
mod seeds;

pub use forger::{Victim, forge};
pub use nodes::{node, snapshot};
pub use seeds::seeds;

use std::io::{Seek, Write};

use loti_core::inspect::{
    Arrival, Carrier, Dissection, Flow, Inspected, Inspector, LOTI, Names, Observation, Origin,
    Packet, Protocol, Segment, Settings, pieces,
};
use loti_core::tree::Tree;
use loti_core::verify::Verdict;
use loti_core::{openmv, opennngp};
use loti_core::{proof, wire};
use loti_tool::fuzzing::{FileDecoder, Rendered};
use tempfile::NamedTempFile;

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 9] = [
    ("datagram", datagram),
    ("proof", proof),
    ("snapshot", snapshot),
    ("capture", capture),
    ("json", json),
    ("node", node),
    ("forger", forger),
    ("openmv", openmv),
    ("opennngp", opennngp),
];

fn assert_within(tree: &Tree, bytes: &[u8]) {
    for item in &tree.items {
        assert!(bytes.get(item.span.clone()).is_some(), "{item:?}");
        assert!(!item.line(bytes).contains(char::is_control), "{item:?}");
    }
}

/// Every span is within the bytes, and all text is safe for a terminal.
fn assert_showable(shown: &Inspected) {
    let names = Names::default();
    let bytes = &shown.packet.payload;
    let mut summary = String::new();
    shown.summarise(&names, &mut summary);
    assert!(!summary.contains(char::is_control), "{summary:?}");
    assert_within(&shown.tree(&names), bytes);
    shown.dissection.joined(bytes).iter().for_each(|(message, tree)| assert_within(tree, message));
    for finding in shown.findings() {
        assert!(bytes.get(finding.span.clone().unwrap_or_default()).is_some(), "{finding:?}");
        assert!(shown.protocol.findings.contains(&finding.code), "{finding:?}");
    }
}

fn check_alone(protocol: &'static Protocol, packet: Packet) -> Inspected {
    let checker = Inspector::new(&Settings::default()).checker;
    let inspected = checker.check_alone(Origin::default(), protocol, packet);
    assert_showable(&inspected);
    inspected
}

fn loti(bytes: &[u8], is_file: bool, encoded_again: Option<Vec<u8>>) {
    let packet = Packet { is_file, ..Packet::new(Carrier::Bare, bytes.to_vec()) };
    let parses = check_alone(&LOTI, packet).verdict() != Verdict::Malformed;
    assert_eq!(encoded_again.as_deref(), parses.then_some(bytes));
}

pub fn datagram(bytes: &[u8]) {
    let parsed = wire::parse(bytes).ok();
    assert!(parsed.is_some() || !(LOTI.marks.has_shape)(bytes, Some(bytes.len())));
    loti(bytes, false, parsed.map(|datagram| datagram.to_buf().encode()));
}

pub fn proof(bytes: &[u8]) {
    loti(bytes, true, proof::parse(bytes).ok().map(|proof| proof.to_buf().encode()));
}

/// Reads `bytes` as `decode` reads a file. Each packet's JSON must give its bytes back.
fn decode(bytes: &[u8], options: &[&str], rehash: bool) -> Vec<Rendered> {
    thread_local!(static FILE: NamedTempFile = NamedTempFile::new().unwrap());
    let shown = FILE.with(|named| {
        let mut file = named.as_file();
        file.rewind()
            .and_then(|()| file.write_all(bytes))
            .and_then(|()| file.set_len(bytes.len() as u64))
            .unwrap();
        FileDecoder::new(named.path(), options, rehash).unwrap().run().unwrap()
    });
    for packet in &shown {
        assert_eq!(packet.crafted.as_ref().unwrap(), &packet.inspected.packet.payload);
        assert_showable(&packet.inspected);
        assert!(!packet.text.replace('\n', "").contains(char::is_control), "{:?}", packet.text);
    }
    shown
}

pub fn capture(bytes: &[u8]) {
    decode(bytes, &["--port", "7000"], false);
}

pub fn json(bytes: &[u8]) {
    decode(bytes, &[], bytes.len() % 2 == 1);
}

pub fn forger(choices: &[u8]) {
    let haul = forge(choices, Victim::OurNode);
    assert!(haul.lies.is_empty(), "{:?}", haul.lies);
}

pub fn openmv(bytes: &[u8]) {
    let protocol = &openmv::PROTOCOL;
    let mut settings = Settings::default();
    settings.protocol = Some(protocol);
    settings.ports.push(1);
    let mut inspector = Inspector::new(&settings);
    let mut extractor = openmv::Channels::default();
    let mut in_chunks = Vec::new();
    let mut observe = |observation| {
        if let Observation::Packet(piece) = observation {
            assert_showable(&piece);
            if let Dissection::OpenMv(dissection) = &piece.dissection {
                extractor.take(piece.origin, &piece.packet, dissection, &mut Vec::new());
            }
            in_chunks.push(piece.packet.payload);
        }
    };
    let carrier =
        Carrier::Tcp(Flow { src: ([10, 0, 0, 1], 1).into(), dst: ([10, 0, 0, 2], 2).into() });
    for chunk in bytes.chunks(bytes.len() % 37 + 1) {
        let segment = Segment { carrier, bytes: chunk.to_vec().into(), missing: 0, tcp: None };
        inspector.inspect(Origin::default(), Arrival::Segment(segment), &mut observe);
    }
    inspector.finish(&mut observe);
    extractor.finish(&mut Vec::new());
    assert_eq!(in_chunks.concat(), bytes);
    assert!(pieces(protocol.cut.unwrap(), bytes, true).map(|span| &bytes[span]).eq(in_chunks));
}

pub fn opennngp(bytes: &[u8]) {
    check_alone(&opennngp::PROTOCOL, Packet::new(Carrier::Bare, bytes.to_vec()));
    decode(bytes, &["--protocol", "opennngp"], false);
}
