//! Builds anonymous frames. No header is edited: each is written anew from the few fields that are
//! known to be harmless, so no option, tunnel or trailer can carry anything over.

use std::net::IpAddr;

use super::anonymiser::Anonymiser;
use crate::base::arrival::{Arrival, Fragment, Frame};
use crate::base::flow::{Flow, Hosts, IcmpError, IcmpForm};
use crate::base::layers::build::{self, IpNumber};
use crate::base::layers::link::{self, Layer};
use crate::base::layers::tunnelled;
use crate::base::limits::Limit;
use crate::base::packet::{Loss, Packet};
use crate::loti::recognise::has_loti_shape;

const UDP_HEADER: usize = 8;
/// Ethernet pads a frame to this size.
const LEAST_FRAME: usize = 60;
const VLAN_TAG: [u8; 2] = [0x81, 0x00];
const PROVIDER_TAG: [u8; 2] = [0x88, 0xa8];
const NEIGHBOR_SOLICITATION: u8 = 135;

/// What the fragment in a frame is part of.
#[derive(Clone, Copy)]
pub enum Joined<'a> {
    /// This datagram, as far as it came. The flag is set for the frame that the datagram is shown at.
    Datagram(&'a Rewritten, bool),
    /// A datagram whose first fragment is missing.
    Headless,
}

/// An anonymous datagram, with its UDP header.
pub struct Rewritten {
    hosts: Hosts,
    bytes: Vec<u8>,
    /// How many more bytes its IP packet had on the wire.
    missing: usize,
    tunnels: u8,
}

impl Rewritten {
    /// In bytes.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.bytes.len()
    }

    fn in_one_packet(&self) -> Option<Body> {
        let header =
            build::ip_header(self.hosts, IpNumber::UDP, self.bytes.len() + self.missing, 0, None)?;
        Some(Body::ip(self.hosts, [&header[..], &self.bytes].concat(), self.missing))
    }
}

/// What follows a link layer's header.
struct Body {
    hosts: Hosts,
    ether_type: [u8; 2],
    bytes: Vec<u8>,
    /// How many more bytes the snap length cut.
    missing: usize,
}

impl Body {
    fn ip(hosts: Hosts, bytes: Vec<u8>, missing: usize) -> Self {
        Self { hosts, ether_type: build::ether_type(hosts.src), bytes, missing }
    }
}

impl Anonymiser {
    /// The frame's anonymous copy, and its size on the wire. `None` if nothing of it can be kept.
    /// Any datagram in the frame is taken for LOTI.
    pub fn frame(
        &mut self,
        old: &Frame,
        joined: Option<Joined>,
    ) -> Result<Option<(Frame, usize)>, Limit> {
        let mut arrival = old.arrival();
        while let Arrival::Datagram(packet) = &arrival
            && let Some(inner) = tunnelled(packet)
                .filter(|_| !has_loti_shape(&packet.payload, Some(packet.length())))
        {
            arrival = inner;
        }
        let body = match (arrival, joined) {
            (Arrival::Datagram(packet), _) => {
                self.datagram(&packet)?.and_then(|it| it.in_one_packet())
            }
            (Arrival::Icmp(error, quoted), _) => self.icmp(error, &quoted)?,
            (Arrival::Lookup(hosts), _) => lookup(self.hosts(hosts)?),
            (Arrival::Fragment(fragment), Some(Joined::Headless)) => {
                self.fragment(&fragment, &[])?
            }
            (Arrival::Fragment(fragment), Some(Joined::Datagram(datagram, is_shown_here))) => {
                match fragment.tunnels == datagram.tunnels
                    && fragment.key.protocol == IpNumber::UDP.0
                {
                    true => self.fragment(&fragment, &datagram.bytes)?,
                    // A tunnel's packet was in fragments, and the datagram inside comes out whole.
                    false if is_shown_here => datagram.in_one_packet(),
                    false => None,
                }
            }
            _ => None,
        };
        Ok(body.map(|body| framed(old, body)))
    }

    fn hosts(&mut self, old: Hosts) -> Result<Hosts, Limit> {
        Ok(Hosts { src: self.aliases.host(old.src)?, dst: self.aliases.host(old.dst)? })
    }

    fn flow(&mut self, old: Flow) -> Result<Flow, Limit> {
        Ok(self.hosts(old.hosts())?.flow(old.src.port(), old.dst.port()))
    }

    /// The datagram's anonymous copy. `None` if UDP cannot carry it.
    pub fn datagram(&mut self, packet: &Packet) -> Result<Option<Rewritten>, Limit> {
        let Some(flow) = packet.flow() else { return Ok(None) };
        let is_overstated = packet.shortfall.is_some_and(|it| it.loss == Loss::Overstated);
        let missing = if is_overstated { 0 } else { packet.length() - packet.payload.len() };
        let flow = self.flow(flow)?;
        let bytes = build::datagram(flow, packet.length(), &self.payload(packet));
        Ok(bytes.map(|bytes| Rewritten {
            hosts: flow.hosts(),
            bytes,
            missing,
            tunnels: packet.tunnels,
        }))
    }

