//! Results as text, JSON, DOT and HTML.

pub mod answer;
mod corroboration;
mod coverage;
pub mod events;
pub mod fields;
pub mod health;
pub mod incidents;
pub mod metrics;
pub mod packets;
mod preimages;
pub mod report;
mod serve;
pub mod stats;
pub mod summary;
mod table;
pub mod trace;
pub mod verify;
