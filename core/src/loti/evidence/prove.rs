//! Evidence of order and of forks, and the proofs that are saved for each event.

use std::cell::OnceCell;

use foldhash::HashMap;
use loti_proof::evidence::{self, Statement};
use loti_proof::{Name, Sound};

use super::body::Evidence;
use super::bounds::Enclosed;
use super::forks::Trial;
use super::inquiry::Inquiry;
use super::question::{Outcome, Question, Reason, Refusal};
use super::store::{Index, Seal};
use crate::base::hex::Prefix;
use crate::base::text::Count;
use crate::loti::proof::{self, Order, ProofBuf, ProofKind};
use crate::loti::wire::{Digest, NodeId};

impl Evidence {
    /// The hashes of the events that start with these digits. The list is never empty.
    pub fn find_events(&self, prefix: &Prefix) -> Result<Vec<Digest>, Refusal> {
        let store = &self.graph().store;
        let events = store.events().filter(|it| store[*it].seal > Seal::Broken);
        let mut found: Vec<_> =
            events.map(|it| store.name_of(it).1).filter(|it| prefix.starts(&it.0)).collect();
        found.sort_unstable();
        found.dedup();
        if !found.is_empty() {
            return Ok(found);
        }
        let unread = store.names().filter(|id| store.readings(*id).next().is_none());
        let name = unread.map(|id| store.name(id)).filter(|(_, hash)| prefix.starts(&hash.0)).min();
        let message = match name {
            Some((_, hash)) => {
                format!("the inputs reference {hash}, but hold no sound event with that hash")
            }
            None => {
                "the inputs hold no sound event with that hash; its creator's backup would".into()
            }
        };
        let holders = name.map(|(creator, _)| creator).into_iter().collect();
        Err(self.unless_incomplete(Refusal { holders, ..Refusal::new(Reason::NoEvent, message) }))
    }

    /// The refusal for a node that is not among the [clocks](Self::clocks).
    pub fn no_such_clock(&self) -> Refusal {
        self.unless_incomplete(Refusal::new(
            Reason::NoFork,
            "the inputs hold no signed clock event of that node",
        ))
    }

    /// The evidence file behind the finding `fork`.
    pub fn prove_fork(&self, node: NodeId) -> Outcome {
        for contest in self.held.forks.of(node) {
            if let Trial::Convicted(_, proven) = self.trial(contest) {
                return Ok(*proven);
            }
        }
        let ticks = Count(self.graph().ticks_of(node).len(), "clock event");
        let message = format!(
            "the node's {ticks} in the inputs show no fork. Evidence needs records from both sides of a fork, such as a backup and a proof"
        );
        let refusal = self.distrust(node).unwrap_or_else(|| Refusal::new(Reason::NoFork, message));
        Err(self.unless_incomplete(Refusal { holders: vec![node], ..refusal }))
    }

    /// Which of two events came first: by hashes alone or, failing that, on a clock of the question.
    pub fn prove_order(&self, events: [Digest; 2], question: &Question) -> Outcome {
        self.if_complete(self.inquire(question).order(events))
    }
}

