//! Each query: why it ended as it did, and its datagrams.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use loti_core::text::{Brief, Date, Span};
use loti_core::traffic::{Discovery, Hop, Outcome};
use loti_core::verify::Verdict;
use maud::{Markup, html};

use super::context::Context;
use super::gather::DISCOVERIES_PER_OUTCOME;
use super::parts::{left_out, percent};

const MOST_MESSAGES: usize = 40;
/// More would not fit a phone.
const MOST_LANES: usize = 14;

pub fn write(context: &Context) -> Markup {
    let all = context.all;
    let findings = all.findings.by_code.values().flat_map(|(_, first)| first);
    let linked: BTreeSet<_> = findings.filter_map(|(place, _)| place.discovery).collect();
    let mut counts = [0; Outcome::ALL.len()];
    let is_shown = |discovery: &&Discovery| {
        let count = &mut counts[discovery.ending.outcome as usize];
        *count += 1;
        *count <= DISCOVERIES_PER_OUTCOME || linked.contains(&discovery.number)
    };
    let mut shown: Vec<_> = all.findings.discoveries.values().filter(is_shown).collect();
    shown.sort_by_key(|discovery| Reverse(discovery.ending.outcome));
    let total: u64 = all.statistics.outcomes.iter().sum();
    let drawn: BTreeSet<_> = shown.iter().map(|it| it.number).collect();
    let others: Vec<_> =
        all.findings.failed.iter().filter(|it| !drawn.contains(&it.number)).collect();
    html! {
        p.advice {
            "A query is one node's attempt to get the proof of an event. Each has a number, under the protocol's name for it: discovery. "
            @if total == 0 { "There is none." } @else { "These are the first of each outcome, and those that a finding names." }
        }
        @for discovery in &shown { (tell(discovery, context)) }
        @if !others.is_empty() {
            h3 { "The other queries that failed" }
            ul.findings { @for it in &others { li {
                "Discovery " (it.number) @if let Some(time) = it.began.time { ", " (Date::millis(time)) } ": "
                (context.directory.node(it.asker)) " asked for event " (Brief(&it.event.0)) ". "
                @match it.ending.stop {
                    Some(stop) => { "The query got as far as " (context.directory.at(stop.node, stop.address)) ": " (stop.cause.explain()) "." },
                    None => "The only answer was unsound.",
                }
            } } }
        }
        (left_out(total as usize - shown.len() - others.len(), "query", "trace"))
    }
}

fn tell(discovery: &Discovery, context: &Context) -> Markup {
    let (directory, outcome) = (&context.directory, discovery.ending.outcome);
    let incident = context.health.incident_behind(discovery.number);
    let incident =
        incident.filter(|it| context.incidents.iter().any(|shown| shown.number == it.number));
    html! {
        div.discovery id={ "discovery-" (discovery.number) } {
            h3 { span class={ "tag " (outcome.name()) } { (outcome.name()) } " Discovery " (discovery.number) }
            p {
                @if let Some(time) = discovery.began().time { (Date::millis(time)) ": " }
                (directory.node(discovery.originator)) " asked for event " (Brief(&discovery.event.0))
                " by " (directory.node(discovery.creator)) ". "
                @match (outcome, discovery.ending.stop) {
                    (_, Some(stop)) => {
                        @if stop.node.is_some() { "The query stopped at " } @else { "The query was last seen going to " }
                        (directory.at(stop.node, stop.address)) ": " (stop.cause.explain()) "."
                    },
                    (Outcome::Answered, _) => {
                        "The query was answered" @if let Some(latency) = discovery.latency() { " in " (Span(latency)) } "."
                    },
                    (Outcome::BadAnswer, _) => "The only answer was unsound.",
                    (Outcome::Pending, _) => "The capture ends before an answer was due.",
                    _ => "The capture shows too little of the query to tell how it ended.",
                }
                @if let Some(hop) = discovery.first_invalid() {
                    " The first invalid response came from " (ends(hop, context)[1]) "."
                }
                @if let Some(incident) = incident {
                    " The cause is the incident " a href={ "#incident-" (incident.number) } { (incident.cause.name()) }
                    " at " (directory.at(incident.node, incident.address)) "."
                }
            }
            (sequence(discovery, context))
        }
    }
}

fn ends(hop: &Hop, context: &Context) -> [Markup; 2] {
    [(hop.from, hop.flow.map(|it| it.src)), (hop.to, hop.flow.map(|it| it.dst))]
        .map(|(node, address)| context.directory.at(node, address))
}

fn sequence(discovery: &Discovery, context: &Context) -> Markup {
    let mut messages = Vec::new();
    for hop in &discovery.hops {
        let resent = if hop.resends > 0 {
            format!(" ×{}", u64::from(hop.resends) + 1)
        } else {
            String::new()
        };
        messages
            .extend(hop.request.map(|origin| (origin, hop, "request", format!("request{resent}"))));
        messages.extend(hop.reply.map(|reply| match reply.verdict {
            Verdict::Valid => (reply.origin, hop, "response", "response".into()),
            other => (reply.origin, hop, other.name(), format!("{other} response")),
        }));
        messages.extend(
            hop.icmp
                .as_deref()
                .map(|&(origin, error)| (origin, hop, "error", format!("ICMP {}", error.what))),
        );
    }
    messages.sort_by_key(|(origin, ..)| (origin.time, origin.frame));
    let (mut lanes, mut rows) = (Vec::<Markup>::new(), Vec::new());
    // However much is cut, the hop at which the query stopped keeps its two lanes and its rows.
    let last_hop = discovery.ending.stop.map(|stop| &discovery.hops[stop.hop]);
    let is_last = |hop: &Hop| last_hop.is_some_and(|last| std::ptr::eq(last, hop));
    let last_ends = last_hop.map_or(Vec::new(), |hop| ends(hop, context).into());
    for (origin, hop, tone, label) in &messages {
        if rows.len() >= MOST_MESSAGES && !is_last(hop) {
            continue;
        }
        let mut places = ends(hop, context).map(|end| {
            lanes.iter().position(|known| known.0 == end.0).or_else(|| {
                let is_owed =
                    |it: &&Markup| it.0 != end.0 && lanes.iter().all(|known| known.0 != it.0);
                (lanes.len() + last_ends.iter().filter(is_owed).count() < MOST_LANES)
                    .then(|| lanes.push(end))?;
                Some(lanes.len() - 1)
            })
        });
        places.rotate_left(usize::from(*tone != "request"));
        if let [Some(from), Some(to)] = places {
            rows.push((origin, [from, to], tone, label));
        }
    }
    let x = |lane: usize| percent(100.0 * (lane as f64 + 0.5) / lanes.len() as f64);
    html! {
        figure.sequence.many[lanes.len() > 2].crowded[lanes.len() > 6] role="img" aria-label="Sequence diagram" style={ "--lanes:" (lanes.len()) } {
            div.lanes { @for lane in &lanes { span { (lane) } } }
            @for (origin, [from, to], tone, label) in &rows {
                span {
                    @if let Some(since) = discovery.starts.iter().find_map(|start| origin.since(*start)) { span.advice { "+" (Span(since)) } " " }
                    (label)
                }
                div.row { svg class=(tone) {
                    line.arrow x1=(x(*from)) x2=(x(*to)) y1="50%" y2="50%" {}
                    svg x=(x(*to)) y="50%" { path.arrow d=(if from < to { "M0,0l-8,-3v6z" } else { "M0,0l8,-3v6z" }) {} }
                } }
            }
        }
        (left_out(messages.len() - rows.len(), "message", "trace"))
    }
}
