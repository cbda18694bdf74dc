//! What is remembered about the open file. Only a frame's first visit feeds the inspector.
//!
//! A first visit must be answered at once, while the inspector waits for a missing fragment. From
//! the first such wait on, a copy of its recorder answers those visits without waiting. Later
//! visits show what the inspector itself gave.

use std::time::{Duration, Instant};

use bytes::Bytes;
use foldhash::HashMap;
use loti_core::inspect::{Inspector, Observation, Recorder};
use loti_core::internal::arrival::Arrival;
use loti_core::internal::ids::Names;
use loti_core::internal::layers::IpPayload;
use loti_core::internal::loti::analysis::{Analysis, Health, Hindsight, Incident};
use loti_core::internal::loti::dissect::Loti;
use loti_core::internal::origin::Origin;
use loti_core::internal::packet::Packet;
use loti_core::internal::protocol::{Conclusion, Inspected, Protocol, Settings};

use crate::bridge::{Facts, Over, Visit};
use crate::facts::FactSheet;
use crate::flatten::Flat;
use crate::frames;
use crate::notes::{Notes, Shown};

/// In a live capture, at most one part in this many of the time goes into working out the end.
const PATIENCE: u32 = 10;

pub struct Session {
    pub names: Names,
    pub flat: Flat,
    /// The packets of the visit under way.
    pub current: Vec<Shown>,
    sheet: FactSheet,
    inspector: Inspector,
    prompt: Option<Recorder>,
    notes: Notes,
    hindsight: Hindsight,
    /// The incidents that have opened since the taps were last told, on a first pass.
    opened: Vec<Incident>,
    rest: Option<Rest>,
    latest_frame: u32,
    scanned_frame: u32,
    /// What this frame completed, until Wireshark hands the same over, which it may never do.
    joined: Option<IpPayload>,
}

/// What would still come out if the file ended here. Nothing tells a dissector when it does.
struct Rest {
    notes: Notes,
    /// By the frame and the packet at which they began.
    incidents: HashMap<(Option<u64>, u32), Vec<Incident>>,
    recorder: Recorder,
    latest_frame: u32,
    good_until: Instant,
}

impl Session {
    pub fn new(settings: &Settings) -> Self {
        Self {
            names: Names::default(),
            flat: Flat::default(),
            current: Vec::new(),
            sheet: FactSheet::default(),
            inspector: Inspector::new(settings),
            prompt: None,
            notes: Notes::default(),
            hindsight: Hindsight::default(),
            opened: Vec::new(),
            rest: None,
            latest_frame: 0,
            scanned_frame: 0,
            joined: None,
        }
    }

    pub fn recognise(&mut self, protocol: &Protocol, visit: &Visit) -> bool {
        let recogniser = &mut self.inspector.recogniser;
        let frame = visit.frame.into();
        match (visit.over, &protocol.streaming) {
            (Over::Udp, _) if visit.quoted => recogniser.knows(protocol, frame, visit.flow()),
            (Over::Udp, _) => {
                recogniser.claims(protocol, frame, visit.flow(), visit.payload(), visit.length())
            }
            (_, streaming) => {
                streaming.as_ref().is_some_and(|it| (it.holds_header)(visit.payload()))
            }
        }
    }

    pub fn scan(&mut self, visit: &Visit) -> bool {
        if self.scanned_frame == visit.frame {
            return true;
        }
        let innermost = visit.hosts();
        if let Some(lookup) = innermost.is_none().then(|| frames::lookup(visit)).flatten() {
            self.scanned_frame = visit.frame;
            self.feed(visit, lookup);
            return true;
        }
        // A tunnel's last fragment shows only the addresses inside, so its own must be known.
        let awaited = (visit.tunnels > 0).then(|| self.inspector.recogniser.awaited_hosts());
        for hosts in awaited.into_iter().flatten().filter(|hosts| Some(*hosts) != innermost) {
            let outer = frames::ip_packet(visit, hosts).filter(|ip| ip.is_fragment());
            outer.and_then(|ip| frames::unseen(&ip, visit)).and_then(|it| self.feed(visit, it));
        }
        let Some(ip) = innermost.and_then(|hosts| frames::ip_packet(visit, hosts)) else {
            return false;
        };
        self.scanned_frame = visit.frame;
        self.joined = match frames::unseen(&ip, visit) {
            Some(arrival) => self.feed(visit, arrival),
            // UDP calls no dissector without a byte for it.
            None => {
                ip.is_bare_udp().then(|| ip.payload(frames::way(visit), Bytes::copy_from_slice))
            }
        };
        true
    }

