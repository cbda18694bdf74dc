//! `send`

mod replies;

use std::net::{SocketAddr, UdpSocket};
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use crossbeam_channel::bounded;
use loti_core::inspect::{Flow, Inspected, Inspector, LOTI};
use loti_core::limits;
use loti_core::text::Count;
use loti_core::wire::Timestamp;

use super::inputs::InputArgs;
use super::style::StyleArgs;
use crate::exit::Status;
use crate::output::{self, Out};
use crate::read::{Consumer, Pipeline, Raw};
use crate::render::packets::Printer;
use crate::udp::{self, wildcard_for};
use crate::write::{Exchange, Force, check_fits};
use crate::{interrupt, values};
use replies::{Expectation, Replies};

/// How long an ICMP error is waited for, after the last datagram.
const REFUSAL_WAIT: Duration = Duration::from_millis(100);
/// How long an expectation is waited for, without --wait.
const USUAL_WAIT: Duration = Duration::from_secs(2);
/// About as many datagrams as fit into the receive buffer that Linux gives a socket.
const BURST: u64 = 200;
/// How many replies may wait for a slow reader of the output.
const MOST_UNPRINTED: usize = 4096;
/// How often a wait looks for Ctrl-C.
const SLICE: Duration = Duration::from_millis(20);

/// Send datagrams over UDP, or replay a capture
#[derive(clap::Args)]
#[command(after_help = "\
A node hears a datagram only if its sender is a neighbor's id and it comes from that neighbor's
address and port. It drops all else in silence. So craft with that id as --sender, and send with
that address as --from. Addresses inside a capture are never used.

A replayed response means nothing to a node with another key and clock, since its chain holds none
of that node's clock events. `probe` plays a live neighbor, whose responses a node can use.

Examples:
  loti-tool craft request --sender 7 | loti-tool send - --to 127.0.0.1:7000 --from 127.0.0.1:7007
  loti-tool send capture.pcap --type request --to 127.0.0.1:7000 --speed 1 --wait 2
  loti-tool send request.hex --to 127.0.0.1:7000 --from 127.0.0.1:7007 --expect '--type response'")]
pub struct Args {
    /// Where to send
    #[arg(long, value_name = "HOST:PORT")]
    to: String,

    /// Bind this source address, which is how a node knows its neighbor
    #[arg(long, value_name = "ADDR:PORT")]
    from: Option<SocketAddr>,

    /// Keep a capture's own timing, this many times as fast
    #[arg(long, value_name = "X", value_parser = values::positive)]
    speed: Option<f64>,

    /// Send this many datagrams a second
    #[arg(long, value_name = "N", conflicts_with = "speed", value_parser = values::positive)]
    rate: Option<f64>,

    /// Send all of the input this many times
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u64).range(1..))]
    count: u64,

    /// Decode and verify replies, until this many seconds after the last datagram
    #[arg(long, value_name = "S", value_parser = values::seconds)]
    wait: Option<Duration>,

    /// Exit with 1 unless a sound reply matches these selectors and comparisons, as in '--type response' [default wait: 2]
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true, num_args = 0..=1, default_missing_value = "")]
    expect: Vec<String>,

    /// Exit with 1 if any reply matches. Gossip counts only if the pattern asks for notifications
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true, num_args = 0..=1, default_missing_value = "")]
    expect_none: Vec<String>,

    /// Save what was sent, and the replies
    #[arg(long, value_name = "FILE")]
    capture: Option<PathBuf>,

    #[command(flatten)]
    force: Force,

    /// Send each input's bytes as they are, even if they look like text
    #[arg(long)]
    raw: bool,

    #[command(flatten)]
    style: StyleArgs,

    #[command(flatten)]
    input: InputArgs,
}

impl Args {
    pub fn expects(&self) -> bool {
        self.expect.len() + self.expect_none.len() > 0
    }
}

