//! Which proofs the page shows.

use std::collections::BTreeSet;

use loti_core::evidence::{Answer, Claims, ONLY_IF_TRUSTED, Outcome};
use loti_core::inspect::{Inspected, Inspector, LOTI, Origin};
use loti_core::proof::ProofBuf;
use loti_core::text::{Brief, Count, Date, Span};
use maud::{Markup, html};

use super::certificate;
use super::context::Context;
use super::gather::{MOST_COUNTED, MOST_FILES};
use super::parts::{Axis, left_out, table};
use super::standing::Standing;

const MOST_EVENTS: usize = 20;

/// The answer to the question, and the certificate of each file.
pub fn of_files(context: &Context) -> Markup {
    let Context { all, asked, .. } = context;
    let files = all
        .proofs
        .files
        .iter()
        .flatten()
        .take(MOST_FILES)
        .filter_map(|it| Some((it.origin, it.loti()?)));
    let mut files: Vec<_> = files
        .map(|(origin, loti)| (asked.inquiry.judge(loti.parsed.bytes), loti, origin))
        .collect();
    files.sort_by_key(|(outcome, ..)| Standing::of(outcome).holds());
    let is_told = |answer: &&Answer| {
        let is_alone =
            all.proofs.file_count == 1 || (answer.is_about_files && answer.outcome.is_ok());
        files.first().is_some_and(|(first, ..)| is_alone && tells_the_same(first, answer))
    };
    let is_about_files = asked.answer.as_ref().is_none_or(|it| it.is_about_files);
    let is_proven = asked.answer.as_ref().is_some_and(|it| it.outcome.is_ok());
    html! {
        @if is_proven && all.summary.errors > 0 {
            p.verdict.error {
                "The inputs have " (Count(all.summary.errors, "error")) ". The answer below rests only on records that pass every check"
            }
        }
        @if all.proofs.file_count > 1 && is_about_files { (summary(context)) }
        @if let Some(answer) = asked.answer.as_ref().filter(|it| !is_told(it)) { (of_answer(&answer.outcome, context)) }
        @if all.proofs.file_count > 1 && !is_about_files { (summary(context)) }
        @for (outcome, loti, origin) in &files { (certificate::write(outcome, loti, Some(*origin), context)) }
        (left_out(all.proofs.file_count - files.len(), "certificate", "verify"))
        @if all.proofs.snapshots > 0 && asked.answer.is_none() {
            p.verdict.warning {
                "No certificate for " (Count(all.proofs.snapshots, "snapshot")) ": name a document and a clock, or make a proof with "
                code { "loti-tool prove" }
            }
        }
    }
}

/// Every proof file on one line, the failures first.
fn summary(context: &Context) -> Markup {
    let mut files = context.asked.inquiry.files();
    let date = |outcome: &Outcome| {
        context.asked.inquiry.existed_by(outcome).filter(|_| Standing::of(outcome).holds())
    };
    files.sort_by_cached_key(|(_, it)| {
        (Standing::of(it).holds(), it.is_ok(), date(it).map(|it| it.1))
    });
    let holding = files.iter().filter(|(_, it)| Standing::of(it).holds());
    let (proven, sound) =
        (files.iter().filter(|(_, it)| it.is_ok()).count(), holding.clone().count());
    let all = files.len().max(context.all.proofs.file_count);
    let (tone, verdict) = match all - sound {
        0 if proven == all => ("good", format!("All {all} proofs are proven")),
        0 => {
            ("request", format!("All {all} proofs are proven only if their clocks can be trusted"))
        }
        failed => ("error", format!("Not proven: {failed} of {all} proofs")),
    };
    let earliest = holding.filter_map(|(_, it)| date(it)).min_by_key(|it| it.1);
    let row = |(origin, outcome): &(Origin, Outcome)| {
        let cells = vec![
            html! { bdi { (context.pipeline.inputs[origin.input as usize].label()) } },
            match outcome {
                Ok(_) => html! { "Proven" },
                Err(_) if Standing::of(outcome).holds() => html! { (ONLY_IF_TRUSTED) },
                Err(refusal) => html! { b { "Not proven. " (refusal.reason.in_plain_words()) } },
            },
            html! { @if let Some((clock, time)) = date(outcome) { (Date::by_the_second(time)) ", on the clock of " (context.directory.names.of(clock)) } },
        ];
        (None, cells)
    };
    html! {
        p class={ "verdict " (tone) } { (verdict) }
        @if let Some((clock, time)) = earliest {
            p { "The earliest date is " b { (Date::by_the_second(time)) } ", on the clock of " (context.directory.names.of(clock)) "." }
        }
        (table(&["Proof", "Result", "Existed by"], files.iter().map(row)))
    }
}

