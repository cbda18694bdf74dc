//! Sizes on the wire, in bytes.

#![allow(missing_docs)]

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
