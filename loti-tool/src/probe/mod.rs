//! The checks that `probe` makes of a live node.

mod clocks;
mod fuzz;
mod ignoring;
mod relaying;
mod stage;

pub use stage::Stage;

use std::path::Path;
use std::time::{Duration, Instant};

use CheckResult::{Fail, Pass, Skip};
use anyhow::Result;
use loti_core::random::Random;
use loti_core::text::{Brief, Count, Span};
use loti_core::verify::{Cache, Keys, Verdict, Verifier};
use loti_core::wire::*;

use crate::daemon::client;
use stage::{Heard, TICK};

/// The actor that asks, and the one beyond the node.
const NEAR: usize = 0;
const FAR: usize = 1;
const RESEND: Duration = Duration::from_millis(200);
/// How long a reaction that must not come is waited for, once its sound twin's has.
const GRACE: Duration = Duration::from_millis(200);

/// A check's outcome, with its evidence.
pub enum CheckResult {
    Pass(String),
    Fail(String),
    Skip(String),
    /// The protocol allows it, but it is unwise.
    Warn(String),
}

impl CheckResult {
    pub fn evidence_mut(&mut self) -> &mut String {
        let (Pass(evidence) | Fail(evidence) | Skip(evidence) | Self::Warn(evidence)) = self;
        evidence
    }

    pub fn name_and_evidence(&self) -> (&'static str, &str) {
        match self {
            Pass(evidence) => ("pass", evidence),
            Fail(evidence) => ("fail", evidence),
            Skip(evidence) => ("skip", evidence),
            Self::Warn(evidence) => ("warn", evidence),
        }
    }
}

type CheckFn = fn(&mut Probe<'_>) -> Result<CheckResult>;

/// The ids are stable. Each check may use what those before it found.
pub const CHECKS: [(&str, CheckFn); 20] = [
    ("gossip", |probe| probe.gossip()),
    ("echo", |probe| Ok(probe.echo())),
    ("answer", |probe| probe.answer()),
    ("relay-request", |probe| Ok(probe.relay_request())),
    ("relay-response", |probe| Ok(probe.relay_response())),
    ("fragmented-response", |probe| Ok(probe.fragmented_response())),
    ("largest-response", |probe| Ok(probe.largest_response())),
    ("hop-limit", |probe| Ok(probe.hop_limit())),
    ("ignore-loop", |probe| Ok(probe.ignore_loop())),
    ("ignore-stranger", |probe| Ok(probe.ignore_stranger())),
    ("ignore-wrong-address", |probe| probe.ignore_wrong_address()),
    ("ignore-malformed", |probe| Ok(probe.ignore_malformed())),
    ("ignore-unasked", |probe| Ok(probe.ignore_unasked())),
    ("time-range", |probe| Ok(probe.time_range())),
    ("duplicates", |probe| Ok(probe.duplicates())),
    ("invalid-then-sound", |probe| Ok(probe.invalid_then_sound())),
    ("clock-chains", |probe| Ok(probe.clock_chains())),
    ("own-links", |probe| Ok(probe.own_links())),
    ("own-timestamps", |probe| Ok(probe.own_timestamps())),
    ("alive", |probe| Ok(probe.alive())),
];

pub struct Probe<'a> {
    pub stage: Stage,
    patience: Duration,
    control: Option<&'a Path>,
    event: Option<Digest>,
    random: Random,
    node: Option<NodeId>,
    /// Which actors the node has linked its clock with.
    linked: [bool; 2],
    /// An event of the node's that it has proven, and one of the far actor's that it has asked for.
    answered: Option<ReferenceBuf>,
    relayed: Option<ReferenceBuf>,
    /// The sound chains that it has sent, and the size of the last response.
    proofs: Vec<ChainBuf>,
    response_size: usize,
}

/// The originator of a request or a response, by which each of the probe's requests is told apart.
fn tag(heard: &Heard) -> Option<NodeId> {
    match heard.datagram.message {
        Message::Request(request) => Some(request.originator),
        Message::Response(response) => Some(response.originator),
        Message::Notification(_) => None,
    }
}

