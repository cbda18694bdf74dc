//! The bytes that each record's hash covers.

use loti_core::inspect::Inspected;
use loti_core::json::{AsHex, Members};
use loti_core::text::Hex;
use loti_core::wire::{Hashed, Label, Record};

use crate::output::{BOLD, Out};

fn records(packet: &Inspected) -> Vec<(Label, Record<'_>)> {
    packet.loti().map(|loti| loti.parsed.records().concat()).unwrap_or_default()
}

pub fn put(packet: &Inspected, line: &mut Members) {
    let preimages: Vec<_> = records(packet).iter().map(|(_, it)| AsHex(it.preimage())).collect();
    line.put("preimages", preimages);
}

pub fn write(packet: &Inspected, out: &mut Out) {
    for (label, record) in records(packet) {
        out.line(format_args!("  {}", out.painter.paint(BOLD, label)));
        let mut row =
            |name: &str, bytes: &[u8]| out.line(format_args!("    {name:23} {}", Hex(bytes)));
        record.each_hashed(|field, bytes| match field {
            Hashed::Content => row("data", bytes),
            Hashed::Chain => row("chain", bytes),
            Hashed::Timestamp => row("timestamp", bytes),
            Hashed::Creator(index) => row(&format!("references[{index}].creator"), bytes),
            Hashed::Hash(index) => row(&format!("references[{index}].hash"), bytes),
            Hashed::Salt => row("salt", bytes),
        });
        row("= SHA-256", &record.compute_hash().0);
        row("  claimed", record.hash.0);
    }
}
