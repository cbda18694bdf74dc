//! The files that a sound response yields, for `extract` and for Wireshark's Export Objects.

use super::Loti;
use crate::proof::ProofBuf;
use crate::verify::Verdict;
use crate::wire::{Chain, Digest, NodeId};

/// A proof and its event's content. Their names come from the hash, never from the content.
pub struct Export<'a> {
    pub event: Digest,
    pub clock: NodeId,
    chain: &'a Chain<'a>,
}

impl<'a> Loti<'a> {
    pub fn export(&self, allow_unsigned: bool) -> Option<Export<'a>> {
        let sound = self.report.verdict == Verdict::Valid
            || (allow_unsigned && self.report.is_merely_unsigned());
        let datagram = self.parsed.datagram().filter(|_| sound)?;
        let chain = datagram.chain()?;
        Some(Export { event: chain.event.hash.digest()?, clock: datagram.sender, chain })
    }
}

impl Export<'_> {
    /// Each file's extension and bytes.
    pub fn files(&self) -> [(&'static str, Vec<u8>); 2] {
        let proof = ProofBuf::bounds(self.clock, self.chain.to_buf());
        [("loti", proof.encode()), ("content", self.chain.event.content().to_vec())]
    }
}
