//! Hex as programs print it and people paste it: a datagram a line, wrapped, or with offsets.

use anyhow::{Result, bail, ensure};
use loti_core::inspect::{PROTOCOLS, Protocol};
use loti_core::layers::guess_frame;
use loti_core::limits;
use loti_core::wire::parse_hex;

use super::offsets::{Row, join_rows};

/// How many bytes `od`, `xxd -p` and `fold -w 64` put on a line.
const WRAPPED_WIDTHS: [usize; 3] = [16, 30, 32];
/// How many lines of other text may stand before a dump.
const MOST_CAPTIONS: usize = 8;

/// Gathers lines into the byte strings that they stand for.
pub struct Paste {
    protocol: &'static Protocol,
    held: Held,
    has_frames: bool,
    /// Each is whole.
    pub done: Vec<Pasted>,
}

pub struct Pasted {
    pub bytes: Vec<u8>,
    /// The surrounding text shows that the bytes are a frame, whatever they hold.
    pub is_frame: bool,
}

impl From<Vec<u8>> for Pasted {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, is_frame: false }
    }
}

/// What the text before a dump says of it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Caption {
    Nothing,
    Frame,
    /// The dump's bytes were in the frames before.
    Reassembled,
}

#[derive(Default)]
enum Held {
    #[default]
    Nothing,
    /// Lines of one width, none of which is a packet by itself.
    Wrapped {
        bytes: Vec<u8>,
        width: usize,
    },
    /// Text that is an error unless a dump follows.
    Captions {
        error: anyhow::Error,
        count: usize,
        caption: Caption,
    },
    Dump {
        rows: Vec<Row>,
        caption: Caption,
    },
}

impl Paste {
    pub fn new(protocol: &'static Protocol) -> Self {
        Self { protocol, held: Held::Nothing, has_frames: false, done: Vec::new() }
    }

    pub fn line(&mut self, number: usize, line: &str) -> Result<()> {
        let in_dump = matches!(self.held, Held::Dump { .. });
        match (Row::parse(number, line, in_dump), &mut self.held) {
            (Some(row), Held::Dump { rows, .. }) if !row.is_first() => {
                let most = limits::PROOF_BYTES.most;
                ensure!(
                    rows.len() * 8 < most,
                    "line {number}: the dump is past the limit of {most} bytes"
                );
                rows.push(row);
                return Ok(());
            }
            (Some(row), held) if row.is_first() => {
                let caption = match held {
                    Held::Captions { caption, .. } => *caption,
                    _ => self.finish().map(|()| Caption::Nothing)?,
                };
                self.held = Held::Dump { rows: vec![row], caption };
                return Ok(());
            }
            _ => {}
        }
        let (digits, comment) = line.split_once('#').map_or((line, false), |(it, _)| (it, true));
        let digits = digits.trim();
        if digits.is_empty() {
            return self.finish();
        }
        match parse_hex(digits) {
            Ok(bytes) => self.plain(bytes)?,
            Err(error) => return self.caption(number, digits, error.into()),
        }
        if comment { self.finish() } else { Ok(()) }
    }

    fn stands_alone(&self, bytes: &[u8]) -> bool {
        let is_cut = self.protocol.streaming.as_ref().and_then(|it| (it.size_if_cut)(bytes));
        ((self.protocol.marks.has_shape)(bytes, Some(bytes.len())) && is_cut.is_none())
            || guess_frame(bytes).is_some()
    }

    fn plain(&mut self, line: Vec<u8>) -> Result<()> {
        let stands_alone = line.is_empty() || self.stands_alone(&line);
        match &mut self.held {
            Held::Wrapped { bytes, width }
                if !stands_alone
                    && line.len() <= *width
                    && bytes.len() < limits::PROOF_BYTES.most =>
            {
                bytes.extend(&line);
                return if line.len() < *width { self.finish() } else { Ok(()) };
            }
            _ => self.finish()?,
        }
        match stands_alone {
            true => self.done.push(line.into()),
            false => self.held = Held::Wrapped { width: line.len(), bytes: line },
        }
        Ok(())
    }

    fn caption(&mut self, number: usize, text: &str, error: anyhow::Error) -> Result<()> {
        if let Held::Captions { count: count @ ..MOST_CAPTIONS, .. } = &mut self.held {
            *count += 1;
            return Ok(());
        } else if text == "*" {
            bail!(
                "line {number}: `*` stands for repeated lines, but not for how many. Use `od -v`"
            );
        }
        self.finish()?;
        let form = [("\\x", "an escaped string"), ("[] =", "a C array"), (", 0x", "a C array")];
        if let Some((_, form)) = form.iter().find(|(mark, _)| text.contains(mark)) {
            bail!(
                "line {number}: this is {form}, which is not read. Copy the bytes as a hex stream or a hex dump"
            );
        }
        let error = error.context(format!("line {number}"));
        // A slip in a line of hex must not pass for a caption.
        let others = text.chars().filter(|c| !c.is_ascii_hexdigit() && !" :x".contains(*c));
        ensure!(others.count() * 8 > text.len(), error);
        let starts_with_time =
            text.get(..8).is_some_and(|it| it.split(':').all(|n| n.parse::<u8>().is_ok()));
        let caption = match text.split(' ').next() {
            Some("Reassembled") => Caption::Reassembled,
            Some("Frame" | "IP" | "IP6" | "ARP,") => Caption::Frame,
            _ if starts_with_time => Caption::Frame,
            _ => Caption::Nothing,
        };
        self.held = Held::Captions { error, count: 1, caption };
        Ok(())
    }

    /// Nothing more has come for a while, so what looks whole is taken to be whole.
    pub fn pause(&mut self) -> Result<()> {
        let is_over = match &self.held {
            Held::Wrapped { bytes, width } => {
                !WRAPPED_WIDTHS.contains(width) || self.stands_alone(bytes)
            }
            Held::Dump { rows, .. } => join_rows(rows).is_ok_and(|bytes| self.stands_alone(&bytes)),
            _ => true,
        };
        if is_over { self.finish() } else { Ok(()) }
    }

    pub fn finish(&mut self) -> Result<()> {
        match std::mem::take(&mut self.held) {
            Held::Nothing | Held::Dump { caption: Caption::Reassembled, .. } => {}
            Held::Captions { error, .. } => return Err(error),
            Held::Dump { rows, caption } => {
                let bytes = join_rows(&rows)?;
                self.has_frames |= caption == Caption::Frame || guess_frame(&bytes).is_some();
                self.done.push(Pasted { bytes, is_frame: self.has_frames });
            }
            Held::Wrapped { bytes, width } => {
                let is_usual = WRAPPED_WIDTHS.contains(&width) && bytes.len() > 2 * width;
                match is_usual || bytes.len() == width || self.stands_alone(&bytes) {
                    true => self.done.push(bytes.into()),
                    false => self.done.extend(bytes.chunks(width).map(|line| line.to_vec().into())),
                }
            }
        }
        Ok(())
    }
}

/// The one byte string that some text stands for, however it is laid out.
pub fn one_pasted(text: &str) -> Result<Vec<u8>> {
    let mut paste = Paste::new(PROTOCOLS[0]);
    if !text.lines().any(|line| Row::parse(0, line, false).is_some()) {
        return Ok(parse_hex(text)?);
    }
    (1..).zip(text.lines()).try_for_each(|(number, line)| paste.line(number, line))?;
    paste.finish()?;
    ensure!(paste.done.len() == 1, "this is more than one dump. Save it, and name the file");
    Ok(paste.done.remove(0).bytes)
}
