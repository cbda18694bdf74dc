//! The data of bulk transfers, as Linux's usbmon and Windows' USBPcap record them.

use bytes::Bytes;

use super::link::le16;
use crate::base::arrival::Segment;
use crate::base::flow::{Carrier, UsbEndpoint};

const BULK: u8 = 3;
const TO_HOST: u8 = 0x80;

/// A submission or a completion.
pub struct Transfer<'a> {
    kind: u8,
    is_completion: bool,
    bus: u16,
    device: u8,
    endpoint: u8,
    length: u32,
    data: &'a [u8],
}

/// Gives `None` if the header is cut short.
type Read = fn(&[u8]) -> Option<Transfer>;

pub fn reader(link_type: u32) -> Option<Read> {
    match link_type {
        189 => Some(|record| usbmon(record, 48)),
        220 => Some(|record| usbmon(record, 64)),
        249 => Some(usbpcap),
        _ => None,
    }
}

fn usbmon(record: &[u8], header_size: usize) -> Option<Transfer<'_>> {
    let (header, data) = record.split_at_checked(header_size)?;
    let [event, kind, endpoint, device, bus @ ..] = *header[8..].first_chunk::<6>()?;
    // Numbers are in the byte order of the host that captured, and no bus has a number above 255.
    let length = *header[32..].first_chunk()?;
    let (bus, length) = match bus[1] == 0 {
        true => (u16::from_le_bytes(bus), u32::from_le_bytes(length)),
        false => (u16::from_be_bytes(bus), u32::from_be_bytes(length)),
    };
    let length = if event == b'E' { 0 } else { length };
    Some(Transfer { kind, is_completion: event == b'C', bus, device, endpoint, length, data })
}

fn usbpcap(record: &[u8]) -> Option<Transfer<'_>> {
    let (header, data) = record.split_at_checked(le16(record, 0)?.into())?;
    let [info, _, _, device, _, endpoint, kind, length @ ..] =
        *header.get(16..)?.first_chunk::<11>()?;
    let length = u32::from_le_bytes(length);
    let bus = le16(header, 17)?;
    Some(Transfer { kind, is_completion: info & 1 == 1, bus, device, endpoint, length, data })
}

impl Transfer<'_> {
    /// The host's data is in a transfer's submission, and the device's in its completion.
    pub fn bulk_data(self, record: &Bytes) -> Option<Segment> {
        let Self { bus, device, endpoint, length, data, .. } = self;
        let from_device = endpoint & TO_HOST != 0;
        let endpoint = UsbEndpoint { bus, device, number: endpoint & !TO_HOST, from_device };
        (self.kind == BULK && self.is_completion == from_device && length > 0).then(|| Segment {
            carrier: Carrier::Usb(endpoint),
            bytes: record.slice_ref(data),
            missing: (length as usize).saturating_sub(data.len()),
            tcp: None,
        })
    }
}
