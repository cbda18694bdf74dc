//! Finds the packets in a stream of bytes. The pieces are the same however the bytes arrive.

use memchr::memchr_iter;

use super::packet::{HEADER, Opening, SYNC, payload_holds};

/// A longer run of junk comes in several pieces.
const MOST_JUNK: usize = 4096;
/// How much of a stream is kept while nothing shows that it is OpenMV.
const PRELUDE: usize = 256;

fn openings(bytes: &[u8]) -> impl Iterator<Item = (usize, Opening)> {
    memchr_iter(SYNC[0], bytes).filter_map(|at| Some((at, Opening::of(&bytes[at..])?)))
}

/// Whether a datagram is OpenMV. Unlike a stream, it cannot have been joined in mid-packet.
pub fn starts_with_header(bytes: &[u8]) -> bool {
    Opening::of(bytes).is_some_and(|opening| opening.is_certain())
}

/// Whether there is a header in `bytes` that chance would not have put there.
pub fn holds_header(bytes: &[u8]) -> bool {
    openings(bytes).any(|(_, opening)| opening.is_certain())
}

/// Whether a stream's first bytes are worth keeping until a header shows. They are if they start a
/// header, or are a camera's console text.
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
        Some((0, opening)) => return cut_packet(bytes, opening, at_end),
        Some((at, _)) => at,
        None if window.len() == MOST_JUNK + HEADER => MOST_JUNK,
        None if at_end && !bytes.is_empty() => bytes.len(),
        None => return None,
    };
    let damaged_header = openings(&bytes[..junk]).next().map(|(at, _)| at);
    Some(damaged_header.filter(|at| *at > 0).unwrap_or(junk))
}

/// A packet that lost bytes on the way reaches into the next packet, and must not swallow that packet.
/// But a payload may also hold bytes that look like a header. So an inner header counts only if no sync
/// word follows the stated end.
fn cut_packet(bytes: &[u8], opening: Opening, at_end: bool) -> Option<usize> {
    let end = opening.size().min(bytes.len());
    if !opening.is_plausible() || payload_holds(bytes) {
        return Some(end);
    }
    // With CRCs off every payload is in doubt, and none should wait for the bytes after it.
    let reach = if opening.crc_holds() { end } else { end + 1 - HEADER };
    for at in memchr_iter(SYNC[0], &bytes[..reach]).skip(1) {
        let Some(inner) = Opening::of(&bytes[at..]) else {
            if !at_end && may_follow(&bytes[at..], false) {
                return None;
            }
            continue;
        };
        if !inner.is_certain() {
            continue;
        } else if bytes
            .get(opening.size()..)
            .is_some_and(|next| next.starts_with(&SYNC) || (at_end && next.is_empty()))
        {
            break;
        }
        return (at_end || bytes.len() >= (end + SYNC.len()).max(at + inner.size())).then_some(at);
    }
    Some(end)
}

/// The size of the packet that `piece` is the start of, if it is not all there.
pub fn size_if_cut(piece: &[u8]) -> Option<usize> {
    let size = match Opening::of(piece) {
        Some(opening) => opening.is_good().then(|| opening.size()),
        None => piece.starts_with(&SYNC).then_some(HEADER),
    };
    size.filter(|size| *size > piece.len())
}