    pub fn inspect(&mut self, protocol: &'static Protocol, visit: &Visit) -> usize {
        self.current.clear();
        if visit.revisited {
            self.recall(protocol, visit);
        } else if visit.over == Over::Usb {
            self.feed(visit, frames::transfer(visit));
        } else if visit.length().is_none() {
            // The inspector has this fragment already, and says in the end what became of it.
            frames::packets(protocol, visit).into_iter().for_each(|packet| {
                let inspected =
                    self.inspector.checker.check_alone(visit.origin(), protocol, packet);
                self.current.push(Shown::new(inspected));
            });
        } else {
            self.joined = None;
            for packet in frames::packets(protocol, visit) {
                self.feed(visit, Arrival::Packet(protocol, packet));
            }
        }
        self.current.len()
    }

    pub fn end_frame(&mut self, visit: &Visit) -> usize {
        self.current.clear();
        if !visit.revisited {
            let arrival = match self
                .joined
                .take()
                .filter(|_| visit.shown == 0)
                .map(|joined| joined.arrival())
            {
                Some(Arrival::Datagram(packet)) => {
                    Arrival::Datagram(Packet { offset: None, ..packet })
                }
                _ => Arrival::Time,
            };
            self.feed(visit, arrival);
            return 0;
        }
        self.look_ahead();
        let is_unshown = |packet: &Inspected| !(1..=visit.shown).contains(&packet.origin.number);
        let unshown = self
            .noted(visit)
            .map(|(_, packet)| packet)
            .filter(|it| is_unshown(it) && !it.packet.is_file);
        let own_bytes = unshown.filter(|it| it.packet.offset.is_none() || it.origin.number == 0);
        self.current = own_bytes.map(|packet| self.complete(packet.clone())).collect();
        self.current.iter_mut().for_each(|shown| shown.inspected.packet.offset = None);
        self.current.len()
    }

    pub fn facts(&mut self, visit: &Visit, index: usize, with_files: bool) -> Option<&Facts> {
        let shown = self.current.get(index)?;
        let loti = Loti::of(&shown.inspected)?;
        let rest = self.rest.as_ref().filter(|_| visit.revisited).map(|rest| &rest.recorder);
        let recorder = rest.or(self.prompt.as_ref()).unwrap_or(&self.inspector.recorder);
        let evidence = recorder.evidence().filter(|_| with_files);
        let proof =
            evidence.and_then(|it| self.hindsight.export(&shown.inspected, it, visit.revisited));
        let is_first =
            !visit.revisited && self.hindsight.is_first_from_its_source(&shown.inspected);
        // A single pass cannot go back to where an incident began.
        let opened = std::mem::take(&mut self.opened);
        let incidents = if visit.revisited { &shown.incidents } else { &opened };
        Some(self.sheet.fill(shown, (&loti, incidents, is_first), &self.names, proof.as_ref()))
    }

    /// The packets of this frame that come out go to `current`.
    fn feed(&mut self, visit: &Visit, arrival: Arrival) -> Option<IpPayload> {
        let Self { inspector, prompt, notes, hindsight, current, opened, .. } = self;
        let Inspector { recogniser, checker, recorder } = inspector;
        self.latest_frame = visit.frame;
        let origin = visit.origin();
        recogniser.recognise_unjoined(origin, arrival, &mut |step| {
            let mut step = checker.check(step);
            let is_current =
                step.packet().is_some_and(|packet| packet.origin.frame == origin.frame);
            if is_current && recorder.is_waiting() {
                prompt.get_or_insert_with(|| recorder.clone());
            }
            let mut show = |observation: &Observation, is_answer: bool| {
                if let Observation::Packet(packet) = observation {
                    hindsight.note(packet);
                    let shown = || {
                        let mut packet = packet.clone();
                        hindsight.add_to(&mut packet);
                        Shown::new(packet)
                    };
                    current.extend((is_answer && packet.origin.frame == origin.frame).then(shown));
                } else if let Observation::Conclusion(Conclusion::Story(story)) = observation {
                    story.downcast_ref().into_iter().for_each(|it| hindsight.note_ending(it));
                    let incident = story.downcast_ref::<Incident>();
                    opened.extend(incident.filter(|it| is_answer && it.until.is_none()).cloned());
                }
            };
            if let Some(prompt) = prompt.as_mut().filter(|_| !step.is_late()) {
                prompt.record_now(step.clone(), &mut |observation| show(&observation, true));
            }
            recorder.record(step, &mut |observation| {
                show(&observation, prompt.is_none());
                notes.keep(observation);
            });
        })
    }

