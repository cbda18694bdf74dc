//! Which protocol can have which fault.

use anyhow::{Result, bail};
use loti_core::inspect::Protocol;
use loti_core::verify::{Code, Mistake};

#[derive(Clone, Copy)]
pub enum Fault {
    Finding(Code),
    Mistake(Mistake),
}

impl Fault {
    pub fn name(self) -> &'static str {
        match self {
            Self::Finding(code) => code.name(),
            Self::Mistake(mistake) => mistake.name(),
        }
    }
}

/// Any number of findings, or one mistake.
#[derive(Default)]
pub struct Faults {
    pub codes: Vec<Code>,
    pub mistake: Option<Mistake>,
}

impl Faults {
    pub fn of(given: &[Fault]) -> Result<Self> {
        let mut faults = Self::default();
        for fault in given {
            match *fault {
                Fault::Finding(code) => faults.codes.push(code),
                Fault::Mistake(mistake) if given.len() == 1 => faults.mistake = Some(mistake),
                Fault::Mistake(mistake) => bail!("{} goes with no other fault", mistake.name()),
            }
        }
        Ok(faults)
    }

    /// For a protocol that has no mistakes.
    pub fn only_codes(&self) -> Result<&[Code]> {
        self.mistake.map_or(Ok(&self.codes), |it| bail!("only LOTI has the fault {}", it.name()))
    }
}

/// Fails unless every fault is one of `possible`.
pub fn check_faults(faults: &[Code], possible: &[Code], protocol: &Protocol) -> Result<()> {
    match faults.iter().find(|fault| !possible.contains(fault)) {
        Some(fault) => bail!("{} has no fault {fault}", protocol.short_title),
        None => Ok(()),
    }
}
