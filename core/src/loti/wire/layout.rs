//! Sizes on the wire, in bytes, and the protocol's other constants.

pub use loti_proof::layout::*;

/// The largest UDP payload over IPv4, and so the largest datagram that a node sends.
pub const MAX_DATAGRAM: usize = 65_507;

/// The largest datagram that Ethernet carries in one piece.
pub const UNFRAGMENTED: usize = 1472;
/// How many clock chains a node runs.
pub const CHAINS: usize = 4;
/// The chain that is never pruned.
pub const COARSEST: usize = CHAINS - 1;