    fn look_ahead(&mut self) {
        let is_good = |rest: &Rest| {
            rest.latest_frame == self.latest_frame || Instant::now() < rest.good_until
        };
        if self.rest.as_ref().is_some_and(is_good) {
            return;
        }
        let started = Instant::now();
        let mut inspector = self.inspector.clone();
        let mut notes = Notes::default();
        inspector.finish(&mut |observation| {
            if let Observation::Packet(packet) = &observation {
                self.hindsight.note(packet);
            } else if let Observation::Conclusion(Conclusion::Story(story)) = &observation {
                story.downcast_ref().into_iter().for_each(|it| self.hindsight.note_ending(it));
            }
            notes.keep(observation);
        });
        let mut incidents = HashMap::<_, Vec<_>>::default();
        for incident in inspector
            .recorder
            .memory()
            .and_then(Analysis::health)
            .map(Health::incidents)
            .unwrap_or_default()
        {
            incidents
                .entry((incident.began.frame, incident.began.number))
                .or_default()
                .push(incident.clone());
        }
        // While it is this cheap, nothing is gained by showing a stale end.
        let cost = started.elapsed().saturating_sub(Duration::from_millis(20));
        let good_until = Instant::now() + cost * PATIENCE;
        self.rest = Some(Rest {
            notes,
            incidents,
            recorder: inspector.recorder,
            latest_frame: self.latest_frame,
            good_until,
        });
    }

    fn noted(&self, visit: &Visit) -> impl Iterator<Item = &(usize, Inspected)> {
        let settled = self.notes.packets(visit.frame);
        let ahead = self.rest.as_ref().map_or(&[][..], |rest| rest.notes.packets(visit.frame));
        let is_new = move |(_, packet): &&(_, Inspected)| {
            settled.iter().all(|(_, it)| it.origin.number != packet.origin.number)
        };
        settled.iter().chain(ahead.iter().filter(is_new))
    }

    fn recall(&mut self, protocol: &'static Protocol, visit: &Visit) {
        self.look_ahead();
        if visit.over == Over::Usb {
            let pieces = self.noted(visit).filter(|(_, packet)| packet.origin.number > 0);
            self.current = pieces.map(|(_, packet)| self.complete(packet.clone())).collect();
        } else if visit.length().is_some() {
            let numbered = (if visit.over == Over::File { 0 } else { visit.shown + 1 }..)
                .zip(frames::packets(protocol, visit));
            let recall = |(number, packet): (u32, Packet)| {
                // Wireshark's TCP reassembly may bring other bytes on a later visit.
                let is_same = |(size, noted): &&(usize, Inspected)| {
                    noted.origin.number == number
                        && noted.protocol == protocol
                        && *size == packet.payload.len()
                        && packet.payload.starts_with(&noted.packet.payload)
                };
                self.complete(match self.noted(visit).find(is_same) {
                    Some((_, noted)) => {
                        let mut inspected = noted.clone();
                        inspected.packet = packet;
                        inspected
                    }
                    None => self.inspector.checker.check_alone(
                        Origin { number, ..visit.origin() },
                        protocol,
                        packet,
                    ),
                })
            };
            self.current = numbered.map(recall).collect();
        }
    }

    /// With all that later frames have shown.
    fn complete(&self, mut inspected: Inspected) -> Shown {
        let origin = inspected.origin;
        let mut late: Vec<_> = self.notes.late(origin).cloned().collect();
        if let Some(rest) =
            self.rest.as_ref().filter(|it| origin.frame <= Some(it.latest_frame.into()))
        {
            inspected.dissection.drop_provisional();
            let new: Vec<_> =
                rest.notes.late(origin).filter(|it| !late.contains(it)).cloned().collect();
            late.extend(new);
        }
        self.hindsight.add_to(&mut inspected);
        let incidents =
            self.rest.as_ref().and_then(|it| it.incidents.get(&(origin.frame, origin.number)));
        let incidents = incidents.cloned().unwrap_or_default();
        late.extend(incidents.iter().map(Incident::finding));
        Shown { inspected, late, incidents }
    }
}
