//! `extract`

mod channels;
mod files;
mod proofs;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use loti_core::analysis::Analysis;
use loti_core::text::Count;
use loti_core::wire::NodeId;

use crate::cli::Status;
use crate::output::{self, Out};
use crate::pipeline::{Consumer, InputArgs, Pipeline};
use crate::protocol::{Decoded, Examined};
use channels::Channels;
use proofs::Proofs;

/// Save a proof and the content of each proven event, or the data of OpenMV channels
#[derive(clap::Args)]
#[command(after_help = "\
Each event gives HASH.loti and HASH.content, from the first sound response. That one is mostly on
the creator's own clock; --reference picks another. Nothing is taken from a clock that has forked.
A file with other bytes is never overwritten.

Each read from an OpenMV channel gives channel-N-NUMBER.bin, and a camera frame an image beside it.

Example:
  loti-tool extract capture.pcap -o proofs")]
pub struct Args {
    /// The folder; made if there is none
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,

    /// Only proofs on the clock of this node, or of any that is given so
    #[arg(long = "reference", value_name = "ID", value_delimiter = ',')]
    clocks: Vec<NodeId>,

    /// Also take chains in which no record is signed
    #[arg(long)]
    allow_unsigned: bool,

    #[command(flatten)]
    input: InputArgs,
}

struct Extract {
    is_live: bool,
    clocks: Vec<NodeId>,
    allow_unsigned: bool,
    proofs: Proofs,
    unsigned: u64,
    channels: Channels,
}

pub fn run(args: Args) -> Result<Status> {
    let Args { output: folder, clocks, allow_unsigned, input } = args;
    let pipeline = Pipeline::new(input)?;
    fs::create_dir_all(&folder)
        .with_context(|| format!("cannot make the folder {}", folder.display()))?;
    let mut extract = Extract {
        channels: Channels::new(folder.clone()),
        is_live: pipeline.is_live(),
        clocks,
        allow_unsigned,
        proofs: Proofs::new(folder),
        unsigned: 0,
    };
    let out = &mut Out::new();
    let outcome = pipeline.run(&mut extract, out)?;
    let trust = outcome.analysis.trust();
    extract.proofs.save_waiting(&trust, out)?;
    extract.proofs.take_back(&trust);
    extract.channels.finish(out)?;
    out.flush()?;
    let reads = extract.channels.reads;
    if reads > 0 {
        output::note(format_args!("extracted {} from OpenMV channels", Count(reads, "read")));
    }
    if extract.proofs.events > 0 || reads == 0 {
        output::note(format_args!("extracted {}", Count(extract.proofs.events, "proven event")));
    }
    if extract.unsigned > 0 && !allow_unsigned {
        output::note(format_args!(
            "passed over {}; --allow-unsigned takes them",
            Count(extract.unsigned, "unsigned response")
        ));
    }
    Ok(outcome.status())
}

impl Consumer for Extract {
    fn packet(&mut self, examined: &Examined, out: &mut Out) -> Result<()> {
        let loti = match &examined.decoded {
            Decoded::Loti(loti) => loti,
            Decoded::OpenMv(piece) => return self.channels.add(examined, piece, out),
            Decoded::OpenNngp(_) => return Ok(()),
        };
        self.unsigned += u64::from(loti.report.is_merely_unsigned());
        if let Some(export) = loti.export(self.allow_unsigned)
            && (self.clocks.is_empty() || self.clocks.contains(&export.claim.bounds.clock))
        {
            self.proofs.offer(&export);
        }
        Ok(())
    }

    fn flush(&mut self, analysis: &Analysis, out: &mut Out) -> Result<()> {
        if self.proofs.is_full() || (self.is_live && self.proofs.is_waiting()) {
            self.proofs.save_waiting(&analysis.trust(), out)?;
        }
        Ok(())
    }
}
