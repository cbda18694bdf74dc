//! The path of every reading command.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use loti_core::evidence::Evidence;
use loti_core::inspect::{
    Aside, Conclusion, Inspected, Inspector, LOTI, Names, Observation, Origin, OtherTraffic,
    PROTOCOLS, Recorder, Settings, Unread,
};
use loti_core::limits::{self, Limit};
use loti_core::text::Count;
use loti_core::traffic::{Analysis, Discovery, Health, Incident, Scope};
use loti_core::verify::Finding;

use super::gaps::Gaps;
use super::input::{Input, ReadOptions};
use super::merge::{Merged, ReadEnd};
use super::select::Selectors;
use super::threads;
use crate::exit::Status;
use crate::files::read_at_most;
use crate::interrupt;
use crate::output::{self, Out};

/// A run shorter than this shows no progress bar.
const LONG_RUN: Duration = Duration::from_millis(500);

/// What a command does with the stream.
pub trait Consumer: Send {
    /// Whether the consumer reports each incomplete datagram, so that no note is needed.
    const SHOWS_FINDINGS: bool = false;
    /// Whether the consumer wants a provisional finding only once later input has settled it.
    const CONCLUDES: bool = false;
    /// Whether the consumer has nothing to say of the companion protocols.
    const LOTI_ONLY: bool = false;

    /// Whether the consumer must see the true content even with `--redact`. It then hides the content itself.
    const NEEDS_CONTENT: bool = false;

    fn packet(&mut self, inspected: &Inspected, out: &mut Out) -> Result<()>;

    /// Any conclusion, before the method for its kind.
    fn conclusion(&mut self, _conclusion: &Conclusion) {}

    /// An incident has opened or closed.
    fn incident(&mut self, _incident: &Incident, _out: &mut Out) {}

    /// A packet that the selectors leave out.
    fn unselected(&mut self, _inspected: &Inspected) {}

    /// A query is over, and one of its datagrams was selected.
    fn discovery(&mut self, _discovery: &Discovery, _out: &mut Out) {}

    /// A finding about an earlier datagram, which only what followed could settle.
    fn late_finding(&mut self, _origin: Origin, _finding: &Finding, _out: &mut Out) {}

    /// A finding that came with its packet no longer stands.
    fn withdrawn(&mut self, _origin: Origin, _finding: &Finding, _out: &mut Out) {}

    /// A frame that matters, though it is no packet.
    fn aside(&mut self, _origin: Origin, _aside: &Aside) {}

    /// A frame that could not be read.
    fn unread(&mut self, _origin: Origin, _unread: &Unread) {}

    /// All that has arrived has been handed over.
    fn flush(&mut self, _recorder: &Recorder, _out: &mut Out) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone)]
pub struct Pipeline {
    /// The inputs as they were typed.
    pub given: Vec<Input>,
    /// The inputs, with each folder replaced by its files.
    pub inputs: Vec<Input>,
    /// The frames to read of each input, if a joined file is listed once for each of its captures.
    pub frames_of_inputs: Vec<Range<u64>>,
    /// The files of a folder that are not read, each with the reason.
    pub passed_over: Vec<(PathBuf, String)>,
    /// The file that a question is about.
    pub document: Option<PathBuf>,
    pub names: Names,
    pub options: ReadOptions,
    pub settings: Settings,
    pub selectors: Selectors,
    /// Published content is to stay out of the output.
    pub redacts: bool,
}

/// How a run went, apart from what it found.
pub struct Reading {
    pub frames: u64,
    /// Frames that could not be read, and so might be LOTI.
    pub unread: u64,
    /// Files of a folder that were not read.
    pub unread_files: u64,
    /// Frames of other traffic.
    pub other: u64,
    /// Set if an input could not be read to its end.
    pub trouble: Option<Status>,
    /// The caps that were reached.
    pub limits: Vec<Limit>,
    /// Never dropped: the program ends next, and freeing the tables one by one would only delay that.
    recorder: ManuallyDrop<Recorder>,
}

