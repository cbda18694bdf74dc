//! The Wireshark plugin. It parses and judges nothing itself: the C shim hands it bytes, and it
//! hands back what `loti-core` makes of them.

mod bridge;
mod entry;
mod exports;
mod facts;
mod flatten;
mod frames;
mod notes;
mod numbers;
mod reading;
mod review;
mod session;
mod tables;
