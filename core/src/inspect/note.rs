//! The little that a front end must keep of a packet, if it gets the bytes again to show them again.

use super::inspected::Inspected;
use crate::loti::dissect::QueryPart;

/// What other packets have added to a packet without findings.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Note {
    query: QueryPart,
    is_repeat: bool,
    announced: Box<[(usize, u64)]>,
}

impl Note {
    /// Whether checking the packet again gives all, even without this note.
    pub fn is_empty(&self) -> bool {
        self.query.discovery.is_none() && self.announced.is_empty()
    }
}

impl Inspected {
    /// `None` if a check of the packet by itself and a note would not give all of this.
    pub fn note(&self) -> Option<Note> {
        let Some(checked) = self.dissection.loti() else {
            return self.protocol.streaming.is_none().then(Note::default);
        };
        let context = &checked.context;
        // A finding about a chain may rest on the keys that were known at the time.
        let own_findings =
            if checked.report.chains.is_empty() { checked.report.findings.len() } else { 0 };
        (self.findings().count() == own_findings).then(|| Note {
            query: context.query,
            is_repeat: context.placement.is_repeat,
            announced: context.comparison.announced[..].into(),
        })
    }

    /// Adds the note of an earlier check of the same packet.
    pub fn add_note(&mut self, note: &Note) {
        if let Some(context) = self.dissection.loti_mut().map(|checked| &mut checked.context) {
            (context.query, context.placement.is_repeat) = (note.query, note.is_repeat);
            context.comparison.announced = note.announced.to_vec();
        }
    }
}
