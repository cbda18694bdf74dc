//! Notices a capture that shows datagrams both before and after NAT, so that only the outer copies count.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};

use foldhash::HashMap;

use super::Sighting;
use crate::base::flow::{End, Flow};
use crate::base::limits;
use crate::base::maps::Capped;
use crate::base::origin::Origin;
use crate::loti::parsed::Heading;
use crate::loti::wire::{Kind, NodeId, Timestamp};

/// One host translates a datagram within this time.
const TRANSLATION: i64 = Timestamp::SECOND / 500;
/// After this many inner datagrams with no outer copy, the NAT is no longer in view.
const MOST_UNMATCHED: u8 = 24;

const MOST_PRINTS: usize = 64;

pub(super) enum Side {
    Plain,
    /// The datagram is from or to the address behind the NAT.
    Inner,
    /// The datagram is the first outer copy of this flow, whose datagrams so far were inner copies.
    Reveals(Flow),
}

/// The latest datagrams that one node sent to one address, and where the very last came from.
#[derive(Clone, Copy)]
struct Latest {
    prints: [u32; 4],
    src: SocketAddr,
    origin: Origin,
}

#[derive(Clone)]
pub(super) struct Nat {
    latest: Capped<(NodeId, End), Latest>,
    /// Each outbound inner flow, with the number of its datagrams since the last outer copy.
    inner: HashMap<Flow, u8>,
    /// The prints of the latest requests and responses that counted.
    counted: VecDeque<u32>,
    /// The prints of the inner requests and responses that have had no outer copy.
    lone: Vec<u32>,
}

impl Default for Nat {
    fn default() -> Self {
        Self {
            latest: Capped::new(limits::LINKS),
            inner: HashMap::default(),
            counted: VecDeque::new(),
            lone: Vec::new(),
        }
    }
}

/// Each kind of datagram has a hash here, or its asker.
fn print(bytes: &[u8]) -> Option<u32> {
    let word = |at: usize| bytes.get(at..)?.first_chunk().copied().map(u32::from_ne_bytes);
    Some(word(29)? ^ word(57)?.rotate_left(7) ^ bytes.len() as u32)
}

/// Across two captures the clocks cannot tell which copy came first.
fn outwardness(Flow { src, dst }: Flow) -> (bool, u32) {
    match (src.ip(), dst.ip()) {
        (IpAddr::V4(src), IpAddr::V4(dst)) => {
            (!src.is_private(), (src.to_bits() ^ dst.to_bits()).leading_zeros())
        }
        (IpAddr::V6(src), IpAddr::V6(dst)) => {
            (!src.is_unique_local(), (src.to_bits() ^ dst.to_bits()).leading_zeros())
        }
        _ => (false, 0),
    }
}

impl Nat {
    #[inline(always)]
    pub fn side(&mut self, seen: &Sighting) -> Side {
        let (Some(&flow), Some(ends), origin) = (seen.flow, seen.ends, seen.origin) else {
            return Side::Plain;
        };
        let mut twin = None;
        if let Some((sender, print)) = Heading::sender_of(seen.bytes).zip(print(seen.bytes))
            && let Some(latest) = self.latest.entry_or((sender, ends.dst), || Latest {
                prints: [0; 4],
                src: flow.src,
                origin,
            })
        {
            let is_near = || {
                origin.since(latest.origin).map_or(origin.capture != latest.origin.capture, |it| {
                    it.saturating_abs() <= TRANSLATION
                })
            };
            if latest.src != flow.src && latest.prints.contains(&print) && is_near() {
                twin = Some((
                    Flow { src: latest.src, ..flow },
                    latest.origin.capture == origin.capture,
                ));
            } else {
                let [_, a, b, c] = latest.prints;
                *latest = Latest { prints: [a, b, c, print], src: flow.src, origin };
            }
        }
        if twin.is_none() && self.inner.is_empty() {
            return Side::Plain;
        }
        let side = self.weigh(flow, twin);
        if let Some(print) =
            print(seen.bytes).filter(|_| Kind::of(seen.bytes) != Some(Kind::Notification))
        {
            self.pair(print, matches!(side, Side::Inner));
        }
        side
    }

    /// Anyone can copy a notification, so a query that was set aside must be seen to have a copy too.
    fn pair(&mut self, print: u32, is_inner: bool) {
        if !is_inner {
            self.lone.retain(|it| *it != print);
            self.counted.truncate(MOST_PRINTS - 1);
            self.counted.push_front(print);
        } else if self.lone.len() < MOST_PRINTS
            && !self.counted.contains(&print)
            && !self.lone.contains(&print)
        {
            self.lone.push(print);
        }
    }

    /// The capture may end between the two copies of a single datagram.
    pub fn doubt(&self) -> Option<&'static str> {
        (self.lone.len() > 1).then_some("some queries show only behind NAT, and were not counted")
    }

    /// `twin` is the flow of an earlier copy, and whether that is in the same capture.
    #[cold]
    fn weigh(&mut self, flow: Flow, twin: Option<(Flow, bool)>) -> Side {
        if let Some(unmatched) = self.inner.get_mut(&flow) {
            *unmatched = if twin.is_some() { 0 } else { *unmatched + 1 };
            if *unmatched <= MOST_UNMATCHED {
                return Side::Inner;
            }
            self.inner.remove(&flow);
            return Side::Plain;
        }
        match twin {
            None if self.inner.contains_key(&flow.reversed()) => Side::Inner,
            Some((earlier, _)) if let Some(unmatched) = self.inner.get_mut(&earlier) => {
                *unmatched = 0;
                Side::Plain
            }
            Some((earlier, is_one_capture)) if self.inner.len() < limits::LINKS.most => {
                let is_outer = is_one_capture || outwardness(flow) >= outwardness(earlier);
                self.inner.insert(if is_outer { earlier } else { flow }, 0);
                if is_outer { Side::Reveals(earlier) } else { Side::Inner }
            }
            _ => Side::Plain,
        }
    }
}
