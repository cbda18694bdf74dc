//! Which node is to blame for a request that went astray.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::hosts::{HostId, Hosts};

/// How many hosts are looked at, around a creator.
const MOST_SEARCHED: usize = 2048;

/// The distance of each host from the creator, in hops along the links that the capture shows.
pub(super) fn distances_to(hosts: &Hosts, goal: HostId) -> HashMap<HostId, u32> {
    let mut distances = HashMap::from_iter([(goal, 0)]);
    let mut queue = VecDeque::from([(goal, 0)]);
    while let Some((host, distance)) = queue.pop_front().filter(|_| distances.len() < MOST_SEARCHED)
    {
        for peer in hosts[host].active().filter_map(|link| link.peer) {
            distances.entry(peer).or_insert_with(|| {
                queue.push_back((peer, distance + 1));
                distance + 1
            });
        }
    }
    distances
}

/// `path` is the request's path, up to the node that dropped it. That node is blameless if it could only
/// have sent the request back. The culprit is then the first node that sent the request the wrong way.
pub(super) fn culprit(
    hosts: &Hosts,
    path: &[HostId],
    distances: &HashMap<HostId, u32>,
) -> Option<HostId> {
    let last = *path.last()?;
    let is_closer = |host: &HostId, than: &HostId| {
        distances.get(host).is_some_and(|it| Some(it) < distances.get(than))
    };
    let mut onward = hosts[last]
        .active()
        .filter_map(|link| link.peer)
        .filter(|peer| is_closer(peer, &last))
        .peekable();
    let is_dead_end = onward.peek().is_some() && onward.all(|peer| path.contains(&peer));
    let astray = path.array_windows().find(|[from, to]| is_dead_end && !is_closer(to, from));
    Some(astray.map_or(last, |[from, _]| *from))
}
