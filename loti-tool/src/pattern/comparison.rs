//! A comparison of one field, written as in Wireshark's display filters.

use std::cmp::Ordering;

use anyhow::{Context, Result, bail, ensure};
use loti_core::inspect::Names;
use loti_core::text::{Escaped, parse_number};
use loti_core::tree::{Field, FieldKind, Item, Tree, Value};
use loti_core::verify::Verdict;
use loti_core::wire::{Kind, NodeId, Timestamp, parse_hex};

use crate::render::fields::Column;

/// The fields with these prefixes come from other datagrams of a capture.
const OF_A_CAPTURE: [&str; 8] = [
    "loti.discovery",
    "loti.incident",
    "loti.altered",
    "loti.response_time",
    "loti.tick_interval",
    "loti.receiver",
    "loti.end.",
    "loti.quoted",
];
const OF_GOSSIP: [&str; 4] =
    ["loti.chain", "loti.last_hash", "loti.neighbor_hash", "loti.neighbor_hash_length"];
const OPERATORS: [(&str, Operator); 7] = [
    ("==", Operator::Equal),
    ("!=", Operator::Unequal),
    ("<=", Operator::Order(Ordering::is_le)),
    (">=", Operator::Order(Ordering::is_ge)),
    ("<", Operator::Order(Ordering::is_lt)),
    (">", Operator::Order(Ordering::is_gt)),
    ("contains", Operator::Contains),
];

#[derive(Clone, Copy)]
enum Operator {
    Present,
    Equal,
    Unequal,
    Order(fn(Ordering) -> bool),
    Contains,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Operand {
    Number(i128),
    Bytes(Vec<u8>),
}

pub struct Comparison {
    field: &'static Field,
    operator: Operator,
    /// A list of several operands must be all of the field's values, in their order.
    operands: Vec<Operand>,
}

/// Splits `a==b` into three words. A value that stands alone is left whole.
fn tokens(words: &[String]) -> Vec<&str> {
    let mut tokens: Vec<&str> = Vec::new();
    for word in words {
        let is_value = tokens.last().is_some_and(|last| OPERATORS.iter().any(|it| it.0 == *last));
        let signs = OPERATORS[..6].iter().filter_map(|(sign, _)| Some((word.find(sign)?, *sign)));
        match signs.min_by_key(|(at, _)| *at).filter(|_| !is_value) {
            Some((at, sign)) => {
                let parts = [word[..at].trim(), sign, word[at + sign.len()..].trim()];
                tokens.extend(parts.into_iter().filter(|it| !it.is_empty()));
            }
            None => tokens.push(word),
        }
    }
    tokens
}

impl Comparison {
    /// Reads the comparisons in some words. An `and` between them is optional.
    pub fn all_in(words: &[String], names: &Names) -> Result<Vec<Self>> {
        let mut tokens = tokens(words).into_iter().peekable();
        let mut all = Vec::new();
        while let Some(name) = tokens.next() {
            if matches!(name, "and" | "&&") {
                continue;
            }
            ensure!(!name.contains('='), "{name}: write == to compare");
            ensure!(
                !matches!(name, "or" | "||" | "not" | "!"),
                "there is no `{name}`: all comparisons must hold"
            );
            let field = field_called(name).with_context(|| Escaped(name).to_string())?;
            let operator = tokens.peek().and_then(|next| OPERATORS.iter().find(|it| it.0 == *next));
            let Some(&(sign, operator)) = operator else {
                all.push(Self { field, operator: Operator::Present, operands: Vec::new() });
                continue;
            };
            let value = tokens.nth(1).with_context(|| format!("{name} {sign} needs a value"))?;
            let comparison = Self::new(field, operator, value, names);
            all.push(comparison.with_context(|| format!("{name} {sign} {}", Escaped(value)))?);
        }
        Ok(all)
    }

    fn new(field: &'static Field, operator: Operator, value: &str, names: &Names) -> Result<Self> {
        let texts: Vec<_> = match field.kind {
            FieldKind::Content => vec![value],
            _ => value.split(',').collect(),
        };
        let operands = texts.iter().map(|text| operand(field, operator, text, names));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        match (operator, &operands[..]) {
            (Operator::Equal | Operator::Unequal, _)
            | (Operator::Order(_), [Operand::Number(_)])
            | (Operator::Contains, [Operand::Bytes(_)]) => Ok(Self { field, operator, operands }),
            (_, [_]) => bail!("that operator does not fit this field"),
            _ => bail!("only == and != take a list"),
        }
    }

