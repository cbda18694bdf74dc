//! The little that a front end must keep of a packet, if it gets the bytes again to show them again.

use std::num::NonZeroU32;

use super::inspected::Inspected;
use crate::loti::dissect::{QueryPart, Trail};

/// A frame's number in half the room. Wireshark has no larger ones.
type Frame = Option<NonZeroU32>;

fn short(frame: Option<u64>) -> Frame {
    NonZeroU32::new(frame?.try_into().ok()?)
}

fn long(frame: Frame) -> Option<u64> {
    frame.map(|it| it.get().into())
}

/// What other packets have added to a packet that has no findings.
pub enum Note {
    /// For a request or a response.
    Query(QueryNote),
    /// For any other packet.
    Tick(TickNote),
}

/// What other packets have added to a request or a response.
#[derive(Clone)]
pub struct QueryNote {
    discovery: Option<NonZeroU32>,
    /// The request, the query's beginning, the first copy, and the previous hop.
    frames: [Frame; 4],
    response_time: Option<i64>,
    is_repeat: bool,
    announced: Box<[[u32; 2]]>,
}

/// What other packets have added to a notification. Most frames are notifications, so this note is kept to 12 bytes.
#[derive(Clone, Copy, Default)]
pub struct TickNote {
    /// The nanoseconds plus one, so that zero can mean no interval.
    interval: [u8; 8],
    echoes: Frame,
}

impl Inspected {
    /// `None` if checking the packet again and adding a note would not give the same result.
    pub fn note(&self) -> Option<Note> {
        let Some(checked) = self.dissection.loti() else {
            return self.protocol.streaming.is_none().then_some(Note::Tick(TickNote::default()));
        };
        let (context, query, no_trail) =
            (&checked.context, checked.context.query, Trail::default());
        let trail = context.trail.as_deref().unwrap_or(&no_trail);
        // A finding about a chain may rest on the keys that were known at the time.
        let own_findings =
            if checked.report.chains.is_empty() { checked.report.findings.len() } else { 0 };
        if self.findings().count() != own_findings {
            return None;
        } else if query.discovery.is_none() && context.comparison.announced.is_empty() {
            let interval = trail.tick_interval.map_or(0, |it| it.saturating_add(1)).to_ne_bytes();
            return Some(Note::Tick(TickNote { interval, echoes: short(trail.echoes) }));
        }
        let announced = context.comparison.announced.iter();
        Some(Note::Query(QueryNote {
            discovery: query.discovery.and_then(NonZeroU32::new),
            frames: [query.request_in, trail.began_in, trail.resend_of, trail.previous_hop_in]
                .map(short),
            response_time: query.response_time,
            is_repeat: context.placement.is_repeat,
            announced: announced.map(|&(offset, frame)| [offset as u32, frame as u32]).collect(),
        }))
    }

    /// Adds the note of an earlier check of the same packet.
    pub fn add_note(&mut self, note: &Note) {
        let Some(context) = self.dissection.loti_mut().map(|checked| &mut checked.context) else {
            return;
        };
        let trail = context.trail.get_or_insert_default();
        match note {
            Note::Tick(TickNote { interval, echoes }) => {
                trail.tick_interval =
                    Some(i64::from_ne_bytes(*interval)).filter(|it| *it != 0).map(|it| it - 1);
                trail.echoes = long(*echoes);
            }
            Note::Query(note) => {
                let request_in;
                [request_in, trail.began_in, trail.resend_of, trail.previous_hop_in] =
                    note.frames.map(long);
                let discovery = note.discovery.map(NonZeroU32::get);
                context.query =
                    QueryPart { discovery, request_in, response_time: note.response_time };
                context.placement.is_repeat = note.is_repeat;
                let announced = note.announced.iter();
                context.comparison.announced =
                    announced.map(|&[offset, frame]| (offset as usize, frame.into())).collect();
            }
        }
    }
}
