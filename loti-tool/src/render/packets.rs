//! Packets and findings as text, for any protocol.

use std::fmt::{self, Display};

use loti_core::inspect::{Inspected, Names, codes};
use loti_core::json::{Labeller, Labels, write_line_with};
use loti_core::text::Hex;
use loti_core::tree::{FieldKind, Item, Role, Tree, Value};
use loti_core::verify::{Finding, Verdict};

use super::preimages;
use crate::output::{
    BAD, BOLD, DERIVED, DIM, GOOD, Out, PLAIN, Painter, severity_style, verdict_style,
};

const BYTES_PER_ROW: usize = 16;
/// The width of the offset and the bytes beside a field.
const GUTTER: usize = 6 + 2 * BYTES_PER_ROW + 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PacketStyle {
    Line,
    Tree,
    /// The tree, with the bytes beside it.
    Bytes,
    Json,
}

/// Prints packets in the style that was asked for.
pub struct Printer<'a> {
    style: PacketStyle,
    names: &'a Names,
    labeller: Labeller,
    summary: String,
    pub with_preimages: bool,
}

impl<'a> Printer<'a> {
    /// `inputs` names the inputs, if there are several.
    pub fn new(style: PacketStyle, names: &'a Names, inputs: Vec<String>) -> Self {
        Self {
            style,
            names,
            labeller: Labeller::new(inputs),
            summary: String::new(),
            with_preimages: false,
        }
    }

    pub fn print(&mut self, inspected: &Inspected, out: &mut Out) {
        let labels = self.labeller.label(inspected.origin, &inspected.packet);
        if self.style == PacketStyle::Json {
            return write_line_with(&mut out.buffer, inspected, &labels, |line| {
                if self.with_preimages {
                    preimages::put(inspected, line);
                }
            });
        }
        self.summary.clear();
        if inspected.findings().next().is_some() {
            self.summary.extend(["[", &codes(inspected.findings()).join(", "), "] "]);
        }
        inspected.summarise(self.names, &mut self.summary);
        line(inspected.origin.frame, &labels, inspected.verdict(), &self.summary, out);
        if self.style != PacketStyle::Line {
            tree(inspected, self.names, self.style == PacketStyle::Bytes, out);
        }
        if self.with_preimages {
            preimages::write(inspected, out);
        }
    }
}

fn line(frame: Option<u64>, labels: &Labels, verdict: Verdict, summary: &str, out: &mut Out) {
    if let Some(input) = labels.input {
        out.push(DERIVED, &[input, ": "]);
    }
    if let Some(frame) = frame {
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(frame);
        out.push(BOLD, &["     ".get(digits.len()..).unwrap_or_default(), digits, " "]);
    }
    if let Some(time) = labels.time {
        // To the microsecond, as tcpdump shows it.
        out.push(DIM, &[&time[..time.len() - "000Z".len()], "Z "]);
    }
    if let Some([src, dst]) = labels.ends {
        out.push(PLAIN, &[src, " → ", dst, " "]);
    }
    out.push(verdict_style(verdict), &[verdict.name()]);
    out.push(PLAIN, &[" ", summary, "\n"]);
}

/// Writes the field tree, and with `with_bytes` the bytes beside each field.
fn tree(packet: &Inspected, names: &Names, with_bytes: bool, out: &mut Out) {
    let bytes = &packet.packet.payload;
    fields(&packet.tree(names), bytes, with_bytes, out);
    if let Some((message, tree)) = packet.dissection.joined(bytes) {
        fields(&tree, message, with_bytes, out);
    }
    for found in packet.findings() {
        let mut found = found.clone();
        found.message = names.fill_in(&found.message);
        out.line(format_args!("{:1$}{2}", "", gutter(with_bytes), finding(out.painter, &found)));
    }
    out.line("");
}

fn gutter(with_bytes: bool) -> usize {
    if with_bytes { GUTTER } else { 4 }
}

fn fields(tree: &Tree, bytes: &[u8], with_bytes: bool, out: &mut Out) {
    let paint = out.painter;
    let gutter = gutter(with_bytes);
    // A length says nothing that the value does not, unless the value is missing.
    let worth_a_line = |item: &&Item| {
        item.role != Role::Hidden
            && (with_bytes || item.field.kind != FieldKind::Prefix || item.shown.is_some())
    };
    let mut items = tree.items.iter().filter(worth_a_line).peekable();
    while let Some(item) = items.next() {
        let indent = 2 * usize::from(item.depth);
        let line = item.line(bytes);
        let text = match (item.role, &item.value) {
            (Role::Generated, _) => format!("[{}]", marked(paint, &line)),
            (_, Value::None) => paint.paint(BOLD, line).to_string(),
            _ => line,
        };
        // Each byte stands once, beside the innermost field that is more than a bit.
        let is_bit = |item: &Item| matches!(item.field.kind, FieldKind::Flag { .. });
        let has_parts = item.value == Value::Bytes
            && items.peek().is_some_and(|next| next.depth > item.depth && next.role == Role::Wire);
        let has_bytes = with_bytes
            && item.role == Role::Wire
            && item.value != Value::None
            && !is_bit(item)
            && !has_parts;
        let Some(span) = bytes.get(item.span.clone()).filter(|_| has_bytes) else {
            out.line(format_args!("{:gutter$}{:indent$}{text}", "", ""));
            continue;
        };
        for (row, chunk) in span.chunks(BYTES_PER_ROW).enumerate() {
            let offset = paint.paint(DIM, format!("{:>5}", item.span.start + row * BYTES_PER_ROW));
            match row {
                0 => out.line(format_args!(
                    "{offset} {:1$}{text}",
                    Hex(chunk).to_string(),
                    GUTTER - 6 + indent
                )),
                _ => out.line(format_args!("{offset} {}", Hex(chunk))),
            }
        }
    }
}

/// Colours the marks of checks that held or failed.
pub fn marked(paint: Painter, line: &str) -> String {
    // Content follows the first quote, and a mark in it must not pass for a check.
    let (marks, content) = line.split_at(line.find('"').unwrap_or(line.len()));
    let colour =
        |text: String, (mark, style)| text.replace(mark, &paint.paint(style, mark).to_string());
    [("✓", GOOD), ("✗", BAD)].into_iter().fold(marks.to_string(), colour) + content
}

pub fn finding(paint: Painter, finding: &Finding) -> impl Display {
    let severity = finding.code.severity();
    let heading =
        paint.paint(severity_style(severity), format!("{}[{}]", severity.name(), finding.code));
    fmt::from_fn(move |f| write!(f, "{heading}: {}", finding.message))
}
