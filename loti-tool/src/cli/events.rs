//! `events`

use anyhow::{Result, anyhow};
use loti_core::internal::loti::evidence::{Graph, Listing};
use loti_core::wire::{NodeId, Record};

use super::content::ContentArgs;
use super::inputs::InputArgs;
use crate::exit::Status;
use crate::output::{self, Out};
use crate::render::events;

/// List each event, with the tightest bounds that all the records together give it
#[derive(clap::Args)]
#[command(after_help = "\
Here --node picks events by their creator. Selectors narrow the list, and every record still counts
toward the bounds.

Examples, in a clone or with a copy of /usr/share/doc/loti-tool/captures:
  loti-tool events captures/line-fragmented.pcapng
  loti-tool events captures/backups --json")]
pub struct Args {
    /// Write JSON Lines, with the bounds on every clock
    #[arg(long)]
    json: bool,

    /// Only bounds on the clock of this node, or of any that is given so
    #[arg(long = "reference", value_name = "ID", value_delimiter = ',')]
    clocks: Vec<NodeId>,

    #[command(flatten)]
    content: ContentArgs,

    /// Also take unsigned records, which anyone could have made
    #[arg(long)]
    allow_unsigned: bool,

    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let content = args.content.wanted()?;
    let mut pipeline = args.input.pipeline()?;
    let of_events = pipeline.selectors.take_those_of_events();
    let (pool, reading) = pipeline.gather(args.allow_unsigned)?;
    let trust = reading.analysis()?.trust();
    let graph = Graph::new(&pool, &trust);
    let is_wanted = |event: &Record| {
        of_events.match_event(event)
            && content.as_ref().is_none_or(|it| it.matches(event.content()))
    };
    let listing = Listing::new(&graph, &args.clocks, is_wanted).map_err(|limit| anyhow!(limit))?;
    for (clock, objection) in graph.clocks().filter_map(|it| Some((it, trust.distrust(it)?))) {
        output::warning(format_args!("the clock of {clock} gives no bounds: {objection}"));
    }
    events::write(&listing, args.json, &pipeline, &mut Out::new())?;
    Ok(reading.status())
}
