//! pcap and pcapng framing. It uses pcap-file's raw records, since its typed ones refuse files
//! that tshark reads: a snap length of 0, lengths that disagree, options that are not UTF-8.

use anyhow::{Context, Result, anyhow, bail, ensure};
use byteorder::{BigEndian, ByteOrder, LittleEndian};
use bytes::{Buf, BytesMut};
use loti_core::inspect::{Arrival, Frame, Origin};
use loti_core::limits;
use loti_core::text::Count;
use loti_core::wire::Timestamp;
use pcap_file::Endianness;
use pcap_file::pcap::{PcapParser, PcapTsResolution};
use pcap_file::pcapng::blocks::*;
use pcap_file::pcapng::{RawBlock, RawBlockParseError};

use super::decoder::{Decoder, Units};

const PCAPNG: [u8; 4] = SECTION_HEADER_BLOCK.to_be_bytes();
const PCAP: u32 = 0xa1b2_c3d4;
/// Some embedded systems write it. Its records have a longer header.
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
}

enum Framing {
    Pcap { parser: PcapParser, record_header: usize },
    PcapNg { big_endian: bool, interfaces: Vec<Interface> },
}

struct Interface {
    link_type: u32,
    snap_length: u32,
    ticks_per_second: u128,
    offset_seconds: i64,
}

enum Block {
    NeedMore,
    Frame(Option<Timestamp>, Frame),
    /// Not a packet, but tshark gives it a frame number.
    Numbered,
    Skipped,
}

impl Decoder for Container {
    /// As tshark counts.
    fn frames(&self) -> u64 {
        self.frames
    }

    fn feed(&mut self, buffer: &mut BytesMut, units: &mut Units) -> Result<()> {
        loop {
            let block = self.block(buffer);
            match block
                .with_context(|| format!("the capture is damaged after frame {}", self.frames))?
            {
                Block::NeedMore => return Ok(()),
                Block::Skipped => {}
                Block::Numbered => self.frames += 1,
                Block::Frame(time, frame) => {
                    self.frames += 1;
                    let origin = Origin { frame: Some(self.frames), time, ..Origin::default() };
                    units.push_back((origin, Arrival::Frame(frame)));
                }
            }
        }
    }

