//! What the sections share. A picture is as wide as the page, and its words stand outside it where
//! they can, so that they wrap.

use std::fmt::Display;

use loti_core::text::{Count, Date};
use loti_core::wire::Timestamp;
use maud::{Markup, html};

/// A stretch of time, drawn across the page.
#[derive(Clone, Copy)]
pub struct Axis(pub [Timestamp; 2]);

impl Axis {
    pub fn around(spans: impl Iterator<Item = [Timestamp; 2]>) -> Option<Self> {
        spans.reduce(|[a, b], [c, d]| [a.min(c), b.max(d)]).map(Self)
    }

    pub fn bar(self, span: [Timestamp; 2], tone: &str, label: &str) -> Markup {
        const THINNEST: f64 = 0.6;
        let [first, last] = self.0;
        let [from, to] = span.map(|time| {
            (100.0 * time.since(first) as f64 / last.since(first).max(1) as f64).clamp(0.0, 100.0)
        });
        html! {
            svg.timeline role="img" aria-label=(label) {
                rect.track width="100%" height="100%" {}
                rect class={ "bar " (tone) } x=(percent(from.min(100.0 - THINNEST))) width=(percent((to - from).max(THINNEST))) height="100%" {}
            }
        }
    }

    pub fn ends(self) -> Markup {
        html! { p.ends { @for end in self.0 { span { (Date::millis(end)) } } } }
    }
}

pub fn percent(number: f64) -> String {
    format!("{number:.2}%")
}

/// Counts what a cap leaves out, and names the command that lists it.
pub fn left_out(count: usize, what: &'static str, command: &str) -> Markup {
    html! { @if count > 0 { p.advice { "Left out: " (Count(count, what)) ". " code { "loti-tool " (command) } " lists them all." } } }
}

/// A message as a sentence, with what stands between backticks as code.
pub fn sentence(text: impl Display) -> Markup {
    let mut text = text.to_string();
    // A field's name keeps its spelling.
    if text.split(' ').next().is_some_and(|word| word.bytes().all(|it| it.is_ascii_alphabetic())) {
        text.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    }
    html! {
        @for (index, part) in text.trim_end_matches('.').split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
        "."
    }
}

/// On a narrow page each row becomes a block, in which a cell repeats its heading.
pub fn table(
    headings: &[&str],
    rows: impl Iterator<Item = (Option<String>, Vec<Markup>)>,
) -> Markup {
    html! {
        table {
            thead { tr { @for heading in headings { th { (heading) } } } }
            @for (id, row) in rows {
                tr id=[id] { @for (cell, heading) in row.into_iter().zip(headings) { td data-heading=(heading) { (cell) } } }
            }
        }
    }
}
