//! Who is where, so that a node looks the same all over the page.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use loti_core::inspect::Names;
use loti_core::traffic::Statistics;
use loti_core::wire::NodeId;
use maud::{Markup, html};

/// How many nodes have a row in the table of nodes.
pub const MOST_NODES: usize = 1000;

pub struct Directory<'a> {
    pub names: &'a Names,
    /// The nodes that have a row, each with its first address.
    listed: BTreeMap<NodeId, Option<SocketAddr>>,
    speakers: BTreeMap<SocketAddr, NodeId>,
}

impl<'a> Directory<'a> {
    pub fn new(names: &'a Names, statistics: &Statistics) -> Self {
        let nodes = statistics.nodes();
        let listed = nodes.iter().take(if statistics.datagrams > 0 { MOST_NODES } else { 0 });
        let speakers =
            nodes.iter().flat_map(|(id, node)| node.addresses.iter().map(|at| (*at, *id)));
        Self {
            names,
            listed: listed.map(|(id, node)| (*id, node.addresses.first().copied())).collect(),
            speakers: speakers.collect(),
        }
    }

    /// A message, with each whole id in it as the page shows that node.
    pub fn shorten_ids(&self, message: &str) -> String {
        let shorten = |word: &str| {
            let digits = word.trim_end_matches(|it: char| !it.is_ascii_hexdigit());
            match digits
                .parse()
                .ok()
                .filter(|it| digits.len() == 32 && self.listed.contains_key(it))
            {
                Some(node) => format!("{}{}", self.names.of(node), &word[digits.len()..]),
                None => word.into(),
            }
        };
        message.split_inclusive(|it: char| !it.is_ascii_hexdigit()).map(shorten).collect()
    }

    pub fn node(&self, node: NodeId) -> Markup {
        self.at(Some(node), None)
    }

    /// A node's name or short id, and its address. Either is looked up if it is not given.
    pub fn at(&self, node: Option<NodeId>, address: Option<SocketAddr>) -> Markup {
        let node = node.or_else(|| self.speakers.get(&address?).copied());
        let row = node.and_then(|node| self.listed.get_key_value(&node));
        let address = address.or(row.and_then(|(_, address)| *address));
        html! {
            a.node href=[row.map(|(node, _)| format!("#node-{node}"))] {
                bdi { @if let Some(node) = node { (self.names.of(node)) } @else { "unknown node" } }
                @if let Some(address) = address { " " span { "(" (address) ")" } }
            }
        }
    }
}
