//! A capture's clock, made steady: without its stray timestamps and its steps back.

use std::collections::VecDeque;

use super::mark::{Mark, mark};
use crate::base::origin::Origin;
use crate::base::text::Span;
use crate::loti::wire::{NodeId, Notification, Timestamp};

/// Frames may be this far out of order for no worse reason than a kernel's buffers.
pub const MOST_DISORDER: i64 = 2 * Timestamp::SECOND;
/// A shorter pause is never a jump.
const LEAST_JUMP: i64 = 3 * Timestamp::SECOND;
/// This many notifications after a jump may show that the gossip went on where it was.
const WITNESSES: u8 = 8;
const MOST_TICKS: usize = 256;

/// What is odd about a capture at one frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Oddity {
    /// This frame alone is stamped this many nanoseconds from the frames around it.
    Stray(i64),
    /// Like `Stray`, but for the very first frame, whose time has already been used.
    FalseStart(i64),
    /// The time jumps by this much, and the gossip goes on where it was.
    Step(i64),
    /// The time goes back, and the gossip is of another moment.
    Joined,
    /// The time jumps, for whatever reason. These are the steady times before and after.
    Jump([Timestamp; 2]),
}

impl Oddity {
    pub fn explain(self) -> Option<String> {
        let by = |by: i64| Span(by.saturating_abs());
        Some(match self {
            Self::Stray(off) | Self::FalseStart(off) => {
                let side = if off > 0 { "later" } else { "earlier" };
                format!(
                    "it is stamped {} {side} than the frames around it, so its time is not used",
                    by(off)
                )
            }
            Self::Step(step @ 1..) => format!(
                "the capturing host's clock steps ahead by {}, or all nodes were paused for that long",
                by(step)
            ),
            Self::Step(step) => format!(
                "the capturing host's clock steps back by {}. The analysis keeps counting time from before the step",
                by(step)
            ),
            Self::Joined => {
                "the time goes back, as if another capture began. Give each capture as a file of its own. Otherwise a datagram that both captures show counts twice"
                    .into()
            }
            Self::Jump(_) => return None,
        })
    }
}

/// A frame's steady time.
pub(super) enum Placed {
    Sure(Timestamp),
    /// The time jumps, and only the next frame can tell why. The value is the time of the frame before.
    Doubtful(Timestamp),
    /// The time jumps ahead before the nodes' rhythm is known, which may be an ordinary pause. The value
    /// is the frame's own time.
    Early(Timestamp),
}

/// A jump that two frames have shown, while it is open whether the clock stepped.
#[derive(Clone, Copy)]
struct Trial {
    jump: Origin,
    before: Timestamp,
    witnesses: u8,
    /// Every witness so far echoed the very hash that its sender echoed before the jump.
    all_repeat: bool,
}

/// A tick of chain 0.
#[derive(Clone, Copy)]
struct Tick {
    sender: NodeId,
    time: Timestamp,
    own: Option<Mark>,
    echo: Option<Mark>,
}

/// The times here are as the capture gives them.
#[derive(Clone, Default)]
pub(super) struct Timeline {
    latest: Option<Timestamp>,
    /// How far a silent pipe has counted on.
    silent_until: Option<Timestamp>,
    /// What is added to make a time steady.
    shift: i64,
    /// The sum of the steps ahead.
    skipped: i64,
    /// About the longest recent pause between frames.
    longest: i64,
    /// A node has ticked three times, so a long pause is no longer to be expected.
    has_rhythm: bool,
    /// The first frame, until another frame agrees with its time.
    alone: Option<Origin>,
    doubtful: Option<Origin>,
    /// What the doubtful frame holds.
    doubtful_tick: Option<Tick>,
    trial: Option<Trial>,
    recent: VecDeque<Tick>,
    pub oddities: Vec<(Origin, Oddity)>,
}

impl Timeline {
    pub fn steady(&self, time: Timestamp) -> Timestamp {
        time.plus(self.shift)
    }

    pub fn now(&self) -> Option<Timestamp> {
        self.latest.max(self.silent_until).map(|it| self.steady(it))
    }

    /// A steady time from which the steps ahead are removed too. `None` while a step is in doubt.
    pub fn for_replay(&self, steady: Timestamp) -> Option<Timestamp> {
        self.trial.is_none().then(|| steady.plus(-self.skipped))
    }

