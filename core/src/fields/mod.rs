//! Fields and the tree that shows them: all that a front end needs to know of any protocol.

pub mod loti;
mod tree;

pub use tree::{Item, Role, Tree, Value};

use crate::finding::Code;

/// One protocol's table. It registers Wireshark's fields, drives `decode -V` and writes the manual.
#[derive(Debug)]
pub struct Protocol {
    /// The name in display filters and in JSON.
    pub name: &'static str,
    pub short_title: &'static str,
    pub title: &'static str,
    pub fields: &'static [&'static Field],
    pub findings: &'static [Code],
}

impl Protocol {
    /// The display filter of a finding's expert info.
    pub fn expert_name(&self, code: Code) -> String {
        format!("{}.expert.{}", self.name, code.name().replace('-', "_"))
    }
}

/// Every protocol. A [`Field`]'s index counts within its own.
pub const PROTOCOLS: [&Protocol; 3] =
    [&loti::PROTOCOL, &crate::openmv::PROTOCOL, &crate::opennngp::PROTOCOL];

#[derive(Debug)]
pub struct Field {
    pub index: u16,
    /// The name in display filters.
    pub name: &'static str,
    pub label: &'static str,
    pub kind: FieldKind,
    pub help: &'static str,
}

impl Field {
    /// Whether this is `other`, a field of the same protocol.
    #[inline(always)]
    pub fn is(&self, other: &Field) -> bool {
        self.index == other.index
    }
}

/// A field's type, and how its value is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    /// A heading over other fields.
    Group,
    Bytes,
    NodeId,
    Hash,
    /// Bytes that may be text.
    Content,
    /// A blob's length or an array's count, which a reader rarely needs to see.
    Prefix,
    Unsigned {
        bits: u8,
    },
    Hex {
        bits: u8,
    },
    Named {
        bits: u8,
        names: &'static [(u32, &'static str)],
    },
    /// One bit of a byte or a word.
    Flag {
        bits: u8,
        mask: u32,
    },
    Signed,
    Float,
    Timestamp,
    /// A timestamp that display filters can compare with a date.
    Date,
    Duration,
    Text,
    Frame(FrameLink),
}

/// Which arrow Wireshark draws to the frame that a field names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameLink {
    Plain,
    Request,
    Response,
}

/// Declares a protocol's fields as constants, and `FIELDS` as the list of them.
macro_rules! fields {
    ($($constant:ident $name:literal $label:literal $kind:expr, $help:literal;)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Index { $($constant),* }
        $(pub const $constant: $crate::fields::Field = $crate::fields::Field {
            index: Index::$constant as u16,
            name: $name,
            label: $label,
            kind: $kind,
            help: $help,
        };)*
        const FIELDS: &[&$crate::fields::Field] = &[$(&$constant),*];
    };
}
pub(crate) use fields;
