//! The formats of a node's store, and how a store is read without any change to the file.

mod guard;
mod overlay;

pub use guard::guarded;

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use loti_core::node::{Backup, End, History, Row, RowKeys, Stored};
use loti_core::snapshot::{self, NO_TAIL};
use loti_core::wire::NodeId;
use redb::backends::FileBackend;
use redb::{
    Builder, ConcurrencyMode, Database, ReadOnlyTable, ReadableDatabase, ReadableTable,
    ReadableTableMetadata, TableDefinition,
};

use overlay::Overlay;

pub const MAGIC: &[u8] = b"redb";
/// Formats 1 and 2 have [`RECORDS`], and format 3 has [`ROWS`]. Format 1 lacks the key `links`.
pub const FORMAT: u64 = 3;
pub const META: TableDefinition<&str, &[u8]> = TableDefinition::new("loti-meta");
/// The rows of a `History`. Each value ends with its [`checksum`].
pub const ROWS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("loti-rows");
/// By chain and serial, or by [`EVENTS`] and index. The values are as a snapshot holds them.
const RECORDS: TableDefinition<(u8, u64), &[u8]> = TableDefinition::new("loti-records");
const EVENTS: u8 = u8::MAX;

const CACHE_BYTES: usize = 16 << 20;
/// A larger store is checked row by row as it is read, so that a start takes no longer with size.
const CHECKED_AT_ONCE: u64 = 64 << 20;

pub const LMDB_ADVICE: &str = "it is lotid's own LMDB store, which is not read. For a snapshot with \
    every event, stop lotid, start it with `--clock-interval 0` and no peers, run `loti db backup \
    --out FILE`, and stop it again. `loti-tool node --restore FILE` and the reading commands take that file";

/// Whether this is a plain file that starts as a store does.
pub fn is_store(file: &File) -> bool {
    let mut start = [0; MAGIC.len()];
    crate::platform::read_start(file, &mut start).is_ok() && start == MAGIC
}

/// Whether these bytes start a store of `lotid`.
pub fn is_lmdb(bytes: &[u8]) -> bool {
    bytes.get(16..20) == Some(&0xbeef_c0de_u32.to_le_bytes())
}

/// redb checks its own sums only in a pass over the whole file.
pub fn checksum(key: &[u8], value: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(key);
    hasher.update(value);
    hasher.finalize().to_be_bytes()
}

/// The rows of a store as they were at one commit.
pub struct Rows {
    table: ReadOnlyTable<&'static [u8], &'static [u8]>,
    /// The table can be read only while the database is open.
    _database: Opened,
}

type Opened = Arc<dyn ReadableDatabase + Send + Sync>;

/// Other programs may read a store while its node writes.
pub fn builder() -> Builder {
    let mut builder = Database::builder();
    builder.set_cache_size(CACHE_BYTES).set_concurrency_mode(ConcurrencyMode::SingleWriter);
    builder
}

impl Rows {
    pub fn of(database: Opened) -> Result<Arc<dyn Stored>> {
        let table = database.begin_read()?.open_table(ROWS)?;
        Ok(Arc::new(Self { table, _database: database }))
    }
}

impl Stored for Rows {
    fn row(&self, keys: RowKeys, end: End) -> Result<Option<Row>, String> {
        let read = || {
            let mut rows = self.table.range(keys)?;
            let row = if end == End::First { rows.next() } else { rows.next_back() };
            let Some((key, value)) = row.transpose()? else { return Ok(None) };
            let sound = value
                .value()
                .split_last_chunk()
                .filter(|(bytes, sum)| checksum(key.value(), bytes) == **sum);
            Ok(Some((key.value().to_vec(), sound.context("a row fails its checksum")?.0.to_vec())))
        };
        guarded(read).map_err(|error| format!("{error:#}"))
    }
}

/// A store that is open for reading alone.
pub struct Inspection {
    database: Opened,
    /// 0 if the file holds nothing yet.
    pub format: u64,
    pub node: Option<NodeId>,
    /// Peers and routes, one on each line.
    pub links: String,
}

type Pieces = Box<dyn Iterator<Item = Result<Vec<u8>>> + Send>;

