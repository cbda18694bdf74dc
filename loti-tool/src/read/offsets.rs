//! Dumps whose lines start with an offset: `xxd`, `od`, `hexdump`, `tcpdump -X` and Wireshark's.

use anyhow::{Result, anyhow};
use loti_core::text::Count;
use loti_core::wire::parse_hex;

/// The most that a line of a dump holds.
const WIDEST: usize = 64;
/// How far into a dump `*` may reach.
const MOST_REPEATED: usize = 1 << 16;

/// One line.
pub struct Row {
    number: usize,
    /// The offset, in a base that only the other lines tell. It is empty for `*`, which repeats the line before.
    offset: String,
    bytes: Vec<u8>,
}

impl Row {
    /// A first line must look like nothing else. Later lines may be shorter, down to the bare offset.
    pub fn parse(number: usize, line: &str, in_dump: bool) -> Option<Self> {
        let line = line.trim();
        if line == "*" {
            return in_dump.then(|| Self { number, offset: String::new(), bytes: Vec::new() });
        }
        let (offset, rest) = line.split_once([' ', '\t']).unwrap_or((line, ""));
        let (offset, has_colon) = offset.strip_suffix(':').map_or((offset, false), |it| (it, true));
        let offset = offset.strip_prefix("0x").filter(|_| has_colon).unwrap_or(offset);
        let is_offset = (4..=10).contains(&offset.len()) && is_hex(offset);
        let is_zero = offset.bytes().all(|digit| digit == b'0');
        if !is_offset || !(in_dump || is_zero) {
            return None;
        }
        let width = rest.split_whitespace().next().map_or(0, str::len);
        let bytes = groups(rest, has_colon)?;
        let is_clear = has_colon || (width != offset.len() && (2..=6).contains(&width));
        let is_row = if is_zero { is_clear && !bytes.is_empty() } else { is_clear || width == 0 };
        is_row.then(|| Self { number, offset: offset.into(), bytes })
    }

    pub fn is_first(&self) -> bool {
        !self.offset.is_empty() && self.offset.bytes().all(|digit| digit == b'0')
    }
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// The bytes up to the column of text, if there is one. `None` if there are too many for a dump.
fn groups(mut rest: &str, has_colon: bool) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let width = rest.split_whitespace().next().map_or(0, str::len);
    while !(rest.starts_with("  ") && is_text_of(&bytes, rest.trim())) {
        let line = rest.trim_start();
        let (group, after) = line.split_at(line.find([' ', '\t']).unwrap_or(line.len()));
        let octal = || u16::from_str_radix(group, 8).ok();
        // Without a colon it is `od` or `hexdump`, whose words are in the processor's byte order.
        let value = match (group.len(), has_colon) {
            (length, _) if length > width || !is_hex(group) => None,
            (length, false) if length < width => None,
            (2, _) | (4.., true) => parse_hex(group).ok(),
            (3, false) => octal().and_then(|byte| u8::try_from(byte).ok()).map(|byte| vec![byte]),
            (4, false) => parse_hex(group).ok().map(|word| vec![word[1], word[0]]),
            (6, false) => octal().map(|word| word.to_le_bytes().into()),
            _ => None,
        };
        let Some(value) = value else { break };
        bytes.extend(value);
        if bytes.len() > WIDEST {
            return None;
        }
        rest = after;
    }
    Some(bytes)
}

fn is_text_of(bytes: &[u8], text: &str) -> bool {
    let shown =
        |byte: &u8| if byte.is_ascii_graphic() || *byte == b' ' { *byte as char } else { '.' };
    !text.is_empty() && bytes.iter().map(shown).collect::<String>().trim() == text
}

pub fn join_rows(rows: &[Row]) -> Result<Vec<u8>> {
    // The base that fails at the latest line is likely the right base, so its error is reported.
    let mut latest = (0, 0);
    for base in [16, 8, 10] {
        match join_in_base(rows, base) {
            Ok(bytes) => return Ok(bytes),
            Err(place) => latest = latest.max(place),
        }
    }
    let (line, count) = latest;
    Err(anyhow!(
        "line {line}: its offset does not fit the {} before it. A line of the dump is missing, or damaged",
        Count(count, "byte"),
    ))
}

/// The error is the number of the line that does not fit, and how many bytes came before it.
fn join_in_base(rows: &[Row], base: u32) -> Result<Vec<u8>, (usize, usize)> {
    let mut bytes: Vec<u8> = Vec::new();
    let mut previous: &[u8] = &[];
    let mut repeats = false;
    for row in rows {
        if row.offset.is_empty() {
            repeats = true;
            continue;
        }
        let misfit = (row.number, bytes.len());
        let offset = usize::from_str_radix(&row.offset, base).map_err(|_| misfit)?;
        let gap = offset.saturating_sub(bytes.len());
        if std::mem::take(&mut repeats)
            && offset <= MOST_REPEATED
            && gap.is_multiple_of(previous.len())
        {
            bytes.extend(previous.iter().cycle().take(gap));
        }
        // A last word is padded to its full size.
        if row.bytes.is_empty() && offset + 1 == bytes.len() {
            bytes.pop();
        }
        if offset != bytes.len() {
            return Err(misfit);
        }
        bytes.extend(&row.bytes);
        previous = &row.bytes;
    }
    match rows.last().filter(|_| repeats) {
        Some(last) => Err((last.number, bytes.len())),
        None => Ok(bytes),
    }
}
