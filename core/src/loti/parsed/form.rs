//! What a packet turned out to be.

use crate::loti::bundle::BundleHead;
use crate::loti::proof::Proof;
use crate::loti::wire::{Datagram, ParseError};

/// What a run of LOTI bytes is, or why it does not parse as that.
#[derive(Clone, Copy, Debug)]
#[allow(clippy::large_enum_variant, reason = "it borrows, and lives for one match")]
pub enum Form<'a> {
    /// A UDP payload.
    Datagram(Result<Datagram<'a>, ParseError>),
    /// A proof file.
    Proof(Result<Proof<'a>, ParseError>),
    /// A snapshot or an evidence file.
    Bundle(Result<BundleHead<'a>, ParseError>),
}
