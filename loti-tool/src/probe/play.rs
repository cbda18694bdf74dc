//! Runs a script against the node.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Seek, SeekFrom};
use std::net::UdpSocket;
use std::process::{Command, Stdio};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use loti_core::craft::Keyring;
use loti_core::inspect::Inspected;
use loti_core::limits;
use loti_core::text::{Count, Escaped, Span};
use loti_core::verify::Verdict;
use loti_core::wire::{self, Kind, Message, NodeId, ReferenceBuf, Timestamp};

use super::Probe;
use super::cast::{Cast, Member, Owner};
use super::lack::Lack;
use super::script::{Line, Script, Step, place};
use crate::control::client::{self, USUAL_TIMEOUT};
use crate::control::{Fields, Refusal};
use crate::crafting::Faults;
use crate::pattern::is_gossip;
use crate::{environment, interrupt};

/// How long `expect-none` waits, without `--within`.
const QUIET: Duration = Duration::from_secs(1);
/// How many datagrams a failure shows.
const MOST_SHOWN: usize = 3;
/// How much of a failed shell command's output is shown.
const OUTPUT_TAIL: u64 = 400;

/// What a datagram shares with its resends: its type, its originator and its event.
type Topic = (Kind, NodeId, ReferenceBuf);

fn topic(datagram: &Inspected) -> Option<Topic> {
    let heading = datagram.loti()?.parsed.heading();
    Some((Kind::of(&datagram.packet.payload)?, heading.originator?, heading.event?.to_buf()))
}

/// A control request that is under way.
struct Asking<'a> {
    line: &'a Line,
    code: u8,
    reply: JoinHandle<Result<Fields>>,
}

struct Play<'a, 'b> {
    probe: &'a mut Probe<'b>,
    script: &'a Script,
    /// How many of the script's neighbors have started.
    started: usize,
    /// What this script has published, in place of an owner's usual event.
    published: BTreeMap<Owner, ReferenceBuf>,
    /// What has met an expectation since the last action, and which neighbor got it.
    met: Vec<(usize, Topic)>,
    /// `expect` takes nothing from before the last shell command, which may have restarted the node.
    fresh_since: Timestamp,
    /// The neighbors that have answered since the last action.
    have_answered: BTreeSet<usize>,
    /// By neighbor, the request that its last `expect` took.
    taken: BTreeMap<usize, Vec<u8>>,
    background: Vec<Asking<'a>>,
    expectations: usize,
}

impl Probe<'_> {
    /// Gives how many expectations have held. An error names the line that failed.
    pub fn play(&mut self, script: &Script) -> Result<String> {
        self.stage.catch_up();
        for (_, life) in self.stage.lives() {
            (life.inbox, life.has_overflowed, life.last_request, life.answers) = Default::default();
        }
        self.stage.keeps_mail = true;
        let (published, met, fresh_since, have_answered, taken, background) = Default::default();
        let mut play = Play {
            probe: self,
            script,
            started: 0,
            published,
            met,
            fresh_since,
            have_answered,
            taken,
            background,
            expectations: 0,
        };
        let played = script.lines.iter().try_for_each(|line| {
            ensure!(!interrupt::asked(), "interrupted");
            match line.step {
                Step::Wait => play.wait(),
                _ => play.step(line).with_context(|| place(line.number, &line.text)),
            }
        });
        let (played, held) = (played.and_then(|()| play.wait()), play.expectations);
        self.stage.keeps_mail = false;
        played.map(|()| format!("{} held", Count(held, "expectation")))
    }
}

