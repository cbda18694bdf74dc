//! A packet's JSON. Both CRCs are computed when the JSON is read.

use serde::Deserialize;
use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::exchange::{Exchange, Part};
use super::names::{Flags, Opcode};
use super::packet::{self, Crcs, Header, OpenMvPacket};
use crate::base::finding::Verdict;
use crate::base::json::{
    AsHex, AsJson, HexBytes, Json, JsonError, Members, Number, Sealing, Shape, Typed, object, put,
};
use crate::base::limits;

pub const SHAPE: Shape = Shape {
    key: "openmv",
    marks: &["opcode", "seq"],
    derived: &["from", "message"],
    encode,
    covered,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PacketJson {
    seq: Option<Number<u8>>,
    channel: Option<Number<u8>>,
    flags: Option<Typed<Flags>>,
    opcode: Typed<Opcode>,
    length: Option<Number<usize>>,
    payload: Option<HexBytes>,
}

fn encode(json: &Json, _: &mut Sealing) -> Result<Vec<u8>, JsonError> {
    let fields: PacketJson = json.read()?;
    let header = Header {
        seq: fields.seq.unwrap_or_default().0,
        channel: fields.channel.unwrap_or_default().0,
        flags: fields.flags.map(|Typed(flags)| flags).unwrap_or_default(),
        opcode: fields.opcode.0,
    };
    let payload = fields.payload.unwrap_or_default().0;
    if fields.length.is_some_and(|Number(length)| length != payload.len()) {
        let why =
            format_args!("expected {}, the payload's size, or no length at all", payload.len());
        return Err(json.member("length").wrong(why));
    }
    packet::encode(header, &payload, Crcs::default()).map_err(|error| json.error(error))
}

fn covered(raw: &[u8]) -> Option<Vec<u8>> {
    let packet = packet::parse(raw).ok()?;
    packet::encode(packet.header, packet.payload, Crcs::default()).ok()
}

object!(AsJson<OpenMvPacket<'_>>, |AsJson(OpenMvPacket { header, payload, .. }), object| {
    put!(object,
        "seq": header.seq,
        "channel": header.channel,
        "flags": header.flags.0,
        "opcode": header.opcode.0,
        "length": payload.len(),
        "payload": AsHex(payload),
    );
});

struct Joined<'a>(&'a [u8], u32);

object!(Joined<'_>, |Joined(message, fragments), object| {
    // A longer line could not be read back.
    let payload = (message.len() <= limits::TEXT_BYTES.most / 4).then_some(AsHex(message));
    put!(object, "fragments": fragments, "length": message.len(), "payload": payload);
});

/// Tells whether the fields alone give the bytes back.
pub fn put_fields(bytes: &[u8], verdict: Verdict, exchange: &Exchange, line: &mut Members) -> bool {
    let packet = packet::parse(bytes).ok().filter(|_| verdict != Verdict::Incomplete);
    line.put("openmv", packet.map(AsJson));
    if packet.is_some() {
        line.put("from", exchange.sender.name());
    }
    if let Part::Last { message, fragments } = &exchange.part {
        line.put("message", Joined(message, *fragments));
    }
    covered(bytes).as_deref() == Some(bytes)
}
