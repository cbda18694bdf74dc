//! Writes datagrams in any of the output formats.

use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Result, ensure};
use loti_core::analysis::Origin;
use loti_core::openmv::{Party, Sessions};
use loti_core::recognise::Flow;
use loti_core::text::Hex;
use loti_core::verify::Verdict;
use loti_core::wire::Timestamp;

use crate::capture::{CaptureWriter, check_fits};
use crate::labels::Labeller;
use crate::pipeline::{Checker, Gate};
use crate::protocol::{Examined, Protocol};
use crate::sighting::{Form, Packet};
use crate::target::{Target, Writer};
use crate::{json, output};

/// Between datagrams that come with no time of their own.
const SPACING: i64 = 1_000_000;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Hex,
    Raw,
    Json,
    Pcap,
    Pcapng,
}

impl Format {
    /// The format that a file's name suggests.
    pub fn of_extension(extension: &str) -> Option<Self> {
        match &extension.to_ascii_lowercase()[..] {
            "pcap" | "cap" => Some(Self::Pcap),
            "pcapng" => Some(Self::Pcapng),
            "json" | "jsonl" => Some(Self::Json),
            "bin" | "raw" | "loti" => Some(Self::Raw),
            _ => None,
        }
    }

    pub fn is_binary(self) -> bool {
        !matches!(self, Self::Hex | Self::Json)
    }
}

/// What goes around a payload in a capture. Each part overrides what the datagram came with.
#[derive(Clone, Copy, Default)]
pub struct Envelope {
    pub src: Option<SocketAddr>,
    pub dst: Option<SocketAddr>,
    pub time: Option<Timestamp>,
    pub mtu: Option<u16>,
}

impl Envelope {
    fn flow(&self, packet: &Packet) -> Flow {
        let (own, port) = (packet.flow, packet.form.protocol().usual_port());
        let (src, dst) = (self.src.or(own.map(|own| own.src)), self.dst.or(own.map(|own| own.dst)));
        // Addresses that are reserved for documentation.
        let default = |host: u8| match src.or(dst) {
            Some(SocketAddr::V6(_)) => {
                (Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, host.into()), port).into()
            }
            _ => (Ipv4Addr::new(192, 0, 2, host), port).into(),
        };
        Flow { src: src.unwrap_or(default(1)), dst: dst.unwrap_or(default(2)) }
    }
}

enum Open {
    Plain(Writer),
    Capture(Box<CaptureWriter<Writer>>),
}

pub struct Sink {
    target: Target,
    format: Format,
    envelope: Envelope,
    next_time: Timestamp,
    /// Opened late, so that a run that fails at once leaves an existing file as it was.
    open: Option<Open>,
    written: u64,
    checker: Checker,
    gate: Gate,
    cameras: Sessions,
    /// The port of a datagram that a reader of the capture will not recognise unaided.
    hidden_on: Option<(Protocol, u16)>,
}

impl Sink {
    pub fn new(target: Target, format: Format, envelope: Envelope, now: Timestamp) -> Self {
        let (next_time, checker) = (envelope.time.unwrap_or(now), Checker::new(&[], true));
        Self {
            target,
            format,
            envelope,
            next_time,
            open: None,
            written: 0,
            checker,
            gate: Gate::default(),
            cameras: Sessions::default(),
            hidden_on: None,
        }
    }

    pub fn write(&mut self, origin: Origin, packet: &Packet) -> Result<()> {
        self.written += 1;
        if let Format::Pcap | Format::Pcapng = self.format {
            return self.write_frames(origin, packet);
        }
        let bytes = match self.format {
            // A blank line would be skipped.
            Format::Hex if packet.payload.is_empty() => b"0x\n".to_vec(),
            Format::Hex => format!("{}\n", Hex(&packet.payload)).into_bytes(),
            Format::Json => {
                let mut line = Vec::new();
                self.checker.examine(origin, packet, self.written, |examined: &Examined| {
                    json::packet(&mut line, examined, &Labeller::default().label(origin, packet))
                });
                line
            }
            _ => packet.payload.to_vec(),
        };
        if self.format == Format::Raw && self.written == 2 {
            output::warning("raw bytes do not show where one datagram ends; hex, JSON and pcap do");
        }
        let written = match self.opened()? {
            Open::Plain(writer) => writer.write_all(&bytes),
            Open::Capture(_) => Ok(()),
        };
        self.target.check(written)
    }

    fn write_frames(&mut self, origin: Origin, packet: &Packet) -> Result<()> {
        ensure!(
            packet.form != Form::Proof,
            "a proof file is not a datagram, so no capture can hold it"
        );
        let mut flow = self.envelope.flow(packet);
        // Packets from USB or a serial line get addresses that keep their two directions apart.
        let has_no_ends =
            packet.flow.is_none() && self.envelope.src.or(self.envelope.dst).is_none();
        if has_no_ends
            && packet.form.protocol() == Protocol::OpenMv
            && self
                .cameras
                .see(origin.input, packet.route(), &packet.payload, Verdict::Valid)
                .sender
                == Party::Camera
        {
            flow = flow.reversed();
        }
        ensure!(
            flow.src.is_ipv4() == flow.dst.is_ipv4(),
            "{} and {} are not both IPv4 or both IPv6",
            flow.src,
            flow.dst
        );
        check_fits(packet.length(), flow.dst)?;
        let time = origin.time.filter(|_| self.envelope.time.is_none()).unwrap_or(self.next_time);
        self.next_time = time.plus(SPACING);
        if self.gate.recognise(flow, packet) != Some(packet.form.protocol()) {
            self.hidden_on = Some((packet.form.protocol(), flow.dst.port()));
        }
        let written = match self.opened()? {
            Open::Capture(writer) => writer.write(time, flow, &packet.payload, packet.length()),
            Open::Plain(_) => Ok(()),
        };
        self.target.check(written)
    }

    fn opened(&mut self) -> Result<&mut Open> {
        let open = match (self.open.take(), self.format) {
            (Some(open), _) => open,
            (None, Format::Pcap | Format::Pcapng) => {
                let writer = CaptureWriter::new(
                    self.target.open()?,
                    self.format == Format::Pcapng,
                    self.envelope.mtu,
                );
                Open::Capture(Box::new(self.target.check(writer)?))
            }
            (None, _) => Open::Plain(self.target.open()?),
        };
        Ok(self.open.insert(open))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.target.check(match &mut self.open {
            Some(Open::Plain(writer)) => writer.flush().map_err(Into::into),
            Some(Open::Capture(writer)) => writer.flush(),
            None => Ok(()),
        })
    }

    /// With `even_if_empty`, the file is made although nothing was written.
    pub fn finish(mut self, even_if_empty: bool) -> Result<()> {
        if even_if_empty {
            self.opened()?;
        }
        self.flush()?;
        if let Some((protocol, port)) = self.hidden_on {
            let (why, option) = match protocol {
                Protocol::Loti => {
                    ("a damaged datagram with no sound one before it does not look like LOTI", "")
                }
                Protocol::OpenMv => (
                    "OpenMV is not recognised before a header with a sound CRC",
                    "--protocol openmv ",
                ),
                Protocol::OpenNngp => ("nothing marks OpenNNGP", "--protocol opennngp "),
            };
            output::note(format_args!(
                "{why}. Read this capture with `{option}--port {port}`, or `tshark -d udp.port=={port},{}`",
                protocol.table().name,
            ));
        }
        Ok(())
    }
}
