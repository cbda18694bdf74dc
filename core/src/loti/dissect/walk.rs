//! Builds LOTI's tree by watching the parser, then adds what the checks found.

use std::ops::Range;

use super::summary::headline;
use super::{Links, Loti, bounds_phrase};
use crate::base::fields::{Field, FieldKind, Value};
use crate::base::ids::Names;
use crate::base::reader::{Group, Observer, Place, Reader};
use crate::base::text::{Brief, Content, Count, Date, Span};
use crate::base::tree::{Item, Role, Tree};
use crate::loti::fields as f;
use crate::loti::verify::{ChainReport, Check, RecordReport, Verdict};
use crate::loti::wire::layout::{ID, KEYED_SIGNATURE, SIGNATURE};
use crate::loti::wire::{Chain, Label, NodeId, Record, parse};

pub(crate) fn tree(loti: &Loti, names: &Names) -> Tree {
    let walk = Walk { tree: Tree::default(), bytes: loti.bytes, names, links: loti.links };
    let mut reader = Reader::new(loti.bytes, walk);
    let whole = loti.parsed.read_again(&mut reader);
    let rest = reader.offset()..loti.bytes.len();
    let mut tree = reader.observer.tree;
    tree.leave_all(rest.start);
    if let Some((bundle, report)) = loti.parsed.bundle().zip(loti.report.chains.first()) {
        add_timeline(&mut tree, (&bundle.records, 0..loti.bytes.len()), report, names);
    } else if !rest.is_empty() {
        tree.add(Role::Wire, if whole { &f::TRAILING } else { &f::UNPARSED }, rest, Value::Bytes);
    }
    add_links(&mut tree, loti.links, names);
    for (chain, report) in loti.parsed.chains().zip(&loti.report.chains) {
        add_timeline(&mut tree, (&chain.labelled(<[_]>::to_vec), chain.span()), report, names);
        add_bounds(&mut tree, &chain, report, names);
    }
    let verdict = tree.derive(&f::VERDICT, loti.report.verdict.name().to_string());
    verdict.shown = verdict_note(loti).map(|note| format!("{} ({note})", loti.report.verdict));
    tree
}

fn verdict_note(loti: &Loti) -> Option<&'static str> {
    match (loti.report.verdict, loti.report.chains.first()) {
        (Verdict::Valid, None) => Some("well-formed; nothing authenticates it"),
        (Verdict::Valid, Some(_)) => Some("every hash, link and signature holds"),
        (Verdict::Unverified, Some(chain)) if chain.records.is_empty() => Some("checks are off"),
        _ if loti.report.is_merely_unsigned() => Some("hashes and links hold; nothing is signed"),
        _ => None,
    }
}

struct Walk<'w> {
    tree: Tree,
    bytes: &'w [u8],
    names: &'w Names,
    links: &'w Links,
}

