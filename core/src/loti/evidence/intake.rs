//! How records and announcements get into the evidence.

use loti_proof::TOLERATED_SKEW;
use loti_proof::checks::signature_holds;

use super::addresses::{Ownership, Sign};
use super::body::{Evidence, FirstChain};
use super::docket::{Accusation, Grounds, Matter, Site};
use super::skew::{Moment, Timing};
use super::store::{Index, Seal, Shape};
use crate::base::finding::{Code, Finding, Verdict};
use crate::base::flow::Ends;
use crate::base::origin::Origin;
use crate::loti::bundle;
use crate::loti::dissect::Comparison;
use crate::loti::parsed::{Form, Outline, Parsed};
use crate::loti::proof;
use crate::loti::verify::{Cache, ChainReport, Check, Keys, RecordReport, Report, Verifier};
use crate::loti::wire::layout::{HASH, MIN_CLOCK_EVENT, SIGNATURE};
use crate::loti::wire::*;

/// For each record that comes, this many steps may be spent on reporting accusations early.
const CREDIT_PER_RECORD: isize = 64;

/// About the size of the smallest record whose hash can hold.
const LEAST_RECORD: usize = MIN_CLOCK_EVENT + HASH / 2;

/// A datagram or a file, checked already.
#[derive(Clone, Copy)]
pub(crate) struct Intake<'a> {
    pub origin: Origin,
    pub selected: bool,
    pub ends: Option<Ends>,
    pub bytes: &'a [u8],
    pub parsed: Parsed<'a>,
    pub report: &'a Report,
}

impl Intake<'_> {
    fn is_bundle(&self) -> bool {
        self.parsed.is_file() && bundle::is_bundle(self.bytes)
    }
}

impl Evidence {
    /// Adds a proof file, a snapshot, or the payload of one datagram. Messages call it `name`.
    ///
    /// For captures, feed an [`Inspector`](crate::inspect::Inspector) and ask its recorder's evidence.
    pub fn add(&mut self, name: &str, bytes: &[u8]) {
        let input = self.inputs.len() as u32;
        self.inputs.push(name.into());
        let is_file = bytes.starts_with(proof::MAGIC) || bundle::is_bundle(bytes);
        let (keys, cache) = (Keys::default(), Cache::default());
        let outline = Outline::new(bytes, is_file);
        let parsed = outline.view(bytes);
        let report = &Verifier::new(&keys, &cache).check(&parsed);
        if !is_file && report.verdict == Verdict::Malformed {
            self.note_unread(name, "it is neither a proof file, a snapshot nor a datagram");
        }
        let origin = Origin { input, capture: input, ..Origin::default() };
        let intake = Intake { origin, selected: true, ends: None, bytes, parsed, report };
        let comparison = &mut Comparison::default();
        match parsed.datagram().filter(|it| it.chain().is_some()) {
            Some(Datagram { sender, .. }) => drop(
                parsed
                    .all_records()
                    .as_slice(|it| self.take_response(&intake, sender, it, comparison)),
            ),
            None => self.take_file(&intake, comparison),
        }
    }

    /// Takes a notification or a request. Returns the accusations that it raises, given all that came before.
    #[inline(always)]
    pub(crate) fn take_gossip(
        &mut self,
        intake @ &Intake { origin, selected, ends, .. }: &Intake,
        &Datagram { sender, ref message, .. }: &Datagram,
        comparison: &mut Comparison,
    ) -> Vec<Accusation> {
        let Message::Notification(tick) = message else {
            self.takes_part(intake, sender);
            return Vec::new();
        };
        let Some((address, is_likely)) = self.announcements.add(origin, ends, sender, tick) else {
            return Vec::new();
        };
        comparison.is_first_announcement = is_likely;
        if !self.held.docket.suspects.is_empty() {
            self.make_room(comparison);
        }
        let name = Reference { creator: sender, hash: tick.last_hash };
        if let Some(index) = self.graph().sound(name, Seal::Broken) {
            self.compare(
                index,
                Moment::Announced(address),
                origin,
                Site { origin, selected, place: None },
            );
        }
        self.tell_fresh(comparison)
    }

