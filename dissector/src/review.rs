//! What a later visit shows of a frame, with all that the frames after it have shown.

use foldhash::HashMap;
use loti_core::inspect::{Inspected, Recorder};
use loti_core::traffic::{Analysis, Health, Incident};

use crate::notes::{Notes, Shown};
use crate::reading::{Reading, learn};

/// It holds until the next frame is read.
pub struct Review {
    /// By the frame and the packet at which they began.
    incidents: HashMap<(Option<u64>, u32), Vec<Incident>>,
    /// `None` while a pass is under way, as in a live capture.
    end: Option<End>,
}

/// What the end of the file settles.
struct End {
    notes: Notes,
    recorder: Recorder,
}

impl Review {
    pub fn so_far(reading: &Reading) -> Self {
        Self::new(reading, None)
    }

    /// A live capture goes on after a pass, so it is a copy of the inspector that finishes.
    pub fn at_end_of_pass(reading: &mut Reading) -> Self {
        let (mut inspector, mut notes) = (reading.inspector.clone(), Notes::default());
        inspector.finish(&mut |observation| {
            learn(&mut reading.hindsight, &observation);
            notes.keep(observation);
        });
        Self::new(reading, Some(End { notes, recorder: inspector.recorder }))
    }

    fn new(reading: &Reading, end: Option<End>) -> Self {
        let recorder = end.as_ref().map_or(reading.latest(), |end| &end.recorder);
        let health = recorder.analysis().and_then(Analysis::health);
        let mut incidents = HashMap::<_, Vec<_>>::default();
        for incident in health.map(Health::incidents).unwrap_or_default() {
            let began = (incident.began.frame, incident.began.number);
            incidents.entry(began).or_default().push(incident.clone());
        }
        Self { incidents, end }
    }

    /// The recorder that has seen the end of the file.
    pub fn finished(&self) -> Option<&Recorder> {
        self.end.as_ref().map(|end| &end.recorder)
    }

    /// The notes in the order in which they count: those of the end replace earlier ones.
    fn notes<'a>(&'a self, reading: &'a Reading) -> impl Iterator<Item = &'a Notes> {
        self.end.iter().map(|end| &end.notes).chain([&reading.notes])
    }

    /// The packets of the frame that were kept whole, each with its size.
    pub fn kept<'a>(
        &'a self,
        reading: &'a Reading,
        frame: u32,
    ) -> impl Iterator<Item = &'a (usize, Inspected)> {
        let at_end = self.end.as_ref().map_or(&[][..], |end| end.notes.packets(frame));
        let is_settled = move |(_, packet): &&(_, Inspected)| {
            at_end.iter().all(|(_, it)| it.origin.number != packet.origin.number)
        };
        reading.notes.packets(frame).iter().filter(is_settled).chain(at_end)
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
        } else if let Some(note) = self.notes(reading).find_map(|it| it.brief(again.origin)) {
            again.add_note(note);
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
        reading.hindsight.add_to(&mut inspected);
        let incidents =
            self.incidents.get(&(origin.frame, origin.number)).cloned().unwrap_or_default();
        late.extend(incidents.iter().map(Incident::finding));
        Shown { inspected, late, incidents }
    }
}
