//! The files that a sound response yields, for `extract` and for Wireshark's Export Objects.

use crate::loti::analysis::Claim;
use crate::loti::dissect::Loti;
use crate::loti::proof::ProofBuf;
use crate::loti::wire::{Chain, ChainBuf};

/// Each file's extension and bytes.
pub type Files = [(&'static str, Vec<u8>); 2];

/// A proof and its event's content. Their names come from the hash, never from the content.
pub struct Export<'a> {
    /// Other inputs may yet speak against it.
    pub claim: Claim,
    pub(super) chain: Chain<'a>,
}

impl<'a> Loti<'a> {
    pub fn export(&self, allow_unsigned: bool) -> Option<Export<'a>> {
        let chain = *self.parsed.datagram()?.chain()?;
        let claim = Claim::of(&chain, self.report.chains.first()?)?;
        (claim.is_signed || allow_unsigned).then_some(Export { claim, chain })
    }
}

impl Export<'_> {
    pub fn files(&self) -> Files {
        files_of(&self.claim, self.chain.to_buf())
    }
}

pub fn files_of(claim: &Claim, chain: ChainBuf) -> Files {
    let content = chain.event.content().to_vec();
    [("loti", ProofBuf::bounds(claim.bounds.clock, chain).encode()), ("content", content)]
}
