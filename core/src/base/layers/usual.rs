//! A short cut through what nearly all frames are. It gives `None` for anything else, which is then
//! followed header by header.

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::ops::Range;

use bytes::Buf;
use etherparse::{IpNumber, Ipv4HeaderSlice, UdpHeader, UdpHeaderSlice};

use super::link::{self, Layer};
use super::tunnel;
use crate::base::arrival::Frame;
use crate::base::flow::{Carrier, Flow};
use crate::base::packet::Packet;

/// A datagram's ends, and where its payload stands in the frame.
pub(crate) struct Usual([SocketAddrV4; 2], Range<usize>);

impl Usual {
    /// It takes the frame's bytes, since to share them costs two atomic steps.
    #[inline(always)]
    pub fn packet(self, frame: &mut Frame) -> Packet {
        const NOWHERE: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 0));
        let Self(ends, span) = self;
        // Filled in place, since to copy an address that was just written stalls the processor.
        let blank = const { Carrier::Udp(Flow { src: NOWHERE, dst: NOWHERE }) };
        let mut packet = Packet::new(blank, std::mem::take(&mut frame.data));
        packet.payload.truncate(span.end);
        packet.payload.advance(span.start);
        if let Carrier::Udp(Flow { src: SocketAddr::V4(src), dst: SocketAddr::V4(dst) }) =
            &mut packet.carrier
        {
            [*src, *dst] = ends;
        }
        packet
    }
}

impl Frame {
    /// A whole datagram over IPv4, right after the link's header, that is no tunnel's.
    #[inline(always)]
    pub(crate) fn usual_datagram(&self) -> Option<Usual> {
        let peeled = match self.link_type {
            link::ETHERNET => Layer::Ethernet.peel(&self.data),
            link::LINUX_SLL | link::LINUX_SLL2 => Layer::Link(self.link_type).peel(&self.data),
            _ => None,
        };
        let (Layer::Ip, bytes) = peeled? else { return None };
        let ip = Ipv4HeaderSlice::from_slice(bytes).ok()?;
        let datagram = bytes.get(ip.slice().len()..ip.total_len().into())?;
        let udp = UdpHeaderSlice::from_slice(datagram).ok()?;
        let (src, dst) = (udp.source_port(), udp.destination_port());
        let payload = &datagram[UdpHeader::LEN..];
        if ip.protocol() != IpNumber::UDP
            || ip.is_fragmenting_payload()
            || usize::from(udp.length()) != datagram.len()
            || [src, dst].into_iter().any(|port| tunnel::on_port(port, payload).is_some())
        {
            return None;
        }
        let ends = [(ip.source_addr(), src), (ip.destination_addr(), dst)];
        let start = payload.as_ptr().addr() - self.data.as_ptr().addr();
        let ends = ends.map(|(host, port)| SocketAddrV4::new(host, port));
        Some(Usual(ends, start..start + payload.len()))
    }
}

#[cfg(test)]
mod tests {
    use etherparse::PacketBuilder;

    use super::*;
    use crate::base::arrival::Arrival;
    use crate::base::layers::tunnelled;
    use crate::base::random::Random;

    #[test]
    fn the_short_cut_reads_what_the_long_way_reads() {
        let mut random = Random::from_seed(1);
        let links =
            [(link::ETHERNET, 12, 14), (link::LINUX_SLL, 14, 16), (link::LINUX_SLL2, 0, 20)];
        for (link_type, type_at, size) in links {
            let mut taken = 0;
            for _ in 0..20_000 {
                let mut data = vec![0; size];
                data[type_at] = 8;
                // The second is VXLAN's, and the payload starts as that does.
                let port = [7000, 4789][random.below(2)];
                let headers = PacketBuilder::ipv4([10, 0, 0, 1], [10, 0, 0, 2], 64).udp(1, port);
                headers.write(&mut data, &[8; 12][..random.below(13)]).unwrap();
                data.resize(data.len() + random.below(5) - 2, 0);
                for _ in 0..random.below(3) {
                    let at = random.below(data.len());
                    data[at] ^= 1 << random.below(8);
                }
                let frame = Frame { link_type, data: data.into(), snapped: random.below(2) == 0 };
                if let Some(usual) = frame.usual_datagram() {
                    let packet = usual.packet(&mut frame.clone());
                    assert!(tunnelled(&packet).is_none());
                    let found = Arrival::Datagram(packet);
                    assert_eq!(format!("{found:?}"), format!("{:?}", frame.arrival()));
                    taken += 1;
                }
            }
            assert!(taken > 5000, "{link_type}: {taken}");
        }
    }
}
