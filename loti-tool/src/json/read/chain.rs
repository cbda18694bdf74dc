//! Reads a chain, and has what was left out of it computed.

use anyhow::Result;
use loti_core::craft::{Gaps, seal};
use loti_core::identity::Keyring;
use loti_core::wire::{BodyBuf, ChainBuf, RecordBuf, ReferenceBuf, Salt, Tick};

use super::node::{Node, Object};
use crate::output;

/// Computes hashes and signatures. A reader that judges has none, so that it judges what was given.
#[derive(Clone, Default)]
pub struct Sealer {
    pub keys: Keyring,
    pub rehash: bool,
}

pub fn chain(object: &Object, sealer: Option<&Sealer>) -> Result<ChainBuf> {
    let (mut gaps, mut nodes) = (Vec::new(), Vec::new());
    let mut read = |node: &Node<'_>, is_clock| {
        let (record, its_gaps) = record(node, is_clock, sealer.is_some(), gaps.is_empty())?;
        gaps.push(its_gaps);
        nodes.push(node.path.clone());
        Ok(record)
    };
    let mut chain = ChainBuf {
        lower: object.required("lower")?.list(|node| read(node, true))?,
        event: read(object.required("event")?, false)?,
        upper: object.required("upper")?.list(|node| read(node, true))?,
    };
    let unsealed = sealer
        .map(|sealer| seal(&mut chain, &gaps, sealer.rehash, &sealer.keys))
        .unwrap_or_default();
    for stale in [true, false] {
        let records: Vec<_> = unsealed.iter().filter(|record| record.stale == stale).collect();
        let Some(first) = records.first() else { continue };
        output::warning(format_args!(
            "line {}: {}{}: {}, since there is no key to sign as {}. Give it with --key",
            object.node.line(),
            nodes[first.index],
            if records.len() > 1 {
                format!(" and {} more", records.len() - 1)
            } else {
                String::new()
            },
            if stale { "the old signature stays and no longer holds" } else { "left unsigned" },
            first.creator,
        ));
    }
    Ok(chain)
}

fn record(
    node: &Node,
    is_clock: bool,
    may_compute: bool,
    is_first: bool,
) -> Result<(RecordBuf, Gaps)> {
    let object = node.object(match is_clock {
        true => &["creator", "hash", "chain", "timestamp", "salt", "references", "signature"],
        false => &["creator", "hash", "data", "salt", "references", "signature"],
    })?;
    let body = match is_clock {
        true => BodyBuf::Tick(Tick {
            chain: object.optional("chain", Node::number)?.unwrap_or(0),
            timestamp: object.required("timestamp")?.value()?,
        }),
        false => BodyBuf::Content(object.required("data")?.hex()?),
    };
    for key in ["hash", "references", "signature"].into_iter().filter(|_| !may_compute) {
        object.required(key)?;
    }
    let is_gap = |key| object.get(key).is_none();
    let mut gaps = Gaps {
        hash: is_gap("hash"),
        signature: is_gap("signature"),
        references: is_gap("references"),
        ..Gaps::default()
    };
    let mut index = 0;
    let mut read_reference = |node: &Node| {
        let (reference, hash_given) = reference(node, may_compute && !is_first)?;
        gaps.reference_hashes.extend((!hash_given).then_some(index));
        index += 1;
        Ok(reference)
    };
    let record = RecordBuf {
        creator: object.required("creator")?.value()?,
        hash: object.optional("hash", Node::hash)?.unwrap_or_default(),
        body,
        salt: object.optional("salt", salt)?.unwrap_or_default(),
        references: object
            .optional("references", |list| list.list(&mut read_reference))?
            .unwrap_or_default(),
        signature: object.optional("signature", Node::hex)?.unwrap_or_default(),
    };
    Ok((record, gaps))
}

/// The reference, and whether its hash was given.
pub fn reference(node: &Node, may_lack_hash: bool) -> Result<(ReferenceBuf, bool)> {
    let object = node.object(&["creator", "hash"])?;
    let hash = if may_lack_hash {
        object.optional("hash", Node::hash)?
    } else {
        Some(object.required("hash")?.hash()?)
    };
    let given = hash.is_some();
    Ok((
        ReferenceBuf {
            creator: object.required("creator")?.value()?,
            hash: hash.unwrap_or_default(),
        },
        given,
    ))
}

/// A string is hex, as `decode` writes it. A number is itself.
fn salt(node: &Node) -> Result<Salt> {
    if node.is_string() { node.value() } else { node.number().map(Salt) }
}
