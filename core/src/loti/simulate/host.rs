//! One simulated machine, and the ways in which it can be wrong.

use std::net::SocketAddr;
use std::ops::Range;

use crate::base::finding::Code;
use crate::base::flow::Flow;
use crate::loti::craft::{self, Keyring};
use crate::loti::node::{Node, Refused};
use crate::loti::wire::layout::UNFRAGMENTED;
use crate::loti::wire::{self, Kind, Message, NodeId};

/// The source port that NAT gives.
const REWRITTEN_PORT: u16 = 40_000;
/// A round trip then takes longer than a query lasts.
const SLOW_WAY: i64 = 2_800_000_000;

/// One way in which a node misbehaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quirk {
    /// The node's clock is ahead by this many nanoseconds.
    ClockOffset(i64),
    /// The node neither sends nor receives.
    Down,
    /// The node plants this fault in every response that it sends.
    Tampers(Code),
    /// The node sends every response twice, with two different clock events at the end.
    Forks,
    /// The node hears nothing from its first neighbor.
    Deaf,
    /// The node drops the requests for the creator to which it relays most.
    NoRoute,
    /// The node gets no datagram that needs IP fragments.
    DropsFragments,
    /// The node's first neighbor sees it at another port.
    Nat,
    /// The node runs with a new key and no records.
    NewKey,
    /// The node runs with no records.
    NoHistory,
    /// The node loses half of what its first neighbor sends.
    Lossy,
    /// The link with the node's first neighbor is so slow that queries expire.
    Slow,
    /// Nothing crosses the link with the node's first neighbor.
    Cut,
    /// The node drops the requests for its own events.
    Unanswering,
}

impl Quirk {
    /// The quirk that gives an incident with this cause.
    pub fn causing(cause: Code) -> Option<Self> {
        Some(match cause {
            Code::NodeDown => Self::Down,
            Code::OneWayLink => Self::Deaf,
            Code::NoRoute => Self::NoRoute,
            Code::FragmentsDropped => Self::DropsFragments,
            Code::AddressChange => Self::Nat,
            Code::IdentityChange => Self::NewKey,
            Code::HistoryLost => Self::NoHistory,
            Code::ClockSkew => Self::ClockOffset(42 * wire::Timestamp::SECOND),
            Code::Fork => Self::Forks,
            Code::Tampering => Self::Tampers(Code::HashMismatch),
            Code::LossyLink => Self::Lossy,
            Code::SlowLink => Self::Slow,
            Code::LinkDown => Self::Cut,
            Code::QueriesFailing => Self::Unanswering,
            _ => return None,
        })
    }
}

/// Nodes are numbered from 0, and times are nanoseconds from the start.
#[derive(Clone, Debug)]
pub struct Fault {
    /// The node that has the fault.
    pub node: usize,
    /// What is wrong.
    pub quirk: Quirk,
    /// When.
    pub during: Range<i64>,
}

/// A node and its faults. Times are nanoseconds from the start.
pub struct Host {
    /// The node that is running.
    pub node: Node,
    /// The node that is not running. Usually that is the node with no records; during its fault, it is the true node.
    pub(super) spare: Option<Node>,
    pub(super) runs_spare: bool,
    pub(super) address: SocketAddr,
    pub(super) faults: Vec<Fault>,
    pub(super) first_neighbor: Option<SocketAddr>,
    pub(super) most_relayed: Option<NodeId>,
    /// The wake-up that is on the agenda.
    pub(super) alarm: Option<i64>,
}

impl Host {
    /// `spare` runs in place of `node` while a fault calls for a new key or for no records.
    pub fn new(node: Node, spare: Option<Node>, address: SocketAddr, faults: Vec<Fault>) -> Self {
        let (first_neighbor, most_relayed, alarm) = (None, None, None);
        Self {
            node,
            spare,
            runs_spare: false,
            address,
            faults,
            first_neighbor,
            most_relayed,
            alarm,
        }
    }

    /// A fault of a link always affects the link with the first neighbor.
    pub fn add_neighbor(&mut self, id: NodeId, address: SocketAddr) -> Result<(), Refused> {
        let mut nodes = [&mut self.node].into_iter().chain(&mut self.spare);
        nodes.try_for_each(|node| node.add_neighbor(id, address))?;
        self.first_neighbor.get_or_insert(address);
        Ok(())
    }

