//! Inputs that are raw bytes.

use anyhow::{Result, bail, ensure};
use bytes::{Buf, Bytes, BytesMut};
use loti_core::inspect::PROTOCOLS;
use loti_core::internal::flow::Carrier;
use loti_core::internal::limits;
use loti_core::internal::origin::Origin;
use loti_core::internal::protocol::Protocol;
use loti_core::internal::stream::Cut;

use super::decoder::{Decoder, Units, unframed};
use super::input::{Raw, ReadOptions};
use super::pasted::arrival_of;
use super::text::UNKNOWN_FORMAT;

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
pub struct Whole(pub &'static Protocol, pub Raw);

impl Whole {
    /// The protocol whose file this is.
    fn owner(bytes: &[u8]) -> Option<&'static Protocol> {
        PROTOCOLS
            .iter()
            .copied()
            .find(|it| it.file_magic.is_some_and(|magic| bytes.starts_with(magic)))
    }
}

impl Decoder for Whole {
    fn feed(&mut self, buffer: &mut BytesMut, _: &mut Units) -> Result<()> {
        let most = limits::PROOF_BYTES.most;
        if buffer.len() > most {
            ensure!(self.1 != Raw::IfSound || Self::owner(buffer).is_some(), UNKNOWN_FORMAT);
            bail!("this is too large for UDP, and past the limit of {most} bytes for a proof");
        }
        Ok(())
    }

    fn finish(&mut self, rest: &mut BytesMut, units: &mut Units) -> Result<()> {
        let Self(protocol, raw) = *self;
        let packet = protocol.given(rest.to_vec());
        let is_known = packet.is_file || (protocol.marks.has_shape)(rest, Some(rest.len()));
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
