//! Decides which protocol each sighting belongs to, and drops all other traffic.

use foldhash::HashSet;
use loti_core::analysis::Origin;
use loti_core::limits;
use loti_core::openmv::{self, Route};
use loti_core::opennngp::has_opennngp_shape;
use loti_core::recognise::{Flow, Recogniser, too_short_to_tell};

use crate::capture::Unread;
use crate::output;
use crate::protocol::Protocol;
use crate::sighting::{Cause, Form, Packet, Seen, Sighting};
use crate::streams::Streams;

/// What the user asked to see.
#[derive(Clone, Default)]
pub struct Wanted {
    /// With none, LOTI and OpenMV are both looked for.
    pub protocol: Option<Protocol>,
    /// All on these is the protocol, whatever it looks like.
    pub ports: Vec<u16>,
    /// Leave a datagram with several OpenMV packets as it is.
    pub whole_datagrams: bool,
}

impl Wanted {
    fn allows(&self, protocol: Protocol) -> bool {
        self.protocol.is_none_or(|only| only == protocol)
    }

    fn forces(&self, protocol: Protocol, flow: Flow) -> bool {
        self.protocol.unwrap_or_default() == protocol
            && (self.ports.contains(&flow.src.port()) || self.ports.contains(&flow.dst.port()))
    }

    /// Asking for OpenMV by name makes the sync word enough, as it must be with CRCs off.
    fn takes_for_openmv(&self, flow: Option<Flow>, bytes: &[u8]) -> bool {
        flow.is_some_and(|flow| self.forces(Protocol::OpenMv, flow))
            || (self.protocol == Some(Protocol::OpenMv) && bytes.starts_with(&openmv::SYNC))
    }
}

#[derive(Default)]
pub struct Gate {
    wanted: Wanted,
    loti: Recogniser,
    /// UDP conversations that have shown a sound packet of a companion protocol.
    companions: HashSet<Route>,
    streams: Streams,
}

impl Gate {
    pub fn new(wanted: Wanted) -> Self {
        Self { wanted, ..Self::default() }
    }

    /// Hands on what the sighting holds, which may be nothing or several packets.
    pub fn admit(
        &mut self,
        Sighting { origin, seen }: Sighting,
        emit: &mut impl FnMut(Origin, Seen),
    ) {
        let wanted = &self.wanted;
        match seen {
            Seen::Packet(mut packet) => {
                if let (Form::Captured, Some(flow)) = (packet.form, packet.flow) {
                    let Some(protocol) = self.recognise(flow, &packet) else {
                        return why_unread(&packet)
                            .into_iter()
                            .for_each(|why| emit(origin, Seen::Unread(why)));
                    };
                    packet.form = Form::of(protocol);
                }
                self.hand_on(origin, packet, emit);
            }
            Seen::Segment(segment) if wanted.allows(Protocol::OpenMv) => {
                let is_openmv = wanted.takes_for_openmv(segment.route.flow(), &segment.bytes);
                self.streams.add(origin, &segment, is_openmv, emit);
            }
            Seen::Segment(_) => {}
            Seen::Icmp(error, _) => {
                if self.loti.knows(0, error.about) || wanted.forces(Protocol::Loti, error.about) {
                    emit(origin, seen);
                }
            }
            Seen::Unread(_) => emit(origin, seen),
            Seen::End => {
                self.streams.end_input(origin.input, emit);
                emit(origin, seen);
            }
        }
    }

    fn hand_on(&self, origin: Origin, packet: Packet, emit: &mut impl FnMut(Origin, Seen)) {
        let protocol = packet.form.protocol();
        if !self.wanted.allows(protocol) {
            return;
        }
        let stays_whole =
            self.wanted.whole_datagrams || packet.shortfall.is_some() || packet.payload.is_empty();
        if protocol != Protocol::OpenMv || stays_whole {
            return emit(origin, Seen::Packet(packet));
        }
        for piece in openmv::pieces(&packet.payload) {
            emit(
                origin,
                Seen::Packet(Packet { payload: packet.payload.slice_ref(piece), ..packet }),
            );
        }
    }

    pub fn recognise(&mut self, flow: Flow, packet: &Packet) -> Option<Protocol> {
        let (wanted, bytes) = (&self.wanted, &packet.payload[..]);
        // Sightings come in order, so no step is needed to tell earlier from later.
        let is_loti = self.loti.admit(0, flow, bytes, Some(packet.length()));
        self.loti.reached().into_iter().for_each(output::note_limit);
        let companion = if wanted.protocol == Some(Protocol::OpenNngp) {
            Protocol::OpenNngp
        } else {
            Protocol::OpenMv
        };
        if wanted.forces(companion, flow) {
            return Some(companion);
        } else if is_loti || wanted.forces(Protocol::Loti, flow) {
            return Some(Protocol::Loti);
        }
        let has_shape = match companion {
            Protocol::OpenNngp => wanted.ports.is_empty() && has_opennngp_shape(bytes),
            _ => openmv::starts_with_header(bytes) || wanted.takes_for_openmv(None, bytes),
        };
        let conversation = Route::Udp(flow).conversation();
        if has_shape && self.companions.len() < limits::ENDPOINTS.most {
            self.companions.insert(conversation);
        } else if has_shape {
            output::note_limit(limits::ENDPOINTS);
        }
        (has_shape || self.companions.contains(&conversation)).then_some(companion)
    }
}

/// For a datagram that no protocol took, whether that may be because bytes are missing.
fn why_unread(packet: &Packet) -> Option<Unread> {
    match packet.shortfall?.cause {
        Cause::Snapped => too_short_to_tell(&packet.payload).then_some(Unread::CutHeaders),
        Cause::Overstated => None,
        _ => Some(Unread::Foreign { frames: packet.fragments }),
    }
}
