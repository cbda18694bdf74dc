//! The auditor's question, put to the records of any number of inputs.
//!
//! ```
//! use loti_core::evidence::{Claim, Evidence, Question, Reason, Wanted};
//! # use loti_core::{identity::Identity, proof::ProofBuf, wire::*};
//! # let node = Identity::signed(&[7; 32]);
//! # let tick = |time| BodyBuf::Tick(Tick { chain: 0, timestamp: Timestamp(time) });
//! # let before = node.record(tick(100), Salt(1), vec![]);
//! # let story = |text: &str, salt| {
//! #     let event = node.record(BodyBuf::Content(text.into()), Salt(salt), vec![before.name()]);
//! #     let upper = vec![node.record(tick(200), Salt(salt), vec![before.name(), event.name()])];
//! #     ProofBuf::bounds(node.id, ChainBuf { event, lower: vec![before.clone()], upper }).encode()
//! # };
//! # let (trusted_clock, proof_file, other_story) = (node.id, story("my deed", 2), story("other", 3));
//!
//! let content = Some(Wanted::Bytes(b"my deed".into()));
//! let question = Question { clocks: vec![trusted_clock], content, ..Question::default() };
//!
//! let mut evidence = Evidence::default();
//! evidence.add("deed.loti", &proof_file);
//! let proven = evidence.ask(&question)?;
//! assert!(matches!(proven.claim(), Claim::Dates(dates) if dates[0].bounds.upper == Timestamp(200)));
//!
//! // A second file shows that the same clock has told another story.
//! evidence.add("other.loti", &other_story);
//! assert_eq!(evidence.ask(&question).unwrap_err().reason, Reason::Fork);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The search need not be trusted. Its result is a file, which `loti-proof` checks from the bytes. Only
//! that crate can make a [`Proven`].

mod accusations;
mod addresses;
mod alterations;
mod announcements;
mod answer;
mod body;
mod bounds;
mod docket;
mod documents;
mod excuses;
mod export;
mod forks;
mod gaps;
mod graph;
mod inquiry;
mod intake;
mod listing;
mod misses;
mod objections;
mod offsets;
mod prove;
mod question;
mod quorum;
mod readings;
mod search;
mod skew;
mod store;
mod support;
#[cfg(test)]
mod tests;

pub use crate::base::hex::Prefix;
pub use crate::base::limits::{Limit, Room};
pub use crate::base::remedies::Remedies;
pub use answer::Answer;
pub use body::{Corroboration, Evidence};
pub(crate) use docket::Accusation;
pub use documents::{Dating, Documents};
pub use export::Export;
pub use inquiry::Inquiry;
pub(crate) use intake::Intake;
pub use listing::Listed;
pub use loti_proof::evidence::Statement;
pub use loti_proof::{Claim, Dated, Name, Proven, Sound, Wanted};
pub use question::{Claims, ONLY_IF_TRUSTED, Outcome, PROVEN, Question, Reason, Refusal};
pub use support::Support;
