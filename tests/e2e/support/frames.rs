//! Builds captures byte by byte, with none of the product's code.

use std::fs;

use super::sample;

/// The second in which built captures start.
pub const START: u32 = 1_798_200_000;

/// The frames of a little-endian pcap file, with their times in microseconds.
pub fn read_pcap(file: &[u8]) -> Vec<(u64, Vec<u8>)> {
    let (mut rest, mut frames) = (&file[24..], Vec::new());
    while !rest.is_empty() {
        let word = |at: usize| u64::from(u32::from_le_bytes(rest[at..at + 4].try_into().unwrap()));
        let end = 16 + word(8) as usize;
        frames.push((word(0) * 1_000_000 + word(4), rest[16..end].to_vec()));
        rest = &rest[end..];
    }
    frames
}

/// The UDP payload of a frame of `faults.pcap`: 1 is a sound notification, 2 a request, 3 a response.
pub fn case(frame: usize) -> Vec<u8> {
    read_pcap(&fs::read(sample("faults.pcap")).unwrap())[frame - 1].1[42..].to_vec()
}

/// A pcap file with a frame each millisecond.
pub fn pcap(link_type: u32, frames: &[Vec<u8>]) -> Vec<u8> {
    let times = (0..).map(|index| u64::from(START) * 1_000_000 + index * 1000);
    timed_pcap(link_type, &times.zip(frames.iter().cloned()).collect::<Vec<_>>())
}

pub fn timed_pcap(link_type: u32, frames: &[(u64, Vec<u8>)]) -> Vec<u8> {
    snapped_pcap(
        link_type,
        frames.iter().map(|(time, frame)| (*time, &frame[..], frame.len())).collect(),
    )
}

/// Each frame with its time, the bytes that were captured, and its size on the wire.
pub fn snapped_pcap(link_type: u32, frames: Vec<(u64, &[u8], usize)>) -> Vec<u8> {
    let mut file =
        [0xa1b2_c3d4, 0x0004_0002, 0, 0, 262_144, link_type].map(u32::to_le_bytes).concat();
    for (time, frame, length) in frames {
        let (seconds, micros, size) =
            ((time / 1_000_000) as u32, (time % 1_000_000) as u32, frame.len() as u32);
        file.extend([seconds, micros, size, length as u32].map(u32::to_le_bytes).concat());
        file.extend(frame);
    }
    file
}

/// The checksum is wrong, as it is in a capture on a host that offloads it.
pub fn udp(ports: (u16, u16), payload: &[u8]) -> Vec<u8> {
    let header = [ports.0, ports.1, payload.len() as u16 + 8, 0xbad].map(u16::to_be_bytes);
    [&header.concat(), payload].concat()
}

/// From 10.0.0.`hosts.0` to 10.0.0.`hosts.1`. `fragment` holds the flags and the offset.
pub fn ipv4(hosts: (u8, u8), id: u16, fragment: u16, payload: &[u8]) -> Vec<u8> {
    let header = [0x4500, payload.len() as u16 + 20, id, fragment, 0x4011, 0].map(u16::to_be_bytes);
    [&header.concat(), &[10, 0, 0, hosts.0, 10, 0, 0, hosts.1][..], payload].concat()
}

/// A raw IPv4 packet with a TCP segment, from port `ports.0` of host 1 to host 2, or back.
pub fn tcp(ports: (u16, u16), seq: u32, ack: u32, flags: u8, payload: &[u8]) -> Vec<u8> {
    let hosts = if ports.0 > ports.1 { (1, 2) } else { (2, 1) };
    let (ports, numbers) =
        ([ports.0, ports.1].map(u16::to_be_bytes), [seq, ack].map(u32::to_be_bytes));
    let segment =
        [&ports.concat(), &numbers.concat(), &[0x50, flags, 0xff, 0xff, 0, 0, 0, 0][..], payload];
    let mut packet = ipv4(hosts, 1, 0, &segment.concat());
    packet[9] = 6;
    packet
}

pub fn ipv6(payload: &[u8]) -> Vec<u8> {
    let address = |host| [&[0xfd; 15][..], &[host]].concat();
    let header = [0x6000, 0, payload.len() as u16, 0x1140].map(u16::to_be_bytes).concat();
    [header, address(1), address(2), payload.to_vec()].concat()
}

/// A raw IPv4 packet between two fixed hosts, on port 7000.
pub fn packet(payload: &[u8]) -> Vec<u8> {
    ipv4((1, 2), 1, 0, &udp((7000, 7000), payload))
}

/// The same in fragments of 800 bytes.
pub fn fragments(id: u16, payload: &[u8]) -> Vec<Vec<u8>> {
    let segment = udp((7000, 7000), payload);
    let last = (segment.len() - 1) / 800;
    let piece = |(index, piece)| {
        ipv4((1, 2), id, index as u16 * 100 + if index < last { 0x2000 } else { 0 }, piece)
    };
    segment.chunks(800).enumerate().map(piece).collect()
}

/// The link type of raw IP.
pub const RAW: u32 = 101;
