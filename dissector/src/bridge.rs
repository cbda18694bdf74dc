//! The types that cross to C. The build writes `bridge.h` from this file and `exports.rs`.
//!
//! Wireshark's exceptions are longjmps, which must never cross a Rust frame. So Rust never calls
//! Wireshark: it returns flat lists, which it owns and keeps until the next call.

use std::ffi::c_char;
use std::net::{IpAddr, SocketAddr};

use loti_core::inspect::{Carrier, Flow, Hosts, Loss, Origin, Shortfall, UsbEndpoint};
use loti_core::wire::Timestamp;

pub type CText = *const c_char;

#[repr(C)]
pub enum Storage {
    Group,
    Bytes,
    Decimal,
    Hex,
    Flag,
    Signed,
    Timestamp,
    Float,
    Date,
    Duration,
    Text,
    Frame,
    RequestFrame,
    ResponseFrame,
}

#[repr(C)]
pub struct NamedValue {
    pub value: u32,
    pub name: CText,
}

#[repr(C)]
pub struct FieldRow {
    pub name: CText,
    pub label: CText,
    pub help: CText,
    pub kind: Storage,
    pub bits: u8,
    pub mask: u32,
    /// Null, or ended by a null name.
    pub names: *const NamedValue,
}

#[repr(C)]
pub struct FindingRow {
    pub name: CText,
    pub meaning: CText,
    pub is_error: bool,
    pub is_malformed: bool,
}

#[repr(C)]
pub struct ProtocolTable {
    /// The protocol's place in the list.
    pub index: usize,
    pub name: CText,
    pub short_title: CText,
    pub title: CText,
    pub fields: *const FieldRow,
    pub field_count: usize,
    pub findings: *const FindingRow,
    pub finding_count: usize,
}

pub const HEADING: u16 = 0xffff;
pub const NO_ITEM: u32 = 0xffff_ffff;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct TreeItem {
    /// `HEADING` for a line of text that is no field.
    pub field: u16,
    pub depth: u8,
    pub generated: bool,
    pub hidden: bool,
    pub start: i32,
    pub length: i32,
    /// Holds the bits of an unsigned value too.
    pub number: i64,
    pub real: f32,
    /// For a hash that is worked out, its bytes, with their count in `number`.
    pub text: CText,
    /// Null, or the whole line to show.
    pub line: CText,
}

#[repr(C)]
pub struct TreeFinding {
    pub finding: u16,
    /// The index of the item that the finding is about, or `NO_ITEM`.
    pub item: u32,
    /// The finding needs a line of its own around it, or JSON would keep only one of several findings.
    pub is_wrapped: bool,
    pub start: i32,
    pub length: i32,
    pub message: CText,
}

#[repr(C)]
pub struct Drawing {
    pub summary: CText,
    pub heading: CText,
    /// The number of the packet's query; 0 if it is part of no query.
    pub discovery: u32,
    pub items: *const TreeItem,
    pub item_count: usize,
    /// A message joined from several packets. The items from `joined_from` on count in it.
    pub joined: *const u8,
    pub joined_length: usize,
    pub joined_from: usize,
    pub findings: *const TreeFinding,
    pub finding_count: usize,
}

/// The size on the wire of a first fragment that Wireshark gives by itself.
pub const LENGTH_UNKNOWN: u32 = 0xffff_ffff;
/// The offset of a piece that began in an earlier frame.
pub const ELSEWHERE: u32 = 0xffff_ffff;

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
#[expect(dead_code, reason = "only C makes these")]
pub enum Over {
    Udp,
    Tcp,
    Usb,
    File,
}

/// One call of a dissector. Only C makes visits, and Rust changes only `frame`. That is what makes `payload` sound.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Visit {
    pub frame: u32,
    pub revisited: bool,
    /// Inside an ICMP error.
    pub quoted: bool,
    pub wants_summary: bool,
    pub wants_tree: bool,
    has_time: bool,
    seconds: i64,
    nanoseconds: i64,
    /// 4 or 16; 0 if the packet is not IP.
    address_length: u8,
    src: [u8; 16],
    dst: [u8; 16],
    src_port: u16,
    dst_port: u16,
    pub vlan: u16,
    /// How many IP headers stand before the innermost.
    pub tunnels: u8,
    bytes: *const u8,
    captured: u32,
    length: u32,
    pub over: Over,
    /// Over TCP: no more bytes can follow.
    pub at_end: bool,
    /// How many packets of this frame have been shown.
    pub shown: u32,
    usb_bus: u16,
    usb_device: u8,
    usb_endpoint: u8,
    pub from_device: bool,
}

