//! The only way to a [`Proven`].

use std::collections::BTreeSet;
use std::fmt;

use crate::checks::Fault;
use crate::evidence::{self, Statement};
use crate::{Bounds, Chain, Digest, Name, NodeId, ParseError, Record, Wanted, proof, rules};

/// An event between two clock events of one clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dated {
    /// The event's creator and hash.
    pub event: Name,
    /// The timestamps of the two clock events.
    pub bounds: Bounds,
    /// The hashes of the two clock events, the earlier first.
    pub ends: [Digest; 2],
}

impl Dated {
    /// The bounds that the nearest clock events of `clock` give the chain's event. The chain is not checked.
    pub fn of(chain: &Chain, clock: NodeId) -> Option<Self> {
        let first = chain.lower.iter().filter(|it| it.creator == clock).last()?;
        let last = chain.upper.iter().find(|it| it.creator == clock)?;
        Some(Self {
            event: (chain.event.creator, chain.event.hash.digest()?),
            bounds: Bounds { clock, lower: first.tick()?.timestamp, upper: last.tick()?.timestamp },
            ends: [first.hash.digest()?, last.hash.digest()?],
        })
    }
}

/// What a file says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Claim {
    /// When a proof file's event happened. An order proof dates two events, and the content that was
    /// asked about may be in either.
    Dates(Vec<Dated>),
    /// What an evidence file says. The statement rests on no clock.
    Statement(Statement),
}

/// Why a file does not prove what was asked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The file does not parse.
    Malformed(ParseError),
    /// The first rule that does not hold.
    Faulty(Fault),
    /// No event in the file holds the content.
    OtherContent,
    /// The file gives no time on a named clock.
    OtherClock,
    /// Two named clocks put an event into times that cannot both be right.
    ClocksDisagree([Bounds; 2]),
    /// All else holds, but nothing is signed, so anyone could have made the file.
    Unsigned(Claim),
    /// All else holds, but no clock was named, and anyone can run a clock.
    NoClockNamed(Claim),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Malformed(error) => return error.fmt(f),
            Self::Faulty(fault) => return write!(f, "the file breaks a rule: {fault:?}"),
            Self::OtherContent => "no event in the file holds that content",
            Self::OtherClock => "the file gives no time on a clock that was named as trusted",
            Self::ClocksDisagree(_) => "two named clocks contradict each other",
            Self::Unsigned(_) => "nothing is signed, so anyone could have made the records",
            Self::NoClockNamed(_) => "no clock was named as trusted",
        })
    }
}

impl std::error::Error for Refusal {}

/// A proof file or an evidence file in which every rule holds. Soundness alone proves no time, because
/// anyone can run a clock.
#[derive(Clone, Debug)]
pub struct Sound {
    file: Vec<u8>,
    is_signed: bool,
    /// The nodes whose clocks run backwards along a chain, and so give no bounds.
    stepped_back: BTreeSet<NodeId>,
}

/// A sound, signed file that holds the content, and either rests on a named clock or needs no clock.
#[derive(Clone, Debug)]
pub struct Proven {
    sound: Sound,
    claim: Claim,
}

impl Proven {
    /// What is proven.
    pub fn claim(&self) -> &Claim {
        &self.claim
    }

    /// The file that proves the claim.
    pub fn sound(&self) -> &Sound {
        &self.sound
    }
}

/// Whether the file proves `content`, if that is given, on one of the `clocks` that you trust.
pub fn prove(file: &[u8], clocks: &[NodeId], content: Option<&Wanted>) -> Result<Proven, Refusal> {
    Sound::check(file)?.prove(clocks, content)
}

