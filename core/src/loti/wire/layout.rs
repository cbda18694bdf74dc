//! Sizes on the wire, in bytes, and the protocol's other constants.

/// The largest UDP payload over IPv4, and so the largest datagram that a node sends.
pub const MAX_DATAGRAM: usize = 65_507;

/// The largest that Ethernet carries in one piece.
pub const UNFRAGMENTED: usize = 1472;
/// How many clock chains a node runs.
pub const CHAINS: usize = 4;

pub const ID: usize = 16;
pub const HASH: usize = 32;
/// The length of a blob, or the count of an array.
pub const PREFIX: usize = 4;
pub const NUMBER: usize = 8;
pub const SIGNATURE: usize = 64;
pub const KEYED_SIGNATURE: usize = SIGNATURE + 32;
pub const MIN_REFERENCE: usize = ID + PREFIX;
pub const WHOLE_REFERENCE: usize = MIN_REFERENCE + HASH;
pub const MIN_CLOCK_EVENT: usize = ID + 3 * PREFIX + 3 * NUMBER;
