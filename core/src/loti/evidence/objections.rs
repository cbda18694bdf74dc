//! What the other records say against a file that is sound by itself.

use loti_proof::evidence::{self, Statement};
use loti_proof::{Claim, Dated, Proven, Sound};

use super::body::Evidence;
use super::forks::Trial;
use super::question::{Reason, Refusal};
use super::store::{Index, Seal};
use crate::base::finding::{Code, Verdict};
use crate::base::text::{Brief, Count, Date};
use crate::loti::proof;
use crate::loti::verify::Verifier;
use crate::loti::wire::layout::SIGNATURE;
use crate::loti::wire::{NodeId, RecordBuf};

const FEW_RECORDS: usize = 4096;

impl Evidence {
    /// Why nothing at all is proven on this clock, if the inputs give a reason.
    pub fn distrust(&self, clock: NodeId) -> Option<Refusal> {
        let store = &self.graph().store;
        let places = |rivals: [Index; 2]| {
            let [a, b] = rivals.map(|it| self.place(store[it].spot, None));
            format!("in {b}, against {a}")
        };
        let of_trial = |trial| match trial {
            Trial::Cleared => None,
            Trial::Convicted(rivals, _) => Some(Refusal::new(
                Reason::Fork,
                format!(
                    "the clock has a fork, {}: its node signed two successors of one clock event",
                    places(rivals)
                ),
            )),
            Trial::Unsettled(rivals) => Some(Refusal::new(
                Reason::PossibleFork,
                format!(
                    "the clock may have a fork, {}: two signed records follow one clock event. One of the two may be an event that poses as a clock event. The node's backup would settle that",
                    places(rivals)
                ),
            )),
            Trial::Unfinished => Some(Refusal::new(Reason::Limit, self.room.steps)),
        };
        let mut settled = self.settled.values();
        if let Some(fork) = settled.find(|it| it.node == clock && it.finding.code == Code::Fork) {
            let place = self.place(fork.origin.into(), None);
            return Some(Refusal::new(Reason::Fork, format!("the clock has a fork, in {place}")));
        } else if self.reached.contains(&self.room.accusations) {
            return Some(Refusal::new(Reason::Limit, self.room.accusations));
        }
        let mut gravest: Option<Refusal> = None;
        for refusal in self.held.forks.of(clock).filter_map(|contest| of_trial(self.trial(contest)))
        {
            if refusal.reason == Reason::Fork {
                return Some(refusal);
            }
            gravest = gravest.filter(|it| it.reason <= refusal.reason).or(Some(refusal));
        }
        gravest
    }

    /// Why no proof may pass through this record.
    pub(super) fn against_record(&self, record: Index) -> Option<Refusal> {
        let (graph, store) = (self.graph(), &self.graph().store);
        let place = |it: Index| self.place(store[it].spot, None);
        let hash = || Brief(&store.name_of(record).1.0).to_string();
        if let Some(other) = graph.dispute(record) {
            let [here, there] = [record, other].map(place);
            let names = [&here, &there].map(|it| format!("The reading in {it}"));
            let message = format!(
                "one hash has two readings: {} is {} in {here}, and {} in {there}. {}",
                hash(),
                self.reading(record),
                self.reading(other),
                self.advice([record, other], names.each_ref().map(String::as_str)),
            );
            return Some(Refusal::new(Reason::ContentConflict, message));
        }
        let later = place(graph.taken_for_event(record)?);
        let message = format!(
            "the clock event {} is really an event that poses: in {later}, its creator references it as a published event",
            hash()
        );
        Some(Refusal::new(Reason::Posing, message))
    }

    /// Why signed records refute these bounds. A lower bound that is too early is still true.
    pub fn objection(&self, dated: &Dated) -> Option<Refusal> {
        let (graph, clock) = (self.graph(), dated.bounds.clock);
        let [lower, upper] = dated.ends.map(|end| graph.sound(end.by(clock), Seal::Broken));
        let backward = || {
            let later = &graph.store[graph.later_ancestor(upper?)?];
            let message = format!(
                "its upper bound {} descends from a clock event of {} in {}, which is later",
                Brief(&dated.ends[1].0),
                Date::millis(later.time()?),
                self.place(later.spot, None),
            );
            Some(Refusal::new(Reason::BackwardClock, message))
        };
        let of_ends =
            || [lower, upper].into_iter().flatten().find_map(|end| self.against_record(end));
        self.distrust(clock).or_else(of_ends).or_else(backward).map(|it| about(dated, it))
    }

    /// Has `loti-proof` check the file by itself.
    pub(super) fn check(&self, file: &[u8]) -> Result<Sound, Refusal> {
        let file = self.with_keys(file).unwrap_or_else(|| file.to_vec());
        Sound::check(&file).map_err(|refusal| unsound(&file, refusal))
    }

    pub(super) fn against_records(&self, sound: &Sound) -> Option<Refusal> {
        let indices = sound.records().into_iter().filter_map(|it| self.graph().store.index_of(&it));
        indices.filter_map(|it| self.against_record(it)).min_by_key(|it| it.reason)
    }

