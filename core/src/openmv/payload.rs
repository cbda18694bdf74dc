//! The fields inside a message. A message of the wrong size for its opcode is shown as bytes.

use super::exchange::{Exchange, Party};
use super::names::{SCRIPT_EVENTS, STATUSES, SYSTEM_EVENTS, ioctls, name_in};
use super::picture::{FRAME_HEADER, Picture};
use super::{Flags, Header, Opcode, fields as f};
use crate::base::fields::{Field, FieldKind, Value};
use crate::base::text::{Content, Escaped};
use crate::base::tree::{Item, Role, Tree};

pub(super) const CHANNEL_ENTRY: usize = 16;
pub(super) const POOL: usize = 24;
const CHANNEL_FLAGS: &[&str] = &["read", "write", "exec", "lock", "stream", "dynamic", "physical"];
/// Bits 8 to 15 count the PMU's counters.
const HARDWARE: &[&str] = &[
    "GPU",
    "NPU",
    "ISP",
    "video encoder",
    "JPEG",
    "DRAM",
    "CRC unit",
    "PMU",
    "",
    "",
    "",
    "",
    "",
    "",
    "",
    "",
    "Wi-Fi",
    "Bluetooth",
    "SD",
    "Ethernet",
    "high-speed USB",
    "multicore",
];

/// With control characters escaped.
pub(super) fn entry_name(entry: &[u8]) -> String {
    let name = entry[2..].split(|byte| *byte == 0).next().unwrap_or_default();
    Escaped(&String::from_utf8_lossy(name)).to_string()
}

fn set_bits(word: u32, names: &[&str]) -> String {
    let set = (0..).zip(names).filter(|(bit, name)| word >> bit & 1 == 1 && !name.is_empty());
    set.map(|(_, name)| *name).collect::<Vec<_>>().join(", ")
}

/// Adds the fields of the message in `bytes[start..]`, and gives their gist in a few words.
pub(super) fn walk(
    tree: &mut Tree,
    bytes: &[u8],
    start: usize,
    header: Header,
    exchange: &Exchange,
) -> String {
    let size = bytes.len() - start;
    let mut walker = Walker { tree, bytes, at: start };
    let channel = exchange.channel_name.as_deref().unwrap_or_default();
    let gist = match (header.opcode, exchange.sender, size) {
        (_, _, 0) => None,
        (_, _, 2) if header.flags.has(Flags::NAK) => {
            name_in(STATUSES, walker.number(&f::STATUS)).map(String::from)
        }
        _ if header.flags.is_receipt() => None,
        (Opcode::SYS_EVENT, _, 2) => Some(walker.named(&f::EVENT, SYSTEM_EVENTS)),
        (Opcode::CHANNEL_EVENT, _, 2) => {
            Some(walker.named(&f::EVENT, if channel == "stdin" { SCRIPT_EVENTS } else { &[] }))
        }
        (Opcode::PROTO_GET_CAPS | Opcode::PROTO_SET_CAPS, _, 16) => Some(walker.capabilities()),
        (Opcode::PROTO_STATS, _, 32) => Some(walker.statistics()),
        (Opcode::PROTO_VERSION, _, 16) => Some(walker.versions()),
        (Opcode::SYS_INFO, _, 76) => Some(walker.information()),
        (Opcode::SYS_MEMORY, _, _) if size % POOL == 4 => Some(walker.memory()),
        (Opcode::CHANNEL_LIST, _, _) if size.is_multiple_of(CHANNEL_ENTRY) => {
            Some(walker.each(", ", Walker::entry))
        }
        (Opcode::CHANNEL_POLL, _, 4) => Some(format!("ready {:#x}", walker.number(&f::READY))),
        (Opcode::CHANNEL_SHAPE, _, 4 | 8 | 12 | 16) => {
            Some(walker.each(" × ", |walker| walker.number(&f::SHAPE).to_string()))
        }
        (Opcode::CHANNEL_SIZE, _, 4) => Some(format!("{} waiting", walker.number(&f::SIZE))),
        (Opcode::CHANNEL_READ, Party::Camera, _) => {
            Some(walker.data(exchange.frame(&bytes[start..])))
        }
        (Opcode::CHANNEL_READ, Party::Host, 8) => Some(walker.extent()),
        (Opcode::CHANNEL_WRITE, _, 8..) => {
            Some(format!("{}, {}", walker.extent(), walker.data(None)))
        }
        (Opcode::CHANNEL_IOCTL, _, _) if size.is_multiple_of(4) => {
            let request = walker.named(&f::IOCTL, ioctls(channel));
            Some(format!(
                "{request}({})",
                walker.each(", ", |walker| walker.number(&f::ARGUMENT).to_string())
            ))
        }
        _ => None,
    };
    gist.unwrap_or_else(|| {
        if size == 0 { String::new() } else { Content::preview(&bytes[start..], 32).to_string() }
    })
}

