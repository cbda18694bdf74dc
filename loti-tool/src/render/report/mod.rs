//! The HTML report. All text goes through maud, which escapes it; the page has no script.

mod charts;
mod conclusion;
mod diagrams;
mod drawing;
mod gather;
mod topology;

pub use gather::Gathered;

use std::cmp::Reverse;

use loti_core::internal::ids::Names;
use loti_core::internal::loti::analysis::{Discovery, Health, Trust};
use loti_core::internal::text::{Brief, Count, Date, Span};
use loti_core::verify::Verdict;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::stats::{self, Table};
use crate::read::{Input, Pipeline, Reading};

const MOST_ROWS: usize = 400;
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub fn page(
    all: &Gathered,
    pipeline: &Pipeline,
    reading: &Reading,
    trust: &Trust,
    health: &Health,
) -> Markup {
    let every_incident: Vec<_> = health.incidents().into_iter().collect();
    let incidents: Vec<_> =
        every_incident.iter().filter_map(|it| pipeline.selectors.pick_incident(it)).collect();
    let shown: u64 = all.verdicts.iter().sum();
    let has_traffic = shown > all.files;
    let (names, inputs): (_, Vec<_>) =
        (&pipeline.names, pipeline.inputs.iter().map(Input::label).collect());
    let title = format!(
        "LOTI report: {}",
        if inputs.len() > 3 { Count(inputs.len(), "input").to_string() } else { inputs.join(", ") }
    );
    let verdicts = Verdict::ALL.iter().zip(all.verdicts).filter(|(_, count)| *count > 0);
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { (title) }
                @if all.left_out > 0 {
                    p.verdict.warning { "Filtered: this page shows " (shown) " of " (Count(shown + all.left_out, "datagram")) }
                } @else if shown == 0 {
                    p.verdict.warning { "Empty: the input has no LOTI" }
                }
                @if has_traffic { (conclusion::write(all, &incidents, health, reading, names)) }
                p { @for (verdict, count) in verdicts { span class={ "tag " (verdict.name()) } { (count) " " (verdict.name()) } " " } }
                p { @for line in stats::overview(&all.statistics) { (line) br; } }
                @if reading.trouble.is_some() { p.error { "An input could not be read to its end, so this report is not whole." } }
                @if reading.unread > 0 { p.warning { (Count(reading.unread, "frame")) " could not be read, and may hold LOTI." } }
                h2 { "Findings" }
                (findings(all, &inputs))
                @if has_traffic {
                    h2 { "Topology" }
                    (topology::draw(&all.statistics, &incidents, names))
                    h2 { "Traffic over time" }
                    (charts::traffic(&all.traffic))
                    h2 { "Discoveries" }
                    (discoveries(all, names))
                }
                h2 { "A proof" }
                @match all.proof(trust, &every_incident) {
                    Some((claim, chain)) => (diagrams::proof(chain, claim.is_signed, names)),
                    None => p { "There is no proof to draw." },
                }
                h2 { "When the events happened" }
                (charts::bounds(all.events(trust, &every_incident), names))
                @for (title, rows) in stats::tables(&all.statistics, names) {
                    details open[rows.len() <= 16] { summary { h2 { (title) } } (table(&rows)) }
                }
            }
        }
    }
}

fn findings(all: &Gathered, inputs: &[String]) -> Markup {
    let mut codes: Vec<_> = all.findings.iter().collect();
    codes.sort_by_key(|(code, _)| Reverse(code.severity()));
    html! {
        @if codes.is_empty() { p { "None in what this page shows." } }
        @for (code, (count, first)) in codes {
            details open[*count <= 5] {
                summary { span class={ "tag " (code.severity().name()) } { (code.name()) } " " (count) " × " (code.meaning()) }
                p.advice { (code.advice().replace('`', "")) }
                ul {
                    @for (origin, flow, message) in first {
                        li {
                            @if inputs.len() > 1 { (inputs[origin.input as usize]) " " }
                            @if let Some(frame) = origin.frame { b { "frame " (frame) } ": " }
                            @if let Some(time) = origin.time { (Date::millis(time)) ": " }
                            @if let Some(flow) = flow { (flow.src) " → " (flow.dst) ": " }
                            (message)
                        }
                    }
                    @if *count > first.len() as u64 { li { "… and " (count - first.len() as u64) " more; loti-tool verify lists them all." } }
                }
            }
        }
    }
}

fn discoveries(all: &Gathered, names: &Names) -> Markup {
    let shown: Vec<&Discovery> = all.discoveries.values().rev().flatten().collect();
    let total: u64 = all.statistics.outcomes.iter().sum();
    html! {
        @if total == 0 { p { "None." } }
        @else if (shown.len() as u64) < total { p.advice { "The first of each outcome: " (shown.len()) " of " (total) ". loti-tool trace lists them all." } }
        @for (index, discovery) in shown.iter().enumerate() {
            details open[index < 5] {
                summary {
                    span class={ "tag " (discovery.ending.outcome.name()) } { (discovery.ending.outcome.name()) }
                    " Discovery " (discovery.number) ": " (names.of(discovery.originator)) " seeks event "
                    (Brief(&discovery.event.0)) " by " (names.of(discovery.creator))
                    @if let Some(latency) = discovery.latency() { ", in " (Span(latency)) }
                }
                @if let Some(finding) = discovery.finding() { p.warning { (finding.message) } }
                (diagrams::sequence(discovery, names))
            }
        }
    }
}

fn table(rows: &Table) -> Markup {
    html! {
        div.wide { table {
            tr { @for heading in &rows[0] { th { (heading) } } }
            @for row in rows[1..].iter().take(MOST_ROWS) { tr { @for cell in row { td { (cell) } } } }
        } }
        @if rows.len() > MOST_ROWS + 1 { p.advice { "The first " (MOST_ROWS) "; loti-tool stats lists them all." } }
    }
}
