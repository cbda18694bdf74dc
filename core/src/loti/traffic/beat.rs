//! How often a node ticks.

/// The usual time between a node's ticks. A burst of early ticks, a lost notification or a pause hardly changes it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Beat {
    usual: f64,
    /// The first gap, and the longest of the other gaps.
    first: f64,
    rest: f64,
    gaps: u8,
}

impl Beat {
    /// Until this many gaps are known, the longest counts.
    const SETTLED: u8 = 3;

    pub fn add(&mut self, gap: i64) {
        let gap = gap.max(1) as f64;
        self.usual += match self.gaps {
            // A first frame with a wrong timestamp makes the first gap far longer than all that follow.
            Self::SETTLED if self.usual == self.first && self.usual > 8.0 * self.rest.max(gap) => {
                self.rest.max(gap) - self.usual
            }
            ..Self::SETTLED => (gap - self.usual).max(0.0),
            _ if gap > self.usual => (gap.min(3.0 * self.usual) - self.usual) / 4.0,
            // Gaps are weighed by time and not by count, so that many short gaps weigh no more than one long gap.
            _ => (gap - self.usual) * gap / self.usual / 16.0,
        };
        *if self.gaps == 0 { &mut self.first } else { &mut self.rest } = gap.max(self.rest);
        self.gaps = self.gaps.saturating_add(1);
    }

    /// In nanoseconds.
    pub fn get(self) -> Option<i64> {
        (self.gaps > 0).then_some(self.usual as i64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_or_a_pause_leaves_it_near_the_usual() {
        for odd in [&[10; 100][..], &[600_000]] {
            let mut beat = Beat::default();
            [1000; 5].iter().chain(odd).for_each(|gap| beat.add(*gap));
            assert!((900..=1500).contains(&beat.get().unwrap()));
        }
    }
}
