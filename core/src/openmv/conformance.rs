//! Findings about packets that are whole and undamaged, but that the firmware would not send or accept.

use std::fmt::Display;

use super::exchange::{Exchange, Party};
use super::names::name_in;
use super::packet::{HEADER, LAST_CHANNEL, MOST_PAYLOAD, OpenMvPacket};
use super::payload::{CHANNEL_ENTRY, POOL};
use super::{Flags, Header, Opcode};
use crate::base::finding::{Code, Finding};
use crate::base::text::Count;

/// `most` is the largest payload that was agreed. Nothing is said of a damaged payload's size.
pub fn findings(
    packet: &OpenMvPacket,
    exchange: &Exchange,
    is_sound: bool,
    most: Option<u16>,
) -> Vec<Finding> {
    let header @ Header { channel, flags, opcode, .. } = packet.header;
    let mut findings = Vec::new();
    let mut raise =
        |code, field, span, what: &dyn Display| findings.push(Finding::at(code, field, span, what));
    // A refusal repeats the channel and the opcode that it refuses.
    if flags != Flags::NAK {
        let is_known = name_in(Opcode::NAMES, opcode.0.into()).is_some();
        if channel > LAST_CHANNEL {
            raise(
                Code::BadChannel,
                "channel",
                3..4,
                &format_args!("expected at most {LAST_CHANNEL}, found {channel}"),
            );
        } else if channel != 0 && opcode.is_control() && is_known {
            raise(
                Code::BadChannel,
                "channel",
                3..4,
                &format_args!("expected 0 for {opcode}, found {channel}"),
            );
        }
        if !is_known {
            raise(
                Code::UnknownOpcode,
                "opcode",
                5..6,
                &format_args!("expected a known opcode, found {:#04x}", opcode.0),
            );
        }
    }
    let length = packet.payload.len();
    let most = most.unwrap_or(MOST_PAYLOAD);
    if length > most.into() {
        raise(
            Code::AboveMaximum,
            "length",
            6..8,
            &format_args!("expected at most {most}, found {length}"),
        );
    }
    if let Some(due) = flags_due(header, exchange.sender) {
        raise(
            Code::BadFlags,
            "flags",
            4..5,
            &format_args!("expected {due}, found {:#04x}", flags.0),
        );
    } else if let Some(message) = if flags.is_receipt() {
        Some(packet.payload)
    } else {
        exchange.part.message(packet.payload)
    } && let Some(due) = size_due(header, message, exchange).filter(|_| is_sound)
    {
        let what =
            format_args!("expected {due} for {opcode}, found {}", Count(message.len(), "byte"));
        raise(Code::PayloadSize, "payload", HEADER..HEADER + length, &what);
    }
    findings
}

/// The flags that were to be expected, if these flags are wrong.
fn flags_due(Header { flags, opcode, .. }: Header, sender: Party) -> Option<&'static str> {
    let roles = [Flags::ACK, Flags::NAK, Flags::FRAGMENT, Flags::EVENT];
    if flags.has(Flags::RESERVED) {
        Some("the two highest bits to be clear")
    } else if roles.into_iter().filter(|role| flags.has(*role)).count() > 1 {
        Some("at most one of ACK, NAK, FRAGMENT and EVENT")
    } else if flags.is_receipt() {
        flags.has(Flags::ACK_REQ).then_some("no ACK_REQ on an ACK or a NAK")
    } else if flags.has(Flags::EVENT) != opcode.is_event() {
        Some("EVENT with the two opcodes of events, and with no other")
    } else {
        (sender == Party::Host && flags.has(Flags::FRAGMENT)).then_some("no FRAGMENT from the host")
    }
}

