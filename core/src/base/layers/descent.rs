//! Follows the headers down, as far as they are known.

use bytes::{Buf, Bytes};
use etherparse::IpNumber;

use super::ip::{Ip, IpPayload, Way, past_extensions, udp};
use super::link::{self, Layer, Start};
use super::{tunnel, usb};
use crate::base::arrival::{Arrival, Frame, Opaque};
use crate::base::limits;
use crate::base::packet::{Loss, Packet};
use crate::base::unread::{Unread, Wrapper};

impl Way {
    fn opaque(self, wrapper: Wrapper, bytes: Bytes) -> Arrival {
        Arrival::Opaque(Opaque { wrapper, bytes, frames: self.fragments.max(1) })
    }

    fn unreadable(self) -> Arrival {
        Arrival::Unread(Unread::headers(self.loss == Loss::Snapped))
    }

    #[inline(always)]
    fn descend(mut self, mut layer: Layer, mut whole: Bytes) -> Arrival {
        let (mut bytes, mut labelled) = (&whole[..], None);
        let arrival = loop {
            match layer {
                Layer::Ip => match Ip::parse(bytes) {
                    Some(ip) if labelled.is_none() && ip.is_whole_udp() => {
                        let (hosts, span) = (ip.hosts, ip.span_in(&whole));
                        // The datagram takes ownership of the bytes, since sharing them costs two atomic operations.
                        whole.truncate(span.end);
                        whole.advance(span.start);
                        return udp(hosts, whole, self)
                            .map_or(self.unreadable(), Arrival::Datagram);
                    }
                    Some(ip) => break ip.arrival(self, |part| whole.slice_ref(part)),
                    None => break self.unreadable(),
                },
                Layer::Unknown(Wrapper::EtherType(link::ARP))
                    if let Some(hosts) = link::arp_request(bytes) =>
                {
                    break Arrival::Lookup(hosts);
                }
                Layer::Unknown(Wrapper::EtherType(_))
                    if self.tunnels == 0 && link::is_wifi_data(&whole) =>
                {
                    break self.opaque(Wrapper::WifiAsEthernet, whole.slice_ref(bytes));
                }
                Layer::Unknown(wrapper) => break self.opaque(wrapper, whole.slice_ref(bytes)),
                Layer::Vlan => self.vlan = self.vlan.or(link::vlan_id(bytes)),
                Layer::Mpls => labelled = labelled.or(Some(bytes)),
                _ => {}
            }
            let Some(next) = layer.peel(bytes) else { break self.unreadable() };
            // A pseudowire's Ethernet address may start as an IP header does.
            let is_misread = |ip: Ip| self.loss == Loss::Overstated && !ip.fills(next.1);
            (layer, bytes) = match (layer, next) {
                (Layer::Mpls, (Layer::Ip, rest)) if Ip::parse(rest).is_some_and(is_misread) => {
                    (Layer::Ethernet, rest)
                }
                _ => next,
            };
        };
        match labelled {
            Some(bytes) => self.guessed(arrival, Wrapper::Named("MPLS"), whole.slice_ref(bytes)),
            None => arrival,
        }
    }

    /// If a wrapper's content was only guessed, bytes that do not parse may be other traffic and not damage.
    fn guessed(self, arrival: Arrival, wrapper: Wrapper, bytes: Bytes) -> Arrival {
        match arrival {
            Arrival::Unread(Unread::DamagedHeaders) => self.opaque(wrapper, bytes),
            Arrival::Opaque(opaque) if !opaque.bytes.is_empty() => {
                Arrival::Opaque(Opaque { bytes, ..opaque })
            }
            followed => followed,
        }
    }

    #[inline(never)]
    fn enter_tunnel(self, (layer, inner): Start, whole: &Bytes) -> Arrival {
        match usize::from(self.tunnels) < limits::TUNNELS.most {
            true => {
                Self { tunnels: self.tunnels + 1, ..self }.descend(layer, whole.slice_ref(inner))
            }
            false => self.opaque(Wrapper::TooDeep, whole.clone()),
        }
    }
}

impl Frame {
    /// What the frame carries, as far as that shows without other frames.
    pub fn arrival(&self) -> Arrival {
        self.clone().into_arrival()
    }

