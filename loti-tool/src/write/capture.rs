//! Writes UDP payloads as Ethernet frames, with correct checksums, to pcap or pcapng.

use std::io::Write;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use etherparse::{Ipv4Header, Ipv6FragmentHeader, Ipv6Header, UdpHeader};
use loti_core::inspect::{Flow, Loss, Shortfall};
use loti_core::layers::build::{self, FragmentPlace, IpNumber};
use loti_core::wire::Timestamp;
use pcap_file::pcap::{PcapHeader, PcapPacket, PcapTsResolution, PcapWriter};
use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::EnhancedPacketBlock;
use pcap_file::pcapng::blocks::interface_description::*;
use pcap_file::{DataLink, Endianness};

/// tcpdump's own, which holds the largest datagram.
pub(super) const SNAP_LENGTH: u32 = 262_144;
/// The least that IPv4 allows.
pub const LEAST_MTU: u16 = 68;

/// The largest UDP payload that can go to `address`.
pub fn largest_payload(address: SocketAddr) -> usize {
    usize::from(u16::MAX) - UdpHeader::LEN - if address.is_ipv4() { Ipv4Header::MIN_LEN } else { 0 }
}

pub fn check_fits(length: usize, to: SocketAddr) -> Result<()> {
    let most = largest_payload(to);
    ensure!(
        length <= most,
        "a datagram of {length} bytes is too large for UDP, which carries at most {most}"
    );
    Ok(())
}

enum FileWriter<W: Write> {
    Pcap(PcapWriter<W>),
    PcapNg(PcapNgWriter<W>),
}

pub struct CaptureWriter<W: Write> {
    container: FileWriter<W>,
    mtu: Option<u16>,
    next_id: u16,
}

impl<W: Write> CaptureWriter<W> {
    pub fn new(target: W, pcapng: bool, mtu: Option<u16>) -> Result<Self> {
        let container = if pcapng {
            let mut writer = PcapNgWriter::with_endianness(target, Endianness::Little)?;
            let mut interface = InterfaceDescriptionBlock::new(DataLink::ETHERNET, SNAP_LENGTH);
            interface
                .options
                .push(InterfaceDescriptionOption::IfTsResol(InterfaceTsResolution::NANO));
            writer.write_pcapng_block(interface)?;
            FileWriter::PcapNg(writer)
        } else {
            let ts_resolution = PcapTsResolution::NanoSecond;
            let endianness = Endianness::Little;
            let header = PcapHeader {
                snaplen: SNAP_LENGTH,
                ts_resolution,
                endianness,
                ..Default::default()
            };
            FileWriter::Pcap(PcapWriter::with_header(target, header)?)
        };
        Ok(Self { container, mtu, next_id: 0 })
    }

    /// With a `shortfall`, the frames lack the rest in the way that it tells.
    pub fn write(
        &mut self,
        time: Timestamp,
        flow: Flow,
        payload: &[u8],
        shortfall: Option<Shortfall>,
    ) -> Result<()> {
        let length = shortfall.map_or(payload.len(), |shortfall| shortfall.length);
        check_fits(length, flow.dst)?;
        let time = Duration::from_nanos(
            time.0.try_into().ok().context("a capture cannot hold a time before 1970")?,
        );
        let segment = build::datagram(flow, length, payload).with_context(|| {
            format!("{} and {} are not both IPv4 or both IPv6", flow.src, flow.dst)
        })?;
        self.next_id = self.next_id.wrapping_add(1);
        let (plain, fragmenting) = match flow.src {
            SocketAddr::V4(_) => (Ipv4Header::MIN_LEN, Ipv4Header::MIN_LEN),
            SocketAddr::V6(_) => (Ipv6Header::LEN, Ipv6Header::LEN + Ipv6FragmentHeader::LEN),
        };
        let missing = length - payload.len();
        match shortfall.map(|shortfall| shortfall.loss) {
            Some(Loss::Filtered | Loss::FirstOnly) => {
                return self.first_fragments(time, flow, &segment, usize::MAX);
            }
            // Two fragments, so that the copy shows that later fragments were captured.
            Some(Loss::LostFragment) => {
                let first = (segment.len() - 1).max(8) / 8 * 8;
                return self.first_fragments(time, flow, &segment, first);
            }
            Some(Loss::Overstated) => {
                return self.frame(time, [&self.headers(flow, segment.len(), None)?, &segment], 0);
            }
            _ => {}
        }
        let Some(mtu) =
            self.mtu.map(usize::from).filter(|mtu| plain + segment.len() > *mtu && missing == 0)
        else {
            return self.frame(
                time,
                [&self.headers(flow, segment.len() + missing, None)?, &segment],
                missing,
            );
        };
        let size = (mtu - fragmenting) / 8 * 8;
        for (index, piece) in segment.chunks(size).enumerate() {
            let fragment = (index * size, (index + 1) * size < segment.len());
            self.frame(time, [&self.headers(flow, piece.len(), Some(fragment))?, piece], 0)?;
        }
        Ok(())
    }

    /// Fragments of `size` bytes, of which none is the last.
    fn first_fragments(
        &mut self,
        time: Duration,
        flow: Flow,
        start: &[u8],
        size: usize,
    ) -> Result<()> {
        for (index, piece) in start.chunks(size).enumerate() {
            let fragment = (index * size, true);
            let length = piece.len().next_multiple_of(8);
            let headers = self.headers(flow, length, Some(fragment))?;
            self.frame(time, [&headers, piece], length - piece.len())?;
        }
        Ok(())
    }

    fn headers(
        &self,
        flow: Flow,
        length: usize,
        fragment: Option<FragmentPlace>,
    ) -> Result<Vec<u8>> {
        let (hosts, id) = (flow.hosts(), self.next_id.into());
        let ip = build::ip_header(hosts, IpNumber::UDP, length, id, fragment);
        let ip = ip.context("the datagram is too large for IP")?;
        let [dst, src] = [hosts.dst, hosts.src].map(build::mac_of);
        Ok([&dst[..], &src, &build::ether_type(hosts.src), &ip].concat())
    }

    fn frame(&mut self, timestamp: Duration, parts: [&[u8]; 2], missing: usize) -> Result<()> {
        let data = parts.concat();
        let original_len = (data.len() + missing) as u32;
        match &mut self.container {
            FileWriter::Pcap(writer) => {
                writer.write_packet(&PcapPacket::new(timestamp, original_len, data)?)?
            }
            FileWriter::PcapNg(writer) => {
                let data = data.into();
                let options = Vec::new();
                writer.write_pcapng_block(EnhancedPacketBlock {
                    interface_id: 0,
                    timestamp,
                    original_len,
                    data,
                    options,
                })?
            }
        };
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        match &mut self.container {
            FileWriter::Pcap(writer) => writer.flush()?,
            FileWriter::PcapNg(writer) => writer.get_mut().flush()?,
        }
        Ok(())
    }
}
