//! Decides whether one LOTI file proves something. Nothing else can make a [`Proven`].
//!
//! ```no_run
//! use loti_proof::{Wanted, prove};
//!
//! // Get this id from someone whom you trust, and not from the proof.
//! let clock = "9e8dd83b91181441c6eb69b2500938b9".parse()?;
//! let deed = Wanted::Bytes(std::fs::read("deed.txt")?);
//! let proven = prove(&std::fs::read("deed.loti")?, &[clock], Some(&deed))?;
//! println!("{:?}", proven.claim());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! To audit this crate, read `judge.rs`, then [`rules`], [`checks`] and [`doubt`], and then the hash in
//! [`record`]. The rest reads and writes bytes. One file cannot show that its clock has forked, so
//! `loti_core::evidence` weighs many inputs together before it asks this crate.

#![deny(missing_docs)]

mod chain;
pub mod checks;
mod content;
pub mod doubt;
pub mod evidence;
pub mod field;
pub mod fields;
pub mod hex;
mod ids;
mod judge;
pub mod layout;
pub mod owned;
pub mod parse;
pub mod proof;
pub mod reader;
pub mod record;
pub mod rules;
pub mod time;

pub use chain::{Bounds, Chain, Order, Position, TOLERATED_SKEW};
pub use content::Wanted;
pub use ids::{Digest, Name, NodeId, PublicKey, Salt};
pub use judge::{Claim, Dated, Proven, Refusal, Sound, prove};
pub use owned::{BodyBuf, ChainBuf, HashBuf, RecordBuf, ReferenceBuf};
pub use reader::{Label, ParseError, Place, Problem};
pub use record::{Body, ClockEvents, Hashed, Record, Reference, References, Tick, WireHash};
pub use time::Timestamp;
