//! Which bytes must be hidden, for published content to stay private.

use std::ops::Range;

use loti_proof::doubt::references_only_own;

use crate::base::fields::{Field, Value};
use crate::base::reader::{Observer, Place, Reader};
use crate::loti::fields as f;
use crate::loti::parsed::{Form, Parsed};
use crate::loti::snapshot;
use crate::loti::wire::Record;
use crate::loti::wire::layout::{NUMBER, PREFIX};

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

struct Contents<'a>(&'a mut Vec<Range<usize>>);

impl Observer for Contents<'_> {
    fn field(&mut self, field: &'static Field, _: &Place, span: Range<usize>, _: Value) {
        self.0.extend((field.is(&f::EVENT_DATA) || field.is(&f::EVENT_SALT)).then_some(span));
    }
}

/// Also all that could not be parsed, since nothing tells what it is.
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
    let events = parsed.all_records().iter().filter(|(_, record)| record.tick().is_none());
    spans.extend(events.flat_map(|(_, event)| private_to(&event)));
    spans
}
