//! The selectors, which filter the output after the analysis has seen everything.

use std::ops::RangeInclusive;

use loti_core::dissect::Loti;
use loti_core::evidence::{Name, Prefix};
use loti_core::inspect::{Inspected, Origin};
use loti_core::traffic::Incident;
use loti_core::verify::Verdict;
use loti_core::wire::{Kind, NodeId, Timestamp};

/// A datagram must match every list that is not empty.
#[derive(Clone, Default)]
pub struct Selectors {
    pub kinds: Vec<Kind>,
    pub nodes: Vec<Prefix>,
    pub senders: Vec<Prefix>,
    pub events: Vec<Prefix>,
    pub verdicts: Vec<Verdict>,
    pub frames: Vec<RangeInclusive<u64>>,
    pub since: Option<Moment>,
    pub until: Option<Moment>,
}

#[derive(Clone, Copy)]
pub enum Moment {
    At(Timestamp),
    /// So many nanoseconds after midnight in UTC, on any day.
    OfDay(i64),
}

impl Moment {
    fn near(self, time: Timestamp) -> Timestamp {
        match self {
            Self::At(moment) => moment,
            Self::OfDay(part) => time.plus(part - time.0.rem_euclid(24 * 3600 * Timestamp::SECOND)),
        }
    }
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

    pub fn any(&self) -> bool {
        let Self { kinds, nodes, senders, events, verdicts, frames, since, until } = self;
        kinds.len() + nodes.len() + senders.len() + events.len() + verdicts.len() + frames.len() > 0
            || since.or(*until).is_some()
    }

    pub fn match_event(&self, (creator, hash): Name) -> bool {
        any_or_none(&self.nodes, |node| node.starts(&creator.0))
            && any_or_none(&self.events, |prefix| prefix.starts(&hash.0))
    }

    pub fn match_frame(&self, origin: Origin) -> bool {
        any_or_none(&self.frames, |range| origin.frame.is_some_and(|frame| range.contains(&frame)))
            && self
                .since
                .is_none_or(|since| origin.time.is_some_and(|time| time >= since.near(time)))
            && self
                .until
                .is_none_or(|until| origin.time.is_some_and(|time| time <= until.near(time)))
    }

    /// The incident as it stood at `--until`, if it is of a selected node and time.
    pub fn pick_incident(&self, incident: &Incident) -> Option<Incident> {
        let is_its = |it: &Prefix| incident.node.is_some_and(|node| it.starts(&node.0));
        let is_before_end =
            |time: &Timestamp| self.until.is_none_or(|until| *time <= until.near(*time));
        let until = incident.until.filter(is_before_end);
        let is_over = self.since.zip(until).is_some_and(|(since, until)| until < since.near(until));
        let is_picked = any_or_none(&self.nodes, is_its) && any_or_none(&self.senders, is_its);
        let mut picked =
            (is_picked && is_before_end(&incident.since) && !is_over).then(|| incident.clone())?;
        picked.until = until;
        Some(picked)
    }

    pub fn matches(&self, inspected: &Inspected) -> bool {
        let loti = || inspected.loti();
        self.match_frame(inspected.origin)
            && any_or_none(&self.verdicts, |verdict| *verdict == inspected.verdict())
            && any_or_none(&self.kinds, |kind| {
                loti().and_then(|loti| Kind::of(loti.parsed.bytes)) == Some(*kind)
            })
            && any_or_none(&self.events, |event| loti().is_some_and(|loti| concerns(&loti, event)))
            && any_or_none(&self.senders, |pattern| {
                loti()
                    .and_then(|it| it.parsed.heading().sender)
                    .is_some_and(|it| pattern.starts(&it.0))
            })
            && any_or_none(&self.nodes, |pattern| {
                loti().is_some_and(|loti| {
                    loti.parsed.mentions(|node: NodeId| pattern.starts(&node.0))
                })
            })
    }
}

fn concerns(loti: &Loti, event: &Prefix) -> bool {
    let mut records = loti.parsed.all_records().iter();
    loti.parsed.heading().event.is_some_and(|name| event.starts(name.hash.0))
        || records.any(|(_, it)| it.tick().is_none() && event.starts(it.hash.0))
}