impl Reading {
    pub fn status(&self) -> Status {
        self.trouble.unwrap_or(Status::Done)
    }

    /// For a command that goes on to read something else.
    pub fn free(self) {
        drop(ManuallyDrop::into_inner(self.recorder));
    }

    pub fn is_whole(&self) -> bool {
        self.unread + self.unread_files == 0 && self.trouble.is_none()
    }

    pub fn evidence(&self) -> Result<&Evidence> {
        self.recorder.evidence().context("the analysis is switched off")
    }

    fn analysis(&self) -> Result<&Analysis> {
        self.recorder.analysis().context("the analysis is switched off")
    }

    /// What the inputs show of the network, if incidents were asked for.
    pub fn scope(&self) -> Scope {
        self.analysis().ok().and_then(Analysis::scope).unwrap_or_default()
    }

    pub fn health(&self) -> Result<&Health> {
        self.analysis()?.health().context("incidents are switched off")
    }
}

/// Hands the inspector's observations to a consumer.
struct Delivery<'a, C> {
    pipeline: &'a Pipeline,
    consumer: &'a mut C,
    out: &'a mut Out,
    gaps: Gaps<'a>,
    /// Provisional findings wait for the end of the inputs.
    holds_back: bool,
    seen: u64,
    selected: u64,
    /// The packets of the selected queries, if any queries are selected by number.
    members: Option<HashSet<(u32, Option<u64>, u32)>>,
    warnings: Vec<String>,
    limits: Vec<Limit>,
    /// The consumer's first failure.
    result: Result<()>,
}

fn place(origin: Origin) -> (u32, Option<u64>, u32) {
    (origin.input, origin.frame, origin.number)
}

impl<C: Consumer> Delivery<'_, C> {
    fn take(&mut self, packet: &mut Inspected) {
        if self.result.is_ok() {
            self.result = self.packet(packet);
        }
    }

    fn observe(&mut self, mut observation: Observation) {
        if let Observation::Conclusion(conclusion) = &observation {
            self.consumer.conclusion(conclusion);
        }
        match observation {
            Observation::Packet(ref mut packet) => self.take(packet),
            Observation::Conclusion(
                Conclusion::Finding { origin, .. } | Conclusion::Withdrawn { origin, .. },
            ) if self.members.as_ref().is_some_and(|it| !it.contains(&place(origin))) => {}
            Observation::Conclusion(Conclusion::Finding { origin, finding, was_told })
                if self.holds_back || !was_told =>
            {
                self.consumer.late_finding(origin, &finding, self.out);
            }
            Observation::Conclusion(Conclusion::Withdrawn { origin, finding })
                if !self.holds_back =>
            {
                self.consumer.withdrawn(origin, &finding, self.out);
            }
            Observation::Conclusion(Conclusion::Discovery(it))
                if self.pipeline.selectors.match_discovery(Some(it.number)) =>
            {
                self.consumer.discovery(&it, self.out)
            }
            Observation::Conclusion(Conclusion::Incident(it)) => {
                self.consumer.incident(&it, self.out)
            }
            Observation::Conclusion(Conclusion::Warning(text)) => self.warnings.push(text),
            Observation::Unread(origin, unread) if self.pipeline.selectors.match_frame(origin) => {
                self.consumer.unread(origin, &unread);
                self.gaps.unread(origin, &unread)
            }
            Observation::Aside(origin, aside) => self.consumer.aside(origin, &aside),
            Observation::Limit(limit) => self.reach(limit),
            _ => {}
        }
    }

    fn reach(&mut self, limit: Limit) {
        if !self.limits.contains(&limit) {
            self.limits.push(limit);
            output::note_limit(limit);
        }
    }

    fn packet(&mut self, inspected: &mut Inspected) -> Result<()> {
        self.seen += 1;
        if let Some(members) = &mut self.members {
            let number = inspected.loti().and_then(|it| it.context.query.discovery);
            let is_member = self.pipeline.selectors.match_discovery(number);
            members.extend(is_member.then(|| place(inspected.origin)));
            inspected.selected &= is_member;
        }
        if self.holds_back {
            inspected.drop_provisional();
        }
        if !inspected.selected {
            self.consumer.unselected(inspected);
            return Ok(());
        }
        self.selected += 1;
        if self.pipeline.redacts && !C::NEEDS_CONTENT {
            inspected.redact();
        }
        self.gaps.packet(inspected.origin, &inspected.packet);
        self.consumer.packet(inspected, self.out)
    }
}

