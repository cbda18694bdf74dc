//! One packet as both front ends show it: a summary line and a tree.

mod export;
mod heading;
mod summary;
mod walk;

pub use export::{Export, Files};
pub use heading::Heading;
pub use summary::{bounds_phrase, headline, order_phrase};
pub use walk::timeline;

use crate::fields::{Protocol, Tree, loti};
use crate::proof::{self, Proof};
use crate::text::Names;
use crate::verify::{Finding, Report, Verdict};
use crate::wire::{self, Chain, Datagram, ParseError};

/// The seam between protocols and front ends, which know a packet only through this.
pub trait Dissection {
    fn protocol(&self) -> &'static Protocol;
    /// The bytes that the tree's spans count in.
    fn bytes(&self) -> &[u8];
    fn verdict(&self) -> Verdict;
    /// The packet's own findings, then those from comparing it with others.
    fn findings(&self) -> [&[Finding]; 2];
    /// Appends the line that tells the packet's story.
    fn summarise(&self, names: &Names, line: &mut String);
    fn tree(&self, names: &Names) -> Tree;
    /// The message that this packet is the last fragment of, and a tree whose spans count in it.
    fn joined(&self) -> Option<(&[u8], Tree)> {
        None
    }
}

/// What a run of LOTI bytes turned out to be.
#[derive(Clone, Copy, Debug)]
pub enum Parsed<'a> {
    Datagram(Result<Datagram<'a>, ParseError>),
    Proof(Result<Proof<'a>, ParseError>),
}

/// What other frames add to one datagram.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Links {
    pub discovery: Option<u32>,
    pub request_in: Option<u64>,
    pub response_in: Option<u64>,
    /// Nanoseconds since the request.
    pub response_time: Option<i64>,
    /// A clock event's offset, and the frame that announced it.
    pub announced: Vec<(usize, u64)>,
    pub findings: Vec<Finding>,
    /// How many of the findings, at their end, a later input may refute.
    pub provisional: usize,
    /// A capture, this one or another, has shown this datagram already.
    pub repeat: bool,
    /// It is the first notification with its hash.
    pub first_announcement: bool,
    /// By how many nanoseconds clock events in it are ahead of their announcements.
    pub clock_offsets: Vec<(wire::NodeId, i64)>,
}

/// A LOTI datagram or proof file, with all that is known about it.
#[derive(Clone, Copy)]
pub struct Loti<'a> {
    pub bytes: &'a [u8],
    pub parsed: &'a Parsed<'a>,
    pub report: &'a Report,
    pub links: &'a Links,
}

impl<'a> Parsed<'a> {
    pub fn new(bytes: &'a [u8], is_proof: bool) -> Self {
        if is_proof { Self::Proof(proof::parse(bytes)) } else { Self::Datagram(wire::parse(bytes)) }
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

impl Dissection for Loti<'_> {
    fn protocol(&self) -> &'static Protocol {
        &loti::PROTOCOL
    }

    fn bytes(&self) -> &[u8] {
        self.bytes
    }

    fn verdict(&self) -> Verdict {
        self.report.verdict
    }

    fn findings(&self) -> [&[Finding]; 2] {
        [&self.report.findings, &self.links.findings]
    }

    fn summarise(&self, names: &Names, line: &mut String) {
        // Writing to a String cannot fail.
        let _ = summary::write(self, names, line);
    }

    fn tree(&self, names: &Names) -> Tree {
        walk::tree(self, names)
    }
}

/// The reason for an `incomplete` verdict when the snap length cut a datagram.
pub fn snapped(captured: usize, length: usize) -> String {
    format!(
        "expected {length} bytes, found {captured}: the capture's snap length cut the rest. \
         Capture again with `tcpdump -s 0`"
    )
}

/// The codes of a packet's findings, each once. They go before the summary, which may be cut off.
pub fn codes(packet: &dyn Dissection) -> Vec<&'static str> {
    let mut codes = Vec::new();
    for finding in packet.findings().into_iter().flatten() {
        if !codes.contains(&finding.code.name()) {
            codes.push(finding.code.name());
        }
    }
    codes
}
