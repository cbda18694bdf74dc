//! Whether a capture's own clock is wrong, and not the clocks that it shows.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use loti_proof::TOLERATED_SKEW;

use super::graph::Graph;
use crate::loti::wire::{NodeId, Timestamp};

/// If this many clocks are off by the same amount, the capture's own clock is taken to be wrong.
const LEAST_AGREEING: usize = 3;

/// By how many nanoseconds a clock was ahead, at some time of the capture.
pub(super) struct Measured {
    pub clock: NodeId,
    pub time: Timestamp,
    pub offset: i64,
}

/// Some clocks that are off by the same amount.
struct Group {
    offset: i64,
    agreeing: BTreeSet<NodeId>,
    /// The other clocks that were on time meanwhile.
    on_time: BTreeSet<NodeId>,
}

/// The groups of one capture.
pub(super) struct Offsets(Vec<Group>);

impl Offsets {
    pub fn new(all: Vec<Measured>) -> Self {
        let (mut off, mut on_time): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|it| it.offset.saturating_abs() > TOLERATED_SKEW);
        off.sort_by_key(|it| it.offset);
        on_time.sort_by_key(|it| it.time);
        let group = |cluster: &[Measured]| {
            let offset = cluster[cluster.len() / 2].offset;
            let within = |most: i64| {
                cluster.iter().filter(move |it| it.offset.abs_diff(offset) <= most as u64)
            };
            let agreeing: BTreeSet<_> = within(TOLERATED_SKEW / 2).map(|it| it.clock).collect();
            (agreeing.len() >= LEAST_AGREEING).then_some(())?;
            let times = within(TOLERATED_SKEW).map(|it| it.time.0);
            let (first, last) = (times.clone().min()?, times.max()?);
            let since_first = on_time
                [on_time.partition_point(|it| it.time.0 < first.saturating_sub(TOLERATED_SKEW))..]
                .iter();
            let meanwhile = since_first
                .take_while(|it| it.time.0 <= last.saturating_add(TOLERATED_SKEW))
                .map(|it| it.clock);
            let on_time = meanwhile.filter(|it| !agreeing.contains(it)).collect();
            Some(Group { offset, agreeing, on_time })
        };
        let clusters = off.chunk_by(|a, b| b.offset.saturating_sub(a.offset) <= TOLERATED_SKEW);
        Self(clusters.filter_map(group).collect())
    }

    /// The offsets that do not count against `clock`.
    ///
    /// Anyone can run three clocks. So if clocks that are connected to `clock` were on time meanwhile,
    /// only connected clocks count toward the group, and they must also outnumber the clocks that were on time.
    pub fn of_the_capture(&self, clock: NodeId, network: &Network) -> Vec<i64> {
        let own = OnceCell::new();
        let count = |clocks: &BTreeSet<_>| {
            clocks.iter().filter(|it| own.get_or_init(|| network.of(clock)).contains(*it)).count()
        };
        let holds = |group: &&Group| match count(&group.on_time) {
            0 => true,
            on_time => count(&group.agreeing) >= LEAST_AGREEING.max(on_time + 1),
        };
        self.0.iter().filter(holds).map(|group| group.offset).collect()
    }
}

/// Which clocks each node's signed clock events reference. Only a node's own key can add to that node's links.
pub(super) struct Network<'g> {
    graph: &'g Graph,
    neighbors: OnceCell<HashMap<NodeId, HashSet<NodeId>>>,
}

impl<'g> Network<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        Self { graph, neighbors: OnceCell::new() }
    }

    /// The clock, its neighbors, their neighbors, and so on.
    fn of(&self, clock: NodeId) -> HashSet<NodeId> {
        let store = &self.graph.store;
        let neighbors = self.neighbors.get_or_init(|| {
            let mut neighbors = HashMap::<_, HashSet<_>>::default();
            for record in store.all().filter(|it| store[*it].is_authentic()) {
                let others = store.references(record).iter().map(|it| store.name(*it).0);
                neighbors.entry(store.name_of(record).0).or_default().extend(others);
            }
            neighbors
        });
        let (mut reached, mut open) = (HashSet::from_iter([clock]), vec![clock]);
        while let Some(node) = open.pop() {
            open.extend(
                neighbors.get(&node).into_iter().flatten().filter(|it| reached.insert(**it)),
            );
        }
        reached
    }
}
