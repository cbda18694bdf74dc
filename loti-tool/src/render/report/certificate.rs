//! A proof in plain words, for someone who is no engineer.

use loti_core::dissect::Loti;
use loti_core::evidence::{ONLY_IF_TRUSTED, Outcome, PROVEN, Refusal, Wanted};
use loti_core::inspect::Origin;
use loti_core::proof::Order;
use loti_core::text::{Date, Escaped, Span};
use maud::{Markup, html};

use super::context::Context;
use super::parts::{left_out, sentence};
use super::standing::{Certificate, Standing, Subject, Thesis};
use super::{path, recheck, writing};
use crate::render::answer::support_lines;

const MOST_FINDINGS: usize = 5;

fn headline(certificate: &Certificate) -> [&'static str; 3] {
    match (certificate.standing, certificate.thesis) {
        (Standing::Proven, Thesis::Fork(_)) => {
            ["request", "Proven: this clock cannot be relied on", "Every hash and signature holds."]
        }
        (Standing::Proven, Thesis::OrderByHashes) => [
            "good",
            "Proven, without relying on any clock",
            "Every hash, link and signature holds.",
        ],
        (Standing::Proven, Thesis::OrderOnClock(Order::Undetermined)) => [
            "request",
            "The times are proven, but not the order",
            "Every hash, link and signature holds, on a clock that was named as trusted.",
        ],
        (Standing::Proven, _) => ["good", PROVEN, "Every hash, link and signature holds."],
        (Standing::OnUnnamedClock, _) => [
            "request",
            ONLY_IF_TRUSTED,
            "Every hash, link and signature holds. But nobody has vouched for the clock, and anyone can run a clock and set it to any time.",
        ],
        (Standing::Unsigned, _) => [
            "warning",
            "Not proven: nothing is signed",
            "The hashes and links hold, but anyone could have chosen the dates.",
        ],
        (Standing::NotWhatWasAsked, _) => [
            "error",
            "Not proven: this is not what was asked about",
            "Do not accept it for that document or that clock.",
        ],
        (Standing::Doubtful, _) => ["warning", "Not proven: it is doubtful", "Do not rely on it."],
        (Standing::Unsound, _) => ["error", "Not proven: it is unsound", "Do not rely on it."],
    }
}

/// The answer to a question, where no one file stands for it.
pub fn of_refusal(refusal: &Refusal, context: &Context) -> Markup {
    html! {
        article.certificate.error {
            p.verdict.void { "Not proven" }
            p { b { (refusal.reason.in_plain_words()) } }
            p { (sentence(refusal)) }
            h3 { "To check it again" }
            (recheck::of_question(context))
        }
    }
}

/// `origin` is `None` for a proof that was put together from the records of all inputs.
pub fn write(outcome: &Outcome, loti: &Loti, origin: Option<Origin>, context: &Context) -> Markup {
    let certificate = &Certificate::new(outcome, loti, context.asked);
    let [tone, headline, meaning] = headline(certificate);
    let is_proven = certificate.standing.holds();
    let findings = &loti.report.findings;
    let is_path = !matches!(certificate.thesis, Thesis::Fork(_));
    let paths = loti.parsed.records();
    html! {
        article class={ "certificate " (tone) } {
            p.verdict.void[!is_proven] { (headline) }
            @if let Some(refusal) = outcome.as_ref().err().filter(|_| !is_proven) { p.thesis { (refusal.reason.in_plain_words()) } }
            p { (meaning) @if let Some(refusal) = certificate.refusal { " " (sentence(refusal)) } }
            @for finding in findings.iter().take(MOST_FINDINGS) {
                p { (sentence(finding.code.meaning())) br; code.advice { (finding.code.name()) ": " (finding.message) } }
            }
            (left_out(findings.len().saturating_sub(MOST_FINDINGS), "finding", "verify"))
            @if certificate.thesis != Thesis::Unreadable {
                h3 {
                    @if is_proven { "What it proves" } @else { "What it claims, and does not prove" }
                    @if certificate.standing == Standing::OnUnnamedClock { ", if that clock is right" }
                }
                div.claimed[!is_proven] { (statement(certificate, context)) }
            }
            @if is_proven { h3 { "What it does not prove" } (limits(certificate)) }
            h3 { "To check it again" }
            (origin.map_or_else(|| recheck::of_question(context), |it| recheck::of_file(certificate, loti, it, context)))
            div.pictures {
            @if is_proven { section { (path::intervals(&certificate.subjects, certificate.clocks_not_searched, context)) } }
            @for (index, (records, report)) in paths.iter().zip(&loti.report.chains).enumerate() { section {
                h3 { @if is_path { "The path" } @else { "The records" } @if paths.len() > 1 { " of event " (["A", "B"][index]) } }
                @if is_path && index == 0 {
                    p.advice { "Each “Clock” is a clock's note of the time. Each record must hold the fingerprint of the record above, and so have come later." }
                }
                (path::records(records, report, is_path, context))
            } } }
        }
    }
}

