//! The names that a user gives to nodes.

use std::fmt::{self, Display};

use foldhash::HashMap;
pub use loti_proof::{Digest, NodeId, PublicKey, Salt};

use super::text::{Brief, Escaped};

/// The names that the user gave to nodes.
#[derive(Clone, Debug, Default)]
pub struct Names(HashMap<NodeId, String>);

impl Names {
    /// Gives the node a name, which is kept as inert text.
    pub fn insert(&mut self, node: NodeId, name: &str) {
        self.0.insert(node, Escaped(name).to_string());
    }

    /// The name, if the node has one.
    pub fn get(&self, node: NodeId) -> Option<&str> {
        self.0.get(&node).map(String::as_str)
    }

    /// Every node that has a name, in no order.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.0.keys().copied()
    }

    /// The node with this name.
    pub fn node_called(&self, name: &str) -> Option<NodeId> {
        self.0.iter().filter(|(_, known)| *known == name).map(|(node, _)| *node).min()
    }

    /// The node's name, else `#7` for an unsigned node, else the first eight digits of its id.
    pub fn of(&self, node: NodeId) -> impl Display {
        fmt::from_fn(move |f| match (self.get(node), node.number()) {
            (Some(name), _) => f.write_str(name),
            (None, Some(number)) => write!(f, "#{number}"),
            (None, None) => Brief(&node.0).fmt(f),
        })
    }

    /// [`Self::of`] without a formatter.
    pub(crate) fn push_to(&self, node: NodeId, line: &mut String) {
        match self.get(node).is_none() && node.number().is_none() {
            true => Brief(&node.0).push_to(line),
            false => line.push_str(&self.of(node).to_string()),
        }
    }

    /// A message, with the name after each id that has one. An id in a flag's value stays bare.
    pub fn fill_in(&self, message: &str) -> String {
        if self.0.is_empty() {
            return message.into();
        }
        let named = |word: &str| {
            let id = word.trim_end_matches([',', '.', ':', ';']);
            let node = id.parse().ok().filter(|_| id.len() == 2 * size_of::<NodeId>())?;
            Some(format!("{}{}", self.full(node), &word[id.len()..]))
        };
        message
            .split(' ')
            .map(|word| named(word).unwrap_or_else(|| word.into()))
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// The whole id, with the name after it if there is one.
    pub fn full(&self, node: NodeId) -> impl Display {
        fmt::from_fn(move |f| match self.get(node) {
            Some(name) => write!(f, "{node} ({name})"),
            None => node.fmt(f),
        })
    }
}
