//! Builds LOTI's tree by watching the parser, then adds what the checks found.

use std::ops::Range;

use foldhash::HashMap;

use super::sequel::add_context;
use super::summary::headline;
use super::{Context, Loti, bounds_phrase};
use crate::base::fields::{Field, FieldKind, Value};
use crate::base::ids::Names;
use crate::base::reader::{Group, Observer, Place, Reader};
use crate::base::text::{Brief, Content, Count, Date, Span};
use crate::base::tree::{Item, Role, Tree};
use crate::loti::fields as f;
use crate::loti::parsed::Form;
use crate::loti::verify::{ChainReport, Check, RecordReport, Verdict};
use crate::loti::wire::layout::{ID, KEYED_SIGNATURE, PREFIX, SIGNATURE};
use crate::loti::wire::{Label, NodeId, Record};

pub(crate) fn tree(loti: &Loti, names: &Names) -> Tree {
    let lists = loti.parsed.lists().zip(&loti.report.chains);
    let checks = lists.flat_map(|(list, report)| {
        list.iter().map(|(_, it)| it.offset).zip(report.records.iter().copied())
    });
    let checks = checks.collect();
    let walk = Walk {
        tree: Tree::default(),
        bytes: loti.parsed.bytes,
        names,
        context: loti.context,
        record: None,
        checks,
    };
    let mut reader = Reader::new(loti.parsed.bytes, walk);
    loti.parsed.replay(&mut reader);
    let whole = loti.parsed.trailing().is_some() && !matches!(loti.parsed.form(), Form::Bundle(_));
    let rest = reader.offset()..loti.parsed.bytes.len();
    let mut tree = reader.observer.tree;
    tree.leave_all(rest.start);
    if let Some((bundle, report)) = loti.parsed.bundle().zip(loti.report.chains.first()) {
        add_timeline(&mut tree, (&bundle.records, 0..loti.parsed.bytes.len()), report, names);
    } else if !rest.is_empty() {
        tree.add(Role::Wire, if whole { &f::TRAILING } else { &f::UNPARSED }, rest, Value::Bytes);
    }
    add_context(&mut tree, loti.context, names);
    let chains = loti.parsed.chains().zip(loti.parsed.records());
    for ((chain, records), report) in chains.zip(&loti.report.chains) {
        add_timeline(&mut tree, (&records, chain.span()), report, names);
        add_bounds(&mut tree, &records[0].1, report, names);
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
    context: &'w Context,
    /// The line for the record that has just been read.
    record: Option<String>,
    /// By the record's offset.
    checks: HashMap<usize, RecordReport>,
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
        self.tree.add(Role::Hidden, alias, span.clone(), value.clone());
        let side = place.record.filter(|_| alias.is(&f::CLOCK_TIME)).map(|label| label.0);
        for (_, field) in [("lower", &f::LOWER_TIME), ("upper", &f::UPPER_TIME)]
            .into_iter()
            .filter(|it| Some(it.0) == side)
        {
            self.tree.add(Role::Hidden, field, span.clone(), value.clone());
        }
        if let Some((own, name)) = name {
            let fields = [own].into_iter().chain(field.is(&f::SENDER).then_some(&f::END_NAME));
            for field in fields {
                self.tree.add(Role::Hidden, field, span.clone(), name.clone());
            }
        }
        self.tree.leave();
    }

    fn open(&mut self, field: &'static Field, offset: usize) {
        self.tree.open(field, offset);
    }

    fn record(&mut self, record: &Record, place: &Place) {
        let line = describe(record, self.names);
        let position = Place { chain: None, ..*place };
        self.record =
            Some(if record.tick().is_some() { format!("{position} {line}") } else { line });
        let checks = self.checks.get(&record.offset);
        let [hash, link, signature] =
            checks.map_or([Check::Unknown; 3], |it| [it.hash, it.link, it.signature]);
        self.tree.derive(&f::HASH_STATUS, status(hash));
        if hash == Check::Fails {
            self.tree.derive(&f::CALCULATED_HASH, Value::Digest(record.compute_hash().into()));
        }
        self.tree.derive(&f::LINK_STATUS, status(link));
        self.tree.derive(&f::SIGNATURE_STATUS, status(signature));
        let mut alterations = self.context.trail.iter().flat_map(|it| &it.alterations);
        if let Some(alteration) = alterations.find(|it| it.offset == record.offset) {
            self.tree.derive(&f::ALTERED_FROM, alteration.frame);
            self.tree.derive(&f::ALTERED_FIELD, alteration.fields.clone());
        }
        let announced = &self.context.comparison.announced;
        if let Ok(at) = announced.binary_search_by_key(&record.offset, |link| link.0) {
            self.tree.derive(&f::ANNOUNCED_IN, announced[at].1);
        }
    }

    fn close(&mut self, group: Group, place: &Place, end: usize) {
        let names = self.names;
        let Some(item) = self.tree.leave() else { return };
        item.span.end = end;
        item.shown = match group {
            _ if let Some(line) = self.record.take() => Some(line),
            _ if item.field.is(&f::REF)
                && let Some((creator, rest)) =
                    self.bytes[item.span.clone()].split_first_chunk() =>
            {
                Some(format!("{} by {}", Brief(&rest[PREFIX..]), names.of(NodeId(*creator))))
            }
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

fn status(check: Check) -> String {
    match check {
        Check::Holds => "good",
        Check::Fails => "bad",
        _ => "unchecked",
    }
    .into()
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

/// `first` is the first clock event of the lower bound.
fn add_bounds(tree: &mut Tree, first: &Record, report: &ChainReport, names: &Names) {
    let Some(bounds) = report.bounds else { return };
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

/// The one item for the copy of a datagram in an ICMP error.
pub fn quote(bytes: &[u8], names: &Names) -> Item {
    let value = Value::Text(headline(bytes, names));
    Item { field: &f::QUOTED, depth: 0, role: Role::Wire, span: 0..bytes.len(), value, shown: None }
}
