//! What one notification shows of its link.

/// How many notifications were seen to be lost, and how many to arrive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Trials {
    pub lost: u32,
    pub arrived: u32,
    /// Those that an earlier count took for lost, and that were only late.
    pub found: u32,
}

impl Trials {
    pub fn add(&mut self, more: Self) {
        self.lost = self.lost.saturating_add(more.lost).saturating_sub(more.found);
        self.arrived = self.arrived.saturating_add(more.arrived + more.found);
    }

    /// Of the lost ones.
    pub fn share(self) -> Option<f64> {
        let all = f64::from(self.lost) + f64::from(self.arrived);
        (all > 0.0).then(|| f64::from(self.lost) / all)
    }
}

/// Bounds in nanoseconds. A node answers gossip only at its next tick, so they are a tick apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Delay {
    pub least: i64,
    pub most: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Measure {
    /// Of the notification's own direction, up to the capturing host.
    pub outbound: Trials,
    /// Of the other direction, from the capturing host on.
    pub inbound: Trials,
    /// From a datagram of the other direction to the first that follows it in this direction.
    pub inbound_delay: Option<Delay>,
    /// In nanoseconds, there and back.
    pub least_round_trip: Option<i64>,
}
