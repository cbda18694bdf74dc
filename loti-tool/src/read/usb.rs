//! The data of bulk transfers, as Linux's usbmon records them.

use bytes::Bytes;
use loti_core::internal::arrival::Segment;
use loti_core::internal::flow::{Carrier, UsbEndpoint};

const BULK: u8 = 3;
const TO_HOST: u8 = 0x80;

pub fn header_size(link_type: u32) -> Option<usize> {
    match link_type {
        189 => Some(48),
        220 => Some(64),
        _ => None,
    }
}

/// `None` if the header is cut short, and `Some(None)` for a record with no bulk data.
pub fn bulk_data(record: &Bytes, header_size: usize) -> Option<Option<Segment>> {
    let (header, data) = record.split_at_checked(header_size)?;
    let [event, transfer, endpoint, device, bus @ ..] = *header[8..].first_chunk::<6>()?;
    // Numbers are in the byte order of the host that captured, and no bus has a number above 255.
    let is_little_endian = bus[1] == 0;
    let length = *header[32..].first_chunk()?;
    let (bus, length) = match is_little_endian {
        true => (u16::from_le_bytes(bus), u32::from_le_bytes(length)),
        false => (u16::from_be_bytes(bus), u32::from_be_bytes(length)),
    };
    // The host's data is in a transfer's submission, and the device's in its completion.
    let from_device = endpoint & TO_HOST != 0;
    let event_with_data = if from_device { b'C' } else { b'S' };
    Some((transfer == BULK && event == event_with_data && length > 0).then(|| Segment {
        carrier: Carrier::Usb(UsbEndpoint {
            bus,
            device,
            number: endpoint & !TO_HOST,
            from_device,
        }),
        bytes: record.slice_ref(data),
        missing: (length as usize).saturating_sub(data.len()),
        tcp: None,
    }))
}
