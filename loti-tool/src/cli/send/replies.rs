//! The socket of `send`, the replies that come over it, and the replies that were expected.

use std::io::{self, ErrorKind};
use std::net::UdpSocket;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, anyhow};
use crossbeam_channel::Sender;
use loti_core::inspect::{Carrier, Checker, Flow, Inspected, Names, Origin, Packet, Protocol};
use loti_core::text::{Count, Escaped};

use crate::pattern::{Pattern, PatternArgs, is_gossip};
use crate::write::Exchange;
use crate::{environment, words};

/// One `--expect` or `--expect-none`.
pub struct Expectation {
    /// The expectation as it was typed.
    title: String,
    pattern: Pattern,
    is_wanted: bool,
    has_matched: bool,
    /// The first reply that matched, or else the last reply that could have matched.
    witness: Option<String>,
}

impl Expectation {
    pub fn new(text: &str, is_wanted: bool, names: &Names) -> Result<Self> {
        let title = format!("--expect{} '{}'", if is_wanted { "" } else { "-none" }, Escaped(text));
        let pattern = words::split(text)
            .and_then(|words| words::parse::<PatternArgs>(&words)?.resolve(names));
        let pattern = pattern.context(title.clone())?;
        Ok(Self { title, pattern, is_wanted, has_matched: false, witness: None })
    }

    fn judge(&mut self, reply: &Inspected) {
        if self.has_matched || (is_gossip(reply) && !self.pattern.asks_for_gossip()) {
            return;
        }
        // A node without a key has a number for its id.
        let sender = reply.loti().and_then(|it| it.parsed.heading().sender);
        let has_no_key = sender.is_some_and(|it| it.number().is_some());
        self.has_matched = if self.is_wanted {
            self.pattern.is_met_by(reply, has_no_key)
        } else {
            self.pattern.forbids(reply)
        };
        self.witness = Some(self.pattern.describe(reply));
    }

    pub fn failure(&self) -> Option<String> {
        (self.has_matched != self.is_wanted).then(|| match &self.witness {
            Some(reply) => format!("{} failed. What came: {reply}", self.title),
            None => format!("{} failed: no such reply came", self.title),
        })
    }
}

/// What the sender and the listener share.
pub struct State {
    /// The protocol of what was sent last, which is also the protocol of the replies.
    pub protocol: &'static Protocol,
    pub exchange: Exchange,
    pub expectations: Vec<Expectation>,
    pub replies: u64,
    pub unshown: u64,
    /// Why the listener has stopped.
    pub trouble: Option<anyhow::Error>,
    sent: u64,
    is_over: bool,
}

pub struct Replies {
    socket: UdpSocket,
    /// As the sent datagrams travel.
    pub flow: Flow,
    state: Mutex<State>,
}

impl Replies {
    pub fn new(
        socket: UdpSocket,
        flow: Flow,
        protocol: &'static Protocol,
        exchange: Exchange,
        expectations: Vec<Expectation>,
    ) -> Self {
        let state = State {
            protocol,
            exchange,
            expectations,
            replies: 0,
            unshown: 0,
            trouble: None,
            sent: 0,
            is_over: false,
        };
        Self { socket, flow, state: Mutex::new(state) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn sent(&self) -> u64 {
        self.state().sent
    }

    pub fn stop(&self) {
        self.state().is_over = true;
        // At worst the listener waits for one more timeout.
        let _ = self.socket.set_nonblocking(true);
    }

    /// Whether no later reply could change the status.
    pub fn are_decided(&self) -> bool {
        let all = &self.state().expectations;
        all.iter().any(|it| !it.is_wanted && it.has_matched)
            || (!all.is_empty() && all.iter().all(|it| it.has_matched))
    }

    pub fn send(&self, payload: &[u8]) -> Result<()> {
        // The lock keeps a reply from entering the capture before its request.
        let mut state = self.state();
        self.socket.send(payload).map_err(|error| self.explain(error, state.sent))?;
        state.sent += 1;
        state.exchange.record(self.flow, payload);
        Ok(())
    }

    /// Judges each reply as it comes, until [`Self::stop`], and then those that wait in the socket.
    pub fn listen(&self, checker: &Checker, shown: Option<Sender<Inspected>>) {
        /// So that a flood of replies cannot hold up the end for good.
        const MOST_OVERDUE: u32 = 4096;
        let (mut buffer, mut overdue) = (vec![0; 1 << 16], 0);
        while overdue < MOST_OVERDUE {
            let is_over = self.state().is_over;
            overdue += u32::from(is_over);
            match self.socket.recv(&mut buffer) {
                Ok(length) => self.take(&buffer[..length], checker, shown.as_ref()),
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)
                        && is_over =>
                {
                    return;
                }
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted
                    ) => {}
                Err(error) => return self.fail(self.explain(error, self.sent())),
            }
        }
    }

    pub fn fail(&self, error: anyhow::Error) {
        self.state().trouble.get_or_insert(error);
    }

    fn take(&self, payload: &[u8], checker: &Checker, shown: Option<&Sender<Inspected>>) {
        let (flow, time) = (self.flow.reversed(), Some(environment::now()));
        let mut state = self.state();
        state.exchange.record(flow, payload);
        state.replies += 1;
        let Some(shown) = shown else { return };
        let packet = Packet::new(Carrier::Udp(flow), payload.to_vec());
        let reply =
            checker.check_alone(Origin { time, ..Default::default() }, state.protocol, packet);
        state.expectations.iter_mut().for_each(|it| it.judge(&reply));
        // A slow reader of the output must not keep a reply from being judged.
        state.unshown += u64::from(shown.try_send(reply).is_err());
    }

    fn explain(&self, error: io::Error, sent: u64) -> anyhow::Error {
        let (to, sent) = (self.flow.dst, Count(sent, "datagram"));
        match error.kind() {
            ErrorKind::ConnectionRefused => {
                anyhow!("{to} refused the port after {sent}: nothing listens there")
            }
            _ => anyhow!(error).context(format!("cannot send to {to}, after {sent}")),
        }
    }
}
