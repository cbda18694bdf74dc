//! The format of a node's store, and what a copy of one holds.

use std::panic::{self, UnwindSafe};

use anyhow::{Context, Result, anyhow, bail, ensure};
use loti_core::internal::loti::bundle::snapshot_of;
use loti_core::internal::loti::node::{CHAINS, Entry, Slot};
use loti_core::wire::NodeId;
use redb::backends::InMemoryBackend;
use redb::{Database, ReadableDatabase, ReadableTable, StorageBackend, TableDefinition};

pub const MAGIC: &[u8] = b"redb";
/// Format 2 adds the key `links`, and gaps in a chain before its unpruned clock events.
pub const FORMAT: u64 = 2;
pub const META: TableDefinition<&str, &[u8]> = TableDefinition::new("loti-meta");
/// By chain and serial, or by [`EVENTS`] and index. The values are the records' wire bytes.
pub const RECORDS: TableDefinition<(u8, u64), &[u8]> = TableDefinition::new("loti-records");
pub const EVENTS: u8 = u8::MAX;

/// Whether these bytes start a store of `lotid`.
pub fn is_lmdb(bytes: &[u8]) -> bool {
    bytes.get(16..20) == Some(&0xbeef_c0de_u32.to_le_bytes())
}

/// redb panics on some kinds of damage.
pub fn guarded<T>(work: impl FnOnce() -> Result<T> + UnwindSafe) -> Result<T> {
    let loud = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let result = panic::catch_unwind(work);
    panic::set_hook(loud);
    result.unwrap_or_else(|_| Err(anyhow!("it is damaged")))
}

#[derive(Default)]
pub struct Stored {
    /// `None` if the node was killed as it made the file.
    pub node: Option<NodeId>,
    pub entries: Vec<(Entry, Vec<u8>)>,
    /// Peers and routes, one on each line.
    pub links: String,
}

impl Stored {
    /// It works on a copy in memory, since merely to open a redb file writes to it.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        guarded(|| Self::read_unguarded(bytes))
    }

    fn read_unguarded(bytes: &[u8]) -> Result<Self> {
        let copy = InMemoryBackend::new();
        copy.set_len(bytes.len() as u64)?;
        copy.write(0, bytes)?;
        let mut database =
            Database::builder().create_with_backend(copy).context("it is damaged")?;
        database.check_integrity().context("it is damaged")?;
        let reading = database.begin_read()?;
        if reading.list_tables()?.next().is_none() {
            return Ok(Self::default());
        }
        let meta = reading.open_table(META).context("it is another program's redb file")?;
        let value = |key| -> Result<Vec<u8>> {
            Ok(meta.get(key)?.context("it is damaged")?.value().to_vec())
        };
        let format = value("format")?.try_into().map_or(0, u64::from_be_bytes);
        ensure!(
            (1..=FORMAT).contains(&format),
            "it has format version {format}, and this loti-tool reads up to {FORMAT}"
        );
        let node = Some(NodeId(value("node")?.try_into().unwrap_or_default()));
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
        let links = String::from_utf8(
            meta.get("links")?.map(|it| it.value().to_vec()).unwrap_or_default(),
        )?;
        Ok(Self { node, entries, links })
    }

    pub fn snapshot(&self) -> Vec<u8> {
        let [events, ticks] = [true, false].map(|wants_events| {
            let list = self
                .entries
                .iter()
                .filter(|(entry, _)| matches!(entry, Entry::Event(_)) == wants_events);
            list.map(|(_, bytes)| &bytes[..]).collect::<Vec<_>>()
        });
        snapshot_of(&events, &ticks)
    }
}
