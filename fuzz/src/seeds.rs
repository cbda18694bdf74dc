//! Sound inputs for each target to start from.

use std::fs;
use std::path::Path;

use loti_core::inspect::pieces;
use loti_core::node::{Flood, Routing};
use loti_core::openmv::{self, Crcs};
use loti_core::random::Random;

use crate::{decode, nodes};

fn file(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../captures").join(name)).unwrap()
}

fn packets(capture: &str, options: &[&str]) -> Vec<Vec<u8>> {
    decode(&file(capture), options, false)
        .into_iter()
        .map(|shown| shown.inspected.packet.payload.to_vec())
        .collect()
}

pub fn seeds(target: &str) -> Vec<Vec<u8>> {
    let readings = || packets("opennngp/opennngp_udp.pcap", &["--protocol", "opennngp"]);
    match target {
        "datagram" => packets("faults.pcap", &[]),
        "proof" => ["bounds.loti", "chain.loti", "order.loti", "unsigned.loti"].map(file).into(),
        "snapshot" => vec![nodes::snapshot_of(&nodes::play(Routing::Static, <[u8]>::to_vec)[1])],
        "capture" => {
            let names = [
                "line-unsigned-any.pcap",
                "line-fragmented.pcapng",
                "ipv6-vlan-reordered.pcap",
                "faults.pcap",
                "openmv/openmv_tcp.pcap",
                "openmv/openmv_usb.pcap",
                "openmv/openmv_nocrc_udp.pcap",
                "unsigned.snapshot",
            ];
            names
                .map(file)
                .into_iter()
                .map(|capture| capture.into_iter().take(12_000).collect())
                .collect()
        }
        "json" => {
            let files = [
                "line-unsigned-any.pcap",
                "unsigned.loti",
                "order.loti",
                "unsigned.snapshot",
                "order.json",
                "openmv/openmv_udp.pcap",
            ];
            let lines = files
                .into_iter()
                .flat_map(|name| decode(&file(name), &[], false).into_iter().rev().take(12));
            let readings = decode(&readings().concat(), &["--protocol", "opennngp"], false);
            lines
                .chain(readings)
                .flat_map(|shown| {
                    [shown.json.into_bytes(), hex::encode(shown.inspected.packet.payload).into()]
                })
                .collect()
        }
        "node" => [(0, Routing::Static), (1, Routing::Flood(Flood::DEFAULT))].map(heard).into(),
        "openmv" => {
            // With no CRCs, a changed packet still reaches the code that reads its payload.
            let (session, off) = (file("openmv/openmv.bin"), Crcs { off: true, ..Crcs::default() });
            let sound = pieces(openmv::PROTOCOL.cut.unwrap(), &session, true)
                .filter_map(|span| openmv::parse(&session[span]).ok());
            let unchecked = sound
                .flat_map(|packet| openmv::encode(packet.header, packet.payload, off).unwrap());
            vec![unchecked.collect(), session]
        }
        "forger" => {
            let mut random = Random::from_seed(1);
            (0..4).map(|_| (0..1024).flat_map(|_| random.digest().0).collect()).collect()
        }
        "opennngp" => readings(),
        _ => panic!("there is no target {target}"),
    }
}

fn heard((mark, routing): (u8, Routing)) -> Vec<u8> {
    let mut input = vec![mark];
    nodes::play(routing, |honest| {
        input.extend((honest.len() as u16).to_be_bytes().iter().chain(honest));
        honest.to_vec()
    });
    input
}
