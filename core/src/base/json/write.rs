//! Writes the JSON that scripts rely on.

use std::fmt::Display;
use std::io;

use serde::ser::{Serialize, SerializeStruct, Serializer};
use serde_json::ser::Formatter;

use crate::base::finding::Finding;

/// Appends `value` as one line.
pub fn line(out: &mut Vec<u8>, value: &impl Serialize) {
    append(out, value);
    out.push(b'\n');
}

fn append(out: &mut Vec<u8>, value: &impl Serialize) {
    // Nothing here has a key that is not a string, and writing to a Vec cannot fail.
    let _ = value.serialize(&mut serde_json::Serializer::with_formatter(out, BytesAsHex([0; 192])));
}

/// The object of one line, to which generic code and a protocol both add.
pub struct Members<'a> {
    out: &'a mut Vec<u8>,
    separator: u8,
}

impl<'a> Members<'a> {
    pub(crate) fn start(out: &'a mut Vec<u8>) -> Self {
        Self { out, separator: b'{' }
    }

    /// Appends one member.
    #[inline]
    pub fn put(&mut self, key: &'static str, value: impl Serialize) {
        self.out.extend([std::mem::replace(&mut self.separator, b','), b'"']);
        self.out.extend_from_slice(key.as_bytes());
        self.out.extend_from_slice(b"\":");
        append(self.out, &value);
    }

    pub(crate) fn end(self) {
        self.out.extend_from_slice(b"}\n");
    }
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
            hex::encode_to_slice(chunk, digits).map_err(io::Error::other)?;
            writer.write_all(digits)?;
        }
        writer.write_all(b"\"")
    }
}

/// Lower-case hex, when written by this module.
#[derive(Clone)]
pub struct AsHex<T>(pub T);

impl<T: AsRef<[u8]>> Serialize for AsHex<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0.as_ref())
    }
}

/// A value as the string that it displays as.
pub struct AsText<T>(pub T);

impl<T: Display> Serialize for AsText<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

pub struct List<I>(pub I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for List<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

/// A value in its JSON form. The public types do not implement `Serialize`, which keeps serde out of the public API.
pub struct AsJson<T>(pub T);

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

pub(crate) use {object, put};

/// A duration as JSON gives it.
pub fn seconds(nanoseconds: i64) -> f64 {
    nanoseconds as f64 / 1e9
}

object!(AsJson<&Finding>, |AsJson(finding), object| {
    put!(object,
        "code": finding.code.name(),
        "severity": finding.code.severity().name(),
        "message": finding.message,
        "offset": finding.span.as_ref().map(|span| span.start),
    );
    if let Some(hint) = finding.hint {
        put!(object, "hint": hint);
    }
});
