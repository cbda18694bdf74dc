//! A packet's fields as a flat list with depths, ready to print or to hand to C.

use std::ops::Range;

pub use super::fields::{Field, FieldKind, FrameLink, Value};
use super::finding::Finding;
use super::json::seconds;
use super::time::Timestamp;
use crate::base::reader::{Group, Observer, Place};
use crate::base::text::{Content, Date, Hex, Span};

/// Where an item comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Read from the packet.
    Wire,
    /// Worked out from the packet.
    Generated,
    /// There for display filters alone.
    Hidden,
}

/// One line of a tree.
#[derive(Clone, Debug)]
pub struct Item {
    /// The field that the item shows.
    pub field: &'static Field,
    /// How many items enclose this item.
    pub depth: u8,
    /// Whether the item is on the wire, or was worked out.
    pub role: Role,
    /// The item's bytes in the packet.
    pub span: Range<usize>,
    /// What a display filter compares.
    pub value: Value,
    /// What to show after the label, where the value alone would say too little.
    pub shown: Option<String>,
}

impl Item {
    /// The item as one line of text. `packet` holds the bytes to which the item's span refers.
    pub fn line(&self, packet: &[u8]) -> String {
        let label = self.field.label;
        if let Some(shown) = &self.shown {
            return format!("{label}: {shown}");
        }
        let bytes = packet.get(self.span.clone()).unwrap_or_default();
        let value = match (&self.value, self.field.kind) {
            (Value::None, _) => return label.into(),
            (Value::Bytes, FieldKind::Content) => Content::whole(bytes).to_string(),
            (Value::Bytes, _) => Hex(bytes).to_string(),
            (Value::Digest(digest), _) => digest.to_string(),
            (Value::Unsigned(number), FieldKind::Hex { bits }) => {
                format!("0x{number:0digits$x}", digits = usize::from(bits / 4))
            }
            (Value::Unsigned(number), FieldKind::Named { names, .. }) => {
                let name = names.iter().find(|(known, _)| u64::from(*known) == *number);
                format!("{} ({number})", name.map_or("Unknown", |(_, name)| name))
            }
            (Value::Unsigned(word), FieldKind::Flag { mask, .. }) => {
                if word & u64::from(mask) == 0 { "no" } else { "yes" }.into()
            }
            (Value::Unsigned(number), _) => number.to_string(),
            (Value::Signed(number), FieldKind::Timestamp) => {
                Date::exact(Timestamp(*number)).to_string()
            }
            (Value::Signed(number), FieldKind::Duration) => Span(*number).to_string(),
            (Value::Signed(number), _) => number.to_string(),
            (Value::Float(number), _) => format!("{number:?}"),
            (Value::Text(text), _) => text.clone(),
        };
        format!("{label}: {value}")
    }

    /// The value alone, spelled as in JSON.
    pub fn plain(&self, packet: &[u8]) -> String {
        match (&self.value, self.field.kind) {
            (Value::None, _) => self.shown.clone().unwrap_or_else(|| true.to_string()),
            (Value::Bytes, _) => Hex(packet.get(self.span.clone()).unwrap_or_default()).to_string(),
            (Value::Digest(digest), _) => digest.to_string(),
            (Value::Unsigned(number), FieldKind::Hex { bits: 64 }) => format!("{number:016x}"),
            (Value::Unsigned(number), FieldKind::Named { names, .. })
                if let Some((_, name)) =
                    names.iter().find(|(known, _)| u64::from(*known) == *number) =>
            {
                // A constant's name keeps its capitals.
                if name.contains(char::is_lowercase) {
                    name.to_lowercase()
                } else {
                    name.to_string()
                }
            }
            (Value::Unsigned(word), FieldKind::Flag { mask, .. }) => {
                (word & u64::from(mask) != 0).to_string()
            }
            (Value::Unsigned(number), _) => number.to_string(),
            (Value::Signed(number), FieldKind::Date) => Timestamp(*number).to_string(),
            (Value::Signed(number), FieldKind::Duration) => seconds(*number).to_string(),
            (Value::Signed(number), _) => number.to_string(),
            (Value::Float(number), _) => format!("{number:?}"),
            (Value::Text(text), _) => text.clone(),
        }
    }
}

/// What a front end shows of one packet, above its findings.
#[derive(Debug, Default)]
pub struct Tree {
    /// Each parent before its children.
    pub items: Vec<Item>,
    open: Vec<usize>,
}

impl Tree {
    /// The index of the item that a finding is about: the smallest item on the wire that covers all of
    /// the finding's bytes.
    pub fn place_of(&self, finding: &Finding) -> Option<usize> {
        let span = finding.span.as_ref().filter(|span| !span.is_empty())?;
        let holds = |item: &Item| {
            item.role == Role::Wire && item.span.start <= span.start && span.end <= item.span.end
        };
        let holders = self.items.iter().enumerate().filter(|(_, item)| holds(item));
        holders.min_by_key(|(_, item)| item.span.len()).map(|(index, _)| index)
    }

    pub(crate) fn add(
        &mut self,
        role: Role,
        field: &'static Field,
        span: Range<usize>,
        value: impl Into<Value>,
    ) -> &mut Item {
        let depth = self.open.len() as u8;
        self.items.push_mut(Item { field, depth, role, span, value: value.into(), shown: None })
    }

    /// Adds a derived value that stands for no bytes.
    pub(crate) fn derive(&mut self, field: &'static Field, value: impl Into<Value>) -> &mut Item {
        self.add(Role::Generated, field, 0..0, value)
    }

    /// Adds an item for each flag bit beneath the last item, which is a number.
    pub(crate) fn add_flags(&mut self, flags: &[&'static Field]) {
        let Some(word) = self.items.last().cloned() else { return };
        self.items.extend(flags.iter().map(|field| Item {
            field,
            depth: word.depth + 1,
            ..word.clone()
        }));
    }

    /// Puts the items that follow beneath the last item, until [`Self::leave`].
    pub(crate) fn enter(&mut self) {
        self.open.extend(self.items.len().checked_sub(1));
    }

    pub(crate) fn leave(&mut self) -> Option<&mut Item> {
        self.open.pop().map(|index| &mut self.items[index])
    }

    /// Ends the groups that a failed parse left open.
    pub(crate) fn leave_all(&mut self, end: usize) {
        while let Some(group) = self.leave() {
            group.span.end = end.max(group.span.start);
            group.shown = Some("cut short".into());
        }
    }
}

impl Observer for Tree {
    fn field(&mut self, field: &'static Field, _: &Place, span: Range<usize>, value: Value) {
        // Wireshark shows an empty run of bytes as "<MISSING>"; its length field says it better.
        if !span.is_empty() {
            self.add(Role::Wire, field, span, value);
        }
    }

    fn open(&mut self, field: &'static Field, offset: usize) {
        self.add(Role::Wire, field, offset..offset, Value::None);
        self.enter();
    }

    fn close(&mut self, _: Group, _: &Place, end: usize) {
        if let Some(group) = self.leave() {
            group.span.end = end;
        }
    }
}