impl<'a> Probe<'a> {
    pub fn new(
        stage: Stage,
        patience: Duration,
        control: Option<&'a Path>,
        event: Option<Digest>,
        random: Random,
    ) -> Self {
        Self {
            stage,
            patience,
            control,
            event,
            random,
            node: None,
            linked: [false; 2],
            answered: None,
            relayed: None,
            proofs: Vec::new(),
            response_size: 0,
        }
    }

    fn waited(&self) -> Span {
        Span(self.patience.as_nanos() as i64)
    }

    fn gossip(&mut self) -> Result<CheckResult> {
        let first = self.stage.watch(self.patience, |heard| match heard.datagram.message {
            Message::Notification(tick) if heard.by == NEAR => {
                Some((heard.datagram.sender, tick.last_hash.digest()?))
            }
            _ => None,
        });
        let Some((node, hash)) = first else {
            let seen = self
                .stage
                .oddity
                .clone()
                .unwrap_or("has the node got the --peer flags above?".into());
            return Ok(Fail(format!("no notification came in {}; {seen}", self.waited())));
        };
        let status = self.control.map(|path| client::call(path, "status")).transpose()?;
        let mode = status.as_ref().map(|status| client::value(status, "mode")).transpose()?;
        self.stage.begin(node, mode.map_or(node.number().is_none(), |mode| mode == "signed"))?;
        self.node = Some(node);
        Ok(Pass(format!("node {node} announced {}", Brief(&hash.0))))
    }

    fn echo(&mut self) -> CheckResult {
        if self.node.is_none() {
            return Skip("the node does not gossip".into());
        }
        let linked = &mut self.linked;
        let actors = self.stage.actors.len();
        // A coarser chain may tick in the same moment as the finest, and so shows no further tick.
        let links = |heard: &Heard| {
            heard.echoes
                && matches!(heard.datagram.message, Message::Notification(it) if it.chain == 0)
        };
        self.stage.watch(self.patience, |heard| {
            linked[heard.by] |= links(heard);
            linked[..actors].iter().all(|linked| *linked).then_some(())
        });
        // A lower bound may reach back one tick further for each hop.
        self.stage.watch(self.patience, |heard| (links(heard) && heard.by == NEAR).then_some(()));
        // Our own clocks must link that tick too, however soon it came.
        self.stage.watch(2 * TICK, |_| None::<()>);
        match self.linked[NEAR] {
            true => Pass("a notification had our clock event as its neighbor_hash".into()),
            false => Fail(format!(
                "no notification in {} had one of our clock events as its neighbor_hash",
                self.waited()
            )),
        }
    }

    /// A sound request that has come from a new originator through the near actor.
    fn request(&mut self, event: &ReferenceBuf) -> RequestBuf {
        let originator = PublicKey(self.random.digest().0).fingerprint();
        let path = vec![originator, self.stage.actors[NEAR].identity.id];
        RequestBuf { originator, event: event.clone(), range: TimeRange::ANY, hop_limit: 0, path }
    }

    fn datagram(&self, request: RequestBuf) -> DatagramBuf {
        DatagramBuf::new(self.stage.actors[NEAR].identity.id, MessageBuf::Request(request))
    }

    /// Asks until `look` finds a reaction. Each try has its own tag, so that no forward cap bites.
    fn ask<T>(
        &mut self,
        event: &ReferenceBuf,
        hop_limit: u64,
        mut look: impl FnMut(&Heard) -> Option<T>,
    ) -> Option<T> {
        let deadline = Instant::now() + self.patience;
        let mut tags = Vec::new();
        std::iter::from_fn(|| (Instant::now() < deadline).then_some(())).find_map(|()| {
            let request = RequestBuf { hop_limit, ..self.request(event) };
            tags.push(Some(request.originator));
            self.stage.send(NEAR, &self.datagram(request).encode());
            self.stage
                .watch(RESEND, |heard| tags.contains(&tag(heard)).then(|| look(heard)).flatten())
        })
    }

