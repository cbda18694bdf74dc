//! One module for each command.

pub mod craft;
pub mod ctl;
pub mod decode;
pub mod extract;
pub mod generate;
pub mod node;
pub mod probe;
pub mod report;
pub mod send;
pub mod show;
pub mod simulate;
pub mod stats;
pub mod trace;
pub mod verify;
pub mod wireshark;

mod corroborate;
