//! The inside of `loti-tool`. This is a library only for the sake of the fuzz targets, and has no stable API.

#![doc(hidden)]
// Without the daemon, the helpers that only the daemon calls are unused.
#![cfg_attr(not(unix), allow(dead_code, unused_imports, unused_macros))]

mod cli;
mod control;
mod crafting;
mod cut;
#[cfg(unix)]
mod daemon;
mod documents;
mod draft;
mod environment;
mod exit;
mod files;
pub mod fuzzing;
mod interrupt;
mod keys;
mod output;
mod pattern;
mod platform;
mod probe;
mod proxy;
mod read;
mod render;
mod spool;
mod stored;
mod udp;
mod values;
mod wireshark;
mod words;
mod write;

pub use cli::main;
