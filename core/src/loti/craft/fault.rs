//! Plants faults, for `craft`, `simulate` and `probe` alike.

use loti_proof::doubt::{HASHED_REFERENCE, HASHED_TICK};

use super::keyring::Keyring;
use super::seal::{seal, shorten_signatures, sign_again};
use crate::loti::identity::Identity;
use crate::loti::verify::Code;
use crate::loti::verify::Code::*;
use crate::loti::wire::layout::{ID, NUMBER, SIGNATURE};
use crate::loti::wire::*;

/// Every finding that a sender can cause with one datagram, in the order in which several are planted.
pub const FAULTS: &[Code] = &[
    AmbiguousKind,
    AmbiguousContent,
    BackwardClock,
    OutOfRange,
    HashLength,
    BrokenLink,
    WrongEndpoint,
    InvertedInterval,
    EmptyBound,
    InvertedRange,
    BadPath,
    ShortSignature,
    UnknownKey,
    WrongSigner,
    BadSignature,
    MissingSignature,
    HashMismatch,
    TrailingBytes,
    Truncated,
    UnknownType,
];

const SHORT_HASH: usize = 20;
const TOO_LARGE: u64 = 1 << 32;

/// A fault could not be planted.
#[derive(Debug, thiserror::Error)]
#[error("cannot plant {fault}: {why}")]
pub struct PlantError {
    fault: Code,
    why: Obstacle,
}

#[derive(Debug, thiserror::Error)]
enum Obstacle {
    #[error("only a {} can have that fault", .0.name())]
    OtherType(Kind),
    #[error("the chain lacks a bound")]
    NoBound,
    #[error("the chain is unsigned")]
    Unsigned,
    #[error("no key is spare")]
    NoSpareKey,
    #[error("the private key of {0} is needed to sign again")]
    NoKey(NodeId),
    #[error("the content is under {HASHED_REFERENCE} bytes, and {0}")]
    ShortContent(Box<Obstacle>),
}

/// The simplest type of datagram that can have the fault.
pub fn kind_for(fault: Code) -> Kind {
    match fault {
        InvertedRange | BadPath => Kind::Request,
        Truncated | UnknownType | TrailingBytes | HashLength | OutOfRange => Kind::Notification,
        _ => Kind::Response,
    }
}

/// The bytes of `datagram` with these faults. If the datagram was sound, it gets no other fault.
pub fn plant(
    faults: &[Code],
    mut datagram: DatagramBuf,
    keys: &Keyring,
) -> Result<Vec<u8>, PlantError> {
    let wanted = || FAULTS.iter().copied().filter(|fault| faults.contains(fault));
    for fault in wanted() {
        plant_in_fields(fault, &mut datagram, keys).map_err(|why| PlantError { fault, why })?;
    }
    let mut bytes = datagram.encode();
    for fault in wanted() {
        match fault {
            Truncated => bytes.truncate(bytes.len() - datagram.trailing.len() - 1),
            UnknownType => bytes[0] = Kind::ALL.len() as u8,
            _ => {}
        }
    }
    Ok(bytes)
}

fn plant_in_fields(
    fault: Code,
    datagram: &mut DatagramBuf,
    keys: &Keyring,
) -> Result<(), Obstacle> {
    let short_hash = HashBuf::from(WireHash(&[0xab; SHORT_HASH]));
    match (fault, &mut datagram.message) {
        (Truncated | UnknownType, _) => {}
        (TrailingBytes, _) => datagram.trailing.extend(b"end"),
        (HashLength, MessageBuf::Notification(tick)) => tick.last_hash = short_hash,
        (OutOfRange, MessageBuf::Notification(tick)) => tick.chain |= TOO_LARGE,
        (HashLength, MessageBuf::Request(request)) => request.event.hash = short_hash,
        (OutOfRange, MessageBuf::Request(request)) => request.hop_limit |= TOO_LARGE,
        (BadPath, MessageBuf::Request(request)) => request.path.push(datagram.sender),
        (InvertedRange, MessageBuf::Request(RequestBuf { range, .. })) => {
            let early = range.lo.min(range.hi);
            let late = range.lo.max(range.hi);
            *range = if early < late {
                TimeRange { lo: late, hi: early }
            } else {
                TimeRange { lo: late.plus(1), hi: early.plus(-1) }
            };
        }
        (_, MessageBuf::Response(response)) if kind_for(fault) != Kind::Request => {
            return plant_in_chain(fault, &mut response.chain, short_hash, keys);
        }
        _ => return Err(Obstacle::OtherType(kind_for(fault))),
    }
    Ok(())
}

