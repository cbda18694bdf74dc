//! Rules that need more than one datagram. Each datagram is compared with those before it, in capped tables.

mod beat;
#[cfg(test)]
pub(crate) mod bench;
mod conclusion;
mod condition;
mod discoveries;
mod discovery;
mod early;
mod echoes;
mod gossip;
mod health;
mod judge;
mod mark;
mod meter;
mod mistakes;
mod nat;
mod outcome;
mod repeats;
mod sighting;
mod statistics;
mod timeline;
mod tries;

pub use conclusion::Conclusion;
pub use condition::{Condition, Scope};
pub use discovery::{Discovery, Hop, Reply, Widening};
pub use health::{CAUSES, Health, Incident, Vitals};
pub use loti_proof::TOLERATED_SKEW;
pub use mistakes::{Recurrences, Tally};
pub use outcome::{Cause, Ending, Outcome, Stop};
use sighting::Sighting;
pub use statistics::{LinkStatistics, NodeStatistics, Samples, Statistics};
pub use timeline::MOST_DISORDER;

use timeline::{Oddity, Placed, Timeline};

use crate::base::flow::{Ends, Flow, Hosts};
use crate::base::limits::{self, Hides, Limit};
use crate::base::origin::Origin;
use crate::base::packet::Packet;
use crate::base::protocol::{Notice, Settings};
use crate::base::unread::Unread;
use crate::loti::bundle::Statement;
use crate::loti::dissect::{Checked, Context, Placement};
use crate::loti::evidence::{Accusation, Evidence, Intake};
use crate::loti::parsed::Form;
use crate::loti::verify::{Code, Verdict};
use crate::loti::wire::layout::UNFRAGMENTED;
use crate::loti::wire::{Datagram, Kind, Message};

/// All that is remembered of LOTI's traffic.
#[derive(Clone)]
pub struct Analysis {
    repeats: repeats::Repeats,
    gossip: gossip::Gossip,
    pub(crate) evidence: Evidence,
    discoveries: discoveries::Discoveries,
    several_inputs: bool,
    health: Option<Health>,
    nat: nat::Nat,
    /// Both are there if frames are linked.
    echoes: Option<echoes::Echoes>,
    early: Option<early::EarlyLook>,
    /// By capture.
    timelines: Vec<Timeline>,
    /// The first remark of each kind about the captures, and how many more there were.
    remarks: Vec<(&'static str, String, u64)>,
    /// The frames at which another capture seems to begin.
    joins: Vec<u64>,
    /// Why the order of the frames cannot be trusted.
    disorder: Option<&'static str>,
    has_redacted: bool,
}

/// So many joins are remembered.
const MOST_JOINS: usize = 1024;

impl Analysis {
    /// An analysis that has seen nothing yet.
    pub fn new(
        Settings {
            several_clocks, incidents, links_frames, room, input_names, keys, remedies, ..
        }: &Settings,
    ) -> Self {
        let mut evidence = Evidence::new(*room, input_names, keys);
        evidence.remedies = *remedies;
        Self {
            repeats: Default::default(),
            gossip: Default::default(),
            evidence,
            discoveries: discoveries::Discoveries::new(*several_clocks),
            health: incidents.then(Health::default),
            several_inputs: *several_clocks,
            nat: Default::default(),
            echoes: links_frames.then(Default::default),
            early: links_frames.then(Default::default),
            timelines: Vec::new(),
            remarks: Vec::new(),
            joins: Vec::new(),
            disorder: None,
            has_redacted: false,
        }
    }

