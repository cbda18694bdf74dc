//! `probe`

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use loti_core::identity::Identity;
use loti_core::internal::json;
use loti_core::wire::Digest;
use serde_json::json;

use super::send::resolve;
use crate::daemon::control;
use crate::exit::Status;
use crate::output::{self, BAD, DOUBTFUL, GOOD, Out};
use crate::probe::{CHECKS, CheckResult, Probe, Stage};
use crate::{environment, keys, udp, values};

/// Where the two neighbors are, if nothing says otherwise.
const PORTS: [u16; 2] = [17001, 17002];

/// Play one neighbor or two, and check a live node against the protocol
#[derive(clap::Args)]
#[command(after_help = "\
The node must know the probe's neighbors. With --control the probe adds them itself; without, start
the node with the flags that --peers prints.

Examples:
  loti-tool probe --to 127.0.0.1:7000 --control node.sock
  lotid --id 1 --port 7000 $(loti-tool probe --to 127.0.0.1:7000 --peers)")]
pub struct Args {
    /// The node to check
    #[arg(long, value_name = "HOST:PORT")]
    to: String,

    /// A neighbor's private key; twice for two [default: sample keys]
    #[arg(long = "key", value_name = "FILE")]
    keys: Vec<PathBuf>,

    /// A neighbor's address; twice for two [default: free ports with --control, else 17001 and 17002]
    #[arg(long, value_name = "ADDR:PORT")]
    from: Vec<SocketAddr>,

    /// The node's control socket, to add the neighbors and to publish an event
    #[arg(long, value_name = "SOCKET")]
    control: Option<PathBuf>,

    /// An event of the node's to ask for, published while it was linked with the first neighbor
    #[arg(long, value_name = "HASH")]
    event: Option<Digest>,

    /// How many seconds each check waits; allow four of the node's ticks
    #[arg(long, value_name = "S", default_value = "5", value_parser = values::seconds)]
    timeout: Duration,

    /// Only print the --peer flags that the node needs
    #[arg(long, conflicts_with = "control")]
    peers: bool,

    /// Write JSON Lines
    #[arg(long)]
    json: bool,
}

impl Args {
    fn cast(&self, target: SocketAddr) -> Result<Vec<(Identity, SocketAddr)>> {
        ensure!(
            self.keys.len() <= 2 && self.from.len() <= 2,
            "the probe plays at most two neighbors"
        );
        let count = match self.keys.len().max(self.from.len()) {
            1 if self.control.is_none() => 1,
            _ => 2,
        };
        let own = udp::source_toward(target)?;
        let actor = |index: usize| {
            let identity = self
                .keys
                .get(index)
                .map_or(Ok(Identity::sample(index)), |path| keys::read_key(path))?;
            let default = (own, if self.control.is_some() { 0 } else { PORTS[index] }).into();
            let address = self.from.get(index).copied().unwrap_or(default);
            Ok((
                identity,
                if address.ip().is_unspecified() { (own, address.port()).into() } else { address },
            ))
        };
        (0..count).map(actor).collect()
    }

    /// Tells the user, and the node where it can, who the neighbors are.
    fn introduce(&self, stage: &Stage) -> Result<()> {
        let mut flags = String::new();
        for (index, actor) in stage.actors.iter().enumerate() {
            let id = actor.identity.id;
            let address = actor.socket.local_addr()?;
            flags += &format!(" --peer {id}:{address}");
            let Some(path) = &self.control else { continue };
            // An address that the user chose may reach the node under another, through NAT.
            let is_known = control::call(path, "peer-ls")?
                .iter()
                .any(|(_, peer)| peer.contains(&id.to_string()));
            if !(is_known && self.from.get(index) == Some(&address)) {
                control::call(path, &format!("peer-add {id}:{address}"))?;
            }
        }
        output::note(format_args!("the node needs{flags}"));
        Ok(())
    }
}

pub fn run(args: Args) -> Result<Status> {
    let target = resolve(&args.to, args.from.first().copied())?;
    let mut out = Out::new();
    let cast = args.cast(target)?;
    if args.peers {
        out.line(
            cast.iter()
                .map(|(who, at)| format!("--peer {}:{at}", who.id))
                .collect::<Vec<_>>()
                .join(" "),
        );
        return out.flush().map(|()| Status::Done);
    }
    let stage = Stage::new(target, cast)?;
    args.introduce(&stage)?;
    let mut probe = Probe::new(
        stage,
        args.timeout,
        args.control.as_deref(),
        args.event,
        environment::random()?,
    );
    let mut passed = 0;
    let mut failed = 0;
    let mut skipped = 0;
    for (id, check) in CHECKS {
        let (count, result, style, evidence) = match check(&mut probe)? {
            CheckResult::Pass(evidence) => (&mut passed, "pass", GOOD, evidence),
            CheckResult::Fail(evidence) => (&mut failed, "fail", BAD, evidence),
            CheckResult::Skip(evidence) => (&mut skipped, "skip", DOUBTFUL, evidence),
        };
        *count += 1;
        if args.json {
            json::line(
                &mut out.buffer,
                &json!({"check": id, "result": result, "evidence": evidence}),
            );
        } else {
            out.line(format_args!("{} {id:21} {evidence}", out.painter.paint(style, result)));
        }
        out.flush()?;
    }
    if args.json {
        json::line(
            &mut out.buffer,
            &json!({"summary": {"passed": passed, "failed": failed, "skipped": skipped}}),
        );
    } else {
        out.line(format_args!("{passed} passed, {failed} failed, {skipped} skipped"));
    }
    out.flush().map(|()| if failed > 0 { Status::Failed } else { Status::Done })
}
