//! Compares records with each other, and with the times at which they were seen.

use super::Sighting;
use super::accusations::{Accusation, Accusations, Filed, Grounds};
use super::addresses::Sign;
use super::announcements::Announcements;
use super::conflicts::Conflicts;
use super::forks::Forks;
use super::lineage::{Compared, Lineage, RecordKey};
use super::mistakes::wrong_unit;
use super::skew::{Moment, Skew};
use crate::base::limits::{self, Limit};
use crate::base::maps::Capped;
use crate::base::origin::Origin;
use crate::base::recent::Recent;
use crate::loti::dissect::{Links, Parsed};
use crate::loti::verify::{Check, Code, Finding, RecordReport, Verdict, references_only_own};
use crate::loti::wire::{
    Datagram, Digest, Label, Message, NodeId, Notification, PerRecord, Record, Reference, Timestamp,
};

/// What the captures showed of one record of a proof file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Corroboration {
    /// The first notification with its hash, from its creator's address.
    pub announced: Option<Origin>,
    /// The first response that held it.
    pub carried: Option<Origin>,
    /// Its timestamp, if it is an authentic clock event.
    signed_time: Option<Timestamp>,
}

#[derive(Clone)]
pub(super) struct Records {
    pub lineage: Lineage,
    pub announcements: Announcements,
    forks: Forks,
    conflicts: Conflicts,
    pub accusations: Accusations,
    /// Those that the latest packet raised.
    pub newly_accused: Vec<Accusation>,
    proof_records: Capped<(NodeId, Digest), Corroboration>,
    /// Events that can pose as clock events, and that were shown just as a node publishes one.
    pub posers: Recent<(NodeId, Digest), ()>,
}

impl Default for Records {
    fn default() -> Self {
        Self {
            lineage: Lineage::default(),
            announcements: Announcements::default(),
            forks: Forks::default(),
            conflicts: Conflicts::default(),
            accusations: Accusations::default(),
            newly_accused: Vec::new(),
            proof_records: Capped::new(limits::PROOF_RECORDS),
            posers: Recent::new(limits::EVENTS),
        }
    }
}

fn key(record: Reference) -> Option<(NodeId, Digest)> {
    Some((record.creator, record.hash.digest()?))
}

/// A record whose hash holds.
struct Hashed<'a> {
    position: Label,
    record: Record<'a>,
    key: RecordKey,
    checks: RecordReport,
    in_valid_chain: bool,
    compared: Option<Compared>,
}

/// `look` is shown the others too.
fn gather_hashed<'a>(
    seen: &Sighting<'a>,
    lineage: &Lineage,
    hashed: &mut PerRecord<Hashed<'a>>,
    mut look: impl FnMut(Label, &Record),
) {
    hashed.reserve_exact(seen.report.chains.iter().map(|it| it.records.len()).sum());
    seen.parsed.each_record(|chain, index, position, record| {
        look(position, &record);
        let Some(report) = seen.report.chains.get(chain) else { return };
        if let Some(&checks @ RecordReport { hash: Check::Holds, .. }) = report.records.get(index) {
            let in_valid_chain = report.verdict == Verdict::Valid && report.bounds.is_some();
            let key = lineage.key(record.name());
            lineage.prefetch(key);
            hashed.push(Hashed { position, key, record, checks, in_valid_chain, compared: None });
        }
    });
}

impl Records {
    /// `receiver` is the node that last spoke from the datagram's destination.
    pub fn datagram(
        &mut self,
        seen: &Sighting,
        datagram: &Datagram,
        receiver: Option<NodeId>,
        links: &mut Links,
    ) {
        let source = seen.ends.map(|ends| ends.src);
        let Message::Notification(tick) = &datagram.message else {
            self.announcements.addresses.note(datagram.sender, source, Sign::TakesPart);
            if datagram.chain().is_some() {
                self.response(seen, links);
            }
            return;
        };
        self.announcements.addresses.note(datagram.sender, source, Sign::Notifies);
        if let Some((node, ends)) = receiver.zip(seen.ends.filter(|ends| ends.src != ends.dst)) {
            self.announcements.echo(node, ends.dst, tick.neighbor_hash);
        }
        self.announcement(seen, datagram.sender, tick, links);
    }

