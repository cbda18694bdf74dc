//! The incidents that only failed queries show, and which incident each failure is due to.

use foldhash::{HashMap, HashSet};

use super::hosts::{HostId, Hosts};
use super::incident::{Incident, Need, Report};
use super::ledger::Ledger;
use super::routes::{culprit, distances_to};
use crate::base::finding::{Code, Verdict};
use crate::base::limits::{self, Limit};
use crate::base::origin::Origin;
use crate::base::recent::Recent;
use crate::loti::traffic::discovery::{Discovery, Hop, Reply};
use crate::loti::traffic::outcome::{Cause, Outcome, Stop};
use crate::loti::wire::layout::UNFRAGMENTED;
use crate::loti::wire::{Digest, NodeId, Timestamp};

/// An incident opens once the chance that loss alone caused its failures is below this, over all hops so far.
const FALSE_ALARMS: f64 = 0.01;
/// The least share of requests that is taken to be lost.
const LEAST_LOSS: f64 = 0.003;
/// The share of responses that a sound `lotid` drops, as it waits for a slow chain to tick.
const HABITUAL_DROPS: f64 = 0.02;
/// About what a relay adds to a response.
const RELAY_BYTES: usize = 700;
/// How many failures of one kind are kept for one host.
const MOST_FAILURES: usize = 32;
/// A query may meet a fault this long before gossip shows the fault.
const LEAD: i64 = 2 * Timestamp::SECOND;

#[derive(Clone, Copy)]
struct Failure {
    discovery: u32,
    began: Origin,
    creator: NodeId,
    event: Digest,
    /// About when the event was published.
    event_time: Option<Timestamp>,
    has_passed: bool,
    /// Whether the response was large enough for fragments to be the cause.
    is_large: bool,
    /// How likely the failure is without any fault.
    chance: f64,
}

/// A host's failures that no success of the same kind has followed.
#[derive(Clone, Default)]
struct Suspicion {
    requests: Vec<Failure>,
    /// How many of the failures came after the last request that the host passed on, for any creator.
    in_a_row: usize,
    large: Vec<Failure>,
    old: Vec<Failure>,
    small_passed: Option<Timestamp>,
    large_passed: Option<Timestamp>,
    /// The host is known to resend, so a query of this host whose resends stop was answered.
    has_failed_as_asker: bool,
}

#[derive(Clone)]
pub(super) struct Queries {
    suspicions: HashMap<HostId, Suspicion>,
    /// The events that each node has proven, with its lower bound.
    passed: Recent<(NodeId, Digest), Timestamp>,
    /// The next hop by which each relay last reached a creator.
    routes: Recent<(HostId, NodeId), HostId>,
    hops: u64,
}

impl Default for Queries {
    fn default() -> Self {
        let suspicions = HashMap::default();
        Self {
            suspicions,
            passed: Recent::new(limits::PASSAGES),
            routes: Recent::new(limits::PASSAGES),
            hops: 0,
        }
    }
}

fn ends(hosts: &Hosts, hop: &Hop) -> [Option<HostId>; 2] {
    let flow = hop.flow;
    [flow.and_then(|it| hosts.at(it.src)), flow.and_then(|it| hosts.at(it.dst))]
}

fn keep(failures: &mut Vec<Failure>, failure: Failure) {
    // The first stays, as the earliest sign.
    if failures.len() == MOST_FAILURES {
        failures.remove(1);
    }
    failures.push(failure);
}

impl Queries {
    pub fn see(&mut self, hosts: &Hosts, ledger: &mut Ledger, discovery: &Discovery) {
        let Some(now) = discovery.began().time else { return };
        self.hops += discovery.hops.len() as u64;
        let mut small_or_large = Vec::new();
        for hop in discovery.hops.iter().filter(|hop| hop.reply.is_some()) {
            small_or_large.extend(self.note_success(hosts, ledger, discovery, hop));
        }
        if discovery.ending.outcome.is_failure() {
            let behind = ledger.all().rev().find(|it| explains(hosts, it, discovery, now));
            match behind.map(|it| it.number) {
                Some(incident) => ledger.blame(incident, discovery.number),
                None => small_or_large.extend(self.note_failure(hosts, ledger, discovery)),
            }
        }
        small_or_large.into_iter().for_each(|host| self.weigh_responses(hosts, ledger, host));
    }

