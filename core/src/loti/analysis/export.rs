//! The files that a sound response yields, for `extract` and for Wireshark's Export Objects.

use crate::loti::analysis::Claim;
use crate::loti::dissect::Loti;
use crate::loti::proof::ProofBuf;
use crate::loti::wire::Chain;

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
        let proof = ProofBuf::bounds(self.claim.bounds.clock, self.chain.to_buf());
        [("loti", proof.encode()), ("content", self.chain.event.content().to_vec())]
    }
}
