//! Where a request goes next.

use super::Node;
use super::routing::{Flood, Learned, Route, Routing, Wave};
use crate::base::ids::NodeId;
use crate::base::time::Timestamp;
use crate::loti::wire::{ChainBuf, RequestBuf, TimeRange};

/// A learned route goes before a configured route for this many times [`super::Config::silence`].
const DETOUR: i64 = 12;

fn overlap(a: TimeRange, b: TimeRange) -> bool {
    a.lo <= b.hi && b.lo <= a.hi
}

impl Node {
    /// The new route replaces the routes to `destination` whose times lie within its own.
    pub fn add_route(&mut self, destination: NodeId, route: Route) {
        let routes = self.router.routes.entry(destination).or_default();
        routes.retain(|old| old.valid.lo < route.valid.lo || route.valid.hi < old.valid.hi);
        routes.push(route);
        self.forget_learned(destination);
    }

    /// The configured routes, oldest first for each destination.
    pub fn routes(&self) -> impl Iterator<Item = (NodeId, Route)> {
        self.router.routes.iter().flat_map(|(to, routes)| routes.iter().map(|route| (*to, *route)))
    }

    /// Tells whether there was a route to `destination` that `is_meant`.
    pub fn remove_routes(
        &mut self,
        destination: NodeId,
        is_meant: impl Fn(&Route) -> bool,
    ) -> bool {
        self.forget_learned(destination);
        let routes = self.router.routes.get_mut(&destination);
        routes.is_some_and(|routes| routes.extract_if(.., |route| is_meant(route)).count() > 0)
    }

    fn forget_learned(&mut self, destination: NodeId) {
        if let Some(learned) = self.router.learned.get_mut(&destination) {
            *learned = None;
        }
    }

    fn learned(&self, destination: NodeId) -> Option<Learned> {
        self.router
            .learned
            .get(&destination)?
            .filter(|it| self.neighbors.contains_key(&it.next_hop))
    }

    /// A sound chain has come from `next_hop`, so that neighbor leads to every node in the chain.
    pub(super) fn learn_routes(&mut self, now: Timestamp, next_hop: NodeId, chain: &ChainBuf) {
        let creator = chain.event.creator;
        if self
            .learned(creator)
            .is_none_or(|it| it.next_hop != next_hop || it.preferred_until < now)
        {
            let preferred_until = now.plus(self.config.silence().saturating_mul(DETOUR));
            self.router.learned.insert(creator, Some(Learned { next_hop, preferred_until }));
        }
        for relay in chain.upper.iter().map(|tick| tick.creator) {
            self.learn_if_new(now, relay, next_hop);
        }
    }

    /// Such a route never replaces another route. So it leads to a node that knew the way earlier, and makes no loop.
    pub(super) fn learn_if_new(&mut self, now: Timestamp, destination: NodeId, next_hop: NodeId) {
        if self.learned(destination).is_none() {
            self.router
                .learned
                .insert(destination, Some(Learned { next_hop, preferred_until: now }));
        }
    }

    /// How `request` is flooded. `None` if it is not a flood.
    fn flood_of(&self, request: &RequestBuf) -> Option<Flood> {
        match self.config.routing {
            Routing::Flood(flood) => Some(flood),
            Routing::Auto if request.hop_limit > 0 => Some(Flood::AUTO),
            _ => None,
        }
    }

    /// The neighbors that get `request`, whose path ends with this node.
    pub(super) fn next_hops(&mut self, now: Timestamp, request: &RequestBuf) -> Vec<NodeId> {
        let (creator, range) = (request.event.creator, request.range);
        let routes = self.router.routes.get(&creator).into_iter().flatten().rev();
        let routed: Vec<_> =
            routes.filter(|it| overlap(it.valid, range)).map(|it| it.next_hop).collect();
        let is_open =
            |node: &NodeId| self.neighbors.contains_key(node) && !request.path.contains(node);
        let learned = self.learned(creator);
        let preferred = learned.filter(|it| now < it.preferred_until).map(|it| it.next_hop);
        let known = preferred.into_iter().chain(routed.iter().copied()).chain([creator]);
        let by_route = known.chain(learned.map(|it| it.next_hop)).find(is_open);
        let Some(flood) = self.flood_of(request) else { return by_route.into_iter().collect() };
        let was_linked = |node: NodeId| {
            let slack = self.config.silence();
            let widen = |it: TimeRange| TimeRange { lo: it.lo.plus(-slack), hi: it.hi.plus(slack) };
            range.lo <= range.hi
                && self.history.linked(node).is_some_and(|it| overlap(widen(it), range))
        };
        let is_chosen = |node: &NodeId| match self.config.routing {
            Routing::Auto => by_route == Some(*node) || was_linked(*node),
            _ => (routed.is_empty() || routed.contains(node)) && was_linked(*node),
        };
        let mut hops: Vec<_> =
            self.neighbors.keys().copied().filter(is_open).filter(is_chosen).collect();
        while hops.len() > flood.fan_out {
            hops.swap_remove(self.random.below(hops.len()));
        }
        hops
    }

    /// Counts a forward against the cap, and tells whether the forward is within the cap.
    pub(super) fn may_forward(&mut self, now: Timestamp, request: &RequestBuf) -> bool {
        use std::hash::BuildHasher;
        let Some(flood) = self.flood_of(request) else { return true };
        let key = (request.originator, request.event.clone(), request.hop_limit);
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
