//! Reads a chain from JSON, and has any missing hashes and signatures computed.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use crate::base::hex::parse_number;
use crate::base::ids::NodeId;
use crate::base::json::{HexBytes, Json, JsonError, Number, Sealing, Typed, Word};
use crate::base::time::Timestamp;
use crate::loti::craft::{Gaps, Keyring, Unsealed, seal};
use crate::loti::identity::Identity;
use crate::loti::wire::{BodyBuf, ChainBuf, RecordBuf, ReferenceBuf, Salt, Tick, WireHash};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChainJson {
    pub event: EventJson,
    pub lower: Vec<TickJson>,
    pub upper: Vec<TickJson>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EventJson {
    creator: Typed<NodeId>,
    hash: Option<HexBytes>,
    data: HexBytes,
    salt: Option<SaltJson>,
    references: Option<Vec<ReferenceJson>>,
    signature: Option<HexBytes>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TickJson {
    creator: Typed<NodeId>,
    hash: Option<HexBytes>,
    chain: Option<Number<u64>>,
    timestamp: Typed<Timestamp>,
    salt: Option<SaltJson>,
    references: Option<Vec<ReferenceJson>>,
    signature: Option<HexBytes>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReferenceJson<Hash = Option<HexBytes>> {
    pub creator: Typed<NodeId>,
    pub hash: Hash,
}

/// A string is hex, as `decode` writes it. A JSON number is taken as the salt's value.
pub struct SaltJson(pub Salt);

impl<'a> Deserialize<'a> for SaltJson {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        let Word { text, is_quoted } = Word::deserialize(deserializer)?;
        let salt = if is_quoted { text.parse() } else { parse_number(&text).map(Salt) };
        salt.map(Self).map_err(D::Error::custom)
    }
}

fn record(
    Typed(creator): Typed<NodeId>,
    hash: Option<HexBytes>,
    body: BodyBuf,
    salt: Option<SaltJson>,
    references: Option<Vec<ReferenceJson>>,
    signature: Option<HexBytes>,
) -> (RecordBuf, Gaps) {
    let numbered = references.iter().flatten().enumerate();
    let gaps = Gaps {
        hash: hash.is_none(),
        signature: signature.is_none(),
        references: references.is_none(),
        reference_hashes: numbered.filter(|(_, it)| it.hash.is_none()).map(|(at, _)| at).collect(),
    };
    let or_empty = |hash: Option<HexBytes>| WireHash(&hash.unwrap_or_default().0).into();
    let reference =
        |it: ReferenceJson| ReferenceBuf { creator: it.creator.0, hash: or_empty(it.hash) };
    let record = RecordBuf {
        creator,
        hash: or_empty(hash),
        body,
        salt: salt.map(|SaltJson(salt)| salt).unwrap_or_default(),
        references: references.into_iter().flatten().map(reference).collect(),
        signature: signature.unwrap_or_default().0,
    };
    (record, gaps)
}

impl EventJson {
    fn build(self) -> (RecordBuf, Gaps) {
        let body = BodyBuf::Content(self.data.0);
        record(self.creator, self.hash, body, self.salt, self.references, self.signature)
    }
}

impl TickJson {
    fn build(self) -> (RecordBuf, Gaps) {
        let tick = Tick { chain: self.chain.unwrap_or_default().0, timestamp: self.timestamp.0 };
        record(
            self.creator,
            self.hash,
            BodyBuf::Tick(tick),
            self.salt,
            self.references,
            self.signature,
        )
    }
}

impl ChainJson {
    /// `json` is the object that the chain was read from.
    pub fn build(self, json: &Json, sealing: &mut Sealing) -> Result<ChainBuf, JsonError> {
        let (lower, mut gaps): (Vec<_>, Vec<_>) =
            self.lower.into_iter().map(TickJson::build).unzip();
        let (event, event_gaps) = self.event.build();
        let (upper, upper_gaps): (_, Vec<_>) = self.upper.into_iter().map(TickJson::build).unzip();
        gaps.extend([event_gaps].into_iter().chain(upper_gaps));
        let event_index = lower.len();
        let place = |index: usize| match index.checked_sub(event_index) {
            None => json.member("lower").element(index),
            Some(0) => json.member("event"),
            Some(after) => json.member("upper").element(after - 1),
        };
        let is_judged = sealing.sealer.is_none();
        for (index, gaps) in gaps.iter().enumerate() {
            let keys = [
                ("hash", gaps.hash),
                ("references", gaps.references),
                ("signature", gaps.signature),
            ];
            if let Some((key, _)) = keys.iter().find(|(_, is_gap)| *is_gap && is_judged) {
                return Err(place(index).missing(key));
            }
            // A missing hash stands for the record before, and the first record has no record before it.
            if let Some(at) = gaps.reference_hashes.first().filter(|_| is_judged || index == 0) {
                return Err(place(index).member("references").element(*at).missing("hash"));
            }
        }
        let mut chain = ChainBuf { event, lower, upper };
        let Some(sealer) = sealing.sealer else { return Ok(chain) };
        let keys = Keyring(sealer.keys.iter().cloned().map(Identity::with_key).collect());
        let unsealed = seal(&mut chain, &gaps, sealer.rehash, &keys);
        for (stale, result) in
            [(true, "the old signature stays and no longer holds"), (false, "left unsigned")]
        {
            let mut records = unsealed.iter().filter(|record| record.stale == stale);
            let Some(Unsealed { index, creator, .. }) = records.next() else { continue };
            let mut warning = place(*index).error(format_args!(
                "{result}, since there is no key to sign as {creator}. Give it with --key"
            ));
            if let more @ 1.. = records.count() {
                warning.path += &format!(" and {more} more");
            }
            sealing.warnings.push(warning);
        }
        Ok(chain)
    }
}
