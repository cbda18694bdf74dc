//! Finds packets in TCP and USB streams.

use bytes::Bytes;
use foldhash::HashMap;

use super::protocols::PROTOCOLS;
use super::step::{Recognised, Step, StepContent};
use super::tcp::TcpOrder;
use crate::base::arrival::Segment;
use crate::base::flow::Carrier;
use crate::base::limits;
use crate::base::origin::Origin;
use crate::base::packet::Packet;
use crate::base::protocol::Protocol;
use crate::base::stream::pieces;
use crate::base::unread::Unread;

/// How much of a stream is kept while nothing shows its protocol.
const PRELUDE: usize = 256;

#[allow(clippy::large_enum_variant, reason = "it lives for one segment")]
pub(super) enum InStream {
    Packet(Origin, &'static Protocol, Packet),
    Other(Step<Recognised>),
}

#[derive(Clone, Default)]
pub(super) struct Streams {
    /// By capture and direction.
    open: HashMap<(u32, Carrier), Stream>,
    held: usize,
    segments: u64,
}

#[derive(Clone, Default)]
struct Stream {
    carrier: Carrier,
    protocol: Option<&'static Protocol>,
    /// Bytes in order that are no whole packet yet.
    buffer: Vec<u8>,
    order: Option<TcpOrder>,
    /// The origin of the stream's last segment, and that segment's number among all segments.
    origin: Origin,
    last_used: u64,
}

impl Streams {
    /// With a protocol that the user has `named`, the stream need not show a sound header first.
    pub fn add(
        &mut self,
        origin: Origin,
        segment: &Segment,
        named: Option<&'static Protocol>,
    ) -> Vec<InStream> {
        let carrier = segment.carrier;
        let mut protocol = named.filter(|named| named.streaming.is_some());
        if let Some(other) = self.open.get_mut(&(origin.capture, carrier.reversed())) {
            protocol = protocol.or(other.protocol);
            if let Some((order, ack)) = other.order.as_mut().zip(segment.tcp.and_then(|it| it.ack))
            {
                order.acknowledge(ack);
            }
        }
        self.segments += 1;
        let stream = self
            .open
            .entry((origin.capture, carrier))
            .or_insert(Stream { carrier, ..Stream::default() });
        let mut found = Vec::new();
        self.held -= stream.held();
        stream.protocol = stream.protocol.or(protocol);
        stream.origin = origin;
        stream.last_used = self.segments;
        stream.add(segment, &mut found);
        self.held += stream.held();
        for limit in [limits::STREAMS, limits::STREAM_BYTES] {
            let used = if limit == limits::STREAMS { self.open.len() } else { self.held };
            if used > limit.most && self.close_older_half(&mut found) {
                found.push(InStream::Other(Step::new(StepContent::Limit(origin, limit))));
            }
        }
        found
    }

    pub fn is_known(&self, capture: u32, carrier: Carrier) -> bool {
        self.open.get(&(capture, carrier)).is_some_and(|stream| stream.protocol.is_some())
    }

    pub fn end_capture(&mut self, capture: u32) -> Vec<InStream> {
        let mut found = Vec::new();
        self.close(|stream| stream.origin.capture == capture, &mut found);
        found
    }

    fn close_older_half(&mut self, found: &mut Vec<InStream>) -> bool {
        let mut ages: Vec<_> = self.open.values().map(|stream| stream.last_used).collect();
        let middle = ages.len() / 2;
        let middle = *ages.select_nth_unstable(middle).1;
        self.close(|stream| stream.last_used <= middle, found)
    }

    /// Returns whether any of the closed streams had a known protocol. Other streams are closed silently.
    fn close(&mut self, is_over: impl Fn(&Stream) -> bool, found: &mut Vec<InStream>) -> bool {
        let mut over: Vec<_> =
            self.open.extract_if(|_, it| is_over(it)).map(|(_, it)| it).collect();
        over.sort_by_key(|stream| stream.last_used);
        for stream in &mut over {
            self.held -= stream.held();
            stream.drain(true, found);
        }
        over.iter().any(|stream| stream.protocol.is_some())
    }
}

impl Stream {
    fn held(&self) -> usize {
        self.buffer.len() + self.order.as_ref().map_or(0, |order| order.held)
    }

    fn add(&mut self, segment: &Segment, found: &mut Vec<InStream>) {
        let Some(place) = segment.tcp else {
            return self.push(&segment.bytes, segment.missing > 0, found);
        };
        // A new connection on the ports of an old connection.
        if place.opens && self.order.as_ref().is_some_and(|order| order.first_seq != place.seq) {
            self.drain(true, found);
            self.order = None;
        }
        let order = self.order.get_or_insert_with(|| TcpOrder::new(place.seq));
        if self.protocol.is_some() && order.is_before_start(place, segment.bytes.len()) {
            found.push(InStream::Other(Step::new(StepContent::Unread(
                self.origin,
                Unread::BeforeStream,
            ))));
        }
        order.add(place, &segment.bytes, segment.missing);
        self.drain(false, found);
        let size = segment.bytes.len() + segment.missing;
        if place.closes && self.order.as_ref().is_some_and(|order| order.has_reached(place, size)) {
            self.drain(true, found);
        }
    }

    fn drain(&mut self, at_end: bool, found: &mut Vec<InStream>) {
        while let Some(run) = self.order.as_mut().and_then(|order| order.pop(at_end)) {
            if run.follows_gap {
                self.push(&[], true, found);
            }
            self.push(&run.bytes, false, found);
        }
        if at_end {
            self.push(&[], true, found);
        }
    }

    fn push(&mut self, bytes: &[u8], at_end: bool, found: &mut Vec<InStream>) {
        let earlier = self.buffer.len();
        self.buffer.extend(bytes);
        let shows = |it: &&Protocol| {
            it.streaming.as_ref().is_some_and(|it| (it.holds_header)(&self.buffer))
        };
        self.protocol = self.protocol.or_else(|| PROTOCOLS.iter().copied().find(shows));
        let mut used = 0;
        if let Some((protocol, cut)) = self.protocol.and_then(|it| Some((it, it.cut?))) {
            for span in pieces(cut, &self.buffer, at_end) {
                used = span.end;
                let offset = span.start.checked_sub(earlier);
                let bytes = Bytes::copy_from_slice(&self.buffer[span]);
                let packet =
                    protocol.piece(self.carrier, bytes, at_end && used == self.buffer.len());
                found.push(InStream::Packet(self.origin, protocol, Packet { offset, ..packet }));
            }
        } else {
            used = self.buffer.len().saturating_sub(if at_end { 0 } else { PRELUDE });
        }
        if used > 0 {
            self.buffer = self.buffer[used..].to_vec();
        }
    }
}
