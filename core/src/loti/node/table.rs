//! A sorted table of bytes: what a driver has stored, and the changes since.

use std::collections::BTreeMap;
use std::ops::Bound::{self, Excluded, Included};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

/// A key and its value.
pub type Row = (Vec<u8>, Vec<u8>);
/// A key's new value, or `None` to remove the key.
pub type Changes = BTreeMap<Vec<u8>, Option<Vec<u8>>>;
/// A range of keys.
pub type RowKeys<'a> = (Bound<&'a [u8]>, Bound<&'a [u8]>);

/// One end of a range of rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// The row with the least key.
    First,
    /// The row with the greatest key.
    Last,
}

/// The rows that a driver has stored, as they were at one moment.
pub trait Stored: Send + Sync {
    /// The first or last row with one of these keys. An error says why the row cannot be read.
    fn row(&self, keys: RowKeys, end: End) -> Result<Option<Row>, String>;
}

#[derive(Default)]
pub(super) struct Table {
    pub stored: Option<Arc<dyn Stored>>,
    pub changes: Changes,
    /// Why a row could not be read. Such a row counts as missing.
    fault: Mutex<Option<String>>,
    /// Whether this table or a clone of it has ever had a fault.
    is_damaged: Arc<AtomicBool>,
}

impl Clone for Table {
    fn clone(&self) -> Self {
        Self {
            stored: self.stored.clone(),
            changes: self.changes.clone(),
            fault: Mutex::default(),
            is_damaged: self.is_damaged.clone(),
        }
    }
}

impl Table {
    pub fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        match self.changes.get(key) {
            Some(change) => change.clone(),
            None => Some(self.stored_row((Included(key), Included(key)), End::First)?.1),
        }
    }

    pub fn put(&mut self, key: Vec<u8>, value: Vec<u8>) {
        self.changes.insert(key, Some(value));
    }

    pub fn remove(&mut self, key: Vec<u8>) {
        match self.stored {
            Some(_) => self.changes.insert(key, None),
            None => self.changes.remove(&key),
        };
    }

    /// The first or last row from `low` to `high`.
    pub fn row(&self, low: &[u8], high: &[u8], end: End) -> Option<Row> {
        let keys = (low <= high).then_some((Included(low), Included(high)))?;
        let mut stored = self.stored_row(keys, end);
        while let Some((changed, _)) = stored.take_if(|(key, _)| self.changes.contains_key(key)) {
            let beyond = Excluded(&changed[..]);
            let rest = if end == End::First { (beyond, keys.1) } else { (keys.0, beyond) };
            stored = self.stored_row(rest, end);
        }
        let changes = self.changes.range::<[u8], _>(keys);
        let mut fresh = changes.filter_map(|(key, value)| Some((key.clone(), value.clone()?)));
        match end {
            End::First => stored.into_iter().chain(fresh.next()).min(),
            End::Last => stored.into_iter().chain(fresh.next_back()).max(),
        }
    }

    fn stored_row(&self, keys: RowKeys, end: End) -> Option<Row> {
        self.stored.as_ref()?.row(keys, end).map_err(|why| self.note_fault(why)).ok()?
    }

    pub fn is_damaged(&self) -> bool {
        self.is_damaged.load(Ordering::Relaxed)
    }

    fn note_fault(&self, why: String) {
        self.is_damaged.store(true, Ordering::Relaxed);
        if let Ok(mut fault) = self.fault.lock() {
            fault.get_or_insert(why);
        }
    }

    pub fn take_fault(&self) -> Option<String> {
        self.fault.lock().ok()?.take()
    }
}

/// A store in memory.
impl Stored for BTreeMap<Vec<u8>, Vec<u8>> {
    fn row(&self, keys: RowKeys, end: End) -> Result<Option<Row>, String> {
        let mut rows = self.range::<[u8], _>(keys);
        let row = if end == End::First { rows.next() } else { rows.next_back() };
        Ok(row.map(|(key, value)| (key.clone(), value.clone())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_lie_over_what_is_stored() {
        let stored: BTreeMap<_, _> = [1, 3, 5, 7].map(|key| (vec![key], vec![0])).into();
        let mut table = Table { stored: Some(Arc::new(stored)), ..Table::default() };
        table.remove(vec![1]);
        table.remove(vec![7]);
        table.put(vec![3], vec![9]);
        table.put(vec![4], vec![8]);
        assert_eq!(table.row(&[0], &[9], End::First), Some((vec![3], vec![9])));
        assert_eq!(table.row(&[4], &[9], End::First), Some((vec![4], vec![8])));
        assert_eq!(table.row(&[0], &[9], End::Last), Some((vec![5], vec![0])));
        assert_eq!(table.row(&[6], &[7], End::Last), None);
        assert_eq!([1, 5].map(|key| table.get(&[key])), [None, Some(vec![0])]);
    }
}
