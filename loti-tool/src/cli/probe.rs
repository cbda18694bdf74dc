//! `probe`

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use loti_core::identity::Identity;
use loti_core::json;
use loti_core::wire::{Digest, NodeId};
use serde_json::json;

use super::send::resolve;
use crate::daemon::client;
use crate::exit::Status;
use crate::output::{self, BAD, DOUBTFUL, GOOD, Out};
use crate::probe::{CHECKS, CheckResult, Probe, Stage};
use crate::read::Input;
use crate::render::junit;
use crate::write::{Force, Precious, Target};
use crate::{environment, interrupt, keys, udp, values};

/// Where the two neighbors are, if nothing says otherwise.
const PORTS: [u16; 2] = [17001, 17002];

/// Play one neighbor or two, and check a live node against the protocol
#[derive(clap::Args)]
#[command(after_help = "\
The node must know the probe's neighbors. With --control the probe adds them itself; without, start
the node with the flags that --peers prints.

Examples:
  loti-tool probe --to 127.0.0.1:7000 --control a.sock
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

    /// After the checks, send damaged datagrams for this long. Only for a node that may break
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds)]
    fuzz: Option<Duration>,

    /// Make the same choices on every run of --fuzz [default: at random]
    #[arg(long, value_name = "N", requires = "fuzz")]
    seed: Option<u64>,

    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// Save all traffic, and name each check's frames in its evidence
    #[arg(long, value_name = "FILE")]
    capture: Option<PathBuf>,

    #[command(flatten)]
    force: Force,

    /// Only print the --peer flags that the node needs
    #[arg(long, conflicts_with = "control")]
    peers: bool,

    /// Write JSON Lines
    #[arg(long)]
    json: bool,
}

/// The neighbors that the probe has added, which it removes as it ends.
struct Guests<'a>(Vec<(&'a Path, NodeId)>);

impl Drop for Guests<'_> {
    fn drop(&mut self) {
        for (path, id) in &self.0 {
            if let Err(error) =
                client::call_within(path, &format!("peer-rm {id}"), Duration::from_secs(5))
            {
                output::warning(format_args!("the node keeps the neighbor {id}: {error:#}"));
            }
        }
    }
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

    fn target(&self, path: &Option<PathBuf>, makes: &'static [Precious]) -> Result<Option<Target>> {
        let keys: Vec<_> = self.keys.iter().cloned().map(Input::File).collect();
        let target = path
            .as_deref()
            .map(|path| Target::new(Some(path), false, &keys, self.force.or(makes)))
            .transpose()?;
        ensure!(
            !target.as_ref().is_some_and(Target::is_stdout),
            "standard output has the results. Name a file"
        );
        ensure!(
            path.is_none() || self.junit != self.capture,
            "--junit and --capture need a file each"
        );
        Ok(target)
    }

    /// Tells the user, and the node where it can, who the neighbors are.
    fn introduce(&self, stage: &Stage) -> Result<Guests<'_>> {
        let mut guests = Guests(Vec::new());
        let mut flags = String::new();
        for (index, actor) in stage.actors.iter().enumerate() {
            let id = actor.identity.id;
            let address = actor.socket.local_addr()?;
            flags += &format!(" --peer {id}:{address}");
            let Some(path) = &self.control else { continue };
            // An address that the user chose may reach the node under another, through NAT.
            let is_known = client::call(path, "peer-ls")?
                .iter()
                .any(|(_, peer)| peer.contains(&id.to_string()));
            if !(is_known && self.from.get(index) == Some(&address)) {
                client::call(path, &format!("peer-add {id}:{address}"))?;
                guests.0.extend((!is_known).then_some((&**path, id)));
            }
        }
        output::note(format_args!("the node needs{flags}"));
        Ok(guests)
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
    let (junit, capture) =
        (args.target(&args.junit, &[])?, args.target(&args.capture, &[Precious::Capture])?);
    let mut stage = Stage::new(target, cast)?;
    interrupt::catch()?;
    let _guests = args.introduce(&stage)?;
    stage.capture = Ok(capture.as_ref().map(|it| it.open_capture(None)).transpose()?);
    let mut random = environment::random()?;
    let seed = args.seed.unwrap_or(random.below(1 << 32) as u64);
    let mut probe = Probe::new(stage, args.timeout, args.control.as_deref(), args.event, random);
    let mut results = Vec::new();
    let mut make = |id: &'static str, check: &dyn Fn(&mut Probe) -> Result<CheckResult>| {
        if interrupt::asked() {
            return Ok(());
        }
        let (began, first) = (Instant::now(), probe.stage.frames + 1);
        // A node that has died still gets its report.
        let mut result =
            check(&mut probe).unwrap_or_else(|error| CheckResult::Fail(format!("{error:#}")));
        if probe.stage.frames >= first {
            *result.evidence_mut() += &format!(" (frames {first}-{})", probe.stage.frames);
        }
        print(id, &result, args.json, &mut out);
        results.push((id, result, began.elapsed()));
        out.flush()
    };
    CHECKS.iter().try_for_each(|(id, check)| make(id, check))?;
    if let Some(length) = args.fuzz {
        make("fuzz", &|probe| probe.fuzz(length, seed))?;
    }
    let is_whole = !interrupt::asked();
    // A report of some checks would read as a pass of all.
    if let Some(target) = junit.filter(|_| is_whole) {
        target.write_whole(junit::document(&results).as_bytes())?;
    }
    if let Some(target) = capture {
        target.check(probe.stage.capture.and_then(|it| it.map_or(Ok(()), |mut it| it.flush())))?;
        target.finish(is_whole)?;
    }
    let count = |name| junit::count(&results, name);
    let [passed, failed, skipped, warned] = ["pass", "fail", "skip", "warn"].map(count);
    if args.json {
        let summary =
            json!({"passed": passed, "failed": failed, "skipped": skipped, "warned": warned});
        json::line(&mut out.buffer, &json!({"summary": summary}));
    } else {
        let unwise = if warned > 0 { format!(", {warned} unwise") } else { String::new() };
        out.line(format_args!("{passed} passed, {failed} failed, {skipped} skipped{unwise}"));
    }
    out.flush().map(|()| match failed {
        0 if interrupt::asked() => Status::Interrupted,
        0 => Status::Done,
        _ => Status::Failed,
    })
}

fn print(id: &str, result: &CheckResult, as_json: bool, out: &mut Out) {
    let (name, evidence) = result.name_and_evidence();
    let style = match result {
        CheckResult::Pass(_) => GOOD,
        CheckResult::Fail(_) => BAD,
        _ => DOUBTFUL,
    };
    if as_json {
        json::line(&mut out.buffer, &json!({"check": id, "result": name, "evidence": evidence}));
    } else {
        out.line(format_args!("{} {id:21} {evidence}", out.painter.paint(style, name)));
    }
}
