//! The three protocols. Each step of the inspector tells them apart here, and nowhere else.

use crate::base::finding::{Finding, Verdict};
use crate::base::ids::Names;
use crate::base::json::Members;
use crate::base::limits::Limit;
use crate::base::origin::Origin;
use crate::base::packet::Packet;
use crate::base::protocol::{Protocol, Settings};
use crate::base::tree::Tree;
use crate::loti;
use crate::loti::dissect::{self, Checked};
use crate::loti::parsed::Outline;
use crate::loti::traffic::{Analysis, Conclusion};
#[cfg(feature = "companions")]
use crate::{openmv, opennngp};

/// Every protocol. An earlier protocol has the first claim on a datagram, and the first protocol is the default.
pub static PROTOCOLS: &[&Protocol] = &[
    &loti::PROTOCOL,
    #[cfg(feature = "companions")]
    &openmv::PROTOCOL,
    #[cfg(feature = "companions")]
    &opennngp::PROTOCOL,
];

/// The protocol's place in the list.
#[inline]
pub(super) fn index_of(protocol: &Protocol) -> usize {
    PROTOCOLS.iter().position(|listed| *listed == protocol).unwrap_or_default()
}

/// The result of parsing and checking one packet. In each method, `bytes` must be that packet's bytes.
#[derive(Clone)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "nearly every packet is LOTI")]
pub enum Dissection {
    /// A LOTI datagram or file.
    Loti(Checked),
    /// A piece of an OpenMV stream.
    #[cfg(feature = "companions")]
    OpenMv(openmv::OpenMv),
    /// An OpenNNGP datagram.
    #[cfg(feature = "companions")]
    OpenNngp(opennngp::OpenNngp),
}

impl Dissection {
    /// Fills a blank dissection. A packet of a companion protocol is also judged at once, since judging
    /// it needs no key.
    #[inline(always)]
    #[cfg_attr(not(feature = "companions"), expect(unused_variables))]
    pub(super) fn parse(&mut self, protocol: &Protocol, packet: &Packet) {
        match self {
            #[cfg(feature = "companions")]
            _ if *protocol == openmv::PROTOCOL => *self = Self::OpenMv(openmv::OpenMv::new(packet)),
            #[cfg(feature = "companions")]
            _ if *protocol == opennngp::PROTOCOL => {
                *self = Self::OpenNngp(opennngp::OpenNngp::new(packet))
            }
            Self::Loti(checked) => checked.outline = Outline::new(&packet.payload, packet.is_file),
            #[cfg(feature = "companions")]
            _ => {}
        }
    }