    fn items<'a>(&self, tree: &'a Tree) -> impl Iterator<Item = &'a Item> {
        tree.items.iter().filter(|it| it.field.name == self.field.name)
    }

    /// As in Wireshark, one of a field's values is enough, and `!=` needs all to differ.
    pub fn holds(&self, tree: &Tree, payload: &[u8]) -> bool {
        let value = |item: &Item| match &item.value {
            Value::Unsigned(number) => Operand::Number((*number).into()),
            Value::Signed(number) => Operand::Number((*number).into()),
            Value::Bytes => {
                Operand::Bytes(payload.get(item.span.clone()).unwrap_or_default().into())
            }
            Value::Digest(digest) => Operand::Bytes(digest.0.into()),
            _ => Operand::Bytes(item.plain(payload).into()),
        };
        let values: Vec<_> = self.items(tree).map(value).collect();
        let is_equal = || match &self.operands[..] {
            [one] => values.contains(one),
            list => values == list,
        };
        match (self.operator, &self.operands[..]) {
            (Operator::Equal, _) => is_equal(),
            (Operator::Unequal, _) => !values.is_empty() && !is_equal(),
            (Operator::Order(fits), [wanted]) => values.iter().any(|it| fits(it.cmp(wanted))),
            (Operator::Contains, [Operand::Bytes(part)]) => values.iter().any(
                |it| matches!(it, Operand::Bytes(all) if memchr::memmem::find(all, part).is_some()),
            ),
            _ => !values.is_empty(),
        }
    }

    /// What the datagram has in place of the wanted value.
    pub fn found(&self, tree: &Tree, payload: &[u8]) -> String {
        let values: Vec<_> = self.items(tree).map(|it| it.plain(payload)).collect();
        match values.is_empty() {
            true => format!("no {}", self.field.name),
            false => format!("{} {:.200}", self.field.name, Escaped(&values.join(",")).to_string()),
        }
    }

    pub fn is_about_gossip(&self) -> bool {
        let notification = [Operand::Number(Kind::Notification as i128)];
        OF_GOSSIP.contains(&self.field.name)
            || (self.field.name == "loti.type"
                && matches!(self.operator, Operator::Equal)
                && self.operands == notification)
    }

    /// Whether the comparison asks for a datagram that is not sound. `loti.hash.status == good` does not
    /// count, since one good record would meet it.
    pub fn is_about_soundness(&self) -> bool {
        let is_good = self.operands == [Operand::Bytes(b"good".into())];
        let asks_for_good = matches!(self.operator, Operator::Equal) == is_good;
        !self.operands.is_empty()
            && (self.field.name == "loti.verdict"
                || (self.field.name.ends_with(".status") && !asks_for_good))
    }
}

fn field_called(name: &str) -> Result<&'static Field> {
    let Column::Field(field) = Column::named(name)? else {
        bail!("this is no field of a datagram")
    };
    let needs_capture = matches!(field.kind, FieldKind::Frame(_))
        || OF_A_CAPTURE.iter().any(|start| field.name.starts_with(start));
    ensure!(!needs_capture, "this field comes from other datagrams, so only a capture has it");
    ensure!(!field.name.ends_with(".summary"), "only Wireshark's window has this field");
    Ok(field)
}

