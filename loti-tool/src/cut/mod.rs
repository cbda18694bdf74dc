//! Cuts a capture. A first reading picks the frames, a second copies them, and a reading of the result
//! shows whether that still tells the same story.

mod comments;
mod copier;
mod order;
mod survey;

use std::io::{BufWriter, Write};

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use loti_core::inspect::Settings;
use loti_core::limits;
use loti_core::share::{Anonymiser, Joined};
use loti_core::text::Count;

use self::copier::Copier;
use self::survey::{Plan, survey};
use crate::exit::Status;
use crate::read::{Input, Pipeline, Record};
use crate::spool::Spool;
use crate::write::Target;
use crate::{interrupt, output};

pub struct Cut {
    pub target: Target,
    pub is_pcap: bool,
    pub anonymises: bool,
}

impl Cut {
    pub fn run(self, mut pipeline: Pipeline) -> Result<Status> {
        pipeline.redacts = false;
        pipeline.selectors.includes_inbound = true;
        let mut pipeline = pipeline.prepared()?;
        let is_whole = !pipeline.selectors.any() && !self.anonymises;
        let mut plan = survey(&mut pipeline, !is_whole, self.anonymises)?;
        ensure!(
            plan.kept.as_ref().is_none_or(|kept| !kept.is_empty()),
            "no LOTI datagram is selected, so no file was written"
        );
        let frames = match is_whole {
            true => self.copy(&pipeline, &plan)?,
            false => self.copy_checked(&pipeline, &mut plan)?,
        };
        let status = if interrupt::asked() { Status::Interrupted } else { plan.status };
        self.target.finish(status == Status::Done)?;
        if self.is_pcap && is_whole {
            output::note(
                "pcap holds no comments, so this is a plain copy. Name a .pcapng file to get them",
            );
        }
        if status == Status::Done {
            output::note(format_args!("wrote {} of {}", frames, Count(plan.frames, "frame")));
        }
        Ok(status)
    }

    /// Writes the cut to a temporary file first, and tells the user how that differs from the input.
    fn copy_checked(&self, pipeline: &Pipeline, plan: &mut Plan) -> Result<u64> {
        let spool = Spool::new()?;
        let writer = BufWriter::with_capacity(1 << 20, spool.clone());
        let mut settings = pipeline.settings.clone();
        let mut anonymiser = None;
        match plan.originals.take() {
            Some(originals) => {
                let mut secret = [0; 32];
                getrandom::fill(&mut secret).context("cannot get random bytes for the new keys")?;
                let anonymiser = anonymiser.insert(Anonymiser::new(originals, secret));
                copy_anonymously(pipeline, plan, anonymiser, writer)?;
                for key in &mut settings.keys {
                    *key = anonymiser.public_key(*key);
                    output::note(format_args!("to check the result, give --pubkey {key}"));
                }
            }
            None => _ = copy_frames(pipeline, plan, Copier::new(writer, false))?,
        }
        let mut result = pipeline.of_result(spool, settings);
        let outcome = output::quietly(|| survey(&mut result, false, false))?;
        let alias = |node| anonymiser.as_ref().map_or(node, |it| it.id(node));
        if !interrupt::asked() {
            plan.diagnosis.differences(&outcome.diagnosis, alias).iter().for_each(output::warning);
        }
        if plan.partial_queries > 0 {
            output::note(format_args!(
                "the selectors take only a part of {}, so `trace` may come to another outcome. --discovery and --event select whole queries",
                Count(plan.partial_queries, "query")
            ));
        }
        match anonymiser {
            // The input's comments name its ids and addresses, so an anonymous copy gets its own.
            Some(_) => self.copy(&result, &outcome),
            None => self.copy(pipeline, plan),
        }
    }

    fn copy(&self, pipeline: &Pipeline, plan: &Plan) -> Result<u64> {
        self.target.check(copy_frames(
            pipeline,
            plan,
            Copier::new(self.target.open()?, self.is_pcap),
        ))
    }
}

impl Pipeline {
    /// Reads all of a cut, with nothing of the user's that could get into its comments.
    fn of_result(&self, cut: Spool, settings: Settings) -> Self {
        let inputs = vec![Input::Spooled(cut, "the cut".into())];
        let (given, frames_of_inputs, passed_over, names, selectors) = Default::default();
        Self {
            inputs,
            settings,
            given,
            frames_of_inputs,
            passed_over,
            names,
            selectors,
            ..self.clone()
        }
    }
}

/// Gives the number of frames written.
fn copy_frames(pipeline: &Pipeline, plan: &Plan, mut copier: Copier<impl Write>) -> Result<u64> {
    let is_merged = pipeline.has_several_files();
    copier.copies_blocks &= !is_merged;
    pipeline.each_record(|id, raw| match (&raw.record, &plan.kept) {
        (Record::Frame(_), Some(kept)) if !kept.contains(id) => Ok(()),
        // Resolved names, secrets and statistics are of the whole capture.
        (Record::Numbered | Record::Other, Some(_)) => Ok(()),
        (Record::Frame(_), kept) => {
            let is_renumbered = kept.is_some() || is_merged;
            copier.copy(&raw, plan.comments.on(id, is_renumbered)?.as_deref())
        }
        _ => copier.copy(&raw, None),
    })?;
    copier.finish()
}

fn copy_anonymously(
    pipeline: &Pipeline,
    plan: &Plan,
    anonymiser: &mut Anonymiser,
    writer: impl Write,
) -> Result<()> {
    let mut copier = Copier::new(writer, false);
    // The latest datagrams that came in fragments, and their size, so that each is rewritten only once.
    let (mut rewritten, mut bytes) = (HashMap::default(), 0);
    pipeline.each_record(|id, raw| {
        let Record::Frame(record) = &raw.record else { return Ok(()) };
        if plan.kept.as_ref().is_none_or(|kept| !kept.contains(id)) {
            return Ok(());
        }
        let whole = plan.wholes.get(&id).copied().unwrap_or(id);
        if !rewritten.contains_key(&whole)
            && let Some(packet) = plan.fragmented(whole)?
        {
            if bytes > 2 * limits::FRAGMENT_BYTES.most {
                (rewritten, bytes) = Default::default();
            }
            if let Some(datagram) = anonymiser.datagram(&packet).map_err(anyhow::Error::msg)? {
                bytes += datagram.size();
                rewritten.insert(whole, datagram);
            }
        }
        let joined = match rewritten.get(&whole) {
            Some(datagram) => Some(Joined::Datagram(datagram, whole == id)),
            None => plan.headless.contains(whole).then_some(Joined::Headless),
        };
        let old = record.frame(raw.bytes.slice(record.data.clone()));
        match anonymiser.frame(&old, joined).map_err(anyhow::Error::msg)? {
            Some((frame, length)) => {
                copier.add(record.time, frame.link_type, &frame.data, length as u32, &[])
            }
            None => Ok(()),
        }
    })?;
    copier.finish().map(drop)
}
