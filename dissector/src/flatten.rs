//! Turns any protocol's dissection into the lists that C walks, and owns their memory.

use std::ffi::CString;
use std::ops::Range;
use std::ptr;
use std::sync::LazyLock;

use foldhash::HashMap;
use loti_core::inspect::{Names, Protocol, codes};
use loti_core::text::Content;
use loti_core::tree::{FieldKind, Item, Role, Tree, Value};
use loti_core::verify::Verdict;
use loti_core::wire::Digest;

use crate::bridge::{CText, Drawing, HEADING, NO_ITEM, TreeFinding, TreeItem, Visit};
use crate::notes::Shown;
use crate::numbers::FrameNumbers;
use crate::tables::summary_of;

/// Wireshark cuts a line at 240 bytes.
const CONTENT_PREVIEW: usize = 120;

/// Whether tshark was given `-T` with one of these formats. No dissector is told which output is wanted.
fn writes(formats: &[&str]) -> bool {
    let words: Vec<_> = std::env::args_os().map(|it| it.to_string_lossy().into_owned()).collect();
    words.array_windows().any(|[before, word]| {
        let joined = if word.starts_with('-') { word.clone() } else { format!("{before}{word}") };
        joined.starts_with('-') && formats.iter().any(|it| joined.ends_with(&format!("T{it}")))
    })
}

/// Only a line of plain text has a key of its own in `-T json`, and only a real field can be applied
/// as a filter or a column.
static WRITES_JSON: LazyLock<bool> =
    LazyLock::new(|| std::env::args_os().len() == 0 || writes(&["json", "jsonraw"]));
/// `-T ek` repeats a key for each parent that a field has, so there all stand side by side.
static WRITES_FLAT: LazyLock<bool> = LazyLock::new(|| writes(&["ek"]));

/// Holds one dissection, until the next replaces it.
#[derive(Default)]
pub struct Flat {
    items: Vec<TreeItem>,
    findings: Vec<TreeFinding>,
    texts: Vec<CString>,
    #[expect(clippy::vec_box, reason = "C holds pointers to them while the list grows")]
    digests: Vec<Box<Digest>>,
    joined: Vec<u8>,
    joined_from: usize,
    current: Option<Drawing>,
}

impl Flat {
    pub fn fill(
        &mut self,
        packet: &Shown,
        names: &Names,
        numbers: &FrameNumbers,
        visit: &Visit,
    ) -> &Drawing {
        self.clear();
        let (shown, findings) = (&packet.inspected, packet.findings(names));
        let bytes = &shown.packet.payload[..];
        let (mut tree, mut places) = (Tree::default(), Vec::new());
        let mut summary = String::new();
        let mut heading = String::new();
        if visit.wants_summary {
            summary = match (shown.verdict(), codes(&findings).join(", ")) {
                (Verdict::Valid, codes) if codes.is_empty() => codes,
                (Verdict::Valid, codes) => format!("[{codes}] "),
                (verdict, codes) if codes.is_empty() || codes == verdict.name() => {
                    format!("[{verdict}] ")
                }
                (verdict, codes) => format!("[{verdict}: {codes}] "),
            };
            shown.summarise(names, &mut summary);
        }
        if visit.wants_tree {
            shown.summarise(names, &mut heading);
            heading =
                format!(", {}, {}", heading.split(':').next().unwrap_or_default(), shown.verdict());
            tree = renumbered(shown.tree(names), numbers, visit);
            places = self.push_all(shown.protocol, &tree.items, bytes);
            if let Some((message, tree)) = shown.dissection.joined(bytes) {
                (self.joined, self.joined_from) = (message.to_vec(), self.items.len());
                self.push_all(shown.protocol, &renumbered(tree, numbers, visit).items, message);
            }
        }
        if *WRITES_FLAT {
            self.items.iter_mut().for_each(|item| item.depth = 0);
        }
        let place = |finding| tree.place_of(finding).filter(|_| !*WRITES_FLAT);
        let items: Vec<_> =
            findings.iter().map(|it| place(it).map_or(NO_ITEM, |at| places[at])).collect();
        let mut counts = HashMap::<_, u32>::default();
        items.iter().for_each(|item| *counts.entry(*item).or_default() += 1);
        for (finding, item) in findings.into_iter().zip(items) {
            let known = shown.protocol.findings.iter().position(|code| *code == finding.code);
            let (start, length) = within(bytes, finding.span.clone().unwrap_or_default());
            let message = self.keep(finding.message);
            self.findings.extend(known.map(|row| TreeFinding {
                finding: row as u16,
                item,
                is_wrapped: *WRITES_JSON && counts[&item] > 1,
                start,
                length,
                message,
            }));
        }
        self.finish(
            summary,
            heading,
            shown.dissection.loti().and_then(|it| it.context.query.discovery),
        )
    }

    pub fn just(&mut self, item: &Item, bytes: &[u8]) -> &Drawing {
        self.clear();
        self.push(item, bytes);
        self.finish(String::new(), String::new(), None)
    }

    fn clear(&mut self) {
        self.items.clear();
        self.findings.clear();
        self.texts.clear();
        self.digests.clear();
        self.joined.clear();
    }

    fn finish(&mut self, summary: String, heading: String, discovery: Option<u32>) -> &Drawing {
        let dissection = Drawing {
            discovery: discovery.unwrap_or(0),
            summary: self.keep(summary),
            heading: self.keep(heading),
            items: self.items.as_ptr(),
            item_count: self.items.len(),
            joined: self.joined.as_ptr(),
            joined_length: self.joined.len(),
            joined_from: self.joined_from,
            findings: self.findings.as_ptr(),
            finding_count: self.findings.len(),
        };
        self.current.insert(dissection)
    }

