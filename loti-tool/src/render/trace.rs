//! Each query, hop by hop.

use std::collections::VecDeque;

use anyhow::Result;
use loti_core::inspect::{Inspected, Names, Origin, Recorder};
use loti_core::json::{self, BoundsJson, seconds};
use loti_core::text::{Brief, Count, Date, Span};
use loti_core::traffic::{Analysis, Discovery, Health, Hop, Incident, Outcome, Reply, Widening};
use loti_core::verify::Verdict;
use loti_core::wire::NodeId;
use serde_json::{Value, json};

use super::incidents::{self, IncidentJson};
use super::table::Columns;
use crate::output::{BAD, BOLD, DIM, DOUBTFUL, GOOD, Out, verdict_style};
use crate::read::Consumer;

pub const COLUMNS: Columns = Columns(&[
    "discovery",
    "frame",
    "time",
    "originator",
    "event.creator",
    "event.hash",
    "outcome",
    "latency",
    "hops",
    "stopped.node",
    "stopped.address",
    "stopped.cause",
    "incident.cause",
]);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TraceStyle {
    Text,
    Json,
    Csv,
}

pub struct Tracer<'a> {
    pub style: TraceStyle,
    pub wanted: Vec<Outcome>,
    pub names: &'a Names,
    /// Empty if there is just one input.
    pub inputs: Vec<String>,
    pub counts: [u64; Outcome::ALL.len()],
    pub is_live: bool,
    /// The queries from the first failed query on. They wait because only later queries show that
    /// failure's incident, and all that the incident has cost.
    pub waiting: VecDeque<Discovery>,
}

const MOST_WAITING: u32 = 8192;

/// "5 queries: 2 answered, 3 unanswered"
pub fn outcome_counts(counts: &[u64; Outcome::ALL.len()]) -> String {
    let each = Outcome::ALL.iter().zip(counts).filter(|(_, count)| **count > 0);
    let each: Vec<_> = each.map(|(outcome, count)| format!("{count} {}", outcome.name())).collect();
    format!(
        "{}{}{}",
        Count(counts.iter().sum::<u64>(), "query"),
        if each.is_empty() { "" } else { ": " },
        each.join(", ")
    )
}

/// A hop's two ends, by name where they are known and else by address.
pub fn ends(hop: &Hop, names: &Names) -> [String; 2] {
    let end = |node: Option<NodeId>, address: Option<_>| {
        let address =
            address.map_or("?".into(), |address: std::net::SocketAddr| address.to_string());
        node.map_or(address, |node| names.of(node).to_string())
    };
    [end(hop.from, hop.flow.map(|flow| flow.src)), end(hop.to, hop.flow.map(|flow| flow.dst))]
}

/// What one hop has added to the wait and to the bounds.
fn own_part(delay: Option<i64>, widening: Option<Widening>) -> String {
    let delay = delay.map(|it| format!("took {}", Span(it)));
    let widening = widening.map(|it| format!("added {} on chain {}", Span(it.by), it.chain));
    match delay.into_iter().chain(widening).collect::<Vec<_>>().join(" and ") {
        nothing if nothing.is_empty() => nothing,
        parts => format!("; this hop {parts}"),
    }
}

impl Consumer for Tracer<'_> {
    const LOTI_ONLY: bool = true;

    fn packet(&mut self, _: &Inspected, _: &mut Out) -> Result<()> {
        Ok(())
    }

    fn discovery(&mut self, discovery: &Discovery, _: &mut Out) {
        let outcome = discovery.ending.outcome;
        if self.wanted.is_empty() || self.wanted.contains(&outcome) {
            self.counts[outcome as usize] += 1;
            self.waiting.push_back(discovery.clone());
        }
    }

    fn flush(&mut self, recorder: &Recorder, out: &mut Out) -> Result<()> {
        if let Some(health) = recorder.analysis().and_then(Analysis::health) {
            self.write_waiting(health, if self.is_live { 0 } else { MOST_WAITING }, out)?;
        }
        Ok(())
    }
}

