//! `decode`

use anyhow::Result;

use super::show::{self, Lines};
use crate::cli::Status;
use crate::input::Input;
use crate::json;
use crate::output::Out;
use crate::pipeline::{Consumer, Examined, InputArgs, Pipeline};

/// Show what each datagram says, and whether its proof holds
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loti-tool decode capture.pcap
  loti-tool decode capture.pcap -V --type response --verdict invalid
  tcpdump -U -w - udp | loti-tool decode -")]
pub struct Args {
    /// Show the field tree, with each check of a chain marked
    #[arg(short = 'V', long)]
    tree: bool,

    /// Show the field tree with the bytes beside it
    #[arg(short = 'x', long)]
    bytes: bool,

    /// Write JSON Lines
    #[arg(long, conflicts_with_all = ["tree", "bytes"])]
    json: bool,

    /// Read the structure only: check no hash, link or signature
    #[arg(long)]
    no_verify: bool,

    #[command(flatten)]
    input: InputArgs,
}

enum Style {
    Line,
    Tree { with_bytes: bool },
    Json { inputs: Vec<String> },
}

struct Decode<'a> {
    pipeline: &'a Pipeline,
    style: Style,
    lines: Lines<'a>,
}

pub fn run(args: Args) -> Result<Status> {
    let mut pipeline = Pipeline::new(args.input)?;
    pipeline.checks = !args.no_verify;
    let style = match (args.json, args.tree || args.bytes) {
        (true, _) => Style::Json { inputs: pipeline.names_of_several(Input::name) },
        (_, true) => Style::Tree { with_bytes: args.bytes },
        _ => Style::Line,
    };
    let lines = Lines::new(&pipeline.names, pipeline.names_of_several(Input::label));
    let mut decode = Decode { pipeline: &pipeline, style, lines };
    Ok(pipeline.run(&mut decode, &mut Out::new())?.status())
}

impl Consumer for Decode<'_> {
    fn packet(&mut self, examined: &Examined, out: &mut Out) -> Result<()> {
        if let Style::Json { inputs } = &self.style {
            let input = inputs.get(examined.origin.input as usize);
            json::packet(&mut out.buffer, examined, input.map(String::as_str));
            return Ok(());
        }
        self.lines.write(examined.origin, examined.packet.flow, &examined.loti, out);
        if let Style::Tree { with_bytes } = self.style {
            show::tree(&examined.loti, &self.pipeline.names, with_bytes, out);
        }
        Ok(())
    }
}
