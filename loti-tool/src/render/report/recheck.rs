//! The command that comes to the same result as a certificate.

use loti_core::dissect::Loti;
use loti_core::inspect::Origin;
use loti_core::text::Hex;
use loti_core::verify::Verdict;
use maud::{Markup, html};

use super::context::Context;
use super::standing::{Certificate, Standing, Thesis};
use crate::files;
use crate::read::Input;
use crate::render::answer::command_line;

fn option(flag: &str, values: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    values.into_iter().flat_map(|value| [flag.to_string(), value.to_string()]).collect()
}

fn word(input: &Input, redacts: bool) -> String {
    match input {
        Input::File(path) if input.name().starts_with('-') => format!("./{}", path.display()),
        Input::File(_) => input.name(),
        Input::Given(bytes) if !redacts => format!("--hex={}", Hex(bytes)),
        _ => "FILE".into(),
    }
}

fn command(verb: &str, inputs: &[Input], options: &[Vec<String>], context: &Context) -> Markup {
    let Context { pipeline, asked, .. } = context;
    let inputs = inputs.iter().map(|input| word(input, pipeline.redacts));
    let common = [
        option("--pubkey", &pipeline.settings.keys),
        option("--port", &pipeline.settings.ports),
        option("--reference", &asked.question.clocks),
        option("--require", Some(asked.question.required).filter(|it| *it > 0)),
    ];
    let words =
        [verb.into()].into_iter().chain(inputs).chain(common.concat()).chain(options.concat());
    html! { pre { (command_line(words)) } }
}

fn document(context: &Context) -> Vec<String> {
    context.asked.document.as_ref().map_or(Vec::new(), |(flag, name)| option(flag, [name]))
}

pub fn of_question(context: &Context) -> Markup {
    html! {
        (command("verify", &context.pipeline.given, &[document(context)], context))
        p.advice { "Made from the records of all inputs together. " code { "loti-tool prove" } " saves a proof as one file." }
    }
}

pub fn of_file(
    certificate: &Certificate,
    loti: &Loti,
    origin: Origin,
    context: &Context,
) -> Markup {
    let pipeline = context.pipeline;
    let input = &pipeline.inputs[origin.input as usize];
    let is_undone_by_others =
        certificate.standing == Standing::Doubtful && loti.report.verdict == Verdict::Valid;
    let inputs = if is_undone_by_others || context.asked.question.required > 0 {
        &pipeline.given[..]
    } else {
        std::slice::from_ref(input)
    };
    let event = certificate.subjects.first().filter(|_| certificate.thesis == Thesis::Time);
    // `verify` finds a document only between two clock events.
    let is_timeless =
        certificate.clock().is_none() && certificate.subjects.iter().any(|it| it.is_wanted);
    let options = [
        option("--frames", origin.frame),
        option("--expect-event", event.and_then(|it| it.event.hash.digest())),
        if is_timeless { Vec::new() } else { document(context) },
    ];
    let digest = match input {
        Input::File(path) if path.is_file() && origin.frame.is_none() => {
            files::digest_of(path).ok()
        }
        _ => None,
    };
    html! {
        (command("verify", inputs, &options, context))
        @if is_timeless { (command("events", inputs, &[document(context)], context)) }
        p.advice {
            "Made from " @if let Some(frame) = origin.frame { "frame " (frame) " of " } bdi { (input.label()) }
            @if let Some(digest) = digest { ", whose SHA-256 is " code { (digest) } } "."
        }
    }
}
