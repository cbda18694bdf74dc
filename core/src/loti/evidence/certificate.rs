//! What one proof, evidence file or response establishes, beside all else that the inputs hold.

use super::audit::Demand;
use super::bounds::Sweep;
use super::content::Wanted;
use super::graph::Graph;
use super::pool::Pool;
use crate::loti::analysis::{Claim, Incident, Trust};
use crate::loti::bundle::Statement;
use crate::loti::dissect::Loti;
use crate::loti::proof::Order;
use crate::loti::verify::{Bounds, Code, Verdict};
use crate::loti::wire::{NodeId, PublicKey, Record};

/// Each clock costs a search of the whole file.
const MOST_CLOCKS: usize = 64;

/// Best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// It rests on no clock, or on one that the user named.
    Proven,
    /// Every check holds, but anyone can make a key and run a clock.
    OnUnnamedClock,
    Unsigned,
    /// It is about other content, or on no clock that the user named.
    NotWhatWasAsked,
    Doubtful,
    Unsound,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Thesis {
    /// When the one subject happened.
    Time,
    /// How the first subject stands to the second, by their bounds.
    OrderOnClock(Order),
    /// Hashes lead from the first subject to the second.
    OrderByHashes,
    Fork(NodeId),
    Unreadable,
}

/// An event that a certificate speaks of.
pub struct Subject<'a> {
    pub event: Record<'a>,
    /// It holds the content that was asked about.
    pub is_wanted: bool,
    /// Those that the certificate states.
    pub bounds: Option<Bounds>,
    /// Those on each clock along the way, where nothing speaks against them.
    pub on_clocks: Vec<Bounds>,
}

pub struct Certificate<'a> {
    pub standing: Standing,
    pub thesis: Thesis,
    pub subjects: Vec<Subject<'a>>,
    /// Why it stands no better, apart from the findings of its own report.
    pub objections: Vec<String>,
    pub clocks_not_searched: usize,
}

/// All that is known at the end of the inputs.
pub struct Certifier<'a> {
    pub demand: &'a Demand,
    pub keys: &'a [PublicKey],
    pub trust: &'a Trust<'a>,
    pub incidents: &'a [&'a Incident],
    pub is_all_read: bool,
}

impl Standing {
    pub fn is_proven(self) -> bool {
        self <= Self::OnUnnamedClock
    }
}

impl Certificate<'_> {
    pub fn clock(&self) -> Option<NodeId> {
        Some(self.subjects.first()?.bounds?.clock)
    }

    fn object(&mut self, standing: Standing, why: impl Into<String>) {
        self.standing = self.standing.max(standing);
        let why = why.into();
        self.objections.extend((!self.objections.contains(&why)).then_some(why));
    }
}

impl Demand {
    /// Whether the packet has the content and a record of a named clock. Only its certificate tells more.
    pub fn may_be_met_by(&self, loti: &Loti) -> bool {
        let records = loti.parsed.records();
        let any = |test: &dyn Fn(&Record) -> bool| records.iter().flatten().any(|(_, it)| test(it));
        (self.clocks.is_empty() || any(&|it| self.clocks.contains(&it.creator)))
            && self.content.as_ref().is_none_or(|wanted| any(&|it| wanted.matches(it.content())))
    }
}

