//! The labels under which the parser shows what it reads. No rule depends on them.

#![allow(missing_docs)]

use crate::{Digest, NodeId, Timestamp};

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
    /// Whether this field and `other` are the same. Both must belong to one protocol.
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

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    None,
    /// The packet's bytes in the item's span.
    Bytes,
    /// A hash that is worked out, and stands nowhere in the packet.
    Digest(Box<Digest>),
    Unsigned(u64),
    Signed(i64),
    Float(f32),
    Text(String),
}

macro_rules! into_value {
    ($($type:ty: |$value:pat_param| $result:expr;)*) => {
        $(impl From<$type> for Value {
            #[inline(always)]
            fn from($value: $type) -> Self {
                $result
            }
        })*
    };
}

into_value! {
    u8: |number| Self::Unsigned(number.into());
    u16: |number| Self::Unsigned(number.into());
    u32: |number| Self::Unsigned(number.into());
    u64: |number| Self::Unsigned(number);
    i8: |number| Self::Signed(number.into());
    i64: |number| Self::Signed(number);
    f32: |number| Self::Float(number);
    Timestamp: |time| Self::Signed(time.0);
    String: |text| Self::Text(text);
    NodeId: |_| Self::Bytes;
    &[u8]: |_| Self::Bytes;
}

/// Declares fields as constants, and `FIELDS` as the list of `$before` and these.
#[macro_export]
macro_rules! fields {
    ($before:expr; $($constant:ident $name:literal $label:literal $kind:expr, $help:literal;)*) => {
        use $crate::field::Field;
        const BEFORE: &[&Field] = $before;
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Index { $($constant),* }
        $(#[doc = $help] pub const $constant: Field = {
            let index = BEFORE.len() as u16 + Index::$constant as u16;
            Field { index, name: $name, label: $label, kind: $kind, help: $help }
        };)*
        /// Every field, each at its index.
        pub const FIELDS: &[&Field] = &{
            const OWN: &[&Field] = &[$(&$constant),*];
            let mut all = [OWN[0]; BEFORE.len() + OWN.len()];
            let (before, own) = all.split_at_mut(BEFORE.len());
            before.copy_from_slice(BEFORE);
            own.copy_from_slice(OWN);
            all
        };
    };
}
