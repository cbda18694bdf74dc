//! Which protocol can have which fault.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use loti_core::craft::{FAULTS, Keyring, kind_for, make, plant};
use loti_core::inspect::{LOTI, Protocol};
use loti_core::verify::{Code, Mistake};
use loti_core::wire::{DatagramBuf, Kind};

pub static LOTI_FAULTS: LazyLock<Vec<Fault>> = LazyLock::new(|| {
    let mistakes = Mistake::ALL.iter().copied().map(Fault::Mistake);
    FAULTS.iter().copied().map(Fault::Finding).chain(mistakes).collect()
});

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

    /// The simplest type of LOTI datagram that can have all these faults.
    pub fn simplest_kind(&self) -> Option<Kind> {
        let kinds = self.codes.iter().map(|fault| kind_for(*fault));
        self.mistake.map(|_| Kind::Response).or(kinds.max_by_key(|kind| *kind as u8))
    }

    /// The bytes of `datagram`, with the faults.
    pub fn plant(&self, datagram: DatagramBuf, keys: &Keyring) -> Result<Vec<u8>> {
        if let Some(mistake) = self.mistake {
            return make(mistake, datagram, keys)
                .with_context(|| format!("cannot plant {}", mistake.name()));
        }
        check_faults(&self.codes, FAULTS, &LOTI)?;
        Ok(plant(&self.codes, datagram, keys)?)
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
