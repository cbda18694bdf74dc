//! A LOTI datagram or proof file from its fields.

use anyhow::Result;
use loti_core::proof::{self, ProofBuf, ProofKind};
use loti_core::wire::{self, *};

use super::chain::{Sealer, chain, reference};
use super::node::Node;

/// What the fields that `raw` decodes to would encode as.
pub fn covered(raw: &[u8]) -> Option<Vec<u8>> {
    let trailing = wire::parse(raw)
        .map(|whole| whole.trailing)
        .or(proof::parse(raw).map(|whole| whole.trailing));
    Some(raw[..raw.len() - trailing.ok()?.len()].to_vec())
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

pub fn datagram(node: &Node, sealer: Option<&Sealer>) -> Result<DatagramBuf> {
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

pub fn proof_file(node: &Node, sealer: Option<&Sealer>) -> Result<ProofBuf> {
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
