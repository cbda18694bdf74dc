//! What every kind of input is turned into.

use std::fmt;

use bytes::Bytes;
use loti_core::analysis::{IcmpError, Origin};
use loti_core::dissect;
use loti_core::openmv::{self, Route, UsbEndpoint};
use loti_core::recognise::Flow;
use loti_core::text::Count;

use crate::capture::Unread;
use crate::protocol::Protocol;

pub struct Sighting {
    pub origin: Origin,
    pub seen: Seen,
}

pub enum Seen {
    Packet(Packet),
    Segment(Segment),
    /// An ICMP error, and the start of the UDP payload that it quotes.
    Icmp(IcmpError, Bytes),
    Unread(Unread),
    /// A capture has ended, with a frame of any protocol at this time.
    End,
}

/// Some bytes of a TCP or USB stream.
pub struct Segment {
    pub route: Route,
    pub bytes: Bytes,
    /// How many more the snap length cut.
    pub missing: usize,
    pub tcp: Option<TcpPlace>,
}

#[derive(Clone, Copy)]
pub struct TcpPlace {
    /// The number of the first byte.
    pub seq: u32,
    pub ack: Option<u32>,
    pub opens: bool,
    pub closes: bool,
}

/// A UDP payload, a piece of a stream, or a proof file.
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
    /// A LOTI datagram.
    Datagram,
    Proof,
    OpenMv(Carrier),
    OpenNngp,
}

/// What brought an OpenMV packet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Carrier {
    /// A datagram or, with no addresses, a dump.
    Plain,
    Tcp,
    Usb(UsbEndpoint),
}

impl Form {
    pub fn of(protocol: Protocol) -> Self {
        match protocol {
            Protocol::Loti => Self::Datagram,
            Protocol::OpenMv => Self::OpenMv(Carrier::Plain),
            Protocol::OpenNngp => Self::OpenNngp,
        }
    }

    pub fn protocol(self) -> Protocol {
        match self {
            Self::Captured | Self::Datagram | Self::Proof => Protocol::Loti,
            Self::OpenMv(_) => Protocol::OpenMv,
            Self::OpenNngp => Protocol::OpenNngp,
        }
    }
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
    /// A stream ends, or has a gap, inside the packet.
    StreamCut,
}

impl Packet {
    /// Bytes that were typed or stored, not captured.
    pub fn given(protocol: Protocol, payload: Vec<u8>) -> Self {
        let is_proof = protocol == Protocol::Loti && payload.starts_with(loti_core::proof::MAGIC);
        let form = if is_proof { Form::Proof } else { Form::of(protocol) };
        Self { flow: None, payload: payload.into(), form, shortfall: None, fragments: 0 }
    }

    /// A piece of an OpenMV stream. `is_last` if the stream ends after it, or has a gap.
    pub fn piece(route: Route, piece: Vec<u8>, is_last: bool) -> Self {
        let carrier = match route {
            Route::Tcp(_) => Carrier::Tcp,
            Route::Usb(endpoint) => Carrier::Usb(endpoint),
            Route::Serial | Route::Udp(_) => Carrier::Plain,
        };
        let length = openmv::size_if_cut(&piece).filter(|_| is_last);
        let shortfall = length.map(|length| Shortfall { length, cause: Cause::StreamCut });
        Self {
            flow: route.flow(),
            payload: piece.into(),
            form: Form::OpenMv(carrier),
            shortfall,
            fragments: 0,
        }
    }

    pub fn route(&self) -> Route {
        match (self.form, self.flow) {
            (Form::OpenMv(Carrier::Usb(endpoint)), _) => Route::Usb(endpoint),
            (Form::OpenMv(Carrier::Tcp), Some(flow)) => Route::Tcp(flow),
            (_, flow) => flow.map_or(Route::Serial, Route::Udp),
        }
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
            Cause::StreamCut => f.write_str(openmv::STREAM_CUT),
            Cause::Snapped | Cause::Recorded => f.write_str("its capture lacked the rest"),
        });
        Some(match cause {
            Cause::Snapped => dissect::snapped(captured, length),
            _ => format!("expected {}, found {captured}: {reason}", Count(length, "byte")),
        })
    }
}
