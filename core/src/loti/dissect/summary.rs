//! The one line that sums up a datagram.

use std::fmt::{self, Display, Write};

use super::Loti;
use crate::base::ids::Names;
use crate::base::text::{Brief, Content, Count, Date, Span};
use crate::loti::bundle::{BundleHead, Statement};
use crate::loti::parsed::{Form, Heading, Records};
use crate::loti::proof::{Order, Proof};
use crate::loti::verify::{Bounds, ChainReport, Verdict};
use crate::loti::wire::{Chain, Datagram, Kind, Message, ParseError};

const PREVIEW: usize = 32;

pub(crate) fn summarise(loti: &Loti, names: &Names, line: &mut String) -> fmt::Result {
    let chains = &loti.report.chains;
    if let Some(whole) = &loti.parsed.datagram() {
        return datagram(whole, chains.first(), names, line);
    }
    match &loti.parsed.form() {
        Form::Datagram(Ok(whole)) => datagram(whole, chains.first(), names, line),
        Form::Datagram(Err(error)) => damaged(loti, error, names, line),
        Form::Proof(Ok(whole)) => proof(whole, chains, names, line),
        Form::Proof(Err(error)) => write!(line, "Proof: {error}"),
        Form::Bundle(Ok(head)) => {
            records(head, loti.parsed.all_records(), loti.report.verdict, names, line)
        }
        Form::Bundle(Err(error)) => write!(line, "Snapshot: {error}"),
    }
}

fn records(
    head: &BundleHead,
    list: Records,
    verdict: Verdict,
    names: &Names,
    line: &mut String,
) -> fmt::Result {
    let heading = if verdict == Verdict::Valid { "Evidence" } else { "Claim" };
    match head.claim {
        Some((Statement::Order { earlier: (_, earlier), later: (_, later) }, _)) => {
            let records = Count(list.iter().len(), "record");
            let [earlier, later] = [&earlier, &later].map(|hash| Brief(&hash.0));
            write!(line, "{heading} that event {earlier} came before event {later}, in {records}")
        }
        Some((Statement::Fork(node), _)) => {
            write!(line, "{heading} that the clock of {} has forked", names.of(node))
        }
        None => {
            let count = |name| list.iter().filter(|(label, _)| label.0 == name).count();
            let owner = list.iter().next().map(|(_, it)| format!(" of {}", names.of(it.creator)));
            let events = Count(count("events"), "event");
            let ticks = Count(count("clock_events"), "clock event");
            write!(line, "Snapshot{}: {events} and {ticks}", owner.unwrap_or_default())
        }
    }
}

fn datagram(
    datagram: &Datagram,
    report: Option<&ChainReport>,
    names: &Names,
    line: &mut String,
) -> fmt::Result {
    let sender = names.of(datagram.sender);
    match &datagram.message {
        Message::Notification(tick) => {
            line.push_str("Notification from ");
            names.push_to(datagram.sender, line);
            match tick.chain {
                0 => line.push_str(": chain 0 ticks "),
                chain => write!(line, ": chain {chain} ticks ")?,
            }
            Brief(tick.last_hash.0).push_to(line);
            if tick.neighbor_hash.0.is_empty() {
                return line.write_str(", nothing heard yet");
            }
            line.push_str(", links ");
            Brief(tick.neighbor_hash.0).push_to(line);
            Ok(())
        }
        Message::Request(request) => {
            write!(
                line,
                "Request from {sender}: {} seeks event {} by {}, {}, hop {}",
                names.of(request.originator),
                Brief(request.event.hash.0),
                names.of(request.event.creator),
                request.range,
                request.path.len(),
            )?;
            match request.hop_limit {
                0 => Ok(()),
                limit => write!(line, " of {limit}"),
            }
        }
        Message::Response(response) => {
            write!(line, "Response from {sender} for {}: ", names.of(response.originator))?;
            chain(&response.chain, report, "proven", names, line)
        }
    }
}

fn chain(
    chain: &Chain,
    report: Option<&ChainReport>,
    if_valid: &'static str,
    names: &Names,
    line: &mut String,
) -> fmt::Result {
    let hash = Brief(chain.event.hash.0);
    let content = Content::preview(chain.event.content(), PREVIEW);
    write!(line, "event {hash} {content}")?;
    match report.and_then(|report| Some((report.bounds?, report.verdict))) {
        Some((bounds, verdict)) => {
            let verb = if verdict == Verdict::Valid { if_valid } else { "claimed" };
            write!(line, " {}", bounds_phrase(bounds, verb, names))
        }
        None => Ok(()),
    }
}

/// "`verb` in the 1.004 s after … on …'s clock"
pub fn bounds_phrase(bounds: Bounds, verb: &'static str, names: &Names) -> impl Display {
    let width = Span(bounds.width());
    let lower = Date::millis(bounds.lower);
    fmt::from_fn(move |f| {
        write!(f, "{verb} in the {width} after {lower} on {}'s clock", names.of(bounds.clock))
    })
}

/// The order of an order proof's two events, in words.
pub(crate) fn order_phrase(order: Order) -> &'static str {
    match order {
        Order::Before => "came before",
        Order::After => "came after",
        Order::Undetermined => "cannot be ordered against",
    }
}

fn proof(proof: &Proof, reports: &[ChainReport], names: &Names, line: &mut String) -> fmt::Result {
    write!(line, "Proof of {}: ", proof.kind.name())?;
    let Some((second, _)) = &proof.second else {
        return chain(&proof.chain, reports.first(), "placed", names, line);
    };
    let bounds = |index: usize| reports.get(index)?.bounds;
    let order = bounds(0).zip(bounds(1)).map(|(first, second)| first.order(&second));
    chain(&proof.chain, None, "", names, line)?;
    write!(line, " {} ", order.map_or("and", order_phrase))?;
    chain(second, None, "", names, line)?;
    write!(line, " on {}'s clock", names.of(proof.reference))
}

fn damaged(loti: &Loti, error: &ParseError, names: &Names, line: &mut String) -> fmt::Result {
    line.push_str(&headline(loti.parsed.bytes, names));
    match loti.report.verdict {
        Verdict::Incomplete => {
            write!(line, ": only {} captured", Count(loti.parsed.bytes.len(), "byte"))
        }
        _ => write!(line, ": {error}"),
    }
}

/// A summary from the start of a datagram, for a datagram that is damaged or only quoted.
pub fn headline(payload: &[u8], names: &Names) -> String {
    let title = |kind| ["Notification", "Request", "Response"][kind as usize];
    let mut line = Kind::of(payload).map_or("Datagram", title).to_string();
    let heading = Heading::of(payload);
    line.extend(heading.sender.map(|sender| format!(" from {}", names.of(sender))));
    line.extend(heading.event.map(|event| format!(" about event {}", Brief(event.hash.0))));
    line
}
