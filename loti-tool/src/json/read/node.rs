//! Typed access to JSON that knows the line and path of every value, and keeps all digits of a number.

use std::fmt::{self, Display};
use std::str::FromStr;

use anyhow::{Error, Result, anyhow};
use loti_core::text::{Content, Escaped};
use loti_core::wire::{HashBuf, WireHash, parse_hex};
use serde::de::{Deserializer as _, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::values;

#[derive(Clone)]
pub struct Node<'a> {
    /// A slice of `document`, so its address tells its line.
    text: &'a str,
    document: &'a str,
    first_line: usize,
    pub path: String,
}

/// An object whose keys are all known ones.
pub struct Object<'a> {
    pub node: Node<'a>,
    members: Vec<(String, Node<'a>)>,
}

impl<'a> Node<'a> {
    pub fn parse(document: &'a str, first_line: usize) -> Result<Self> {
        let value: &RawValue = serde_json::from_str(document).map_err(|error| {
            let (message, line) = (error.to_string(), first_line + error.line().saturating_sub(1));
            let cause = message.rsplit_once(" at line ").map_or(&message[..], |(cause, _)| cause);
            anyhow!("line {line}, column {}: not valid JSON: {cause}", error.column())
        })?;
        Ok(Self { text: value.get(), document, first_line, path: String::new() })
    }

    pub fn line(&self) -> usize {
        let before = &self.document[..self.text.as_ptr().addr() - self.document.as_ptr().addr()];
        self.first_line + before.matches('\n').count()
    }

    /// An error that names the line and the path.
    pub fn error(&self, what: impl Display) -> Error {
        match &self.path[..] {
            "" => anyhow!("line {}: {what}", self.line()),
            path => anyhow!("line {}: {path}: {what}", self.line()),
        }
    }

    /// An error that shows the value as it was typed.
    pub fn wrong(&self, why: impl Display) -> Error {
        self.error(format_args!(
            "{why}; found {}",
            Content::preview(self.text.trim_matches('"').as_bytes(), 40)
        ))
    }

    fn child(&self, value: &'a RawValue, step: fmt::Arguments) -> Self {
        Self { text: value.get(), path: format!("{}{step}", self.path), ..*self }
    }

    fn members(&self) -> Result<Vec<(String, Self)>> {
        let members = serde_json::Deserializer::from_str(self.text).deserialize_map(Members);
        let members = members.map_err(|_| self.wrong("expected an object"))?.into_iter();
        Ok(members
            .map(|(key, value)| {
                let node = self.child(value, format_args!(".{}", Escaped(&key)));
                (key, node)
            })
            .collect())
    }

    pub fn keys(&self) -> Result<Vec<String>> {
        Ok(self.members()?.into_iter().map(|(key, _)| key).collect())
    }

    /// One member, whatever else the object holds.
    pub fn peek(&self, key: &str) -> Result<Option<Self>> {
        Ok(self.members()?.into_iter().find(|(other, _)| other == key).map(|(_, node)| node))
    }

    pub fn object(&self, keys: &[&str]) -> Result<Object<'a>> {
        let members = self.members()?;
        for (index, (key, node)) in members.iter().enumerate() {
            if !keys.contains(&key.as_str()) {
                return Err(
                    node.error(format_args!("unknown key; expected one of {}", keys.join(", ")))
                );
            }
            if members[..index].iter().any(|(earlier, _)| earlier == key) {
                return Err(node.error("this key is given twice"));
            }
        }
        Ok(Object { node: self.clone(), members })
    }

    pub fn list<T>(&self, mut read: impl FnMut(&Self) -> Result<T>) -> Result<Vec<T>> {
        let values: Vec<&RawValue> =
            serde_json::from_str(self.text).map_err(|_| self.wrong("expected an array"))?;
        (0..)
            .zip(values)
            .map(|(index, value): (usize, _)| read(&self.child(value, format_args!("[{index}]"))))
            .collect()
    }

    pub fn is_string(&self) -> bool {
        self.text.starts_with('"')
    }

    /// A string's text, or a number's digits.
    pub fn word(&self) -> Result<String> {
        match self.text.as_bytes() {
            [b'"', ..] => {
                serde_json::from_str(self.text).map_err(|_| self.wrong("this is not valid Unicode"))
            }
            [b'-' | b'0'..=b'9', ..] => Ok(self.text.into()),
            _ => Err(self.wrong("expected a string or a number")),
        }
    }

    pub fn value<T: FromStr<Err: Display>>(&self) -> Result<T> {
        self.word()?.trim().parse().map_err(|error| self.wrong(error))
    }

    pub fn hex(&self) -> Result<Vec<u8>> {
        if !self.is_string() {
            return Err(self.wrong("expected hex digits in quotes"));
        }
        parse_hex(&self.word()?).map_err(|error| self.wrong(error))
    }

    /// A whole number, or a string of one in decimal or after `0x`.
    pub fn number<T: TryFrom<u64>>(&self) -> Result<T> {
        self.parsed(values::number)
    }

    /// A value as an argument of the command line would give it.
    pub fn parsed<T>(&self, parse: fn(&str) -> Result<T>) -> Result<T> {
        parse(&self.word()?).map_err(|error| self.wrong(error))
    }

    pub fn hash(&self) -> Result<HashBuf> {
        Ok(WireHash(&self.hex()?).into())
    }
}

impl<'a> Object<'a> {
    /// A member, unless it is absent or null.
    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.members
            .iter()
            .find(|(other, node)| other == key && node.text != "null")
            .map(|(_, node)| node)
    }

    pub fn required(&self, key: &str) -> Result<&Node<'a>> {
        self.get(key).ok_or_else(|| self.node.error(format_args!("the key \"{key}\" is missing")))
    }

    pub fn optional<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Node<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }
}

/// Keeps every member, where a map would drop a repeated key in silence.
struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
