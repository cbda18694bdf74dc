//! `probe`

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use loti_core::identity::Identity;
use loti_core::json;
use loti_core::text::Escaped;
use loti_core::wire::Digest;
use serde_json::json;

use crate::exit::Status;
use crate::output::{self, BAD, DOUBTFUL, GOOD, Out};
use crate::probe::{CHECKS, CheckResult, Means, Probe, Script, Seat, Stage, junit, peer_flags};
use crate::read::{Input, read_typed};
use crate::write::{Exchange, Force, Target};
use crate::{environment, interrupt, keys, udp, values};

/// Where the first neighbor is, if nothing says otherwise. The others follow it.
const FIRST_PORT: u16 = 17001;

/// Test a running node by acting as its neighbors, with the built-in checks or your own scripts
#[derive(clap::Args)]
#[command(after_help = "\
The node must know the probe's neighbors. With --control the probe adds them itself; without, start
the node with the flags that --peers prints.

A script has one step on each line:
  neighbor NAME [--answers] [--offset S] [--fork] [--tamper CODE] [--down FROM-UNTIL] [--fault CAUSE]
  NAME send WORDS OF CRAFT     NAME send --hex HEX     NAME answer [--fault CODE]
  NAME expect PATTERN          NAME expect-none PATTERN          NAME publish TEXT
  control COMMAND [--code N] [&]     wait     pause SECONDS     shell COMMAND
A PATTERN has selectors, comparisons such as loti.hop_limit == 1, and --within SECONDS.

Examples:
  loti-tool probe --to 127.0.0.1:7000 --control a.sock
  loti-tool probe --list --only relay-response > relay.probe
  loti-tool probe relay.probe --to 127.0.0.1:7000 --control a.sock
  lotid --id 1 --port 7000 $(loti-tool probe --to 127.0.0.1:7000 --peers)")]
pub struct Args {
    /// Scripts to run in place of the built-in checks
    #[arg(value_name = "FILE", conflicts_with_all = ["only", "list", "fuzz"])]
    scripts: Vec<PathBuf>,

    /// The node to check
    #[arg(long, value_name = "HOST:PORT", required_unless_present = "list")]
    to: Option<String>,

    /// Run only these built-in checks. The checks that they depend on run too, and are shown only if they fail
    #[arg(long, value_name = "NAME", value_delimiter = ',', hide_possible_values = true, value_parser = PossibleValuesParser::new(CHECKS.map(|it| it.name)))]
    only: Vec<String>,

    /// Show the built-in checks; with --only, their scripts
    #[arg(long)]
    list: bool,

    /// A neighbor's private key. Give the option once for each neighbor, in their order [default: sample keys]
    #[arg(long = "key", value_name = "FILE")]
    keys: Vec<PathBuf>,

    /// A neighbor's address. Give the option once for each neighbor [default: free ports with --control, else 17001, 17002 and so on]
    #[arg(long, value_name = "ADDR:PORT")]
    from: Vec<SocketAddr>,

    /// The node's control socket, to add the neighbors and to publish an event
    #[arg(long, value_name = "SOCKET")]
    control: Option<PathBuf>,

    /// An event to ask the node for. The node must have published it while linked with the first neighbor
    #[arg(long, value_name = "HASH")]
    event: Option<Digest>,

    /// How many seconds each check or `expect` waits; allow four of the node's ticks
    #[arg(long, value_name = "S", default_value = "5", value_parser = values::seconds)]
    timeout: Duration,

    /// After the checks, send damaged datagrams for this long. This may crash the node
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

type Results = Vec<(String, CheckResult, Duration)>;

impl Args {
    /// Each script, with its file's name.
    fn read_scripts(&self) -> Result<Vec<(String, Script)>> {
        let means = Means {
            has_control: self.control.is_some() || self.peers,
            has_event: self.event.is_some(),
        };
        let read = |path: &PathBuf| {
            let name = Escaped(&path.to_string_lossy()).to_string();
            let text = read_typed(if path == "-" { "/dev/stdin".as_ref() } else { path })?;
            Ok((name.clone(), Script::parse(&text, means).context(name)?))
        };
        self.scripts.iter().map(read).collect()
    }

    fn seats(&self, target: SocketAddr, scripts: &[(String, Script)]) -> Result<Vec<Seat>> {
        let given = self.keys.len().max(self.from.len());
        let count = match scripts.iter().map(|(_, it)| it.neighbors.len()).max() {
            Some(count) => count,
            None if given == 1 && self.control.is_none() => 1,
            None => 2,
        };
        ensure!(
            !scripts.is_empty() || given <= 2,
            "the built-in checks play at most two neighbors"
        );
        let own = udp::source_toward(target)?;
        let seat = |index: usize| {
            let identity = self
                .keys
                .get(index)
                .map_or(Ok(Identity::sample(index)), |path| keys::read_key(path))?;
            let port = if self.control.is_some() { 0 } else { FIRST_PORT + index as u16 };
            let given = self.from.get(index).copied();
            let address = given.filter(|it| !it.ip().is_unspecified());
            let is_placed = address.is_some_and(|it| it.port() != 0);
            let address = address.unwrap_or((own, given.map_or(port, |it| it.port())).into());
            Ok(Seat { identity, address, is_placed })
        };
        (0..count).map(seat).collect()
    }

    fn picks(&self, name: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|it| it == name)
    }

