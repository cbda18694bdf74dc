//! How much the page keeps.

pub const FINDINGS_PER_CODE: usize = 10;
/// This does not count the queries that a finding links to.
pub const DISCOVERIES_PER_OUTCOME: usize = 3;
pub const MOST_FILES: usize = 20;
/// More are kept than shown, since some may prove nothing in the end.
pub const MOST_KEPT: usize = 1024;
pub const MOST_COUNTED: usize = 1 << 18;
