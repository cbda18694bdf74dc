//! What the inspector gave for each frame, kept for whenever the frame is shown again.

use bytes::Bytes;
use foldhash::HashMap;
use loti_core::inspect::{Carrier, Conclusion, Inspected, Note, Observation, Origin};
use loti_core::traffic::Incident;
use loti_core::verify::Finding;

#[derive(Default)]
pub struct Notes {
    /// By frame and number, for the packets that are checked again when they are shown again.
    brief: HashMap<(u32, u32), Note>,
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
        self.brief.remove(&(frame, origin.number));
        if let Some(earlier) = self.packets.get_mut(&frame).filter(|_| origin.number > 0) {
            earlier.retain(|(_, it)| it.origin.number != origin.number);
        }
        match inspected.note().filter(|_| comes_again) {
            Some(note) if note.is_empty() => {}
            Some(note) => drop(self.brief.insert((frame, origin.number), note)),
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

    pub fn brief(&self, origin: Origin) -> Option<&Note> {
        self.brief.get(&(frame_of(origin), origin.number))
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
    /// Those that begin here.
    pub incidents: Vec<Incident>,
}

impl Shown {
    pub fn new(inspected: Inspected) -> Self {
        Self { inspected, late: Vec::new(), incidents: Vec::new() }
    }
}
