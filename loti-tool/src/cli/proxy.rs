//! `proxy`

use std::mem::ManuallyDrop;
use std::net::{SocketAddr, UdpSocket};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use crossbeam_channel::{Receiver, bounded};
use loti_core::inspect::{Checker, Inspector, Names, Settings};
use loti_core::json::{self, Labeller, write_line_with};
use loti_core::random::Random;
use loti_core::text::{Count, Escaped};
use serde_json::json;

use crate::exit::Status;
use crate::output::{self, BOLD, Out};
use crate::proxy::{Act, Link, Proxy, Report};
use crate::render::packets::{PacketStyle, Printer};
use crate::write::{Exchange, Force};
use crate::{environment, interrupt, udp};

/// How many lines may wait for a slow reader. Further lines are only counted.
const MOST_REPORTS: usize = 1024;
/// How often the proxy looks for Ctrl-C.
const SLICE: Duration = Duration::from_millis(50);

/// For how many slices the proxy waits for its last lines to be printed.
const LAST_SLICES: u32 = 20;

/// Relay the traffic between two nodes, and drop, delay or alter chosen datagrams
#[derive(clap::Args)]
#[command(after_help = "\
Actions:
  drop                               delay SECONDS [--jitter S]
  duplicate [--copies N]             reorder [--within S]
  fault CODE [--key FILE]            set FIELD=VALUE [--rehash] [--key FILE]
  mtu BYTES

After its action a rule takes the selectors of `decode`, comparisons such as loti.hop_limit == 1,
--from a|b, --nth N, --chance FRACTION, and --since S and --until S in seconds from its start.
So `--rule 'drop --type response --nth 2'` loses the second response.
A line on standard input is a further rule, or `remove N`, `clear` or `list`. Ctrl-C ends the proxy.

Example:
  loti-tool proxy --a 127.0.0.1:7001 --b 127.0.0.1:7002 --as-a 127.0.0.1:8001 --as-b 127.0.0.1:8002")]
pub struct Args {
    /// Where node A listens
    #[arg(long, value_name = "HOST:PORT")]
    a: String,

    /// Where node B listens
    #[arg(long, value_name = "HOST:PORT")]
    b: String,

    /// The proxy's address that node B must have as A's --peer address; port 0 takes a free port
    #[arg(long, value_name = "HOST:PORT")]
    as_a: String,

    /// The proxy's address that node A must have as B's --peer address
    #[arg(long, value_name = "HOST:PORT")]
    as_b: String,

    /// What to do to which datagrams. Several rules apply in their order
    #[arg(long = "rule", value_name = "RULE")]
    rules: Vec<String>,

    /// Make the same choices on every run [default: at random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// Save what was passed on, between the two nodes' own addresses
    #[arg(long, value_name = "FILE")]
    capture: Option<PathBuf>,

    #[command(flatten)]
    force: Force,

    /// Write JSON Lines
    #[arg(long)]
    json: bool,
}

/// A node's address, the socket that faces that node, and the address under which the node reaches that socket.
fn face(node: &str, own: &str, flags: [&str; 2]) -> Result<(SocketAddr, UdpSocket, SocketAddr)> {
    let own = udp::canonical(udp::resolve(own, None, [flags[1], ""])?);
    let node = udp::canonical(udp::resolve(node, Some(own), flags)?);
    ensure!(
        !node.ip().is_unspecified() && node.port() != 0,
        "{} needs the node's own address and port",
        flags[0]
    );
    let socket = udp::bind(own).with_context(|| {
        format!("{} {own} must be an address of this host, with a free port", flags[1])
    })?;
    let mut seen = socket.local_addr()?;
    if seen.ip().is_unspecified() {
        seen.set_ip(udp::source_toward(node)?);
    }
    Ok((node, socket, seen))
}

