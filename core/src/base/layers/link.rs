//! The headers that stand before IP.

use etherparse::{EtherType, Ethernet2HeaderSlice, LaxMacsecSlice, SingleVlanHeaderSlice};

use crate::base::flow::Hosts;
use crate::base::unread::Wrapper;

pub const NULL: u32 = 0;
pub const ETHERNET: u32 = 1;
const PPP: [u32; 2] = [9, 50];
pub const RAW_IP: [u32; 5] = [101, 12, 14, 228, 229];
const WIFI: u32 = 105;
pub const LOOP: u32 = 108;
pub const LINUX_SLL: u32 = 113;
const PFLOG: u32 = 117;
const RADIOTAP: u32 = 127;
const NFLOG: u32 = 239;
const PKTAP: u32 = 258;
pub const LINUX_SLL2: u32 = 276;

/// IPv4, then IPv6 as Linux and each of the BSDs number it.
const IP_FAMILIES: [u32; 5] = [2, 10, 24, 28, 30];
pub const ARP: u16 = 0x0806;
/// How a request for the Ethernet address of an IPv4 host starts.
pub const ARP_REQUEST: [u8; 8] = [0, 1, 8, 0, 6, 4, 0, 1];
const SNAP: [u8; 3] = [0xaa, 0xaa, 3];

/// What some bytes start with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    /// The header of this link type.
    Link(u32),
    Ethernet,
    Vlan,
    Macsec,
    VnTag,
    Mpls,
    Pppoe,
    Ppp,
    Wifi,
    Llc,
    /// With the size of the header: type I has none.
    Erspan(usize),
    ErspanThree,
    Ip,
    Unknown(Wrapper),
}

/// A layer, and the bytes from its header on.
pub type Start<'a> = (Layer, &'a [u8]);

pub fn be16(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

pub fn le16(bytes: &[u8], at: usize) -> Option<u16> {
    be16(bytes, at).map(u16::swap_bytes)
}

impl Layer {
    pub fn of_ether_type(number: u16) -> Self {
        match EtherType(number) {
            EtherType::IPV4 | EtherType::IPV6 => Self::Ip,
            EtherType::VLAN_TAGGED_FRAME
            | EtherType::PROVIDER_BRIDGING
            | EtherType::VLAN_DOUBLE_TAGGED_FRAME => Self::Vlan,
            EtherType::MACSEC => Self::Macsec,
            // So small a number is a length.
            EtherType(..=1500) => Self::Llc,
            EtherType(0x22eb) => Self::ErspanThree,
            EtherType(0x6558) => Self::Ethernet,
            EtherType(0x880b) => Self::Ppp,
            EtherType(0x8847 | 0x8848) => Self::Mpls,
            EtherType(0x8864) => Self::Pppoe,
            EtherType(0x88be) => Self::Erspan(8),
            EtherType(0x8926) => Self::VnTag,
            _ => Self::Unknown(Wrapper::EtherType(number)),
        }
    }

    /// What follows the header. `None` if that is cut short or damaged.
    #[inline(always)]
    pub fn peel(self, bytes: &[u8]) -> Option<Start<'_>> {
        let unknown = |name| Some((Self::Unknown(Wrapper::Named(name)), bytes));
        match self {
            Self::Link(link_type) => link(link_type, bytes),
            Self::Ethernet => {
                let header = Ethernet2HeaderSlice::from_slice(bytes).ok()?;
                Some((Self::of_ether_type(header.ether_type().0), &bytes[header.slice().len()..]))
            }
            Self::Vlan | Self::VnTag => {
                let tag = if self == Self::Vlan { 2 } else { 4 };
                typed(bytes, tag, tag + 2)
            }
            Self::Macsec => match LaxMacsecSlice::from_slice(bytes).ok()?.ether_payload() {
                Some(open) => Some((Self::of_ether_type(open.ether_type.0), open.payload)),
                None => unknown("MACsec"),
            },
            Self::Mpls => mpls(bytes),
            Self::Pppoe => Some((Self::Ppp, bytes.get(6..)?)),
            Self::Ppp => match bytes.strip_prefix(&[0xff, 3]).unwrap_or(bytes) {
                // The protocol's leading zero may be left out.
                [0, 0x21 | 0x57, rest @ ..] | [0x21 | 0x57, rest @ ..] => Some((Self::Ip, rest)),
                [2, 0x81 | 0x83, rest @ ..] => Some((Self::Mpls, rest)),
                _ => unknown("PPP"),
            },
            Self::Wifi => wifi(bytes),
            Self::Llc => match bytes.strip_prefix(&SNAP) {
                Some(rest @ [0, 0, 0 | 0xf8, ..]) => typed(rest, 3, 5),
                _ => unknown("LLC"),
            },
            Self::Erspan(size) => Some((Self::Ethernet, bytes.get(size..)?)),
            Self::ErspanThree => {
                let flags = be16(bytes, 10)?;
                let layer = if flags >> 10 & 0x1f == 2 { Self::Ip } else { Self::Ethernet };
                Some((layer, bytes.get(if flags & 1 == 0 { 12 } else { 20 }..)?))
            }
            Self::Ip | Self::Unknown(_) => None,
        }
    }
}

