//! Feeds an analysis in unit tests. Hosts are numbered, and times are in seconds.

use super::{Analysis, Discovery, Origin, Sighting};
use crate::base::flow::Flow;
use crate::base::limits::Room;
use crate::base::protocol::Settings;
use crate::loti::dissect::{Context, RepeatKey};
use crate::loti::parsed::Outline;
use crate::loti::testing::{proof_file, second};
use crate::loti::verify::{Cache, Code, Keys, Verifier};
use crate::loti::wire::*;

pub(crate) const IMPOSTOR: u8 = 99;

pub struct Bench {
    pub analysis: Analysis,
    frames: u64,
}

impl Default for Bench {
    fn default() -> Self {
        Self {
            analysis: Analysis::new(&Settings { room: Room::QUESTIONS, ..Settings::default() }),
            frames: 0,
        }
    }
}

pub fn node(host: u8) -> NodeId {
    u64::from(host).into()
}

/// Some event of the unsigned node with this number.
pub(crate) fn event_of(host: u8) -> ReferenceBuf {
    ReferenceBuf { creator: node(host), hash: Digest([host; 32]).into() }
}

pub fn flow((src, dst): (u8, u8)) -> Flow {
    Flow { src: ([10, 0, 0, src], 7000).into(), dst: ([10, 0, 0, dst], 7000).into() }
}

fn codes(context: Context) -> Vec<Code> {
    context
        .findings
        .iter()
        .chain(&context.comparison.findings)
        .map(|finding| finding.code)
        .collect()
}

impl Bench {
    fn see(&mut self, origin: Origin, flow: Option<Flow>, bytes: &[u8]) -> Context {
        let keys = Keys::default();
        let cache = Cache::default();
        let verifier = Verifier::new(&keys, &cache);
        let report = &if flow.is_some() { verifier.datagram(bytes) } else { verifier.proof(bytes) };
        let outline = Outline::new(bytes, flow.is_none());
        let (parsed, mut context) = (outline.view(bytes), Context::default());
        let datagram = parsed.datagram();
        let mut seen = Sighting {
            origin,
            stamp: origin.time,
            is_time_doubtful: false,
            flow: flow.as_ref(),
            ends: flow.as_ref().map(Into::into),
            repeat_key: RepeatKey::of(flow.as_ref(), bytes),
            tunnels: 0,
            is_large: false,
            bytes,
            parsed,
            datagram: datagram.as_ref(),
            report,
            selected: true,
        };
        self.analysis.see(&mut seen, &mut context);
        context
    }

    pub fn proof(&mut self, chain: &ChainBuf) -> Vec<Code> {
        codes(self.see(Origin::default(), None, &proof_file(chain)))
    }

    pub fn send(&mut self, time: i64, hosts: (u8, u8), datagram: DatagramBuf) -> Context {
        self.frames += 1;
        let origin =
            Origin { frame: Some(self.frames), time: Some(second(time)), ..Origin::default() };
        self.see(origin, Some(flow(hosts)), &datagram.encode())
    }

    pub(crate) fn notify(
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
    pub(crate) fn respond(&mut self, time: i64, hosts: (u8, u8), chain: &ChainBuf) -> Vec<Code> {
        let originator = u64::from(hosts.1).into();
        let message = ResponseBuf { originator, chain: chain.clone(), path: Vec::new() };
        let datagram = DatagramBuf::new(chain.lower[0].creator, MessageBuf::Response(message));
        codes(self.send(time, hosts, datagram))
    }

    /// A notification of the unsigned node with the sender's number.
    pub(crate) fn beat(&mut self, time: i64, hosts: (u8, u8), has_heard: bool) -> Vec<Code> {
        self.beat_as(node(hosts.0), time, hosts, has_heard)
    }

    pub(crate) fn beat_as(
        &mut self,
        sender: NodeId,
        time: i64,
        hosts: (u8, u8),
        has_heard: bool,
    ) -> Vec<Code> {
        let hash =
            |host: u8| HashBuf::from(Digest(std::array::from_fn(|at| [host, time as u8][at % 2])));
        let neighbor_hash = if has_heard { hash(hosts.1) } else { HashBuf::default() };
        let message = NotificationBuf { chain: 0, last_hash: hash(hosts.0), neighbor_hash };
        codes(self.send(time, hosts, DatagramBuf::new(sender, MessageBuf::Notification(message))))
    }

    /// The last hop of a request that has come along these hosts, and goes to the last of them.
    pub fn ask(
        &mut self,
        time: i64,
        hosts: &[u8],
        event: &ReferenceBuf,
        hop_limit: u64,
    ) -> Context {
        let (&to, passed) = hosts.split_last().unwrap();
        let path: Vec<_> = passed.iter().copied().map(node).collect();
        let from = *passed.last().unwrap();
        let event = event.clone();
        let request =
            RequestBuf { originator: path[0], event, range: TimeRange::ANY, hop_limit, path };
        self.send(time, (from, to), DatagramBuf::new(node(from), MessageBuf::Request(request)))
    }

    /// Ends the capture at `time`.
    pub fn discoveries(&mut self, time: i64) -> Vec<Discovery> {
        let Analysis { gossip, discoveries, .. } = &mut self.analysis;
        gossip.reach(Origin { time: Some(second(time)), ..Origin::default() });
        discoveries.close_all(gossip);
        std::iter::from_fn(|| discoveries.next_ended().map(|it| *it)).collect()
    }

    /// The accusations that stand so far.
    pub fn accusations(&mut self) -> Vec<Code> {
        self.analysis.evidence.verdicts().standing.iter().map(|(it, _)| it.finding.code).collect()
    }
}
