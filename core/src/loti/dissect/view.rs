//! A packet's parse, its report, and what other packets add.

use super::{Context, RepeatKey};
use crate::loti::parsed::{Outline, Parsed};
use crate::loti::verify::Report;

/// A LOTI datagram or file, with all that is known about it.
#[derive(Clone, Copy)]
pub struct Loti<'a> {
    /// The packet's bytes and fields.
    pub parsed: Parsed<'a>,
    /// The verdict and the findings on the packet's own bytes.
    pub report: &'a Report,
    /// What other packets add.
    pub context: &'a Context,
}

/// What is kept of a LOTI packet, without its bytes.
#[derive(Clone)]
pub struct Checked {
    pub(crate) outline: Outline,
    /// The verdict and the findings on the packet's own bytes.
    pub report: Report,
    /// What other packets add.
    pub context: Context,
    /// Blank for a file, and where packets are not compared.
    pub(crate) repeat_key: RepeatKey,
    /// The packet's place among all packets. Only keys that were seen up to that place are used to check it.
    pub(crate) serial: u64,
}

impl Checked {
    /// For a packet that is yet to be parsed and checked.
    #[inline(always)]
    pub(crate) fn blank() -> Self {
        Self {
            outline: Outline::BLANK,
            report: Report::UNCHECKED,
            context: Context::default(),
            repeat_key: RepeatKey::default(),
            serial: 0,
        }
    }

    /// `bytes` are the packet's.
    #[inline(always)]
    pub(crate) fn view<'a>(&'a self, bytes: &'a [u8]) -> Loti<'a> {
        Loti { parsed: self.outline.view(bytes), report: &self.report, context: &self.context }
    }
}
