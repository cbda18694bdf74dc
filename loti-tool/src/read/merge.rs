//! Several inputs as one stream, in time order. Captures that follow one another become one.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use indicatif::ProgressBar;
use loti_core::inspect::{Arrival, Frame, Origin, OtherTraffic};
use loti_core::wire::Timestamp;

use super::input::{Input, ReadOptions};
use super::source::Source;
use super::unpack::FileKind;

/// The longest pause between two files of one capture.
const LONGEST_GAP: i64 = 60 * Timestamp::SECOND;
/// A kernel may hand over frames this far out of order.
const JITTER: i64 = Timestamp::SECOND / 1000;

/// How the reading of all inputs ended.
#[derive(Default)]
pub struct ReadEnd {
    pub frames: u64,
    pub other: OtherTraffic,
    pub faults: Vec<(Input, anyhow::Error)>,
    pub interrupted: bool,
}

struct Part {
    input: Input,
    options: ReadOptions,
    capture: u32,
    /// The times of the part's first and latest frame, if it is a stored capture among several inputs.
    span: Option<[Timestamp; 2]>,
    source: Option<Box<Source>>,
    waiting: Option<(Origin, Arrival)>,
}

pub struct Merged {
    parts: Vec<Part>,
    /// When each part's waiting unit is due. Those without a time come first, in their order.
    waiting: BTreeSet<(Option<Timestamp>, usize)>,
    /// Parts with no unit waiting. They are read only when needed, since a pipe may block.
    to_read: Vec<usize>,
    /// Stored captures stay closed until they are due, so that there may be any number.
    unopened: VecDeque<(Timestamp, usize)>,
    progress: ProgressBar,
    ending: ReadEnd,
}

pub fn first_time(input: &Input, options: &ReadOptions) -> Option<Timestamp> {
    let source =
        input.is_stored().then(|| Source::open(input, options, &ProgressBar::hidden()).ok())?;
    let mut source = source.filter(|source| source.kind == FileKind::Capture)?;
    let first = source.next()?.0.time;
    source.not_after_next(first)
}

/// How many words and numbers two names have in common at their start.
fn likeness(a: &Input, b: &Input) -> usize {
    let [a, b] = [a, b].map(|input| input.name().into_bytes());
    let is_same_kind = |x: &u8, y: &u8| x.is_ascii_digit() == y.is_ascii_digit();
    let same_runs =
        a.chunk_by(is_same_kind).zip(b.chunk_by(is_same_kind)).take_while(|(a, b)| a == b);
    same_runs.count()
}

impl Merged {
    /// An input that cannot be opened is noted, and the rest go on.
    pub fn open(inputs: &[Input], options: &ReadOptions, progress: &ProgressBar) -> Self {
        Self::open_parts(inputs, &[], options, progress)
    }

    /// Opens the inputs, and reads only these frames of each.
    pub fn open_parts(
        inputs: &[Input],
        frames: &[Range<u64>],
        options: &ReadOptions,
        progress: &ProgressBar,
    ) -> Self {
        let mut merged = Self {
            parts: Vec::new(),
            waiting: BTreeSet::new(),
            to_read: Vec::new(),
            unopened: VecDeque::new(),
            progress: progress.clone(),
            ending: ReadEnd::default(),
        };
        for (index, input) in inputs.iter().enumerate() {
            let frames = frames.get(index).unwrap_or(&options.frames).clone();
            let options = ReadOptions { frames, ..options.clone() };
            let start = (inputs.len() > 1).then(|| first_time(input, &options)).flatten();
            let span = start.map(|start| [start; 2]);
            let capture = index as u32;
            merged.parts.push(Part {
                input: input.clone(),
                options,
                capture,
                span,
                source: None,
                waiting: None,
            });
            match start {
                Some(start) => merged.unopened.push_back((start, index)),
                // This closes a small file at once, so that thousands of proofs can be named.
                None => merged.open_part(index),
            }
        }
        merged.unopened.make_contiguous().sort();
        merged
    }

    /// Whether the next unit takes another chunk. A pipe may then block, and the units that a caller
    /// holds keep their chunks in memory.
    pub fn must_read(&self) -> bool {
        let is_drained = |part: &Part| part.source.as_ref().is_some_and(|it| it.is_drained());
        match &self.parts[..] {
            [part] => is_drained(part),
            parts => self.to_read.iter().any(|index| is_drained(&parts[*index])),
        }
    }

