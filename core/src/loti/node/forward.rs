//! Where a request goes next.

use super::Node;
use super::routing::{Routing, Wave};
use crate::base::ids::NodeId;
use crate::base::time::Timestamp;
use crate::loti::wire::RequestBuf;

impl Node {
    /// The neighbors that get `request`, whose path ends with this node.
    pub(super) fn next_hops(&mut self, request: &RequestBuf) -> Vec<NodeId> {
        let creator = request.event.creator;
        let range = request.range;
        let routes = self.router.routes.get(&creator).into_iter().flatten();
        let routes =
            routes.filter(|route| route.valid.lo <= range.hi && range.lo <= route.valid.hi);
        let routed: Vec<_> = routes.map(|route| route.next_hop).collect();
        let is_open =
            |node: &NodeId| self.neighbors.contains_key(node) && !request.path.contains(node);
        let Routing::Flood(flood) = self.config.routing else {
            return routed.into_iter().chain([creator]).find(is_open).into_iter().collect();
        };
        let is_routed = |node: &NodeId| routed.is_empty() || routed.contains(node);
        let neighbors = self.neighbors.keys().copied().filter(is_open).filter(is_routed);
        let mut hops: Vec<_> = neighbors
            .filter(|node| self.history.linked_during(*node, range.lo, range.hi))
            .collect();
        while hops.len() > flood.fan_out {
            hops.swap_remove(self.random.below(hops.len()));
        }
        hops
    }

    /// Counts a forward against the cap, and tells whether it is within it.
    pub(super) fn may_forward(&mut self, now: Timestamp, request: &RequestBuf) -> bool {
        use std::hash::BuildHasher;
        let Routing::Flood(flood) = self.config.routing else { return true };
        let key = (request.originator, request.event.clone());
        let path = foldhash::fast::FixedState::default().hash_one(&request.path);
        // The same path again, a while later, is a resend and gets a wave of its own.
        let goes_on = |wave: &&Wave| match now.since(wave.began) {
            age if age > self.config.expiry || age < 0 => false,
            age => age < self.config.first_resend() / 2 || !wave.paths.contains(&path),
        };
        let wave = self.router.waves.get(&key).filter(goes_on).cloned();
        let mut wave = wave.unwrap_or(Wave { began: now, paths: Vec::new() });
        let within = wave.paths.len() < flood.forward_cap;
        if within {
            wave.paths.push(path);
            self.router.waves.insert(key, wave);
        }
        within
    }
}
