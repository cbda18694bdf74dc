//! What each request on the control socket does.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use loti_core::evidence::Prefix;
use loti_core::node::{CHAINS, GUARANTEED_CONTENT, Question};
use loti_core::text::{Count, Date, Escaped, Span};
use loti_core::wire::{NodeId, RecordBuf, ReferenceBuf, TimeRange, Timestamp, parse_hex};

use super::Daemon;
use super::control::{ABORTED, Answer, ControlReply, Fields, NOT_FOUND, Refusal, fields};
use super::links::route_text;
use super::peers::NOWHERE;
use super::telling::{Telling, id, printable};
use crate::write::Force;

/// A long list goes out in parts of this many fields.
const FIELDS_AT_ONCE: usize = 1024;

pub enum Handled {
    Answer(Answer),
    Publish(Vec<u8>),
    /// A query for a proof on that node's clock.
    Discover(Question, TimeRange, NodeId, Telling),
}

impl Daemon {
    pub(super) fn handle(&mut self, now: Timestamp, line: &[u8]) -> Result<Handled, Refusal> {
        let raw: Vec<_> =
            line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect();
        let words: Vec<_> = raw.iter().map(|word| String::from_utf8_lossy(word)).collect();
        let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
        let text = raw.get(1..).unwrap_or_default().join(&b' ');
        let rest =
            line.trim_ascii().get(raw.first().map_or(0, |verb| verb.len())..).unwrap_or_default();
        let path = Path::new(OsStr::from_bytes(rest.trim_ascii()));
        let node = &self.node;
        let history = self.node.history();
        let fields = match words[..] {
            ["prove", kind, ref rest @ ..] => return self.discover(kind, rest, node.id(), Telling::Proof),
            ["prove-on", clock, kind, ref rest @ ..] => {
                return self.discover(kind, rest, clock.parse().map_err(Refusal::usage)?, Telling::Proof);
            }
            ["bounds", ref rest @ ..] => return self.discover("bounds", rest, node.id(), Telling::Bounds),
            ["chain", ref rest @ ..] => return self.discover("chain", rest, node.id(), Telling::Chain),
            ["order", ref rest @ ..] => return self.discover("order", rest, node.id(), Telling::Order),
            ["status"] => fields! {
                "node": id(node.id()),
                "mode": node.identity().public_key().map_or("unsigned", |_| "signed"),
                "events": history.event_count(),
                "clockEvents": history.tick_count(),
                "peers": node.neighbors().len(),
                "clockStep": node.last_step().map_or("none".into(), |(time, by)| {
                    format!("{} {}, to {}", Span(by.saturating_abs()), if by < 0 { "back" } else { "ahead" }, Date::millis(time))
                }),
            },
            ["key"] => fields! {
                "node": id(node.id()),
                "publicKey": node.identity().public_key().map_or("(unsigned)".into(), |key| key.to_string()),
            },
            ["publish", _, ..] => return Ok(Handled::Publish(text)),
            ["publish-hex", hex] => return parse_hex(hex).map(Handled::Publish).map_err(Refusal::usage),
            ["events"] => {
                return Ok(self.list_events(Ok(Fields::new()), |it| fields! {"event": it.hash.view()}));
            }
            ["event", name] => {
                let event = self.local_event(name)?;
                fields! {
                    "event": event.hash.view(),
                    "creator": id(event.creator),
                    "content": printable(event.content()),
                    "size": event.content().len(),
                    "references": event.references.len(),
                }
            }
            ["event-find", _, ..] => {
                let none = Err(Refusal::new(NOT_FOUND, "no event has that text"));
                return Ok(self.list_events(none, move |event| match memchr::memmem::find(event.content(), &text) {
                    Some(_) => fields! {"event": event.hash.view(), "content": printable(event.content())},
                    None => Fields::new(),
                }));
            }
            ["peer-add", what] => return self.peer_add(what).map(Handled::Answer),
            [verb @ ("peer-rm" | "route-add" | "route-rm"), what] => self.change_link(verb, what)?,
            ["peer-ls"] => node
                .neighbors()
                .flat_map(|(peer, address)| {
                    let name = self.peers.get(&peer).filter(|_| address == NOWHERE);
                    let place = name.map_or(address.to_string(), |it| it.place.to_string());
                    fields! {
                        "peer": format!("{} {place}", id(peer)),
                        "lastHeard": node.last_heard(peer).map_or("never".into(), |time| time.to_string()),
                        "hearsUs": node.hears_us(now, peer).map_or("unknown", |it| if it { "yes" } else { "no" }),
                    }
                })
                .collect(),
            ["route-ls"] => node
                .routes()
                .flat_map(|(to, route)| fields! {"route": route_text(to, route)})
                .collect(),
            ["save"] => {
                self.must_commit = true;
                fields! {"store": self.store.name()}
            }
            ["db-stat"] => fields! {
                "store": self.store.name(),
                "events": history.event_count(),
                "clockEvents": history.tick_count(),
                "chains": CHAINS,
                "peers": node.neighbors().len(),
                "snapshotBytes": node.backup().size(),
                "retention": format!("every event with the clock events beside it, the coarsest chain, and the newest {} clock events of each other chain", node.config().keep),
                "diskBytes": self.store.path.as_ref().and_then(|path| path.metadata().ok()).map_or(0, |file| file.len()),
            },
            // Each tick prunes, so nothing is ever left to collect.
            ["db-gc"] => {
                fields! {"gc": "done", "chains": CHAINS, "clockEvents": history.tick_count()}
            }
            ["db-send"] => {
                self.must_commit = true;
                return Ok(Handled::Answer(self.send_backup()));
            }
            [verb @ ("db-backup" | "db-backup-force"), _, ..] => {
                self.must_commit = true;
                return Ok(Handled::Answer(self.save_backup(path, Force { force: verb != "db-backup" })));
            }
            [verb @ ("db-take" | "db-take-force")] => {
                return self.restore(None, verb != "db-take").map(Handled::Answer);
            }
            [verb @ ("db-restore" | "db-restore-force"), _, ..] => {
                return self.restore(Some(path), verb != "db-restore").map(Handled::Answer);
            }
            ["quit" | "exit"] => {
                self.stopping = true;
                fields! {"status": "stopping"}
            }
            _ => {
                let line = words.join(" ");
                let shown = Escaped(&line[..line.floor_char_boundary(60)]);
                return Err(Refusal::usage(format_args!(
                    "unknown command, or wrong arguments: {shown}. `loti-tool ctl --help` lists them"
                )));
            }
        };
        Ok(Handled::Answer(Answer::Now(Ok(fields))))
    }

