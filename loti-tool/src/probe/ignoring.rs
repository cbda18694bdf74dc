//! What a node must not act on.

use std::net::UdpSocket;

use anyhow::Result;
use loti_core::craft::{Keyring, plant};
use loti_core::verify::Code;
use loti_core::wire::*;

use super::CheckResult::{self, Fail, Pass, Skip};
use super::stage::Heard;
use super::{GRACE, NEAR, Probe, tag};

impl Probe<'_> {
    /// Sends what `spoil` makes of a sound request. Only the sound twin after it may get a reaction.
    pub(super) fn must_ignore(
        &mut self,
        what: &str,
        event: Option<ReferenceBuf>,
        twin_limit: u64,
        spoil: impl FnOnce(&mut Self, RequestBuf),
    ) -> CheckResult {
        let Some(event) = event else {
            return Skip("no sound request got a reaction to compare with".into());
        };
        let request = self.request(&event);
        let spoilt = Some(request.originator);
        let mut reacted = false;
        spoil(self, request);
        let mut look = |heard: &Heard| (tag(heard) == spoilt).then(|| reacted = true);
        self.stage.watch(GRACE, &mut look);
        let twin = RequestBuf { hop_limit: twin_limit, ..self.request(&event) };
        let twin_tag = Some(twin.originator);
        self.stage.send(NEAR, &self.datagram(twin).encode());
        let answered = self
            .stage
            .watch(self.patience, |heard| look(heard).or((tag(heard) == twin_tag).then_some(())));
        match (reacted, answered) {
            (true, _) => Fail(format!("the node acted on {what}")),
            (false, None) => {
                Fail(format!("after {what}, a sound request got no reaction in {}", self.waited()))
            }
            (false, Some(())) => {
                Pass(format!("the node ignored {what}, and acted on a sound twin"))
            }
        }
    }

    pub(super) fn any_event(&self) -> Option<ReferenceBuf> {
        self.answered.clone().or(self.relayed.clone())
    }

    pub(super) fn hop_limit(&mut self) -> CheckResult {
        self.must_ignore("a request at its hop limit", self.relayed.clone(), 3, |probe, request| {
            probe
                .stage
                .send(NEAR, &probe.datagram(RequestBuf { hop_limit: 2, ..request }).encode());
        })
    }

    pub(super) fn ignore_loop(&mut self) -> CheckResult {
        self.must_ignore(
            "a request that had passed it already",
            self.relayed.clone(),
            0,
            |probe, mut request| {
                request.path.splice(1..1, probe.node);
                probe.stage.send(NEAR, &probe.datagram(request).encode());
            },
        )
    }

    pub(super) fn ignore_stranger(&mut self) -> CheckResult {
        self.must_ignore(
            "a request whose sender is no neighbor",
            self.any_event(),
            0,
            |probe, request| {
                probe.stage.send(
                    NEAR,
                    &DatagramBuf { sender: request.originator, ..probe.datagram(request) }.encode(),
                );
            },
        )
    }

    pub(super) fn ignore_wrong_address(&mut self) -> Result<CheckResult> {
        let elsewhere = UdpSocket::bind((self.stage.actors[NEAR].socket.local_addr()?.ip(), 0))?;
        Ok(self.must_ignore(
            "a neighbor's id from another port",
            self.any_event(),
            0,
            |probe, request| {
                probe.stage.send_from(&elsewhere, &probe.datagram(request).encode());
            },
        ))
    }

    pub(super) fn ignore_malformed(&mut self) -> CheckResult {
        self.must_ignore(
            "truncated and mistyped datagrams",
            self.any_event(),
            0,
            |probe, request| {
                let path_bytes = request.path.len() * size_of::<NodeId>();
                let sound = probe.datagram(request);
                let planted = [Code::Truncated, Code::UnknownType]
                    .map(|fault| plant(&[fault], sound.clone(), &Keyring::default()));
                let mut endless_path = sound.encode();
                endless_path
                    .iter_mut()
                    .rev()
                    .skip(path_bytes)
                    .take(4)
                    .for_each(|byte| *byte = 0xff);
                for payload in planted.into_iter().flatten().chain([
                    endless_path,
                    vec![Kind::Response as u8],
                    Vec::new(),
                ]) {
                    probe.stage.send(NEAR, &payload);
                }
            },
        )
    }

    pub(super) fn ignore_unasked(&mut self) -> CheckResult {
        let event = self.proofs.last().map(|chain| chain.event.name());
        self.must_ignore("a response that nobody asked for", event, 0, |probe, request| {
            let sender = probe.stage.actors[NEAR].identity.id;
            let Some(chain) = probe.proofs.last().cloned() else { return };
            for originator in probe.node.into_iter().chain([request.originator]) {
                let response = ResponseBuf { originator, chain: chain.clone(), path: Vec::new() };
                probe
                    .stage
                    .send(NEAR, &DatagramBuf::new(sender, MessageBuf::Response(response)).encode());
            }
        })
    }
}
