//! The daemon's loop.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use loti_core::inspect::Flow;
use loti_core::node::{LEAST_STEP, Output, QueryError};
use loti_core::wire::Timestamp;

use super::control::{ABORTED, Answer, Call, NOT_FOUND, Refusal, Server};
use super::peers::NOWHERE;
use super::recording::Recording;
use super::requests::Handled;
use super::{Daemon, Incoming, QUEUE, log};
use crate::write::Target;
use crate::{environment, interrupt, output};

/// How often the node looks for a signal, and how long it works on arrivals before it looks at its clock.
const SLICE: Duration = Duration::from_millis(50);

/// Neighbors can cause warnings, so they come at most this often.
const WARNING_PAUSE: Duration = Duration::from_secs(1);

/// The host's clock, compared with the monotonic clock.
struct Watch {
    began: Instant,
    last: (Instant, Timestamp),
}

impl Daemon {
    /// Runs until `quit` or a signal. The capture is opened only once all else has started.
    pub fn run(mut self, control: Option<&Path>, capture: Option<Target>) -> Result<()> {
        interrupt::catch()?;
        let (calls, datagrams) = (self.inbox.clone(), self.inbox.clone());
        let deliver = move |call| _ = calls.send(Incoming::Call(call));
        let server = control.map(|path| Server::start(path, deliver)).transpose()?;
        self.capture = capture.map(Recording::start).transpose()?;
        super::socket::receive_each(self.udp.socket(), move |from, to, payload| {
            datagrams.send(Incoming::Datagram(from, to, payload))
        })?;
        let (id, address) = (self.node.id(), self.udp.address);
        log::plain(output::note, format!("node 0x{id} is listening on {address}"));
        let outcome = self.serve();
        if let Some(capture) = self.capture.take() {
            capture.finish();
        }
        log::note("the node has stopped");
        // Clients that still wait are told so, and the store is closed, before the socket file goes.
        self.arrivals.try_iter().for_each(drop);
        drop(self);
        drop(server);
        outcome
    }

    fn serve(&mut self) -> Result<()> {
        let mut watch = Watch { began: Instant::now(), last: (Instant::now(), environment::now()) };
        let arrivals = self.arrivals.clone();
        while !self.stopping && !interrupt::asked() {
            let now = self.read_clock(&mut watch);
            self.node.wake(now);
            while !self.is_restoring()
                && self.node.next_publication() <= now
                && let Some((reply, content)) = self.unpublished.pop_front()
            {
                let outcome = self.publish(now, content);
                self.replies.push((reply, Answer::Now(outcome)));
            }
            self.carry_out(now)?;
            self.look_up_peers(now);
            if watch.began.elapsed().as_nanos() >= self.node.config().silence() as u128 {
                self.watch_links(now);
            }
            let publication = (!self.unpublished.is_empty() && !self.is_restoring())
                .then(|| self.node.next_publication());
            let due = publication.into_iter().fold(self.node.next_wake(), Timestamp::min);
            let pause = Duration::from_nanos(due.since(environment::now()).max(0) as u64);
            // Taking all that has arrived lets one write to disk serve many.
            let first = arrivals.recv_timeout(pause.min(SLICE)).ok();
            let began = Instant::now();
            for arrival in first.into_iter().chain(arrivals.try_iter().take(QUEUE)) {
                let now = self.read_clock(&mut watch);
                self.take(now, arrival);
                if began.elapsed() > SLICE {
                    break;
                }
            }
        }
        self.must_commit = true;
        self.carry_out(environment::now())
    }

    fn read_clock(&mut self, watch: &mut Watch) -> Timestamp {
        let (instant, now) = (Instant::now(), environment::now());
        // A pause between the two readings would look like a step.
        if instant.elapsed() < SLICE {
            let (then, was) = std::mem::replace(&mut watch.last, (instant, now));
            let step = now.since(was).saturating_sub((instant - then).as_nanos() as i64);
            if step.saturating_abs() > LEAST_STEP {
                self.node.note_step(now, step);
            }
        }
        now
    }

