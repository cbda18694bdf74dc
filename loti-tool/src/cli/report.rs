//! `report`

use std::path::PathBuf;

use anyhow::Result;
use loti_core::evidence::{Answer, Room};

use super::content::ContentArgs;
use super::inputs::InputArgs;
use super::trust::TrustArgs;
use crate::exit::Status;
use crate::output::Out;
use crate::render::report::{Asked, Gathered, page};
use crate::write::{Force, Target};

/// Write one offline HTML page: a network's health, or the certificate of a proof
#[derive(clap::Args)]
#[command(after_help = "\
With --reference, --content or --digest-of, the exit status is that of `verify`. Otherwise it tells
only whether the page was written.
A certificate says a plain \"Proven\" only of a clock that --reference names.

Examples:
  loti-tool report capture.pcap -o report.html
  loti-tool report deed.loti --content deed.txt -o certificate.html")]
pub struct Args {
    /// Where to write the page; - is standard output
    #[arg(short, long, value_name = "FILE.html")]
    output: PathBuf,

    #[command(flatten)]
    force: Force,

    #[command(flatten)]
    trust: TrustArgs,

    #[command(flatten)]
    content: ContentArgs,

    #[command(flatten)]
    input: InputArgs,
}

impl Args {
    pub fn asks(&self) -> bool {
        self.trust.is_given() || self.content.document().is_some()
    }
}

pub fn run(args: Args) -> Result<Status> {
    let mut pipeline = args.input.pipeline()?;
    pipeline.find_incidents();
    let document = args.content.document();
    let read: Vec<_> =
        document.iter().map(|it| it.1.into()).chain(pipeline.inputs.clone()).collect();
    let target = Target::new(Some(&args.output), false, &read, args.force.or(&[]))?;
    let question = args.content.question(&args.trust, &mut pipeline)?;
    pipeline.settings.room = Room::QUESTIONS;
    let document = document.map(|(flag, path)| (flag, path.display().to_string()));
    let mut gathered = Gathered::new(&question);
    let reading = pipeline.run(&mut gathered, &mut Out::new())?;
    let inquiry = reading.evidence()?.inquire(&question);
    let answer = question.is_asked().then(|| inquiry.answer());
    let asked = Asked { question: &question, document, inquiry, answer };
    // A report on a part of the inputs is better than no report, but must not replace an earlier report.
    if reading.trouble.is_none() || (!target.holds_a_file() && gathered.shown() > 0) {
        target.write_whole(page(&gathered, &pipeline, &reading, &asked)?.0.as_bytes())?;
    }
    let status =
        |it: Answer| gathered.summary.status(&reading, &question, question.failure(&it.outcome));
    Ok(asked.answer.map_or(reading.status(), status))
}