fn statement(certificate: &Certificate, context: &Context) -> Markup {
    let (names, subjects) = (context.directory.names, &certificate.subjects);
    html! {
        @match certificate.thesis {
            Thesis::OrderByHashes | Thesis::OrderOnClock(Order::Before) => p.thesis { "Event A was recorded before event B." },
            Thesis::OrderOnClock(Order::After) => p.thesis { "Event B was recorded before event A." },
            Thesis::OrderOnClock(Order::Undetermined) => p.thesis { "Which of the two events came first is not shown." },
            Thesis::Fork(node) => {
                p.thesis { "The node " (names.full(node)) " signed two different clock events for the same place in its history." }
            },
            Thesis::Time | Thesis::Unreadable => {},
        }
        @for (subject, letter) in subjects.iter().zip(["A", "B"]) {
            @if subjects.len() > 1 { h4 { "Event " (letter) } }
            (describe(subject, context))
        }
    }
}

fn describe(Subject { event, is_wanted, bounds, .. }: &Subject, context: &Context) -> Markup {
    let names = context.directory.names;
    let document =
        context.asked.document.as_ref().filter(|_| *is_wanted).map(|(_, name)| Escaped(name));
    let support =
        event.hash.digest().and_then(|hash| context.asked.inquiry.support((event.creator, hash)));
    let what = html! { @if let Some(name) = &document { "The document " bdi { (name) } } @else { "This content" } };
    html! {
        @if let Some(bounds) = bounds {
            @let time = support.as_ref().map_or(*bounds, |it| it.deciding(*bounds)).upper;
            p.thesis { (what) " existed by " span.time { (Date::by_the_second(time)) } "." }
        }
        @for line in support.iter().filter(|it| it.existed_by.is_some()).flat_map(|it| support_lines(it, names)) { p { (sentence(line)) } }
        dl {
            @if let Some(name) = &document {
                dt { "Document" }
                dd {
                    bdi { (name) }
                    @match &context.asked.question.content {
                        Some(Wanted::DigestOf(digest)) => { ". The event holds its SHA-256 fingerprint, " (context.content(digest)) },
                        _ => ". The event holds it byte for byte",
                    }
                }
            }
            dt { "Content" } dd { (writing::of(event.content(), context)) }
            @if let Some(bounds) = bounds {
                dt { "Recorded after" } dd.time { (Date::in_words(bounds.lower)) }
                dt { "and before" } dd { span.time { (Date::in_words(bounds.upper)) } " (" (Span(bounds.width())) " later)" }
                dt { "On the clock of" } dd { code { (names.full(bounds.clock)) } }
            }
            dt { "Recorded by" } dd { code { (names.full(event.creator)) } }
            dt { "Event" } dd { code { (event.hash) } }
        }
    }
}

fn limits(certificate: &Certificate) -> Markup {
    html! { ul {
        @if let Thesis::Fork(_) = certificate.thesis {
            li { "Why it happened. A node that is restored from an old backup, or runs twice with one key, does this without ill will." }
            li { "Which of the two clock events, if either, tells the true time." }
        } @else {
            @match (certificate.clock(), certificate.standing) {
                (None, _) => li { "When either event happened. It gives their order, and no time." },
                (_, Standing::Proven) => li { "That the clock deserves its trust. This page's maker chose it, and its keeper could have set it wrong." },
                _ => li { b { "That the clock was right. This proof is only as good as that clock." } " Find out who runs that clock, and whether you trust them." },
            }
            @if certificate.subjects.len() > 1 {
                li { b { "Which content was written first." } " Anyone who has copies of both can record them in either order." }
            }
            li { "That the content is true, or who wrote it. Anyone who has a copy can record it." }
            li { "That the content did not exist earlier. The proof speaks only of this one recording." }
        }
        li { "That this page is unaltered. The evidence is the file that the page was made from: keep both." }
    } }
}