    fn take(&mut self, now: Timestamp, arrival: Incoming) {
        match arrival {
            Incoming::Datagram(src, to, payload) => {
                self.record(&payload, |daemon| {
                    let port = daemon.udp.address.port();
                    Flow {
                        src,
                        dst: to
                            .map_or_else(|| daemon.udp.address_toward(src), |ip| (ip, port).into()),
                    }
                });
                self.note_arrival(now, src, to, &payload);
                self.node.receive(now, src, &payload);
            }
            Incoming::Call(Call { line, reply }) => match self.handle(now, &line) {
                Ok(Handled::Discover(question, range, clock, telling)) => {
                    self.waiting
                        .insert(self.node.ask_on(now, question, range, clock), (reply, telling));
                }
                Ok(Handled::Publish(content)) => self.unpublished.push_back((reply, content)),
                Ok(Handled::Answer(answer)) => self.replies.push((reply, answer)),
                Err(refusal) => self.replies.push((reply, Answer::Now(Err(refusal)))),
            },
            Incoming::Task(task) => task(self, now),
        }
    }

    /// Writes first, so that nothing is announced or acknowledged that a crash could undo.
    fn carry_out(&mut self, now: Timestamp) -> Result<()> {
        let outputs: Vec<_> = std::iter::from_fn(|| self.node.poll()).collect();
        if std::mem::take(&mut self.must_commit)
            || outputs.iter().any(|it| matches!(it, Output::Store))
        {
            self.store.commit(self.node.history_mut())?;
            self.free_discarded();
        }
        if let Some(fault) = self.node.history().take_fault() {
            self.warn(format!("the store is damaged: {fault}. Restore a backup"));
        }
        self.notes.drain(..).for_each(log::note);
        for output in outputs {
            match output {
                Output::Send(to, payload) if to != NOWHERE => self.send(now, to, &payload),
                Output::Note(text) => log::note(text),
                Output::Alarm(text) => log::warning(text),
                Output::Answered(query, outcome) => {
                    let Some((reply, telling)) = self.waiting.remove(&query) else { continue };
                    let aborted = |why| match why {
                        QueryError::BeforeLink(_) => Refusal::new(NOT_FOUND, why),
                        _ => Refusal::new(ABORTED, format_args!("query aborted: {why}")),
                    };
                    let outcome = outcome.map(|proof| telling.tell(&proof)).map_err(aborted);
                    self.replies.push((reply, Answer::Now(outcome)));
                }
                Output::Warning(text) => self.warn(text),
                Output::Ignored(from, why) if self.verbose => {
                    log::note(format_args!("ignored a datagram from {from}: {why}"))
                }
                _ => {}
            }
        }
        // A client that has left wants no reply.
        self.replies.drain(..).for_each(|(client, reply)| drop(client.send(reply)));
        Ok(())
    }

    fn send(&mut self, now: Timestamp, to: SocketAddr, payload: &[u8]) {
        // Datagrams for a host that is switched off wait in the socket's buffer, and must not fill it.
        let is_heard =
            || self.node.neighbors().any(|(id, at)| at == to && !self.is_silent(now, id));
        let outcome = match is_heard() || self.udp.has_room() {
            true => self.udp.send(to, payload),
            false => Err(io::Error::from(ErrorKind::WouldBlock)),
        };
        match outcome {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                return self
                    .warn(format!("dropped a datagram for {to}: the socket's buffer is full"));
            }
            Ok(()) => {
                self.record(payload, |daemon| Flow { src: daemon.udp.address_toward(to), dst: to })
            }
            Err(_) => {}
        }
        self.troubles.update(format_args!("cannot send to {to}"), outcome.err());
    }

    fn record(&mut self, payload: &[u8], flow: impl FnOnce(&Self) -> Flow) {
        let Some(capture) = &self.capture else { return };
        let flow = flow(self);
        let cause = capture
            .overflows_with(environment::now(), flow, payload)
            .then_some("its reader is too slow");
        self.troubles.update("datagrams are left out of the capture", cause);
    }

    fn warn(&mut self, text: String) {
        if self.verbose || self.last_warning.is_none_or(|then| then.elapsed() > WARNING_PAUSE) {
            self.last_warning = Some(Instant::now());
            log::warning(text);
        }
    }
}
