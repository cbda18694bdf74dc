//! Writes the frames of a cut. From one pcapng file to another each block is copied as it is, so interface
//! names, flags and other people's comments stay.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use loti_core::wire::Timestamp;
use pcap_file::Endianness;
use pcap_file::pcapng::blocks::{
    ENHANCED_PACKET_BLOCK, INTERFACE_DESCRIPTION_BLOCK, SECTION_HEADER_BLOCK,
};

use super::comments::MARK;
use crate::read::{FrameRecord, RawRecord, Record};

const ETHERNET: u32 = 1;
const SNAP_LENGTH: u32 = 262_144;
const PCAP_IN_NANOSECONDS: u32 = 0xa1b2_3c4d;
const PCAPNG_BYTE_ORDER: u32 = 0x1a2b_3c4d;
const COMMENT: u16 = 1;
const END_OF_OPTIONS: [u8; 4] = [0; 4];
/// `if_tsresol` with the value 9, and the end of the options.
const IN_NANOSECONDS: [u8; 12] = [9, 0, 1, 0, 9, 0, 0, 0, 0, 0, 0, 0];
/// Where a section's header gives the section's size.
const SECTION_SIZE: std::ops::Range<usize> = 16..24;
/// Where the bytes of a frame start in the blocks that can have options.
const DATA_START: usize = 28;

pub struct Copier<W> {
    writer: W,
    is_pcap: bool,
    /// Blocks of several files cannot be mixed, since each names an interface of its own file.
    pub copies_blocks: bool,
    /// The link types of the pcap file, or of the pcapng section that was made here.
    own_links: Option<Vec<u32>>,
    /// The headers of a copied section, until it turns out to have a frame.
    headers: Vec<u8>,
    has_written: bool,
    frames: u64,
}

fn words<const N: usize>(words: [u32; N]) -> Vec<u8> {
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn pad(bytes: &mut Vec<u8>) {
    bytes.resize(bytes.len().next_multiple_of(4), 0);
}

fn put_comment(body: &mut Vec<u8>, comment: &[u8], order: Endianness) {
    let comment = &comment[..comment.len().min(u16::MAX.into())];
    let to_bytes = if order == Endianness::Big { u16::to_be_bytes } else { u16::to_le_bytes };
    body.extend([COMMENT, comment.len() as u16].into_iter().flat_map(to_bytes));
    body.extend(comment);
    pad(body);
}

/// The options of a frame's block: each whole, and its text if it is a comment. An earlier comment
/// of ours is left out, since it may be stale or forged.
fn options<'a>(
    raw: &'a RawRecord,
    frame: &FrameRecord,
) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> {
    let number = if raw.pcapng_order == Some(Endianness::Big) {
        u16::from_be_bytes
    } else {
        u16::from_le_bytes
    };
    let rest = raw.bytes.get(frame.data.end.next_multiple_of(4)..raw.bytes.len() - 4);
    let mut rest = rest
        .filter(|_| raw.pcapng_order.is_some() && frame.data.start == DATA_START)
        .unwrap_or_default();
    let all = std::iter::from_fn(move || {
        let &[a, b, c, d] = rest.first_chunk().filter(|it| it[..2] != [0; 2])?;
        let size = usize::from(number([c, d]));
        let option = rest.split_off(..4 + size.next_multiple_of(4))?;
        Some((option, (number([a, b]) == COMMENT).then(|| &option[4..][..size])))
    });
    all.filter(|(_, text)| !text.is_some_and(|it| it.starts_with(MARK.as_bytes())))
}

impl<W: Write> Copier<W> {
    pub fn new(writer: W, is_pcap: bool) -> Self {
        Self {
            writer,
            is_pcap,
            copies_blocks: !is_pcap,
            own_links: None,
            headers: Vec::new(),
            has_written: false,
            frames: 0,
        }
    }

    pub fn copy(&mut self, raw: &RawRecord, comment: Option<&str>) -> Result<()> {
        match (&raw.record, raw.pcapng_order.filter(|_| self.copies_blocks)) {
            (Record::Frame(it), None) => {
                let theirs = options(raw, it).filter_map(|(_, text)| text);
                let comments: Vec<_> = theirs.chain(comment.map(str::as_bytes)).collect();
                self.add(it.time, it.link_type, &raw.bytes[it.data.clone()], it.length, &comments)?
            }
            (_, None) => {}
            (Record::Start, Some(_)) => {
                self.headers = raw.bytes.to_vec();
                self.headers
                    .get_mut(SECTION_SIZE)
                    .context("a section's header is too short")?
                    .fill(0xff);
            }
            (Record::Interface, Some(_)) => self.headers.extend(&raw.bytes[..]),
            (record, Some(order)) => {
                self.writer.write_all(&std::mem::take(&mut self.headers))?;
                (self.own_links, self.has_written) = (None, true);
                self.frames += u64::from(!matches!(record, Record::Other));
                match record {
                    Record::Frame(frame) if frame.data.start == DATA_START => {
                        self.recomment(raw, frame, comment, order)?
                    }
                    _ => self.writer.write_all(&raw.bytes)?,
                }
            }
        }
        Ok(())
    }

