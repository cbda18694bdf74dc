//! Which node speaks from which address.

use std::net::SocketAddr;

use super::inspected::Inspected;
use crate::base::ids::NodeId;
use crate::base::limits;
use crate::base::maps::Capped;
use crate::loti::dissect::Heading;

/// How often the node at one address may change. Past that, only the latest change is kept.
const MOST_CHANGES: usize = 1024;

/// The nodes that have spoken from each address, each since some moment: a frame number, or a time.
#[derive(Clone)]
pub struct Speakers(Capped<SocketAddr, Vec<(i64, NodeId)>>);

impl Default for Speakers {
    fn default() -> Self {
        Self(Capped::new(limits::ENDPOINTS))
    }
}

impl Speakers {
    /// Takes each packet, in order.
    pub fn note(&mut self, packet: &Inspected, moment: i64) {
        let sender = packet.dissection.loti().and(Heading::sender_of(&packet.packet.payload));
        if let Some((flow, sender)) = packet.packet.flow().zip(sender)
            && let Some(speakers) = self.0.entry(flow.src)
            && speakers.last().is_none_or(|(since, last)| *last != sender && *since < moment)
        {
            speakers.truncate(MOST_CHANGES - 1);
            speakers.push((moment, sender));
        }
    }

    /// The node that spoke from there last or, before any has, the node that will speak first.
    pub fn at(&self, address: SocketAddr, moment: i64) -> Option<NodeId> {
        let speakers = self.0.get(&address)?;
        let latest = speakers.partition_point(|(since, _)| *since <= moment).saturating_sub(1);
        speakers.get(latest).map(|(_, node)| *node)
    }

    /// When the address first spoke.
    pub fn first_moment(&self, address: SocketAddr) -> Option<i64> {
        self.0.get(&address)?.first().map(|(since, _)| *since)
    }
}
