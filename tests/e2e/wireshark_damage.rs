//! The plugin and the tool on captures that `editcap` has damaged.

use crate::support::tshark::Tshark;
use crate::support::*;

const CAPTURES: [&str; 6] = [
    "faults.pcap",
    "line-fragmented.pcapng",
    "openmv/openmv_nocrc_udp.pcap",
    "openmv/openmv_tcp.pcap",
    "openmv/openmv_usb_enum.pcap",
    "opennngp/opennngp_udp.pcap",
];
const DECODE_AS: [&str; 4] = ["-d", "udp.port==7000,loti", "-d", "udp.port==40100,opennngp"];

/// How many seeds to try. `DAMAGE_SEEDS` asks for a longer run.
fn seeds() -> std::ops::Range<u32> {
    0..std::env::var("DAMAGE_SEEDS").map_or(1, |count| count.parse().unwrap())
}

/// Every sample in one file: lightly damaged, heavily damaged, and snapped.
fn damaged(tshark: &Tshark, seed: u32) -> String {
    let (mut parts, seed, snap) = (Vec::new(), seed.to_string(), (70 + seed * 13).to_string());
    for capture in CAPTURES.map(sample) {
        for damage in [["-E", "0.002"], ["-E", "0.02"], ["-s", &snap]] {
            let part = tshark.home.path(&parts.len().to_string());
            program("editcap", &[&damage[..], &["--seed", &seed, &capture, &part]].concat());
            parts.push(part);
        }
    }
    let all = tshark.home.path("damaged");
    program(
        "mergecap",
        &[vec!["-a", "-w", &all], parts.iter().map(String::as_str).collect()].concat(),
    );
    all
}

#[test]
fn damage_gives_findings_and_no_failure() {
    let tshark = Tshark::new();
    for seed in seeds() {
        let capture = damaged(&tshark, seed);
        let shown = tshark.read(
            &capture,
            &[&DECODE_AS[..], &["-2", "-V", "-z", "loti,tree", "-z", "loti,srt"]].concat(),
        );
        for title in ["LOTI", "OpenMV", "OpenNNGP"] {
            assert!(
                !shown.out.contains(&format!("[Malformed Packet: {title}]")),
                "{title} threw, with seed {seed}"
            );
        }
        shown.prints("[Verdict: invalid]").prints("[Verdict: incomplete]").prints("Damaged header");
        tool(&["verify", &capture]).exits(1).prints("hash-mismatch").prints("payload-crc");
    }
}

#[test]
fn valgrind_finds_no_fault_in_the_plugin() {
    let tshark = Tshark::new();
    for seed in seeds() {
        let mut valgrind = tshark.command("valgrind");
        // Wireshark's pools would hide a use after free.
        valgrind.env("WIRESHARK_DEBUG_WMEM_OVERRIDE", "simple").env("G_SLICE", "always-malloc");
        valgrind
            .args(["-q", "tshark", "-n", "-V", "-z", "loti,tree", "-r", &damaged(&tshark, seed)])
            .args(DECODE_AS);
        let ran = run(&mut valgrind, b"").exits(0).prints("[Verdict: invalid]");
        // Other dissectors' faults are not this project's.
        let mut innermost =
            ran.err.split("   at 0x").skip(1).flat_map(|stack| stack.lines().take(4));
        assert!(
            !innermost.any(|frame| ["loti", "openmv", "opennngp", "tree.c", "taps.c"]
                .iter()
                .any(|ours| frame.contains(ours))),
            "{}",
            ran.err
        );
    }
}
