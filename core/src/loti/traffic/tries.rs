//! An asker's requests for one query, and whether it went on until it gave up.
//!
//! This project's node resends after 0.25 s, or a twentieth of its expiry if that is less. Each pause
//! is a quarter longer than the last, up to a tenth of the expiry. `lotid` does not resend.

use crate::base::origin::Origin;
use crate::loti::wire::Timestamp;

const MILLISECOND: i64 = Timestamp::SECOND / 1000;
/// Requests this close together are one try, such as the copies of a flood.
const AT_ONCE: i64 = 10 * MILLISECOND;
/// In milliseconds, when the tries come with the default expiry. They are known even if some are lost.
const USUAL_TRIES: [i64; 11] = [250, 563, 953, 1441, 1941, 2441, 2941, 3441, 3941, 4441, 4941];
const USUAL_PAUSE: i64 = 500 * MILLISECOND;
/// Two of the usual tries are floods, if the tries before them got no answer.
const USUAL_FLOODS: [i64; 2] = [2441 * MILLISECOND, 3441 * MILLISECOND];
/// A query that has been quiet for longer is not being resent in the usual rhythm.
pub(super) const LONGEST_WAIT: i64 = 2 * USUAL_PAUSE + USUAL_PAUSE / 5;
/// How late a busy host may resend.
const LEEWAY: u64 = 80 * MILLISECOND as u64;

/// An asker's requests for one query, as one capture shows them on the hops nearest to the asker.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tries {
    pub depth: usize,
    first: Origin,
    /// From the first to the last.
    age: i64,
    pub count: u32,
    first_pause: i64,
    /// The last two pauses, the older first.
    pauses: [i64; 2],
    /// How many tries got a sound response, and when the last of those responses came.
    answered: u32,
    last_answer: Option<i64>,
    /// The hop limit of the first flood, and whether a second flood came.
    pub floods: (u64, bool),
    /// The capture's clock has jumped since the last try, which hides a moment of unknown length.
    has_lost_time: bool,
}

impl Tries {
    pub fn new(first: Origin, depth: usize, hop_limit: u64) -> Self {
        let floods = (hop_limit, false);
        Self {
            depth,
            first,
            age: 0,
            count: 1,
            first_pause: 0,
            pauses: [0; 2],
            answered: 0,
            last_answer: None,
            floods,
            has_lost_time: false,
        }
    }

    fn pause_until(&self, origin: Origin) -> Option<i64> {
        Some(origin.since(self.first)?.saturating_sub(self.age))
    }

    fn is_second_flood(&self, hop_limit: u64) -> bool {
        self.floods.0 != 0 && hop_limit == self.floods.0.wrapping_add(1)
    }

    /// Whether the only try so far was the first flood, and this is the second. The tries before
    /// the floods then took a route that is out of view.
    fn began_out_of_view(&self, pause: i64, hop_limit: u64) -> bool {
        self.count == 1
            && self.is_second_flood(hop_limit)
            && pause.abs_diff(USUAL_FLOODS[1] - USUAL_FLOODS[0]) <= LEEWAY
    }

    /// The capture's clock has jumped by this much.
    pub fn skip(&mut self, by: i64) {
        self.first.time = self.first.time.map(|time| time.plus(by));
        self.has_lost_time = true;
    }

    /// How long the hidden moment was, if this request is the next of the usual tries.
    fn lost_time(&self, origin: Origin) -> Option<i64> {
        let elapsed = origin.since(self.first).filter(|_| self.has_lost_time)?;
        let mut usual = USUAL_TRIES.iter().map(|it| it * MILLISECOND);
        let next = usual
            .find(|it| it - 30 * MILLISECOND > self.age && it + 30 * MILLISECOND >= elapsed)?;
        Some(next.saturating_sub(elapsed))
            .filter(|_| elapsed.saturating_sub(self.age) <= LONGEST_WAIT)
    }

