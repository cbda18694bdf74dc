//! `report`

use std::path::PathBuf;

use anyhow::Result;

use crate::cli::Status;
use crate::output::{self, Out};
use crate::pipeline::{InputArgs, Pipeline};
use crate::report::{Gathered, page};
use crate::target::Target;

/// Write findings, topology, traffic, discoveries and proofs as one offline HTML page
#[derive(clap::Args)]
#[command(after_help = "Example:\n  loti-tool report capture.pcap -o report.html")]
pub struct Args {
    /// The page; - is standard output
    #[arg(short, long, value_name = "FILE.html")]
    output: PathBuf,

    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let pipeline = Pipeline::new(args.input)?;
    let (target, mut gathered) =
        (Target::new(Some(&args.output), false, &pipeline.inputs)?, Gathered::default());
    let outcome = pipeline.run(&mut gathered, &mut Out::new())?;
    gathered.census.reached().for_each(output::note_limit);
    // An input that gave nothing at all is no reason to replace an earlier report.
    if outcome.trouble.is_none() || gathered.verdicts.iter().any(|count| *count > 0) {
        target.write_whole(page(&gathered, &pipeline, &outcome).into_string().as_bytes())?;
    }
    Ok(outcome.status())
}
