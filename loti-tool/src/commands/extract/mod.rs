//! `extract`

mod channels;

use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use foldhash::HashSet;
use loti_core::limits;
use loti_core::text::{Count, Hex};
use loti_core::wire::{Digest, NodeId};
use sha2::{Digest as _, Sha256};

use crate::cli::Status;
use crate::output::{self, Out};
use crate::pipeline::{Consumer, InputArgs, Pipeline};
use crate::protocol::{Decoded, Examined};
use crate::system;
use channels::Channels;

/// Save a proof and the content of each proven event, or the data of OpenMV channels
#[derive(clap::Args)]
#[command(after_help = "\
Each event gives HASH.loti and HASH.content, from the first sound response. That one is mostly on
the creator's own clock; --reference picks another. A file with other bytes is never overwritten.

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
    folder: PathBuf,
    clocks: Vec<NodeId>,
    allow_unsigned: bool,
    done: HashSet<Digest>,
    events: u64,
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
        folder,
        clocks,
        allow_unsigned,
        done: HashSet::default(),
        events: 0,
        unsigned: 0,
    };
    let out = &mut Out::new();
    let status = pipeline.run(&mut extract, out)?.status();
    extract.channels.finish(out)?;
    out.flush()?;
    let reads = extract.channels.reads;
    if reads > 0 {
        output::note(format_args!("extracted {} from OpenMV channels", Count(reads, "read")));
    }
    if extract.events > 0 || reads == 0 {
        output::note(format_args!("extracted {}", Count(extract.events, "proven event")));
    }
    if extract.unsigned > 0 && !allow_unsigned {
        output::note(format_args!(
            "passed over {}; --allow-unsigned takes them",
            Count(extract.unsigned, "unsigned response")
        ));
    }
    Ok(status)
}

impl Consumer for Extract {
    fn packet(&mut self, examined: &Examined, out: &mut Out) -> Result<()> {
        let loti = match &examined.decoded {
            Decoded::Loti(loti) => loti,
            Decoded::OpenMv(piece) => return self.channels.add(examined, piece, out),
            Decoded::OpenNngp(_) => return Ok(()),
        };
        self.unsigned += u64::from(loti.report.is_merely_unsigned());
        let export = loti
            .export(self.allow_unsigned)
            .filter(|export| self.clocks.is_empty() || self.clocks.contains(&export.clock));
        let Some(export) = export.filter(|export| self.done.insert(export.event)) else {
            return Ok(());
        };
        if self.done.len() >= limits::EVENTS.most {
            output::note_limit(limits::EVENTS);
            self.done.clear();
        }
        self.events += 1;
        for (extension, bytes) in export.files() {
            out.line(save(&self.folder, &export.event.to_string(), extension, &bytes)?.display());
        }
        Ok(())
    }
}

/// Writes `STEM.EXTENSION` or, if that holds other bytes, a name with a hash of these as well.
fn save(folder: &Path, stem: &str, extension: &str, bytes: &[u8]) -> Result<PathBuf> {
    let digest = Sha256::digest(bytes);
    for name in [format!("{stem}.{extension}"), format!("{stem}-{}.{extension}", Hex(&digest[..8]))]
    {
        let path = folder.join(name);
        let written = OpenOptions::new()
            .write(true)
            .create_new(true)
            .open(&path)
            .and_then(|mut file| file.write_all(bytes));
        match written {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                if path.is_file()
                    && system::read_at_most(&path, bytes.len()).is_ok_and(|there| there == bytes)
                {
                    return Ok(path);
                }
            }
            written => {
                return written
                    .with_context(|| format!("cannot write {}", path.display()))
                    .map(|()| path);
            }
        }
    }
    bail!("other files in {} have both names for {stem}.{extension}", folder.display())
}
