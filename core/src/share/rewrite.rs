//! Writes an anonymous copy of each field as the parser reads it. The copy starts as zeros, so what
//! the parser does not reach is blank.

use std::marker::PhantomData;
use std::ops::Range;

use loti_proof::doubt::{SWALLOWED_REFERENCE, can_pose_as_tick, ends_like_reference};

use super::aliases::{Aliases, Use};
use crate::base::fields::{Field, FieldKind, Value};
use crate::base::reader::{Observer, Place, PrefixParser, Reader};
use crate::base::text::REDACTED;
use crate::loti::wire::layout::{ID, PREFIX};
use crate::loti::wire::{Hashed, NodeId, Record, parse};

/// `P` says how lengths and counts are written.
pub(super) struct Rewrite<'a, P = ()> {
    aliases: &'a mut Aliases,
    old: &'a [u8],
    pub new: Vec<u8>,
    /// The hash of the record that is being read.
    hash: &'a [u8],
    signs: bool,
    prefixes: PhantomData<P>,
}

impl<'a, P> Rewrite<'a, P> {
    pub fn new(aliases: &'a mut Aliases, old: &'a [u8], signs: bool) -> Self {
        let (new, prefixes) = (vec![0; old.len()], PhantomData);
        Self { aliases, old, new, hash: &[], signs, prefixes }
    }
}

impl<P: Observer> Observer for Rewrite<'_, P> {
    const ODD_PREFIX: Option<PrefixParser> = P::ODD_PREFIX;

    fn field(&mut self, field: &'static Field, _: &Place, span: Range<usize>, value: Value) {
        let (old, new) = (&self.old[span.clone()], &mut self.new[span]);
        match (field.kind, value) {
            (FieldKind::NodeId, _) => {
                new.copy_from_slice(&self.aliases.id(NodeId(old.try_into().unwrap_or_default())).0)
            }
            (FieldKind::Hash, _) => {
                self.hash = old;
                self.aliases.hash(old, new);
            }
            (FieldKind::Content, _) => {
                self.aliases.noise(Use::Content, &[self.hash, old], new);
                new.iter_mut().for_each(|byte| *byte = b'a' + *byte % 26);
            }
            (FieldKind::Hex { .. }, _) if REDACTED.starts_with(old) => new.copy_from_slice(old),
            (FieldKind::Hex { .. }, _) => self.aliases.noise(Use::Salt, &[old], new),
            // No datagram holds so much, and the new number is just as wrong.
            (FieldKind::Prefix, Value::Unsigned(0x1_0000..)) => new.fill(0xff),
            (FieldKind::Unsigned { .. }, Value::Unsigned(0x1_0000_0000..)) => {
                new.copy_from_slice(&(1_u64 << 32).to_be_bytes())
            }
            (FieldKind::Timestamp, Value::Signed(time)) => {
                new.copy_from_slice(&self.aliases.originals.time_for(time).to_be_bytes())
            }
            (FieldKind::Named { .. } | FieldKind::Prefix | FieldKind::Unsigned { .. }, _) => {
                new.copy_from_slice(old)
            }
            // The signature is made once all of its record has been read.
            _ if P::ODD_PREFIX.is_none() => {}
            _ => self.aliases.noise(Use::Signature, &[old], new),
        }
    }

    fn record(&mut self, old: &Record, _: &Place) {
        if P::ODD_PREFIX.is_some() {
            return;
        }
        // These traces of forgery are in the content.
        let content = &mut self.new[if old.tick().is_some() { 0..0 } else { old.content_span() }];
        if can_pose_as_tick(old.content()) {
            content[..PREFIX].fill(0);
        }
        if ends_like_reference(old.content(), old.creator) {
            let start = content.len() - SWALLOWED_REFERENCE;
            content[start..][..ID].copy_from_slice(&self.aliases.id(old.creator).0);
        }
        let hash = old.hash.digest();
        if let Some(mut preimage) =
            hash.and_then(|it| self.aliases.shared_preimages.get(&it)).map(Vec::as_slice)
            && hash == Some(old.compute_hash())
        {
            for (_, span) in hashed_spans(old) {
                let Some(piece) = preimage.split_off(..span.len()) else { break };
                self.new[span].copy_from_slice(piece);
            }
        }
        if self.signs && !old.signature.is_empty() {
            let mut reader = Reader::at(&self.new[old.span()], old.offset);
            let new = if old.tick().is_some() {
                parse::clock_event(&mut reader)
            } else {
                parse::event(&mut reader)
            };
            if let Ok(new) = new {
                let signature = self.aliases.signature(old, &new);
                self.new[old.signature_span()].copy_from_slice(signature);
            }
        }
    }
}

/// Where each field that the record's hash covers stands in the parsed bytes, in the order of hashing.
pub(super) fn hashed_spans(record: &Record) -> Vec<(Hashed, Range<usize>)> {
    let (mut spans, mut at) = (Vec::new(), record.hash_span().end);
    record.each_hashed(|field, bytes| {
        let has_prefix = matches!(field, Hashed::Content | Hashed::Creator(0) | Hashed::Hash(_));
        at += if has_prefix { PREFIX } else { 0 };
        spans.push((field, at..at + bytes.len()));
        at += bytes.len();
    });
    spans
}
