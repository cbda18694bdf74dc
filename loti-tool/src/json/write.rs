//! The JSON that scripts rely on. Numbers that readers would round are written as strings.

use std::fmt::Display;
use std::io;

use loti_core::dissect::{Dissection, Loti, Parsed};
use loti_core::proof::Proof;
use loti_core::verify::{Bounds, Finding, Verdict};
use loti_core::wire::{Body, Chain, Datagram, Message, NodeId, Record, Reference};
use serde::ser::{Serialize, SerializeStruct, Serializer};
use serde_json::ser::Formatter;

use crate::labels::Labels;
use crate::pipeline::Examined;

/// Appends `value` as one line.
pub fn line(out: &mut Vec<u8>, value: &impl Serialize) {
    // Nothing here has a key that is not a string, and writing to a Vec cannot fail.
    let _ = value
        .serialize(&mut serde_json::Serializer::with_formatter(&mut *out, BytesAsHex([0; 192])));
    out.push(b'\n');
}

/// Writes bytes as a hex string, without the search for characters to escape that a string gets.
struct BytesAsHex([u8; 192]);

impl Formatter for BytesAsHex {
    fn write_byte_array<W: ?Sized + io::Write>(
        &mut self,
        writer: &mut W,
        bytes: &[u8],
    ) -> io::Result<()> {
        writer.write_all(b"\"")?;
        for chunk in bytes.chunks(self.0.len() / 2) {
            let digits = &mut self.0[..2 * chunk.len()];
            const_hex::encode_to_slice(chunk, digits).map_err(io::Error::other)?;
            writer.write_all(digits)?;
        }
        writer.write_all(b"\"")
    }
}

/// Lower-case hex, when written by [`line`].
#[derive(Clone)]
struct Bytes<T>(T);

impl<T: AsRef<[u8]>> Serialize for Bytes<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0.as_ref())
    }
}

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

struct List<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for List<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

/// Gives a type of `loti-core` its JSON form.
struct Json<T>(T);

/// Implements `Serialize` as an object, whose members the body adds with `put!`.
macro_rules! object {
    ($type:ty, |$this:pat_param, $object:ident| $body:block) => {
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let ($this, mut $object) = (self, serializer.serialize_struct("", 1)?);
                $body
                $object.end()
            }
        }
    };
}

macro_rules! put {
    ($object:ident, $($key:literal: $value:expr),+ $(,)?) => {{
        $($object.serialize_field($key, &$value)?;)+
    }};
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

/// Bounds, and whether they are proven or only claimed.
pub fn bounds(bounds: Bounds, proven: bool) -> serde_json::Value {
    let (lower, upper) = (bounds.lower.0.to_string(), bounds.upper.0.to_string());
    serde_json::json!({"reference": bounds.clock.to_string(), "lower": lower, "upper": upper, "proven": proven})
}

pub fn seconds(nanoseconds: i64) -> f64 {
    nanoseconds as f64 / 1e9
}

pub struct FindingJson<'a>(pub &'a Finding);

object!(FindingJson<'_>, |FindingJson(finding), object| {
    put!(object,
        "code": finding.code.name(),
        "severity": finding.code.severity().name(),
        "message": finding.message,
        "offset": finding.span.as_ref().map(|span| span.start),
    );
});

fn put_loti<O: SerializeStruct>(
    object: &mut O,
    loti: &Loti,
    length: usize,
) -> Result<(), O::Error> {
    let whole = loti.report.verdict != Verdict::Incomplete;
    let fields_suffice = match loti.parsed {
        Parsed::Datagram(parsed) => {
            let datagram = parsed.as_ref().ok().filter(|_| whole);
            put!(object, "loti": datagram.map(Json));
            datagram.is_some_and(|datagram| datagram.trailing.is_empty())
        }
        Parsed::Proof(parsed) => {
            put!(object, "proof": parsed.as_ref().ok().map(Json));
            parsed.is_ok_and(|proof| proof.trailing.is_empty())
        }
    };
    if !fields_suffice {
        put!(object, "raw": Bytes(loti.bytes));
    }
    if !whole {
        put!(object, "length": length);
    }
    if let [chain] = &loti.report.chains[..]
        && let Some(bounds) = chain.bounds
    {
        put!(object, "bounds": self::bounds(bounds, chain.verdict == Verdict::Valid));
    }
    if let Some(discovery) = loti.links.discovery {
        put!(object, "discovery": discovery);
    }
    Ok(())
}

object!(Json<(&Examined<'_>, &Labels<'_>)>, |Json((examined, labels)), object| {
    let loti = &examined.loti;
    if let Some(input) = labels.input {
        put!(object, "input": input);
    }
    put!(object,
        "frame": examined.origin.frame,
        "time": labels.time,
        "src": labels.ends.map(|ends| &ends[0]),
        "dst": labels.ends.map(|ends| &ends[1]),
    );
    put_loti(&mut object, loti, examined.packet.length())?;
    put!(object,
        "verdict": loti.verdict().name(),
        "findings": List(loti.findings().into_iter().flatten().map(FindingJson)),
    );
});

/// Appends the line of `decode --json`.
pub fn packet(out: &mut Vec<u8>, examined: &Examined, labels: &Labels) {
    line(out, &Json((examined, labels)));
}
