//! An input's bytes, unpacked, in chunks as they arrive.

use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read};
use std::os::fd::AsFd;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::BytesMut;
use crossbeam_channel::{Receiver, RecvTimeoutError};
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::ProgressBar;
use loti_core::inspect::PROTOCOLS;
use loti_core::internal::protocol::Protocol;

use super::input::{Input, Raw, ReadOptions};
use super::{container, text};

const CHUNK: usize = 128 << 10;
/// How often a silent pipe gives its reader a turn.
pub const PATIENCE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    Capture,
    Text,
    /// A proof file, or bytes that nothing marks.
    Binary,
}

type ByteSource = Box<dyn Read + Send>;

pub enum Chunks {
    /// A file, which never keeps its reader waiting.
    Stored(ByteSource),
    /// A pipe, read on a thread of its own.
    Live(Receiver<io::Result<Vec<u8>>>),
}

pub enum Chunk {
    Bytes,
    /// A pipe had nothing for a while.
    Silence,
    End,
}

impl Chunks {
    pub fn open(
        input: &Input,
        reading: &ReadOptions,
        progress: &ProgressBar,
    ) -> Result<(Self, FileKind)> {
        let file = match input {
            Input::Stdin => File::from(io::stdin().as_fd().try_clone_to_owned()?),
            Input::File(path) => File::open(path)?,
            Input::Given(bytes) => {
                return Ok((Self::Stored(Box::new(Cursor::new(bytes.clone()))), FileKind::Binary));
            }
        };
        let metadata = file.metadata()?;
        ensure!(!metadata.is_dir(), "this is a folder; name the files in it");
        let reader: ByteSource = Box::new(progress.wrap_read(file));
        let (reader, content) = match reading.raw {
            Raw::Always => (reader, FileKind::Binary),
            _ => unpack(reader, reading.protocol)?,
        };
        Ok((if metadata.is_file() { Self::Stored(reader) } else { Self::live(reader) }, content))
    }

    fn live(mut reader: ByteSource) -> Self {
        let (sender, receiver) = crossbeam_channel::bounded(8);
        thread::spawn(move || {
            let mut scratch = vec![0; CHUNK];
            loop {
                let chunk = read(&mut reader, &mut scratch).map(<[u8]>::to_vec);
                let more = chunk.as_ref().is_ok_and(|chunk| !chunk.is_empty());
                if sender.send(chunk).is_err() || !more {
                    break;
                }
            }
        });
        Self::Live(receiver)
    }

    pub fn is_live(&self) -> bool {
        matches!(self, Self::Live(_))
    }

    /// Appends the next chunk to `buffer`.
    pub fn next(&mut self, buffer: &mut BytesMut) -> Result<Chunk> {
        let before = buffer.len();
        match self {
            Self::Stored(reader) => {
                buffer.resize(before + CHUNK, 0);
                let count = read(reader, &mut buffer[before..]).map(<[u8]>::len);
                buffer.truncate(before + *count.as_ref().unwrap_or(&0));
                count.map_err(explain)?;
            }
            Self::Live(receiver) => match receiver.recv_timeout(PATIENCE) {
                Ok(chunk) => buffer.extend_from_slice(&chunk.map_err(explain)?),
                Err(RecvTimeoutError::Timeout) => return Ok(Chunk::Silence),
                Err(RecvTimeoutError::Disconnected) => {}
            },
        }
        Ok(if buffer.len() > before { Chunk::Bytes } else { Chunk::End })
    }
}

fn read<'s>(reader: &mut ByteSource, scratch: &'s mut [u8]) -> io::Result<&'s [u8]> {
    loop {
        match reader.read(scratch) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            count => return Ok(&scratch[..count?]),
        }
    }
}

fn explain(error: io::Error) -> anyhow::Error {
    let cut = error.kind() == ErrorKind::UnexpectedEof;
    anyhow::Error::new(error).context(match cut {
        true => {
            "the compressed data is cut short; all before the cut was read. Copy the file again"
        }
        false => "cannot read on",
    })
}

/// Takes off any compression, and tells what is beneath.
fn unpack(reader: ByteSource, protocol: &Protocol) -> Result<(ByteSource, FileKind)> {
    let (magic, reader) = peek(reader)?;
    let (magic, reader) = match magic {
        [0x1f, 0x8b, ..] => peek(Box::new(flate2::read::MultiGzDecoder::new(reader)))?,
        // The second is a skippable frame, with which pzstd starts.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            peek(Box::new(zstd::Decoder::new(reader).context("cannot start zstd")?))?
        }
        [0xfd, b'7', b'z', b'X']
        | [b'B', b'Z', b'h', _]
        | [0x04, 0x22, 0x4d, 0x18]
        | [b'P', b'K', 3, 4] => {
            bail!(
                "only gzip and zstd are unpacked. Unpack this first, as in `xzcat FILE | loti-tool decode -`"
            )
        }
        _ => (magic, reader),
    };
    let (is_text, reader) = match magic {
        _ if container::is_capture(magic) => return Ok((reader, FileKind::Capture)),
        [0..b'\t', ..] => (false, reader),
        _ if PROTOCOLS
            .iter()
            .any(|it| it.file_magic.is_some_and(|own| own.starts_with(&magic))) =>
        {
            (false, reader)
        }
        _ if protocol.cut.is_some() => tell_from_dump(reader, protocol)?,
        _ => (true, reader),
    };
    Ok(match is_text {
        true => (Box::new(as_utf8(reader)), FileKind::Text),
        false => (reader, FileKind::Binary),
    })
}

fn as_utf8(reader: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(reader)
}

/// Whether it is hex or JSON. A serial dump can start with any bytes, console text among them.
fn tell_from_dump(mut reader: ByteSource, protocol: &Protocol) -> Result<(bool, ByteSource)> {
    let mut scratch = vec![0; CHUNK];
    let mut start = Vec::new();
    // The first read gives only what was peeked at.
    for _ in 0..2 {
        start.extend(read(&mut reader, &mut scratch).map_err(explain)?);
    }
    let mut decoded = Vec::new();
    as_utf8(&start[..]).read_to_end(&mut decoded)?;
    let has_sync = protocol
        .streaming
        .as_ref()
        .is_some_and(|it| memchr::memmem::find(&start, it.sync).is_some());
    let is_text = !has_sync && text::starts_like_text(&decoded);
    Ok((is_text, Box::new(Cursor::new(start).chain(reader))))
}

/// The first four bytes, padded with spaces, and a reader that still has them.
fn peek(mut reader: ByteSource) -> Result<([u8; 4], ByteSource)> {
    let mut start = Vec::new();
    let mut magic = [b' '; 4];
    reader.by_ref().take(4).read_to_end(&mut start).map_err(explain)?;
    magic[..start.len()].copy_from_slice(&start);
    Ok((magic, Box::new(Cursor::new(start).chain(reader))))
}
