//! Where the fields of a datagram stand.

use std::ops::Range;

use crate::base::fields::{Field, FieldKind, Value};
use crate::base::reader::{Observer, Place, Reader};
use crate::loti::wire::parse;

pub(super) struct Extent {
    pub span: Range<usize>,
    /// Whether the field is a length or a count.
    pub is_prefix: bool,
}

struct Extents(Vec<Extent>);

impl Observer for Extents {
    fn field(&mut self, field: &'static Field, _: &Place, span: Range<usize>, _: Value) {
        self.0.push(Extent { span, is_prefix: field.kind == FieldKind::Prefix });
    }
}

/// In order, as far as the payload parses.
pub(super) fn extents(payload: &[u8]) -> Vec<Extent> {
    let mut reader = Reader::new(payload, Extents(Vec::new()));
    let _ = parse::datagram(&mut reader);
    reader.observer.0
}
