//! The first step: finds the packets in what arrives, and drops all other traffic.

use std::collections::BTreeMap;

use super::checker::Checker;
use super::claims::Claims;
use super::fragments::{Lost, Reassembly};
use super::protocols::PROTOCOLS;
use super::step::{Recognised, Step, StepContent};
use super::streams::{InStream, Streams};
use crate::base::arrival::{Arrival, Fragment};
use crate::base::flow::Flow;
use crate::base::ip::IpPayload;
use crate::base::origin::Origin;
use crate::base::packet::{Loss, Packet};
use crate::base::protocol::{Notice, Protocol, Settings};
use crate::base::stream::pieces;
use crate::base::time::Timestamp;
use crate::base::unread::Unread;

/// Takes each step as it is found.
type Emit<'a> = &'a mut dyn FnMut(Step<Recognised>);

/// Finds the packets of every protocol. It must see all that arrives, in order.
#[derive(Clone)]
pub struct Recogniser {
    claims: Claims,
    reassembly: Reassembly,
    streams: Streams,
    checker: Checker,
    whole_datagrams: bool,
    inputs: BTreeMap<u32, Progress>,
    packets: u64,
}

/// How far one input has got.
#[derive(Clone, Default)]
struct Progress {
    latest: Option<Timestamp>,
    frame: Option<u64>,
    /// In that frame or, without frames, in all.
    packets: u32,
}

impl Recogniser {
    pub(super) fn new(settings: &Settings, checker: Checker) -> Self {
        Self {
            claims: Claims::new(settings),
            reassembly: Reassembly::default(),
            streams: Streams::default(),
            checker,
            whole_datagrams: settings.whole_datagrams,
            inputs: BTreeMap::new(),
            packets: 0,
        }
    }

    /// Hands on what the arrival holds, which may be nothing or several packets. A fragment that
    /// completes its IP packet gives that back, for the caller to make the next arrival of.
    #[must_use]
    pub fn recognise(&mut self, origin: Origin, arrival: Arrival, emit: Emit) -> Option<IpPayload> {
        let progress = self.inputs.entry(origin.input).or_default();
        self.claims.latest_frame = self.claims.latest_frame.max(origin.frame.unwrap_or(0));
        progress.latest = progress.latest.max(origin.time);
        if origin.frame.is_some()
            && std::mem::replace(&mut progress.frame, origin.frame) != origin.frame
        {
            progress.packets = 0;
        }
        while let Some(lost) = self.reassembly.expired(origin.time) {
            self.give_up(lost, emit);
        }
        let mut pass = |content| emit(Step::new(origin, content));
        match arrival {
            Arrival::Datagram(packet) => self.datagram(origin, packet, emit),
            Arrival::Packet(protocol, packet) => self.split(origin, protocol, packet, emit),
            Arrival::Fragment(fragment) => return self.fragment(origin, &fragment, emit),
            Arrival::Segment(segment) => {
                let forced = segment.carrier.flow().and_then(|flow| self.claims.forced(flow));
                let named = forced.or(self.claims.synced(&segment.bytes));
                if self.claims.only.is_none_or(|only| only.streaming.is_some()) {
                    let found = self.streams.add(origin, &segment, named);
                    self.hand_on(found, emit);
                }
            }
            Arrival::Icmp(error, quoted) => {
                let is_ours =
                    |protocol: &&Protocol| self.claims.knows(protocol, u64::MAX, error.about);
                if PROTOCOLS.iter().any(is_ours) || self.claims.forced(error.about).is_some() {
                    pass(StepContent::Notice(Notice::Icmp(error, quoted)));
                }
            }
            Arrival::Unread(unread) => pass(StepContent::Unread(unread)),
            Arrival::Time => {}
            Arrival::Hurry => pass(StepContent::Hurry),
            Arrival::End => self.end(origin.input, emit),
        }
        None
    }

    /// Whether a datagram of this frame is the protocol's, for a front end that must say so before
    /// it gets to see more. It gives the same answer whenever it is asked about the same frame.
    /// `length` is the size on the wire, where that is known.
    pub fn claims(
        &mut self,
        protocol: &Protocol,
        frame: u64,
        flow: Flow,
        bytes: &[u8],
        length: Option<usize>,
    ) -> bool {
        self.claims.claims(protocol, frame, flow, bytes, length)
    }

    /// Whether these ends had shown the protocol by that frame.
    pub fn knows(&self, protocol: &Protocol, frame: u64, flow: Flow) -> bool {
        self.claims.knows(protocol, frame, flow)
    }

