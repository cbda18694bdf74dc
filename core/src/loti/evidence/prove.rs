//! Makes proof files and evidence files from the graph. Each is checked as a stranger would check it.

use super::bounds::Sweep;
use super::graph::{Graph, Search, Step};
use super::pool::Index;
use crate::base::hex::Prefix;
use crate::base::text::{Brief, Count};
use crate::loti::analysis::{Claim, Objection};
use crate::loti::bundle::{Statement, encode_evidence};
use crate::loti::proof::{Order, ProofBuf, ProofKind};
use crate::loti::verify::{Bounds, Cache, Keys, Verdict, Verifier};
use crate::loti::wire::{ChainBuf, NodeId};

pub struct Proven {
    /// A proof file, or the bytes of an evidence file.
    pub file: Vec<u8>,
    pub is_signed: bool,
    /// One for each event, if it rests on a clock.
    pub bounds: Vec<Bounds>,
    pub order: Option<Order>,
}

/// What is missing, and the nodes whose backups would be likely to hold it.
#[derive(Debug)]
pub struct Unproven {
    pub missing: String,
    pub holders: Vec<NodeId>,
}

impl From<String> for Unproven {
    fn from(missing: String) -> Self {
        Self { missing, holders: Vec::new() }
    }
}

impl Proven {
    fn checked(file: Vec<u8>, bounds: Vec<Bounds>, order: Option<Order>) -> Result<Self, Unproven> {
        let (keys, cache) = (Keys::default(), Cache::default());
        let verifier = Verifier::new(&keys, &cache);
        let report = if bounds.is_empty() { verifier.bundle(&file) } else { verifier.proof(&file) };
        let is_signed = report.verdict == Verdict::Valid;
        match report.findings.iter().find(|it| it.code.verdict() != Verdict::Valid) {
            Some(flaw) => Err(format!(
                "the best that the inputs give is {}: {}",
                report.verdict, flaw.message
            )
            .into()),
            None => Ok(Self { file, is_signed, bounds, order }),
        }
    }
}

