//! What is remembered about the open file. Only a frame's first visit feeds the inspector.

use bytes::Bytes;
use loti_core::inspect::{Arrival, Inspected, Names, Origin, Packet, Protocol, Settings};
use loti_core::layers::IpPayload;

use crate::bridge::{Facts, Over, Visit};
use crate::facts::FactSheet;
use crate::flatten::Flat;
use crate::frames;
use crate::notes::Shown;
use crate::numbers::FrameNumbers;
use crate::reading::Reading;
use crate::review::Review;

pub struct Session {
    pub names: Names,
    pub flat: Flat,
    pub numbers: FrameNumbers,
    /// The packets of the visit under way.
    pub current: Vec<Shown>,
    sheet: FactSheet,
    reading: Reading,
    review: Option<Review>,
    scanned_frame: u32,
    /// What this frame completed, until Wireshark hands the same over, which it may never do.
    joined: Option<IpPayload>,
}

impl Session {
    pub fn new(settings: &Settings) -> Self {
        let (names, flat, numbers, current, sheet, review, scanned_frame, joined) =
            Default::default();
        let reading = Reading::new(settings);
        Self { names, flat, numbers, current, sheet, reading, review, scanned_frame, joined }
    }

    pub fn renumber(&mut self, visit: &Visit) -> Visit {
        if !visit.revisited {
            self.numbers.visit(visit.frame);
        }
        let mut visit = *visit;
        visit.frame = self.numbers.in_file(visit.frame);
        visit
    }

    /// Wireshark has gone through all frames that it has.
    pub fn end_pass(&mut self) {
        if !self.review.as_ref().is_some_and(Review::has_ended) {
            self.review = Some(Review::at_end_of_pass(&mut self.reading));
        }
    }

    pub fn recognise(&mut self, protocol: &Protocol, visit: &Visit) -> bool {
        let recogniser = &mut self.reading.inspector.recogniser;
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
        let awaited =
            (visit.tunnels > 0).then(|| self.reading.inspector.recogniser.awaited_hosts());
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
            for packet in frames::packets(protocol, visit) {
                let checker = &self.reading.inspector.checker;
                self.current.push(Shown::new(checker.check_alone(
                    visit.origin(),
                    protocol,
                    packet,
                )));
            }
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
        let is_unshown = |it: &Inspected| {
            !(1..=visit.shown).contains(&it.origin.number)
                && !it.packet.is_file
                && (it.packet.offset.is_none() || it.origin.number == 0)
        };
        self.show_kept(visit, is_unshown);
        for shown in &mut self.current {
            shown.inspected.packet.offset = None;
        }
        self.current.len()
    }

    pub fn facts(&mut self, visit: &Visit, index: usize, with_files: bool) -> Option<&Facts> {
        let (shown, reading) = (self.current.get(index)?, &self.reading);
        let loti = shown.inspected.loti()?;
        let review = self.review.as_ref().filter(|_| visit.revisited);
        let evidence = review.and_then(|it| it.final_evidence(reading));
        let evidence = evidence.or(reading.latest().evidence()).filter(|_| with_files);
        let proof =
            evidence.and_then(|it| reading.hindsight.export(&shown.inspected, it, visit.revisited));
        let is_first =
            !visit.revisited && reading.hindsight.is_first_from_its_source(&shown.inspected);
        let incidents = reading.hindsight.incidents.counted_at(shown.inspected.origin);
        Some(self.sheet.fill(shown, (&loti, incidents, is_first), &self.names, proof.as_ref()))
    }

    fn feed(&mut self, visit: &Visit, arrival: Arrival) -> Option<IpPayload> {
        self.review = None;
        self.reading.feed(visit.origin(), arrival, &mut self.current)
    }

    /// Shows the packets of this frame whose bytes Wireshark does not hand over.
    fn show_kept(&mut self, visit: &Visit, is_wanted: impl Fn(&Inspected) -> bool) {
        let reading = &mut self.reading;
        let review = self.review.get_or_insert_with(|| Review::so_far(reading));
        let kept = review.kept(reading, visit.frame).filter(|(_, it)| is_wanted(it));
        self.current = kept.map(|(_, it)| review.complete(reading, it.clone())).collect();
    }

    fn recall(&mut self, protocol: &'static Protocol, visit: &Visit) {
        if visit.over == Over::Usb {
            return self.show_kept(visit, |it| it.origin.number > 0);
        } else if visit.length().is_none() {
            return;
        }
        let Self { reading, review, current, .. } = self;
        let review = review.get_or_insert_with(|| Review::so_far(reading));
        let first_number = if visit.over == Over::File { 0 } else { visit.shown + 1 };
        for packet in frames::packets(protocol, visit) {
            reading.inspector.checker.check_each_alone(
                visit.origin(),
                protocol,
                packet,
                |mut it| {
                    it.origin = Origin { number: first_number + current.len() as u32, ..it.origin };
                    current.push(review.recall(reading, visit.frame, it));
                },
            );
        }
    }
}
