//! The node's records in a redb file.

use std::collections::BTreeSet;
use std::fs::{self, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use loti_core::internal::loti::bundle::SNAPSHOT_MAGIC;
use loti_core::internal::loti::node::{Entry, History, Node};
use loti_core::wire::NodeId;
use redb::{Database, DatabaseError, ReadOnlyDatabase};

use crate::stored::{self, EVENTS, FORMAT, META, RECORDS, Stored};

const IN_USE: &str = "another node has it open";
const LMDB_ADVICE: &str = "it is lotid's own LMDB store. Run `db-backup FILE` on lotid, and start \
    this node with a new --store and --restore FILE";

pub struct Store {
    pub path: PathBuf,
    database: Database,
    changed: BTreeSet<Entry>,
    anew: bool,
    /// Peers and routes, as the next commit writes them.
    pub links: String,
}

impl Store {
    pub fn open(path: &Path, owner: NodeId) -> Result<(Self, History)> {
        Self::create(path, owner).and_then(|()| Self::try_open(path, owner)).with_context(|| {
            format!("cannot use the store {}, and left it untouched", path.display())
        })
    }

    /// A new store gets its name only once it is whole.
    fn create(path: &Path, owner: NodeId) -> Result<()> {
        if path.symlink_metadata().is_ok() {
            return Ok(());
        }
        let hidden =
            tempfile::NamedTempFile::new_in(std::path::absolute(path)?.with_file_name("."))?;
        drop(Self::try_open(hidden.path(), owner)?);
        let folder = fs::File::open(hidden.path().with_file_name("."))?;
        hidden.persist_noclobber(path)?;
        Ok(folder.sync_all()?)
    }

    fn try_open(path: &Path, owner: NodeId) -> Result<(Self, History)> {
        ensure!(!path.join("data.mdb").exists(), LMDB_ADVICE);
        let file = OpenOptions::new()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(path)?;
        ensure!(file.metadata()?.is_file(), "it is not a plain file");
        let (history, links) =
            if file.metadata()?.len() == 0 { Default::default() } else { inspect(path, owner)? };
        let database = Database::builder().set_cache_size(16 << 20).create(path).map_err(
            |error| match error {
                DatabaseError::DatabaseAlreadyOpen => anyhow!(IN_USE),
                error => error.into(),
            },
        )?;
        let mut writing = database.begin_write()?;
        writing.set_two_phase_commit(true);
        let mut meta = writing.open_table(META)?;
        meta.insert("format", &FORMAT.to_be_bytes()[..])?;
        meta.insert("node", &owner.0[..])?;
        drop((meta, writing.open_table(RECORDS)?));
        writing.commit()?;
        Ok((
            Self { path: path.into(), database, changed: BTreeSet::new(), anew: false, links },
            history,
        ))
    }

    pub fn mark(&mut self, entry: Entry) {
        self.changed.insert(entry);
    }

    pub fn mark_all(&mut self) {
        self.anew = true;
    }

    /// Returns once all that was marked is on disk.
    pub fn commit(&mut self, node: &Node) -> Result<()> {
        self.write(node).with_context(|| format!("cannot write the store {}", self.path.display()))
    }

    fn write(&mut self, node: &Node) -> Result<()> {
        let mut writing = self.database.begin_write()?;
        // Otherwise damage to the last commit would pass for a crash during it, and redb would
        // go back to the one before: a fork, in silence.
        writing.set_two_phase_commit(true);
        if std::mem::take(&mut self.anew) {
            writing.delete_table(RECORDS)?;
            self.changed = node.entries().collect();
        }
        let mut records = writing.open_table(RECORDS)?;
        for entry in std::mem::take(&mut self.changed) {
            let key = match entry {
                Entry::Event(index) => (EVENTS, index),
                Entry::Tick(slot) => (slot.chain as u8, slot.serial),
            };
            match node.encoded(entry) {
                Some(bytes) => records.insert(key, &bytes[..])?,
                None => records.remove(key)?,
            };
        }
        drop(records);
        writing.open_table(META)?.insert("links", self.links.as_bytes())?;
        Ok(writing.commit()?)
    }
}

fn inspect(path: &Path, owner: NodeId) -> Result<(History, String)> {
    let bytes = fs::read(path)?;
    ensure!(!stored::is_lmdb(&bytes), LMDB_ADVICE);
    ensure!(
        !bytes.starts_with(SNAPSHOT_MAGIC),
        "it is a snapshot. Give a new --store, and this file to --restore"
    );
    ensure!(bytes.starts_with(stored::MAGIC), "it is not a store of loti-tool");
    let is_in_use =
        || Ok(matches!(ReadOnlyDatabase::open(path), Err(DatabaseError::DatabaseAlreadyOpen)));
    ensure!(!stored::guarded(is_in_use)?, IN_USE);
    let Stored { node, entries, links } = Stored::read(&bytes)?;
    if let Some(node) = node {
        ensure!(node == owner, "it belongs to node {node}, and this node is {owner}");
    }
    Ok((History::from_entries(owner, entries)?, links))
}
