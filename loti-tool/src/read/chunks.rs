//! An input's bytes, in chunks as they arrive.

use std::fs::File;
use std::io::{self, Cursor};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytes::BytesMut;
use crossbeam_channel::{Receiver, RecvTimeoutError};
use indicatif::ProgressBar;

use super::capturer::Capturer;
use super::input::{Input, Raw, ReadOptions};
use super::unpack::{ByteSource, CHUNK, FileKind, explain, read, read_store, unpack};
use crate::stored;

/// How often a silent pipe gives its reader a turn.
pub const PATIENCE: Duration = Duration::from_millis(100);

pub enum Chunks {
    /// A file, which never keeps its reader waiting.
    Stored(ByteSource),
    /// A pipe, read on a thread of its own, and the program that was started to fill it.
    Live { receiver: Receiver<io::Result<Vec<u8>>>, _capturer: Option<Capturer> },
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
            Input::Stdin => crate::platform::as_file(io::stdin())?,
            Input::File(path) => File::open(path)?,
            Input::Given(bytes) => {
                return Ok((Self::Stored(Box::new(Cursor::new(bytes.clone()))), FileKind::Binary));
            }
            Input::Spooled(spool, _) => {
                let (reader, content) = unpack(Box::new(spool.clone()), reading.protocol)?;
                return Ok((Self::Stored(reader), content));
            }
            Input::Interface(name) => {
                let (capturer, reader) = Capturer::start(name, reading.protocol)?;
                return Ok((Self::live(Box::new(reader), Some(capturer)), FileKind::Capture));
            }
        };
        let metadata = file.metadata()?;
        ensure!(!metadata.is_dir(), "this is a folder, with nothing that can be read");
        if reading.raw != Raw::Always && stored::is_store(&file) {
            return Ok((Self::Stored(read_store(file)?), FileKind::Binary));
        }
        let reader: ByteSource = Box::new(progress.wrap_read(file));
        let (reader, content) = match reading.raw {
            Raw::Always => (reader, FileKind::Binary),
            _ => unpack(reader, reading.protocol)?,
        };
        Ok((
            if metadata.is_file() { Self::Stored(reader) } else { Self::live(reader, None) },
            content,
        ))
    }

    fn live(mut reader: ByteSource, capturer: Option<Capturer>) -> Self {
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
        Self::Live { receiver, _capturer: capturer }
    }

    pub fn is_live(&self) -> bool {
        matches!(self, Self::Live { .. })
    }

    /// Appends the next chunk to `buffer`.
    pub fn next(&mut self, buffer: &mut BytesMut) -> Result<Chunk> {
        let before = buffer.len();
        match self {
            Self::Stored(reader) => {
                // With buffers of one size, the allocator hands back the last, which is in the cache.
                buffer.resize((before + CHUNK / 2).next_multiple_of(CHUNK), 0);
                let count = read(reader, &mut buffer[before..]).map(<[u8]>::len);
                buffer.truncate(before + *count.as_ref().unwrap_or(&0));
                count.map_err(explain)?;
            }
            Self::Live { receiver, .. } => match receiver.recv_timeout(PATIENCE) {
                Ok(chunk) => buffer.extend_from_slice(&chunk.map_err(explain)?),
                Err(RecvTimeoutError::Timeout) => return Ok(Chunk::Silence),
                Err(RecvTimeoutError::Disconnected) => {}
            },
        }
        Ok(if buffer.len() > before { Chunk::Bytes } else { Chunk::End })
    }
}
