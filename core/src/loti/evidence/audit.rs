//! The auditor's question: is this content proven, on a clock that I trust?

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashSet;

use super::bounds::Sweep;
use super::content::Wanted;
use super::graph::Graph;
use super::pool::Pool;
use crate::base::limits;
use crate::base::text::{Content, Count};
use crate::loti::analysis::{Claim, Trust};
use crate::loti::dissect::Loti;
use crate::loti::verify::{ChainReport, Code, Finding};
use crate::loti::wire::{Chain, Digest, NodeId, PublicKey, Record};

/// What must be proven. A part that is left out asks for nothing.
#[derive(Clone, Debug, Default)]
pub struct Demand {
    /// Any one of these will do.
    pub clocks: Vec<NodeId>,
    pub event: Option<Digest>,
    pub content: Option<Wanted>,
    pub allow_unsigned: bool,
    /// No message may show content.
    pub redacts: bool,
}

/// The best true answer.
#[derive(Clone, Copy, Debug)]
pub struct Answer {
    pub claim: Claim,
    /// How many more events with the demanded content are proven.
    pub others: usize,
}

/// How far a chain got with the question, least far first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Miss {
    OtherEvent,
    OtherContent,
    OtherWhiteSpace,
    OtherForm,
    Unlinked,
    Unsound,
    OtherClock,
    Distrusted,
}

/// Sorts the best claim first.
type Rank = (bool, i64, Reverse<i64>, Digest, [Digest; 2]);

pub struct Audit {
    demand: Demand,
    /// Of the demanded document, which is too large to hash again for each event.
    digest: Option<Digest>,
    pub pool: Pool,
    /// Which of them hold is known only at the end of the inputs.
    claims: BTreeMap<Rank, Claim>,
    nearest_miss: Option<(Miss, String)>,
}

impl Audit {
    pub fn new(demand: Demand, keys: &[PublicKey]) -> Self {
        Self {
            pool: Pool::new(demand.allow_unsigned, keys),
            digest: demand.content.as_ref().map(Wanted::digest),
            demand,
            claims: BTreeMap::new(),
            nearest_miss: None,
        }
    }

    pub fn trusts_any_clock(&self) -> bool {
        self.demand.clocks.is_empty()
    }

    /// A chain counts by itself, and its records count with all the others.
    pub fn consider(&mut self, loti: &Loti) {
        self.pool.add(loti, true);
        for (chain, report) in loti.parsed.chains().zip(&loti.report.chains) {
            self.note(self.judge(&chain, report));
        }
    }

    fn note(&mut self, attempt: Result<Claim, (Miss, String)>) {
        match attempt {
            Ok(claim) => {
                self.claims.insert(self.rank(&claim), claim);
                if self.claims.len() > limits::CLAIMS.most {
                    self.claims.pop_last();
                }
            }
            Err(miss) if self.nearest_miss.as_ref().is_none_or(|it| miss.0 > it.0) => {
                self.nearest_miss = Some(miss);
            }
            Err(_) => {}
        }
    }

    fn consider_graph(&mut self, graph: &Graph) {
        let mut is_wanted = vec![false; graph.pool.entries.len()];
        for index in graph.pool.events() {
            let event = graph.pool.record(index);
            let judged = self.judge_event(&event);
            is_wanted[index.at()] = judged.is_ok();
            let unlinked = || {
                (
                    Miss::Unlinked,
                    format!(
                        "expected clock events{} on both sides of event {}, found no path to them. \
                 `loti-tool prove bounds` says whose backup would hold one",
                        if self.trusts_any_clock() { "" } else { " of a --reference" },
                        event.hash,
                    ),
                )
            };
            self.note(Err(judged.err().unwrap_or_else(unlinked)));
        }
        let clocks = match &self.demand.clocks[..] {
            _ if !is_wanted.contains(&true) => Vec::new(),
            [] => graph.clocks().collect(),
            named => named.to_vec(),
        };
        let mut sweep = Sweep::new(graph);
        for clock in clocks {
            if let Some(objection) = graph.trust.distrust(clock) {
                self.note(Err((
                    Miss::Distrusted,
                    format!("nothing is proven on the clock of {clock}: {objection}"),
                )));
            }
            sweep.turn_to(clock);
            let wanted = sweep.bounded().filter(|(event, _)| is_wanted[event.at()]);
            wanted
                .filter_map(|(event, _)| sweep.claim(event))
                .for_each(|claim| self.note(Ok(claim)));
        }
    }

