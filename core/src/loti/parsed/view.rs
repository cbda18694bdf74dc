//! A parsed packet, as every step after the parse sees it.

use smallvec::SmallVec;

use super::form::Form;
use super::outline::Outline;
use super::watch::RecordOutline;
use crate::base::finding::Finding;
use crate::base::reader::{Observer, Reader};
use crate::loti::bundle::{Bundle, BundleHead};
use crate::loti::wire::{self, Chain, Datagram, Label, Record};

/// A datagram or a file, with what the parser made of it.
#[derive(Clone, Copy, Debug)]
pub struct Parsed<'a> {
    /// The packet's bytes, as far as they were captured.
    pub bytes: &'a [u8],
    outline: &'a Outline,
}

impl Outline {
    /// `bytes` must be the bytes that were parsed.
    #[inline]
    pub fn view<'a>(&'a self, bytes: &'a [u8]) -> Parsed<'a> {
        Parsed { bytes, outline: self }
    }
}

/// The records of one chain in time order, or all records of a snapshot or an evidence file.
#[derive(Clone, Copy)]
pub struct Records<'a> {
    bytes: &'a [u8],
    outlines: &'a [RecordOutline],
}

impl<'a> Records<'a> {
    /// Each record, with its label.
    #[inline]
    pub fn iter(
        self,
    ) -> impl DoubleEndedIterator<Item = (Label, Record<'a>)> + ExactSizeIterator + Clone {
        self.outlines.iter().map(|it| (it.label, it.view(self.bytes)))
    }

    /// Calls `take` with all records. A usual chain needs no allocation for that.
    #[inline(always)]
    pub(crate) fn as_slice<T>(self, take: impl FnOnce(&[(Label, Record<'a>)]) -> T) -> T {
        let mut records = SmallVec::<[_; 16]>::new();
        for outline in self.outlines {
            records.push((outline.label, outline.view(self.bytes)));
        }
        take(&records)
    }
}

impl<'a> Parsed<'a> {
    /// What the bytes turned out to be.
    pub fn form(&self) -> Form<'a> {
        self.outline.form(self.bytes)
    }

    /// The datagram, if the bytes parse as one.
    #[inline(always)]
    pub fn datagram(&self) -> Option<Datagram<'a>> {
        self.outline.datagram(self.bytes)
    }

    /// The snapshot or the evidence file, if the bytes parse as one.
    pub fn bundle(&self) -> Option<Bundle<'a>> {
        let Form::Bundle(Ok(BundleHead { claim, trailing })) = self.form() else { return None };
        Some(Bundle { claim, records: self.all_records().iter().collect(), trailing })
    }

    /// Whether the bytes came as a file, and not in a datagram.
    #[inline]
    pub fn is_file(&self) -> bool {
        self.outline.is_file()
    }

    #[inline]
    pub(crate) fn is_plain_notification(&self) -> bool {
        self.outline.is_plain_notification(self.bytes)
    }

    /// The findings about values that are odd, though nodes accept them.
    pub(crate) fn oddities(&self) -> &'a [Finding] {
        self.outline.oddities()
    }

    /// The chains, in the order of a report's.
    pub fn chains(&self) -> impl Iterator<Item = Chain<'a>> + use<'a> {
        let (first, second) = match self.outline.has_records().then(|| self.form()) {
            Some(Form::Datagram(Ok(datagram))) => (datagram.chain().copied(), None),
            Some(Form::Proof(Ok(proof))) => {
                (Some(proof.chain), proof.second.map(|(chain, _)| chain))
            }
            _ => (None, None),
        };
        first.into_iter().chain(second)
    }

    /// The records of all chains, one chain after the other.
    #[inline]
    pub fn all_records(&self) -> Records<'a> {
        Records { bytes: self.bytes, outlines: self.outline.records() }
    }

    /// The records of each of a report's chains.
    #[inline]
    pub fn lists(&self) -> impl Iterator<Item = Records<'a>> + use<'a> {
        let (lists, first_count) = self.outline.lists();
        let (bytes, (first, second)) = (self.bytes, self.outline.records().split_at(first_count));
        [first, second].into_iter().take(lists).map(move |outlines| Records { bytes, outlines })
    }

    /// A copy of each list of records.
    pub fn records(&self) -> Vec<Vec<(Label, Record<'a>)>> {
        self.lists().map(|list| list.iter().collect()).collect()
    }

    /// The bytes after the end. `None` if the bytes do not parse.
    pub(crate) fn trailing(&self) -> Option<&'a [u8]> {
        self.outline.trailing(self.bytes)
    }

    /// Parses again, and tells an observer of every field up to the end or to the fault. A view does not
    /// keep that much.
    pub(crate) fn replay(&self, reader: &mut Reader<impl Observer>) {
        // The outline has the parse's result already.
        match self.form() {
            Form::Datagram(_) => drop(wire::parse::datagram(reader)),
            Form::Proof(_) => drop(loti_proof::proof::proof(reader)),
            Form::Bundle(_) => {}
        }
    }
}