type Timed = (Option<Timestamp>, Bytes);

struct Injector<'a> {
    replies: &'a Replies,
    speed: Option<f64>,
    rate: Option<f64>,
    /// When the first datagram of this round went, and its time in the capture.
    start: Option<(Instant, Option<Timestamp>)>,
    latest: Option<Timestamp>,
    sent_this_round: u64,
    skipped: u64,
    /// What to send again, and its size.
    kept: Option<(Vec<Timed>, usize)>,
}

pub fn run(args: Args) -> Result<Status> {
    let to = udp::resolve(&args.to, args.from, ["--to", "--from"])?;
    let socket = connect(args.from, to)?;
    let wait = args.wait.or(args.expects().then_some(USUAL_WAIT));
    let mut pipeline = args.input.pipeline()?;
    pipeline.refuse_to_redact("what is sent")?;
    pipeline.options.raw = if args.raw { Raw::Always } else { Raw::IfBinary };
    pipeline.options.sealer = Some(Default::default());
    pipeline.settings.whole_datagrams = true;
    let wanted = args
        .expect
        .iter()
        .map(|it| (it, true))
        .chain(args.expect_none.iter().map(|it| (it, false)));
    let expectations =
        wanted.map(|(text, is_wanted)| Expectation::new(text, is_wanted, &pipeline.names));
    let expectations = expectations.collect::<Result<_>>()?;
    let exchange = Exchange::open(args.capture.as_deref(), &pipeline.inputs, args.force)?;
    let flow = Flow { src: socket.local_addr()?, dst: to };
    let replies = &Replies::new(socket, flow, pipeline.options.protocol, exchange, expectations);
    let mut sender = Injector {
        replies,
        speed: args.speed,
        rate: args.rate,
        start: None,
        latest: None,
        sent_this_round: 0,
        skipped: 0,
        kept: (args.count > 1).then(Default::default),
    };
    let (names, checker) = (&pipeline.names, Inspector::new(&pipeline.settings).checker);
    let status = thread::scope(|scope| {
        let (shown, queue) = bounded(MOST_UNPRINTED);
        scope.spawn(move || replies.listen(&checker, wait.map(|_| shown)));
        scope.spawn(move || {
            let (mut printer, mut out) =
                (Printer::new(args.style.style(), names, Vec::new()), Out::new());
            let printed = queue.iter().try_for_each(|reply| {
                printer.print(&reply, &mut out);
                out.flush()
            });
            printed.unwrap_or_else(|error| replies.fail(error));
        });
        let status = sender.send_all(&pipeline, args.count).and_then(|status| {
            let least = Instant::now() + REFUSAL_WAIT;
            let end = Instant::now() + wait.filter(|_| replies.sent() > 0).unwrap_or_default();
            sender.pause_until(least, || false)?;
            sender.pause_until(end, || replies.are_decided()).map(|()| status)
        });
        replies.stop();
        status
    });
    replies.state().exchange.finish(status.is_ok())?;
    let (status, sent) = (status?, replies.sent());
    if sender.skipped > 0 {
        output::warning(format_args!(
            "did not send {}",
            Count(sender.skipped, "incomplete datagram")
        ));
    }
    if sent == 0 {
        ensure!(status != Status::Done, "there was nothing to send");
        return Ok(status);
    }
    output::note(format_args!("sent {} from {} to {to}", Count(sent, "datagram"), flow.src));
    if args.rate.or(args.speed).is_none() && sent > BURST {
        output::note(
            "the datagrams went at full speed, so the receiver may have dropped some. --rate N paces them",
        );
    }
    let state = replies.state();
    if state.unshown > 0 {
        output::warning(format_args!(
            "the output was too slow for {}",
            Count(state.unshown, "reply")
        ));
    }
    if wait.is_some() && state.replies == 0 {
        output::note(match *state.protocol == LOTI {
            true => {
                "no reply came. A node answers only a neighbor's id from that neighbor's address: see --from"
            }
            false => "no reply came",
        });
    }
    let failures: Vec<_> = state.expectations.iter().filter_map(Expectation::failure).collect();
    failures.iter().for_each(output::error);
    Ok(match status {
        Status::Done if !failures.is_empty() => Status::Failed,
        Status::Done if !state.expectations.is_empty() && interrupt::asked() => Status::Interrupted,
        status => status,
    })
}

