//! Who is whose neighbor.

use std::collections::{BTreeSet, VecDeque};

use crate::base::random::Random;

const MESH_LINKS_PER_NODE: f64 = 1.3;

/// The shape of a simulated network.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topology {
    /// Each node is beside the next.
    Line,
    /// A line whose ends are neighbors.
    Ring,
    /// The first node is beside every other.
    Star,
    /// Each node has two children.
    Tree,
    /// A random tree, and random links on top.
    Mesh,
}

impl Topology {
    /// Every topology, in order.
    pub const ALL: [Self; 5] = [Self::Line, Self::Ring, Self::Star, Self::Tree, Self::Mesh];

    /// The name on the command line.
    pub fn name(self) -> &'static str {
        ["line", "ring", "star", "tree", "mesh"][self as usize]
    }

    /// The links of a connected network. Each link comes once, with its lower node number first.
    pub(super) fn links(self, nodes: usize, random: &mut Random) -> BTreeSet<(usize, usize)> {
        let mut parent = |node: usize| match self {
            Self::Line | Self::Ring => node - 1,
            Self::Star => 0,
            Self::Tree => (node - 1) / 2,
            Self::Mesh => random.below(node),
        };
        let mut links: BTreeSet<_> = (1..nodes).map(|node| (parent(node), node)).collect();
        if self == Self::Ring && nodes > 2 {
            links.insert((0, nodes - 1));
        }
        let wanted = ((nodes as f64 * MESH_LINKS_PER_NODE).round() as usize)
            .min(nodes * nodes.saturating_sub(1) / 2);
        while self == Self::Mesh && links.len() < wanted {
            let a = random.below(nodes);
            let b = random.below(nodes);
            links.extend((a != b).then_some((a.min(b), a.max(b))));
        }
        links
    }
}

/// For every other node: the node, its next hop on a shortest way to `goal`, and its distance.
pub(super) fn ways_to(goal: usize, neighbors: &[Vec<usize>]) -> Vec<(usize, usize, usize)> {
    let mut ways = Vec::new();
    let mut reached = vec![false; neighbors.len()];
    let mut frontier = VecDeque::from([(goal, 0)]);
    reached[goal] = true;
    while let Some((node, distance)) = frontier.pop_front() {
        for &neighbor in &neighbors[node] {
            if !std::mem::replace(&mut reached[neighbor], true) {
                ways.push((neighbor, node, distance + 1));
                frontier.push_back((neighbor, distance + 1));
            }
        }
    }
    ways
}
