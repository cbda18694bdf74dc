//! The types that cross to C. `shim/bridge.h` declares the same.

use std::ffi::c_char;
use std::net::{IpAddr, SocketAddr};

use loti_core::analysis::{IcmpError, Origin};
use loti_core::dissect;
use loti_core::openmv::{Party, Route, UsbEndpoint};
use loti_core::recognise::Flow;
use loti_core::verify::Report;
use loti_core::wire::Timestamp;

const FIRST_FRAGMENT: &str = "only the first IP fragment is here. Either a snap length cut the \
    fragments (capture with `tcpdump -s 0`), or reassembly is off in the IP preferences";

pub type Text = *const c_char;

#[repr(C)]
pub enum Kind {
    Group,
    Bytes,
    Decimal,
    Hex,
    Flag,
    Signed,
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
    pub name: Text,
}

#[repr(C)]
pub struct FieldRow {
    pub name: Text,
    pub label: Text,
    pub help: Text,
    pub kind: Kind,
    pub bits: u8,
    pub mask: u32,
    pub names: *const NamedValue,
}

#[repr(C)]
pub struct FindingRow {
    pub name: Text,
    pub meaning: Text,
    pub is_error: bool,
    pub is_malformed: bool,
}

#[repr(C)]
pub struct ProtocolTable {
    pub name: Text,
    pub short_title: Text,
    pub title: Text,
    pub fields: *const FieldRow,
    pub field_count: usize,
    pub findings: *const FindingRow,
    pub finding_count: usize,
}

#[repr(C)]
pub struct TreeItem {
    pub field: u16,
    pub depth: u8,
    pub generated: bool,
    pub hidden: bool,
    pub start: i32,
    pub length: i32,
    pub number: i64,
    pub real: f32,
    pub text: Text,
    pub line: Text,
}

#[repr(C)]
pub struct TreeFinding {
    pub finding: u16,
    pub start: i32,
    pub length: i32,
    pub message: Text,
}

#[repr(C)]
pub struct Dissection {
    pub summary: Text,
    pub heading: Text,
    pub items: *const TreeItem,
    pub item_count: usize,
    pub joined: *const u8,
    pub joined_length: usize,
    pub joined_from: usize,
    pub findings: *const TreeFinding,
    pub finding_count: usize,
}

/// Only C makes these, which is what makes `payload` sound.
#[repr(C)]
pub struct Packet {
    pub frame: u32,
    pub revisited: bool,
    pub quoted: bool,
    pub wants_summary: bool,
    pub wants_tree: bool,
    has_time: bool,
    seconds: i64,
    nanoseconds: i64,
    address_length: u8,
    src: [u8; 16],
    dst: [u8; 16],
    src_port: u16,
    dst_port: u16,
    bytes: *const u8,
    captured: usize,
    length: usize,
    reporter: [u8; 16],
    icmp: [u8; 2],
}

impl Packet {
    pub fn payload(&self) -> &[u8] {
        if self.captured == 0 {
            return &[];
        }
        // SAFETY: the shim got `bytes` from `tvb_get_ptr` for `captured` bytes, and Wireshark
        // keeps them until the dissection that this packet is borrowed for has ended.
        unsafe { std::slice::from_raw_parts(self.bytes, self.captured) }
    }

    /// The size on the wire, where Wireshark knows it.
    pub fn length(&self) -> Option<usize> {
        (self.length != usize::MAX).then_some(self.length)
    }

    /// The report on it, if the capture lacks some of its bytes.
    pub fn incomplete(&self) -> Option<Report> {
        let reason = match self.length() {
            Some(length) if length > self.captured => dissect::snapped(self.captured, length),
            Some(_) => return None,
            None => FIRST_FRAGMENT.into(),
        };
        Some(Report::incomplete(self.captured, reason))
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

    /// The ICMP error that quotes this packet.
    pub fn icmp_error(&self) -> Option<IcmpError> {
        IcmpError::new(self.ip(self.reporter), self.icmp[0], self.icmp[1], self.flow())
    }

    pub fn origin(&self) -> Origin {
        let time = Timestamp(self.seconds.saturating_mul(Timestamp::SECOND)).plus(self.nanoseconds);
        Origin { input: 0, frame: Some(self.frame.into()), time: self.has_time.then_some(time) }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ExportedFile {
    pub name: Text,
    pub kind: Text,
    pub bytes: *const u8,
    pub length: usize,
}

#[repr(C)]
pub struct Facts {
    pub kind: Text,
    pub verdict: Text,
    pub sender: Text,
    pub codes: Text,
    pub response_time: i64,
    pub is_last_hop: bool,
    pub file_count: usize,
    pub files: [ExportedFile; 2],
}

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
#[expect(dead_code, reason = "only C makes these")]
pub enum Carrier {
    Udp,
    Tcp,
    Usb,
}

#[repr(C)]
pub struct Carriage {
    over: Carrier,
    pub at_end: bool,
    pub shown: u32,
    bus: u16,
    device: u8,
    endpoint: u8,
    from_host: bool,
}

impl Carriage {
    pub fn route(&self, packet: &Packet) -> Route {
        let sender = if self.from_host { Party::Host } else { Party::Camera };
        match self.over {
            Carrier::Udp => Route::Udp(packet.flow()),
            Carrier::Tcp => Route::Tcp(packet.flow()),
            Carrier::Usb => Route::Usb(UsbEndpoint {
                bus: self.bus,
                device: self.device,
                number: self.endpoint,
                sender,
            }),
        }
    }
}

#[repr(C)]
pub struct Piece {
    pub bytes: *const u8,
    pub length: usize,
    pub offset: usize,
}
