//! What a chain says about the time of its event.

use crate::base::ids::NodeId;
use crate::base::time::Timestamp;

/// When an event happened, on one node's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// The node whose clock it is.
    pub clock: NodeId,
    /// The event came after this.
    pub lower: Timestamp,
    /// The event came before this.
    pub upper: Timestamp,
}

impl Bounds {
    /// Nanoseconds from the lower bound to the upper, saturating.
    pub fn width(&self) -> i64 {
        self.upper.since(self.lower)
    }

    /// How this event stands to another on the same clock. Intervals that touch give no order.
    pub fn order(&self, other: &Self) -> Order {
        match (self.upper < other.lower, other.upper < self.lower) {
            (true, _) => Order::Before,
            (_, true) => Order::After,
            _ => Order::Undetermined,
        }
    }
}

/// How one event stands to another. The discriminant is its byte in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// This one came first.
    Before = -1,
    /// The two intervals touch or overlap.
    Undetermined = 0,
    /// The other came first.
    After = 1,
}