impl Certifier<'_> {
    /// `None` if nothing speaks against the claim or its clock.
    pub fn objection(&self, claim: &Claim) -> Option<String> {
        let is_against = |it: &&&Incident| {
            matches!(it.cause, Code::ClockSkew | Code::Fork) && it.node == Some(claim.bounds.clock)
        };
        let incident = || self.incidents.iter().find(is_against).map(|it| it.message.clone());
        self.trust.objection(claim).map(|why| why.to_string()).or_else(incident)
    }

    pub fn certify<'l>(&self, loti: &Loti<'l>) -> Certificate<'l> {
        let standing = match loti.report.verdict {
            Verdict::Valid => Standing::Proven,
            _ if loti.report.is_merely_unsigned() => Standing::Unsigned,
            Verdict::Unverified => Standing::Doubtful,
            _ => Standing::Unsound,
        };
        let (thesis, events) = statement(loti);
        let subject = |(index, event): (usize, Record<'l>)| Subject {
            event,
            is_wanted: self.demand.content.as_ref().is_some_and(|it| it.matches(event.content())),
            bounds: loti.report.chains.get(index).and_then(|chain| chain.bounds),
            on_clocks: Vec::new(),
        };
        let mut it = Certificate {
            standing,
            thesis,
            subjects: events.into_iter().enumerate().map(subject).collect(),
            objections: Vec::new(),
            clocks_not_searched: 0,
        };
        if let Some(own) = it.clock().filter(|_| standing <= Standing::Unsigned) {
            self.search_clocks(loti, own, &mut it);
            self.choose_clock(loti, own, &mut it);
        }
        if let [Subject { bounds: Some(a), .. }, Subject { bounds: Some(b), .. }] = it.subjects[..]
        {
            it.thesis = Thesis::OrderOnClock(a.order(&b));
        }
        if let Some(wanted) =
            self.demand.content.as_ref().filter(|_| !it.subjects.iter().any(|it| it.is_wanted))
        {
            let why = match wanted {
                Wanted::Bytes(_) => {
                    "no event in it holds the document byte for byte. `--digest-of` looks for its SHA-256"
                }
                Wanted::DigestOf(_) => {
                    "no event in it holds the document's SHA-256. `--content` looks for its bytes"
                }
            };
            it.object(Standing::NotWhatWasAsked, why);
        }
        let named = &self.demand.clocks;
        if !named.is_empty()
            && it.standing < Standing::Doubtful
            && it.clock().is_none_or(|it| !named.contains(&it))
        {
            it.object(
                Standing::NotWhatWasAsked,
                "it gives no time on a clock that was named as trusted",
            );
        }
        // What was not read might hold a fork.
        if !self.is_all_read && it.clock().is_some() {
            it.object(Standing::Doubtful, "a part of the inputs could not be read");
        }
        it
    }

    fn search_clocks(&self, loti: &Loti, own: NodeId, certificate: &mut Certificate) {
        let mut pool = Pool::new(certificate.standing == Standing::Unsigned, self.keys);
        pool.add(loti, true);
        let graph = Graph::new(&pool, self.trust);
        let mut clocks: Vec<_> = graph.clocks().collect();
        clocks.sort_by_key(|clock| *clock != own && !self.demand.clocks.contains(clock));
        certificate.clocks_not_searched = clocks.len().saturating_sub(MOST_CLOCKS);
        let mut sweep = Sweep::new(&graph);
        for clock in clocks.into_iter().take(MOST_CLOCKS) {
            sweep.turn_to(clock);
            for subject in &mut certificate.subjects {
                let claim = pool.index_of(subject.event.name()).and_then(|it| sweep.claim(it));
                let sound = claim.filter(|claim| self.objection(claim).is_none());
                subject.on_clocks.extend(sound.map(|claim| claim.bounds));
            }
        }
    }

    /// The file's own clock or, if the user named others, one of those that bounds every subject.
    fn choose_clock(&self, loti: &Loti, own: NodeId, certificate: &mut Certificate) {
        let named = &self.demand.clocks;
        let on = |clock: NodeId, subject: &Subject| {
            subject.on_clocks.iter().copied().find(|bounds| bounds.clock == clock)
        };
        let bounds_all =
            |clock: &NodeId| certificate.subjects.iter().all(|it| on(*clock, it).is_some());
        let clock =
            named.iter().copied().filter(bounds_all).min_by_key(|it| *it != own).unwrap_or(own);
        for subject in &mut certificate.subjects {
            subject.bounds = on(clock, subject).or(subject.bounds);
        }
        for (chain, report) in
            loti.parsed.chains().zip(&loti.report.chains).filter(|_| clock == own)
        {
            if let Some(why) = Claim::of(&chain, report).and_then(|claim| self.objection(&claim)) {
                certificate.object(Standing::Doubtful, why);
            }
        }
        if named.is_empty() {
            certificate.standing = certificate.standing.max(Standing::OnUnnamedClock);
        }
    }
}

