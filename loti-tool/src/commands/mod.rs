//! One module for each command.

pub mod decode;
pub mod verify;

mod audit;
mod show;
