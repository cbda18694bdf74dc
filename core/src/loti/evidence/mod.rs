//! Joins the records of all inputs into one graph, and proves what that shows.

mod audit;
mod bounds;
mod certificate;
mod content;
mod gaps;
mod graph;
mod listing;
mod pool;
mod prove;

pub use audit::{Answer, Audit, Demand};
pub use certificate::{Certificate, Certifier, Standing, Subject, Thesis};
pub use content::Wanted;
pub use graph::Graph;
pub use listing::{Listed, Listing};
pub use pool::{Index, Pool};
pub use prove::{Proven, Unproven};