fn tells_the_same(file: &Outcome, Answer { outcome, is_about_files, .. }: &Answer) -> bool {
    match Standing::of(outcome) {
        standing if !standing.holds() => !Standing::of(file).holds(),
        standing => {
            let has_bounds = |it: &_| file.dates().contains(it);
            standing == Standing::of(file)
                && (*is_about_files || outcome.dates().iter().all(has_bounds))
        }
    }
}

fn of_answer(outcome: &Outcome, context: &Context) -> Markup {
    let checker = Inspector::new(&Default::default()).checker;
    let check =
        |file: &[u8]| checker.check_alone(Default::default(), &LOTI, LOTI.given(file.to_vec()));
    let inspected = outcome.claimed().map(|(sound, _)| check(sound.file()));
    match (inspected.as_ref().and_then(Inspected::loti), outcome) {
        (Some(loti), _) => certificate::write(outcome, &loti, None, context),
        (None, Err(refusal)) => certificate::of_refusal(refusal, context),
        (None, Ok(_)) => html! {},
    }
}

/// The best response of a capture that nothing speaks against.
pub fn featured(context: &Context) -> Markup {
    let at_top = context.asked.answer.as_ref().map(|answer| &answer.outcome);
    let is_news = |outcome: &Outcome| {
        at_top.is_none_or(|it| Standing::of(it).holds() && it.dates() != outcome.dates())
    };
    let mut responses: Vec<_> = context.all.proofs.responses.iter().collect();
    responses.sort_by_key(|(_, (worth, _))| *worth);
    let featured = responses.into_iter().rev().find_map(|(clock, (_, response))| {
        let loti = response.loti()?;
        let file = ProofBuf::bounds(*clock, loti.parsed.chains().next()?.to_buf()).encode();
        let outcome = context.asked.inquiry.judge(&file);
        outcome
            .claimed()
            .map(|(sound, _)| sound)
            .filter(|_| is_news(&outcome))
            .map(|_| certificate::write(&outcome, &loti, Some(response.origin), context))
    });
    featured.unwrap_or_else(|| html! {
        p {
            @if at_top.is_some() { "The question is answered at the top of this page." } @else {
                "No response holds a proof that can be relied on, or a part of the inputs is missing. "
                code { "loti-tool events" } " also tries the records of several responses together."
            }
        }
    })
}

/// The first events, each with the first bounds that nothing speaks against.
pub fn events(context: &Context) -> Markup {
    let mut seen = BTreeSet::new();
    let sound = context
        .all
        .proofs
        .events
        .iter()
        .filter(|it| context.asked.inquiry.objection(&it.claim).is_none());
    let mut events: Vec<_> =
        sound.filter(|it| seen.insert(it.claim.event.1)).take(MOST_EVENTS).collect();
    events.sort_by_key(|event| event.claim.bounds.lower);
    let total = context.all.proofs.all_events.len();
    let axis = Axis::around(events.iter().map(|it| [it.claim.bounds.lower, it.claim.bounds.upper]));
    html! {
        @if let Some(axis) = axis {
            p.advice { "The first events, each with the first bounds seen. Bars on different clocks prove no order." }
            figure {
                @for event in &events {
                    @let bounds = event.claim.bounds;
                    div.interval {
                        p {
                            (Brief(&event.claim.event.1.0)) " " (context.content(&event.content)) ": "
                            @if !event.is_signed { "claimed, unsigned, " }
                            "in the " (Span(bounds.width())) " after " (Date::millis(bounds.lower))
                            " on the clock of " (context.directory.node(bounds.clock))
                        }
                        (axis.bar([bounds.lower, bounds.upper], if event.is_signed { "request" } else { "warning" }, "The bounds of an event"))
                    }
                }
                (axis.ends())
            }
        } @else { p { "No event has bounds that can be relied on." } }
        (left_out(total - events.len(), "event", "events"))
        @if total == MOST_COUNTED { p.advice { "More were not counted." } }
    }
}
