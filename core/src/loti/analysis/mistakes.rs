//! The mistakes that take more than a datagram's own bytes to see, or to sum up.

use std::collections::BTreeMap;

use super::sighting::Sighting;
use crate::base::finding::{Code, Finding};
use crate::base::limits;
use crate::base::protocol::Inspected;
use crate::base::text::Date;
use crate::loti::dissect::Heading;
use crate::loti::verify::Mistake;
use crate::loti::wire::{Label, NodeId, Record};

/// About a clock event of a response, if it counts in another unit.
#[inline(always)]
pub(super) fn wrong_unit(seen: &Sighting, position: Label, record: &Record) -> Option<Finding> {
    let (captured, written) = (seen.origin.time?, record.tick()?.timestamp);
    let unit = Mistake::unit(written, captured)?;
    let what = format!("expected about {}, found {} {unit}", Date::millis(captured), written.0);
    let place = format!("{position}.timestamp");
    let mut finding = Finding::at(Code::ClockSkew, place, record.timestamp_span(), what);
    Mistake::WrongUnit.explain(&mut finding);
    Some(finding)
}

/// How many findings each mistake of each sender has caused.
#[derive(Default)]
pub struct Recurrences(BTreeMap<(NodeId, &'static str), u64>);

impl Recurrences {
    /// Counts a finding of this packet, and tells whether its sender has made that mistake before.
    pub fn recurs(&mut self, packet: &Inspected, finding: &Finding) -> bool {
        let sender = Heading::sender_of(&packet.packet.payload).filter(|_| !packet.packet.is_file);
        let fits = |key: &_| self.0.len() < limits::NODES.most || self.0.contains_key(key);
        let Some(key) = sender.zip(finding.hint).filter(fits) else { return false };
        let count = self.0.entry(key).or_default();
        *count += 1;
        *count > 1
    }

    /// Each sender and hint, with its count.
    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &'static str, u64)> {
        self.0.iter().map(|(&(sender, hint), &count)| (sender, hint, count))
    }
}
