//! `simulate`

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use loti_core::simulate::{Fault, Quirk, Scenario, Simulation, Topology};
use loti_core::text::Count;
use loti_core::verify::Code;
use loti_core::wire::{ReferenceBuf, Timestamp};
use loti_core::{json, limits};
use serde_json::json;

use super::behaviour::{BehaviourArgs, RoutingName};
use crate::environment::{self, SEEDED_TIME};
use crate::exit::Status;
use crate::interrupt;
use crate::output::{self, Out};
use crate::values::{self, one_of};
use crate::words::quirks;
use crate::write::{Force, LEAST_MTU, Precious, Target};

/// Run a network of nodes in virtual time, and write its traffic as a capture
#[derive(clap::Args)]
#[command(after_help = "\
Nodes are numbered from 1, and node N has the address 10.77.0.N. Each publishes and asks about once
in 10 s, for another node's event that is at least 12 s old. Datagrams are recorded as they leave,
so lost datagrams are in the capture too.

Examples:
  loti-tool simulate -o mesh.pcap --nodes 20 --duration 120
  loti-tool simulate -o odd.pcap --topology line --tamper 2 --offset 4=42 --down 5@30-50")]
pub struct Args {
    /// The capture: pcapng if the name ends in .pcapng, else pcap; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    #[command(flatten)]
    force: Force,

    /// How many nodes
    #[arg(long, value_name = "N", default_value = "10", value_parser = clap::value_parser!(u16).range(2..=1000))]
    nodes: u16,

    /// How long the nodes publish and ask
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = values::seconds)]
    duration: Duration,

    /// The same seed gives the same file
    #[arg(long, value_name = "N", default_value = "1")]
    seed: u64,

    /// How the nodes are linked; a mesh is random, with 1.3 links a node
    #[arg(long, default_value = "mesh", value_parser = one_of(&Topology::ALL, Topology::name))]
    topology: Topology,

    /// The share of datagrams that are lost
    #[arg(long, value_name = "FRACTION", default_value = "0", value_parser = values::fraction)]
    loss: f64,

    /// Each link's delay
    #[arg(long, value_name = "SECONDS", default_value = "0.005", value_parser = values::seconds)]
    latency: Duration,

    /// The most that is added to a delay at random
    #[arg(long, value_name = "SECONDS", default_value = "0.001", value_parser = values::seconds)]
    jitter: Duration,

    /// Larger IP packets are fragmented
    #[arg(long, value_name = "BYTES", default_value = "1500", value_parser = clap::value_parser!(u16).range(i64::from(LEAST_MTU)..))]
    mtu: u16,

    /// Use IPv6 addresses
    #[arg(long)]
    ipv6: bool,

    /// Run unsigned nodes
    #[arg(long)]
    unsigned: bool,

    /// Write each datagram at its real time, starting now
    #[arg(long)]
    live: bool,

    /// Report nothing
    #[arg(short, long, conflicts_with = "json")]
    quiet: bool,

    /// Report as one JSON line, with the nodes, the links, and the true time of each event
    #[arg(long)]
    json: bool,

    /// Set a node's clock ahead, or behind
    #[arg(long = "offset", value_name = "NODE=SECONDS", value_parser = offset, help_heading = "Faults")]
    offsets: Vec<Fault>,

    /// Stop a node at FROM seconds, for good or until UNTIL seconds
    #[arg(long = "down", value_name = "NODE@FROM[-UNTIL]", value_parser = down, help_heading = "Faults")]
    downs: Vec<Fault>,

    /// Have a node plant a fault in its responses [default fault: hash-mismatch]
    #[arg(long = "tamper", value_name = "NODE[:CODE]", value_parser = tamper, help_heading = "Faults")]
    tampers: Vec<Fault>,

    /// Have a node sign two versions of its clock events
    #[arg(long = "fork", value_name = "NODE", value_parser = node, help_heading = "Faults")]
    forks: Vec<usize>,

    /// Plant any cause that `health` knows, for good or for a time
    #[arg(long = "fault", value_name = "CAUSE:NODE[@FROM[-UNTIL]]", value_parser = fault, help_heading = "Faults")]
    faults: Vec<Fault>,

    #[command(flatten)]
    behaviour: BehaviourArgs,
}

fn node(text: &str) -> Result<usize> {
    text.parse::<usize>()
        .ok()
        .and_then(|number| number.checked_sub(1))
        .context("nodes are numbered from 1")
}

fn of_node(which: &str, fault: Result<Fault>) -> Result<Fault> {
    Ok(Fault { node: node(which)?, ..fault? })
}

fn offset(text: &str) -> Result<Fault> {
    let (which, by) = text.split_once('=').context("expected NODE=SECONDS")?;
    of_node(which, quirks::offset(by))
}

