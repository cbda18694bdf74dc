//! Feeds an analysis in unit tests. Hosts are numbered, and times are in seconds.

use super::{Analysis, Audit, Origin, Sighting};
use crate::base::flow::Flow;
use crate::loti::dissect::{Links, Loti, Parsed};
use crate::loti::testing::{proof_file, second};
use crate::loti::verify::{Cache, Code, Keys, Verifier};
use crate::loti::wire::*;

pub const IMPOSTOR: u8 = 99;

pub struct Bench {
    pub analysis: Analysis,
    pub audit: Audit,
    frames: u64,
}

impl Default for Bench {
    fn default() -> Self {
        Self { analysis: Analysis::new(false), audit: Audit::new(Default::default()), frames: 0 }
    }
}

pub fn flow((src, dst): (u8, u8)) -> Flow {
    Flow { src: ([10, 0, 0, src], 7000).into(), dst: ([10, 0, 0, dst], 7000).into() }
}

fn codes(links: Links) -> Vec<Code> {
    links.findings.iter().map(|finding| finding.code).collect()
}

impl Bench {
    fn see(&mut self, origin: Origin, flow: Option<Flow>, bytes: &[u8]) -> Links {
        let (keys, cache) = (Keys::default(), Cache::default());
        let verifier = Verifier::new(&keys, &cache);
        let report = &if flow.is_some() { verifier.datagram(bytes) } else { verifier.proof(bytes) };
        let parsed = Parsed::new(bytes, flow.is_none());
        let links =
            self.analysis.see(&Sighting { origin, flow, bytes, parsed, report, selected: true });
        self.audit.consider(&Loti { bytes, parsed, report, links: &links });
        links
    }

    pub fn proof(&mut self, chain: &ChainBuf) -> Vec<Code> {
        codes(self.see(Origin::default(), None, &proof_file(chain)))
    }

    pub fn send(&mut self, time: i64, hosts: (u8, u8), datagram: DatagramBuf) -> Links {
        self.frames += 1;
        let origin =
            Origin { frame: Some(self.frames), time: Some(second(time)), ..Origin::default() };
        self.see(origin, Some(flow(hosts)), &datagram.encode())
    }

    pub fn notify(
        &mut self,
        time: i64,
        hosts: (u8, u8),
        tick: &RecordBuf,
        heard: Option<&RecordBuf>,
    ) -> Vec<Code> {
        let neighbor_hash = heard.map(|tip| tip.hash.clone()).unwrap_or_default();
        let message = NotificationBuf { chain: 0, last_hash: tick.hash.clone(), neighbor_hash };
        let datagram = DatagramBuf::new(tick.creator, MessageBuf::Notification(message));
        codes(self.send(time, hosts, datagram))
    }

    /// A last hop's response, to the unsigned node with the receiver's number.
    pub fn respond(&mut self, time: i64, hosts: (u8, u8), chain: &ChainBuf) -> Vec<Code> {
        let originator = u64::from(hosts.1).into();
        let message = ResponseBuf { originator, chain: chain.clone(), path: Vec::new() };
        let datagram = DatagramBuf::new(chain.lower[0].creator, MessageBuf::Response(message));
        codes(self.send(time, hosts, datagram))
    }

    /// Those that stand so far.
    pub fn accusations(&self) -> Vec<Code> {
        self.analysis.records.accusations().iter().map(|(it, _)| it.finding.code).collect()
    }
}