fn plant_in_chain(
    fault: Code,
    chain: &mut ChainBuf,
    short_hash: HashBuf,
    keys: &Keyring,
) -> Result<(), Obstacle> {
    let (Some(first), Some(last)) =
        (chain.lower.first().and_then(RecordBuf::tick), chain.upper.last().cloned())
    else {
        return if fault == EmptyBound { Ok(()) } else { Err(Obstacle::NoBound) };
    };
    if last.signature.is_empty()
        && matches!(
            fault,
            ShortSignature | UnknownKey | WrongSigner | BadSignature | MissingSignature
        )
    {
        return Err(Obstacle::Unsigned);
    }
    let is_stranger =
        |other: &Identity| other.id != last.creator && other.id != chain.event.creator;
    let stranger = (0..Identity::SAMPLES)
        .rev()
        .map(Identity::sample)
        .find(is_stranger)
        .ok_or(Obstacle::NoSpareKey)?;
    let mut changed = last.clone();
    let mut tick = last.tick().unwrap_or(first);
    match fault {
        EmptyBound => chain.upper.clear(),
        UnknownKey => shorten_signatures(chain),
        WrongSigner => chain.event.signature = stranger.sign(chain.event.hash.view()),
        MissingSignature => chain.event.signature.clear(),
        BadSignature => chain.lower[0].signature.iter_mut().take(1).for_each(|byte| *byte ^= 1),
        HashMismatch => match &mut chain.event.body {
            BodyBuf::Content(content) if !content.is_empty() => content[0] ^= 0x20,
            _ => chain.event.salt.0 ^= 1,
        },
        ShortSignature => chain.lower[0].signature.truncate(SIGNATURE),
        AmbiguousContent => recut(chain, keys)?,
        AmbiguousKind => {
            let mut content = [&[0; 4], chain.event.content()].concat();
            let past_tick = content.len().saturating_sub(HASHED_TICK);
            content.resize(HASHED_TICK + past_tick.next_multiple_of(HASHED_REFERENCE), b'.');
            republish(chain, content, keys)?;
        }
        BackwardClock => {
            let ahead = Tick { timestamp: tick.timestamp.plus(Timestamp::SECOND), ..tick };
            let sender = match keys.find(last.creator) {
                _ if last.signature.is_empty() => &Identity::unsigned(last.creator),
                found => found.ok_or(Obstacle::NoKey(last.creator))?,
            };
            for tick in [ahead, tick] {
                let before = chain.upper.last().map(RecordBuf::name).into_iter().collect();
                chain.upper.push(sender.record(BodyBuf::Tick(tick), last.salt, before));
            }
        }
        WrongEndpoint => {
            let mut foreign = stranger.record(last.body.clone(), last.salt, vec![last.name()]);
            foreign.signature.truncate(last.signature.len());
            chain.upper.push(foreign);
        }
        // The other faults change the last record, which nothing references, and then hash and sign it again.
        _ => {
            match fault {
                OutOfRange => tick.chain |= TOO_LARGE,
                InvertedInterval => tick.timestamp = first.timestamp.plus(-Timestamp::SECOND),
                HashLength => {
                    changed.references.push(ReferenceBuf { creator: stranger.id, hash: short_hash })
                }
                _ => {
                    let before = chain.records().nth_back(1).map(RecordBuf::name);
                    changed.references.retain(|reference| Some(reference) != before.as_ref());
                }
            }
            changed.body = BodyBuf::Tick(tick);
            changed.hash = changed.compute_hash().into();
            if !changed.signature.is_empty() && !sign_again(&mut changed, keys) {
                return Err(Obstacle::NoKey(changed.creator));
            }
            chain.upper.pop();
            chain.upper.push(changed);
        }
    }
    Ok(())
}

/// Gives the event other content, and hashes and signs all later records again.
fn republish(chain: &mut ChainBuf, content: Vec<u8>, keys: &Keyring) -> Result<(), Obstacle> {
    chain.event.body = BodyBuf::Content(content);
    seal(chain, &[], true, keys)
        .first()
        .map_or(Ok(()), |unsealed| Err(Obstacle::NoKey(unsealed.creator)))
}

/// Moves the content's end into the salt and a new reference, which leaves the hash as it is.
fn recut(chain: &mut ChainBuf, keys: &Keyring) -> Result<(), Obstacle> {
    let mut content = chain.event.content().to_vec();
    if content.len() < HASHED_REFERENCE {
        content.extend([b'.'; HASHED_REFERENCE]);
        republish(chain, content.clone(), keys)
            .map_err(|why| Obstacle::ShortContent(Box::new(why)))?;
    }
    let event = &mut chain.event;
    let mut moved = content.split_off(content.len() - HASHED_REFERENCE);
    moved.extend(event.salt.0.to_be_bytes());
    let salt = &moved[..NUMBER];
    let creator = &moved[NUMBER..][..ID];
    let hash = &moved[NUMBER + ID..];
    event.salt = Salt(u64::from_be_bytes(salt.try_into().unwrap_or_default()));
    let creator = NodeId(creator.try_into().unwrap_or_default());
    event.references.insert(0, ReferenceBuf { creator, hash: WireHash(hash).into() });
    event.body = BodyBuf::Content(content);
    Ok(())
}

/// The response with a rival in place of its last clock event. Both responses are sound, and together
/// they show a fork.
pub fn fork(mut datagram: DatagramBuf, sender: &Identity) -> Option<Vec<u8>> {
    let MessageBuf::Response(response) = &mut datagram.message else { return None };
    let last = response.chain.upper.pop()?;
    response.chain.upper.push(sender.record(last.body, Salt(!last.salt.0), last.references));
    Some(datagram.encode())
}
