//! pcap and pcapng framing. This uses pcap-file's raw records, since its typed records refuse files that
//! tshark reads: a snap length of 0, lengths that disagree, options that are not UTF-8.

use std::ops::Range;

use anyhow::{Result, anyhow, bail, ensure};
use byteorder::{BigEndian, ByteOrder, LittleEndian};
use bytes::{Buf, Bytes, BytesMut};
use loti_core::inspect::{Arrival, Frame, Origin};
use loti_core::limits;
use loti_core::text::Count;
use loti_core::wire::Timestamp;
use pcap_file::Endianness;
use pcap_file::pcap::{PcapParser, PcapTsResolution};
use pcap_file::pcapng::blocks::*;
use pcap_file::pcapng::{RawBlock, RawBlockParseError};

use super::decoder::{Decoder, Units};
use super::line_ends::{CONVERTED, LineEnds};

const PCAPNG: [u8; 4] = SECTION_HEADER_BLOCK.to_be_bytes();
const PCAP: u32 = 0xa1b2_c3d4;
/// Some embedded systems write this kind of pcap. Its records have a longer header.
const MODIFIED_PCAP: u32 = 0xa1b2_cd34;
const PCAP_MAGICS: [u32; 3] = [PCAP, 0xa1b2_3c4d, MODIFIED_PCAP];
/// The rest of a pcap header's link type field describes the frame check sequence.
const LINK_TYPE_MASK: u32 = 0xffff;
const SYSDIG_EVENT_BLOCKS: [u32; 3] = [0x204, 0x216, 0x221];
const OPTION_RESOLUTION: u16 = 9;
const OPTION_OFFSET: u16 = 14;

pub fn is_capture(magic: [u8; 4]) -> bool {
    let is_pcap = |number| PCAP_MAGICS.contains(&number);
    magic == PCAPNG || is_pcap(u32::from_be_bytes(magic)) || is_pcap(u32::from_le_bytes(magic))
}

#[derive(Default)]
pub struct Container {
    format: Option<Framing>,
    frames: u64,
    line_ends: LineEnds,
}

enum Framing {
    Pcap { parser: PcapParser, record_header: usize },
    PcapNg { order: Endianness, interfaces: Vec<Interface> },
}

struct Interface {
    link_type: u32,
    snap_length: u32,
    ticks_per_second: u128,
    offset_seconds: i64,
}

/// One header or record of a capture file.
pub enum Record {
    /// The start of a pcap file or of a pcapng section.
    Start,
    Interface,
    Frame(FrameRecord),
    /// Not a packet, but tshark gives it a frame number.
    Numbered,
    Other,
}

pub struct FrameRecord {
    pub time: Option<Timestamp>,
    pub link_type: u32,
    /// Where the captured bytes stand in the record.
    pub data: Range<usize>,
    /// The size on the wire.
    pub length: u32,
}

impl FrameRecord {
    pub fn frame(&self, data: Bytes) -> Frame {
        Frame { link_type: self.link_type, snapped: self.length as usize > data.len(), data }
    }
}

impl Decoder for Container {
    /// As tshark counts.
    fn frames(&self) -> u64 {
        self.frames
    }

    fn feed(&mut self, buffer: &mut BytesMut, units: &mut Units) -> Result<()> {
        self.line_ends.look_at(buffer);
        while let Some((mut size, record)) = self.record(buffer)? {
            if let Record::Frame(record) = record {
                buffer.advance(record.data.start);
                size -= record.data.end;
                let frame = record.frame(buffer.split_to(record.data.len()).freeze());
                let origin =
                    Origin { frame: Some(self.frames), time: record.time, ..Origin::default() };
                units.push_back((origin, Arrival::Frame(frame)));
            }
            buffer.advance(size);
        }
        Ok(())
    }

    fn finish(&mut self, rest: &mut BytesMut, _: &mut Units) -> Result<()> {
        ensure!(rest.is_empty() || !self.line_ends.are_converted(), CONVERTED);
        ensure!(
            rest.is_empty(),
            "the capture is cut short {} into the record after frame {}; all before that was read. \
             It was copied while still being written, or its writer was killed: stop tcpdump with \
             Ctrl-C and copy it again, or drop the last record with `editcap IN OUT`",
            Count(rest.len(), "byte"),
            self.frames,
        );
        Ok(())
    }
}