    fn takes_part(&mut self, Intake { origin, ends, .. }: &Intake, sender: NodeId) {
        let source = ends.map(|ends| ends.src);
        self.announcements.addresses.note((origin.capture, sender), source, Sign::TakesPart, None);
    }

    /// Takes in a response, with the records of its chain.
    pub(crate) fn take_response(
        &mut self,
        intake: &Intake,
        sender: NodeId,
        records: &[(Label, Record)],
        comparison: &mut Comparison,
    ) -> Vec<Accusation> {
        self.takes_part(intake, sender);
        self.graph().store.prefetch(records.iter().map(|(_, record)| record.name()));
        self.take_lists(intake, [records].into_iter().zip(&intake.report.chains), comparison);
        self.tell_fresh(comparison)
    }

    pub(crate) fn take_file(&mut self, intake: &Intake, comparison: &mut Comparison) {
        let Intake { origin, bytes, parsed, report, .. } = *intake;
        if let Form::Proof(proof) = parsed.form() {
            if let Some(key) = proof.ok().and_then(|it| it.public_key.try_into().ok()) {
                self.learn(PublicKey(key));
            }
            if intake.selected {
                self.make_room(comparison);
                self.held.extra_bytes += size_of::<Origin>() + bytes.len();
                self.held.files.push((origin, bytes.to_vec()));
            }
        }
        // A cut file may have lost a record, and bytes after the end may hold a record.
        let is_gap = |finding: &&Finding| match finding.code {
            Code::TrailingBytes => finding.span.as_ref().is_some_and(|it| it.len() >= LEAST_RECORD),
            code => code.verdict() == Verdict::Malformed,
        };
        if let Some(gap) = report.findings.iter().find(is_gap).filter(|_| parsed.is_file()) {
            self.has_cut_file = true;
            self.note_unread_at(origin, &gap.message);
        }
        let lists = parsed.records();
        self.take_lists(intake, lists.iter().map(Vec::as_slice).zip(&report.chains), comparison);
        self.tell_fresh(comparison);
    }

