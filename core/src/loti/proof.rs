//! Proof files (`.loti`): one chain, or two and their order, on a named node's clock.
//!
//! ```
//! # use loti_core::{identity::Identity, proof::ProofBuf, wire::*};
//! # let node = Identity::signed(&[7; 32]);
//! # let tick = |time| BodyBuf::Tick(Tick { chain: 0, timestamp: Timestamp(time) });
//! # let before = node.record(tick(100), Salt(1), vec![]);
//! # let event = node.record(BodyBuf::Content(b"my idea".into()), Salt(2), vec![before.name()]);
//! # let upper = vec![node.record(tick(200), Salt(3), vec![before.name(), event.name()])];
//! # let file = ProofBuf::bounds(node.id, ChainBuf { event, lower: vec![before], upper }).encode();
//! // `file` has the bytes of a proof file.
//! let proof = loti_core::proof::parse(&file)?;
//! assert_eq!(proof.chain.lower.iter().next().unwrap().creator, proof.reference);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use loti_proof::Order;
pub use loti_proof::proof::{MAGIC, Proof, ProofBuf, ProofKind, parse};
