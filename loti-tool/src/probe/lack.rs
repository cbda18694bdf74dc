//! The error for a check that cannot be made.

use std::fmt;

/// The stage lacks what a line needs. That skips a built-in check, and fails a user's script.
#[derive(Debug)]
pub struct Lack(pub String);

impl fmt::Display for Lack {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Lack {}
