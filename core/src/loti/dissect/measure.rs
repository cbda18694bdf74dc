//! What one notification shows of its link.

/// How many notifications were seen to be lost, and how many to arrive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Trials {
    pub lost: u32,
    pub arrived: u32,
    /// Notifications that an earlier count took for lost, but that were only late.
    pub found: u32,
}

impl Trials {
    pub fn add(&mut self, more: Self) {
        self.lost = self.lost.saturating_add(more.lost).saturating_sub(more.found);
        self.arrived = self.arrived.saturating_add(more.arrived + more.found);
    }

    /// The share of the notifications that were lost.
    pub fn share(self) -> Option<f64> {
        let all = f64::from(self.lost) + f64::from(self.arrived);
        (all > 0.0).then(|| f64::from(self.lost) / all)
    }
}

/// Bounds on a delay, in nanoseconds. A node answers gossip only at its next tick, so the bounds are one tick apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Delay {
    pub least: i64,
    pub most: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Measure {
    /// Losses in the notification's own direction, before the capturing host.
    pub outbound: Trials,
    /// Losses in the other direction, after the capturing host.
    pub inbound: Trials,
    /// The time from a datagram in the other direction to the next datagram in this direction.
    pub inbound_delay: Option<Delay>,
    /// In nanoseconds, there and back.
    pub least_round_trip: Option<i64>,
}
