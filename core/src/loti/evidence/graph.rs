//! The records with their links, and which clock events descend from later clock events.
//!
//! The graph follows from the set of records. It is worked out when it is first needed, and dropped when
//! a record is added.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use loti_proof::doubt::{self, Held};

use super::search::{Latest, Links};
use super::store::{Index, NameId, Seal, Shape, Store};
use crate::loti::wire::{NodeId, Reference, Salt};

#[derive(Clone, Default)]
pub(super) struct Graph {
    pub store: Store,
    derived: Derived,
}

#[derive(Clone, Default)]
struct Derived {
    /// How many records have been looked at to work out the graph.
    steps: Cell<usize>,
    earlier: OnceCell<Links>,
    later: OnceCell<Links>,
    clocks: OnceCell<BTreeMap<NodeId, Vec<Index>>>,
    endings: OnceCell<HashSet<u64>>,
    /// For each clock: each clock event that descends from a later clock event, with that later clock event.
    backward: RefCell<HashMap<NodeId, HashMap<Index, Index>>>,
    /// For clock events that end with a reference to their creator.
    traits: RefCell<HashMap<Index, Traits>>,
    on_one_clock: OnceCell<RefCell<Latest>>,
    on_any_clock: OnceCell<RefCell<Latest>>,
}

#[derive(Clone, Copy)]
struct Traits {
    may_be_event: bool,
    has_neighbor: bool,
}

/// The place after a clock event, on a chain, which only one record should fill.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Succession {
    pub predecessor: NameId,
    pub chain: u64,
}

impl Graph {
    /// Call this before the store changes.
    #[inline(always)]
    pub fn thaw(&mut self) {
        if self.steps() > 0 {
            self.derived = Derived::default();
        }
    }

    pub fn steps(&self) -> usize {
        self.derived.steps.get()
    }

    pub fn count_steps(&self, steps: usize) {
        self.derived.steps.update(|so_far| so_far + steps);
    }

