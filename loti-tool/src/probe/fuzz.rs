//! Sends damaged datagrams as a neighbor, for as long as the node bears them.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use loti_core::craft::{self, ChainPlan};
use loti_core::random::Random;
use loti_core::text::{Count, Hex};
use loti_core::wire::*;

use super::CheckResult::{self, Fail, Pass, Skip};
use super::{NEAR, Probe, tag};
use crate::environment::SEEDED_TIME;

/// How many datagrams go between two notifications. If the gossip stops, that many datagrams are suspects.
const BETWEEN_TICKS: usize = 256;
/// How many datagrams go between two notifications when no query paces them.
const UNPACED: usize = 16;

impl Probe<'_> {
    /// One sound datagram of each type, with values that lead deep into the node.
    fn sound_datagrams(&self, node: NodeId, random: &mut Random) -> [Vec<u8>; 3] {
        let near = &self.stage.actors[NEAR].identity;
        let far = self.stage.actors.last().map_or(near.id, |actor| actor.identity.id);
        let (lower, upper) = (SEEDED_TIME, SEEDED_TIME.plus(Timestamp::SECOND));
        let plan = ChainPlan {
            creator: near,
            relays: &[],
            content: b"fuzz".into(),
            salt: random.salt(),
            chain: 0,
            lower,
            upper,
        };
        let chain = craft::chain(plan, random);
        let event = self.acted_on.get(random.below(2)).cloned().unwrap_or(chain.event.name());
        let chain = self.proofs.first().filter(|_| random.below(2) == 0).cloned().unwrap_or(chain);
        let (last_hash, unknown) = (random.digest().into(), random.digest());
        let neighbor_hash = self.stage.announcements.back().map_or(unknown, |it| it.hash).into();
        let (originator, path) =
            if random.below(2) == 0 { (node, vec![]) } else { (far, vec![far]) };
        [
            MessageBuf::Notification(NotificationBuf { chain: 0, last_hash, neighbor_hash }),
            MessageBuf::Request(RequestBuf {
                originator: near.id,
                event,
                range: TimeRange::ANY,
                hop_limit: 0,
                path: vec![near.id],
            }),
            MessageBuf::Response(ResponseBuf { originator, chain, path }),
        ]
        .map(|message| DatagramBuf::new(near.id, message).encode())
    }

    /// A query follows each datagram, so a node that stops answering leaves one suspect.
    pub fn fuzz(&mut self, length: Duration, seed: u64) -> Result<CheckResult> {
        self.stage.lives().for_each(|(_, life)| life.answers = true);
        let event = self.acted_on.first().cloned();
        let answers =
            |probe: &mut Self| event.as_ref().is_none_or(|it| probe.ask(it, tag).is_some());
        let Some(node) = self.node.filter(|_| matches!(self.alive(), Pass(_)) && answers(self))
        else {
            return Ok(Skip("the node does not gossip and answer to begin with".into()));
        };
        let (mut random, end) = (Random::from_seed(seed), Instant::now() + length);
        let mut sent = 0;
        while Instant::now() < end && !crate::interrupt::asked() {
            let mut batch = Vec::new();
            while batch.len() < if event.is_some() { BETWEEN_TICKS } else { UNPACED }
                && Instant::now() < end
            {
                // A separate generator, so that what the node sent cannot shift later choices.
                let mut random = random.split();
                let sound = self.sound_datagrams(node, &mut random);
                let damaged =
                    batch.push_mut(craft::mutate(&sound[random.below(sound.len())], &mut random));
                self.stage.send(NEAR, damaged);
                sent += 1;
                if !answers(self) {
                    return self.blame("answering", sent, seed, &batch[batch.len() - 1..]);
                }
            }
            if !matches!(self.alive(), Pass(_)) {
                return self.blame("gossiping", sent, seed, &batch);
            }
        }
        let checked = if event.is_some() {
            "gossips and answers"
        } else {
            "gossips; there was no event to ask for"
        };
        Ok(Pass(format!(
            "after {} of seed {seed} the node still {checked}",
            Count(sent, "damaged datagram")
        )))
    }

    fn blame(
        &self,
        what: &str,
        sent: usize,
        seed: u64,
        suspects: &[Vec<u8>],
    ) -> Result<CheckResult> {
        let save = || -> Result<_> {
            let (mut file, path) =
                tempfile::Builder::new().prefix("fuzz-").suffix(".hex").tempfile_in(".")?.keep()?;
            suspects.iter().try_for_each(|payload| writeln!(file, "0x{}", Hex(payload)))?;
            Ok(path)
        };
        let path =
            save().context("the node has stopped, but the cause cannot be saved in this folder")?;
        let near = &self.stage.actors[NEAR];
        let (id, from, to) = (near.identity.id, near.address, self.stage.target);
        Ok(Fail(format!(
            "the node stopped {what} by datagram {sent} of seed {seed}. Start it with --peer {id}:{from}, \
             and replay the last {}: loti-tool send {} --to {to} --from {from}",
            Count(suspects.len(), "datagram"),
            path.file_name().unwrap_or_default().display(),
        )))
    }
}
