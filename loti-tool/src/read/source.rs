//! One open input.

use std::time::Instant;

use anyhow::Result;
use bytes::BytesMut;
use indicatif::ProgressBar;
use loti_core::internal::arrival::Arrival;
use loti_core::internal::origin::Origin;

use super::chunks::{Chunk, Chunks, FileKind, PATIENCE};
use super::container::Container;
use super::decoder::{Decoder, Unit, Units};
use super::dump::{Dump, Whole};
use super::input::{Input, Raw, ReadOptions};
use super::text::Text;
use crate::interrupt;

pub struct Source {
    index: u32,
    /// Gone once the input has ended.
    chunks: Option<Chunks>,
    buffer: BytesMut,
    decoder: Box<dyn Decoder>,
    units: Units,
    hurried: Instant,
    pub fault: Option<anyhow::Error>,
    /// Ctrl-C came before the end of a file. For a pipe, that is the usual way to end.
    pub interrupted: bool,
}

impl Source {
    pub fn open(
        input: &Input,
        index: u32,
        options: &ReadOptions,
        progress: &ProgressBar,
    ) -> Result<Self> {
        let raw = if matches!(input, Input::Given(_)) { Raw::Always } else { options.raw };
        let (chunks, kind) =
            Chunks::open(input, &ReadOptions { raw, ..options.clone() }, progress)?;
        let protocol = options.protocol;
        let decoder: Box<dyn Decoder> = match (kind, protocol.cut) {
            (FileKind::Capture, _) => Box::new(Container::default()),
            (FileKind::Text, _) => Box::new(Text::new(options.clone())),
            (FileKind::Binary, Some(cut)) if raw != Raw::Always => Box::new(Dump(protocol, cut)),
            (FileKind::Binary, _) => Box::new(Whole(protocol, raw)),
        };
        Ok(Self {
            index,
            chunks: Some(chunks),
            buffer: BytesMut::new(),
            decoder,
            units: Units::new(),
            hurried: Instant::now(),
            fault: None,
            interrupted: false,
        })
    }

    pub fn frames(&self) -> u64 {
        self.decoder.frames()
    }

    /// The next unit. It calls `before_read` first if it must read on: a pipe may block, and the
    /// units that a caller holds keep their chunks in memory.
    pub fn next(&mut self, before_read: &mut dyn FnMut()) -> Option<(Origin, Unit)> {
        loop {
            if let Some((origin, unit)) = self.units.pop_front() {
                return Some((Origin { input: self.index, ..origin }, unit));
            }
            let chunks = self.chunks.as_mut()?;
            if interrupt::asked() {
                self.interrupted = !chunks.is_live();
                self.end(Ok(()));
            } else if chunks.is_live() && self.hurried.elapsed() > PATIENCE {
                self.hurried = Instant::now();
                self.units.push_back((Origin::default(), Unit::Arrival(Arrival::Hurry)));
            } else {
                before_read();
                match chunks.next(&mut self.buffer) {
                    Ok(Chunk::Bytes) => {
                        if let Err(fault) = self.decoder.feed(&mut self.buffer, &mut self.units) {
                            self.end(Err(fault));
                        }
                    }
                    Ok(Chunk::Silence) => {}
                    Ok(Chunk::End) => {
                        let finished = self.decoder.finish(&mut self.buffer, &mut self.units);
                        self.end(finished);
                    }
                    Err(fault) => self.end(Err(fault)),
                }
            }
        }
    }

    fn end(&mut self, result: Result<()>) {
        self.units.push_back((Origin::default(), Unit::Arrival(Arrival::End)));
        self.fault = result.err();
        self.chunks = None;
        self.buffer = BytesMut::new();
    }
}
