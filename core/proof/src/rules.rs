//! The rules for one chain, one proof file and one evidence file.

use std::collections::BTreeMap;

use crate::checks::{Checked, Fault, Shortcuts, Terms};
use crate::doubt::{self, Held};
use crate::evidence::{EvidenceFile, Statement};
use crate::proof::Proof;
use crate::{Bounds, Label, Name, NodeId, PublicKey, Record, Reference};

/// Checks records that need not be linked, such as a snapshot's.
pub fn check_each(records: &[(Label, Record)], shortcuts: &mut impl Shortcuts) -> Checked {
    Checked::default().check(records, Terms::default(), shortcuts)
}

/// Checks a [labelled](crate::Chain::labelled) chain on `clock`. That node's key may be given separately.
pub fn check_chain(
    records: &[(Label, Record)],
    clock: NodeId,
    key: Option<PublicKey>,
    shortcuts: &mut impl Shortcuts,
) -> Checked {
    let mut checked = Checked::default();
    let last = records.len().saturating_sub(1);
    let [lower, upper] = [("lower", 0), ("upper", last)].map(|(side, at)| {
        let Some((end, tick)) = records.get(at).and_then(|(_, it)| Some((it, it.tick()?))) else {
            checked.faults.push((None, Fault::EmptyBound(side)));
            return None;
        };
        if end.creator != clock {
            checked.faults.push((Some(at), Fault::WrongEndpoint(clock)));
        }
        Some(tick.timestamp)
    });
    checked.bounds = lower.zip(upper).map(|(lower, upper)| Bounds { clock, lower, upper });
    if let Some(bounds) = checked.bounds.filter(|it| it.lower > it.upper) {
        checked.faults.push((Some(last), Fault::InvertedInterval(bounds)));
    }
    checked.check(records, Terms { clock: Some(clock), key, are_linked: true }, shortcuts)
}

/// Gives what each chain's checks found, and the faults of the file around them.
pub fn check_proof(proof: &Proof, shortcuts: &mut impl Shortcuts) -> (Vec<Checked>, Vec<Fault>) {
    let key = proof.public_key.try_into().ok().map(PublicKey);
    let key = key.filter(|key| key.fingerprint() == proof.reference);
    let mut faults = Vec::new();
    if key.is_none() && !proof.public_key.is_empty() {
        faults.push(Fault::HeaderKey);
    }
    let mut check =
        |records: &[(Label, Record)]| check_chain(records, proof.reference, key, shortcuts);
    let chains: Vec<_> = proof.chains().map(|chain| chain.labelled(&mut check)).collect();
    if let (Some((_, claimed)), [first, second]) = (proof.second, &chains[..])
        && let Some((first, second)) = first.bounds.zip(second.bounds)
        && first.order(&second) as i8 != claimed
    {
        faults.push(Fault::WrongOrder(first.order(&second)));
    }
    (chains, faults)
}

/// Checks every record of an evidence file, and that the records show its claim.
pub fn check_evidence(file: &EvidenceFile, shortcuts: &mut impl Shortcuts) -> Checked {
    let EvidenceFile { statement, is_signed, ref records } = *file;
    let fault = match statement {
        _ if !is_signed && records.iter().any(|(_, it)| !it.signature.is_empty()) => {
            Some(Fault::FalseClaim("no signatures, as the claim says"))
        }
        Statement::Order { earlier, later } => order_fault(earlier, later, records),
        Statement::Fork(node) => fork_fault(node, records),
    };
    let are_linked = matches!(statement, Statement::Order { .. });
    let faults = fault.map(|fault| (None, fault)).into_iter().collect();
    // Anyone could make an unsigned fork.
    let checked = Checked { faults, is_signed: is_signed || !are_linked, ..Checked::default() };
    checked.check(records, Terms { are_linked, ..Terms::default() }, shortcuts)
}

fn order_fault(earlier: Name, later: Name, records: &[(Label, Record)]) -> Option<Fault> {
    let is =
        |it: &Record, (creator, hash): Name| it.tick().is_none() && it.name() == hash.by(creator);
    Some(Fault::FalseClaim(match records {
        [(_, first), .., _] if !is(first, earlier) => "the event `earlier` as the first record",
        [_, .., (_, last)] if !is(last, later) => "the event `later` as the last record",
        [_, _, ..] => return None,
        _ => "at least both events",
    }))
}

fn fork_fault(node: NodeId, records: &[(Label, Record)]) -> Option<Fault> {
    let [(_, a), (_, b), further @ ..] = records else {
        return Some(Fault::FalseClaim("two clock events"));
    };
    let kinds: BTreeMap<_, _> =
        further.iter().map(|(_, it)| ((it.creator, it.hash.0), Held::from(it.tick()))).collect();
    let held = &|name: Reference| kinds.get(&(name.creator, name.hash.0)).copied();
    let is_settled = |tick: &Record| {
        !doubt::looks_like_event(tick)
            || !doubt::may_be_event(tick, held)
            || further.iter().any(|(_, witness)| doubt::shows_tick(witness, tick.name(), held))
    };
    let links = |later: &Record, it: &Record| later.references.iter().any(|to| to == it.name());
    Some(Fault::FalseClaim(if a.creator != node || b.creator != node {
        "two records of the node that the claim names"
    } else if a.hash == b.hash {
        "two different clock events"
    } else if doubt::succession(a).is_none() || doubt::succession(a) != doubt::succession(b) {
        "two clock events with one chain and one predecessor"
    } else if links(a, b) || links(b, a) {
        "two clock events of which neither references the other"
    } else {
        return (!is_settled(a) || !is_settled(b)).then_some(Fault::UnsettledFork);
    }))
}
