//! Writes a capture that fills every table at once and keeps it full: `endless ROUNDS`.
//! Its clock stands still, so nothing ages out.

use std::io::{self, BufWriter, Write};

use loti_core::craft::{self, ChainPlan};
use loti_core::identity::Identity;
use loti_core::limits;
use loti_core::openmv::{self, Crcs, Flags, Header, Opcode};
use loti_core::random::Random;
use loti_core::wire::*;

const UDP: u8 = 17;
const TCP: u8 = 6;
const RAW_IP: u32 = 101;

struct Traffic<W> {
    out: W,
    random: Random,
}

impl<W: Write> Traffic<W> {
    fn record(&mut self, bytes: &[u8]) -> io::Result<()> {
        let size = bytes.len() as u32;
        self.out.write_all(&[1, 0, size, size].map(u32::to_le_bytes).concat())?;
        self.out.write_all(bytes)
    }

    fn ip(&mut self, host: u32, protocol: u8, fragment: u16, parts: &[&[u8]]) -> io::Result<()> {
        let payload = parts.concat();
        let words =
            [0x4500, payload.len() as u16 + 20, 1, fragment, 0x4000 + u16::from(protocol), 0];
        let hosts = [host, !host].map(u32::to_be_bytes);
        self.record(&[words.map(u16::to_be_bytes).concat(), hosts.concat(), payload].concat())
    }

    fn udp(&mut self, host: u32, port: u16, payload: &[u8]) -> io::Result<()> {
        let header = [port, port, payload.len() as u16 + 8, 0].map(u16::to_be_bytes);
        self.ip(host, UDP, 0, &[&header.concat(), payload])
    }

    fn loti(&mut self, host: u32, sender: NodeId, message: MessageBuf) -> io::Result<()> {
        self.udp(host, 7000, &DatagramBuf::new(sender, message).encode())
    }

    fn gossip(&mut self, step: u32) -> io::Result<()> {
        for host in [step + 100, 1, 2, 3, 4, 5, 6, 7] {
            let (last_hash, neighbor_hash) =
                (self.random.digest().into(), self.random.digest().into());
            let tick = NotificationBuf { chain: 0, last_hash, neighbor_hash };
            self.loti(host, u64::from(host).into(), MessageBuf::Notification(tick))?;
        }
        Ok(())
    }

    fn discovery(&mut self, step: u32) -> io::Result<()> {
        let creator = &Identity::signed(&self.random.digest().0);
        let (lower, upper, salt) = (Timestamp(0), Timestamp(1), self.random.salt());
        let plan =
            ChainPlan { creator, relays: &[], content: vec![0; 100], salt, chain: 0, lower, upper };
        let (mut chain, originator) = (craft::chain(plan, &mut self.random), NodeId::from(1));
        let (event, path) = (chain.event.name(), vec![originator; step as usize % 64]);
        let request = RequestBuf { originator, event, range: TimeRange::ANY, hop_limit: 0, path };
        self.loti(step, originator, MessageBuf::Request(request))?;
        // Now and then a run of responses with a finding in every few bytes.
        if step % 10_000 < 100 {
            let bare = RecordBuf {
                hash: HashBuf::default(),
                references: Vec::new(),
                signature: vec![0],
                ..chain.upper[0].clone()
            };
            chain.upper = vec![bare; 1100];
        }
        self.loti(
            !step,
            creator.id,
            MessageBuf::Response(ResponseBuf { originator, chain, path: Vec::new() }),
        )
    }

    fn never_completed(&mut self, step: u32) -> io::Result<()> {
        self.ip(step, UDP, 0x2000 + (step % 2 * 8000) as u16, &[&[0; 64]])?;
        let header = Header {
            seq: (step / 8) as u8,
            channel: 3,
            flags: Flags::FRAGMENT,
            opcode: Opcode::CHANNEL_READ,
        };
        let fragment =
            openmv::encode(header, &[0; 1000], Crcs::default()).map_err(io::Error::other)?;
        self.udp(step % 8, 5555, &fragment)?;
        let tcp = [
            [0x15b3_15b3, step.wrapping_mul(4096), 0, 0x5010_ffff, 0]
                .map(u32::to_be_bytes)
                .concat(),
            fragment,
        ];
        self.ip(step % 4000, TCP, 0, &[&tcp.concat()])
    }
}

fn main() -> io::Result<()> {
    let rounds = std::env::args().nth(1).and_then(|rounds| rounds.parse().ok());
    let mut traffic =
        Traffic { out: BufWriter::new(io::stdout().lock()), random: Random::from_seed(1) };
    traffic
        .out
        .write_all(&[0xa1b2_c3d4, 0x0004_0002, 0, 0, 0, RAW_IP].map(u32::to_le_bytes).concat())?;
    for step in 0..rounds.unwrap_or(u32::MAX - 100) {
        traffic.gossip(step)?;
        traffic.discovery(step)?;
        traffic.never_completed(step)?;
        if step % 50_000 == 49_999 {
            traffic.record(&vec![0; limits::RECORD_BYTES.most])?;
        }
    }
    traffic.out.flush()
}
