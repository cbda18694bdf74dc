//! One packet, with all that is known about it.

use super::protocols::Dissection;
use crate::base::finding::{Finding, Verdict};
use crate::base::ids::Names;
use crate::base::origin::Origin;
use crate::base::packet::Packet;
use crate::base::protocol::Protocol;
use crate::base::text::redact;
use crate::base::tree::Tree;
use crate::loti::dissect::{Checked, Loti, private_spans};
use crate::loti::parsed::Outline;

/// One packet, with all that is known about it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Inspected {
    /// Where the packet was seen.
    pub origin: Origin,
    /// The packet's protocol.
    pub protocol: &'static Protocol,
    /// The packet's bytes, and how they came.
    pub packet: Packet,
    /// The result of parsing and checking the packet.
    pub dissection: Dissection,
    /// Whether the user's selectors match the packet. If so, the packet's query is selected too.
    pub selected: bool,
}

impl Inspected {
    /// A packet that is yet to be parsed.
    #[inline(always)]
    pub(super) fn blank(origin: Origin, protocol: &'static Protocol, packet: Packet) -> Self {
        let dissection = Dissection::Loti(Checked::blank());
        Self { origin, protocol, packet, dissection, selected: true }
    }

    #[inline(always)]
    pub(super) fn parse(&mut self) {
        self.dissection.parse(self.protocol, &self.packet);
    }

    /// Whether GRO or GSO has merged several datagrams into this one.
    #[inline]
    pub(super) fn holds_several(&self) -> bool {
        let bytes = &self.packet.payload;
        !self.dissection.loti().is_some_and(|it| it.outline.is_exact(bytes))
            && (self.protocol.marks.merged_size)(bytes).is_some()
    }

    #[inline]
    pub(super) fn loti_mut(&mut self) -> Option<(&Packet, &mut Checked)> {
        Some((&self.packet, self.dissection.loti_mut()?))
    }

    /// The verdict on the packet's own bytes.
    #[inline]
    pub fn verdict(&self) -> Verdict {
        self.dissection.verdict()
    }

    /// The packet's findings so far.
    #[inline]
    pub fn findings(&self) -> impl Iterator<Item = &Finding> + Clone {
        self.dissection.findings().into_iter().flatten()
    }

    /// The packet's fields, report and context. `None` for a packet of another protocol than LOTI.
    #[inline]
    pub fn loti(&self) -> Option<Loti<'_>> {
        self.dissection.loti().map(|checked| checked.view(&self.packet.payload))
    }

    /// Appends the packet's summary line.
    pub fn summarise(&self, names: &Names, line: &mut String) {
        self.dissection.summarise(&self.packet.payload, names, line);
    }

    /// The packet's fields as a tree.
    pub fn tree(&self, names: &Names) -> Tree {
        self.dissection.tree(&self.packet.payload, names)
    }

    /// Drops the findings that later packets may refute. Any that still stand at the end come again as conclusions.
    #[inline]
    pub fn drop_provisional(&mut self) {
        let comparison = self.dissection.loti_mut().map(|it| &mut it.context.comparison);
        if let Some(it) = comparison.filter(|it| it.provisional > 0) {
            it.findings.truncate(it.findings.len() - std::mem::take(&mut it.provisional));
        }
    }

    /// Overwrites what somebody published. The verdict and the findings stay those of the true bytes.
    pub fn redact(&mut self) {
        let Some(checked) = self.dissection.loti_mut() else { return };
        let spans = private_spans(&checked.outline.view(&self.packet.payload));
        if !spans.is_empty() {
            let mut bytes = self.packet.payload.to_vec();
            for span in spans {
                redact(&mut bytes[span]);
            }
            // The old outline holds the true salt.
            checked.outline = Outline::new(&bytes, self.packet.is_file);
            self.packet.payload = bytes.into();
        }
    }
}
