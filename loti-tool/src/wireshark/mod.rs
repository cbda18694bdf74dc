//! The tool's side of Wireshark: installing into it, and checking that.

mod check;
mod install;
mod plugin;
mod receipt;
mod tshark;

pub use check::check;
pub use install::{install, uninstall};
pub use tshark::{Audience, Tshark};
