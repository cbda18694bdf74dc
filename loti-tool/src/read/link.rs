//! From a frame's link layer to what it carries.

use etherparse::{EtherType, LaxIpSlice, LaxNetSlice, LaxSlicedPacket};
use loti_core::inspect::{Recognised, Recogniser, Step};
use loti_core::internal::arrival::Arrival;
use loti_core::internal::ip::Ip;
use loti_core::internal::origin::Origin;
use loti_core::internal::packet::Loss;
use loti_core::internal::unread::Unread;
use pcap_file::DataLink;

use super::decoder::{Frame, Unit};
use super::usb;

const NULL: u32 = 0;
const ETHERNET: u32 = 1;
const LOOP: u32 = 108;
const LINUX_SLL: u32 = 113;
const LINUX_SLL2: u32 = 276;
const RAW_IP: [u32; 5] = [12, 14, 101, 228, 229];
/// IPv4, then IPv6 as Linux and each of the BSDs number it.
const IP_FAMILIES: [u32; 5] = [2, 10, 24, 28, 30];

/// Hands a unit to the recogniser.
pub fn recognise(
    recogniser: &mut Recogniser,
    origin: Origin,
    unit: Unit,
    emit: &mut dyn FnMut(Step<Recognised>),
) {
    let mut arrival = match unit {
        Unit::Frame(frame) => {
            carried(&frame).map_or_else(Arrival::Unread, |it| it.unwrap_or(Arrival::Time))
        }
        Unit::Arrival(arrival) => arrival,
    };
    while let Some(joined) = recogniser.recognise(origin, arrival, emit) {
        arrival = joined.arrival();
    }
}

fn carried(frame: &Frame) -> Result<Option<Arrival>, Unread> {
    let unreadable = || Unread::headers(frame.snapped);
    if let Some(header) = usb::header_size(frame.link_type) {
        return Ok(usb::bulk_data(&frame.data, header)
            .ok_or_else(unreadable)?
            .map(Arrival::Segment));
    }
    let Some((ether_type, bytes)) = strip_link(frame.link_type, &frame.data, unreadable())? else {
        return Ok(None);
    };
    let packet = LaxSlicedPacket::from_ether_type(ether_type, bytes);
    let ip = match &packet.net {
        Some(LaxNetSlice::Ipv4(v4)) => Ip::new(&LaxIpSlice::Ipv4(v4.clone())),
        Some(LaxNetSlice::Ipv6(v6)) => Ip::new(&LaxIpSlice::Ipv6(v6.clone())),
        None if packet.stop_err.is_some() && ether_type != EtherType::ARP => {
            return Err(unreadable());
        }
        _ => return Ok(None),
    };
    if ip.number().is_ipv6_ext_header_value() && packet.stop_err.is_some() {
        return Err(unreadable());
    }
    let vlan = packet.vlan_ids().first().map(|id| id.value());
    let loss = if frame.snapped { Loss::Snapped } else { Loss::Overstated };
    Ok(Some(ip.arrival(vlan, loss, |part| frame.data.slice_ref(part))))
}

/// What follows the link header, unless that is plainly not IP.
fn strip_link(
    link_type: u32,
    data: &[u8],
    cut: Unread,
) -> Result<Option<(EtherType, &[u8])>, Unread> {
    let typed = |at: usize, size: usize| {
        let (header, rest) = data.split_at_checked(size).ok_or(cut.clone())?;
        Ok(Some((EtherType(u16::from_be_bytes([header[at], header[at + 1]])), rest)))
    };
    let by_version = |ip: &[u8]| match ip.first() {
        Some(0x60..=0x6f) => EtherType::IPV6,
        _ => EtherType::IPV4,
    };
    match link_type {
        ETHERNET => typed(12, 14),
        LINUX_SLL => typed(14, 16),
        LINUX_SLL2 => typed(0, 20),
        NULL | LOOP => {
            // The family is in the byte order of the host that captured.
            let (family, ip) = data.split_first_chunk().ok_or(cut)?;
            let family = u32::from_be_bytes(*family).min(u32::from_le_bytes(*family));
            Ok(IP_FAMILIES.contains(&family).then(|| (by_version(ip), ip)))
        }
        _ if RAW_IP.contains(&link_type) => Ok(Some((by_version(data), data))),
        _ => Err(Unread::Wrapped(unsupported(link_type))),
    }
}

fn unsupported(number: u32) -> String {
    format!(
        "link type {number} ({}) is not supported. Capture on an Ethernet or loopback \
                 interface, or with `tcpdump -i any`; or open the file in Wireshark with the plugin",
        match DataLink::from(number) {
            DataLink::Unknown(_) => "unknown".into(),
            known => format!("{known:?}"),
        },
    )
}
