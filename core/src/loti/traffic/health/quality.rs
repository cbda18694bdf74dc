//! Notices a link that loses too much, or takes too long.

use super::hosts::{HostId, Hosts};
use super::incident::{Incident, Need, Report};
use super::ledger::Ledger;
use super::losing::Losing;
use crate::base::finding::Code;
use crate::base::origin::Origin;
use crate::base::text::Span;
use crate::loti::dissect::Measure;
use crate::loti::wire::Timestamp;

/// A link is slow if its round trip surely takes longer than this.
const SLOW: i64 = Timestamp::SECOND;
/// An outage that ended at most this long before a link's incident began was a sign of that incident.
const LEAD: i64 = 30 * Timestamp::SECOND;
/// A link that falls deaf for the third time within this period is a lossy link.
const FLAPPING: i64 = 600 * Timestamp::SECOND;

/// Takes what a notification on the host's link has measured.
pub(super) fn see(
    hosts: &mut Hosts,
    ledger: &mut Ledger,
    (id, place): (HostId, usize),
    origin: Origin,
    measure: &Measure,
) {
    let (link, now) = (&mut hosts[id].links[place], origin.time.unwrap_or_default());
    let Some(peer) = link.peer else { return };
    let changes = [
        (link.outbound.add(measure.outbound, origin), link.outbound, [id, peer]),
        (link.inbound.add(measure.inbound, origin), link.inbound, [peer, id]),
    ];
    for (_, losing, [from, to]) in changes.into_iter().filter(|(has_changed, ..)| *has_changed) {
        match losing.since() {
            Some(began) => lossy(hosts, ledger, [from, to], began),
            None => ledger.meet(Need::Delivery { from, to }, now),
        }
    }
    let pair @ [first, second] = [id.min(peer), id.max(peer)];
    let need = Need::Speed(first, second);
    match measure.least_round_trip {
        Some(least) if least > SLOW && ledger.awaiting(need).is_none() => {
            let words = [
                format!("The node's link with {} takes at least {} there and back.", hosts[second].address, Span(least)),
                "Look for a full queue or a long route between the two hosts. Until that is mended, give each asker \
                 an --expiry well above that time."
                    .into(),
            ];
            let began = Origin { time: Some(now.plus(-least)), ..origin };
            let report = Report::between(hosts, pair, Code::SlowLink, began, words);
            open_in_place_of_outages(hosts, ledger, report, need, pair);
        }
        Some(least) if least <= SLOW / 4 => ledger.meet(need, now),
        _ => {}
    }
}

fn lossy(hosts: &Hosts, ledger: &mut Ledger, [from, to]: [HostId; 2], began: Origin) {
    let sender = hosts[from].address;
    let words = [
        format!("Over a tenth of what {sender} sends to this node is lost."),
        "Look for congestion, a rate limit or a bad cable between the two hosts. `loti-tool stats` shows the loss.".into(),
    ];
    let report = Report::between(hosts, [to, from], Code::LossyLink, began, words);
    ledger.reopen(&report, FLAPPING);
    open_in_place_of_outages(hosts, ledger, report, Need::Delivery { from, to }, [from, to]);
}

/// Whether the incident is nothing but a silence between these two hosts.
fn is_outage(hosts: &Hosts, incident: &Incident, pair: [HostId; 2]) -> bool {
    let is_between = |(need, _): &(Need, bool)| match *need {
        Need::Echo { hearer, heard } => pair.contains(&hearer) && pair.contains(&heard),
        // If this is the node's only link in view, its silence says nothing about the node itself.
        Need::Gossip(host) => pair.contains(&host) && hosts[host].links.len() == 1,
        _ => false,
    };
    [Code::NodeDown, Code::OneWayLink, Code::LinkDown].contains(&incident.cause)
        && incident.needs.iter().all(is_between)
}

fn open_in_place_of_outages(
    hosts: &Hosts,
    ledger: &mut Ledger,
    report: Report,
    need: Need,
    pair: [HostId; 2],
) {
    let lead = if report.cause == Code::LossyLink { FLAPPING } else { LEAD };
    let earliest = report.began.time.map(|it| it.plus(-lead));
    if let Some(number) = ledger.open(report, [need]) {
        ledger.absorb(number, |it| {
            it.until.is_some() && it.until >= earliest && is_outage(hosts, it, pair)
        });
    }
}

/// Whether the host's deafness on this link is only more of a lossy link, as it may show right now.
pub(super) fn is_flapping(
    hosts: &mut Hosts,
    ledger: &mut Ledger,
    (id, place): (HostId, usize),
    peer: HostId,
) -> bool {
    let link = &hosts[id].links[place];
    let (began, earliest) = (link.stale_since, Some(link.last.plus(-FLAPPING)));
    let need = Need::Delivery { from: peer, to: id };
    if link.stale >= Losing::LONGEST_RUN || ledger.awaiting(need).is_some() {
        return link.stale < Losing::LONGEST_RUN;
    }
    let weight = |it: &Incident| match it.cause {
        Code::LossyLink if it.needs.iter().any(|(other, _)| *other == need) => 2,
        Code::OneWayLink | Code::LinkDown => usize::from(is_outage(hosts, it, [id, peer])),
        _ => 0,
    };
    let flaps = ledger.all().filter(|it| it.until >= earliest).map(weight).sum::<usize>() >= 2;
    if flaps {
        hosts[id].links[place].inbound.open(began);
        lossy(hosts, ledger, [peer, id], began);
    }
    flaps
}
