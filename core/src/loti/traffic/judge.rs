//! Works out how a query ended.

use super::discovery::{Discovery, Hop};
use super::gossip::Gossip;
use super::outcome::{Cause, Ending, Outcome, Stop};
use super::tries::Tries;
use crate::base::finding::{Code, Finding, Verdict};
use crate::base::ids::NodeId;
use crate::base::origin::Origin;
use crate::base::text::Brief;
use crate::base::time::Timestamp;

/// A query that began this close to the capture's end may yet be answered.
const TOO_SOON: i64 = Timestamp::SECOND / 2;

/// A node that misses this many ticks has stopped.
const MISSED_TICKS: i64 = 3;

impl Discovery {
    /// The finding, if the query is unanswered. The finding belongs to the query's first frame.
    pub fn finding(&self) -> Option<Finding> {
        let stop = self.ending.stop?;
        let place = match (stop.node, stop.address) {
            (Some(node), Some(address)) => format!("stopped at node {node} ({address})"),
            (Some(node), None) => format!("stopped at node {node}"),
            (None, Some(address)) => format!("was last seen going to {address}"),
            (None, None) => "got no answer".into(),
        };
        let number = self.number;
        let event = Brief(&self.event.0);
        Some(Finding::new(
            Code::Unanswered,
            format!("discovery {number}, of event {event}, {place}: {}", stop.cause.explain()),
        ))
    }
}

/// `last_answer` tells when a node last sent a sound response for the query's event.
pub(super) fn judge(
    discovery: &Discovery,
    gossip: &Gossip,
    last_answer: impl Fn(NodeId) -> Option<Timestamp>,
) -> Ending {
    let first_replies = || discovery.first_hops().filter_map(|hop| hop.reply);
    let time_left = |start: &Origin| {
        Some(gossip.end_after(start.capture, discovery.last_time)?.since(start.time?))
    };
    let is_flood = discovery.hops.iter().any(|hop| hop.hop_limit != 0);
    // A neighbor of the originator sees one branch of a flood begin, and would take it for the whole query.
    let shows_start = |hop: &Hop| {
        let shows_all = |start: &Origin| {
            hop.flow.is_some_and(|flow| gossip.shows_all_of(start.capture, flow.src))
                || (discovery.tries().is_some_and(|it| it.floods.1)
                    && gossip.is_of_one_link(start.capture))
        };
        hop.depth == Some(1) && hop.request.is_some() && discovery.starts.iter().any(shows_all)
    };
    let is_partial = discovery.clipped
        || discovery.hops.iter().all(|hop| hop.depth.is_none())
        || discovery.first_hops().all(|hop| hop.flow.is_some_and(|it| gossip.misses_way_back(it)));
    let tries = discovery.tries().filter(|_| !discovery.clipped);
    let is_cut_off = tries.is_some_and(|it| {
        gossip.end_after(it.capture(), discovery.last_time).is_some_and(|end| it.go_on_at(end))
    });
    let was_in_vain = tries.is_some_and(Tries::was_in_vain);
    let outcome = match discovery.starts.iter().filter_map(time_left).max() {
        _ if discovery.answer().is_none()
            && first_replies().any(|it| it.verdict != Verdict::Incomplete) =>
        {
            Outcome::BadAnswer
        }
        _ if was_in_vain => Outcome::Unanswered,
        _ if is_cut_off => Outcome::Pending,
        _ if discovery.answer().is_some() => Outcome::Answered,
        _ if first_replies().next().is_some() => Outcome::Unknown,
        Some(left) if left <= TOO_SOON => Outcome::Pending,
        None => Outcome::Unknown,
        _ if is_partial || (is_flood && !discovery.hops.iter().any(shows_start)) => {
            Outcome::Unknown
        }
        _ => Outcome::Unanswered,
    };
    let stop = (outcome == Outcome::Unanswered).then(|| stop(discovery, gossip)).flatten();
    let name_pruning = |stop: Stop| match has_pruned(discovery, &stop, gossip, last_answer) {
        Some(true) => Stop { cause: Cause::Pruned, ..stop },
        _ => stop,
    };
    Ending { outcome, stop: stop.map(name_pruning) }
}

/// The node has answered for this event before, has not restarted since, and still answers for others.
fn has_pruned(
    discovery: &Discovery,
    stop: &Stop,
    gossip: &Gossip,
    last_answer: impl Fn(NodeId) -> Option<Timestamp>,
) -> Option<bool> {
    let (hop, began) = (&discovery.hops[stop.hop], discovery.began().time?);
    let (sender, answered) = (gossip.sender(&stop.address?)?, last_answer(stop.node?)?);
    let is_large = hop.reply.is_some_and(|it| it.size.1);
    // A single request may just have been lost.
    let is_no_loss = hop.resends >= 3 || began.since(answered) > 60 * Timestamp::SECOND;
    Some(
        matches!(stop.cause, Cause::SilentCreator | Cause::ResponseDropped)
            && (sender.restarted < Some(answered) && answered < began)
            && sender.last_responses[usize::from(is_large)] > Some(began)
            && is_no_loss,
    )
}

