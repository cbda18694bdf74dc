//! What the inspector gave for each frame, kept for whenever the frame is shown again.

use bytes::Bytes;
use foldhash::HashMap;
use loti_core::inspect::{
    Carrier, Conclusion, Hindsight, Inspected, Names, Note, Observation, Origin, QueryNote,
    TickNote,
};
use loti_core::traffic::Incident;
use loti_core::verify::Finding;

#[derive(Default)]
pub struct Notes {
    /// For the packets that are checked again when they are shown again: their notes, by frame and number.
    queries: HashMap<(u32, u32), QueryNote>,
    /// The notes of notifications: by frame for the first packet of each frame, and separately for any
    /// further packets.
    ticks: Vec<TickNote>,
    further_ticks: HashMap<(u32, u32), TickNote>,
    /// By frame, all other packets, each with its size.
    packets: HashMap<u32, Vec<(usize, Inspected)>>,
    /// By frame, each with the number of its packet.
    late: HashMap<u32, Vec<(u32, Finding)>>,
}

fn frame_of(origin: Origin) -> u32 {
    origin.frame.unwrap_or(0) as u32
}

impl Notes {
    /// Replaces what was kept of the same packet.
    pub fn keep_packet(&mut self, inspected: &Inspected) {
        let Inspected { origin, packet, .. } = inspected;
        let (frame, size) = (frame_of(*origin), packet.payload.len());
        // Wireshark has such bytes, and hands them over again.
        let comes_again = matches!(packet.carrier, Carrier::Udp(_)) && packet.offset.is_some();
        if let Some(earlier) = self.packets.get_mut(&frame).filter(|_| origin.number > 0) {
            earlier.retain(|(_, it)| it.origin.number != origin.number);
        }
        match inspected.note().filter(|_| comes_again) {
            Some(Note::Query(note)) => drop(self.queries.insert((frame, origin.number), note)),
            Some(Note::Tick(note)) if origin.number != 1 => {
                _ = self.further_ticks.insert((frame, origin.number), note)
            }
            Some(Note::Tick(note)) => {
                let index = frame as usize;
                self.ticks.resize(self.ticks.len().max(index + 1), TickNote::default());
                self.ticks[index] = note;
            }
            None => {
                let mut kept = inspected.clone();
                if comes_again {
                    kept.packet.payload = Bytes::new();
                }
                self.packets
                    .entry(frame)
                    .or_insert_with(|| Vec::with_capacity(1))
                    .push((size, kept));
            }
        }
    }

    pub fn keep(&mut self, observation: Observation) {
        match observation {
            Observation::Packet(inspected) => self.keep_packet(&inspected),
            Observation::Conclusion(Conclusion::Finding { origin, finding, .. }) => {
                self.late.entry(frame_of(origin)).or_default().push((origin.number, finding));
            }
            _ => {}
        }
    }

    pub fn brief(&self, origin: Origin) -> Option<Note> {
        let place @ (frame, number) = (frame_of(origin), origin.number);
        let tick = || {
            if number == 1 {
                self.ticks.get(frame as usize)
            } else {
                self.further_ticks.get(&place)
            }
        };
        self.queries
            .get(&place)
            .cloned()
            .map(Note::Query)
            .or_else(|| tick().copied().map(Note::Tick))
    }

    pub fn packets(&self, frame: u32) -> &[(usize, Inspected)] {
        self.packets.get(&frame).map_or(&[], Vec::as_slice)
    }

    pub fn late(&self, origin: Origin) -> impl Iterator<Item = &Finding> {
        let of_frame = self.late.get(&frame_of(origin)).into_iter().flatten();
        of_frame.filter(move |(number, _)| *number == origin.number).map(|(_, finding)| finding)
    }
}

/// A packet as one visit shows it.
pub struct Shown {
    pub inspected: Inspected,
    /// The findings that only later frames could settle.
    pub late: Vec<Finding>,
    /// The incidents that begin at this packet, or that this packet reveals.
    pub incidents: Vec<Incident>,
}

impl Shown {
    pub fn new(inspected: Inspected) -> Self {
        Self { inspected, late: Vec::new(), incidents: Vec::new() }
    }

    pub fn with_hindsight(
        mut inspected: Inspected,
        late: Vec<Finding>,
        hindsight: &Hindsight,
    ) -> Self {
        hindsight.add_to(&mut inspected);
        let incidents = hindsight.incidents.raised_at(inspected.origin).cloned().collect();
        Self { inspected, late, incidents }
    }

    /// All findings, with the names of the nodes in their messages.
    pub fn findings(&self, names: &Names) -> Vec<Finding> {
        let own = self.inspected.findings().chain(&self.late).cloned();
        let mut all: Vec<_> =
            own.chain(self.incidents.iter().map(|it| it.finding(names))).collect();
        all.iter_mut().for_each(|it| it.message = names.fill_in(&it.message));
        all
    }
}
