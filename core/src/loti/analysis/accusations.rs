//! Findings against a node. What comes later may refute one, so each is kept with its grounds.

use foldhash::HashMap;

use super::forks::{Fork, Succession};
use super::skew::Skew;
use crate::base::limits::{self, Limit};
use crate::base::origin::Origin;
use crate::loti::verify::Finding;
use crate::loti::wire::NodeId;

/// How many are kept on one matter, in case the first is refuted.
const MOST_PER_MATTER: usize = 16;

/// A `fork` or a `clock-skew`.
#[derive(Clone, Debug)]
pub struct Accusation {
    pub node: NodeId,
    /// The datagram or proof that raised it.
    pub origin: Origin,
    pub finding: Finding,
    /// Whether the user selected that datagram.
    pub selected: bool,
    pub(super) grounds: Grounds,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Grounds {
    Fork(Fork),
    Skew(Skew),
}

/// What the user is told of once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Matter {
    Fork(Succession),
    Skew(NodeId),
}

impl Grounds {
    fn matter(self) -> Matter {
        match self {
            Self::Fork(fork) => Matter::Fork(fork.place),
            Self::Skew(skew) => Matter::Skew(skew.node),
        }
    }
}

/// What became of an accusation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Filed {
    /// It is to be told now, and may yet be refuted.
    Provisional,
    /// It is to be told now, and there is no room to keep it.
    Final,
    Silent,
}

#[derive(Clone, Default)]
struct Docket {
    /// Indices of those that are kept.
    kept: Vec<usize>,
    told: Option<usize>,
}

#[derive(Clone, Default)]
pub(super) struct Accusations {
    all: Vec<Accusation>,
    dockets: HashMap<Matter, Docket>,
    /// Where each node is said to have forked.
    forks: HashMap<NodeId, Vec<Matter>>,
    overflowed: bool,
}

impl Accusations {
    pub fn file(&mut self, accusation: Accusation, stands: impl FnOnce(Grounds) -> bool) -> Filed {
        let grounds = accusation.grounds;
        let most = limits::ACCUSATIONS.most;
        if !self.dockets.contains_key(&grounds.matter()) {
            // Half of the room is for each node's first, so that one node cannot crowd out another.
            let is_fork = matches!(grounds, Grounds::Fork(_));
            let is_repeat = is_fork && self.forks.contains_key(&accusation.node);
            if self.all.len() >= if is_repeat { most / 2 } else { most } {
                self.overflowed |= !is_repeat;
                return if stands(grounds) { Filed::Final } else { Filed::Silent };
            }
            if is_fork {
                self.forks.entry(accusation.node).or_default().push(grounds.matter());
            }
        }
        let docket = self.dockets.entry(grounds.matter()).or_default();
        let is_due = docket.told.is_none() && stands(grounds);
        let is_full = docket.kept.len() >= MOST_PER_MATTER || self.all.len() >= most / 2;
        let index = match docket.kept.last().copied().filter(|_| is_full) {
            Some(last) if docket.told == Some(last) => return Filed::Silent,
            Some(last) => {
                self.all[last] = accusation;
                last
            }
            None => {
                self.all.push(accusation);
                *docket.kept.push_mut(self.all.len() - 1)
            }
        };
        docket.told = docket.told.or(is_due.then_some(index));
        if is_due { Filed::Provisional } else { Filed::Silent }
    }

    fn first_standing(&self, docket: &Docket, stands: impl Fn(Grounds) -> bool) -> Option<usize> {
        docket.told.iter().chain(&docket.kept).copied().find(|at| stands(self.all[*at].grounds))
    }

    /// One on each matter that still stands, in the order of the input, and whether it was told.
    pub fn standing(&self, stands: impl Fn(Grounds) -> bool) -> Vec<(&Accusation, bool)> {
        let first = |docket: &Docket| {
            self.first_standing(docket, &stands).map(|index| (index, docket.told == Some(index)))
        };
        let mut found: Vec<_> = self.dockets.values().filter_map(first).collect();
        found.sort_unstable();
        found.into_iter().map(|(index, was_told)| (&self.all[index], was_told)).collect()
    }

    /// The place of the node's first fork that still stands.
    pub fn fork_of(&self, node: NodeId, stands: impl Fn(Grounds) -> bool) -> Option<usize> {
        let mut dockets = self.forks.get(&node)?.iter().filter_map(|it| self.dockets.get(it));
        dockets.find_map(|docket| self.first_standing(docket, &stands))
    }

    pub fn get(&self, place: usize) -> &Accusation {
        &self.all[place]
    }

    pub fn reached(&self) -> Option<Limit> {
        self.overflowed.then_some(limits::ACCUSATIONS)
    }
}