/// A connected socket, since only a connected socket hears of a refused port.
fn connect(from: Option<SocketAddr>, to: SocketAddr) -> Result<UdpSocket> {
    let from = from.unwrap_or(wildcard_for(to));
    let socket = UdpSocket::bind(from).with_context(|| {
        format!("cannot send from {from}. It must be an address of this host, with a port that nothing else has")
    })?;
    socket.connect(to).with_context(|| format!("cannot send from {from} to {to}"))?;
    socket.set_read_timeout(Some(SLICE))?;
    Ok(socket)
}

impl Consumer for Injector<'_> {
    fn packet(&mut self, inspected: &Inspected, _: &mut Out) -> Result<()> {
        let packet = &inspected.packet;
        // A datagram whose time is in doubt goes at once.
        let steady = inspected
            .dissection
            .loti()
            .map_or(inspected.origin.time, |it| it.context.placement.steady_time);
        self.latest = steady.or(self.latest).or(inspected.origin.time);
        let time = inspected.origin.time.and(self.latest);
        if packet.shortfall.is_some() {
            self.skipped += 1;
            return Ok(());
        }
        self.replies.state().protocol = inspected.protocol;
        if let Some((kept, size)) = &mut self.kept {
            *size += packet.payload.len() + size_of::<Timed>();
            ensure!(*size <= limits::REPEATED_BYTES.most, limits::REPEATED_BYTES);
            kept.push((time, Bytes::copy_from_slice(&packet.payload)));
        }
        self.send(time, &packet.payload)
    }
}

impl Injector<'_> {
    fn send_all(&mut self, pipeline: &Pipeline, rounds: u64) -> Result<Status> {
        let status = pipeline.run(self, &mut Out::new())?.status();
        let kept = self.kept.take().unwrap_or_default().0;
        for _ in (1..rounds)
            .take_while(|_| status == Status::Done && !kept.is_empty() && !interrupt::asked())
        {
            if self.speed.is_some() {
                (self.start, self.sent_this_round) = (None, 0);
            }
            kept.iter().try_for_each(|(time, payload)| self.send(*time, payload))?;
        }
        Ok(status)
    }

    fn send(&mut self, time: Option<Timestamp>, payload: &[u8]) -> Result<()> {
        check_fits(payload.len(), self.replies.flow.dst)?;
        let (start, first_time) = *self.start.get_or_insert((Instant::now(), time));
        let seconds = match (self.rate, self.speed, time.zip(first_time)) {
            (Some(rate), ..) => self.sent_this_round as f64 / rate,
            (_, Some(speed), Some((time, first))) => time.since(first) as f64 / 1e9 / speed,
            (_, Some(_), None) => {
                return Err(anyhow!("--speed needs times, which this input lacks. Use --rate"));
            }
            _ => 0.0,
        };
        self.pause_until(start + Duration::from_secs_f64(seconds.clamp(0.0, 1e9)), || false)?;
        if !interrupt::asked() {
            self.replies.send(payload)?;
            self.sent_this_round += 1;
        }
        Ok(())
    }

    /// The pause fails as soon as the listener has failed.
    fn pause_until(&self, deadline: Instant, may_end: impl Fn() -> bool) -> Result<()> {
        loop {
            self.replies.state().trouble.take().map_or(Ok(()), Err)?;
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() || interrupt::asked() || may_end() {
                return Ok(());
            }
            thread::sleep(left.min(SLICE));
        }
    }
}