/// What the file says, and of which events.
fn statement<'l>(loti: &Loti<'l>) -> (Thesis, Vec<Record<'l>>) {
    let events: Vec<_> = loti.parsed.chains().map(|chain| chain.event).collect();
    match (loti.parsed.bundle().and_then(|it| Some((it.claim?.0, it.records))), events.len()) {
        (Some((Statement::Fork(node), _)), _) => (Thesis::Fork(node), events),
        (Some((Statement::Order { .. }, records)), _)
            if let [(_, first), .., (_, last)] = records[..] =>
        {
            (Thesis::OrderByHashes, vec![first, last])
        }
        (None, 1) => (Thesis::Time, events),
        (None, 2) => (Thesis::OrderOnClock(Order::Undetermined), events),
        _ => (Thesis::Unreadable, events),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::loti::analysis::bench::Bench;
    use crate::loti::testing::*;
    use crate::loti::wire::ChainBuf;

    /// The standing of a proof beside others, and its bounds in seconds.
    fn certify(
        proof: &ChainBuf,
        others: &[ChainBuf],
        demand: Demand,
        is_all_read: bool,
    ) -> (Standing, [i64; 2]) {
        let mut bench = Bench::default();
        others.iter().chain([proof]).for_each(|it| drop(bench.proof(it)));
        let trust = &bench.analysis.trust();
        let certifier =
            Certifier { demand: &demand, keys: &[], trust, incidents: &[], is_all_read };
        let mut result = None;
        Bench::default().show(proof, |loti| {
            let certificate = certifier.certify(loti);
            let bounds = certificate.subjects[0].bounds.unwrap();
            result = Some((
                certificate.standing,
                [bounds.lower, bounds.upper].map(|it| it.0 / second(1).0),
            ));
        });
        result.unwrap()
    }

    #[test]
    fn only_a_named_clock_and_the_right_content_give_the_best_standing() {
        let [outer, inner, stranger] = [0, 1, 2].map(Author::new);
        let first = outer.tick(0, 10, &[]);
        let lower = inner.tick(0, 11, &[&first]);
        let event = inner.event(b"will", &[&lower]);
        let upper = inner.tick(0, 12, &[&lower, &event]);
        let proof = chain(&[&first, &lower, &event, &upper, &outer.tick(0, 13, &[&first, &upper])]);
        let ask = |clock: Option<&Author>, content: &[u8], is_all_read| {
            let clocks = clock.iter().map(|it| it.id()).collect();
            let content = Some(Wanted::Bytes(content.into()));
            certify(&proof, &[], Demand { clocks, content, ..Demand::default() }, is_all_read)
        };
        assert_eq!(ask(None, b"will", true), (Standing::OnUnnamedClock, [10, 13]));
        assert_eq!(ask(Some(&outer), b"will", true), (Standing::Proven, [10, 13]));
        assert_eq!(ask(Some(&inner), b"will", true), (Standing::Proven, [11, 12]));
        assert_eq!(ask(Some(&stranger), b"will", true).0, Standing::NotWhatWasAsked);
        assert_eq!(ask(Some(&outer), b"deed", true).0, Standing::NotWhatWasAsked);
        assert_eq!(ask(Some(&outer), b"will", false).0, Standing::Doubtful);
    }

    #[test]
    fn a_fork_elsewhere_in_the_inputs_undoes_a_named_clock() {
        let node = Author::new(0);
        let start = node.tick(0, 100, &[]);
        let stories = [b"a", b"b"].map(|text| node.proof_after(&start, text, 101));
        let demand = Demand { clocks: vec![node.id()], ..Demand::default() };
        assert_eq!(
            certify(&node.proof(b"will", 1, 2), &stories, demand, true).0,
            Standing::Doubtful
        );
    }
}
