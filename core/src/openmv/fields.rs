//! OpenMV's field table.

use super::names::*;
use crate::fields::FieldKind::*;
use crate::fields::{Protocol, fields};
use crate::finding::Code;

pub const PROTOCOL: Protocol = Protocol {
    name: "openmv",
    short_title: "OpenMV",
    title: "OpenMV Camera Protocol",
    fields: FIELDS,
    findings: &[
        Code::Junk,
        Code::HeaderCrc,
        Code::PayloadCrc,
        Code::Sequence,
        Code::LostFragment,
        Code::Truncated,
        Code::TrailingBytes,
        Code::Incomplete,
    ],
};

fields! {
    SYNC "openmv.sync" "Sync word" Bytes, "Always aa d5";
    SEQ "openmv.seq" "Sequence number" Unsigned { bits: 8 }, "One counter for both directions";
    CHANNEL "openmv.channel" "Channel" Unsigned { bits: 8 }, "0 is for control";
    FLAGS "openmv.flags" "Flags" Hex { bits: 8 }, "The flags as one number";
    IS_ACK "openmv.flags.ack" "ACK" Flag { bits: 8, mask: 0x01 }, "An acknowledgement";
    IS_NAK "openmv.flags.nak" "NAK" Flag { bits: 8, mask: 0x02 }, "A refusal, with a status";
    IS_RTX "openmv.flags.rtx" "RTX" Flag { bits: 8, mask: 0x04 }, "A retransmission";
    IS_ACK_REQ "openmv.flags.ack_req" "ACK_REQ" Flag { bits: 8, mask: 0x08 }, "The sender waits for an ACK";
    IS_FRAGMENT "openmv.flags.fragment" "FRAGMENT" Flag { bits: 8, mask: 0x10 }, "More fragments follow";
    IS_EVENT "openmv.flags.event" "EVENT" Flag { bits: 8, mask: 0x20 }, "The camera speaks unasked";
    OPCODE "openmv.opcode" "Opcode" Named { bits: 8, names: Opcode::NAMES }, "What is asked for; a reply repeats it";
    LENGTH "openmv.length" "Length" Unsigned { bits: 16 }, "Of the payload";
    HEADER_CRC "openmv.header_crc" "Header CRC" Hex { bits: 16 }, "0 when CRCs are off";
    PAYLOAD "openmv.payload" "Payload" Content, "Absent when the length is 0";
    PAYLOAD_CRC "openmv.payload_crc" "Payload CRC" Hex { bits: 32 }, "Arbitrary when CRCs are off";
    SKIPPED "openmv.skipped" "Skipped" Content, "Bytes that belong to no whole packet";
    VERDICT "openmv.verdict" "Verdict" Text, "valid, unverified (CRCs are off), invalid, malformed or incomplete";
    SENDER "openmv.sender" "Sender" Text, "host or camera, as far as it can be worked out";
    CHANNEL_NAME "openmv.channel_name" "Channel name" Text, "From the last channel list, or the built-in name";
    MESSAGE "openmv.message" "Joined message" Content, "The payloads of all fragments, beside the last";
    FRAGMENTS "openmv.message.fragments" "Fragments" Unsigned { bits: 32 }, "How many were joined";
    RESERVED "openmv.reserved" "Reserved" Bytes, "Unused bytes of a fixed payload";
    STATUS "openmv.status" "Status" Named { bits: 16, names: STATUSES }, "Why a NAK was sent";
    EVENT "openmv.event" "Event" Unsigned { bits: 16 }, "An event's code";
    OFFSET "openmv.offset" "Offset" Unsigned { bits: 32 }, "Where a read or a write starts";
    COUNT "openmv.count" "Count" Unsigned { bits: 32 }, "How many bytes to read or write";
    DATA "openmv.data" "Data" Content, "What was read from a channel or written to it";
    IOCTL "openmv.ioctl" "Request" Unsigned { bits: 32 }, "What an IOCTL asks for";
    ARGUMENT "openmv.ioctl.argument" "Argument" Unsigned { bits: 32 }, "One argument of an IOCTL";
    READY "openmv.ready" "Ready channels" Hex { bits: 32 }, "Bit n says that channel n is ready";
    SHAPE "openmv.shape" "Dimension" Unsigned { bits: 32 }, "One dimension of a channel's data";
    SIZE "openmv.size" "Bytes waiting" Unsigned { bits: 32 }, "How much a channel has to read";
    CAPS "openmv.caps" "Capabilities" Hex { bits: 32 }, "What is switched on";
    CAPS_CRC "openmv.caps.crc" "CRCs" Flag { bits: 32, mask: 0x1 }, "A capability";
    CAPS_SEQ "openmv.caps.seq" "Sequence check" Flag { bits: 32, mask: 0x2 }, "A capability";
    CAPS_ACK "openmv.caps.ack" "ACKs" Flag { bits: 32, mask: 0x4 }, "A capability";
    CAPS_EVENTS "openmv.caps.events" "Events" Flag { bits: 32, mask: 0x8 }, "A capability";
    MAX_PAYLOAD "openmv.caps.max_payload" "Largest payload" Unsigned { bits: 16 }, "In bytes";
    STATS_SENT "openmv.stats.sent" "Sent" Unsigned { bits: 32 }, "A counter of the camera";
    STATS_RECEIVED "openmv.stats.received" "Received" Unsigned { bits: 32 }, "A counter of the camera";
    STATS_CHECKSUM_ERRORS "openmv.stats.checksum_errors" "Checksum errors" Unsigned { bits: 32 }, "A counter of the camera";
    STATS_SEQUENCE_ERRORS "openmv.stats.sequence_errors" "Sequence errors" Unsigned { bits: 32 }, "A counter of the camera";
    STATS_RETRANSMISSIONS "openmv.stats.retransmissions" "Retransmissions" Unsigned { bits: 32 }, "A counter of the camera";
    STATS_TRANSPORT_ERRORS "openmv.stats.transport_errors" "Transport errors" Unsigned { bits: 32 }, "A counter of the camera";
    STATS_EVENTS "openmv.stats.events" "Events sent" Unsigned { bits: 32 }, "A counter of the camera";
    PROTOCOL_VERSION "openmv.version.protocol" "Protocol" Text, "Major, minor and patch";
    BOOTLOADER_VERSION "openmv.version.bootloader" "Bootloader" Text, "Major, minor and patch";
    FIRMWARE_VERSION "openmv.version.firmware" "Firmware" Text, "Major, minor and patch";
    CPU_ID "openmv.info.cpu_id" "CPU id" Hex { bits: 32 }, "The processor";
    DEVICE_ID "openmv.info.device_id" "Device id" Hex { bits: 32 }, "One of three words";
    USB_PID "openmv.info.usb_pid" "USB product" Hex { bits: 16 }, "The product id";
    USB_VID "openmv.info.usb_vid" "USB vendor" Hex { bits: 16 }, "The vendor id";
    SENSOR_ID "openmv.info.sensor_id" "Sensor id" Hex { bits: 32 }, "One of three sensors";
    HARDWARE "openmv.info.hardware" "Hardware" Hex { bits: 32 }, "What the board has; the line names it";
    FLASH "openmv.info.flash" "Flash KiB" Unsigned { bits: 32 }, "A size in KiB";
    RAM "openmv.info.ram" "RAM KiB" Unsigned { bits: 32 }, "A size in KiB";
    FRAME_BUFFER "openmv.info.frame_buffer" "Frame buffer KiB" Unsigned { bits: 32 }, "A size in KiB";
    STREAM_BUFFER "openmv.info.stream_buffer" "Stream buffer KiB" Unsigned { bits: 32 }, "A size in KiB";
    POOL_COUNT "openmv.memory.pools" "Pools" Unsigned { bits: 8 }, "How many memory pools follow";
    POOL "openmv.memory.pool" "Pool" Group, "One memory pool";
    POOL_TYPE "openmv.memory.type" "Type" Named { bits: 8, names: POOLS }, "0 GC, 1 UMA";
    POOL_FLAGS "openmv.memory.flags" "Flags" Hex { bits: 16 }, "The pool's flags";
    POOL_TOTAL "openmv.memory.total" "Total" Unsigned { bits: 32 }, "In bytes";
    POOL_USED "openmv.memory.used" "Used" Unsigned { bits: 32 }, "In bytes";
    POOL_FREE "openmv.memory.free" "Free" Unsigned { bits: 32 }, "In bytes";
    POOL_PERSISTENT "openmv.memory.persistent" "Persistent" Unsigned { bits: 32 }, "In bytes";
    POOL_PEAK "openmv.memory.peak" "Peak" Unsigned { bits: 32 }, "In bytes";
    ENTRY "openmv.entry" "Channel entry" Group, "One channel of a list";
    ENTRY_ID "openmv.entry.id" "Id" Unsigned { bits: 8 }, "The channel's number";
    ENTRY_FLAGS "openmv.entry.flags" "Flags" Hex { bits: 8 }, "What the channel can do; the line names it";
    ENTRY_NAME "openmv.entry.name" "Name" Text, "The channel's name";
    WIDTH "openmv.frame.width" "Width" Unsigned { bits: 32 }, "Of a camera frame, in pixels";
    HEIGHT "openmv.frame.height" "Height" Unsigned { bits: 32 }, "Of a camera frame, in pixels";
    PIXEL_FORMAT "openmv.frame.format" "Pixel format" Named { bits: 32, names: PIXEL_FORMATS }, "How pixels are stored";
    COMPRESSED "openmv.frame.size" "Compressed size" Unsigned { bits: 32 }, "Of a JPEG frame";
    PIXELS_AT "openmv.frame.offset" "Pixels at" Unsigned { bits: 32 }, "Where the pixels start";
    FPS "openmv.frame.fps" "Frames a second" Float, "The camera's rate";
}
