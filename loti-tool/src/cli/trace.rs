//! `trace`

use anyhow::Result;
use loti_core::traffic::Outcome;

use super::inputs::InputArgs;
use crate::exit::Status;
use crate::output::Out;
use crate::render::trace::{COLUMNS, TraceStyle, Tracer, outcome_counts};
use crate::values::one_of;

/// Follow each query hop by hop, and say where it stopped
#[derive(clap::Args)]
#[command(after_help = "\
A query is one node's attempt to get a proof. The protocol calls it a discovery, so the output
numbers queries as \"Discovery 1\" and so on. A query is shown if any of its datagrams is selected.

Examples:
  loti-tool trace capture.pcap --outcome unanswered
  loti-tool trace host-a.pcap host-b.pcap --event 7c9c20bc")]
pub struct Args {
    /// Write JSON Lines
    #[arg(long)]
    json: bool,

    /// Write CSV, with a row for each query
    #[arg(long, conflicts_with = "json")]
    csv: bool,

    /// Only queries with these outcomes
    #[arg(long = "outcome", value_name = "OUTCOME", value_delimiter = ',', value_parser = one_of(&Outcome::ALL, Outcome::name))]
    outcomes: Vec<Outcome>,

    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let mut pipeline = args.input.pipeline()?;
    pipeline.find_incidents();
    let out = &mut Out::new();
    let style = match (args.json, args.csv) {
        (true, _) => TraceStyle::Json,
        (_, true) => COLUMNS.write_header(out).map(|()| TraceStyle::Csv)?,
        _ => TraceStyle::Text,
    };
    let inputs = pipeline.names_of_several(args.json);
    let mut trace = Tracer {
        style,
        wanted: args.outcomes,
        names: &pipeline.names,
        inputs,
        counts: Default::default(),
        is_live: pipeline.is_live(),
        waiting: Default::default(),
    };
    let reading = pipeline.run(&mut trace, out)?;
    trace.write_waiting(reading.health()?, 0, out)?;
    if style == TraceStyle::Text {
        out.line(outcome_counts(&trace.counts));
    }
    out.flush().map(|()| reading.status())
}
