//! Built plugins, and the copies of them that lie around Wireshark's folders.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use object::{Object, ObjectSection, ObjectSymbol};

use super::tshark::{Tshark, Version};
use crate::files;

pub const BUILT_NAME: &str = "libloti_dissector.so";
pub const HOW_TO_BUILD: &str =
    "In a clone of the source, `scripts/install` builds it for this Wireshark and installs it";
/// As in `plugins/4.0/epan/loti.so`.
const MOST_DEPTH: u32 = 3;

pub struct Plugin {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    pub built_for: Version,
}

impl Plugin {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = files::read_at_most(path, 256 << 20)?;
        let built_for = built_for(&bytes)
            .with_context(|| format!("{} is not the LOTI plugin, or is damaged", path.display()))?;
        Ok(Self { path: path.into(), bytes, built_for })
    }

    /// The plugin that was built with this program.
    pub fn find_built() -> Option<PathBuf> {
        Some(std::env::current_exe().ok()?.with_file_name(BUILT_NAME)).filter(|path| path.exists())
    }

    /// Every copy in or near the plugin folders. An error is a file that has a plugin's name, but is unusable.
    pub fn find_installed(tshark: &Tshark) -> Vec<Result<Self>> {
        let mut files = Vec::new();
        for folders in [&tshark.global, &tshark.personal] {
            let roots = [
                folders.plugins.parent().map(PathBuf::from),
                Some(folders.configuration.join("plugins")),
            ];
            roots.iter().flatten().for_each(|root| list(root, MOST_DEPTH, &mut files));
        }
        files.sort();
        files.dedup();
        let is_named_so =
            |path: &Path| ["loti.so", BUILT_NAME].iter().any(|name| path.ends_with(name));
        files
            .iter()
            .filter_map(|path| {
                Some(Self::read(path)).filter(|read| read.is_ok() || is_named_so(path))
            })
            .collect()
    }
}

fn list(folder: &Path, depth: u32, files: &mut Vec<PathBuf>) {
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if path.is_file() {
            files.push(path);
        } else if depth > 1 {
            list(&path, depth - 1, files);
        }
    }
}

/// From the two symbols that Wireshark itself compares.
fn built_for(library: &[u8]) -> Option<Version> {
    let file = object::File::parse(library).ok()?;
    let symbol = |name| file.dynamic_symbols().find(|symbol| symbol.name() == Ok(name));
    let number = |name| {
        let symbol = symbol(name)?;
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        Some(u32::from_ne_bytes(section.data_range(symbol.address(), 4).ok()??.try_into().ok()?))
    };
    symbol("loti_recognise")?;
    Some(Version { major: number("plugin_want_major")?, minor: number("plugin_want_minor")? })
}
