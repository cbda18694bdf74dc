//! Which bytes must be hidden, for published content to stay private.

use std::ops::Range;

use loti_proof::doubt::references_only_own;
use loti_proof::reader::Size;

use crate::base::fields::{Field, FieldKind, Value};
use crate::base::reader::{Observer, Place, Reader};
use crate::loti::fields as f;
use crate::loti::parsed::{Form, Parsed};
use crate::loti::snapshot;
use crate::loti::wire::layout::{HASH, ID, NUMBER, PREFIX};
use crate::loti::wire::{Kind, Record};

/// After the type, the sender, the originator and the event's name.
const REQUEST_RANGE_START: usize = 1 + 3 * ID + PREFIX + HASH;

/// The private parts of a record. The salt is private because it lets a short content be guessed from
/// the hash. The references are private if the content's end may have been moved into them.
pub(crate) fn private_to(event: &Record) -> Vec<Range<usize>> {
    let content = event.content_span();
    let mut spans = vec![content.end..content.end + NUMBER, content];
    spans.extend((event.hash.0.len() != HASH).then(|| event.hash_span()));
    let mut at = event.references.span().start + PREFIX;
    for name in event.references.iter().filter(|_| !references_only_own(event)) {
        let hash = at + name.creator.0.len() + PREFIX;
        spans.extend([at..hash - PREFIX, hash..hash + name.hash.0.len()]);
        at = hash + name.hash.0.len();
    }
    spans
}

struct Contents<'a>(&'a mut Vec<Range<usize>>);

impl Observer for Contents<'_> {
    fn field(&mut self, field: &'static Field, place: &Place, span: Range<usize>, value: Value) {
        // After a wrong length, the parser takes some of the content for a hash, a length or a count.
        let is_misread = place.record.is_some_and(|label| label.0 == "event")
            && match (field.kind, value) {
                (FieldKind::Prefix, Value::Unsigned(number)) => number >= Size::TOO_LARGE,
                (kind, _) => kind == FieldKind::Hash && span.len() != HASH,
            };
        let is_private = field.is(&f::EVENT_DATA) || field.is(&f::EVENT_SALT) || is_misread;
        self.0.extend(is_private.then_some(span));
    }
}

/// Includes all that could not be parsed, since those bytes might be content.
pub(crate) fn private_spans(parsed: &Parsed) -> Vec<Range<usize>> {
    let end = parsed.bytes.len();
    let mut spans = Vec::new();
    let unparsed = match (parsed.trailing(), parsed.form()) {
        (Some(trailing), _) => end - trailing.len(),
        (None, Form::Bundle(_)) => snapshot::MAGIC.len(),
        (None, _) => {
            let mut reader = Reader::new(parsed.bytes, Contents(&mut spans));
            parsed.replay(&mut reader);
            reader.offset()
        }
    };
    spans.extend((unparsed < end).then_some(unparsed..end));
    // A response whose type is damaged reads as a request, with its content where the range should be.
    if Kind::of(parsed.bytes) == Some(Kind::Request) && unparsed < end && !parsed.is_file() {
        spans.push(end.min(REQUEST_RANGE_START)..end);
    }
    let events = parsed.all_records().iter().filter(|(_, record)| record.tick().is_none());
    spans.extend(events.flat_map(|(_, event)| private_to(&event)));
    // No node runs such a chain, so this clock event is an event's content and salt in disguise.
    let poses = |it: &Record| it.tick().is_some_and(|tick| u32::try_from(tick.chain).is_err());
    let posing = parsed.all_records().iter().map(|(_, record)| record).filter(poses);
    spans.extend(posing.map(|it| it.hash_span().end..it.references.span().start));
    spans
}