impl Pipeline {
    /// Whether an input is a pipe, whose end may be hours away.
    pub fn is_live(&self) -> bool {
        self.inputs.iter().any(Input::is_live)
    }

    /// For a command whose whole job is to hand the content on.
    pub fn refuse_to_redact(&self, what: &str) -> Result<()> {
        ensure!(!self.redacts, "{what} holds the content, so --redact cannot apply");
        Ok(())
    }

    /// Each input's name, if there is more than one to tell apart.
    pub fn names_of_several(&self, for_json: bool) -> Vec<String> {
        let name = if for_json { Input::name } else { Input::label };
        if self.inputs.len() > 1 { self.inputs.iter().map(name).collect() } else { Vec::new() }
    }

    pub fn run<C: Consumer>(&self, consumer: &mut C, out: &mut Out) -> Result<Reading> {
        let mut settings = self.settings.clone();
        ensure!(
            settings.analyses || self.selectors.discoveries.is_empty(),
            "--discovery needs the checks, since queries are numbered with their help"
        );
        if C::LOTI_ONLY {
            let protocol = *settings.protocol.get_or_insert(&LOTI);
            ensure!(
                *protocol == LOTI,
                "this command is for LOTI alone; decode, verify and extract read {}",
                protocol.short_title
            );
        }
        let progress = self.progress_bar();
        let Inspector { recogniser, checker, mut recorder } = Inspector::new(&settings);
        if let Some((evidence, sought)) = recorder.evidence_mut().zip(self.options.sought.as_ref())
        {
            evidence.seek_only(sought);
        }
        let inputs =
            Merged::open_parts(&self.inputs, &self.frames_of_inputs, &self.options, &progress);
        // Until the inputs have begun there is nothing to sum up, so Ctrl-C may just end the program.
        interrupt::catch()?;
        let (selects, mut selectors) = (self.selectors.any(), self.selectors.clone());
        let learns = selectors.need_speakers() && !self.can_be_read_twice();
        let mut started = Some(Instant::now());
        let mut delivery = Delivery {
            pipeline: self,
            consumer,
            out,
            gaps: Gaps::new(&self.inputs, !C::SHOWS_FINDINGS),
            holds_back: C::CONCLUDES && !self.is_live(),
            members: (!self.selectors.discoveries.is_empty()).then(HashSet::default),
            seen: 0,
            selected: 0,
            warnings: Vec::new(),
            limits: Vec::new(),
            result: Ok(()),
        };
        let end = threads::run(inputs, recogniser, &checker, &mut |batch| {
            for at in 0..batch.len() {
                recorder.prefetch(&batch[at..]);
                let step = &mut batch[at];
                if let Some(packet) = step.packet().filter(|_| selects) {
                    if learns {
                        selectors.learn(packet);
                    }
                    packet.selected = selectors.matches(packet);
                }
                if let Some(packet) = recorder.record_in_place(step, &mut |it| delivery.observe(it))
                {
                    delivery.take(packet);
                }
                if delivery.out.is_full() {
                    progress.suspend(|| delivery.out.flush())?;
                }
            }
            std::mem::replace(&mut delivery.result, Ok(()))?;
            delivery.consumer.flush(&recorder, delivery.out)?;
            if !delivery.out.buffer.is_empty() {
                progress.suspend(|| delivery.out.flush())?;
            }
            recorder.reached().chain(checker.reached()).for_each(|it| delivery.reach(it));
            if started.take_if(|started| started.elapsed() > LONG_RUN).is_some()
                && progress.length().is_some()
            {
                progress.set_draw_target(ProgressDrawTarget::stderr());
            }
            Ok(())
        });
        progress.finish_and_clear();
        let ReadEnd { frames, other, faults, interrupted } = end?;
        recorder.finish(&mut |it| delivery.observe(it));
        recorder.reached().for_each(|limit| delivery.reach(limit));
        let unread_files = self.unread_files(recorder.evidence());
        if let Some(evidence) = recorder.evidence_mut() {
            for (input, why) in &unread_files {
                evidence.note_unread(&input.title(), why);
            }
            for (input, fault) in &faults {
                evidence.note_unread(&input.title(), format_args!("{fault:#}"));
            }
            if interrupted {
                evidence.note_unread("the inputs", "Ctrl-C came before their end");
            }
        }
        let Delivery { out, gaps, seen, selected, warnings, limits, .. } = delivery;
        out.flush()?;

        for (input, why) in &unread_files {
            output::warning(format_args!("passed over {}: {why}", input.label()));
        }
        let unread = gaps.finish();
        if seen == 0 && faults.is_empty() {
            self.explain_emptiness(frames, other, C::LOTI_ONLY);
        } else if seen > 0 && selected == 0 {
            output::note(format_args!("the selectors match none of {}", Count(seen, "datagram")));
        }
        warnings.iter().for_each(output::warning);
        for (input, fault) in &faults {
            output::error(format_args!("{}: {fault:#}", input.label()));
        }
        let trouble = (!faults.is_empty()).then_some(Status::Trouble);
        Ok(Reading {
            frames,
            unread,
            unread_files: unread_files.len() as u64,
            limits,
            other: other.frames,
            trouble: trouble.or(interrupted.then_some(Status::Interrupted)),
            recorder: ManuallyDrop::new(recorder),
        })
    }

