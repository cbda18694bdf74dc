//! One packet as both front ends show it: a summary line and a tree.

mod heading;
mod measure;
mod private;
mod repeat_key;
mod summary;
mod view;
mod walk;

pub use heading::Heading;
pub use measure::{Delay, Measure, Trials};
pub(crate) use private::{private_spans, private_to};
pub use repeat_key::RepeatKey;
pub use summary::{bounds_phrase, headline, order_phrase};
pub use view::{Checked, Links, Loti, Parsed};
pub use walk::{quote, timeline};
pub(super) use {summary::summarise, walk::tree};
