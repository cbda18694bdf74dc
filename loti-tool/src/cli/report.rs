//! `report`

use std::path::PathBuf;

use anyhow::Result;

use super::inputs::InputArgs;
use crate::exit::Status;
use crate::output::{self, Out};
use crate::render::report::{Gathered, page};
use crate::write::{Force, Target};

/// Write incidents, findings, topology, traffic, discoveries and proofs as one offline HTML page
#[derive(clap::Args)]
#[command(after_help = "Example:\n  loti-tool report capture.pcap -o report.html")]
pub struct Args {
    /// The page; - is standard output
    #[arg(short, long, value_name = "FILE.html")]
    output: PathBuf,

    #[command(flatten)]
    force: Force,

    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let mut pipeline = args.input.pipeline()?;
    pipeline.settings.incidents = true;
    let target = Target::new(Some(&args.output), false, &pipeline.inputs, args.force.or(&[]))?;
    let mut gathered = Gathered::default();
    let reading = pipeline.run(&mut gathered, &mut Out::new())?;
    gathered.statistics.reached().for_each(output::note_limit);
    // A part of the inputs is better than no report, but not better than an earlier one.
    if reading.trouble.is_none()
        || (!target.holds_a_file() && gathered.verdicts.iter().any(|count| *count > 0))
    {
        target.write_whole(
            page(&gathered, &pipeline, &reading, &reading.analysis()?.trust(), reading.health()?)
                .into_string()
                .as_bytes(),
        )?;
    }
    Ok(reading.status())
}
