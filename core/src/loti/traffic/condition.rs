//! Whether a network may be called healthy.

use std::fmt;

use crate::base::text::Count;

/// What the inputs show of a network, and what they leave in doubt.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// How many nodes gossip.
    pub nodes: usize,
    /// Pairs of addresses with gossip between them at the end.
    pub links: usize,
    /// How many clocks had a signed time that could be compared with the capture's time.
    pub clocks: usize,
    /// Each is a reason why the network cannot be called healthy.
    pub doubts: Vec<String>,
}

/// What the inputs allow to be said.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    /// No incident is open, and nothing is in doubt.
    Healthy,
    /// An incident is still open.
    Broken,
    /// No incident is open, but there are these doubts.
    CannotTell(Vec<String>),
}

impl Scope {
    /// A network is healthy only if nothing is in doubt.
    pub fn condition(&self, open_incidents: usize, is_all_read: bool) -> Condition {
        let unread = (!is_all_read).then(|| "not everything could be read".into());
        match unread.into_iter().chain(self.doubts.iter().cloned()).collect::<Vec<_>>() {
            _ if open_incidents > 0 => Condition::Broken,
            doubts if doubts.is_empty() => Condition::Healthy,
            doubts => Condition::CannotTell(doubts),
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} and {} in view; ", Count(self.nodes, "node"), Count(self.links, "link"))?;
        match self.clocks {
            0 => f.write_str("no clock could be checked"),
            clocks => write!(f, "{} could be checked", Count(clocks, "clock")),
        }
    }
}