    fn ask_for_proof(&mut self, event: &ReferenceBuf) -> CheckResult {
        let judged = self.ask(event, 0, |heard| match heard.datagram.message {
            Message::Response(response) if heard.by == NEAR => Some((
                judge(heard.payload, &response, event),
                response.chain.to_buf(),
                heard.payload.len(),
            )),
            _ => None,
        });
        let Some((result, chain, size)) = judged else {
            return Fail(format!(
                "no response for event {} came in {}",
                event.hash.view(),
                self.waited()
            ));
        };
        self.proofs.extend(matches!(result, Pass(_)).then_some(chain));
        self.response_size = size;
        result
    }

    fn answer(&mut self) -> Result<CheckResult> {
        let Some(creator) = self.node.filter(|_| self.linked[NEAR]) else {
            return Ok(Skip("the clocks are not linked".into()));
        };
        let hash = match (self.event, self.control) {
            (Some(hash), _) => hash,
            (None, Some(path)) => {
                client::value(&client::call(path, "publish loti-tool probe")?, "event")?.parse()?
            }
            (None, None) => {
                return Ok(Skip("there is no event to ask for; give --control or --event".into()));
            }
        };
        let event = ReferenceBuf { creator, hash: hash.into() };
        let outcome = self.ask_for_proof(&event);
        self.answered = matches!(outcome, Pass(_)).then_some(event);
        Ok(outcome)
    }

    fn relay_request(&mut self) -> CheckResult {
        let published = (self.linked == [true; 2])
            .then(|| self.stage.publish(FAR, "loti-tool probe"))
            .flatten();
        let (Some(hash), Some(node)) = (published, self.node) else {
            return Skip("this takes two neighbors that the node has linked with".into());
        };
        let near = self.stage.actors[NEAR].identity.id;
        let event = ReferenceBuf { creator: self.stage.actors[FAR].identity.id, hash: hash.into() };
        let forwarded = self.ask(&event, 0, |heard| match heard.datagram.message {
            Message::Request(request) if heard.by == FAR => Some(request.to_buf()),
            _ => None,
        });
        match forwarded {
            None => Fail(format!("no request reached the second neighbor in {}", self.waited())),
            Some(request)
                if request.path != [request.originator, near, node] || request.event != event =>
            {
                Fail(format!(
                    "expected the same event and the path with {node} added, found {:?}",
                    request.path
                ))
            }
            Some(_) => {
                self.relayed = Some(event);
                Pass(
                    "the request reached the second neighbor, with the node added to its path"
                        .into(),
                )
            }
        }
    }

    fn relay_response(&mut self) -> CheckResult {
        let Some(event) = self.relayed.clone() else {
            return Skip("no request was relayed".into());
        };
        self.ask_for_proof(&event)
    }

    fn alive(&mut self) -> CheckResult {
        if self.node.is_none() {
            return Skip("the node never gossiped".into());
        }
        // What was already on its way does not count.
        self.stage.watch(GRACE, |_| None::<()>);
        match self.stage.watch(self.patience, |heard| {
            (heard.datagram.kind() == Kind::Notification).then_some(())
        }) {
            Some(()) => Pass("the node still gossips".into()),
            None => Fail(format!("no notification came in {}", self.waited())),
        }
    }
}

fn judge(payload: &[u8], response: &Response, event: &ReferenceBuf) -> CheckResult {
    let report = Verifier::new(&Keys::default(), &Cache::default()).datagram(payload);
    let (found, path): (_, Vec<_>) = (response.chain.event.name(), response.path.iter().collect());
    let records = Count(response.chain.record_count(), "record");
    match report.findings.first() {
        Some(finding) if report.verdict != Verdict::Valid => Fail(format!(
            "the response is {}: {}: {}",
            report.verdict, finding.code, finding.message
        )),
        _ if found != event.view() => {
            Fail(format!("expected event {}, found {}", event.hash.view(), found.hash))
        }
        _ if path != [response.originator] => {
            Fail(format!("expected the path to hold just the originator, found {path:?}"))
        }
        _ if report.is_merely_unsigned() => Pass(format!("an unsigned chain of {records} holds")),
        _ => Pass(format!("a signed chain of {records} holds")),
    }
}