impl Tracer<'_> {
    /// A failed query waits until `most` other queries have ended.
    pub fn write_waiting(&mut self, health: &Health, most: u32, out: &mut Out) -> Result<()> {
        while let Some(next) = self.waiting.front() {
            let incident = health.incident_behind(next.number);
            if next.ending.stop.is_some() && health.discoveries_after(next.number) < most {
                break;
            } else if self.style != TraceStyle::Text {
                let mut line = self.as_json(next);
                line["incident"] = json!(incident.map(IncidentJson::from));
                if self.style == TraceStyle::Json {
                    json::line(&mut out.buffer, &line);
                } else {
                    let began = next.began();
                    (line["frame"], line["time"]) =
                        (began.frame.into(), began.time.map(|it| it.to_string()).into());
                    line["hops"] = next.hops.len().into();
                    COLUMNS.write(&line, out)?;
                }
            } else {
                self.write(next, incident, out);
            }
            self.waiting.pop_front();
        }
        Ok(())
    }

    fn write(&self, discovery: &Discovery, incident: Option<&Incident>, out: &mut Out) {
        let paint = out.painter;
        let names = self.names;
        let outcome = discovery.ending.outcome;
        let style = match outcome {
            Outcome::Answered => GOOD,
            Outcome::Pending | Outcome::Unknown => DOUBTFUL,
            _ => BAD,
        };
        out.line(format_args!(
            "{} {} seeks event {} by {}{}: {}{}",
            paint.paint(BOLD, format_args!("Discovery {}:", discovery.number)),
            names.of(discovery.originator),
            Brief(&discovery.event.0),
            names.of(discovery.creator),
            discovery
                .began()
                .time
                .map_or(String::new(), |time| format!(" at {}", Date::millis(time))),
            paint.paint(style, outcome.name()),
            discovery.latency().map_or(String::new(), |latency| format!(" in {}", Span(latency))),
        ));
        // Sorted by path, each branch of a flood follows the hop that it grew from.
        let mut hops: Vec<_> = discovery.hops.iter().collect();
        hops.sort_by_cached_key(|hop| [&hop.path[..], &[hop.to.unwrap_or_default()]].concat());
        let least = hops.iter().filter_map(|hop| hop.depth).min().unwrap_or(0);
        for hop in &hops {
            let ([from, to], Some(request)) = (ends(hop, names), hop.request) else { continue };
            let mut notes = String::new();
            notes.extend(
                (hop.resends > 0).then(|| format!(", sent {} more", Count(hop.resends, "time"))),
            );
            notes.extend(hop.icmp.as_deref().map(|(_, error)| {
                format!(", {}", paint.paint(BAD, format_args!("ICMP {}", error.what)))
            }));
            let indent = 2 * (hop.depth.unwrap_or(least) - least).min(32);
            out.line(format_args!(
                "{} {:indent$}{from} → {to} request{notes}",
                paint.paint(DIM, self.when(discovery, request)),
                ""
            ));
        }
        for hop in hops.iter().rev() {
            let ([from, to], Some(reply)) = (ends(hop, names), hop.reply) else { continue };
            let indent = 2 * (hop.depth.unwrap_or(least) - least).min(32);
            out.line(format_args!(
                "{} {:indent$}{from} ← {to} {} response{}{}{}",
                paint.paint(DIM, self.when(discovery, reply.origin)),
                "",
                paint.paint(verdict_style(reply.verdict), reply.verdict),
                reply.latency.map_or(String::new(), |latency| format!(" after {}", Span(latency))),
                reply.bounds.map_or(String::new(), |bounds| format!(
                    ", bounds {} wide on {}'s clock",
                    Span(bounds.width()),
                    names.of(bounds.clock)
                )),
                own_part(discovery.own_delay(hop), reply.widening),
            ));
        }
        if let Some(first) = discovery.first_invalid() {
            let heading = paint.paint(BAD, format!("First invalid from {}", ends(first, names)[1]));
            out.line(format_args!("  {heading}: that node spoiled the chain, unless the damage came from a hop that is out of view"));
        }
        if let Some(stop) = discovery.ending.stop {
            let address = stop.address.map_or("?".into(), |address| address.to_string());
            let place = stop.node.map_or(format!("Last seen going to {address}"), |node| {
                format!("Stopped at {} ({address})", names.of(node))
            });
            out.line(format_args!("  {}: {}", paint.paint(BAD, place), stop.cause.explain()));
        }
        if let Some(incident) = incident {
            let place = incidents::place(incident, names);
            let since = Date::millis(incident.since);
            out.line(format_args!(
                "  {}: {} at {place} since {since}",
                paint.paint(BAD, "Incident"),
                incident.cause
            ));
        }
        out.line("");
    }

    /// The frame, and the time since the query began in that same capture.
    fn when(&self, discovery: &Discovery, origin: Origin) -> String {
        let since = discovery.starts.iter().find_map(|start| origin.since(*start));
        let input =
            self.inputs.get(origin.input as usize).map_or(String::new(), |name| format!("{name} "));
        let frame = origin.frame.map_or(String::new(), |frame| format!("frame {frame}"));
        format!(
            "  {input}{frame:12} {:>10}",
            since.map_or(String::new(), |since| format!("+{}", Span(since)))
        )
    }

    fn as_json(&self, discovery: &Discovery) -> Value {
        let id = |node: Option<NodeId>| node.map(|node| node.to_string());
        let seen = |origin: Origin, mut rest: Value| {
            (rest["frame"], rest["time"]) =
                (origin.frame.into(), origin.time.map(|time| time.to_string()).into());
            if let Some(input) = self.inputs.get(origin.input as usize) {
                rest["input"] = input[..].into();
            }
            rest
        };
        let response = |reply: Reply| {
            let bounds =
                reply.bounds.map(|bounds| BoundsJson(bounds, reply.verdict == Verdict::Valid));
            seen(
                reply.origin,
                json!({"verdict": reply.verdict.name(), "latency": reply.latency.map(seconds), "bounds": bounds}),
            )
        };
        let hop = |hop: &Hop| {
            let widening = hop.reply.and_then(|it| it.widening);
            json!({
                "from": id(hop.from),
                "to": id(hop.to),
                "src": hop.flow.map(|flow| flow.src),
                "dst": hop.flow.map(|flow| flow.dst),
                "depth": hop.depth,
                "request": hop.request.map(|origin| seen(origin, json!({"resends": hop.resends}))),
                "response": hop.reply.map(response),
                "delay": discovery.own_delay(hop).map(seconds),
                "widened": widening.map(|it| seconds(it.by)),
                "chain": widening.map(|it| it.chain),
                "icmp": hop.icmp.as_deref().map(|&(origin, error)| seen(origin, json!({"error": error.what, "from": error.reporter}))),
            })
        };
        let stopped = discovery.ending.stop.map(|stop| {
            json!({"node": id(stop.node), "address": stop.address, "cause": stop.cause.name(), "message": stop.cause.explain()})
        });
        json!({
            "discovery": discovery.number,
            "originator": discovery.originator.to_string(),
            "event": {"creator": discovery.creator.to_string(), "hash": discovery.event.to_string()},
            "outcome": discovery.ending.outcome.name(),
            "latency": discovery.latency().map(seconds),
            "stopped": stopped,
            "hops": discovery.hops.iter().map(hop).collect::<Vec<_>>(),
        })
    }
}