    /// Takes the next datagram or proof, and adds what earlier packets tell about it.
    fn see(&mut self, seen: &mut Sighting, context: &mut Context) {
        let Context { placement, query, measure, findings, comparison, trail, .. } = context;
        self.steady(seen, placement);
        let seen = &*seen;
        let timeline = self.timelines.get(seen.origin.capture as usize);
        let may_be_joined = timeline.is_some_and(Timeline::may_be_joined);
        self.gossip.reach(seen.origin);
        if seen.parsed.is_file() {
            // A lone evidence file of a fork is expected to show a fork, so that is no fault.
            let is_expected = !self.several_inputs
                && matches!(seen.parsed.form(), Form::Bundle(Ok(head)) if matches!(head.claim, Some((Statement::Fork(_), _))));
            let intake = Intake { selected: seen.selected && !is_expected, ..seen.intake() };
            self.evidence.take_file(&intake, comparison);
            comparison.findings.retain(|finding| !(is_expected && finding.code == Code::Fork));
            comparison.provisional = comparison.provisional.min(comparison.findings.len());
            return;
        }
        let is_query = matches!(Kind::of(seen.bytes), Some(Kind::Request | Kind::Response));
        if is_query {
            self.discoveries.close_due(seen.origin.time, &self.gossip);
        }
        let is_inner = self.is_inner(seen, placement);
        let repeated = self.repeats.check(seen).or(is_inner.then_some(None));
        placement.is_repeat = repeated.is_some();
        let datagram = seen.datagram.filter(|_| seen.report.verdict != Verdict::Incomplete);
        if !is_inner {
            let fresh = datagram.filter(|_| !placement.is_repeat);
            self.gossip.see(seen, fresh, may_be_joined, measure, findings);
            if let Some((echoes, Datagram { message: Message::Notification(tick), .. })) =
                self.echoes.as_mut().zip(fresh)
            {
                echoes.see(seen, tick, trail.get_or_insert_default());
            }
        }
        if let Some((datagram, delay)) = datagram.zip(measure.inbound_delay)
            && delay.least > TOLERATED_SKEW / 4
        {
            self.evidence.excuses().note_delay(seen.intake().origin, datagram.sender, delay.most);
        }
        let mut accused = Vec::new();
        if let Some(datagram) = datagram {
            accused = match datagram.chain() {
                Some(_) => seen.parsed.all_records().as_slice(|records| {
                    findings.extend(mistakes::wrong_unit(seen, records));
                    self.evidence.take_response(
                        &seen.intake(),
                        datagram.sender,
                        records,
                        comparison,
                    )
                }),
                None => self.evidence.take_gossip(&seen.intake(), datagram, comparison),
            };
        } else if let Some(cut) = seen.report.findings.iter().find(|it| it.code == Code::Incomplete)
            && !matches!(Kind::of(seen.bytes), Some(Kind::Notification | Kind::Request))
        {
            self.evidence.note_unread_at(seen.origin, &cut.message);
        }
        if is_query && !is_inner {
            self.has_redacted |= seen.is_redacted();
            let trail = self.echoes.as_ref().map(|_| &mut **trail.get_or_insert_default());
            *query = self
                .discoveries
                .see(seen, datagram, repeated, &self.gossip, trail)
                .unwrap_or_default();
        }
        if !placement.is_repeat {
            self.repeats.remember(seen, query.discovery);
            if let Some(health) = &mut self.health {
                health.see(seen, datagram, measure, &comparison.clock_offsets);
            }
        }
        // The first copy of a datagram raises the accusations, even if that copy is from behind NAT.
        if let Some(health) = self.health.as_mut().filter(|_| seen.flow.is_some()) {
            for accusation in &accused {
                health.accuse(accusation);
            }
        }
    }

    fn timeline(&mut self, capture: u32) -> &mut Timeline {
        if self.timelines.len() <= capture as usize {
            self.timelines.resize_with(capture as usize + 1, Timeline::default);
        }
        &mut self.timelines[capture as usize]
    }

    /// Makes the sighting's time steady. A notification whose time is in doubt gets none.
    #[inline(always)]
    fn steady(&mut self, seen: &mut Sighting, placement: &mut Placement) {
        let origin = seen.origin;
        let Some(stamp) = origin.time else { return };
        let timeline = self.timeline(origin.capture);
        // A datagram that lacks a fragment may come long after its turn.
        let placed = match seen.report.verdict {
            Verdict::Incomplete => {
                Placed::Doubtful(timeline.steady(stamp).min(timeline.now().unwrap_or(stamp)))
            }
            _ => timeline.place(origin, stamp),
        };
        let mut is_notification = false;
        if let Some(Datagram { sender, message: Message::Notification(tick), .. }) = seen.datagram {
            is_notification = true;
            if tick.chain == 0 {
                timeline.hear(stamp, *sender, tick);
            }
        }
        let is_time_doubtful =
            matches!(placed, Placed::Doubtful(_)) && seen.report.verdict != Verdict::Incomplete;
        let time = match placed {
            Placed::Sure(time) => {
                placement.steady_time = timeline.for_replay(time);
                Some(time)
            }
            Placed::Doubtful(time) | Placed::Early(time) => Some(time).filter(|_| !is_notification),
        };
        if !timeline.oddities.is_empty() {
            self.take_oddities(origin.capture);
        }
        (seen.origin.time, seen.is_time_doubtful) = (time, is_time_doubtful);
    }

