//! Reads JSON into a protocol's serde structs, with errors that name the line and the path.

use std::fmt::{self, Display};
use std::str::FromStr;

use ed25519_dalek::SigningKey;
use serde::de::{Deserialize, Deserializer, Error as _, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_path_to_error::Segment;

use crate::base::hex::{parse_hex, parse_number};
use crate::base::text::{Content, Escaped};

/// One kind of object that describes a packet's bytes.
pub struct Shape {
    /// The object's key in a line.
    pub key: &'static str,
    /// The keys by which the object is recognised when it stands alone.
    pub marks: &'static [&'static str],
    /// The neighboring keys whose values were worked out. They are not read back.
    pub derived: &'static [&'static str],
    pub encode: fn(&Json, &mut Sealing) -> Result<Vec<u8>, JsonError>,
    /// The bytes that come out if the object for some bytes is written and then read again.
    pub covered: fn(&[u8]) -> Option<Vec<u8>>,
}

/// Computes hashes and signatures that were left out.
#[derive(Clone, Default)]
pub struct Sealer {
    pub(crate) keys: Vec<SigningKey>,
    /// Also recompute the hashes and signatures that were given.
    pub rehash: bool,
}

/// What may be filled in while one document is read, and the warnings about that.
#[derive(Default)]
pub struct Sealing<'a> {
    /// `None` when verifying, so that the input is judged as it was given.
    pub sealer: Option<&'a Sealer>,
    /// A warning for each record that could not be signed.
    pub warnings: Vec<JsonError>,
}

/// What is wrong with a value, and where it stands.
#[derive(Clone, Debug, thiserror::Error)]
#[error("line {line}: {path}{}{cause}", if path.is_empty() { "" } else { ": " })]
pub struct JsonError {
    /// From 1.
    pub line: usize,
    /// The keys and indices that lead to the value.
    pub path: String,
    /// What is wrong.
    pub cause: String,
}

/// A value of a well-formed document.
#[derive(Clone)]
pub struct Json<'a> {
    /// A slice of `document`. The slice's address gives its line number.
    text: &'a str,
    document: &'a str,
    first_line: usize,
    path: String,
}

impl<'a> Json<'a> {
    /// The whole document, which starts at this line of its input.
    pub fn new(document: &'a str, first_line: usize) -> Self {
        Self { text: document, document, first_line, path: String::new() }
    }

