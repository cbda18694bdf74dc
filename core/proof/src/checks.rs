//! The checks on each record of a list: its hash, its link, its signature, and traces of forgery.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::replace;

use ed25519_dalek::{Signature, Verifier as _, VerifyingKey};

use crate::doubt::{self, Trace};
use crate::layout::{KEYED_SIGNATURE, SIGNATURE};
use crate::{Bounds, Label, NodeId, Order, PublicKey, Record, Timestamp};

/// The cofactorless Ed25519 check, as OpenSSL makes it. Every verdict is defined by this.
pub fn signature_holds(key: &PublicKey, message: &[u8], signature: &[u8; 64]) -> bool {
    VerifyingKey::from_bytes(&key.0)
        .is_ok_and(|key| key.verify(message, &Signature::from_bytes(signature)).is_ok())
}

/// Lets a reader of whole captures skip work that it has done before. A [`Proven`](crate::Proven) never
/// uses a shortcut.
pub trait Shortcuts {
    /// Whether the record's hash and signature are known to hold.
    fn vouch_for(&mut self, _record: &Record) -> bool {
        false
    }

    /// A key that the records themselves do not carry.
    fn key_of(&self, _node: NodeId) -> Option<PublicKey> {
        None
    }

    /// Must give what [`signature_holds`] gives.
    fn holds(&self, key: &PublicKey, message: &[u8], signature: &[u8; 64]) -> bool {
        signature_holds(key, message, signature)
    }
}

/// No shortcuts.
impl Shortcuts for () {}

/// A rule that does not hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The chain's `lower` or `upper` has no clock event.
    EmptyBound(&'static str),
    /// An end of the chain was not made by the reference node, whose id is given.
    WrongEndpoint(NodeId),
    /// The last timestamp is before the first.
    InvertedInterval(Bounds),
    /// The record's fields do not give its hash.
    HashMismatch,
    /// The record does not reference the record before it.
    BrokenLink,
    /// The record has no signature, and others have.
    MissingSignature,
    /// The signature has neither 64 nor 96 bytes.
    SignatureLength,
    /// The signature has 64 bytes, and its key is not known.
    UnknownKey,
    /// The signature has 64 bytes, and its key is known. This is the only fault that leaves a file sound.
    ShortSignature,
    /// The given key does not belong to the record's creator.
    WrongSigner(PublicKey),
    /// The signature fails under the given key.
    BadSignature(PublicKey),
    /// The signed bytes may have been meant as another record.
    Trace(Trace),
    /// The key in a proof file's header is not the reference node's.
    HeaderKey,
    /// An order proof claims an order that differs from the given order, which follows from its bounds.
    WrongOrder(Order),
    /// An evidence file's records do not show its claim. The text says what was expected.
    FalseClaim(&'static str),
    /// One of a fork's two clock events may be an event that poses.
    UnsettledFork,
}

/// The outcome of one check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Check {
    /// The check was made, and passed.
    Holds,
    /// The check was made, and failed.
    Fails,
    /// There is nothing to check: no signature, or no record before the first.
    Absent,
    /// The key is not known.
    Unknown,
}

/// The outcome of each check on one record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordReport {
    /// Whether the record's fields give its hash.
    pub hash: Check,
    /// Whether the record references the record before it.
    pub link: Check,
    /// Whether the creator's key signed the record's hash.
    pub signature: Check,
    is_doubtful: bool,
}

impl RecordReport {
    /// Whether the record's creator certainly signed the record in this form.
    pub fn is_authentic(&self) -> bool {
        self.hash == Check::Holds && self.signature == Check::Holds && !self.is_doubtful
    }

    /// Whether the signed bytes may have been meant as another record. Either the record has a shape
    /// that no honest record has, or its time is earlier than that of a clock event by the same creator
    /// that comes before it in the chain.
    pub fn is_doubtful(&self) -> bool {
        self.is_doubtful
    }
}

/// What the checks found in one list of records.
#[derive(Clone, Debug, Default)]
pub struct Checked {
    /// One report for each record.
    pub records: Vec<RecordReport>,
    /// Each fault, with the index of the record at fault if the fault is in one record.
    pub faults: Vec<(Option<usize>, Fault)>,
    /// Whether any record is signed. If so, all records must be signed.
    pub is_signed: bool,
    /// What the two ends of a chain claim.
    pub bounds: Option<Bounds>,
}

/// The conditions that a file or a datagram sets for its records.
#[derive(Clone, Copy, Default)]
pub(crate) struct Terms {
    /// The node whose clock must not run backwards along the records.
    pub clock: Option<NodeId>,
    /// A key from the file's header.
    pub key: Option<PublicKey>,
    /// Each record must reference the record before it.
    pub are_linked: bool,
}