    fn steady_notice(&mut self, origin: Origin, notice: &Notice) -> Origin {
        let timeline = self.timeline(origin.capture);
        let time = match (notice, origin.time) {
            (Notice::End, _) => {
                timeline.end();
                timeline.now().filter(|_| origin.time.is_some())
            }
            (_, None) => None,
            (Notice::Time, Some(time)) if origin.frame.is_none() => timeline.count_on(time),
            // Before the first datagram, the time of other traffic says nothing.
            (Notice::Time, Some(_)) if timeline.now().is_none() => None,
            (Notice::Time, Some(time)) => {
                timeline.place(origin, time);
                timeline.now()
            }
            (_, Some(time)) => Some(timeline.steady(time)),
        };
        self.take_oddities(origin.capture);
        Origin { time, ..origin }
    }

    #[cold]
    fn take_oddities(&mut self, capture: u32) {
        for (origin, oddity) in std::mem::take(&mut self.timeline(capture).oddities) {
            let kind = match oddity {
                Oddity::Stray(_) => {
                    self.evidence.excuses().note_stray(origin);
                    "stray"
                }
                Oddity::FalseStart(_) => {
                    self.evidence.excuses().note_stray(origin);
                    self.gossip.forget_time(capture);
                    "stray"
                }
                Oddity::Step(by) => {
                    self.evidence.excuses().note_step(origin, by);
                    if self.gossip.has_several_views() {
                        self.disorder = Some(
                            "one capture's clock steps, so the captures cannot be merged by time",
                        );
                    }
                    "step"
                }
                Oddity::Joined => {
                    self.joins.extend(origin.frame.filter(|_| self.joins.len() < MOST_JOINS));
                    self.disorder = Some("the input holds several captures one after another");
                    self.discoveries.close_all(&self.gossip);
                    self.gossip.start_afresh();
                    if let Some(health) = &mut self.health {
                        health.start_afresh(self.discoveries.ended());
                    }
                    "join"
                }
                Oddity::Jump(times @ [before, after]) => {
                    self.discoveries.note_jump(capture, times);
                    if after > before {
                        self.gossip.note_hole(capture, before);
                    }
                    continue;
                }
            };
            self.remark(kind, origin, oddity.explain().unwrap_or_default());
        }
    }

    fn remark(&mut self, kind: &'static str, origin: Origin, text: String) {
        match self.remarks.iter_mut().find(|(other, ..)| *other == kind) {
            Some((.., more)) => *more += 1,
            None => {
                self.remarks.push((kind, format!("{}: {text}", self.evidence.place_of(origin)), 0))
            }
        }
    }

    /// Whether this is a copy, from behind NAT, of a datagram that is also captured outside.
    #[inline(always)]
    fn is_inner(&mut self, seen: &Sighting, placement: &mut Placement) -> bool {
        match (self.nat.side(seen), seen.flow) {
            (nat::Side::Reveals(inner), Some(&outer)) => {
                self.gossip.forget(inner, seen.origin.capture);
                if let Some(health) = &mut self.health {
                    health.forget(inner, outer.src);
                }
                placement.inner_flow = Some(inner.into());
                if self.remarks.iter().all(|(kind, ..)| *kind != "nat") {
                    let text = format!(
                        "datagrams show both before and after NAT, as from {} and from {}. Only the outer copies count",
                        inner.src, outer.src
                    );
                    self.remark("nat", seen.origin, text);
                }
                false
            }
            (side, _) => matches!(side, nat::Side::Inner),
        }
    }

    fn tell_ended(&mut self, tell: &mut dyn FnMut(Conclusion)) {
        while let Some(discovery) = self.discoveries.next_ended() {
            if let Some(health) = &mut self.health {
                health.discovery(&discovery);
            }
            if discovery.selected {
                let origin = discovery.began();
                let finding = discovery.finding();
                tell(Conclusion::Discovery(discovery));
                if let Some(finding) = finding {
                    tell(Conclusion::Finding { origin, finding, was_told: false });
                }
            }
        }
        while let Some(incident) = self.health.as_mut().and_then(Health::news) {
            tell(Conclusion::Incident(incident.into()));
        }
    }

    /// What the inputs so far show of the network. `None` if incidents were not asked for.
    pub fn scope(&self) -> Option<Scope> {
        let health = self.health.as_ref()?;
        let mut scope = health.scope();
        let hides = |limit: &Limit| limit.hides > Hides::Nothing;
        let full = self.reached().into_iter().filter(hides).chain(health.refused()).next();
        scope
            .doubts
            .splice(0..0, full.map(|it| format!("the table of {} {} was full", it.most, it.what)));
        scope.doubts.extend(self.disorder.or(self.nat.doubt()).map(String::from));
        scope.doubts.extend(
            self.has_redacted
                .then(|| "the content is redacted, so no response can be checked".into()),
        );
        Some(scope)
    }

    /// The frames at which the time goes back because another capture begins.
    pub fn joins(&self) -> &[u64] {
        &self.joins
    }

