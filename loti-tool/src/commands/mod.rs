//! One module for each command.

pub mod craft;
pub mod decode;
pub mod send;
pub mod verify;

mod audit;
mod show;