impl<'a> Play<'a, '_> {
    fn cast(&self) -> Cast {
        let stage = &self.probe.stage;
        let member = |(name, actor): (&String, &super::actor::Actor)| Member {
            name: name.clone(),
            identity: actor
                .life
                .as_ref()
                .map_or(&actor.identity, |it| it.host.node.identity())
                .clone(),
            address: actor.address,
        };
        let members = self
            .script
            .neighbors
            .iter()
            .zip(&stage.actors)
            .take(self.started)
            .map(member)
            .collect();
        Cast {
            node: (self.probe.node.unwrap_or(0.into()), stage.target),
            members,
            proof: self.probe.proofs.last().cloned(),
        }
    }

    fn event(&mut self, owner: Owner) -> Result<ReferenceBuf> {
        match self.published.get(&owner) {
            Some(event) => Ok(event.clone()),
            None => self.probe.event_of(owner),
        }
    }

    /// A resend of what has met an expectation is no reaction to the action that follows.
    fn begin_action(&mut self) {
        self.probe.stage.catch_up();
        let met = std::mem::take(&mut self.met);
        for (index, life) in self.probe.stage.lives() {
            life.inbox.retain(|it| topic(it).is_none_or(|it| !met.contains(&(index, it))));
            if self.have_answered.remove(&index) {
                life.last_request = None;
                self.taken.remove(&index);
            }
        }
    }

    fn step(&mut self, line: &'a Line) -> Result<()> {
        match &line.step {
            Step::Neighbor(index, role) => {
                if *index >= self.probe.stage.actors.len() {
                    bail!(Lack("this needs one more --from or --key, or else --control".into()));
                }
                self.started = self.started.max(index + 1);
                self.probe.link(*index, role.as_ref())
            }
            Step::Send(by, words) => {
                if words.iter().any(|it| it == "--replay") && self.probe.proofs.is_empty() {
                    bail!(Lack(
                        "no response has met an expectation, so there is none to replay".into()
                    ));
                }
                let (payload, from) = self.cast().datagram(*by, words, &mut |it| self.event(it))?;
                let socket = from.map(|it| {
                    UdpSocket::bind(it).with_context(|| format!("cannot send from {it}"))
                });
                self.begin_action();
                self.probe.stage.try_send(*by, socket.transpose()?.as_ref(), &payload)
            }
            Step::Publish(by, content) => {
                let event = self.probe.publish(*by, content.clone())?;
                self.published.insert(Owner::Neighbor(*by), event);
                Ok(())
            }
            Step::Answer(by, faults) => self.answer(*by, faults),
            Step::Expect { by, words, is_wanted } => self.expect(*by, words, *is_wanted),
            Step::Pause(length) => {
                self.probe.stage.pause(*length);
                Ok(())
            }
            Step::Control { words, code, in_background } => {
                let request = self.cast().control_line(words, &mut |it| self.event(it))?;
                let path = self.probe.guests.control.context("this needs --control")?.to_owned();
                let publishes = request.starts_with("publish");
                if publishes {
                    self.probe.prepare_to_publish();
                }
                self.begin_action();
                let asking = Asking {
                    line,
                    code: *code,
                    reply: thread::spawn(move || client::call(&path, &request)),
                };
                if *in_background {
                    self.background.push(asking);
                } else if let Some(reply) =
                    self.reply(asking)?.filter(|_| publishes && self.started > 0)
                {
                    let event = self.probe.enclosed_on_node(&reply)?;
                    self.published.insert(Owner::Node, event);
                }
                Ok(())
            }
            Step::Wait => self.wait(),
            Step::Shell(command) => self.shell(command),
        }
    }

    fn answer(&mut self, by: usize, faults: &Faults) -> Result<()> {
        let (patience, stage) = (self.probe.patience, &mut self.probe.stage);
        stage.catch_up();
        let request = match self.taken.get(&by) {
            Some(request) => Some(request.clone()),
            None => stage.until(patience, |stage| stage.life(by).ok()?.last_request.clone()),
        };
        let request =
            request.with_context(|| format!("no request came in {}", self.probe.waited()))?;
        self.have_answered.insert(by);
        let response = self.probe.response_to(by, &request)?;
        let life = self.probe.stage.life(by)?;
        let keys = Keyring(vec![life.host.node.identity().clone()]);
        let response = faults.plant(wire::parse(&response)?.to_buf(), &keys)?;
        for payload in life.host.misbehave(life.age(), response) {
            self.probe.stage.transmit(by, payload);
        }
        Ok(())
    }

    fn expect(&mut self, by: Option<usize>, words: &[String], is_wanted: bool) -> Result<()> {
        let (pattern, within) = self.cast().pattern(words, &mut |it| self.event(it))?;
        let within = within.unwrap_or(if is_wanted { self.probe.patience } else { QUIET });
        let (stage, allows_unsigned) = (&mut self.probe.stage, !self.probe.is_signed);
        let fresh_since = self.fresh_since;
        let is_meant = |index: usize| by.is_none_or(|by| by == index);
        let fits = |it: &Inspected| {
            if is_wanted {
                it.origin.time >= Some(fresh_since) && pattern.is_met_by(it, allows_unsigned)
            } else {
                pattern.forbids(it)
            }
        };
        stage.catch_up();
        stage.keeps_gossip = pattern.asks_for_gossip();
        let mut looked_at = vec![0; stage.actors.len()];
        let found = stage.until(within, |stage| {
            stage.lives().filter(|it| is_meant(it.0)).find_map(|(index, life)| {
                let first = std::mem::replace(&mut looked_at[index], life.inbox.len());
                let at = life.inbox[first..].iter().position(fits)?;
                Some((index, life.inbox.remove(first + at)))
            })
        });
        stage.keeps_gossip = false;
        let (mut others, mut has_overflowed) = (Vec::new(), false);
        for (index, life) in stage.lives() {
            if is_meant(index) {
                has_overflowed |= life.has_overflowed;
                others.extend(
                    life.inbox.iter().rev().take(MOST_SHOWN).rev().map(|it| pattern.describe(it)),
                );
            }
            life.inbox.retain(|it| !is_gossip(it));
        }
        let within = Span(within.as_nanos() as i64);
        match (found, is_wanted) {
            (Some((index, datagram)), true) => self.learn(index, &datagram),
            (Some((_, datagram)), false) => {
                bail!("expected no such datagram, and this came: {}", pattern.describe(&datagram))
            }
            (None, _) if has_overflowed => bail!(limits::INBOX),
            (None, false) => {}
            (None, true) if others.is_empty() => {
                bail!("expected such a datagram within {within}, and none came")
            }
            (None, true) => bail!(
                "expected such a datagram within {within}, and only this came: {}",
                others.join("; ")
            ),
        }
        self.expectations += 1;
        Ok(())
    }

    /// Later lines and checks build on what has met an expectation.
    fn learn(&mut self, by: usize, datagram: &Inspected) {
        let payload = &datagram.packet.payload;
        self.met.extend(topic(datagram).map(|it| (by, it)));
        let event = match wire::parse(payload).map(|it| it.message) {
            Ok(Message::Request(request)) => request.to_buf().event,
            Ok(Message::Response(response)) if datagram.verdict() <= Verdict::Unverified => {
                self.probe.proofs.push_mut(response.chain.to_buf()).event.name()
            }
            _ => return,
        };
        self.taken
            .extend((Kind::of(payload) == Some(Kind::Request)).then(|| (by, payload.to_vec())));
        if !self.probe.acted_on.contains(&event) {
            self.probe.acted_on.push(event);
        }
    }

    /// The node's reply, unless that is the refusal that was expected.
    fn reply(&mut self, Asking { code, reply, .. }: Asking) -> Result<Option<Fields>> {
        self.probe
            .stage
            .until(2 * USUAL_TIMEOUT, |_| reply.is_finished().then_some(()))
            .context("no reply came")?;
        let reply = reply.join().map_err(|_| anyhow!("no reply came"))?;
        let reply = match reply.map_err(anyhow::Error::downcast::<Refusal>) {
            Ok(fields) if code == 0 => Some(fields),
            Ok(_) => bail!("expected code {code}, and the node accepted the request"),
            Err(Ok(refusal)) if refusal.code == code => None,
            Err(Ok(Refusal { code: found, message })) => {
                bail!(
                    "expected code {code}, and {found} came: {}",
                    message.replace(char::is_control, " ")
                )
            }
            Err(Err(error)) => return Err(error),
        };
        self.expectations += 1;
        Ok(reply)
    }

    fn wait(&mut self) -> Result<()> {
        std::mem::take(&mut self.background).into_iter().try_for_each(|asking| {
            let line = asking.line;
            self.reply(asking).map(drop).with_context(|| place(line.number, &line.text))
        })
    }

    fn shell(&mut self, command: &str) -> Result<()> {
        self.begin_action();
        self.fresh_since = environment::now();
        // A file, since a daemon that the command starts would hold a pipe open for good.
        let mut output = tempfile::tempfile()?;
        let mut shell = Command::new("sh");
        shell
            .args(["-c", command])
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output.try_clone()?);
        shell
            .env("LOTI_PEERS", self.probe.peer_flags())
            .envs(self.probe.guests.control.map(|it| ("LOTI_CONTROL", it)));
        let mut child = shell.spawn().context("cannot run sh")?;
        let Some(status) = self.probe.stage.until(USUAL_TIMEOUT, |_| child.try_wait().transpose())
        else {
            child.kill().and_then(|()| child.wait())?;
            bail!("the command did not end in {} s", USUAL_TIMEOUT.as_secs());
        };
        self.probe.is_settled = false;
        let (status, mut tail) = (status?, Vec::new());
        if !status.success() {
            output.seek(SeekFrom::Start(output.metadata()?.len().saturating_sub(OUTPUT_TAIL)))?;
            output.take(OUTPUT_TAIL).read_to_end(&mut tail)?;
            bail!(
                "expected success, and the command ended with {status}. It printed \"{}\"",
                Escaped(String::from_utf8_lossy(&tail).trim())
            );
        }
        self.expectations += 1;
        Ok(())
    }
}
