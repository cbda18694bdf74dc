//! The checks that `probe` makes of a live node, and the scripts that it runs.

mod actor;
mod cast;
mod checks;
mod clocks;
mod fuzz;
mod guests;
pub mod junit;
mod lack;
mod play;
mod relaying;
mod script;
mod stage;

pub use checks::CHECKS;
pub use script::{Means, Script};
pub use stage::{Seat, Stage};

use std::net::SocketAddr;
use std::path::Path;
use std::time::{Duration, Instant};

use CheckResult::{Fail, Pass, Skip};
use anyhow::{Result, bail};
use loti_core::random::Random;
use loti_core::text::{Brief, Span};
use loti_core::wire::*;

use crate::control::Fields;
use crate::control::client;
use actor::Role;
use cast::Owner;
use guests::Guests;
use lack::Lack;
use stage::Heard;

const CONTENT: &str = "loti-tool probe";
/// The actor that asks, and the actor beyond the node.
const NEAR: usize = 0;
const FAR: usize = 1;
const RESEND: Duration = Duration::from_millis(200);
/// How long to wait for a reaction that must not come, once the reaction to a correct control datagram has come.
const GRACE: Duration = Duration::from_millis(200);

/// A check's outcome, with its evidence.
pub enum CheckResult {
    Pass(String),
    Fail(String),
    Skip(String),
    /// The protocol allows the behaviour, but it is unwise.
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

pub struct Probe<'a> {
    pub stage: Stage,
    guests: Guests<'a>,
    patience: Duration,
    /// An event of the node that the user has named, and the event that the probe has published on the node.
    given_event: Option<Digest>,
    node_event: Option<ReferenceBuf>,
    random: Random,
    node: Option<NodeId>,
    is_signed: bool,
    /// Whether the clocks have been linked long enough for a new event to get its lower bound.
    is_settled: bool,
    /// The events that the node has answered for, or passed on a request for.
    acted_on: Vec<ReferenceBuf>,
    /// The sound chains that the node has sent.
    proofs: Vec<ChainBuf>,
}

/// The originator of a request or a response, by which each of the probe's requests is told apart.
fn tag(heard: &Heard) -> Option<NodeId> {
    match heard.datagram.message {
        Message::Request(request) => Some(request.originator),
        Message::Response(response) => Some(response.originator),
        Message::Notification(_) => None,
    }
}