/// The size that was to be expected, if the message's size is wrong.
fn size_due(
    Header { flags, opcode, .. }: Header,
    message: &[u8],
    exchange: &Exchange,
) -> Option<String> {
    let size = message.len();
    let word = |at: usize| Some(u32::from_le_bytes(*message.get(at..)?.first_chunk()?) as usize);
    let one_of = |sizes: &[usize]| {
        let words: Vec<_> = sizes.iter().map(usize::to_string).collect();
        (!sizes.contains(&size)).then(|| words.join(" or "))
    };
    match (opcode, exchange.sender) {
        (_, Party::Camera) if flags.has(Flags::NAK) => one_of(&[2]),
        _ if flags.has(Flags::ACK) => one_of(&[0]),
        // The camera reads only the header of a NAK.
        _ if flags.has(Flags::NAK) || flags.has(Flags::EVENT) => one_of(&[0, 2]),
        (Opcode::PROTO_SET_CAPS, Party::Host) => one_of(&[16]),
        (Opcode::CHANNEL_READ, Party::Host) => one_of(&[8]),
        (Opcode::CHANNEL_WRITE, Party::Host) => one_of(&[word(4).unwrap_or(0).saturating_add(8)]),
        (Opcode::CHANNEL_IOCTL, Party::Host) => match (exchange.channel_name.as_deref(), word(0)) {
            (_, None) => Some("at least 4".into()),
            (Some("stdin"), Some(1..=3)) | (Some("profile"), Some(2 | 3)) => one_of(&[4]),
            (Some("stream"), Some(0 | 1 | 3)) | (Some("profile"), Some(0)) => one_of(&[8]),
            (Some("stream"), Some(2)) | (Some("profile"), Some(1)) => one_of(&[12]),
            _ => None,
        },
        (Opcode::PROTO_GET_CAPS | Opcode::PROTO_VERSION, Party::Camera) => one_of(&[16]),
        (Opcode::PROTO_STATS, Party::Camera) => one_of(&[32]),
        (Opcode::SYS_INFO, Party::Camera) => one_of(&[76]),
        (Opcode::SYS_MEMORY, Party::Camera) => {
            one_of(&[4 + POOL * usize::from(*message.first().unwrap_or(&0))])
        }
        (Opcode::CHANNEL_LIST, Party::Camera) => {
            (!size.is_multiple_of(CHANNEL_ENTRY)).then(|| format!("a multiple of {CHANNEL_ENTRY}"))
        }
        (Opcode::CHANNEL_POLL | Opcode::CHANNEL_SIZE, Party::Camera) => one_of(&[4]),
        (Opcode::CHANNEL_SHAPE, Party::Camera) => one_of(&[4, 8, 12, 16]),
        (Opcode::CHANNEL_READ, Party::Camera) => one_of(&[exchange.read?.asked?.count as usize]),
        _ => name_in(Opcode::NAMES, opcode.0.into()).and_then(|_| one_of(&[0])),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn codes(sender: Party, channel: u8, flags: u8, opcode: u8, payload: &[u8]) -> Vec<Code> {
        let header = Header { seq: 0, channel, flags: Flags(flags), opcode: Opcode(opcode) };
        let packet =
            OpenMvPacket { header, header_crc: 0, payload, payload_crc: None, trailing: &[] };
        let exchange =
            Exchange { sender, channel_name: Some("stream".into()), ..Exchange::default() };
        findings(&packet, &exchange, true, Some(50)).iter().map(|it| it.code).collect()
    }

    #[test]
    fn each_rule_holds_up_to_its_edge() {
        use Party::*;
        let write = |count: u8, size| [&[0, 0, 0, 0, count, 0, 0, 0][..], &vec![7; size]].concat();
        for (code, wrong, right) in [
            (Code::BadChannel, codes(Host, 32, 0, 0x25, &[]), codes(Host, 31, 0, 0x25, &[])),
            (Code::BadChannel, codes(Host, 1, 0, 0x14, &[]), codes(Camera, 1, 2, 0x14, &[2, 0])),
            (
                Code::UnknownOpcode,
                codes(Host, 0, 0, 0x2a, &[1]),
                codes(Camera, 0, 2, 0x2a, &[2, 0]),
            ),
            (Code::BadFlags, codes(Camera, 1, 0x00, 0x29, &[]), codes(Camera, 1, 0x28, 0x29, &[])),
            (
                Code::BadFlags,
                codes(Host, 1, 0x10, 0x26, &[0; 8]),
                codes(Camera, 1, 0x1c, 0x26, &[0; 8]),
            ),
            (Code::BadFlags, codes(Host, 1, 0x09, 0x26, &[]), codes(Host, 1, 0x02, 0x26, &[])),
            (Code::PayloadSize, codes(Camera, 1, 1, 0x27, &[0]), codes(Camera, 1, 1, 0x27, &[])),
            (
                Code::PayloadSize,
                codes(Host, 1, 0, 0x27, &write(2, 3)),
                codes(Host, 1, 0, 0x27, &write(3, 3)),
            ),
            (Code::PayloadSize, codes(Host, 3, 0, 0x28, &[0; 4]), codes(Host, 3, 0, 0x28, &[0; 8])),
            (
                Code::AboveMaximum,
                codes(Host, 1, 0, 0x27, &write(43, 43)),
                codes(Host, 1, 0, 0x27, &write(42, 42)),
            ),
        ] {
            assert_eq!((wrong, right), (vec![code], vec![]));
        }
    }
}
