//! Peers and routes, which outlast a restart.
//!
//! The store has a line for each peer and route, and remembers the flags of the last start. A start
//! applies only what has changed in the flags, so it does not undo what a command has changed since.

use anyhow::{Context, Result, ensure};
use loti_core::node::Route;
use loti_core::wire::{NodeId, TimeRange, Timestamp};

use super::control::{Answer, ControlReply, NOT_FOUND, Refusal, fields};
use super::{Daemon, log};
use crate::values::{self, Place};

/// Ends a line that came from a flag.
const BY_FLAG: &str = " flag";
/// Starts the line of a flag that a command has undone.
const UNDONE: &str = "undone ";

fn peer_line(id: NodeId, place: &Place) -> String {
    format!("peer {id}:{place}")
}

fn route_line(to: NodeId, route: Route) -> String {
    format!("route {}", route_text(to, route))
}

/// A route in the form that `--route` takes.
pub(super) fn route_text(to: NodeId, Route { next_hop, valid }: Route) -> String {
    match valid {
        TimeRange::ANY => format!("0x{to}:0x{next_hop}"),
        TimeRange { lo, hi } => format!("0x{to}:0x{next_hop}@{}..{}", lo.0, hi.0),
    }
}

/// The peer or the destination that a line is about, with its kind.
fn subject(line: &str) -> Option<&str> {
    line.split(':').next()
}

impl Daemon {
    /// Sets the peers and routes from the store, and from what has changed in the flags. A start with no
    /// `--peer` leaves the peers as they are, and a start with no `--route` leaves the routes.
    pub fn set_links(
        &mut self,
        peers: &[(NodeId, Place)],
        routes: &[(NodeId, Route)],
    ) -> Result<()> {
        for (_, place) in peers {
            if let Some(address) = place.address() {
                self.ensure_reachable(place, &[address]).context("--peer")?;
            }
        }
        let given: Vec<_> = (peers.iter().map(|(id, place)| peer_line(*id, place)))
            .chain(routes.iter().map(|(to, route)| route_line(*to, *route)))
            .collect();
        let stored = std::mem::take(&mut self.store.links);
        let unmarked = |line| str::strip_suffix(line, BY_FLAG).or(line.strip_prefix(UNDONE));
        let earlier: Vec<_> = stored.lines().filter_map(unmarked).collect();
        // The order of the flags for one node counts too, since the last flag wins.
        let is_unchanged = |line: &str| {
            let is_kind_given =
                if line.starts_with("peer") { !peers.is_empty() } else { !routes.is_empty() };
            let is_alike = |other: &&str| subject(other) == subject(line);
            !is_kind_given
                || given
                    .iter()
                    .map(String::as_str)
                    .filter(is_alike)
                    .eq(earlier.iter().copied().filter(is_alike))
        };
        for line in stored.lines().filter(|line| !line.starts_with(UNDONE)) {
            match line.strip_suffix(BY_FLAG) {
                Some(flag) if !is_unchanged(flag) => {}
                flag => self.apply(flag.unwrap_or(line)).context("a stored peer or route")?,
            }
        }
        for line in given.iter().filter(|line| !is_unchanged(line)) {
            self.apply(line).context("--peer")?;
        }
        self.flags =
            earlier.iter().filter(|line| is_unchanged(line)).map(|it| it.to_string()).collect();
        self.flags.extend(given.iter().filter(|line| !is_unchanged(line)).cloned());
        let lines = self.lines();
        for flag in given.iter().filter(|flag| !lines.contains(flag)) {
            log::warning(format_args!(
                "--{flag} has no effect: a later flag or command has replaced or removed it. `peer-add` or `route-add` brings it back"
            ));
        }
        for (id, peer) in &self.peers {
            // The peer stays stored, since the next start may reach it again.
            if let Some(Err(why)) =
                peer.place.address().map(|it| self.ensure_reachable(&peer.place, &[it]))
            {
                log::warning(format_args!("the stored peer {id}: {why}"));
            }
        }
        self.store_links();
        Ok(())
    }

    fn apply(&mut self, line: &str) -> Result<()> {
        match line.split_once(' ') {
            Some(("peer", text)) => {
                values::peer(text).and_then(|(id, place)| self.add_peer(id, place))
            }
            Some(("route", text)) => {
                values::route(text).map(|(to, route)| self.node.add_route(to, route))
            }
            _ => Ok(()),
        }
    }

    fn lines(&self) -> Vec<String> {
        let peers = self.peers.iter().map(|(id, peer)| peer_line(*id, &peer.place));
        peers.chain(self.node.routes().map(|(to, route)| route_line(to, route))).collect()
    }

    /// Has the peers and routes written before the next reply.
    pub(super) fn store_links(&mut self) {
        let lines = self.lines();
        let flags = self.flags.iter().map(|flag| match lines.contains(flag) {
            true => format!("{flag}{BY_FLAG}\n"),
            false => format!("{UNDONE}{flag}\n"),
        });
        let others =
            lines.iter().filter(|line| !self.flags.contains(line)).map(|line| format!("{line}\n"));
        self.store.links = flags.chain(others).collect();
        self.must_commit = true;
    }

    /// A name is looked up on the client's thread, so that a mistake in it is refused.
    pub(super) fn peer_add(&mut self, text: &str) -> Result<Answer, Refusal> {
        let (id, place) = values::peer(text).map_err(Refusal::usage)?;
        let (reply, inbox) = (fields! {"peer": text}, self.inbox.clone());
        Ok(Answer::later(move |_| {
            let found =
                place.look_up().map_err(|error| Refusal::usage(format_args!("{error:#}")))?;
            inbox.ask(move |daemon, now: Timestamp| {
                let added = daemon
                    .ensure_reachable(&place, &found)
                    .and_then(|()| daemon.add_peer(id, place.clone()));
                added.map_err(Refusal::usage)?;
                daemon.take_lookup(now, id, &place, Ok(found));
                daemon.store_links();
                Ok(reply)
            })
        }))
    }

    pub(super) fn change_link(&mut self, verb: &str, what: &str) -> ControlReply {
        let mut change = || match verb {
            "route-add" => {
                let (to, route) = values::route(what)?;
                let next_hop = route.next_hop;
                ensure!(
                    self.peers.contains_key(&next_hop),
                    "the next hop {next_hop} is not a peer. Add it with peer-add first"
                );
                self.node.add_route(to, route);
                Ok(true)
            }
            "peer-rm" => Ok(self.remove_peer(what.split(':').next().unwrap_or(what).parse()?)),
            _ => {
                let (to, next_hop) =
                    what.split_once(':').map_or((what, None), |(to, rest)| (to, Some(rest)));
                let next_hop: Option<NodeId> = next_hop.map(str::parse).transpose()?;
                Ok(self
                    .node
                    .remove_routes(to.parse()?, |it| next_hop.is_none_or(|hop| hop == it.next_hop)))
            }
        };
        let kind = verb.split('-').next().unwrap_or(verb);
        if !change().map_err(Refusal::usage)? {
            return Err(Refusal::new(NOT_FOUND, format_args!("no such {kind}")));
        }
        self.store_links();
        Ok(vec![(kind.into(), what.into())])
    }
}
