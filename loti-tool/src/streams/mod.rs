//! Finds OpenMV in TCP and USB streams.

mod tcp;

use foldhash::HashMap;
use loti_core::analysis::Origin;
use loti_core::limits;
use loti_core::openmv::{Route, Stream};

use crate::capture::Unread;
use crate::output;
use crate::sighting::{Packet, Seen, Segment};
use tcp::TcpOrder;

/// Takes each piece as it is found.
type Emit<'a> = &'a mut dyn FnMut(Origin, Seen);

#[derive(Default)]
pub struct Streams {
    /// By input and route.
    open: HashMap<(u32, Route), Direction>,
    held: usize,
    segments: u64,
}

struct Direction {
    route: Route,
    stream: Stream,
    order: Option<TcpOrder>,
    /// Of its last segment, and that one's number among all.
    origin: Origin,
    last_used: u64,
}

impl Streams {
    /// With `is_openmv`, the stream need not show a sound header first.
    pub fn add(&mut self, origin: Origin, segment: &Segment, mut is_openmv: bool, emit: Emit) {
        let route = segment.route;
        if let Some(other) = self.open.get_mut(&(origin.input, route.reversed())) {
            is_openmv |= other.stream.is_openmv;
            if let (Some(order), Some(ack)) =
                (&mut other.order, segment.tcp.and_then(|place| place.ack))
            {
                order.acknowledge(ack);
            }
        }
        self.segments += 1;
        let new =
            || Direction { route, stream: Stream::default(), order: None, origin, last_used: 0 };
        let direction = self.open.entry((origin.input, route)).or_insert_with(new);
        self.held -= direction.held();
        direction.stream.is_openmv |= is_openmv;
        (direction.origin, direction.last_used) = (origin, self.segments);
        direction.add(segment, emit);
        self.held += direction.held();

        for limit in [limits::STREAMS, limits::STREAM_BYTES] {
            let used = if limit == limits::STREAMS { self.open.len() } else { self.held };
            if used > limit.most && self.close_older_half(emit) {
                output::note_limit(limit);
            }
        }
    }

    pub fn end_input(&mut self, input: u32, emit: Emit) {
        self.close(|direction| direction.origin.input == input, emit);
    }

    fn close_older_half(&mut self, emit: Emit) -> bool {
        let mut ages: Vec<_> = self.open.values().map(|direction| direction.last_used).collect();
        let middle = ages.len() / 2;
        let middle = *ages.select_nth_unstable(middle).1;
        self.close(|direction| direction.last_used <= middle, emit)
    }

    /// Tells whether any of them was OpenMV: other streams are closed without a word.
    fn close(&mut self, is_over: impl Fn(&Direction) -> bool, emit: Emit) -> bool {
        let mut over: Vec<_> =
            self.open.extract_if(|_, direction| is_over(direction)).map(|(_, over)| over).collect();
        over.sort_by_key(|direction| direction.last_used);
        for direction in &mut over {
            self.held -= direction.held();
            direction.drain(true, emit);
        }
        over.iter().any(|direction| direction.stream.is_openmv)
    }
}

impl Direction {
    fn held(&self) -> usize {
        self.stream.held() + self.order.as_ref().map_or(0, |order| order.held)
    }

    fn add(&mut self, segment: &Segment, emit: Emit) {
        let Some(place) = segment.tcp else {
            return self.push(&segment.bytes, segment.missing > 0, emit);
        };
        // A new connection on the ports of an old one.
        if place.opens && self.order.as_ref().is_some_and(|order| order.first_seq != place.seq) {
            self.drain(true, emit);
            self.order = None;
        }
        let order = self.order.get_or_insert_with(|| TcpOrder::new(place.seq));
        if self.stream.is_openmv && order.is_before_start(place, segment.bytes.len()) {
            emit(self.origin, Seen::Unread(Unread::BeforeStream));
        }
        order.add(place, &segment.bytes, segment.missing);
        self.drain(false, emit);
        let size = segment.bytes.len() + segment.missing;
        if place.closes && self.order.as_ref().is_some_and(|order| order.has_reached(place, size)) {
            self.drain(true, emit);
        }
    }

    fn drain(&mut self, at_end: bool, emit: Emit) {
        while let Some(run) = self.order.as_mut().and_then(|order| order.pop(at_end)) {
            if run.follows_gap {
                self.push(&[], true, emit);
            }
            self.push(&run.bytes, false, emit);
        }
        if at_end {
            self.push(&[], true, emit);
        }
    }

    fn push(&mut self, bytes: &[u8], at_end: bool, emit: Emit) {
        let mut pieces = self.stream.push(bytes, at_end).into_iter().peekable();
        while let Some(piece) = pieces.next() {
            let is_last = at_end && pieces.peek().is_none();
            emit(self.origin, Seen::Packet(Packet::piece(self.route, piece, is_last)));
        }
    }
}
