//! Verdicts and findings for one datagram or proof file. Pure: keys and cache are arguments.
//!
//! ```
//! use loti_core::verify::{Cache, Keys, Verdict, Verifier};
//!
//! let mut file = std::fs::read("../captures/three-hops.loti")?;
//! let (keys, cache) = (Keys::default(), Cache::default());
//! let verifier = Verifier::new(&keys, &cache);
//!
//! let report = verifier.proof(&file);
//! assert_eq!(report.verdict, Verdict::Valid);
//! // The proof is worth as much as your trust in this clock.
//! let bounds = report.chains[0].bounds.unwrap();
//! println!("after {} and before {}, says {}", bounds.lower, bounds.upper, bounds.clock);
//!
//! *file.last_mut().unwrap() ^= 1;
//! assert_eq!(verifier.proof(&file).verdict, Verdict::Invalid);
//! # Ok::<(), std::io::Error>(())
//! ```

mod batch;
mod bundle;
mod cache;
mod chain;
mod curve;
mod doubt;
mod keys;
mod mistake;
mod records;
mod report;
mod shape;
mod signature;
mod verifier;
mod whole;

pub use crate::base::finding::{Code, Finding, Severity, Verdict};
pub use crate::loti::wire::bounds::Bounds;
pub(crate) use batch::Batch;
pub use cache::Cache;
pub(crate) use doubt::{
    Doubt, HASHED_REFERENCE, HASHED_TICK, can_pose_as_tick, ends_like_reference, may_be_event,
    references_only_own, succession, takes_for_event,
};
pub use keys::Keys;
pub use mistake::Mistake;
pub use report::{ChainReport, Check, RecordReport, Report};
pub use verifier::Verifier;