impl Container {
    /// The size and the meaning of the record that `bytes` start with; `None` until all of it is there.
    #[inline(always)]
    pub fn record(&mut self, bytes: &[u8]) -> Result<Option<(usize, Record)>> {
        let record = self.parse(bytes).map_err(|error| match self.line_ends.are_converted() {
            true => anyhow!(CONVERTED),
            false => error.context(format!("the capture is damaged after frame {}", self.frames)),
        })?;
        self.frames += u64::from(matches!(record, Some((_, Record::Frame(_) | Record::Numbered))));
        Ok(record)
    }

    /// The byte order of the current section, if the file is pcapng there.
    pub fn pcapng_order(&self) -> Option<Endianness> {
        match self.format {
            Some(Framing::PcapNg { order, .. }) => Some(order),
            _ => None,
        }
    }

    /// `cat a.pcap b.pcap` puts the start of a file where a record would be.
    #[inline(always)]
    fn parse(&mut self, bytes: &[u8]) -> Result<Option<(usize, Record)>> {
        let Some(start) = bytes.first_chunk::<12>() else { return Ok(None) };
        let is_pcap = starts_pcap(start);
        if let ([0x0a, 0x0d, 0x0d, 0x0a, _, _, _, _, magic @ (0x1a | 0x4d), ..], false) =
            (start, is_pcap)
        {
            let order = if *magic == 0x1a { Endianness::Big } else { Endianness::Little };
            self.format = Some(Framing::PcapNg { order, interfaces: Vec::new() });
        }
        match &mut self.format {
            Some(Framing::Pcap { parser, record_header }) if !is_pcap => {
                pcap_record(parser, *record_header, bytes)
            }
            Some(Framing::PcapNg { order, interfaces }) if !is_pcap => match order {
                Endianness::Big => pcapng_block::<BigEndian>(interfaces, bytes),
                Endianness::Little => pcapng_block::<LittleEndian>(interfaces, bytes),
            },
            _ => {
                let Some(mut header) = bytes.first_chunk::<24>().copied() else { return Ok(None) };
                let mut record_header = 16;
                for bytes_of in [u32::to_be_bytes, u32::to_le_bytes] {
                    if header.starts_with(&bytes_of(MODIFIED_PCAP)) {
                        header[..4].copy_from_slice(&bytes_of(PCAP));
                        record_header = 24;
                    }
                }
                let (_, parser) = PcapParser::new(&header)?;
                self.format = Some(Framing::Pcap { parser, record_header });
                Ok(Some((header.len(), Record::Start)))
            }
        }
    }
}

/// Whether a magic number is followed by version 2.4.
#[inline(always)]
pub fn starts_pcap(bytes: &[u8]) -> bool {
    match *bytes {
        [a, b, c, d, 2, 0, 4, 0, ..] => PCAP_MAGICS.contains(&u32::from_le_bytes([a, b, c, d])),
        [a, b, c, d, 0, 2, 0, 4, ..] => PCAP_MAGICS.contains(&u32::from_be_bytes([a, b, c, d])),
        _ => false,
    }
}

fn check_size(size: usize) -> Result<()> {
    let most = limits::RECORD_BYTES.most;
    ensure!(size <= most, "a record claims {size} bytes, past the limit of {most}");
    Ok(())
}

#[inline(always)]
fn pcap_record(
    parser: &PcapParser,
    record_header: usize,
    bytes: &[u8],
) -> Result<Option<(usize, Record)>> {
    let header = parser.header();
    let size = match header.endianness {
        Endianness::Big => BigEndian::read_u32(&bytes[8..]),
        Endianness::Little => LittleEndian::read_u32(&bytes[8..]),
    } as usize;
    check_size(size)?;
    let data = record_header..record_header + size;
    if bytes.len() < data.end {
        return Ok(None);
    }
    let (_, packet) = parser.next_raw_packet(bytes)?;
    let unit = if header.ts_resolution == PcapTsResolution::MicroSecond { 1000 } else { 1 };
    let time = i64::from(packet.ts_sec) * Timestamp::SECOND + i64::from(packet.ts_frac) * unit;
    let (time, link_type) = (Some(Timestamp(time)), u32::from(header.datalink) & LINK_TYPE_MASK);
    Ok(Some((
        data.end,
        Record::Frame(FrameRecord { time, link_type, data, length: packet.orig_len }),
    )))
}

