//! Verifies packets, with the keys and the cache that a run shares.

use loti_core::analysis::Origin;
use loti_core::dissect::{Links, Loti, Parsed};
use loti_core::limits::Limit;
use loti_core::openmv::{self, Context, OpenMv, Sessions};
use loti_core::opennngp::{self, OpenNngp};
use loti_core::verify::{Cache, Keys, Report, Verifier};
use loti_core::wire::{self, Kind, PublicKey};

use crate::protocol::{Decoded, Examined};
use crate::sighting::{Form, Packet};

pub struct Checker {
    keys: Keys,
    cache: Cache,
    checks: bool,
}

impl Checker {
    pub fn new(given: &[PublicKey], checks: bool) -> Self {
        let keys = Keys::default();
        given.iter().for_each(|key| keys.add(*key));
        Self { keys, cache: Cache::default(), checks }
    }

    pub fn reached(&self) -> impl Iterator<Item = Limit> + use<> {
        self.keys.reached().into_iter().chain(self.cache.reached())
    }

    /// Must see the packets in their order, so that a key counts from its own frame on.
    pub fn learn(&self, packet: &Packet, step: u64) {
        if !self.checks || packet.shortfall.is_some() {
            return;
        }
        if packet.form == Form::Proof {
            let chains = loti_core::proof::parse(&packet.payload)
                .into_iter()
                .flat_map(|proof| proof.chains());
            chains.for_each(|chain| self.keys.learn(&chain, step));
        } else if packet.form == Form::Datagram
            && Kind::of(&packet.payload) == Some(Kind::Response)
            && let Ok(datagram) = wire::parse(&packet.payload)
            && let Some(chain) = datagram.chain()
        {
            self.keys.learn(chain, step);
        }
    }

    pub fn check(&self, packet: &Packet, step: u64) -> Report {
        let verifier = Verifier::new(&self.keys, &self.cache).as_of(step).with_checks(self.checks);
        match (packet.explain_shortfall(), packet.form) {
            (Some(reason), _) => Report::incomplete(packet.payload.len(), reason),
            (None, Form::Proof) => verifier.proof(&packet.payload),
            (None, Form::OpenMv(_)) => openmv::check(&packet.payload),
            (None, Form::OpenNngp) => opennngp::check(&packet.payload),
            (None, _) => verifier.datagram(&packet.payload),
        }
    }

    /// Does all of it for a packet that stands outside any pipeline.
    pub fn examine<T>(
        &self,
        origin: Origin,
        packet: &Packet,
        step: u64,
        show: impl FnOnce(&Examined) -> T,
    ) -> T {
        self.learn(packet, step);
        let report = self.check(packet, step);
        let context = context(&mut Sessions::default(), origin, packet, &report);
        decode(packet, &report, context.as_ref(), |decoded| {
            show(&Examined { origin, packet, decoded })
        })
    }
}

/// What its conversation adds to an OpenMV packet.
pub fn context(
    cameras: &mut Sessions,
    origin: Origin,
    packet: &Packet,
    report: &Report,
) -> Option<Context> {
    matches!(packet.form, Form::OpenMv(_))
        .then(|| cameras.see(origin.input, packet.route(), &packet.payload, report.verdict))
}

/// Lends the packet out as its protocol sees it. A LOTI one has no links to other frames yet.
pub fn decode<T>(
    packet: &Packet,
    report: &Report,
    context: Option<&Context>,
    then: impl FnOnce(Decoded) -> T,
) -> T {
    let bytes = &packet.payload[..];
    match (packet.form, context) {
        (_, Some(context)) => then(Decoded::OpenMv(OpenMv { bytes, report, context })),
        (Form::OpenNngp, _) => then(Decoded::OpenNngp(OpenNngp { bytes, report })),
        (form, _) => {
            let (parsed, links) = (&Parsed::new(bytes, form == Form::Proof), &Links::default());
            then(Decoded::Loti(Loti { bytes, parsed, report, links }))
        }
    }
}
