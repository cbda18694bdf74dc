//! Why the search found no proof at all: the nearest miss.

use foldhash::HashSet;
use loti_proof::{Sound, Wanted};
use sha2::{Digest as _, Sha256};

use super::bounds::{Strictness, Sweep};
use super::inquiry::Inquiry;
use super::objections::about;
use super::question::{Reason, Refusal};
use super::store::{Index, Seal};
use crate::base::text::{Content, Count};
use crate::loti::wire::{Digest, NodeId};

impl Inquiry<'_> {
    /// `wanted` are the events that the question is about.
    pub(super) fn miss(&self, wanted: &HashSet<Index>) -> Refusal {
        let store = &self.evidence.graph().store;
        let mut events: Vec<_> = wanted.iter().copied().collect();
        events.sort_by_key(|it| (store.name_of(*it), store.content_size(*it)));
        let reasons = events.iter().map(|event| (self.lack(*event), *event));
        let Some((reason, event)) = reasons.min_by_key(|(reason, _)| *reason) else {
            return self.no_event();
        };
        self.refuted(wanted).unwrap_or_else(|| self.explain(reason, event))
    }

    /// The gravest objection to the bounds that the events would have if no record spoke against them.
    fn refuted(&self, wanted: &HashSet<Index>) -> Option<Refusal> {
        let (evidence, graph, named) =
            (self.evidence, self.evidence.graph(), &self.question.clocks);
        let mut sweep = Sweep::new(graph, Strictness::Lenient);
        let mut refusals = Vec::new();
        for clock in self.clocks_to_search() {
            let mut found = sweep.on(clock, self.least_seal());
            found.retain(|it| wanted.contains(&it.event));
            self.rank(&mut found);
            let of_best = found.first().and_then(|&best| {
                let dated = graph.dated(best);
                let of_records =
                    || evidence.against_records(&evidence.check(&sweep.file(best)).ok()?);
                evidence.objection(&dated).or_else(|| Some(about(&dated, of_records()?)))
            });
            let of_clock = || {
                let refusal = evidence.distrust(clock).filter(|_| !named.is_empty())?;
                Some(Refusal::new(
                    refusal.reason,
                    format!("nothing is proven on the clock of {clock}: {refusal}"),
                ))
            };
            refusals.extend(of_best.or_else(of_clock));
        }
        refusals.into_iter().min_by_key(|it| it.reason)
    }

    fn lack(&self, event: Index) -> Reason {
        let entry = &self.evidence.graph().store[event];
        if self.evidence.graph().dispute(event).is_some() {
            Reason::ContentConflict
        } else if entry.seal == Seal::Broken {
            Reason::Unsound
        } else if !entry.supports {
            Reason::Doubtful
        } else if !self.admits(event) {
            Reason::Unsigned
        } else if self.other_clock(event).is_some() {
            Reason::OtherClock
        } else {
            Reason::NoPath
        }
    }

    /// The clock of the event's first sound chain, if that clock was not named.
    fn other_clock(&self, event: Index) -> Option<NodeId> {
        let first = self.evidence.held.first_chains.get(&event)?.records[0];
        let named = &self.question.clocks;
        Some(self.evidence.graph().store.name_of(first).0)
            .filter(|it| !named.is_empty() && !named.contains(it))
    }

    fn explain(&self, reason: Reason, event: Index) -> Refusal {
        let (graph, named) = (self.evidence.graph(), &self.question.clocks);
        let hash = graph.store.name_of(event).1;
        let clocks = named.iter().map(NodeId::to_string).collect::<Vec<_>>().join(" or ");
        let message = match (reason, self.other_clock(event)) {
            (Reason::ContentConflict, _)
                if let Some(refusal) = self.evidence.against_record(event) =>
            {
                return refusal;
            }
            (Reason::Doubtful, _) => {
                format!(
                    "expected a sound chain for event {hash}, found only one with a trace of forgery"
                )
            }
            (Reason::Unsound, _) => format!(
                "expected a sound chain for event {hash}, found no copy of the event with a signature that holds"
            ),
            (Reason::Unsigned, _) => format!("for event {hash}, {}", self.unsigned()),
            (_, Some(clock)) => {
                format!(
                    "expected the clock of {clocks}, found event {hash} on the clock of {clock}"
                )
            }
            _ if named.is_empty() => {
                format!(
                    "expected clock events on both sides of event {hash}, found no path of sound records to any"
                )
            }
            _ => format!(
                "expected clock events of {clocks} on both sides of event {hash}, found no path to them"
            ),
        };
        let mut refusal = Refusal::new(reason, message);
        if let (Reason::OtherClock | Reason::NoPath, Some(&clock)) = (reason, named.first()) {
            let mut sweep = self.sweep().borrow_mut();
            sweep.on(clock, self.least_seal());
            let links = match (sweep.lower.get(event), sweep.upper.get(event)) {
                (None, Some(_)) => graph.earlier(),
                _ => graph.later(),
            };
            refusal.holders = graph.unreached(event, links, clock);
        }
        refusal
    }

    fn no_event(&self) -> Refusal {
        let (store, question) = (&self.evidence.graph().store, self.question);
        let events = store.events().filter(|it| store[*it].is_selected);
        let mut events: Vec<_> =
            events.map(|it| (store.name_of(it).1, store.content(it))).collect();
        events.sort_unstable();
        let Some(&(example, _)) = events.first() else {
            return Refusal::new(
                Reason::NoEvent,
                match store.events().next() {
                    Some(_) => "the selectors leave out every event",
                    None => "expected a chain, found no event whose hash holds",
                },
            );
        };
        events.retain(|(hash, _)| question.event.is_none_or(|wanted| wanted == *hash));
        match (question.event, &question.content) {
            (_, Some(wanted)) if !events.is_empty() => {
                Refusal::new(Reason::OtherContent, other_content(wanted, &events, self))
            }
            (wanted, _) => {
                let wanted = wanted.unwrap_or_default();
                Refusal::new(
                    Reason::NoEvent,
                    format!("expected the event {wanted}, found only others, such as {example}"),
                )
            }
        }
    }

    pub(super) fn lacks_content(&self, sound: &Sound) -> String {
        let records = sound.records();
        let events = records.iter().filter(|it| it.tick().is_none());
        let events: Vec<_> =
            events.filter_map(|it| Some((it.hash.digest()?, it.content()))).collect();
        let wanted = self.question.content.as_ref().filter(|_| !events.is_empty());
        wanted.map_or("it holds no event".into(), |it| other_content(it, &events, self))
    }
}

