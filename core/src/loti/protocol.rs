//! LOTI as the inspector knows it.

use std::any::Any;
use std::sync::Mutex;

use super::analysis::Analysis;
use super::dissect::{self, Checked, Links, Loti, Parsed, RepeatKey};
use super::verify::{Batch, Cache, Keys, Report, Verifier};
use super::wire::{self, Datagram, Kind};
use super::{bundle, fields, json, proof, recognise};
use crate::base::finding::{Code, Finding, Verdict};
use crate::base::ids::Names;
use crate::base::json::Members;
use crate::base::limits::{self, Limit};
use crate::base::packet::Packet;
use crate::base::prefetch::prefetch;
use crate::base::protocol::{
    Dissection, Inspected, Marks, Memory, Protocol, Rules, Scope, Settings,
};
use crate::base::tree::Tree;

/// How many packets ahead the memory of a result is fetched.
const LOOK_AHEAD: usize = 8;

static FINDINGS: [Code; Code::LOTI.len() + Code::INCIDENTS.len()] = {
    let mut all = [Code::Fork; _];
    let (own, incidents) = all.split_at_mut(Code::LOTI.len());
    own.copy_from_slice(Code::LOTI);
    incidents.copy_from_slice(Code::INCIDENTS);
    all
};

/// Hash-linked clocks.
pub static PROTOCOL: Protocol = Protocol {
    name: "loti",
    short_title: "LOTI",
    title: "LOTI Hash-Linked Clocks",
    fields: fields::FIELDS,
    findings: &FINDINGS,
    limits: &[],
    usual_port: 7000,
    marks: Marks {
        has_shape: recognise::has_loti_shape,
        is_too_short: recognise::too_short_to_tell,
        merged_size: recognise::merged_size,
        is_sought: true,
        scope: Scope::Sender,
        why_missed: "a damaged datagram with no sound one before it does not look like LOTI",
    },
    files: &[
        (proof::MAGIC, limits::PROOF_BYTES),
        (super::snapshot::MAGIC, limits::SNAPSHOT_BYTES),
        (bundle::EVIDENCE_MAGIC, limits::TEXT_BYTES),
    ],
    cut: None,
    streaming: None,
    json: json::read::SHAPES,
    unverified: None,
    rules: |settings| {
        let keys = Keys::default();
        settings.keys.iter().for_each(|key| keys.add(*key));
        Box::new(LotiRules {
            settings: settings.clone(),
            keys,
            cache: Cache::default(),
            spare: Mutex::default(),
        })
    },
    // A proof is saved only once all inputs have been weighed, so `extract` asks the evidence.
    extractor: None,
};

struct LotiRules {
    settings: Settings,
    keys: Keys,
    cache: Cache,
    /// What a small batch had left over, for the next large one. To free it on another thread than
    /// the one that made it would have the two wait for the allocator's lock.
    spare: Mutex<Vec<Box<dyn Dissection>>>,
}

fn own(dissection: &mut dyn Dissection) -> &mut Checked {
    <dyn Any>::downcast_mut(dissection).expect("it is LOTI's own")
}

impl LotiRules {
    fn resize(&self, spent: &mut Vec<Box<dyn Dissection>>, count: usize) {
        let blank = || Checked {
            report: Report::new(Vec::new(), Vec::new()),
            links: Links::default(),
            is_file: false,
            repeat_key: RepeatKey::default(),
        };
        // A spare one may lie for long, so it keeps no findings.
        spent.iter_mut().skip(count).for_each(|it| *own(&mut **it) = blank());
        if let Ok(mut spare) = self.spare.lock() {
            spare.extend(spent.drain(count.min(spent.len())..));
            let left = spare.len().saturating_sub(count - spent.len());
            spent.extend(spare.drain(left..));
        }
        spent.resize_with(count, || Box::new(blank()));
    }

    #[inline(always)]
    fn repeat_key(&self, packet: &Packet) -> RepeatKey {
        let repeat_key = || RepeatKey::of(packet.carrier.as_flow(), &packet.payload);
        (self.settings.analyses && !packet.is_file).then(repeat_key).unwrap_or_default()
    }

    #[inline(always)]
    fn report(&self, batch: Option<&Mutex<Batch>>, packet: &Packet, step: u64) -> Report {
        let verifier = Verifier::new(&self.keys, &self.cache)
            .as_of(step)
            .with_checks(self.settings.checks)
            .in_batch(batch);
        match packet.shortfall.and_then(|_| packet.explain_shortfall()) {
            Some(reason) => Report::incomplete(packet.payload.len(), reason),
            None if packet.is_file => verifier.file(&packet.payload),
            None => verifier.datagram(&packet.payload),
        }
    }
}

