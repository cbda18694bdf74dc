//! A packet's bytes, its report, and what other packets add.

use std::net::SocketAddr;

use super::{Measure, RepeatKey};
use crate::base::finding::Finding;
use crate::base::flow::Flow;
use crate::base::ids::Names;
use crate::base::reader::ParseError;
use crate::loti::bundle::{self, Bundle};
use crate::loti::proof::{self, Proof};
use crate::loti::verify::Report;
use crate::loti::wire::{self, Chain, Datagram, Label, Record};

/// What a run of LOTI bytes turned out to be.
#[derive(Clone, Copy, Debug)]
pub enum Parsed<'a> {
    Datagram(Result<Datagram<'a>, ParseError>),
    Proof(Result<Proof<'a>, ParseError>),
    /// A snapshot or an evidence file. It may be large, so it is parsed only when it is needed.
    Bundle(&'a [u8]),
}

/// What other frames add to one datagram.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Links {
    pub discovery: Option<u32>,
    /// The names of its outcome and, if it is unanswered, of the cause.
    pub ending: Option<(&'static str, Option<&'static str>)>,
    /// The destination, and the node that speaks from there.
    pub receiver: Option<(SocketAddr, Option<wire::NodeId>)>,
    pub request_in: Option<u64>,
    pub response_in: Option<u64>,
    /// Nanoseconds since the request.
    pub response_time: Option<i64>,
    /// A clock event's offset, and the frame that announced it.
    pub announced: Vec<(usize, u64)>,
    pub findings: Vec<Finding>,
    /// How many of the findings, at their end, a later input may refute.
    pub provisional: usize,
    /// It gives grounds for a finding that the end of the inputs may bring.
    pub accuses: bool,
    /// A capture, this one or another, has shown this datagram already.
    pub repeat: bool,
    /// It is the first notification with its hash.
    pub first_announcement: bool,
    /// By how many nanoseconds clock events in it are ahead of their announcements, and when those came.
    pub clock_offsets: Vec<(wire::NodeId, i64, wire::Timestamp)>,
    pub measure: Measure,
    /// It shows that what came so far on this flow, and on the opposite one, were copies from behind NAT.
    pub inner_flow: Option<Box<Flow>>,
    /// Its time without the jumps of the capture's clock. `None` where that is in doubt.
    pub steady_time: Option<wire::Timestamp>,
}

/// A LOTI datagram or proof file, with all that is known about it.
#[derive(Clone, Copy)]
pub struct Loti<'a> {
    pub bytes: &'a [u8],
    pub parsed: Parsed<'a>,
    pub report: &'a Report,
    pub links: &'a Links,
}

impl Links {
    pub fn receiver_name(&self, names: &Names) -> Option<String> {
        self.receiver
            .map(|(address, node)| node.map_or(address.to_string(), |it| names.of(it).to_string()))
    }
}

impl<'a> Parsed<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8], is_file: bool) -> Self {
        match is_file {
            true if bundle::is_bundle(bytes) => Self::Bundle(bytes),
            true => Self::Proof(proof::parse(bytes)),
            false if let Some(usual) = wire::usual::notification(bytes) => {
                Self::Datagram(Ok(usual))
            }
            false => Self::Datagram(wire::parse(bytes)),
        }
    }

    pub fn bundle(&self) -> Option<Bundle<'a>> {
        if let Self::Bundle(bytes) = self { bundle::parse(bytes).ok() } else { None }
    }

    /// A list for each of a report's chains.
    pub fn records(&self) -> Vec<Vec<(Label, Record<'a>)>> {
        let chains = self.chains().map(|chain| chain.labelled(<[_]>::to_vec));
        chains.chain(self.bundle().map(|bundle| bundle.records)).collect()
    }

    pub fn datagram(&self) -> Option<&Datagram<'a>> {
        match self {
            Self::Datagram(Ok(datagram)) => Some(datagram),
            _ => None,
        }
    }

    /// The chains, in the order of a report's.
    pub fn chains(&self) -> impl Iterator<Item = Chain<'a>> + use<'a> {
        let (first, second) = match self {
            Self::Datagram(Ok(datagram)) => (datagram.chain().copied(), None),
            Self::Proof(Ok(proof)) => (Some(proof.chain), proof.second.map(|(chain, _)| chain)),
            _ => (None, None),
        };
        first.into_iter().chain(second)
    }
}

/// What is kept of a packet, without its bytes.
#[derive(Clone)]
pub struct Checked {
    pub report: Report,
    pub links: Links,
    pub is_file: bool,
    /// Blank for a file, and where packets are not compared.
    pub repeat_key: RepeatKey,
}

impl Checked {
    #[inline(always)]
    pub fn view<'a>(&'a self, bytes: &'a [u8]) -> Loti<'a> {
        Loti {
            bytes,
            parsed: Parsed::new(bytes, self.is_file),
            report: &self.report,
            links: &self.links,
        }
    }
}