    fn keep(&mut self, text: String) -> CText {
        if text.is_empty() {
            return c"".as_ptr();
        }
        // Captured text has its NULs escaped by now.
        self.texts.push_mut(CString::new(text).unwrap_or_default()).as_ptr()
    }

    /// Gives the index of each item's line.
    fn push_all(&mut self, protocol: &Protocol, items: &[Item], bytes: &[u8]) -> Vec<u32> {
        if *WRITES_JSON {
            return self.push_for_json(protocol, items, bytes);
        }
        let push = |item: &Item| {
            let at = self.items.len();
            self.push(item, bytes);
            if let Some(field) = summary_of(protocol, item.field) {
                let (group, text) =
                    (self.items[at], self.keep(item.shown.clone().unwrap_or_default()));
                self.items[at] =
                    TreeItem { field, text, line: self.keep(item.line(bytes)), ..group };
                self.items.push(TreeItem { depth: group.depth + 1, hidden: true, ..group });
            }
            at as u32
        };
        items.iter().map(push).collect()
    }

    /// `-T json` keys a field by its name, and a line of text by that text. So each field that
    /// repeats stands hidden beneath its own line, which then takes its place.
    fn push_for_json(&mut self, protocol: &Protocol, items: &[Item], bytes: &[u8]) -> Vec<u32> {
        let mut places = Vec::new();
        let mut parents = vec![usize::MAX];
        let mut counts = HashMap::<_, u32>::default();
        let key = |(at, item): (usize, &Item)| {
            parents.truncate(usize::from(item.depth) + 1);
            let key = (parents[parents.len() - 1], item.field.index);
            parents.push(at);
            *counts.entry(key).or_default() += 1;
            key
        };
        let keys: Vec<_> = items.iter().enumerate().map(key).collect();
        let mut lines = HashMap::<_, u32>::default();
        for (item, key @ (parent, _)) in items.iter().zip(keys) {
            let first = items.get(parent.wrapping_add(1)).filter(|_| parent != usize::MAX);
            let is_element = first.is_some_and(|it| {
                it.field.kind == FieldKind::Prefix && it.field.index != item.field.index
            }) && items[parent].field.kind == FieldKind::Group;
            places.push(self.items.len() as u32);
            self.push(item, bytes);
            let own = self.items[self.items.len() - 1];
            if item.role != Role::Hidden && (is_element || counts[&key] > 1) {
                let mut line = item.line(bytes);
                let twins = lines.entry((parent, line.clone())).or_default();
                *twins += 1;
                line.extend((*twins > 1).then(|| format!(" ({twins})")));
                let line = self.keep(line);
                let at = self.items.len() - 1;
                self.items[at] = TreeItem { field: HEADING, line, ..own };
                self.items.push(TreeItem { depth: own.depth + 1, hidden: true, ..own });
            }
            if let Some(field) = summary_of(protocol, item.field) {
                let text = self.keep(item.shown.clone().unwrap_or_default());
                self.items.push(TreeItem {
                    field,
                    text,
                    depth: own.depth + 1,
                    hidden: true,
                    ..own
                });
            }
        }
        places
    }

    fn push(&mut self, item: &Item, bytes: &[u8]) {
        let (number, real, text) = match &item.value {
            Value::Unsigned(number) => (number.cast_signed(), 0.0, c"".as_ptr()),
            Value::Signed(number) => (*number, 0.0, c"".as_ptr()),
            Value::Float(real) => (0, *real, c"".as_ptr()),
            Value::Text(text) => (0, 0.0, self.keep(text.clone())),
            Value::Digest(digest) => (
                digest.0.len() as i64,
                0.0,
                self.digests.push_mut(digest.clone()).0.as_ptr().cast(),
            ),
            Value::None | Value::Bytes => (0, 0.0, c"".as_ptr()),
        };
        let line = match (item.field.kind, &item.shown) {
            _ if item.role == Role::Hidden => None,
            (FieldKind::Content, None) => {
                let content = bytes.get(item.span.clone()).unwrap_or_default();
                Some(format!(
                    "{}: {}",
                    item.field.label,
                    Content::preview(content, CONTENT_PREVIEW)
                ))
            }
            // Wireshark would cut a hash short, and show a time as a bare number.
            (FieldKind::Hash | FieldKind::Timestamp | FieldKind::Duration, _) | (_, Some(_)) => {
                Some(item.line(bytes))
            }
            _ => None,
        };
        let line = line.map_or(ptr::null(), |line| self.keep(line));
        let (start, length) = within(bytes, item.span.clone());
        let generated = item.role == Role::Generated;
        let hidden = item.role == Role::Hidden;
        let field = item.field.index;
        let depth = item.depth;
        self.items.push(TreeItem {
            field,
            depth,
            generated,
            hidden,
            start,
            length,
            number,
            real,
            text,
            line,
        });
    }
}

/// Links lead to frames by Wireshark's numbers, and not to frames that a read filter has dropped.
/// The first visit keeps those too, since the read filter itself may ask for the link.
fn renumbered(mut tree: Tree, numbers: &FrameNumbers, visit: &Visit) -> Tree {
    tree.items.retain_mut(|item| match (item.field.kind, &mut item.value) {
        (FieldKind::Frame(_), Value::Unsigned(frame)) => {
            numbers.shown(*frame).map(|it| *frame = it.into()).is_some() || !visit.revisited
        }
        _ => true,
    });
    tree
}

/// Start and length, kept inside the captured bytes so that Wireshark has no cause to throw.
fn within(bytes: &[u8], span: Range<usize>) -> (i32, i32) {
    let end = span.end.min(bytes.len());
    let start = span.start.min(end);
    (start as i32, (end - start) as i32)
}
