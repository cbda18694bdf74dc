//! What may turn out to be a finding, and which of that has been reported.

use foldhash::{HashMap, HashSet};
use loti_proof::Name;

use super::skew::Timing;
use super::store::Index;
use crate::base::finding::{Code, Finding};
use crate::base::origin::Origin;
use crate::loti::wire::layout::{HASH, ID, NUMBER, PREFIX};
use crate::loti::wire::{Label, NodeId, Timestamp};

/// A finding that rests on several records: a fork, a second reading, or a skewed clock.
#[derive(Clone, Debug)]
pub(crate) struct Accusation {
    /// The creator of those records.
    pub node: NodeId,
    /// The datagram or file that raised the accusation.
    pub origin: Origin,
    pub finding: Finding,
    /// Whether the user selected that datagram.
    pub selected: bool,
    /// For a skewed clock: its offset in nanoseconds, and the capture's time then.
    pub skew: Option<(i64, Timestamp)>,
}

/// What the user is told of once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Matter {
    /// By predecessor and chain.
    Fork(Name, u64),
    /// By the length of the later reading's content.
    Conflict(Name, Option<usize>),
    Skew(NodeId),
}

/// Where a record stood when it gave grounds for a finding.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub origin: Origin,
    pub selected: bool,
    /// The record's label and offset, if the packet holds it.
    pub place: Option<(Label, usize)>,
}

impl Site {
    /// The finding points at the record's timestamp if it is about a skew, and else at its hash.
    pub fn accuse(self, node: NodeId, code: Code, what: String) -> Accusation {
        let finding = match self.place {
            Some((label, offset)) => {
                let hash = offset + ID + PREFIX..offset + ID + PREFIX + HASH;
                let (field, span) = match code {
                    Code::ClockSkew => ("timestamp", hash.end + NUMBER..hash.end + 2 * NUMBER),
                    _ => ("hash", hash),
                };
                Finding::at(code, format_args!("{label}.{field}"), span, what)
            }
            None => Finding::new(code, what),
        };
        Accusation { node, origin: self.origin, finding, selected: self.selected, skew: None }
    }
}

/// What the latest packet has given grounds for.
#[derive(Clone, Copy)]
pub(super) enum Grounds {
    Rival(Index),
    Reading(Index),
    /// An index into the suspects.
    Skew(usize),
}

/// The grounds for accusations in the records at hand. The grounds are forgotten with those records.
#[derive(Clone, Default)]
pub(super) struct Docket {
    /// Of each second successor and each second reading.
    pub sites: HashMap<Index, Site>,
    pub second_readings: Vec<Index>,
    /// The timings that are off, each with its site.
    pub suspects: Vec<Timing>,
    pub suspect_sites: HashMap<usize, Site>,
    /// For each capture: the clock events that a response showed before their own timestamps.
    pub early: HashSet<(u32, Index)>,
    pub fresh: Vec<Grounds>,
}

impl Docket {
    /// About how much memory the docket takes.
    pub fn size(&self) -> usize {
        2 * size_of::<Site>() * (self.sites.len() + self.suspect_sites.len())
            + size_of_val(&self.suspects[..])
    }
}
