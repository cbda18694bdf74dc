//! Which proofs the page shows.

use std::collections::BTreeSet;

use loti_core::internal::loti::dissect::Loti;
use loti_core::internal::loti::evidence::Standing;
use loti_core::internal::text::{Brief, Count, Date, Span};
use maud::{Markup, html};

use super::certificate;
use super::context::Context;
use super::gather::{MOST_COUNTED, MOST_FILES};
use super::parts::{Axis, left_out};

const MOST_EVENTS: usize = 20;

pub fn of_files(context: &Context) -> Markup {
    let files: Vec<_> = context.all.files.iter().flatten().take(MOST_FILES).collect();
    let count = context.all.file_count;
    let snapshots = context.all.snapshots;
    html! {
        @for (origin, loti) in files.iter().filter_map(|it| Some((it.origin, Loti::of(it)?))) {
            (certificate::write(&context.certifier.certify(&loti), &loti, origin, context))
        }
        (left_out(count - files.len(), "proof", "verify"))
        @if snapshots > 0 {
            p.verdict.warning {
                "No certificate for " (Count(snapshots, "snapshot")) ": " code { "loti-tool prove" }
                " makes a proof from a snapshot, and this page is made from that"
            }
        }
        @if context.question.is_asked() && count == 0 && context.all.has_traffic() {
            p { "The question about a clock or a document is answered under " a href="#a-proof" { "A proof" } "." }
        }
    }
}

/// The best response of a capture that nothing speaks against.
pub fn featured(context: &Context) -> Markup {
    let mut responses: Vec<_> = context.all.responses.values().collect();
    responses.sort_by_key(|(worth, _)| *worth);
    let featured = responses.into_iter().rev().find_map(|(_, response)| {
        let loti = Loti::of(response)?;
        let certificate = context.certifier.certify(&loti);
        (certificate.standing <= Standing::Unsigned)
            .then(|| certificate::write(&certificate, &loti, response.origin, context))
    });
    featured.unwrap_or_else(|| html! {
        p {
            @if context.question.is_asked() { b { "Not proven: " } "no one response proves what was asked. " }
            @else { "No response holds a proof on a clock that nothing speaks against. " }
            code { "loti-tool events" } " also tries the records of several responses together."
        }
    })
}

/// The first events, each with the first bounds that hold.
pub fn events(context: &Context) -> Markup {
    let mut seen = BTreeSet::new();
    let sound =
        context.all.events.iter().filter(|it| context.certifier.objection(&it.claim).is_none());
    let mut events: Vec<_> =
        sound.filter(|it| seen.insert(it.claim.event)).take(MOST_EVENTS).collect();
    events.sort_by_key(|event| event.claim.bounds.lower);
    let total = context.all.all_events.len();
    let axis = Axis::around(events.iter().map(|it| [it.claim.bounds.lower, it.claim.bounds.upper]));
    html! {
        @if let Some(axis) = axis {
            p.advice { "The first events, each with the first bounds seen. Bars on different clocks prove no order." }
            figure {
                @for event in &events {
                    @let bounds = event.claim.bounds;
                    div.interval {
                        p {
                            (Brief(&event.claim.event.0)) " " (context.content(&event.content)) ": "
                            @if !event.claim.is_signed { "claimed, unsigned, " }
                            "in the " (Span(bounds.width())) " after " (Date::millis(bounds.lower))
                            " on the clock of " (context.directory.node(bounds.clock))
                        }
                        (axis.bar([bounds.lower, bounds.upper], if event.claim.is_signed { "request" } else { "warning" }, "The bounds of an event"))
                    }
                }
                (axis.ends())
            }
        } @else { p { "No event is proven." } }
        (left_out(total - events.len(), "event", "events"))
        @if total == MOST_COUNTED { p.advice { "More were not counted." } }
    }
}
