//! Finds the objects in a stream of JSON, whether it is lines, pretty-printed, or an array, so that
//! each can be read alone and in bounded memory.

use std::fmt;

use anyhow::{Result, bail, ensure};
use bytes::{Buf, Bytes, BytesMut};
use loti_core::limits;
use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor,
};

pub struct Splitter {
    /// The line number of the buffer's first byte.
    line: usize,
    in_array: bool,
}

impl Splitter {
    pub fn new(line: usize) -> Self {
        Self { line, in_array: false }
    }

    /// Takes the next whole object off `buffer`, with the number of its first line.
    pub fn next(&mut self, buffer: &mut BytesMut) -> Result<Option<(usize, Bytes)>> {
        loop {
            let Some(&byte) = buffer.first() else { return Ok(None) };
            match (byte, self.in_array) {
                (b'{', _) => break,
                (b'[', false) | (b']', true) => self.in_array = !self.in_array,
                (b'\n', _) => self.line += 1,
                (b' ' | b'\t' | b'\r', _) | (b',', true) => {}
                _ => bail!(
                    "line {}: expected a JSON object, found '{}'",
                    self.line,
                    byte.escape_ascii()
                ),
            }
            buffer.advance(1);
        }
        let line = self.line;
        let most = limits::TEXT_BYTES.most;
        let mut values = serde_json::Deserializer::from_slice(&buffer[..buffer.len().min(most)])
            .into_iter::<Shallow>();
        match values.next() {
            Some(Ok(_)) => {
                let size = values.byte_offset();
                let object = buffer.split_to(size).freeze();
                self.line += memchr::memchr_iter(b'\n', &object).count();
                Ok(Some((line, object)))
            }
            Some(Err(error)) if !error.is_eof() => {
                let message = error.to_string();
                let cause =
                    message.rsplit_once(" at line ").map_or(&message[..], |(cause, _)| cause);
                let line = line + error.line().saturating_sub(1);
                ensure!(!error.is_data(), "line {line}: {cause}");
                // serde has gone past the line end by then.
                ensure!(error.column() > 0, "line {}: a string has no closing quote", line - 1);
                bail!("line {line}, column {}: not valid JSON: {cause}", error.column())
            }
            _ if buffer.len() < most => Ok(None),
            _ => bail!("line {line}: longer than the limit of {most} bytes"),
        }
    }

    pub fn finish(&self, rest: &[u8]) -> Result<()> {
        ensure!(rest.is_empty(), "line {}: the object that starts here is never closed", self.line);
        ensure!(!self.in_array, "line {}: the array is never closed", self.line);
        Ok(())
    }
}

/// Any value that is not nested too deeply. The field is the depth at which the value stands.
#[derive(Clone, Copy)]
struct Shallow(usize);

impl Shallow {
    fn inner<E: Error>(self) -> Result<Self, E> {
        match limits::JSON_DEPTH.most {
            most if self.0 < most => Ok(Self(self.0 + 1)),
            most => Err(E::custom(format_args!("nested deeper than the limit of {most}"))),
        }
    }
}

impl<'a> Deserialize<'a> for Shallow {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(0))
    }
}

impl<'a> DeserializeSeed<'a> for Shallow {
    type Value = Self;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! accept {
    ($($method:ident($($type:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $type)?) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'a> Visitor<'a> for Shallow {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    accept!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<Self, A::Error> {
        while list.next_element_seed(self.inner()?)?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self, A::Error> {
        while map.next_key::<IgnoredAny>()?.is_some() {
            map.next_value_seed(self.inner()?)?;
        }
        Ok(self)
    }
}
