//! The findings, by code.

use std::cmp::Reverse;

use loti_core::text::Date;
use maud::{Markup, html};

use super::context::Context;
use super::gather::Place;
use super::parts::{left_out, sentence};

pub fn write(context: &Context) -> Markup {
    let mut codes: Vec<_> = context.all.findings.by_code.iter().collect();
    codes.sort_by_key(|(code, _)| Reverse(code.severity()));
    html! {
        @if codes.is_empty() { p { "None in what this page shows." } }
        @for (code, (count, first)) in codes {
            h3 { span class={ "tag " (code.severity().name()) } { (code.name()) } " " (count) " × " (code.meaning()) }
            p.advice { (sentence(code.advice())) }
            ul.findings { @for (place, message) in first { li { (locate(place, context)) br; code { (context.directory.shorten_ids(message)) } } } }
            (left_out(*count as usize - first.len(), "finding", "verify"))
        }
    }
}

fn locate(&Place { origin, flow, sender, discovery }: &Place, context: &Context) -> Markup {
    let Context { directory, pipeline, .. } = context;
    html! {
        @if pipeline.inputs.len() > 1 { (pipeline.inputs[origin.input as usize].label()) " " }
        @if let Some(time) = origin.time { (Date::millis(time)) ", " }
        @if let Some(frame) = origin.frame { "frame " (frame) ", " }
        @if sender.is_some() || flow.is_some() { "from " (directory.at(sender, flow.map(|it| it.src))) }
        @if let Some(flow) = flow { " to " (directory.at(None, Some(flow.dst))) }
        @if let Some(number) = discovery {
            @let is_shown = context.all.findings.discoveries.contains_key(&number);
            ", in " a href=[is_shown.then(|| format!("#discovery-{number}"))] { "discovery " (number) }
        }
    }
}
