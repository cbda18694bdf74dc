//! The OpenMV camera protocol, wire version 1.0.2.

mod capabilities;
mod fields;
mod frame;
mod join;
mod names;
mod packet;
mod payload;
mod route;
mod sequence;
mod session;
mod stream;

pub use fields::PROTOCOL;
pub use frame::Frame;
pub use join::Part;
pub use names::{Flags, Opcode};
pub use packet::{Crcs, EncodeError, Header, NotAPacket, Packet, SYNC, check, encode, parse};
pub use route::{Route, UsbEndpoint};
pub use session::{Context, Party, Sessions};
pub use stream::{Stream, cut, holds_header, may_follow, pieces, size_if_cut, starts_with_header};

use std::fmt::Write;

use crate::dissect::Dissection;
use crate::fields::{Protocol, Role, Tree, Value};
use crate::reader::Reader;
use crate::text::{Content, Count, Names};
use crate::verify::{Finding, Report, Verdict};
use fields as f;

/// The port of the makers' UDP example.
pub const PORT: u16 = 5555;
/// The reason for an `incomplete` verdict in a stream.
pub const STREAM_CUT: &str = "the recording ends here, or lacks the bytes that follow";

/// One piece of a stream, with all that is known about it.
#[derive(Clone, Copy)]
pub struct OpenMv<'a> {
    pub bytes: &'a [u8],
    pub report: &'a Report,
    pub context: &'a Context,
}

impl Context {
    /// The frame that the reply to a read starts with.
    pub fn frame<'a>(&self, data: &'a [u8]) -> Option<Frame<'a>> {
        let is_start =
            self.channel_name.as_deref() == Some("stream") && self.read_offset.unwrap_or(0) == 0;
        Frame::parse(data).filter(|_| is_start)
    }
}

impl<'a> OpenMv<'a> {
    /// The channel, and all the data of a sound reply to a read that ends here.
    pub fn data_read(&self) -> Option<(u8, &'a [u8])> {
        let Packet { header, payload, .. } = parse(self.bytes).ok()?;
        let is_data = header.opcode == Opcode::CHANNEL_READ
            && self.context.sender == Party::Camera
            && !header.flags.is_receipt()
            && !header.flags.has(Flags::EVENT);
        self.context
            .part
            .message(payload)
            .filter(|data| is_data && !data.is_empty())
            .map(|data| (header.channel, data))
    }

    fn gist(&self, packet: &Packet) -> String {
        let walk =
            |message| payload::walk(&mut Tree::default(), message, 0, packet.header, self.context);
        let size = Count(packet.payload.len(), "byte");
        match &self.context.part {
            Part::Whole => walk(packet.payload),
            Part::Piece if packet.header.flags.has(Flags::FRAGMENT) => {
                format!("fragment of {size}")
            }
            Part::Piece => size.to_string(),
            Part::Repeat => format!("{size}, sent before"),
            Part::Last { message, fragments } => {
                format!("{}, joined from {fragments} fragments", walk(message))
            }
        }
    }
}

impl Dissection for OpenMv<'_> {
    fn protocol(&self) -> &'static Protocol {
        &PROTOCOL
    }

    fn bytes(&self) -> &[u8] {
        self.bytes
    }

    fn verdict(&self) -> Verdict {
        self.report.verdict
    }

    fn findings(&self) -> [&[Finding]; 2] {
        [&self.report.findings, &self.context.findings]
    }

    fn summarise(&self, _: &Names, line: &mut String) {
        let size = Count(self.bytes.len(), "byte");
        let packet = match parse(self.bytes) {
            Ok(packet) => packet,
            Err(NotAPacket::Junk) => {
                return line.extend(["Junk: ", &Content::preview(self.bytes, 60).to_string()]);
            }
            Err(NotAPacket::HeaderCrc { .. }) => {
                return line.push_str(&format!("Damaged header: skipped {size}"));
            }
            Err(NotAPacket::Cut(_)) => return line.push_str(&format!("Start of a packet: {size}")),
        };
        let Header { seq, channel, flags, opcode } = packet.header;
        let kind = match self.context.sender {
            _ if flags.has(Flags::NAK) => "NAK",
            _ if flags.has(Flags::ACK) => "ACK",
            _ if flags.has(Flags::EVENT) => "event",
            Party::Host => "request",
            Party::Camera => "reply",
        };
        // Writing to a String cannot fail.
        let _ = write!(line, "#{seq} {opcode} {kind}");
        let _ = match &self.context.channel_name {
            _ if channel == 0 => Ok(()),
            Some(name) => write!(line, " on {name}"),
            None => write!(line, " on channel {channel}"),
        };
        line.extend(flags.has(Flags::RTX).then_some(", resent"));
        let gist = self.gist(&packet);
        line.extend([": ", &gist].into_iter().filter(|_| !gist.is_empty()));
        line.extend((self.verdict() == Verdict::Unverified).then_some(" (no CRCs)"));
    }

    fn tree(&self, _: &Names) -> Tree {
        let mut reader = Reader::new(self.bytes, Tree::default());
        let (packet, end) = (packet::read(&mut reader).ok(), reader.offset());
        let mut tree = Tree::default();
        for item in reader.observer.items {
            let (field, span) = (item.field, item.span.clone());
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
            } else if let Some(packet) =
                packet.filter(|_| field.is(&f::PAYLOAD) && self.context.part == Part::Whole)
            {
                tree.enter();
                payload::walk(
                    &mut tree,
                    &self.bytes[..span.end],
                    span.start,
                    packet.header,
                    self.context,
                );
                tree.leave();
            }
        }
        if end < self.bytes.len() {
            tree.add(Role::Wire, &f::SKIPPED, end..self.bytes.len(), Value::Bytes);
        }
        if packet.is_some() {
            tree.derive(&f::SENDER, self.context.sender.name().to_string());
        }
        if let Some(name) = &self.context.channel_name {
            tree.derive(&f::CHANNEL_NAME, name.clone());
        }
        tree.derive(&f::VERDICT, self.verdict().to_string());
        tree
    }

    fn joined(&self) -> Option<(&[u8], Tree)> {
        let Part::Last { message, fragments } = &self.context.part else { return None };
        let mut tree = Tree::default();
        let size = Count(message.len(), "byte").to_string();
        tree.add(Role::Generated, &f::MESSAGE, 0..message.len(), Value::Bytes).shown = Some(size);
        tree.enter();
        tree.derive(&f::FRAGMENTS, *fragments);
        payload::walk(&mut tree, message, 0, parse(self.bytes).ok()?.header, self.context);
        Some((message, tree))
    }
}
