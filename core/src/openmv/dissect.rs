//! One piece of a stream as both front ends show it.

use std::fmt::Write;

use super::exchange::{Exchange, Part, Party};
use super::names::Flags;
use super::packet::{self, Header, NotAPacket, OpenMvPacket, parse};
use super::{fields as f, json, payload};
use crate::base::fields::Value;
use crate::base::finding::{Judgement, Verdict};
use crate::base::json::Members;
use crate::base::packet::Packet;
use crate::base::reader::Reader;
use crate::base::text::{Content, Count};
use crate::base::tree::{Role, Tree};

/// The result of parsing and checking one piece of a stream.
#[derive(Clone)]
pub struct OpenMv {
    pub(crate) judgement: Judgement,
    pub(crate) exchange: Exchange,
}

impl OpenMv {
    fn gist(&self, packet: &OpenMvPacket) -> String {
        let walk = |message, header| {
            payload::walk(&mut Tree::default(), message, 0, header, &self.exchange)
        };
        let size = Count(packet.payload.len(), "byte");
        match &self.exchange.part {
            Part::Whole => walk(packet.payload, packet.header),
            Part::Piece | Part::Damaged if packet.header.flags.has(Flags::FRAGMENT) => {
                format!("fragment of {size}")
            }
            Part::Piece | Part::Damaged => size.to_string(),
            Part::Repeat => format!("{size}, sent before"),
            Part::Last { message, fragments } => {
                let dry = if packet.header.flags.has(Flags::NAK) {
                    "FAILED, having run dry after "
                } else {
                    ""
                };
                let data = walk(message, as_data(packet.header));
                format!("{dry}{data}, joined from {}", Count(*fragments, "fragment"))
            }
        }
    }
}

/// The header by which to read a joined message, which a NAK may have ended.
fn as_data(last: Header) -> Header {
    Header { flags: Flags::default(), ..last }
}

impl OpenMv {
    pub(crate) fn new(packet: &Packet) -> Self {
        Self { judgement: packet.judge(packet::check), exchange: Exchange::default() }
    }

    pub(crate) fn summarise(&self, bytes: &[u8], line: &mut String) {
        let size = Count(bytes.len(), "byte");
        let packet = match parse(bytes) {
            Ok(packet) => packet,
            Err(NotAPacket::Junk) => {
                return line.extend(["Junk: ", &Content::preview(bytes, 60).to_string()]);
            }
            Err(NotAPacket::HeaderCrc { .. }) => {
                return line.push_str(&format!("Damaged header: skipped {size}"));
            }
            Err(NotAPacket::Cut(_)) => return line.push_str(&format!("Start of a packet: {size}")),
        };
        let Header { seq, channel, flags, opcode } = packet.header;
        let kind = match self.exchange.sender {
            _ if flags.has(Flags::NAK) => "NAK",
            _ if flags.has(Flags::ACK) => "ACK",
            _ if flags.has(Flags::EVENT) => "event",
            Party::Host => "request",
            Party::Camera => "reply",
        };
        // Writing to a String cannot fail.
        let _ = write!(line, "#{seq} {opcode} {kind}");
        let _ = match &self.exchange.channel_name {
            _ if channel == 0 => Ok(()),
            Some(name) => write!(line, " on {name}"),
            None => write!(line, " on channel {channel}"),
        };
        line.extend(flags.has(Flags::RTX).then_some(", resent"));
        let gist = self.gist(&packet);
        line.extend([": ", &gist].into_iter().filter(|_| !gist.is_empty()));
        line.extend((self.judgement.verdict == Verdict::Unverified).then_some(" (no CRCs)"));
    }

    pub(crate) fn tree(&self, bytes: &[u8]) -> Tree {
        let mut reader = Reader::new(bytes, Tree::default());
        let packet = packet::read(&mut reader).ok();
        let end = reader.offset();
        let mut tree = Tree::default();
        for item in reader.observer.items {
            let field = item.field;
            let span = item.span.clone();
            tree.items.push(item);
            if field.is(&f::FLAGS) {
                tree.add_flags(&[
                    &f::IS_ACK,
                    &f::IS_NAK,
                    &f::IS_RTX,
                    &f::IS_ACK_REQ,
                    &f::IS_FRAGMENT,
                    &f::IS_EVENT,
                ]);
            } else if let Some(packet) = packet.filter(|it| {
                field.is(&f::PAYLOAD)
                    && (self.exchange.part == Part::Whole || it.header.flags.is_receipt())
            }) {
                tree.enter();
                payload::walk(
                    &mut tree,
                    &bytes[..span.end],
                    span.start,
                    packet.header,
                    &self.exchange,
                );
                tree.leave();
            }
        }
        if end < bytes.len() {
            tree.add(Role::Wire, &f::SKIPPED, end..bytes.len(), Value::Bytes);
        }
        if packet.is_some() {
            tree.derive(&f::SENDER, self.exchange.sender.name().to_string());
        }
        if let Some(name) = &self.exchange.channel_name {
            tree.derive(&f::CHANNEL_NAME, name.clone());
        }
        tree.derive(&f::VERDICT, self.judgement.verdict.to_string());
        tree
    }

    pub(crate) fn joined(&self, bytes: &[u8]) -> Option<(&[u8], Tree)> {
        let Part::Last { message, fragments } = &self.exchange.part else { return None };
        let mut tree = Tree::default();
        let size = Count(message.len(), "byte").to_string();
        tree.add(Role::Generated, &f::MESSAGE, 0..message.len(), Value::Bytes).shown = Some(size);
        tree.enter();
        tree.derive(&f::FRAGMENTS, *fragments);
        payload::walk(&mut tree, message, 0, as_data(parse(bytes).ok()?.header), &self.exchange);
        Some((message, tree))
    }

    pub(crate) fn put_fields(&self, bytes: &[u8], line: &mut Members) -> bool {
        json::put_fields(bytes, self.judgement.verdict, &self.exchange, line)
    }

    pub(crate) fn is_from_camera(&self) -> bool {
        self.exchange.sender == Party::Camera
    }
}
