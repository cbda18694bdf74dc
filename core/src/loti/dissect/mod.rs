//! One packet as both front ends show it: a summary line and a tree.

mod context;
mod measure;
mod private;
mod repeat_key;
mod sequel;
mod summary;
mod view;
mod walk;

pub use super::parsed::{Form, Heading, Parsed, Records};
pub(crate) use context::{Alteration, Trail};
pub use context::{Comparison, Context, Placement, QueryEnd, QueryPart, Sequel};
pub(crate) use measure::{Delay, Measure, Trials};
pub(crate) use private::{private_spans, private_to};
pub(crate) use repeat_key::RepeatKey;
pub use summary::{bounds_phrase, headline};
pub use view::{Checked, Loti};
pub use walk::{quote, timeline};
pub(crate) use {summary::summarise, walk::tree};