    pub fn add(&mut self, origin: Origin, hop_limit: u64) {
        if let Some(lost) = self.lost_time(origin) {
            self.first.time = self.first.time.map(|time| time.plus(-lost));
        }
        self.has_lost_time = false;
        let Some(pause) = self.pause_until(origin).filter(|it| *it > AT_ONCE) else { return };
        if self.began_out_of_view(pause, hop_limit) {
            self.age = USUAL_FLOODS[0];
            self.first.time = self.first.time.map(|time| time.plus(-USUAL_FLOODS[0]));
            self.last_answer = self.last_answer.map(|time| time.saturating_add(USUAL_FLOODS[0]));
        }
        self.first_pause = if self.count == 1 { pause } else { self.first_pause };
        (self.age, self.count) = (self.age.saturating_add(pause), self.count.saturating_add(1));
        self.pauses = [self.pauses[1], pause];
        self.floods.1 |= self.is_second_flood(hop_limit);
    }

    pub fn add_answer(&mut self, origin: Origin) {
        if let Some(time) = origin.since(self.first) {
            self.answered +=
                u32::from(self.last_answer.replace(time).is_none_or(|last| last < self.age));
        }
    }

    /// Whether a request comes just when a resend would. A user who asks again keeps no such rhythm.
    pub fn expect(&self, origin: Origin, hop_limit: u64) -> bool {
        let Some(pause) = self.pause_until(origin) else { return false };
        // A busy host is late now and then, which does no harm once the rhythm has shown.
        let leeway =
            if self.first_pause > 200 * MILLISECOND { LEEWAY } else { 30 * MILLISECOND as u64 };
        let is_usual =
            |at: &i64| (at * MILLISECOND).abs_diff(self.age.saturating_add(pause)) <= leeway;
        let (ratio, slack) = (pause as f64 / self.pauses[1].max(1) as f64, 0.12);
        match self.count {
            _ if self.lost_time(origin).is_some() => true,
            _ if pause <= AT_ONCE => self.count > 1,
            // With jitter, the last try but one may look like the last.
            _ if let Some(expiry) = self.expiry() => {
                (ratio - 1.0).abs() <= slack && self.age.saturating_add(pause - pause / 5) <= expiry
            }
            _ if USUAL_TRIES.iter().any(is_usual) || self.began_out_of_view(pause, hop_limit) => {
                true
            }
            _ if self.is_relayed_resend(pause) => true,
            1 => (45 * MILLISECOND..=290 * MILLISECOND).contains(&pause),
            2..=4 => (ratio - 1.25).abs() <= slack,
            // A flood may come between two resends.
            _ => self.has_grown() && ratio <= 1.25 + slack,
        }
    }

    /// Beyond the asker's neighbors, a query may come into view when its pauses have stopped growing.
    /// A relay that cannot use a response yet asks again in half that time.
    fn is_relayed_resend(&self, pause: i64) -> bool {
        let is_pause = |usual: i64| pause.abs_diff(usual) <= AT_ONCE as u64;
        self.depth > 1
            && (is_pause(USUAL_PAUSE) || is_pause(USUAL_PAUSE / 2))
            && self.age < 8 * USUAL_PAUSE
    }

    fn longest_pause(&self) -> i64 {
        self.pauses[0].min(self.pauses[1])
    }

    fn has_grown(&self) -> bool {
        self.longest_pause() / 3 >= self.first_pause / 2
    }

    /// How long the asker waited, if its last try was among these.
    fn expiry(&self) -> Option<i64> {
        let pause = self.longest_pause();
        if self.count >= 6 && self.has_grown() && self.age / 9 >= pause {
            return Some(pause.saturating_mul(10));
        }
        // With a longer expiry, the pauses would have grown further.
        let is_usual =
            (4900 * MILLISECOND..5050 * MILLISECOND).contains(&self.age) && self.count >= 4;
        let is_usual_pause = |it: &i64| (it + USUAL_PAUSE / 10) % USUAL_PAUSE < USUAL_PAUSE / 5;
        (is_usual && self.pauses.iter().all(is_usual_pause)).then_some(10 * USUAL_PAUSE)
    }

    pub fn gave_up(&self) -> bool {
        self.expiry().is_some()
    }

