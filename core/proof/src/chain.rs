//! A chain, and what it says about the time of its event.

use std::fmt;
use std::ops::Range;

use smallvec::SmallVec;

use crate::{ClockEvents, Label, NodeId, Record, Timestamp};

/// How far apart two clocks may be, in nanoseconds, and still both be right.
pub const TOLERATED_SKEW: i64 = 2 * Timestamp::SECOND;

/// An event between the clock events that bound it.
#[derive(Clone, Copy, Debug)]
pub struct Chain<'a> {
    /// The event in question.
    pub event: Record<'a>,
    /// The clock events before the event, oldest first.
    pub lower: ClockEvents<'a>,
    /// The clock events after the event, oldest first.
    pub upper: ClockEvents<'a>,
}

impl<'a> Chain<'a> {
    /// Every record in time order: the lower bound, the event, the upper bound.
    pub fn records(&self) -> impl Iterator<Item = (Position, Record<'a>)> + Clone + use<'a> {
        let lower = self.lower.iter().enumerate().map(|(at, record)| (Position::Lower(at), record));
        let upper = self.upper.iter().enumerate().map(|(at, record)| (Position::Upper(at), record));
        lower.chain([(Position::Event, self.event)]).chain(upper)
    }

    /// Calls `take` with every record in time order, each with its label.
    #[inline(always)]
    pub fn labelled<T>(&self, take: impl FnOnce(&[(Label, Record<'a>)]) -> T) -> T {
        // A usual chain needs no allocation.
        let mut records = SmallVec::<[_; 16]>::new();
        for record in self.lower.iter() {
            records.push((Position::Lower(records.len()).label(), record));
        }
        records.push((Position::Event.label(), self.event));
        for record in self.upper.iter() {
            records.push((Position::Upper(records.len() - self.lower.len() - 1).label(), record));
        }
        take(&records)
    }

    /// The number of records, the event included.
    pub fn record_count(&self) -> usize {
        self.lower.len() + 1 + self.upper.len()
    }

    /// Where the chain stands in the parsed bytes.
    pub fn span(&self) -> Range<usize> {
        self.event.offset..self.upper.span().end
    }
}

/// Where a record stands in its chain. Positions sort in time order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Position {
    /// At this index of the lower bound.
    Lower(usize),
    /// The event itself.
    Event,
    /// At this index of the upper bound.
    Upper(usize),
}

impl Position {
    /// As a part of a field's path.
    pub fn label(self) -> Label {
        match self {
            Self::Lower(index) => Label("lower", Some(index)),
            Self::Event => Label("event", None),
            Self::Upper(index) => Label("upper", Some(index)),
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.label().fmt(f)
    }
}

/// When an event happened, on one node's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// The node whose clock gives the bounds.
    pub clock: NodeId,
    /// The event came after this time.
    pub lower: Timestamp,
    /// The event came before this time.
    pub upper: Timestamp,
}

impl Bounds {
    /// Nanoseconds from the lower bound to the upper, saturating.
    pub fn width(&self) -> i64 {
        self.upper.since(self.lower)
    }

    /// Whether these bounds of one event, on two clocks, lie too far apart for both to be right.
    pub fn contradict(&self, other: &Self) -> bool {
        self.lower.since(other.upper).max(other.lower.since(self.upper)) > TOLERATED_SKEW
    }

    /// The order of this event and another event on the same clock. Intervals that touch give no order.
    pub fn order(&self, other: &Self) -> Order {
        match (self.upper < other.lower, other.upper < self.lower) {
            (true, _) => Order::Before,
            (_, true) => Order::After,
            _ => Order::Undetermined,
        }
    }
}

/// The order of two events. The discriminant is the byte that a proof file stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The first event came first.
    Before = -1,
    /// The two intervals touch or overlap.
    Undetermined = 0,
    /// The other came first.
    After = 1,
}
