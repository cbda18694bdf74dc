//! Which protocol a UDP datagram belongs to.

use super::protocols::{PROTOCOLS, index_of};
use crate::base::flow::{Ends, Flow};
use crate::base::limits::{self, Limit};
use crate::base::maps::FirstSeen;
use crate::base::packet::Packet;
use crate::base::protocol::{Protocol, Scope, Settings};

/// A protocol's index, with either a sender's address twice or both ends of a conversation.
type Shown = (usize, Ends);

/// The senders and conversations that have shown each protocol's shape.
#[derive(Clone)]
pub(super) struct Claims {
    known: FirstSeen<Shown, ()>,
    pub only: Option<&'static Protocol>,
    ports: Vec<u16>,
    pub latest_frame: u64,
}

/// The entry that a datagram of the protocol adds, and the other entry that would also claim the datagram.
#[inline(always)]
fn ends(protocol: &Protocol, flow: &Flow) -> [Shown; 2] {
    let flow = Ends::from(flow);
    let (index, alone) = (index_of(protocol), |end| Ends { src: end, dst: end });
    match protocol.marks.scope {
        Scope::Sender => [(index, alone(flow.src)), (index, alone(flow.dst))],
        Scope::Conversation => [(index, flow), (index, flow.reversed())],
    }
}

impl Claims {
    pub fn new(settings: &Settings) -> Self {
        Self {
            known: FirstSeen::new(limits::ENDPOINTS),
            only: settings.protocol,
            ports: settings.ports.clone(),
            latest_frame: 0,
        }
    }

    pub fn is_wanted(&self, protocol: &Protocol) -> bool {
        self.only.is_none_or(|only| only == protocol)
    }

    /// The protocol that the user has given one of these ports to.
    pub fn forced(&self, flow: &Flow) -> Option<&'static Protocol> {
        let is_named =
            self.ports.iter().any(|port| [flow.src.port(), flow.dst.port()].contains(port));
        is_named.then(|| self.only.unwrap_or(PROTOCOLS[0]))
    }

    /// The protocol that the user has named, if the bytes start with its sync word.
    pub fn synced(&self, bytes: &[u8]) -> Option<&'static Protocol> {
        self.only
            .filter(|only| only.streaming.as_ref().is_some_and(|it| bytes.starts_with(it.sync)))
    }

    pub fn knows(&self, protocol: &Protocol, frame: u64, flow: &Flow) -> bool {
        ends(protocol, flow).iter().any(|ends| self.known.get(ends, frame).is_some())
    }

    /// Whether the datagram has the protocol's shape, or an earlier datagram of its ends had that shape by `frame`.
    pub fn claims(
        &mut self,
        protocol: &Protocol,
        frame: u64,
        flow: &Flow,
        bytes: &[u8],
        length: Option<usize>,
    ) -> bool {
        let [own, other] = ends(protocol, flow);
        if self.known.get(&own, frame).is_some() {
            return true;
        }
        let has_shape =
            (protocol.marks.has_shape)(bytes, length) || self.synced(bytes) == Some(protocol);
        if has_shape {
            self.known.insert(own, frame, ());
        }
        has_shape || self.known.get(&other, frame).is_some()
    }

    pub fn protocol_of(&mut self, flow: &Flow, packet: &Packet) -> Option<&'static Protocol> {
        let only = self.only.filter(|_| self.ports.is_empty());
        let mut sought =
            PROTOCOLS.iter().copied().filter(|it| it.marks.is_sought || only == Some(it));
        let length = Some(packet.length());
        let found = sought.find(|protocol| {
            self.claims(protocol, self.latest_frame, flow, &packet.payload, length)
        });
        self.forced(flow).or(found)
    }

    /// Whether a datagram on a tunnel's port is one of our packets after all, by its shape or because
    /// the user named the port.
    pub fn is_plainly_ours(&self, packet: &Packet) -> bool {
        let has_shape = |protocol: &&Protocol| {
            protocol.marks.is_sought
                && (protocol.marks.has_shape)(&packet.payload, Some(packet.length()))
        };
        PROTOCOLS.iter().any(has_shape)
            || packet.carrier.as_flow().is_some_and(|it| self.forced(it).is_some())
    }

    pub fn reached(&self) -> Option<Limit> {
        self.known.reached()
    }
}