fn down(text: &str) -> Result<Fault> {
    let (which, times) = text.split_once('@').context("expected NODE@FROM or NODE@FROM-UNTIL")?;
    of_node(which, quirks::down(times))
}

fn fault(text: &str) -> Result<Fault> {
    let (name, place) = text.split_once(':').context("expected CAUSE:NODE, as in no-route:3@30")?;
    let (which, times) = place.split_at(place.find('@').unwrap_or(place.len()));
    of_node(which, quirks::cause(&format!("{name}{times}")))
}

fn tamper(text: &str) -> Result<Fault> {
    let (which, name) = text.split_once(':').unwrap_or((text, Code::HashMismatch.name()));
    of_node(which, quirks::tamper(name))
}

impl Args {
    fn scenario(&self) -> Result<Scenario> {
        let forks =
            self.forks.iter().map(|node| Fault { node: *node, ..quirks::always(Quirk::Forks) });
        let faults: Vec<_> = [&self.offsets, &self.downs, &self.tampers, &self.faults]
            .into_iter()
            .flatten()
            .cloned()
            .chain(forks)
            .collect();
        let nodes = usize::from(self.nodes);
        for Fault { node, quirk, .. } in &faults {
            ensure!(*node < nodes, "there is no node {}: there are {nodes}", node + 1);
            let needs_keys = matches!(
                quirk,
                Quirk::Forks
                    | Quirk::Tampers(
                        Code::BadSignature
                            | Code::WrongSigner
                            | Code::MissingSignature
                            | Code::UnknownKey
                            | Code::ShortSignature
                    )
            );
            ensure!(!(needs_keys && self.unsigned), "that fault needs signed nodes");
        }
        ensure!(
            self.topology != Topology::Star || nodes <= limits::NEIGHBORS.most + 1,
            limits::NEIGHBORS
        );
        let [duration, latency, jitter] =
            [self.duration, self.latency, self.jitter].map(|time| time.as_nanos() as i64);
        Ok(Scenario {
            nodes,
            topology: self.topology,
            config: self.behaviour.config(RoutingName::Static)?,
            signed: !self.unsigned,
            ipv6: self.ipv6,
            start: if self.live { environment::now() } else { SEEDED_TIME },
            duration,
            seed: self.seed,
            latency,
            jitter,
            loss: self.loss,
            faults,
        })
    }
}

pub fn run(args: Args) -> Result<Status> {
    let scenario = args.scenario()?;
    let target = Target::new(Some(&args.output), true, &[], args.force.or(&[Precious::Capture]))?;
    ensure!(
        !(args.json && target.is_stdout()),
        "standard output cannot take both the capture and JSON"
    );
    let mut capture = target.open_capture(Some(args.mtu))?;
    interrupt::catch()?;
    let start = scenario.start;
    let started = Instant::now();
    let mut simulation = Simulation::new(scenario);
    while !interrupt::asked()
        && let Some(sent) = simulation.next()
    {
        let due = started + Duration::from_nanos(sent.time.since(start) as u64);
        if args.live && due > Instant::now() {
            target.check(capture.flush())?;
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
        }
        target.check(capture.write(sent.time, sent.flow, &sent.payload, None))?;
    }
    target.check(capture.flush())?;
    target.finish(args.live || !interrupt::asked())?;
    let tally = simulation.tally;
    let mut out = Out::new();
    let report = format!(
        "{}, {}, {}; {} of {} completed",
        Count(args.nodes, "node"),
        Count(simulation.links().count(), "link"),
        Count(tally.datagrams, "datagram"),
        tally.completed,
        Count(tally.queries, "query"),
    );
    if args.json {
        let host = |(id, address, offset): (loti_core::wire::NodeId, _, i64)| json!({"id": id.to_string(), "address": address, "clock_offset": json::seconds(offset)});
        let event = |(name, time): (&ReferenceBuf, Timestamp)| json!({"creator": name.creator.to_string(), "hash": name.hash.view().to_string(), "time": time.0.to_string()});
        let line = json!({
            "nodes": args.nodes,
            "datagrams": tally.datagrams,
            "queries": tally.queries,
            "completed": tally.completed,
            "hosts": simulation.nodes().map(host).collect::<Vec<_>>(),
            "events": simulation.events().map(event).collect::<Vec<_>>(),
            "links": simulation.links().map(|(a, b)| [a.min(b).to_string(), a.max(b).to_string()]).collect::<Vec<_>>(),
        });
        json::line(&mut out.buffer, &line);
    } else if args.quiet {
        return Ok(Status::Done);
    } else if target.is_stdout() {
        output::note(report);
    } else {
        out.line(report);
    }
    out.flush()
        .map(|()| if interrupt::asked() && !args.live { Status::Interrupted } else { Status::Done })
}
