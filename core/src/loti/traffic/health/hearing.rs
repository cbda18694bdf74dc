//! Who hears whom. A notification echoes the last hash that its sender heard from the receiver, so an
//! echo that stays the same shows a deaf link. The rest of the gossip shows why.

use std::net::SocketAddr;

use super::hosts::{HostId, Hosts, Link};
use super::incident::{Need, Report};
use super::ledger::Ledger;
use super::quality;
use crate::base::finding::Code;
use crate::base::flow::Flow;
use crate::base::origin::Origin;
use crate::loti::dissect::Measure;
use crate::loti::traffic::mark::{Mark, mark};
use crate::loti::wire::layout::CHAINS;
use crate::loti::wire::{Notification, Timestamp};

/// With a tenth of all datagrams lost, this many losses in a row have a chance of one in ten million.
const DEAF_AFTER: u32 = 7;
/// This many stale echoes count as deaf too, if another link is surely deaf.
const LIKELY_DEAF: u32 = 4;
/// This many unanswered notifications show that an address which never spoke is absent. The number is
/// high, because that node's clock may be slower.
const ABSENT_AFTER: u32 = 12;
/// A stray datagram does not show a new identity, but this many clock events do.
const NEW_AFTER: u64 = 3;
/// Operators mostly choose a port below this, and a NAT mostly picks a port above it.
const LEAST_PICKED_PORT: u16 = 10_000;

pub(super) fn notification(
    hosts: &mut Hosts,
    ledger: &mut Ledger,
    id: HostId,
    (origin, flow): (Origin, Flow),
    (tick, measure): (&Notification, &Measure),
) {
    let Some(now) = origin.time else { return };
    let host = &mut hosts[id];
    host.last = Some(origin);
    host.first.get_or_insert(now);
    // A node with no records starts its finest and its coarsest chain, and no other.
    if tick.chain != 0
        && host.forgot.take().is_some_and(|it| now.since(it) < Timestamp::SECOND / 10)
        && tick.chain == CHAINS as u64 - 1
        && tick.neighbor_hash.0.is_empty()
    {
        host.reborn = Some(origin);
    }
    if tick.chain == 0 {
        if note_tick(hosts, id, now, mark(tick.last_hash).unwrap_or(0))
            && hosts[id].ticks_as_node == NEW_AFTER
        {
            new_identity(hosts, ledger, id);
        }
        if let Some(place) = hosts.link(id, flow.src, flow.dst, origin) {
            note_echo(hosts, ledger, (id, place), (origin, flow), mark(tick.neighbor_hash));
            quality::see(hosts, ledger, (id, place), origin, measure);
        }
    }
}

/// Returns whether the clock event is new.
fn note_tick(hosts: &mut Hosts, id: HostId, now: Timestamp, hash: Mark) -> bool {
    let host = &mut hosts[id];
    if host.recent.contains(&hash) {
        return false;
    }
    host.recent[host.ticks as usize % host.recent.len()] = hash;
    host.ticks += 1;
    host.ticks_as_node += 1;
    let gap = host.last_tick.map_or(0, |(then, before)| {
        let gap = now.since(then);
        let ratio = gap.max(before) as f64 / gap.min(before).max(1) as f64;
        if before > 0 && (ratio - ratio.round()).abs() > 0.1 {
            host.stumbled = Some(now);
        }
        host.beat.add(gap);
        gap
    });
    host.last_tick = Some((now, gap));
    true
}

