//! Inputs that are raw bytes.

use anyhow::{Context, Result, bail, ensure};
use bytes::{Buf, Bytes, BytesMut};
use loti_core::inspect::{Carrier, Cut, Origin, PROTOCOLS, Protocol};
use loti_core::limits::{self, Limit};
use loti_core::snapshot::{self, Stream};
use loti_core::{bundle, proof};

use super::decoder::{Decoder, Units, unframed};
use super::input::{Raw, ReadOptions};
use super::line_ends::{self, CONVERTED, LineEnds};
use super::pasted::arrival_of;
use super::text::UNKNOWN_FORMAT;
use super::unpack::CHUNK;
use crate::stored;

/// A protocol's packets back to back, as a serial port gives them.
pub struct Dump(pub &'static Protocol, pub Cut);

impl Dump {
    fn cut(&self, buffer: &mut BytesMut, at_end: bool, units: &mut Units) -> Result<()> {
        let Self(protocol, cut) = *self;
        while let Some(size) = cut(buffer, at_end) {
            let piece = Bytes::copy_from_slice(&buffer[..size]);
            buffer.advance(size);
            let packet = protocol.piece(Carrier::Bare, piece, at_end && buffer.is_empty());
            units.push_back(unframed(protocol, packet));
        }
        Ok(())
    }
}

impl Decoder for Dump {
    fn feed(&mut self, buffer: &mut BytesMut, units: &mut Units) -> Result<()> {
        self.cut(buffer, false, units)
    }

    fn finish(&mut self, rest: &mut BytesMut, units: &mut Units) -> Result<()> {
        self.cut(rest, true, units)
    }
}

/// An input that is one file of a protocol's own, or one datagram.
pub struct Whole {
    options: ReadOptions,
    /// Set once a snapshot has turned out to be large.
    stream: Option<Stream>,
}

/// A smaller snapshot is read whole, whatever is sought.
const LEAST_SPLIT: usize = 16 << 20;

impl Whole {
    pub fn new(options: ReadOptions) -> Self {
        Self { options, stream: None }
    }

    /// Tells whether the input is read piece by piece.
    fn split(&mut self, buffer: &mut BytesMut, is_last: bool, units: &mut Units) -> Result<bool> {
        let Some(stream) = &mut self.stream else { return Ok(false) };
        let piece =
            stream.split_off(&buffer.split(), is_last).context("cannot read this snapshot")?;
        if let Some(piece) = piece {
            units.push_back(unframed(self.options.protocol, self.options.protocol.given(piece)));
        }
        Ok(true)
    }
}

impl Decoder for Whole {
    fn feed(&mut self, buffer: &mut BytesMut, units: &mut Units) -> Result<()> {
        if self.options.sought.is_some()
            && buffer.len() > LEAST_SPLIT
            && buffer.starts_with(snapshot::MAGIC)
        {
            self.stream.get_or_insert_default();
        }
        if self.split(buffer, false, units)? {
            return Ok(());
        }
        ensure!(self.options.raw == Raw::Always || !stored::is_lmdb(buffer), stored::LMDB_ADVICE);
        let limit = PROTOCOLS.iter().find_map(|it| it.file_limit(buffer));
        let Limit { most, what, .. } = limit.unwrap_or(limits::PROOF_BYTES);
        if buffer.len() > most {
            ensure!(self.options.raw != Raw::IfSound || limit.is_some(), UNKNOWN_FORMAT);
            ensure!(
                !buffer.starts_with(snapshot::MAGIC),
                "this is past the limit of {most} {what}. `loti-tool prove` takes a larger one"
            );
            bail!("this is too large for UDP, and past the limit of {most} {what}");
        }
        Ok(())
    }

    fn finish(&mut self, rest: &mut BytesMut, units: &mut Units) -> Result<()> {
        if self.split(rest, true, units)? {
            return Ok(());
        }
        let ReadOptions { protocol, raw, .. } = self.options;
        let mut bytes = Vec::from(std::mem::take(rest));
        // Thousands of small files may wait for their turn, and none may keep a whole chunk.
        if bytes.len() < CHUNK {
            bytes = bytes.to_vec();
        }
        let parses = |bytes: &[u8]| {
            proof::parse(bytes).is_ok_and(|it| it.trailing.is_empty())
                || bundle::parse(bytes).is_ok_and(|it| it.trailing.is_empty())
        };
        let is_converted = LineEnds::of(&bytes).are_converted() && !parses(&bytes);
        ensure!(!(is_converted && parses(&line_ends::undo(&bytes))), CONVERTED);
        let packet = protocol.given(bytes);
        let is_known =
            packet.is_file || (protocol.marks.has_shape)(&packet.payload, Some(packet.length()));
        ensure!(is_known || raw != Raw::IfSound, UNKNOWN_FORMAT);
        units.push_back(unframed(protocol, packet));
        Ok(())
    }
}

/// The bytes of `--hex`.
pub struct Given(pub ReadOptions);

impl Decoder for Given {
    fn feed(&mut self, _: &mut BytesMut, _: &mut Units) -> Result<()> {
        Ok(())
    }

    fn finish(&mut self, rest: &mut BytesMut, units: &mut Units) -> Result<()> {
        units.push_back((Origin::default(), arrival_of(rest.to_vec().into(), &self.0, true)));
        Ok(())
    }
}
