//! The fields of OpenMV packets and OpenNNGP datagrams as arguments.

use std::path::PathBuf;

use anyhow::{Context, Result};
use bytes::Bytes;
use loti_core::openmv::{self, Crcs, Flags, Header, Opcode};
use loti_core::opennngp::{self, Measurement};
use loti_core::text::parse_number;
use loti_core::verify::Code;

use crate::crafting::check_faults;
use crate::{files, values};

pub const OPENMV_FAULTS: &[Code] = &[Code::HeaderCrc, Code::PayloadCrc];
pub const OPENNNGP_FAULTS: &[Code] = &[Code::BadVersion, Code::BadLength, Code::UnknownCommand];

/// A packet of the OpenMV camera protocol
#[derive(clap::Args, Default)]
#[command(after_help = "\
Its faults are header-crc and payload-crc.

Examples:
  loti-tool craft openmv --opcode CHANNEL_SIZE --channel 2 --seq 7
  loti-tool craft openmv --opcode 0x28 --channel 1 --payload 01000000 --fault payload-crc")]
pub struct OpenMvArgs {
    /// A name or a number
    #[arg(long, default_value = "PROTO_SYNC")]
    opcode: Opcode,

    /// 0 is for control
    #[arg(long, value_name = "N", default_value = "0", value_parser = parse_number::<u8>)]
    channel: u8,

    /// The sequence number
    #[arg(long, value_name = "N", default_value = "0", value_parser = parse_number::<u8>)]
    seq: u8,

    /// A number, or any of ACK, NAK, RTX, ACK_REQ, FRAGMENT and EVENT with commas between them
    #[arg(long, default_value = "0")]
    flags: Flags,

    /// The payload, in hex
    #[arg(long, value_name = "HEX", value_parser = values::bytes)]
    payload: Option<Bytes>,

    /// The payload, from a file
    #[arg(long, value_name = "FILE", conflicts_with = "payload")]
    pub payload_file: Option<PathBuf>,

    /// Write 0 for both CRCs, as a host does when they are switched off
    #[arg(long, conflicts_with = "faults")]
    no_crc: bool,
}

impl OpenMvArgs {
    /// A read of 64 bytes from the camera's standard output.
    pub fn sample() -> Self {
        let payload = Some([0u32, 64].map(u32::to_le_bytes).concat().into());
        Self { opcode: Opcode::CHANNEL_READ, channel: 2, payload, ..Self::default() }
    }

    pub fn of(bytes: &[u8]) -> Option<Self> {
        let openmv::OpenMvPacket {
            header: Header { seq, channel, flags, opcode }, payload, ..
        } = openmv::parse(bytes).ok()?;
        Some(Self {
            opcode,
            channel,
            seq,
            flags,
            payload: Some(payload.to_vec().into()),
            ..Self::default()
        })
    }

    pub fn build(self, faults: &[Code]) -> Result<Vec<u8>> {
        check_faults(faults, OPENMV_FAULTS, &openmv::PROTOCOL)?;
        let Self { opcode, channel, seq, flags, .. } = self;
        let payload = match &self.payload_file {
            Some(path) => files::read_at_most(path, u16::MAX.into())?.into(),
            None => self.payload.unwrap_or_default(),
        };
        let crcs = Crcs {
            off: self.no_crc,
            spoil_header: faults.contains(&Code::HeaderCrc),
            spoil_payload: faults.contains(&Code::PayloadCrc),
        };
        Ok(openmv::encode(Header { seq, channel, flags, opcode }, &payload, crcs)?)
    }
}

/// An OpenNNGP datagram of sensor readings
#[derive(clap::Args)]
#[command(after_help = "\
Its faults are bad-version, bad-length and unknown-command. --from-json sets every field.

Example:
  loti-tool craft opennngp 258=1.5 7=nan")]
pub struct OpenNngpArgs {
    /// Up to 31 readings. A value is a number, nan, inf or -inf
    #[arg(value_name = "ID=VALUE", value_parser = reading)]
    records: Vec<Measurement>,
}

fn reading(text: &str) -> Result<Measurement> {
    let (id, value) = text.split_once('=').context("expected ID=VALUE, as in 258=1.5")?;
    Ok(Measurement::new(parse_number(id)?, value.parse::<opennngp::Float>()?.0))
}

impl OpenNngpArgs {
    pub fn sample() -> Self {
        Self { records: vec![Measurement::new(1, 1.5)] }
    }

    pub fn of(bytes: &[u8]) -> Option<Self> {
        Some(Self { records: opennngp::parse(bytes).ok()?.records().collect() })
    }

    pub fn build(mut self, faults: &[Code]) -> Result<Vec<u8>> {
        check_faults(faults, OPENNNGP_FAULTS, &opennngp::PROTOCOL)?;
        if faults.contains(&Code::UnknownCommand) {
            self.records
                .last_mut()
                .context("unknown-command needs a record; give ID=VALUE")?
                .command = opennngp::DATA_FLOAT + 1;
        }
        let version = opennngp::VERSION + u8::from(faults.contains(&Code::BadVersion));
        let mut bytes = opennngp::encode(version, None, &self.records)?;
        bytes[1] += u8::from(faults.contains(&Code::BadLength));
        Ok(bytes)
    }
}
