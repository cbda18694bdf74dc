//! Goes on with the capture that an earlier run of the node left.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Result, anyhow, ensure};

use super::capture::{CaptureWriter, SNAP_LENGTH};

/// Locks the file. `is_pcapng` counts only if it holds no capture yet.
pub fn resume(path: &Path, is_pcapng: bool) -> Result<CaptureWriter<BufWriter<File>>> {
    let mut file =
        File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    file.try_lock()
        .map_err(|error| anyhow!("cannot lock it, as when another node records there: {error}"))?;
    let mut start = Vec::new();
    (&file).take(24).read_to_end(&mut start)?;
    let header = |is_pcapng| {
        let mut header = Vec::new();
        CaptureWriter::new(&mut header, is_pcapng, None).map(drop).map(|()| header)
    };
    let (pcap, pcapng) = (header(false)?, header(true)?);
    let (is_pcapng, end) = if start == pcap {
        (false, end_of_records(&file, 24, |head| 16 + u64::from(number(&head[8..])))?)
    } else if start == pcapng[..24] {
        (true, end_of_records(&file, 0, |head| number(&head[4..]).into())?)
    } else {
        let is_cut_header = pcap.starts_with(&start) || pcapng.starts_with(&start);
        ensure!(
            is_cut_header || !crate::read::is_capture(Box::new(File::open(path)?)),
            "it is another program's capture, which cannot be added to. Name another file"
        );
        (is_pcapng, 0)
    };
    file.set_len(end)?;
    // A pcapng file gets a new section. A pcap file gets the very header that it has.
    file.seek(SeekFrom::Start(if is_pcapng { end } else { 0 }))?;
    let mut capture = CaptureWriter::new(BufWriter::new(file.try_clone()?), is_pcapng, None)?;
    capture.flush()?;
    file.seek(SeekFrom::End(0))?;
    Ok(capture)
}

fn number(bytes: &[u8]) -> u32 {
    bytes.first_chunk().copied().map_or(0, u32::from_le_bytes)
}

/// Where the last whole record ends. `size` reads a record's size from its first bytes.
fn end_of_records(file: &File, mut end: u64, size: impl Fn(&[u8; 12]) -> u64) -> Result<u64> {
    let length = file.metadata()?.len();
    let mut reader = BufReader::new(file);
    reader.seek(SeekFrom::Start(end))?;
    let mut head = [0; 12];
    while length - end >= head.len() as u64 {
        reader.read_exact(&mut head)?;
        let size = size(&head);
        let is_possible = (head.len() as u64..u64::from(SNAP_LENGTH)).contains(&size);
        ensure!(
            is_possible,
            "it is damaged at offset {end}, and is left as it is. Name another file"
        );
        if size > length - end {
            break;
        }
        reader.seek_relative(size as i64 - head.len() as i64)?;
        end += size;
    }
    Ok(end)
}