    fn derive<'c, T>(&self, cell: &'c OnceCell<T>, make: impl FnOnce() -> T) -> &'c T {
        cell.get_or_init(|| {
            self.count_steps(1 + self.store.len());
            make()
        })
    }

    /// Each record, paired with each record that it references. The hash alone proves such a link,
    /// whoever signed the record.
    fn pairs(&self) -> impl Iterator<Item = (Index, Index)> + Clone {
        self.store.all().flat_map(move |later| {
            let earlier =
                self.store.references(later).iter().flat_map(|id| self.store.readings(*id));
            earlier.map(move |earlier| (later, earlier))
        })
    }

    pub fn earlier(&self) -> &Links {
        self.derive(&self.derived.earlier, || Links::new(self.store.len(), self.pairs()))
    }

    pub fn later(&self) -> &Links {
        let pairs = || self.pairs().map(|(later, earlier)| (earlier, later));
        self.derive(&self.derived.later, || Links::new(self.store.len(), pairs()))
    }

    /// Each node's clock events that have a sound shape and no broken signature, by time.
    pub fn clocks(&self) -> &BTreeMap<NodeId, Vec<Index>> {
        self.derive(&self.derived.clocks, || {
            let store = &self.store;
            let mut clocks = BTreeMap::<_, Vec<_>>::new();
            for index in store.all() {
                let entry = &store[index];
                if entry.tick().is_some()
                    && entry.shape == Shape::Sound
                    && entry.seal > Seal::Broken
                {
                    clocks.entry(store.name_of(index).0).or_default().push(index);
                }
            }
            for ticks in clocks.values_mut() {
                ticks.sort_by_cached_key(|tick| (store[*tick].time(), store.name_of(*tick).1));
            }
            clocks
        })
    }

    pub fn ticks_of(&self, clock: NodeId) -> &[Index] {
        self.clocks().get(&clock).map_or(&[], Vec::as_slice)
    }

    /// Whether the hash of some record ends with these eight bytes.
    pub fn ends_a_hash(&self, salt: Salt) -> bool {
        let ending = |index| self.store.name_of(index).1.0.last_chunk().copied();
        let all = || self.store.all().filter_map(ending).map(u64::from_be_bytes).collect();
        self.derive(&self.derived.endings, all).contains(&salt.0)
    }

    /// The reading of this name that has a sound shape, and at least this seal.
    pub fn sound(&self, name: Reference, least: Seal) -> Option<Index> {
        let mut readings = self.store.readings(self.store.find(name)?);
        readings.find(|it| self.store[*it].shape == Shape::Sound && self.store[*it].seal >= least)
    }

    /// A record's kind follows from its hashed bytes, so this needs no signature.
    pub fn held(&self, name: Reference) -> Option<Held> {
        self.sound(name, Seal::Broken).map(|index| self.store[index].tick().into())
    }

    #[inline(always)]
    pub fn succession(&self, tick: Index) -> Option<Succession> {
        let (store, entry) = (&self.store, &self.store[tick]);
        let (chain, predecessor) = (entry.tick()?.chain, *store.references(tick).first()?);
        (store.creator(predecessor) == store.creator(entry.name))
            .then_some(Succession { predecessor, chain })
    }

    fn traits(&self, tick: Index) -> Traits {
        let store = &self.store;
        let is_own = |it: &NameId| store.creator(*it) == store.creator(store[tick].name);
        let references = store.references(tick);
        // Most clock events end with a reference to a neighbor, and need not be rebuilt.
        if !references.last().is_some_and(is_own) {
            return Traits { may_be_event: false, has_neighbor: !references.is_empty() };
        }
        *self.derived.traits.borrow_mut().entry(tick).or_insert_with(|| {
            self.count_steps(references.len());
            let may_be_event =
                doubt::may_be_event(&store.rebuilt(tick).view(), &|name| self.held(name));
            Traits { may_be_event, has_neighbor: !references.iter().all(is_own) }
        })
    }

    /// If this is false, no further record can show that the clock event is a posing event.
    pub fn may_be_event(&self, tick: Index) -> bool {
        self.traits(tick).may_be_event
    }

    /// The clock events that reference `tick` as they would reference a published event. Of its
    /// creator's other clock events, a clock event references only its predecessor, which comes first,
    /// and clock events of finer chains.
    fn accusers(&self, tick: Index) -> impl Iterator<Item = Index> {
        let (store, entry) = (&self.store, &self.store[tick]);
        self.later().of(tick).iter().copied().filter(move |&later| {
            let is_misplaced = store.creator(store[later].name) == store.creator(entry.name)
                && store[later]
                    .tick()
                    .zip(entry.tick())
                    .is_some_and(|(it, own)| it.chain <= own.chain)
                && store.references(later).first() != Some(&entry.name)
                && store[later].shape == Shape::Sound
                && store[later].seal >= entry.seal;
            let has_its_place =
                || self.succession(tick).is_some_and(|it| self.succession(later) == Some(it));
            // If the accuser is itself a posing event, its references to the chains' tips would look misplaced too.
            let is_no_plain_event = || !self.may_be_event(later) || self.traits(later).has_neighbor;
            is_misplaced && self.may_be_event(tick) && (has_its_place() || is_no_plain_event())
        })
    }

    /// A record that treats `tick` as an event. One such record is enough to keep `tick` out of proofs.
    pub fn taken_for_event(&self, tick: Index) -> Option<Index> {
        self.accusers(tick).next()
    }

    /// Whether a record that cannot be posing itself treats `tick` as an event. Only then is `tick` no
    /// evidence against anybody.
    pub fn is_shown_to_pose(&self, tick: Index) -> bool {
        self.accusers(tick).any(|accuser| !self.may_be_event(accuser))
    }

    /// A later clock event of the same creator from which `tick` descends.
    pub fn later_ancestor(&self, tick: Index) -> Option<Index> {
        let clock = self.store.name_of(tick).0;
        let mut backward = self.derived.backward.borrow_mut();
        backward.entry(clock).or_insert_with(|| self.find_backward(clock)).get(&tick).copied()
    }

    fn find_backward(&self, clock: NodeId) -> HashMap<Index, Index> {
        let (store, ticks) = (&self.store, self.ticks_of(clock));
        let best = ticks.iter().map(|tick| store[*tick].seal).max();
        // A forgery that is known to be a forgery must not block a true proof.
        let counts = |tick: &Index| {
            Some(store[*tick].seal) == best
                && (store[*tick].supports || !self.may_be_event(*tick))
                && !self.is_shown_to_pose(*tick)
        };
        let counted: HashSet<_> = ticks.iter().copied().filter(counts).collect();
        let mut latest = self.marks(&self.derived.on_one_clock).borrow_mut();
        let mut backward = HashMap::default();
        // No ancestor can be later than the clock's last clock event.
        for &tick in ticks.split_last().map_or(&[][..], |(_, others)| others) {
            let ancestor = latest.of(tick, (store, self.earlier()), |it| counted.contains(&it));
            backward.extend(
                ancestor.filter(|it| store[*it].time() > store[tick].time()).map(|it| (tick, it)),
            );
        }
        self.count_steps(latest.reached.len());
        latest.clear();
        backward
    }

    fn marks<'c>(&self, cell: &'c OnceCell<RefCell<Latest>>) -> &'c RefCell<Latest> {
        self.derive(cell, || RefCell::new(Latest::new(&self.store)))
    }

    pub fn descends_from(&self, later: Index, earlier: Index) -> bool {
        let store = &self.store;
        let mut marks = self.marks(&self.derived.on_any_clock).borrow_mut();
        let mut latest = |record| {
            self.count_steps(1);
            let is_tick = |it| store[it].tick().is_some();
            marks.of(record, (store, self.earlier()), is_tick).map(|it| store[it].time())
        };
        // A record's descendants have all of its ancestors too. That limits how far back the search must go.
        let floor = latest(earlier);
        self.earlier().path(later, earlier, |it| latest(it) >= floor).is_some()
    }
}
