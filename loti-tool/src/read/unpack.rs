//! Takes off any compression, and tells by the first bytes what is beneath.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};

use anyhow::{Context, Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use loti_core::inspect::{PROTOCOLS, Protocol};
use lz4_flex::frame::FrameDecoder;

use super::mistaken::{TELLING, is_archive};
use super::{container, text};
use crate::stored::{self, Inspection};

pub const CHUNK: usize = 256 << 10;

const EDITCAP: &str = "editcap -F pcapng FILE OUT.pcapng";
/// What is not read, and `infer` does not know: its first bytes, its name, and the command that converts it.
const FOREIGN: &[(&[u8], &str, &str)] = &[
    (b"\x02\x21\x4c\x18", "in lz4's legacy format", "lz4cat FILE | loti-tool decode -"),
    (b"GMBU", "a Microsoft NetMon 2 capture", EDITCAP),
    (b"RTSS", "a Microsoft NetMon 1 capture", EDITCAP),
    (b"snoo", "a Sun snoop capture", EDITCAP),
    (b"btsn", "a Bluetooth snoop capture", EDITCAP),
    (b"TRSN", "a Sniffer capture", EDITCAP),
    (b"XCP\0", "a NetXRay capture", EDITCAP),
    (b"Obse", "an Observer capture", EDITCAP),
    (b"iptr", "an AIX iptrace capture", EDITCAP),
    (b"\x7fver", "an OmniPeek capture", EDITCAP),
    (b"\x05VNF", "a Visual Networks capture", EDITCAP),
    (b"TR\0d", "an HP-UX nettl capture", EDITCAP),
    (b"\x01\x10\x4c\0", "a LANalyzer capture", EDITCAP),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    Capture,
    Text,
    /// A proof file, or bytes that nothing marks.
    Binary,
}

pub type ByteSource = Box<dyn Read + Send>;

pub fn read<'s>(reader: &mut ByteSource, scratch: &'s mut [u8]) -> io::Result<&'s [u8]> {
    loop {
        match reader.read(scratch) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            count => return Ok(&scratch[..count?]),
        }
    }
}

pub fn explain(error: io::Error) -> anyhow::Error {
    let context = match error.kind() {
        ErrorKind::UnexpectedEof => {
            "the compressed data is cut short; all before the cut was read. Copy the file again"
        }
        _ => "cannot read on",
    };
    anyhow::Error::new(error).context(context)
}

/// This includes a capture that is compressed, in a format that is not read, or perhaps in an archive.
pub fn is_capture(file: ByteSource) -> bool {
    let is_foreign = |magic: &[u8]| FOREIGN.iter().any(|(start, ..)| magic.starts_with(start));
    let holds_one = |(reader, kind): (ByteSource, FileKind)| {
        let mut start = Vec::new();
        kind == FileKind::Capture
            || (reader.take(TELLING as u64).read_to_end(&mut start).is_ok() && is_archive(&start))
    };
    peek(file).is_ok_and(|(magic, file)| {
        is_foreign(&magic) || unpack(file, &loti_core::inspect::LOTI).is_ok_and(holds_one)
    })
}

pub fn unpack(reader: ByteSource, protocol: &Protocol) -> Result<(ByteSource, FileKind)> {
    let (magic, reader) = peek(reader)?;
    let (magic, reader) = match magic {
        [0x1f, 0x8b, ..] => peek(Box::new(flate2::read::MultiGzDecoder::new(reader)))?,
        // The second is a skippable frame, with which pzstd starts.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            peek(Box::new(zstd::Decoder::new(reader).context("cannot start zstd")?))?
        }
        [0xfd, b'7', b'z', b'X'] => {
            peek(Box::new(lzma_rust2::XzReader::new(BufReader::new(reader), true)))?
        }
        [0x04, 0x22, 0x4d, 0x18] => {
            peek(Box::new(Lz4Frames(FrameDecoder::new(BufReader::new(reader)))))?
        }
        _ => (magic, reader),
    };
    if let Some((_, name, command)) = FOREIGN.iter().find(|(start, ..)| magic.starts_with(start)) {
        bail!("this is {name}, which is not read. Convert it first: `{command}`");
    }
    let (is_text, reader) = match magic {
        _ if container::is_capture(magic) => return Ok((reader, FileKind::Capture)),
        [0..b'\t', ..] => (false, reader),
        _ if magic == stored::MAGIC => {
            // A store is not read from front to back.
            let mut copy = tempfile::tempfile().context("cannot make a copy of this store")?;
            io::copy(&mut { reader }, &mut copy).context("cannot make a copy of this store")?;
            (false, read_store(copy)?)
        }
        _ if PROTOCOLS.iter().any(|it| it.files.iter().any(|(own, _)| own.starts_with(&magic))) => {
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

/// A node's store, as the snapshot that the node would write.
pub fn read_store(file: File) -> Result<ByteSource> {
    let store = Inspection::shared(file).context("cannot read this store")?;
    let store = store.context(
        "a node has this store open. `loti-tool ctl db-backup FILE` writes a snapshot that can be read",
    )?;
    Ok(Box::new(store.snapshot().context("cannot read this store")?))
}

/// The decoder stops at the end of each frame, and a file may have several.
struct Lz4Frames(FrameDecoder<BufReader<ByteSource>>);

impl Read for Lz4Frames {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.0.read(bytes)?;
            if count > 0 || bytes.is_empty() || self.0.get_mut().fill_buf()?.is_empty() {
                return Ok(count);
            }
        }
    }
}

pub fn as_utf8(reader: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(reader)
}

/// Whether the input is hex or JSON. A serial dump can start with any bytes, console text among them.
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
