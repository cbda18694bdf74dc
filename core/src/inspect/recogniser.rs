//! The first step: finds the packets in what arrives, and drops all other traffic.

use std::collections::BTreeMap;

use super::checker::Checker;
use super::claims::Claims;
use super::fragments::{Lost, Reassembly, Remains, listing};
use super::net;
use super::protocols::PROTOCOLS;
use super::step::{Recognised, Step, StepContent};
use super::streams::{InStream, Streams};
use crate::base::arrival::{Arrival, Fragment, Opaque, Segment};
use crate::base::flow::{Flow, Hosts};
use crate::base::layers::{IpPayload, tunnelled};
use crate::base::origin::Origin;
use crate::base::packet::{Loss, Packet};
use crate::base::protocol::{Notice, Protocol, Settings};
use crate::base::time::Timestamp;
use crate::base::unread::{Unread, Wrapper};

/// Finds the packets of every protocol. The recogniser must see all that arrives, in order.
#[derive(Clone)]
pub struct Recogniser {
    claims: Claims,
    reassembly: Reassembly,
    streams: Streams,
    checker: Checker,
    whole_datagrams: bool,
    captures: BTreeMap<u32, Progress>,
    packets: u64,
    other: OtherTraffic,
}

/// What was passed over, since it belongs to no protocol that is looked for.
#[derive(Clone, Copy, Debug, Default)]
pub struct OtherTraffic {
    /// Of any kind.
    pub frames: u64,
    /// Whether any of that traffic was UDP or TCP.
    pub has_ports: bool,
}

/// How far one capture has got.
#[derive(Clone, Default)]
struct Progress {
    /// The capture's latest input, frame and time.
    reached: Origin,
    /// The number of packets in that frame or, without frames, in the whole capture.
    packets: u32,
    next_second: Option<Timestamp>,
}

impl Recogniser {
    pub(super) fn new(settings: &Settings, checker: Checker) -> Self {
        Self {
            claims: Claims::new(settings),
            reassembly: Reassembly::new(settings.lists_fragments),
            streams: Streams::default(),
            checker,
            whole_datagrams: settings.whole_datagrams,
            captures: BTreeMap::new(),
            other: OtherTraffic::default(),
            packets: 0,
        }
    }

    /// Hands on what the arrival holds, which may be nothing or several packets.
    pub fn recognise(
        &mut self,
        origin: Origin,
        arrival: Arrival,
        emit: &mut dyn FnMut(Step<Recognised>),
    ) {
        let mut found = Vec::new();
        self.recognise_into(origin, arrival, &mut found);
        found.into_iter().for_each(emit);
    }

    /// Like [`Self::recognise`], but appends to `steps`. Appending is faster, since no step has to move.
    #[inline(always)]
    pub fn recognise_into(&mut self, origin: Origin, mut arrival: Arrival, steps: &mut Vec<Step>) {
        while let Some(joined) = self.recognise_unjoined(origin, arrival, steps) {
            arrival = joined.arrival();
        }
    }

    /// Like [`Self::recognise`], for a front end that joins fragments too. When a fragment completes its
    /// IP packet, that packet is returned.
    #[must_use]
    #[inline(always)]
    pub fn recognise_unjoined(
        &mut self,
        origin: Origin,
        arrival: Arrival,
        steps: &mut Vec<Step>,
    ) -> Option<IpPayload> {
        self.claims.latest_frame = self.claims.latest_frame.max(origin.frame.unwrap_or(0));
        let Progress { reached, packets, next_second } =
            self.captures.entry(origin.capture).or_default();
        if origin.input != reached.input
            || (origin.frame.is_some() && origin.frame != reached.frame)
        {
            *packets = 0;
        }
        let is_new_second = origin.time.is_some_and(|time| {
            // The clock may also step back, or one frame be stamped far ahead.
            next_second.is_none_or(|next| !(1..=3 * Timestamp::SECOND).contains(&next.since(time)))
        });
        if let Some(time) = origin.time.filter(|_| is_new_second) {
            *next_second =
                Some(time.plus(Timestamp::SECOND - time.0.rem_euclid(Timestamp::SECOND)));
        }
        let frame = origin.frame.or(reached.frame);
        *reached = Origin { frame, time: reached.time.max(origin.time), ..origin };
        while let Some(lost) = self.reassembly.expired(origin.time) {
            self.give_up(lost, steps);
        }
        if is_new_second {
            steps.push(Step::new(StepContent::Notice(origin, Notice::Time)));
        }
        match self.unwrap(arrival) {
            Arrival::Datagram(packet) => self.datagram(origin, packet, steps),
            Arrival::Packet(protocol, packet) if self.whole_datagrams => {
                self.packet(origin, protocol, packet, steps)
            }
            Arrival::Packet(protocol, packet) => self.split(origin, protocol, packet, steps),
            Arrival::Fragment(fragment) => return self.fragment(origin, &fragment, steps),
            Arrival::Segment(segment) => self.segment(origin, segment, steps),
            Arrival::Icmp(error, quoted) => {
                self.other.frames += 1;
                let is_ours =
                    |protocol: &&Protocol| self.claims.knows(protocol, u64::MAX, &error.about);
                if PROTOCOLS.iter().any(is_ours) || self.claims.forced(&error.about).is_some() {
                    steps.push(Step::new(StepContent::Notice(origin, Notice::Icmp(error, quoted))));
                }
            }
            Arrival::Lookup(hosts) => {
                self.other.frames += 1;
                steps.push(Step::new(StepContent::Notice(origin, Notice::Lookup(hosts))));
            }
            Arrival::Opaque(opaque) => self.pass_over(origin, &opaque, None, steps),
            Arrival::Unread(unread) => steps.push(Step::new(StepContent::Unread(origin, unread))),
            Arrival::Frame(_) | Arrival::Time => {}
            Arrival::Hurry => steps.push(Step::new(StepContent::Hurry)),
            Arrival::End => self.end(origin.capture, steps),
        }
        None
    }

