//! The record of what was installed, which is all that is ever replaced or removed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use loti_core::text::Hex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Audience, Tshark};
use crate::draft;

const NAME: &str = "loti-installed.json";

#[derive(Default, Serialize, Deserialize)]
pub struct Receipt {
    /// Each installed file, with the SHA-256 that it had.
    files: BTreeMap<PathBuf, String>,
    /// The folders that had to be made.
    folders: BTreeSet<PathBuf>,
    #[serde(skip)]
    path: PathBuf,
    #[serde(skip)]
    scope: Audience,
}

fn digest(bytes: &[u8]) -> String {
    Hex(&Sha256::digest(bytes)).to_string()
}

impl Receipt {
    pub fn open(tshark: &Tshark, scope: Audience) -> Result<Self> {
        let folders = tshark.folders(scope);
        let path = folders.configuration.join(NAME);
        let read = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            read => read.and_then(|text| Ok(serde_json::from_slice(&text)?)),
        };
        let mut read = read.with_context(|| {
            format!("cannot read {}, the list of what was installed", path.display())
        })?;
        // A receipt that came with a copied home names the files of the other home.
        let roots =
            [folders.plugins.parent(), Some(&folders.configuration), folders.extcap.as_deref()];
        let is_under = |path: &Path| roots.iter().flatten().any(|root| path.starts_with(root));
        read.files.retain(|file, _| is_under(file));
        read.folders.retain(|folder| {
            is_under(folder) || roots.iter().flatten().any(|root| root.starts_with(folder))
        });
        Ok(Self { path, scope, ..read })
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.files.keys().cloned().collect()
    }

    /// Whether the file is there as it was installed.
    pub fn owns(&self, path: &Path) -> bool {
        self.files
            .get(path)
            .is_some_and(|then| fs::read(path).is_ok_and(|now| digest(&now) == *then))
    }

    /// The file takes its place in one step, since a running Wireshark may have the old file mapped.
    pub fn put(&mut self, path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
        for file in [&self.path.clone(), path] {
            let missing: Vec<_> =
                file.ancestors().skip(1).take_while(|folder| !folder.exists()).collect();
            for folder in missing.into_iter().rev() {
                fs::create_dir(folder)
                    .with_context(|| format!("cannot make {}", folder.display()))?;
                // Whatever the umask, other users must reach what is installed for them.
                if self.scope == Audience::Global {
                    crate::platform::set_mode(folder, 0o755)?;
                }
                self.folders.insert(folder.into());
            }
        }
        // The receipt is saved first, so that nothing is installed that cannot be recorded.
        self.save()?;
        draft::replace_file(path, bytes, mode)?;
        crate::platform::set_mode(path, mode)?;
        self.files.insert(path.into(), digest(bytes));
        self.save()
    }

    /// Removes the file if it is unchanged since it was installed. Returns whether the file was removed.
    pub fn take_back(&mut self, path: &Path) -> Result<bool> {
        let is_ours = self.owns(path);
        if is_ours {
            fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        self.files.remove(path);
        self.save().map(|()| is_ours)
    }

    fn save(&self) -> Result<()> {
        draft::replace_file(&self.path, &serde_json::to_vec_pretty(self)?, draft::PUBLIC)?;
        Ok(crate::platform::set_mode(&self.path, 0o644)?)
    }

    /// Removes the receipt, and those of its folders that nothing else has come into.
    pub fn discard(self) -> Result<()> {
        fs::remove_file(&self.path)
            .with_context(|| format!("cannot remove {}", self.path.display()))?;
        self.folders.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
        Ok(())
    }
}