/// The flags that tell a node of these neighbors.
pub fn peer_flags(neighbors: impl Iterator<Item = (NodeId, SocketAddr)>) -> String {
    neighbors.map(|(id, address)| format!("--peer {id}:{address}")).collect::<Vec<_>>().join(" ")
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
            guests: Guests::new(control),
            patience,
            given_event: event,
            node_event: None,
            random,
            node: None,
            is_signed: true,
            is_settled: false,
            acted_on: Vec::new(),
            proofs: Vec::new(),
        }
    }

    fn waited(&self) -> Span {
        Span(self.patience.as_nanos() as i64)
    }

    pub fn peer_flags(&self) -> String {
        peer_flags(self.stage.actors.iter().map(|it| (it.identity.id, it.address)))
    }

    pub fn introduce_all(&mut self) -> Result<()> {
        self.stage.actors.iter().try_for_each(|actor| self.guests.introduce(actor))
    }

    /// Ends the neighbors, so that the next script starts as the first did.
    pub fn clear_stage(&mut self) {
        self.stage.actors.iter_mut().for_each(|actor| actor.life = None);
        (self.node_event, self.acted_on, self.proofs) = Default::default();
        // Neighbors that the node keeps are reported at the end.
        self.guests.dismiss();
    }

    /// Learns who the node is, from its next notification to this actor.
    fn meet(&mut self, actor: usize) -> Result<NodeId> {
        self.stage.catch_up();
        self.stage.last_gossip = None;
        let found =
            self.stage.until(self.patience, |stage| stage.last_gossip.filter(|it| it.1 == actor));
        let Some((node, _)) = found else {
            let advice = format!("has the node got {}?", self.peer_flags());
            let seen = self.stage.oddity.clone().unwrap_or(advice);
            bail!(Lack(format!("no notification came in {}; {seen}", self.waited())));
        };
        let status = self.guests.control.map(|path| client::call(path, "status")).transpose()?;
        let mode = status.as_ref().map(|status| client::value(status, "mode")).transpose()?;
        self.is_signed = mode.map_or(node.number().is_none(), |mode| mode == "signed");
        self.node = Some(node);
        Ok(node)
    }

    /// Starts a neighbor in its role, unless it runs, and waits until the node has linked its clock.
    /// Without a role it waits for a new link, as after a restart of the node.
    fn link(&mut self, actor: usize, role: Option<&Role>) -> Result<()> {
        let is_running = self.stage.actors[actor].life.is_some();
        if role.is_none() || !is_running {
            self.guests.introduce(&self.stage.actors[actor])?;
            let node = (self.meet(actor)?, self.stage.target);
            match role {
                Some(role) => self.stage.actors[actor].start(node, self.is_signed, role)?,
                None => self.stage.life(actor)?.host.add_neighbor(node.0, node.1)?,
            }
            self.is_settled = false;
        }
        let life = self.stage.life(actor)?;
        life.answers = role.map_or(life.answers, |role| role.answers);
        let wanted = Some(if role.is_some() { 0 } else { life.next_tick() });
        let is_linked = |stage: &mut Stage| {
            let life = stage.life(actor).ok()?;
            (life.echoed >= wanted || (role.is_some() && life.linked_at.is_some())).then_some(())
        };
        match self.stage.until(self.patience, is_linked) {
            Some(()) => Ok(()),
            None => bail!(Lack(format!(
                "no notification in {} had one of our clock events as its neighbor_hash",
                self.waited()
            ))),
        }
    }

    /// A lower bound may reach back one tick further for each hop.
    fn prepare_to_publish(&mut self) {
        if !std::mem::replace(&mut self.is_settled, true) {
            self.stage.await_rounds(1, self.patience);
        }
    }

    /// Publishes on a neighbor, and waits until the event can be proven to each other neighbor.
    fn publish(&mut self, actor: usize, content: Vec<u8>) -> Result<ReferenceBuf> {
        self.prepare_to_publish();
        let life = self.stage.life(actor)?;
        let event =
            ReferenceBuf { hash: life.publish(content)?.into(), creator: life.host.node.id() };
        self.stage.await_rounds(2, self.patience);
        Ok(event)
    }

    /// The event in the node's reply to `publish`, once it can be proven to each neighbor.
    fn enclosed_on_node(&mut self, reply: &Fields) -> Result<ReferenceBuf> {
        let hash: Digest = client::value(reply, "event")?.parse()?;
        self.stage.await_rounds(2, self.patience);
        Ok(ReferenceBuf { creator: self.node.unwrap_or(0.into()), hash: hash.into() })
    }

    /// The owner's usual event, which is published when it is first needed.
    fn event_of(&mut self, owner: Owner) -> Result<ReferenceBuf> {
        match (owner, self.given_event.zip(self.node), self.guests.control) {
            (Owner::Neighbor(actor), ..) => {
                let life = self.stage.life(actor)?;
                if let Some(hash) = life.event {
                    return Ok(ReferenceBuf { creator: life.host.node.id(), hash: hash.into() });
                }
                let event = self.publish(actor, CONTENT.into())?;
                self.stage.life(actor)?.event = event.hash.view().digest();
                Ok(event)
            }
            (Owner::Any, ..) if let Some(event) = self.acted_on.first() => Ok(event.clone()),
            _ if let Some(event) = &self.node_event => Ok(event.clone()),
            (_, Some((hash, creator)), _) => {
                self.stage.await_rounds(2, self.patience);
                Ok(self.node_event.insert(ReferenceBuf { creator, hash: hash.into() }).clone())
            }
            (.., Some(path)) => {
                self.prepare_to_publish();
                let event =
                    self.enclosed_on_node(&client::call(path, &format!("publish {CONTENT}"))?)?;
                Ok(self.node_event.insert(event).clone())
            }
            _ => bail!(Lack("there is no event to ask for; give --control or --event".into())),
        }
    }

    /// A neighbor's sound response. Its clock may need a moment to enclose a new event.
    fn response_to(&mut self, actor: usize, request: &[u8]) -> Result<Vec<u8>> {
        let (deadline, target) = (Instant::now() + self.patience, self.stage.target);
        loop {
            match self.stage.life(actor)?.respond(target, request) {
                Err(_) if Instant::now() < deadline && !crate::interrupt::asked() => {
                    self.stage.pause(RESEND)
                }
                outcome => return outcome,
            }
        }
    }

    fn gossip(&mut self) -> Result<CheckResult> {
        let node = (self.meet(NEAR)?, self.stage.target);
        for actor in &mut self.stage.actors {
            actor.start(node, self.is_signed, &Role::default())?;
        }
        let tick = self.stage.announcements.back().map(|it| format!(" {}", Brief(&it.hash.0)));
        Ok(Pass(format!("node {} announced{}", node.0, tick.unwrap_or(" a clock event".into()))))
    }

    fn echo(&mut self) -> CheckResult {
        match self.link(NEAR, Some(&Role::default())) {
            Ok(()) => Pass("a notification had our clock event as its neighbor_hash".into()),
            Err(error) => Fail(error.to_string()),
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

    /// Asks until `look` finds a reaction. Each try has its own tag, so that the node's cap on forwards
    /// does not drop it.
    fn ask<T>(
        &mut self,
        event: &ReferenceBuf,
        mut look: impl FnMut(&Heard) -> Option<T>,
    ) -> Option<T> {
        let deadline = Instant::now() + self.patience;
        let mut tags = Vec::new();
        std::iter::from_fn(|| (Instant::now() < deadline).then_some(())).find_map(|()| {
            let request = self.request(event);
            tags.push(Some(request.originator));
            self.stage.send(NEAR, &self.datagram(request).encode());
            self.stage
                .watch(RESEND, |heard| tags.contains(&tag(heard)).then(|| look(heard)).flatten())
        })
    }

    fn alive(&mut self) -> CheckResult {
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
