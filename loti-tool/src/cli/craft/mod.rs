//! `craft`

mod companions;

use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use loti_core::craft::{FAULTS, Keyring};
use loti_core::inspect::{Arrival, LOTI, Origin, Packet, Protocol};
use loti_core::random::Random;
use loti_core::verify::Mistake;
use loti_core::wire::{self, MAX_DATAGRAM, Timestamp};
use loti_core::{openmv, opennngp};

use crate::crafting::{Fault, Faults, Fields, Maker};
use crate::environment::{self, SEEDED_TIME};
use crate::exit::Status;
use crate::read::{Input, Merged, ReadOptions};
use crate::values::one_of;
use crate::write::{Addressing, Force, Format, LEAST_MTU, PacketWriter, Precious, Target};
use crate::{keys, output};

static ALL_FAULTS: LazyLock<Vec<Fault>> = LazyLock::new(|| {
    let findings = [FAULTS, companions::OPENMV_FAULTS, companions::OPENNNGP_FAULTS].concat();
    let mistakes = Mistake::ALL.iter().copied().map(Fault::Mistake);
    findings.into_iter().map(Fault::Finding).chain(mistakes).collect()
});

/// Build a datagram, correct or broken in one chosen way
#[derive(clap::Args)]
#[command(after_help = "\
A fault raises no other error. With broken-link, for example, every hash and signature still holds.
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

    /// Plant this finding, or make this known mistake
    #[arg(long = "fault", global = true, value_name = "CODE", value_delimiter = ',', value_parser = one_of(&ALL_FAULTS, Fault::name))]
    faults: Vec<Fault>,

    /// Give the same bytes on every run
    #[arg(long, global = true, value_name = "N")]
    seed: Option<u64>,

    /// A private key to sign with. Repeat the option to sign for the last hops of a chain, in order: the final key is the sender's
    #[arg(long = "key", global = true, value_name = "FILE")]
    keys: Vec<PathBuf>,

    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Subcommand)]
enum What {
    #[command(flatten)]
    Loti(Fields),
    Openmv(companions::OpenMvArgs),
    Opennngp(companions::OpenNngpArgs),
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

    #[command(flatten)]
    force: Force,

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
    fn writer(&self, inputs: &[Input], is_from_json: bool, now: Timestamp) -> Result<PacketWriter> {
        let suggested =
            self.output.as_ref().and_then(|path| Format::of_extension(path.extension()?.to_str()?));
        let format = self.format.or(suggested).unwrap_or(Format::Hex);
        let for_capture =
            self.src.or(self.dst).is_some() || self.time.is_some() || self.mtu.is_some();
        ensure!(
            !for_capture || matches!(format, Format::Pcap | Format::Pcapng),
            "--src, --dst, --time and --mtu shape a capture; add --format pcap",
        );
        let makes: &[_] = match format {
            Format::Raw if is_from_json => &[Precious::Capture, Precious::Proof],
            Format::Json if is_from_json => &[Precious::Capture, Precious::Evidence],
            _ => &[Precious::Capture],
        };
        let target =
            Target::new(self.output.as_deref(), format.is_binary(), inputs, self.force.or(makes))?;
        Ok(PacketWriter::new(
            target,
            format,
            Addressing { src: self.src, dst: self.dst, time: self.time, mtu: self.mtu },
            now,
        ))
    }
}

