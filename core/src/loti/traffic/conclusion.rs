//! What only later packets, or the end, could settle.

use super::discovery::Discovery;
use super::health::Incident;
use crate::base::finding::Finding;
use crate::base::origin::Origin;

/// What only later packets, or the end, could settle.
#[non_exhaustive]
pub enum Conclusion {
    /// A finding about an earlier packet.
    Finding {
        /// The origin of the packet that the finding is about.
        origin: Origin,
        /// What was found.
        finding: Finding,
        /// Whether the packet was already reported with this finding, as a provisional finding.
        was_told: bool,
    },
    /// A provisional finding no longer stands.
    Withdrawn {
        /// The packet that came with the finding.
        origin: Origin,
        /// What was told.
        finding: Finding,
    },
    /// A query is over, and one of its datagrams was selected.
    Discovery(Box<Discovery>),
    /// An incident has opened or closed.
    Incident(Box<Incident>),
    /// An incident will open, unless an ICMP error or a late response still explains its queries. This
    /// may be reported more than once.
    LikelyIncident(Box<Incident>),
    /// Something that the user should know about the inputs as a whole.
    Warning(String),
}