fn operand(field: &Field, operator: Operator, text: &str, names: &Names) -> Result<Operand> {
    let among = |known: &[&str]| {
        ensure!(known.contains(&text), "expected one of {}", known.join(", "));
        Ok(Operand::Bytes(text.into()))
    };
    Ok(match field.kind {
        FieldKind::NodeId if !matches!(operator, Operator::Contains) => Operand::Bytes(
            names.node_called(text).map_or_else(|| text.parse::<NodeId>(), Ok)?.0.into(),
        ),
        FieldKind::Bytes | FieldKind::Hash | FieldKind::NodeId => Operand::Bytes(parse_hex(text)?),
        FieldKind::Content if text.starts_with("0x") => Operand::Bytes(parse_hex(text)?),
        FieldKind::Text if field.name == "loti.verdict" => among(&Verdict::ALL.map(Verdict::name))?,
        FieldKind::Text if field.name.ends_with(".status") => among(&["good", "bad", "unchecked"])?,
        FieldKind::Content | FieldKind::Text => Operand::Bytes(text.into()),
        FieldKind::Named { names, .. }
            if let Some((number, _)) = names.iter().find(|it| it.1.eq_ignore_ascii_case(text)) =>
        {
            Operand::Number((*number).into())
        }
        FieldKind::Timestamp | FieldKind::Date => {
            Operand::Number(text.parse::<Timestamp>()?.0.into())
        }
        FieldKind::Signed => {
            Operand::Number(text.parse::<i64>().context("expected a whole number")?.into())
        }
        FieldKind::Group => bail!("this is a heading over other fields. Compare one of those"),
        FieldKind::Float | FieldKind::Duration | FieldKind::Flag { .. } => {
            bail!("this field cannot be compared")
        }
        _ => Operand::Number(parse_number::<u64>(text)?.into()),
    })
}

#[cfg(test)]
mod tests {
    use loti_core::inspect::{Inspector, LOTI, Origin, Settings};
    use loti_core::random::Random;
    use loti_core::wire::{DatagramBuf, Digest, MessageBuf, ReferenceBuf, RequestBuf, TimeRange};

    use super::*;
    use crate::words;

    fn holds(text: &str) -> Result<bool> {
        let event = ReferenceBuf { creator: 9.into(), hash: Digest([7; 32]).into() };
        let (range, path) = (
            TimeRange { lo: Timestamp(-5), hi: Timestamp(Timestamp::SECOND) },
            vec![1.into(), 2.into()],
        );
        let request = RequestBuf { originator: 1.into(), event, range, hop_limit: 3, path };
        let payload = DatagramBuf::new(2.into(), MessageBuf::Request(request)).encode();
        let checker = Inspector::new(&Settings::default()).checker;
        let mut names = Names::default();
        names.insert(2.into(), "near");
        let tree =
            checker.check_alone(Origin::default(), &LOTI, LOTI.given(payload.clone())).tree(&names);
        Ok(Comparison::all_in(&words::split(text)?, &names)?
            .iter()
            .all(|it| it.holds(&tree, &payload)))
    }

    #[test]
    fn values_are_compared_by_the_fields_type() {
        for (text, expected) in [
            ("loti.hop_limit == 3 and loti.type==request", true),
            ("'loti.hop_limit >= 0x3' loti.hop_limit<10", true),
            ("loti.hop_limit > 3", false),
            ("loti.sender == near", true),
            ("loti.path.node == 1,near", true),
            ("loti.path.node == near,1", false),
            ("loti.path.node == 1", true),
            ("loti.path.node != 1", false),
            ("loti.chain != 1", false),
            ("loti.range.lo == -5 loti.range.hi == 1970-01-01T00:00:01Z", true),
            ("loti.event.hash contains 0707", true),
            ("loti.trailing", false),
        ] {
            assert_eq!(holds(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn a_comparison_that_could_never_hold_is_refused() {
        for text in [
            "loti.hops == 1",
            "loti.hop_limit = 1",
            "loti.verdict == vaild",
            "loti.discovery == 1",
            "loti.sender > 1",
            "loti.type ==",
        ] {
            assert!(holds(text).is_err(), "{text}");
        }
    }

    #[test]
    fn no_words_cause_a_panic_and_a_false_comparison_stays_false() {
        let parts = [
            "loti.hop_limit",
            "loti.sender",
            "==",
            "<",
            "contains",
            "é<",
            ">=3",
            "3",
            ",",
            "''",
            "and",
        ];
        let random = &mut Random::from_seed(34);
        for _ in 0..500 {
            let words: Vec<_> =
                (0..random.below(5)).map(|_| parts[random.below(parts.len())]).collect();
            assert!(!holds(&format!("loti.hop_limit == 4 {}", words.join(" "))).unwrap_or(false));
        }
    }
}
