//! Backups and restores. The client's thread does the long part, while the node goes on.

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use anyhow::{Result, anyhow, ensure};
use loti_core::node::{Backup, History, LoadError, Restored};
use loti_core::text::Escaped;
use loti_core::wire::Timestamp;

use super::control::{ABORTED, Answer, Fields, NOT_FOUND, Refusal, fields};
use super::{Daemon, Store, log};
use crate::write::{Force, Precious, ensure_replaceable};
use crate::{draft, stored};

/// A snapshot that has been read into a store of its own.
struct Replacement {
    store: Store,
    restored: Restored,
    /// How many of the node's events the snapshot lacks. `None` if the restore is forced.
    lost: Option<usize>,
    _ticket: Arc<()>,
}

fn counts(history: &History) -> Fields {
    fields! {"events": history.event_count(), "clockEvents": history.tick_count()}
}

fn write_backup(backup: Backup, out: impl Write) -> Result<()> {
    let mut out = BufWriter::with_capacity(256 << 10, out);
    for piece in backup.pieces() {
        let piece =
            piece.inspect_err(|why| log::warning(format_args!("cannot back up the store: {why}")));
        out.write_all(&piece?)?;
    }
    Ok(out.flush()?)
}

fn unchanged(why: anyhow::Error) -> Refusal {
    Refusal::aborted(why.context("cannot restore the snapshot, and changed nothing"))
}

impl Daemon {
    /// `db-send`: the reply gives the size, and the snapshot follows it.
    pub(super) fn send_backup(&self) -> Answer {
        let backup = self.node.backup();
        Answer::later(move |client| {
            let heading = [counts(backup.history()), fields! {"bytes": backup.size()}].concat();
            let sent = client
                .reply(&Ok(heading))
                .map_err(Into::into)
                .and_then(|()| write_backup(backup, &mut *client));
            // The client then finds the snapshot too short.
            sent.inspect_err(|_| client.hang_up()).map_err(Refusal::aborted)?;
            log::note("sent a backup to a client");
            Ok(Fields::new())
        })
    }

    /// `db-backup`: this process writes the file.
    pub(super) fn save_backup(&self, path: &Path, force: Force) -> Answer {
        let (backup, path, own_files) =
            (self.node.backup(), path.to_owned(), self.own_files.clone());
        Answer::later(move |_| {
            if own_files.iter().any(|own| same_file::is_same_file(own, &path).unwrap_or(false)) {
                return Err(Refusal::usage("the node itself uses that file; name another"));
            }
            let reply = [fields! {"backup": path.display()}, counts(backup.history())].concat();
            ensure_replaceable(&path, force.or(&[Precious::Snapshot]))
                .and_then(|()| {
                    draft::replace_with(&path, draft::PRIVATE, |file| write_backup(backup, file))
                })
                .map_err(Refusal::aborted)?;
            log::note(format_args!("saved a backup as {}", Escaped(&path.to_string_lossy())));
            Ok(reply)
        })
    }

    /// Meanwhile nothing is published, since the restore would lose it.
    pub(super) fn is_restoring(&self) -> bool {
        Arc::strong_count(&self.restoring) > 1
    }

    /// Gives the long part of a restore, which any thread may do.
    fn prepare_restore(
        &self,
    ) -> Result<impl FnOnce(&mut dyn Read) -> Result<Replacement> + Send + use<>> {
        ensure!(!self.is_restoring(), "another restore is under way");
        let (import, _ticket) = (self.node.import(), self.restoring.clone());
        let (path, owner) = (self.store.path.clone(), self.node.id());
        Ok(move |snapshot: &mut dyn Read| {
            let store = Store::new(path.as_deref(), owner)?;
            let restored = store.import(import, snapshot)?;
            Ok(Replacement { store, restored, lost: None, _ticket })
        })
    }

    fn finish_restore(&mut self, now: Timestamp, replacement: Replacement) -> Result<Fields> {
        let Replacement { store, restored, lost, .. } = replacement;
        let is_needless = lost.is_some() && self.node.has_grown_from(&restored);
        let lost = lost.unwrap_or(0);
        // A file takes a while to free, and the old file must stay locked until the next commit.
        let unneeded = if lost > 0 || is_needless {
            (store, restored.history)
        } else {
            (std::mem::replace(&mut self.store, store), self.node.restore(now, restored))
        };
        self.discarded.push(unneeded);
        self.store_links();
        ensure!(lost == 0, LoadError::LosesEvents(lost));
        let outcome = match is_needless {
            true => {
                "kept the node's records: the node has every event of the snapshot already, and later clock events"
            }
            false => "restored a snapshot, and started each clock chain anew",
        };
        self.notes.push(outcome.into());
        Ok([counts(self.node.history()), fields! {"note": outcome}].concat())
    }

    /// Frees on another thread what the last commit has made unneeded.
    pub(super) fn free_discarded(&mut self) {
        if !self.discarded.is_empty() {
            let discarded = std::mem::take(&mut self.discarded);
            let _ = thread::Builder::new().spawn(move || drop(discarded));
        }
    }

    /// Serves `db-restore`, which has a path, and `db-take`, where the client sends the snapshot after a first reply.
    pub(super) fn restore(
        &self,
        path: Option<&Path>,
        may_lose_events: bool,
    ) -> Result<Answer, Refusal> {
        let read = self.prepare_restore().map_err(unchanged)?;
        let (path, inbox) = (path.map(PathBuf::from), self.inbox.clone());
        Ok(Answer::later(move |client| {
            let replacement = match &path {
                Some(path) => read(&mut open_snapshot(path)?),
                None => {
                    client.reply(&Ok(Fields::new())).map_err(Into::into).and_then(|()| read(client))
                }
            };
            let mut replacement = replacement.map_err(unchanged)?;
            if !may_lose_events {
                let own = inbox.history().ok_or(Refusal::new(ABORTED, "the node is stopping"))?;
                replacement.lost = Some(own.events_missing_in(&replacement.restored.history));
            }
            let counts = inbox
                .ask(|daemon, now| daemon.finish_restore(now, replacement).map_err(unchanged))?;
            Ok(path
                .iter()
                .flat_map(|path| fields! {"restored": path.display()})
                .chain(counts)
                .collect())
        }))
    }

    /// `--restore`, before the node runs.
    pub fn start_from(&mut self, now: Timestamp, path: &Path) -> Result<(), Refusal> {
        let file = &mut open_snapshot(path)?;
        let replacement = self.prepare_restore().and_then(|read| read(file));
        replacement.and_then(|it| self.finish_restore(now, it)).map(drop).map_err(unchanged)
    }
}

/// Gives a clear error if the file is a store and not a snapshot.
pub fn open_snapshot(path: &Path) -> Result<File, Refusal> {
    let refuse = |why: &str| unchanged(anyhow!("{}: {why}", path.display()));
    if path.join("data.mdb").exists() {
        return Err(refuse(stored::LMDB_ADVICE));
    } else if !path.is_file() {
        return Err(Refusal::new(NOT_FOUND, format_args!("there is no file {}", path.display())));
    }
    let file = File::open(path).map_err(|error| refuse(&error.to_string()))?;
    let mut start = [0; 32];
    match file.read_at(&mut start, 0) {
        _ if stored::is_lmdb(&start) => Err(refuse(stored::LMDB_ADVICE)),
        _ if start.starts_with(stored::MAGIC) => Err(refuse(
            "the file is a node's store, and not a snapshot. `db-backup` writes a snapshot",
        )),
        _ => Ok(file),
    }
}
