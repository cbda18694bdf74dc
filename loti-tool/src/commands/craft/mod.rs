//! `craft`

mod companions;
mod loti;

use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use loti_core::analysis::Origin;
use loti_core::craft::{FAULTS, kind_for, plant};
use loti_core::identity::Keyring;
use loti_core::random::Random;
use loti_core::verify::Code;
use loti_core::wire::{self, DatagramBuf, Kind, MAX_DATAGRAM, Timestamp};

use crate::capture::LEAST_MTU;
use crate::cli::Status;
use crate::input::{Input, Merged, Reading};
use crate::json::Sealer;
use crate::output;
use crate::protocol::Protocol;
use crate::sighting::{Form, Packet, Seen, Sighting};
use crate::sink::{Envelope, Format, Sink};
use crate::system::{self, SEEDED_TIME};
use crate::target::Target;
use crate::values::one_of;

static ALL_FAULTS: LazyLock<Vec<Code>> =
    LazyLock::new(|| [FAULTS, companions::OPENMV_FAULTS, companions::OPENNNGP_FAULTS].concat());

/// Build a datagram, sound or broken in one chosen way
#[derive(clap::Args)]
#[command(after_help = "\
A fault comes alone: no other error is raised, and for broken-link every hash and signature holds.
In a response, hash-length and out-of-range also bring the warning ambiguous-kind.
Two exceptions: truncated and unknown-type stop the parse, so they hide any other --fault; and with
64-byte signatures, bad-signature shows only to a reader that knows the key.

Unless --key gives others, records are signed with sample keys that anyone can derive.

Examples:
  loti-tool craft response --hops 3 --content 'hello' -o hello.pcap
  loti-tool craft --fault broken-link | loti-tool verify -
  loti-tool decode --json in.pcap | jq '.loti.sender = 7' | loti-tool craft --from-json -")]
pub struct Args {
    #[command(subcommand)]
    what: Option<What>,

    /// Build from the lines of `decode --json`, or from bare `loti` objects; - is standard input
    #[arg(long, value_name = "FILE")]
    from_json: Option<PathBuf>,

    /// Recompute every hash along each chain, relink it, and sign again where the key is at hand
    #[arg(long, requires = "from_json")]
    rehash: bool,

    /// Plant this finding
    #[arg(long = "fault", global = true, value_name = "CODE", value_delimiter = ',', value_parser = one_of(&ALL_FAULTS, Code::name))]
    faults: Vec<Code>,

    /// Give the same bytes on every run
    #[arg(long, global = true, value_name = "N")]
    seed: Option<u64>,

    /// A private key to sign with. Several are the last nodes of a chain, ending with the sender
    #[arg(long = "key", global = true, value_name = "FILE")]
    keys: Vec<PathBuf>,

    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Subcommand)]
enum What {
    Notification(loti::Notification),
    Request(loti::Request),
    Response(loti::Response),
    Openmv(companions::OpenMv),
    Opennngp(companions::OpenNngp),
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
struct OutputArgs {
    /// [default: as the file's name suggests, else hex]
    #[arg(long, global = true)]
    format: Option<Format>,

    /// Write here, not to standard output
    #[arg(short, long, global = true, value_name = "FILE")]
    output: Option<PathBuf>,

    /// The source in a capture, IPv4 or [IPv6]
    #[arg(long, global = true, value_name = "ADDR:PORT")]
    src: Option<std::net::SocketAddr>,

    /// The destination in a capture
    #[arg(long, global = true, value_name = "ADDR:PORT")]
    dst: Option<std::net::SocketAddr>,

    /// The time of the first frame in a capture
    #[arg(long, global = true, value_name = "TIME")]
    time: Option<Timestamp>,

