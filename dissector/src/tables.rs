//! The field and finding tables, in the form that the shim registers. Wireshark keeps the pointers
//! for good, so all of it is leaked.

use std::ffi::CString;
use std::ptr;

use loti_core::fields::{Field, FieldKind, FrameLink, Protocol};
use loti_core::verify::{Code, Severity, Verdict};

use crate::bridge::{FieldRow, FindingRow, Kind, NamedValue, ProtocolTable, Text};

pub fn table(protocol: &Protocol) -> &'static ProtocolTable {
    let fields = Vec::leak(protocol.fields.iter().map(|field| field_row(field)).collect());
    let findings =
        Vec::leak(protocol.findings.iter().map(|code| finding_row(protocol, *code)).collect());
    Box::leak(Box::new(ProtocolTable {
        name: text(protocol.name),
        short_title: text(protocol.short_title),
        title: text(protocol.title),
        fields: fields.as_ptr(),
        field_count: fields.len(),
        findings: findings.as_ptr(),
        finding_count: findings.len(),
    }))
}

fn text(text: &str) -> Text {
    CString::new(text).unwrap_or_default().into_raw()
}

fn field_row(field: &Field) -> FieldRow {
    let (mut mask, mut names) = (0, ptr::null());
    let (kind, bits) = match field.kind {
        FieldKind::Group => (Kind::Group, 0),
        FieldKind::Bytes | FieldKind::NodeId | FieldKind::Hash | FieldKind::Content => {
            (Kind::Bytes, 0)
        }
        FieldKind::Prefix => (Kind::Decimal, 32),
        FieldKind::Unsigned { bits } => (Kind::Decimal, bits),
        FieldKind::Hex { bits } => (Kind::Hex, bits),
        FieldKind::Named { bits, names: known } => {
            let known = known.iter().map(|&(value, name)| NamedValue { value, name: text(name) });
            let end = NamedValue { value: 0, name: ptr::null() };
            names = Vec::leak(known.chain([end]).collect()).as_ptr();
            (Kind::Decimal, bits)
        }
        FieldKind::Flag { bits, mask: bit } => {
            mask = bit;
            (Kind::Flag, bits)
        }
        FieldKind::Signed | FieldKind::Timestamp => (Kind::Signed, 64),
        FieldKind::Float => (Kind::Float, 32),
        FieldKind::Date => (Kind::Date, 0),
        FieldKind::Duration => (Kind::Duration, 0),
        FieldKind::Text => (Kind::Text, 0),
        FieldKind::Frame(FrameLink::Plain) => (Kind::Frame, 32),
        FieldKind::Frame(FrameLink::Request) => (Kind::RequestFrame, 32),
        FieldKind::Frame(FrameLink::Response) => (Kind::ResponseFrame, 32),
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
