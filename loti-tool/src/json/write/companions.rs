//! OpenMV packets and OpenNNGP datagrams.

use loti_core::limits;
use loti_core::openmv::{self, OpenMv, Part};
use loti_core::opennngp::{self, OpenNngp};
use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::{Bytes, Json, List};
use crate::json::read;

object!(Json<openmv::Packet<'_>>, |Json(openmv::Packet { header, payload, .. }), object| {
    put!(object,
        "seq": header.seq,
        "channel": header.channel,
        "flags": header.flags.0,
        "opcode": header.opcode.0,
        "length": payload.len(),
        "payload": Bytes(payload),
    );
});

struct Joined<'a>(&'a [u8], u32);

object!(Joined<'_>, |Joined(message, fragments), object| {
    // A longer line could not be read back.
    let payload = (message.len() <= limits::TEXT_BYTES.most / 4).then_some(Bytes(message));
    put!(object, "fragments": fragments, "length": message.len(), "payload": payload);
});

/// Tells whether the fields alone give the bytes back.
pub fn put_openmv<O: SerializeStruct>(
    object: &mut O,
    piece: &OpenMv,
    is_whole: bool,
) -> Result<bool, O::Error> {
    let packet = openmv::parse(piece.bytes).ok().filter(|_| is_whole);
    put!(object, "openmv": packet.map(Json));
    if packet.is_some() {
        put!(object, "from": piece.context.sender.name());
    }
    if let Part::Last { message, fragments } = &piece.context.part {
        put!(object, "message": Joined(message, *fragments));
    }
    Ok(read::openmv::covered(piece.bytes).as_deref() == Some(piece.bytes))
}

object!(Json<opennngp::Record>, |Json(record), object| {
    put!(object, "command": record.command, "option": record.option, "id": record.id);
    match record.value() {
        Some(value) if !value.is_finite() => {
            put!(object, "value": value.to_string().to_lowercase())
        }
        // As a double, so that a reader gets the very number that was sent.
        value => put!(object, "value": value.map(f64::from)),
    }
});

object!(Json<opennngp::Message<'_>>, |Json(message), object| {
    put!(object, "version": message.version, "length": message.length, "records": List(message.records().map(Json)));
});

/// Tells whether the fields alone give the bytes back.
pub fn put_opennngp<O: SerializeStruct>(
    object: &mut O,
    datagram: &OpenNngp,
) -> Result<bool, O::Error> {
    put!(object, "opennngp": opennngp::parse(datagram.bytes).ok().map(Json));
    Ok(read::opennngp::covered(datagram.bytes).as_deref() == Some(datagram.bytes))
}
