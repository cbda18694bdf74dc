//! Proof files (`.loti`): one chain, or two and their order, on a named node's clock.

use nom::bytes::streaming::take;
use nom::number::streaming::be_i8;

use crate::layout::SIGNATURE;
use crate::owned::put_blob;
use crate::parse::{be_u8, be_u64, blob, chain, node_id};
use crate::reader::{Group, Observer, ParseResult, Reader};
use crate::{Chain, ChainBuf, NodeId, ParseError, Problem, fields as f};

/// The first bytes of every proof file.
pub const MAGIC: &[u8; 8] = b"LOTIPROF";
const VERSION: u64 = 1;
/// Where the bytes of the reference node's key start.
pub const KEY_OFFSET: usize = 37;

/// The question that a proof answers. The discriminant is the byte that the file stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProofKind {
    /// When did the event happen?
    Bounds = 0,
    /// Which of two events came first?
    Order = 1,
    /// What links the event to the clock?
    Chain = 2,
}

impl ProofKind {
    /// Every kind, in order.
    pub const ALL: [Self; 3] = [Self::Bounds, Self::Order, Self::Chain];

    /// The name in JSON and on the command line.
    pub fn name(self) -> &'static str {
        ["bounds", "order", "chain"][self as usize]
    }
}

/// A parsed proof file.
#[derive(Clone, Copy, Debug)]
pub struct Proof<'a> {
    /// The question that the proof answers.
    pub kind: ProofKind,
    /// The node on whose clock the bounds are.
    pub reference: NodeId,
    /// The reference node's key; empty if the node is unsigned.
    pub public_key: &'a [u8],
    /// The event and its bounds.
    pub chain: Chain<'a>,
    /// An order proof's second chain, and the order that the file claims.
    pub second: Option<(Chain<'a>, i8)>,
    /// Bytes after the end, which readers ignore.
    pub trailing: &'a [u8],
}

/// An owned [`Proof`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProofBuf {
    /// The question that the proof answers.
    pub kind: ProofKind,
    /// The node on whose clock the bounds are.
    pub reference: NodeId,
    /// The reference node's key; empty if the node is unsigned.
    pub public_key: Vec<u8>,
    /// The event and its bounds.
    pub chain: ChainBuf,
    /// An order proof's second chain, and the order that the file claims.
    pub second: Option<(ChainBuf, i8)>,
    /// Bytes after the end, which readers ignore.
    pub trailing: Vec<u8>,
}

/// Parses a proof file, without allocating.
pub fn parse(file: &[u8]) -> Result<Proof<'_>, ParseError> {
    proof(&mut Reader::new(file, ()))
}

/// Parses a proof file under an observer.
pub fn proof<'a>(r: &mut Reader<'a, impl Observer>) -> ParseResult<Proof<'a>> {
    let unknown = |expected, found| Problem::Unknown { expected, found };
    let magic = r.field(&f::PROOF_MAGIC, "magic", take(MAGIC.len()))?;
    if magic != MAGIC {
        let found = magic.try_into().map_or(0, u64::from_be_bytes);
        return Err(r.error("magic", 0, unknown("LOTIPROF", found)));
    }
    let at = r.offset();
    let version = r.field(&f::PROOF_VERSION, "version", be_u64)?;
    if version != VERSION {
        return Err(r.error("version", at, unknown("1", version)));
    }
    let at = r.offset();
    let kind = r.field(&f::PROOF_KIND, "kind", be_u8)?;
    let Some(&kind) = ProofKind::ALL.get(usize::from(kind)) else {
        return Err(r.error("kind", at, unknown("0, 1 or 2", kind.into())));
    };
    let reference = r.field(&f::PROOF_REFERENCE, "reference", node_id)?;
    let public_key = blob(r, &f::KEY_LENGTH, &f::PUBKEY, "public_key")?;
    let (chain, second) = if kind == ProofKind::Order {
        let first = numbered_chain(r, 0)?;
        let second = numbered_chain(r, 1)?;
        (first, Some((second, r.field(&f::PROOF_ORDER, "order", be_i8)?)))
    } else {
        (chain(r)?, None)
    };
    Ok(Proof { kind, reference, public_key, chain, second, trailing: r.rest() })
}

fn numbered_chain<'a>(r: &mut Reader<'a, impl Observer>, index: u8) -> ParseResult<Chain<'a>> {
    r.place.chain = Some(index);
    r.open(&f::PROOF_CHAIN);
    let chain = chain(r)?;
    r.close(Group::Other);
    r.place.chain = None;
    Ok(chain)
}

impl<'a> Proof<'a> {
    /// The proof's chain or, in an order proof, its two chains.
    pub fn chains(&self) -> impl Iterator<Item = Chain<'a>> + use<'a> {
        [self.chain].into_iter().chain(self.second.map(|(chain, _)| chain))
    }

    /// An owned copy.
    pub fn to_buf(&self) -> ProofBuf {
        ProofBuf {
            kind: self.kind,
            reference: self.reference,
            public_key: self.public_key.to_vec(),
            chain: self.chain.to_buf(),
            second: self.second.map(|(chain, order)| (chain.to_buf(), order)),
            trailing: self.trailing.to_vec(),
        }
    }
}

impl ProofBuf {
    /// A bounds proof on the clock of `reference`. The header gets that node's key, if a record carries the key.
    pub fn bounds(reference: NodeId, chain: ChainBuf) -> Self {
        let own = chain.records().filter(|record| record.creator == reference);
        let mut keys = own.filter_map(|record| record.signature.get(SIGNATURE..));
        let public_key = keys.find(|key| !key.is_empty()).unwrap_or_default().to_vec();
        drop(keys);
        let (kind, trailing) = (ProofKind::Bounds, Vec::new());
        Self { kind, reference, public_key, chain, second: None, trailing }
    }

    /// The file's bytes.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = MAGIC.to_vec();
        out.extend(VERSION.to_be_bytes());
        out.push(self.kind as u8);
        out.extend(self.reference.0);
        put_blob(&mut out, &self.public_key);
        self.chain.put(&mut out);
        if let Some((chain, order)) = &self.second {
            chain.put(&mut out);
            out.extend(order.to_be_bytes());
        }
        out.extend(&self.trailing);
        out
    }
}
