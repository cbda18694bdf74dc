//! Links each notification to the previous notification of its chain, and to the notification whose hash it echoes.

use std::collections::VecDeque;

use super::mark::{Mark, mark};
use super::sighting::Sighting;
use crate::base::flow::Ends;
use crate::base::limits;
use crate::base::maps::Capped;
use crate::base::origin::{FrameId, Origin};
use crate::loti::dissect::Trail;
use crate::loti::wire::Notification;
use crate::loti::wire::layout::CHAINS;

/// If a hash is echoed after more ticks of its chain than this, its notification is not found.
const REMEMBERED: usize = 16;

#[derive(Clone, Default)]
struct ChainOnLink {
    last: Option<Origin>,
    /// The latest comes first.
    sent: VecDeque<(Mark, FrameId)>,
}

#[derive(Clone)]
pub(super) struct Echoes(Capped<Ends, [ChainOnLink; CHAINS]>);

impl Default for Echoes {
    fn default() -> Self {
        Self(Capped::new(limits::LINKS))
    }
}

impl Echoes {
    pub fn see(&mut self, seen: &Sighting, tick: &Notification, trail: &mut Trail) -> Option<()> {
        let (ends, origin) = (seen.ends?, seen.origin);
        let index = usize::try_from(tick.chain).ok().filter(|it| *it < CHAINS)?;
        if let Some((echo, back)) = mark(tick.neighbor_hash).zip(self.0.get(&ends.reversed())) {
            let mut sent = back[index].sent.iter().chain(back.iter().flat_map(|it| &it.sent));
            trail.echoes =
                sent.find(|(it, _)| *it == echo).and_then(|(_, frame)| frame.seen_from(origin));
        }
        let chain = &mut self.0.entry(ends)?[index];
        trail.tick_interval = chain.last.replace(origin).and_then(|last| origin.since(last));
        chain.sent.truncate(REMEMBERED - 1);
        chain.sent.push_front(mark(tick.last_hash).zip(origin.frame_id())?);
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::bench::{Bench, node};
    use crate::loti::wire::*;

    #[test]
    fn a_notification_is_linked_to_its_predecessor_and_to_what_it_echoes() {
        let mut bench = Bench::default();
        let mut tick = |time, hosts: (u8, u8), chain, [own, heard]: [u8; 2]| {
            let [last_hash, neighbor_hash] = [own, heard].map(|it| Digest([it; 32]).into());
            let message =
                MessageBuf::Notification(NotificationBuf { chain, last_hash, neighbor_hash });
            let trail =
                bench.send(time, hosts, DatagramBuf::new(node(hosts.0), message)).trail.unwrap();
            (trail.tick_interval.map(|it| it / Timestamp::SECOND), trail.echoes)
        };
        assert_eq!(tick(1, (1, 2), 0, [10, 9]), (None, None));
        assert_eq!(tick(2, (1, 2), 1, [11, 9]), (None, None));
        assert_eq!(tick(3, (1, 2), 0, [12, 9]), (Some(2), None));
        assert_eq!(tick(3, (2, 1), 0, [20, 10]), (None, Some(1)));
        assert_eq!(tick(4, (3, 1), 0, [30, 12]), (None, None));
    }
}
