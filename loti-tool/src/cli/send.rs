//! `send`

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs, UdpSocket};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use loti_core::inspect::{
    Carrier, Checker, Flow, Inspected, Inspector, LOTI, Origin, Packet, Protocol,
};
use loti_core::limits;
use loti_core::text::Count;
use loti_core::wire::Timestamp;

use super::inputs::InputArgs;
use super::style::StyleArgs;
use crate::exit::Status;
use crate::output::{self, Out};
use crate::read::{Consumer, Raw};
use crate::render::packets::Printer;
use crate::udp::wildcard_for;
use crate::write::check_fits;
use crate::{environment, interrupt, values};

/// How long an ICMP error is waited for, after the last datagram.
const REFUSAL_WAIT: Duration = Duration::from_millis(100);
/// About as many datagrams as fit into the receive buffer that Linux gives a socket.
const BURST: u64 = 200;
/// How often a wait looks for Ctrl-C.
const SLICE: Duration = Duration::from_millis(50);

/// Send datagrams over UDP, or replay a capture
#[derive(clap::Args)]
#[command(after_help = "\
A node hears a datagram only if its sender is a neighbor's id and it comes from that neighbor's
address and port. It drops all else in silence. So craft with that id as --sender, and send with
that address as --from. Addresses inside a capture are never used.

Examples:
  loti-tool craft request --sender 7 | loti-tool send - --to 127.0.0.1:7000 --from 127.0.0.1:7007
  loti-tool send capture.pcap --type request --to 127.0.0.1:7000 --speed 1 --wait 2")]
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

    /// Send each input's bytes as they are, even if they look like text
    #[arg(long)]
    raw: bool,

    #[command(flatten)]
    style: StyleArgs,

    #[command(flatten)]
    input: InputArgs,
}

type Timed = (Option<Timestamp>, Bytes);

struct Injector<'a> {
    socket: UdpSocket,
    /// Of what was sent last, and so of the replies.
    protocol: &'static Protocol,
    /// As the replies travel.
    replies_flow: Flow,
    speed: Option<f64>,
    rate: Option<f64>,
    /// When the first datagram of this round went, and its time in the capture.
    start: Option<(Instant, Option<Timestamp>)>,
    latest: Option<Timestamp>,
    sent_this_round: u64,
    sent: u64,
    skipped: u64,
    /// What to send again, and its size.
    kept: Option<(Vec<Timed>, usize)>,
    printer: Option<Printer<'a>>,
    checker: Checker,
    replies: u64,
}

pub fn run(args: Args) -> Result<Status> {
    let to = resolve(&args.to, args.from)?;
    let socket = connect(args.from, to)?;
    let mut pipeline = args.input.pipeline()?;
    pipeline.refuse_to_redact("what is sent")?;
    pipeline.options.raw = if args.raw { Raw::Always } else { Raw::IfBinary };
    pipeline.options.sealer = Some(Default::default());
    pipeline.settings.whole_datagrams = true;
    let mut sender = Injector {
        protocol: pipeline.options.protocol,
        replies_flow: Flow { src: to, dst: socket.local_addr()? },
        socket,
        speed: args.speed,
        rate: args.rate,
        start: None,
        latest: None,
        sent_this_round: 0,
        sent: 0,
        skipped: 0,
        kept: (args.count > 1).then(Default::default),
        printer: args.wait.map(|_| Printer::new(args.style.style(), &pipeline.names, Vec::new())),
        checker: Inspector::new(&pipeline.settings).checker,
        replies: 0,
    };
    let out = &mut Out::new();
    let status = pipeline.run(&mut sender, out)?.status();
    let kept = sender.kept.take().unwrap_or_default().0;
    for _ in (1..args.count)
        .take_while(|_| status == Status::Done && !kept.is_empty() && !interrupt::asked())
    {
        if sender.speed.is_some() {
            (sender.start, sender.sent_this_round) = (None, 0);
        }
        kept.iter().try_for_each(|(time, payload)| sender.send(*time, payload, out))?;
    }
    if sender.skipped > 0 {
        output::warning(format_args!(
            "did not send {}",
            Count(sender.skipped, "incomplete datagram")
        ));
    }
    if sender.sent == 0 {
        return if status == Status::Done {
            Err(anyhow!("there was nothing to send"))
        } else {
            Ok(status)
        };
    }
    sender.listen(Instant::now() + args.wait.unwrap_or_default().max(REFUSAL_WAIT), out)?;
    output::note(format_args!(
        "sent {} from {} to {to}",
        Count(sender.sent, "datagram"),
        sender.replies_flow.dst
    ));
    if args.rate.or(args.speed).is_none() && sender.sent > BURST {
        output::note(
            "they went at full speed, which can overrun the receiver unseen. --rate N paces them",
        );
    }
    if args.wait.is_some() && sender.replies == 0 {
        output::note(match *sender.protocol == LOTI {
            true => {
                "no reply came. A node answers only a neighbor's id from that neighbor's address: see --from"
            }
            false => "no reply came",
        });
    }
    Ok(status)
}

