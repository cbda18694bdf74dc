//! The incidents: one for each cause at each node, open until all its needs are met.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;

use super::hosts::HostId;
use super::incident::{Incident, Need, Report};
use crate::base::finding::Code;
use crate::base::limits::{self, Limit};
use crate::base::recent::Recent;
use crate::loti::wire::{NodeId, Timestamp};

/// How many needs one incident keeps.
const MOST_NEEDS: usize = 2 * limits::NEIGHBORS.most;

/// A cause, and the host or else the node that has it.
type Matter = (Code, Result<HostId, Option<NodeId>>);

#[derive(Clone)]
pub(super) struct Ledger {
    incidents: BTreeMap<u32, Incident>,
    count: u32,
    open: HashMap<Matter, u32>,
    closed: VecDeque<u32>,
    /// The open incident that waits for each.
    needs: HashMap<Need, u32>,
    /// By discovery.
    blamed: Recent<u32, u32>,
    news: VecDeque<Incident>,
    pub reached: Option<Limit>,
}

impl Default for Ledger {
    fn default() -> Self {
        let (incidents, open, closed, needs, news) = Default::default();
        Self {
            incidents,
            count: 0,
            open,
            closed,
            needs,
            blamed: Recent::new(limits::EVENTS),
            news,
            reached: None,
        }
    }
}

fn matter(incident: &Incident) -> Matter {
    (incident.cause, incident.host.ok_or(incident.node))
}

impl Ledger {
    /// Opens an incident, or adds the needs to the one that is open. Gives its number.
    pub fn open(&mut self, report: Report, needs: impl IntoIterator<Item = Need>) -> Option<u32> {
        let Report { cause, host, node, address, began, message, fix } = report;
        let since = began.time?;
        let known = self.open.get(&(cause, host.ok_or(node))).copied();
        let number = known.or_else(|| self.make_room().then_some(self.count.wrapping_add(1)))?;
        let incident = self.incidents.entry(number).or_insert(Incident {
            number,
            cause,
            node,
            address,
            began,
            since,
            until: None,
            queries_lost: 0,
            message,
            fix,
            has_changed: false,
            host,
            needs: Vec::new(),
        });
        for need in needs {
            incident.needs.retain(|(other, _)| *other != need);
            if incident.needs.len() < MOST_NEEDS
                && *self.needs.entry(need).or_insert(number) == number
            {
                incident.needs.push((need, false));
            }
        }
        if known.is_none() {
            self.count = number;
            self.open.insert(matter(incident), number);
            self.news.push_back(incident.clone());
        }
        self.reach_back(number, since);
        Some(number)
    }

    fn make_room(&mut self) -> bool {
        if self.incidents.len() >= limits::INCIDENTS.most {
            self.reached = Some(limits::INCIDENTS);
            self.closed.pop_front().and_then(|oldest| self.incidents.remove(&oldest));
        }
        self.incidents.len() < limits::INCIDENTS.most
    }

    /// There is a sign of it at this time.
    pub fn reach_back(&mut self, number: u32, time: Timestamp) {
        if let Some(incident) = self.incidents.get_mut(&number).filter(|it| time < it.since) {
            (incident.since, incident.has_changed) = (time, true);
        }
    }

    /// The open incident that waits for this.
    pub fn awaiting(&self, need: Need) -> Option<u32> {
        // Nearly always there is none, and this is asked for every datagram.
        (!self.needs.is_empty()).then(|| self.needs.get(&need).copied())?
    }

    pub fn open_at(&self, cause: Code, host: HostId) -> Option<u32> {
        self.open.get(&(cause, Ok(host))).copied()
    }

    pub fn unmet(&self) -> impl Iterator<Item = Need> {
        self.needs.keys().copied()
    }

    /// What was needed has been seen.
    pub fn meet(&mut self, need: Need, time: Timestamp) {
        let Some(incident) = self.awaiting(need).and_then(|it| self.incidents.get_mut(&it)) else {
            return;
        };
        self.needs.remove(&need);
        incident.needs.iter_mut().for_each(|(other, is_met)| *is_met |= *other == need);
        if incident.needs.iter().all(|(_, is_met)| *is_met) {
            (incident.until, incident.has_changed) = (Some(time.max(incident.since)), false);
            self.open.remove(&matter(incident));
            self.closed.push_back(incident.number);
            self.news.push_back(incident.clone());
        }
    }

    pub fn blame(&mut self, number: u32, discovery: u32) {
        if let Some(incident) =
            self.incidents.get_mut(&number).filter(|_| self.blamed.get(&discovery).is_none())
        {
            incident.queries_lost += 1;
            incident.has_changed = true;
            self.blamed.insert(discovery, number);
        }
    }

    pub fn behind(&self, discovery: u32) -> Option<&Incident> {
        self.incidents.get(self.blamed.get(&discovery)?)
    }

    pub fn retain(&mut self, stands: impl Fn(&Incident) -> bool) {
        self.incidents.retain(|_, incident| stands(incident));
    }

    pub fn all(&self) -> impl DoubleEndedIterator<Item = &Incident> {
        self.incidents.values()
    }

    pub fn news(&mut self) -> Option<Incident> {
        let mut news = self.news.pop_front()?;
        // One that has just opened is told with the queries that showed it.
        if let Some(latest) =
            self.incidents.get_mut(&news.number).filter(|it| it.until == news.until)
        {
            latest.has_changed = false;
            news = latest.clone();
        }
        Some(news)
    }
}