impl Visit {
    pub fn payload(&self) -> &[u8] {
        if self.captured == 0 {
            return &[];
        }
        // SAFETY: the shim got `bytes` from `tvb_get_ptr` for `captured` bytes, and Wireshark
        // keeps them until the dissection that this packet is borrowed for has ended.
        unsafe { std::slice::from_raw_parts(self.bytes, self.captured as usize) }
    }

    /// The size on the wire, where Wireshark knows it.
    pub fn length(&self) -> Option<usize> {
        (self.length != LENGTH_UNKNOWN).then_some(self.length as usize)
    }

    pub fn shortfall(&self) -> Option<Shortfall> {
        match self.length() {
            None => Some(Shortfall { length: self.payload().len(), loss: Loss::Unjoined }),
            Some(length) => {
                (length > self.payload().len()).then_some(Shortfall { length, loss: Loss::Snapped })
            }
        }
    }

    /// The innermost addresses, if they are IP addresses.
    pub fn hosts(&self) -> Option<Hosts> {
        (self.address_length > 0).then(|| Hosts { src: self.ip(self.src), dst: self.ip(self.dst) })
    }

    fn ip(&self, address @ [a, b, c, d, ..]: [u8; 16]) -> IpAddr {
        if self.address_length == 4 { [a, b, c, d].into() } else { address.into() }
    }

    pub fn flow(&self) -> Flow {
        Flow {
            src: SocketAddr::new(self.ip(self.src), self.src_port),
            dst: SocketAddr::new(self.ip(self.dst), self.dst_port),
        }
    }

    pub fn carrier(&self) -> Carrier {
        match self.over {
            Over::File => Carrier::Bare,
            Over::Udp => Carrier::Udp(self.flow()),
            Over::Tcp => Carrier::Tcp(self.flow()),
            Over::Usb => Carrier::Usb(UsbEndpoint {
                bus: self.usb_bus,
                device: self.usb_device,
                number: self.usb_endpoint,
                from_device: self.from_device,
            }),
        }
    }

    pub fn origin(&self) -> Origin {
        let time = Timestamp(self.seconds.saturating_mul(Timestamp::SECOND)).plus(self.nanoseconds);
        Origin {
            frame: Some(self.frame.into()),
            time: self.has_time.then_some(time),
            ..Origin::default()
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ExportedFile {
    pub name: CText,
    pub kind: CText,
    pub bytes: *const u8,
    pub length: usize,
}

#[repr(C)]
pub struct Facts {
    pub kind: CText,
    pub verdict: CText,
    pub sender: CText,
    /// Short names, as the Info column has them. The receiver is named by its address until it has spoken.
    pub sender_name: CText,
    pub receiver_name: CText,
    pub source: CText,
    /// On a first pass: nothing has come from that address before.
    pub is_first_from_source: bool,
    /// The incidents that begin here, with line breaks between them.
    pub incidents: CText,
    /// Empty unless a query begins here. The cause is empty unless that query is unanswered.
    pub outcome: CText,
    pub cause: CText,
    /// The size on the wire.
    pub length: u32,
    /// The codes of the findings, with commas between them.
    pub codes: CText,
    /// Nanoseconds, or negative if there is none.
    pub response_time: i64,
    pub is_last_hop: bool,
    pub file_count: usize,
    pub files: [ExportedFile; 2],
}

/// One packet among the bytes of a visit.
#[repr(C)]
pub struct Piece {
    /// The place of the packet's protocol in the list.
    pub protocol: usize,
    pub bytes: *const u8,
    pub length: u32,
    /// The packet's offset in the visit's bytes, or `ELSEWHERE`.
    pub offset: u32,
}
