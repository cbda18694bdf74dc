//! The inside of `loti-tool`. It is a library for the sake of its fuzz targets, and has no stable API.
#![doc(hidden)]

mod capture;
mod cli;
mod commands;
mod daemon;
pub mod fuzzing;
mod input;
mod interrupt;
mod json;
mod labels;
mod output;
mod pipeline;
mod probe;
mod protocol;
mod report;
mod select;
mod sighting;
mod sink;
mod streams;
mod system;
mod target;
mod values;
mod wireshark;

pub use cli::main;
