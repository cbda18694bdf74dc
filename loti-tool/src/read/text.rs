//! Hex lines and JSON, as this tool writes them and as people type them.

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::{Buf, BytesMut};
use loti_core::inspect::{PROTOCOLS, read_line};
use loti_core::internal::arrival::Arrival;
use loti_core::internal::json::{Json, Sealing};
use loti_core::internal::limits;
use loti_core::internal::protocol::Protocol;
use loti_core::wire::parse_hex;

use super::ReadOptions;
use super::decoder::{Decoder, Unit, Units, unframed};
use super::json::Splitter;
use crate::output;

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
    /// The number of the line at the front of the buffer.
    line: usize,
    /// How much of the buffer is known to hold no line end.
    searched: usize,
    json: Option<Splitter>,
    reading: ReadOptions,
    any_read: bool,
    /// The protocol whose packets its first bytes hold, if it is no text after all.
    dump_of: Option<&'static Protocol>,
}

impl Text {
    pub fn new(reading: ReadOptions) -> Self {
        Self { line: 1, searched: 0, json: None, reading, any_read: false, dump_of: None }
    }

    fn hex_lines(&mut self, buffer: &mut BytesMut, units: &mut Units) -> Result<()> {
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
            self.hex_line(&buffer[..end], units)?;
            buffer.advance(end + 1);
            self.line += 1;
        }
    }

    /// A carriage return ends a line too: taken for a space, it would join two datagrams.
    fn hex_line(&mut self, line: &[u8], units: &mut Units) -> Result<()> {
        line.split(|&byte| byte == b'\r').try_for_each(|part| self.datagram(part, units))
    }

    fn datagram(&mut self, line: &[u8], units: &mut Units) -> Result<()> {
        let line = String::from_utf8_lossy(line);
        let digits = line.split('#').next().unwrap_or_default().trim();
        if digits.is_empty() {
            return Ok(());
        }
        let payload = parse_hex(digits).with_context(|| format!("line {}", self.line));
        if let Some(Protocol { name, short_title, .. }) =
            self.dump_of.filter(|_| payload.is_err() && !self.any_read)
        {
            bail!("this looks like an {short_title} serial dump. Read it with --protocol {name}");
        }
        let payload = if self.any_read { payload? } else { payload.context(UNKNOWN_FORMAT)? };
        let protocol = self.reading.protocol;
        let has_shape =
            |it: &&&Protocol| it.marks.is_sought && (it.marks.has_shape)(&payload, None);
        if !self.any_read
            && protocol == PROTOCOLS[0]
            && self.reading.sealer.is_none()
            && let Some(Protocol { name, short_title, .. }) = PROTOCOLS[1..].iter().find(has_shape)
        {
            output::note(format_args!(
                "hex is read as {}, but this looks like {short_title}; --protocol {name} reads it so",
                protocol.short_title,
            ));
        }
        units.push_back(unframed(protocol, protocol.given(payload)));
        self.any_read = true;
        Ok(())
    }
}

impl Decoder for Text {
    fn feed(&mut self, buffer: &mut BytesMut, units: &mut Units) -> Result<()> {
        if self.json.is_none() {
            let holds =
                |it: &&Protocol| it.streaming.as_ref().is_some_and(|it| (it.holds_header)(buffer));
            self.dump_of =
                self.dump_of.or(PROTOCOLS.iter().copied().filter(|_| self.line == 1).find(holds));
            self.hex_lines(buffer, units)?;
        }
        let Some(splitter) = &mut self.json else { return Ok(()) };
        while let Some((line, object)) = splitter.next(buffer)? {
            let text =
                str::from_utf8(&object).map_err(|_| anyhow!("line {line}: this is not UTF-8"))?;
            let mut sealing =
                Sealing { sealer: self.reading.sealer.as_ref(), warnings: Vec::new() };
            let (origin, protocol, packet) =
                read_line(&Json::new(text, line), self.reading.protocol, &mut sealing)?;
            sealing.warnings.iter().for_each(output::warning);
            units.push_back((origin, Unit::Arrival(Arrival::Packet(protocol, packet))));
            self.any_read = true;
        }
        Ok(())
    }

    fn finish(&mut self, rest: &mut BytesMut, units: &mut Units) -> Result<()> {
        match &self.json {
            Some(splitter) => splitter.finish(rest)?,
            None => self.hex_line(rest, units)?,
        }
        if !self.any_read && self.json.is_none() && self.line == 1 && rest.is_empty() {
            bail!("it is empty");
        }
        Ok(())
    }
}
