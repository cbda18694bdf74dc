//! Writes datagrams in any of the output formats.

use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Result, ensure};
use loti_core::inspect::{
    Arrival, Flow, Inspector, Observation, Origin, PROTOCOLS, Packet, Protocol, Settings,
};
use loti_core::json::{Labeller, write_line};
use loti_core::text::Hex;
use loti_core::wire::Timestamp;

use super::capture::{CaptureWriter, check_fits};
use super::target::{Target, Writer};
use crate::output;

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
pub struct Addressing {
    pub src: Option<SocketAddr>,
    pub dst: Option<SocketAddr>,
    pub time: Option<Timestamp>,
    pub mtu: Option<u16>,
}

impl Addressing {
    fn flow(&self, packet: &Packet, port: u16) -> Flow {
        let own = packet.flow();
        let src = self.src.or(own.map(|own| own.src));
        let dst = self.dst.or(own.map(|own| own.dst));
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

pub struct PacketWriter {
    target: Target,
    format: Format,
    addressing: Addressing,
    next_time: Timestamp,
    /// Opened late, so that a run that fails at once leaves no empty file.
    open: Option<Open>,
    written: u64,
    /// Reads what is written, as a reader of the file would.
    inspector: Inspector,
    /// The port of a datagram that a reader of the capture will not recognise unaided.
    hidden_on: Option<(&'static Protocol, u16)>,
}

impl PacketWriter {
    pub fn new(target: Target, format: Format, addressing: Addressing, now: Timestamp) -> Self {
        let mut settings = Settings::default();
        settings.analyses = false;
        settings.whole_datagrams = true;
        Self {
            target,
            format,
            addressing,
            next_time: addressing.time.unwrap_or(now),
            open: None,
            written: 0,
            inspector: Inspector::new(&settings),
            hidden_on: None,
        }
    }

    pub fn write(
        &mut self,
        origin: Origin,
        protocol: &'static Protocol,
        packet: &Packet,
    ) -> Result<()> {
        self.written += 1;
        if let Format::Pcap | Format::Pcapng = self.format {
            return self.write_frames(origin, protocol, packet);
        }
        let bytes = match self.format {
            // A blank line would be skipped.
            Format::Hex if packet.payload.is_empty() => b"0x\n".to_vec(),
            Format::Hex => format!("{}\n", Hex(&packet.payload)).into_bytes(),
            Format::Json => {
                let mut line = Vec::new();
                let inspected =
                    self.inspector.checker.check_alone(origin, protocol, packet.clone());
                write_line(&mut line, &inspected, &Labeller::default().label(origin, packet));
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

    fn write_frames(
        &mut self,
        origin: Origin,
        protocol: &'static Protocol,
        packet: &Packet,
    ) -> Result<()> {
        ensure!(
            !packet.is_file,
            "a proof file or a snapshot is not a datagram, so no capture can hold it"
        );
        let mut flow = self.addressing.flow(packet, protocol.usual_port);
        // Packets from USB or a serial line get addresses that keep their two directions apart.
        let has_no_ends =
            packet.flow().is_none() && self.addressing.src.or(self.addressing.dst).is_none();
        if has_no_ends
            && protocol.streaming.is_some()
            && self.is_from_device(origin, protocol, packet)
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
        let time = origin.time.filter(|_| self.addressing.time.is_none()).unwrap_or(self.next_time);
        self.next_time = time.plus(SPACING);
        if self.inspector.recogniser.protocol_of(flow, packet) != Some(protocol) {
            self.hidden_on = Some((protocol, flow.dst.port()));
        }
        let written = match self.opened()? {
            Open::Capture(writer) => writer.write(time, flow, &packet.payload, packet.shortfall),
            Open::Plain(_) => Ok(()),
        };
        self.target.check(written)
    }

    fn is_from_device(
        &mut self,
        origin: Origin,
        protocol: &'static Protocol,
        packet: &Packet,
    ) -> bool {
        let mut is_from_device = false;
        self.inspector.inspect(
            origin,
            Arrival::Packet(protocol, packet.clone()),
            &mut |observation| {
                if let Observation::Packet(inspected) = observation {
                    is_from_device = inspected.dissection.is_from_device();
                }
            },
        );
        is_from_device
    }

    fn opened(&mut self) -> Result<&mut Open> {
        let open = match (self.open.take(), self.format) {
            (Some(open), _) => open,
            (None, Format::Pcap | Format::Pcapng) => {
                let writer = CaptureWriter::new(
                    self.target.open()?,
                    self.format == Format::Pcapng,
                    self.addressing.mtu,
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

    /// A result that `is_whole` is saved even if it is empty. Only a whole result replaces a file.
    pub fn finish(mut self, is_whole: bool) -> Result<()> {
        if is_whole {
            self.opened()?;
        }
        self.flush()?;
        self.target.finish(is_whole)?;
        if let Some((protocol, port)) = self.hidden_on {
            let why = protocol.marks.why_missed;
            let option = if protocol == PROTOCOLS[0] {
                String::new()
            } else {
                format!("--protocol {} ", protocol.name)
            };
            output::note(format_args!(
                "{why}. Read this capture with `{option}--port {port}`, or `tshark -d udp.port=={port},{}`",
                protocol.name,
            ));
        }
        Ok(())
    }
}
