//! The bytes of one packet, and how they came.

use std::fmt;

use bytes::Bytes;

use super::finding::{Finding, Judgement};
use super::flow::{Carrier, Flow};
use super::text::Count;

/// A UDP payload, a piece of a stream, or a file.
#[derive(Clone, Debug, Default)]
pub struct Packet {
    /// What brought the packet.
    pub carrier: Carrier,
    /// The packet's bytes, up to the first missing byte.
    pub payload: Bytes,
    /// Set if any is missing.
    pub shortfall: Option<Shortfall>,
    /// How many IP fragments brought the packet; 0 if it came whole.
    pub fragments: u16,
    /// How many IP packets are wrapped around the packet's own IP packet.
    pub tunnels: u8,
    /// Where the packet starts in the bytes that completed it; `None` if it began in earlier bytes.
    pub offset: Option<usize>,
    /// Whether the packet is a file, such as a proof, which no datagram carries.
    pub is_file: bool,
}

/// The payload was longer on the wire.
#[derive(Clone, Copy, Debug)]
pub struct Shortfall {
    /// The packet's size on the wire.
    pub length: usize,
    /// What became of the rest.
    pub loss: Loss,
}

/// Why some bytes of a packet are missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Loss {
    /// The capture's snap length cut the bytes.
    Snapped,
    /// The capture has no later fragment of any datagram, though it had the chance. So a filter dropped them.
    Filtered,
    /// Only the first IP fragment came, and nothing shows whether the capture filter lets later fragments in.
    FirstOnly,
    /// An IP fragment never came.
    LostFragment,
    /// The UDP header claims more than the frame ever held.
    Overstated,
    /// A JSON line says that bytes are missing.
    Recorded,
    /// A stream ends, or has a gap, inside the packet.
    StreamCut,
    /// Wireshark gave a first fragment by itself, so the whole length is unknown.
    Unjoined,
}

impl Loss {
    /// Whether the capture is to blame, so that the receiver may well have had all the bytes.
    pub fn is_the_captures(self) -> bool {
        !matches!(self, Self::FirstOnly | Self::LostFragment | Self::Overstated)
    }
}

impl Packet {
    /// A packet that lacks no byte.
    pub fn new(carrier: Carrier, payload: impl Into<Bytes>) -> Self {
        let (payload, offset) = (payload.into(), Some(0));
        Self { carrier, payload, shortfall: None, fragments: 0, tunnels: 0, offset, is_file: false }
    }

    /// The addresses and ports, if the packet has any.
    pub fn flow(&self) -> Option<Flow> {
        self.carrier.flow()
    }

    /// The size on the wire.
    pub fn length(&self) -> usize {
        self.shortfall.map_or(self.payload.len(), |shortfall| shortfall.length)
    }

    /// Why bytes are missing, and what to do about it.
    pub fn explain_shortfall(&self) -> Option<String> {
        let Shortfall { length, loss } = self.shortfall?;
        let captured = self.payload.len();
        let reason = fmt::from_fn(|f| match loss {
            Loss::Filtered => write!(
                f,
                "only first IP fragments were captured, because a capture filter such as \
                 'udp port {port}' drops the others. Capture again with the filter 'not tcp', or \
                 'udp port {port} or ip[6:2] & 0x1fff != 0 or ip6[6] == 44'",
                port = self.flow().map_or(0, |flow| flow.dst.port()),
            ),
            Loss::LostFragment | Loss::FirstOnly => f.write_str(
                "an IP fragment is missing. The network lost it, or the capture dropped it or \
                 ended too soon; `tcpdump -B 16384` drops fewer",
            ),
            Loss::Overstated => f.write_str("the UDP header claims more than the frame holds"),
            Loss::StreamCut => {
                f.write_str("the recording ends here, or lacks the bytes that follow")
            }
            Loss::Snapped => f.write_str(
                "the capture's snap length cut the rest. Capture again with `tcpdump -s 0`",
            ),
            Loss::Unjoined => f.write_str(
                "only the first IP fragment is here. Either a snap length cut the fragments \
                 (capture with `tcpdump -s 0`), or reassembly is off in the IP preferences",
            ),
            Loss::Recorded => f.write_str("its capture lacked the rest"),
        });
        Some(match loss {
            Loss::Unjoined => reason.to_string(),
            _ => format!("expected {}, found {captured}: {reason}", Count(length, "byte")),
        })
    }

    /// The `incomplete` verdict if bytes are missing, and else what `check` makes of them.
    pub(crate) fn judge(&self, check: impl FnOnce(&[u8]) -> Judgement) -> Judgement {
        match self.explain_shortfall() {
            Some(reason) => vec![Finding::incomplete(self.payload.len(), reason)].into(),
            None => check(&self.payload),
        }
    }
}
