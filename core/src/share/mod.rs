//! Parts of captures to pass on: which frames a part needs, how to make them anonymous, and whether
//! the part still tells the same story.

mod aliases;
mod anonymiser;
mod diagnosis;
mod excerpt;
mod frames;
mod originals;
mod rewrite;

pub use anonymiser::Anonymiser;
pub use diagnosis::Diagnosis;
pub use excerpt::{Excerpt, FrameSet};
pub use frames::{Joined, Rewritten};
pub use originals::Originals;
