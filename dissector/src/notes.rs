//! What the inspector gave for each frame, kept for whenever the frame is shown again.

use bytes::Bytes;
use foldhash::HashMap;
use loti_core::inspect::Observation;
use loti_core::internal::flow::Carrier;
use loti_core::internal::loti::analysis::Incident;
use loti_core::internal::origin::Origin;
use loti_core::internal::protocol::{Conclusion, Inspected};
use loti_core::verify::Finding;

#[derive(Default)]
pub struct Notes {
    /// By frame, each with its size. Those that are cheaper to check again are left out.
    packets: HashMap<u64, Vec<(usize, Inspected)>>,
    /// By frame, each with the number of its packet.
    late: HashMap<u64, Vec<(u32, Finding)>>,
}

impl Notes {
    pub fn keep(&mut self, observation: Observation) {
        match observation {
            Observation::Packet(mut inspected) => {
                let packet = &mut inspected.packet;
                let size = packet.payload.len();
                if matches!(packet.carrier, Carrier::Udp(_)) && packet.offset.is_some() {
                    if inspected.dissection.stands_alone() {
                        return;
                    }
                    // Wireshark has these bytes, and hands them over again.
                    packet.payload = Bytes::new();
                }
                let frame = self.packets.entry(inspected.origin.frame.unwrap_or(0)).or_default();
                frame.reserve_exact(usize::from(frame.is_empty()));
                frame.push((size, inspected));
            }
            Observation::Conclusion(Conclusion::Finding { origin, finding, .. }) => {
                self.late
                    .entry(origin.frame.unwrap_or(0))
                    .or_default()
                    .push((origin.number, finding));
            }
            _ => {}
        }
    }

    pub fn packets(&self, frame: u32) -> &[(usize, Inspected)] {
        self.packets.get(&frame.into()).map_or(&[], Vec::as_slice)
    }

    pub fn late(&self, origin: Origin) -> impl Iterator<Item = &Finding> {
        let of_frame = origin.frame.and_then(|frame| self.late.get(&frame)).into_iter().flatten();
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