    fn list(&self, out: &mut Out) {
        for check in CHECKS.iter().filter(|it| self.picks(it.name)) {
            let (name, about) = (check.name, check.about());
            match (check.script(), self.only.is_empty()) {
                (script, _) if self.json => json::line(
                    &mut out.buffer,
                    &json!({"check": name, "about": about, "script": script}),
                ),
                (script, true) => out.line(format_args!(
                    "{name:21} {:6} {about}",
                    script.map_or("code", |_| "script")
                )),
                (Some(script), false) => out.line(script.trim_end()),
                (None, false) => {
                    out.line(format_args!("# {about} The check {name} is code, and has no script."))
                }
            }
        }
    }
}

/// Runs checks, and prints each result as it comes.
struct Runner<'a> {
    probe: Probe<'a>,
    results: Results,
    out: Out,
    as_json: bool,
}

impl Runner<'_> {
    /// Returns whether the check has passed. A check that is not `is_picked` is shown only if it fails.
    fn run(
        &mut self,
        name: &str,
        is_picked: bool,
        check: impl FnOnce(&mut Probe) -> Result<CheckResult>,
    ) -> Result<bool> {
        if interrupt::asked() {
            return Ok(false);
        }
        let (began, first) = (Instant::now(), self.probe.stage.exchange.frames + 1);
        // A node that has died still gets its report.
        let mut result =
            check(&mut self.probe).unwrap_or_else(|error| CheckResult::Fail(format!("{error:#}")));
        let (has_passed, last) =
            (matches!(result, CheckResult::Pass(_)), self.probe.stage.exchange.frames);
        // A check that was cut short has no result. The fuzzer ends in good order.
        let is_whole = !interrupt::asked() || name == "fuzz";
        if is_whole && (is_picked || matches!(result, CheckResult::Fail(_))) {
            result
                .evidence_mut()
                .extend((last >= first).then(|| format!(" (frames {first}-{last})")));
            print(name, &result, self.as_json, &mut self.out);
            self.results.push((name.into(), result, began.elapsed()));
        }
        self.out.flush().map(|()| has_passed)
    }

    fn run_built_in(&mut self, args: &Args, seed: u64) -> Result<()> {
        let mut passed = Vec::new();
        for check in &CHECKS {
            if CHECKS.iter().any(|it| args.picks(it.name) && it.takes(check.name)) {
                let run = |probe: &mut Probe| check.run(probe, |name| passed.contains(&name));
                let has_passed = self.run(check.name, args.picks(check.name), run)?;
                passed.extend(has_passed.then_some(check.name));
            }
        }
        if let Some(length) = args.fuzz {
            self.run("fuzz", true, |probe| probe.fuzz(length, seed))?;
        }
        Ok(())
    }
}

pub fn run(args: Args) -> Result<Status> {
    let mut out = Out::new();
    let Some(to) = args.to.as_ref().filter(|_| !args.list) else {
        args.list(&mut out);
        return out.flush().map(|()| Status::Done);
    };
    let scripts = args.read_scripts()?;
    let target = udp::resolve(to, args.from.first().copied(), ["--to", "--from"])?;
    let seats = args.seats(target, &scripts)?;
    if args.peers {
        out.line(peer_flags(seats.iter().map(|it| (it.identity.id, it.address))));
        return out.flush().map(|()| Status::Done);
    }
    let inputs: Vec<_> = args.keys.iter().chain(&args.scripts).cloned().map(Input::File).collect();
    ensure!(
        args.junit.is_none() || args.junit != args.capture,
        "--junit and --capture need a file each"
    );
    let junit = args
        .junit
        .as_deref()
        .map(|path| Target::new(Some(path), false, &inputs, args.force.or(&[])));
    let junit = junit.transpose()?;
    ensure!(
        !junit.as_ref().is_some_and(Target::is_stdout),
        "standard output has the results. Name a file"
    );
    let mut stage = Stage::new(target, seats)?;
    interrupt::catch()?;
    stage.exchange = Exchange::open(args.capture.as_deref(), &inputs, args.force)?;
    let mut random = environment::random()?;
    let seed = args.seed.unwrap_or(random.below(1 << 32) as u64);
    let probe = Probe::new(stage, args.timeout, args.control.as_deref(), args.event, random);
    let mut runner = Runner { probe, results: Vec::new(), out, as_json: args.json };
    if scripts.is_empty() {
        runner.probe.introduce_all()?;
        let lead = if args.control.is_some() { "added to the node:" } else { "the node needs" };
        output::note(format_args!("{lead} {}", runner.probe.peer_flags()));
        runner.run_built_in(&args, seed)?;
    }
    for (index, (name, script)) in scripts.iter().enumerate() {
        if index > 0 {
            runner.probe.clear_stage();
        }
        runner.run(name, true, |probe| probe.play(script).map(CheckResult::Pass))?;
    }
    let Runner { mut probe, results, mut out, .. } = runner;
    let is_whole = !interrupt::asked();
    // A report of some checks would read as a pass of all.
    if let Some(target) = junit.filter(|_| is_whole) {
        target.write_whole(junit::document(&results).as_bytes())?;
    }
    probe.stage.exchange.finish(is_whole)?;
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
        0 if !is_whole => Status::Interrupted,
        0 if skipped > 0 && !args.only.is_empty() => Status::Unchecked,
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