    fn response(&mut self, seen: &Sighting, links: &mut Links) {
        let (mut is_told, mut records) = (false, PerRecord::new());
        gather_hashed(seen, &self.lineage, &mut records, |position, record| {
            if !is_told && let Some(finding) = wrong_unit(seen, position, record) {
                links.findings.push(finding);
                is_told = true;
            }
        });
        self.compare(seen, &mut records, links);
    }

    fn announcement(
        &mut self,
        seen: &Sighting,
        creator: NodeId,
        tick: &Notification,
        links: &mut Links,
    ) {
        let name = Reference { creator, hash: tick.last_hash };
        let source = seen.ends.map(|ends| ends.src);
        let (Some(key), Some(now)) = (key(name), seen.origin.time) else { return };
        if !self.announcements.add(seen.origin, name, source) {
            return;
        }
        let first = self.announcements.likely(name).map(|(first, _)| first);
        links.first_announcement = first == Some(source);
        let signed = self.proof_records.get(&key).and_then(|proven| proven.signed_time);
        if let Some(signed) = signed.filter(|_| first.is_none_or(|first| first == source)) {
            let record = self.lineage.key(name);
            let moment = Moment::Announced(source);
            let skew = Skew { node: creator, record, moment, signed, seen: now };
            if skew.is_too_large() {
                let message = format!("in a proof file: {}", skew.explain("here"));
                let finding = Finding::new(Code::ClockSkew, message);
                self.accuse(seen, creator, Grounds::Skew(skew), finding, links);
            }
        }
    }

    pub fn proof(&mut self, seen: &Sighting, links: &mut Links) {
        let mut records = PerRecord::new();
        gather_hashed(seen, &self.lineage, &mut records, |_, _| {});
        // A snapshot would crowd out the records of proofs.
        for Hashed { record, checks, .. } in
            records.iter().filter(|_| matches!(seen.parsed, Parsed::Proof(_)))
        {
            if let Some(entry) = key(record.name()).and_then(|key| self.proof_records.entry(key)) {
                let tick = record.tick().filter(|_| checks.is_authentic());
                entry.signed_time = entry.signed_time.or(tick.map(|tick| tick.timestamp));
            }
        }
        self.compare(seen, &mut records, links);
    }

    fn compare(&mut self, seen: &Sighting, records: &mut [Hashed], links: &mut Links) {
        // All of them first, since a later one may speak for an earlier.
        for Hashed { position, record, key, checks, in_valid_chain, compared } in &mut *records {
            *compared = self.lineage.add(*key, record, *checks, *in_valid_chain);
            if compared.is_none() {
                links.findings.extend(self.conflicts.see(seen.origin, *position, record));
            }
        }
        let records = &*records;
        links.announced.reserve_exact(records.len());
        self.note_posers(records);
        for hashed @ Hashed { position, record, checks, .. } in records {
            if !self.proof_records.is_empty()
                && seen.parsed.datagram().is_some()
                && let Some(key) = key(record.name())
                && let Some(proven) = self.proof_records.get_mut(&key)
            {
                proven.carried.get_or_insert(seen.origin);
            }
            self.compare_with_announcement(seen, hashed, links);
            if checks.is_authentic()
                && hashed.compared.is_none()
                && let Some((fork, finding)) =
                    self.forks.see(seen.origin, (*position, hashed.key, record), &self.lineage)
            {
                self.accuse(seen, record.creator, Grounds::Fork(fork), finding, links);
            }
        }
        // Last, since an announcement gives the offset itself, and this only a least one.
        for hashed in records {
            self.compare_time(seen, hashed, Moment::Captured, seen.origin, links);
        }
    }

    fn note_posers(&mut self, records: &[Hashed]) {
        for event in records.iter().filter(|it| it.checks.is_doubtful() && it.checks.is_signed()) {
            let is_tick = |name| self.lineage.tick(self.lineage.key(name)).is_some();
            if event.record.tick().is_none()
                && references_only_own(&event.record)
                && event.record.references.iter().any(is_tick)
            {
                key(event.record.name()).into_iter().for_each(|key| self.posers.insert(key, ()));
            }
        }
    }

