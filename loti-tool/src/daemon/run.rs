//! The daemon's loop.

use std::net::SocketAddr;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam_channel::bounded;
use loti_core::internal::flow::Flow;
use loti_core::internal::loti::node::{LEAST_STEP, Output};
use loti_core::internal::text::Span;
use loti_core::wire::Timestamp;

use super::control::{ABORTED, Call, Refusal, Server};
use super::recording::Recording;
use super::requests::Handled;
use super::{Daemon, log};
use crate::write::Target;
use crate::{environment, interrupt, output, udp};

/// How often the node looks for a signal.
const SLICE: Duration = Duration::from_millis(50);

/// Past this, datagrams wait in the kernel, which drops what it cannot hold.
const QUEUE: usize = 256;

/// Neighbors can cause warnings, so they come at most this often.
const WARNING_PAUSE: Duration = Duration::from_secs(1);

/// The host's clock, held against the monotonic one.
struct Watch {
    began: Instant,
    last: (Instant, Timestamp),
}

enum Incoming {
    Datagram(SocketAddr, Vec<u8>),
    Call(Call),
}

impl Daemon {
    /// Runs until `quit` or a signal. The capture is opened only once all else has started.
    pub fn run(mut self, control: Option<&Path>, capture: Option<Target>) -> Result<()> {
        interrupt::catch()?;
        let (sender, arrivals) = bounded(QUEUE);
        let calls = sender.clone();
        let deliver = move |call| drop(calls.send(Incoming::Call(call)));
        let server = control.map(|path| Server::start(path, deliver)).transpose()?;
        self.capture = capture.map(Recording::start).transpose()?;
        udp::receive_each(self.udp.socket(), move |from, payload| {
            sender.send(Incoming::Datagram(from, payload)).is_ok()
        })?;
        output::note(format_args!(
            "node 0x{} is listening on {}",
            self.node.id(),
            self.udp.address
        ));
        let mut watch = Watch { began: Instant::now(), last: (Instant::now(), environment::now()) };
        while !self.stopping && !interrupt::asked() {
            let now = self.read_clock(&mut watch);
            self.node.wake(now);
            while self.node.next_publication() <= now
                && let Some((reply, content)) = self.unpublished.pop_front()
            {
                let outcome = self.publish(now, content);
                self.replies.push((reply, outcome));
            }
            self.carry_out()?;
            self.watch_neighbors(now, &watch);
            let publication = (!self.unpublished.is_empty()).then(|| self.node.next_publication());
            let due = publication.into_iter().fold(self.node.next_wake(), Timestamp::min);
            let pause = Duration::from_nanos(due.since(environment::now()).max(0) as u64);
            // Taking all that has arrived lets one write to disk serve many.
            let first = arrivals.recv_timeout(pause.min(SLICE)).ok();
            for arrival in first.into_iter().chain(arrivals.try_iter().take(QUEUE)) {
                let now = self.read_clock(&mut watch);
                self.take(now, arrival);
            }
        }
        self.must_commit = true;
        self.carry_out()?;
        self.capture.take().into_iter().for_each(Recording::finish);
        log::note("the node has stopped");
        // The store and the port are free by the time that the socket file is gone.
        drop((self, arrivals));
        drop(server);
        Ok(())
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

    fn watch_neighbors(&mut self, now: Timestamp, watch: &Watch) {
        let silence = self.node.config().silence();
        if watch.began.elapsed().as_nanos() < silence as u128 {
            return;
        }
        for (id, address) in self.node.neighbors() {
            let cause = match self.node.hearing(id).filter(|(heard, _)| now.since(*heard) < silence)
            {
                None => Some(format!("nothing was heard from it in the last {}", Span(silence))),
                Some((_, hears_us)) => {
                    (!hears_us).then(|| "it does not hear this node; check its --peer".into())
                }
            };
            self.troubles.update(format_args!("the link with {id} at {address} is down"), cause);
        }
    }

    fn take(&mut self, now: Timestamp, arrival: Incoming) {
        match arrival {
            Incoming::Datagram(from, payload) => {
                self.record(from, &payload, false);
                self.node.receive(now, from, &payload);
            }
            Incoming::Call(Call { line, reply }) => match self.handle(now, &line) {
                Ok(Handled::Discover(question, range, telling)) => {
                    self.waiting.insert(self.node.ask(now, question, range), (reply, telling));
                }
                Ok(Handled::Publish(content)) => self.unpublished.push_back((reply, content)),
                Ok(Handled::Now(fields)) => self.replies.push((reply, Ok(fields))),
                Err(refusal) => self.replies.push((reply, Err(refusal))),
            },
        }
    }

    /// Writes first, so that nothing is announced or acknowledged that a crash could undo.
    fn carry_out(&mut self) -> Result<()> {
        let outputs: Vec<_> = std::iter::from_fn(|| self.node.poll()).collect();
        if let Some(store) = &mut self.store {
            for output in &outputs {
                self.must_commit |= matches!(output, Output::Store(_) | Output::StoreAnew);
                match output {
                    Output::Store(entry) | Output::StoreLater(entry) => store.mark(*entry),
                    Output::StoreAnew => store.mark_all(),
                    _ => {}
                }
            }
            if std::mem::take(&mut self.must_commit) {
                store.commit(&self.node)?;
            }
        }
        for output in outputs {
            match output {
                Output::Send(to, payload) => {
                    let error = self.udp.send(to, &payload).err();
                    if error.is_none() {
                        self.record(to, &payload, true);
                    }
                    self.troubles.update(format_args!("cannot send to {to}"), error);
                }
                Output::Note(text) => log::note(text),
                Output::Alarm(text) => log::warning(text),
                Output::Answered(query, outcome) => {
                    let Some((reply, telling)) = self.waiting.remove(&query) else { continue };
                    let aborted =
                        |why| Refusal::new(ABORTED, format_args!("discovery aborted: {why}"));
                    self.replies
                        .push((reply, outcome.map(|proof| telling.tell(&proof)).map_err(aborted)));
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

    fn record(&mut self, peer: SocketAddr, payload: &[u8], outgoing: bool) {
        let Some(capture) = &mut self.capture else { return };
        let flow = Flow { src: peer, dst: self.udp.address_toward(peer) };
        let flow = if outgoing { flow.reversed() } else { flow };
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
