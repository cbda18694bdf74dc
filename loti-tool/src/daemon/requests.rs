//! What each request on the control socket does.

use std::ffi::OsStr;
use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use loti_core::internal::hex::Prefix;
use loti_core::internal::limits;
use loti_core::internal::loti::node::{CHAINS, GUARANTEED_CONTENT, Question};
use loti_core::internal::text::{Count, Date, Escaped, Span};
use loti_core::wire::{RecordBuf, ReferenceBuf, TimeRange, Timestamp, parse_hex};

use super::control::{ABORTED, ControlReply, Fields, NOT_FOUND, Refusal, USAGE, fields};
use super::links::route_text;
use super::telling::{Telling, id, printable};
use super::{Daemon, log};
use crate::write::{Force, Precious, ensure_replaceable};
use crate::{draft, files, values};

const FORK_WARNING: &str = "the node had ticked since this backup, so its clock chains now fork. \
                            Whoever sees clock events from both histories can prove that";

pub enum Handled {
    Now(Fields),
    Publish(Vec<u8>),
    Discover(Question, TimeRange, Telling),
}

fn usage(text: impl Display) -> Refusal {
    Refusal::new(USAGE, text)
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
        Ok(Handled::Now(match words[..] {
            ["prove", kind, ref rest @ ..] => return self.discover(kind, rest, Telling::Proof),
            ["bounds", ref rest @ ..] => return self.discover("bounds", rest, Telling::Bounds),
            ["chain", ref rest @ ..] => return self.discover("chain", rest, Telling::Chain),
            ["order", ref rest @ ..] => return self.discover("order", rest, Telling::Order),
            ["status"] => fields! {
                "node": id(node.id()),
                "mode": node.identity().public_key().map_or("unsigned", |_| "signed"),
                "events": history.events().len(),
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
            ["publish-hex", hex] => return parse_hex(hex).map(Handled::Publish).map_err(usage),
            ["events"] => history
                .events()
                .iter()
                .flat_map(|event| fields! {"event": event.hash.view()})
                .collect(),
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
                let found = history
                    .events()
                    .iter()
                    .filter(|event| memchr::memmem::find(event.content(), &text).is_some());
                let told = |event: &RecordBuf| fields! {"event": event.hash.view(), "content": printable(event.content())};
                let found =
                    Some(found.flat_map(told).collect::<Fields>()).filter(|it| !it.is_empty());
                found.ok_or(Refusal::new(NOT_FOUND, "no event has that text"))?
            }
            [verb @ ("peer-add" | "peer-rm" | "route-add" | "route-rm"), what] => {
                self.change_link(verb, what)?
            }
            ["peer-ls"] => node
                .neighbors()
                .flat_map(|(peer, address)| {
                    let (heard, hears_us) = node.hearing(peer).unzip();
                    fields! {
                        "peer": format!("{} {address}", id(peer)),
                        "lastHeard": heard.map_or("never".into(), |time| time.to_string()),
                        "hearsUs": hears_us.map_or("unknown", |it| if it { "yes" } else { "no" }),
                    }
                })
                .collect(),
            ["route-ls"] => node
                .routes()
                .flat_map(|(to, route)| fields! {"route": route_text(to, route)})
                .collect(),
            ["save"] => {
                self.must_commit = true;
                fields! {"store": self.store_name()}
            }
            ["db-stat"] => fields! {
                "store": self.store_name(),
                "events": history.events().len(),
                "clockEvents": history.tick_count(),
                "chains": CHAINS,
                "peers": node.neighbors().len(),
                "snapshotBytes": node.snapshot().len(),
                "retention": format!("the newest {} clock events of each chain, and every event", node.config().keep),
                "diskBytes": self.store.as_ref().and_then(|store| store.path.metadata().ok()).map_or(0, |file| file.len()),
            },
            // Each tick prunes, so nothing is ever left to collect.
            ["db-gc"] => {
                fields! {"gc": "done", "chains": CHAINS, "clockEvents": history.tick_count()}
            }
            [verb @ ("db-backup" | "db-backup-force"), _, ..] => {
                self.back_up(path, Force { force: verb != "db-backup" })?
            }
            [verb @ ("db-restore" | "db-restore-force"), _, ..] => {
                self.restore(now, path, verb != "db-restore")?
            }
            ["quit" | "exit"] => {
                self.stopping = true;
                fields! {"status": "stopping"}
            }
            _ => {
                let line = words.join(" ");
                let shown = Escaped(&line[..line.floor_char_boundary(60)]);
                return Err(usage(format_args!(
                    "unknown command, or wrong arguments: {shown}. `loti-tool ctl --help` lists them"
                )));
            }
        }))
    }

    fn store_name(&self) -> String {
        self.store.as_ref().map_or("(in-memory)".into(), |store| store.path.display().to_string())
    }

    fn change_link(&mut self, verb: &str, what: &str) -> ControlReply {
        let was_there = match verb {
            "peer-add" => values::peer(what)
                .and_then(|(id, address)| self.add_peer(id, address))
                .map(|()| true),
            "route-add" => {
                values::route(what).map(|(to, route)| self.node.add_route(to, route)).map(|()| true)
            }
            _ => {
                let (first, rest) =
                    what.split_once(':').map_or((what, None), |(it, rest)| (it, Some(rest)));
                let first = first.parse().map_err(usage)?;
                Ok(match verb {
                    "peer-rm" => self.node.remove_neighbor(first),
                    _ => self
                        .node
                        .remove_routes(first, rest.map(str::parse).transpose().map_err(usage)?),
                })
            }
        };
        let kind = verb.split('-').next().unwrap_or(verb);
        if !was_there.map_err(usage)? {
            return Err(Refusal::new(NOT_FOUND, format_args!("no such {kind}")));
        }
        self.store_links();
        Ok(vec![(kind.into(), what.into())])
    }

    pub(super) fn publish(&mut self, now: Timestamp, content: Vec<u8>) -> ControlReply {
        let size = Count(content.len(), "byte");
        let event = self.node.publish(now, content).map_err(|why| Refusal::new(ABORTED, why))?;
        log::note(format_args!("published event {event}, of {size}"));
        let mut reply = fields! {"event": event};
        if size.0 > GUARANTEED_CONTENT {
            reply.extend(fields! {"warning": format!("with more than {GUARANTEED_CONTENT} bytes, a proof may not reach distant nodes. Publish a hash too")});
        }
        Ok(reply)
    }

    /// `last`, a hash or the start of one, or that behind this node's id.
    fn local_event(&self, name: &str) -> Result<&RecordBuf, Refusal> {
        let events = self.node.history().events();
        let missing = || Refusal::new(NOT_FOUND, "no such event");
        let digits = match name.split_once(':') {
            None if name == "last" => return events.last().ok_or_else(missing),
            None => name,
            Some((creator, hash)) if creator.parse() == Ok(self.node.id()) => hash,
            Some(_) => return Err(missing()),
        };
        let prefix: Prefix = digits.parse().map_err(|_| missing())?;
        let mut found = events.iter().filter(|event| prefix.starts(event.hash.view().0));
        match (found.next(), found.next()) {
            (Some(_), Some(_)) => Err(usage("more than one event starts so; give more digits")),
            (only, _) => only.ok_or_else(missing),
        }
    }

    fn event_name(&self, name: &str) -> Result<ReferenceBuf, Refusal> {
        match name.split_once(':') {
            Some((creator, hash)) if creator.parse() != Ok(self.node.id()) => {
                let hash: loti_core::wire::Digest = hash.parse().map_err(usage)?;
                Ok(ReferenceBuf { creator: creator.parse().map_err(usage)?, hash: hash.into() })
            }
            _ => self.local_event(name).map(RecordBuf::name),
        }
    }

    fn discover(&self, kind: &str, words: &[&str], telling: Telling) -> Result<Handled, Refusal> {
        let (question, range) = match (kind, words) {
            ("bounds", [event, range @ ..]) => (Question::Bounds(self.event_name(event)?), range),
            ("chain", [event, range @ ..]) => (Question::Chain(self.event_name(event)?), range),
            ("order", [first, second, range @ ..]) => {
                (Question::Order(self.event_name(first)?, self.event_name(second)?), range)
            }
            _ => {
                return Err(usage(
                    "expected bounds EVENT, chain EVENT or order EVENT EVENT, then perhaps LO HI",
                ));
            }
        };
        let range = match range {
            [] => TimeRange::ANY,
            [lo, hi] => {
                TimeRange { lo: lo.parse().map_err(usage)?, hi: hi.parse().map_err(usage)? }
            }
            _ => return Err(usage("a range is two timestamps")),
        };
        if range.lo > range.hi {
            Err(usage("the range ends before it starts"))
        } else {
            Ok(Handled::Discover(question, range, telling))
        }
    }

    fn counts(&self) -> Fields {
        fields! {"events": self.node.history().events().len(), "clockEvents": self.node.history().tick_count()}
    }

    fn back_up(&self, path: &Path, force: Force) -> ControlReply {
        if self.own_files.iter().any(|own| same_file::is_same_file(own, path).unwrap_or(false)) {
            return Err(usage("the node itself uses that file; name another"));
        }
        ensure_replaceable(path, force.or(&[Precious::Snapshot]))
            .and_then(|()| draft::replace_file(path, &self.node.snapshot(), draft::PRIVATE))
            .map_err(|error| Refusal::new(ABORTED, format_args!("{error:#}")))?;
        log::note(format_args!("saved a backup as {}", Escaped(&path.to_string_lossy())));
        Ok([fields! {"backup": path.display()}, self.counts()].concat())
    }

    pub fn restore(&mut self, now: Timestamp, path: &Path, force: bool) -> ControlReply {
        if !path.is_file() {
            return Err(Refusal::new(
                NOT_FOUND,
                format_args!("there is no file {}", path.display()),
            ));
        }
        let refused = |why: String| {
            Refusal::new(
                ABORTED,
                format_args!("cannot restore {}, and changed nothing: {why}", path.display()),
            )
        };
        let bytes = files::read_at_most(path, limits::SNAPSHOT_BYTES.most)
            .map_err(|error| refused(format!("{error:#}")))?;
        let forks =
            self.node.restore(now, &bytes, force).map_err(|why| refused(why.to_string()))?;
        self.store_links();
        let mut reply = [fields! {"restored": path.display()}, self.counts()].concat();
        if forks {
            log::warning(FORK_WARNING);
            reply.extend(fields! {"warning": FORK_WARNING});
        }
        Ok(reply)
    }
}
