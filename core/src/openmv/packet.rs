//! One packet: its parser, its encoder and its two CRCs.

use crc::{Algorithm, Crc, Table};
use nom::bytes::streaming::take;
use nom::number::streaming::{le_u8, le_u16, le_u32};

use super::{Flags, Opcode, fields as f};
use crate::base::finding::{Code, Finding, Judgement, Verdict};
use crate::base::reader::{Observer, ParseError, Reader};
use crate::base::text::{Content, Count};

pub const SYNC: [u8; 2] = [0xaa, 0xd5];
pub const HEADER: usize = 10;
const HEADER_CRC_AT: usize = 8;
const PAYLOAD_CRC: usize = 4;
/// The largest payload of any board, and the highest channel.
pub(super) const MOST_PAYLOAD: u16 = 8178;
pub(super) const LAST_CHANNEL: u8 = 31;

static CRC16: Crc<u16> = Crc::<u16>::new(&Algorithm {
    width: 16,
    poly: 0xf94f,
    init: 0xffff,
    refin: false,
    refout: false,
    xorout: 0,
    check: 0xe541,
    residue: 0,
});
static CRC32: Crc<u32, Table<16>> = Crc::<u32, Table<16>>::new(&Algorithm {
    width: 32,
    poly: 0xfa56_7d89,
    init: 0xffff_ffff,
    refin: false,
    refout: false,
    xorout: 0,
    check: 0x41b4_03d3,
    residue: 0,
});

/// What a sender chooses of a header. The length and the CRC follow from the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// The packet's number.
    pub seq: u8,
    /// Channel 0 is the protocol's own.
    pub channel: u8,
    /// The kind of packet.
    pub flags: Flags,
    /// What the packet asks for.
    pub opcode: Opcode,
}

/// One packet, whose header is sound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpenMvPacket<'a> {
    /// The packet's first fields.
    pub header: Header,
    /// Zero if CRCs are off.
    pub header_crc: u16,
    /// What follows the header.
    pub payload: &'a [u8],
    /// Absent if the payload is empty.
    pub payload_crc: Option<u32>,
    /// Bytes after the end.
    pub trailing: &'a [u8],
}

/// A header as it was read, whatever its CRC says.
#[derive(Clone, Copy)]
pub(super) struct Opening {
    header: Header,
    length: u16,
    crc: u16,
    due_crc: u16,
}

impl Opening {
    /// `None` unless `bytes` start with the sync word and a whole header.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        bytes.starts_with(&SYNC).then(|| Self::read(&mut Reader::at(bytes, 0)).ok())?
    }

    fn read(reader: &mut Reader<impl Observer>) -> Result<Self, ParseError> {
        let start = reader.rest();
        reader.field(&f::SYNC, "sync", take(SYNC.len()))?;
        let header = Header {
            seq: reader.field(&f::SEQ, "seq", le_u8)?,
            channel: reader.field(&f::CHANNEL, "channel", le_u8)?,
            flags: Flags(reader.field(&f::FLAGS, "flags", le_u8)?),
            opcode: Opcode(reader.field(&f::OPCODE, "opcode", le_u8)?),
        };
        let length = reader.field(&f::LENGTH, "length", le_u16)?;
        let crc = reader.field(&f::HEADER_CRC, "header CRC", le_u16)?;
        Ok(Self { header, length, crc, due_crc: CRC16.checksum(&start[..HEADER_CRC_AT]) })
    }

    pub fn crc_holds(&self) -> bool {
        self.crc == self.due_crc
    }

    /// Whether a real device could have sent this header.
    pub fn is_plausible(&self) -> bool {
        self.header.channel <= LAST_CHANNEL
            && !self.header.flags.has(Flags::RESERVED)
            && self.length <= MOST_PAYLOAD
    }

    /// Whether the header is too unlikely to be chance.
    pub fn is_certain(&self) -> bool {
        self.crc_holds() && self.is_plausible()
    }

    /// Whether the header's length can be believed. With CRCs switched off, both sides write a CRC of 0.
    pub fn is_good(&self) -> bool {
        self.crc_holds() || (self.crc == 0 && self.is_plausible())
    }

    /// Of the whole packet.
    pub fn size(&self) -> usize {
        HEADER + usize::from(self.length) + if self.length > 0 { PAYLOAD_CRC } else { 0 }
    }
}

/// Why some bytes are not a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotAPacket {
    /// The bytes do not start with the sync word.
    Junk,
    /// The header is damaged.
    HeaderCrc {
        /// The CRC of the header's fields.
        due: u16,
        /// The CRC that the header has.
        found: u16,
    },
    /// The bytes end too soon.
    Cut(ParseError),
}

/// Parses the packet at the start of the bytes.
pub fn parse(bytes: &[u8]) -> Result<OpenMvPacket<'_>, NotAPacket> {
    read(&mut Reader::at(bytes, 0))
}

