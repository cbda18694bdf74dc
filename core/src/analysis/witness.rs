//! Compares records with each other, and with the times at which they were announced.

use std::hash::BuildHasher;

use super::{Origin, Sighting};
use crate::dissect::Links;
use crate::limits::{self, Limit};
use crate::table::{Capped, Recent};
use crate::text::{Brief, Count, Date, Span};
use crate::verify::{Check, Code, Finding, RecordReport};
use crate::wire::{Digest, NodeId, Position, Record, Reference, Tick, Timestamp};

const TOLERATED_SKEW: i64 = 2 * Timestamp::SECOND;

/// What the captures showed of one record of a proof file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Corroboration {
    /// The first notification with its hash.
    pub announced: Option<Origin>,
    /// The first response that held it.
    pub carried: Option<Origin>,
    /// Its timestamp, if it is a clock event whose hash and signature hold.
    signed_time: Option<Timestamp>,
}

/// Small, since there is one for every tick of every node.
struct Announcement {
    time: Timestamp,
    frame: u32,
    input: u16,
    compared: bool,
}

/// The first version that was seen of something that should have only one.
struct Version<T> {
    value: T,
    origin: Origin,
    disputed: bool,
}

pub(super) struct Witness {
    /// By a hash of the creator and the clock event's hash.
    announcements: Recent<u64, Announcement>,
    hasher: foldhash::quality::RandomState,
    /// By creator, chain and predecessor.
    successors: Recent<(NodeId, u32, Digest), Version<Digest>>,
    /// Contents with one hash are prefixes of the same bytes, so the length tells them apart.
    content_lengths: Recent<Digest, Version<usize>>,
    skewed: Capped<NodeId, bool>,
    proof_records: Capped<(NodeId, Digest), Corroboration>,
}

impl Default for Witness {
    fn default() -> Self {
        Self {
            announcements: Recent::new(limits::ANNOUNCEMENTS),
            hasher: Default::default(),
            successors: Recent::new(limits::CLOCK_EVENTS),
            content_lengths: Recent::new(limits::EVENTS),
            skewed: Capped::new(limits::NODES),
            proof_records: Capped::new(limits::PROOF_RECORDS),
        }
    }
}

fn key(record: Reference) -> Option<(NodeId, Digest)> {
    Some((record.creator, record.hash.digest()?))
}

/// The first version and where it was seen, if `value` is the first to differ from it.
fn dispute<K: std::hash::Hash + Eq, T: PartialEq + Copy>(
    versions: &mut Recent<K, Version<T>>,
    key: K,
    value: T,
    origin: Origin,
) -> Option<(T, Origin)> {
    let Some(first) = versions.get_mut(&key) else {
        versions.insert(key, Version { value, origin, disputed: false });
        return None;
    };
    (first.value != value && !std::mem::replace(&mut first.disputed, true))
        .then_some((first.value, first.origin))
}

/// Each record whose hash holds.
fn hashed_records<'a>(
    seen: &Sighting<'a>,
) -> impl Iterator<Item = (Position, Record<'a>, RecordReport)> {
    let chains = seen.parsed.chains().zip(&seen.report.chains);
    let records = chains.flat_map(|(chain, report)| chain.records().zip(&report.records));
    records
        .filter(|(_, checks)| checks.hash == Check::Holds)
        .map(|((position, record), checks)| (position, record, *checks))
}

impl Witness {
    pub fn announcement(&mut self, origin: Origin, tick: Reference, links: &mut Links) {
        let (Some(key), Some(time)) = (key(tick), origin.time) else { return };
        let short = self.hasher.hash_one(key);
        if self.announcements.get(&short).is_some() {
            return;
        }
        let (frame, input) = (
            origin.frame.and_then(|frame| frame.try_into().ok()).unwrap_or(0),
            origin.input as u16,
        );
        self.announcements.insert(short, Announcement { time, frame, input, compared: false });
        links.first_announcement = true;
        if let Some(proven) = self.proof_records.get_mut(&key) {
            proven.announced.get_or_insert(origin);
            if let Some(what) =
                proven.signed_time.and_then(|stamp| self.skew(tick.creator, stamp, time, "here"))
            {
                links
                    .findings
                    .push(Finding::new(Code::ClockSkew, format!("in a proof file: {what}")));
            }
        }
    }

    pub fn proof(&mut self, seen: &Sighting, links: &mut Links) {
        for (_, record, checks) in hashed_records(seen) {
            if let Some(entry) = key(record.name()).and_then(|key| self.proof_records.entry(key)) {
                entry.signed_time =
                    record.tick().filter(|_| checks.is_authentic()).map(|tick| tick.timestamp);
            }
        }
        self.compare(seen, false, links);
    }

    pub fn chains(&mut self, seen: &Sighting, links: &mut Links) {
        self.compare(seen, true, links);
    }

