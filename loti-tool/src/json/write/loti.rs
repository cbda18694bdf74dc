//! LOTI's datagrams and proof files. Numbers that readers would round are written as strings.

use std::fmt::Display;

use loti_core::dissect::{Loti, Parsed};
use loti_core::proof::Proof;
use loti_core::verify::Verdict;
use loti_core::wire::{Body, Chain, Datagram, Message, NodeId, Record, Reference};
use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::{Bytes, Json, List};

/// A value as the string that it displays as.
struct Text<T>(T);

impl<T: Display> Serialize for Text<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

/// A number while a double can hold it, and a string above.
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

fn id(node: NodeId) -> Bytes<[u8; 16]> {
    Bytes(node.0)
}

object!(Json<Reference<'_>>, |Json(reference), object| {
    put!(object, "creator": id(reference.creator), "hash": Bytes(reference.hash.0));
});

object!(Json<Record<'_>>, |Json(record), object| {
    put!(object, "creator": id(record.creator), "hash": Bytes(record.hash.0));
    match record.body {
        Body::Content(content) => put!(object, "data": Bytes(content)),
        Body::Tick(tick) => {
            put!(object, "chain": Exact(tick.chain), "timestamp": Text(tick.timestamp.0))
        }
    }
    put!(object,
        "salt": Bytes(record.salt.0.to_be_bytes()),
        "references": List(record.references.iter().map(Json)),
        "signature": Bytes(record.signature),
    );
});

fn put_chain<O: SerializeStruct>(object: &mut O, chain: &Chain) -> Result<(), O::Error> {
    put!(object,
        "event": Json(chain.event),
        "lower": List(chain.lower.iter().map(Json)),
        "upper": List(chain.upper.iter().map(Json)),
    );
    Ok(())
}

object!(Json<Chain<'_>>, |Json(chain), object| { put_chain(&mut object, chain)? });

object!(Json<loti_core::wire::TimeRange>, |Json(range), object| {
    put!(object, "lo": Text(range.lo.0), "hi": Text(range.hi.0));
});

object!(Json<&Datagram<'_>>, |Json(datagram), object| {
    put!(object, "type": datagram.kind().name(), "sender": id(datagram.sender));
    match &datagram.message {
        Message::Notification(tick) => put!(object,
            "chain": Exact(tick.chain),
            "last_hash": Bytes(tick.last_hash.0),
            "neighbor_hash": Bytes(tick.neighbor_hash.0),
        ),
        Message::Request(request) => put!(object,
            "originator": id(request.originator),
            "event": Json(request.event),
            "range": Json(request.range),
            "hop_limit": Exact(request.hop_limit),
            "path": List(request.path.iter().map(id)),
        ),
        Message::Response(response) => {
            put!(object, "originator": id(response.originator));
            put_chain(&mut object, &response.chain)?;
            put!(object, "path": List(response.path.iter().map(id)));
        }
    }
});

object!(Json<&Proof<'_>>, |Json(proof), object| {
    put!(object,
        "kind": proof.kind.name(),
        "reference": id(proof.reference),
        "public_key": Bytes(proof.public_key),
        "chains": proof.chains().map(Json).collect::<Vec<_>>(),
    );
    if let Some((_, order)) = proof.second {
        put!(object, "order": order);
    }
});

/// Tells whether the fields alone give the bytes back.
pub fn put<O: SerializeStruct>(
    object: &mut O,
    loti: &Loti,
    is_whole: bool,
) -> Result<bool, O::Error> {
    Ok(match loti.parsed {
        Parsed::Datagram(parsed) => {
            let datagram = parsed.as_ref().ok().filter(|_| is_whole);
            put!(object, "loti": datagram.map(Json));
            datagram.is_some_and(|datagram| datagram.trailing.is_empty())
        }
        Parsed::Proof(parsed) => {
            put!(object, "proof": parsed.as_ref().ok().map(Json));
            parsed.is_ok_and(|proof| proof.trailing.is_empty())
        }
    })
}

pub fn put_derived<O: SerializeStruct>(object: &mut O, loti: &Loti) -> Result<(), O::Error> {
    if let [chain] = &loti.report.chains[..]
        && let Some(bounds) = chain.bounds
    {
        put!(object, "bounds": super::bounds(bounds, chain.verdict == Verdict::Valid));
    }
    if let Some(discovery) = loti.links.discovery {
        put!(object, "discovery": discovery);
    }
    Ok(())
}
