//! Pictures with a time axis.

use loti_core::internal::ids::Names;
use loti_core::internal::text::{Brief, Date, Span};
use loti_core::wire::{Kind, Timestamp};
use maud::{Markup, html};

use super::drawing::picture;
use super::gather::{ProvenEvent, Traffic};

const WIDTH: f64 = 1000.0;

fn axis(left: f64, right: f64, y: f64, start: Timestamp, end: Timestamp) -> Markup {
    html! {
        line.grid x1=(left) x2=(right) y1=(y) y2=(y) {}
        text.faint x=(left) y=(y + 16.0) { (Date::millis(start)) }
        text.faint.end x=(right) y=(y + 16.0) { (Span(end.since(start))) " later" }
    }
}

pub fn traffic(traffic: &Traffic) -> Markup {
    const LEFT: f64 = 50.0;
    const BASE: f64 = 180.0;
    let Some(&first) = traffic.buckets.keys().next() else {
        return html! { p { "The input has no times." } };
    };
    let most = traffic.buckets.values().map(|counts| counts.iter().sum::<u64>()).max().unwrap_or(1);
    let step = (WIDTH - LEFT) / traffic.span() as f64;
    let unit = (BASE - 10.0) / most as f64;
    let start = Timestamp(first.saturating_mul(traffic.width));
    let drawing = html! {
        text.faint.end x=(LEFT - 6.0) y="14" { (most) }
        text.faint.end x=(LEFT - 6.0) y=(BASE) { "0" }
        @for (index, counts) in &traffic.buckets {
            @for kind in Kind::ALL.into_iter().filter(|kind| counts[*kind as usize] > 0) {
                @let top = BASE - unit * counts[..=kind as usize].iter().sum::<u64>() as f64;
                rect class={ "bar " (kind.name()) } x=(format!("{:.1}", LEFT + step * (index - first) as f64)) y=(format!("{top:.1}"))
                    width=(format!("{:.1}", step * 0.9)) height=(format!("{:.1}", unit * counts[kind as usize] as f64)) {}
            }
        }
        (axis(LEFT, WIDTH, BASE, start, start.plus(traffic.width.saturating_mul(traffic.span() as i64))))
    };
    html! {
        p.advice { "Datagrams in each " (Span(traffic.width)) ": " @for kind in Kind::ALL { span class={ "tag " (kind.name()) } { (kind.name()) } " " } }
        (picture(WIDTH, BASE + 22.0, "Traffic over time", drawing))
    }
}

pub fn bounds(mut events: Vec<&ProvenEvent>, names: &Names) -> Markup {
    const LEFT: f64 = 390.0;
    const RIGHT: f64 = WIDTH - 190.0;
    const ROW: f64 = 20.0;
    let ends = events
        .iter()
        .map(|event| event.claim.bounds.lower)
        .min()
        .zip(events.iter().map(|event| event.claim.bounds.upper).max());
    let Some((start, end)) = ends else { return html! { p { "No event is proven." } } };
    let x = |time: Timestamp| {
        (LEFT + (RIGHT - LEFT) * time.since(start) as f64 / end.since(start).max(1) as f64).round()
    };
    events.sort_by_key(|event| event.claim.bounds.lower);
    let height = ROW * events.len() as f64 + 6.0;
    let drawing = html! {
        @for (row, event) in events.iter().enumerate() {
            @let (y, bounds) = (ROW * row as f64, event.claim.bounds);
            svg width=(LEFT - 10.0) { text x="0" y=(y + 14.0) { (Brief(&event.claim.event.0)) " " (event.content) } }
            line.grid x1=(LEFT) x2=(RIGHT) y1=(y + 10.0) y2=(y + 10.0) {}
            rect class=(if event.claim.is_signed { "bar valid" } else { "bar unverified" }) x=(x(bounds.lower)) y=(y + 4.0)
                width=((x(bounds.upper) - x(bounds.lower)).max(3.0)) height="12" {
                title { (Date::exact(bounds.lower)) " to " (Date::exact(bounds.upper)) }
            }
            text.faint x=(RIGHT + 10.0) y=(y + 14.0) { (Span(bounds.width())) " on " (names.of(bounds.clock)) }
        }
        (axis(LEFT, RIGHT, height, start, end))
    };
    html! {
        p.advice { "The first " (events.len()) " events, each with the first bounds seen. Bars on different clocks prove no order." }
        (picture(WIDTH, height + 22.0, "The bounds of events", drawing))
    }
}