    /// Why the other records refute an evidence file that holds by itself.
    pub(super) fn against_claim(&self, claim: &Claim) -> Option<Refusal> {
        let Claim::Statement(Statement::Fork(node)) = *claim else { return None };
        let is_cleared = self.held.forks.of(node).next().is_some() && self.distrust(node).is_none();
        is_cleared.then(|| {
            Refusal::new(Reason::NoFork, "other inputs show that the two records are no fork")
        })
    }

    /// The file, if it is a proof that no signed record refutes. Such a file is not yet proven: this
    /// function asks neither whose clock the proof is on, nor whether that clock was right.
    pub fn unrefuted(&self, file: &[u8]) -> Result<Sound, Refusal> {
        let sound = self.check(file)?;
        let dates = proof::parse(file).ok().and_then(|proof| sound.dates_on(proof.reference));
        let objection = dates.iter().flatten().find_map(|dated| self.objection(dated));
        objection.or_else(|| self.against_records(&sound)).map_or(Ok(sound), Err)
    }

    /// [`Self::unrefuted`] for a front end that asks after each packet. Each new record means working
    /// out the graph again, so among many records this looks only for a fork.
    pub(crate) fn unrefuted_so_far(&self, file: &[u8], clock: NodeId) -> Option<Sound> {
        match self.graph().store.len() {
            ..FEW_RECORDS => self.unrefuted(file).ok(),
            _ if self.distrust(clock).is_some() => None,
            _ => self.check(file).ok(),
        }
    }

    /// Nothing is proven while a part of the inputs is missing, since that part may speak against it.
    pub(super) fn if_complete(&self, outcome: Result<Proven, Refusal>) -> Result<Proven, Refusal> {
        match outcome {
            Ok(proven) => self.incompleteness().map_or(Ok(proven), Err),
            Err(refusal) => Err(self.unless_incomplete(refusal)),
        }
    }

    /// A missing part of the inputs may be the real reason for a refusal, unless the refusal rests on signed records.
    pub(super) fn unless_incomplete(&self, refusal: Refusal) -> Refusal {
        self.incompleteness().filter(|gap| gap.reason < refusal.reason).unwrap_or(refusal)
    }

    fn incompleteness(&self) -> Option<Refusal> {
        if let Some(limit) = self.limits().next() {
            return Some(Refusal::new(
                Reason::Limit,
                format!("{limit}. Give fewer inputs, or shorter ones"),
            ));
        }
        let mut unread = self.unread();
        let (input, why) = unread.next()?;
        let others = (unread.len() > 0)
            .then(|| format!(" The same goes for {}.", Count(unread.len(), "other input")));
        let message = format!(
            "not all of {input} could be read ({why}), and the rest may speak against the proof. Get a \
             whole copy, or leave that input out. If the input is a capture, you can save its readable part by {}.{}",
            self.remedies.save_readable_part,
            others.unwrap_or_default(),
        );
        Some(Refusal::new(Reason::Unread, message.trim_end_matches('.')))
    }

    /// The file with each 64-byte signature followed by its key, since `loti-proof` takes no keys.
    fn with_keys(&self, file: &[u8]) -> Option<Vec<u8>> {
        let complete = |record: &mut RecordBuf| {
            let key = self
                .graph()
                .store
                .key(record.creator)
                .filter(|_| record.signature.len() == SIGNATURE);
            record.signature.extend(key.iter().flat_map(|key| key.0));
        };
        if file.starts_with(evidence::MAGIC) {
            let parsed = evidence::parse(file).ok()?;
            let mut records: Vec<_> = parsed.records.iter().map(|(_, it)| it.to_buf()).collect();
            records.iter_mut().for_each(complete);
            return Some(evidence::encode(parsed.statement, parsed.is_signed, &records));
        }
        let mut proof = proof::parse(file).ok()?.to_buf();
        let second = proof.second.iter_mut().flat_map(|(chain, _)| chain.records_mut());
        proof.chain.records_mut().chain(second).for_each(complete);
        Some(proof.encode())
    }
}

/// Puts the event and the clock in front of an objection to them.
pub(super) fn about(dated: &Dated, refusal: Refusal) -> Refusal {
    let (event, clock) = (dated.event.1, dated.bounds.clock);
    let message = format!("event {event} has a sound chain on the clock of {clock}, but {refusal}");
    Refusal { message, ..refusal }
}

/// `loti-proof` has refused the file. The verifier is asked only for the wording of the reason.
fn unsound(file: &[u8], refusal: loti_proof::Refusal) -> Refusal {
    let fault = Verifier::explain(file, &refusal);
    let reason = if fault.code.verdict() == Verdict::Unverified {
        Reason::Doubtful
    } else {
        Reason::Unsound
    };
    Refusal::new(reason, format!("the file is not sound ({}: {})", fault.code, fault.message))
}
