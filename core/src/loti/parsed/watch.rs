//! What is kept while the parser runs: the place of each record, and the values that are odd.

use std::fmt::Display;
use std::ops::Range;

use loti_proof::reader::Size;

use loti_proof::record::Elements;

use crate::base::fields::{Field, Value};
use crate::base::finding::{Code, Finding};
use crate::base::reader::{Observer, Place};
use crate::loti::fields as f;
use crate::loti::recognise::is_odd_hash_length;
use crate::loti::wire::layout::PREFIX;
use crate::loti::wire::{Body, Label, NodeId, Record, Salt, Tick, WireHash};

/// Where a run of bytes stands in its packet.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    start: usize,
    end: usize,
}

impl From<Range<usize>> for Span {
    fn from(Range { start, end }: Range<usize>) -> Self {
        Self { start, end }
    }
}

impl Span {
    /// `part` must be a slice of `packet`.
    #[inline]
    pub fn of(part: &[u8], packet: &[u8]) -> Self {
        let start = part.as_ptr().addr() - packet.as_ptr().addr();
        Self { start, end: start + part.len() }
    }

    #[inline]
    pub fn slice(self, packet: &[u8]) -> &[u8] {
        packet.get(self.start..self.end).unwrap_or_default()
    }
}

/// Where the elements of a list stand, and how many there are.
#[derive(Clone, Copy, Debug)]
pub(super) struct ListSpan {
    elements: Span,
    pub count: usize,
}

impl ListSpan {
    /// `span` starts with the list's count.
    #[inline]
    pub fn new(span: Range<usize>, count: usize) -> Self {
        Self { elements: (span.start + PREFIX..span.end).into(), count }
    }

    #[inline]
    pub fn view<'a, List: From<Elements<'a>>>(self, packet: &'a [u8]) -> List {
        let Self { elements, count } = self;
        Elements { offset: elements.start, count, bytes: elements.slice(packet) }.into()
    }
}

/// A [`Record`] with spans in place of its slices.
#[derive(Clone, Copy, Debug)]
pub(super) struct RecordOutline {
    pub label: Label,
    offset: usize,
    creator: NodeId,
    hash: Span,
    /// A clock event's chain and timestamp, or else the span of an event's content.
    body: Result<Tick, Span>,
    salt: Salt,
    references: ListSpan,
    signature: Span,
}

impl RecordOutline {
    #[inline]
    pub fn new(label: Label, record: &Record) -> Self {
        Self {
            label,
            offset: record.offset,
            creator: record.creator,
            hash: record.hash_span().into(),
            body: record.tick().ok_or_else(|| record.content_span().into()),
            salt: record.salt,
            references: ListSpan::new(record.references.span(), record.references.len()),
            signature: record.signature_span().into(),
        }
    }

    #[inline]
    pub fn view<'a>(&self, packet: &'a [u8]) -> Record<'a> {
        Record {
            offset: self.offset,
            creator: self.creator,
            hash: WireHash(self.hash.slice(packet)),
            body: self.body.map_or_else(|span| Body::Content(span.slice(packet)), Body::Tick),
            salt: self.salt,
            references: self.references.view(packet),
            signature: self.signature.slice(packet),
        }
    }
}

#[derive(Default)]
pub(super) struct Watch {
    /// In the order of the bytes.
    pub records: Vec<RecordOutline>,
    pub oddities: Vec<Finding>,
}

impl Observer for Watch {
    #[inline(always)]
    fn field(&mut self, field: &'static Field, place: &Place, span: Range<usize>, value: Value) {
        let Value::Unsigned(found) = value else { return };
        let narrowed = field.is(&f::CHAIN) || field.is(&f::CLOCK_CHAIN) || field.is(&f::HOP_LIMIT);
        if is_odd_hash_length(field, &value) {
            self.note(Code::HashLength, *place, span, "32 bytes", &Size(found));
        } else if narrowed && found > u32::MAX.into() {
            // Such a number may really be the start of an event's content, so it is not quoted.
            self.note(Code::OutOfRange, *place, span, "less than 2^32", &"more");
        }
    }

    #[inline]
    fn record(&mut self, record: &Record, place: &Place) {
        /// A response that has come over two hops has no more records than this.
        const USUAL_RECORDS: usize = 7;
        if self.records.is_empty() {
            self.records.reserve_exact(USUAL_RECORDS);
        }
        self.records.extend(place.record.map(|label| RecordOutline::new(label, record)));
    }
}

impl Watch {
    #[cold]
    fn note(
        &mut self,
        code: Code,
        place: Place,
        span: Range<usize>,
        expected: &str,
        found: &dyn Display,
    ) {
        let what = format_args!("expected {expected}, found {found}");
        self.oddities.push(Finding::at(code, place, span, what));
    }
}