impl Inspection {
    /// Opens the store, and lets nobody else use it meanwhile. `None` if somebody is using it.
    pub fn alone(file: File) -> Result<Option<Self>> {
        Self::idle(file, true)
    }

    /// Opens the store even while its node runs. `None` if that node does not share the file.
    pub fn shared(file: File) -> Result<Option<Self>> {
        if let Some(idle) = Self::idle(file.try_clone()?, false)? {
            return Ok(Some(idle));
        }
        let busy = builder().open_read_only_with_backend(FileBackend::new(file));
        busy.ok().map(|database| guarded(|| Self::read(Arc::new(database)))).transpose()
    }

    fn idle(file: File, is_exclusive: bool) -> Result<Option<Self>> {
        let size = file.metadata()?.len();
        let Some(overlay) = Overlay::lock(file, is_exclusive)? else { return Ok(None) };
        let open = || {
            let mut database =
                Database::builder().set_cache_size(CACHE_BYTES).create_with_backend(overlay)?;
            // The older formats have no checksum in their rows.
            if size <= CHECKED_AT_ONCE || database.begin_read()?.open_table(ROWS).is_err() {
                database.check_integrity()?;
            }
            anyhow::Ok(Arc::new(database))
        };
        guarded(|| Self::read(open().context("it is damaged")?)).map(Some)
    }

    fn read(database: Opened) -> Result<Self> {
        let (mut format, mut node, mut links) = (0, None, String::new());
        if let reading = database.begin_read()?
            && reading.list_tables()?.next().is_some()
        {
            let meta = reading.open_table(META).context("it is another program's redb file")?;
            let value = |key| anyhow::Ok(meta.get(key)?.map(|it| it.value().to_vec()));
            format =
                value("format")?.context("it is damaged")?.try_into().map_or(0, u64::from_be_bytes);
            ensure!(
                (1..=FORMAT).contains(&format),
                "it has format version {format}, and this loti-tool reads up to {FORMAT}"
            );
            node = Some(NodeId(
                value("node")?.context("it is damaged")?.try_into().unwrap_or_default(),
            ));
            links = String::from_utf8(value("links")?.unwrap_or_default())?;
        }
        Ok(Self { database, format, node, links })
    }

    /// Of a store in today's format.
    pub fn history(&self) -> Result<History> {
        guarded(|| Ok(History::open(Rows::of(self.database.clone())?)?))
    }

    /// The store's records, as the bytes of a snapshot.
    pub fn snapshot(&self) -> Result<impl Read + Send + use<>> {
        let pieces: Pieces = match self.format {
            0 => Box::new(Backup::of(History::default()).pieces().map(|it| Ok(it?))),
            FORMAT => Box::new(Backup::of(self.history()?).pieces().map(|it| Ok(it?))),
            _ => self.older_snapshot()?,
        };
        Ok(Joined { pieces, piece: Cursor::default() })
    }

    fn older_snapshot(&self) -> Result<Pieces> {
        let database = self.database.clone();
        let table = database.begin_read()?.open_table(RECORDS)?;
        let last_event = table.range((EVENTS, 0)..)?.next_back().transpose()?;
        let events = last_event.map_or(0, |(key, _)| key.value().1.saturating_add(1));
        let missing = || anyhow!("it is damaged: an event is missing");
        let ticks = table.len()?.checked_sub(events).ok_or_else(missing)?;
        let rows = table.range_owned((EVENTS, 0)..)?.chain(table.range_owned(..(EVENTS, 0))?);
        let records = rows.map(move |row| {
            let _stays_open = &database;
            Ok(row?.1.value().to_vec())
        });
        Ok(Box::new(snapshot::pieces([events, ticks], records, NO_TAIL.into())))
    }
}

/// Reads one piece after another.
struct Joined {
    pieces: Pieces,
    piece: Cursor<Vec<u8>>,
}

impl Read for Joined {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let mut count = self.piece.read(bytes)?;
        while count < bytes.len()
            && let Some(piece) =
                guarded(|| self.pieces.next().transpose()).map_err(io::Error::other)?
        {
            self.piece = Cursor::new(piece);
            count += self.piece.read(&mut bytes[count..])?;
        }
        Ok(count)
    }
}
