//! What gossip shows of one direction of a link: how much it loses, and how long it takes.
//!
//! A notification that is lost before the capturing host leaves a gap in its sender's beat. A
//! notification that is lost after the capturing host is never echoed by its receiver.

use std::collections::VecDeque;

use super::mark::Mark;
use crate::loti::dissect::{Delay, Trials};
use crate::loti::wire::Timestamp;

/// A longer gap is an outage, and no measure of loss.
const LONGEST_RUN: i64 = 20;
/// How many hashes may wait for their echo.
const MOST_WAITING: usize = 128;
/// A receiver that ticks this soon after a notification may not have read it yet.
const MOST_JITTER: i64 = Timestamp::SECOND / 40;
/// Chain 1 ticks once for this many regular ticks of chain 0.
const SLOWDOWN: i64 = 8;

/// The last `N` numbers of a series.
#[derive(Clone, Copy)]
struct Last<const N: usize> {
    values: [i64; N],
    count: usize,
    /// Kept up to date, since every notification asks for it several times.
    least: i64,
}

impl<const N: usize> Default for Last<N> {
    fn default() -> Self {
        Self { values: [i64::MAX; N], count: 0, least: i64::MAX }
    }
}

impl<const N: usize> Last<N> {
    fn add(&mut self, value: i64) {
        self.values[self.count % N] = value;
        self.count += 1;
        self.least = self.values.into_iter().fold(i64::MAX, i64::min);
    }

    fn all(&self) -> impl Iterator<Item = i64> {
        self.values[..self.count.min(N)].iter().copied()
    }

    fn least(&self) -> Option<i64> {
        (self.count > 0).then_some(self.least)
    }
}

#[derive(Clone, Copy)]
struct Sent {
    mark: Mark,
    time: Timestamp,
    /// The hash's age when it was counted as lost or as arrived.
    counted_at: Option<i64>,
}

#[derive(Clone, Default)]
pub(super) struct Meter {
    gaps: Last<8>,
    /// The gaps of chain 1, whose beat a burst of events does not change.
    coarser_gaps: Last<4>,
    last_coarser: Option<Timestamp>,
    /// Hashes that the receiver echoed, though the capture missed them.
    missed_by_capture: u32,
    /// The hashes that were sent, starting with the hash that was last echoed.
    sent: VecDeque<Sent>,
    echo: Option<Mark>,
    /// For each first echo of a hash: the age of that hash, and the age of the next hash, which was still on its way.
    ages: Last<6>,
    lags: Last<6>,
    /// A hash has been echoed after it was taken for lost at nearly this age.
    sure_age: i64,
}

fn is_about(a: i64, b: i64) -> bool {
    a.abs_diff(b) <= b.unsigned_abs() / 8
}

impl Meter {
    /// `None` until some ticks have been seen.
    pub fn shortest_gap(&self) -> Option<i64> {
        self.gaps.least().filter(|_| self.gaps.count >= 3)
    }

    pub fn note_coarser_tick(&mut self, now: Timestamp) {
        if let Some(then) = self.last_coarser.replace(now) {
            self.coarser_gaps.add(now.since(then));
        }
    }

    /// Takes a notification of chain 0. `opposite` is the other direction's shortest gap.
    #[inline(always)]
    pub fn note_tick(
        &mut self,
        mark: Mark,
        now: Timestamp,
        gap: Option<i64>,
        opposite: Option<i64>,
    ) -> Trials {
        if self.sent.len() == MOST_WAITING {
            self.sent.pop_front();
        }
        self.sent.push_back(Sent { mark, time: now, counted_at: None });
        let Some(gap) = gap.filter(|gap| *gap > 0) else { return Trials::default() };
        self.gaps.add(gap);
        let is_seen = |beat: &i64| *beat > 0 && self.gaps.all().any(|gap| is_about(gap, *beat));
        let by_coarser = self.coarser_gaps.least().map(|it| it / SLOWDOWN).filter(is_seen);
        let Some(beat) = by_coarser.or(opposite.filter(is_seen)) else { return Trials::default() };
        let beats = gap.saturating_add(beat / 2) / beat;
        // Any other gap comes of a restart, a stall or an early tick.
        if !(1..=LONGEST_RUN).contains(&beats)
            || gap.abs_diff(beats.saturating_mul(beat)) > beat.unsigned_abs() / 8
        {
            return Trials::default();
        }
        let excused = std::mem::take(&mut self.missed_by_capture);
        Trials { lost: (beats as u32 - 1).saturating_sub(excused), arrived: 1, found: 0 }
    }

