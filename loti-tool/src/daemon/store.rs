//! The node's records in a redb file.

use std::collections::BTreeSet;
use std::fs::{self, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::panic;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use loti_core::internal::loti::node::{CHAINS, Entry, History, Node, Slot};
use loti_core::wire::NodeId;
use redb::backends::InMemoryBackend;
use redb::{
    Database, DatabaseError, ReadOnlyDatabase, ReadableDatabase, ReadableTable, StorageBackend,
    TableDefinition,
};

const FORMAT: u64 = 1;
const META: TableDefinition<&str, &[u8]> = TableDefinition::new("loti-meta");
/// By chain and serial, or by [`EVENTS`] and index. The values are the records' wire bytes.
const RECORDS: TableDefinition<(u8, u64), &[u8]> = TableDefinition::new("loti-records");
const EVENTS: u8 = u8::MAX;
const LMDB_MAGIC: [u8; 4] = 0xbeef_c0de_u32.to_le_bytes();
const IN_USE: &str = "another node has it open";
const LMDB_ADVICE: &str = "it is lotid's own LMDB store. Run `db-backup FILE` on lotid, start this \
                           node with a new --store, and run `db-restore FILE` on it";

pub struct Store {
    pub path: PathBuf,
    database: Database,
    changed: BTreeSet<Entry>,
    anew: bool,
}

impl Store {
    pub fn open(path: &Path, owner: NodeId) -> Result<(Self, History)> {
        Self::try_open(path, owner).with_context(|| {
            format!("cannot use the store {}, and left it untouched", path.display())
        })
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
        let history =
            if file.metadata()?.len() == 0 { History::default() } else { inspect(path, owner)? };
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
        Ok((Self { path: path.into(), database, changed: BTreeSet::new(), anew: false }, history))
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
        Ok(writing.commit()?)
    }
}

/// Reads a copy in memory, since merely to open a redb file writes to it.
fn inspect(path: &Path, owner: NodeId) -> Result<History> {
    let bytes = fs::read(path)?;
    ensure!(bytes.get(16..20) != Some(&LMDB_MAGIC), LMDB_ADVICE);
    ensure!(
        !bytes.starts_with(&3_u64.to_be_bytes()),
        "it is a snapshot. Give a new --store, and run `db-restore` on the node"
    );
    ensure!(bytes.starts_with(b"redb"), "it is not a store of loti-tool");
    // redb panics on some kinds of damage.
    let loud = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let entries = panic::catch_unwind(|| {
        ensure!(
            !matches!(ReadOnlyDatabase::open(path), Err(DatabaseError::DatabaseAlreadyOpen)),
            IN_USE
        );
        read_entries(&bytes, owner)
    });
    panic::set_hook(loud);
    let entries = entries.unwrap_or_else(|_| Err(anyhow!("it is damaged")))?;
    Ok(History::from_entries(owner, entries)?)
}

fn read_entries(bytes: &[u8], owner: NodeId) -> Result<Vec<(Entry, Vec<u8>)>> {
    let copy = InMemoryBackend::new();
    copy.set_len(bytes.len() as u64)?;
    copy.write(0, bytes)?;
    let mut database = Database::builder().create_with_backend(copy).context("it is damaged")?;
    database.check_integrity().context("it is damaged")?;
    let reading = database.begin_read()?;
    // A node that was killed as it made the file.
    if reading.list_tables()?.next().is_none() {
        return Ok(Vec::new());
    }
    let meta = reading.open_table(META).context("it is another program's redb file")?;
    let value =
        |key| -> Result<Vec<u8>> { Ok(meta.get(key)?.context("it is damaged")?.value().to_vec()) };
    let format = value("format")?.try_into().map_or(0, u64::from_be_bytes);
    ensure!(format == FORMAT, "it has format version {format}, and this loti-tool reads {FORMAT}");
    let node = NodeId(value("node")?.try_into().unwrap_or_default());
    ensure!(node == owner, "it belongs to node {node}, and this node is {owner}");
    let mut entries = Vec::new();
    for row in reading.open_table(RECORDS)?.iter()? {
        let (key, bytes) = row?;
        let entry = match key.value() {
            (EVENTS, index) => Entry::Event(index),
            (chain, serial) if usize::from(chain) < CHAINS => {
                Entry::Tick(Slot { chain: chain.into(), serial })
            }
            _ => bail!("it is damaged"),
        };
        entries.push((entry, bytes.value().to_vec()));
    }
    Ok(entries)
}
