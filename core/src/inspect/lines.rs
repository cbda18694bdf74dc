//! A packet as a line of JSON, and back.

use serde::Deserialize;

use super::inspected::Inspected;
use super::protocols::PROTOCOLS;
use crate::base::flow::{Carrier, Flow};
use crate::base::json::{
    AsHex, AsJson, HexBytes, Json, JsonError, List, Members, Number, Sealing, Shape, Typed, Word,
};
use crate::base::labels::{Labels, usb_endpoint};
use crate::base::origin::Origin;
use crate::base::packet::{Loss, Packet, Shortfall};
use crate::base::protocol::Protocol;
use crate::loti::json::write::put_derived;

const OWN_KEYS: [&str; 6] = ["raw", "length", "frame", "time", "src", "dst"];
const DERIVED_KEYS: [&str; 3] = ["verdict", "findings", "input"];

/// Appends the packet as one line of JSON.
pub fn write_line(out: &mut Vec<u8>, inspected: &Inspected, labels: &Labels) {
    write_line_with(out, inspected, labels, |_| {});
}

/// Like [`write_line`], with the keys that `add` puts at the end.
pub fn write_line_with(
    out: &mut Vec<u8>,
    inspected: &Inspected,
    labels: &Labels,
    add: impl FnOnce(&mut Members),
) {
    let Inspected { origin, packet, dissection, .. } = inspected;
    let mut line = Members::start(out);
    if let Some(input) = labels.input {
        line.put("input", input);
    }
    line.put("frame", origin.frame);
    line.put("time", labels.time);
    line.put("src", labels.ends.map(|ends| &ends[0]));
    line.put("dst", labels.ends.map(|ends| &ends[1]));
    if !dissection.put_fields(&packet.payload, &mut line) || packet.shortfall.is_some() {
        line.put("raw", AsHex(&packet.payload));
    }
    if packet.shortfall.is_some() {
        line.put("length", packet.length());
    }
    if let Some(checked) = dissection.loti() {
        put_derived(checked, &mut line);
    }
    line.put("verdict", inspected.verdict().name());
    line.put("findings", List(inspected.findings().map(AsJson)));
    add(&mut line);
    line.end();
}

fn shapes() -> impl Iterator<Item = (&'static Protocol, &'static Shape)> {
    PROTOCOLS.iter().flat_map(|&protocol| protocol.json.iter().map(move |shape| (protocol, shape)))
}

/// Reads a line of [`write_line`], or a bare object of one protocol. `unnamed` is the protocol of a line
/// that has only `raw`.
pub fn read_line(
    json: &Json,
    unnamed: &'static Protocol,
    sealing: &mut Sealing,
) -> Result<(Origin, &'static Protocol, Packet), JsonError> {
    let line = Line { json, members: json.members()? };
    if let Some((protocol, shape)) =
        shapes().find(|(_, shape)| shape.marks.iter().any(|key| line.has(key)))
    {
        return Ok((Origin::default(), protocol, protocol.given((shape.encode)(json, sealing)?)));
    }
    line.check_keys()?;
    let (protocol, payload) = line.payload(unnamed, sealing)?;
    let mut packet = Packet { carrier: line.carrier(protocol)?, ..protocol.given(payload) };
    let length = line.read("length")?.map(|Number::<u32>(length)| length as usize);
    let length = length.filter(|&length| length > packet.payload.len());
    packet.shortfall = length.map(|length| Shortfall { length, loss: Loss::Recorded });
    let frame = line.read("frame")?.map(|Number(frame)| frame);
    let time = line.read("time")?.map(|Typed(time)| time);
    Ok((Origin { frame, time, ..Origin::default() }, protocol, packet))
}

/// A line's keys depend on the list of protocols, so no struct can name them.
struct Line<'a> {
    json: &'a Json<'a>,
    members: Vec<(String, Json<'a>)>,
}

impl<'a> Line<'a> {
    fn has(&self, key: &str) -> bool {
        self.members.iter().any(|(other, _)| other == key)
    }

    /// A member, unless it is absent or null.
    fn get(&self, key: &str) -> Option<&Json<'a>> {
        self.members.iter().find(|(other, it)| other == key && !it.is_null()).map(|(_, it)| it)
    }

    fn read<T: Deserialize<'a>>(&self, key: &str) -> Result<Option<T>, JsonError> {
        self.get(key).map(Json::read).transpose()
    }

    fn check_keys(&self) -> Result<(), JsonError> {
        let mut known: Vec<_> = shapes().map(|(_, shape)| shape.key).chain(OWN_KEYS).collect();
        known.extend(DERIVED_KEYS.iter().chain(shapes().flat_map(|(_, shape)| shape.derived)));
        for (index, (key, value)) in self.members.iter().enumerate() {
            if !known.contains(&key.as_str()) {
                return Err(value.unknown_key(known.join(", ")));
            } else if self.members[..index].iter().any(|(earlier, _)| earlier == key) {
                return Err(value.given_twice());
            }
        }
        Ok(())
    }

    fn carrier(&self, protocol: &Protocol) -> Result<Carrier, JsonError> {
        let ends = self.read::<Word>("src")?.zip(self.read::<Word>("dst")?);
        let endpoint = ends.and_then(|(src, dst)| usb_endpoint(&src.text, &dst.text));
        if let Some(endpoint) = endpoint.filter(|_| protocol.streaming.is_some()) {
            return Ok(Carrier::Usb(endpoint));
        }
        let ends = self.read("src")?.zip(self.read("dst")?);
        Ok(ends.map_or(Carrier::Bare, |(Typed(src), Typed(dst))| Carrier::Udp(Flow { src, dst })))
    }

    fn payload(
        &self,
        unnamed: &'static Protocol,
        sealing: &mut Sealing,
    ) -> Result<(&'static Protocol, Vec<u8>), JsonError> {
        let raw = self.read("raw")?.map(|HexBytes(raw)| raw);
        let mut given =
            shapes().filter_map(|(protocol, shape)| Some((protocol, shape, self.get(shape.key)?)));
        let Some((protocol, shape, fields)) = given.next() else {
            // A key whose value is null still names the protocol.
            let named =
                shapes().find(|(_, shape)| self.has(shape.key)).map(|(protocol, _)| protocol);
            let nothing = || {
                self.json.error(format_args!(
                    "expected the key \"{}\", \"raw\" or \"type\"",
                    unnamed.name
                ))
            };
            return Ok((named.unwrap_or(unnamed), raw.ok_or_else(nothing)?));
        };
        let key = shape.key;
        if let Some((_, other, value)) = given.next() {
            return Err(value.error(format_args!("give \"{key}\" or \"{}\", not both", other.key)));
        }
        let encoded = (shape.encode)(fields, sealing)?;
        match raw {
            // There is no telling which of the two was edited, and either edit would be lost.
            Some(raw) if (shape.covered)(&raw).as_ref() != Some(&encoded) => {
                Err(self.json.member("raw").error(format_args!(
                    "\"raw\" and the fields disagree, so one of them was edited. Keep only the edited one: \
                     `jq 'del(.raw)'` builds from the fields, and `jq '.{key} = null'` keeps \"raw\"",
                )))
            }
            raw => Ok((protocol, raw.unwrap_or(encoded))),
        }
    }
}
