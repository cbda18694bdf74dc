//! The three steps, put together.

use super::checker::Checker;
use super::recogniser::Recogniser;
use super::recorder::{Observation, Recorder};
use crate::base::arrival::Arrival;
use crate::base::origin::Origin;
use crate::base::protocol::Settings;

/// Runs the recogniser, the checker and the recorder in a row. To use several threads, take the
/// inspector apart and run the checker on each thread.
#[derive(Clone)]
pub struct Inspector {
    /// Finds the packets, in order.
    pub recogniser: Recogniser,
    /// Judges each by itself.
    pub checker: Checker,
    /// Compares the packets with each other, in order.
    pub recorder: Recorder,
}

impl Inspector {
    /// An inspector that has seen nothing yet.
    pub fn new(settings: &Settings) -> Self {
        let checker = Checker::new(settings);
        let recorder = Recorder::new(settings);
        Self { recogniser: Recogniser::new(settings, checker.clone()), checker, recorder }
    }

    /// Takes the next item of an input.
    pub fn inspect(
        &mut self,
        origin: Origin,
        arrival: Arrival,
        observe: &mut dyn FnMut(Observation),
    ) {
        let mut record = |step| self.recorder.record(self.checker.check(step), observe);
        self.recogniser.recognise(origin, arrival, &mut record);
    }

    /// Ends every input, and settles all that is still open.
    pub fn finish(&mut self, observe: &mut dyn FnMut(Observation)) {
        for origin in self.recogniser.open_captures() {
            self.inspect(origin, Arrival::End, observe);
        }
        self.recorder.finish(observe);
    }
}
