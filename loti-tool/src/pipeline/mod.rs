//! The path of every reading command. One thread reads, every core verifies, and the caller's
//! thread gets the results in their order.

mod admit;
mod checker;
mod feed;
mod fold;
mod notes;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use loti_core::analysis::{Analysis, Discovery, Origin};
use loti_core::text::{Count, Names};
use loti_core::verify::Finding;
use loti_core::wire::{NodeId, PublicKey};

use crate::cli::Status;
use crate::input::{Input, Reading};
use crate::output::{self, Out};
use crate::protocol::{Examined, Protocol};
use crate::select::Selectors;
pub use admit::Gate;
use admit::Wanted;
pub use checker::Checker;
use feed::Feed;
pub use fold::Fold;

/// A run shorter than this shows no progress bar.
const LONG_RUN: Duration = Duration::from_millis(500);

/// The arguments that all reading commands share.
#[derive(clap::Args)]
pub struct InputArgs {
    /// Captures (pcap or pcapng; plain, gzip or zstd), proof files, JSON or hex lines; - is standard input
    #[arg(value_name = "INPUT", required_unless_present = "hex")]
    inputs: Vec<PathBuf>,

    /// Read one datagram, given in hex
    #[arg(long, value_name = "HEX", value_parser = given)]
    hex: Vec<Input>,

    /// Look for this protocol alone, and read hex and raw bytes as it [default: LOTI and OpenMV in captures, else LOTI]
    #[arg(long)]
    protocol: Option<Protocol>,

    /// Take everything on this port as LOTI, or as --protocol, whatever it looks like
    #[arg(long = "port", value_name = "N", value_delimiter = ',')]
    ports: Vec<u16>,

    /// A public key with which to check 64-byte signatures. This grants no trust
    #[arg(long = "pubkey", value_name = "HEX", value_delimiter = ',')]
    keys: Vec<PublicKey>,

    /// Show a node by name
    #[arg(long = "name", value_name = "ID=NAME", value_parser = node_name)]
    names: Vec<(NodeId, String)>,

    #[command(flatten)]
    selectors: Selectors,
}

fn given(text: &str) -> Result<Input> {
    Ok(Input::Given(loti_core::wire::parse_hex(text)?))
}

fn node_name(text: &str) -> Result<(NodeId, String)> {
    let (node, name) = text.split_once('=').ok_or_else(|| anyhow::anyhow!("expected ID=NAME"))?;
    Ok((node.parse()?, name.into()))
}

/// What a command does with the stream.
pub trait Consumer {
    /// Whether it tells the user of each incomplete datagram, so that no note need do so.
    const SHOWS_FINDINGS: bool = false;
    /// Whether it takes a finding that later input may refute only once that is settled.
    const CONCLUDES: bool = false;
    /// Whether it has nothing to say of the companion protocols.
    const LOTI_ONLY: bool = false;

    fn packet(&mut self, examined: &Examined, out: &mut Out) -> Result<()>;

    /// A discovery is over, and one of its datagrams was selected.
    fn discovery(&mut self, _discovery: &Discovery, _out: &mut Out) {}

    /// A finding about an earlier datagram, which only what followed could settle.
    fn late_finding(&mut self, _origin: Origin, _finding: &Finding, _out: &mut Out) {}

    /// All that has arrived has been handed over.
    fn flush(&mut self, _analysis: &Analysis, _out: &mut Out) -> Result<()> {
        Ok(())
    }
}

pub struct Pipeline {
    pub inputs: Vec<Input>,
    pub names: Names,
    pub checks: bool,
    pub reading: Reading,
    pub keys: Vec<PublicKey>,
    pub wanted: Wanted,
    selectors: Selectors,
}

/// How a run went, apart from what it found.
pub struct Outcome {
    pub frames: u64,
    /// Frames that could not be read, and so might be LOTI.
    pub unread: u64,
    /// Set if an input could not be read to its end.
    pub trouble: Option<Status>,
    pub analysis: Analysis,
}

impl Outcome {
    pub fn status(&self) -> Status {
        self.trouble.unwrap_or(Status::Done)
    }
}

