//! What every kind of input is turned into.

use std::fmt;

use bytes::Bytes;
use loti_core::analysis::{IcmpError, Origin};
use loti_core::dissect;
use loti_core::recognise::Flow;
use loti_core::text::Count;

use crate::capture::Unread;

pub struct Sighting {
    pub origin: Origin,
    pub seen: Seen,
}

pub enum Seen {
    Packet(Packet),
    /// An ICMP error, and the start of the UDP payload that it quotes.
    Icmp(IcmpError, Bytes),
    Unread(Unread),
    /// A capture has ended, with a frame of any protocol at this time.
    End,
}

/// A UDP payload, or a proof file.
pub struct Packet {
    pub flow: Option<Flow>,
    /// The bytes up to the first that is missing.
    pub payload: Bytes,
    pub form: Form,
    pub shortfall: Option<Shortfall>,
    /// How many IP fragments brought it; 0 if it came whole.
    pub fragments: u16,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// From a capture, so it may be any protocol.
    Captured,
    /// Given as LOTI.
    Datagram,
    Proof,
}

/// The payload was longer on the wire.
#[derive(Clone, Copy)]
pub struct Shortfall {
    pub length: usize,
    pub cause: Cause,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Snapped,
    /// The capture has no later fragment of any datagram.
    Filtered,
    LostFragment,
    /// The UDP header claims more than the frame ever held.
    Overstated,
    /// A JSON line says so.
    Recorded,
}

impl Packet {
    /// Bytes that were typed or stored, not captured.
    pub fn given(payload: Vec<u8>) -> Self {
        let form =
            if payload.starts_with(loti_core::proof::MAGIC) { Form::Proof } else { Form::Datagram };
        Self { flow: None, payload: payload.into(), form, shortfall: None, fragments: 0 }
    }

    /// The size on the wire.
    pub fn length(&self) -> usize {
        self.shortfall.map_or(self.payload.len(), |shortfall| shortfall.length)
    }

    /// Why bytes are missing, and what to do about it.
    pub fn explain_shortfall(&self) -> Option<String> {
        let Shortfall { length, cause } = self.shortfall?;
        let (captured, port) = (self.payload.len(), self.flow.map_or(0, |flow| flow.dst.port()));
        let reason = fmt::from_fn(|f| match cause {
            Cause::Filtered => write!(
                f,
                "only first IP fragments were captured, because a capture filter such as \
                 'udp port {port}' drops the others. Capture again with the filter 'udp', or \
                 'udp port {port} or ip[6:2] & 0x1fff != 0 or ip6[6] == 44'"
            ),
            Cause::LostFragment => f.write_str(
                "an IP fragment is missing. The network lost it, or the capture dropped it or \
                 ended too soon; `tcpdump -B 16384` drops fewer",
            ),
            Cause::Overstated => f.write_str("the UDP header claims more than the frame holds"),
            Cause::Snapped | Cause::Recorded => f.write_str("its capture lacked the rest"),
        });
        Some(match cause {
            Cause::Snapped => dissect::snapped(captured, length),
            _ => format!("expected {}, found {captured}: {reason}", Count(length, "byte")),
        })
    }
}
