//! Links between records, and the three ways in which they are searched.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::store::{Index, Store};

/// For each record, some others.
#[derive(Clone)]
pub(super) struct Links {
    /// Where each record's links start, and where the last record's end.
    starts: Vec<u32>,
    targets: Vec<Index>,
}

impl Links {
    pub fn new(records: usize, pairs: impl Iterator<Item = (Index, Index)> + Clone) -> Self {
        let mut starts = vec![0; records + 1];
        for (from, _) in pairs.clone() {
            starts[from.at()] += 1;
        }
        for at in 1..starts.len() {
            starts[at] += starts[at - 1];
        }
        let mut targets = vec![Index(0); starts[records] as usize];
        for (from, to) in pairs {
            starts[from.at()] -= 1;
            targets[starts[from.at()] as usize] = to;
        }
        Self { starts, targets }
    }

    pub fn of(&self, record: Index) -> &[Index] {
        &self.targets[self.starts[record.at()] as usize..self.starts[record.at() + 1] as usize]
    }

    /// A shortest path from `goal` back to `start`, through records that `passes` lets through.
    pub fn path(
        &self,
        start: Index,
        goal: Index,
        mut passes: impl FnMut(Index) -> bool,
    ) -> Option<Vec<Index>> {
        let mut before = HashMap::default();
        let mut queue = VecDeque::from([start]);
        while let Some(record) = queue.pop_front() {
            if self.of(record).contains(&goal) {
                let way = std::iter::successors(Some(record), |it| before.get(it).copied());
                return Some([goal].into_iter().chain(way).collect());
            }
            for &next in self.of(record) {
                if !before.contains_key(&next) && passes(next) {
                    before.insert(next, record);
                    queue.push_back(next);
                }
            }
        }
        None
    }
}

/// A value for each record that a search has reached. Clearing it takes time only for the records that were reached.
#[derive(Clone, Default)]
pub(super) struct Marks<T> {
    marks: Vec<Option<T>>,
    pub reached: Vec<Index>,
}

impl<T: Copy> Marks<T> {
    pub fn new(store: &Store) -> Self {
        Self { marks: vec![None; store.len()], reached: Vec::new() }
    }

    pub fn get(&self, record: Index) -> Option<T> {
        self.marks[record.at()]
    }

    fn set(&mut self, record: Index, value: T) {
        self.marks[record.at()] = Some(value);
        self.reached.push(record);
    }

    pub fn clear(&mut self) {
        for record in self.reached.drain(..) {
            self.marks[record.at()] = None;
        }
    }
}

/// Marks each record with the start that reached it first.
pub(super) type Flood = Marks<Index>;

impl Flood {
    /// Reaches what no earlier call has. `enters` is asked about each link, and `leaves` about each
    /// record that was entered.
    pub fn spread(
        &mut self,
        start: Index,
        links: &Links,
        enters: impl Fn(Index) -> bool,
        leaves: impl Fn(Index) -> bool,
    ) {
        let mut done = self.reached.len();
        if self.get(start).is_none() {
            self.set(start, start);
        }
        while let Some(&record) = self.reached.get(done) {
            done += 1;
            if record == start || leaves(record) {
                for &next in links.of(record) {
                    if self.get(next).is_none() && enters(next) {
                        self.set(next, start);
                    }
                }
            }
        }
    }
}

/// Marks each record with the latest clock event that counts among the record and its ancestors.
pub(super) type Latest = Marks<Option<Index>>;

impl Latest {
    /// `counts` must be the same in every call since the marks were cleared.
    pub fn of(
        &mut self,
        start: Index,
        (store, earlier): (&Store, &Links),
        counts: impl Fn(Index) -> bool,
    ) -> Option<Index> {
        let mut stack = vec![(start, false)];
        while let Some((record, has_ancestors)) = stack.pop() {
            let parents = earlier.of(record).iter().copied();
            if has_ancestors {
                let ticks = parents.filter_map(|it| self.get(it)?);
                let ticks = ticks.chain(counts(record).then_some(record));
                self.set(record, ticks.max_by_key(|it| store[*it].time()));
            } else if self.get(record).is_none() {
                stack.push((record, true));
                stack.extend(parents.filter(|it| self.get(*it).is_none()).map(|it| (it, false)));
            }
        }
        self.get(start)?
    }
}
