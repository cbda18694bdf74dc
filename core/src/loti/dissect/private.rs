//! Which bytes must be hidden, for published content to stay private.

use std::ops::Range;

use loti_proof::doubt::references_only_own;

use super::view::Parsed;
use crate::base::fields::{Field, Value};
use crate::base::reader::{Observer, Place, Reader};
use crate::loti::fields as f;
use crate::loti::snapshot;
use crate::loti::wire::layout::{NUMBER, PREFIX};
use crate::loti::wire::{Kind, Record};

/// The content; the salt, with which a short content could be guessed from the hash; and the
/// references, if the content's end may have been moved into them.
pub(crate) fn private_to(event: &Record) -> Vec<Range<usize>> {
    let content = event.content_span();
    let mut spans = vec![content.end..content.end + NUMBER, content];
    let mut at = event.references.span().start + PREFIX;
    for name in event.references.iter().filter(|_| !references_only_own(event)) {
        let hash = at + name.creator.0.len() + PREFIX;
        spans.extend([at..hash - PREFIX, hash..hash + name.hash.0.len()]);
        at = hash + name.hash.0.len();
    }
    spans
}

struct Contents(Vec<Range<usize>>);

impl Observer for Contents {
    fn field(&mut self, field: &'static Field, _: &Place, span: Range<usize>, _: Value) {
        self.0.extend((field.is(&f::EVENT_DATA) || field.is(&f::EVENT_SALT)).then_some(span));
    }
}

/// Also all that could not be parsed, since nothing tells what it is.
pub(crate) fn private_spans(parsed: Parsed, bytes: &[u8]) -> Vec<Range<usize>> {
    if parsed.datagram().is_some_and(|it| it.kind() != Kind::Response && it.trailing.is_empty()) {
        return Vec::new();
    }
    let mut reader = Reader::new(bytes, Contents(Vec::new()));
    parsed.read_again(&mut reader);
    let rest = match (parsed, parsed.bundle()) {
        (_, Some(bundle)) => bundle.trailing.len(),
        (Parsed::Bundle(_), None) => bytes.len() - snapshot::MAGIC.len(),
        _ => reader.rest().len(),
    };
    let mut spans = reader.observer.0;
    spans.push(bytes.len() - rest..bytes.len());
    let records = parsed.records();
    let events = records.iter().flatten().filter(|(_, record)| record.tick().is_none());
    spans.extend(events.flat_map(|(_, event)| private_to(event)));
    spans
}
