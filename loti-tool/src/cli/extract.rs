//! `extract`

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use loti_core::inspect::{PROTOCOLS, Recorder};
use loti_core::internal::loti;
use loti_core::internal::loti::analysis::{Analysis, files_of};
use loti_core::internal::loti::dissect::{Loti, Parsed};
use loti_core::internal::loti::evidence::{Graph, Pool};
use loti_core::internal::protocol::{Extracted, Extractor, Inspected};
use loti_core::internal::text::Count;
use loti_core::wire::NodeId;

use super::inputs::InputArgs;
use crate::exit::Status;
use crate::output::{self, Out};
use crate::read::Consumer;
use crate::write::{Proofs, save};

/// Save a proof and the content of each proven event, or the data of OpenMV channels
#[derive(clap::Args)]
#[command(after_help = "\
Each event gives HASH.loti and HASH.content, from the first sound response. That one is mostly on
the creator's own clock; --reference picks another. Nothing is taken from a clock that has forked.
A file with other bytes is never overwritten.

Each read from an OpenMV channel gives channel-N-NUMBER.bin, and a camera frame an image beside it.
A file with a gap has -partial in its name.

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
    /// Their records are no chains yet.
    snapshots: Pool,
    unsigned: u64,
    extractors: Vec<Box<dyn Extractor>>,
    folder: PathBuf,
}

pub fn run(args: Args) -> Result<Status> {
    let Args { output: folder, clocks, allow_unsigned, input } = args;
    let pipeline = input.pipeline()?;
    pipeline.refuse_to_redact("each proof")?;
    fs::create_dir_all(&folder)
        .with_context(|| format!("cannot make the folder {}", folder.display()))?;
    let mut extract = Extract {
        extractors: PROTOCOLS.iter().filter_map(|protocol| Some(protocol.extractor?())).collect(),
        folder: folder.clone(),
        is_live: pipeline.is_live(),
        clocks,
        allow_unsigned,
        proofs: Proofs::new(folder),
        snapshots: Pool::new(allow_unsigned, &pipeline.settings.keys),
        unsigned: 0,
    };
    let out = &mut Out::new();
    let reading = pipeline.run(&mut extract, out)?;
    let trust = reading.analysis()?.trust();
    extract.proofs.save_waiting(&trust, out)?;
    extract.snapshots.reached.into_iter().for_each(output::note_limit);
    let graph = Graph::new(&extract.snapshots, &trust);
    let clocks =
        if extract.clocks.is_empty() { graph.clocks().collect() } else { extract.clocks.clone() };
    for clock in clocks {
        graph.each_on(clock, |event, claim, chain| {
            if !extract.clocks.is_empty() || graph.pool.record(event).creator == clock {
                extract.proofs.offer(claim, || files_of(&claim, chain()));
            }
        });
        extract.proofs.save_waiting(&trust, out)?;
    }
    extract.proofs.take_back(&trust);
    let mut files = Vec::new();
    let mut totals: Vec<_> =
        extract.extractors.iter_mut().filter_map(|it| it.finish(&mut files)).collect();
    extract.save(files, out)?;
    out.flush()?;
    if totals.is_empty() && pipeline.options.protocol != &loti::PROTOCOL {
        totals.push(format!(
            "nothing: no {} packet carries a file",
            pipeline.options.protocol.short_title
        ));
    } else if extract.proofs.events > 0 || totals.is_empty() {
        totals.push(Count(extract.proofs.events, "proven event").to_string());
    }
    totals.iter().for_each(|total| output::note(format_args!("extracted {total}")));
    if extract.unsigned > 0 && !allow_unsigned {
        output::note(format_args!(
            "passed over {}; --allow-unsigned takes them",
            Count(extract.unsigned, "unsigned response")
        ));
    }
    Ok(reading.status())
}

impl Extract {
    fn save(&self, files: Vec<Extracted>, out: &mut Out) -> Result<()> {
        for Extracted { stem, extension, bytes, note } in files {
            let path = save(&self.folder, &stem, extension, &bytes)?;
            out.line(path.display());
            note.iter().for_each(|note| output::note(format_args!("{} {note}", path.display())));
        }
        Ok(())
    }
}

impl Consumer for Extract {
    fn packet(&mut self, inspected: &Inspected, out: &mut Out) -> Result<()> {
        let mut files = Vec::new();
        self.extractors.iter_mut().for_each(|extractor| extractor.take(inspected, &mut files));
        self.save(files, out)?;
        let Some(loti) = Loti::of(inspected) else { return Ok(()) };
        if let Parsed::Bundle(_) = loti.parsed {
            self.snapshots.add(&loti, true);
        }
        self.unsigned += u64::from(loti.report.is_merely_unsigned());
        if let Some(export) = loti.export(self.allow_unsigned)
            && (self.clocks.is_empty() || self.clocks.contains(&export.claim.bounds.clock))
        {
            self.proofs.offer(export.claim, || export.files());
        }
        Ok(())
    }

    fn flush(&mut self, recorder: &Recorder, out: &mut Out) -> Result<()> {
        let is_due = self.proofs.is_full() || (self.is_live && self.proofs.is_waiting());
        if let Some(analysis) = recorder.memory::<Analysis>().filter(|_| is_due) {
            self.proofs.save_waiting(&analysis.trust(), out)?;
        }
        Ok(())
    }
}
