//! The command line. Each command has a file, which turns its arguments into plain values.

mod behaviour;
mod content;
mod craft;
#[cfg(unix)]
mod ctl;
mod cut;
mod decode;
mod events;
mod extcap;
mod extract;
mod generate;
mod health;
pub mod inputs;
mod keygen;
#[cfg(unix)]
mod node;
mod overview;
mod probe;
mod prove;
mod proxy;
mod report;
mod send;
mod simulate;
mod stamp;
mod stats;
pub mod style;
mod trace;
mod trust;
mod verify;
mod wireshark;

use std::process::ExitCode;

use anstream::ColorChoice;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};

use crate::exit::Status;
use crate::output;
use crate::read::PastLimit;

/// Decode, verify, explain, craft and inject LOTI traffic.
#[derive(Parser)]
#[command(
    name = "loti-tool",
    version,
    max_term_width = 100,
    after_help = "\
`loti-tool help COMMAND` has that command's options, and more examples. The manual and the
folder `captures` are in a clone, and with the Debian package in /usr/share/doc/loti-tool.

Examples:
  loti-tool simulate -o demo.pcap --nodes 5 --down 3@30
  loti-tool verify demo.pcap
  loti-tool health demo.pcap
  tcpdump -U -w - not tcp | loti-tool decode -"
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
    Health(health::Args),
    Trace(trace::Args),
    Stats(stats::Args),
    Report(report::Args),
    Cut(cut::Args),
    Stamp(stamp::Args),
    Events(events::Args),
    Prove(prove::Args),
    Extract(extract::Args),
    Craft(Box<craft::Args>),
    Send(send::Args),
    Probe(probe::Args),
    Proxy(proxy::Args),
    #[cfg(unix)]
    Node(node::Args),
    #[cfg(unix)]
    Ctl(ctl::Args),
    Keygen(keygen::Args),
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

pub fn main() -> ExitCode {
    if extcap::is_called() {
        return end(extcap::run(), false);
    }
    let matches = overview::describe(Cli::command()).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match cli.color {
        Colour::Auto => ColorChoice::Auto,
        Colour::Always => ColorChoice::Always,
        Colour::Never => ColorChoice::Never,
    }
    .write_global();
    // A check that was cut off must not look like a check that passed.
    let judges = matches!(
        cli.command,
        Command::Verify(_)
            | Command::Health(_)
            | Command::Probe(_)
            | Command::Prove(_)
            | Command::Stamp(_)
    ) || matches!(&cli.command, Command::Report(args) if args.asks())
        || matches!(&cli.command, Command::Send(args) if args.expects());
    let result = match cli.command {
        Command::Decode(args) => decode::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Health(args) => health::run(args),
        Command::Trace(args) => trace::run(args),
        Command::Stats(args) => stats::run(args),
        Command::Report(args) => report::run(args),
        Command::Cut(args) => cut::run(args),
        Command::Stamp(args) => stamp::run(args),
        Command::Events(args) => events::run(args),
        Command::Prove(args) => prove::run(args),
        Command::Extract(args) => extract::run(args),
        Command::Craft(args) => craft::run(*args),
        Command::Send(args) => send::run(args),
        Command::Probe(args) => probe::run(args),
        Command::Proxy(args) => proxy::run(args),
        #[cfg(unix)]
        Command::Node(args) => node::run(args),
        #[cfg(unix)]
        Command::Ctl(args) => ctl::run(args),
        Command::Keygen(args) => keygen::run(args),
        Command::Simulate(args) => simulate::run(args),
        Command::Wireshark(args) => wireshark::run(args),
        Command::Generate(args) => generate::run(args, Cli::command()),
    };
    end(result, judges)
}

fn end(result: anyhow::Result<Status>, judges: bool) -> ExitCode {
    let status = result.unwrap_or_else(|error| match output::is_closed_pipe(&error) {
        true if judges => Status::PipeClosed,
        true => Status::Done,
        false => {
            output::error(format_args!("{error:#}"));
            if error.is::<PastLimit>() { Status::Unchecked } else { Status::Trouble }
        }
    });
    ExitCode::from(status.code())
}
