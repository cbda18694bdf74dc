//! The mistakes that implementers make, and how each one hashes, signs or encodes.

use std::ops::Range;

use sha2::{Digest as _, Sha256};

use super::cache::Cache;
use crate::base::fields::{Field, Value};
use crate::base::finding::{Code, Finding};
use crate::base::reader::{Observer, Place, PrefixParser, Reader};
use crate::base::text::Hex;
use crate::loti::fields as f;
use crate::loti::wire::layout::{HASH, ID};
use crate::loti::wire::{Chain, Digest, Hashed, NodeId, PublicKey, Record, Timestamp, parse};

macro_rules! mistakes {
    ($($mistake:ident $name:literal $did:literal $right:literal;)*) => {
        /// A known way to get the protocol wrong.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Mistake { $(#[doc = concat!("The sender ", $did, ".")] $mistake,)* }

        impl Mistake {
            /// Every mistake.
            pub const ALL: &[Self] = &[$(Self::$mistake),*];
            const TABLE: &[[&str; 3]] = &[$([$name, $did, $right]),*];
        }
    };
}

mistakes! {
    LittleEndian "little-endian" "hashed its integers in little-endian order" "Hash them big-endian";
    LengthsHashed "lengths-hashed" "hashed the wire form, with its lengths and counts" "Hash the values alone";
    CreatorHashed "creator-hashed" "hashed the record's own creator before its other fields" "Leave the creator out";
    BareReferences "bare-references" "hashed references without their creators" "Hash each reference's creator, then its hash";
    KeyFirst "key-first" "put the key before the signature" "Put the 64 bytes of the signature first";
    PreimageSigned "preimage-signed" "signed the hashed bytes, and not their hash" "Sign the 32 bytes of the hash";
    HexSigned "hex-signed" "signed the hash as hex text" "Sign the 32 bytes of the hash";
    WrongHalf "wrong-half" "took its id from the second half of the key's SHA-256" "Take the first 16 bytes of that hash";
    KeyAsId "key-as-id" "took its id from the key itself" "Take the first 16 bytes of the key's SHA-256";
    LowerReversed "lower-reversed" "put the lower bound's newest clock event first" "Put the oldest first";
    LittleEndianLengths "little-endian-lengths" "wrote lengths and counts in little-endian order" "Write them big-endian";
    WideLengths "wide-lengths" "wrote lengths and counts in 64 bits" "Write them in 32 bits";
    WrongUnit "wrong-unit" "wrote seconds, milliseconds or microseconds for a timestamp" "Write nanoseconds";
}

/// How near the capture's time a scaled timestamp must land. A thousandfold error misses by decades.
const NEAR: i64 = 365 * 86_400 * Timestamp::SECOND;

