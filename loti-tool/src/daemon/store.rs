//! The node's records in a redb file.

use std::fs::{self, File, OpenOptions};
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use loti_core::node::{Changes, History, Import, Restored, Stored};
use loti_core::snapshot;
use loti_core::wire::NodeId;
use redb::backends::{FileBackend, InMemoryBackend};
use redb::{Database, DatabaseError};
use same_file::Handle;

use super::log;
use crate::draft::{self, Draft};
use crate::stored::{self, FORMAT, Inspection, LMDB_ADVICE, META, ROWS, Rows, checksum, guarded};

const IN_USE: &str = "another node has it open, or a command is reading it";
/// An import writes after this many bytes of its snapshot, so that its memory does not grow.
const BATCH: u64 = 4 << 20;

pub struct Store {
    /// `None` if the store is in memory.
    pub path: Option<PathBuf>,
    owner: NodeId,
    database: Arc<Database>,
    /// A new file takes the place of `path` only at its first commit.
    draft: Option<Draft>,
    /// Peers and routes, as the next commit writes them.
    pub links: String,
}

impl Store {
    /// An empty store. What is at `path` stays there until the first commit.
    pub fn new(path: Option<&Path>, owner: NodeId) -> Result<Self> {
        let draft = path.map(|path| Draft::beside(path, draft::PRIVATE)).transpose()?;
        let database = Arc::new(match &draft {
            Some(draft) => {
                stored::builder().create_with_backend(FileBackend::new(draft.file.try_clone()?))?
            }
            None => {
                Database::builder().set_cache_size(0).create_with_backend(InMemoryBackend::new())?
            }
        });
        Ok(Self { path: path.map(Path::to_owned), owner, database, draft, links: String::new() })
    }

    /// Makes the store if there is none, and upgrades a store of an older format.
    pub fn open(path: &Path, owner: NodeId, keep: usize) -> Result<(Self, History)> {
        let is_new = path.symlink_metadata().is_err();
        let inspection = inspect(path)?;
        if let Some(node) = inspection.node {
            ensure!(node == owner, "it belongs to node {node}, and this node is {owner}");
        }
        // Abandoned drafts only take room, so a folder that cannot be listed is no reason to stay down.
        let _ = draft::remove_abandoned(path);
        let links = inspection.links.clone();
        if inspection.format < FORMAT {
            if inspection.format > 0 {
                log::note(format_args!("upgrading the store to format {FORMAT}"));
            }
            let upgrade = || {
                let mut store = Self { links, ..Self::new(Some(path), owner)? };
                let import = Import::trusting(owner, keep);
                let mut history = store.import(import, inspection.snapshot()?)?.history;
                store.commit(&mut history).map(|()| (store, history))
            };
            let outcome = upgrade();
            if outcome.is_err() && is_new && inspection.format == 0 {
                let _ = fs::remove_file(path);
            }
            return outcome;
        }
        inspection.history()?;
        drop(inspection);
        let database = guarded(|| match stored::builder().open(path) {
            Err(DatabaseError::DatabaseAlreadyOpen) => Err(anyhow!(IN_USE)),
            database => Ok(Arc::new(database?)),
        })?;
        let history = History::open(Rows::of(database.clone())?)?;
        Ok((Self { path: Some(path.into()), owner, database, draft: None, links }, history))
    }

    /// Fills a new store from a snapshot.
    pub fn import(&self, mut import: Import, mut snapshot: impl Read) -> Result<Restored> {
        let mut batch = Vec::new();
        while snapshot.by_ref().take(BATCH).read_to_end(&mut batch)? > 0 {
            import.feed(&batch)?;
            batch.clear();
            import.history_mut().save(|changes| self.write(changes))?;
        }
        let mut restored = import.finish()?;
        restored.history.save(|changes| self.write(changes))?;
        restored.history.take_fault().map_or(Ok(restored), |fault| Err(anyhow!(fault)))
    }

    /// Returns once the history is on disk.
    pub fn commit(&mut self, history: &mut History) -> Result<()> {
        let written = history.save(|changes| self.write(changes));
        written
            .and_then(|()| Ok(self.draft.take().map_or(Ok(()), Draft::commit)?))
            .with_context(|| format!("cannot write the store {}", self.name()))
    }

    pub fn name(&self) -> String {
        self.path.as_ref().map_or("(in-memory)".into(), |path| path.display().to_string())
    }

    fn write(&self, changes: &Changes) -> Result<Arc<dyn Stored>> {
        guarded(|| {
            let mut writing = self.database.begin_write()?;
            // This also commits in two phases. Otherwise damage to the last commit would pass for a
            // crash during that commit. redb would then silently go back one commit, and the node would
            // fork.
            writing.set_quick_repair(true);
            let mut rows = writing.open_table(ROWS)?;
            for (key, value) in changes {
                match value {
                    Some(value) => {
                        rows.insert(&key[..], &[value, &checksum(key, value)[..]].concat()[..])?
                    }
                    None => rows.remove(&key[..])?,
                };
            }
            let mut meta = writing.open_table(META)?;
            meta.insert("format", &FORMAT.to_be_bytes()[..])?;
            meta.insert("node", &self.owner.0[..])?;
            meta.insert("links", self.links.as_bytes())?;
            drop((rows, meta));
            writing.commit()?;
            Rows::of(self.database.clone())
        })
    }
}

/// Makes an empty file if there is none, and changes no existing file.
fn inspect(path: &Path) -> Result<Inspection> {
    ensure!(!path.join("data.mdb").exists(), LMDB_ADVICE);
    let file: File = OpenOptions::new()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .mode(draft::PRIVATE)
        .open(path)?;
    ensure!(file.metadata()?.is_file(), "it is not a plain file");
    let mut start = Vec::new();
    (&file).take(32).read_to_end(&mut start)?;
    ensure!(!stored::is_lmdb(&start), LMDB_ADVICE);
    ensure!(
        !start.starts_with(snapshot::MAGIC),
        "it is a snapshot. Give a new --store, and this file to --restore"
    );
    ensure!(start.is_empty() || start.starts_with(stored::MAGIC), "it is not a store of loti-tool");
    let opened = Handle::from_file(file.try_clone()?)?;
    let inspection = Inspection::alone(file)?;
    // Another node may have put a new file there before this node got the lock.
    inspection.filter(|_| Handle::from_path(path).is_ok_and(|it| it == opened)).context(IN_USE)
}
