//! `events`

use anyhow::{Result, ensure};
use loti_core::evidence::Question;

use super::content::ContentArgs;
use super::inputs::InputArgs;
use super::trust::TrustArgs;
use crate::exit::Status;
use crate::output::{self, Out};
use crate::read::{PastLimit, Who};
use crate::render::events;

/// List each event in the inputs, with the narrowest time bounds that the records give it
#[derive(clap::Args)]
#[command(after_help = "\
Here --node picks events by their creator. Selectors narrow the list, and every record still counts
toward the bounds. Bounds are called proven only on a clock that --reference names.

Examples, in a clone or with a copy of /usr/share/doc/loti-tool/captures:
  loti-tool events captures/line-fragmented.pcapng
  loti-tool events captures/backups --json")]
pub struct Args {
    /// Write JSON Lines, with the bounds on every clock
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    trust: TrustArgs,

    #[command(flatten)]
    content: ContentArgs,

    /// Also take unsigned records, which anyone could have made
    #[arg(long)]
    allow_unsigned: bool,

    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let mut pipeline = args.input.pipeline()?;
    let question = args.content.question(&args.trust, &mut pipeline)?;
    let question = Question { allow_unsigned: args.allow_unsigned, ..question };
    ensure!(
        pipeline.can_be_read_twice() || !pipeline.selectors.nodes.iter().any(Who::is_address),
        "on a pipe, `events` takes a node by its id, and not by its address"
    );
    let of_events = pipeline.selectors.take_those_of_events();
    let reading = pipeline.gather(args.allow_unsigned)?;
    let evidence = reading.evidence()?;
    let inquiry = evidence.inquire(&question);
    let listing = inquiry.list(|event| of_events.match_event(event)).map_err(PastLimit)?;
    for (clock, refusal) in evidence.clocks().filter_map(|it| Some((it, evidence.distrust(it)?))) {
        output::warning(format_args!("the clock of {clock} gives no bounds: {refusal}"));
    }
    events::write(listing, args.json, &pipeline, &mut Out::new())?;
    Ok(reading.status())
}