fn stop(discovery: &Discovery, gossip: &Gossip) -> Option<Stop> {
    let hops = || discovery.hops.iter().enumerate();
    // A response on its way back got further than any request.
    if let Some((index, hop)) =
        hops().filter(|(_, hop)| hop.reply.is_some()).min_by_key(|(_, hop)| hop.depth)
    {
        let cause = match (hop.icmp.as_deref(), hop.reply?.verdict) {
            (Some(&(_, error)), _) => Cause::Icmp(error),
            (_, Verdict::Incomplete) => Cause::LostFragment,
            (_, Verdict::Invalid | Verdict::Malformed) => Cause::BadResponse,
            _ if discovery.first_hops().any(|first| std::ptr::eq(first, hop)) => Cause::NotReceived,
            _ => Cause::ResponseDropped,
        };
        return Some(Stop {
            hop: index,
            // What a relay does with the response is out of view.
            node: hop.from.filter(|_| cause != Cause::NotReceived || hop.depth == Some(1)),
            address: hop.flow.map(|flow| flow.src),
            cause,
        });
    }
    let receiver = |hop: &Hop| hop.flow.and_then(|flow| gossip.sender(&flow.dst));
    let node = |hop: &Hop| hop.to.or(receiver(hop).and_then(|receiver| receiver.node));
    let promise = |(_, hop): &(usize, &Hop)| {
        (node(hop) == Some(discovery.creator), hop.icmp.is_some(), hop.is_routed, hop.depth)
    };
    let (index, hop) = hops().max_by_key(promise)?;
    let cause = match (hop.icmp.as_deref(), receiver(hop)) {
        (Some(&(_, error)), _) => Cause::Icmp(error),
        _ if !gossip.is_in_view() => Cause::NoGossip,
        (_, None) => Cause::NeverSeen,
        _ if let Some(silence) = stopped_gossiping(hop, gossip) => Cause::StoppedGossiping(silence),
        _ if hop.flow.is_some_and(|flow| gossip.is_unheard(flow)) => Cause::Unheard,
        _ if node(hop) == Some(discovery.creator) => Cause::SilentCreator,
        _ if (1..=hop.path.len() as u64).contains(&hop.hop_limit) => Cause::HopLimit(hop.hop_limit),
        (_, Some(receiver)) if receiver.fans_out => Cause::NotForwarded,
        _ => Cause::OutOfView,
    };
    Some(Stop {
        hop: index,
        node: node(hop).filter(|_| !matches!(cause, Cause::OutOfView | Cause::NoGossip)),
        address: hop.flow.map(|flow| flow.dst),
        cause,
    })
}

/// The receiver's silence before the request, if that silence or the silence since is too long for a live node.
fn stopped_gossiping(hop: &Hop, gossip: &Gossip) -> Option<i64> {
    let receiver = gossip.sender(&hop.flow?.dst)?;
    let request = hop.request?;
    let before = hop.receiver_silence?;
    let too_long = receiver.beat.get()?.saturating_mul(MISSED_TICKS);
    let last_heard = receiver.last_heard?;
    let never_again = Some(last_heard) <= request.time
        && gossip.end_of(request.capture)?.since(last_heard) > too_long;
    (before > too_long || never_again).then_some(before)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::loti::testing::Author;
    use crate::loti::traffic::bench::{Bench, event_of, flow, node};

    /// A line of three nodes, each gossiping until its second. Node 1 asks at 10 s.
    fn ending(gossips_until: [i64; 3], path: &[u8], hop_limit: u64, end: i64) -> Ending {
        let mut bench = Bench::default();
        for time in 1..=end {
            for hosts in [(1, 2), (2, 1), (2, 3), (3, 2)] {
                if time <= gossips_until[usize::from(hosts.0) - 1] {
                    bench.beat(time, hosts, true);
                }
            }
            // With a link elsewhere in view, the capture is not that of the middle host alone.
            bench.beat(time, (1, 4), true);
            for hops in (2..=path.len()).filter(|_| time == 10) {
                bench.ask(time, &path[..hops], &event_of(3), hop_limit);
            }
        }
        bench.discoveries(end)[0].ending
    }

    #[test]
    fn the_node_that_went_silent_is_named_with_the_cause() {
        let stop = |until, path: &[u8], hop_limit| {
            ending(until, path, hop_limit, 20).stop.map(|stop| (stop.node, stop.cause.name()))
        };
        assert_eq!(stop([20; 3], &[1, 2], 0), Some((Some(node(2)), "not-forwarded")));
        assert_eq!(stop([20; 3], &[1, 2], 1), Some((Some(node(2)), "hop-limit")));
        assert_eq!(stop([20; 3], &[1, 2, 3], 0), Some((Some(node(3)), "silent-creator")));
        assert_eq!(stop([20, 20, 4], &[1, 2, 3], 0), Some((Some(node(3)), "stopped-gossiping")));
        assert_eq!(stop([20, 20, 0], &[1, 2, 3], 0), Some((None, "never-seen")));
    }

    #[test]
    fn a_query_at_the_very_end_is_pending() {
        assert_eq!(ending([20; 3], &[1, 2], 0, 10).outcome, Outcome::Pending);
    }

    #[test]
    fn only_a_sound_response_answers() {
        let outcome = |flip: u8| {
            let mut bench = Bench::default();
            let mut chain = Author::new(0).proof(b"deed", 1, 2);
            chain.event.signature[0] ^= flip;
            bench.ask(3, &[1, 2], &chain.event.name(), 0);
            bench.respond(3, (2, 1), &chain);
            bench.discoveries(9)[0].ending.outcome
        };
        assert_eq!([outcome(0), outcome(1)], [Outcome::Answered, Outcome::BadAnswer]);
    }

    #[test]
    fn an_icmp_error_is_the_cause_where_there_is_one() {
        let mut bench = Bench::default();
        bench.ask(1, &[1, 2], &event_of(3), 0);
        let about = flow((1, 2));
        let error = crate::base::flow::IcmpError::new(about.dst.ip(), 3, 3, about).unwrap();
        bench.analysis.discoveries.icmp_error(Origin::default(), error, &[]);
        let cause = bench.discoveries(9)[0].ending.stop.unwrap().cause;
        assert_eq!(cause.explain(), "ICMP port unreachable from 10.0.0.2");
    }
}
