//! A temporary file without a name, so that nothing is left of it however the program ends.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};

/// Writes go to the file's end. Each clone reads from a position of its own.
#[derive(Clone)]
pub struct Spool {
    file: Arc<Mutex<File>>,
    place: u64,
}

/// Some bytes of a spool.
#[derive(Clone, Copy)]
pub struct Stretch {
    start: u64,
    size: usize,
}

impl Spool {
    pub fn new() -> Result<Self> {
        let file =
            tempfile::tempfile().context("cannot make a temporary file; TMPDIR says where")?;
        Ok(Self { file: Arc::new(file.into()), place: 0 })
    }

    fn at<T>(
        &self,
        place: SeekFrom,
        work: impl FnOnce(&mut File, u64) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let done = file.seek(place).and_then(|place| work(&mut file, place));
        done.map_err(|error| {
            io::Error::other(format!("in a temporary file: {error}; TMPDIR says where"))
        })
    }

    pub fn append(&self, bytes: &[u8]) -> io::Result<Stretch> {
        self.at(SeekFrom::End(0), |file, start| {
            file.write_all(bytes).map(|()| Stretch { start, size: bytes.len() })
        })
    }

    pub fn get(&self, Stretch { start, size }: Stretch) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; size];
        self.at(SeekFrom::Start(start), |file, _| file.read_exact(&mut bytes))?;
        Ok(bytes)
    }
}

impl Read for Spool {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let count = self.at(SeekFrom::Start(self.place), |file, _| file.read(bytes))?;
        self.place += count as u64;
        Ok(count)
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes).map(|stretch| stretch.size)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
