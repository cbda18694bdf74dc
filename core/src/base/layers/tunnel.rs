//! The headers of tunnels over IP and over UDP.

use super::link::{Layer, Start, be16};

/// `None` if the header is cut short.
pub fn gre(bytes: &[u8]) -> Option<Start<'_>> {
    const SEQUENCE: u16 = 0x1000;
    let flags = be16(bytes, 0)?;
    let words = [0xc000, 0x2000, SEQUENCE, 0x0080].iter().filter(|bits| flags & **bits != 0);
    let layer = match Layer::of_ether_type(be16(bytes, 2)?) {
        Layer::Erspan(_) if flags & SEQUENCE == 0 => Layer::Erspan(0),
        layer => layer,
    };
    Some((layer, bytes.get(4 + 4 * words.count()..)?))
}

/// `None` unless the port is a tunnel's, and the bytes start with its header.
#[inline]
pub fn on_port(port: u16, bytes: &[u8]) -> Option<Start<'_>> {
    match (port, bytes) {
        (4789 | 8472, [flags, ..]) if flags & 0x08 != 0 => Some((Layer::Ethernet, bytes.get(8..)?)),
        (6081, [options @ ..0x40, ..]) => {
            let layer = Layer::of_ether_type(be16(bytes, 2).filter(|number| *number > 1500)?);
            Some((layer, bytes.get(8 + 4 * usize::from(*options)..)?))
        }
        (37008, [1, 0 | 1, 0, 1, tags @ ..]) => Some((Layer::Ethernet, after_tzsp_tags(tags)?)),
        (37008, [1, 0 | 1, 0, 18, tags @ ..]) => Some((Layer::Wifi, after_tzsp_tags(tags)?)),
        _ => None,
    }
}

fn after_tzsp_tags(mut tags: &[u8]) -> Option<&[u8]> {
    loop {
        tags = match tags {
            [0, rest @ ..] => rest,
            [1, rest @ ..] => return Some(rest),
            [_, size, rest @ ..] => rest.get(usize::from(*size)..)?,
            _ => return None,
        };
    }
}
