//! What the analysis is fed.

use crate::base::flow::{Ends, Flow};
use crate::base::origin::Origin;
use crate::base::text::REDACTED;
use crate::loti::dissect::RepeatKey;
use crate::loti::evidence::Intake;
use crate::loti::parsed::Parsed;
use crate::loti::verify::{Report, Verdict};
use crate::loti::wire::{Datagram, Timestamp};

/// A datagram or a proof file, checked already.
#[derive(Clone, Copy)]
pub(super) struct Sighting<'a> {
    /// Where the datagram was seen, with its time made steady.
    pub origin: Origin,
    /// The time as the capture gives it.
    pub stamp: Option<Timestamp>,
    /// The frame's timestamp jumps, so `origin` has the time of the frame before.
    pub(crate) is_time_doubtful: bool,
    pub flow: Option<&'a Flow>,
    pub(crate) ends: Option<Ends>,
    pub(crate) repeat_key: RepeatKey,
    /// How many IP packets are wrapped around the datagram's own IP packet.
    pub tunnels: u8,
    /// Whether the datagram came in IP fragments, or is so large that it would need them on Ethernet.
    pub is_large: bool,
    pub bytes: &'a [u8],
    pub parsed: Parsed<'a>,
    /// `None` for a file, and for bytes that do not parse.
    pub datagram: Option<&'a Datagram<'a>>,
    pub report: &'a Report,
    /// Whether the user's selectors match the datagram. If so, its query is selected too.
    pub selected: bool,
}

impl<'a> Sighting<'a> {
    /// Whether redaction has overwritten its event, so that the hash cannot hold.
    pub(super) fn is_redacted(&self) -> bool {
        let chain = || self.datagram?.chain();
        self.report.verdict == Verdict::Invalid
            && chain().is_some_and(|it| REDACTED.starts_with(&it.event.salt.0.to_be_bytes()))
    }

    #[inline(always)]
    pub(super) fn intake(&self) -> Intake<'a> {
        let Self { selected, ends, bytes, parsed, report, .. } = *self;
        Intake {
            origin: Origin { time: self.stamp, ..self.origin },
            selected,
            ends,
            bytes,
            parsed,
            report,
        }
    }
}