    /// A pipe is silent, and its reader has counted on to this time.
    pub fn count_on(&mut self, time: Timestamp) -> Option<Timestamp> {
        self.silent_until = Some(time).filter(|_| self.doubtful.is_none());
        self.silent_until.map(|time| self.steady(time))
    }

    /// Whether the latest frame may be the start of another capture.
    pub fn may_be_joined(&self) -> bool {
        let is_back = |jump: Origin, before| jump.time < before;
        self.doubtful.is_some_and(|jump| is_back(jump, self.latest))
            || self.trial.is_some_and(|trial| is_back(trial.jump, Some(trial.before)))
    }

    fn patience(&self) -> i64 {
        LEAST_JUMP.max(self.longest.saturating_mul(3))
    }

    #[inline(always)]
    pub fn place(&mut self, origin: Origin, time: Timestamp) -> Placed {
        if self.latest.is_none() {
            self.alone = Some(origin);
        }
        let latest = *self.latest.get_or_insert(time);
        let gap = time.since(latest);
        let ahead = self.silent_until.map_or(gap, |until| gap.min(time.since(until)));
        if gap < -MOST_DISORDER || (ahead > self.patience() && !self.recent.is_empty()) {
            return self.jump(origin, time, latest);
        }
        if self.doubtful.is_some() {
            self.call_stray(latest);
        }
        self.alone.take_if(|first| first.frame != origin.frame);
        self.longest = ahead.max(self.longest - self.longest / 1024);
        (self.latest, self.silent_until) = (Some(time.max(latest)), None);
        Placed::Sure(self.steady(time))
    }

    fn call_stray(&mut self, latest: Timestamp) {
        if let Some(stray @ Origin { time: Some(time), .. }) = self.doubtful.take() {
            self.oddities.push((stray, Oddity::Stray(time.since(latest))));
        }
    }

    #[cold]
    fn jump(&mut self, origin: Origin, time: Timestamp, latest: Timestamp) -> Placed {
        let earlier = self.doubtful.and_then(|it| Some((it, it.time?)));
        match earlier {
            Some((jump, then)) if (jump.frame, then) == (origin.frame, time) => {}
            Some((jump, then))
                if (then > latest) == (time > latest) && time.since(then) >= -MOST_DISORDER =>
            {
                self.end_trial();
                (self.latest, self.silent_until, self.doubtful) = (Some(time), None, None);
                if let Some(first) = self.alone.take().filter(|_| then < latest) {
                    self.oddities.push((first, Oddity::FalseStart(latest.since(then))));
                    return Placed::Sure(self.steady(time));
                } else if then > latest && !self.has_rhythm {
                    // The nodes may just tick this slowly.
                    self.longest = then.since(latest);
                    return Placed::Sure(self.steady(time));
                }
                let before = self.steady(latest);
                if then > latest {
                    // A network that has slowed down makes only a few such jumps.
                    self.longest = self.patience().min(then.since(latest));
                } else {
                    self.shift = self.shift.saturating_add(latest.since(then));
                }
                self.oddities.push((jump, Oddity::Jump([before, self.steady(then)])));
                self.trial =
                    Some(Trial { jump, before: latest, witnesses: WITNESSES, all_repeat: true });
                if let Some(tick) = self.doubtful_tick {
                    self.weigh(tick);
                }
                return Placed::Sure(self.steady(time));
            }
            _ => {
                self.call_stray(latest);
                (self.doubtful, self.doubtful_tick) = (Some(origin), None);
            }
        }
        match self.has_rhythm || time < latest {
            true => Placed::Doubtful(self.steady(latest)),
            false => Placed::Early(self.steady(time)),
        }
    }

    /// Takes each notification of chain 0, after [`Self::place`].
    #[inline(always)]
    pub fn hear(&mut self, time: Timestamp, sender: NodeId, tick: &Notification) {
        let tick = Tick { sender, time, own: mark(tick.last_hash), echo: mark(tick.neighbor_hash) };
        if self.doubtful.is_some() {
            self.doubtful_tick = Some(tick);
        } else if self.trial.is_some() {
            self.weigh(tick);
        }
        if tick.own.is_none() || self.recent.back().is_some_and(|last| last.own == tick.own) {
            return;
        }
        if self.recent.len() == MOST_TICKS {
            self.recent.pop_front();
            self.has_rhythm = true;
        }
        let is_earlier = |it: &&Tick| it.sender == sender && it.own != tick.own;
        self.has_rhythm = self.has_rhythm || self.recent.iter().filter(is_earlier).count() >= 2;
        self.recent.push_back(tick);
    }