    /// Content existed by its earliest upper bound. Of an event, the narrowest bounds say most.
    fn rank(&self, claim: &Claim) -> Rank {
        let bounds = claim.bounds;
        let (first, second) = match self.demand.content {
            Some(_) => (bounds.upper.0, Reverse(bounds.lower.0)),
            None => (bounds.width(), Reverse(bounds.upper.0.saturating_neg())),
        };
        (!claim.is_signed, first, second, claim.event, claim.ends())
    }

    fn judge_event(&self, event: &Record) -> Result<(), (Miss, String)> {
        let hash = event.hash;
        if let Some(wanted) = self.demand.event.filter(|wanted| hash.digest() != Some(*wanted)) {
            let why = format!("expected the event {wanted}, found only others, such as {hash}");
            return Err((Miss::OtherEvent, why));
        }
        match self.demand.content.as_ref().zip(self.digest) {
            Some((wanted, digest)) if !wanted.matches(event.content()) => {
                Err(other_content(wanted, digest, event, self.demand.redacts))
            }
            _ => Ok(()),
        }
    }

    fn judge(&self, chain: &Chain, report: &ChainReport) -> Result<Claim, (Miss, String)> {
        let Demand { clocks, allow_unsigned, .. } = &self.demand;
        let hash = chain.event.hash;
        self.judge_event(&chain.event)?;
        let Some(claim) = Claim::of(chain, report).filter(|it| it.is_signed || *allow_unsigned)
        else {
            let found = match report.merely_unsigned {
                true => "unsigned (see --allow-unsigned)",
                false => report.verdict.name(),
            };
            let why = format!("expected a sound chain for event {hash}, found one that is {found}");
            return Err((Miss::Unsound, why));
        };
        let clock = claim.bounds.clock;
        if !clocks.is_empty() && !clocks.contains(&clock) {
            let named: Vec<_> = clocks.iter().map(NodeId::to_string).collect();
            let named = named.join(" or ");
            let why =
                format!("expected the clock of {named}, found event {hash} on that of {clock}");
            return Err((Miss::OtherClock, why));
        }
        Ok(claim)
    }

    pub fn finish(mut self, trust: &Trust) -> Result<Answer, Finding> {
        let pool = std::mem::take(&mut self.pool);
        self.consider_graph(&Graph::new(&pool, trust));
        let mut proven = self.claims.values().filter(|claim| trust.objection(claim).is_none());
        if let Some(&claim) = proven.next() {
            let mut others = HashSet::default();
            if self.demand.content.is_some() {
                others.extend(proven.map(|other| other.event).filter(|it| *it != claim.event));
            }
            return Ok(Answer { claim, others: others.len() });
        }
        let objection = self.claims.values().find_map(|claim| {
            let event = claim.event;
            let clock = claim.bounds.clock;
            let why = trust.objection(claim)?;
            Some(format!("event {event} has a sound chain on the clock of {clock}, but {why}"))
        });
        let nothing = || match pool.with_unsigned {
            0 => "expected a chain, found none".into(),
            _ => "expected signed records, found unsigned ones (see --allow-unsigned)".into(),
        };
        let why = objection.or(self.nearest_miss.map(|(_, why)| why));
        Err(Finding::new(Code::NotProven, why.unwrap_or_else(nothing)))
    }
}

