//! A datagram or a proof file from its fields.

use std::str::FromStr;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::chain::{ChainJson, EventJson, ReferenceJson, TickJson};
use super::evidence::evidence_file;
use crate::base::hex::TextError;
use crate::base::ids::NodeId;
use crate::base::json::{HexBytes, Json, JsonError, Number, Sealing, Shape, Typed};
use crate::base::time::Timestamp;
use crate::loti::proof::{self, ProofBuf, ProofKind};
use crate::loti::wire::{
    self, DatagramBuf, Kind, MessageBuf, NotificationBuf, ReferenceBuf, RequestBuf, ResponseBuf,
    TimeRange, WireHash,
};

pub const SHAPES: &[Shape] = &[
    Shape {
        key: "loti",
        marks: &["type", "sender"],
        derived: &["bounds", "discovery", "preimages"],
        encode: datagram,
        covered,
    },
    Shape { key: "proof", marks: &[], derived: &["snapshot"], encode: proof_file, covered },
    Shape {
        key: "evidence",
        marks: &["claim"],
        derived: &[],
        encode: evidence_file,
        covered: |raw| Some(raw.into()),
    },
];

/// The bytes that come out if `raw` is decoded to fields and encoded again.
fn covered(raw: &[u8]) -> Option<Vec<u8>> {
    let trailing = wire::parse(raw)
        .map(|whole| whole.trailing)
        .or(proof::parse(raw).map(|whole| whole.trailing));
    Some(raw[..raw.len() - trailing.ok()?.len()].to_vec())
}

/// One of `values`, by name or by number.
fn named<T: Copy>(text: &str, values: &[T], name: fn(T) -> &'static str) -> Result<T, TextError> {
    let mut numbered = values.iter().copied().enumerate();
    let found = numbered
        .find(|(number, it)| text.eq_ignore_ascii_case(name(*it)) || text == number.to_string());
    found.map(|(_, value)| value).ok_or_else(|| {
        let names: Vec<_> = values.iter().copied().map(name).collect();
        TextError(format!("expected one of {}", names.join(", ")))
    })
}

struct Named<T>(T);

impl FromStr for Named<Kind> {
    type Err = TextError;

    fn from_str(text: &str) -> Result<Self, TextError> {
        named(text, &Kind::ALL, Kind::name).map(Self)
    }
}

impl FromStr for Named<ProofKind> {
    type Err = TextError;

    fn from_str(text: &str) -> Result<Self, TextError> {
        named(text, &ProofKind::ALL, ProofKind::name).map(Self)
    }
}

#[derive(Deserialize)]
struct HeaderJson {
    r#type: Typed<Named<Kind>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NotificationJson {
    #[serde(rename = "type")]
    _type: IgnoredAny,
    sender: Typed<NodeId>,
    chain: Option<Number<u64>>,
    last_hash: HexBytes,
    neighbor_hash: Option<HexBytes>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RequestJson {
    #[serde(rename = "type")]
    _type: IgnoredAny,
    sender: Typed<NodeId>,
    originator: Option<Typed<NodeId>>,
    event: ReferenceJson<HexBytes>,
    range: Option<RangeJson>,
    hop_limit: Option<Number<u64>>,
    path: Option<Vec<Typed<NodeId>>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct RangeJson {
    lo: Option<Typed<Timestamp>>,
    hi: Option<Typed<Timestamp>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ResponseJson {
    #[serde(rename = "type")]
    _type: IgnoredAny,
    sender: Typed<NodeId>,
    originator: Typed<NodeId>,
    event: EventJson,
    lower: Vec<TickJson>,
    upper: Vec<TickJson>,
    path: Option<Vec<Typed<NodeId>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ProofJson {
    kind: Typed<Named<ProofKind>>,
    reference: Typed<NodeId>,
    public_key: Option<HexBytes>,
    chains: Vec<ChainJson>,
    order: Option<Typed<i8>>,
}

fn nodes(path: Vec<Typed<NodeId>>) -> Vec<NodeId> {
    path.into_iter().map(|Typed(node)| node).collect()
}

fn datagram(json: &Json, sealing: &mut Sealing) -> Result<Vec<u8>, JsonError> {
    let Typed(Named(kind)) = json.read::<HeaderJson>()?.r#type;
    let datagram = match kind {
        Kind::Notification => notification(json.read()?),
        Kind::Request => request(json.read()?),
        Kind::Response => {
            let ResponseJson { sender, originator, event, lower, upper, path, .. } = json.read()?;
            let chain = ChainJson { event, lower, upper }.build(json, sealing)?;
            let path = path.map(nodes).unwrap_or_default();
            let response = ResponseBuf { originator: originator.0, chain, path };
            DatagramBuf::new(sender.0, MessageBuf::Response(response))
        }
    };
    Ok(datagram.encode())
}

fn notification(fields: NotificationJson) -> DatagramBuf {
    let notification = NotificationBuf {
        chain: fields.chain.unwrap_or_default().0,
        last_hash: WireHash(&fields.last_hash.0).into(),
        neighbor_hash: WireHash(&fields.neighbor_hash.unwrap_or_default().0).into(),
    };
    DatagramBuf::new(fields.sender.0, MessageBuf::Notification(notification))
}

fn request(fields: RequestJson) -> DatagramBuf {
    let sender = fields.sender.0;
    let originator = fields.originator.map_or(sender, |Typed(node)| node);
    let RangeJson { lo, hi } = fields.range.unwrap_or_default();
    let request = RequestBuf {
        originator,
        event: ReferenceBuf {
            creator: fields.event.creator.0,
            hash: WireHash(&fields.event.hash.0).into(),
        },
        range: TimeRange {
            lo: lo.map_or(TimeRange::ANY.lo, |Typed(time)| time),
            hi: hi.map_or(TimeRange::ANY.hi, |Typed(time)| time),
        },
        hop_limit: fields.hop_limit.unwrap_or_default().0,
        path: fields.path.map_or_else(|| RequestBuf::shortest_path(originator, sender), nodes),
    };
    DatagramBuf::new(sender, MessageBuf::Request(request))
}

fn proof_file(json: &Json, sealing: &mut Sealing) -> Result<Vec<u8>, JsonError> {
    let ProofJson { kind: Typed(Named(kind)), reference, public_key, chains, order } =
        json.read()?;
    let list = json.member("chains");
    if chains.len() != 1 + usize::from(kind == ProofKind::Order) {
        return Err(list.error("expected two chains in an order proof, and one in any other"));
    }
    let build = |(index, chain): (usize, ChainJson)| chain.build(&list.element(index), sealing);
    let mut chains = chains.into_iter().enumerate().map(build).collect::<Result<Vec<_>, _>>()?;
    let chain = chains.remove(0);
    let second = match (chains.pop(), order) {
        (Some(_), None) => return Err(json.missing("order")),
        (second, order) => second.zip(order.map(|Typed(order)| order)),
    };
    let public_key = public_key.unwrap_or_default().0;
    Ok(ProofBuf { kind, reference: reference.0, public_key, chain, second, trailing: Vec::new() }
        .encode())
}
