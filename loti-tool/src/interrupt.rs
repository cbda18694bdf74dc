//! Ctrl-C and SIGTERM ask for an orderly end. A second signal ends the program at once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::exit::Status;

static ASKED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn catch() -> Result<()> {
    static IS_CAUGHT: AtomicBool = AtomicBool::new(false);
    if IS_CAUGHT.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_shutdown(
            signal,
            Status::Interrupted.code().into(),
            ASKED.clone(),
        )?;
        flag::register(signal, ASKED.clone())?;
    }
    Ok(())
}

/// From now on SIGHUP sets this flag, and does not end the program.
#[cfg(unix)]
pub fn hangups() -> Result<Arc<AtomicBool>> {
    let has_come = Arc::default();
    flag::register(signal_hook::consts::SIGHUP, Arc::clone(&has_come))?;
    Ok(has_come)
}

/// Ctrl-C has ended a pipe, and the work on what came through it goes on.
pub fn forget() {
    ASKED.store(false, Ordering::Relaxed);
}

pub fn asked() -> bool {
    ASKED.load(Ordering::Relaxed)
}
