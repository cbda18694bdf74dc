//! `verify`

use anyhow::{Result, ensure};
use loti_core::evidence::{Question, Room};
use loti_core::verify::Code;
use loti_core::wire::Digest;

use super::content::ContentArgs;
use super::inputs::InputArgs;
use super::trust::TrustArgs;
use crate::documents;
use crate::exit::Status;
use crate::output::{self, Out};
use crate::read::Input;
use crate::render::summary::has_warning;
use crate::render::verify::Verify;

/// Check every hash, link and signature; print the findings, then a summary
#[derive(clap::Args)]
#[command(after_help = "\
Exit status:
  0  everything was checked, no error was found, and what was asked is proven
  1  an error or a finding of --fail-on was found, what was asked is not proven, or there was nothing to verify
  2  bad usage, or an input could not be read to its end
  3  no error was found, but something went unchecked, a limit was reached, or no clock was named

With --reference alone, every proof file must be proven on a trusted clock.

Examples:
  loti-tool verify capture.pcap
  loti-tool verify --documents deeds --references clocks.txt --require 2
  loti-tool verify deed.loti --content deed.txt --reference 9e8dd83b91181441c6eb69b2500938b9")]
pub struct Args {
    /// Write JSON Lines
    #[arg(long)]
    json: bool,

    /// Accept chains in which no record is signed, if their hashes and links hold
    #[arg(long)]
    allow_unsigned: bool,

    /// Also fail on a finding with one of these codes; `warning` stands for every warning
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = fatal)]
    fail_on: Vec<Vec<Code>>,

    #[command(flatten)]
    input: InputArgs,

    #[command(flatten)]
    audit: AuditArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The auditor's question")]
struct AuditArgs {
    #[command(flatten)]
    trust: TrustArgs,

    /// Treat the inputs as documents or folders of them, and check each document against the proofs that `stamp` has saved beside it
    #[arg(long, conflicts_with_all = ["expect_event", "content", "digest_of", "allow_unsigned", "fail_on", "hex", "interface", "keys"])]
    documents: bool,

    /// The event must have this hash
    #[arg(long, value_name = "HASH")]
    expect_event: Option<Digest>,

    #[command(flatten)]
    content: ContentArgs,
}

fn fatal(text: &str) -> Result<Vec<Code>> {
    let codes = [Code::LOTI, Code::COMPANIONS, &[Code::NotProven]].concat();
    let named: Vec<_> =
        codes.iter().copied().filter(|code| text == code.name() || text == "warning").collect();
    ensure!(
        !Code::INCIDENTS.iter().any(|code| text == code.name()),
        "that code is an incident, which makes `health` fail and not `verify`"
    );
    ensure!(
        !named.is_empty(),
        "expected `warning`, or a finding's code such as unanswered or clock-skew"
    );
    Ok(named)
}

pub fn run(args: Args) -> Result<Status> {
    let AuditArgs { trust, expect_event: event, content, documents } = args.audit;
    if documents {
        let (paths, mut names) = args.input.paths()?;
        let question = trust.question(&mut names)?;
        return documents::verify(&paths, &question, &names, args.json);
    }
    let mut pipeline = args.input.pipeline()?;
    let question = content.question(&trust, &mut pipeline)?;
    let question = Question { event, allow_unsigned: args.allow_unsigned, ..question };
    let fatal = args.fail_on.concat();
    if question.is_asked() {
        pipeline.settings.room = Room::QUESTIONS;
    } else if !pipeline.is_live() {
        pipeline.settings.room = if has_warning(&fatal) { Room::QUESTIONS } else { Room::FILES };
    }
    let mut verify = Verify::new(&pipeline, args.json, fatal);
    let out = &mut Out::new();
    let reading = pipeline.run(&mut verify, out)?;
    let status = verify.conclude(&reading, &question, out)?;
    out.flush()?;
    let is_proof = |input: &Input| matches!(input, Input::File(path) if documents::is_proof(path));
    if reading.unread_files > 0 && pipeline.inputs.iter().any(is_proof) {
        output::note(
            "if the unread files are documents with their proofs beside them, add --documents",
        );
    }
    Ok(status)
}
