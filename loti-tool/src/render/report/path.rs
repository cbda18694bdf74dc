//! The pictures of a certificate: the path of its records, and the interval on each clock.

use loti_core::text::{Brief, Count, Date, Span};
use loti_core::verify::{ChainReport, Check, RecordReport};
use loti_core::wire::{Label, Record};
use maud::{Markup, html};

use super::context::Context;
use super::parts::{Axis, left_out};
use super::standing::Subject;

const MOST_FLAWED: usize = 5;
const MOST_INTERVALS: usize = 12;
const DEEPEST: usize = 6;

fn flaw(checks: &RecordReport) -> Option<(&'static str, &'static str)> {
    match (checks.hash, checks.link, checks.signature) {
        (Check::Fails, ..) => Some(("error", "it was altered")),
        (_, Check::Fails, _) => Some(("error", "it does not follow the record before")),
        (.., Check::Fails) => Some(("error", "its signature fails")),
        (.., Check::Unknown) => Some(("warning", "its signature could not be checked")),
        _ => {
            checks.is_doubtful().then_some(("warning", "it may have been meant as another record"))
        }
    }
}

/// Which records are drawn: those at the ends, around an event, and the first with a flaw.
fn chosen(records: &[(Label, Record)], report: &ChainReport) -> Vec<usize> {
    let count = records.len();
    let events = (0..count).filter(|at| records[*at].1.tick().is_none()).take(2);
    let flawed = (0..report.records.len()).filter(|at| flaw(&report.records[*at]).is_some());
    let mut chosen: Vec<_> = events.flat_map(|at| at.saturating_sub(1)..at + 2).collect();
    chosen.extend(
        flawed
            .take(MOST_FLAWED)
            .chain(0..if count <= 9 { count } else { 2 })
            .chain(count.saturating_sub(2)..count),
    );
    chosen.retain(|at| *at < count);
    chosen.sort_unstable();
    chosen.dedup();
    chosen
}

/// Each further node's records stand further to the right.
pub fn records(
    records: &[(Label, Record)],
    report: &ChainReport,
    is_path: bool,
    context: &Context,
) -> Markup {
    let chosen = chosen(records, report);
    let mut lanes = Vec::new();
    let mut lane = |node| {
        lanes.extend((!lanes.contains(&node)).then_some(node));
        lanes.iter().position(|known| *known == node).unwrap_or(0).min(DEEPEST)
    };
    html! {
        ol.records.path[is_path] aria-label="The records of a proof" {
            @for (place, &at) in chosen.iter().enumerate() {
                @let skipped = at - place.checked_sub(1).map_or(0, |before| chosen[before] + 1);
                @if skipped > 0 { li.skipped { (Count(skipped, "more record")) ", checked but not drawn" } }
                @let record = &records[at].1;
                @let flaw = report.records.get(at).and_then(flaw);
                li class=(flaw.map_or(if record.tick().is_some() { "quiet" } else { "request" }, |it| it.0)) style={ "--lane:" (lane(record.creator)) } {
                    @if let Some(tick) = record.tick() { "Clock at " (Date::millis(tick.timestamp)) } @else { b { "The event" } }
                    @if let Some((_, flaw)) = flaw { ": " b { (flaw) } }
                    br;
                    span.advice { (Brief(record.hash.0)) " by " } (context.directory.node(record.creator))
                }
            }
        }
    }
}

pub fn intervals(subjects: &[Subject], not_searched: usize, context: &Context) -> Markup {
    let mut rows = Vec::new();
    for (subject, letter) in subjects.iter().zip(["A", "B"]) {
        let mut on_clocks = subject.on_clocks.clone();
        on_clocks.sort_by_key(|it| (Some(*it) != subject.bounds, -it.width()));
        rows.extend(
            on_clocks
                .into_iter()
                .take(MOST_INTERVALS)
                .map(|it| (it, letter, Some(it) == subject.bounds)),
        );
    }
    let all: usize = subjects.iter().map(|it| it.on_clocks.len()).sum();
    let Some(axis) = Axis::around(rows.iter().map(|(it, ..)| [it.lower, it.upper])) else {
        return html! {};
    };
    html! {
        h3 { "The interval on each clock" }
        @if rows.len() > subjects.len() { p.advice { "What is stated above is in bold. The rest is what the other clocks along the path say." } }
        figure {
            @for (bounds, letter, is_stated) in &rows {
                div.interval.stated[*is_stated] {
                    p {
                        @if subjects.len() > 1 { "Event " (letter) " on " }
                        (context.directory.node(bounds.clock)) ": the " (Span(bounds.width())) " after " (Date::millis(bounds.lower))
                    }
                    (axis.bar([bounds.lower, bounds.upper], if *is_stated { "" } else { "quiet" }, "The interval on a clock"))
                }
            }
            (axis.ends())
        }
        (left_out(all - rows.len() + not_searched, "clock", "events --json"))
    }
}
