//! The little that a front end must keep of a packet, if it gets the bytes again to show them again.

use std::num::NonZeroU32;

use super::inspected::Inspected;
use crate::loti::dissect::QueryPart;

/// What other packets have added to a packet without findings. It is small, since every request and
/// response of a capture has one.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Note {
    discovery: Option<NonZeroU32>,
    request_in: Option<NonZeroU32>,
    response_time: Option<i64>,
    is_repeat: bool,
    announced: Box<[[u32; 2]]>,
}

impl Note {
    /// Whether checking the packet again gives all, even without this note.
    pub fn is_empty(&self) -> bool {
        self.discovery.is_none() && self.announced.is_empty()
    }
}

impl Inspected {
    /// `None` if a check of the packet by itself and a note would not give all of this.
    pub fn note(&self) -> Option<Note> {
        let Some(checked) = self.dissection.loti() else {
            return self.protocol.streaming.is_none().then(Note::default);
        };
        let (context, query) = (&checked.context, checked.context.query);
        // A finding about a chain may rest on the keys that were known at the time.
        let own_findings =
            if checked.report.chains.is_empty() { checked.report.findings.len() } else { 0 };
        let announced = context.comparison.announced.iter();
        (self.findings().count() == own_findings).then(|| Note {
            discovery: query.discovery.and_then(NonZeroU32::new),
            request_in: query.request_in.and_then(|frame| NonZeroU32::new(frame as u32)),
            response_time: query.response_time,
            is_repeat: context.placement.is_repeat,
            announced: announced.map(|&(offset, frame)| [offset as u32, frame as u32]).collect(),
        })
    }

    /// Adds the note of an earlier check of the same packet.
    pub fn add_note(&mut self, note: &Note) {
        if let Some(context) = self.dissection.loti_mut().map(|checked| &mut checked.context) {
            context.query = QueryPart {
                discovery: note.discovery.map(NonZeroU32::get),
                request_in: note.request_in.map(|frame| frame.get().into()),
                response_time: note.response_time,
            };
            context.placement.is_repeat = note.is_repeat;
            let announced = note.announced.iter();
            context.comparison.announced =
                announced.map(|&[offset, frame]| (offset as usize, frame.into())).collect();
        }
    }
}
