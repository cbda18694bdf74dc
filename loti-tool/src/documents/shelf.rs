//! Finds documents, and pairs them with their proofs by name.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use loti_core::evidence::Wanted;
use loti_core::limits;
use loti_core::wire::{Digest, MAX_DATAGRAM, NodeId};
use sha2::{Digest as _, Sha256};
use walkdir::WalkDir;

use crate::files::{digest_of, is_shown, read_at_most};

/// How many digits of a clock's id stand in a proof's name.
const TAG: usize = 8;

#[derive(Default)]
pub struct Shelf {
    /// Each document, with its proof files.
    pub documents: BTreeMap<PathBuf, BTreeSet<PathBuf>>,
    /// The proof files whose document is missing.
    pub orphans: BTreeSet<PathBuf>,
    /// What could not be looked at, and why.
    pub unread: BTreeMap<PathBuf, String>,
}

/// `deed.pdf.9e8dd83b.loti`
pub fn proof_path(document: &Path, clock: NodeId) -> PathBuf {
    document.with_added_extension(format!("{:.TAG$}.loti", clock.to_string()))
}

pub fn is_proof(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("loti"))
}

/// The proof is called `DOCUMENT.CLOCK.loti` or `DOCUMENT.loti`.
fn document_of(proof: &Path) -> Option<PathBuf> {
    let stem = proof.with_extension("");
    let is_tag =
        |it: &OsStr| it.len() == TAG && it.as_encoded_bytes().iter().all(u8::is_ascii_hexdigit);
    let untagged = stem.extension().is_some_and(is_tag).then(|| stem.with_extension(""));
    untagged.into_iter().chain([stem]).find(|it| it.is_file() && !is_proof(it))
}

/// A path as it is shown: on one line, and as inert text.
pub fn label(path: &Path) -> String {
    let inert = |it: char| {
        if "\"'\\".contains(it) {
            it.to_string()
        } else {
            loti_core::text::Escaped(&format!("a{it}")).to_string()[1..].into()
        }
    };
    path.to_string_lossy().chars().map(inert).collect()
}

/// The document's SHA-256, and the forms in which an event may hold the document.
pub fn read_document(path: &Path) -> Result<(Digest, Vec<Wanted>)> {
    let Ok(bytes) = read_at_most(path, MAX_DATAGRAM) else {
        let digest = digest_of(&Path::new(".").join(path))?;
        return Ok((digest, vec![Wanted::DigestOf(digest)]));
    };
    let digest = Digest(Sha256::digest(&bytes).into());
    Ok((digest, vec![Wanted::DigestOf(digest), Wanted::Bytes(bytes)]))
}

pub fn read_proof(path: &Path) -> Result<Vec<u8>> {
    read_at_most(path, limits::PROOF_BYTES.most)
}

impl Shelf {
    /// Within a folder, hidden files are left out. A path that does not exist is an error.
    pub fn find(paths: &[PathBuf]) -> Result<Self> {
        let (mut shelf, mut folders) = (Self::default(), BTreeSet::new());
        for path in paths {
            let path =
                path.strip_prefix(".").ok().filter(|it| !it.as_os_str().is_empty()).unwrap_or(path);
            if path.metadata().with_context(|| format!("cannot read {}", label(path)))?.is_dir() {
                shelf.walk(path);
            } else {
                shelf.take(path);
                folders.extend(path.parent());
            }
        }
        // A document that was named alone has its proofs beside it.
        for folder in folders {
            let entries = fs::read_dir(Path::new(".").join(folder))
                .with_context(|| format!("cannot read the folder {}", label(folder)))?;
            for proof in entries
                .flatten()
                .map(|it| folder.join(it.file_name()))
                .filter(|it| is_proof(it) && it.is_file())
            {
                if let Some(proofs) =
                    document_of(&proof).and_then(|it| shelf.documents.get_mut(&it))
                {
                    proofs.insert(proof);
                }
            }
        }
        ensure!(
            shelf.documents.len() + shelf.orphans.len() + shelf.unread.len() > 0,
            "there is no document there"
        );
        Ok(shelf)
    }

    fn walk(&mut self, folder: &Path) {
        for entry in WalkDir::new(folder).into_iter().filter_entry(is_shown) {
            match entry {
                Ok(entry) if entry.depth() == 0 || entry.file_type().is_dir() => {}
                Ok(entry) => self.take(entry.path().strip_prefix(".").unwrap_or(entry.path())),
                Err(error) => {
                    let cause = error.io_error().map_or(String::new(), |it| format!(": {it}"));
                    self.unread.insert(
                        error.path().unwrap_or(folder).into(),
                        format!("it cannot be read{cause}"),
                    );
                }
            }
        }
    }

    fn take(&mut self, path: &Path) {
        if !path.is_file() {
            let why = if path.is_dir() {
                "this is a link to a folder, which is followed only if you name it on the command line"
            } else {
                "it is not a plain file"
            };
            self.unread.insert(path.into(), why.into());
        } else if !is_proof(path) {
            self.documents.entry(path.into()).or_default();
        } else if let Some(document) = document_of(path) {
            self.documents.entry(document).or_default().insert(path.into());
        } else {
            self.orphans.insert(path.into());
        }
    }
}