impl Sound {
    /// Checks every hash, link and signature of the file, with no shortcut.
    pub fn check(file: &[u8]) -> Result<Self, Refusal> {
        let (lists, faults) = if file.starts_with(evidence::MAGIC) {
            let parsed = evidence::parse(file).map_err(Refusal::Malformed)?;
            (vec![rules::check_evidence(&parsed, &mut ())], Vec::new())
        } else {
            rules::check_proof(&proof::parse(file).map_err(Refusal::Malformed)?, &mut ())
        };
        let of_lists = lists.iter().flat_map(|list| &list.faults).map(|(_, fault)| fault);
        if let Some(fault) = faults.iter().chain(of_lists).find(|it| **it != Fault::ShortSignature)
        {
            return Err(Refusal::Faulty(*fault));
        }
        let is_signed = lists.iter().all(|list| list.is_signed);
        let sound = Self { file: file.to_vec(), is_signed, stepped_back: BTreeSet::new() };
        let reports = sound.records().into_iter().zip(lists.iter().flat_map(|it| &it.records));
        let doubtful = reports.filter(|(_, report)| report.is_doubtful());
        Ok(Self { stepped_back: doubtful.map(|(record, _)| record.creator).collect(), ..sound })
    }

    /// The bytes that were checked.
    pub fn file(&self) -> &[u8] {
        &self.file
    }

    /// Whether every record is signed.
    pub fn is_signed(&self) -> bool {
        self.is_signed
    }

    /// Every record, in the order of the checks.
    pub fn records(&self) -> Vec<Record<'_>> {
        let labelled = match proof::parse(&self.file) {
            Ok(proof) => proof.chains().flat_map(|chain| chain.labelled(<[_]>::to_vec)).collect(),
            Err(_) => evidence::parse(&self.file).map_or(Vec::new(), |file| file.records),
        };
        labelled.into_iter().map(|(_, record)| record).collect()
    }

    /// The bounds of each event of a proof file on `clock`, which may be any clock along the chain.
    pub fn dates_on(&self, clock: NodeId) -> Option<Vec<Dated>> {
        let proof =
            proof::parse(&self.file).ok().filter(|_| !self.stepped_back.contains(&clock))?;
        proof.chains().map(|chain| Dated::of(&chain, clock)).collect()
    }

    /// The second half of [`prove`]. If several clocks are named, the file's own reference node is preferred.
    pub fn prove(&self, clocks: &[NodeId], content: Option<&Wanted>) -> Result<Proven, Refusal> {
        let mut events = self.records().into_iter().filter(|it| it.tick().is_none());
        if content.is_some_and(|wanted| !events.any(|event| wanted.matches(event.content()))) {
            return Err(Refusal::OtherContent);
        }
        let claim = match proof::parse(&self.file) {
            Ok(proof) => Claim::Dates(self.dates(proof.reference, clocks)?),
            Err(_) if !clocks.is_empty() => return Err(Refusal::OtherClock),
            Err(_) => {
                Claim::Statement(evidence::parse(&self.file).map_err(Refusal::Malformed)?.statement)
            }
        };
        match claim {
            _ if !self.is_signed => Err(Refusal::Unsigned(claim)),
            Claim::Dates(_) if clocks.is_empty() => Err(Refusal::NoClockNamed(claim)),
            _ => Ok(Proven { sound: self.clone(), claim }),
        }
    }

    fn dates(&self, own: NodeId, named: &[NodeId]) -> Result<Vec<Dated>, Refusal> {
        let clocks = if named.is_empty() { &[own] } else { named };
        let all: Vec<_> = clocks.iter().filter_map(|clock| self.dates_on(*clock)).collect();
        let pairs = all.iter().flat_map(|a| all.iter().flat_map(move |b| a.iter().zip(b)));
        if let Some(both) = pairs.map(|(a, b)| [a.bounds, b.bounds]).find(|[a, b]| a.contradict(b))
        {
            return Err(Refusal::ClocksDisagree(both));
        }
        let rank = |dates: &Vec<Dated>| (dates[0].bounds.clock != own, dates[0].bounds.clock);
        all.into_iter().min_by_key(rank).ok_or(Refusal::OtherClock)
    }
}
