//! `extract`

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use foldhash::HashSet;
use loti_core::evidence::{Name, Question, Room};
use loti_core::inspect::{Dissection, Inspected, LOTI, Recorder};
use loti_core::openmv::{Channels, Extracted};
use loti_core::text::Count;

use super::inputs::InputArgs;
use super::trust::TrustArgs;
use crate::exit::Status;
use crate::output::{self, Out};
use crate::read::Consumer;
use crate::write::{Proofs, save};

/// Save a proof and the content of each event, or the data of OpenMV channels
#[derive(clap::Args)]
#[command(after_help = "\
Each event gives HASH.loti and HASH.content, from its first sound response or proof file, or from a
snapshot. That proof is mostly on the creator's own clock, and is not called proven. With --reference,
each proof is proven on a named clock. Nothing is taken that other records refute, such as by a fork.
A file with other bytes is never overwritten.

Each read from an OpenMV channel gives channel-N-NUMBER.bin, and a camera frame an image beside it.
A file with a gap has -partial in its name.

Example:
  loti-tool extract capture.pcap -o proofs")]
pub struct Args {
    /// The folder to save into, which is made if it does not exist
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,

    #[command(flatten)]
    trust: TrustArgs,

    /// Also take chains in which no record is signed
    #[arg(long)]
    allow_unsigned: bool,

    #[command(flatten)]
    input: InputArgs,
}

/// Each save from a pipe weighs all records so far. Once that is no longer cheap, it takes at most
/// one part in this many of the time.
const PATIENCE: u32 = 8;
const CHEAP: Duration = Duration::from_millis(2);

struct Extract<'q> {
    proofs: Proofs<'q>,
    /// On a pipe: the events that have come since the last were saved.
    fresh: Option<HashSet<Name>>,
    next_save: Instant,
    channels: Channels,
    folder: PathBuf,
}

pub fn run(args: Args) -> Result<Status> {
    let Args { output: folder, trust, allow_unsigned, input } = args;
    let mut pipeline = input.pipeline()?;
    let question = Question { allow_unsigned, ..trust.question(&mut pipeline.names)? };
    pipeline.refuse_to_redact("each proof")?;
    pipeline.settings.room = Room::QUESTIONS;
    fs::create_dir_all(&folder)
        .with_context(|| format!("cannot make the folder {}", folder.display()))?;
    let mut extract = Extract {
        channels: Channels::default(),
        folder: folder.clone(),
        fresh: pipeline.is_live().then(HashSet::default),
        next_save: Instant::now(),
        proofs: Proofs::new(folder, &question),
    };
    let out = &mut Out::new();
    let reading = pipeline.run(&mut extract, out)?;
    let evidence = reading.evidence()?;
    extract.proofs.save_rest(evidence, out)?;
    for (clock, refusal) in
        question.clocks.iter().filter_map(|it| Some((it, evidence.distrust(*it)?)))
    {
        output::warning(format_args!("nothing is proven on the clock of {clock}: {refusal}"));
    }
    let mut files = Vec::new();
    let mut totals: Vec<_> = extract.channels.finish(&mut files).into_iter().collect();
    extract.save(files, out)?;
    out.flush()?;
    if totals.is_empty() && pipeline.options.protocol != &LOTI {
        totals.push(format!(
            "nothing: no {} packet carries a file",
            pipeline.options.protocol.short_title
        ));
    } else if extract.proofs.events > 0 || totals.is_empty() {
        let events = extract.proofs.events;
        totals.push(match (question.is_asked(), allow_unsigned) {
            (true, false) => Count(events, "proven event").to_string(),
            (true, true) => Count(events, "event").to_string(),
            _ => format!(
                "{}. No clock was named as trusted; --reference does that",
                Count(events, "event")
            ),
        });
    }
    totals.iter().for_each(|total| output::note(format_args!("extracted {total}")));
    let [_, unsigned] = evidence.left_out();
    if unsigned > 0 && !allow_unsigned {
        let unsigned = Count(unsigned, "unsigned response");
        output::note(format_args!("passed over {unsigned}; --allow-unsigned takes them"));
    }
    let is_in_doubt = extract.proofs.is_in_doubt() || evidence.forgot().is_some();
    Ok(reading.trouble.unwrap_or(if is_in_doubt { Status::Unchecked } else { Status::Done }))
}

impl Extract<'_> {
    fn save(&self, files: Vec<Extracted>, out: &mut Out) -> Result<()> {
        for Extracted { stem, extension, bytes, note } in files {
            let path = save(&self.folder, &stem, extension, &bytes)?;
            out.line(path.display());
            note.iter().for_each(|note| output::note(format_args!("{} {note}", path.display())));
        }
        Ok(())
    }
}

impl Consumer for Extract<'_> {
    fn packet(&mut self, inspected: &Inspected, out: &mut Out) -> Result<()> {
        if let Dissection::OpenMv(piece) = &inspected.dissection {
            let mut files = Vec::new();
            self.channels.take(inspected.origin, &inspected.packet, piece, &mut files);
            self.save(files, out)?;
        }
        if let Some(fresh) = &mut self.fresh {
            let records = inspected.loti().into_iter().flat_map(|it| it.parsed.records()).flatten();
            let events = records.filter(|(_, record)| record.tick().is_none());
            fresh.extend(events.filter_map(|(_, it)| Some((it.creator, it.hash.digest()?))));
        }
        Ok(())
    }

    fn flush(&mut self, recorder: &Recorder, out: &mut Out) -> Result<()> {
        let due =
            self.fresh.as_mut().filter(|it| !it.is_empty() && Instant::now() >= self.next_save);
        if let Some((evidence, events)) = recorder.evidence().zip(due) {
            let started = Instant::now();
            self.proofs.save_early(evidence, std::mem::take(events), out)?;
            self.next_save = Instant::now() + started.elapsed().saturating_sub(CHEAP) * PATIENCE;
        }
        Ok(())
    }
}