pub fn run(args: Args) -> Result<Status> {
    let keys = keys::read_keyring(&args.keys)?;
    let (random, now) = match args.seed {
        Some(seed) => (Random::from_seed(seed), SEEDED_TIME),
        None => (environment::random()?, environment::now()),
    };
    let json_input = args.from_json.as_deref().map(Input::from);
    let files = args
        .keys
        .iter()
        .chain(args.what.iter().flat_map(What::content_file))
        .cloned()
        .map(Input::File);
    let mut writer = args.output.writer(
        &files.chain(json_input.clone()).collect::<Vec<_>>(),
        json_input.is_some(),
        now,
    )?;
    let mut maker = Maker::new(&keys, random, now);
    let faults = &Faults::of(&args.faults)?;
    let (protocol, payload) = match (
        args.what.or_else(|| What::bearing(faults).filter(|_| json_input.is_none())),
        json_input,
    ) {
        (Some(_), Some(_)) => bail!("give a type or --from-json, not both"),
        (None, Some(input)) => {
            return from_json(input, &keys, args.rehash, faults, writer);
        }
        (Some(What::Loti(fields)), _) => (&LOTI, faults.plant(maker.datagram(fields)?, &keys)?),
        (Some(What::Openmv(fields)), _) => (&openmv::PROTOCOL, fields.build(faults.only_codes()?)?),
        (Some(What::Opennngp(fields)), _) => {
            (&opennngp::PROTOCOL, fields.build(faults.only_codes()?)?)
        }
        (None, None) => bail!(
            "say what to craft: notification, request, response, openmv, opennngp, --fault or --from-json"
        ),
    };
    let length = payload.len();
    writer.write(Origin::default(), protocol, &protocol.given(payload))?;
    if length > MAX_DATAGRAM {
        output::warning(format_args!(
            "{length} bytes are too many for UDP over IPv4, which carries {MAX_DATAGRAM}"
        ));
    }
    writer.finish(true).map(|()| Status::Done)
}

fn from_json(
    input: Input,
    keys: &Keyring,
    rehash: bool,
    faults: &Faults,
    mut writer: PacketWriter,
) -> Result<Status> {
    let options = ReadOptions { sealer: Some(keys.sealer(rehash)), ..Default::default() };
    let mut inputs = Merged::open(&[input], &options, &indicatif::ProgressBar::hidden());
    loop {
        if inputs.must_read() {
            writer.flush()?;
        }
        let Some((origin, unit)) = inputs.next() else { break };
        let (protocol, mut packet) = match unit {
            Arrival::Packet(protocol, packet) => (protocol, packet),
            Arrival::Hurry | Arrival::End => continue,
            _ => {
                bail!("--from-json takes JSON. Pipe a capture through `decode --json` first")
            }
        };
        if !faults.codes.is_empty() || faults.mistake.is_some() {
            packet.payload = replant(faults, protocol, &packet, keys)?.into();
        }
        writer.write(origin, protocol, &packet)?;
    }
    let fault = inputs.end().faults.pop();
    writer.finish(fault.is_none())?;
    fault.map_or(Ok(Status::Done), |(input, fault)| Err(fault.context(input.label())))
}

fn replant(
    faults: &Faults,
    protocol: &Protocol,
    packet: &Packet,
    keys: &Keyring,
) -> Result<Vec<u8>> {
    const MALFORMED: &str = "cannot plant a fault in a malformed datagram";
    let bytes = &packet.payload[..];
    match protocol {
        _ if *protocol == LOTI => {
            faults.plant(wire::parse(bytes).context(MALFORMED)?.to_buf(), keys)
        }
        _ if *protocol == openmv::PROTOCOL => {
            companions::OpenMvArgs::of(bytes).context(MALFORMED)?.build(faults.only_codes()?)
        }
        _ if *protocol == opennngp::PROTOCOL => {
            companions::OpenNngpArgs::of(bytes).context(MALFORMED)?.build(faults.only_codes()?)
        }
        _ => bail!("no fault can be planted in {}", protocol.short_title),
    }
}

impl What {
    /// The simplest thing that can have these faults.
    fn bearing(faults: &Faults) -> Option<Self> {
        match faults.codes.first() {
            Some(code) if companions::OPENMV_FAULTS.contains(code) => {
                Some(Self::Openmv(companions::OpenMvArgs::sample()))
            }
            Some(code) if companions::OPENNNGP_FAULTS.contains(code) => {
                Some(Self::Opennngp(companions::OpenNngpArgs::sample()))
            }
            _ => Fields::bearing(faults).map(Self::Loti),
        }
    }

    fn content_file(&self) -> Option<&PathBuf> {
        match self {
            Self::Loti(Fields::Response(response)) => {
                response.content_file.as_ref().or(response.digest_of.as_ref())
            }
            Self::Openmv(packet) => packet.payload_file.as_ref(),
            _ => None,
        }
    }
}
