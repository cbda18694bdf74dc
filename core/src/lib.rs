//! Reads, writes and verifies LOTI datagrams and proof files. It does no I/O and reads no clock.
//!
//! These modules are stable, and each starts with an example.
//!
//! | Module | To |
//! |---|---|
//! | [`wire`] | Parse and encode datagrams |
//! | [`proof`] | Parse and encode proof files |
//! | [`verify`] | Check either |
//! | [`evidence`] | Ask whether many inputs together prove something |
//! | [`identity`] | Sign records |
//! | [`inspect`] | Find and judge all packets in a stream of traffic |
//!
//! `loti-tool` and the Wireshark plugin are built on the stable modules and on the others. The others
//! may change in any release.
//!
//! Both Cargo features are on by default. `node` adds the modules `node` and `simulate`, and
//! `companions` adds the protocols `openmv` and `opennngp`.

#![deny(missing_docs)]
// A few helpers serve only the node or the companions.
#![cfg_attr(not(all(feature = "companions", feature = "node")), allow(dead_code))]

mod base;
pub mod inspect;
pub mod json;
mod loti;
#[cfg(feature = "companions")]
pub mod openmv;
#[cfg(feature = "companions")]
pub mod opennngp;
pub mod share;

pub use base::{layers, limits, random, text, tree};
pub use loti::{
    bundle, craft, dissect, evidence, identity, proof, snapshot, traffic, verify, wire,
};
#[cfg(feature = "node")]
pub use loti::{node, simulate};