    pub(super) fn publish(&mut self, now: Timestamp, content: Vec<u8>) -> ControlReply {
        let size = Count(content.len(), "byte");
        let event = self.node.publish(now, content).map_err(|why| Refusal::new(ABORTED, why))?;
        self.notes.push(format!("published event {event}, of {size}"));
        let mut reply = fields! {"event": event};
        if size.0 > GUARANTEED_CONTENT {
            reply.extend(fields! {"warning": format!("with more than {GUARANTEED_CONTENT} bytes, a proof may not reach distant nodes. Publish a hash too")});
        }
        Ok(reply)
    }

    /// The event that a word names: `last`, a hash or its first digits, or either of those after this node's id.
    fn local_event(&self, name: &str) -> Result<RecordBuf, Refusal> {
        let history = self.node.history();
        let missing =
            || history.take_fault().map_or(Refusal::new(NOT_FOUND, "no such event"), damaged);
        let digits = match name.split_once(':') {
            None if name == "last" => {
                let last = history.event_count().checked_sub(1);
                return last.and_then(|index| history.event_at(index)).ok_or_else(missing);
            }
            None => name,
            Some((creator, hash)) if creator.parse() == Ok(self.node.id()) => hash,
            Some(_) => return Err(missing()),
        };
        let prefix: Prefix = digits.parse().map_err(|_| missing())?;
        let mut found = history.events_from(&prefix);
        match (found.next(), found.next()) {
            (Some(_), Some(_)) => Err(Refusal::usage(
                "more than one event starts with those digits; give more digits",
            )),
            (only, _) => only.ok_or_else(missing),
        }
    }

    fn event_name(&self, name: &str) -> Result<ReferenceBuf, Refusal> {
        match name.split_once(':') {
            Some((creator, hash)) if creator.parse() != Ok(self.node.id()) => {
                let hash: loti_core::wire::Digest = hash.parse().map_err(Refusal::usage)?;
                Ok(ReferenceBuf {
                    creator: creator.parse().map_err(Refusal::usage)?,
                    hash: hash.into(),
                })
            }
            _ => self.local_event(name).map(|event| event.name()),
        }
    }

    fn discover(
        &self,
        kind: &str,
        words: &[&str],
        clock: NodeId,
        telling: Telling,
    ) -> Result<Handled, Refusal> {
        let (question, range) = match (kind, words) {
            ("bounds", [event, range @ ..]) => (Question::Bounds(self.event_name(event)?), range),
            ("chain", [event, range @ ..]) => (Question::Chain(self.event_name(event)?), range),
            ("order", [first, second, range @ ..]) => {
                (Question::Order(self.event_name(first)?, self.event_name(second)?), range)
            }
            _ => {
                return Err(Refusal::usage(
                    "expected bounds EVENT, chain EVENT or order EVENT EVENT, then perhaps LO HI",
                ));
            }
        };
        let range = match range {
            [] => TimeRange::ANY,
            [lo, hi] => TimeRange {
                lo: lo.parse().map_err(Refusal::usage)?,
                hi: hi.parse().map_err(Refusal::usage)?,
            },
            _ => return Err(Refusal::usage("a range is two timestamps")),
        };
        if range.lo > range.hi {
            Err(Refusal::usage("the range ends before it starts"))
        } else {
            Ok(Handled::Discover(question, range, clock, telling))
        }
    }

    /// Lists what `tell` says of each event, on the client's thread.
    fn list_events(
        &self,
        if_none: ControlReply,
        tell: impl Fn(RecordBuf) -> Fields + Send + 'static,
    ) -> Handled {
        let history = self.node.history().clone();
        Handled::Answer(Answer::later(move |client| {
            let mut fields = history.events(0..history.event_count()).flat_map(tell).peekable();
            let ending = if fields.peek().is_some() { Ok(Fields::new()) } else { if_none };
            while fields.peek().is_some() {
                let part = fields.by_ref().take(FIELDS_AT_ONCE).collect();
                client.send(&part).map_err(|error| Refusal::new(ABORTED, error))?;
            }
            history.take_fault().map_or(ending, |fault| Err(damaged(fault)))
        }))
    }
}

fn damaged(fault: String) -> Refusal {
    Refusal::new(ABORTED, format_args!("the store is damaged: {fault}"))
}
