//! A discovery as a sequence diagram, and a proof as lanes of records.

use loti_core::internal::ids::Names;
use loti_core::internal::loti::analysis::Discovery;
use loti_core::internal::loti::dissect::bounds_phrase;
use loti_core::internal::text::{Brief, Content, Date, Span};
use loti_core::verify::Verdict;
use loti_core::wire::ChainBuf;
use maud::{Markup, html};

use super::drawing::{arrow, lane, picture};
use crate::render::trace::ends;

const MOST_ARROWS: usize = 80;
const ROW: f64 = 26.0;

pub fn sequence(discovery: &Discovery, names: &Names) -> Markup {
    const COLUMN: f64 = 130.0;
    let mut arrows = Vec::new();
    for hop in &discovery.hops {
        let [from, to] = ends(hop, names);
        if let Some(origin) = hop.request {
            let label = if hop.resends > 0 {
                format!("request ×{}", u64::from(hop.resends) + 1)
            } else {
                "request".into()
            };
            arrows.push((origin, [from.clone(), to.clone()], "request", label));
        }
        if let Some(reply) = hop.reply {
            let label = reply.bounds.map_or(reply.verdict.to_string(), |bounds| {
                format!("{} wide", Span(bounds.width()))
            });
            arrows.push((reply.origin, [to.clone(), from.clone()], reply.verdict.name(), label));
        }
        arrows.extend(
            hop.icmp.map(|(origin, error)| (origin, [to, from], "error", error.what.into())),
        );
    }
    arrows.sort_by_key(|(origin, ..)| (origin.time, origin.frame));
    let left_out = arrows.len().saturating_sub(MOST_ARROWS);
    let mut lanes = Vec::new();
    arrows.truncate(MOST_ARROWS);
    let x = |lane: usize| 150.0 + COLUMN * lane as f64;
    let placed: Vec<_> = arrows
        .iter()
        .map(|(_, ends, ..)| ends.clone().map(|end| x(lane(&mut lanes, end))))
        .collect();
    let height = 46.0 + ROW * arrows.len() as f64;
    let drawing = html! {
        @for (index, name) in lanes.iter().enumerate() {
            text.middle.strong x=(x(index)) y="14" { (name) }
            line.grid x1=(x(index)) x2=(x(index)) y1="22" y2=(height) {}
        }
        @for (row, ((origin, _, class, label), [from, to])) in arrows.iter().zip(placed).enumerate() {
            @let y = 50.0 + ROW * row as f64;
            @if let Some(since) = discovery.starts.iter().find_map(|start| origin.since(*start)) { text.faint x="0" y=(y + 4.0) { "+" (Span(since)) } }
            (arrow((from, y), (to, y), class))
            text.middle x=((from + to) / 2.0) y=(y - 6.0) { (label) }
        }
    };
    html! {
        (picture(x(lanes.len()) - COLUMN / 2.0 + 10.0, height, "Sequence diagram", drawing))
        @if left_out > 0 { p.advice { (left_out) " more messages are not drawn." } }
    }
}

pub fn proof(chain: &ChainBuf, signed: bool, names: &Names) -> Markup {
    const BOX: (f64, f64) = (96.0, 40.0);
    let mut lanes = Vec::new();
    let place = |(step, record): (usize, &loti_core::wire::RecordBuf)| {
        (
            90.0 + (BOX.0 + 22.0) * step as f64,
            8.0 + (BOX.1 + 16.0) * lane(&mut lanes, record.creator) as f64,
        )
    };
    let places: Vec<_> = chain.records().enumerate().map(place).collect();
    let width = 90.0 + (BOX.0 + 22.0) * places.len() as f64;
    let height = 8.0 + (BOX.1 + 16.0) * lanes.len() as f64;
    let drawing = html! {
        @for (index, node) in lanes.iter().enumerate() {
            @let y = 8.0 + (BOX.1 + 16.0) * index as f64 + BOX.1 / 2.0;
            line.grid x1="80" x2=(width) y1=(y) y2=(y) {}
            text.strong x="0" y=(y + 4.0) { (names.of(*node)) }
        }
        @for pair in places.windows(2) {
            (arrow((pair[1].0, pair[1].1 + BOX.1 / 2.0), (pair[0].0 + BOX.0, pair[0].1 + BOX.1 / 2.0), "request"))
        }
        @for (record, (x, y)) in chain.records().zip(&places) {
            @let time = record.tick().map(|tick| Date::millis(tick.timestamp).to_string());
            rect class=(if time.is_some() { "record" } else { "record event" }) x=(x) y=(y) width=(BOX.0) height=(BOX.1) rx="6" {
                title { (record.hash.view()) }
            }
            text.middle.strong x=(x + BOX.0 / 2.0) y=(y + 17.0) { (Brief(record.hash.view().0)) }
            text.middle x=(x + BOX.0 / 2.0) y=(y + 32.0) { (time.as_deref().map_or("the event", |time| time.split(' ').nth(1).unwrap_or(time))) }
        }
    };
    let verdict = if signed { Verdict::Valid } else { Verdict::Unverified };
    html! {
        p {
            "Event " (Brief(chain.event.hash.view().0)) ", " code { (Content::preview(chain.event.content(), 200)) } ", is "
            @if let Some(bounds) = chain.bounds() { (bounds_phrase(bounds, verdict, names)) } "."
        }
        p.advice { "Each lane is one node's clock. An arrow is a hash of the record that it points at, so that one existed first." }
        (picture(width, height, "The records of a proof", drawing))
    }
}
