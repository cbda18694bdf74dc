//! Notices that queries fail, though no other incident explains the failures.

use std::collections::VecDeque;
use std::net::SocketAddr;

use super::incident::{Need, Report};
use super::ledger::Ledger;
use crate::base::finding::Code;
use crate::base::origin::Origin;
use crate::base::text::Count;
use crate::loti::traffic::discovery::Discovery;
use crate::loti::traffic::outcome::Outcome;
use crate::loti::wire::NodeId;

const WINDOW: usize = 50;
/// Among fewer queries, a single failure leaves a doubt.
const ENOUGH: usize = 5;

/// Where a failed query, or its response, was last seen.
#[derive(Clone, Copy)]
struct Failure {
    discovery: u32,
    began: Origin,
    node: Option<NodeId>,
    /// The address that passed the query on, and the address that the query went to.
    ends: Option<[SocketAddr; 2]>,
}

#[derive(Clone, Default)]
pub(super) struct Failing {
    /// The last queries that are known to have ended well or badly.
    window: VecDeque<Option<Failure>>,
    /// Some query had been resent for long when its capture ended.
    is_one_stuck: bool,
}

fn failure(discovery: &Discovery) -> Failure {
    let stop = discovery.ending.stop.and_then(|stop| discovery.hops.get(stop.hop));
    let hop = stop.or(discovery.first_invalid()).or(discovery.hops.first());
    let (node, ends) = match hop.map(|hop| (hop, hop.flow)) {
        Some((hop, flow)) if hop.reply.is_some() => (hop.to, flow.map(|it| [it.dst, it.src])),
        Some((hop, flow)) => (hop.from, flow.map(|it| [it.src, it.dst])),
        None => (None, None),
    };
    Failure { discovery: discovery.number, began: discovery.began(), node, ends }
}

impl Failing {
    pub fn see(&mut self, ledger: &mut Ledger, discovery: &Discovery) {
        let outcome = discovery.ending.outcome;
        self.is_one_stuck |=
            outcome == Outcome::Pending && discovery.tries().is_some_and(|it| it.count > 6);
        let Some(now) =
            discovery.began().time.filter(|_| outcome == Outcome::Answered || outcome.is_failure())
        else {
            return;
        };
        if self.window.len() == WINDOW {
            self.window.pop_front();
        }
        self.window.push_back(outcome.is_failure().then(|| failure(discovery)));
        let open = ledger.awaiting(Need::Answers);
        if open.is_none() && !outcome.is_failure() {
            return;
        }
        let failures = self.unexplained(ledger);
        let (tenfold, all) = (10 * failures.len(), self.window.len());
        let is_due = failures.len() >= 2 && tenfold > all;
        if let Some(number) = open.filter(|it| ledger.lost_in(*it) < 2) {
            // Another incident has turned out to be the cause.
            ledger.withdraw(number, now);
        } else if open.is_some() && tenfold < all {
            ledger.meet(Need::Answers, now);
        } else if let Some(number) =
            open.or_else(|| is_due.then(|| ledger.open(report(&failures), [Need::Answers]))?)
        {
            for failure in failures {
                ledger.blame(number, failure.discovery);
            }
        }
    }

    fn unexplained(&self, ledger: &Ledger) -> Vec<Failure> {
        let is_unexplained = |it: &&Failure| {
            ledger.behind(it.discovery).is_none_or(|it| it.cause == Code::QueriesFailing)
        };
        self.window.iter().flatten().filter(is_unexplained).copied().collect()
    }

    pub fn doubt(&self, ledger: &Ledger) -> Option<String> {
        let queries = Count(self.window.len(), "query");
        match self.unexplained(ledger).len() {
            _ if self.window.len() >= ENOUGH => None,
            0 => self
                .is_one_stuck
                .then(|| "a query was still unanswered when the capture ended".into()),
            failed => Some(format!("{failed} of only {queries} failed, for no known cause")),
        }
    }
}

fn report(failures: &[Failure]) -> Report {
    let frequency = |it: &&Failure| failures.iter().filter(|other| other.ends == it.ends).count();
    let Failure { node, ends, .. } = *failures.iter().max_by_key(frequency).unwrap_or(&failures[0]);
    let next = ends.map_or("the next node".into(), |[_, next]| next.to_string());
    Report {
        cause: Code::QueriesFailing,
        host: None,
        peer: None,
        node,
        address: ends.map(|[last, _]| last),
        began: failures[0].began,
        message:
            "Queries fail for no known cause. This is the last node that was seen to pass them on, \
                  and the fault may lie anywhere beyond it."
                .into(),
        fix: format!(
            "Capture on {next} or, if this capture is from there, on the next host toward the creator. Read that node's log with -v. `loti-tool trace` shows where each query stopped."
        ),
    }
}
