//! What is remembered about the OpenMV traffic of the open file.

use foldhash::HashMap;
use loti_core::limits;
use loti_core::openmv::{self, Context, OpenMv, Route, Sessions, Stream};
use loti_core::verify::Report;

use crate::bridge::{Carriage, Packet, Piece};

/// A piece, as its frame's first visit found it.
struct Found {
    bytes: Vec<u8>,
    /// In the run that completed it, unless it began before that.
    offset: Option<usize>,
    report: Report,
    context: Context,
}

#[derive(Default)]
pub struct Cameras {
    sessions: Sessions,
    endpoints: HashMap<Route, Stream>,
    /// By frame.
    found: HashMap<u32, Vec<Found>>,
    /// Where the last run's pieces start among its frame's.
    first: usize,
}

impl Cameras {
    /// Gives the number of pieces.
    pub fn cut(&mut self, packet: &Packet, run: &Carriage) -> usize {
        let (route, bytes) = (run.route(packet), packet.payload());
        self.first = run.shown as usize;
        let pieces = match route {
            Route::Usb(_) if packet.revisited => {
                return self.found.get(&packet.frame).map_or(0, Vec::len);
            }
            Route::Usb(_) => self.push_transfer(route, bytes, run.at_end),
            Route::Udp(_) if packet.incomplete().is_some() => vec![(bytes.to_vec(), Some(0))],
            _ => split(bytes, run.at_end),
        };
        let count = pieces.len();
        for (index, (bytes, offset)) in pieces.into_iter().enumerate() {
            let (found, place) = (self.found.entry(packet.frame).or_default(), self.first + index);
            if found.get(place).is_some_and(|known| known.bytes == bytes) {
                found[place].offset = offset;
                continue;
            }
            let shortfall = match (route, openmv::size_if_cut(&bytes)) {
                (Route::Udp(_), _) => packet.incomplete(),
                (_, Some(_)) if run.at_end && index + 1 == count => {
                    Some(Report::incomplete(bytes.len(), openmv::STREAM_CUT.into()))
                }
                _ => None,
            };
            let report = shortfall.unwrap_or_else(|| openmv::check(&bytes));
            // A later visit may bring other bytes, and must leave the conversation alone.
            let sessions =
                if packet.revisited { &mut Sessions::default() } else { &mut self.sessions };
            let context = sessions.see(0, route, &bytes, report.verdict);
            found.truncate(place);
            found.push(Found { bytes, offset, report, context });
        }
        count
    }

    fn push_transfer(
        &mut self,
        route: Route,
        bytes: &[u8],
        at_end: bool,
    ) -> Vec<(Vec<u8>, Option<usize>)> {
        if self.endpoints.len() >= limits::STREAMS.most && !self.endpoints.contains_key(&route) {
            self.endpoints.clear();
        }
        let is_openmv = self.endpoints.get(&route.reversed()).is_some_and(|other| other.is_openmv);
        let stream = self.endpoints.entry(route).or_default();
        stream.is_openmv |= is_openmv;
        let (earlier, mut start) = (stream.held(), 0);
        let placed = |piece: Vec<u8>| {
            let offset = usize::checked_sub(start, earlier);
            start += piece.len();
            (piece, offset)
        };
        stream.push(bytes, at_end).into_iter().map(placed).collect()
    }

    pub fn piece(&self, packet: &Packet, index: usize) -> Option<(OpenMv<'_>, Piece)> {
        let Found { bytes, offset, report, context } =
            self.found.get(&packet.frame)?.get(self.first + index)?;
        let piece = Piece {
            bytes: bytes.as_ptr(),
            length: bytes.len(),
            offset: offset.unwrap_or(usize::MAX),
        };
        Some((OpenMv { bytes, report, context }, piece))
    }
}

fn split(bytes: &[u8], at_end: bool) -> Vec<(Vec<u8>, Option<usize>)> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    while let Some(size) = openmv::cut(&bytes[start..], at_end) {
        pieces.push((bytes[start..start + size].to_vec(), Some(start)));
        start += size;
    }
    pieces
}
