//! The keys and records of a capture. A notification announces a hash long before a response shows
//! the record, so all must be known before the first datagram is rewritten.

use std::collections::BTreeSet;
use std::net::IpAddr;

use foldhash::{HashMap, HashSet};

use crate::base::reader::{Observer, ParseResult, Reader};
use crate::inspect::Inspected;
use crate::loti::verify::{Check, Mistake};
use crate::loti::wire::{Datagram, Digest, Message, NodeId, PublicKey, Record, Timestamp, parse};

type SoundRecord = (Digest, Box<[u8]>, NodeId);

/// A record whose fields give its hash, if only by a known mistake.
pub(super) struct Reading {
    pub bytes: Box<[u8]>,
    is_tick: bool,
    pub mistake: Option<Mistake>,
}

impl Reading {
    /// Reads the record, or bytes of the same layout.
    pub fn parse<'a>(&self, reader: &mut Reader<'a, impl Observer>) -> ParseResult<Record<'a>> {
        if self.is_tick { parse::clock_event(reader) } else { parse::event(reader) }
    }

    pub fn record<'a>(&self, bytes: &'a [u8]) -> Option<Record<'a>> {
        self.parse(&mut Reader::new(bytes, ())).ok()
    }
}

/// Times that differ only in this many low bits belong to one era, which lasts 26 days.
const ERA_BITS: u32 = 51;

/// This many readings of one hash are kept in step. Further readings fail their hash in the result.
const MOST_READINGS: usize = 8;

/// What an [`Anonymiser`](super::Anonymiser) must know of the whole capture.
#[derive(Default)]
pub struct Originals {
    /// The key behind each id, and the mistake by which the id was made from that key.
    pub(super) keys: HashMap<NodeId, (PublicKey, Option<Mistake>)>,
    pub(super) hosts: HashSet<IpAddr>,
    /// The eras of all that is surely a time.
    eras: BTreeSet<i64>,
    pub(super) readings: HashMap<Digest, Vec<Reading>>,
    /// The signatures that were seen to hold, by their first half.
    pub(super) sound: HashMap<[u8; 32], SoundRecord>,
}

impl Originals {
    /// Takes a key that no record needs to carry.
    pub fn add_key(&mut self, key: PublicKey) {
        self.keys.insert(key.fingerprint(), (key, None));
    }

    /// Takes each packet, in any order.
    pub fn learn(&mut self, inspected: &Inspected) {
        let Some(loti) = inspected.loti() else { return };
        self.hosts
            .extend(inspected.packet.flow().into_iter().flat_map(|it| [it.src.ip(), it.dst.ip()]));
        self.add_times(inspected.origin.time);
        if let Some(Datagram { message: Message::Request(request), trailing: [], .. }) =
            loti.parsed.datagram()
            && request.event.hash.digest().is_some()
        {
            self.add_times([request.range.lo, request.range.hi]);
        }
        for (records, report) in loti.parsed.lists().zip(&loti.report.chains) {
            for ((_, record), checks) in records.iter().zip(&report.records) {
                self.learn_key(&record);
                let Some(hash) = record.hash.digest() else { continue };
                if let Some(start) = record.signature.first_chunk()
                    && checks.signature == Check::Holds
                {
                    let sound = || (hash, record.signature.into(), record.creator);
                    self.sound.entry(*start).or_insert_with(sound);
                }
                let mistake = (checks.hash != Check::Holds).then(|| Mistake::in_hash(&record));
                if mistake != Some(None) {
                    // With any other chain, the record is an event's content in disguise.
                    self.add_times(
                        record
                            .tick()
                            .filter(|it| u32::try_from(it.chain).is_ok())
                            .map(|it| it.timestamp),
                    );
                    self.learn_reading(hash, &record, loti.parsed.bytes, mistake.flatten());
                }
            }
        }
    }

    fn add_times(&mut self, times: impl IntoIterator<Item = Timestamp>) {
        self.eras.extend(times.into_iter().map(|time| time.0 >> ERA_BITS));
    }

    /// The number itself, if it can be a time of this capture. In a damaged datagram the number may
    /// really be part of a salt or of content. So any other number gets a stand-in on the same side of
    /// all true times.
    pub(super) fn time_for(&self, number: i64) -> i64 {
        let era = number >> ERA_BITS;
        match self.eras.range(..=era + 1).next_back() {
            _ if era == 0 || [i64::MIN, i64::MAX].contains(&number) => number,
            Some(known) if *known >= era - 1 => number,
            Some(known) => (known + 2) << ERA_BITS,
            None => number.signum() << (ERA_BITS + 1),
        }
    }

    fn learn_key(&mut self, record: &Record) {
        let Some(key) = record.key() else { return };
        if self.keys.get(&record.creator) == Some(&(key, None)) {
            return;
        }
        self.add_key(key);
        let put_first = record.signature.first_chunk().copied().map(PublicKey);
        if let Some(key) = put_first.filter(|key| key.fingerprint() == record.creator) {
            self.add_key(key);
        } else if let Some(mistake) =
            Mistake::ALL.iter().find(|it| it.id(key) == Some(record.creator))
        {
            self.keys.insert(record.creator, (key, Some(*mistake)));
        }
    }

    fn learn_reading(
        &mut self,
        hash: Digest,
        record: &Record,
        packet: &[u8],
        mistake: Option<Mistake>,
    ) {
        let (bytes, is_tick) = (&packet[record.span()], record.tick().is_some());
        let hashed =
            record.hash_span().end - record.offset..record.references.span().end - record.offset;
        let readings = self.readings.entry(hash).or_insert_with(|| Vec::with_capacity(1));
        let is_known = |it: &Reading| {
            it.is_tick == is_tick && it.bytes.get(hashed.clone()) == Some(&bytes[hashed.clone()])
        };
        if readings.len() < MOST_READINGS && !readings.iter().any(is_known) {
            readings.push(Reading { bytes: bytes.into(), is_tick, mistake });
        }
    }
}