impl Graph<'_> {
    /// Why no event's hash starts so.
    pub fn no_such_event(&self, prefix: &Prefix) -> Unproven {
        let records = self.pool.all().map(|(index, _)| self.pool.record(index));
        let mut names = records.flat_map(|record| record.references.iter());
        let name = names.find(|it| prefix.starts(it.hash.0) && self.pool.index_of(*it).is_none());
        let missing = match name {
            Some(name) => format!(
                "the inputs reference {}, but hold no sound event with that hash",
                name.hash
            ),
            None => {
                "the inputs hold no sound event with that hash; its creator's backup would".into()
            }
        };
        Unproven { missing, holders: name.map(|name| name.creator).into_iter().collect() }
    }

    fn enclose(
        &self,
        sweep: &Sweep,
        event: Index,
        clock: NodeId,
    ) -> Result<(ChainBuf, Bounds), Unproven> {
        let hash = Brief(self.pool.record(event).hash.0);
        let claim = sweep.claim(event);
        let objection = claim.and_then(|claim| self.trust.objection(&claim));
        if let Some(objection) = self.trust.distrust(clock).or(objection) {
            return Err(format!("nothing is proven on the clock of {clock}: {objection}").into());
        } else if let Some(claim) = claim {
            return Ok((sweep.chain(event), claim.bounds));
        }
        let (side, links) =
            match [&sweep.lower, &sweep.upper].map(|side| side.start_of(event).is_some()) {
                [true, true] => {
                    return Err(
                        format!("the clock of {clock} runs backwards across event {hash}").into()
                    );
                }
                [false, false] => ("before or after", &self.later),
                [false, true] => ("before", &self.earlier),
                [true, false] => ("after", &self.later),
            };
        let missing =
            format!("no path of clock events links event {hash} to one of {clock} {side} it");
        Err(Unproven { missing, holders: self.unreached(event, links, clock) })
    }

    fn sweep(&self, clock: NodeId) -> Sweep<'_> {
        let mut sweep = Sweep::new(self);
        sweep.turn_to(clock);
        sweep
    }

    pub fn prove_bounds(&self, event: Index, clock: NodeId) -> Result<Proven, Unproven> {
        let (chain, bounds) = self.enclose(&self.sweep(clock), event, clock)?;
        Proven::checked(ProofBuf::bounds(clock, chain).encode(), vec![bounds], None)
    }

    /// Calls `take` with each event that the clock bounds, and a way to get its chain.
    pub fn each_on(
        &self,
        clock: NodeId,
        mut take: impl FnMut(Index, Claim, &dyn Fn() -> ChainBuf),
    ) {
        let sweep = self.sweep(clock);
        for (event, _) in sweep.bounded().filter(|(it, _)| self.pool.entry(*it).is_selected) {
            sweep
                .claim(event)
                .into_iter()
                .for_each(|claim| take(event, claim, &|| sweep.chain(event)));
        }
    }

    /// By hashes alone or, failing that, by the two events' bounds on `clock`.
    pub fn prove_order(
        &self,
        a: Index,
        b: Index,
        clock: Option<NodeId>,
    ) -> Result<Proven, Unproven> {
        if a == b {
            return Err("the two are one event".to_string().into());
        }
        let mut search = Search::new(self.pool);
        for (order, earlier, later) in [(Order::Before, a, b), (Order::After, b, a)] {
            search.clear();
            search.spread(&[later], &self.earlier, |_| Step::GoOn);
            let path: Vec<_> =
                search.way_back(earlier).into_iter().map(|it| self.pool.keyed(it)).collect();
            if let [first, .., last] = &path[..] {
                let [earlier, later] = [first, last].map(|it| (it.creator, it.compute_hash()));
                let is_signed = self.pool.entry(a).is_signed;
                let file = encode_evidence(Statement::Order { earlier, later }, is_signed, &path);
                return Proven::checked(file, Vec::new(), Some(order));
            }
        }
        let Some(clock) = clock else {
            let mut holders = self.unreached(a, &self.later, self.pool.entry(b).creator);
            let others = self.unreached(b, &self.later, self.pool.entry(a).creator);
            holders
                .extend(others.into_iter().filter(|it| !holders.contains(it)).collect::<Vec<_>>());
            let missing = "no path of records leads from either event to the other. They may have come \
                           too close together for gossip to link them; --reference asks a clock instead";
            return Err(Unproven { missing: missing.into(), holders });
        };
        let sweep = self.sweep(clock);
        let (first, a_bounds) = self.enclose(&sweep, a, clock)?;
        let (second, b_bounds) = self.enclose(&sweep, b, clock)?;
        let order = a_bounds.order(&b_bounds);
        if order == Order::Undetermined {
            return Err(format!(
                "no path of records links the two, and their bounds on the clock of {clock} touch"
            )
            .into());
        }
        let second = Some((second, order as i8));
        let proof = ProofBuf { kind: ProofKind::Order, second, ..ProofBuf::bounds(clock, first) };
        Proven::checked(proof.encode(), vec![a_bounds, b_bounds], Some(order))
    }

    pub fn prove_fork(&self, node: NodeId) -> Result<Proven, Unproven> {
        let ticks = self.clocks.get(&node).map_or(&[][..], Vec::as_slice);
        if !matches!(self.trust.distrust(node), Some(Objection::Forked(_))) {
            let ticks = Count(ticks.len(), "clock event");
            let missing = format!(
                "no two of its {ticks} in the inputs follow one predecessor. That takes \
                                   records from both of its stories, such as a backup and a proof"
            );
            return Err(Unproven { missing, holders: vec![node] });
        }
        let rivals =
            ticks.iter().filter(|tick| self.trust.convicts(self.pool.record(**tick).name()));
        let rivals: Vec<_> = rivals.map(|tick| self.pool.keyed(*tick)).collect();
        Proven::checked(encode_evidence(Statement::Fork(node), true, &rivals), Vec::new(), None)
    }
}