    fn recomment(
        &mut self,
        raw: &RawRecord,
        frame: &FrameRecord,
        comment: Option<&str>,
        order: Endianness,
    ) -> Result<()> {
        let (start, end) = (frame.data.end.next_multiple_of(4), raw.bytes.len() - 4);
        if comment.is_none() && start >= end {
            return Ok(self.writer.write_all(&raw.bytes)?);
        }
        let mut body = raw.bytes[8..start.min(end)].to_vec();
        options(raw, frame).for_each(|(option, _)| body.extend(option));
        comment.inspect(|comment| put_comment(&mut body, comment.as_bytes(), order));
        body.extend(END_OF_OPTIONS);
        self.block(&raw.bytes[..4], &body, order)
    }

    fn block(&mut self, kind: &[u8], body: &[u8], order: Endianness) -> Result<()> {
        let size = body.len() as u32 + 12;
        let size = if order == Endianness::Big { size.to_be_bytes() } else { size.to_le_bytes() };
        Ok([kind, &size, body, &size]
            .into_iter()
            .try_for_each(|part| self.writer.write_all(part))?)
    }

    fn own_block(&mut self, kind: u32, body: &[u8]) -> Result<()> {
        self.block(&kind.to_le_bytes(), body, Endianness::Little)
    }

    /// The number of the interface with this link type, which is described if it is new.
    fn interface(&mut self, link_type: u32) -> Result<u32> {
        let mut links = self.own_links.take().unwrap_or_default();
        let known = links.iter().position(|it| *it == link_type);
        if known.is_none() && self.is_pcap {
            ensure!(
                links.is_empty(),
                "pcap holds one link type, and these frames have several. Name a .pcapng file"
            );
            self.writer.write_all(&words([
                PCAP_IN_NANOSECONDS,
                2 | 4 << 16,
                0,
                0,
                SNAP_LENGTH,
                link_type,
            ]))?;
        } else if known.is_none() {
            if links.is_empty() {
                self.own_block(
                    SECTION_HEADER_BLOCK,
                    &words([PCAPNG_BYTE_ORDER, 1, u32::MAX, u32::MAX]),
                )?;
            }
            self.own_block(
                INTERFACE_DESCRIPTION_BLOCK,
                &[words([link_type, SNAP_LENGTH]), IN_NANOSECONDS.into()].concat(),
            )?;
        }
        let index = known.unwrap_or(links.len());
        links.extend(known.is_none().then_some(link_type));
        (self.own_links, self.has_written) = (Some(links), true);
        Ok(index as u32)
    }

    /// Writes a frame that has no block to copy. `length` is its size on the wire.
    pub fn add(
        &mut self,
        time: Option<Timestamp>,
        link_type: u32,
        data: &[u8],
        length: u32,
        comments: &[&[u8]],
    ) -> Result<()> {
        let interface = self.interface(link_type)?;
        let time = u64::try_from(time.unwrap_or_default().0)
            .ok()
            .context("a frame is dated before 1970")?;
        self.frames += 1;
        if self.is_pcap {
            let second = Timestamp::SECOND as u64;
            let seconds = (time / second)
                .try_into()
                .ok()
                .context("pcap holds no time after 2106. Name a .pcapng file")?;
            self.writer.write_all(&words([
                seconds,
                (time % second) as u32,
                data.len() as u32,
                length,
            ]))?;
            return Ok(self.writer.write_all(data)?);
        }
        let mut body =
            words([interface, (time >> 32) as u32, time as u32, data.len() as u32, length]);
        body.reserve(data.len() + 3);
        body.extend(data);
        pad(&mut body);
        comments.iter().for_each(|comment| put_comment(&mut body, comment, Endianness::Little));
        body.extend(END_OF_OPTIONS.iter().filter(|_| !comments.is_empty()));
        self.own_block(ENHANCED_PACKET_BLOCK, &body)
    }

    /// Gives the number of frames.
    pub fn finish(mut self) -> Result<u64> {
        if !self.has_written {
            self.interface(ETHERNET)?;
        }
        self.writer.flush()?;
        Ok(self.frames)
    }
}
