//! Wireshark's extcap interface: a simulated network, played live.

use std::ffi::OsString;
use std::path::PathBuf;

use super::simulate;
use anyhow::{Context, Result};
use clap::Parser;

use crate::exit::Status;
use crate::output::Out;

const INTERFACES: &str = concat!(
    "extcap {version=",
    env!("CARGO_PKG_VERSION"),
    "}\ninterface {value=loti-sim}{display=LOTI simulated network}",
);
const LINK_TYPES: &str = "dlt {number=1}{name=EN10MB}{display=Ethernet}";
/// Each is a flag of `simulate`.
const OPTIONS: &str = "\
arg {number=0}{call=--nodes}{display=Nodes}{type=unsigned}{range=2,200}{default=6}
arg {number=1}{call=--topology}{display=Topology}{type=selector}
value {arg=1}{value=mesh}{display=Random mesh}{default=true}
value {arg=1}{value=line}{display=Line}
value {arg=1}{value=ring}{display=Ring}
value {arg=1}{value=star}{display=Star}
value {arg=1}{value=tree}{display=Tree}
arg {number=2}{call=--routing}{display=Routing}{type=selector}
value {arg=2}{value=static}{display=Static}{default=true}
value {arg=2}{value=flood}{display=Flood}
arg {number=3}{call=--loss}{display=Share of datagrams lost}{type=double}{range=0,1}{default=0}
arg {number=4}{call=--tamper}{display=Node that tampers}{tooltip=A node's number; empty for none}{type=string}";
/// A day: longer than anyone watches.
const DURATION: &str = "86400";

#[derive(Parser)]
#[command(ignore_errors = true)]
struct Args {
    #[arg(long)]
    extcap_interfaces: bool,
    #[arg(long)]
    extcap_dlts: bool,
    #[arg(long)]
    extcap_config: bool,
    #[arg(long)]
    capture: bool,
    #[arg(long)]
    fifo: Option<PathBuf>,
    #[arg(long)]
    extcap_interface: Option<String>,
    #[arg(long, num_args = 0..=1)]
    extcap_version: Option<String>,
    #[arg(long, allow_hyphen_values = true)]
    extcap_capture_filter: Option<String>,
    #[arg(long, default_value = "6")]
    nodes: String,
    #[arg(long, default_value = "mesh")]
    topology: String,
    #[arg(long, default_value = "static")]
    routing: String,
    #[arg(long, default_value = "0")]
    loss: String,
    #[arg(long, num_args = 0..=1)]
    tamper: Option<String>,
}

#[derive(Parser)]
struct Simulate {
    #[command(flatten)]
    args: simulate::Args,
}

/// Whether Wireshark, and not a person, has started the program.
pub fn is_called() -> bool {
    std::env::args_os().nth(1).is_some_and(|first| {
        first == "--capture" || first.as_encoded_bytes().starts_with(b"--extcap-")
    })
}

pub fn run() -> Result<Status> {
    let args = Args::parse();
    let mut out = Out::new();
    if !args.capture {
        let answers = [
            (args.extcap_interfaces, INTERFACES),
            (args.extcap_dlts, LINK_TYPES),
            (args.extcap_config, OPTIONS),
        ];
        answers.iter().filter(|(asked, _)| *asked).for_each(|(_, answer)| out.line(answer));
        return out.flush().map(|()| Status::Done);
    }
    let chosen = [
        ("--nodes", args.nodes),
        ("--topology", args.topology),
        ("--routing", args.routing),
        ("--loss", args.loss),
    ];
    let chosen = chosen
        .into_iter()
        .chain(args.tamper.filter(|node| !node.is_empty()).map(|node| ("--tamper", node)));
    let mut line = ["simulate", "--live", "--quiet", "--duration", DURATION, "-o"]
        .map(OsString::from)
        .to_vec();
    line.push(args.fifo.context("--capture needs --fifo")?.into());
    line.extend(chosen.flat_map(|(flag, value)| [flag.into(), value.into()]));
    simulate::run(Simulate::try_parse_from(line)?.args)
}