    /// A response came back over this hop. Returns its sender, if that host is under suspicion.
    fn note_success(
        &mut self,
        hosts: &Hosts,
        ledger: &mut Ledger,
        discovery: &Discovery,
        hop: &Hop,
    ) -> Option<HostId> {
        let Reply { origin, verdict, bounds, size: (_, is_large), .. } = hop.reply?;
        let now = origin.time?;
        let [asker, host] = ends(hosts, hop);
        let host = host?;
        // A node's own query does not count as a query that it passed on.
        if let Some(relay) = asker.filter(|_| hop.depth != Some(1)) {
            self.routes.insert((relay, discovery.creator), host);
            ledger.meet(Need::Route { relay, creator: discovery.creator }, now);
            let suspicion = self.suspicions.entry(relay).or_default();
            suspicion.requests.retain(|failure| failure.creator != discovery.creator);
            suspicion.in_a_row = 0;
        }
        // Nothing is sent on from the asker, so only the query's outcome shows what got through to the asker.
        if let Some(asker) =
            asker.filter(|_| hop.depth == Some(1) && discovery.ending.outcome == Outcome::Answered)
        {
            let suspicion = self.suspicions.entry(asker).or_default();
            if !is_large {
                suspicion.small_passed = Some(now);
            } else if suspicion.has_failed_as_asker {
                ledger.meet(Need::LargeResponse(asker), now);
                suspicion.large.clear();
            }
        }
        let suspicion = self.suspicions.entry(host).or_default();
        let is_inner = |inner: &&Hop| ends(hosts, inner)[0] == Some(host);
        let got_large = discovery
            .hops
            .iter()
            .filter(is_inner)
            .any(|it| it.reply.is_some_and(|reply| reply.size.1));
        if got_large {
            ledger.meet(Need::LargeResponse(host), now);
            (suspicion.large, suspicion.large_passed) = (Vec::new(), Some(now));
        } else if !is_large {
            suspicion.small_passed = Some(now);
        }
        if let Some(bounds) = bounds.filter(|_| verdict <= Verdict::Unverified) {
            self.passed.insert((bounds.clock, discovery.event), bounds.lower);
            let refutes =
                |it: &Failure| it.event == discovery.event || it.event_time >= Some(bounds.upper);
            let lost_until = hosts[host].reborn.and_then(|it| it.time);
            if suspicion.old.iter().any(refutes)
                && lost_until.is_none_or(|it| bounds.lower < it.plus(-LEAD))
            {
                suspicion.old.clear();
                ledger.meet(Need::OldEvent(host), now);
            }
        }
        (!suspicion.large.is_empty() || !suspicion.old.is_empty()).then_some(host)
    }

    /// Gives the host, if it dropped a response.
    fn note_failure(
        &mut self,
        hosts: &Hosts,
        ledger: &mut Ledger,
        discovery: &Discovery,
    ) -> Option<HostId> {
        let Stop { hop, address, cause, .. } = discovery.ending.stop?;
        // Where a flood stopped is no sign of anything.
        let hop = discovery.hops.get(hop).filter(|hop| hop.is_routed || hop.hop_limit == 0)?;
        let host = hosts.at(address?)?;
        let link_losses = hosts[host].active().map(|link| link.losses.share());
        let loss = link_losses.fold(hosts.losses.share(), f64::max).max(LEAST_LOSS);
        let tries = hop.resends.saturating_add(1).min(16) as i32;
        let passed =
            hosts[host].node.and_then(|node| self.passed.get(&(node, discovery.event)).copied());
        let mut failure = Failure {
            discovery: discovery.number,
            began: discovery.began(),
            creator: discovery.creator,
            event: discovery.event,
            event_time: hop.reply.and_then(|reply| Some(reply.bounds?.lower)).or(passed),
            has_passed: passed.is_some(),
            is_large: hop
                .reply
                .is_some_and(|it| it.size.1 || it.size.0 + RELAY_BYTES > UNFRAGMENTED),
            chance: (1.5 * loss).min(1.0).powi(tries),
        };
        let is_too_new = || {
            let age = hop.reply.and_then(|it| Some(discovery.last_time?.since(it.bounds?.upper)));
            age < hosts[host].beat.get().map(|beat| beat.saturating_mul(2))
        };
        let came_in_time = || {
            discovery
                .tries()
                .zip(hop.reply)
                .is_some_and(|(tries, it)| tries.went_on_after(it.origin))
        };
        match cause {
            // A route would not help where a flood finds nothing either.
            Cause::NotForwarded | Cause::OutOfView
                if discovery.hops.iter().all(|it| it.hop_limit == 0) =>
            {
                return self.weigh_request(hosts, ledger, (hop, cause), failure).and(None);
            }
            Cause::SilentCreator if failure.has_passed || hosts[host].reborn.is_some() => {}
            // An asker that has yet to tick cannot use a response.
            Cause::NotReceived if hop.depth != Some(1) || is_too_new() || !came_in_time() => {
                return None;
            }
            Cause::ResponseDropped | Cause::LostFragment | Cause::NotReceived => {
                // Any one of the response's fragments may be lost, on any hop so far.
                let lost_each_time = (4.0 * loss).min(1.0).powi((tries + 3) / 4);
                failure.chance =
                    lost_each_time.max(if failure.has_passed { 0.0 } else { HABITUAL_DROPS });
            }
            _ => return None,
        }
        let suspicion = self.suspicions.entry(host).or_default();
        suspicion.has_failed_as_asker |= cause == Cause::NotReceived;
        if failure.is_large {
            keep(&mut suspicion.large, failure);
        }
        if cause != Cause::LostFragment {
            keep(&mut suspicion.old, failure);
        }
        Some(host)
    }

