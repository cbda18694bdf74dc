//! `health`

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

use anyhow::{Context, Result};
use loti_core::evidence::Room;

use super::inputs::InputArgs;
use crate::exit::Status;
use crate::output::Out;
use crate::render::health::Watch;
use crate::render::metrics::Metrics;

/// Say what broke, at which node and since when, and what to do about it
#[derive(clap::Args)]
#[command(after_help = "\
Times are in UTC. On a pipe, each incident is printed as it opens and as it closes.
--node, --sender, --since and --until pick incidents. The other selectors narrow only the counts.

Exit status:
  0  healthy: the links in view work both ways, and the queries in view were answered
  1  an incident is open at the end
  2  bad usage, or an input could not be read to its end
  3  no incident is open, but the capture shows too little to tell

Examples, in a clone or with a copy of /usr/share/doc/loti-tool/captures:
  loti-tool health captures/incidents/node-down.pcap.gz
  loti-tool health -i any --metrics 9464")]
pub struct Args {
    /// Write JSON Lines
    #[arg(long)]
    json: bool,

    /// Serve metrics for Prometheus; a port without a host is on loopback
    #[arg(long, value_name = "[HOST:]PORT", value_parser = listening)]
    metrics: Option<SocketAddr>,

    #[command(flatten)]
    input: InputArgs,
}

fn listening(text: &str) -> Result<SocketAddr> {
    let bare = text.parse::<u16>().ok().map(|port| (Ipv4Addr::LOCALHOST, port).into());
    bare.or_else(|| text.to_socket_addrs().ok()?.next())
        .context("expected a port, or HOST:PORT such as 0.0.0.0:9464")
}

pub fn run(args: Args) -> Result<Status> {
    let mut pipeline = args.input.pipeline()?;
    pipeline.find_incidents();
    if !pipeline.is_live() {
        pipeline.settings.room = Room::FILES;
    }
    pipeline.options.keeps_time = true;
    let mut watch = Watch::new(&pipeline, args.json, args.metrics.map(Metrics::serve).transpose()?);
    let out = &mut Out::new();
    let reading = pipeline.run(&mut watch, out)?;
    let status = watch.conclude(&reading, out)?;
    out.flush().map(|()| status)
}
