//! The incidents: one for each cause at each node, open until all its needs are met.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;

use super::hosts::HostId;
use super::incident::{Incident, Matter, Need, Report, Subject};
use crate::base::finding::Code;
use crate::base::limits::{self, Limit};
use crate::base::recent::Recent;
use crate::loti::wire::Timestamp;

/// How many needs one incident keeps.
const MOST_NEEDS: usize = 2 * limits::NEIGHBORS.most;

#[derive(Clone)]
pub(super) struct Ledger {
    incidents: BTreeMap<u32, Incident>,
    count: u32,
    open: HashMap<Matter, u32>,
    closed: VecDeque<u32>,
    /// For each need, the open incident that waits for it.
    needs: HashMap<Need, u32>,
    /// For the number of each failed query, the incident that caused the failure.
    blamed: Recent<u32, u32>,
    news: VecDeque<Incident>,
    /// The incidents that have become part of another.
    absorbed: Recent<u32, u32>,
    pub reached: Option<Limit>,
    /// Some incident could not be opened, for lack of room.
    pub has_refused: bool,
    has_started_afresh: bool,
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
            absorbed: Recent::new(limits::INCIDENTS),
            reached: None,
            has_refused: false,
            has_started_afresh: false,
        }
    }
}

impl Ledger {
    /// Opens an incident, or adds the needs to the incident that is already open. Returns the incident's number.
    pub fn open(&mut self, report: Report, needs: impl IntoIterator<Item = Need>) -> Option<u32> {
        let matter = report.matter();
        let Report { cause, node, address, peer, began, message, fix, .. } = report;
        let since = began.time?;
        // An incident from before a fresh start may show again.
        let is_earlier = |it: &&Incident| {
            it.needs.is_empty() && it.until.is_none() && (it.cause, it.address) == (cause, address)
        };
        let known = self.open.get(&matter).copied().or_else(|| {
            let number = self.has_started_afresh.then(|| self.all().find(is_earlier))??.number;
            self.incidents.get_mut(&number)?.matter = matter;
            self.open.insert(matter, number);
            Some(number)
        });
        let number = known.or_else(|| self.make_room().then_some(self.count.wrapping_add(1)))?;
        let incident = self.incidents.entry(number).or_insert(Incident {
            number,
            cause,
            node,
            address,
            peer: peer.map(|(_, address)| address),
            began,
            since,
            until: None,
            queries_lost: 0,
            message,
            fix,
            has_changed: false,
            matter,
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
            self.open.insert(matter, number);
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
        self.has_refused |= self.incidents.len() >= limits::INCIDENTS.most;
        self.incidents.len() < limits::INCIDENTS.most
    }

    /// Notes that the incident had a sign as early as this time.
    pub fn reach_back(&mut self, number: u32, time: Timestamp) {
        if let Some(incident) = self.incidents.get_mut(&number).filter(|it| time < it.since) {
            (incident.since, incident.has_changed) = (time, true);
        }
    }

    /// The open incident that waits for this need.
    pub fn awaiting(&self, need: Need) -> Option<u32> {
        // Nearly always no incident waits, and this function is called for every datagram.
        (!self.needs.is_empty()).then(|| self.needs.get(&need).copied())?
    }

    pub fn open_at(&self, cause: Code, host: HostId) -> Option<u32> {
        self.open.get(&(cause, Subject::Host(host))).copied()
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
            self.open.remove(&incident.matter);
            self.closed.push_back(incident.number);
            self.news.push_back(incident.clone());
        }
    }

    /// Opens the last incident of this matter again, if that closed no more than `within` before.
    pub fn reopen(&mut self, report: &Report, within: i64) {
        let (matter, earliest) = (report.matter(), report.began.time.map(|it| it.plus(-within)));
        let last = self.incidents.values_mut().rfind(|it| it.matter == matter);
        if let Some(incident) = last.filter(|it| it.until.is_some() && it.until >= earliest) {
            incident.until = None;
            self.open.insert(matter, incident.number);
            self.closed.retain(|it| *it != incident.number);
            self.news.push_back(incident.clone());
        }
    }

    /// Takes back an incident. If it was reported as open, it is reported as closed.
    pub fn withdraw(&mut self, number: u32, time: Timestamp) -> Option<Incident> {
        for (need, _) in self.incidents.get(&number)?.needs.clone() {
            if self.awaiting(need) == Some(number) {
                self.meet(need, time);
            }
        }
        self.closed.retain(|it| *it != number);
        self.incidents.remove(&number)
    }

    /// Merges into this incident the incidents that are only its symptoms.
    pub fn absorb(&mut self, number: u32, is_sign: impl Fn(&Incident) -> bool) {
        let signs = self.all().filter(|it| it.number != number && is_sign(it));
        for (sign, since) in signs.map(|it| (it.number, it.since)).collect::<Vec<_>>() {
            let lost = self.withdraw(sign, since).map_or(0, |it| it.queries_lost);
            self.absorbed.insert(sign, number);
            self.reach_back(number, since);
            if let Some(incident) = self.incidents.get_mut(&number) {
                incident.queries_lost += lost;
            }
        }
    }

    /// A failed query counts toward one incident. Only `queries-failing` hands a query over, when an
    /// incident with a known cause explains it.
    pub fn blame(&mut self, number: u32, discovery: u32) {
        let earlier = self.behind(discovery).map(|it| (it.number, it.cause));
        if earlier.is_some_and(|(other, cause)| other == number || cause != Code::QueriesFailing) {
            return;
        }
        for (number, change) in
            earlier.map(|(other, _)| (other, -1)).into_iter().chain([(number, 1)])
        {
            if let Some(incident) = self.incidents.get_mut(&number) {
                incident.queries_lost = incident.queries_lost.saturating_add_signed(change);
                incident.has_changed = true;
            }
        }
        self.blamed.insert(discovery, number);
    }

    pub fn lost_in(&self, number: u32) -> u64 {
        self.incidents.get(&number).map_or(0, |it| it.queries_lost)
    }

    pub fn behind(&self, discovery: u32) -> Option<&Incident> {
        let number = self.blamed.get(&discovery)?;
        self.incidents.get(self.absorbed.get(number).unwrap_or(number))
    }

    /// What follows is of another moment, and can close none of the incidents so far.
    pub fn start_afresh(&mut self) {
        self.has_started_afresh = true;
        self.needs.clear();
        self.open.clear();
        for incident in self.incidents.values_mut() {
            incident.needs.clear();
            incident.matter.1 = Subject::Node(incident.node);
        }
    }

    pub fn retain(&mut self, stands: impl Fn(&Incident) -> bool) {
        self.incidents.retain(|_, incident| stands(incident));
    }

    pub fn all(&self) -> impl DoubleEndedIterator<Item = &Incident> {
        self.incidents.values()
    }

    pub fn news(&mut self) -> Option<Incident> {
        let mut news = self.news.pop_front()?;
        // An incident that has just opened is reported together with the queries that showed it.
        if let Some(latest) =
            self.incidents.get_mut(&news.number).filter(|it| it.until == news.until)
        {
            latest.has_changed = false;
            news = latest.clone();
        }
        Some(news)
    }
}