    /// What a datagram would be taken for, if it came next.
    pub fn protocol_of(&mut self, flow: Flow, packet: &Packet) -> Option<&'static Protocol> {
        self.claims.protocol_of(flow, packet)
    }

    pub(super) fn open_inputs(&self) -> Vec<u32> {
        self.inputs.keys().copied().collect()
    }

    fn datagram(&mut self, origin: Origin, packet: Packet, emit: Emit) {
        match packet.flow().and_then(|flow| self.protocol_of(flow, &packet)) {
            Some(protocol) => self.split(origin, protocol, packet, emit),
            None => why_unread(&packet)
                .into_iter()
                .for_each(|why| emit(Step::new(origin, StepContent::Unread(why)))),
        }
    }

    fn split(&mut self, origin: Origin, protocol: &'static Protocol, packet: Packet, emit: Emit) {
        let stays_whole =
            self.whole_datagrams || packet.shortfall.is_some() || packet.payload.is_empty();
        let Some(cut) = protocol.cut.filter(|_| protocol.streaming.is_some() && !stays_whole)
        else {
            return self.packet(origin, protocol, packet, emit);
        };
        for span in pieces(cut, &packet.payload, true) {
            let offset = packet.offset.map(|offset| offset + span.start);
            self.packet(
                origin,
                protocol,
                Packet { payload: packet.payload.slice(span), offset, ..packet },
                emit,
            );
        }
    }

    fn packet(
        &mut self,
        mut origin: Origin,
        protocol: &'static Protocol,
        packet: Packet,
        emit: Emit,
    ) {
        if !self.claims.is_wanted(protocol) {
            return;
        }
        let progress = self.inputs.entry(origin.input).or_default();
        if !packet.is_file && (origin.frame.is_none() || origin.frame == progress.frame) {
            progress.packets = progress.packets.wrapping_add(1);
            origin.number = progress.packets;
        }
        self.packets += 1;
        self.checker.rules(protocol).learn(&packet, self.packets);
        emit(Step::new(
            origin,
            StepContent::Packet(Recognised { protocol, packet, serial: self.packets }),
        ));
    }

    fn fragment(&mut self, origin: Origin, fragment: &Fragment, emit: Emit) -> Option<IpPayload> {
        let joined = self.reassembly.add(origin, fragment, emit);
        while let Some((limit, lost)) = self.reassembly.excess() {
            emit(Step::new(origin, StepContent::Limit(limit)));
            self.give_up(lost, emit);
        }
        joined
    }

    /// Puts what there is of an IP packet in the place of its first frame.
    fn give_up(&mut self, Lost { origin, ticket, rest }: Lost, emit: Emit) {
        let mut step = Step::new(origin, StepContent::Nothing);
        match rest {
            Arrival::Datagram(packet) => {
                self.datagram(origin, Packet { offset: None, ..packet }, &mut |found| step = found)
            }
            Arrival::Unread(unread) => step.content = StepContent::Unread(unread),
            _ => {}
        }
        emit(Step { redeems: ticket, ..step });
    }

    fn hand_on(&mut self, found: Vec<InStream>, emit: Emit) {
        for found in found {
            match found {
                InStream::Packet(origin, protocol, packet) => {
                    self.packet(origin, protocol, packet, emit)
                }
                InStream::Other(step) => emit(step),
            }
        }
    }

    fn end(&mut self, input: u32, emit: Emit) {
        for lost in self.reassembly.end_input(input) {
            self.give_up(lost, emit);
        }
        let found = self.streams.end_input(input);
        self.hand_on(found, emit);
        let time = self.inputs.remove(&input).and_then(|progress| progress.latest);
        let origin = Origin { input, time, ..Origin::default() };
        emit(Step::new(origin, StepContent::Notice(Notice::Time)));
        self.claims
            .reached()
            .into_iter()
            .for_each(|limit| emit(Step::new(origin, StepContent::Limit(limit))));
    }
}

/// For a datagram that no protocol took, whether that may be because bytes are missing.
fn why_unread(packet: &Packet) -> Option<Unread> {
    let is_too_short = |protocol: &&Protocol| (protocol.marks.is_too_short)(&packet.payload);
    match packet.shortfall?.loss {
        Loss::Snapped => PROTOCOLS.iter().any(is_too_short).then_some(Unread::CutHeaders),
        Loss::Overstated => None,
        _ => Some(Unread::Foreign { frames: packet.fragments }),
    }
}