    fn compare_with_announcement(&mut self, seen: &Sighting, hashed: &Hashed, links: &mut Links) {
        let Hashed { record, checks, .. } = hashed;
        let (Some(tick), name) = (record.tick(), record.name()) else { return };
        let has_one_address = !self.announcements.addresses.is_shared(record.creator);
        if let (Some(Compared::WithAnnouncement { input, frame }), true) =
            (hashed.compared, has_one_address)
        {
            return links
                .announced
                .extend((input == seen.origin.input).then_some((record.offset, frame.into())));
        }
        let Some((source, then)) = self.announcements.likely(name) else {
            // One of these addresses may yet prove to be the node's own.
            for (source, then) in self.announcements.of(name).collect::<Vec<_>>() {
                self.compare_time(seen, hashed, Moment::Announced(source), then, links);
            }
            return;
        };
        let frame = then.frame.filter(|_| then.input == seen.origin.input);
        links.announced.extend(frame.map(|frame| (record.offset, frame)));
        if has_one_address && checks.is_authentic() {
            self.lineage.note_announcement(hashed.key, then.input, then.frame);
        }
        let is_unsigned = checks.signature == Check::Absent && !checks.is_doubtful();
        if !(checks.is_authentic() || is_unsigned) || !self.announcements.measure(name, source) {
            return;
        }
        self.compare_time(seen, hashed, Moment::Announced(source), then, links);
        let offset = tick.timestamp.since(then.time.unwrap_or_default());
        if offset.saturating_abs() <= super::TOLERATED_SKEW
            || self.announcements.addresses.is_own(record.creator, source)
        {
            links.clock_offsets.push((record.creator, offset, then.time.unwrap_or_default()));
        }
    }

    fn compare_time(
        &mut self,
        seen: &Sighting,
        &Hashed { position, ref record, key, checks, .. }: &Hashed,
        moment: Moment,
        then: Origin,
        links: &mut Links,
    ) {
        let (Some(tick), Some(time)) = (record.tick(), then.time) else { return };
        let node = record.creator;

        let skew = Skew { node, record: key, moment, signed: tick.timestamp, seen: time };
        if skew.is_too_large() && checks.is_authentic() {
            let what = skew.explain(then.spot().seen_from(seen.origin));
            let field = format_args!("{position}.timestamp");
            let finding = Finding::at(Code::ClockSkew, field, record.timestamp_span(), what);
            self.accuse(seen, node, Grounds::Skew(skew), finding, links);
        }
    }

    fn accuse(
        &mut self,
        seen: &Sighting,
        node: NodeId,
        grounds: Grounds,
        finding: Finding,
        links: &mut Links,
    ) {
        let Sighting { origin, selected, .. } = *seen;
        let accusation = Accusation { node, origin, finding: finding.clone(), selected, grounds };
        links.accuses = true;
        let mut accusations = std::mem::take(&mut self.accusations);
        let filed = accusations.file(accusation.clone(), |grounds| self.stands(grounds));
        self.newly_accused.extend((filed != Filed::Silent).then_some(accusation));
        match filed {
            Filed::Provisional => {
                links.findings.push(finding);
                links.provisional += 1;
            }
            Filed::Final => links.findings.insert(0, finding),
            Filed::Silent => {}
        }
        self.accusations = accusations;
    }

    fn stands(&self, grounds: Grounds) -> bool {
        match grounds {
            Grounds::Fork(fork) => self.forks.stands(fork, &self.lineage),
            Grounds::Skew(skew) => skew.stands(&self.announcements.addresses, &self.lineage),
        }
    }

    pub fn accusations(&self) -> Vec<(&Accusation, bool)> {
        self.accusations.standing(|grounds| self.stands(grounds))
    }

    pub fn fork_of(&self, node: NodeId) -> Option<usize> {
        self.accusations.fork_of(node, |grounds| self.stands(grounds))
    }

    pub fn has_unkept_accusations(&self) -> bool {
        self.accusations.reached().is_some()
    }

    pub fn corroboration(&self, record: Reference) -> Option<Corroboration> {
        let announced = self.announcements.likely(record).map(|(_, origin)| origin);
        Some(Corroboration { announced, ..*self.proof_records.get(&key(record)?)? })
    }

    pub fn reached(&self) -> impl Iterator<Item = Limit> + use<> {
        let tables = [
            self.lineage.reached(),
            self.forks.reached(),
            self.accusations.reached(),
            self.proof_records.reached(),
        ];
        let tables = tables.into_iter().flatten();
        tables.chain(self.announcements.reached()).chain(self.conflicts.reached())
    }
}