    fn is_beyond_chance<'a>(&self, failures: impl Iterator<Item = &'a Failure> + Clone) -> bool {
        let chance: f64 = failures.clone().map(|failure| failure.chance).product();
        failures.count() >= 2 && chance * (self.hops as f64) < FALSE_ALARMS
    }

    fn weigh_request(
        &mut self,
        hosts: &Hosts,
        ledger: &mut Ledger,
        (hop, cause): (&Hop, Cause),
        failure: Failure,
    ) -> Option<()> {
        let creator = failure.creator;
        let path: Vec<_> =
            hop.path.iter().filter_map(|node| hosts.of(*node)).chain(ends(hosts, hop)[1]).collect();
        let usual = |relay: HostId| self.routes.get(&(relay, creator)).copied();
        let distances = hosts.of(creator).map(|goal| distances_to(hosts, goal)).unwrap_or_default();
        let changed =
            path.array_windows().find(|[from, to]| usual(*from).is_some_and(|it| it != *to));
        let relay = changed.map(|[from, _]| *from).or_else(|| culprit(hosts, &path, &distances))?;
        if cause == Cause::OutOfView && path.last() == Some(&relay) {
            return None;
        }
        let nearest = hosts[relay]
            .active()
            .filter_map(|it| Some((distances.get(&it.peer?)?, it.peer?)))
            .min();
        // No node need have a route to a creator that may not exist.
        let still_usual = usual(relay).filter(|hop| hosts[relay].link_to(*hop).is_some());
        let next_hop = still_usual.or(nearest.map(|(_, peer)| peer))?;

        let suspicion = self.suspicions.entry(relay).or_default();
        keep(&mut suspicion.requests, failure);
        suspicion.in_a_row += 1;
        let Suspicion { requests, in_a_row, .. } = &self.suspicions[&relay];
        let same: Vec<_> = requests.iter().filter(|it| it.creator == creator).collect();
        let run: Vec<_> = requests.iter().rev().take(*in_a_row).rev().collect();
        let open = ledger.open_at(Code::NoRoute, relay);
        let Some(failures) =
            [same, run].into_iter().find(|it| self.is_beyond_chance(it.iter().copied()))
        else {
            return open.map(|incident| ledger.blame(incident, failure.discovery));
        };
        let words = [
            format!(
                "The node gossips, but drops the requests for the events of {creator}, or sends them the wrong way."
            ),
            format!(
                "Start the node with --route {creator}:{} beside its other routes.",
                hosts[next_hop].id()
            ),
        ];
        let needs = failures.iter().map(|it| Need::Route { relay, creator: it.creator });
        let incident = ledger
            .open(Report::at(hosts, relay, Code::NoRoute, failures[0].began, words), needs)?;
        failures.iter().for_each(|it| ledger.blame(incident, it.discovery));
        Some(())
    }

    /// Lost fragments and a lost history both drop responses. The responses that still pass tell the two apart.
    fn weigh_responses(&self, hosts: &Hosts, ledger: &mut Ledger, id: HostId) {
        let Some(Suspicion { large, old, small_passed, large_passed, .. }) =
            self.suspicions.get(&id)
        else {
            return;
        };
        let host = &hosts[id];
        let since = |failures: &[Failure]| failures.first().and_then(|it| it.began.time);
        let reborn = host.reborn.filter(|it| it.time <= since(old));
        let restart =
            reborn.and_then(|it| it.time).or(host.stumbled.filter(|it| Some(*it) <= since(old)));
        let is_before_restart =
            |it: &&Failure| restart.is_none_or(|restart| it.event_time < Some(restart));
        let old: Vec<_> = old.iter().filter(is_before_restart).copied().collect();
        let is_not_size = old.iter().any(|it| !it.is_large) || *large_passed > since(&old);
        // Without a restart, a node can only have pruned.
        let is_history = (reborn.is_some()
            || (restart.is_some() && old.iter().any(|it| it.has_passed)))
            && (is_not_size
                || (restart.is_some() && old.len() >= large.len() && *small_passed < since(&old))
                || reborn.is_some());
        let events = large.iter().map(|it| it.event).collect::<HashSet<_>>().len();
        let is_of_this_life = |it: &Failure| it.event_time > restart.max(host.first);
        let is_size = events >= 4
            || (events >= 2 && (small_passed.is_some() || large.iter().all(is_of_this_life)))
            || large.iter().any(|it| it.has_passed);
        let is_open = |cause| ledger.open_at(cause, id).is_some();
        if is_open(Code::HistoryLost)
            || (is_history && !is_open(Code::FragmentsDropped) && self.is_beyond_chance(old.iter()))
        {
            let words = [
                "The node has its key, but no longer the clock events with which it proved older events.",
                "Start the node with its old --store. If that store is gone, `loti-tool prove` can still prove the older events from captures and backups.",
            ];
            blame_all(
                hosts,
                ledger,
                (Code::HistoryLost, Need::OldEvent(id), id),
                (&old, reborn),
                words,
            );
        }
        let is_unblamed = |it: &&Failure| {
            ledger.behind(it.discovery).is_none_or(|it| it.cause == Code::FragmentsDropped)
        };
        let large: Vec<_> = large.iter().filter(is_unblamed).copied().collect();
        let is_open = ledger.open_at(Code::FragmentsDropped, id).is_some();
        if is_open || (is_size && !is_history && self.is_beyond_chance(large.iter())) {
            let words = [
                "Large responses, such as those that need IP fragments, get no further than this node.",
                "Let IP fragments, and UDP of up to 65,507 bytes, through the node's firewall, and check the MTU on its links.",
            ];
            blame_all(
                hosts,
                ledger,
                (Code::FragmentsDropped, Need::LargeResponse(id), id),
                (&large, None),
                words,
            );
        }
    }

    pub fn reached(&self) -> Option<Limit> {
        self.passed.reached().or(self.routes.reached())
    }
}