    /// Fragment IP packets in a capture that are larger than this
    #[arg(long, global = true, value_name = "BYTES", value_parser = clap::value_parser!(u16).range(i64::from(LEAST_MTU)..))]
    mtu: Option<u16>,
}

impl OutputArgs {
    fn sink(&self, inputs: &[Input], now: Timestamp) -> Result<Sink> {
        let suggested =
            self.output.as_ref().and_then(|path| Format::of_extension(path.extension()?.to_str()?));
        let format = self.format.or(suggested).unwrap_or(Format::Hex);
        let for_capture =
            self.src.or(self.dst).is_some() || self.time.is_some() || self.mtu.is_some();
        ensure!(
            !for_capture || matches!(format, Format::Pcap | Format::Pcapng),
            "--src, --dst, --time and --mtu shape a capture; add --format pcap",
        );
        let target = Target::new(self.output.as_deref(), format.is_binary(), inputs)?;
        Ok(Sink::new(
            target,
            format,
            Envelope { src: self.src, dst: self.dst, time: self.time, mtu: self.mtu },
            now,
        ))
    }
}

pub fn run(args: Args) -> Result<Status> {
    let keys = Keyring(args.keys.iter().map(|path| system::read_key(path)).collect::<Result<_>>()?);
    let (random, now) = match args.seed {
        Some(seed) => (Random::from_seed(seed), SEEDED_TIME),
        None => (system::random()?, system::now()),
    };
    let json_input = args.from_json.as_deref().map(Input::from);
    let files = args
        .keys
        .iter()
        .chain(args.what.iter().flat_map(What::content_file))
        .cloned()
        .map(Input::File);
    let mut sink = args.output.sink(&files.chain(json_input.clone()).collect::<Vec<_>>(), now)?;
    let mut maker = loti::Maker::new(&keys, random, now);
    let faults = &args.faults[..];
    let loti = |datagram| {
        Ok::<_, anyhow::Error>((Protocol::Loti, plant_in_loti(faults, datagram, &keys)?))
    };
    let (protocol, payload) = match (
        args.what.or_else(|| What::bearing(faults).filter(|_| json_input.is_none())),
        json_input,
    ) {
        (Some(_), Some(_)) => bail!("give a type or --from-json, not both"),
        (None, Some(input)) => {
            return from_json(input, Sealer { keys, rehash: args.rehash }, faults, sink);
        }
        (Some(What::Notification(fields)), _) => loti(maker.notification(fields))?,
        (Some(What::Request(fields)), _) => loti(maker.request(fields))?,
        (Some(What::Response(fields)), _) => loti(maker.response(fields)?)?,
        (Some(What::Openmv(fields)), _) => (Protocol::OpenMv, fields.build(faults)?),
        (Some(What::Opennngp(fields)), _) => (Protocol::OpenNngp, fields.build(faults)?),
        (None, None) => bail!(
            "say what to craft: notification, request, response, openmv, opennngp, --fault or --from-json"
        ),
    };
    let length = payload.len();
    sink.write(Origin::default(), &Packet::given(protocol, payload))?;
    if length > MAX_DATAGRAM {
        output::warning(format_args!(
            "{length} bytes are too many for UDP over IPv4, which carries {MAX_DATAGRAM}"
        ));
    }
    sink.finish(true).map(|()| Status::Done)
}

fn from_json(input: Input, sealer: Sealer, faults: &[Code], mut sink: Sink) -> Result<Status> {
    let keys = sealer.keys.clone();
    let reading = Reading { sealer: Some(sealer), ..Default::default() };
    let mut inputs = Merged::open(&[input], &reading, &indicatif::ProgressBar::hidden());
    let mut flushed = Ok(());
    while let Some(Sighting { origin, seen }) = inputs.next(&mut || flushed = sink.flush()) {
        std::mem::replace(&mut flushed, Ok(()))?;
        let mut packet = match seen {
            Seen::Packet(packet) if packet.form != Form::Captured => packet,
            _ => bail!("--from-json takes JSON. Pipe a capture through `decode --json` first"),
        };
        if !faults.is_empty() {
            packet.payload = replant(faults, &packet, &keys)?.into();
        }
        sink.write(origin, &packet)?;
    }
    let fault = inputs.end().faults.pop();
    sink.finish(fault.is_none())?;
    fault.map_or(Ok(Status::Done), Err)
}

/// Fails unless every fault is one of `possible`.
fn check_faults(faults: &[Code], possible: &[Code], protocol: Protocol) -> Result<()> {
    match faults.iter().find(|fault| !possible.contains(fault)) {
        Some(fault) => bail!("{} has no fault {fault}", protocol.table().short_title),
        None => Ok(()),
    }
}

fn plant_in_loti(faults: &[Code], datagram: DatagramBuf, keys: &Keyring) -> Result<Vec<u8>> {
    check_faults(faults, FAULTS, Protocol::Loti)?;
    plant(faults, datagram, keys).map_err(|why| anyhow!(why))
}

fn replant(faults: &[Code], packet: &Packet, keys: &Keyring) -> Result<Vec<u8>> {
    const MALFORMED: &str = "cannot plant a fault in a malformed datagram";
    let bytes = &packet.payload[..];
    match packet.form.protocol() {
        Protocol::Loti => {
            plant_in_loti(faults, wire::parse(bytes).context(MALFORMED)?.to_buf(), keys)
        }
        Protocol::OpenMv => companions::OpenMv::of(bytes).context(MALFORMED)?.build(faults),
        Protocol::OpenNngp => companions::OpenNngp::of(bytes).context(MALFORMED)?.build(faults),
    }
}

impl What {
    /// The simplest thing that can have these faults.
    fn bearing(faults: &[Code]) -> Option<Self> {
        if companions::OPENMV_FAULTS.contains(faults.first()?) {
            return Some(Self::Openmv(companions::OpenMv::sample()));
        } else if companions::OPENNNGP_FAULTS.contains(faults.first()?) {
            return Some(Self::Opennngp(companions::OpenNngp::sample()));
        }
        Some(match faults.iter().map(|fault| kind_for(*fault)).max_by_key(|kind| *kind as u8)? {
            Kind::Notification => Self::Notification(Default::default()),
            Kind::Request => Self::Request(Default::default()),
            Kind::Response => Self::Response(Default::default()),
        })
    }

    fn content_file(&self) -> Option<&PathBuf> {
        match self {
            Self::Response(response) => response.content_file.as_ref(),
            Self::Openmv(packet) => packet.payload_file.as_ref(),
            _ => None,
        }
    }
}
