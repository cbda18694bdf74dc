//! `cut`

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::inputs::InputArgs;
use crate::cut::Cut;
use crate::exit::Status;
use crate::read::{Input, is_capture_input, spooled};
use crate::write::{Force, Format, Precious, Target};

/// Save a part of a capture that still shows the same fault, or an anonymous copy of a capture
#[derive(clap::Args)]
#[command(after_help = "\
The selected datagrams keep their original frames, their IP fragments and their ICMP errors. A query
that is selected whole also keeps the gossip that its outcome rests on. With no selector, every frame
is kept. In pcapng, each datagram with a finding or an incident gets a comment, which any Wireshark shows.
A warning names each verdict, finding, outcome or incident that the result does not keep.

Examples:
  loti-tool cut capture.pcap --discovery 3 -o one-query.pcapng
  loti-tool cut capture.pcap -o commented.pcapng
  loti-tool cut capture.pcap --anonymise -o bug-report.pcapng")]
pub struct Args {
    /// The new capture: pcap if the name ends in .pcap or .cap, else pcapng; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Replace every key, id, hash, salt, signature, content and address, and leave out other traffic. Sizes, ports and times stay
    #[arg(long, alias = "anonymize")]
    anonymise: bool,

    #[command(flatten)]
    force: Force,

    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let mut pipeline = args.input.unprepared(None)?;
    ensure!(
        args.anonymise || !pipeline.redacts,
        "the original frames hold the content, so --redact cannot apply. --anonymise replaces the content"
    );
    ensure!(
        !matches!(pipeline.inputs[..], [Input::Interface(_)]),
        "cut reads its input twice, so it cannot capture. Save a capture first, with tcpdump or dumpcap"
    );
    let target = Target::new(
        Some(&args.output),
        true,
        &pipeline.inputs,
        args.force.or(&[Precious::Capture]),
    )?;
    pipeline.inputs = pipeline.inputs.into_iter().map(spooled).collect::<Result<_>>()?;
    for input in &pipeline.inputs {
        ensure!(
            is_capture_input(input).with_context(|| input.label())?,
            "{} is not a capture, so it has no frames to cut. `decode -w` makes a capture of hex or JSON",
            input.label()
        );
    }
    let is_pcap = target.extension().and_then(|it| Format::of_extension(&it)) == Some(Format::Pcap);
    Cut { target, is_pcap, anonymises: args.anonymise }.run(pipeline)
}
