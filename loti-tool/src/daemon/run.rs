//! The daemon's loop.

use std::net::SocketAddr;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam_channel::bounded;
use loti_core::internal::flow::Flow;
use loti_core::internal::loti::node::Output;
use loti_core::wire::Timestamp;

use super::Daemon;
use super::control::{ABORTED, Call, Refusal, Server};
use super::requests::Handled;
use crate::write::{CaptureWriter, Writer};
use crate::{environment, interrupt, output, udp};

/// How often the node looks for a signal.
const SLICE: Duration = Duration::from_millis(50);

/// Past this, datagrams wait in the kernel, which drops what it cannot hold.
const QUEUE: usize = 256;

/// Neighbors can cause warnings, so they come at most this often.
const WARNING_PAUSE: Duration = Duration::from_secs(1);

enum Incoming {
    Datagram(SocketAddr, Vec<u8>),
    Call(Call),
}

impl Daemon {
    /// Runs until `quit` or a signal. The capture is opened only once all else has started.
    pub fn run(
        mut self,
        control: Option<&Path>,
        open_capture: impl FnOnce() -> Result<Option<CaptureWriter<Writer>>>,
    ) -> Result<()> {
        interrupt::catch()?;
        let (sender, arrivals) = bounded(QUEUE);
        let calls = sender.clone();
        let deliver = move |call| drop(calls.send(Incoming::Call(call)));
        let server = control.map(|path| Server::start(path, deliver)).transpose()?;
        self.capture = open_capture()?;
        udp::receive_each(self.udp.socket(), move |from, payload| {
            sender.send(Incoming::Datagram(from, payload)).is_ok()
        })?;
        output::note(format_args!(
            "node 0x{} is listening on {}",
            self.node.id(),
            self.udp.address
        ));
        while !self.stopping && !interrupt::asked() {
            self.node.wake(environment::now());
            self.carry_out()?;
            let pause =
                Duration::from_nanos(self.node.next_wake().since(environment::now()).max(0) as u64);
            // Taking all that has arrived lets one write to disk serve many.
            let first = arrivals.recv_timeout(pause.min(SLICE)).ok();
            first
                .into_iter()
                .chain(arrivals.try_iter().take(QUEUE))
                .for_each(|arrival| self.take(environment::now(), arrival));
        }
        self.must_commit = true;
        self.carry_out()?;
        // The store and the port are free by the time that the socket file is gone.
        drop((self, arrivals));
        drop(server);
        Ok(())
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
                Output::Send(to, payload) => match self.udp.send(to, &payload) {
                    Ok(()) => self.record(to, &payload, true),
                    Err(error) => self.warn(format!("cannot send to {to}: {error}")),
                },
                Output::Answered(query, outcome) => {
                    let Some((reply, telling)) = self.waiting.remove(&query) else { continue };
                    let aborted =
                        |why| Refusal::new(ABORTED, format_args!("discovery aborted: {why}"));
                    self.replies
                        .push((reply, outcome.map(|proof| telling.tell(&proof)).map_err(aborted)));
                }
                Output::Warning(text) => self.warn(text),
                Output::Ignored(from, why) if self.verbose => {
                    output::note(format_args!("ignored a datagram from {from}: {why}"))
                }
                _ => {}
            }
        }
        if let Some(Err(error)) = self.capture.as_mut().map(CaptureWriter::flush) {
            self.stop_recording(&error);
        }
        // A client that has left wants no reply.
        self.replies.drain(..).for_each(|(client, reply)| drop(client.send(reply)));
        Ok(())
    }

    fn record(&mut self, peer: SocketAddr, payload: &[u8], outgoing: bool) {
        let Some(capture) = &mut self.capture else { return };
        let flow = Flow { src: peer, dst: self.udp.address_toward(peer) };
        if let Err(error) = capture.write(
            environment::now(),
            if outgoing { flow.reversed() } else { flow },
            payload,
            None,
        ) {
            self.stop_recording(&error);
        }
    }

    fn stop_recording(&mut self, error: &anyhow::Error) {
        output::warning(format_args!("the node goes on, but cannot record any more: {error:#}"));
        self.capture = None;
    }

    fn warn(&mut self, text: String) {
        if self.verbose || self.last_warning.is_none_or(|then| then.elapsed() > WARNING_PAUSE) {
            self.last_warning = Some(Instant::now());
            output::warning(text);
        }
    }
}