fn note_echo(
    hosts: &mut Hosts,
    ledger: &mut Ledger,
    (id, place): (HostId, usize),
    (origin, flow): (Origin, Flow),
    echo: Option<Mark>,
) {
    let now = origin.time.unwrap_or_default();
    let known = hosts.at(flow.dst).filter(|peer| hosts[*peer].node.is_some() && *peer != id);
    let peer = known.or(hosts[id].links[place].peer);
    let peer_ticks = peer.map(|peer| hosts[peer].ticks);
    let beat = hosts[id].beat.get().unwrap_or(i64::MAX);
    let is_of_now = peer.zip(echo).is_some_and(|(peer, echo)| hosts[peer].recent.contains(&echo));
    let own_ticks = hosts[id].ticks;
    let link = &mut hosts[id].links[place];
    (link.capture, link.own_ticks) = (origin.capture, own_ticks);
    if link.src.0 != flow.src {
        link.src = (flow.src, origin);
    }
    let gap = now.since(std::mem::replace(&mut link.last, now)) as f64 / beat.max(1) as f64;
    let has_news =
        peer_ticks.is_none_or(|ticks| std::mem::replace(&mut link.peer_ticks, ticks) < ticks);
    let before = std::mem::replace(&mut link.echo, echo);
    let is_fresh = echo.is_some() && echo != before;
    link.has_heard |= is_fresh && (before.is_some() || is_of_now);
    let mut lost = u64::from((1.6..4.5).contains(&gap));
    if std::mem::replace(&mut link.peer, peer) != peer {
        link.stale = 0;
    }
    if is_fresh {
        // A longer run is a fault of its own, and no measure of chance.
        let missed = std::mem::take(&mut link.stale);
        lost += if before.is_some() && missed < LIKELY_DEAF { missed.into() } else { 0 };
    } else if has_news {
        link.stale = link.stale.saturating_add(1);
        link.stale_since = if link.stale == 1 { origin } else { link.stale_since };
    }
    let stale = link.stale;
    link.losses.all += 1;
    link.losses.lost += lost;
    hosts.losses.all += 1;
    hosts.losses.lost += lost;
    if before.is_some() && echo.is_none() {
        (hosts[id].stumbled, hosts[id].forgot) = (Some(now), Some(now));
    }
    match peer {
        Some(peer) if is_fresh => {
            hosts[peer].vouched = Some(now);
            if is_of_now
                || hosts[id].links[place].has_heard
                    && before.is_some()
                    && hosts[peer].address == flow.dst
            {
                hosts[peer].address = flow.dst;
                ledger.meet(Need::Echo { hearer: id, heard: peer }, now);
            }
        }
        Some(peer)
            if stale >= DEAF_AFTER
                && ledger.awaiting(Need::Echo { hearer: id, heard: peer }).is_none()
                && !quality::is_flapping(hosts, ledger, (id, place), peer) =>
        {
            deaf(hosts, ledger, id, place, peer);
        }
        None if stale == LIKELY_DEAF || stale == ABSENT_AFTER => {
            unknown_peer(hosts, ledger, id, place)
        }
        _ => {}
    }
}

fn new_identity(hosts: &Hosts, ledger: &mut Ledger, id: HostId) {
    let host = &hosts[id];
    let Some((former, began)) = host.former else { return };
    let Some(neighbors @ [_, ..]) = Some(hosts.senders_to(host.address)) else { return };
    let words = [
        format!(
            "The node has a new id in place of {former}, and its neighbors hear only the id that they were given."
        ),
        format!(
            "Start the node with its old --key and --store, or add --peer {}:{} to each neighbor's flags.",
            host.id(),
            host.address
        ),
    ];
    let is_new = |echo| {
        (1..=NEW_AFTER)
            .any(|back| echo == Some(host.recent[(host.ticks - back) as usize % host.recent.len()]))
    };
    let neighbors = neighbors
        .iter()
        .filter(|it| hosts[**it].link_to(id).is_some_and(|link| !is_new(link.echo)));
    let needs: Vec<_> = neighbors.map(|&hearer| Need::Echo { hearer, heard: id }).collect();
    if !needs.is_empty() && needs.iter().all(|need| ledger.awaiting(*need).is_none()) {
        ledger.open(Report::at(hosts, id, Code::IdentityChange, began, words), needs);
    }
}

/// Nothing comes back from an address that has never spoken. The node is dead, or it speaks from another address.
fn unknown_peer(hosts: &mut Hosts, ledger: &mut Ledger, id: HostId, place: usize) {
    let Link { dst, src: (src, _), stale, stale_since, refused, .. } = hosts[id].links[place];
    let is_unanswered = |other: &&HostId| {
        hosts[**other].link_to(id).is_some() && hosts[id].link_to(**other).is_none()
    };
    let strangers = hosts.senders_to(src).iter().filter(is_unanswered);
    let Some(&stranger) = strangers.max_by_key(|it| hosts[**it].address.ip() == dst.ip()) else {
        // If nothing at all comes to this host, the capture may lack that direction.
        if stale == ABSENT_AFTER
            && (refused.is_some() || !hosts.senders_to(src).is_empty())
            && let Some(absent) = hosts.place(dst)
        {
            let words = [
                format!("Nothing has come from this address, while {src} keeps sending to it."),
                format!("Start the node, or correct the --peer of {src}."),
            ];
            ledger.open(
                Report::at(hosts, absent, Code::NodeDown, stale_since, words),
                [Need::Gossip(absent)],
            );
        }
        return;
    };
    // Otherwise only this host has a wrong address for the peer, and the peer's own link will show that.
    let is_reached = hosts[stranger].link_to(id).is_some_and(|back| back.stale == 0);
    if is_reached || hosts.senders_to(dst).len() > 1 || is_rewritten(hosts[stranger].address, dst) {
        hosts[id].links[place].peer = Some(stranger);
    }
}

/// Whether a NAT has likely replaced the port of `expected` with the port of `from`.
fn is_rewritten(from: SocketAddr, expected: SocketAddr) -> bool {
    from.ip() == expected.ip()
        && expected.port() < LEAST_PICKED_PORT
        && from.port() >= LEAST_PICKED_PORT
}

