//! What a later visit shows of a frame, with all that the frames after it have shown.

use foldhash::{HashMap, HashSet};
use loti_core::evidence::Evidence;
use loti_core::inspect::{Foresight, Inspected, Observation};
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
    /// The frame and the number of each packet that had waited until the end.
    settled: HashSet<(Option<u64>, u32)>,
    foresight: Foresight,
}

impl Review {
    pub fn so_far(reading: &Reading) -> Self {
        Self::new(reading, None)
    }

    /// A live capture goes on after a pass, so the inspector must not finish.
    pub fn at_end_of_pass(reading: &mut Reading) -> Self {
        let (mut notes, mut settled) = (Notes::default(), HashSet::default());
        let foresight = reading.inspector.foresee(&mut |observation| {
            if let Observation::Packet(Inspected { origin, .. }) = &observation {
                settled.insert((origin.frame, origin.number));
            }
            learn(&mut reading.hindsight, &observation);
            notes.keep(observation);
        });
        Self::new(reading, Some(End { notes, settled, foresight }))
    }

    fn new(reading: &Reading, end: Option<End>) -> Self {
        let health = reading.latest().analysis().and_then(Analysis::health);
        let all = match &end {
            Some(end) => end.foresight.incidents.iter().collect(),
            None => health.map(Health::incidents).unwrap_or_default(),
        };
        let mut incidents = HashMap::<_, Vec<_>>::default();
        for incident in all {
            let began = (incident.began.frame, incident.began.number);
            incidents.entry(began).or_default().push(incident.clone());
        }
        Self { incidents, end }
    }

    pub fn has_ended(&self) -> bool {
        self.end.is_some()
    }

    /// The records of the whole file, once a pass has ended.
    pub fn final_evidence<'a>(&'a self, reading: &'a Reading) -> Option<&'a Evidence> {
        self.end.as_ref()?.foresight.evidence.as_ref().or(reading.inspector.recorder.evidence())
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