    /// Takes the hash that the receiver echoes. Of the hashes that had time to arrive, the newest would
    /// be echoed. So every hash after the echoed hash that had time to arrive was lost.
    #[inline(always)]
    pub fn note_echo(&mut self, echo: Option<Mark>, now: Timestamp) -> Trials {
        let mut trials = Trials::default();
        let before = std::mem::replace(&mut self.echo, echo);
        let Some(echo) = echo else { return trials };
        match self.sent.iter().position(|it| it.mark == echo) {
            _ if before == Some(echo) => {}
            None => {
                self.missed_by_capture += u32::from(before.is_some() && self.ages.count > 0);
                for sent in &mut self.sent {
                    sent.counted_at = sent
                        .counted_at
                        .or(self.ages.least().filter(|least| now.since(sent.time) >= *least));
                }
                return trials;
            }
            Some(place) => {
                self.sent.drain(..place);
                self.ages.add(now.since(self.sent[0].time));
                self.lags.add(self.sent.get(1).map_or(0, |next| now.since(next.time)));
                if let Some(age) = self.sent[0].counted_at {
                    self.sure_age = self.sure_age.max(age.saturating_add(MOST_JITTER));
                    trials.found = 1;
                }
            }
        }
        let Some(least) = self.ages.least() else { return trials };
        let spread = self.ages.all().max().unwrap_or(least).saturating_sub(least);
        let due = least.max(self.sure_age).max(spread.saturating_mul(4).min(MOST_JITTER));
        for sent in
            self.sent.iter_mut().filter(|it| it.counted_at.is_none() && now.since(it.time) >= due)
        {
            sent.counted_at = Some(now.since(sent.time));
            *if sent.mark == echo { &mut trials.arrived } else { &mut trials.lost } += 1;
        }
        trials
    }

    /// The time from a captured datagram to the receiver's next captured datagram.
    pub fn delay(&self) -> Option<Delay> {
        Some(Delay { least: self.lags.least()?, most: self.ages.least()? })
            .filter(|_| self.ages.count >= 3)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::Random;

    const SECOND: i64 = Timestamp::SECOND;

    /// A sender ticks each second, and its receiver every `beat`, first after `phase`.
    fn measure(loss: f64, (delay, jitter): (i64, i64), (phase, beat): (i64, i64)) -> (f64, Delay) {
        let (mut meter, mut random, mut all) =
            (Meter::default(), Random::from_seed(1), Trials::default());
        let (mut arrivals, mut next) = (Vec::new(), phase);
        for number in 0..3000 {
            meter.note_tick(number as Mark, Timestamp(number * SECOND), None, None);
            let arrival = number * SECOND + delay + (random.fraction() * jitter as f64) as i64;
            arrivals.extend((random.fraction() >= loss).then_some((arrival, number as Mark)));
            while next < (number + 1) * SECOND {
                let echo = arrivals.iter().rfind(|(time, _)| *time <= next).map(|(_, mark)| *mark);
                all.add(meter.note_echo(echo, Timestamp(next)));
                next += beat;
            }
        }
        (all.share().unwrap_or(0.0), meter.delay().unwrap())
    }

    #[test]
    fn loss_and_delay_are_found_at_any_phase_and_pace() {
        let milliseconds = |count: i64| count * SECOND / 1000;
        for loss in [0.0, 0.2, 0.6] {
            // In the second case, the receiver ticks just as the notifications arrive.
            for (delay, receiver) in [
                (5, (400, 1000)),
                (300, (305, 1000)),
                (2800, (100, 1000)),
                (50, (0, 130)),
                (50, (0, 3100)),
            ] {
                let receiver = (milliseconds(receiver.0), milliseconds(receiver.1));
                let (found, Delay { least, most }) =
                    measure(loss, (milliseconds(delay), milliseconds(10)), receiver);
                assert!((found - loss).abs() < 0.05, "{loss} {delay}: {found}");
                assert!(least <= milliseconds(delay + 10) && milliseconds(delay) <= most);
            }
        }
    }

    #[test]
    fn a_gap_is_a_loss_and_a_burst_is_none() {
        let lost = |times: &[i64]| {
            let (mut meter, mut all) = (Meter::default(), Trials::default());
            [0, 8].into_iter().for_each(|it| meter.note_coarser_tick(Timestamp(it * SECOND)));
            for [then, now] in times.array_windows() {
                all.add(meter.note_tick(
                    *now as Mark,
                    Timestamp(now * SECOND / 10),
                    Some((now - then) * SECOND / 10),
                    None,
                ));
            }
            all.lost
        };
        assert_eq!(lost(&[0, 10, 20, 50, 60, 80]), 3);
        assert_eq!(lost(&[0, 10, 14, 18, 20, 25, 30, 40, 50, 77, 87]), 0);
    }
}
