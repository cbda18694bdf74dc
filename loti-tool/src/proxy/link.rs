//! What happens to each datagram between the two nodes.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use crossbeam_channel::Sender;
use loti_core::inspect::{Carrier, Checker, Flow, Inspected, LOTI, Origin, Packet};
use loti_core::limits;
use loti_core::random::Random;
use loti_core::wire::Timestamp;

use super::rule::{Action, Rule};
use super::side::Side;
use crate::environment;
use crate::write::Exchange;

/// What a waiting datagram costs beyond its bytes.
const OVERHEAD: usize = 128;
/// Several `duplicate` rules add up to this at most.
const MOST_COPIES: usize = 256;

/// What the user is told.
pub enum Report {
    Acted(Act),
    Warning(String),
    /// The answer to a line of standard input: its text, and its JSON.
    Reply(String, serde_json::Value),
}

pub struct Act {
    /// Each rule's number, and what it did.
    pub deeds: Vec<(u64, String)>,
    time: Timestamp,
    flow: Flow,
    /// The payload as the rules have left it.
    payload: Vec<u8>,
}

impl Act {
    pub fn inspect(&self, checker: &Checker) -> Inspected {
        inspect(checker, self.time, self.flow, &self.payload)
    }
}

fn inspect(checker: &Checker, time: Timestamp, flow: Flow, payload: &[u8]) -> Inspected {
    let origin = Origin { time: Some(time), ..Default::default() };
    checker.check_alone(origin, &LOTI, Packet::new(Carrier::Udp(flow), payload.to_vec()))
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub received: u64,
    /// Each copy counts.
    pub passed: u64,
    /// From other addresses than the two nodes'.
    pub foreign: u64,
    /// Datagrams that could not be sent, or found no room to wait.
    pub lost: u64,
    /// Datagrams that were acted on, but not reported because the output was too slow.
    pub untold: u64,
}

/// When a datagram is due, and its place among those of that moment.
type Turn = (Instant, u64);

struct Waiting {
    from: Side,
    payload: Vec<u8>,
    copies: usize,
}

pub struct Link {
    /// By side: the node's address, and the socket that faces that node.
    pub ends: [(SocketAddr, UdpSocket); 2],
    pub rules: Vec<Rule>,
    pub checker: Checker,
    pub exchange: Exchange,
    pub tally: Tally,
    random: Random,
    reports: Sender<Report>,
    rules_added: u64,
    waiting: BTreeMap<Turn, Waiting>,
    waiting_bytes: usize,
    turns: u64,
    /// By rule and sender, the datagram that is to be overtaken, and when it would have been due otherwise.
    held: BTreeMap<(u64, Side), (Turn, Instant)>,
}

impl Link {
    pub fn new(
        ends: [(SocketAddr, UdpSocket); 2],
        checker: Checker,
        random: Random,
        reports: Sender<Report>,
    ) -> Self {
        let (rules, exchange, tally, waiting, held) = Default::default();
        Self {
            ends,
            rules,
            checker,
            exchange,
            tally,
            random,
            reports,
            rules_added: 0,
            waiting,
            waiting_bytes: 0,
            turns: 0,
            held,
        }
    }

    /// Gives the rule's number.
    pub fn add(&mut self, mut rule: Rule) -> Result<u64> {
        ensure!(self.rules.len() < limits::PROXY_RULES.most, limits::PROXY_RULES);
        self.rules_added += 1;
        rule.enlist(self.rules_added, &mut self.random);
        self.rules.push(rule);
        Ok(self.rules_added)
    }

    pub fn remove(&mut self, number: u64) -> Result<Rule> {
        let index = self.rules.iter().position(|it| it.number == number);
        self.held.retain(|(rule, _), _| *rule != number);
        Ok(self.rules.remove(index.with_context(|| format!("there is no rule {number}"))?))
    }

    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    fn flow(&self, from: Side) -> Flow {
        Flow { src: self.ends[from as usize].0, dst: self.ends[from.other() as usize].0 }
    }

    fn warn(reports: &Sender<Report>, text: String) {
        // A full queue must not hold up the traffic.
        let _ = reports.try_send(Report::Warning(text));
    }