    #[inline(always)]
    fn take_lists<'a>(
        &mut self,
        intake: &Intake,
        lists: impl IntoIterator<Item = (&'a [(Label, Record<'a>)], &'a ChainReport)>,
        comparison: &mut Comparison,
    ) {
        let is_bundle = intake.is_bundle();
        let (mut has_unsound, mut has_unsigned) = (intake.report.verdict > Verdict::Invalid, false);
        for (records, report) in lists {
            // Keys, signatures and timings take room too, even if no record is new.
            self.make_room(comparison);
            for (entry, checks) in records.iter().zip(&report.records) {
                // A trace of forgery does not show which record of the chain is forged.
                let supports =
                    if is_bundle { !checks.is_doubtful() } else { !report.shows_forgery };
                let seal = self.take_record(intake, entry, (*checks, supports), comparison);
                has_unsound |= !supports || seal == Seal::Broken;
                has_unsigned |= seal == Seal::Unsigned;
            }
            if self.room.keeps_chains
                && intake.selected
                && report.bounds.is_some()
                && !report.shows_forgery
            {
                self.keep_chain(records, !report.merely_unsigned);
            }
        }
        self.with_unsound += u64::from(has_unsound);
        self.with_unsigned += u64::from(has_unsigned);
    }

    fn keep_chain(&mut self, records: &[(Label, Record)], is_signed: bool) {
        let held = &mut self.held;
        let index = |(_, record): &(Label, Record)| held.graph.store.index_of(record);
        let event = records.iter().find(|(_, record)| record.tick().is_none()).and_then(index);
        if let Some(event) =
            event.filter(|it| held.first_chains.get(it).is_none_or(|it| is_signed && !it.is_signed))
            && let Some(chain) = records.iter().map(index).collect::<Option<Box<[_]>>>()
        {
            held.extra_bytes += 64 + size_of_val(&*chain);
            held.first_chains.insert(event, FirstChain { records: chain, is_signed });
        }
    }

    #[inline(always)]
    fn take_record(
        &mut self,
        intake: &Intake,
        &(label, ref record): &(Label, Record),
        (checks, supports): (RecordReport, bool),
        comparison: &mut Comparison,
    ) -> Seal {
        let Intake { origin, selected, .. } = *intake;
        let known = match checks.hash {
            Check::Holds => Some(self.graph().store.index_of(record)),
            _ => None,
        };
        let is_signed =
            known.flatten().is_some_and(|it| self.graph().store[it].seal == Seal::Signed);
        if known == Some(None) {
            self.make_room(comparison);
        }
        if let Some(key) = record.key()
            && (checks.signature != Check::Holds
                || (!is_signed && self.graph().store.key(record.creator).is_none()))
        {
            self.learn(key);
        }
        let Some(known) = known else { return Seal::Broken };
        let site = || Site { origin, selected, place: Some((label, record.offset)) };
        let is_file = intake.parsed.is_file();
        let index = known.unwrap_or_else(|| self.insert(record, is_file, site()));
        let seal = match checks.signature {
            Check::Holds if is_signed => Seal::Signed,
            Check::Absent => Seal::Unsigned,
            Check::Fails => Seal::Broken,
            check => self.check_signature(index, record, (check, supports)),
        };
        let entry = &mut self.held.graph.store[index];
        entry.is_selected |= selected;
        entry.is_in_bundle |= selected && intake.is_bundle();
        if seal > entry.seal || (supports && !entry.supports) {
            self.seal(index, seal, record.signature, supports, Some(site()));
        }
        if !is_file {
            self.compare_response(index, record, intake, site, comparison);
        }
        seal
    }

    fn insert(&mut self, record: &Record, is_file: bool, site: Site) -> Index {
        self.thaw();
        self.credit += CREDIT_PER_RECORD;
        let held = &mut self.held;
        let index = held.graph.store.insert(record, site.origin, is_file);
        if held.graph.store.has_other_readings(index) {
            held.docket.sites.insert(index, site);
            held.docket.second_readings.push(index);
            held.docket.fresh.push(Grounds::Reading(index));
        }
        let graph = &held.graph;
        let announced = record.tick().map(|_| self.announcements.of(record.name()));
        let timings = announced.into_iter().flatten().filter_map(|(source, seen)| {
            Timing::new(graph, index, Moment::Announced(source), seen)
                .filter(|it| it.is_suspect(&self.announcements))
        });
        for timing in timings.collect::<Vec<_>>() {
            self.suspect(timing, site);
        }
        index
    }

    #[inline(always)]
    fn thaw(&mut self) {
        self.held.graph.thaw();
        if !self.held.trials.get_mut().is_empty() {
            self.held.trials.take();
        }
    }

    /// A 64-byte signature waits until its key comes, so that the order of the inputs cannot matter.
    fn check_signature(
        &mut self,
        index: Index,
        record: &Record,
        (check, supports): (Check, bool),
    ) -> Seal {
        let Some(signature) = record.signature.first_chunk() else { return Seal::Broken };
        let held = &mut self.held;
        let Some(key) = held.graph.store.key(record.creator) else {
            let waiting = held.unchecked.entry(record.creator).or_default();
            *waiting.entry((index, *signature)).or_insert_with(|| {
                held.extra_bytes += 4 * SIGNATURE;
                false
            }) |= supports;
            return Seal::Broken;
        };
        let holds = check == Check::Holds || signature_holds(&key, record.hash.0, signature);
        self.has_late_failure |= !holds;
        if holds { Seal::Signed } else { Seal::Broken }
    }

    fn learn(&mut self, key: PublicKey) {
        let node = self.held.graph.store.learn(key);
        let waiting = node.and_then(|node| self.held.unchecked.remove(&node));
        let mut waiting: Vec<_> = waiting.into_iter().flatten().collect();
        waiting.sort_unstable();
        for ((index, signature), supports) in waiting {
            if signature_holds(&key, &self.graph().store.name_of(index).1.0, &signature) {
                self.seal(index, Seal::Signed, &signature, supports, None);
            } else {
                self.has_late_failure = true;
            }
        }
    }

    fn seal(
        &mut self,
        index: Index,
        seal: Seal,
        signature: &[u8],
        supports: bool,
        site: Option<Site>,
    ) {
        self.thaw();
        let held = &mut self.held;
        let entry = &mut held.graph.store[index];
        entry.supports |= supports && seal > Seal::Broken && entry.shape == Shape::Sound;
        if seal <= entry.seal {
            return;
        }
        entry.seal = seal;
        let is_authentic = entry.is_authentic();
        held.graph
            .store
            .set_signature(index, signature.first_chunk().copied().unwrap_or([0; SIGNATURE]));
        if is_authentic && held.forks.add(&held.graph, index).is_some() {
            held.docket.sites.extend(site.map(|site| (index, site)));
            held.docket.fresh.push(Grounds::Rival(index));
        }
    }

    #[inline(always)]
    fn compare_response(
        &mut self,
        index: Index,
        record: &Record,
        &Intake { origin, .. }: &Intake,
        site: impl Fn() -> Site,
        comparison: &mut Comparison,
    ) {
        if self.graph().store[index].came_in_file {
            self.held.carried.entry(index).or_insert(origin);
        }
        let Some(tick) = record.tick() else { return };
        let error = self.announcements.excuses.error_at(origin).min(0);
        if origin.time.is_some_and(|now| tick.timestamp.since(now.plus(error)) > TOLERATED_SKEW)
            && self.held.docket.early.insert((origin.capture, index))
        {
            self.compare(index, Moment::Captured, origin, site());
        }
        if self.graph().store[index].is_measured && !self.room.is_for_viewing {
            return;
        }
        let Some((source, then)) = self.announcements.likely(record.name()) else { return };
        let frame = then.frame.filter(|_| then.input == origin.input);
        comparison.announced.extend(frame.map(|frame| (record.offset, frame)));
        let entry = &mut self.held.graph.store[index];
        if entry.supports && !std::mem::replace(&mut entry.is_measured, true) {
            let time = then.time.unwrap_or_default();
            let offset = tick.timestamp.since(time);
            if offset.saturating_abs() <= TOLERATED_SKEW
                || self.announcements.addresses.ownership((then.capture, record.creator), source)
                    >= Ownership::Likely
            {
                let excuses = &mut self.announcements.excuses;
                excuses.note_offset(then, offset);
                let offset = offset.saturating_sub(excuses.error_at(then));
                comparison.clock_offsets.push((
                    record.creator,
                    offset,
                    excuses.time_in_order(then),
                ));
            }
        }
    }

    fn compare(&mut self, tick: Index, moment: Moment, seen: Origin, site: Site) {
        if let Some(timing) = Timing::new(self.graph(), tick, moment, seen)
            .filter(|it| it.is_suspect(&self.announcements))
        {
            self.suspect(timing, site);
        }
    }

    fn suspect(&mut self, timing: Timing, site: Site) {
        // If the first announcement has been forgotten, a second copy would look late.
        if timing.offset < 0
            && self.announcements.may_have_forgotten(timing.time().plus(timing.offset))
        {
            return;
        }
        let matter = Matter::Skew(self.graph().store.name_of(timing.tick).0);
        let docket = &mut self.held.docket;
        if !self.told.contains_key(&matter) {
            docket.suspect_sites.insert(docket.suspects.len(), site);
            docket.fresh.push(Grounds::Skew(docket.suspects.len()));
        }
        docket.suspects.push(timing);
    }

    /// When the room is used up, all records are forgotten at once.
    #[inline(always)]
    fn make_room(&mut self, comparison: &mut Comparison) {
        let held = &self.held;
        let bytes = held.graph.store.size() + held.docket.size() + held.extra_bytes;
        let uses = [(self.room.records, held.graph.store.len()), (self.room.bytes, bytes)];
        if let Some((limit, _)) = uses.into_iter().find(|(limit, used)| *used >= limit.most) {
            self.settle();
            self.start_afresh();
            self.note_limit(limit);
            if comparison.findings.iter().all(|finding| finding.code != Code::LimitReached) {
                comparison.findings.push(Finding::new(Code::LimitReached, limit.to_string()));
            }
        }
    }
}
