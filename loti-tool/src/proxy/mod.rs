//! A proxy on the link between two nodes, and the threads that run it.

mod link;
mod rule;
mod side;

pub use link::{Act, Link, Report};

use std::io::{self, BufRead, Read};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use crossbeam_channel::Sender;
use loti_core::text::Escaped;
use serde_json::{Value, json};

use crate::udp;
use rule::Rule;
use side::Side;

const LONGEST_LINE: u64 = 1 << 18;

/// The link, and the signal that its next datagram is due sooner than was known.
#[derive(Clone)]
pub struct Proxy(Arc<(Mutex<Link>, Condvar)>);

impl Proxy {
    pub fn new(link: Link) -> Self {
        Self(Arc::new((Mutex::new(link), Condvar::new())))
    }

    pub fn link(&self) -> MutexGuard<'_, Link> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the rule's number.
    pub fn add(&self, text: &str) -> Result<u64> {
        // The traffic does not wait while a rule's keys are read.
        let (nodes, checker) = {
            let link = self.link();
            (link.ends.each_ref().map(|it| it.0.to_string()), link.checker.clone())
        };
        let rule = Rule::parse(text, nodes, &checker)?;
        self.link().add(rule)
    }

    /// Starts a thread for each direction, a thread for the datagrams that wait, and a thread for standard input.
    pub fn start(&self, replies: Sender<Report>) -> Result<()> {
        for side in [Side::A, Side::B] {
            let proxy = self.clone();
            udp::receive_each(&self.link().ends[side as usize].1, move |source, payload| {
                let mut link = proxy.link();
                let due = link.next_due();
                link.take(side, source, payload);
                if link.next_due() != due {
                    proxy.0.1.notify_one();
                }
                true
            })?;
        }
        let proxy = self.clone();
        thread::spawn(move || {
            let mut link = proxy.link();
            loop {
                link.pass_due();
                let pause =
                    link.next_due().map_or(Duration::from_secs(60), |due| due - Instant::now());
                link =
                    proxy.0.1.wait_timeout(link, pause).unwrap_or_else(PoisonError::into_inner).0;
            }
        });
        let proxy = self.clone();
        thread::spawn(move || proxy.obey_input(&replies));
        Ok(())
    }

    /// Each line gets one line in reply, once the change is in force.
    fn obey_input(&self, replies: &Sender<Report>) -> io::Result<()> {
        // Otherwise a proxy in a shell's background would be stopped as it reads the terminal.
        #[cfg(unix)]
        nix::sys::signal::SigSet::from(nix::sys::signal::Signal::SIGTTIN).thread_block()?;
        let (mut input, mut line) = (io::stdin().lock(), Vec::new());
        while input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? > 0 {
            let is_whole = (line.len() as u64) < LONGEST_LINE || line.ends_with(b"\n");
            if !is_whole {
                input.skip_until(b'\n')?;
            }
            let text = String::from_utf8_lossy(&line);
            let text = text.trim_start_matches('\u{feff}').trim();
            if !text.is_empty() && !text.starts_with('#') {
                let (text, json) = self.obey(text, is_whole).unwrap_or_else(|error| {
                    let cause = format!("{error:#}");
                    (format!("error: {}", Escaped(&cause)), json!({"error": cause}))
                });
                let _ = replies.send(Report::Reply(text, json));
            }
            line.clear();
        }
        Ok(())
    }

    fn obey(&self, line: &str, is_whole: bool) -> Result<(String, Value)> {
        ensure!(is_whole, "the line is longer than the limit of {LONGEST_LINE} bytes");
        let (verb, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let listed = |verb: &str, rules: &[Rule]| {
            let each = rules.iter().map(|it| format!("rule {}: {}", it.number, Escaped(&it.text)));
            let all = Some(each.collect::<Vec<_>>().join("; ")).filter(|it| !it.is_empty());
            let rules = rules
                .iter()
                .map(|it| json!({"rule": it.number, "text": it.text, "acted": it.acted}));
            (
                format!("{verb} {}", all.as_deref().unwrap_or("no rule")),
                json!({verb: rules.collect::<Vec<_>>()}),
            )
        };
        Ok(match (verb, rest.trim()) {
            ("list", "") => listed("has", &self.link().rules),
            ("clear", "") | ("remove", "all") => {
                let mut link = self.link();
                let numbers: Vec<_> = link.rules.iter().map(|it| it.number).collect();
                listed(
                    "removed",
                    &numbers.into_iter().map(|it| link.remove(it)).collect::<Result<Vec<_>>>()?,
                )
            }
            ("remove", number) => {
                let number =
                    number.parse().ok().context("expected `remove` and a rule's number")?;
                listed("removed", &[self.link().remove(number)?])
            }
            _ => {
                self.add(if verb == "add" { rest } else { line })?;
                let link = self.link();
                listed("added", &link.rules[link.rules.len() - 1..])
            }
        })
    }
}
