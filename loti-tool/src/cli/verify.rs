//! `verify`

use std::path::PathBuf;

use anyhow::{Context, Result};
use loti_core::internal::limits;
use loti_core::internal::loti::analysis::{Audit, Demand};
use loti_core::wire::{Digest, NodeId};

use super::inputs::InputArgs;
use crate::exit::Status;
use crate::files::read_at_most;
use crate::output::Out;
use crate::render::verify::Verify;

/// Check every hash, link and signature; print the findings, then a summary
#[derive(clap::Args)]
#[command(after_help = "\
Exit status:
  0  everything was checked, and no error was found
  1  an error was found, or there was nothing to verify
  2  bad usage, or an input could not be read to its end
  3  no error was found, but something went unchecked

Examples:
  loti-tool verify capture.pcap
  loti-tool verify deed.loti --content deed.txt --reference d120421216bfee813d946ef9ea8e6d41")]
pub struct Args {
    /// Write JSON Lines
    #[arg(long)]
    json: bool,

    /// Accept chains in which no record is signed, if their hashes and links hold
    #[arg(long)]
    allow_unsigned: bool,

    #[command(flatten)]
    input: InputArgs,

    #[command(flatten)]
    audit: AuditArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The auditor's question")]
struct AuditArgs {
    /// Fail unless a sound chain is on the clock of this node, or of any that is given so
    #[arg(long = "reference", value_name = "ID", value_delimiter = ',')]
    clocks: Vec<NodeId>,

    /// Fail unless such a chain proves the event with this hash
    #[arg(long, value_name = "HASH")]
    expect_event: Option<Digest>,

    /// Fail unless such a chain proves an event with exactly this file's bytes; the earliest counts
    #[arg(long, value_name = "FILE")]
    content: Option<PathBuf>,
}

impl AuditArgs {
    /// `None` if no question was asked.
    fn audit(self, allow_unsigned: bool) -> Result<Option<Audit>> {
        let Self { clocks, expect_event: event, content } = self;
        let read = |path: PathBuf| read_at_most(&path, limits::PROOF_BYTES.most);
        let content = content.map(read).transpose().context("--content")?;
        let is_asked = !clocks.is_empty() || event.is_some() || content.is_some();
        Ok(is_asked.then(|| Audit::new(Demand { clocks, event, content, allow_unsigned })))
    }
}

pub fn run(args: Args) -> Result<Status> {
    let pipeline = args.input.pipeline()?;
    let mut verify = Verify::new(&pipeline, args.json, args.audit.audit(args.allow_unsigned)?);
    let out = &mut Out::new();
    let reading = pipeline.run(&mut verify, out)?;
    let status = verify.conclude(&reading, args.allow_unsigned, out)?;
    out.flush().map(|()| status)
}