    /// A short cut to [`Self::next`], for a frame that a lone input has ready.
    #[inline(always)]
    pub fn ready_frame(&mut self) -> Option<(Origin, Frame)> {
        match &mut self.parts[..] {
            [Part { source: Some(source), waiting: None, .. }] => source.ready_frame(),
            _ => None,
        }
    }

    pub fn next(&mut self) -> Option<(Origin, Arrival)> {
        match &mut self.parts[..] {
            [Part { source: Some(source), waiting: None, .. }] => source.next(),
            [Part { waiting, .. }] => waiting.take(),
            _ => self.next_of_several(),
        }
    }

    fn next_of_several(&mut self) -> Option<(Origin, Arrival)> {
        while let Some(index) = self.to_read.pop() {
            self.read(index);
        }
        while let Some(&(start, index)) = self.unopened.front()
            && self.waiting.first().is_none_or(|(due, _)| *due > Some(start))
            && !self.is_about_to_end(start)
        {
            self.unopened.pop_front();
            self.follow_on(index, start);
            self.open_part(index);
        }
        let (_, index) = self.waiting.pop_first()?;
        self.to_read.push(index);
        self.parts[index].waiting.take()
    }

    /// Whether the part that is due next only seems to overlap with a part that begins at `start`.
    fn is_about_to_end(&mut self, start: Timestamp) -> bool {
        let soon = start.plus(JITTER);
        let due = self.waiting.first().filter(|(due, _)| *due <= Some(soon));
        let Some(Part { span: Some([first, _]), source: Some(source), .. }) =
            due.map(|(_, index)| &mut self.parts[*index])
        else {
            return false;
        };
        first.plus(JITTER) < start && source.ends_by(soon)
    }

    /// Makes the part the sequel of a capture that has just ended. Among several, names decide.
    fn follow_on(&mut self, index: usize, start: Timestamp) {
        let likeness = |a: usize, b: usize| likeness(&self.parts[a].input, &self.parts[b].input);
        let precedes = |&&(due, earlier): &&(Option<Timestamp>, usize)| {
            let part = &self.parts[earlier];
            let mut rivals =
                self.unopened.iter().take_while(|(start, _)| Some(*start) <= due).take(64);
            part.source.is_none()
                && part.span.is_some_and(|[_, last]| last <= start.plus(JITTER))
                && rivals.all(|(_, rival)| likeness(earlier, *rival) <= likeness(earlier, index))
        };
        let best = self.waiting.iter().filter(precedes).max_by_key(|(_, it)| likeness(*it, index));
        if let Some(&end @ (_, earlier)) = best {
            self.waiting.remove(&end);
            self.parts[index].capture = self.parts[earlier].capture;
        }
    }

    fn open_part(&mut self, index: usize) {
        let part = &mut self.parts[index];
        match Source::open(&part.input, &part.options, &self.progress) {
            Ok(source) => part.source = Some(Box::new(source)),
            Err(error) => self.ending.faults.push((part.input.clone(), error)),
        }
        // An earlier part may have left the end of the capture to this part.
        if part.source.is_none() && part.capture != index as u32 {
            part.waiting =
                Some((Origin { capture: part.capture, ..Origin::default() }, Arrival::End));
            self.waiting.insert((None, index));
        }
        self.read(index);
    }

    fn read(&mut self, index: usize) {
        let part = &mut self.parts[index];
        let Some((origin, arrival)) = part.source.as_mut().and_then(|it| it.next()) else {
            return;
        };
        let mut due = part.source.as_mut().and_then(|it| it.not_after_next(origin.time));
        if let Some(([_, last], time)) = part.span.as_mut().zip(due) {
            *last = time.max(*last);
        }
        if matches!(arrival, Arrival::End) {
            self.ending.take(part);
            // The end waits, if a sequel may yet come.
            let latest_sequel = part.span.map(|[_, last]| last.plus(LONGEST_GAP));
            due = latest_sequel
                .filter(|latest| self.unopened.front().is_some_and(|(it, _)| it < latest));
        }
        part.waiting =
            Some((Origin { input: index as u32, capture: part.capture, ..origin }, arrival));
        self.waiting.insert((due, index));
    }

    pub fn end(mut self) -> ReadEnd {
        self.parts.iter_mut().for_each(|part| self.ending.take(part));
        self.ending
    }
}

impl ReadEnd {
    fn take(&mut self, part: &mut Part) {
        if let Some(source) = part.source.take() {
            self.frames += source.frames();
            self.interrupted |= source.interrupted;
            self.faults.extend(source.fault.map(|fault| (part.input.clone(), fault)));
        }
    }
}
