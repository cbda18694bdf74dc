//! What a node must carry, beyond one small query.

use std::thread;

use anyhow::Result;
use loti_core::craft::{Keyring, plant};
use loti_core::verify::{Cache, Code, Keys, Verifier};
use loti_core::wire::{self, *};

use super::CheckResult::{self, Fail, Pass, Skip, Warn};
use super::cast::Owner;
use super::{FAR, GRACE, NEAR, Probe, tag};
use crate::control::client;

const SMALL_CONTENT: usize = 101;
/// The step between the sizes of content that are published. The largest size that fits is then asked for.
const STEP: usize = 1000;
const COPIES: usize = 16;

impl Probe<'_> {
    fn far_event(&mut self, size: usize) -> Option<ReferenceBuf> {
        let life = self.stage.life(FAR).ok()?;
        Some(ReferenceBuf {
            hash: life.publish(vec![b'.'; size]).ok()?.into(),
            creator: life.host.node.id(),
        })
    }

    /// The size of the sound response that comes back for the event, or why no sound response comes.
    fn carry(&mut self, event: &ReferenceBuf) -> Result<usize, String> {
        let allows_unsigned = !self.is_signed;
        let judged = self.ask(event, |heard| {
            let Message::Response(response) = heard.datagram.message else { return None };
            let report = Verifier::new(&Keys::default(), &Cache::default()).datagram(heard.payload);
            (heard.by == NEAR).then(|| match report.findings.first() {
                finding if !report.is_correct(allows_unsigned) => {
                    let cause = finding.map_or("its chain is unsigned".into(), |it| {
                        format!("{}: {}", it.code, it.message)
                    });
                    Err(format!("the response is {}: {cause}", report.verdict))
                }
                _ if response.chain.event.name() != event.view() => {
                    Err("the response is for another event".into())
                }
                _ => Ok(heard.payload.len()),
            })
        });
        judged.unwrap_or_else(|| Err(format!("no response came in {}", self.waited())))
    }

    /// Events of one moment have chains of one size, so the response for a small event tells which large
    /// event just fits.
    pub(super) fn largest_response(&mut self) -> Result<CheckResult> {
        let twin = self.far_event(SMALL_CONTENT);
        let sizes = (48_001..MAX_DATAGRAM).step_by(STEP);
        let ladder: Vec<_> = sizes.filter_map(|size| Some((size, self.far_event(size)?))).collect();
        let Some(small) = twin.and_then(|twin| self.carry(&twin).ok()) else {
            return Ok(Skip("no small response was relayed".into()));
        };
        // Half a step is spare, in case a tick fell between the two events.
        let room = (MAX_DATAGRAM + SMALL_CONTENT).saturating_sub(small + STEP / 2);
        let mut result =
            Skip("the node's ticks are so far apart that the chain leaves no room".into());
        // On a busy host the chain may have outgrown that room, through no fault of the node.
        for (size, event) in
            ladder.iter().rev().filter(|(size, _)| *size <= room).step_by(2).take(2)
        {
            match self.carry(event) {
                Ok(bytes) => {
                    return Ok(Pass(format!("a sound response of {bytes} bytes came through")));
                }
                Err(why) => {
                    result = Fail(format!(
                        "a small response came through, but with {size} bytes of content {why}"
                    ))
                }
            }
        }
        Ok(result)
    }

    /// A flood brings one request by several paths. A node may drop the later copies, but must not multiply them.
    pub(super) fn duplicates(&mut self) -> Result<CheckResult> {
        let event = self.event_of(Owner::Neighbor(FAR))?;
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
        Ok(if (1..=COPIES).contains(&forwards) { Pass(evidence) } else { Fail(evidence) })
    }

    /// The node itself asks, and gets a tampered response before the sound response.
    pub(super) fn invalid_then_sound(&mut self) -> Result<CheckResult> {
        let Some(path) = self.guests.control.map(ToOwned::to_owned) else {
            return Ok(Skip("this needs --control".into()));
        };
        let (event, node) = (self.event_of(Owner::Neighbor(FAR))?, self.node);
        self.stage.life(FAR)?.answers = false;
        let line = format!("bounds {}:{}", event.creator, event.hash.view());
        let asking = thread::spawn(move || client::call(&path, &line));
        let request = self.stage.watch(self.patience, |heard| {
            let is_own =
                heard.by == FAR && heard.datagram.kind() == Kind::Request && tag(heard) == node;
            is_own.then(|| heard.payload.to_vec())
        });
        let Some(request) = request else {
            return Ok(Fail(format!("the node sent no request in {}", self.waited())));
        };
        let sound = self.response_to(FAR, &request)?;
        self.stage.send(
            FAR,
            &plant(&[Code::HashMismatch], wire::parse(&sound)?.to_buf(), &Keyring::default())?,
        );
        self.stage.pause(3 * GRACE);
        let ended_early = asking.is_finished();
        self.stage.send(FAR, &sound);
        let ended = self.stage.until(self.patience, |_| asking.is_finished().then_some(()));
        Ok(match (ended_early, ended.and_then(|()| asking.join().ok())) {
            (true, Some(Ok(_))) => Fail("the node took a response with altered content for a proof".into()),
            (false, Some(Ok(_))) => Pass("the node passed over a tampered response, and took the sound one".into()),
            _ => Warn("after a tampered response the node took no sound one, so one bad neighbor can stop any query".into()),
        })
    }
}
