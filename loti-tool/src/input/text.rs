//! Hex lines and JSON, as this tool writes them and as people type them.

use std::collections::VecDeque;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::{Buf, BytesMut};
use loti_core::analysis::Origin;
use loti_core::wire::parse_hex;
use loti_core::{limits, openmv};

use super::{Decoder, Reading};
use crate::json::{self, Splitter};
use crate::output;
use crate::protocol::Protocol;
use crate::sighting::{Packet, Seen, Sighting};

pub const UNKNOWN_FORMAT: &str =
    "this is not a capture (pcap or pcapng, plain, gzip or zstd), a proof file, JSON or hex lines";

/// Whether the first line is JSON, a comment or hex.
pub fn starts_like_text(bytes: &[u8]) -> bool {
    let is_hex = |byte: &u8| byte.is_ascii_hexdigit() || b"xX:- \t".contains(byte);
    match bytes.trim_ascii_start() {
        [b'{' | b'#', ..] => true,
        [b'[', rest @ ..] => matches!(rest.trim_ascii_start(), [] | [b'{' | b']', ..]),
        line => line.iter().take_while(|byte| !b"#\r\n".contains(byte)).all(is_hex),
    }
}

pub struct Text {
    input: u32,
    /// The number of the line at the front of the buffer.
    line: usize,
    /// How much of the buffer is known to hold no line end.
    searched: usize,
    json: Option<Splitter>,
    reading: Reading,
    any_read: bool,
    is_like_dump: bool,
    ready: VecDeque<Sighting>,
}

impl Text {
    pub fn new(input: u32, reading: Reading) -> Self {
        Self {
            input,
            line: 1,
            searched: 0,
            json: None,
            reading,
            any_read: false,
            is_like_dump: false,
            ready: VecDeque::new(),
        }
    }

    fn hex_lines(&mut self, buffer: &mut BytesMut) -> Result<()> {
        loop {
            if self.searched == 0
                && !self.any_read
                && matches!(buffer.trim_ascii_start(), [b'{' | b'[', ..])
            {
                self.json = Some(Splitter::new(self.line));
                return Ok(());
            }
            let Some(end) = buffer[self.searched..].iter().position(|&byte| byte == b'\n') else {
                self.searched = if buffer.trim_ascii_start().is_empty() && buffer.len() < 4096 {
                    0
                } else {
                    buffer.len()
                };
                let most = limits::TEXT_BYTES.most;
                ensure!(
                    buffer.len() <= most,
                    "line {}: longer than the limit of {most} bytes",
                    self.line
                );
                return Ok(());
            };
            let end = std::mem::take(&mut self.searched) + end;
            self.hex_line(&buffer[..end])?;
            buffer.advance(end + 1);
            self.line += 1;
        }
    }

    /// A carriage return ends a line too: taken for a space, it would join two datagrams.
    fn hex_line(&mut self, line: &[u8]) -> Result<()> {
        line.split(|&byte| byte == b'\r').try_for_each(|part| self.datagram(part))
    }

    fn datagram(&mut self, line: &[u8]) -> Result<()> {
        let line = String::from_utf8_lossy(line);
        let digits = line.split('#').next().unwrap_or_default().trim();
        if digits.is_empty() {
            return Ok(());
        }
        let payload = parse_hex(digits).with_context(|| format!("line {}", self.line));
        if payload.is_err() && !self.any_read && self.is_like_dump {
            bail!("this looks like an OpenMV serial dump. Read it with --protocol openmv");
        }
        let payload = if self.any_read { payload? } else { payload.context(UNKNOWN_FORMAT)? };
        if !self.any_read
            && self.reading.protocol == Protocol::Loti
            && self.reading.sealer.is_none()
            && openmv::starts_with_header(&payload)
        {
            output::note(
                "hex is read as LOTI, but this looks like OpenMV; --protocol openmv reads it so",
            );
        }
        let origin = Origin { input: self.input, frame: None, time: None };
        self.ready.push_back(Sighting {
            origin,
            seen: Seen::Packet(Packet::given(self.reading.protocol, payload)),
        });
        self.any_read = true;
        Ok(())
    }
}

impl Decoder for Text {
    fn feed(&mut self, buffer: &mut BytesMut) -> Result<()> {
        if self.json.is_none() {
            self.is_like_dump |= self.line == 1 && openmv::holds_header(buffer);
            self.hex_lines(buffer)?;
        }
        let Some(splitter) = &mut self.json else { return Ok(()) };
        while let Some((line, object)) = splitter.next(buffer)? {
            let text =
                str::from_utf8(&object).map_err(|_| anyhow!("line {line}: this is not UTF-8"))?;
            self.ready.push_back(json::read(text, line, self.input, &self.reading)?);
            self.any_read = true;
        }
        Ok(())
    }

    fn finish(&mut self, rest: &mut BytesMut) -> Result<()> {
        match &self.json {
            Some(splitter) => splitter.finish()?,
            None => self.hex_line(rest)?,
        }
        if !self.any_read && self.json.is_none() && self.line == 1 && rest.is_empty() {
            bail!("it is empty");
        }
        Ok(())
    }

    fn pop(&mut self) -> Option<Sighting> {
        self.ready.pop_front()
    }
}