    /// Whether a fault keeps the node's clock from being linked with its first neighbor's clock.
    pub fn is_cut_off(&self, time: i64) -> bool {
        use Quirk::*;
        self.faults_at(time).any(|it| matches!(it.quirk, Down | Deaf | Nat | NewKey | Slow | Cut))
    }

    fn faults_at(&self, time: i64) -> impl DoubleEndedIterator<Item = &Fault> {
        self.faults.iter().filter(move |fault| fault.during.contains(&time))
    }

    fn has(&self, quirk: Quirk, time: i64) -> bool {
        self.faults_at(time).any(|fault| fault.quirk == quirk)
    }

    /// How far the host's clock is ahead.
    pub fn offset(&self, time: i64) -> i64 {
        let offset =
            |it: &Fault| if let Quirk::ClockOffset(by) = it.quirk { Some(by) } else { None };
        self.faults_at(time).rev().find_map(offset).unwrap_or(0)
    }

    /// When the host is up again. `None` unless the host is down.
    pub fn back_at(&self, time: i64) -> Option<i64> {
        self.faults_at(time).find(|it| it.quirk == Quirk::Down).map(|it| it.during.end)
    }

    /// Swaps the running node and the spare node if that is due, and tells whether they were swapped.
    pub fn restart(&mut self, time: i64) -> bool {
        let is_due =
            self.runs_spare != (self.has(Quirk::NewKey, time) || self.has(Quirk::NoHistory, time));
        if let Some(spare) = self.spare.as_mut().filter(|_| is_due) {
            std::mem::swap(&mut self.node, spare);
            self.runs_spare = !self.runs_spare;
        }
        is_due
    }

    /// The true node, and the spare.
    pub(super) fn nodes(&mut self) -> impl Iterator<Item = &mut Node> {
        [&mut self.node].into_iter().chain(&mut self.spare)
    }

    /// Whether a datagram that has arrived is kept from the node.
    pub fn drops(&self, time: i64, from: SocketAddr, payload: &[u8]) -> bool {
        let creator = || match wire::parse(payload).ok()?.message {
            Message::Request(request) => Some(request.event.creator),
            _ => None,
        };
        self.faults_at(time).any(|fault| match fault.quirk {
            Quirk::Deaf => Some(from) == self.first_neighbor,
            Quirk::NoRoute => self.most_relayed.is_some() && creator() == self.most_relayed,
            Quirk::Unanswering => creator() == Some(self.node.id()),
            Quirk::DropsFragments => payload.len() > UNFRAGMENTED,
            quirk => quirk == Quirk::Down,
        })
    }

    /// The share that is lost and the time that is added, for a datagram that this host sends to
    /// `other`, or that it gets from there.
    pub fn hindrance(&self, time: i64, other: SocketAddr, is_receiver: bool) -> (f64, i64) {
        let has = |quirk| self.first_neighbor == Some(other) && self.has(quirk, time);
        let loss = if is_receiver && has(Quirk::Lossy) {
            0.5
        } else {
            f64::from(u8::from(has(Quirk::Cut)))
        };
        (loss, if has(Quirk::Slow) { SLOW_WAY } else { 0 })
    }

    /// The ends of a datagram to `dst`, as `dst` sees them.
    pub fn flow_to(&self, time: i64, dst: SocketAddr) -> Flow {
        let is_rewritten = self.has(Quirk::Nat, time) && Some(dst) == self.first_neighbor;
        Flow {
            src: if is_rewritten {
                (self.address.ip(), REWRITTEN_PORT).into()
            } else {
                self.address
            },
            dst,
        }
    }

    /// What really leaves this host in place of `payload`.
    pub fn misbehave(&self, time: i64, payload: Vec<u8>) -> Vec<Vec<u8>> {
        let is_target = !self.faults.is_empty() && Kind::of(&payload) == Some(Kind::Response);
        let Some(honest) =
            is_target.then(|| wire::parse(&payload).ok()).flatten().map(|it| it.to_buf())
        else {
            return vec![payload];
        };
        let keys = Keyring(vec![self.node.identity().clone()]);
        let tampers =
            |it: &Fault| if let Quirk::Tampers(code) = it.quirk { Some(code) } else { None };
        let codes: Vec<_> = self.faults_at(time).filter_map(tampers).collect();
        let twin =
            self.has(Quirk::Forks, time).then(|| craft::fork(honest.clone(), self.node.identity()));
        [craft::plant(&codes, honest, &keys).unwrap_or(payload)]
            .into_iter()
            .chain(twin.flatten())
            .collect()
    }
}
