//! `stats`

use anyhow::Result;
use loti_core::json;
use loti_core::traffic::Statistics;

use super::inputs::InputArgs;
use crate::exit::Status;
use crate::output::{self, Out};
use crate::render::stats::{self, CsvTable};

/// Sum up nodes, links, rates, sizes, clock offsets and queries
#[derive(clap::Args)]
#[command(after_help = "\
A clock's offset is known only once a response has shown one of the node's announced clock events.

Examples:
  loti-tool stats capture.pcap
  loti-tool stats capture.pcap --csv links > links.csv
  loti-tool stats capture.pcap --dot | dot -Tsvg > topology.svg")]
pub struct Args {
    /// Write one JSON line; durations are in seconds
    #[arg(long)]
    json: bool,

    /// Write the topology for Graphviz
    #[arg(long, conflicts_with = "json")]
    dot: bool,

    /// Write one of the tables as CSV
    #[arg(long, value_name = "TABLE", conflicts_with_all = ["json", "dot"])]
    csv: Option<CsvTable>,

    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let pipeline = args.input.pipeline()?;
    let mut statistics = Statistics::default();
    let out = &mut Out::new();
    let status = pipeline.run(&mut statistics, out)?.status();
    statistics.reached().for_each(output::note_limit);
    match (args.json, args.dot) {
        _ if let Some(table) = args.csv => {
            stats::write_csv(&statistics, table, &pipeline.names, out)?
        }
        (true, _) => json::line(&mut out.buffer, &stats::as_json(&statistics)),
        (_, true) => stats::write_dot(&statistics, &pipeline.names, out),
        _ => stats::write_text(&statistics, &pipeline.names, out),
    }
    out.flush().map(|()| status)
}
