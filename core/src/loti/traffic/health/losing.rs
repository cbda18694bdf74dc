//! Decides from a series of notifications whether over a tenth of them are lost.

use crate::base::origin::Origin;
use crate::loti::dissect::Trials;

const TOLERATED: f64 = 0.1;
/// The share of losses that a mended link is taken to have.
const MENDED: f64 = 0.05;
/// Two loss rates, each of which is tested against the tolerated rate. A high rate shows soon, and a low
/// rate takes minutes. Beside each rate is the logarithm of the odds at which it is accepted.
const SUSPECTED: [(f64, f64); 2] = [(0.5, 8.0), (0.16, 10.0)];
/// Only this many losses in a row count, so that one outage does not look like a lossy link.
const RUN: u32 = 3;

/// Page's cumulative sums: each is the evidence for a rate since that evidence was last nil.
#[derive(Clone, Copy, Default)]
struct Sum {
    evidence: f64,
    began: Origin,
    trials: Trials,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Losing {
    sums: [Sum; SUSPECTED.len()],
    run: u32,
    /// While the link is lossy: the trials of that time, with the evidence that the link has been mended.
    lossy: Option<Sum>,
}

impl Losing {
    /// A lossy link is taken for dead only after this many losses in a row.
    pub const LONGEST_RUN: u32 = 30;

    pub fn since(&self) -> Option<Origin> {
        self.lossy.map(|it| it.began)
    }

    /// Whether the link seems lossy, though too few notifications have come to be sure.
    pub fn is_suspect(&self) -> bool {
        self.sums[1].evidence > 2.5
    }

    fn share(&self) -> f64 {
        self.lossy.and_then(|it| it.trials.share()).unwrap_or(0.5)
    }

    pub fn open(&mut self, began: Origin) {
        self.lossy.get_or_insert(Sum { began, ..Sum::default() });
    }

    /// Tells whether the verdict has changed.
    #[inline(always)]
    pub fn add(&mut self, trials: Trials, origin: Origin) -> bool {
        let is_calm = trials.lost == 0
            && self.lossy.is_none()
            && self.sums.iter().all(|it| it.evidence == 0.0);
        self.run *= u32::from(trials.arrived == 0);
        !is_calm && self.weigh(trials, origin)
    }

    fn weigh(&mut self, trials: Trials, origin: Origin) -> bool {
        let lost = trials.lost.min(RUN.saturating_sub(self.run));
        self.run = self.run.saturating_add(trials.lost);
        let odds = |rate: f64, other: f64| {
            f64::from(lost) * (rate / other).ln()
                + f64::from(trials.arrived) * ((1.0 - rate) / (1.0 - other)).ln()
        };
        let share = self.share().clamp(1.5 * TOLERATED, 0.35);
        if let Some(lossy) = &mut self.lossy {
            // The losses that opened the incident were likely an unlucky run, so measuring goes on.
            lossy.trials.add(trials);
            lossy.evidence = (lossy.evidence + odds(MENDED, share)).max(0.0);
            return self.lossy.take_if(|it| it.evidence > 10.0).is_some();
        }
        for (sum, (rate, needed)) in self.sums.iter_mut().zip(SUSPECTED) {
            // What was taken for lost has only been late.
            if sum.evidence == 0.0 || trials.found > 0 {
                *sum = Sum { began: origin, ..Sum::default() };
            }
            sum.evidence = (sum.evidence + odds(rate, TOLERATED)).max(0.0);
            sum.trials.add(trials);
            if sum.evidence > needed {
                self.lossy = Some(Sum { evidence: 0.0, ..*sum });
            }
        }
        if self.lossy.is_some() {
            self.sums = Default::default();
        }
        self.lossy.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::Random;

    /// After which notifications the verdict changes.
    fn changes(is_lost: impl FnMut(usize) -> bool) -> Vec<usize> {
        let mut losing = Losing::default();
        let trials = (0..2000).map(is_lost).map(|it| Trials {
            lost: it.into(),
            arrived: (!it).into(),
            found: 0,
        });
        trials
            .enumerate()
            .filter(|(_, it)| losing.add(*it, Origin::default()))
            .map(|(at, _)| at)
            .collect()
    }

    #[test]
    fn steady_loss_is_lossy_until_it_ends_and_an_outage_is_not() {
        let random = &mut Random::from_seed(1);
        assert!(matches!(changes(|at| at < 500 && random.fraction() < 0.6)[..], [..40, 490..540]));
        assert!(matches!(changes(|_| random.fraction() < 0.2)[..], [..600]));
        assert_eq!(changes(|_| random.fraction() < 0.05), [0; 0]);
        assert_eq!(changes(|at| (100..200).contains(&at)), [0; 0]);
    }
}
