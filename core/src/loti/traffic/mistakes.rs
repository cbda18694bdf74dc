//! The mistakes that take more than a datagram's own bytes to see, or to sum up.

use std::collections::BTreeMap;

use super::sighting::Sighting;
use crate::base::finding::{Code, Finding, Severity};
use crate::base::limits;
use crate::base::packet::Packet;
use crate::base::text::Date;
use crate::loti::parsed::Heading;
use crate::loti::verify::Mistake;
use crate::loti::wire::{Label, NodeId, Record};

/// The finding about the first clock event of a response whose timestamps are in another unit.
#[inline(always)]
pub(super) fn wrong_unit(seen: &Sighting, records: &[(Label, Record)]) -> Option<Finding> {
    let captured = seen.origin.time?;
    let (position, record, written, unit) = records.iter().find_map(|(position, record)| {
        let written = record.tick()?.timestamp;
        Some((position, record, written, Mistake::unit(written, captured)?))
    })?;
    let what = format!("expected about {}, found {} {unit}", Date::millis(captured), written.0);
    let place = format!("{position}.timestamp");
    let mut finding = Finding::at(Code::ClockSkew, place, record.timestamp_span(), what);
    Mistake::WrongUnit.explain(&mut finding);
    Some(finding)
}

/// How many findings each mistake of each sender has caused.
#[derive(Default)]
pub struct Recurrences(BTreeMap<(NodeId, &'static str), Tally>);

/// What one mistake of one sender has caused.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    /// How many findings.
    pub findings: u64,
    /// How many of the findings were reported, and not only counted.
    pub told: u64,
    has_error: bool,
}

impl Recurrences {
    /// Counts a finding of this packet, and tells whether it only repeats an earlier finding of the same
    /// sender and mistake. The first error is never a repeat, since a warning would not say why a run
    /// fails.
    pub fn recurs(&mut self, packet: &Packet, finding: &Finding) -> bool {
        let sender = Heading::sender_of(&packet.payload).filter(|_| !packet.is_file);
        let fits = |key: &_| self.0.len() < limits::NODES.most || self.0.contains_key(key);
        let Some(key) = sender.zip(finding.hint).filter(fits) else { return false };
        let tally = self.0.entry(key).or_default();
        let is_error = finding.code.severity() == Severity::Error;
        let is_news = tally.findings == 0 || (is_error && !tally.has_error);
        tally.findings += 1;
        tally.told += u64::from(is_news);
        tally.has_error |= is_error;
        !is_news
    }

    /// Each sender and hint, with its counts.
    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &'static str, Tally)> {
        self.0.iter().map(|(&(sender, hint), &tally)| (sender, hint, tally))
    }
}
