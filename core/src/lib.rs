//! Reads, writes and verifies LOTI datagrams and proof files. It does no I/O and reads no clock.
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
//! Each of them starts with an example.

#![warn(missing_docs)]

mod base;
pub mod inspect;
mod loti;
mod openmv;
mod opennngp;

pub use loti::{evidence, identity, proof, verify, wire};

/// What the project's own front ends need besides. It changes without notice.
#[doc(hidden)]
pub mod internal {
    pub use crate::base::*;
    pub mod loti {
        pub use crate::loti::*;
    }
    pub mod openmv {
        pub use crate::openmv::*;
    }
    pub mod opennngp {
        pub use crate::opennngp::*;
    }
}
