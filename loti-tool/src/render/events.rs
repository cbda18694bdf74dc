//! The list of events.

use anyhow::Result;
use loti_core::dissect::bounds_phrase;
use loti_core::evidence::Listed;
use loti_core::inspect::Names;
use loti_core::json::{self, AsJson, BoundsJson};
use loti_core::text::{Content, Count, Hex};
use loti_core::verify::Finding;
use loti_core::wire::Record;
use serde::Serialize;

use super::packets;
use crate::output::{BOLD, DOUBTFUL, Out};
use crate::read::Pipeline;

#[derive(Serialize)]
struct Line<'a> {
    event: AsJson<Record<'a>>,
    signed: bool,
    bounds: Vec<BoundsJson>,
    findings: Vec<AsJson<&'a Finding>>,
}

pub fn write(
    listing: impl Iterator<Item = Listed>,
    as_json: bool,
    pipeline: &Pipeline,
    out: &mut Out,
) -> Result<()> {
    let mut events = 0_u64;
    let mut unbounded = 0;
    for listed in listing {
        events += 1;
        unbounded += u64::from(listed.bounds.is_empty());
        if as_json {
            let bounds =
                listed.bounds.iter().map(|&(it, is_proven)| BoundsJson(it, is_proven)).collect();
            let findings = listed.findings.iter().map(AsJson).collect();
            let line =
                Line { event: AsJson(listed.event()), signed: listed.is_signed, bounds, findings };
            json::line(&mut out.buffer, &line);
        } else {
            text(&listed, &pipeline.names, out);
            for finding in &listed.findings {
                out.line(format_args!("  {}", packets::finding(out.painter, finding)));
            }
        }
        if out.is_full() {
            out.flush()?;
        }
    }
    if !as_json {
        out.line(format_args!("{}, {unbounded} without bounds", Count(events, "event")));
    }
    out.flush()
}

fn text(listed: &Listed, names: &Names, out: &mut Out) {
    let paint = out.painter;
    let event = listed.event();
    out.line(format_args!(
        "{} by {} {}{}",
        paint.paint(BOLD, Hex(&event.hash.0[..8])),
        names.of(event.creator),
        Content::preview(event.content(), 64),
        paint.paint(DOUBTFUL, if listed.is_signed { "" } else { " (unsigned)" }),
    ));
    let Some((agreeing, (bounds, is_proven))) = listed.agreement() else {
        return out.line("  no clock is reached on both sides");
    };
    let verb = match (is_proven, listed.is_signed) {
        (true, _) => "proven",
        (_, true) => "placed",
        _ => "claimed",
    };
    let agreement = match listed.bounds.len() {
        1 => "no other clock bounds it".into(),
        all if all == agreeing => format!("{all} clocks agree"),
        all => format!("{agreeing} of {all} clocks agree"),
    };
    out.line(format_args!("  {}; {agreement}", bounds_phrase(bounds, verb, names)));
}
