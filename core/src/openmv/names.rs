//! The numbers that have names.

use std::fmt;
use std::str::FromStr;

use crate::base::hex::{TextError, parse_number};

type Labelled = &'static [(u32, &'static str)];

pub(super) fn name_in(names: Labelled, number: u32) -> Option<&'static str> {
    names.iter().find(|(known, _)| *known == number).map(|(_, name)| *name)
}

/// What a packet asks for. A reply repeats it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Opcode(pub u8);

macro_rules! opcodes {
    ($($name:ident $number:literal,)*) => {
        impl Opcode {
            $(#[doc = concat!("The command `", stringify!($name), "`.")] pub const $name: Self = Self($number);)*
            pub(crate) const NAMES: Labelled = &[$(($number, stringify!($name))),*];
        }
    };
}

opcodes! {
    PROTO_SYNC 0x00, PROTO_GET_CAPS 0x01, PROTO_SET_CAPS 0x02, PROTO_STATS 0x03, PROTO_VERSION 0x04,
    SYS_RESET 0x10, SYS_BOOT 0x11, SYS_INFO 0x12, SYS_EVENT 0x13, SYS_MEMORY 0x14,
    CHANNEL_LIST 0x20, CHANNEL_POLL 0x21, CHANNEL_LOCK 0x22, CHANNEL_UNLOCK 0x23,
    CHANNEL_SHAPE 0x24, CHANNEL_SIZE 0x25, CHANNEL_READ 0x26, CHANNEL_WRITE 0x27,
    CHANNEL_IOCTL 0x28, CHANNEL_EVENT 0x29,
}

impl Opcode {
    /// Whether the camera answers with data, and not with an ACK.
    pub(super) fn draws_data(self) -> bool {
        self.reply_may_be_fragmented()
            || matches!(
                self,
                Self::PROTO_GET_CAPS
                    | Self::PROTO_STATS
                    | Self::PROTO_VERSION
                    | Self::CHANNEL_POLL
                    | Self::CHANNEL_SHAPE
                    | Self::CHANNEL_SIZE
            )
    }

    /// Whether this is a protocol or system command, which belongs on channel 0.
    pub(super) fn is_control(self) -> bool {
        self.0 <= Self::SYS_MEMORY.0
    }

    pub(super) fn is_event(self) -> bool {
        matches!(self, Self::SYS_EVENT | Self::CHANNEL_EVENT)
    }

    /// Whether the reply can outgrow the smallest payload that a host may set, 50 bytes.
    pub(super) fn reply_may_be_fragmented(self) -> bool {
        matches!(self, Self::SYS_INFO | Self::SYS_MEMORY | Self::CHANNEL_LIST | Self::CHANNEL_READ)
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match name_in(Self::NAMES, self.0.into()) {
            Some(name) => f.write_str(name),
            None => write!(f, "opcode {:#04x}", self.0),
        }
    }
}

/// The flags byte of a header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags(pub u8);

impl Flags {
    /// The packet was received.
    pub const ACK: Self = Self(0x01);
    /// The packet was refused.
    pub const NAK: Self = Self(0x02);
    /// This packet has been sent before.
    pub const RTX: Self = Self(0x04);
    /// The receiver must acknowledge this packet.
    pub const ACK_REQ: Self = Self(0x08);
    /// More of the message follows.
    pub const FRAGMENT: Self = Self(0x10);
    /// The camera sends this unasked.
    pub const EVENT: Self = Self(0x20);
    pub(super) const RESERVED: Self = Self(0xc0);
    pub(crate) const NAMES: Labelled = &[
        (0x01, "ACK"),
        (0x02, "NAK"),
        (0x04, "RTX"),
        (0x08, "ACK_REQ"),
        (0x10, "FRAGMENT"),
        (0x20, "EVENT"),
    ];

    /// Whether this flag is set.
    pub fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    /// Whether the packet is an ACK or a NAK.
    pub(super) fn is_receipt(self) -> bool {
        self.has(Self::ACK) || self.has(Self::NAK)
    }
}

pub(super) const STATUSES: Labelled = &[
    (0, "SUCCESS"),
    (1, "FAILED"),
    (2, "INVALID"),
    (3, "TIMEOUT"),
    (4, "BUSY"),
    (5, "CHECKSUM"),
    (6, "SEQUENCE"),
    (7, "OVERFLOW"),
    (8, "FRAGMENT"),
    (9, "UNKNOWN"),
];
/// 4 is the profiler's only in some builds, so its name must come from a channel list.
pub(super) const CHANNELS: Labelled = &[(1, "stdin"), (2, "stdout"), (3, "stream")];
pub(super) const SYSTEM_EVENTS: Labelled =
    &[(0, "channel registered"), (1, "channel unregistered"), (2, "soft reboot")];
pub(super) const SCRIPT_EVENTS: Labelled = &[(0, "script stopped"), (1, "script started")];
pub(super) const POOLS: Labelled = &[(0, "GC"), (1, "UMA")];

pub(super) fn ioctls(channel: &str) -> Labelled {
    match channel {
        "stdin" => &[(1, "STOP"), (2, "EXEC"), (3, "RESET")],
        "stream" => &[(0, "CTRL"), (1, "RAW_CTRL"), (2, "RAW_CFG"), (3, "SOURCE")],
        "profile" => &[(0, "MODE"), (1, "SET_EVENT"), (2, "RESET"), (3, "STATS")],
        _ => &[],
    }
}

/// One of `names` in any case, or a number.
fn name_or_number(text: &str, names: Labelled) -> Result<u8, TextError> {
    let word = text.trim().replace('-', "_");
    let named = names.iter().find(|(_, name)| name.eq_ignore_ascii_case(&word));
    named.map(|(number, _)| *number as u8).or(parse_number(text).ok()).ok_or_else(|| {
        let names: Vec<_> = names.iter().map(|(_, name)| *name).collect();
        TextError(format!("expected a number up to 255, or one of {}", names.join(", ")))
    })
}

impl FromStr for Opcode {
    type Err = TextError;

    fn from_str(text: &str) -> Result<Self, TextError> {
        name_or_number(text, Self::NAMES).map(Self)
    }
}

impl FromStr for Flags {
    type Err = TextError;

    fn from_str(text: &str) -> Result<Self, TextError> {
        text.split([',', '|'])
            .try_fold(0, |all, flag| Ok(all | name_or_number(flag, Self::NAMES)?))
            .map(Self)
    }
}
