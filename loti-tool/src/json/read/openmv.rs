//! An OpenMV packet from its fields. Both CRCs are computed.

use anyhow::Result;
use loti_core::openmv::{self, Crcs, Header};

use super::node::Node;
use crate::values;

pub fn packet(node: &Node) -> Result<Vec<u8>> {
    let object = node.object(&["seq", "channel", "flags", "opcode", "length", "payload"])?;
    let opcode = object.required("opcode")?;
    let header = Header {
        seq: object.optional("seq", Node::number)?.unwrap_or(0),
        channel: object.optional("channel", Node::number)?.unwrap_or(0),
        flags: object.optional("flags", |flags| flags.parsed(values::flags))?.unwrap_or_default(),
        opcode: opcode.parsed(values::opcode)?,
    };
    let payload = object.optional("payload", Node::hex)?.unwrap_or_default();
    if let Some(length) = object.get("length")
        && length.number::<usize>()? != payload.len()
    {
        return Err(length.wrong(format_args!(
            "expected {}, the payload's size, or no length at all",
            payload.len()
        )));
    }
    openmv::encode(header, &payload, Crcs::default()).map_err(|error| node.error(error))
}

pub fn covered(raw: &[u8]) -> Option<Vec<u8>> {
    let packet = openmv::parse(raw).ok()?;
    openmv::encode(packet.header, packet.payload, Crcs::default()).ok()
}