pub fn run(args: Args) -> Result<Status> {
    let (a, to_a, as_b) = face(&args.a, &args.as_b, ["--a", "--as-b"])?;
    let (b, to_b, as_a) = face(&args.b, &args.as_a, ["--b", "--as-a"])?;
    ensure!(
        a != b && [as_a, as_b].iter().all(|it| ![a, b].contains(it)),
        "--a, --b, --as-a and --as-b must be four different addresses"
    );
    let seed = args.seed.unwrap_or(environment::random()?.below(1 << 32) as u64);
    let ((sender, reports), checker) =
        (bounded(MOST_REPORTS), Inspector::new(&Settings::default()).checker);
    let ends = [(a, to_a), (b, to_b)];
    let proxy =
        Proxy::new(Link::new(ends, checker.clone(), Random::from_seed(seed), sender.clone()));
    for rule in &args.rules {
        proxy.add(rule).with_context(|| format!("--rule '{}'", Escaped(rule)))?;
    }
    interrupt::catch()?;
    proxy.link().exchange = Exchange::open(args.capture.as_deref(), &[], args.force)?;
    let mut out = Out::new();
    if args.json {
        json::line(&mut out.buffer, &json!({"as_a": as_a, "as_b": as_b, "seed": seed}));
    } else {
        out.line(format_args!("A ({a}) needs --peer ID_OF_B:{as_b}"));
        out.line(format_args!("B ({b}) needs --peer ID_OF_A:{as_a}"));
    }
    proxy.start(sender)?;
    let queue = reports.clone();
    // On a thread of its own, so that output that nobody reads holds up neither the link nor the end.
    let printing = thread::spawn(move || print_reports(&queue, &checker, args.json, out));
    while !interrupt::asked() {
        thread::sleep(SLICE);
        proxy.link().exchange.flush();
    }
    // The link stays locked, so nothing more passes.
    let mut link = ManuallyDrop::new(proxy.link());
    link.exchange.finish(true)?;
    (0..LAST_SLICES).take_while(|_| !printing.is_finished()).for_each(|_| thread::sleep(SLICE));
    link.tally.untold += reports.len() as u64;
    sum_up(&link, seed);
    Ok(Status::Done)
}

fn print_reports(reports: &Receiver<Report>, checker: &Checker, as_json: bool, mut out: Out) {
    let names = Names::default();
    let mut printer = Printer::new(PacketStyle::Line, &names, Vec::new());
    loop {
        // The link stays up when the reader has gone.
        let _ = out.flush();
        match reports.recv_timeout(SLICE) {
            Ok(Report::Acted(act)) if as_json => act_as_json(&act, checker, &mut out),
            Ok(Report::Acted(act)) => {
                let deeds: Vec<_> =
                    act.deeds.iter().map(|(rule, deed)| format!("rule {rule} {deed}")).collect();
                out.push(BOLD, &[&deeds.join(", "), ": "]);
                printer.print(&act.inspect(checker), &mut out);
            }
            Ok(Report::Warning(text)) => output::warning(text),
            Ok(Report::Reply(_, reply)) if as_json => json::line(&mut out.buffer, &reply),
            Ok(Report::Reply(text, _)) => out.line(text),
            Err(_) if interrupt::asked() => return,
            Err(_) => {}
        }
    }
}

fn act_as_json(act: &Act, checker: &Checker, out: &mut Out) {
    let (inspected, mut labeller) = (act.inspect(checker), Labeller::default());
    let labels = labeller.label(inspected.origin, &inspected.packet);
    let deeds: Vec<_> =
        act.deeds.iter().map(|(rule, deed)| json!({"rule": rule, "did": deed})).collect();
    write_line_with(&mut out.buffer, &inspected, &labels, |line| {
        line.put("actions", serde_json::Value::from(deeds));
    });
}

fn sum_up(link: &Link, seed: u64) {
    let tally = link.tally;
    let mut text = format!(
        "got {} and sent {}, with seed {seed}",
        Count(tally.received, "datagram"),
        tally.passed
    );
    for (count, what) in [
        (link.waiting() as u64, "still waited"),
        (tally.lost, "found no room or could not be sent"),
        (tally.foreign, "came from other addresses"),
        (tally.untold, "were acted on and not printed, since the output was too slow"),
    ] {
        text.extend((count > 0).then(|| format!("; {count} {what}")));
    }
    output::note(text);
    for rule in link.rules.iter().filter(|it| it.acted == 0) {
        output::note(format_args!(
            "rule {} acted on no datagram: {}",
            rule.number,
            Escaped(&rule.text)
        ));
    }
}
