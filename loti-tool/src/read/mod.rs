//! Inputs of every kind, told apart by content, merged by time, and run through the inspector.

mod chunks;
mod container;
mod decoder;
mod dump;
mod gaps;
mod input;
mod json;
mod link;
mod merge;
mod pipeline;
mod select;
mod source;
mod text;
mod threads;
mod usb;

pub use decoder::Unit;
pub use input::{Input, Raw, ReadOptions};
pub use link::recognise;
pub use merge::Merged;
pub use pipeline::{Consumer, Pipeline, Reading};
pub use select::Selectors;
