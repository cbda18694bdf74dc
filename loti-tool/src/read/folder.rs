//! A folder as an input: every file in it, or beneath it, that can be read and is not hidden.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use indicatif::ProgressBar;
use loti_core::inspect::Arrival;
use loti_core::text::Escaped;
use walkdir::WalkDir;

use super::input::{Input, ReadOptions};
use super::source::Source;
use super::unpack::FileKind;
use crate::files::is_shown;

/// Adds the folder's files to `inputs`. Returns the files that had to be passed over, each with the reason.
pub fn list_folder(
    folder: &Path,
    options: &ReadOptions,
    inputs: &mut Vec<Input>,
) -> Vec<(PathBuf, String)> {
    let before = inputs.len();
    let mut passed_over = Vec::new();
    let mut pass_over =
        |path: &Path, why: anyhow::Error| passed_over.push((path.into(), why.to_string()));
    let walk = WalkDir::new(folder).follow_links(true).sort_by(|a, b| {
        natord::compare(&a.file_name().to_string_lossy(), &b.file_name().to_string_lossy())
    });
    for entry in walk.into_iter().filter_entry(is_shown) {
        match entry {
            // tcpdump makes each file before it has anything to write.
            Ok(entry) if entry.metadata().is_ok_and(|it| !it.is_file() || it.len() == 0) => {}
            Ok(entry) => {
                let input = Input::File(entry.path().into());
                match check(&input, options) {
                    Ok(()) => inputs.push(input),
                    Err(why) => pass_over(entry.path(), why),
                }
            }
            Err(why) => {
                pass_over(why.path().unwrap_or(folder), anyhow!("{}", Escaped(&why.to_string())))
            }
        }
    }
    // An empty folder then fails as any other input does, and the other inputs go on.
    if inputs.len() == before {
        inputs.push(Input::File(folder.into()));
    }
    passed_over
}

fn check(input: &Input, options: &ReadOptions) -> Result<()> {
    let mut source = Source::open(input, options, &ProgressBar::hidden())?;
    if source.kind == FileKind::Capture {
        return Ok(());
    }
    let is_ours = match source.next() {
        // Any digest or number would pass for hex.
        Some((_, Arrival::Packet(protocol, packet))) => {
            packet.is_file
                || packet.flow().is_some()
                || (protocol.marks.has_shape)(&packet.payload, Some(packet.length()))
        }
        Some((_, Arrival::End)) | None => false,
        Some(_) => true,
    };
    match source.fault {
        _ if is_ours => Ok(()),
        Some(fault) => Err(fault),
        None => Err(anyhow!(
            "it does not start with a datagram. To have the file read anyway, name it on the command line"
        )),
    }
}
