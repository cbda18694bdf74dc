//! LOTI's datagrams and proof files. Numbers that readers would round are written as strings.

use loti_proof::{Bounds, Name};
use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::base::finding::Verdict;
use crate::base::ids::NodeId;
use crate::base::json::{AsHex, AsJson, AsText, List, Members, object, put};
use crate::loti::bundle::{Bundle, EVIDENCE_MAGIC, Statement};
use crate::loti::dissect::{Checked, Loti};
use crate::loti::parsed::{Form, Parsed, Records};
use crate::loti::proof::Proof;
use crate::loti::wire::{Body, Chain, Datagram, Message, Record, Reference, TimeRange};

/// Written as a number while a double can hold it exactly, and as a string above that.
struct Exact(u64);

impl Serialize for Exact {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0 > 1 << 53 {
            serializer.collect_str(&self.0)
        } else {
            serializer.serialize_u64(self.0)
        }
    }
}

fn id(node: NodeId) -> AsHex<[u8; 16]> {
    AsHex(node.0)
}

object!(AsJson<Reference<'_>>, |AsJson(reference), object| {
    put!(object, "creator": id(reference.creator), "hash": AsHex(reference.hash.0));
});

object!(AsJson<Record<'_>>, |AsJson(record), object| {
    put!(object, "creator": id(record.creator), "hash": AsHex(record.hash.0));
    match record.body {
        Body::Content(content) => put!(object, "data": AsHex(content)),
        Body::Tick(tick) => {
            put!(object, "chain": Exact(tick.chain), "timestamp": AsText(tick.timestamp.0))
        }
    }
    put!(object,
        "salt": AsHex(record.salt.0.to_be_bytes()),
        "references": List(record.references.iter().map(AsJson)),
        "signature": AsHex(record.signature),
    );
});

fn put_chain<O: SerializeStruct>(
    object: &mut O,
    chain: &Chain,
    records: Records,
) -> Result<(), O::Error> {
    let records = records.iter().map(|(_, record)| AsJson(record));
    put!(object,
        "event": AsJson(chain.event),
        "lower": List(records.clone().take(chain.lower.len())),
        "upper": List(records.skip(chain.lower.len() + 1)),
    );
    Ok(())
}

object!(AsJson<(Chain<'_>, Records<'_>)>, |AsJson((chain, records)), object| {
    put_chain(&mut object, chain, *records)?
});

object!(AsJson<TimeRange>, |AsJson(range), object| {
    put!(object, "lo": AsText(range.lo.0), "hi": AsText(range.hi.0));
});

object!(AsJson<(&Datagram<'_>, Records<'_>)>, |AsJson((datagram, records)), object| {
    put!(object, "type": datagram.kind().name(), "sender": id(datagram.sender));
    match &datagram.message {
        Message::Notification(tick) => put!(object,
            "chain": Exact(tick.chain),
            "last_hash": AsHex(tick.last_hash.0),
            "neighbor_hash": AsHex(tick.neighbor_hash.0),
        ),
        Message::Request(request) => put!(object,
            "originator": id(request.originator),
            "event": AsJson(request.event),
            "range": AsJson(request.range),
            "hop_limit": Exact(request.hop_limit),
            "path": List(request.path.iter().map(id)),
        ),
        Message::Response(response) => {
            put!(object, "originator": id(response.originator));
            put_chain(&mut object, &response.chain, *records)?;
            put!(object, "path": List(response.path.iter().map(id)));
        }
    }
});

object!(AsJson<(&Proof<'_>, &Parsed<'_>)>, |AsJson((proof, parsed)), object| {
    put!(object,
        "kind": proof.kind.name(),
        "reference": id(proof.reference),
        "public_key": AsHex(proof.public_key),
        "chains": proof.chains().zip(parsed.lists()).map(AsJson).collect::<Vec<_>>(),
    );
    if let Some((_, order)) = proof.second {
        put!(object, "order": order);
    }
});

object!(AsJson<Name>, |AsJson((creator, hash)), object| {
    put!(object, "creator": id(*creator), "hash": AsHex(hash.0));
});

object!(AsJson<(Statement, bool)>, |AsJson((statement, is_signed)), object| {
    match *statement {
        Statement::Order { earlier, later } => {
            put!(object, "type": "order", "earlier": AsJson(earlier), "later": AsJson(later))
        }
        Statement::Fork(node) => put!(object, "type": "fork", "node": id(node)),
    }
    put!(object, "signed": is_signed);
});

/// An evidence file or, without a claim, a snapshot's records.
pub struct EvidenceJson<'a>(pub Bundle<'a>);

object!(EvidenceJson<'_>, |EvidenceJson(bundle), object| {
    if let Some(claim) = bundle.claim {
        put!(object, "claim": AsJson(claim));
    }
    put!(object, "records": List(bundle.records.iter().map(|(_, record)| AsJson(*record))));
});

/// Bounds, and whether they are proven or only claimed.
pub struct BoundsJson(pub Bounds, pub bool);

object!(BoundsJson, |BoundsJson(bounds, is_proven), object| {
    put!(object,
        "reference": AsText(bounds.clock),
        "lower": AsText(bounds.lower.0),
        "upper": AsText(bounds.upper.0),
        "proven": is_proven,
    );
});

/// Tells whether the fields alone give the bytes back.
pub fn put_fields(loti: &Loti, line: &mut Members) -> bool {
    match &loti.parsed.form() {
        Form::Datagram(parsed) => {
            let datagram =
                parsed.as_ref().ok().filter(|_| loti.report.verdict != Verdict::Incomplete);
            line.put("loti", datagram.map(|it| AsJson((it, loti.parsed.all_records()))));
            datagram.is_some_and(|datagram| datagram.trailing.is_empty())
        }
        Form::Proof(parsed) => {
            line.put("proof", parsed.as_ref().ok().map(|it| AsJson((it, &loti.parsed))));
            parsed.is_ok_and(|proof| proof.trailing.is_empty())
        }
        Form::Bundle(_) => {
            let bundle = loti.parsed.bundle();
            let is_evidence = loti.parsed.bytes.starts_with(EVIDENCE_MAGIC);
            let is_whole = is_evidence && bundle.is_some();
            line.put(if is_evidence { "evidence" } else { "snapshot" }, bundle.map(EvidenceJson));
            is_whole
        }
    }
}

pub fn put_derived(Checked { report, context, .. }: &Checked, line: &mut Members) {
    if let [chain] = &report.chains[..]
        && let Some(bounds) = chain.bounds
    {
        line.put("bounds", BoundsJson(bounds, chain.verdict == Verdict::Valid));
    }
    if let Some(discovery) = context.query.discovery {
        line.put("discovery", discovery);
    }
}
