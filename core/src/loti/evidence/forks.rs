//! Finds forks: two successors that a node has signed for one clock event.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use loti_proof::Proven;
use loti_proof::doubt::{looks_like_event, may_be_event};
use loti_proof::evidence::{self, Statement};

use super::graph::{Graph, Succession};
use super::store::{Index, Seal};
use crate::base::limits::Limit;
use crate::loti::wire::{NodeId, Reference};

/// Checking a fork's signatures takes about as long as this many steps of a search.
const STEPS_PER_CHECK: usize = 4096;

/// The result of examining several successors of one clock event.
#[derive(Clone)]
pub(super) enum Trial {
    /// Further records show that there is no fork.
    Cleared,
    /// A fork, unless one of these two rivals is a posing event.
    Unsettled([Index; 2]),
    /// With the evidence file, which `loti-proof` has accepted.
    Convicted([Index; 2], Box<Proven>),
    /// The search came to its limit.
    Unfinished,
}

#[derive(Clone, Default)]
pub(super) struct Forks {
    first_successors: HashTable<Index>,
    hasher: foldhash::fast::RandomState,
    /// All successors, where there are several.
    contested: BTreeMap<(NodeId, Succession), Vec<Index>>,
}

impl Forks {
    /// Call this once for each authentic record. Returns the record's place in its chain, if another
    /// record has that place already.
    pub fn add(&mut self, graph: &Graph, tick: Index) -> Option<Succession> {
        let place = Some(graph.succession(tick)?);
        let hash = |it: &Index| self.hasher.hash_one(graph.succession(*it));
        let is_same = |it: &Index| graph.succession(*it) == place;
        match self.first_successors.entry(self.hasher.hash_one(place), is_same, hash) {
            Entry::Occupied(first) => {
                let key = (graph.store.name_of(tick).0, place?);
                self.contested.entry(key).or_insert_with(|| vec![*first.get()]).push(tick);
                place
            }
            Entry::Vacant(slot) => {
                slot.insert(tick);
                None
            }
        }
    }

    pub fn contested(&self) -> impl Iterator<Item = (NodeId, Succession)> {
        self.contested.keys().copied()
    }

    pub fn of(&self, node: NodeId) -> impl Iterator<Item = (NodeId, Succession)> {
        let from_node = self.contested.range((node, Succession::default())..).map(|(key, _)| *key);
        from_node.take_while(move |(other, _)| *other == node)
    }

    /// `has_forgotten` says that records were dropped. A dropped record might have shown that a rival is
    /// a posing event.
    pub fn trial(
        &self,
        graph: &Graph,
        key @ (node, place): (NodeId, Succession),
        most: Limit,
        has_forgotten: bool,
    ) -> Trial {
        if graph.steps() > most.most {
            return Trial::Unfinished;
        }
        let store = &graph.store;
        let rivals = self.contested.get(&key).map_or(&[][..], Vec::as_slice);
        graph.count_steps(rivals.len());
        // An event references the tips of all chains, so its first reference may be of any.
        let is_on_other_chain = |it: Index| {
            store[it].is_authentic() && store[it].tick().is_some_and(|it| it.chain != place.chain)
        };
        let follows_other_chain = store.readings(place.predecessor).any(is_on_other_chain);
        let poses = |it: Index| {
            graph.may_be_event(it)
                && (follows_other_chain
                    || graph.is_shown_to_pose(it)
                    || graph.later_ancestor(it).is_some())
        };
        let precedes = |a: Index, b: Index| {
            graph.count_steps(store.references(b).len());
            store.references(b).contains(&store[a].name)
                || (graph.may_be_event(a) && graph.descends_from(b, a))
        };
        let stories: Vec<_> = rivals.iter().copied().filter(|it| !poses(*it)).collect();
        let mut trial = Trial::Cleared;
        for (count, &b) in stories.iter().enumerate() {
            for &a in &stories[..count] {
                if graph.steps() > most.most {
                    return Trial::Unfinished;
                } else if precedes(a, b) || precedes(b, a) {
                    continue;
                }
                match convict(graph, node, [a, b], has_forgotten) {
                    Some(proven) => return Trial::Convicted([a, b], proven.into()),
                    None if matches!(trial, Trial::Cleared) => trial = Trial::Unsettled([a, b]),
                    None => {}
                }
            }
        }
        trial
    }
}

fn convict(graph: &Graph, node: NodeId, rivals: [Index; 2], has_forgotten: bool) -> Option<Proven> {
    let is_in_doubt =
        |tick: Index| (has_forgotten && graph.may_be_event(tick)) || graph.is_refuted(tick);
    if rivals.into_iter().any(is_in_doubt) {
        return None;
    }
    let further: BTreeSet<_> = rivals.iter().flat_map(|tick| settling(graph, *tick)).collect();
    let records: Vec<_> = rivals.iter().chain(&further).map(|it| graph.store.record(*it)).collect();
    graph.count_steps(STEPS_PER_CHECK * records.len());
    loti_proof::prove(&evidence::encode(Statement::Fork(node), true, &records), &[], None).ok()
}

/// If a clock event looks like an event: the further records which show that it is a true clock event.
fn settling(graph: &Graph, tick: Index) -> Vec<Index> {
    let used = RefCell::new(Vec::new());
    let held = &|name: Reference| {
        let index = graph.sound(name, Seal::Signed)?;
        used.borrow_mut().push(index);
        Some(graph.store[index].tick().into())
    };
    let record = graph.store.rebuilt(tick);
    if looks_like_event(&record.view()) && may_be_event(&record.view(), held) {
        used.borrow_mut().clear();
        let witness = graph.witness_by(tick, held);
        used.borrow_mut().extend(witness);
    }
    used.into_inner()
}