    /// The value as a Rust type.
    pub fn read<T: Deserialize<'a>>(&self) -> Result<T, JsonError> {
        let mut deserializer = serde_json::Deserializer::from_str(self.text);
        serde_path_to_error::deserialize(&mut deserializer).map_err(|error| {
            let value = error.path().iter().fold(self.clone(), |value, step| match step {
                Segment::Seq { index } => value.element(*index),
                Segment::Map { key } => value.member(key),
                _ => value,
            });
            value.reword(&error.into_inner().to_string())
        })
    }

    /// Rewords one of serde's messages about this value, for somebody who typed the JSON.
    fn reword(&self, message: &str) -> JsonError {
        let message = message.rsplit_once(" at line ").map_or(message, |(cause, _)| cause);
        let named = |start| message.strip_prefix(start).map(|key: &str| key.trim_matches('`'));
        if let Some(key) = named("missing field ") {
            self.missing(key)
        } else if let Some(key) = named("duplicate field ") {
            self.member(key).given_twice()
        } else if named("unknown field ").is_some() {
            let known = message.rsplit_once("`, expected ").map_or("", |(_, known)| known);
            self.unknown_key(
                known.trim_start_matches("one of ").replace('`', "").replace(" or ", ", "),
            )
        } else if message.ends_with("a boolean") {
            self.wrong("expected true or false")
        } else if message.starts_with("invalid ") {
            let is_list = message.ends_with("a sequence");
            self.wrong(if is_list { "expected an array" } else { "expected an object" })
        } else {
            self.wrong(message)
        }
    }

    /// An object's keys and values, as they stand.
    pub fn members(&self) -> Result<Vec<(String, Self)>, JsonError> {
        let members = serde_json::Deserializer::from_str(self.text).deserialize_map(EveryMember);
        let member = |(key, value): (String, &'a RawValue)| {
            let path = format!("{}.{}", self.path, Escaped(&key));
            (key, Self { text: value.get(), path, ..*self })
        };
        Ok(members.map_err(|_| self.wrong("expected an object"))?.into_iter().map(member).collect())
    }

    /// Where to report an error about a key: at the last member with that key, or else at this value.
    pub fn member(&self, key: &str) -> Self {
        let found = self.members().unwrap_or_default().into_iter().rfind(|(other, _)| other == key);
        found.map_or(self.clone(), |(_, value)| value)
    }

    /// The place of an array's element, for an error message.
    pub(crate) fn element(&self, index: usize) -> Self {
        let elements: Vec<&RawValue> = serde_json::from_str(self.text).unwrap_or_default();
        let text = elements.get(index).map_or(self.text, |value| value.get());
        Self { text, path: format!("{}[{index}]", self.path), ..*self }
    }

    /// Whether the value is `null`.
    pub fn is_null(&self) -> bool {
        self.text == "null"
    }

    /// An error at this value.
    pub fn error(&self, cause: impl Display) -> JsonError {
        let before = &self.document[..self.text.as_ptr().addr() - self.document.as_ptr().addr()];
        let line = self.first_line + before.matches('\n').count();
        JsonError { line, path: self.path.clone(), cause: cause.to_string() }
    }

    /// An error that shows the value as it was typed.
    pub fn wrong(&self, why: impl Display) -> JsonError {
        let found = Content::preview(self.text.trim_matches('"').as_bytes(), 40);
        self.error(format_args!("{why}; found {found}"))
    }

    /// The error that this object lacks a key.
    pub fn missing(&self, key: &str) -> JsonError {
        self.error(format_args!("the key \"{key}\" is missing"))
    }

    pub(crate) fn given_twice(&self) -> JsonError {
        self.error("this key is given twice")
    }

    pub(crate) fn unknown_key(&self, known: impl Display) -> JsonError {
        self.error(format_args!("unknown key; expected one of {known}"))
    }
}

/// A string's text, or a number with all its digits.
pub struct Word {
    pub text: String,
    pub is_quoted: bool,
}

impl<'a> Deserialize<'a> for Word {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        let typed = <&RawValue>::deserialize(deserializer)?.get();
        let text = match typed.as_bytes() {
            [b'"', ..] => serde_json::from_str(typed).map_err(|_| "this is not valid Unicode"),
            [b'-' | b'0'..=b'9', ..] => Ok(typed.into()),
            _ => Err("expected a string or a number"),
        };
        Ok(Self { text: text.map_err(D::Error::custom)?, is_quoted: typed.starts_with('"') })
    }
}

/// A value as the command line would take it, in quotes or not.
pub struct Typed<T>(pub T);

impl<'a, T: FromStr<Err: Display>> Deserialize<'a> for Typed<T> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        Word::deserialize(deserializer)?.text.trim().parse().map(Self).map_err(D::Error::custom)
    }
}

/// A whole number, or a string of one in decimal or after `0x`.
#[derive(Default)]
pub struct Number<T>(pub T);

impl<'a, T: TryFrom<u64>> Deserialize<'a> for Number<T> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        parse_number(&Word::deserialize(deserializer)?.text).map(Self).map_err(D::Error::custom)
    }
}

#[derive(Default)]
pub struct HexBytes(pub Vec<u8>);

impl<'a> Deserialize<'a> for HexBytes {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        let word = Word::deserialize(deserializer).ok().filter(|word| word.is_quoted);
        let word = word.ok_or_else(|| D::Error::custom("expected hex digits in quotes"))?;
        parse_hex(&word.text).map(Self).map_err(D::Error::custom)
    }
}

/// Keeps every member, where a map would drop a repeated key in silence.
struct EveryMember;

impl<'a> Visitor<'a> for EveryMember {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