impl Observer for Walk<'_> {
    fn field(&mut self, field: &'static Field, place: &Place, span: Range<usize>, value: Value) {
        if field.is(&f::SIGNATURE) && span.len() == KEYED_SIGNATURE {
            let key = span.start + SIGNATURE;
            self.tree.field(field, place, span.start..key, Value::Bytes);
            return self.tree.field(&f::PUBKEY, place, key..span.end, Value::Bytes);
        }
        if span.is_empty() {
            return;
        }
        let is_zero = value == Value::Unsigned(0);
        let item = self.tree.add(Role::Wire, field, span.clone(), value.clone());
        let mut name = None;
        let alias = match field.kind {
            FieldKind::NodeId => {
                let node = NodeId(self.bytes[span.clone()].try_into().unwrap_or_default());
                item.shown = self.names.get(node).map(|_| self.names.full(node).to_string());
                let named = [
                    (&f::SENDER, &f::SENDER_NAME),
                    (&f::ORIGINATOR, &f::ORIGINATOR_NAME),
                    (&f::EVENT_CREATOR, &f::CREATOR_NAME),
                ];
                name = named
                    .into_iter()
                    .find(|(id, _)| field.is(id))
                    .map(|(_, name)| (name, self.names.of(node).to_string()));
                &f::NODE
            }
            FieldKind::Hash => &f::HASH,
            _ if field.is(&f::CLOCK_TIMESTAMP) => &f::CLOCK_TIME,
            _ => {
                item.shown = is_zero.then(|| meaning_of_zero(field)).flatten().map(String::from);
                return;
            }
        };
        // Beneath the field, since JSON would keep only one of several aliases side by side.
        self.tree.enter();
        self.tree.add(Role::Hidden, alias, span.clone(), value);
        if let Some((own, name)) = name {
            let fields = [own].into_iter().chain(field.is(&f::SENDER).then_some(&f::END_NAME));
            fields.for_each(|it| _ = self.tree.add(Role::Hidden, it, span.clone(), name.clone()));
        }
        self.tree.leave();
    }

    fn open(&mut self, field: &'static Field, offset: usize) {
        self.tree.open(field, offset);
    }

    fn close(&mut self, group: Group, place: &Place, end: usize) {
        let Some(&Item { field, span: Range { start, .. }, .. }) = self.tree.innermost() else {
            return;
        };
        if field.is(&f::CLOCK)
            && let Ok(at) = self.links.announced.binary_search_by_key(&start, |link| link.0)
        {
            self.tree.derive(&f::ANNOUNCED_IN, self.links.announced[at].1);
        }
        let names = self.names;
        let reader = &mut Reader::at(&self.bytes[start..end], start);
        let Some(item) = self.tree.leave() else { return };
        item.span.end = end;
        item.shown = match group {
            _ if field.is(&f::EVENT) => parse::event(reader).ok().map(|it| describe(&it, names)),
            _ if field.is(&f::CLOCK) => {
                let position = Place { chain: None, ..*place };
                parse::clock_event(reader)
                    .ok()
                    .map(|it| format!("{position} {}", describe(&it, names)))
            }
            _ if field.is(&f::REF) => parse::reference(reader)
                .ok()
                .map(|to| format!("{} by {}", Brief(to.hash.0), names.of(to.creator))),
            Group::List(0) => Some("empty".into()),
            Group::List(count) if item.field.is(&f::PATH) => {
                let nodes = self.bytes[end - count * ID..end].as_chunks().0.iter();
                let nodes: Vec<_> = nodes.map(|id| names.of(NodeId(*id)).to_string()).collect();
                Some(nodes.join(" → "))
            }
            Group::List(count) if item.field.is(&f::REFERENCES) => Some(count.to_string()),
            Group::List(count) => Some(Count(count, "clock event").to_string()),
            Group::Other => place.chain.map(|index| format!("chains[{index}]")),
        };
    }
}

fn meaning_of_zero(field: &Field) -> Option<&'static str> {
    let meanings = [
        (&f::HOP_LIMIT, "0 (no limit)"),
        (&f::NEIGHBOR_LENGTH, "0 (nothing heard from this neighbor yet)"),
        (&f::SIGNATURE_LENGTH, "0 (unsigned)"),
        (&f::DATA_LENGTH, "0 (no content)"),
    ];
    meanings.into_iter().find(|(other, _)| field.is(other)).map(|(_, meaning)| meaning)
}

fn describe(record: &Record, names: &Names) -> String {
    let hash = Brief(record.hash.0);
    let creator = names.of(record.creator);
    match record.tick() {
        Some(tick) => {
            format!("{hash} by {creator}, chain {}, {}", tick.chain, Date::millis(tick.timestamp))
        }
        None => format!("{hash} by {creator}, {}", Content::preview(record.content(), 32)),
    }
}

/// A line for each record, with each check marked.
pub fn timeline(records: &[(Label, Record)], report: &ChainReport, names: &Names) -> Vec<String> {
    let line = |(index, (label, record)): (usize, &(Label, Record))| {
        let marks = report.records.get(index).map_or(String::new(), marks);
        format!("{:8} {marks}{}", label.to_string(), describe(record, names))
    };
    records.iter().enumerate().map(line).collect()
}

