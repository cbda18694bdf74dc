//! Which protocol can have which fault.

use anyhow::{Result, bail};
use loti_core::internal::protocol::Protocol;
use loti_core::verify::Code;

/// Fails unless every fault is one of `possible`.
pub fn check_faults(faults: &[Code], possible: &[Code], protocol: &Protocol) -> Result<()> {
    match faults.iter().find(|fault| !possible.contains(fault)) {
        Some(fault) => bail!("{} has no fault {fault}", protocol.short_title),
        None => Ok(()),
    }
}
