//! The first reading: which frames to keep, what to say of them, and what they show.

use anyhow::Result;
use bytes::Bytes;
use foldhash::HashMap;
use loti_core::evidence::Room;
use loti_core::inspect::{Aside, FrameId, Inspected, Origin, Packet, Unread};
use loti_core::share::{Diagnosis, Excerpt, FrameSet, Originals};
use loti_core::traffic::Discovery;
use loti_core::verify::Finding;

use super::comments::Comments;
use crate::exit::Status;
use crate::output::Out;
use crate::read::{Consumer, Pipeline, Selectors};
use crate::spool::{Spool, Stretch};

pub struct Plan {
    pub status: Status,
    pub frames: u64,
    /// `None` stands for all frames.
    pub kept: Option<FrameSet>,
    /// For a frame with a fragment, the frame that stands for its IP packet.
    pub wholes: HashMap<FrameId, FrameId>,
    pub comments: Comments,
    pub diagnosis: Diagnosis,
    pub partial_queries: u64,
    /// This and the following fields are only for an anonymous copy.
    pub originals: Option<Originals>,
    /// The frames that stand for a datagram whose first fragment is missing.
    pub headless: FrameSet,
    /// The datagrams that came in fragments. Their payloads are in the spool.
    fragmented: HashMap<FrameId, (Packet, Vec<Stretch>)>,
    spool: Spool,
}

impl Plan {
    /// The datagram that is shown at this frame, if it came in fragments.
    pub fn fragmented(&self, frame: FrameId) -> Result<Option<Packet>> {
        let Some((packet, parts)) = self.fragmented.get(&frame) else { return Ok(None) };
        let parts: Result<Vec<_>, _> = parts.iter().map(|part| self.spool.get(*part)).collect();
        Ok(Some(Packet { payload: parts?.concat().into(), ..packet.clone() }))
    }
}

struct Survey<'a> {
    selectors: &'a Selectors,
    excerpt: Option<Excerpt>,
    plan: Plan,
    /// The number and the first packet of each query that failed.
    failed: Vec<(u32, Origin)>,
    /// The first failure to keep a comment.
    result: Result<()>,
}

pub fn survey(pipeline: &mut Pipeline, picks_frames: bool, anonymises: bool) -> Result<Plan> {
    pipeline.find_incidents();
    pipeline.settings.lists_fragments = picks_frames;
    // Only this room tells in which frame a clock event was announced.
    pipeline.settings.room = Room { is_for_viewing: picks_frames, ..Room::FILES };
    let mut originals = anonymises.then(Originals::default);
    if let Some(originals) = &mut originals {
        pipeline.settings.keys.iter().for_each(|key| originals.add_key(*key));
    }
    let (frames, kept, wholes, diagnosis, partial_queries, headless, fragmented) =
        Default::default();
    let (status, spool) = (Status::Done, Spool::new()?);
    let comments = Comments::new(spool.clone());
    let plan = Plan {
        status,
        frames,
        kept,
        wholes,
        comments,
        diagnosis,
        partial_queries,
        originals,
        headless,
        fragmented,
        spool,
    };
    let (selectors, excerpt) = (&pipeline.selectors, picks_frames.then(Excerpt::default));
    let mut survey = Survey { selectors, excerpt, plan, failed: Vec::new(), result: Ok(()) };
    let reading = pipeline.run(&mut survey, &mut Out::new())?;
    let Survey { excerpt, mut plan, failed, result, .. } = survey;
    result?;
    let health = reading.health()?;
    for incident in health.incidents() {
        let is_selected =
            selectors.take_whole_incidents() && selectors.pick_incident(incident).is_some();
        plan.diagnosis.incident(incident, is_selected);
        plan.comments.add(incident.began, &incident.finding(&pipeline.names))?;
    }
    for (number, origin) in failed {
        if let Some(incident) =
            health.incident_behind(number).filter(|it| it.began.frame_id() != origin.frame_id())
        {
            plan.comments.add(origin, &incident.finding(&pipeline.names))?;
        }
    }
    if let Some((kept, wholes)) = excerpt.map(Excerpt::finish) {
        (plan.kept, plan.wholes) = (Some(kept), wholes);
    }
    (plan.status, plan.frames) = (reading.status(), reading.frames);
    reading.free();
    Ok(plan)
}

