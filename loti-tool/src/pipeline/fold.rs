//! The part of the pipeline that must see everything in order.

use anyhow::Result;
use loti_core::analysis::{Analysis, Origin, Sighting};
use loti_core::dissect::Loti;
use loti_core::limits::Limit;
use loti_core::openmv::Sessions;
use loti_core::verify::Report;

use super::checker::{context, decode};
use super::notes::Notes;
use super::{Consumer, Pipeline};
use crate::capture::Unread;
use crate::output::Out;
use crate::protocol::{Decoded, Examined};
use crate::sighting::Seen;

pub struct Fold<'a, C> {
    pipeline: &'a Pipeline,
    pub consumer: &'a mut C,
    pub analysis: Analysis,
    pub cameras: Sessions,
    pub notes: Notes<'a>,
    /// Provisional findings wait for the end of the inputs.
    holds_back: bool,
    pub seen: u64,
    pub selected: u64,
}

impl<'a, C: Consumer> Fold<'a, C> {
    pub fn new(pipeline: &'a Pipeline, consumer: &'a mut C) -> Self {
        let (analysis, notes) = (
            Analysis::new(pipeline.inputs.len()),
            Notes::new(&pipeline.inputs, !C::SHOWS_FINDINGS),
        );
        Self {
            pipeline,
            consumer,
            analysis,
            cameras: Sessions::default(),
            notes,
            holds_back: C::CONCLUDES && !pipeline.is_live(),
            seen: 0,
            selected: 0,
        }
    }

    pub fn reached(&self) -> impl Iterator<Item = Limit> {
        self.analysis.reached().chain(self.cameras.reached())
    }

    pub fn take(
        &mut self,
        origin: Origin,
        seen: &Seen,
        report: Option<&Report>,
        out: &mut Out,
    ) -> Result<()> {
        match (seen, report) {
            (Seen::Packet(packet), Some(report)) => {
                let context = context(&mut self.cameras, origin, packet, report);
                return decode(packet, report, context.as_ref(), |decoded| {
                    self.packet(&Examined { origin, packet, decoded }, out)
                });
            }
            (Seen::Icmp(error, quoted), _) => self.analysis.icmp_error(origin, *error, quoted),
            (Seen::Unread(unread), _) => {
                if let Unread::Headless { src, dst, .. } = unread {
                    self.analysis.stray_fragments(origin, *src, *dst);
                }
                if self.pipeline.selectors.match_frame(origin) {
                    self.notes.unread(origin, unread);
                }
            }
            _ => self.analysis.reach(origin),
        }
        Ok(())
    }

    fn packet(&mut self, examined: &Examined, out: &mut Out) -> Result<()> {
        let Examined { origin, packet, mut decoded } = *examined;
        let (selected, links) = (self.pipeline.selectors.matches(examined), &mut None);
        if let Decoded::Loti(loti @ Loti { bytes, parsed, report, .. }) = decoded
            && self.pipeline.checks
        {
            let sighting = Sighting { origin, flow: packet.flow, bytes, parsed, report, selected };
            let links = links.insert(self.analysis.see(&sighting));
            if self.holds_back {
                links.findings.truncate(links.findings.len() - links.provisional);
            }
            decoded = Decoded::Loti(Loti { links, ..loti });
            self.hand_over_discoveries(out);
        }
        self.seen += 1;
        if selected {
            self.selected += 1;
            self.notes.packet(origin, packet);
            self.consumer.packet(&Examined { origin, packet, decoded }, out)?;
        }
        Ok(())
    }

    pub fn finish(&mut self, out: &mut Out) {
        self.analysis.finish();
        self.hand_over_discoveries(out);
        for (accusation, was_told) in self.analysis.accusations() {
            if accusation.selected && (self.holds_back || !was_told) {
                self.consumer.late_finding(accusation.origin, &accusation.finding, out);
            }
        }
    }

    fn hand_over_discoveries(&mut self, out: &mut Out) {
        while let Some(discovery) = self.analysis.next_ended() {
            if discovery.selected {
                self.consumer.discovery(&discovery, out);
                if let Some(finding) = discovery.ending.finding(&discovery) {
                    self.consumer.late_finding(discovery.began(), &finding, out);
                }
            }
        }
    }
}
