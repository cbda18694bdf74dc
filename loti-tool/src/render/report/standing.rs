//! The outcome for one file, sorted into what a certificate says.

use loti_core::dissect::Loti;
use loti_core::evidence::{Claims, Dated, Outcome, Reason, Refusal, Statement};
use loti_core::proof::Order;
use loti_core::verify::Bounds;
use loti_core::wire::{Chain, NodeId, Record};

use super::context::Asked;

/// Each clock costs a search of all records.
const MOST_CLOCKS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Proven,
    OnUnnamedClock,
    Unsigned,
    NotWhatWasAsked,
    Doubtful,
    Unsound,
}

impl Standing {
    pub fn of(outcome: &Outcome) -> Self {
        match outcome.as_ref().map_err(|refusal| refusal.reason) {
            Ok(_) => Self::Proven,
            Err(Reason::NoClock) => Self::OnUnnamedClock,
            Err(Reason::Unsigned) => Self::Unsigned,
            Err(
                Reason::OtherClock
                | Reason::OtherContent
                | Reason::NoEvent
                | Reason::NoPath
                | Reason::TooFewClocks,
            ) => Self::NotWhatWasAsked,
            Err(Reason::Unsound) => Self::Unsound,
            Err(_) => Self::Doubtful,
        }
    }

    /// Whether every check holds, whoever's clock it is.
    pub fn holds(self) -> bool {
        matches!(self, Self::Proven | Self::OnUnnamedClock)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Thesis {
    /// When the one subject happened.
    Time,
    /// The order of the first subject and the second, by their bounds.
    OrderOnClock(Order),
    /// Hashes lead from the first subject to the second.
    OrderByHashes,
    Fork(NodeId),
    Unreadable,
}

/// An event that a certificate speaks of.
pub struct Subject<'a> {
    pub event: Record<'a>,
    /// Whether the event holds the content that was asked about.
    pub is_wanted: bool,
    /// The bounds that the certificate states.
    pub bounds: Option<Bounds>,
    /// The bounds on each clock along the way, where nothing speaks against them.
    pub on_clocks: Vec<Bounds>,
}

pub struct Certificate<'a> {
    pub standing: Standing,
    pub thesis: Thesis,
    pub subjects: Vec<Subject<'a>>,
    /// Why the proof is not proven, unless its headline or its own findings say that.
    pub refusal: Option<&'a Refusal>,
    pub clocks_not_searched: usize,
}

impl<'a> Certificate<'a> {
    pub fn new(outcome: &'a Outcome, loti: &Loti<'a>, asked: &Asked) -> Self {
        let (standing, dates) = (Standing::of(outcome), outcome.dates());
        let subject = |event: Record<'a>, bounds, on_clocks| {
            let is_wanted =
                asked.question.content.as_ref().is_some_and(|it| it.matches(event.content()));
            Subject { event, is_wanted, bounds, on_clocks }
        };
        let (mut subjects, mut clocks_not_searched) = (Vec::new(), 0);
        for (at, chain) in loti.parsed.chains().enumerate() {
            let stated =
                dates.get(at).map(|it| it.bounds).or_else(|| loti.report.chains.get(at)?.bounds);
            let mut clocks = clocks_of(&chain, stated.filter(|_| standing.holds()));
            clocks_not_searched += clocks.drain(MOST_CLOCKS.min(clocks.len())..).count();
            let on_clocks = clocks.into_iter().filter_map(|clock| Dated::of(&chain, clock));
            let stands = |it: &Dated| {
                it.bounds.lower <= it.bounds.upper && asked.inquiry.objection(it).is_none()
            };
            subjects.push(subject(
                chain.event,
                stated,
                on_clocks.filter(stands).map(|it| it.bounds).collect(),
            ));
        }
        let claim = loti.parsed.bundle().and_then(|it| Some((it.claim?.0, it.records)));
        let thesis = match (claim, &subjects[..]) {
            (Some((Statement::Fork(node), _)), _) => Thesis::Fork(node),
            (Some((Statement::Order { .. }, records)), _)
                if let [(_, a), .., (_, b)] = records[..] =>
            {
                subjects = [a, b].map(|event| subject(event, None, Vec::new())).into();
                Thesis::OrderByHashes
            }
            (_, [_]) => Thesis::Time,
            (_, [a, b]) => Thesis::OrderOnClock(
                a.bounds.zip(b.bounds).map_or(Order::Undetermined, |(a, b)| a.order(&b)),
            ),
            _ => Thesis::Unreadable,
        };
        let is_news = |it: &&Refusal| {
            it.nearest.is_none() && !matches!(it.reason, Reason::Unsound | Reason::Doubtful)
        };
        Self {
            standing,
            thesis,
            subjects,
            refusal: outcome.as_ref().err().filter(is_news),
            clocks_not_searched,
        }
    }

    pub fn clock(&self) -> Option<NodeId> {
        Some(self.subjects.first()?.bounds?.clock)
    }
}

/// The clocks along the chain, starting with the clock of the stated bounds. Without such bounds the list is empty.
fn clocks_of(chain: &Chain, stated: Option<Bounds>) -> Vec<NodeId> {
    let Some(stated) = stated else { return Vec::new() };
    let mut clocks: Vec<_> = chain.lower.iter().map(|it| it.creator).collect();
    clocks.sort_by_key(|clock| (*clock != stated.clock, *clock));
    clocks.dedup();
    clocks
}