impl Mistake {
    /// The name in JSON and on the command line.
    pub fn name(self) -> &'static str {
        Self::TABLE[self as usize][0]
    }

    /// What the sender did, and what is right.
    pub fn story(self) -> [&'static str; 2] {
        let [_, did, right] = Self::TABLE[self as usize];
        [did, right]
    }

    /// The mistake is named right after the place, since Wireshark cuts long messages.
    pub(crate) fn explain(self, finding: &mut Finding) {
        let [did, right] = self.story();
        finding.hint = Some(self.name());
        finding.message =
            finding.message.replacen(": ", &format!(": the sender {did}. {right}: "), 1);
    }

    /// `None` unless this is a mistake in hashing.
    pub(crate) fn hash(self, record: &Record) -> Option<Digest> {
        let mut hasher = match self {
            Self::CreatorHashed => Sha256::new_with_prefix(record.creator.0),
            Self::LittleEndian | Self::LengthsHashed | Self::BareReferences => Sha256::new(),
            _ => return None,
        };
        let prefix = |length: usize| (length as u32).to_be_bytes();
        record.each_hashed(|field, bytes| match (self, field) {
            (Self::LittleEndian, Hashed::Chain | Hashed::Timestamp | Hashed::Salt) => {
                bytes.iter().rev().for_each(|byte| hasher.update([*byte]));
            }
            (Self::LengthsHashed, Hashed::Content | Hashed::Hash(_)) => {
                hasher.update(prefix(bytes.len()));
                hasher.update(bytes);
            }
            (Self::LengthsHashed, Hashed::Salt) => {
                hasher.update(bytes);
                hasher.update(prefix(record.references.len()));
            }
            (Self::BareReferences, Hashed::Creator(_)) => {}
            _ => hasher.update(bytes),
        });
        Some(Digest(hasher.finalize().into()))
    }

    /// `None` unless this is a mistake in what is signed.
    pub(crate) fn signed_bytes(self, record: &Record) -> Option<Vec<u8>> {
        match self {
            Self::PreimageSigned => Some(record.preimage()),
            Self::HexSigned => Some(Hex(record.hash.0).to_string().into_bytes()),
            _ => None,
        }
    }

    /// `None` unless this is a mistake in making an id.
    pub(crate) fn id(self, key: PublicKey) -> Option<NodeId> {
        match self {
            Self::WrongHalf => Sha256::digest(key.0).last_chunk::<ID>().copied().map(NodeId),
            Self::KeyAsId => key.0.first_chunk().copied().map(NodeId),
            _ => None,
        }
    }

    fn find(explains: impl Fn(Self) -> bool) -> Option<Self> {
        Self::ALL.iter().copied().find(|mistake| explains(*mistake))
    }

    #[cold]
    pub(crate) fn in_hash(record: &Record) -> Option<Self> {
        Self::find(|it| it.hash(record).is_some_and(|hash| hash.0 == record.hash.0))
    }

    #[cold]
    pub(super) fn in_id(record: &Record, key: PublicKey, cache: &Cache) -> Option<Self> {
        let is_swapped = || {
            let (key, signature) = record.signature.split_first_chunk()?;
            let key = Some(PublicKey(*key)).filter(|key| key.fingerprint() == record.creator)?;
            cache.holds(&key, record.hash.0, signature.try_into().ok()?).then_some(Self::KeyFirst)
        };
        Self::find(|it| it.id(key) == Some(record.creator)).or_else(is_swapped)
    }

    #[cold]
    pub(super) fn in_signature(record: &Record, key: PublicKey, cache: &Cache) -> Option<Self> {
        let signature = record.signature.first_chunk()?;
        let is_signed = |bytes: Vec<u8>| cache.holds(&key, &bytes, signature);
        Self::find(|it| it.signed_bytes(record).is_some_and(is_signed))
    }

    /// Explains the faults of a lower bound that would link up the other way round.
    #[cold]
    pub(super) fn explain_order(chain: &Chain, clock: NodeId, findings: &mut [Finding]) {
        let mut turned: Vec<_> = chain.lower.iter().collect();
        turned.reverse();
        turned.push(chain.event);
        let is_linked =
            |[before, next]: &[Record; 2]| next.references.iter().any(|it| it == before.name());
        if turned.len() > 2 && turned[0].creator == clock && turned.array_windows().all(is_linked) {
            let is_due = |finding: &&mut Finding| {
                matches!(finding.code, Code::BrokenLink | Code::WrongEndpoint)
                    && finding.span.as_ref().is_some_and(|it| it.end <= chain.lower.span().end)
            };
            findings.iter_mut().filter(is_due).for_each(|it| Self::LowerReversed.explain(it));
        }
    }

    /// The other way of writing lengths and counts with which the payload would parse exactly.
    #[cold]
    pub(crate) fn in_encoding(payload: &[u8]) -> Option<Self> {
        fn parses<const WIDE: bool>(payload: &[u8]) -> bool {
            let mut reader = Reader::new(payload, OddPrefixes::<WIDE> { are_hashes_whole: true });
            let parsed = parse::datagram(&mut reader);
            parsed.is_ok_and(|it| it.trailing.is_empty()) && reader.observer.are_hashes_whole
        }
        (parses::<false>(payload).then_some(Self::LittleEndianLengths))
            .or_else(|| parses::<true>(payload).then_some(Self::WideLengths))
    }

    /// Explains all findings about such a payload.
    pub(super) fn explain_encoding(payload: &[u8], findings: &mut [Finding]) {
        Self::in_encoding(payload)
            .into_iter()
            .for_each(|mistake| findings.iter_mut().for_each(|it| mistake.explain(it)));
    }

    /// The unit in which `written` would be near `captured`, unless that unit is nanoseconds.
    pub(crate) fn unit(written: Timestamp, captured: Timestamp) -> Option<&'static str> {
        let is_near = |scale: i64| {
            let scaled = written.0.checked_mul(scale).map(Timestamp);
            scaled.is_some_and(|time| time.since(captured).saturating_abs() < NEAR)
        };
        let units =
            [(1_000, "microseconds"), (1_000_000, "milliseconds"), (Timestamp::SECOND, "seconds")];
        (!is_near(1)).then(|| units.into_iter().find(|(scale, _)| is_near(*scale)))?.map(|it| it.1)
    }
}

/// Reads lengths and counts as 64-bit numbers, or else as little-endian numbers.
pub(crate) struct OddPrefixes<const WIDE: bool> {
    are_hashes_whole: bool,
}

impl<const WIDE: bool> Observer for OddPrefixes<WIDE> {
    const ODD_PREFIX: Option<PrefixParser> = Some(|input| match WIDE {
        true => input
            .split_first_chunk()
            .and_then(|(bytes, rest)| Some((rest, u64::from_be_bytes(*bytes).try_into().ok()?))),
        false => input.split_first_chunk().map(|(bytes, rest)| (rest, u32::from_le_bytes(*bytes))),
    });

    fn field(&mut self, field: &'static Field, _: &Place, _: Range<usize>, value: Value) {
        self.are_hashes_whole &=
            !field.is(&f::HASH_LENGTH) || value == Value::Unsigned(HASH as u64);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_is_named_only_where_scaling_lands_near_the_capture() {
        let now = Timestamp(1_798_000_000_123_456_789);
        let unit = |written| Mistake::unit(Timestamp(written), now);
        assert_eq!(unit(1_797_999_990), Some("seconds"));
        assert_eq!(unit(1_797_999_990_000), Some("milliseconds"));
        assert_eq!(unit(1_797_999_990_000_000), Some("microseconds"));
        for written in [now.0, 0, 42, 17_979_999_900, i64::MAX, i64::MIN] {
            assert_eq!(unit(written), None, "{written}");
        }
        assert_eq!(Mistake::unit(Timestamp(5), Timestamp(5 * Timestamp::SECOND)), None);
    }
}
