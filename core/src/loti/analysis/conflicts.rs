//! Finds one hash that is read in two ways: with two contents, or as both kinds of record.

use crate::base::limits::{self, Limit};
use crate::base::origin::{Origin, Spot};
use crate::base::recent::Recent;
use crate::base::text::Count;
use crate::loti::verify::{Code, Finding};
use crate::loti::wire::{Digest, Label, Record};

/// The first sight of a hash as one kind of record.
#[derive(Clone)]
struct FirstSight {
    spot: Spot,
    /// Contents with one hash are prefixes of the same bytes, so the length tells them apart.
    content_length: u32,
    is_disputed: bool,
}

#[derive(Clone)]
pub(super) struct Conflicts {
    events: Recent<Digest, FirstSight>,
    ticks: Recent<Digest, FirstSight>,
}

impl Default for Conflicts {
    fn default() -> Self {
        Self { events: Recent::new(limits::EVENTS), ticks: Recent::new(limits::CLOCK_EVENTS) }
    }
}

impl Conflicts {
    /// Takes a record whose hash holds. Each conflict is told once.
    pub fn see(&mut self, origin: Origin, position: Label, record: &Record) -> Option<Finding> {
        let hash = record.hash.digest()?;
        let content_length = record.content().len() as u32;
        let (same_kind, other_kind, [found, expected]) = match record.tick() {
            Some(_) => (&mut self.ticks, &self.events, ["a clock event", "an event"]),
            None => (&mut self.events, &self.ticks, ["an event", "a clock event"]),
        };
        let Some(first) = same_kind.get_mut(&hash) else {
            same_kind.insert(
                hash,
                FirstSight { spot: origin.spot(), content_length, is_disputed: false },
            );
            let first = other_kind.get(&hash)?.spot.seen_from(origin);
            let what = format!(
                "expected {hash} to be {expected}, as in {first}, found {found}. \
                 The hash holds for both"
            );
            let field = format_args!("{position}.hash");
            return Some(Finding::at(Code::ContentConflict, field, record.hash_span(), what));
        };
        if first.content_length == content_length || std::mem::replace(&mut first.is_disputed, true)
        {
            return None;
        }
        let what = format!(
            "expected the {} of content that event {hash} had in {}, found {content_length}. \
             The hash holds for both",
            Count(first.content_length, "byte"),
            first.spot.seen_from(origin),
        );
        Some(Finding::at(Code::ContentConflict, "event.data", record.content_span(), what))
    }

    pub fn reached(&self) -> impl Iterator<Item = Limit> + use<> {
        self.events.reached().into_iter().chain(self.ticks.reached())
    }
}

#[cfg(test)]
mod tests {
    use crate::loti::analysis::bench::Bench;
    use crate::loti::testing::*;
    use crate::loti::verify::Code::ContentConflict;
    use crate::loti::wire::{ChainBuf, Salt};

    fn assert_conflict(honest: &ChainBuf, forged: &ChainBuf) {
        for [first, second] in [[honest, forged], [forged, honest]] {
            let mut bench = Bench::default();
            assert_eq!([first, first].map(|proof| bench.proof(proof)), [[], []]);
            assert_eq!([second, second].map(|it| bench.proof(it)), [vec![ContentConflict], vec![]]);
        }
    }

    #[test]
    fn one_hash_has_one_content() {
        let honest = Author::new(0).proof(b"deed", 1, 2);
        let mut forged = honest.clone();
        let lower = honest.lower[0].name();
        let (swallowed, salt) = lower.hash.view().0.split_at(24);
        let old_salt = honest.event.salt.0.to_be_bytes();
        forged.event.body =
            content(&[b"deed", &old_salt[..], &lower.creator.0, swallowed].concat());
        forged.event.salt = Salt(u64::from_be_bytes(salt.try_into().unwrap()));
        forged.event.references.clear();
        assert_conflict(&honest, &forged);
    }

    #[test]
    fn one_hash_has_one_kind() {
        let node = Author::new(0);
        let honest = node.proof(&[0; 16], 1, 2);
        let mut posing = honest.event.clone();
        posing.body = tick(0, 0);
        assert_conflict(&honest, &node.proof_after(&posing, b"deed", 3));
    }
}
