//! The path of every reading command. One thread reads, every core verifies, and the caller's
//! thread gets the results in their order.

mod checker;
mod feed;
mod notes;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use loti_core::analysis::Origin;
use loti_core::dissect::{Links, Loti, Parsed};
use loti_core::text::Names;
use loti_core::wire::{NodeId, PublicKey};

use crate::cli::Status;
use crate::input::{Input, Reading};
use crate::output::{self, Out};
use crate::select::Selectors;
use crate::sighting::{Form, Packet, Seen};
pub use checker::Checker;
use feed::Feed;
use notes::Notes;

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

    /// Take everything on this UDP port as LOTI, whatever it looks like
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

/// One selected datagram or proof, with all that is known about it.
pub struct Examined<'a> {
    pub origin: Origin,
    pub packet: &'a Packet,
    pub loti: Loti<'a>,
}

/// What a command does with the stream.
pub trait Consumer {
    /// Whether it tells the user of each incomplete datagram, so that no note need do so.
    const SHOWS_FINDINGS: bool = false;

    fn packet(&mut self, examined: &Examined, out: &mut Out) -> Result<()>;

    /// All that has arrived has been handed over.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

pub struct Pipeline {
    pub inputs: Vec<Input>,
    pub names: Names,
    pub checks: bool,
    pub reading: Reading,
    pub keys: Vec<PublicKey>,
    ports: Vec<u16>,
    selectors: Selectors,
}

/// How a run went, apart from what it found.
pub struct Outcome {
    pub frames: u64,
    /// Frames that could not be read, and so might be LOTI.
    pub unread: u64,
    /// Set if an input could not be read to its end.
    pub trouble: Option<Status>,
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
            reading: Reading::default(),
            ports: args.ports,
            keys: args.keys,
            selectors: args.selectors,
        })
    }

    /// Each input's name, if there is more than one to tell apart.
    pub fn names_of_several(&self, name: fn(&Input) -> String) -> Vec<String> {
        if self.inputs.len() > 1 { self.inputs.iter().map(name).collect() } else { Vec::new() }
    }

    pub fn run<C: Consumer>(&self, consumer: &mut C, out: &mut Out) -> Result<Outcome> {
        let progress = self.progress_bar();
        let checker = Arc::new(Checker::new(&self.keys, self.checks));
        let feed = Feed::start(self, checker.clone(), progress.clone());
        let mut notes = Notes::new(&self.inputs, !C::SHOWS_FINDINGS);
        let (mut started, mut seen, mut selected) = (Some(Instant::now()), 0_u64, 0_u64);
        while let Some(batch) = feed.next() {
            for (sighting, report) in &batch {
                let origin = sighting.origin;
                match (&sighting.seen, report) {
                    (Seen::Packet(packet), Some(report)) => {
                        let parsed = Parsed::new(&packet.payload, packet.form == Form::Proof);
                        let links = Links::default();
                        let loti =
                            Loti { bytes: &packet.payload, parsed: &parsed, report, links: &links };
                        seen += 1;
                        if self.selectors.match_loti(origin, &loti) {
                            selected += 1;
                            notes.packet(origin, packet);
                            consumer.packet(&Examined { origin, packet, loti }, out)?;
                        }
                    }
                    (Seen::Unread(unread), _) if self.selectors.match_frame(origin) => {
                        notes.unread(origin, unread)
                    }
                    _ => {}
                }
            }
            consumer.flush()?;
            if !out.buffer.is_empty() {
                progress.suspend(|| out.flush())?;
            }
            if started.take_if(|started| started.elapsed() > LONG_RUN).is_some()
                && progress.length().is_some()
            {
                progress.set_draw_target(ProgressDrawTarget::stderr());
            }
        }
        progress.finish_and_clear();
        let (ending, limits) = feed.finish()?;
        limits.into_iter().chain(checker.reached()).for_each(|limit| notes.limit(limit));
        let unread = notes.finish();
        if seen == 0 && ending.faults.is_empty() {
            output::note(format_args!(
                "no LOTI datagram in {}. If a port should carry some, --port N shows all that is on it",
                loti_core::text::Count(ending.frames, "frame"),
            ));
        } else if seen > 0 && selected == 0 && self.selectors.are_given() {
            output::note(format_args!(
                "the selectors match none of {}",
                loti_core::text::Count(seen, "datagram")
            ));
        }
        ending.faults.iter().for_each(|fault| output::error(format_args!("{fault:#}")));
        let trouble = (!ending.faults.is_empty()).then_some(Status::Trouble);
        let trouble = trouble.or(ending.interrupted.then_some(Status::Interrupted));
        Ok(Outcome { frames: ending.frames, unread, trouble })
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
