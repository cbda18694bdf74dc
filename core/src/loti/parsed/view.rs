//! A parsed packet, as every step after the parse sees it.

use smallvec::SmallVec;

use super::watch::RecordOutline;
use crate::base::finding::Finding;
use crate::base::reader::{Observer, Reader};
use crate::loti::bundle::{Bundle, BundleHead};
use crate::loti::proof::Proof;
use crate::loti::wire::{self, Chain, Datagram, Label, ParseError, Record};

/// A datagram or a file, with what the parser made of it.
#[derive(Clone, Copy, Debug)]
pub struct Parsed<'a> {
    /// As far as they were captured.
    pub bytes: &'a [u8],
    /// What the bytes turned out to be.
    pub form: Form<'a>,
    pub(super) records: &'a [RecordOutline],
    /// About the values that are odd, though nodes accept them.
    pub(crate) oddities: &'a [Finding],
}

/// What a run of LOTI bytes is, or why it does not parse as that.
#[derive(Clone, Copy, Debug)]
pub enum Form<'a> {
    /// A UDP payload.
    Datagram(Result<Datagram<'a>, ParseError>),
    /// A proof file.
    Proof(Result<Proof<'a>, ParseError>),
    /// A snapshot or an evidence file.
    Bundle(Result<BundleHead<'a>, ParseError>),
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
    #[inline]
    pub(crate) fn as_slice<T>(self, take: impl FnOnce(&[(Label, Record<'a>)]) -> T) -> T {
        let mut records = SmallVec::<[_; 16]>::new();
        records.extend(self.iter());
        take(&records)
    }
}

impl<'a> Parsed<'a> {
    /// The datagram, if the bytes parse as one.
    #[inline]
    pub fn datagram(&self) -> Option<&Datagram<'a>> {
        match &self.form {
            Form::Datagram(Ok(datagram)) => Some(datagram),
            _ => None,
        }
    }

    /// The snapshot or the evidence file, if the bytes parse as one.
    pub fn bundle(&self) -> Option<Bundle<'a>> {
        let Form::Bundle(Ok(BundleHead { claim, trailing })) = self.form else { return None };
        Some(Bundle { claim, records: self.all_records().iter().collect(), trailing })
    }

    /// Whether the bytes came as a file, and not in a datagram.
    pub fn is_file(&self) -> bool {
        !matches!(self.form, Form::Datagram(_))
    }

    /// The chains, in the order of a report's.
    pub fn chains(&self) -> impl Iterator<Item = Chain<'a>> + use<'a> {
        let (first, second) = match &self.form {
            Form::Datagram(Ok(datagram)) => (datagram.chain().copied(), None),
            Form::Proof(Ok(proof)) => (Some(proof.chain), proof.second.map(|(chain, _)| chain)),
            _ => (None, None),
        };
        first.into_iter().chain(second)
    }

    /// The records of all chains, one chain after the other.
    #[inline]
    pub fn all_records(&self) -> Records<'a> {
        Records { bytes: self.bytes, outlines: self.records }
    }

    /// The records of each of a report's chains.
    #[inline]
    pub fn lists(&self) -> impl Iterator<Item = Records<'a>> + use<'a> {
        let (lists, first_count) = match &self.form {
            Form::Proof(Ok(proof)) if proof.second.is_some() => (2, proof.chain.record_count()),
            Form::Bundle(Ok(_)) => (1, self.records.len()),
            _ => (usize::from(!self.records.is_empty()), self.records.len()),
        };
        let (bytes, (first, second)) = (self.bytes, self.records.split_at(first_count));
        [first, second].into_iter().take(lists).map(move |outlines| Records { bytes, outlines })
    }

    /// A copy of each of those lists.
    pub fn records(&self) -> Vec<Vec<(Label, Record<'a>)>> {
        self.lists().map(|list| list.iter().collect()).collect()
    }

    /// The bytes after the end. `None` if the bytes do not parse.
    pub(crate) fn trailing(&self) -> Option<&'a [u8]> {
        match &self.form {
            Form::Datagram(parsed) => parsed.as_ref().ok().map(|it| it.trailing),
            Form::Proof(parsed) => parsed.as_ref().ok().map(|it| it.trailing),
            Form::Bundle(parsed) => parsed.as_ref().ok().map(|it| it.trailing),
        }
    }

    /// Tells an observer of every field up to the end or to the fault, which no view can.
    pub(crate) fn replay(&self, reader: &mut Reader<impl Observer>) {
        // The outline has the parse's result already.
        match self.form {
            Form::Datagram(_) => drop(wire::parse::datagram(reader)),
            Form::Proof(_) => drop(loti_proof::proof::proof(reader)),
            Form::Bundle(_) => {}
        }
    }
}
