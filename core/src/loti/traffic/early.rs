//! An early look at the incidents that only failed queries show.
//!
//! A query is judged when it has been quiet for over half a minute, since an ICMP error can take that
//! long. A front end that reads a short capture once would by then have no frame left on which to show
//! the incident.

use super::discoveries::Discoveries;
use super::gossip::Gossip;
use super::health::{Health, Incident};
use crate::loti::wire::Timestamp;

/// A look copies the tables of incidents, so looks that find nothing become rarer, up to this pause.
const LONGEST_PAUSE: i64 = 16 * Timestamp::SECOND;

#[derive(Clone, Default)]
pub(super) struct EarlyLook {
    /// The latest failed query that a look has taken in.
    seen: u32,
    last: Timestamp,
    pause: i64,
}

impl EarlyLook {
    /// The incidents that would open if the queries that their askers have given up were judged now.
    pub fn look(
        &mut self,
        now: Timestamp,
        discoveries: &Discoveries,
        gossip: &Gossip,
        health: &Health,
    ) -> Vec<Incident> {
        let given_up = || discoveries.given_up(now);
        let failed = given_up()
            .filter(|it| it.answer().is_none() || it.tries().is_some_and(|it| it.was_in_vain()));
        let is_due = !(0..self.pause).contains(&now.since(self.last));
        let Some(latest) = failed.last().filter(|it| is_due && it.number != self.seen) else {
            return Vec::new();
        };
        let mut health = health.clone();
        for discovery in given_up() {
            let mut discovery = discovery.clone();
            discoveries.conclude(&mut discovery, gossip);
            health.discovery(&discovery);
        }
        let has_rested = now.since(self.last) > 2 * LONGEST_PAUSE;
        let pause =
            if has_rested { 0 } else { LONGEST_PAUSE.min(self.pause + Timestamp::SECOND / 2) };
        *self = Self { seen: latest.number, last: now, pause };
        std::iter::from_fn(|| health.news()).filter(|it| it.until.is_none()).collect()
    }
}