/// The incident began with the first failure, unless there is an earlier sign.
fn blame_all(
    hosts: &Hosts,
    ledger: &mut Ledger,
    (cause, need, host): (Code, Need, HostId),
    (failures, sign): (&[Failure], Option<Origin>),
    words: [&str; 2],
) {
    let Some(first) = failures.first() else { return };
    let report =
        Report::at(hosts, host, cause, sign.unwrap_or(first.began), words.map(String::from));
    if let Some(incident) = ledger.open(report, [need]) {
        failures.iter().for_each(|failure| ledger.blame(incident, failure.discovery));
    }
}

/// Whether the query failed where this incident is, while it lasted or for an event of that time.
fn explains(hosts: &Hosts, incident: &Incident, discovery: &Discovery, now: Timestamp) -> bool {
    let stop = discovery.ending.stop;
    let last_hop = stop.and_then(|stop| discovery.hops.get(stop.hop));
    let stopped_at = stop.and_then(|stop| hosts.at(stop.address?));
    let event_time = last_hop.and_then(|hop| Some(hop.reply?.bounds?.lower));
    let is_over = |time: Timestamp| incident.until.is_some_and(|until| time > until.plus(LEAD));
    // Gossip takes several round trips to show that a link is slow.
    let lead = if incident.cause == Code::SlowLink { 10 * LEAD } else { LEAD };
    let covers = |time: Timestamp| time >= incident.since.plus(-lead) && !is_over(time);
    // A node with a new key has none of the old records.
    let is_of_then =
        |time| if incident.cause == Code::IdentityChange { !is_over(time) } else { covers(time) };
    if !(covers(now) || (now >= incident.since && event_time.is_some_and(is_of_then))) {
        return false;
    }
    // The node's neighbors still send to its old address.
    if incident.cause == Code::AddressChange
        && stop.is_some_and(|it| it.address == incident.address)
    {
        return true;
    }
    let is_flood = last_hop.is_some_and(|hop| hop.hop_limit != 0);
    let reaches = |host| discovery.hops.iter().any(|hop| ends(hosts, hop)[1] == Some(host));
    let is_at = |host| stopped_at == Some(host) || (is_flood && reaches(host));
    let joins =
        |hop: &Hop, a, b| [[a, b], [b, a]].map(|it| it.map(Some)).contains(&ends(hosts, hop));
    incident.needs.iter().any(|(need, _)| match *need {
        Need::Gossip(host) => {
            is_at(host)
                || last_hop.is_some_and(|hop| ends(hosts, hop).contains(&Some(host)))
                || hosts.of(discovery.creator) == Some(host)
        }
        Need::Echo { hearer, heard } => {
            is_at(hearer) || is_at(heard) || last_hop.is_some_and(|hop| joins(hop, hearer, heard))
        }
        Need::Delivery { from: a, to: b } | Need::Speed(a, b) => {
            discovery.hops.iter().any(|hop| joins(hop, a, b))
        }
        Need::SoundResponse(host, _) => discovery.hops.iter().any(|hop| {
            ends(hosts, hop)[1] == Some(host)
                && hop
                    .reply
                    .is_some_and(|it| matches!(it.verdict, Verdict::Invalid | Verdict::Malformed))
        }),
        _ => false,
    })
}
