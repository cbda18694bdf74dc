//! What the end of the inputs would settle, for a front end whose input may yet go on.

use super::inspector::Inspector;
use super::recorder::Observation;
use crate::base::limits::Room;
use crate::loti::evidence::Evidence;
use crate::loti::traffic::{Analysis, Health};

/// How things would stand if every input ended now.
pub struct Foresight {
    /// `None` if incidents were not asked for.
    pub health: Option<Health>,
    /// `None` if the end would add nothing to the inspector's own evidence.
    pub evidence: Option<Evidence>,
}

impl Inspector {
    /// Observes what [`Self::finish`] would observe, but the inspector can still take more input afterwards.
    pub fn foresee(&mut self, observe: &mut dyn FnMut(Observation)) -> Foresight {
        // The evidence is most of the memory, so it is lent to the copy unless packets still wait.
        let is_lent = !self.recorder.is_waiting() && self.recogniser.awaited_hosts().is_empty();
        let lent = is_lent.then(|| self.replace_evidence(None)).flatten();
        let mut copy = self.clone();
        if lent.is_some() {
            copy.replace_evidence(lent);
        }
        copy.finish(observe);
        let health = copy.recorder.analysis().and_then(Analysis::health).cloned();
        let mut evidence = copy.replace_evidence(None);
        if is_lent {
            self.replace_evidence(evidence.take());
        }
        Foresight { health, evidence }
    }

    fn replace_evidence(&mut self, new: Option<Evidence>) -> Option<Evidence> {
        let new = new.unwrap_or_else(|| Evidence::new(Room::STREAM, &[], &[]));
        Some(std::mem::replace(self.recorder.evidence_mut()?, new))
    }
}
