//! The field and finding tables, in the form that the shim registers. Wireshark keeps the pointers
//! for good, so all of it is leaked.

use std::ffi::CString;
use std::ptr;

use loti_core::inspect::Protocol;
use loti_core::tree::{Field, FieldKind, FrameLink};
use loti_core::verify::{Code, Severity, Verdict};

use crate::bridge::{CText, FieldRow, FindingRow, NamedValue, ProtocolTable, Storage};

pub fn table(index: usize, protocol: &Protocol) -> &'static ProtocolTable {
    let summary = |group: &Field| FieldRow {
        name: text(&format!("{}.summary", group.name)),
        kind: Storage::Text,
        ..field_row(group)
    };
    let own = protocol.fields.iter().map(|field| field_row(field));
    let fields = Vec::leak(own.chain(groups(protocol).map(summary)).collect());
    let findings =
        Vec::leak(protocol.findings.iter().map(|code| finding_row(protocol, *code)).collect());
    Box::leak(Box::new(ProtocolTable {
        index,
        name: text(protocol.name),
        short_title: text(protocol.short_title),
        title: text(protocol.title),
        fields: fields.as_ptr(),
        field_count: fields.len(),
        findings: findings.as_ptr(),
        finding_count: findings.len(),
    }))
}

fn groups(protocol: &Protocol) -> impl Iterator<Item = &'static Field> {
    protocol.fields.iter().copied().filter(|field| field.kind == FieldKind::Group)
}

/// The row of the text field that shows a group's line. A group has no value, so Wireshark cannot make a
/// column of the group itself.
pub fn summary_of(protocol: &Protocol, field: &Field) -> Option<u16> {
    let ordinal = (field.kind == FieldKind::Group)
        .then(|| groups(protocol).position(|it| it.is(field)))??;
    Some((protocol.fields.len() + ordinal) as u16)
}

fn text(text: &str) -> CText {
    CString::new(text).unwrap_or_default().into_raw()
}

fn field_row(field: &Field) -> FieldRow {
    let mut mask = 0;
    let mut names = ptr::null();
    let (kind, bits) = match field.kind {
        FieldKind::Group => (Storage::Group, 0),
        FieldKind::Bytes | FieldKind::NodeId | FieldKind::Hash | FieldKind::Content => {
            (Storage::Bytes, 0)
        }
        FieldKind::Prefix => (Storage::Decimal, 32),
        FieldKind::Unsigned { bits } => (Storage::Decimal, bits),
        FieldKind::Hex { bits } => (Storage::Hex, bits),
        FieldKind::Named { bits, names: known } => {
            let known = known.iter().map(|&(value, name)| NamedValue { value, name: text(name) });
            let end = NamedValue { value: 0, name: ptr::null() };
            names = Vec::leak(known.chain([end]).collect()).as_ptr();
            (Storage::Decimal, bits)
        }
        FieldKind::Flag { bits, mask: bit } => {
            mask = bit;
            (Storage::Flag, bits)
        }
        FieldKind::Signed => (Storage::Signed, 64),
        FieldKind::Timestamp => (Storage::Timestamp, 64),
        FieldKind::Float => (Storage::Float, 32),
        FieldKind::Date => (Storage::Date, 0),
        FieldKind::Duration => (Storage::Duration, 0),
        FieldKind::Text => (Storage::Text, 0),
        FieldKind::Frame(FrameLink::Plain) => (Storage::Frame, 32),
        FieldKind::Frame(FrameLink::Request) => (Storage::RequestFrame, 32),
        FieldKind::Frame(FrameLink::Response) => (Storage::ResponseFrame, 32),
    };
    FieldRow {
        name: text(field.name),
        label: text(field.label),
        help: text(field.help),
        kind,
        bits,
        mask,
        names,
    }
}

fn finding_row(protocol: &Protocol, code: Code) -> FindingRow {
    FindingRow {
        name: text(&protocol.expert_name(code)),
        meaning: text(code.meaning()),
        is_error: code.severity() == Severity::Error,
        is_malformed: code.verdict() == Verdict::Malformed,
    }
}
