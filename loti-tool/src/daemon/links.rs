//! Peers and routes, which outlast a restart.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use loti_core::internal::loti::node::Route;
use loti_core::wire::{NodeId, TimeRange};

use super::{Daemon, log};
use crate::values;

/// Ends a stored line that the next start's flags replace.
const BY_FLAG: &str = " flag";

fn peer_line(id: NodeId, address: SocketAddr) -> String {
    format!("peer {id}:{address}")
}

/// As `--route` takes it.
pub(super) fn route_text(to: NodeId, Route { next_hop, valid }: Route) -> String {
    match valid {
        TimeRange::ANY => format!("0x{to}:0x{next_hop}"),
        TimeRange { lo, hi } => format!("0x{to}:0x{next_hop}@{}..{}", lo.0, hi.0),
    }
}

impl Daemon {
    pub(super) fn add_peer(&mut self, id: NodeId, address: SocketAddr) -> Result<()> {
        ensure!(
            self.udp.can_reach(address),
            "{address} cannot be reached from {}; change --bind",
            self.udp.address
        );
        Ok(self.node.add_neighbor(id, address)?)
    }

    /// Takes those of the flags, and those of the store that no flag replaces.
    pub fn set_links(
        &mut self,
        peers: &[(NodeId, SocketAddr)],
        routes: &[(NodeId, Route)],
    ) -> Result<()> {
        let stored = self.store.as_ref().map(|store| store.links.clone()).unwrap_or_default();
        for (to, route) in routes {
            self.node.add_route(*to, *route);
            self.by_flag.insert(format!("route {}", route_text(*to, *route)));
        }
        for whole in stored.lines() {
            let line = whole.strip_suffix(BY_FLAG).unwrap_or(whole);
            let is_by_flag = line != whole;
            match line.split_once(' ') {
                Some(("peer", text)) if !is_by_flag || peers.is_empty() => {
                    let (id, address) = values::peer(text)?;
                    // It stays stored, since the next start may reach it again.
                    self.node.add_neighbor(id, address).context("a stored peer")?;
                    if !self.udp.can_reach(address) {
                        log::warning(format_args!(
                            "the stored peer at {address} cannot be reached with this --bind"
                        ));
                    }
                }
                Some(("route", text)) if !is_by_flag || routes.is_empty() => {
                    let (to, route) = values::route(text)?;
                    self.node.add_route(to, route);
                }
                _ => continue,
            }
            self.by_flag.extend(is_by_flag.then(|| line.into()));
        }
        for (id, address) in peers {
            self.add_peer(*id, *address).context("--peer")?;
            self.by_flag.insert(peer_line(*id, *address));
        }
        self.store_links();
        Ok(())
    }

    /// Has them written before the next reply.
    pub(super) fn store_links(&mut self) {
        let peers = self.node.neighbors().map(|(id, address)| peer_line(id, address));
        let routes =
            self.node.routes().map(|(to, route)| format!("route {}", route_text(to, route)));
        let lines: Vec<_> = peers.chain(routes).collect();
        self.by_flag.retain(|line| lines.contains(line));
        let marked = |line: &String| {
            format!("{line}{}\n", if self.by_flag.contains(line) { BY_FLAG } else { "" })
        };
        if let Some(store) = &mut self.store {
            store.links = lines.iter().map(marked).collect();
            self.must_commit = true;
        }
    }
}