    /// What `datagram` lacks of the fragment is blank.
    fn fragment(&mut self, old: &Fragment, datagram: &[u8]) -> Result<Option<Body>, Limit> {
        let (hosts, place) = (self.hosts(old.key.hosts)?, Some((old.offset, old.more)));
        let Some(mut bytes) = build::ip_header(hosts, IpNumber::UDP, old.length, old.key.id, place)
        else {
            return Ok(None);
        };
        let size = bytes.len() + old.bytes.len();
        bytes.extend(datagram.iter().skip(old.offset).take(old.bytes.len()));
        bytes.resize(size, 0);
        Ok(Some(Body::ip(hosts, bytes, old.length - old.bytes.len())))
    }

    fn icmp(&mut self, error: IcmpError, quoted: &[u8]) -> Result<Option<Body>, Limit> {
        let IcmpForm { kind, code, mtu, length, quotes_fragment } = error.form;
        let about = self.flow(error.about)?;
        let hosts = Hosts { src: self.aliases.host(error.reporter)?, dst: about.src.ip() };
        let (length, place) = (usize::from(length), quotes_fragment.then_some((0, true)));
        let ([high, low], quoted) = (mtu.to_be_bytes(), self.packet(quoted));
        let packet = || {
            let ip = build::ip_header(about.hosts(), IpNumber::UDP, UDP_HEADER + length, 0, place)?;
            let datagram = build::datagram(about, length, &quoted)?;
            build::icmp_packet(
                hosts,
                [vec![kind, code, 0, 0, 0, 0, high, low], ip, datagram].concat(),
            )
        };
        Ok(packet().map(|bytes| Body::ip(hosts, bytes, 0)))
    }
}

fn lookup(hosts: Hosts) -> Option<Body> {
    match (hosts.src, hosts.dst) {
        (IpAddr::V4(src), IpAddr::V4(dst)) => {
            let mac = build::mac_of(hosts.src);
            let bytes =
                [&link::ARP_REQUEST[..], &mac, &src.octets(), &[0; 6], &dst.octets()].concat();
            Some(Body { hosts, ether_type: link::ARP.to_be_bytes(), bytes, missing: 0 })
        }
        (_, IpAddr::V6(dst)) => {
            let message =
                [&[NEIGHBOR_SOLICITATION, 0, 0, 0, 0, 0, 0, 0][..], &dst.octets()].concat();
            Some(Body::ip(hosts, build::icmp_packet(hosts, message)?, 0))
        }
        _ => None,
    }
}

/// Puts a header of the old frame's link type in front, with its VLAN tags. A link type with fields
/// that are not known to be harmless becomes Ethernet.
fn framed(old: &Frame, Body { hosts, ether_type, bytes, missing }: Body) -> (Frame, usize) {
    let [src, dst] = [hosts.src, hosts.dst].map(build::mac_of);
    let copied = |span| old.data.get(span).unwrap_or_default();
    // The first EtherType, and all that follows it.
    let mut types = Vec::new();
    let mut layer = Layer::Link(old.link_type).peel(&old.data);
    while let Some((kind @ (Layer::Ethernet | Layer::Vlan), rest)) = layer {
        if kind == Layer::Vlan {
            let is_outer = old.data[..old.data.len() - rest.len()].ends_with(&PROVIDER_TAG);
            types.extend(
                if is_outer { PROVIDER_TAG } else { VLAN_TAG }
                    .iter()
                    .chain(rest.get(..2).unwrap_or(&[0; 2])),
            );
        }
        layer = kind.peel(rest);
    }
    types.extend(ether_type);
    let family: u32 = if hosts.src.is_ipv4() { 2 } else { 24 };
    let (link_type, header) = match old.link_type {
        link::LINUX_SLL => (old.link_type, [copied(0..6), &src, &[0; 2], &types].concat()),
        link::LINUX_SLL2 => (
            old.link_type,
            [&types[..2], &[0; 2], copied(4..12), &src, &[0; 2], &types[2..]].concat(),
        ),
        link::NULL => (old.link_type, family.to_le_bytes().into()),
        link::LOOP => (old.link_type, family.to_be_bytes().into()),
        raw if link::RAW_IP.contains(&raw) => (link::RAW_IP[0], Vec::new()),
        _ => (link::ETHERNET, [&dst[..], &src, &types].concat()),
    };
    let mut data = [header, bytes].concat();
    if missing == 0 {
        data.resize(data.len().max(old.data.len().min(LEAST_FRAME)), 0);
    }
    let length = data.len() + missing;
    (Frame { link_type, data: data.into(), snapped: missing > 0 }, length)
}