/// The sender of an ARP request, and the address that it asks for. Only padding may follow it.
pub fn arp_request(bytes: &[u8]) -> Option<Hosts> {
    const LONGEST_PADDED: usize = 64;
    let addresses = bytes.strip_prefix(&ARP_REQUEST).filter(|_| bytes.len() <= LONGEST_PADDED)?;
    let ip = |at: usize| Some((*addresses.get(at..)?.first_chunk::<4>()?).into());
    Some(Hosts { src: ip(6)?, dst: ip(16)? })
}

pub fn vlan_id(tag: &[u8]) -> Option<u16> {
    Some(SingleVlanHeaderSlice::from_slice(tag).ok()?.vlan_identifier().value())
}

/// Skips a header of `size` bytes, which has an EtherType at the offset `at`.
fn typed(bytes: &[u8], at: usize, size: usize) -> Option<Start<'_>> {
    Some((Layer::of_ether_type(be16(bytes, at)?), bytes.get(size..)?))
}

fn link(link_type: u32, bytes: &[u8]) -> Option<Start<'_>> {
    let of_family = |family: u32| match IP_FAMILIES.contains(&family) {
        true => Layer::Ip,
        false => Layer::Unknown(Wrapper::Named("an address family other than IP's")),
    };
    let le32 = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
    Some(match link_type {
        ETHERNET => (Layer::Ethernet, bytes),
        LINUX_SLL => typed(bytes, 14, 16)?,
        LINUX_SLL2 => typed(bytes, 0, 20)?,
        // The family is in the byte order of the host that captured.
        NULL | LOOP => (of_family(le32(0)?.min(le32(0)?.swap_bytes())), &bytes[4..]),
        WIFI => (Layer::Wifi, bytes),
        RADIOTAP => (Layer::Wifi, bytes.get(le16(bytes, 2).filter(|size| *size >= 8)?.into()..)?),
        PFLOG => {
            let &[size, family] = bytes.first_chunk()?;
            (of_family(family.into()), bytes.get(usize::from(size).next_multiple_of(4)..)?)
        }
        NFLOG => match nflog_payload(bytes.get(4..)?)? {
            [] => (Layer::Unknown(Wrapper::Named("NFLOG")), bytes),
            payload => (of_family(bytes[0].into()), payload),
        },
        PKTAP => {
            let size = le32(0).filter(|size| *size >= 12)?;
            (Layer::Link(le32(8)?), bytes.get(size as usize..)?)
        }
        _ if PPP.contains(&link_type) => (Layer::Ppp, bytes),
        _ if RAW_IP.contains(&link_type) => (Layer::Ip, bytes),
        _ => (Layer::Unknown(Wrapper::LinkType(link_type)), bytes),
    })
}

/// Empty if the packet was logged without its bytes.
fn nflog_payload(mut attributes: &[u8]) -> Option<&[u8]> {
    const PAYLOAD: u16 = 9;
    while !attributes.is_empty() {
        // Numbers are in the byte order of the host that captured, and no type is above 255.
        let read = if be16(attributes, 2)? & 0xff == 0 { le16 } else { be16 };
        let size = usize::from(read(attributes, 0).filter(|size| *size >= 4)?);
        if read(attributes, 2)? == PAYLOAD {
            return Some(&attributes[4..size.min(attributes.len())]);
        }
        attributes = attributes.get(size.next_multiple_of(4)..)?;
    }
    Some(attributes)
}

/// Nothing says what follows the last label, so its first four bits must tell.
fn mpls(bytes: &[u8]) -> Option<Start<'_>> {
    let last = bytes.as_chunks::<4>().0.iter().position(|label| label[2] & 1 == 1)?;
    let rest = &bytes[4 * (last + 1)..];
    Some(match rest.first()? >> 4 {
        4 | 6 => (Layer::Ip, rest),
        0 => (Layer::Ethernet, rest.get(4..)?),
        _ => (Layer::Ethernet, rest),
    })
}

pub fn is_wifi_data(bytes: &[u8]) -> bool {
    wifi(bytes).is_some_and(|(layer, _)| layer == Layer::Llc)
}

fn wifi(bytes: &[u8]) -> Option<Start<'_>> {
    let &[kind, flags] = bytes.first_chunk()?;
    let has_qos = kind & 0x80 != 0;
    let parts = [(true, 24), (flags & 3 == 3, 6), (has_qos, 2), (has_qos && flags & 0x80 != 0, 4)];
    let size: usize = parts.iter().filter(|(is_there, _)| *is_there).map(|(_, size)| size).sum();
    if kind & 0x4f == 0x08 {
        bytes.get(size)?;
        // Some cards pad the header.
        for rest in [size, size.next_multiple_of(4)].iter().filter_map(|at| bytes.get(*at..)) {
            if rest.starts_with(&SNAP) {
                return Some((Layer::Llc, rest));
            }
        }
    }
    Some((Layer::Unknown(Wrapper::Named("802.11 frames other than plain data")), bytes))
}