    #[inline(always)]
    pub(crate) fn into_arrival(self) -> Arrival {
        let way = Way::direct(if self.snapped { Loss::Snapped } else { Loss::Overstated });
        let Some(read) = usb::reader(self.link_type) else {
            return way.descend(Layer::Link(self.link_type), self.data);
        };
        match read(&self.data).map(|transfer| transfer.bulk_data(&self.data)) {
            Some(Some(segment)) => Arrival::Segment(segment),
            Some(None) => way.opaque(Wrapper::Named("USB"), Bytes::new()),
            None => way.unreadable(),
        }
    }
}

impl Ip<'_> {
    /// `keep` gives an owned form of some of the packet's bytes.
    #[inline(always)]
    pub fn arrival(&self, way: Way, keep: impl FnOnce(&[u8]) -> Bytes) -> Arrival {
        let payload = self.payload(way, keep);
        match self.fragment_of(&payload) {
            Some(fragment) => Arrival::Fragment(fragment),
            None if self.is_fragment() => payload.opaque(),
            None => payload.arrival(),
        }
    }
}

impl IpPayload {
    /// What the IP packet carries, as far as that shows without other packets.
    #[inline(always)]
    pub fn arrival(mut self) -> Arrival {
        let way = self.way;
        let Some((number, rest)) = past_extensions(self.hosts, self.number, &self.bytes) else {
            return way.unreadable();
        };
        if number != self.number {
            self.length -= self.bytes.len() - rest.len();
            (self.number, self.bytes) = (number, self.bytes.slice_ref(rest));
        }
        match number {
            IpNumber::UDP => {
                udp(self.hosts, self.bytes, way).map_or(way.unreadable(), Arrival::Datagram)
            }
            IpNumber::TCP => self.tcp().map_or_else(|| self.opaque(), Arrival::Segment),
            IpNumber::IPV4 | IpNumber::IPV6 => {
                way.enter_tunnel((Layer::Ip, &self.bytes), &self.bytes)
            }
            IpNumber::GRE => tunnel::gre(&self.bytes)
                .map_or(way.unreadable(), |start| way.enter_tunnel(start, &self.bytes)),
            IpNumber::IPV6_ICMP if let Some(hosts) = self.solicitation() => Arrival::Lookup(hosts),
            // A redirect or an error only quotes a packet, so the quoted packet must not count as sent.
            IpNumber::ICMP | IpNumber::IPV6_ICMP if !self.is_echo() => {
                self.icmp_error().unwrap_or(way.opaque(Wrapper::IpProtocol(number.0), Bytes::new()))
            }
            _ => self.opaque(),
        }
    }

    pub(crate) fn opaque(&self) -> Arrival {
        self.way.opaque(Wrapper::IpProtocol(self.number.0), self.bytes.clone())
    }
}

/// What a datagram holds, if it has the port and the header of a tunnel.
#[inline]
pub fn tunnelled(packet: &Packet) -> Option<Arrival> {
    let Packet { ref payload, tunnels, fragments, shortfall, .. } = *packet;
    let flow = packet.flow()?;
    let on_port = |port| Some((port, tunnel::on_port(port, payload)?));
    let (port, start) = on_port(flow.dst.port()).or_else(|| on_port(flow.src.port()))?;
    let loss = shortfall.map_or(Loss::Overstated, |shortfall| shortfall.loss);
    let way = Way { vlan: None, loss, tunnels, fragments };
    Some(way.guessed(way.enter_tunnel(start, payload), Wrapper::UdpPort(port), payload.clone()))
}

/// The bytes as a frame, if they are a common link header and an IP packet that fills the rest exactly.
pub fn guess_frame(bytes: &[u8]) -> Option<Frame> {
    let fits = |link_type: &u32| {
        let start = Some((Layer::Link(*link_type), bytes));
        let layers = std::iter::successors(start, |(layer, bytes)| layer.peel(bytes));
        layers.last().is_some_and(|(layer, bytes)| {
            layer == Layer::Ip && Ip::parse(bytes).is_some_and(|ip| ip.fills(bytes))
        })
    };
    let common = [link::ETHERNET, link::RAW_IP[0], link::LINUX_SLL, link::LINUX_SLL2, link::NULL];
    let link_type = common.into_iter().find(fits)?;
    Some(Frame { link_type, data: Bytes::copy_from_slice(bytes), snapped: false })
}

/// Bytes that are known to be a frame, though they hold no whole IP packet.
pub fn assume_frame(bytes: &[u8]) -> Frame {
    let link_type = if Ip::parse(bytes).is_some() { link::RAW_IP[0] } else { link::ETHERNET };
    Frame { link_type, data: Bytes::copy_from_slice(bytes), snapped: true }
}
