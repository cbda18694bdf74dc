//! From a line of `decode --json`, or a bare `loti` object, back to bytes.

use anyhow::Result;
use loti_core::analysis::Origin;
use loti_core::proof::{self, ProofBuf, ProofKind};
use loti_core::recognise::Flow;
use loti_core::wire::{self, *};

use super::chain::{Sealer, chain, reference};
use super::node::{Node, Object};
use crate::sighting::{Cause, Packet, Seen, Shortfall, Sighting};

/// Those from `verdict` on are derived, so they are ignored.
const LINE_KEYS: &[&str] = &[
    "loti",
    "proof",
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
];

pub fn read(
    text: &str,
    first_line: usize,
    input: u32,
    sealer: Option<&Sealer>,
) -> Result<Sighting> {
    let node = Node::parse(text, first_line)?;
    if node.peek("type")?.or(node.peek("sender")?).is_some() {
        let origin = Origin { input, frame: None, time: None };
        return Ok(Sighting {
            origin,
            seen: Seen::Packet(Packet::given(datagram(&node, sealer)?.encode())),
        });
    }
    let line = node.object(LINE_KEYS)?;
    let mut packet = Packet::given(payload(&line, sealer)?);
    let ends = line.optional("src", Node::value)?.zip(line.optional("dst", Node::value)?);
    packet.flow = ends.map(|(src, dst)| Flow { src, dst });
    let length = line.optional("length", Node::number::<u16>)?.map(usize::from);
    let length = length.filter(|&length| length > packet.payload.len());
    packet.shortfall = length.map(|length| Shortfall { length, cause: Cause::Recorded });
    let (frame, time) =
        (line.optional("frame", Node::number)?, line.optional("time", Node::value)?);
    Ok(Sighting { origin: Origin { input, frame, time }, seen: Seen::Packet(packet) })
}

fn payload(line: &Object, sealer: Option<&Sealer>) -> Result<Vec<u8>> {
    let fields = match (line.get("loti"), line.get("proof")) {
        (Some(_), Some(proof)) => return Err(proof.error("give \"loti\" or \"proof\", not both")),
        (Some(loti), None) => Some(datagram(loti, sealer)?.encode()),
        (None, Some(proof)) => Some(proof_file(proof, sealer)?.encode()),
        (None, None) => None,
    };
    let Some(raw_node) = line.get("raw") else {
        return fields
            .ok_or_else(|| line.node.error("expected the key \"loti\", \"raw\" or \"type\""));
    };
    let raw = raw_node.hex()?;
    let trailing = wire::parse(&raw)
        .map(|whole| whole.trailing)
        .or(proof::parse(&raw).map(|whole| whole.trailing));
    let before_trailing = trailing.ok().map(|trailing| &raw[..raw.len() - trailing.len()]);
    // There is no telling which of the two was edited, and either edit would be lost.
    if fields.is_some_and(|fields| before_trailing != Some(&fields)) {
        return Err(raw_node.error(
            "\"raw\" and the fields disagree, so one was edited. Keep only that one: \
             `jq 'del(.raw)'` drops the bytes after the end, and `jq 'del(.loti)'` keeps \"raw\"",
        ));
    }
    Ok(raw)
}

fn named<T: Copy>(node: &Node, values: &[T], name: fn(T) -> &'static str) -> Result<T> {
    let word = node.word()?.trim().to_ascii_lowercase();
    let found = (0..)
        .zip(values)
        .find(|(number, value): &(u8, _)| word == name(**value) || word == number.to_string());
    found.map(|(_, value)| *value).ok_or_else(|| {
        let names: Vec<_> = values.iter().map(|value| name(*value)).collect();
        node.wrong(format_args!("expected one of {}", names.join(", ")))
    })
}

fn datagram(node: &Node, sealer: Option<&Sealer>) -> Result<DatagramBuf> {
    let kind = node.peek("type")?.ok_or_else(|| node.error("the key \"type\" is missing"))?;
    let kind = named(&kind, &Kind::ALL, Kind::name)?;
    let object = node.object(match kind {
        Kind::Notification => &["type", "sender", "chain", "last_hash", "neighbor_hash"],
        Kind::Request => &["type", "sender", "originator", "event", "range", "hop_limit", "path"],
        Kind::Response => &["type", "sender", "originator", "event", "lower", "upper", "path"],
    })?;
    let sender = object.required("sender")?.value()?;
    let path = object.optional("path", |path| path.list(Node::value))?;
    let message = match kind {
        Kind::Notification => MessageBuf::Notification(NotificationBuf {
            chain: object.optional("chain", Node::number)?.unwrap_or(0),
            last_hash: object.required("last_hash")?.hash()?,
            neighbor_hash: object.optional("neighbor_hash", Node::hash)?.unwrap_or_default(),
        }),
        Kind::Request => {
            let originator = object.optional("originator", Node::value)?.unwrap_or(sender);

            MessageBuf::Request(RequestBuf {
                originator,
                event: reference(object.required("event")?, false)?.0,
                range: object.optional("range", range)?.unwrap_or(TimeRange::ANY),
                hop_limit: object.optional("hop_limit", Node::number)?.unwrap_or(0),
                path: path.unwrap_or_else(|| RequestBuf::shortest_path(originator, sender)),
            })
        }
        Kind::Response => MessageBuf::Response(ResponseBuf {
            originator: object.required("originator")?.value()?,
            chain: chain(&object, sealer)?,
            path: path.unwrap_or_default(),
        }),
    };
    Ok(DatagramBuf::new(sender, message))
}

fn proof_file(node: &Node, sealer: Option<&Sealer>) -> Result<ProofBuf> {
    let object = node.object(&["kind", "reference", "public_key", "chains", "order"])?;
    let kind = named(object.required("kind")?, &ProofKind::ALL, ProofKind::name)?;
    let list = object.required("chains")?;
    let mut chains =
        list.list(|node| chain(&node.object(&["event", "lower", "upper"])?, sealer))?.into_iter();
    let (chain, second) =
        match (chains.next(), chains.next(), chains.next(), kind == ProofKind::Order) {
            (Some(first), Some(second), None, true) => {
                (first, Some((second, object.required("order")?.value()?)))
            }
            (Some(only), None, None, false) => (only, None),
            _ => {
                return Err(
                    list.error("expected two chains in an order proof, and one in any other")
                );
            }
        };
    Ok(ProofBuf {
        kind,
        reference: object.required("reference")?.value()?,
        public_key: object.optional("public_key", Node::hex)?.unwrap_or_default(),
        chain,
        second,
        trailing: Vec::new(),
    })
}

fn range(node: &Node) -> Result<TimeRange> {
    let object = node.object(&["lo", "hi"])?;
    Ok(TimeRange {
        lo: object.optional("lo", Node::value)?.unwrap_or(TimeRange::ANY.lo),
        hi: object.optional("hi", Node::value)?.unwrap_or(TimeRange::ANY.hi),
    })
}
