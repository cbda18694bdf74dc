//! The selectors, which filter the output after the analysis has seen everything.

use std::ops::RangeInclusive;

use loti_core::internal::hex::Prefix;
use loti_core::internal::loti::dissect::{Heading, Loti, Parsed};
use loti_core::internal::origin::Origin;
use loti_core::internal::protocol::Inspected;
use loti_core::verify::Verdict;
use loti_core::wire::{Kind, Message, NodeId, Record};

/// A datagram must match every list that is not empty.
#[derive(Clone, Default)]
pub struct Selectors {
    pub kinds: Vec<Kind>,
    pub nodes: Vec<Prefix>,
    pub events: Vec<Prefix>,
    pub verdicts: Vec<Verdict>,
    pub frames: Vec<RangeInclusive<u64>>,
}

fn any_or_none<T>(wanted: &[T], test: impl FnMut(&T) -> bool) -> bool {
    wanted.is_empty() || wanted.iter().any(test)
}

impl Selectors {
    /// Takes out those that can speak of an event itself.
    pub fn take_those_of_events(&mut self) -> Self {
        Self {
            nodes: std::mem::take(&mut self.nodes),
            events: std::mem::take(&mut self.events),
            ..Self::default()
        }
    }

    pub fn match_event(&self, event: &Record) -> bool {
        any_or_none(&self.nodes, |node| node.starts(&event.creator.0))
            && any_or_none(&self.events, |hash| hash.starts(event.hash.0))
    }

    pub fn match_frame(&self, origin: Origin) -> bool {
        any_or_none(&self.frames, |range| origin.frame.is_some_and(|frame| range.contains(&frame)))
    }

    pub fn matches(&self, inspected: &Inspected) -> bool {
        let loti = || Loti::of(inspected);
        self.match_frame(inspected.origin)
            && any_or_none(&self.verdicts, |verdict| *verdict == inspected.verdict())
            && any_or_none(&self.kinds, |kind| {
                loti().and_then(|loti| Kind::of(loti.bytes)) == Some(*kind)
            })
            && any_or_none(&self.events, |event| loti().is_some_and(|loti| concerns(&loti, event)))
            && any_or_none(&self.nodes, |pattern| {
                loti().is_some_and(|loti| loti.mentions(|node: NodeId| pattern.starts(&node.0)))
            })
    }
}

fn concerns(loti: &Loti, event: &Prefix) -> bool {
    match loti.parsed {
        Parsed::Datagram(Ok(datagram)) if let Message::Request(request) = datagram.message => {
            event.starts(request.event.hash.0)
        }
        Parsed::Datagram(Err(_)) => {
            Heading::of(loti.bytes).event.is_some_and(|name| event.starts(name.hash.0))
        }
        parsed => parsed
            .records()
            .iter()
            .flatten()
            .any(|(_, it)| it.tick().is_none() && event.starts(it.hash.0)),
    }
}
