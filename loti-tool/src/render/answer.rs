//! The words and the JSON for the answer to an auditor's question.

use loti_core::evidence::{
    Answer, Claims, Inquiry, ONLY_IF_TRUSTED, Outcome, Question, Reason, Refusal, Support,
};
use loti_core::inspect::{Names, Origin};
use loti_core::json::BoundsJson;
use loti_core::text::{Count, Date, Escaped, Span};
use loti_core::verify::Bounds;
use loti_core::wire::NodeId;
use serde_json::{Value, json};

use crate::output::{BAD, DOUBTFUL, GOOD, Out};
use crate::read::{Input, Pipeline};

pub const UNSIGNED: &str = "Linked, but unsigned";

pub fn refusal_json(refusal: &Refusal) -> Value {
    json!({"reason": refusal.reason.name(), "message": refusal.message})
}

/// The values of `answer` and of `refusal`. Just one of them is there.
pub fn json(
    Answer { outcome, others, support, .. }: &Answer,
    question: &Question,
) -> (Option<Value>, Option<Value>) {
    let refusal = question.failure(outcome);
    let answer = outcome.dates().first().filter(|_| refusal.is_none()).map(|dated| {
        let bounds = BoundsJson(dated.bounds, outcome.is_ok());
        let mut answer =
            json!({"event": dated.event.1.to_string(), "bounds": bounds, "others": others});
        support.iter().for_each(|it| answer["support"] = support_json(it));
        answer
    });
    (answer, refusal.map(refusal_json))
}

pub fn support_json(Support { agreeing, dissenting, .. }: &Support) -> Value {
    let each = |all: &[Bounds], agrees| {
        json!(all.iter().map(|it| BoundsJson(*it, agrees)).collect::<Vec<_>>())
    };
    json!({"agreeing": each(agreeing, true), "dissenting": each(dissenting, false)})
}

/// Which clocks agree, and then what each other clock says.
pub fn support_lines(Support { agreeing, dissenting, .. }: &Support, names: &Names) -> Vec<String> {
    let clocks: Vec<_> = agreeing.iter().map(|it| names.of(it.clock).to_string()).collect();
    let dissent = |it: &Bounds| {
        let [lower, upper] = [it.lower, it.upper].map(Date::millis);
        format!("the clock of {} dissents: it says between {lower} and {upper}", names.of(it.clock))
    };
    [format!("the clocks that agree: {}", clocks.join(", "))]
        .into_iter()
        .chain(dissenting.iter().map(dissent))
        .collect()
}

pub fn files_json(files: &[(Origin, Outcome)], pipeline: &Pipeline) -> Vec<Value> {
    let file = |(origin, outcome): &(Origin, Outcome)| {
        let input = pipeline.inputs[origin.input as usize].name();
        let reason = outcome.as_ref().err().map(|it| it.reason.name());
        json!({"input": input, "proven": outcome.is_ok(), "reason": reason})
    };
    files.iter().map(file).collect()
}

/// A refusal that is an error is left to its finding, which follows.
pub fn write(
    answer: &Answer,
    inquiry: &Inquiry,
    question: &Question,
    pipeline: &Pipeline,
    out: &mut Out,
) {
    let Answer { outcome, others, files, is_about_files, support } = answer;
    let (paint, refusal) = (out.painter, question.failure(outcome));
    if *is_about_files && files.len() > 1 {
        return write_files(files, inquiry, question, pipeline, out);
    }
    let (style, heading) = match outcome {
        Ok(_) => (GOOD, "Proven"),
        Err(Refusal { nearest: Some(nearest), reason, .. })
            if refusal.is_none() || *reason == Reason::NoClock =>
        {
            (DOUBTFUL, if nearest.0.is_signed() { ONLY_IF_TRUSTED } else { UNSIGNED })
        }
        Err(refusal) => {
            let why = if refusal.reason.leaves_doubt() {
                &refusal.message
            } else {
                refusal.reason.meaning()
            };
            return out.line(format_args!("{}: {why}", paint.paint(BAD, "Not proven")));
        }
    };
    let Some(dated) = outcome.dates().first() else { return };
    out.line(format_args!("{}: event {}", paint.paint(style, heading), dated.event.1));
    write_bounds(dated.bounds, &pipeline.names, out);
    support
        .iter()
        .flat_map(|it| support_lines(it, &pipeline.names))
        .for_each(|it| out.line(format_args!("  {it}")));
    if *others > 0 {
        out.line(format_args!(
            "  with {} of this content, none proven earlier",
            Count(*others, "other event")
        ));
    }
    if refusal.is_some() {
        out.line("Anyone can run a clock, and set it to any time. If someone whom you trust vouches for this one, name it:");
        out.line(format_args!("  {}", command_with(dated.bounds.clock, pipeline)));
    }
}

fn write_files(
    files: &[(Origin, Outcome)],
    inquiry: &Inquiry,
    question: &Question,
    pipeline: &Pipeline,
    out: &mut Out,
) {
    let paint = out.painter;
    for (origin, outcome) in files {
        let input = pipeline.inputs[origin.input as usize].label();
        if let Some(refusal) = question.failure(outcome) {
            out.line(format_args!("{}: {input}: {refusal}", paint.paint(BAD, "Not proven")));
        } else if let Some((clock, time)) = inquiry.existed_by(outcome) {
            let heading = if outcome.is_ok() {
                paint.paint(GOOD, "Proven")
            } else {
                paint.paint(DOUBTFUL, UNSIGNED)
            };
            let (upper, clock) = (Date::exact(time), pipeline.names.of(clock));
            out.line(format_args!("{heading}: {input}: before {upper} on {clock}'s clock"));
        }
    }
    let proven = files.iter().filter(|(_, outcome)| outcome.is_ok()).count();
    out.line(format_args!(
        "{proven} of {} proof files proven on a named clock, {} not",
        files.len(),
        files.len() - proven
    ));
}

/// The command that is running, with one more clock.
fn command_with(clock: NodeId, pipeline: &Pipeline) -> String {
    let flag = ["--reference".to_string(), clock.to_string()];
    if pipeline.redacts && pipeline.inputs.iter().any(|it| matches!(it, Input::Given(_))) {
        return format!("loti-tool verify … {}", flag.join(" "));
    }
    let mut words: Vec<_> =
        std::env::args_os().skip(1).map(|it| it.display().to_string()).collect();
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    words.splice(end..end, flag);
    command_line(words)
}

/// A command for a shell. A word with a control character is escaped, so that it stays text.
pub fn command_line(words: impl IntoIterator<Item = String>) -> String {
    let inert = |word: String| {
        if word.contains(char::is_control) { Escaped(&word).to_string() } else { word }
    };
    let words: Vec<_> = words.into_iter().map(inert).collect();
    format!("loti-tool {}", shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default())
}

pub fn write_bounds(bounds: Bounds, names: &Names, out: &mut Out) {
    out.line(format_args!("  after  {}", Date::exact(bounds.lower)));
    out.line(format_args!(
        "  before {} ({} later)",
        Date::exact(bounds.upper),
        Span(bounds.width())
    ));
    out.line(format_args!("  on the clock of {}", names.full(bounds.clock)));
}