    fn finish(&mut self, rest: &mut BytesMut, _: &mut Units) -> Result<()> {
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
    fn block(&mut self, buffer: &mut BytesMut) -> Result<Block> {
        match &mut self.format {
            Some(Framing::Pcap { parser, record_header }) => {
                pcap_record(parser, *record_header, buffer)
            }
            Some(Framing::PcapNg { big_endian, interfaces }) => {
                if buffer.starts_with(&PCAPNG) {
                    let Some(&magic) = buffer.get(8) else { return Ok(Block::NeedMore) };
                    *big_endian = magic == 0x1a;
                    interfaces.clear();
                }
                match big_endian {
                    true => pcapng_block::<BigEndian>(interfaces, buffer),
                    false => pcapng_block::<LittleEndian>(interfaces, buffer),
                }
            }
            None if buffer.starts_with(&PCAPNG) => {
                self.format = Some(Framing::PcapNg { big_endian: false, interfaces: Vec::new() });
                Ok(Block::Skipped)
            }
            None => {
                let Some(mut header) = buffer.first_chunk::<24>().copied() else {
                    return Ok(Block::NeedMore);
                };
                let mut record_header = 16;
                for bytes_of in [u32::to_be_bytes, u32::to_le_bytes] {
                    if header.starts_with(&bytes_of(MODIFIED_PCAP)) {
                        header[..4].copy_from_slice(&bytes_of(PCAP));
                        record_header = 24;
                    }
                }
                let (_, parser) = PcapParser::new(&header)?;
                buffer.advance(header.len());
                self.format = Some(Framing::Pcap { parser, record_header });
                Ok(Block::Skipped)
            }
        }
    }
}

fn check_size(size: usize) -> Result<()> {
    let most = limits::RECORD_BYTES.most;
    ensure!(size <= most, "a record claims {size} bytes, past the limit of {most}");
    Ok(())
}

fn pcap_record(parser: &PcapParser, record_header: usize, buffer: &mut BytesMut) -> Result<Block> {
    let header = parser.header();
    let Some(size) = buffer.get(8..12) else { return Ok(Block::NeedMore) };
    let size = match header.endianness {
        Endianness::Big => BigEndian::read_u32(size),
        Endianness::Little => LittleEndian::read_u32(size),
    } as usize;
    check_size(size)?;
    if buffer.len() < record_header + size {
        return Ok(Block::NeedMore);
    }
    let (_, packet) = parser.next_raw_packet(buffer)?;
    let unit = if header.ts_resolution == PcapTsResolution::MicroSecond { 1000 } else { 1 };
    let time = i64::from(packet.ts_sec) * Timestamp::SECOND + i64::from(packet.ts_frac) * unit;
    let snapped = packet.orig_len > packet.incl_len;
    buffer.advance(record_header);
    Ok(Block::Frame(
        Some(Timestamp(time)),
        Frame {
            link_type: u32::from(header.datalink) & LINK_TYPE_MASK,
            data: buffer.split_to(size).freeze(),
            snapped,
        },
    ))
}

fn pcapng_block<B: ByteOrder>(
    interfaces: &mut Vec<Interface>,
    buffer: &mut BytesMut,
) -> Result<Block> {
    let Some(size) = buffer.get(4..8).map(B::read_u32) else { return Ok(Block::NeedMore) };
    check_size(size as usize)?;
    let (kind, size) = match RawBlock::from_slice::<B>(buffer) {
        Ok((_, block)) => (block.type_, block.initial_len as usize),
        Err(RawBlockParseError::IncompleteBuffer(..)) => return Ok(Block::NeedMore),
        Err(error) => return Err(error.into()),
    };
    let body = buffer.split_to(size).freeze().slice(8..size - 4);
    let short = || anyhow!("a block of type {kind} is shorter than its fields say");
    let word = |at: usize| body.get(at..at + 4).map(B::read_u32).ok_or_else(short);
    let interface = |id: u32| {
        interfaces
            .get(id as usize)
            .ok_or_else(|| anyhow!("a packet names interface {id}, which is not described"))
    };
    let (interface, ticks, start, captured, length) = match kind {
        ENHANCED_PACKET_BLOCK | PACKET_BLOCK => {
            let ticks = u64::from(word(4)?) << 32 | u64::from(word(8)?);
            let id = if kind == PACKET_BLOCK { B::read_u16(&body).into() } else { word(0)? };
            (interface(id)?, Some(ticks), 20, word(12)?, word(16)?)
        }
        SIMPLE_PACKET_BLOCK => {
            let interface = interface(0)?;
            let length = word(0)?;
            let captured = match interface.snap_length {
                0 => length,
                snap_length => length.min(snap_length),
            };
            (interface, None, 4, captured, length)
        }
        INTERFACE_DESCRIPTION_BLOCK => {
            if interfaces.len() >= limits::INTERFACES.most {
                bail!(limits::INTERFACES);
            }
            interfaces.push(Interface::read::<B>(&body).ok_or_else(short)?);
            return Ok(Block::Skipped);
        }
        CUSTOM_BLOCK_COPIABLE | CUSTOM_BLOCK_NON_COPIABLE | SYSTEMD_JOURNAL_EXPORT_BLOCK => {
            return Ok(Block::Numbered);
        }
        _ if SYSDIG_EVENT_BLOCKS.contains(&kind) => return Ok(Block::Numbered),
        _ => return Ok(Block::Skipped),
    };
    let data = body[start..].get(..captured as usize).ok_or_else(short)?;
    Ok(Block::Frame(
        ticks.map(|ticks| interface.time(ticks)),
        Frame {
            link_type: interface.link_type,
            data: body.slice_ref(data),
            snapped: length > captured,
        },
    ))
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