fn pcapng_block<B: ByteOrder>(
    interfaces: &mut Vec<Interface>,
    bytes: &[u8],
) -> Result<Option<(usize, Record)>> {
    const HEADER: usize = 8;
    check_size(B::read_u32(&bytes[4..]) as usize)?;
    let (kind, size) = match RawBlock::from_slice::<B>(bytes) {
        Ok((_, block)) => (block.type_, block.initial_len as usize),
        Err(RawBlockParseError::IncompleteBuffer(..)) => return Ok(None),
        Err(error) => return Err(error.into()),
    };
    let body = &bytes[HEADER..size - 4];
    let short = || anyhow!("a block of type {kind} is shorter than its fields say");
    let word = |at: usize| body.get(at..at + 4).map(B::read_u32).ok_or_else(short);
    let interface = |id: u32| {
        interfaces
            .get(id as usize)
            .ok_or_else(|| anyhow!("a packet names interface {id}, which is not described"))
    };
    let frame = |interface: &Interface, ticks: Option<u64>, start: usize, captured: u32, length| {
        let end = start + body[start..].get(..captured as usize).ok_or_else(short)?.len();
        let (time, data) = (ticks.map(|ticks| interface.time(ticks)), HEADER + start..HEADER + end);
        anyhow::Ok(Record::Frame(FrameRecord {
            time,
            link_type: interface.link_type,
            data,
            length,
        }))
    };
    let record = match kind {
        ENHANCED_PACKET_BLOCK | PACKET_BLOCK => {
            let ticks = u64::from(word(4)?) << 32 | u64::from(word(8)?);
            let id = if kind == PACKET_BLOCK { B::read_u16(body).into() } else { word(0)? };
            frame(interface(id)?, Some(ticks), 20, word(12)?, word(16)?)?
        }
        SIMPLE_PACKET_BLOCK => {
            let (interface, length) = (interface(0)?, word(0)?);
            let captured = match interface.snap_length {
                0 => length,
                snap_length => length.min(snap_length),
            };
            frame(interface, None, 4, captured, length)?
        }
        INTERFACE_DESCRIPTION_BLOCK => {
            if interfaces.len() >= limits::INTERFACES.most {
                bail!(limits::INTERFACES);
            }
            interfaces.push(Interface::read::<B>(body).ok_or_else(short)?);
            Record::Interface
        }
        SECTION_HEADER_BLOCK => Record::Start,
        CUSTOM_BLOCK_COPIABLE | CUSTOM_BLOCK_NON_COPIABLE | SYSTEMD_JOURNAL_EXPORT_BLOCK => {
            Record::Numbered
        }
        _ if SYSDIG_EVENT_BLOCKS.contains(&kind) => Record::Numbered,
        _ => Record::Other,
    };
    Ok(Some((size, record)))
}

impl Interface {
    fn read<B: ByteOrder>(body: &[u8]) -> Option<Self> {
        let (head, mut options) = body.split_at_checked(8)?;
        let mut interface = Self {
            link_type: B::read_u16(head).into(),
            snap_length: B::read_u32(&head[4..]),
            ticks_per_second: 1_000_000,
            offset_seconds: 0,
        };
        while let Some((head, rest)) = options.split_at_checked(4) {
            let length = usize::from(B::read_u16(&head[2..]));
            match (B::read_u16(head), rest.get(..length)?) {
                (0, _) => break,
                (OPTION_RESOLUTION, &[power]) => {
                    let base: u128 = if power & 0x80 == 0 { 10 } else { 2 };
                    interface.ticks_per_second = base.saturating_pow((power & 0x7f).into());
                }
                (OPTION_OFFSET, value) if length == 8 => {
                    interface.offset_seconds = B::read_i64(value)
                }
                _ => {}
            }
            options = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        }
        Some(interface)
    }

    fn time(&self, ticks: u64) -> Timestamp {
        let nanoseconds = u128::from(ticks) * Timestamp::SECOND as u128 / self.ticks_per_second;
        let time = Timestamp(i64::try_from(nanoseconds).unwrap_or(i64::MAX));
        time.plus(self.offset_seconds.saturating_mul(Timestamp::SECOND))
    }
}