    /// `None` if incidents were not asked for.
    pub fn health(&self) -> Option<&Health> {
        self.health.as_ref()
    }

    /// Adds to the packet what earlier packets tell about it.
    pub(crate) fn record(
        &mut self,
        origin: Origin,
        selected: bool,
        packet: &Packet,
        Checked { outline, report, context, repeat_key, .. }: &mut Checked,
        tell: &mut dyn FnMut(Conclusion),
    ) {
        let flow = packet.carrier.as_flow();
        let parsed = outline.view(&packet.payload);
        let datagram = parsed.datagram();
        let mut seen = Sighting {
            origin,
            stamp: origin.time,
            is_time_doubtful: false,
            flow,
            ends: flow.map(Ends::from),
            repeat_key: *repeat_key,
            tunnels: packet.tunnels,
            is_large: packet.fragments > 0 || packet.length() > UNFRAGMENTED,
            bytes: &packet.payload,
            parsed,
            datagram: datagram.as_ref(),
            report,
            selected,
        };
        self.see(&mut seen, context);
        if report.verdict == Verdict::Invalid {
            let altered = self.evidence.name_alterations(origin, parsed, report);
            context.trail.get_or_insert_default().alterations = altered;
        }
        self.tell_ended(tell);
    }

    pub(crate) fn notice(
        &mut self,
        origin: Origin,
        notice: &Notice,
        tell: &mut dyn FnMut(Conclusion),
    ) {
        if let Notice::Unread(unread) = notice
            && unread.leaves_doubt()
        {
            self.evidence
                .note_unread_at(origin, std::fmt::from_fn(|f| f.write_str(&unread.explain())));
        }
        let origin = self.steady_notice(origin, notice);
        match notice {
            Notice::Icmp(error, quoted) => {
                self.discoveries.icmp_error(origin, *error, quoted);
                if let Some((health, now)) = self.health.as_mut().zip(origin.time) {
                    health.refusal(error.about, now);
                }
                // The frame's time has not been compared with the frames around it.
                return;
            }
            Notice::Lookup(hosts) => {
                if let Some((health, now)) = self.health.as_mut().zip(origin.time) {
                    health.lookup(*hosts, now);
                }
                return;
            }
            Notice::Unread(Unread::Headless { hosts: Hosts { src, dst }, .. }) => {
                let answers = |request: Flow| request.dst.ip() == *src && request.src.ip() == *dst;
                return self.discoveries.unreadable_reply(origin, answers);
            }
            // A damaged datagram may still hold sound records.
            Notice::Limit(limits::ENDPOINTS) => return self.evidence.note_limit(limits::ENDPOINTS),
            Notice::Unread(_) | Notice::Limit(_) => return,
            Notice::Time | Notice::End => {}
        }
        self.gossip.reach(origin);
        self.discoveries.close_due(origin.time, &self.gossip);
        if let Some(health) = &mut self.health {
            health.time(origin, matches!(notice, Notice::End));
        }
        self.tell_ended(tell);
        if let (Some(early), Some(health), Some(now), Notice::Time) =
            (&mut self.early, &self.health, origin.time, notice)
        {
            for incident in early.look(now, &self.discoveries, &self.gossip, health) {
                tell(Conclusion::LikelyIncident(incident.into()));
            }
        }
    }

    pub(crate) fn finish(&mut self, tell: &mut dyn FnMut(Conclusion)) {
        self.discoveries.close_all(&self.gossip);
        self.tell_ended(tell);
        for (_, remark, more) in &self.remarks {
            let more = (*more > 0).then(|| format!(" ({} more like it)", more));
            tell(Conclusion::Warning(format!("{remark}{}", more.unwrap_or_default())));
        }
        let verdicts = self.evidence.verdicts();
        if let Some(health) = &mut self.health {
            health.keep_only(verdicts.standing.iter().map(|(it, _)| it));
        }
        for Accusation { origin, finding, .. } in
            verdicts.withdrawn.into_iter().filter(|it| it.selected)
        {
            tell(Conclusion::Withdrawn { origin, finding });
        }
        for (Accusation { origin, finding, selected, .. }, was_told) in verdicts.standing {
            if selected {
                tell(Conclusion::Finding { origin, finding, was_told });
            }
        }
    }

    pub(crate) fn reached(&self) -> Vec<Limit> {
        let own = [self.repeats.reached(), self.discoveries.reached];
        own.into_iter()
            .chain(self.gossip.reached())
            .flatten()
            .chain(self.evidence.limits())
            .chain(self.health.iter().flat_map(Health::reached))
            .collect()
    }
}
