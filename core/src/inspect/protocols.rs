//! The list of protocols.

use crate::base::protocol::Protocol;

/// Every protocol. An earlier one has the first claim on a datagram, and the first is the default.
#[rustfmt::skip]
pub static PROTOCOLS: &[&Protocol] = &[
    &crate::loti::PROTOCOL,
    &crate::openmv::PROTOCOL,
    &crate::opennngp::PROTOCOL,
];

/// The protocol's place in the list.
pub(super) fn index_of(protocol: &Protocol) -> usize {
    PROTOCOLS.iter().position(|listed| *listed == protocol).unwrap_or_default()
}