    /// After a step, a node echoes a hash from just before the jump. If the only neighbor in view is
    /// down, every node goes on echoing the same hash.
    fn weigh(&mut self, Tick { sender, time, echo, .. }: Tick) {
        let patience = self.patience();
        let Some(Trial { jump, before, witnesses, all_repeat }) = &mut self.trial else { return };
        let distance = |then: Timestamp, other: Timestamp| then.since(other).saturating_abs();
        let mut just_before = self.recent.iter().filter(|it| {
            echo.is_some() && distance(it.time, *before) <= patience.min(distance(it.time, time))
        });
        *all_repeat &= just_before.clone().any(|it| (it.sender, it.echo) == (sender, echo));
        if just_before.any(|it| it.own == echo) || (*all_repeat && *witnesses == 1) {
            let by = jump.time.unwrap_or(time).since(*before);
            self.skipped = self.skipped.saturating_add(by.max(0));
            self.oddities.push((*jump, Oddity::Step(by)));
            self.trial = None;
        } else if *witnesses > 1 {
            *witnesses -= 1;
        } else {
            self.end_trial();
        }
    }

    /// The capture has ended. A last frame that is far ahead may just have come after a silence.
    pub fn end(&mut self) {
        self.end_trial();
        if let Some(latest) =
            self.latest.filter(|it| self.doubtful.is_some_and(|last| last.time < Some(*it)))
        {
            self.call_stray(latest);
        }
    }

    fn end_trial(&mut self) {
        if let Some(Trial { jump, .. }) =
            self.trial.take().filter(|it| it.jump.time < Some(it.before))
        {
            self.oddities.push((jump, Oddity::Joined));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::loti::testing::second;
    use crate::loti::wire::WireHash;

    /// Two nodes tick in turn. Each frame has its timestamp and the number of its tick.
    fn read(frames: impl IntoIterator<Item = (i64, u8)>) -> (Vec<i64>, Vec<Oddity>) {
        let mut timeline = Timeline::default();
        let steady = |(frame, (time, number)): (u64, (i64, u8))| {
            let origin =
                Origin { frame: Some(frame), time: Some(second(time)), ..Origin::default() };
            let (Placed::Sure(steady) | Placed::Doubtful(steady) | Placed::Early(steady)) =
                timeline.place(origin, second(time));
            let [own, other] = [[number; 32], [number - 1; 32]];
            let tick = Notification {
                chain: 0,
                last_hash: WireHash(&own),
                neighbor_hash: WireHash(&other),
            };
            timeline.hear(second(time), u64::from(number % 2).into(), &tick);
            steady.0 / second(1).0
        };
        let times = (1..).zip(frames).map(steady).collect();
        (times, timeline.oddities.iter().map(|(_, it)| *it).collect())
    }

    #[test]
    fn a_stray_a_step_and_a_second_capture_are_told_apart() {
        let ticks =
            |off: fn(u8) -> i64| read((1..=30).map(|it| (1000 + i64::from(it) + off(it), it)));
        let seconds = |count: i64| count * Timestamp::SECOND;
        let (times, oddities) = ticks(|it| if it == 10 { 60 } else { 0 });
        assert_eq!(
            (&times[8..11], &oddities[..]),
            (&[1009, 1009, 1011][..], &[Oddity::Stray(seconds(61))][..])
        );
        assert_eq!(ticks(|it| if it == 2 { 60 } else { 0 }).1, [Oddity::Stray(seconds(61))]);
        let (times, oddities) = ticks(|it| if it == 1 { 60 } else { 0 });
        assert_eq!((times[29], &oddities[..]), (1030, &[Oddity::FalseStart(seconds(59))][..]));
        assert_eq!(ticks(|it| 60 * i64::from(it)).1, []);
        let (times, oddities) = ticks(|it| if it >= 10 { -600 } else { 0 });
        assert_eq!((times[29], &oddities[1..]), (1029, &[Oddity::Step(seconds(-599))][..]));
        assert_eq!(
            ticks(|it| if it >= 10 { 600 } else { 0 }).1.last(),
            Some(&Oddity::Step(seconds(601)))
        );
        let twice = (1..=30).chain(1..=30).map(|it| (1000 + i64::from(it), it));
        assert_eq!(read(twice).1[1..], [Oddity::Joined]);
        let paused = (1..=10).chain(50..=70).map(|it| (1000 + i64::from(it), it));
        assert_eq!(read(paused).1, [Oddity::Jump([second(1010), second(1050)])]);
    }
}
