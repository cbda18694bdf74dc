//! The node that `stamp` talks to.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use loti_core::wire::{Digest, NodeId, parse_hex};

use crate::control::client::{self, USUAL_TIMEOUT};
use crate::control::{ABORTED, NOT_FOUND, Refusal};
use crate::interrupt;

/// How long an event may take to be enclosed by the node's own clock.
const OWN_PATIENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(250);

pub struct Notary<'a> {
    control: &'a Path,
    pub id: NodeId,
}

fn code(error: &anyhow::Error) -> Option<u8> {
    error.downcast_ref::<Refusal>().map(|it| it.code)
}

/// Whether the node says that only a new event could be proven on that clock.
pub fn needs_new_event(error: &anyhow::Error) -> bool {
    code(error) == Some(NOT_FOUND)
}

impl<'a> Notary<'a> {
    pub fn reach(control: &'a Path) -> Result<Self> {
        let status = client::call(control, "status")?;
        ensure!(
            client::value(&status, "mode")? == "signed",
            "the node has no key, so anyone could make its proofs. Start it with --key"
        );
        Ok(Self { control, id: client::value(&status, "node")?.parse()? })
    }

    pub fn neighbors(&self) -> Result<Vec<NodeId>> {
        let peers =
            client::call(self.control, "peer-ls")?.into_iter().filter(|(key, _)| key == "peer");
        peers
            .map(|(_, peer)| Ok(peer.split([' ', ':']).next().unwrap_or_default().parse()?))
            .collect()
    }

    /// By digest, the node's events that hold just that digest, oldest first.
    pub fn events_of(&self, digests: &BTreeSet<Digest>) -> Result<HashMap<Digest, Vec<Digest>>> {
        // Each search reads every event. So for many digests, 16 searches for a first digit find them all.
        let length = if digests.len() > 16 { 1 } else { 64 };
        let needles: BTreeSet<_> =
            digests.iter().map(|it| format!("{:.length$}", it.to_string())).collect();
        let mut events = HashMap::<_, Vec<_>>::new();
        for needle in needles {
            let found = match client::call(self.control, &format!("event-find {needle}")) {
                Err(error) if code(&error) == Some(NOT_FOUND) => continue,
                found => found?,
            };
            for [(_, event), (_, content)] in found.as_chunks().0 {
                if let Ok(digest) = content.parse::<Digest>()
                    && content.starts_with(&needle)
                    && digests.contains(&digest)
                    && *content == digest.to_string()
                {
                    events.entry(digest).or_default().push(event.parse()?);
                }
            }
        }
        Ok(events)
    }

    pub fn publish(&self, digest: Digest) -> Result<Digest> {
        Ok(client::value(&client::call(self.control, &format!("publish {digest}"))?, "event")?
            .parse()?)
    }

    /// The proof file, unchecked. Our node waits by itself until a clock encloses the event, and `lotid` does not.
    pub fn prove(&self, event: Digest, clock: NodeId) -> Result<Vec<u8>> {
        let deadline = Instant::now() + OWN_PATIENCE;
        loop {
            let may_wait = clock == self.id && Instant::now() < deadline && !interrupt::asked();
            match client::prove_on(
                self.control,
                &format!("bounds {event}"),
                [clock, self.id],
                USUAL_TIMEOUT,
            ) {
                Err(error) if may_wait && code(&error) == Some(ABORTED) => thread::sleep(PAUSE),
                reply => return Ok(parse_hex(client::value(&reply?, "proof")?)?),
            }
        }
    }
}
