//! One input, as sightings.

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use bytes::BytesMut;
use indicatif::ProgressBar;
use loti_core::analysis::Origin;
use loti_core::limits;

use super::chunks::{Arrival, Chunks, Content, PATIENCE};
use super::text::Text;
use super::{Decoder, Input};
use crate::capture::Capture;
use crate::interrupt;
use crate::sighting::{Form, Packet, Seen, Sighting};

pub struct Source {
    /// Gone once the input has ended.
    chunks: Option<Chunks>,
    buffer: BytesMut,
    decoder: Box<dyn Decoder>,
    hurried: Instant,
    pub fault: Option<anyhow::Error>,
    /// Ctrl-C came before the end of a file. For a pipe, that is the usual way to end.
    pub interrupted: bool,
}

impl Source {
    pub fn open(input: &Input, index: u32, progress: &ProgressBar) -> Result<Self> {
        let (chunks, content) = Chunks::open(input, progress)?;
        let decoder: Box<dyn Decoder> = match content {
            Content::Capture => Box::new(Capture::new(index)),
            Content::Text => Box::new(Text::new(index)),
            Content::Binary => Box::new(Whole {
                input: index,
                any_bytes: matches!(input, Input::Given(_)),
                read: None,
            }),
        };
        let (buffer, hurried) = (BytesMut::new(), Instant::now());
        Ok(Self { chunks: Some(chunks), buffer, decoder, hurried, fault: None, interrupted: false })
    }

    pub fn frames(&self) -> u64 {
        self.decoder.frames()
    }

    /// The next sighting. Before it waits for a pipe, it calls `before_wait`.
    pub fn next(&mut self, before_wait: &mut dyn FnMut()) -> Option<Sighting> {
        loop {
            if let Some(sighting) = self.decoder.pop() {
                return Some(sighting);
            }
            let chunks = self.chunks.as_mut()?;
            if interrupt::asked() {
                self.interrupted = !chunks.is_live();
                self.buffer.clear();
                self.end(None);
            } else if chunks.is_live() && self.hurried.elapsed() > PATIENCE {
                self.decoder.hurry();
                self.hurried = Instant::now();
            } else {
                match chunks.next(&mut self.buffer, before_wait) {
                    Ok(Arrival::Bytes) => {
                        if let Err(fault) = self.decoder.feed(&mut self.buffer) {
                            self.end(Some(fault));
                        }
                    }
                    Ok(Arrival::Silence) => {}
                    Ok(Arrival::End) => self.end(None),
                    Err(fault) => self.end(Some(fault)),
                }
            }
        }
    }

    fn end(&mut self, fault: Option<anyhow::Error>) {
        if fault.is_some() {
            self.buffer.clear();
        }
        self.fault = fault.or(self.decoder.finish(&mut self.buffer).err());
        (self.chunks, self.buffer) = (None, BytesMut::new());
    }
}

/// An input that is one proof file, or one datagram.
struct Whole {
    input: u32,
    any_bytes: bool,
    read: Option<Packet>,
}

impl Decoder for Whole {
    fn feed(&mut self, buffer: &mut BytesMut) -> Result<()> {
        let magic = loti_core::proof::MAGIC;
        if !self.any_bytes && !buffer.starts_with(&magic[..magic.len().min(buffer.len())]) {
            bail!(super::text::UNKNOWN_FORMAT);
        }
        let most = limits::PROOF_BYTES.most;
        ensure!(buffer.len() <= most, "this is longer than the limit of {most} bytes for a proof");
        Ok(())
    }

    fn finish(&mut self, rest: &mut BytesMut) -> Result<()> {
        let mut packet = Packet::given(rest.to_vec());
        if !self.any_bytes {
            packet.form = Form::Proof;
        }
        self.read = (self.any_bytes || !rest.is_empty()).then_some(packet);
        Ok(())
    }

    fn pop(&mut self) -> Option<Sighting> {
        let origin = Origin { input: self.input, frame: None, time: None };
        self.read.take().map(|packet| Sighting { origin, seen: Seen::Packet(packet) })
    }
}
