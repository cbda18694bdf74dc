//! The JSON that scripts rely on.

use std::io;

use loti_core::verify::{Bounds, Finding, Verdict};
use serde::ser::{Serialize, SerializeStruct, Serializer};
use serde_json::ser::Formatter;

use crate::labels::Labels;
use crate::protocol::{Decoded, Examined};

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

// After the macros, which they use.
mod companions;
mod loti;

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

object!(Json<(&Examined<'_>, &Labels<'_>)>, |Json((examined, labels)), object| {
    let shown = examined.dissection();
    if let Some(input) = labels.input {
        put!(object, "input": input);
    }
    put!(object,
        "frame": examined.origin.frame,
        "time": labels.time,
        "src": labels.ends.map(|ends| &ends[0]),
        "dst": labels.ends.map(|ends| &ends[1]),
    );
    let is_whole = shown.verdict() != Verdict::Incomplete;
    let fields_suffice = match &examined.decoded {
        Decoded::Loti(loti) => loti::put(&mut object, loti, is_whole)?,
        Decoded::OpenMv(openmv) => companions::put_openmv(&mut object, openmv, is_whole)?,
        Decoded::OpenNngp(opennngp) => companions::put_opennngp(&mut object, opennngp)?,
    };
    if !(fields_suffice && is_whole) {
        put!(object, "raw": Bytes(shown.bytes()));
    }
    if !is_whole {
        put!(object, "length": examined.packet.length());
    }
    if let Some(loti) = examined.loti() {
        loti::put_derived(&mut object, loti)?;
    }
    put!(object,
        "verdict": shown.verdict().name(),
        "findings": List(shown.findings().into_iter().flatten().map(FindingJson)),
    );
});

/// Appends the line of `decode --json`.
pub fn packet(out: &mut Vec<u8>, examined: &Examined, labels: &Labels) {
    line(out, &Json((examined, labels)));
}
