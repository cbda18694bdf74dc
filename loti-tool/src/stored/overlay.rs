//! A file whose changes stay in memory. Merely opening a redb file writes to it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::io;
use std::ops::Bound::Unbounded;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use redb::backends::FileBackend;
use redb::{BackendError, StorageBackend};

const PAGE: u64 = 4096;

#[derive(Debug)]
pub struct Overlay {
    file: FileBackend,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    length: u64,
    /// This many bytes of the file still show. Zeros follow.
    shown: u64,
    /// The changed pages, by their offset.
    changed: BTreeMap<u64, Vec<u8>>,
}

/// Each page that these bytes touch: its offset, the part of the page, and the part of the bytes.
fn pages(offset: u64, size: usize) -> impl Iterator<Item = (u64, Range<usize>, Range<usize>)> {
    let end = offset + size as u64;
    (offset / PAGE..end.div_ceil(PAGE)).map(move |number| {
        let page = number * PAGE;
        let part = |base: u64| {
            (page.max(offset) - base) as usize..((page + PAGE).min(end) - base) as usize
        };
        (page, part(page), part(offset))
    })
}

impl Overlay {
    /// Takes the lock that redb would. `None` if another program holds it.
    pub fn lock(file: File, is_exclusive: bool) -> anyhow::Result<Option<Self>> {
        let length = file.metadata()?.len();
        let file = FileBackend::new(file);
        let is_locked = match is_exclusive {
            true => file.try_lock_range(Unbounded, Unbounded)?,
            false => file.try_lock_shared_range(Unbounded, Unbounded)?,
        };
        let state = State { length, shown: length, changed: BTreeMap::new() }.into();
        Ok(is_locked.then_some(Self { file, state }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn read_file(&self, shown: u64, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let (there, beyond) =
            out.split_at_mut(shown.saturating_sub(offset).min(out.len() as u64) as usize);
        beyond.fill(0);
        self.file.read(offset, there)
    }
}

impl StorageBackend for Overlay {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.state().length)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let state = self.state();
        if offset.saturating_add(out.len() as u64) > state.length {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        self.read_file(state.shown, offset, out)?;
        for (page, within, part) in pages(offset, out.len()) {
            if let Some(changed) = state.changed.get(&page) {
                out[part].copy_from_slice(&changed[within]);
            }
        }
        Ok(())
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        let mut state = self.state();
        (state.length, state.shown) = (length, state.shown.min(length));
        state.changed.split_off(&length);
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let State { shown, changed, .. } = &mut *self.state();
        for (page, within, part) in pages(offset, data.len()) {
            let bytes = match changed.entry(page) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let mut bytes = vec![0; PAGE as usize];
                    self.read_file(*shown, page, &mut bytes)?;
                    new.insert(bytes)
                }
            };
            bytes[within].copy_from_slice(&data[part]);
        }
        Ok(())
    }
}
