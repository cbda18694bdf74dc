//! What a later visit shows of a frame, with all that the frames after it have shown.

use foldhash::HashSet;
use loti_core::evidence::Evidence;
use loti_core::inspect::{Foresight, Inspected, Observation, Origin};

use crate::notes::{Notes, Shown};
use crate::reading::{Reading, learn};

/// A review holds until the next frame is read.
pub struct Review {
    /// `None` while a pass is under way, as in a live capture.
    end: Option<End>,
}

/// What the end of the file settles.
struct End {
    notes: Notes,
    /// The frame and the number of each packet that had waited until the end.
    settled: HashSet<(Option<u64>, u32)>,
    /// `None` if the end has added nothing to the inspector's own evidence.
    evidence: Option<Evidence>,
}

impl Review {
    pub fn so_far(reading: &mut Reading) -> Self {
        reading.settle_so_far();
        Self { end: None }
    }

    /// A live capture goes on after a pass, so the inspector must not finish.
    pub fn at_end_of_pass(reading: &mut Reading) -> Self {
        let (mut notes, mut settled) = (Notes::default(), HashSet::default());
        let Foresight { health, evidence } = reading.inspector.foresee(&mut |observation| {
            if let Observation::Packet(Inspected { origin, .. }) = &observation {
                settled.insert((origin.frame, origin.number));
            }
            learn(&mut reading.hindsight, &observation);
            notes.keep(observation);
        });
        health.inspect(|health| reading.hindsight.settle(health));
        Self { end: Some(End { notes, settled, evidence }) }
    }

    pub fn has_ended(&self) -> bool {
        self.end.is_some()
    }

    /// The records of the whole file, once a pass has ended.
    pub fn final_evidence<'a>(&'a self, reading: &'a Reading) -> Option<&'a Evidence> {
        self.end.as_ref()?.evidence.as_ref().or(reading.inspector.recorder.evidence())
    }

    /// The notes from the end of the pass replace earlier notes.
    fn notes<'a>(&'a self, reading: &'a Reading, origin: Origin) -> &'a Notes {
        let end =
            self.end.as_ref().filter(|end| end.settled.contains(&(origin.frame, origin.number)));
        end.map_or(&reading.notes, |end| &end.notes)
    }

    /// The packets of the frame that were kept whole, each with its size.
    pub fn kept<'a>(
        &'a self,
        reading: &'a Reading,
        frame: u32,
    ) -> impl Iterator<Item = &'a (usize, Inspected)> {
        let at_end = self.end.as_ref().map_or(&[][..], |end| end.notes.packets(frame));
        let stands = move |(_, Inspected { origin, .. }): &&(_, Inspected)| {
            self.end
                .as_ref()
                .is_none_or(|end| !end.settled.contains(&(origin.frame, origin.number)))
        };
        reading.notes.packets(frame).iter().filter(stands).chain(at_end)
    }

    /// Takes a packet that has just been checked again by itself.
    pub fn recall(&self, reading: &Reading, frame: u32, mut again: Inspected) -> Shown {
        // Wireshark's TCP reassembly may bring other bytes on a later visit.
        let is_same = |(size, kept): &&(usize, Inspected)| {
            (kept.origin.number, kept.protocol) == (again.origin.number, again.protocol)
                && *size == again.packet.payload.len()
                && again.packet.payload.starts_with(&kept.packet.payload)
        };
        if let Some((_, kept)) = self.kept(reading, frame).find(is_same) {
            (again.origin, again.dissection) = (kept.origin, kept.dissection.clone());
        } else if let Some(note) = self.notes(reading, again.origin).brief(again.origin) {
            again.add_note(&note);
        }
        self.complete(reading, again)
    }

    /// Adds what later frames have shown.
    pub fn complete(&self, reading: &Reading, mut inspected: Inspected) -> Shown {
        let origin = inspected.origin;
        let mut late: Vec<_> = reading.notes.late(origin).cloned().collect();
        if let Some(end) = &self.end {
            inspected.drop_provisional();
            let new: Vec<_> =
                end.notes.late(origin).filter(|it| !late.contains(it)).cloned().collect();
            late.extend(new);
        }
        Shown::with_hindsight(inspected, late, &reading.hindsight)
    }
}
