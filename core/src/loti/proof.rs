//! Proof files (`.loti`): one chain, or two and their order, on a named node's clock.
//!
//! ```
//! let file = std::fs::read("../captures/three-hops.loti")?;
//! let proof = loti_core::proof::parse(&file)?;
//! assert_eq!(proof.chain.lower.iter().next().unwrap().creator, proof.reference);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use loti_proof::Order;
pub use loti_proof::proof::{MAGIC, Proof, ProofBuf, ProofKind, parse};