impl Inquiry<'_> {
    fn order(&self, hashes: [Digest; 2]) -> Outcome {
        let (evidence, graph, question) = (self.evidence, self.evidence.graph(), self.question);
        let store = &graph.store;
        let [a, b] = hashes.map(|hash| {
            let events: Vec<_> = store.events().filter(|it| store.name_of(*it).1 == hash).collect();
            let is_usable = |it: &Index| self.sweep().borrow().joins(*it, *it) && self.admits(*it);
            let usable = events
                .iter()
                .copied()
                .filter(is_usable)
                .max_by_key(|it| (store[*it].seal, store.name_of(*it)));
            usable.ok_or_else(|| self.miss(&events.into_iter().collect()))
        });
        let (a, b) = (a?, b?);
        if a == b {
            return Err(Refusal::new(Reason::NoPath, "both hashes name the same event"));
        }
        for (earlier, later) in [(a, b), (b, a)] {
            let passes = |it: Index| store.is_whole(it) && self.sweep().borrow().joins(it, later);
            let path = graph.earlier().path(later, earlier, passes);
            if let Some(path) = path.filter(|_| store[a].seal == store[b].seal) {
                let records: Vec<_> = path.iter().map(|it| store.record(*it)).collect();
                let statement = Statement::Order {
                    earlier: store.name_of(earlier),
                    later: store.name_of(later),
                };
                return self.judge_on(
                    &evidence::encode(statement, store[a].seal == Seal::Signed, &records),
                    &[],
                );
            }
        }
        let Some(&clock) = question.clocks.first() else {
            let mut holders = graph.unreached(a, graph.later(), store.name_of(b).0);
            for other in graph.unreached(b, graph.later(), store.name_of(a).0) {
                holders.extend((!holders.contains(&other)).then_some(other));
            }
            let message = format!(
                "no path of records leads from either event to the other. They may have come \
                           too close together for gossip to link them; {} asks a clock instead",
                self.evidence.remedies.name_clock
            );
            return Err(Refusal { holders, ..Refusal::new(Reason::NoPath, message) });
        };
        let [first, second] = [a, b].map(|event| {
            let mut enclosed = self.named().get(&event).into_iter().flatten();
            let enclosed = enclosed.find(|it| graph.bounds(**it).clock == clock).copied();
            enclosed.ok_or_else(|| self.miss(&[event].into_iter().collect()))
        });
        let (first, second) = (first?, second?);
        let order = graph.bounds(first).order(&graph.bounds(second));
        let [first, second] =
            [first, second].map(|it| Some(proof::parse(&self.file(it)).ok()?.to_buf()));
        let Some((first, second)) = first.zip(second).filter(|_| order != Order::Undetermined)
        else {
            let message = format!(
                "no path of records links the two, and their bounds on the clock of {clock} touch"
            );
            return Err(evidence
                .distrust(clock)
                .unwrap_or_else(|| Refusal::new(Reason::NoPath, message)));
        };
        let second = Some((second.chain, order as i8));
        self.judge_on(&ProofBuf { kind: ProofKind::Order, second, ..first }.encode(), &[clock])
    }

    /// A proof of each selected event that `is_due`, or why it has none.
    ///
    /// If the question names clocks, each proof is proven on one of them. Otherwise each proof is only
    /// [unrefuted](Evidence::unrefuted). It is then the event's first sound chain, or else the tightest
    /// chain on the creator's clock, or else on any other clock.
    pub fn proofs(
        &self,
        is_due: impl Fn(Name) -> bool,
    ) -> impl Iterator<Item = Result<Sound, Refusal>> {
        let (evidence, store) = (self.evidence, &self.evidence.graph().store);
        let on_any_clock = OnceCell::new();
        let events =
            store.events().filter(move |it| self.is_wanted(*it) && is_due(store.name_of(*it)));
        let events = events.filter(|it| self.admits(*it));
        events.filter_map(move |event| {
            if !self.question.clocks.is_empty() {
                let mut found = self.named().get(&event)?.clone();
                self.rank(&mut found);
                return Some(self.sound_of(evidence.if_complete(self.first_proof(&found)?)));
            }
            let first = evidence
                .held
                .first_chains
                .get(&event)
                .filter(|it| it.is_signed || self.question.allow_unsigned);
            let first =
                first.map(|chain| evidence.unrefuted(&evidence.graph().file_of(&chain.records)));
            if matches!(first, Some(Ok(_))) || (first.is_none() && !store[event].is_in_bundle) {
                return first;
            }
            let enclosed = on_any_clock.get_or_init(|| self.on_any_clock()).get(&event);
            enclosed.map(|it| evidence.unrefuted(&self.file(*it))).or(first)
        })
    }

    /// Whether a file that [`Self::proofs`] gave earlier still stands.
    pub fn keeps(&self, file: &[u8]) -> Result<Sound, Refusal> {
        if self.question.clocks.is_empty() {
            self.evidence.unrefuted(file)
        } else {
            self.sound_of(self.judge(file))
        }
    }

    fn sound_of(&self, outcome: Outcome) -> Result<Sound, Refusal> {
        outcome.map(|proven| proven.sound().clone()).or_else(|refusal| match refusal.nearest {
            Some(nearest) if self.question.accepts(&refusal) => Ok(nearest.0),
            _ => Err(refusal),
        })
    }

    fn on_any_clock(&self) -> HashMap<Index, Enclosed> {
        let graph = self.evidence.graph();
        let rank = |it: &Enclosed| {
            let bounds = graph.bounds(*it);
            (bounds.clock != graph.store.name_of(it.event).0, bounds.width())
        };
        let mut best = HashMap::default();
        for enclosed in self.evidence.clocks().flat_map(|clock| self.enclosed_on(clock)) {
            let known = best.entry(enclosed.event).or_insert(enclosed);
            if rank(&enclosed) < rank(known) {
                *known = enclosed;
            }
        }
        best
    }
}
