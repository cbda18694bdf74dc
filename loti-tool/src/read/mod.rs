//! Inputs of every kind, told apart by content, merged by time, and run through the inspector.

mod chunks;
mod container;
mod decoder;
mod dump;
mod folder;
mod gaps;
mod input;
mod joined;
mod json;
mod merge;
mod names;
mod offsets;
mod paste;
mod pasted;
mod pipeline;
mod records;
mod select;
mod source;
mod text;
mod threads;
mod unpack;

pub use folder::list_folder;
pub use input::{Input, Raw, ReadOptions};
pub use merge::Merged;
pub use names::read_names;
pub use paste::one_pasted;
pub use pipeline::{Consumer, Pipeline, Reading};
pub use records::PastLimit;
pub use select::{Moment, Selectors};
pub use unpack::is_capture;
