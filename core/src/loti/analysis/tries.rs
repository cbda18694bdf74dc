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

/// As one capture shows them, on the hops nearest to the asker.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tries {
    pub depth: usize,
    first: Origin,
    /// From the first to the last.
    age: i64,
    pub count: u32,
    first_pause: i64,
    /// The last two, the very last at the end.
    pauses: [i64; 2],
    /// How many tries got a sound response, and when the last of those responses came.
    answered: u32,
    last_answer: Option<i64>,
    /// The hop limit of the first flood, and whether a second flood came.
    pub floods: (u64, bool),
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
        }
    }

    fn pause_until(&self, origin: Origin) -> Option<i64> {
        Some(origin.since(self.first)?.saturating_sub(self.age))
    }

    pub fn add(&mut self, origin: Origin, hop_limit: u64) {
        let Some(pause) = self.pause_until(origin).filter(|it| *it > AT_ONCE) else { return };
        self.first_pause = if self.count == 1 { pause } else { self.first_pause };
        (self.age, self.count) = (self.age.saturating_add(pause), self.count.saturating_add(1));
        self.pauses = [self.pauses[1], pause];
        self.floods.1 |= self.floods.0 != 0 && hop_limit == self.floods.0.wrapping_add(1);
    }

    pub fn add_answer(&mut self, origin: Origin) {
        if let Some(time) = origin.since(self.first) {
            self.answered +=
                u32::from(self.last_answer.replace(time).is_none_or(|last| last < self.age));
        }
    }

    /// Whether a request comes just when a resend would. A user who asks again keeps no such rhythm.
    pub fn expect(&self, origin: Origin) -> bool {
        let Some(pause) = self.pause_until(origin) else { return false };
        // A busy host is late now and then, which does no harm once the rhythm has shown.
        let leeway =
            if self.first_pause > 200 * MILLISECOND { 80 } else { 30 } * MILLISECOND as u64;
        let is_usual =
            |at: &i64| (at * MILLISECOND).abs_diff(self.age.saturating_add(pause)) <= leeway;
        let (ratio, slack) = (pause as f64 / self.pauses[1].max(1) as f64, 0.12);
        match self.count {
            _ if pause <= AT_ONCE => self.count > 1,
            // With jitter, the last try but one may look like the last.
            _ if let Some(expiry) = self.expiry() => {
                (ratio - 1.0).abs() <= slack && self.age.saturating_add(pause - pause / 5) <= expiry
            }
            _ if USUAL_TRIES.iter().any(is_usual) => true,
            1 => (45 * MILLISECOND..=290 * MILLISECOND).contains(&pause),
            2..=4 => (ratio - 1.25).abs() <= slack,
            // A flood may come between two resends.
            _ => self.has_grown() && ratio <= 1.25 + slack,
        }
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

    /// Whether the asker gave up in spite of the responses. One that answers its last try in time
    /// counts, unless several before it did not get through.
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

    pub fn capture(&self) -> u32 {
        self.first.capture
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each request is answered at once. Gives how many were one query, and whether that failed.
    fn follow(milliseconds: &[i64]) -> (u32, bool) {
        let at =
            |time: i64| Origin { time: Some(Timestamp(time * MILLISECOND)), ..Origin::default() };
        let mut tries = Tries::new(at(0), 1, 0);
        for &time in milliseconds {
            if !tries.expect(at(time)) {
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
