//! Records and chains for unit tests, made in a line each.

use std::cell::Cell;

use crate::loti::identity::Identity;
use crate::loti::proof::ProofBuf;
use crate::loti::verify::{Cache, Code, Keys, Report, Verdict, Verifier};
use crate::loti::wire::*;

/// A node that signs whatever it is handed.
pub struct Author {
    identity: Identity,
    signed: Cell<u64>,
}

pub fn second(number: i64) -> Timestamp {
    Timestamp(number * Timestamp::SECOND)
}

pub fn tick(chain: u64, time: i64) -> BodyBuf {
    BodyBuf::Tick(Tick { chain, timestamp: second(time) })
}

pub fn content(bytes: &[u8]) -> BodyBuf {
    BodyBuf::Content(bytes.into())
}

impl Author {
    pub fn new(number: usize) -> Self {
        Self { identity: Identity::sample(number), signed: Cell::new(0) }
    }

    pub fn id(&self) -> NodeId {
        self.identity.id
    }

    pub fn sign(&self, body: BodyBuf, references: Vec<ReferenceBuf>) -> RecordBuf {
        self.signed.update(|count| count + 1);
        self.identity.record(body, Salt(self.signed.get()), references)
    }

    pub fn tick(&self, chain: u64, time: i64, references: &[&RecordBuf]) -> RecordBuf {
        self.sign(tick(chain, time), references.iter().map(|record| record.name()).collect())
    }

    pub fn event(&self, bytes: &[u8], references: &[&RecordBuf]) -> RecordBuf {
        self.sign(content(bytes), references.iter().map(|record| record.name()).collect())
    }

    /// An event between two new clock events, at these seconds.
    pub fn proof(&self, bytes: &[u8], lower: i64, upper: i64) -> ChainBuf {
        self.proof_after(&self.tick(0, lower, &[]), bytes, upper)
    }

    /// An event between `lower` and a new successor of it.
    pub(crate) fn proof_after(&self, lower: &RecordBuf, bytes: &[u8], upper: i64) -> ChainBuf {
        let event = self.event(bytes, &[lower]);
        chain(&[lower, &event, &self.tick(0, upper, &[lower, &event])])
    }
}

/// From records in time order, of which one is an event.
pub fn chain(records: &[&RecordBuf]) -> ChainBuf {
    let mut lower: Vec<_> = records.iter().copied().cloned().collect();
    let upper = lower.split_off(lower.iter().position(|it| it.tick().is_none()).unwrap() + 1);
    ChainBuf { event: lower.pop().unwrap(), lower, upper }
}

/// On the clock of its first record.
pub fn proof_file(chain: &ChainBuf) -> Vec<u8> {
    ProofBuf::bounds(chain.lower[0].creator, chain.clone()).encode()
}

pub fn report(chain: &ChainBuf) -> Report {
    Verifier::new(&Keys::default(), &Cache::default()).proof(&proof_file(chain))
}

pub fn judged(chain: &ChainBuf) -> (Verdict, Vec<Code>) {
    let report = report(chain);
    (report.verdict, report.findings.iter().map(|finding| finding.code).collect())
}

/// Points of small order, some of them encoded in a second way, and bytes that are no point.
pub(crate) fn odd_encodings() -> Vec<[u8; 32]> {
    let beyond_the_field =
        (0xed..=0xff).map(|low| std::array::from_fn(|at| [low, 0xff, 0x7f][at.min(1) + at / 31]));
    let plain: Vec<_> = curve25519_dalek::constants::EIGHT_TORSION
        .iter()
        .map(|point| point.compress().0)
        .chain(beyond_the_field)
        .collect();
    let negated = plain
        .iter()
        .map(|bytes| std::array::from_fn(|at| bytes[at] ^ if at == 31 { 0x80 } else { 0 }));
    negated.chain(plain.clone()).collect()
}