impl Checked {
    /// Checks every record, and adds to what `self` holds already.
    pub(crate) fn check(
        mut self,
        records: &[(Label, Record)],
        terms: Terms,
        shortcuts: &mut impl Shortcuts,
    ) -> Self {
        self.is_signed |= records.iter().any(|(_, it)| !it.signature.is_empty());
        self.records.reserve_exact(records.len());
        let (mut carried, mut unknown, mut has_short) = (None, BTreeSet::new(), false);
        for (at, (_, record)) in records.iter().enumerate() {
            let is_vouched = shortcuts.vouch_for(record);
            let is_hashed = is_vouched || record.hash.0 == record.compute_hash().0;
            let hash = self.demand(is_hashed, at, Fault::HashMismatch);
            let before = at.checked_sub(1).filter(|_| terms.are_linked);
            let link = before.map_or(Check::Absent, |before| {
                let name = records[before].1.name();
                self.demand(record.references.iter().any(|it| it == name), at, Fault::BrokenLink)
            });
            let signature = match record.signature.len() {
                _ if is_vouched => Check::Holds,
                0 if !self.is_signed => Check::Absent,
                0 => self.demand(false, at, Fault::MissingSignature),
                KEYED_SIGNATURE if let Some(key) = record.key() => {
                    self.signature(at, record, key, shortcuts)
                }
                SIGNATURE => {
                    let carried: &BTreeMap<_, _> = carried.get_or_insert_with(|| {
                        let keys = records.iter().filter_map(|(_, it)| it.key()).chain(terms.key);
                        keys.map(|key| (key.fingerprint(), key)).collect()
                    });
                    let creator = record.creator;
                    // Each of the two faults is told once.
                    match carried.get(&creator).copied().or_else(|| shortcuts.key_of(creator)) {
                        Some(key) => {
                            self.demand(replace(&mut has_short, true), at, Fault::ShortSignature);
                            self.signature(at, record, key, shortcuts)
                        }
                        None => {
                            self.demand(!unknown.insert(creator), at, Fault::UnknownKey);
                            Check::Unknown
                        }
                    }
                }
                _ => self.demand(false, at, Fault::SignatureLength),
            };
            self.records.push(RecordReport { hash, link, signature, is_doubtful: false });
        }
        self.find_traces(records, terms.clock);
        self
    }

    fn demand(&mut self, holds: bool, at: usize, fault: Fault) -> Check {
        if holds {
            return Check::Holds;
        }
        self.faults.push((Some(at), fault));
        Check::Fails
    }

    fn signature(&mut self, at: usize, it: &Record, key: PublicKey, by: &impl Shortcuts) -> Check {
        let signer = self.demand(key.fingerprint() == it.creator, at, Fault::WrongSigner(key));
        let holds =
            it.signature.first_chunk().is_some_and(|bytes| by.holds(&key, it.hash.0, bytes));
        let signature = self.demand(holds, at, Fault::BadSignature(key));
        if signer == Check::Holds { signature } else { signer }
    }

    /// If a clock other than `clock` steps back, its record becomes doubtful, but the bounds stay true.
    fn find_traces(&mut self, records: &[(Label, Record)], clock: Option<NodeId>) {
        let times = records.iter().filter_map(|(_, record)| Some(record.tick()?.timestamp));
        let has_step_back = !times.is_sorted();
        // Each node's latest clock event, along an unbroken run of links.
        let mut latest = BTreeMap::<NodeId, (usize, Timestamp)>::new();
        // An inverted interval is a step back that has been reported already.
        let mut is_told = self.bounds.is_some_and(|it| it.lower > it.upper);
        let is_linked = |it: &RecordReport| it.hash == Check::Holds && it.link == Check::Holds;
        for (at, (_, record)) in records.iter().enumerate() {
            let report = self.records[at];
            if has_step_back && !is_linked(&report) {
                latest.clear();
            }
            let next = self.records.get(at + 1).is_some_and(is_linked).then(|| &records[at + 1].1);
            let trace = if let Some(trace) = doubt::in_shape(record) {
                trace
            } else if report.hash == Check::Fails || report.signature == Check::Fails {
                continue;
            } else if next.is_some_and(|next| doubt::passed_over(record, next)) {
                Trace::PassedOver
            } else if let Some(tick) = record.tick().filter(|_| has_step_back) {
                let known = latest.entry(record.creator).or_insert((at, tick.timestamp));
                if tick.timestamp >= known.1 {
                    *known = (at, tick.timestamp);
                    continue;
                }
                Trace::Backward(known.0, known.1)
            } else {
                continue;
            };
            self.records[at].is_doubtful = true;
            let is_harmless = matches!(trace, Trace::Backward(..))
                && (Some(record.creator) != clock || replace(&mut is_told, true));
            self.demand(is_harmless, at, Fault::Trace(trace));
        }
    }
}