fn sha256(bytes: &[u8]) -> Digest {
    Digest(Sha256::digest(bytes).into())
}

/// Where the closest event starts to differ from `wanted`, unless a preview of the content shows that already.
fn first_difference(wanted: &[u8], events: &[(Digest, &[u8])]) -> Option<String> {
    /// How much of what the two have in common is shown.
    const BEFORE: usize = 12;
    let common = |content: &[u8]| wanted.iter().zip(content).take_while(|(a, b)| a == b).count();
    let (at, hash, found) =
        events.iter().map(|(hash, it)| (common(it), hash, it)).max_by_key(|it| it.0)?;
    let is_boundary = |at: &usize| wanted[*at] & 0xc0 != 0x80;
    let start = (0..=at.checked_sub(BEFORE)?).rev().find(is_boundary).unwrap_or(0);
    let [expected, found] =
        [wanted, found].map(|it| Content::preview(&it[start..], 40).to_string());
    let line = 1 + wanted[..at].iter().filter(|byte| **byte == b'\n').count();
    Some(format!(
        "the file and event {hash} first differ at byte {}, on line {line}: expected …{expected}, found …{found}",
        at + 1
    ))
}

/// `events` has at least one hash with its content.
fn other_content(wanted: &Wanted, events: &[(Digest, &[u8])], inquiry: &Inquiry) -> String {
    let (redacts, remedies) = (inquiry.question.redacts, inquiry.evidence.remedies);
    let find = |test: &dyn Fn(&[u8]) -> bool| events.iter().find(|(_, content)| test(content));
    let other_form = |expected, held, remedy, (hash, _): &(Digest, _)| {
        format!("expected {expected}, found {held} in event {hash}. Give the file with {remedy}")
    };
    let expected = match wanted {
        Wanted::Bytes(bytes) => {
            let digest = Wanted::DigestOf(sha256(bytes));
            if let Some(event) = find(&|it| digest.matches(it)) {
                return other_form(
                    "the file itself",
                    "its SHA-256",
                    remedies.ask_for_digest,
                    event,
                );
            }
            // `echo` and most editors end a file with a line break that was never published.
            if let Some((hash, found)) = find(&|it| it.trim_ascii() == bytes.trim_ascii()) {
                return format!(
                    "expected the file's {}, found {} in event {hash}, which differ only in white space \
                     at the start or end, such as a final line break",
                    Count(bytes.len(), "byte"),
                    found.len(),
                );
            }
            let unbroken = |bytes: &[u8]| -> Vec<_> {
                bytes.trim_ascii().iter().copied().filter(|byte| *byte != b'\r').collect()
            };
            let without_returns = unbroken(bytes);
            if let Some((hash, _)) = find(&|it| unbroken(it) == without_returns) {
                return format!(
                    "expected the file's bytes, found event {hash}, which differs only in its line ends. \
                     git, an editor or a mail program may have converted them: use the original file"
                );
            }
            match first_difference(bytes, events).filter(|_| !redacts) {
                Some(difference) => return difference,
                None => format!("the content {}", Content::preview(bytes, 40)),
            }
        }
        Wanted::DigestOf(digest) => {
            if let Some(event) = find(&|it| sha256(it) == *digest) {
                return other_form(
                    "the file's SHA-256",
                    "the file itself",
                    remedies.ask_for_content,
                    event,
                );
            }
            format!("the digest {digest}")
        }
    };
    let (hash, content) = events[0];
    match redacts {
        true => format!("expected that content, found only others, such as event {hash}"),
        false => format!(
            "expected {expected}, found only others, such as {}",
            Content::preview(content, 40)
        ),
    }
}
