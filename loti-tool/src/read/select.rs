//! The selectors, which filter the output after the analysis has seen everything.

use std::net::{IpAddr, SocketAddr};
use std::ops::RangeInclusive;

use foldhash::HashSet;
use loti_core::dissect::Loti;
use loti_core::evidence::{Name, Prefix};
use loti_core::inspect::{Inspected, Origin, Speakers};
use loti_core::traffic::Incident;
use loti_core::verify::Verdict;
use loti_core::wire::{Kind, NodeId, Timestamp};

/// A datagram must match every list that is not empty.
#[derive(Clone, Default)]
pub struct Selectors {
    pub kinds: Vec<Kind>,
    pub nodes: Vec<Who>,
    pub senders: Vec<Who>,
    pub receivers: Vec<Who>,
    /// Known only once the analysis has seen a packet.
    pub discoveries: Vec<u32>,
    pub events: Vec<Prefix>,
    pub verdicts: Vec<Verdict>,
    pub frames: Vec<RangeInclusive<u64>>,
    pub since: Option<Moment>,
    pub until: Option<Moment>,
    /// Whether `nodes` also match what is sent to them.
    pub includes_inbound: bool,
    pub speakers: Speakers,
    /// The nodes that have spoken from an address among `nodes`.
    pub residents: HashSet<NodeId>,
}

/// A node, as the user has named it.
#[derive(Clone)]
pub enum Who {
    Id(Prefix),
    /// With a port, if one was given.
    Address(IpAddr, Option<u16>),
}

impl Who {
    fn is(&self, node: Option<NodeId>, address: Option<SocketAddr>) -> bool {
        match self {
            Self::Id(prefix) => node.is_some_and(|node| prefix.starts(&node.0)),
            Self::Address(host, port) => address
                .is_some_and(|it| it.ip() == *host && port.is_none_or(|port| port == it.port())),
        }
    }

    pub fn is_address(&self) -> bool {
        matches!(self, Self::Address(..))
    }
}

fn moment(origin: Origin) -> i64 {
    origin.time.unwrap_or_default().0
}

#[derive(Clone, Copy)]
pub enum Moment {
    At(Timestamp),
    /// This many nanoseconds after midnight in UTC, on any day.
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
    /// Takes out the selectors that can apply to an event itself.
    pub fn take_those_of_events(&mut self) -> Self {
        Self {
            nodes: std::mem::take(&mut self.nodes),
            events: std::mem::take(&mut self.events),
            residents: std::mem::take(&mut self.residents),
            ..Self::default()
        }
    }

    pub fn any(&self) -> bool {
        self.nodes.len() + self.senders.len() > 0
            || self.picks_by_content()
            || self.picks_by_place()
    }

    pub fn pick_by_type_alone(&self) -> bool {
        let Self { nodes, senders, receivers, discoveries, events, verdicts, .. } = self;
        let others = [
            nodes.len(),
            senders.len(),
            receivers.len(),
            discoveries.len(),
            events.len(),
            verdicts.len(),
        ];
        others == [0; 6] && !self.picks_by_place()
    }

    fn picks_by_content(&self) -> bool {
        let Self { kinds, receivers, discoveries, events, verdicts, .. } = self;
        kinds.len() + receivers.len() + discoveries.len() + events.len() + verdicts.len() > 0
    }

    fn picks_by_place(&self) -> bool {
        !self.frames.is_empty() || self.since.or(self.until).is_some()
    }

    /// Whether any frame of this number and time is selected, whatever it holds.
    pub fn take_all_at(&self, origin: Origin) -> bool {
        self.nodes.len() + self.senders.len() == 0
            && !self.picks_by_content()
            && self.match_frame(origin)
    }

    /// Whether all that an incident of a selected node rests on is selected.
    pub fn take_whole_incidents(&self) -> bool {
        self.senders.is_empty() && !self.picks_by_content() && !self.picks_by_place()
    }

    /// Whether the selectors must know which node speaks from which address.
    pub fn need_speakers(&self) -> bool {
        self.receivers.iter().any(|it| !it.is_address())
            || self.nodes.iter().any(|it| it.is_address() || self.includes_inbound)
    }

    pub fn learn(&mut self, inspected: &Inspected) {
        let moment = moment(inspected.origin);
        self.speakers.note(inspected, moment);
        let source = inspected.packet.flow().map(|flow| flow.src);
        if let Some(source) = source.filter(|_| self.nodes.iter().any(|it| it.is(None, source))) {
            self.residents.extend(self.speakers.at(source, moment));
        }
    }

    fn is_among_nodes(&self, node: NodeId) -> bool {
        self.residents.contains(&node) || self.nodes.iter().any(|it| it.is(Some(node), None))
    }

    pub fn match_event(&self, (creator, hash): Name) -> bool {
        (self.nodes.is_empty() || self.is_among_nodes(creator))
            && any_or_none(&self.events, |prefix| prefix.starts(&hash.0))
    }

    pub fn match_discovery(&self, number: Option<u32>) -> bool {
        any_or_none(&self.discoveries, |wanted| Some(*wanted) == number)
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
        let is_its = |it: &Who| it.is(incident.node, incident.address);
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

    /// Applies every selector except the number of the query.
    pub fn matches(&self, inspected: &Inspected) -> bool {
        let loti = || inspected.loti();
        let (src, dst) = inspected.packet.flow().map(|flow| (flow.src, flow.dst)).unzip();
        let receiver = || self.speakers.at(dst?, moment(inspected.origin));
        self.match_frame(inspected.origin)
            && any_or_none(&self.verdicts, |verdict| *verdict == inspected.verdict())
            && any_or_none(&self.kinds, |kind| {
                loti().and_then(|loti| Kind::of(loti.parsed.bytes)) == Some(*kind)
            })
            && any_or_none(&self.events, |event| loti().is_some_and(|loti| concerns(&loti, event)))
            && any_or_none(&self.senders, |who| {
                who.is(loti().and_then(|it| it.parsed.heading().sender), src)
            })
            && any_or_none(&self.receivers, |who| who.is(receiver(), dst))
            && (self.nodes.is_empty()
                || self.nodes.iter().any(|who| who.is(None, src) || who.is(None, dst))
                || loti()
                    .is_some_and(|loti| loti.parsed.mentions(|node| self.is_among_nodes(node)))
                || (self.includes_inbound && receiver().is_some_and(|it| self.is_among_nodes(it))))
    }
}

fn concerns(loti: &Loti, event: &Prefix) -> bool {
    let mut records = loti.parsed.all_records().iter();
    loti.parsed.heading().event.is_some_and(|name| event.starts(name.hash.0))
        || records.any(|(_, it)| it.tick().is_none() && event.starts(it.hash.0))
}
