//! When the coarsest chain ticks as often as the finest.
//!
//! A lower bound goes back one tick for each hop. So without this, the events of the first half hour
//! after a new link could be proven across that link only until the finer chains are pruned. A *beat* is a
//! regular tick of the finest chain.

/// For how many beats a node hurries. A new link then serves about this many hops.
const BEATS: u32 = 32;
/// In its first beats, a node calls on its neighbors to hurry too.
const CALLS: u32 = 2;
/// Within this many beats, a neighbor's call is only the answer to this node's own call.
const ECHO: u32 = 8;
/// Each regular tick earns one hurried tick, so neighbors can at most double the clock events that are kept for good.
const MOST_CREDIT: u32 = 32 * BEATS;

pub(super) struct Hurry {
    left: u32,
    credit: u32,
}

impl Default for Hurry {
    fn default() -> Self {
        Self { left: 0, credit: MOST_CREDIT }
    }
}

impl Hurry {
    /// This node has a new link.
    pub fn start(&mut self) {
        if self.left <= BEATS - ECHO {
            self.left = BEATS;
        }
    }

    /// A neighbor has called, since some node has a new link.
    pub fn follow(&mut self) {
        if self.left <= BEATS - ECHO && self.credit >= BEATS - self.left {
            self.credit -= BEATS - self.left;
            self.left = BEATS;
        }
    }

    pub fn note_regular_tick(&mut self) {
        self.credit = MOST_CREDIT.min(self.credit + 1);
    }

    /// Whether the coarsest chain ticks on this beat.
    pub fn beat(&mut self) -> bool {
        self.left.checked_sub(1).map(|left| self.left = left).is_some()
    }

    /// A call is a notification of the coarsest chain that echoes no hash.
    pub fn is_calling(&self) -> bool {
        self.left >= BEATS - CALLS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_neighbor_that_always_calls_gets_one_tick_for_each_regular_one() {
        let mut hurry = Hurry::default();
        let mut hurried_in = |periods: usize| {
            let beat = |number: &usize| {
                if number.is_multiple_of(512) {
                    hurry.note_regular_tick();
                }
                hurry.follow();
                hurry.beat()
            };
            (0..512 * periods).filter(beat).count()
        };
        assert!((1000..1100).contains(&hurried_in(32)));
        assert_eq!(hurried_in(640), 640);
    }
}
