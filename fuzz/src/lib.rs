//! What must hold for any input. Each target panics if it does not.

mod forger;
mod nodes;
mod seeds;

pub use forger::{Victim, forge};
pub use nodes::{node, snapshot};
pub use seeds::seeds;

use std::io::{Seek, Write};

use loti_core::dissect::{Dissection, Links, Loti, Parsed};
use loti_core::fields::Tree;
use loti_core::text::Names;
use loti_core::verify::{Cache, Keys, Verdict, Verifier};
use loti_core::{openmv, opennngp, proof, recognise, wire};
use loti_tool::fuzzing::{Decoder, Shown};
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
fn assert_showable(shown: &dyn Dissection) {
    let (names, mut summary) = (Names::default(), String::new());
    shown.summarise(&names, &mut summary);
    assert!(!summary.contains(char::is_control), "{summary:?}");
    assert_within(&shown.tree(&names), shown.bytes());
    shown.joined().iter().for_each(|(message, tree)| assert_within(tree, message));
    for finding in shown.findings().into_iter().flatten() {
        assert!(
            shown.bytes().get(finding.span.clone().unwrap_or_default()).is_some(),
            "{finding:?}"
        );
        assert!(shown.protocol().findings.contains(&finding.code), "{finding:?}");
    }
}

fn loti(bytes: &[u8], is_proof: bool, encoded_again: Option<Vec<u8>>) {
    thread_local!(static CACHE: Cache = Cache::default());
    let report = CACHE.with(|cache| {
        let keys = Keys::default();
        let verifier = Verifier::new(&keys, cache);
        if is_proof { verifier.proof(bytes) } else { verifier.datagram(bytes) }
    });
    assert_eq!(encoded_again.as_deref(), (report.verdict != Verdict::Malformed).then_some(bytes));
    assert_showable(&Loti {
        bytes,
        parsed: &Parsed::new(bytes, is_proof),
        report: &report,
        links: &Links::default(),
    });
}

pub fn datagram(bytes: &[u8]) {
    let parsed = wire::parse(bytes).ok();
    assert!(parsed.is_some() || !recognise::has_loti_shape(bytes, Some(bytes.len())));
    loti(bytes, false, parsed.map(|datagram| datagram.to_buf().encode()));
}

pub fn proof(bytes: &[u8]) {
    loti(bytes, true, proof::parse(bytes).ok().map(|proof| proof.to_buf().encode()));
}

/// Reads `bytes` as `decode` reads a file. Each packet's JSON must give its bytes back.
fn decode(bytes: &[u8], options: &[&str], rehash: bool) -> Vec<Shown> {
    thread_local!(static FILE: NamedTempFile = NamedTempFile::new().unwrap());
    let shown = FILE.with(|named| {
        let mut file = named.as_file();
        file.rewind()
            .and_then(|()| file.write_all(bytes))
            .and_then(|()| file.set_len(bytes.len() as u64))
            .unwrap();
        Decoder::new(named.path(), options, rehash).unwrap().run().unwrap()
    });
    for packet in &shown {
        assert_eq!(packet.crafted.as_ref().unwrap(), &packet.bytes);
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
    let pieces: Vec<_> = openmv::pieces(bytes).collect();
    assert_eq!(pieces.concat(), bytes);
    let (mut stream, size) = (openmv::Stream::default(), bytes.len() % 37 + 1);
    stream.is_openmv = true;
    let mut in_chunks: Vec<_> =
        bytes.chunks(size).flat_map(|chunk| stream.push(chunk, false)).collect();
    in_chunks.extend(stream.push(&[], true));
    assert_eq!(in_chunks, pieces);

    let mut sessions = openmv::Sessions::default();
    for bytes in pieces {
        let report = &openmv::check(bytes);
        let context = &sessions.see(0, openmv::Route::Serial, bytes, report.verdict);
        let piece = openmv::OpenMv { bytes, report, context };
        assert_showable(&piece);
        piece.data_read().and_then(|(_, data)| context.frame(data)?.image());
    }
}

pub fn opennngp(bytes: &[u8]) {
    assert_showable(&opennngp::OpenNngp { bytes, report: &opennngp::check(bytes) });
    decode(bytes, &["--protocol", "opennngp"], false);
}
