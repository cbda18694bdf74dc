//! One open input.

use std::ops::Range;
use std::time::Instant;

use anyhow::Result;
use bytes::BytesMut;
use indicatif::ProgressBar;
use loti_core::inspect::{Arrival, Frame, Origin};
use loti_core::traffic::MOST_DISORDER;
use loti_core::wire::Timestamp;

use super::chunks::{Chunk, Chunks, PATIENCE};
use super::container::Container;
use super::decoder::{Decoder, Units};
use super::dump::{Dump, Given, Whole};
use super::input::{Input, Raw, ReadOptions};
use super::mistaken::{self, TELLING};
use super::text::Text;
use super::unpack::{CHUNK, FileKind};
use crate::interrupt;

/// How many frames ahead the end of a capture is looked for.
const MOST_AHEAD: usize = 4096;

pub struct Source {
    pub kind: FileKind,
    /// Gone once the input has ended.
    chunks: Option<Chunks>,
    buffer: BytesMut,
    /// How much of the buffer the decoder has seen, and left there.
    left: usize,
    /// The input's first bytes, until any unit has been read from them.
    start: Option<Vec<u8>>,
    decoder: Box<dyn Decoder>,
    units: Units,
    hurried: Instant,
    keeps_time: bool,
    wanted: Range<u64>,
    /// The time of the input's latest frame, and when the silence after that began.
    latest: Option<(Timestamp, Option<Instant>)>,
    pub fault: Option<anyhow::Error>,
    /// Ctrl-C came before the end of a file. For a pipe, that is the usual way to end.
    pub interrupted: bool,
}

impl Source {
    pub fn open(input: &Input, options: &ReadOptions, progress: &ProgressBar) -> Result<Self> {
        let (chunks, kind) = Chunks::open(input, options, progress)?;
        let raw = options.raw;
        let protocol = options.protocol;
        let decoder: Box<dyn Decoder> = match (kind, protocol.cut) {
            _ if matches!(input, Input::Given(_)) => Box::new(Given(options.clone())),
            (FileKind::Capture, _) => Box::new(Container::default()),
            (FileKind::Text, _) => Box::new(Text::new(options.clone())),
            (FileKind::Binary, Some(cut)) if raw != Raw::Always => Box::new(Dump(protocol, cut)),
            (FileKind::Binary, _) => Box::new(Whole::new(options.clone())),
        };
        Ok(Self {
            kind,
            left: 0,
            start: (kind != FileKind::Capture).then(Vec::new),
            chunks: Some(chunks),
            buffer: BytesMut::new(),
            decoder,
            units: Units::default(),
            hurried: Instant::now(),
            keeps_time: options.keeps_time,
            wanted: options.frames.clone(),
            latest: None,
            fault: None,
            interrupted: false,
        })
    }

    pub fn frames(&self) -> u64 {
        self.decoder
            .frames()
            .min(self.wanted.end - 1)
            .saturating_sub(self.wanted.start.saturating_sub(1))
    }

    pub fn is_drained(&self) -> bool {
        self.units.is_empty()
    }

    #[inline(always)]
    pub fn ready_frame(&mut self) -> Option<(Origin, Frame)> {
        self.units.pop_frame()
    }

    pub fn next(&mut self) -> Option<(Origin, Arrival)> {
        loop {
            while self.units.is_empty() && self.chunks.is_some() {
                self.read_on();
            }
            let unit = self.units.pop_front()?;
            match unit.0.frame {
                Some(frame) if frame < self.wanted.start => {}
                Some(frame) if frame >= self.wanted.end => {
                    self.units = Units::default();
                    self.end(Ok(()));
                }
                _ => return Some(unit),
            }
        }
    }

    /// A frame that is stamped far too late must not hold back the frames after it.
    pub fn not_after_next(&self, time: Option<Timestamp>) -> Option<Timestamp> {
        let next = self.units.times().next().flatten();
        time.map(|time| next.filter(|next| time.since(*next) > MOST_DISORDER).unwrap_or(time))
    }

    /// Whether the input has nothing later than `time`.
    pub fn ends_by(&mut self, time: Timestamp) -> bool {
        let is_early = |then| then <= Some(time);
        while self.chunks.is_some()
            && self.units.times().len() < MOST_AHEAD
            && self.units.times().all(is_early)
        {
            self.read_on();
        }
        self.chunks.is_none() && self.units.times().all(is_early)
    }

    fn read_on(&mut self) {
        let Some(chunks) = &mut self.chunks else { return };
        if interrupt::asked() {
            self.interrupted = !chunks.is_live();
            let paused = self.feed().and_then(|()| self.decoder.pause(&mut self.units));
            return self.end(paused);
        } else if chunks.is_live() && self.hurried.elapsed() > PATIENCE {
            self.hurried = Instant::now();
            return self.units.push_back((Origin::default(), Arrival::Hurry));
        }

        let known = self.buffer.len();
        let chunk = chunks.next(&mut self.buffer);
        if let Some(start) = &mut self.start {
            start.extend(self.buffer[known..].iter().take(TELLING - start.len()));
        }
        let result = match chunk {
            // Trying a long record again after each chunk would take quadratic time.
            Ok(Chunk::Bytes) if self.left > CHUNK && self.buffer.len() < 2 * self.left => Ok(()),
            Ok(Chunk::Bytes) => self.feed(),
            Ok(Chunk::Silence) => {
                let paused = self.feed().and_then(|()| self.decoder.pause(&mut self.units));
                if let Some((time, silent)) = &mut self.latest {
                    let time =
                        Some(time.plus(
                            silent.get_or_insert_with(Instant::now).elapsed().as_nanos() as i64,
                        ));
                    self.units.push_back((Origin { time, ..Origin::default() }, Arrival::Time));
                }
                paused
            }
            Ok(Chunk::End) => {
                let finished = self
                    .feed()
                    .and_then(|()| self.decoder.finish(&mut self.buffer, &mut self.units));
                return self.end(finished);
            }
            Err(fault) => self.feed().and(Err(fault)),
        };
        if result.is_err() {
            self.end(result);
        }
    }

    fn feed(&mut self) -> Result<()> {
        if self.buffer.len() > self.left {
            self.decoder.feed(&mut self.buffer, &mut self.units)?;
            self.left = self.buffer.len();
            self.start.take_if(|_| !self.units.is_empty());
            let time = self.units.times().next_back().flatten().filter(|_| self.keeps_time);
            self.latest = time.map(|time| (time, None)).or(self.latest);
        }
        Ok(())
    }

    fn end(&mut self, result: Result<()>) {
        let start = self.start.take().filter(|_| self.units.is_empty());
        let cause = || mistaken::explain(&start?, self.kind == FileKind::Text);
        self.fault = result.err().map(|fault| cause().map_or(fault, anyhow::Error::msg));
        self.units.push_back((Origin::default(), Arrival::End));
        self.chunks = None;
        self.buffer = BytesMut::new();
    }
}