fn other_content(wanted: &Wanted, digest: Digest, event: &Record, redacts: bool) -> (Miss, String) {
    let hash = event.hash;
    let found = event.content();
    // `echo` and most editors end a file with a line break that was never published.
    if let Wanted::Bytes(wanted) = wanted
        && wanted.trim_ascii() == found.trim_ascii()
    {
        let why = format!(
            "expected the file's {}, found {} in event {hash}, which differ only in white space \
             at the start or end, such as a final line break",
            Count(wanted.len(), "byte"),
            found.len(),
        );
        return (Miss::OtherWhiteSpace, why);
    }
    if let Some([expected, held, flag]) = wanted.other_form_in(digest, found) {
        let why =
            format!("expected {expected}, found {held} in event {hash}. Give the file with {flag}");
        return (Miss::OtherForm, why);
    }
    if redacts {
        return (
            Miss::OtherContent,
            format!("expected that content, found only others, such as event {hash}"),
        );
    }
    let found = Content::preview(found, 40);
    (Miss::OtherContent, format!("expected {wanted}, found only others, such as {found}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::loti::analysis::bench::Bench;
    use crate::loti::testing::*;
    use crate::loti::wire::ChainBuf;

    /// The second by which "will" existed, and the number of other events.
    fn ask(proofs: &[&ChainBuf]) -> Result<(i64, usize), String> {
        let mut bench = Bench::default();
        let demand = Demand { content: Some(Wanted::Bytes(b"will".into())), ..Demand::default() };
        let mut audit = Audit::new(demand, &[]);
        proofs.iter().for_each(|proof| bench.show(proof, |loti| audit.consider(loti)));
        let answer = audit.finish(&bench.analysis.trust()).map_err(|why| why.message)?;
        Ok((answer.claim.bounds.upper.0 / second(1).0, answer.others))
    }

    #[test]
    fn a_published_digest_is_not_the_content_and_is_named_as_such() {
        // By `printf will | sha256sum`.
        let digest = b"bc16f5825a9dafc8c245dc7cd93f4e671a9885035a73e6ef29c04f2d3863bfab";
        let why = ask(&[&Author::new(0).proof(digest, 1, 2)]).unwrap_err();
        assert!(why.ends_with("Give the file with --digest-of"), "{why}");
        let wanted = Wanted::DigestOf(str::from_utf8(digest).unwrap().parse().unwrap());
        assert_eq!(wanted.other_form_in(wanted.digest(), b"will").unwrap()[2], "--content");
        assert_eq!(wanted.other_form_in(wanted.digest(), b"other"), None);
    }

    #[test]
    fn content_existed_by_its_earliest_upper_bound() {
        let node = Author::new(0);
        let early = node.proof(b"will", 1, 50);
        let narrow = node.proof(b"will", 60, 61);
        assert_eq!(ask(&[&narrow, &early, &narrow, &early]), Ok((50, 1)));
        assert_eq!(ask(&[&early, &node.proof(b"other", 1, 2)]), Ok((50, 0)));
    }

    #[test]
    fn nothing_is_proven_on_a_forked_clock() {
        let node = Author::new(0);
        let start = node.tick(0, 100, &[]);
        let [a, b] = [b"a", b"b"].map(|text| node.proof_after(&start, text, 101));
        let will = node.proof(b"will", 1, 2);
        assert!(ask(&[&will, &a, &b]).unwrap_err().contains("signed two successors"));
        assert_eq!(ask(&[&will, &a, &b, &Author::new(1).proof(b"will", 5, 6)]), Ok((6, 0)));
    }

    #[test]
    fn a_forgery_without_a_trace_gives_way_to_the_nodes_real_records() {
        let node = Author::new(0);
        let forger = Author::new(1);
        let old = node.tick(0, 1, &[]);
        let real = node.proof(b"other", 100, 101);
        let tip = &real.upper[0];
        let link = forger.tick(0, 1, &[&old]);
        let will = forger.event(b"will", &[&link]);
        let posing = node.tick(0, 2, &[&will, tip]);
        let forged = chain(&[&old, &link, &will, &posing]);
        assert_eq!(ask(&[&forged]), Ok((2, 0)));
        assert!(ask(&[&forged, &real]).unwrap_err().contains("which is later"));

        let mut published = posing.clone();
        let salt = published.salt.0.to_be_bytes();
        let name = will.creator.0;
        let hash = will.hash.view().0;
        let bytes = [&[0; 8], &second(2).0.to_be_bytes(), &salt, &name[..], &hash[..24]].concat();
        published.body = content(&bytes);
        published.salt.0 = u64::from_be_bytes(hash[24..].try_into().unwrap());
        published.references.remove(0);
        let own = chain(&[tip, &published, &node.tick(0, 102, &[tip, &published])]);
        assert!(ask(&[&forged, &own]).unwrap_err().contains("shown as an event"));
    }

    #[test]
    fn a_forgery_beside_a_true_proof_takes_nothing_from_it() {
        let node = Author::new(0);
        let posing = node.tick(0, 900, &[]);
        let will = node.proof_after(&node.tick(0, 10, &[&posing]), b"will", 11);
        let mut forged = will.clone();
        forged.lower.insert(0, posing);
        forged.upper.push(node.tick(1, 901, &[&will.upper[0]]));
        assert_eq!(ask(&[&forged, &will]), Ok((11, 0)));
    }
}