    /// Whether the asker gave up in spite of the responses. A response that answers the last try in time
    /// counts as received, unless several responses before it did not get through.
    pub fn was_in_vain(&self) -> bool {
        self.expiry().is_some_and(|expiry| {
            self.answered > 3
                || self
                    .last_answer
                    .is_none_or(|time| !(self.age..=expiry.max(self.age + AT_ONCE)).contains(&time))
        })
    }

    /// Whether the asker was still resending at `end`, with no response since or with several in vain.
    pub fn go_on_at(&self, end: Timestamp) -> bool {
        let idle = self.pause_until(Origin { time: Some(end), ..self.first });
        let is_open = self.answered > 2 || self.last_answer.is_none_or(|time| time < self.age);
        self.count > 2
            && is_open
            && !self.gave_up()
            && idle.is_some_and(|idle| idle / 4 <= self.pauses[1] / 3)
    }

    /// Whether the asker sent another try after this moment.
    pub fn went_on_after(&self, moment: Origin) -> bool {
        self.pause_until(moment).is_some_and(|pause| pause < 0)
    }

    pub fn capture(&self) -> u32 {
        self.first.capture
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(milliseconds: i64) -> Origin {
        Origin { time: Some(Timestamp(milliseconds * MILLISECOND)), ..Origin::default() }
    }

    #[test]
    fn a_query_that_comes_into_view_with_its_floods_is_one_query() {
        let mut tries = Tries::new(at(0), 2, 64);
        assert!(!tries.expect(at(1000), 64), "a user who asks again");
        assert!(tries.expect(at(500), 0) && !Tries::new(at(0), 1, 0).expect(at(500), 0));
        for (time, hop_limit) in [(1000, 65), (1500, 0), (2000, 0), (2500, 0)] {
            assert!(tries.expect(at(time), hop_limit) && !tries.gave_up(), "at {time}");
            tries.add(at(time), hop_limit);
            tries.add_answer(at(time + 10));
        }
        assert!(tries.was_in_vain());
    }

    #[test]
    fn a_step_of_the_captures_clock_does_not_split_a_query() {
        let mut tries = Tries::new(at(0), 1, 0);
        for time in USUAL_TRIES {
            // The step is a minute, but the frames around it are 60.2 s apart.
            if time == 1941 {
                tries.skip(60_200 * MILLISECOND);
            }
            let stamped = at(if time < 1941 { time } else { time + 60_000 });
            assert!(tries.expect(stamped, 0), "at {time}");
            tries.add(stamped, 0);
        }
        assert!(tries.gave_up());
    }

    /// Each request is answered at once. Gives how many were one query, and whether that failed.
    fn follow(milliseconds: &[i64]) -> (u32, bool) {
        let mut tries = Tries::new(at(0), 1, 0);
        for &time in milliseconds {
            if !tries.expect(at(time), 0) {
                break;
            }
            tries.add(at(time), 0);
            tries.add_answer(at(time + 1));
        }
        (tries.count, tries.was_in_vain())
    }

    #[test]
    fn resends_are_one_query_and_a_user_who_asks_again_makes_another() {
        // As captured from a daemon with the default expiry, and from another with 1 s.
        let usual = [250, 563, 954, 1442, 1942, 2442, 2942, 3442, 3943, 4443, 4943];
        assert_eq!(follow(&usual), (12, true));
        let jittered = [250, 563, 954, 1442, 1945, 2450, 2960, 3470, 3972, 4467, 4963];
        assert_eq!(follow(&jittered), (12, true));
        let busy = [247, 594, 983, 1472, 1971, 2472, 2980, 3474, 3725, 3974, 4477, 4974];
        assert_eq!(follow(&busy), (13, true));
        assert_eq!(follow(&usual[..10]), (11, false));
        assert_eq!(follow(&[563, 1442, 2942, 3943, 4943]), (6, true));
        assert_eq!(
            follow(&[50, 112, 193, 291, 392, 492, 593, 696, 796, 897, 997, 1017]),
            (12, true)
        );
        assert_eq!(follow(&[1000, 2000, 3000]), (1, false));
        assert_eq!(follow(&[20, 40, 60]), (1, false));
        assert_eq!(follow(&[100, 200, 300, 400]), (2, false));
    }
}