fn marks(report: &RecordReport) -> String {
    let mark = |check| match check {
        Check::Holds => '✓',
        Check::Fails => '✗',
        Check::Absent => '-',
        _ => '?',
    };
    let [hash, link, signature] = [report.hash, report.link, report.signature].map(mark);
    format!("{hash} hash  {link} link  {signature} signature  ")
}

fn add_timeline(
    tree: &mut Tree,
    (list, span): (&[(Label, Record)], Range<usize>),
    report: &ChainReport,
    names: &Names,
) {
    let fails = |record: &&RecordReport| {
        [record.hash, record.link, record.signature].contains(&Check::Fails)
    };
    let records = Count(list.len(), "record");
    let heading = tree.add(Role::Generated, &f::TIMELINE, span, Value::None);
    heading.shown = Some(match report.records.iter().filter(fails).count() {
        0 => records.to_string(),
        failing => format!("{records}, {failing} failing"),
    });
    tree.enter();
    for ((_, record), line) in list.iter().zip(timeline(list, report, names)) {
        tree.add(Role::Generated, &f::STEP, record.span(), line);
    }
    tree.leave();
}

fn add_bounds(tree: &mut Tree, chain: &Chain, report: &ChainReport, names: &Names) {
    let (Some(bounds), Some(first)) = (report.bounds, chain.lower.iter().next()) else { return };
    let verb = if report.verdict == Verdict::Valid { "proven" } else { "claimed" };
    let phrase = bounds_phrase(bounds, verb, names);
    tree.derive(&f::BOUNDS, Value::None).shown = Some(phrase.to_string());
    tree.enter();
    if first.creator == bounds.clock {
        let creator = first.offset..first.offset + ID;
        let clock = tree.add(Role::Generated, &f::BOUNDS_CLOCK, creator, Value::Bytes);
        clock.shown = Some(names.full(bounds.clock).to_string());
    }
    tree.derive(&f::BOUNDS_LOWER, bounds.lower);
    tree.derive(&f::BOUNDS_UPPER, bounds.upper);
    tree.add(Role::Hidden, &f::BOUNDS_LOWER_TIME, 0..0, bounds.lower);
    tree.add(Role::Hidden, &f::BOUNDS_UPPER_TIME, 0..0, bounds.upper);
    let width = tree.derive(&f::BOUNDS_WIDTH, bounds.upper.0.abs_diff(bounds.lower.0));
    width.shown = Some(Span(bounds.width()).to_string());
    tree.leave();
}

fn add_links(tree: &mut Tree, links: &Links, names: &Names) {
    if let Some(name) = links.receiver_name(names) {
        tree.add(Role::Hidden, &f::RECEIVER_NAME, 0..0, name.clone());
        tree.add(Role::Hidden, &f::END_NAME, 0..0, name);
    }
    let numbers = [
        (&f::DISCOVERY, links.discovery.map(u64::from)),
        (&f::REQUEST_IN, links.request_in),
        (&f::RESPONSE_IN, links.response_in),
    ];
    for (field, number) in numbers {
        if let Some(number) = number {
            tree.derive(field, number);
        }
    }
    if let Some((outcome, cause)) = links.ending {
        tree.derive(&f::OUTCOME, outcome.to_string());
        cause.into_iter().for_each(|cause| _ = tree.derive(&f::CAUSE, cause.to_string()));
    }
    if let Some(nanoseconds) = links.response_time {
        tree.derive(&f::RESPONSE_TIME, nanoseconds);
    }
}

/// The one item for the copy of a datagram in an ICMP error.
pub fn quote(bytes: &[u8], names: &Names) -> Item {
    let value = Value::Text(headline(bytes, names));
    Item { field: &f::QUOTED, depth: 0, role: Role::Wire, span: 0..bytes.len(), value, shown: None }
}
