//! Makes a datagram as an implementation with one known mistake would.

use foldhash::HashMap;

use super::keyring::Keyring;
use super::layout::extents;
use crate::base::reader::Reader;
use crate::loti::verify::Mistake;
use crate::loti::wire::layout::{PREFIX, SIGNATURE};
use crate::loti::wire::*;

/// Why a datagram cannot be made with a mistake.
#[derive(Debug, thiserror::Error)]
pub enum MistakeError {
    /// The mistake needs a response.
    #[error("only a response can show that mistake")]
    NoChain,
    /// This node's private key is not at hand.
    #[error("the private key of {0} is needed to sign again")]
    NoKey(NodeId),
    /// The bytes would be the same as without the mistake.
    #[error(
        "this datagram would not show the mistake, which needs signatures with their keys, references, or two hops"
    )]
    NoEffect,
}

/// The datagram's bytes, as a node with this mistake would send them.
pub fn make(
    mistake: Mistake,
    mut datagram: DatagramBuf,
    keys: &Keyring,
) -> Result<Vec<u8>, MistakeError> {
    let sound = datagram.encode();
    match (mistake, &mut datagram.message) {
        (Mistake::LittleEndianLengths | Mistake::WideLengths, _) => {
            let mut bytes = sound.clone();
            for prefix in extents(&sound).into_iter().rev().filter(|it| it.is_prefix) {
                match mistake {
                    Mistake::WideLengths => {
                        drop(bytes.splice(prefix.span.start..prefix.span.start, [0; PREFIX]))
                    }
                    _ => bytes[prefix.span].reverse(),
                }
            }
            return Ok(bytes);
        }
        (Mistake::LowerReversed, MessageBuf::Response(response)) => response.chain.lower.reverse(),
        (_, MessageBuf::Response(response)) => {
            let id =
                |node| keys.find(node).and_then(|it| mistake.id(it.public_key()?)).unwrap_or(node);
            datagram.sender = id(datagram.sender);
            let mut renamed = HashMap::<HashBuf, HashBuf>::default();
            for record in response.chain.records_mut() {
                for reference in &mut record.references {
                    reference.creator = id(reference.creator);
                    reference.hash =
                        renamed.get(&reference.hash).unwrap_or(&reference.hash).clone();
                }
                let old_hash = record.hash.clone();
                remake(mistake, record, keys)?;
                record.creator = id(record.creator);
                renamed.insert(old_hash, record.hash.clone());
            }
        }
        _ => return Err(MistakeError::NoChain),
    }
    Some(datagram.encode()).filter(|bytes| *bytes != sound).ok_or(MistakeError::NoEffect)
}

fn remake(mistake: Mistake, record: &mut RecordBuf, keys: &Keyring) -> Result<(), MistakeError> {
    if let (Mistake::WrongUnit, BodyBuf::Tick(tick)) = (mistake, &mut record.body) {
        tick.timestamp.0 /= 1_000_000;
    }
    record.hash = viewed(record, |it| mistake.hash(it)).unwrap_or(record.compute_hash()).into();
    let length = record.signature.len();
    if length > 0 {
        let signer = keys.find(record.creator).ok_or(MistakeError::NoKey(record.creator))?;
        let other = viewed(record, |it| mistake.signed_bytes(it));
        record.signature = signer.sign(other.as_deref().map_or(record.hash.view(), WireHash));
        record.signature.truncate(length);
    }
    if mistake == Mistake::KeyFirst && record.signature.len() > SIGNATURE {
        record.signature.rotate_left(SIGNATURE);
    }
    Ok(())
}

fn viewed<T>(record: &RecordBuf, look: impl FnOnce(&Record) -> Option<T>) -> Option<T> {
    let mut bytes = Vec::new();
    record.put(&mut bytes);
    let read = if record.tick().is_some() { parse::clock_event } else { parse::event };
    look(&read(&mut Reader::new(&bytes, ())).ok()?)
}