    /// A folder may hold documents beside their proofs. Documents do not count as unread inputs.
    fn unread_files(&self, evidence: Option<&Evidence>) -> Vec<(Input, &str)> {
        let evidence = evidence.filter(|_| !self.passed_over.is_empty());
        let contents: HashSet<_> = evidence.into_iter().flat_map(Evidence::contents).collect();
        let is_document = |path: &PathBuf| {
            self.document
                .as_ref()
                .is_some_and(|it| same_file::is_same_file(it, path).unwrap_or(false))
                || read_at_most(path, limits::PROOF_BYTES.most)
                    .is_ok_and(|it| contents.contains(&it[..]))
        };
        let unread = self.passed_over.iter().filter(|(path, _)| !is_document(path));
        unread.map(|(path, why)| (Input::File(path.clone()), &why[..])).collect()
    }

    fn explain_emptiness(&self, frames: u64, other: OtherTraffic, reads_one_protocol: bool) {
        let title = self.options.protocol.short_title;
        if frames + other.frames == 0 {
            return output::note(format_args!(
                "no {title} datagram: the input has no frames at all"
            ));
        }
        let frames = Count(frames.max(other.frames), "frame");
        if !other.has_ports {
            return output::note(format_args!("no {title} datagram in {frames}"));
        }
        let unsought = PROTOCOLS.iter().filter(|protocol| !protocol.marks.is_sought);
        let others = match self.settings.protocol {
            None if reads_one_protocol => ". This command reads no other protocol".into(),
            None => unsought
                .map(|it| format!(". {} needs --protocol {}", it.short_title, it.name))
                .collect(),
            Some(_) => String::new(),
        };
        output::note(format_args!(
            "no {title} datagram in {frames}. If a port should carry some, --port N shows all that is on it{others}",
        ));
    }

    /// The bar is hidden at first. It has a length only if every input is a file.
    fn progress_bar(&self) -> ProgressBar {
        let size = |input: &Input| match input {
            Input::File(path) => {
                path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len())
            }
            _ => None,
        };
        let bar = ProgressBar::with_draw_target(
            self.inputs.iter().map(size).sum(),
            ProgressDrawTarget::hidden(),
        );
        let style = ProgressStyle::with_template(
            "{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left",
        );
        bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
    }
}
