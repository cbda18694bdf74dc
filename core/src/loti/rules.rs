//! The checks on each LOTI packet by itself. Threads share them.

use std::sync::Mutex;

use super::dissect::{Checked, RepeatKey};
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

impl Rules {
    pub fn new(settings: &Settings) -> Self {
        let keys = Keys::default();
        for key in &settings.keys {
            keys.add(*key);
        }
        Self { checks: settings.checks, analyses: settings.analyses, keys, cache: Cache::default() }
    }

    /// Sees each packet in order, before any check. A packet's keys count from that packet on.
    #[inline]
    pub fn learn(&self, packet: &Packet, checked: &mut Checked, serial: u64) {
        checked.serial = serial;
        if checked.outline.has_records() && self.checks && packet.shortfall.is_none() {
            let records = checked.outline.view(&packet.payload).all_records();
            self.keys.learn_from(records.iter().map(|(_, record)| record), serial);
        }
    }

    /// Has `check_all` check packets of this total size. The packets are first judged as if their
    /// signatures hold. If any signature fails, they are checked again one by one.
    pub fn in_batch(&self, bytes: usize, mut check_all: impl FnMut(Option<&Mutex<Batch>>)) {
        let batch = Mutex::new(Batch::with_room(if self.checks { bytes } else { 0 }));
        check_all(Some(&batch));
        if !batch.lock().is_ok_and(|mut it| it.settle(&self.cache)) {
            // The cache has every outcome by now, so the second round costs little.
            check_all(None);
        }
    }

    #[inline]
    pub fn check(&self, packet: &Packet, checked: &mut Checked, batch: Option<&Mutex<Batch>>) {
        let verifier = Verifier::new(&self.keys, &self.cache).as_of(checked.serial);
        checked.report = match packet.shortfall.and_then(|_| packet.explain_shortfall()) {
            Some(reason) => Report::incomplete(packet.payload.len(), reason),
            None => verifier
                .with_checks(self.checks)
                .in_batch(batch)
                .check(&checked.outline.view(&packet.payload)),
        };
        if self.analyses && !packet.is_file {
            checked.repeat_key = RepeatKey::of(packet.carrier.as_flow(), &packet.payload);
        }
    }

    pub fn reached(&self) -> impl Iterator<Item = Limit> {
        self.keys.reached().into_iter().chain(self.cache.reached())
    }
}
