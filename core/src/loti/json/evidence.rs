//! Reads an evidence file. Nothing may be left out of it.

use loti_proof::evidence::{self, Statement};
use serde::Deserialize;

use super::chain::{ReferenceJson, SaltJson};
use crate::base::ids::{Digest, NodeId};
use crate::base::json::{HexBytes, Json, JsonError, Number, Sealing, Typed};
use crate::base::time::Timestamp;
use crate::loti::wire::{BodyBuf, RecordBuf, ReferenceBuf, Tick, WireHash};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EvidenceFile {
    claim: ClaimJson,
    records: Vec<RecordJson>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ClaimJson {
    r#type: Typed<String>,
    earlier: Option<ReferenceJson<Typed<Digest>>>,
    later: Option<ReferenceJson<Typed<Digest>>>,
    node: Option<Typed<NodeId>>,
    signed: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RecordJson {
    creator: Typed<NodeId>,
    hash: HexBytes,
    data: Option<HexBytes>,
    chain: Option<Number<u64>>,
    timestamp: Option<Typed<Timestamp>>,
    salt: SaltJson,
    references: Vec<ReferenceJson<HexBytes>>,
    signature: HexBytes,
}

impl RecordJson {
    fn build(self) -> Option<RecordBuf> {
        let body = match (self.data, self.chain, self.timestamp) {
            (Some(HexBytes(content)), None, None) => BodyBuf::Content(content),
            (None, Some(Number(chain)), Some(Typed(timestamp))) => {
                BodyBuf::Tick(Tick { chain, timestamp })
            }
            _ => return None,
        };
        let reference = |it: &ReferenceJson<HexBytes>| ReferenceBuf {
            creator: it.creator.0,
            hash: WireHash(&it.hash.0).into(),
        };
        Some(RecordBuf {
            creator: self.creator.0,
            hash: WireHash(&self.hash.0).into(),
            body,
            salt: self.salt.0,
            references: self.references.iter().map(reference).collect(),
            signature: self.signature.0,
        })
    }
}

pub fn evidence_file(json: &Json, _: &mut Sealing) -> Result<Vec<u8>, JsonError> {
    let EvidenceFile { claim, records } = json.read()?;
    let name = |it: ReferenceJson<Typed<Digest>>| (it.creator.0, it.hash.0);
    let statement = match (
        &claim.r#type.0[..],
        claim.earlier.map(name),
        claim.later.map(name),
        claim.node,
    ) {
        ("order", Some(earlier), Some(later), None) => Statement::Order { earlier, later },
        ("fork", None, None, Some(Typed(node))) => Statement::Fork(node),
        _ => {
            let expected =
                r#"expected the type "order" with "earlier" and "later", or "fork" with "node""#;
            return Err(json.member("claim").error(expected));
        }
    };
    let build = |(index, record): (usize, RecordJson)| {
        let expected = r#"expected either "data", or "chain" and "timestamp""#;
        record.build().ok_or_else(|| json.member("records").element(index).error(expected))
    };
    let records: Vec<_> = records.into_iter().enumerate().map(build).collect::<Result<_, _>>()?;
    Ok(evidence::encode(statement, claim.signed, &records))
}
