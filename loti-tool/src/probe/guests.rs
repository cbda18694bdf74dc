//! The neighbors that the probe adds to the node through its control socket, and removes again.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use loti_core::wire::NodeId;

use super::actor::Actor;
use crate::control::client;
use crate::output;

pub struct Guests<'a> {
    pub control: Option<&'a Path>,
    added: BTreeSet<NodeId>,
}

impl<'a> Guests<'a> {
    pub fn new(control: Option<&'a Path>) -> Self {
        Self { control, added: BTreeSet::new() }
    }

    pub fn introduce(&mut self, actor: &Actor) -> Result<()> {
        let (Some(path), id) = (self.control, actor.identity.id) else { return Ok(()) };
        let is_known =
            client::call(path, "peer-ls")?.iter().any(|(_, peer)| peer.contains(&id.to_string()));
        if !(is_known && actor.is_placed) {
            client::call(path, &format!("peer-add {id}:{}", actor.address))?;
            self.added.extend((!is_known).then_some(id));
        }
        Ok(())
    }

    /// Removes the neighbors. For each neighbor that the node keeps, returns the reason.
    pub fn dismiss(&mut self) -> Vec<String> {
        let (Some(path), mut kept) = (self.control, Vec::new()) else { return Vec::new() };
        self.added.retain(|id| {
            let refusal =
                client::call_within(path, &format!("peer-rm {id}"), Duration::from_secs(5)).err();
            refusal
                .inspect(|error| kept.push(format!("the node keeps the neighbor {id}: {error:#}")))
                .is_some()
        });
        kept
    }
}

impl Drop for Guests<'_> {
    fn drop(&mut self) {
        self.dismiss().iter().for_each(output::warning);
    }
}