/// The host's link shows that it does not hear `peer`.
fn deaf(hosts: &Hosts, ledger: &mut Ledger, id: HostId, place: usize, peer: HostId) {
    let need = Need::Echo { hearer: id, heard: peer };
    let link = &hosts[id].links[place];
    let is_deaf = |link: &Link| link.stale >= LIKELY_DEAF;
    let back = hosts[peer].link_to(id);
    let is_mutual = back.is_some_and(is_deaf);
    let toward_peer = hosts.senders_to(link.dst).iter().filter_map(|it| hosts[*it].link_to(peer));
    let is_shunned =
        !is_mutual && toward_peer.clone().count() > 1 && toward_peer.clone().all(is_deaf);
    let began = link.stale_since;
    let report = match back {
        Some(back) if back.src.0 != link.dst => moved(hosts, peer, back, link),
        Some(back) if is_mutual && back.dst != link.src.0 => moved(hosts, id, link, back),
        None => unheard(hosts, peer, (id, link), began, "The node neither hears nor sends to"),
        Some(_) if is_shunned || ledger.open_at(Code::IdentityChange, peer).is_some() => {
            let words = [
                "No neighbor hears the node, though it sends from the address that they know. Most likely the node has a new id.".into(),
                format!("Start the node with its old --key, or add --peer {}:{} to each neighbor's flags.", hosts[peer].id(), link.dst),
            ];
            Report::at(hosts, peer, Code::IdentityChange, began, words)
        }
        Some(_) if is_mutual && ledger.open_at(Code::IdentityChange, id).is_some() => {
            Report::at(hosts, id, Code::IdentityChange, began, Default::default())
        }
        Some(_) if is_mutual => return cut(hosts, ledger, [id.min(peer), id.max(peer)], began),
        Some(back) => unheard(hosts, id, (peer, back), began, "The node does not hear"),
    };
    ledger.open(report, [need]);
}

/// Both hosts send to each other at the right addresses, and neither hears the other.
fn cut(hosts: &Hosts, ledger: &mut Ledger, pair @ [host, peer]: [HostId; 2], began: Origin) {
    let words = [
        format!("The node and {} send to each other, and neither hears the other.", hosts[peer].address),
        "Check the network between the two hosts, both firewalls, and the id in each node's --peer."
            .into(),
    ];
    let needs =
        [Need::Echo { hearer: host, heard: peer }, Need::Echo { hearer: peer, heard: host }];
    let report = || Report::between(hosts, pair, Code::LinkDown, began, words.clone());
    // The faster of the two hosts may have seemed to be the only deaf host.
    if let Some(number) = ledger.open(report(), []) {
        let is_half = |(need, _): &(Need, bool)| needs.contains(need);
        ledger.absorb(number, |it| {
            it.cause == Code::OneWayLink && it.until.is_none() && it.needs.iter().all(is_half)
        });
        ledger.open(report(), needs);
    }
}

/// `link` is that of `sender`, whom `host` does not hear.
fn unheard(
    hosts: &Hosts,
    host: HostId,
    (sender, link): (HostId, &Link),
    began: Origin,
    how: &str,
) -> Report {
    let address = link.src.0;
    let words = [
        format!("{how} {address}, which sends to it."),
        format!(
            "Start the node with --peer {}:{address} beside its other peers, or let that address through its firewall.",
            hosts[sender].id()
        ),
    ];
    Report::at(hosts, host, Code::OneWayLink, began, words)
}

/// `own` is the host's link, and `theirs` is the link of the neighbor that expects the host elsewhere.
fn moved(hosts: &Hosts, host: HostId, own: &Link, theirs: &Link) -> Report {
    let (from, changed) = own.src;
    let (neighbor, expected) = (own.dst, theirs.dst);
    // Behind NAT, some neighbor still reaches the host at the old address.
    let is_reached = own.stale < LIKELY_DEAF
        || is_rewritten(from, expected)
        || hosts[host].active().any(|link| link.stale < LIKELY_DEAF && link.src.0 != from);
    let fix = match is_reached {
        true if from.ip() == expected.ip() => format!(
            "A NAT on the node's side rewrites its port. Have that NAT map {expected} to this node in both directions."
        ),
        true => format!(
            "The node's own side has to change. Start the node with --bind {} if its host has that address, or have its NAT send from there.",
            expected.ip()
        ),
        false => format!(
            "Move the node back to its old address, or else its neighbors have to change: start {neighbor} with --peer {}:{from} beside its other peers.",
            hosts[host].id()
        ),
    };
    let words =
        [format!("The node sends from {from}, and {neighbor} hears it only from {expected}."), fix];
    let began = if changed.time > hosts[host].first { changed } else { theirs.stale_since };
    let address = if is_reached { expected } else { from };
    Report { address: Some(address), ..Report::at(hosts, host, Code::AddressChange, began, words) }
}
