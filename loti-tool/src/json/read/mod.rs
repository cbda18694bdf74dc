//! From a line of `decode --json`, or a bare object of one protocol, back to bytes.

mod chain;
mod loti;
mod node;
pub mod openmv;
pub mod opennngp;
mod split;

pub use chain::Sealer;
pub use split::Splitter;

use anyhow::Result;
use loti_core::analysis::Origin;
use loti_core::openmv::{Party, UsbEndpoint};
use loti_core::recognise::Flow;

use crate::input::Reading;
use crate::labels::USB_HOST;
use crate::protocol::Protocol;
use crate::sighting::{Carrier, Cause, Form, Packet, Seen, Shortfall, Sighting};
use node::{Node, Object};

/// One kind of object that describes bytes.
struct Body {
    /// Its key in a line.
    key: &'static str,
    protocol: Protocol,
    /// The keys by which it is known when it stands bare.
    marks: &'static [&'static str],
    encode: fn(&Node, Option<&Sealer>) -> Result<Vec<u8>>,
    /// What the object that `decode` writes for some bytes would encode as.
    covered: fn(&[u8]) -> Option<Vec<u8>>,
}

const BODIES: [Body; 4] = [
    Body {
        key: "loti",
        protocol: Protocol::Loti,
        marks: &["type", "sender"],
        encode: |node, sealer| Ok(loti::datagram(node, sealer)?.encode()),
        covered: loti::covered,
    },
    Body {
        key: "proof",
        protocol: Protocol::Loti,
        marks: &[],
        encode: |node, sealer| Ok(loti::proof_file(node, sealer)?.encode()),
        covered: loti::covered,
    },
    Body {
        key: "openmv",
        protocol: Protocol::OpenMv,
        marks: &["opcode", "seq"],
        encode: |node, _| openmv::packet(node),
        covered: openmv::covered,
    },
    Body {
        key: "opennngp",
        protocol: Protocol::OpenNngp,
        marks: &["records", "version"],
        encode: |node, _| opennngp::message(node),
        covered: opennngp::covered,
    },
];

/// Those from `verdict` on are derived, so they are ignored.
const LINE_KEYS: &[&str] = &[
    "loti",
    "proof",
    "openmv",
    "opennngp",
    "raw",
    "length",
    "frame",
    "time",
    "src",
    "dst",
    "verdict",
    "findings",
    "bounds",
    "discovery",
    "input",
    "from",
    "message",
];

pub fn read(text: &str, first_line: usize, input: u32, reading: &Reading) -> Result<Sighting> {
    let node = Node::parse(text, first_line)?;
    let keys = node.keys()?;
    if let Some(body) =
        BODIES.iter().find(|body| keys.iter().any(|key| body.marks.contains(&&key[..])))
    {
        let packet = Packet::given(body.protocol, (body.encode)(&node, reading.sealer.as_ref())?);
        return Ok(Sighting {
            origin: Origin { input, frame: None, time: None },
            seen: Seen::Packet(packet),
        });
    }
    let line = node.object(LINE_KEYS)?;
    // A key whose value is null still names the protocol.
    let named = BODIES.iter().find(|body| keys.iter().any(|key| key == body.key));
    let mut packet = packet(&line, named.map_or(reading.protocol, |body| body.protocol), reading)?;
    match usb_endpoint(&line) {
        Some(endpoint) if packet.form.protocol() == Protocol::OpenMv => {
            packet.form = Form::OpenMv(Carrier::Usb(endpoint))
        }
        _ => {
            let ends = line.optional("src", Node::value)?.zip(line.optional("dst", Node::value)?);
            packet.flow = ends.map(|(src, dst)| Flow { src, dst });
        }
    }
    let length = line.optional("length", Node::number::<u32>)?.map(|length| length as usize);
    let length = length.filter(|&length| length > packet.payload.len());
    packet.shortfall = length.map(|length| Shortfall { length, cause: Cause::Recorded });
    let (frame, time) =
        (line.optional("frame", Node::number)?, line.optional("time", Node::value)?);
    Ok(Sighting { origin: Origin { input, frame, time }, seen: Seen::Packet(packet) })
}

fn usb_endpoint(line: &Object) -> Option<UsbEndpoint> {
    let (src, dst) = (line.get("src")?.word().ok()?, line.get("dst")?.word().ok()?);
    let (device, sender) = match (&src[..], &dst[..]) {
        (USB_HOST, device) => (device, Party::Host),
        (device, USB_HOST) => (device, Party::Camera),
        _ => return None,
    };
    let [bus, device, number] = device.split('.').collect::<Vec<_>>()[..] else { return None };
    Some(UsbEndpoint {
        bus: bus.parse().ok()?,
        device: device.parse().ok()?,
        number: number.parse().ok()?,
        sender,
    })
}

/// `protocol` is that of a line with `raw` alone.
fn packet(line: &Object, protocol: Protocol, reading: &Reading) -> Result<Packet> {
    let mut given = BODIES.iter().filter_map(|body| Some((body, line.get(body.key)?)));
    let (body, node) = match (given.next(), given.next(), line.get("raw")) {
        (Some((first, _)), Some((second, node)), _) => {
            return Err(
                node.error(format_args!("give \"{}\" or \"{}\", not both", first.key, second.key))
            );
        }
        (Some(only), None, _) => only,
        (None, _, Some(raw)) => return Ok(Packet::given(protocol, raw.hex()?)),
        (None, _, None) => {
            return Err(line.node.error("expected the key \"loti\", \"raw\" or \"type\""));
        }
    };
    let fields = (body.encode)(node, reading.sealer.as_ref())?;
    let Some(raw_node) = line.get("raw") else { return Ok(Packet::given(body.protocol, fields)) };
    let raw = raw_node.hex()?;
    // There is no telling which of the two was edited, and either edit would be lost.
    if (body.covered)(&raw) != Some(fields) {
        return Err(raw_node.error(format_args!(
            "\"raw\" and the fields disagree, so one was edited. Keep only that one: \
             `jq 'del(.raw)'` builds from the fields, and `jq '.{} = null'` keeps \"raw\"",
            body.key,
        )));
    }
    Ok(Packet::given(body.protocol, raw))
}