/// An address of `from`'s family, or else an IPv4 one, since more nodes listen there.
pub fn resolve(name: &str, from: Option<SocketAddr>) -> Result<SocketAddr> {
    let addresses =
        name.to_socket_addrs().with_context(|| format!("--to {name}: expected HOST:PORT"))?;
    let usable =
        addresses.filter(|address| from.is_none_or(|from| from.is_ipv4() == address.is_ipv4()));
    usable
        .min_by_key(SocketAddr::is_ipv6)
        .context("--to and --from must both be IPv4, or both IPv6")
}

/// A connected socket, since only that one hears of a refused port.
fn connect(from: Option<SocketAddr>, to: SocketAddr) -> Result<UdpSocket> {
    let from = from.unwrap_or(wildcard_for(to));
    let socket = UdpSocket::bind(from).with_context(|| {
        format!("cannot send from {from}. It must be an address of this host, with a port that nothing else has")
    })?;
    socket.connect(to).with_context(|| format!("cannot send from {from} to {to}"))?;
    Ok(socket)
}

impl Consumer for Injector<'_> {
    fn packet(&mut self, inspected: &Inspected, out: &mut Out) -> Result<()> {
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
        self.protocol = inspected.protocol;
        if let Some((kept, size)) = &mut self.kept {
            *size += packet.payload.len() + size_of::<Timed>();
            ensure!(*size <= limits::REPEATED_BYTES.most, limits::REPEATED_BYTES);
            kept.push((time, Bytes::copy_from_slice(&packet.payload)));
        }
        self.send(time, &packet.payload, out)
    }
}

impl Injector<'_> {
    fn send(&mut self, time: Option<Timestamp>, payload: &[u8], out: &mut Out) -> Result<()> {
        check_fits(payload.len(), self.replies_flow.src)?;
        let (start, first_time) = *self.start.get_or_insert((Instant::now(), time));
        let seconds = match (self.rate, self.speed, time.zip(first_time)) {
            (Some(rate), ..) => self.sent_this_round as f64 / rate,
            (_, Some(speed), Some((time, first))) => time.since(first) as f64 / 1e9 / speed,
            (_, Some(_), None) => {
                return Err(anyhow!("--speed needs times, which this input lacks. Use --rate"));
            }
            _ => 0.0,
        };
        self.listen(start + Duration::from_secs_f64(seconds.clamp(0.0, 1e9)), out)?;
        if !interrupt::asked() {
            self.socket.send(payload).map_err(|error| self.explain(error))?;
            self.sent += 1;
            self.sent_this_round += 1;
        }
        Ok(())
    }

    /// Shows the replies that have come, and those that come until `deadline`.
    fn listen(&mut self, deadline: Instant, out: &mut Out) -> Result<()> {
        /// So that a flood of replies cannot hold up the next datagram for good.
        const MOST_OVERDUE: u32 = 64;
        let mut buffer = [0; 1 << 16];
        let mut overdue = 0;
        while !interrupt::asked() && overdue < MOST_OVERDUE {
            let left = deadline.saturating_duration_since(Instant::now());
            overdue += u32::from(left.is_zero());
            self.socket.set_nonblocking(left.is_zero())?;
            self.socket.set_read_timeout(Some(left.clamp(Duration::from_micros(1), SLICE)))?;
            match self.socket.recv(&mut buffer) {
                Ok(length) => self.show_reply(&buffer[..length], out)?,
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted
                    ) =>
                {
                    if left.is_zero() {
                        break;
                    }
                }
                Err(error) => return Err(self.explain(error)),
            }
        }
        Ok(self.socket.set_nonblocking(false)?)
    }

    fn show_reply(&mut self, payload: &[u8], out: &mut Out) -> Result<()> {
        let Some(printer) = &mut self.printer else { return Ok(()) };
        self.replies += 1;
        let packet = Packet::new(Carrier::Udp(self.replies_flow), payload.to_vec());
        let origin = Origin { time: Some(environment::now()), ..Default::default() };
        printer.print(&self.checker.check_alone(origin, self.protocol, packet), out);
        out.flush()
    }

    fn explain(&self, error: io::Error) -> anyhow::Error {
        let to = self.replies_flow.src;
        let sent = Count(self.sent, "datagram");
        match error.kind() {
            ErrorKind::ConnectionRefused => {
                anyhow!("{to} refused the port after {sent}: nothing listens there")
            }
            _ => anyhow!(error).context(format!("cannot send to {to}, after {sent}")),
        }
    }
}
