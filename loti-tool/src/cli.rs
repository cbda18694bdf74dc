//! The command line, and how a run ends.

use std::process::ExitCode;

use anstream::ColorChoice;
use clap::{Parser, Subcommand, ValueEnum};

use crate::commands::*;
use crate::output;
use crate::wireshark::extcap;

/// Decode, verify, explain, craft and inject LOTI traffic.
#[derive(Parser)]
#[command(
    name = "loti-tool",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  loti-tool decode capture.pcap
  loti-tool verify capture.pcap
  tcpdump -U -w - udp | loti-tool decode -"
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,

    /// When to use colour
    #[arg(
        long,
        global = true,
        value_name = "WHEN",
        default_value = "auto",
        alias = "colour",
        display_order = 900
    )]
    color: Colour,
}

#[derive(Subcommand)]
enum Command {
    Decode(decode::Args),
    Verify(verify::Args),
    Trace(trace::Args),
    Stats(stats::Args),
    Report(report::Args),
    Extract(extract::Args),
    Craft(Box<craft::Args>),
    Send(send::Args),
    Probe(probe::Args),
    Node(node::Args),
    Ctl(ctl::Args),
    Keygen(node::KeygenArgs),
    Simulate(simulate::Args),
    Wireshark(wireshark::Args),
    Generate(generate::Args),
}

#[derive(Clone, Copy, ValueEnum)]
enum Colour {
    Auto,
    Always,
    Never,
}

/// The exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Done,
    /// An error was found, or there was nothing to verify.
    Failed,
    /// Bad usage, or unreadable input.
    Trouble,
    /// No error was found, but something went unchecked.
    Unchecked,
    /// A node refused a command, with this code.
    Refused(u8),
    Interrupted,
    PipeClosed,
}

impl Status {
    pub fn code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Failed => 1,
            Self::Trouble => 2,
            Self::Unchecked => 3,
            Self::Refused(code) => code,
            Self::Interrupted => 130,
            Self::PipeClosed => 141,
        }
    }
}

pub fn main() -> ExitCode {
    if extcap::is_called() {
        return end(extcap::run(), false);
    }
    let cli = Cli::parse();
    match cli.color {
        Colour::Auto => ColorChoice::Auto,
        Colour::Always => ColorChoice::Always,
        Colour::Never => ColorChoice::Never,
    }
    .write_global();
    // A check that was cut off must not look like one that passed.
    let judges = matches!(cli.command, Command::Verify(_) | Command::Probe(_));
    let result = match cli.command {
        Command::Decode(args) => decode::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Trace(args) => trace::run(args),
        Command::Stats(args) => stats::run(args),
        Command::Report(args) => report::run(args),
        Command::Extract(args) => extract::run(args),
        Command::Craft(args) => craft::run(*args),
        Command::Send(args) => send::run(args),
        Command::Probe(args) => probe::run(args),
        Command::Node(args) => node::run(args),
        Command::Ctl(args) => ctl::run(args),
        Command::Keygen(args) => node::keygen(args),
        Command::Simulate(args) => simulate::run(args),
        Command::Wireshark(args) => wireshark::run(args),
        Command::Generate(args) => generate::run(args),
    };
    end(result, judges)
}

fn end(result: anyhow::Result<Status>, judges: bool) -> ExitCode {
    let status = result.unwrap_or_else(|error| match output::is_closed_pipe(&error) {
        true if judges => Status::PipeClosed,
        true => Status::Done,
        false => {
            output::error(format_args!("{error:#}"));
            Status::Trouble
        }
    });
    ExitCode::from(status.code())
}
