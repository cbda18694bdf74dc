//! Hex lines and JSON, as this tool writes them and as people type them.

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::{Buf, BytesMut};
use loti_core::inspect::{Arrival, Origin, PROTOCOLS, Protocol};
use loti_core::json::{Json, Sealing, read_line};
use loti_core::layers::guess_frame;
use loti_core::limits;

use super::ReadOptions;
use super::decoder::{Decoder, Units};
use super::json::Splitter;
use super::offsets::Row;
use super::paste::{Paste, Pasted};
use super::pasted::arrival_of;
use crate::output;

pub const UNKNOWN_FORMAT: &str = "this is not a capture (pcap or pcapng), a proof file, a snapshot, JSON or hex. \
    If Wireshark opens it, `editcap -F pcapng FILE OUT.pcapng` converts it";

/// Whether the first line is JSON, a comment or hex.
pub fn starts_like_text(bytes: &[u8]) -> bool {
    let is_hex = |byte: &u8| byte.is_ascii_hexdigit() || b"xX:- \t".contains(byte);
    match bytes.trim_ascii_start() {
        [b'{' | b'#', ..] => true,
        [b'[', rest @ ..] => matches!(rest.trim_ascii_start(), [] | [b'{' | b']', ..]),
        line => {
            let text = String::from_utf8_lossy(line);
            line.iter().take_while(|byte| !b"#\r\n".contains(byte)).all(is_hex)
                || text.lines().take(2).any(|line| Row::parse(0, line, false).is_some())
        }
    }
}

fn with_rest_unread(fault: anyhow::Error) -> anyhow::Error {
    anyhow!("{fault:#}. The lines after it were not read")
}

pub struct Text {
    /// The number of the line at the front of the buffer.
    line: usize,
    /// How much of the buffer is known to hold no line end.
    searched: usize,
    json: Option<Splitter>,
    reading: ReadOptions,
    paste: Paste,
    /// A first frame, until it shows whether others follow.
    first_frame: Option<Pasted>,
    /// Whether there has been anything but white space.
    has_begun: bool,
    any_read: bool,
    /// A line has begun with more hex digits than prose does.
    is_surely_hex: bool,
    /// The protocol whose packets the first bytes hold, in case the input is not text after all.
    dump_of: Option<&'static Protocol>,
}

impl Text {
    pub fn new(reading: ReadOptions) -> Self {
        Self {
            line: 1,
            searched: 0,
            json: None,
            paste: Paste::new(reading.protocol),
            reading,
            first_frame: None,
            has_begun: false,
            any_read: false,
            is_surely_hex: false,
            dump_of: None,
        }
    }

    fn hex_lines(&mut self, buffer: &mut BytesMut, units: &mut Units) -> Result<()> {
        loop {
            let end =
                memchr::memchr(b'\n', &buffer[self.searched..]).map(|end| self.searched + end);
            let line = &buffer[..end.unwrap_or(buffer.len())];
            if !self.has_begun {
                match line.trim_ascii_start() {
                    [b'{' | b'[', ..] => {
                        self.json = Some(Splitter::new(self.line));
                        return Ok(());
                    }
                    [] | [b'#', ..] => {}
                    _ => self.has_begun = true,
                }
            }
            let most = limits::TEXT_BYTES.most;
            ensure!(
                line.len() <= most,
                "line {}: longer than the limit of {most} bytes",
                self.line
            );
            let Some(end) = end else {
                self.searched = buffer.len();
                return Ok(());
            };
            self.hex_line(line, units)?;
            buffer.advance(end + 1);
            self.searched = 0;
            self.line += 1;
        }
    }

    /// A carriage return ends a line too: taken for a space, it would join two datagrams.
    fn hex_line(&mut self, line: &[u8], units: &mut Units) -> Result<()> {
        // A web page or a mail keeps columns with no-break spaces.
        let line = String::from_utf8_lossy(line).replace('\u{a0}', " ");
        self.is_surely_hex |= line.bytes().take_while(u8::is_ascii_hexdigit).count() >= 16;
        let result =
            line.trim_end().split('\r').try_for_each(|part| self.paste.line(self.line, part));
        self.hand_on(result, units)
    }

    /// Hands on what the lines have given, also if the last of them failed.
    fn hand_on(&mut self, result: Result<()>, units: &mut Units) -> Result<()> {
        for pasted in std::mem::take(&mut self.paste.done) {
            self.release_first_frame(false, units);
            if self.any_read {
                units.push_back((Origin::default(), arrival_of(pasted, &self.reading, false)));
            } else if guess_frame(&pasted.bytes).is_some() {
                self.first_frame = Some(pasted);
            } else {
                self.suggest_protocol(&pasted.bytes);
                units.push_back((Origin::default(), arrival_of(pasted, &self.reading, true)));
            }
            self.any_read = true;
        }
        match self.dump_of {
            _ if result.is_ok() => result,
            _ if self.any_read => {
                self.release_first_frame(true, units);
                result.map_err(with_rest_unread)
            }
            Some(Protocol { name, short_title, .. }) => {
                bail!(
                    "this looks like an {short_title} serial dump. Read it with --protocol {name}"
                )
            }
            // An error that is more than a typing slip is clearer by itself.
            None if result.as_ref().is_err_and(|error| error.chain().len() == 1) => result,
            None if self.is_surely_hex => result.map_err(with_rest_unread),
            None => result.context(UNKNOWN_FORMAT),
        }
    }

    fn release_first_frame(&mut self, is_alone: bool, units: &mut Units) {
        let frame = self.first_frame.take();
        if let Some(frame) = frame {
            units.push_back((Origin::default(), arrival_of(frame, &self.reading, is_alone)));
        }
    }

    fn suggest_protocol(&self, bytes: &[u8]) {
        let protocol = self.reading.protocol;
        let has_shape = |it: &&&Protocol| it.marks.is_sought && (it.marks.has_shape)(bytes, None);
        if protocol == PROTOCOLS[0]
            && self.reading.sealer.is_none()
            && let Some(Protocol { name, short_title, .. }) = PROTOCOLS[1..].iter().find(has_shape)
        {
            output::note(format_args!(
                "hex is read as {}, but this looks like {short_title}. Read it with --protocol {name}",
                protocol.short_title,
            ));
        }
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
            units.push_back((origin, Arrival::Packet(protocol, packet)));
            self.any_read = true;
        }
        Ok(())
    }

    fn pause(&mut self, units: &mut Units) -> Result<()> {
        let paused = self.paste.pause();
        self.hand_on(paused, units)?;
        self.release_first_frame(true, units);
        Ok(())
    }

    fn finish(&mut self, rest: &mut BytesMut, units: &mut Units) -> Result<()> {
        match &self.json {
            Some(splitter) => splitter.finish(rest)?,
            None => self.hex_line(rest, units)?,
        }
        let finished = self.paste.finish();
        self.hand_on(finished, units)?;
        self.release_first_frame(true, units);
        if !self.any_read && self.json.is_none() && self.line == 1 && rest.is_empty() {
            bail!("it is empty");
        }
        Ok(())
    }
}
