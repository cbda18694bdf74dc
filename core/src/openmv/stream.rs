//! Finds the packets in a stream of bytes. The pieces are the same however the bytes arrive.

use memchr::memchr_iter;

use super::packet::{HEADER, Opening, SYNC};

/// A longer run of junk comes in several pieces.
const MOST_JUNK: usize = 4096;
/// How much of a stream is kept while nothing shows that it is OpenMV.
const PRELUDE: usize = 256;

fn openings(bytes: &[u8]) -> impl Iterator<Item = (usize, Opening)> {
    memchr_iter(SYNC[0], bytes).filter_map(|at| Some((at, Opening::of(&bytes[at..])?)))
}

/// Whether there is a header in `bytes` that chance would not have put there.
pub fn holds_header(bytes: &[u8]) -> bool {
    openings(bytes).any(|(_, opening)| opening.crc_holds() && opening.is_plausible())
}

/// Whether a stream's first bytes are worth keeping until a header shows: the start of one, or a
/// camera's console text.
pub fn may_follow(bytes: &[u8], from_camera: bool) -> bool {
    let text = bytes
        .iter()
        .take_while(|byte| from_camera && (byte.is_ascii_graphic() || byte.is_ascii_whitespace()));
    let rest = &bytes[text.count()..];
    bytes.len() <= PRELUDE
        && rest.len() < HEADER
        && rest.iter().zip(SYNC).all(|(byte, due)| *byte == due)
}

/// The size of the first piece: a packet, a damaged header with what follows it, or junk.
/// `None` if there is nothing, or if more bytes must come first.
pub fn cut(bytes: &[u8], at_end: bool) -> Option<usize> {
    let window = &bytes[..bytes.len().min(MOST_JUNK + HEADER)];
    let junk = match openings(window).find(|(_, opening)| opening.is_good()) {
        // Junk waits for the whole packet after it, since Wireshark's TCP reassembly cannot take
        // back bytes of earlier segments.
        Some((at, opening)) if at + opening.size() > bytes.len() && !at_end => return None,
        Some((0, opening)) => return Some(opening.size().min(bytes.len())),
        Some((at, _)) => at,
        None if window.len() == MOST_JUNK + HEADER => MOST_JUNK,
        None if at_end && !bytes.is_empty() => bytes.len(),
        None => return None,
    };
    let damaged_header = openings(&bytes[..junk]).next().map(|(at, _)| at);
    Some(damaged_header.filter(|at| *at > 0).unwrap_or(junk))
}

/// The pieces of bytes that stand alone, such as a datagram's.
pub fn pieces(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || bytes.split_off(..cut(bytes, true)?))
}

/// The size of the packet that `piece` is the start of, if it is not all there.
pub fn size_if_cut(piece: &[u8]) -> Option<usize> {
    let size = match Opening::of(piece) {
        Some(opening) => opening.is_good().then(|| opening.size()),
        None => piece.starts_with(&SYNC).then_some(HEADER),
    };
    size.filter(|size| *size > piece.len())
}

/// One direction of a link that may or may not carry OpenMV.
#[derive(Default)]
pub struct Stream {
    buffer: Vec<u8>,
    /// Set once a header has been seen, or by whoever knows better.
    pub is_openmv: bool,
}

impl Stream {
    pub fn held(&self) -> usize {
        self.buffer.len()
    }

    /// Takes the next bytes, and gives the pieces that they complete.
    pub fn push(&mut self, bytes: &[u8], at_end: bool) -> Vec<Vec<u8>> {
        self.buffer.extend(bytes);
        self.is_openmv = self.is_openmv || holds_header(&self.buffer);
        let (mut pieces, mut rest) = (Vec::new(), &self.buffer[..]);
        if self.is_openmv {
            while let Some(piece) = cut(rest, at_end).and_then(|size| rest.split_off(..size)) {
                pieces.push(piece.to_vec());
            }
        } else {
            rest = if at_end { &[] } else { &rest[rest.len().saturating_sub(PRELUDE)..] };
        }
        if rest.len() < self.buffer.len() {
            self.buffer = rest.to_vec();
        }
        pieces
    }
}
