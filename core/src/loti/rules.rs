//! The checks on each LOTI packet by itself. Threads share them.

use std::sync::Mutex;

use super::dissect::{Checked, Context, RepeatKey};
use super::parsed::Outline;
use super::verify::{Batch, Cache, Keys, Report, Verifier};
use crate::base::limits::Limit;
use crate::base::packet::Packet;
use crate::base::protocol::Settings;

pub(crate) struct Rules {
    checks: bool,
    analyses: bool,
    keys: Keys,
    cache: Cache,
}

/// A packet, its parse, and its place among all packets.
pub(crate) type Unchecked<'a> = (&'a Packet, &'a Outline, u64);

impl Rules {
    pub fn new(settings: &Settings) -> Self {
        let keys = Keys::default();
        for key in &settings.keys {
            keys.add(*key);
        }
        Self { checks: settings.checks, analyses: settings.analyses, keys, cache: Cache::default() }
    }

    /// Sees each packet in order, before any check. The packet's keys count from that packet on.
    #[inline]
    pub fn learn(&self, (packet, outline, serial): Unchecked) {
        if outline.has_records() && self.checks && packet.shortfall.is_none() {
            let records = outline.view(&packet.payload).all_records();
            self.keys.learn_from(records.iter().map(|(_, record)| record), serial);
        }
    }

    pub fn report(&self, packet: Unchecked) -> Report {
        self.report_in(None, packet)
    }

    /// Gives what [`Self::report`] gives for each. Records and signatures that the packets share cost less so.
    pub fn report_all<'a>(
        &self,
        packets: impl Iterator<Item = Unchecked<'a>> + Clone,
    ) -> Vec<Report> {
        let reports = |batch| packets.clone().map(|it| self.report_in(batch, it)).collect();
        let bytes = packets.clone().map(|(packet, ..)| packet.payload.len()).sum();
        let batch = Mutex::new(Batch::with_room(bytes));
        let hopeful = reports(Some(&batch));
        // If a signature fails, the cache has every outcome by now, so a second round costs little.
        if batch.lock().is_ok_and(|mut it| it.settle(&self.cache)) {
            hopeful
        } else {
            reports(None)
        }
    }

    #[inline]
    fn report_in(
        &self,
        batch: Option<&Mutex<Batch>>,
        (packet, outline, serial): Unchecked,
    ) -> Report {
        if let Some(reason) = packet.shortfall.and_then(|_| packet.explain_shortfall()) {
            return Report::incomplete(packet.payload.len(), reason);
        }
        let verifier = Verifier::new(&self.keys, &self.cache).as_of(serial);
        verifier.with_checks(self.checks).in_batch(batch).check(&outline.view(&packet.payload))
    }

    #[inline]
    pub fn checked(&self, packet: &Packet, outline: Outline, report: Report) -> Checked {
        let repeat_key = match self.analyses && !packet.is_file {
            true => RepeatKey::of(packet.carrier.as_flow(), &packet.payload),
            false => RepeatKey::default(),
        };
        Checked { outline, report, context: Context::default(), repeat_key }
    }

    pub fn reached(&self) -> impl Iterator<Item = Limit> {
        self.keys.reached().into_iter().chain(self.cache.reached())
    }
}
