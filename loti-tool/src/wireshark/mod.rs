//! The tool's side of Wireshark: installing into it, and being its extcap.

mod check;
pub mod extcap;
mod install;
mod plugin;
mod receipt;
mod tshark;

pub use check::check;
pub use install::{install, uninstall};
pub use tshark::{Scope, Tshark};