/// Reads fields one after another. Its caller has checked that they fit.
struct Walker<'a> {
    tree: &'a mut Tree,
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Walker<'a> {
    fn ahead(&self, size: usize) -> &'a [u8] {
        &self.bytes[self.at..self.at + size]
    }

    fn add(&mut self, field: &'static Field, size: usize, value: impl Into<Value>) -> &mut Item {
        self.at += size;
        self.tree.add(Role::Wire, field, self.at - size..self.at, value)
    }

    fn reserved(&mut self, size: usize) {
        self.add(&f::RESERVED, size, Value::Bytes);
    }

    fn number(&mut self, field: &'static Field) -> u32 {
        let size = match field.kind {
            FieldKind::Unsigned { bits }
            | FieldKind::Hex { bits }
            | FieldKind::Named { bits, .. } => usize::from(bits / 8),
            _ => 4,
        };
        let number = self.ahead(size).iter().rfold(0, |high, low| high << 8 | u32::from(*low));
        match field.kind {
            FieldKind::Float => self.add(field, size, f32::from_bits(number)),
            _ => self.add(field, size, number),
        };
        number
    }

    fn numbers<const N: usize>(&mut self, fields: [&'static Field; N]) -> [u32; N] {
        fields.map(|field| self.number(field))
    }

    fn show_last(&mut self, text: String) {
        if let Some(item) = self.tree.items.last_mut() {
            item.shown = Some(text);
        }
    }

    /// A number whose names depend on the channel.
    fn named(&mut self, field: &'static Field, names: &'static [(u32, &str)]) -> String {
        let number = self.number(field);
        let Some(name) = name_in(names, number) else { return number.to_string() };
        self.show_last(format!("{name} ({number})"));
        name.into()
    }

    fn bits(&mut self, field: &'static Field, names: &[&str]) {
        let word = self.number(field);
        self.show_last(format!("{word:#x} ({})", set_bits(word, names)));
    }

    /// Reads to the end, and names the first few.
    fn each(&mut self, between: &str, mut read: impl FnMut(&mut Self) -> String) -> String {
        const MOST_NAMED: usize = 8;
        let mut gists = Vec::new();
        while self.at < self.bytes.len() {
            let gist = read(self);
            gists.extend(
                (gists.len() <= MOST_NAMED)
                    .then(|| if gists.len() < MOST_NAMED { gist } else { "…".into() }),
            );
        }
        gists.join(between)
    }

    fn group(
        &mut self,
        field: &'static Field,
        size: usize,
        read: impl FnOnce(&mut Self) -> String,
    ) -> String {
        self.tree.add(Role::Wire, field, self.at..self.at + size, Value::None);
        self.tree.enter();
        let gist = read(self);
        if let Some(group) = self.tree.leave() {
            group.shown = Some(gist.clone());
        }
        gist
    }

    fn capabilities(&mut self) -> String {
        let word = self.number(&f::CAPS);
        self.tree.add_flags(&[&f::CAPS_CRC, &f::CAPS_SEQ, &f::CAPS_ACK, &f::CAPS_EVENTS]);
        let most = self.number(&f::MAX_PAYLOAD);
        self.reserved(10);
        format!("[{}], payloads up to {most}", set_bits(word, &["CRC", "seq", "ACK", "events"]))
    }

    fn statistics(&mut self) -> String {
        let [sent, received, ..] = self.numbers([
            &f::STATS_SENT,
            &f::STATS_RECEIVED,
            &f::STATS_CHECKSUM_ERRORS,
            &f::STATS_SEQUENCE_ERRORS,
            &f::STATS_RETRANSMISSIONS,
            &f::STATS_TRANSPORT_ERRORS,
            &f::STATS_EVENTS,
        ]);
        self.reserved(4);
        format!("{sent} sent, {received} received")
    }

    fn versions(&mut self) -> String {
        let [protocol, _, firmware] =
            [&f::PROTOCOL_VERSION, &f::BOOTLOADER_VERSION, &f::FIRMWARE_VERSION].map(|field| {
                let version = self.ahead(3).iter().map(u8::to_string).collect::<Vec<_>>().join(".");
                self.add(field, 3, version.clone());
                version
            });
        self.reserved(7);
        format!("protocol {protocol}, firmware {firmware}")
    }

    fn information(&mut self) -> String {
        self.numbers([&f::CPU_ID, &f::DEVICE_ID, &f::DEVICE_ID, &f::DEVICE_ID]);
        let [product, vendor] = self.numbers([&f::USB_PID, &f::USB_VID]);
        self.numbers([&f::SENSOR_ID; 3]);
        self.reserved(8);
        self.bits(&f::HARDWARE, HARDWARE);
        self.reserved(4);
        self.numbers([&f::FLASH, &f::RAM, &f::FRAME_BUFFER, &f::STREAM_BUFFER]);
        self.reserved(12);
        format!("board {vendor:04x}:{product:04x}")
    }

    fn memory(&mut self) -> String {
        self.number(&f::POOL_COUNT);
        self.reserved(3);
        self.each(", ", |walker| {
            walker.group(&f::POOL, POOL, |pool| {
                pool.number(&f::POOL_TYPE);
                pool.reserved(1);
                let [_, total, used, ..] = pool.numbers([
                    &f::POOL_FLAGS,
                    &f::POOL_TOTAL,
                    &f::POOL_USED,
                    &f::POOL_FREE,
                    &f::POOL_PERSISTENT,
                    &f::POOL_PEAK,
                ]);
                format!("{used} of {total} used")
            })
        })
    }

    fn entry(&mut self) -> String {
        let name = entry_name(self.ahead(CHANNEL_ENTRY));
        self.group(&f::ENTRY, CHANNEL_ENTRY, |entry| {
            let id = entry.number(&f::ENTRY_ID);
            entry.bits(&f::ENTRY_FLAGS, CHANNEL_FLAGS);
            entry.add(&f::ENTRY_NAME, CHANNEL_ENTRY - 2, name.clone());
            format!("{id} {name}")
        })
    }

    fn extent(&mut self) -> String {
        let [offset, count] = self.numbers([&f::OFFSET, &f::COUNT]);
        format!("{count} at {offset}")
    }

    fn data(&mut self, frame: Option<Picture>) -> String {
        let start = self.at;
        let data = &self.bytes[self.at..];
        if !data.is_empty() {
            self.add(&f::DATA, data.len(), Value::Bytes);
        }
        let Some(frame) = frame else { return Content::preview(data, 40).to_string() };
        self.at = start;
        self.tree.enter();
        self.numbers([
            &f::WIDTH,
            &f::HEIGHT,
            &f::PIXEL_FORMAT,
            &f::COMPRESSED,
            &f::PIXELS_AT,
            &f::FPS,
        ]);
        debug_assert_eq!(self.at - start, FRAME_HEADER);
        self.tree.leave();
        frame.to_string()
    }
}
