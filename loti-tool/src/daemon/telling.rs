//! A proof as the reply to a control request.

use loti_core::proof::ProofBuf;
use loti_core::text::Hex;
use loti_core::wire::{ChainBuf, NodeId, RecordBuf};

use super::control::{Fields, fields};

/// How the outcome of a query is to be worded.
#[derive(Clone, Copy)]
pub enum Telling {
    Bounds,
    Chain,
    Order,
    Proof,
}

pub fn id(node: NodeId) -> String {
    format!("0x{node}")
}

pub fn printable(content: &[u8]) -> String {
    content
        .iter()
        .map(|&byte| if (b' '..=b'~').contains(&byte) { byte as char } else { '.' })
        .collect()
}

impl Telling {
    pub fn tell(self, proof: &ProofBuf) -> Fields {
        let chain = &proof.chain;
        let event = proof.chain.event.hash.view();
        let (lower, upper) =
            chain.bounds().map_or((0, 0), |bounds| (bounds.lower.0, bounds.upper.0));
        let length = |chain: &ChainBuf| chain.lower.len() + chain.upper.len();
        let clocks = |key: &str, records: &[RecordBuf]| -> Fields {
            let line = |record: &RecordBuf| {
                let time = record.tick().map_or(0, |tick| tick.timestamp.0);
                (
                    key.into(),
                    format!("creator={} hash={} ts={time}", id(record.creator), record.hash.view()),
                )
            };
            records.iter().map(line).collect()
        };
        match (self, &proof.second) {
            (Self::Proof, second) => {
                let file = fields! {
                    "proof": Hex(&proof.encode()),
                    "kind": proof.kind.name(),
                    "reference": id(proof.reference),
                    "chainLength": length(chain),
                };
                let outcome = match second {
                    Some((second, order)) => {
                        fields! {"chain2Length": length(second), "order": order}
                    }
                    None => fields! {"lower": lower, "upper": upper},
                };
                [file, outcome].concat()
            }
            (Self::Order, Some((second, order))) => {
                fields! {"event1": event, "event2": second.event.hash.view(), "order": order}
            }
            (Self::Chain, _) => [
                fields! {"reference": id(proof.reference)},
                clocks("lower", &chain.lower),
                fields! {"event": event, "content": printable(chain.event.content())},
                clocks("upper", &chain.upper),
                fields! {"clockEvents": length(chain)},
            ]
            .concat(),
            _ => {
                fields! {"event": event, "lower": lower, "upper": upper, "interval": upper.abs_diff(lower)}
            }
        }
    }
}