impl Survey<'_> {
    fn take(&mut self, inspected: &Inspected) {
        let &Inspected { origin, selected, .. } = inspected;
        let Plan { diagnosis, comments, originals, .. } = &mut self.plan;
        self.excerpt.iter_mut().for_each(|excerpt| excerpt.packet(inspected));
        originals.iter_mut().for_each(|originals| originals.learn(inspected));
        diagnosis.verdict(origin, inspected.verdict(), selected);
        comments.note_verdict(origin, inspected.verdict());
        for finding in inspected.findings() {
            self.take_finding(origin, finding, selected);
        }
    }

    fn take_finding(&mut self, origin: Origin, finding: &Finding, is_selected: bool) {
        self.plan.diagnosis.finding(origin, finding, is_selected);
        if self.result.is_ok() {
            self.result = self.plan.comments.add(origin, finding);
        }
    }
}

impl Consumer for Survey<'_> {
    const SHOWS_FINDINGS: bool = true;
    const CONCLUDES: bool = true;
    const LOTI_ONLY: bool = true;

    fn packet(&mut self, inspected: &Inspected, _: &mut Out) -> Result<()> {
        self.take(inspected);
        let (Plan { originals, fragmented, spool, .. }, packet) =
            (&mut self.plan, &inspected.packet);
        if let Some(frame) =
            inspected.origin.frame_id().filter(|_| originals.is_some() && packet.fragments > 0)
        {
            let empty = || (Packet { payload: Bytes::new(), ..packet.clone() }, Vec::new());
            fragmented.entry(frame).or_insert_with(empty).1.push(spool.append(&packet.payload)?);
        }
        Ok(())
    }

    fn unselected(&mut self, inspected: &Inspected) {
        self.take(inspected);
    }

    fn discovery(&mut self, discovery: &Discovery, _: &mut Out) {
        match self.excerpt.as_mut().is_none_or(|excerpt| excerpt.discovery(discovery)) {
            true => self.plan.diagnosis.discovery(discovery),
            false => self.plan.partial_queries += 1,
        }
        self.failed.extend(
            discovery.ending.outcome.is_failure().then(|| (discovery.number, discovery.began())),
        );
    }

    fn late_finding(&mut self, origin: Origin, finding: &Finding, _: &mut Out) {
        self.take_finding(origin, finding, true);
    }

    fn aside(&mut self, origin: Origin, aside: &Aside) {
        let Some(excerpt) = &mut self.excerpt else { return };
        excerpt.aside(origin, aside);
        if matches!(aside, Aside::Icmp(..)) && self.selectors.take_all_at(origin) {
            excerpt.keep(origin);
        }
    }

    fn unread(&mut self, origin: Origin, unread: &Unread) {
        let headless =
            if let Unread::Headless { hosts, .. } = unread { Some(*hosts) } else { None };
        let is_reply =
            |excerpt: &Excerpt| headless.is_some_and(|it| excerpt.concerns(it, origin.time));
        if !unread.leaves_doubt()
            || !(self.selectors.take_all_at(origin) || self.excerpt.as_ref().is_some_and(is_reply))
        {
            return;
        }
        self.plan.diagnosis.unread(origin);
        let Some(excerpt) = &mut self.excerpt else { return };
        match origin.frame_id().filter(|_| headless.is_some_and(|hosts| excerpt.knows(hosts))) {
            Some(frame) => _ = self.plan.headless.insert(frame),
            // Nothing tells which bytes of any other unread frame identify someone.
            None if self.plan.originals.is_some() => return,
            None => {}
        }
        excerpt.keep(origin);
    }
}