    /// Takes what came to the socket that faces `from`.
    pub fn take(&mut self, from: Side, source: SocketAddr, original: &[u8]) {
        let flow = self.flow(from);
        if (source.ip(), source.port()) != (flow.src.ip(), flow.src.port()) {
            self.tally.foreign += 1;
            if self.tally.foreign == 1 {
                let text = format!(
                    "ignored a datagram from {source}: only {} may send to that address",
                    flow.src
                );
                Self::warn(&self.reports, text);
            }
            return;
        }
        self.tally.received += 1;
        if self.rules.is_empty() {
            return self.pass(from, original, 1);
        }
        let (time, inspected) = (environment::now(), OnceCell::new());
        let headers = if flow.dst.is_ipv4() { 28 } else { 48 };
        let (mut payload, mut copies, mut delay) = (Cow::Borrowed(original), 1, Duration::ZERO);
        let mut hold = Duration::ZERO;
        let (mut deeds, mut holders, mut overtaken) = (Vec::new(), Vec::new(), Vec::new());
        for rule in &mut self.rules {
            let inspect = || inspected.get_or_init(|| inspect(&self.checker, time, flow, original));
            if !rule.selects(from, original, inspect) {
                continue;
            }
            let warn = |rule: &mut Rule, text: String| {
                if !std::mem::replace(&mut rule.has_warned, true) {
                    Self::warn(&self.reports, format!("rule {}: {text}", rule.number));
                }
            };
            // A rule counts only the datagrams that it can act on.
            let altered = match (&rule.action, rule.altered(&payload, &self.checker)) {
                (Action::Mtu(most), _) if payload.len() + headers <= *most => continue,
                (Action::Fault(..) | Action::Set(_), Ok(None)) => continue,
                (_, Ok(altered)) => altered,
                (_, Err(error)) => {
                    warn(rule, format!("a datagram went on unchanged: {error:#}"));
                    continue;
                }
            };
            let is_picked = rule.picks_next(from);
            // A datagram that is dropped still counts toward the later rules' --nth.
            if copies == 0 {
                continue;
            }
            if let Some(turn) =
                self.held.remove(&(rule.number, from)).filter(|it| self.waiting.contains_key(&it.0))
            {
                overtaken.push(turn);
                continue;
            } else if !is_picked {
                continue;
            }
            rule.acted += 1;
            let deed = match rule.action {
                Action::Drop | Action::Mtu(_) => {
                    copies = 0;
                    "dropped".into()
                }
                Action::Delay { least, jitter } => {
                    let added = least + jitter.mul_f64(rule.fraction(from));
                    delay += added;
                    format!("delayed by {:.3} s", added.as_secs_f64())
                }
                Action::Duplicate(more) => {
                    copies = MOST_COPIES.min(copies + usize::from(more));
                    "duplicated".into()
                }
                Action::Reorder(longest) => {
                    hold = hold.max(longest);
                    holders.push(rule.number);
                    "held back".into()
                }
                Action::Fault(..) | Action::Set(_) => {
                    let (bytes, caveat) = altered.unwrap_or_default();
                    caveat.into_iter().for_each(|text| warn(rule, text));
                    payload = bytes.into();
                    "altered".into()
                }
            };
            deeds.push((rule.number, deed));
        }
        let due = Instant::now() + delay;
        if (delay + hold).is_zero() || copies == 0 {
            self.pass(from, &payload, copies);
        } else if let Some(turn) =
            self.queue(due + hold, Waiting { from, payload: payload.to_vec(), copies })
        {
            self.held.extend(holders.into_iter().map(|rule| ((rule, from), (turn, due))));
        }
        for (turn, own_due) in overtaken {
            self.dequeue(turn).and_then(|waiting| self.queue(own_due.max(due + hold), waiting));
        }
        self.pass_due();
        if !deeds.is_empty() {
            let act = Act { deeds, time, flow, payload: payload.into_owned() };
            self.tally.untold += u64::from(self.reports.try_send(Report::Acted(act)).is_err());
        }
    }

    fn queue(&mut self, due: Instant, waiting: Waiting) -> Option<Turn> {
        let size = waiting.payload.len() + OVERHEAD;
        if self.waiting_bytes + size > limits::PROXY_BYTES.most {
            self.lose(limits::PROXY_BYTES.to_string());
            return None;
        }
        self.waiting_bytes += size;
        self.turns += 1;
        self.waiting.insert((due, self.turns), waiting);
        Some((due, self.turns))
    }

    fn dequeue(&mut self, turn: Turn) -> Option<Waiting> {
        self.waiting.remove(&turn).inspect(|it| self.waiting_bytes -= it.payload.len() + OVERHEAD)
    }

    fn lose(&mut self, why: String) {
        self.tally.lost += 1;
        if self.tally.lost == 1 {
            Self::warn(&self.reports, why);
        }
    }

    /// Sends what has waited long enough.
    pub fn pass_due(&mut self) {
        while let Some(&turn) = self.waiting.keys().next().filter(|it| it.0 <= Instant::now())
            && let Some(Waiting { from, payload, copies }) = self.dequeue(turn)
        {
            self.pass(from, &payload, copies);
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.waiting.keys().next().map(|it| it.0)
    }

    fn pass(&mut self, from: Side, payload: &[u8], copies: usize) {
        let flow = self.flow(from);
        for _ in 0..copies {
            match self.ends[from.other() as usize].1.send_to(payload, flow.dst) {
                Ok(_) => {
                    self.tally.passed += 1;
                    self.exchange.record(flow, payload);
                }
                Err(error) => self.lose(format!(
                    "cannot send {} bytes to {}: {error}",
                    payload.len(),
                    flow.dst
                )),
            }
        }
    }
}