    /// The ends of the latest IP packets that still lack a fragment.
    pub fn awaited_hosts(&self) -> Vec<Hosts> {
        self.reassembly.awaited_hosts()
    }

    /// The traffic that the recogniser has passed over so far.
    pub fn other_traffic(&self) -> OtherTraffic {
        self.other
    }

    /// Whether a datagram of this frame belongs to the protocol, for a front end that must decide before
    /// it sees more. The answer for one frame never changes. `length` is the size on the wire, where
    /// that is known.
    pub fn claims(
        &mut self,
        protocol: &Protocol,
        frame: u64,
        flow: Flow,
        bytes: &[u8],
        length: Option<usize>,
    ) -> bool {
        self.claims.claims(protocol, frame, &flow, bytes, length)
    }

    /// Whether these ends had shown the protocol by that frame.
    pub fn knows(&self, protocol: &Protocol, frame: u64, flow: Flow) -> bool {
        self.claims.knows(protocol, frame, &flow)
    }

    /// What a datagram would be taken for, if it came next.
    pub fn protocol_of(&mut self, flow: Flow, packet: &Packet) -> Option<&'static Protocol> {
        self.claims.protocol_of(&flow, packet)
    }

    pub(super) fn open_captures(&self) -> Vec<Origin> {
        self.captures.values().map(|progress| Origin { time: None, ..progress.reached }).collect()
    }

    /// Takes off the link layer, and every tunnel.
    #[inline(always)]
    fn unwrap(&self, arrival: Arrival) -> Arrival {
        let mut arrival = match arrival {
            Arrival::Frame(frame) => frame.into_arrival(),
            other => other,
        };
        while let Arrival::Datagram(packet) = &arrival
            && let Some(inner) = tunnelled(packet).filter(|_| !self.claims.is_plainly_ours(packet))
        {
            arrival = inner;
        }
        arrival
    }

    #[inline(always)]
    fn datagram(&mut self, origin: Origin, packet: Packet, steps: &mut Vec<Step>) {
        let Some(flow) = packet.carrier.as_flow() else { return };
        match self.claims.protocol_of(flow, &packet) {
            Some(protocol) if !self.claims.is_wanted(protocol) => {
                self.other.frames += u64::from(packet.fragments.max(1));
            }
            Some(protocol) if self.whole_datagrams && protocol.streaming.is_some() => {
                self.packet(origin, protocol, packet, steps)
            }
            Some(protocol) => self.split(origin, protocol, packet, steps),
            None => {
                self.other.has_ports = true;
                let unread = why_unread(&packet);
                let wrapper = Wrapper::of_udp([flow.dst.port(), flow.src.port()]);
                let frames = packet.fragments.max(1);
                self.pass_over(
                    origin,
                    &Opaque { wrapper, bytes: packet.payload, frames },
                    unread,
                    steps,
                );
            }
        }
    }

    fn segment(&mut self, origin: Origin, segment: Segment, steps: &mut Vec<Step>) {
        let flow = segment.carrier.flow();
        let forced = flow.and_then(|flow| self.claims.forced(&flow));
        let named = forced.or(self.claims.synced(&segment.bytes));
        if self.claims.only.is_none_or(|only| only.streaming.is_some()) {
            self.other.has_ports |= flow.is_some() && self.claims.only.is_some();
            let found = self.streams.add(origin, &segment, named);
            self.hand_on(found, steps);
        }
        if !self.streams.is_known(origin.capture, segment.carrier) {
            let port = flow.map(|flow| flow.src.port().min(flow.dst.port()));
            let wrapper = port.map_or(Wrapper::Named("USB"), Wrapper::TcpPort);
            self.pass_over(
                origin,
                &Opaque { wrapper, bytes: segment.bytes, frames: 1 },
                None,
                steps,
            );
        }
    }

    /// `unread` is what to say of the bytes if the safety net finds nothing in them.
    fn pass_over(
        &mut self,
        origin: Origin,
        opaque: &Opaque,
        unread: Option<Unread>,
        steps: &mut Vec<Step>,
    ) {
        let unread = net::doubt(opaque, &self.claims).or(unread);
        if !unread.as_ref().is_some_and(Unread::leaves_doubt) {
            self.other.frames += u64::from(opaque.frames);
        }
        if let Some(unread) = unread {
            steps.push(Step::new(StepContent::Unread(origin, unread)));
        }
    }

    #[inline(always)]
    fn split(
        &mut self,
        origin: Origin,
        protocol: &'static Protocol,
        packet: Packet,
        steps: &mut Vec<Step>,
    ) {
        if self.claims.is_wanted(protocol) {
            let first = steps.len();
            Step::push_each(steps, origin, protocol, packet);
            self.count(&mut steps[first..]);
        }
    }

    fn packet(
        &mut self,
        origin: Origin,
        protocol: &'static Protocol,
        packet: Packet,
        steps: &mut Vec<Step>,
    ) {
        if self.claims.is_wanted(protocol) {
            let first = steps.len();
            Step::push_packet(steps, origin, protocol, packet);
            self.count(&mut steps[first..]);
        }
    }

    /// Gives each new packet its numbers, and takes its keys.
    #[inline(always)]
    fn count(&mut self, new: &mut [Step]) {
        for inspected in new.iter_mut().filter_map(Step::packet) {
            let origin = &mut inspected.origin;
            if let Some(progress) = self.captures.get_mut(&origin.capture)
                && let Origin { input, frame, .. } = progress.reached
                && origin.input == input
                && (origin.frame.is_none() || origin.frame == frame)
                && !inspected.packet.is_file
            {
                progress.packets = progress.packets.wrapping_add(1);
                origin.number = progress.packets;
            }
            self.packets += 1;
            self.checker.learn(inspected, self.packets);
        }
    }

    fn fragment(
        &mut self,
        origin: Origin,
        fragment: &Fragment,
        steps: &mut Vec<Step>,
    ) -> Option<IpPayload> {
        let joined = self.reassembly.add(origin, fragment, steps);
        while let Some((limit, lost)) = self.reassembly.excess() {
            steps.push(Step::new(StepContent::Limit(origin, limit)));
            self.give_up(lost, steps);
        }
        joined
    }

    /// Puts the received part of an IP packet in the place of its first frame.
    fn give_up(&mut self, Lost { origin, ticket, rest, frames }: Lost, steps: &mut Vec<Step>) {
        let first = steps.len();
        let unread = |unread| Step::new(StepContent::Unread(origin, unread));
        match rest {
            Remains::Start { payload, is_snapped } => {
                let frames = payload.way.fragments;
                let wrapper = Wrapper::Named("a tunnel's packet that lacks a fragment");
                let start = Opaque { wrapper, bytes: payload.bytes.clone(), frames };
                match self.unwrap(payload.arrival()) {
                    Arrival::Datagram(packet) => {
                        self.datagram(origin, Packet { offset: None, ..packet }, steps)
                    }
                    Arrival::Unread(_) => steps.push(unread(Unread::headers(is_snapped))),
                    _ => self.pass_over(origin, &start, Some(Unread::Foreign { frames }), steps),
                }
            }
            Remains::Unread(why) => steps.push(unread(why)),
            Remains::Nothing => {}
        }
        steps.push(listing(origin, frames));
        steps[first].redeems = ticket;
    }

    fn hand_on(&mut self, found: Vec<InStream>, steps: &mut Vec<Step>) {
        for found in found {
            match found {
                InStream::Packet(origin, protocol, packet) => {
                    self.packet(origin, protocol, packet, steps)
                }
                InStream::Other(step) => steps.push(step),
            }
        }
    }

    fn end(&mut self, capture: u32, steps: &mut Vec<Step>) {
        let reached = self.captures.get(&capture).map(|it| it.reached).unwrap_or_default();
        for lost in self.reassembly.end_capture(reached) {
            self.give_up(lost, steps);
        }
        let found = self.streams.end_capture(capture);
        self.hand_on(found, steps);
        self.captures.remove(&capture);
        let origin = Origin { frame: None, ..reached };
        steps.push(Step::new(StepContent::Notice(origin, Notice::End)));
        if let Some(limit) = self.claims.reached() {
            steps.push(Step::new(StepContent::Limit(origin, limit)));
        }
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
