//! What the page says first: what it covers, healthy or not, and each incident.

use loti_core::text::{Count, Date};
use loti_core::traffic::{Condition, Incident};
use loti_core::verify::{Severity, Verdict};
use maud::{Markup, html};

use super::context::Context;
use super::parts::{Axis, left_out, sentence};
use crate::render::stats;

const MOST_INCIDENTS: usize = 100;

/// All that keeps the page from being whole.
pub fn scope(&Context { all, pipeline, reading, .. }: &Context) -> Markup {
    html! {
        @if pipeline.selectors.any() {
            p.verdict.warning { "Filtered: this page shows " (all.shown()) " of " (Count(all.shown() + all.unselected, "datagram")) }
        } @else if all.shown() == 0 {
            p.verdict.warning { "Empty: the input has no LOTI" }
        }
        @if reading.trouble.is_some() { p.verdict.error { "Not whole: an input could not be read to its end" } }
        @for (count, unit, what) in [(reading.unread, "frame", "Not read"), (reading.unread_files, "file", "Not read"), (all.coverage.cut, "datagram", "Cut short by the capture")] {
            @if count > 0 { p.warning { (what) ": " (Count(count, unit)) "." } }
        }
        @for limit in reading.limits.iter().copied().chain(all.statistics.reached()) { p.warning { (sentence(limit)) } }
    }
}

pub fn verdict(context: &Context) -> Markup {
    let Context { all, incidents, .. } = context;
    let open = incidents.iter().filter(|it| it.until.is_none()).count();
    let errors = all.findings.by_code.iter().filter(|(code, _)| code.severity() == Severity::Error);
    let errors: u64 = errors.map(|(_, (count, _))| count).sum();
    let (tone, verdict) = match all.coverage.condition(open, context.reading) {
        Condition::Broken => {
            ("error", format!("Broken: {} open at the end", Count(open, "incident")))
        }
        _ if context.pipeline.selectors.any() => {
            ("warning", "Cannot tell: no incident is open in the part that was selected".into())
        }
        Condition::CannotTell(doubts) => ("warning", format!("Cannot tell: {}", doubts.join("; "))),
        Condition::Healthy if errors > 0 => (
            "warning",
            format!(
                "No incident is open at the end, but the traffic has {}",
                Count(errors, "error")
            ),
        ),
        Condition::Healthy => ("good", "Healthy: no incident is open at the end".into()),
    };
    html! { p class={ "verdict " (tone) } { (verdict) } }
}

pub fn overview(context: &Context) -> Markup {
    let all = context.all;
    let counts = Verdict::ALL.iter().zip(all.verdicts).filter(|(_, count)| *count > 0);
    let counts: Vec<_> = counts.map(|(verdict, count)| format!("{count} {verdict}")).collect();
    html! {
        p.advice {
            (sentence(context.reading.scope())) " "
            @for line in stats::overview(&all.statistics) { (line) ". " }
            "Each by its own bytes: " (counts.join(", ")) "."
        }
    }
}

/// The open incidents come first.
pub fn incidents(context: &Context) -> Markup {
    let mut incidents: Vec<_> = context.incidents.iter().collect();
    incidents.sort_by_key(|incident| incident.until.is_some());
    html! {
        @for incident in incidents.iter().take(MOST_INCIDENTS) { (tell(incident, context)) }
        (left_out(incidents.len().saturating_sub(MOST_INCIDENTS), "incident", "health"))
    }
}

pub fn tone(incident: &Incident) -> &'static str {
    if incident.until.is_none() { "error" } else { "warning" }
}

fn tell(incident: &Incident, context: &Context) -> Markup {
    html! {
        div class={ "incident " (tone(incident)) } id={ "incident-" (incident.number) } {
            p { span.tag { (incident.cause.name()) } " " (context.directory.at(incident.node, incident.address)) }
            p {
                "Since " b { (Date::millis(incident.since)) } ", "
                @match incident.until {
                    Some(until) => { "until " b { (Date::millis(until)) } },
                    None => "still open",
                }
                ". " (Count(incident.queries_lost, "query")) " lost. " (sentence(context.directory.shorten_ids(&incident.message())))
            }
            @if incident.until.is_none() { p { b { "What to do: " } (sentence(incident.fix())) } }
            @if let Some(span) = context.all.coverage.span {
                (Axis(span).bar([incident.since, incident.until.unwrap_or(span[1])], "", "When in the capture it lasted"))
                (Axis(span).ends())
            }
        }
    }
}
