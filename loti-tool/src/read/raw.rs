//! A capture's records as they stand in the file, for a command that copies them.

use std::fs::File;
use std::io;

use anyhow::{Context, Result};
use bytes::BytesMut;
use indicatif::ProgressBar;
use pcap_file::Endianness;

use super::chunks::{Chunk, Chunks};
use super::container::{Container, Record};
use super::decoder::Decoder;
use super::input::{Input, ReadOptions};
use super::source::Source;
use super::unpack::FileKind;
use crate::interrupt;
use crate::spool::Spool;

pub struct RawRecord {
    pub bytes: bytes::Bytes,
    pub record: Record,
    /// The number of the latest frame.
    pub number: u64,
    /// `None` in a pcap file.
    pub pcapng_order: Option<Endianness>,
}

/// The input in a form that can be read twice. Ctrl-C ends the program that fills a pipe, and not this program.
pub fn spooled(input: Input) -> Result<Input> {
    let mut source: Box<dyn io::Read> = match &input {
        Input::Stdin => Box::new(io::stdin()),
        Input::File(path) if input.is_live() && !path.is_dir() => {
            Box::new(File::open(path).with_context(|| input.label())?)
        }
        _ => return Ok(input),
    };
    interrupt::catch()?;
    let mut spool = Spool::new()?;
    io::copy(&mut source, &mut spool).with_context(|| input.label())?;
    interrupt::forget();
    Ok(Input::Spooled(spool, input.title()))
}

/// An error says why the input cannot be read at all.
pub fn is_capture_input(input: &Input) -> Result<bool> {
    let mut source = Source::open(input, &ReadOptions::default(), &ProgressBar::hidden())?;
    source.next();
    match source.fault {
        Some(fault) if source.kind != FileKind::Capture => Err(fault),
        _ => Ok(source.kind == FileKind::Capture),
    }
}

/// The records of one capture. The list ends silently where the capture is damaged, since the first
/// reading has reported that.
pub fn raw_records(input: &Input) -> Result<impl Iterator<Item = RawRecord> + use<>> {
    let opened = Chunks::open(input, &ReadOptions::default(), &ProgressBar::hidden());
    let (mut chunks, _) = opened.with_context(|| input.label())?;
    let (mut container, mut buffer) = (Container::default(), BytesMut::new());
    Ok(std::iter::from_fn(move || {
        loop {
            if let Some((size, record)) = container.record(&buffer).ok()? {
                let (number, pcapng_order) = (container.frames(), container.pcapng_order());
                return Some(RawRecord {
                    bytes: buffer.split_to(size).freeze(),
                    record,
                    number,
                    pcapng_order,
                });
            } else if interrupt::asked() || !matches!(chunks.next(&mut buffer), Ok(Chunk::Bytes)) {
                return None;
            }
        }
    }))
}
