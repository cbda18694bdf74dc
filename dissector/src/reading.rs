//! The first pass over a file: the inspector, and what it has given so far.
//!
//! A first visit must be answered at once, while the inspector waits for a missing fragment. From
//! the first such wait on, a second recorder answers those visits without waiting.

use loti_core::inspect::{
    Arrival, Conclusion, Hindsight, Inspector, Observation, Origin, Recorder, Settings, Step,
};
use loti_core::layers::IpPayload;
use loti_core::traffic::Analysis;

use crate::notes::{Notes, Shown};

pub struct Reading {
    pub inspector: Inspector,
    prompt: Option<Recorder>,
    pub notes: Notes,
    pub hindsight: Hindsight,
    /// Empty between two visits.
    steps: Vec<Step>,
}

/// Adds to the hindsight what an observation tells about earlier frames.
pub fn learn(hindsight: &mut Hindsight, observation: &Observation) {
    match observation {
        Observation::Packet(packet) => hindsight.note(packet),
        Observation::Conclusion(Conclusion::Discovery(it)) => hindsight.note_ending(it),
        _ => {}
    }
}

impl Reading {
    pub fn new(settings: &Settings) -> Self {
        let (prompt, notes, hindsight, steps) = Default::default();
        Self { inspector: Inspector::new(settings), prompt, notes, hindsight, steps }
    }

    /// The recorder that has seen every frame so far.
    pub fn latest(&self) -> &Recorder {
        self.prompt.as_ref().unwrap_or(&self.inspector.recorder)
    }

    pub fn settle_so_far(&mut self) {
        let latest = self.prompt.as_ref().unwrap_or(&self.inspector.recorder);
        latest
            .analysis()
            .and_then(Analysis::health)
            .inspect(|health| self.hindsight.settle(health));
    }

    /// The packets of this frame that come out go to `current`. Gives the IP packet that a fragment completes.
    pub fn feed(
        &mut self,
        origin: Origin,
        arrival: Arrival,
        current: &mut Vec<Shown>,
    ) -> Option<IpPayload> {
        let Self { inspector, prompt, notes, hindsight, steps } = self;
        let Inspector { recogniser, checker, recorder } = inspector;
        let joined = recogniser.recognise_unjoined(origin, arrival, steps);
        for step in steps.drain(..) {
            let mut step = checker.check(step);
            let is_current =
                step.packet().is_some_and(|packet| packet.origin.frame == origin.frame);
            let must_wait = is_current && recorder.is_waiting();
            if must_wait {
                prompt.get_or_insert_with(|| recorder.clone());
            }
            let mut take = |observation: &Observation, is_answer: bool| {
                learn(hindsight, observation);
                if is_answer {
                    hindsight.incidents.note(observation);
                }
                if let Observation::Packet(packet) = observation
                    && is_answer
                    && packet.origin.frame == origin.frame
                {
                    current.push(Shown::with_hindsight(packet.clone(), Vec::new(), hindsight));
                }
            };
            if let Some(prompt) = prompt.as_mut().filter(|_| !step.is_late()) {
                prompt.record_now(step.clone(), &mut |observation| {
                    take(&observation, true);
                    // A live capture may show the frame again before the wait is over.
                    if let Observation::Packet(packet) = observation
                        && must_wait
                        && packet.origin.number > 0
                    {
                        notes.keep_packet(&packet);
                    }
                });
            }
            recorder.record(step, &mut |observation| {
                take(&observation, prompt.is_none());
                notes.keep(observation);
            });
        }
        joined
    }
}
