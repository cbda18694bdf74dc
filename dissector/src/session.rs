//! What is remembered about the open file. Only a frame's first visit changes it, so that a frame
//! shows the same whenever it is selected.

use std::borrow::Cow;

use foldhash::HashMap;
use loti_core::analysis::{Analysis, Claim, Sighting};
use loti_core::dissect::{self, Links, Loti, Parsed};
use loti_core::fields::{Item, Role, Value, loti as fields};
use loti_core::recognise::Recogniser;
use loti_core::text::Names;
use loti_core::verify::{Cache, Keys, Report, Verifier};
use loti_core::wire::Digest;

use crate::bridge::{Dissection, Facts, Packet};
use crate::cameras::Cameras;
use crate::facts::FactSheet;
use crate::flatten::Flat;

/// What a frame's first visit found. A plain notification has none: that is cheaper to find again.
struct Note {
    /// Of the payload. A tunnel can put a second datagram in the frame, which this is not about.
    size: usize,
    report: Report,
    links: Links,
}

pub struct Session {
    pub names: Names,
    pub flat: Flat,
    pub file: File,
    pub cameras: Cameras,
    sheet: FactSheet,
}

pub struct File {
    checks: bool,
    pub keys: Keys,
    recogniser: Recogniser,
    cache: Cache,
    analysis: Analysis,
    notes: HashMap<u64, Box<Note>>,
    /// For each event, its first sound response on each clock.
    claims: HashMap<Digest, Vec<(u64, Claim)>>,
}

impl Session {
    pub fn new(checks: bool) -> Self {
        let (keys, recogniser, cache, notes, claims) = Default::default();
        let file =
            File { checks, keys, recogniser, cache, analysis: Analysis::new(1), notes, claims };
        Self {
            names: Names::default(),
            flat: Flat::default(),
            sheet: FactSheet::default(),
            cameras: Cameras::default(),
            file,
        }
    }

    pub fn recognise(&mut self, packet: &Packet) -> bool {
        let (step, recogniser) = (packet.frame.into(), &mut self.file.recogniser);
        if packet.quoted {
            return recogniser.knows(step, packet.flow());
        }
        recogniser.admit(step, packet.flow(), packet.payload(), packet.length())
    }

    pub fn reach(&mut self, packet: &Packet) {
        self.file.analysis.reach(packet.origin());
    }

    pub fn dissect(&mut self, packet: &Packet) -> &Dissection {
        let bytes = packet.payload();
        if packet.quoted {
            if let Some(error) = packet.icmp_error().filter(|_| !packet.revisited) {
                self.file.analysis.icmp_error(packet.origin(), error, bytes);
            }
            let (field, value) =
                (&fields::QUOTED, Value::Text(dissect::headline(bytes, &self.names)));
            let item = Item {
                field,
                depth: 0,
                role: Role::Wire,
                span: 0..bytes.len(),
                value,
                shown: None,
            };
            return self.flat.just(&item, bytes);
        }
        let parsed = Parsed::new(bytes, false);
        if !packet.revisited {
            self.file.visit(packet, &parsed);
        }
        let (report, links) = self.file.recall(packet);
        self.flat.fill(
            &Loti { bytes, parsed: &parsed, report: &report, links: &links },
            &self.names,
            packet,
        )
    }

    pub fn facts(&mut self, packet: &Packet, with_files: bool) -> &Facts {
        let (bytes, (report, links)) = (packet.payload(), self.file.recall(packet));
        let loti =
            Loti { bytes, parsed: &Parsed::new(bytes, false), report: &report, links: &links };
        self.sheet.fill(&loti, &self.names, with_files && self.file.is_first_proof(&loti, packet))
    }
}

impl File {
    fn note(&self, packet: &Packet) -> Option<&Note> {
        self.notes
            .get(&packet.frame.into())
            .map(Box::as_ref)
            .filter(|note| note.size == packet.payload().len())
    }

    fn is_first_proof(&self, loti: &Loti, packet: &Packet) -> bool {
        let claims = loti.export(false).and_then(|export| self.claims.get(&export.claim.event));
        claims.is_some_and(|claims| {
            let trust = self.analysis.trust();
            let first = claims.iter().find(|(_, claim)| trust.objection(claim).is_none());
            first.is_some_and(|(frame, _)| *frame == u64::from(packet.frame))
        })
    }

    fn visit(&mut self, packet: &Packet, parsed: &Parsed) {
        let (bytes, frame) = (packet.payload(), u64::from(packet.frame));
        if self.checks && packet.length() == Some(bytes.len()) {
            parsed.chains().for_each(|chain| self.keys.learn(&chain, frame));
        }
        let (report, origin, flow) = (self.check(packet), packet.origin(), Some(packet.flow()));
        let links = self.analysis.see(&Sighting {
            origin,
            flow,
            bytes,
            parsed,
            report: &report,
            selected: true,
        });
        if let Some(request) = links.request_in.and_then(|request| self.notes.get_mut(&request)) {
            request.links.response_in.get_or_insert(frame);
        }
        let export = Loti { bytes, parsed, report: &report, links: &links }.export(false);
        if let Some(claim) = export.map(|export| export.claim) {
            let claims = self.claims.entry(claim.event).or_default();
            if claims.iter().all(|(_, other)| other.bounds.clock != claim.bounds.clock) {
                claims.push((frame, claim));
            }
        }
        if links.discovery.is_some() || !links.findings.is_empty() || !report.chains.is_empty() {
            self.notes.insert(frame, Box::new(Note { size: bytes.len(), report, links }));
        }
        while let Some(ended) = self.analysis.next_ended() {
            if let Some(first) = ended.began().frame.and_then(|frame| self.notes.get_mut(&frame)) {
                first.links.findings.extend(ended.ending.finding(&ended));
            }
        }
    }

    fn recall(&self, packet: &Packet) -> (Cow<'_, Report>, Cow<'_, Links>) {
        let Some(note) = self.note(packet) else {
            return (Cow::Owned(self.check(packet)), Cow::default());
        };
        let mut links = Cow::Borrowed(&note.links);
        // Nothing tells a dissector that the file has ended, so the last discoveries stay open.
        if let Some((open, ending)) = note
            .links
            .discovery
            .filter(|_| packet.revisited)
            .and_then(|number| self.analysis.preview(number))
            && let Some(finding) =
                ending.finding(open).filter(|_| open.began().frame == Some(packet.frame.into()))
        {
            links.to_mut().findings.push(finding);
        }
        (Cow::Borrowed(&note.report), links)
    }

    fn check(&self, packet: &Packet) -> Report {
        let verifier = Verifier::new(&self.keys, &self.cache)
            .as_of(packet.frame.into())
            .with_checks(self.checks);
        packet.incomplete().unwrap_or_else(|| verifier.datagram(packet.payload()))
    }
}