impl Pipeline {
    pub fn new(mut args: InputArgs) -> Result<Self> {
        let inputs: Vec<_> =
            args.inputs.iter().map(|path| Input::from(&**path)).chain(args.hex).collect();
        let from_stdin = inputs.iter().filter(|input| matches!(input, Input::Stdin));
        ensure!(from_stdin.count() <= 1, "standard input can be read only once");
        let mut names = Names::default();
        args.names.iter().for_each(|(node, name)| names.insert(*node, name));
        args.selectors.resolve(&names)?;
        Ok(Self {
            inputs,
            names,
            checks: true,
            reading: Reading { protocol: args.protocol.unwrap_or_default(), ..Reading::default() },
            wanted: Wanted { protocol: args.protocol, ports: args.ports, whole_datagrams: false },
            keys: args.keys,
            selectors: args.selectors,
        })
    }

    /// Whether an input is a pipe, whose end may be hours away.
    pub fn is_live(&self) -> bool {
        self.inputs.iter().any(Input::is_live)
    }

    /// Each input's name, if there is more than one to tell apart.
    pub fn names_of_several(&self, for_json: bool) -> Vec<String> {
        let name = if for_json { Input::name } else { Input::label };
        if self.inputs.len() > 1 { self.inputs.iter().map(name).collect() } else { Vec::new() }
    }

    pub fn run<C: Consumer>(&self, consumer: &mut C, out: &mut Out) -> Result<Outcome> {
        let mut wanted = self.wanted.clone();
        if C::LOTI_ONLY {
            let protocol = *wanted.protocol.get_or_insert(Protocol::Loti);
            ensure!(
                protocol == Protocol::Loti,
                "this command is for LOTI alone; decode, verify and extract read {}",
                protocol.table().short_title
            );
        }
        let (progress, checker) =
            (self.progress_bar(), Arc::new(Checker::new(&self.keys, self.checks)));
        let (feed, mut started) =
            (Feed::start(self, wanted, checker.clone(), progress.clone()), Some(Instant::now()));
        let mut fold = Fold::new(self, consumer);
        while let Some(batch) = feed.next() {
            batch.iter().try_for_each(|(sighting, report)| {
                fold.take(sighting.origin, &sighting.seen, report.as_ref(), out)
            })?;
            fold.consumer.flush(&fold.analysis, out)?;
            if !out.buffer.is_empty() {
                progress.suspend(|| out.flush())?;
            }
            fold.reached().chain(checker.reached()).for_each(output::note_limit);
            if started.take_if(|started| started.elapsed() > LONG_RUN).is_some()
                && progress.length().is_some()
            {
                progress.set_draw_target(ProgressDrawTarget::stderr());
            }
        }
        progress.finish_and_clear();
        fold.finish(out);
        out.flush()?;

        let (ending, unread) = (feed.finish()?, fold.notes.finish());
        if fold.seen == 0 && ending.faults.is_empty() {
            let (frames, title) =
                (Count(ending.frames, "frame"), self.reading.protocol.table().short_title);
            let other = match self.wanted.protocol {
                None if C::LOTI_ONLY => ". This command reads no other protocol",
                None => ". OpenNNGP needs --protocol opennngp",
                Some(_) => "",
            };
            output::note(format_args!(
                "no {title} datagram in {frames}. If a port should carry some, --port N shows all that is on it{other}"
            ));
        } else if fold.seen > 0 && fold.selected == 0 {
            output::note(format_args!(
                "the selectors match none of {}",
                Count(fold.seen, "datagram")
            ));
        }
        if let waiting @ 1.. = fold.cameras.unfinished() {
            let messages = Count(waiting, "OpenMV message");
            output::warning(format_args!(
                "could not join {messages}: the input ends before the last fragment"
            ));
        }
        ending.faults.iter().for_each(|fault| output::error(format_args!("{fault:#}")));
        let trouble = (!ending.faults.is_empty()).then_some(Status::Trouble);
        let trouble = trouble.or(ending.interrupted.then_some(Status::Interrupted));
        Ok(Outcome { frames: ending.frames, unread, trouble, analysis: fold.analysis })
    }

    /// Hidden at first. It has a length only if every input is a file.
    fn progress_bar(&self) -> ProgressBar {
        let size = |input: &Input| match input {
            Input::File(path) => {
                path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len())
            }
            _ => None,
        };
        let bar = ProgressBar::with_draw_target(
            self.inputs.iter().map(size).sum(),
            ProgressDrawTarget::hidden(),
        );
        let style = ProgressStyle::with_template(
            "{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left",
        );
        bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
    }
}
