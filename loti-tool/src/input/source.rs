//! One input, as sightings.

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use bytes::BytesMut;
use indicatif::ProgressBar;
use loti_core::analysis::Origin;
use loti_core::limits;
use loti_core::proof::MAGIC;
use loti_core::recognise::has_loti_shape;

use super::chunks::{Arrival, Chunks, Content, PATIENCE};
use super::dump::Dump;
use super::text::{Text, UNKNOWN_FORMAT};
use super::{Decoder, Input, Raw, Reading};
use crate::capture::Capture;
use crate::interrupt;
use crate::protocol::Protocol;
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
    pub fn open(
        input: &Input,
        index: u32,
        reading: &Reading,
        progress: &ProgressBar,
    ) -> Result<Self> {
        let raw = if matches!(input, Input::Given(_)) { Raw::Always } else { reading.raw };
        let (chunks, content) = Chunks::open(input, &Reading { raw, ..reading.clone() }, progress)?;
        let protocol = reading.protocol;
        let decoder: Box<dyn Decoder> = match content {
            Content::Capture => Box::new(Capture::new(index)),
            Content::Text => Box::new(Text::new(index, reading.clone())),
            Content::Binary if protocol != Protocol::Loti && raw != Raw::Always => {
                Box::new(Dump::new(index, protocol))
            }
            Content::Binary => Box::new(Whole { input: index, protocol, raw, read: None }),
        };
        let (buffer, hurried) = (BytesMut::new(), Instant::now());
        Ok(Self { chunks: Some(chunks), buffer, decoder, hurried, fault: None, interrupted: false })
    }

    pub fn frames(&self) -> u64 {
        self.decoder.frames()
    }

    /// The next sighting. It calls `before_read` first if it must read on: a pipe may block, and
    /// the sightings that a caller holds keep their chunks in memory.
    pub fn next(&mut self, before_read: &mut dyn FnMut()) -> Option<Sighting> {
        loop {
            if let Some(sighting) = self.decoder.pop() {
                return Some(sighting);
            }
            let chunks = self.chunks.as_mut()?;
            if interrupt::asked() {
                self.interrupted = !chunks.is_live();
                self.end(false, None);
            } else if chunks.is_live() && self.hurried.elapsed() > PATIENCE {
                self.decoder.hurry();
                self.hurried = Instant::now();
            } else {
                before_read();
                match chunks.next(&mut self.buffer) {
                    Ok(Arrival::Bytes) => {
                        if let Err(fault) = self.decoder.feed(&mut self.buffer) {
                            self.end(false, Some(fault));
                        }
                    }
                    Ok(Arrival::Silence) => {}
                    Ok(Arrival::End) => self.end(true, None),
                    Err(fault) => self.end(false, Some(fault)),
                }
            }
        }
    }

    fn end(&mut self, rest_is_whole: bool, fault: Option<anyhow::Error>) {
        self.decoder.give_up();
        self.fault =
            if rest_is_whole { self.decoder.finish(&mut self.buffer).err() } else { fault };
        (self.chunks, self.buffer) = (None, BytesMut::new());
    }
}

/// An input that is one proof file, or one datagram.
struct Whole {
    input: u32,
    protocol: Protocol,
    raw: Raw,
    read: Option<Packet>,
}

impl Decoder for Whole {
    fn feed(&mut self, buffer: &mut BytesMut) -> Result<()> {
        let most = limits::PROOF_BYTES.most;
        if buffer.len() > most {
            ensure!(self.raw != Raw::IfSound || buffer.starts_with(MAGIC), UNKNOWN_FORMAT);
            bail!("this is too large for UDP, and past the limit of {most} bytes for a proof");
        }
        Ok(())
    }

    fn finish(&mut self, rest: &mut BytesMut) -> Result<()> {
        let packet = Packet::given(self.protocol, rest.to_vec());
        let is_known = packet.form == Form::Proof || has_loti_shape(rest, Some(rest.len()));
        ensure!(is_known || self.raw != Raw::IfSound, UNKNOWN_FORMAT);
        self.read = Some(packet);
        Ok(())
    }

    fn pop(&mut self) -> Option<Sighting> {
        let origin = Origin { input: self.input, frame: None, time: None };
        self.read.take().map(|packet| Sighting { origin, seen: Seen::Packet(packet) })
    }
}
