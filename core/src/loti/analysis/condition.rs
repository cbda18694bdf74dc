//! Whether a network may be called healthy.

/// What the inputs allow to be said.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Healthy,
    /// An incident is still open.
    Broken,
    /// They hold no gossip with times and addresses.
    NothingToJudge,
    /// No incident is open in what was read, but something was not.
    PartlyRead,
}

impl Condition {
    /// `nodes` is how many were seen to gossip.
    pub fn of(open_incidents: usize, nodes: usize, is_all_read: bool) -> Self {
        match (open_incidents, nodes) {
            (1.., _) => Self::Broken,
            (_, 0) => Self::NothingToJudge,
            _ if is_all_read => Self::Healthy,
            _ => Self::PartlyRead,
        }
    }
}