    fn compare(&mut self, seen: &Sighting, captured: bool, links: &mut Links) {
        for (position, record, checks) in hashed_records(seen) {
            let Some(key) = key(record.name()) else { continue };
            if let Some(proven) = self.proof_records.get_mut(&key).filter(|_| captured) {
                proven.carried.get_or_insert(seen.origin);
            }
            let Some(tick) = record.tick() else {
                links.findings.extend(self.content_conflict(seen.origin, &record, key.1));
                continue;
            };
            self.compare_time(seen.origin, (position, &record, tick), checks, links);
            if checks.is_authentic() {
                links.findings.extend(self.fork(seen.origin, (position, &record, tick), key.1));
            }
        }
    }

    fn content_conflict(
        &mut self,
        origin: Origin,
        event: &Record,
        hash: Digest,
    ) -> Option<Finding> {
        let (length, first) =
            dispute(&mut self.content_lengths, hash, event.content().len(), origin)?;
        let (expected, first, found) =
            (Count(length, "byte"), first.seen_from(origin), event.content().len());
        let what = format!(
            "expected the {expected} of content that event {hash} had in {first}, found {found}. The hash holds for both"
        );
        Some(Finding::at(Code::ContentConflict, "event.data", event.content_span(), what))
    }

    fn fork(
        &mut self,
        origin: Origin,
        (position, record, tick): (Position, &Record, Tick),
        hash: Digest,
    ) -> Option<Finding> {
        // A forger can pass a signed event off as a clock event, or re-cut references. The first
        // gives an absurd chain and the second an odd hash, and neither is the creator's doing.
        let (creator, predecessor) = record
            .references
            .iter()
            .next()
            .and_then(key)
            .filter(|first| first.0 == record.creator)?;
        let (other, first) = dispute(
            &mut self.successors,
            (creator, tick.chain.try_into().ok()?, predecessor),
            hash,
            origin,
        )?;
        let what = format!(
            "node {creator} signed two successors of one clock event on chain {}: expected {}, as in {}, found {}. \
             It lies, or was restored from an old backup",
            tick.chain,
            Brief(&other.0),
            first.seen_from(origin),
            Brief(&hash.0),
        );
        Some(Finding::at(Code::Fork, format_args!("{position}.hash"), record.hash_span(), what))
    }

    fn compare_time(
        &mut self,
        origin: Origin,
        (position, record, tick): (Position, &Record, Tick),
        checks: RecordReport,
        links: &mut Links,
    ) {
        let short = key(record.name()).map(|key| self.hasher.hash_one(key));
        let Some(announcement) = short.and_then(|short| self.announcements.get_mut(&short)) else {
            return;
        };
        let (time, frame) =
            (announcement.time, Some(announcement.frame.into()).filter(|frame| *frame > 0));
        let then = Origin { input: announcement.input.into(), frame, time: Some(time) };
        links.announced.extend(
            frame.filter(|_| then.input == origin.input).map(|frame| (record.offset, frame)),
        );
        let is_signed = checks.is_authentic();
        if is_signed
            && let Some(what) = self.skew(
                record.creator,
                tick.timestamp,
                time,
                std::fmt::from_fn(|f| f.write_str(&then.seen_from(origin))),
            )
        {
            links.findings.push(Finding::at(
                Code::ClockSkew,
                format_args!("{position}.timestamp"),
                record.timestamp_span(),
                what,
            ));
        }
        if let Some(announcement) = short.and_then(|short| self.announcements.get_mut(&short))
            && (is_signed || checks.signature == Check::Absent)
            && !std::mem::replace(&mut announcement.compared, true)
        {
            links.clock_offsets.push((record.creator, tick.timestamp.since(time)));
        }
    }

    /// What to say, the first time that a node's clock is found to be off.
    fn skew(
        &mut self,
        node: NodeId,
        stamp: Timestamp,
        announced: Timestamp,
        place: impl std::fmt::Display,
    ) -> Option<String> {
        let ahead = stamp.since(announced);
        let told = (ahead.saturating_abs() > TOLERATED_SKEW).then(|| self.skewed.entry(node))??;
        (!std::mem::replace(told, true)).then(|| {
            format!(
                "the clock of node {node} is {} {}: expected {}, when it was announced ({place}), found {}",
                Span(ahead.saturating_abs()),
                if ahead > 0 { "ahead" } else { "behind" },
                Date::millis(announced),
                Date::millis(stamp),
            )
        })
    }

    pub fn corroboration(&self, record: Reference) -> Option<&Corroboration> {
        self.proof_records.get(&key(record)?)
    }

    pub fn reached(&self) -> [Option<Limit>; 4] {
        [
            self.announcements.reached(),
            self.successors.reached(),
            self.content_lengths.reached(),
            self.proof_records.reached(),
        ]
    }
}