pub(super) fn read<'a>(
    reader: &mut Reader<'a, impl Observer>,
) -> Result<OpenMvPacket<'a>, NotAPacket> {
    if !reader.rest().starts_with(&SYNC) {
        return Err(NotAPacket::Junk);
    }
    let opening @ Opening { header, length, crc, due_crc } =
        Opening::read(reader).map_err(NotAPacket::Cut)?;
    if !opening.is_good() {
        return Err(NotAPacket::HeaderCrc { due: due_crc, found: crc });
    }
    let payload = reader.field(&f::PAYLOAD, "payload", take(length)).map_err(NotAPacket::Cut)?;
    let payload_crc = (length > 0).then(|| reader.field(&f::PAYLOAD_CRC, "payload CRC", le_u32));
    let payload_crc = payload_crc.transpose().map_err(NotAPacket::Cut)?;
    Ok(OpenMvPacket { header, header_crc: crc, payload, payload_crc, trailing: reader.rest() })
}

/// How [`encode`] fills in the CRCs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Crcs {
    /// Both are zero.
    pub off: bool,
    /// The header's CRC is wrong.
    pub spoil_header: bool,
    /// The payload's CRC is wrong.
    pub spoil_payload: bool,
}

/// Why a packet cannot be encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EncodeError {
    /// The payload has this many bytes.
    #[error("a payload of {0} bytes is past the 65535 that the length field can count")]
    TooLong(usize),
    /// An empty payload has no CRC to spoil.
    #[error("an empty payload has no CRC to spoil; give a payload")]
    NoPayloadCrc,
}

/// The packet's bytes.
pub fn encode(header: Header, payload: &[u8], crcs: Crcs) -> Result<Vec<u8>, EncodeError> {
    let length = u16::try_from(payload.len()).map_err(|_| EncodeError::TooLong(payload.len()))?;
    let Header { seq, channel, flags, opcode } = header;
    let mut bytes = [&SYNC[..], &[seq, channel, flags.0, opcode.0], &length.to_le_bytes()].concat();
    let header_crc = match CRC16.checksum(&bytes) {
        // Never 0, which would say that CRCs are off.
        due if crcs.spoil_header => due.checked_add(1).unwrap_or(1),
        _ if crcs.off => 0,
        due => due,
    };
    bytes.extend(header_crc.to_le_bytes());
    if payload.is_empty() {
        return if crcs.spoil_payload { Err(EncodeError::NoPayloadCrc) } else { Ok(bytes) };
    }
    let payload_crc =
        if crcs.off { 0 } else { CRC32.checksum(payload) ^ u32::from(crcs.spoil_payload) };
    bytes.extend(payload.iter().chain(&payload_crc.to_le_bytes()));
    Ok(bytes)
}

/// Whether `bytes` start with a whole packet whose payload has the right CRC.
pub(super) fn payload_holds(bytes: &[u8]) -> bool {
    parse(bytes).is_ok_and(|packet| {
        packet.payload_crc.is_none_or(|found| found == CRC32.checksum(packet.payload))
    })
}

pub(super) fn wrong_header_crc(what: impl std::fmt::Display) -> Finding {
    Finding::at(Code::HeaderCrc, "header CRC", HEADER_CRC_AT..HEADER, what)
}

/// The verdict on one piece of a stream, from its own bytes.
pub fn check(bytes: &[u8]) -> Judgement {
    let alone = |finding| Judgement::from(vec![finding]);
    let packet = match parse(bytes) {
        Ok(packet) => packet,
        Err(NotAPacket::Cut(error)) => return alone(Finding::unparsed(error, bytes.len())),
        Err(NotAPacket::Junk) => {
            let what = format_args!("expected aa d5, found {}", Content::preview(bytes, 60));
            return alone(Finding::at(Code::Junk, "sync", 0..bytes.len(), what));
        }
        Err(NotAPacket::HeaderCrc { due, found }) => {
            let skipped = Count(bytes.len(), "byte");
            let what = format_args!("expected {due:#06x}, found {found:#06x}; skipped {skipped}");
            return alone(wrong_header_crc(what));
        }
    };
    let mut findings = Vec::new();
    let end = bytes.len() - packet.trailing.len();
    let wrong = packet
        .payload_crc
        .map(|found| (CRC32.checksum(packet.payload), found))
        .filter(|(due, found)| due != found);
    // A header's true CRC can be 0, and then only the payload's CRC can tell that CRCs are off.
    let is_off = packet.header_crc == 0
        && (wrong.is_some() || Opening::of(bytes).is_some_and(|opening| !opening.crc_holds()));
    if let Some((due, found)) = wrong.filter(|_| !is_off) {
        let what = format_args!("expected {due:#010x}, found {found:#010x}");
        findings.push(Finding::at(Code::PayloadCrc, "payload CRC", end - PAYLOAD_CRC..end, what));
    }
    if !packet.trailing.is_empty() {
        let what = format_args!("expected no more, found {}", Count(packet.trailing.len(), "byte"));
        findings.push(Finding::at(Code::TrailingBytes, "end", end..bytes.len(), what));
    }
    let judgement = Judgement::from(findings);
    if is_off { Judgement { verdict: Verdict::Unverified, ..judgement } } else { judgement }
}
