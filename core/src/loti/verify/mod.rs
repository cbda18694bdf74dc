//! Verdicts and findings for one datagram or proof file. Pure: keys and cache are arguments.
//! To ask whether something is proven, use [`evidence`](crate::evidence).
//!
//! ```
//! use loti_core::verify::{Cache, Keys, Verdict, Verifier};
//!
//! # use loti_core::{identity::Identity, proof::ProofBuf, wire::*};
//! # let node = Identity::signed(&[7; 32]);
//! # let tick = |time| BodyBuf::Tick(Tick { chain: 0, timestamp: Timestamp(time) });
//! # let before = node.record(tick(100), Salt(1), vec![]);
//! # let event = node.record(BodyBuf::Content(b"my idea".into()), Salt(2), vec![before.name()]);
//! # let upper = vec![node.record(tick(200), Salt(3), vec![before.name(), event.name()])];
//! # let mut file = ProofBuf::bounds(node.id, ChainBuf { event, lower: vec![before], upper }).encode();
//! // `file` has the bytes of a proof file.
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
//! ```

mod batch;
mod cache;
mod curve;
mod keys;
mod mistake;
mod report;
mod shape;
mod signature;
#[cfg(test)]
mod tests;
mod verifier;
mod whole;
mod wording;

pub use crate::base::finding::{Code, Finding, Severity, Verdict};
pub(crate) use batch::Batch;
pub use cache::Cache;
pub use keys::Keys;
pub use loti_proof::Bounds;
pub use loti_proof::checks::{Check, RecordReport};
pub use mistake::Mistake;
pub(crate) use mistake::OddPrefixes;
pub use report::{ChainReport, Report};
pub use verifier::Verifier;
