//! What a node must carry, beyond one small query.

use std::thread;

use loti_core::craft::{Keyring, plant};
use loti_core::verify::Code;
use loti_core::wire::{self, *};

use super::CheckResult::{self, Fail, Pass, Skip, Warn};
use super::{FAR, GRACE, NEAR, Probe, tag};
use crate::daemon::client;
use crate::environment;

/// Three fragments on Ethernet.
const FRAGMENTED_CONTENT: usize = 4001;
const SMALL_CONTENT: usize = 101;
/// Between the sizes of content from which the largest that fits is picked.
const STEP: usize = 1000;
const COPIES: usize = 16;

impl Probe<'_> {
    /// An event of the far actor's, whose proof the node has relayed.
    fn carried(&self) -> Option<ReferenceBuf> {
        self.relayed.clone().filter(|event| self.proofs.iter().any(|it| it.event.name() == *event))
    }

    fn far_event(&mut self, size: usize) -> Option<ReferenceBuf> {
        let creator = self.carried()?.creator;
        Some(ReferenceBuf { creator, hash: self.stage.publish(FAR, vec![b'.'; size])?.into() })
    }

    fn carry(&mut self, event: &ReferenceBuf, size: usize) -> CheckResult {
        match self.ask_for_proof(event) {
            Pass(_) => {
                Pass(format!("a sound response of {} bytes came through", self.response_size))
            }
            Fail(why) => Fail(format!("with {size} bytes of content, unlike with a few, {why}")),
            other => other,
        }
    }

    pub(super) fn fragmented_response(&mut self) -> CheckResult {
        let event = self.far_event(FRAGMENTED_CONTENT);
        event.map_or(Skip("no small response was relayed".into()), |it| {
            self.carry(&it, FRAGMENTED_CONTENT)
        })
    }

    /// Events of one moment have chains of one size, so a small one tells which large one just fits.
    pub(super) fn largest_response(&mut self) -> CheckResult {
        let twin = self.far_event(SMALL_CONTENT);
        let sizes = (48_001..MAX_DATAGRAM).step_by(STEP);
        let ladder: Vec<_> = sizes.filter_map(|size| Some((size, self.far_event(size)?))).collect();
        if !twin.is_some_and(|twin| matches!(self.ask_for_proof(&twin), Pass(_))) {
            return Skip("no small response was relayed".into());
        }
        // Half a step is spare, in case a tick fell between the two events.
        let room = (MAX_DATAGRAM + SMALL_CONTENT).saturating_sub(self.response_size + STEP / 2);
        let mut fitting = ladder.iter().rev().filter(|(size, _)| *size <= room).step_by(2);
        let Some((size, event)) = fitting.next() else {
            return Skip("the node's ticks are so far apart that the chain leaves no room".into());
        };
        match (self.carry(event, *size), fitting.next()) {
            // On a busy host the chain may have outgrown that room, through no fault of the node.
            (Fail(_), Some((size, event))) => self.carry(event, *size),
            (result, _) => result,
        }
    }

    pub(super) fn time_range(&mut self) -> CheckResult {
        let Some(event) = self.relayed.clone() else {
            return Skip("no request was relayed".into());
        };
        let day = 86_400 * Timestamp::SECOND;
        let range =
            TimeRange { lo: environment::now().plus(-day), hi: environment::now().plus(day) };
        let request = RequestBuf { range, ..self.request(&event) };
        let own = Some(request.originator);
        self.stage.send(NEAR, &self.datagram(request).encode());
        let forwarded = self.stage.watch(self.patience, |heard| match heard.datagram.message {
            Message::Request(request) if tag(heard) == own => Some(request.range),
            _ => None,
        });
        match forwarded {
            Some(found) if found == range => {
                Pass("a request for two days around now went on with its range".into())
            }
            Some(TimeRange { lo, hi }) => {
                Fail(format!("expected the range {} to {}, found {lo} to {hi}", range.lo, range.hi))
            }
            None => Fail(
                "a request for two days around now was dropped, and one for any time was not"
                    .into(),
            ),
        }
    }

    /// A flood brings one request by several paths. A node may drop the later ones, but not multiply them.
    pub(super) fn duplicates(&mut self) -> CheckResult {
        let Some(event) = self.relayed.clone() else {
            return Skip("no request was relayed".into());
        };
        let request = self.request(&event);
        for _ in 0..COPIES {
            let mut copy = request.clone();
            copy.path.insert(1, PublicKey(self.random.digest().0).fingerprint());
            self.stage.send(NEAR, &self.datagram(copy).encode());
        }
        let mut forwards = 0;
        for (patience, ends_early) in [(self.patience, true), (2 * GRACE, false)] {
            self.stage.watch(patience, |heard| {
                let is_own = tag(heard) == Some(request.originator);
                forwards += usize::from(is_own && heard.datagram.kind() == Kind::Request);
                (ends_early && forwards > 0).then_some(())
            });
        }
        let evidence = format!("of {COPIES} copies by different paths, {forwards} went on");
        if (1..=COPIES).contains(&forwards) { Pass(evidence) } else { Fail(evidence) }
    }

    /// The node itself asks, and gets a tampered response before the sound one.
    pub(super) fn invalid_then_sound(&mut self) -> CheckResult {
        let (Some(path), Some(event)) = (self.control, self.carried()) else {
            return Skip("this takes --control, and a relayed response".into());
        };
        let (path, line) =
            (path.to_owned(), format!("bounds {}:{}", event.creator, event.hash.view()));
        self.stage.held = Some(Vec::new());
        let asking = thread::spawn(move || client::call(&path, &line));
        let is_own = |payload: &&Vec<u8>| matches!(wire::parse(payload).map(|it| it.message), Ok(Message::Response(it)) if it.path.is_empty());
        let sound = self.wait_for(|probe| probe.stage.held.iter().flatten().find(is_own).cloned());
        let tampered = sound.as_ref().and_then(|sound| {
            plant(&[Code::HashMismatch], wire::parse(sound).ok()?.to_buf(), &Keyring::default())
                .ok()
        });
        tampered.iter().for_each(|tampered| self.stage.send(FAR, tampered));
        self.stage.watch(3 * GRACE, |_| None::<()>);
        self.stage.held = None;
        let Some(sound) = sound else {
            return Fail(format!("the node sent no request in {}", self.waited()));
        };
        let ended_early = asking.is_finished();
        self.stage.send(FAR, &sound);
        let ended = self.wait_for(|_| asking.is_finished().then_some(()));
        match (ended_early, ended.and_then(|()| asking.join().ok())) {
            (true, Some(Ok(_))) => Fail("the node took a response with altered content for a proof".into()),
            (false, Some(Ok(_))) => Pass("the node passed over a tampered response, and took the sound one".into()),
            _ => Warn("after a tampered response the node took no sound one, so one bad neighbor can stop any query".into()),
        }
    }

    fn wait_for<T>(&mut self, find: impl Fn(&Self) -> Option<T>) -> Option<T> {
        (0..=self.patience.div_duration_f64(GRACE) as u64).find_map(|_| {
            self.stage.watch(GRACE, |_| None::<()>);
            find(self)
        })
    }
}
