//! What Wireshark's taps get to know of a datagram.

use std::ffi::CString;
use std::ptr;

use loti_core::dissect::Loti;
use loti_core::evidence::{Export, Sound};
use loti_core::inspect::{Names, codes};
use loti_core::traffic::Incident;
use loti_core::wire::{Kind, Message};

use crate::bridge::{ExportedFile, Facts};
use crate::notes::Shown;

/// Owns the memory behind the latest [`Facts`].
#[derive(Default)]
pub struct FactSheet {
    texts: Vec<CString>,
    contents: Vec<Vec<u8>>,
    current: Option<Facts>,
}

impl FactSheet {
    pub fn fill(
        &mut self,
        shown: &Shown,
        (loti, incidents, is_first): (&Loti, &[Incident], bool),
        names: &Names,
        proof: Option<&Sound>,
    ) -> &Facts {
        self.texts.clear();
        self.contents.clear();
        let mut keep =
            |text: &str| self.texts.push_mut(CString::new(text).unwrap_or_default()).as_ptr();
        let mut files =
            [ExportedFile { name: ptr::null(), kind: ptr::null(), bytes: ptr::null(), length: 0 };
                2];
        if let Some(export) = proof.and_then(Export::of) {
            for (file, (extension, bytes)) in files.iter_mut().zip(export.files) {
                let name = keep(&format!("{}.{extension}", export.event));
                let bytes = self.contents.push_mut(bytes.to_vec());
                let kind = keep(if extension == "loti" { "proof" } else { extension });
                *file = ExportedFile { name, kind, bytes: bytes.as_ptr(), length: bytes.len() };
            }
        }
        let message = loti.parsed.datagram().map(|datagram| datagram.message);
        let sender = loti.parsed.heading().sender;
        let incident = |it: &Incident| format!("{} at {}", it.cause, it.place(names));
        let origin = shown.inspected.origin;
        let begins = loti.context.began_in().is_some_and(|it| origin.frame == Some(it));
        let ending = loti.context.sequel.as_ref().and_then(|it| it.ending).filter(|_| begins);
        let outcome = ending
            .map_or(if begins { "not known without a second pass" } else { "" }, |it| it.outcome);
        self.current.insert(Facts {
            sender_name: keep(&sender.map(|node| names.of(node).to_string()).unwrap_or_default()),
            receiver_name: keep(&loti.context.receiver_name(names).unwrap_or_default()),
            source: keep(&shown.inspected.packet.flow().map(|it| it.src.to_string()).unwrap_or_default()),
            incidents: keep(&incidents.iter().map(incident).collect::<Vec<_>>().join("\n")),
            outcome: keep(outcome),
            cause: keep(ending.and_then(|it| it.cause).unwrap_or_default()),
            is_first_from_source: is_first,
            length: shown.inspected.packet.length() as u32,
            kind: keep(if shown.inspected.packet.is_file { "proof file" } else { Kind::of(loti.parsed.bytes).map_or("unknown", Kind::name) }),
            verdict: keep(loti.report.verdict.name()),
            sender: keep(&sender.map_or("unknown".into(), |node| names.full(node).to_string())),
            codes: keep(&codes(shown.inspected.findings().chain(&shown.late)).join(",")),
            response_time: loti.context.query.response_time.filter(|_| !loti.context.placement.is_repeat).unwrap_or(-1),
            is_last_hop: matches!(message, Some(Message::Response(response)) if response.path.is_empty()),
            file_count: self.contents.len(),
            files,
        })
    }
}