    /// What the packet's own bytes amount to.
    #[inline]
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Loti(it) => it.report.verdict,
            #[cfg(feature = "companions")]
            Self::OpenMv(it) => it.judgement.verdict,
            #[cfg(feature = "companions")]
            Self::OpenNngp(it) => it.judgement.verdict,
        }
    }

    /// The packet's own findings, then those from comparing it with others.
    #[inline]
    pub(super) fn findings(&self) -> [&[Finding]; 3] {
        match self {
            Self::Loti(Checked { report, context, .. }) => {
                [&report.findings, &context.findings, &context.comparison.findings]
            }
            #[cfg(feature = "companions")]
            Self::OpenMv(it) => [&it.judgement.findings, &it.exchange.findings, &[]],
            #[cfg(feature = "companions")]
            Self::OpenNngp(it) => [&it.judgement.findings, &[], &[]],
        }
    }

    pub(super) fn summarise(&self, bytes: &[u8], names: &Names, line: &mut String) {
        match self {
            // Writing to a String cannot fail.
            Self::Loti(it) => _ = dissect::summarise(&it.view(bytes), names, line),
            #[cfg(feature = "companions")]
            Self::OpenMv(it) => it.summarise(bytes, line),
            #[cfg(feature = "companions")]
            Self::OpenNngp(_) => opennngp::summarise(bytes, line),
        }
    }

    pub(super) fn tree(&self, bytes: &[u8], names: &Names) -> Tree {
        match self {
            Self::Loti(it) => dissect::tree(&it.view(bytes), names),
            #[cfg(feature = "companions")]
            Self::OpenMv(it) => it.tree(bytes),
            #[cfg(feature = "companions")]
            Self::OpenNngp(it) => it.tree(bytes),
        }
    }

    /// Writes the fields, and tells whether they alone give the bytes back.
    pub(super) fn put_fields(&self, bytes: &[u8], line: &mut Members) -> bool {
        match self {
            Self::Loti(it) => loti::json::write::put_fields(&it.view(bytes), line),
            #[cfg(feature = "companions")]
            Self::OpenMv(it) => it.put_fields(bytes, line),
            #[cfg(feature = "companions")]
            Self::OpenNngp(_) => opennngp::put_fields(bytes, line),
        }
    }

    /// The message that this packet is the last part of, and a tree whose spans count in that message.
    #[cfg_attr(not(feature = "companions"), expect(unused_variables))]
    pub fn joined(&self, bytes: &[u8]) -> Option<(&[u8], Tree)> {
        match self {
            #[cfg(feature = "companions")]
            Self::OpenMv(it) => it.joined(bytes),
            _ => None,
        }
    }

    /// Whether the device sent the packet, in a protocol between a host and a device.
    pub fn is_from_device(&self) -> bool {
        match self {
            #[cfg(feature = "companions")]
            Self::OpenMv(it) => it.is_from_camera(),
            _ => false,
        }
    }

    /// `None` for another protocol's packet.
    #[inline]
    pub fn loti(&self) -> Option<&Checked> {
        match self {
            Self::Loti(it) => Some(it),
            #[cfg(feature = "companions")]
            _ => None,
        }
    }

    #[inline]
    pub(super) fn loti_mut(&mut self) -> Option<&mut Checked> {
        match self {
            Self::Loti(it) => Some(it),
            #[cfg(feature = "companions")]
            _ => None,
        }
    }
}

/// What the protocols remember from packet to packet, in capped tables.
#[derive(Clone, Default)]
pub(super) struct Memories {
    /// `None` if the settings switch the analyses off.
    pub loti: Option<Box<Analysis>>,
    #[cfg(feature = "companions")]
    openmv: openmv::Sessions,
}

impl Memories {
    pub fn new(settings: &Settings) -> Self {
        Self {
            loti: settings.analyses.then(|| Analysis::new(settings).into()),
            #[cfg(feature = "companions")]
            openmv: Default::default(),
        }
    }

    /// Adds to the packet's dissection what earlier packets tell about it.
    #[inline]
    pub fn record(
        &mut self,
        (origin, selected): (Origin, bool),
        packet: &Packet,
        dissection: &mut Dissection,
        tell: &mut dyn FnMut(Conclusion),
    ) {
        match dissection {
            Dissection::Loti(checked) => {
                if let Some(analysis) = &mut self.loti {
                    analysis.record(origin, selected, packet, checked, tell);
                }
            }
            #[cfg(feature = "companions")]
            Dissection::OpenMv(it) => {
                let verdict = it.judgement.verdict;
                it.exchange =
                    self.openmv.see(origin.capture, packet.carrier, &packet.payload, verdict);
            }
            #[cfg(feature = "companions")]
            Dissection::OpenNngp(_) => {}
        }
    }

    /// Every input has ended.
    pub fn finish(&mut self, tell: &mut dyn FnMut(Conclusion)) {
        if let Some(analysis) = &mut self.loti {
            analysis.finish(tell);
        }
        #[cfg(feature = "companions")]
        if let Some(warning) = self.openmv.warning() {
            tell(Conclusion::Warning(warning));
        }
    }

    pub fn reached(&self) -> impl Iterator<Item = Limit> {
        let reached = self.loti.iter().flat_map(|analysis| analysis.reached());
        #[cfg(feature = "companions")]
        let reached = reached.chain(self.openmv.reached());
        reached
    }
}
