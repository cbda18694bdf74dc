//! The files that are saved for an event, by `extract` and by Wireshark's Export Objects.

use loti_proof::Sound;

use crate::loti::wire::Digest;

/// A proof and its event's content. Their names come from the hash, never from the content.
pub struct Export<'a> {
    /// The event's hash.
    pub event: Digest,
    /// Each file's extension and bytes.
    pub files: [(&'static str, &'a [u8]); 2],
}

impl<'a> Export<'a> {
    /// `None` unless the file holds an event.
    pub fn of(proof: &'a Sound) -> Option<Self> {
        let event = proof.records().into_iter().find(|record| record.tick().is_none())?;
        let files = [("loti", proof.file()), ("content", event.content())];
        Some(Self { event: event.hash.digest()?, files })
    }
}
