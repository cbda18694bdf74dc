//! Key files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use loti_core::craft::Keyring;
use loti_core::identity::Identity;

use crate::draft::{PRIVATE, create_lasting_file};
use crate::environment::entropy;
use crate::files::read_at_most;
use crate::platform;

pub fn read_key(path: &Path) -> Result<Identity> {
    let secret = read_at_most(path, 4096)?.try_into().map_err(|bytes: Vec<u8>| {
        anyhow!(
            "{} is not a key file: expected 32 raw bytes, found {}",
            path.display(),
            bytes.len()
        )
    })?;
    Ok(Identity::signed(&secret))
}

pub fn read_keyring(paths: &[PathBuf]) -> Result<Keyring> {
    paths.iter().map(|path| read_key(path)).collect::<Result<_>>().map(Keyring)
}

/// Reads a node's own key, and makes the file private if others can read it.
#[cfg(unix)]
pub fn read_own_key(path: &Path) -> Result<Identity> {
    use std::os::unix::fs::PermissionsExt;
    let identity = read_key(path)?;
    if path.metadata()?.permissions().mode() & 0o077 != 0 {
        let outcome = match platform::set_mode(path, PRIVATE) {
            Ok(()) => "it is private now".into(),
            Err(error) => format!("cannot change that: {error}"),
        };
        crate::output::warning(format_args!(
            "others could read the key {}; {outcome}",
            path.display()
        ));
    }
    Ok(identity)
}

/// Makes a key file. An existing file is never replaced.
pub fn make_key(path: &Path) -> Result<Identity> {
    ensure!(
        !path.exists(),
        "{} exists already, and is left as it is. --show prints its id",
        path.display()
    );
    let secret = entropy()?;
    let write = || {
        create_lasting_file(path, &secret, PRIVATE)?;
        platform::sync_folder(&std::path::absolute(path)?.with_file_name("."))
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    Ok(Identity::signed(&secret))
}