impl Rules for LotiRules {
    fn learn(&self, packet: &Packet, step: u64) {
        if !self.settings.checks || packet.shortfall.is_some() {
            return;
        }
        if packet.is_file {
            let records = Parsed::new(&packet.payload, true).records();
            self.keys.learn_from(records.iter().flatten().map(|(_, record)| *record), step);
        } else if Kind::of(&packet.payload) == Some(Kind::Response)
            && let Ok(Some(chain)) = wire::parse(&packet.payload).as_ref().map(Datagram::chain)
        {
            self.keys.learn(chain, step);
        }
    }

    fn check(&self, packet: &Packet, step: u64) -> Box<dyn Dissection> {
        Box::new(Checked {
            report: self.report(None, packet, step),
            links: Links::default(),
            is_file: packet.is_file,
            repeat_key: self.repeat_key(packet),
        })
    }

    fn check_all(
        &self,
        packets: &[(&Packet, u64)],
        mut spent: Vec<Box<dyn Dissection>>,
    ) -> Vec<Box<dyn Dissection>> {
        self.resize(&mut spent, packets.len());
        let mut check = |batch| {
            for (at, (packet, step)) in packets.iter().enumerate() {
                spent.get(at + LOOK_AHEAD).inspect(|soon| prefetch(&***soon));
                let checked = own(&mut *spent[at]);
                checked.report = self.report(batch, packet, *step);
                (checked.links, checked.is_file) = (Links::default(), packet.is_file);
                checked.repeat_key = self.repeat_key(packet);
            }
        };
        let bytes = packets.iter().map(|(packet, _)| packet.payload.len()).sum();
        let batch = Mutex::new(Batch::with_room(bytes));
        check(Some(&batch));
        if !batch.lock().is_ok_and(|mut it| it.settle(&self.cache)) {
            // The cache has every outcome by now, so a second round costs little.
            check(None);
        }
        spent
    }

    fn memory(&self) -> Option<Box<dyn Memory>> {
        let analysis = || Box::new(Analysis::new(&self.settings)) as _;
        self.settings.analyses.then(analysis)
    }

    fn reached(&self) -> Vec<Limit> {
        self.keys.reached().into_iter().chain(self.cache.reached()).collect()
    }
}

impl Dissection for Checked {
    fn verdict(&self) -> Verdict {
        self.report.verdict
    }

    fn findings(&self) -> [&[Finding]; 2] {
        [&self.report.findings, &self.links.findings]
    }

    fn summarise(&self, bytes: &[u8], names: &Names, line: &mut String) {
        // Writing to a String cannot fail.
        let _ = dissect::summarise(&self.view(bytes), names, line);
    }

    fn tree(&self, bytes: &[u8], names: &Names) -> Tree {
        dissect::tree(&self.view(bytes), names)
    }

    fn put_fields(&self, bytes: &[u8], line: &mut Members) -> bool {
        json::write::put_fields(&self.view(bytes), line)
    }

    fn put_derived(&self, line: &mut Members) {
        json::write::put_derived(&self.report, &self.links, line);
    }

    fn private_spans(&self, bytes: &[u8]) -> Vec<std::ops::Range<usize>> {
        dissect::private_spans(Parsed::new(bytes, self.is_file), bytes)
    }

    fn drop_provisional(&mut self) {
        let Links { findings, provisional, .. } = &mut self.links;
        // A needless write here would stall the read that comes right after it.
        if *provisional > 0 {
            findings.truncate(findings.len() - std::mem::take(provisional));
        }
    }

    fn stands_alone(&self) -> bool {
        self.links.discovery.is_none()
            && self.links.findings.is_empty()
            && self.report.chains.is_empty()
    }
}

impl Checked {
    /// `None` for another protocol's packet.
    pub fn of(packet: &Inspected) -> Option<&Self> {
        packet.detail()
    }

    /// The same, for editing.
    pub fn of_mut(packet: &mut Inspected) -> Option<&mut Self> {
        <dyn Any>::downcast_mut(&mut *packet.dissection)
    }
}

impl<'a> Loti<'a> {
    /// `None` for another protocol's packet.
    pub fn of(packet: &'a Inspected) -> Option<Self> {
        Checked::of(packet).map(|checked| checked.view(&packet.packet.payload))
    }
}
