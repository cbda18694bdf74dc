//! Cuts bytes that stand back to back into packets.

use std::ops::Range;

/// Gives the size of the first packet in some bytes, or `None` if more bytes are needed. The flag says
/// that the stream has ended.
pub type Cut = fn(&[u8], bool) -> Option<usize>;

/// Where each packet stands. Unless `at_end`, some bytes may be left over.
pub fn pieces(cut: Cut, bytes: &[u8], at_end: bool) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let end = start + cut(&bytes[start..], at_end)?;
        Some(std::mem::replace(&mut start, end)..end)
    })
}
