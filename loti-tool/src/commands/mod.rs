//! One module for each command.

pub mod craft;
pub mod ctl;
pub mod decode;
pub mod node;
pub mod probe;
pub mod simulate;
pub mod send;
pub mod verify;

mod audit;
mod show;
