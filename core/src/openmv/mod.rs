//! The OpenMV camera protocol, wire version 1.0.2.

#![allow(missing_docs)]

mod capabilities;
mod channels;
mod conformance;
mod dissect;
mod exchange;
mod fields;
mod join;
mod json;
mod limits;
mod names;
mod packet;
mod payload;
mod picture;
mod senders;
mod sequence;
mod session;
mod stream;

pub use names::{Flags, Opcode};
pub use packet::{Crcs, EncodeError, Header, NotAPacket, OpenMvPacket, check, encode, parse};

use std::any::Any;

use crate::base::finding::Code;
use crate::base::limits::Limit;
use crate::base::packet::Packet;
use crate::base::protocol::{
    Conclusion, Dissection, Inspected, Marks, Memory, Protocol, Rules, Scope, Streaming,
};
use crate::base::text::Count;
use dissect::OpenMv;
use exchange::Exchange;
use session::Sessions;

pub static PROTOCOL: Protocol = Protocol {
    name: "openmv",
    short_title: "OpenMV",
    title: "OpenMV Camera Protocol",
    fields: fields::FIELDS,
    findings: &[
        Code::Junk,
        Code::HeaderCrc,
        Code::PayloadCrc,
        Code::Sequence,
        Code::LostFragment,
        Code::BadChannel,
        Code::BadFlags,
        Code::UnknownOpcode,
        Code::PayloadSize,
        Code::AboveMaximum,
        Code::Truncated,
        Code::TrailingBytes,
        Code::Incomplete,
    ],
    limits: &[limits::CAMERAS, limits::MESSAGE_BYTES],
    // That of the makers' UDP example.
    usual_port: 5555,
    marks: Marks {
        has_shape: |bytes, _| stream::starts_with_header(bytes),
        is_too_short: |_| false,
        merged_size: |_| None,
        is_sought: true,
        scope: Scope::Conversation,
        why_missed: "OpenMV is not recognised before a header with a sound CRC",
    },
    files: &[],
    cut: Some(stream::cut),
    streaming: Some(Streaming {
        sync: &packet::SYNC,
        holds_header: stream::holds_header,
        may_follow: stream::may_follow,
        size_if_cut: stream::size_if_cut,
    }),
    json: &[json::SHAPE],
    unverified: Some(["Without CRCs", "They were switched off, so damage would not show"]),
    rules: |_| Box::new(OpenMvRules),
    extractor: Some(|| Box::new(channels::Channels::default())),
};

struct OpenMvRules;

impl Rules for OpenMvRules {
    fn check(&self, packet: &Packet, _: u64) -> Box<dyn Dissection> {
        Box::new(OpenMv { judgement: packet.judge(check), exchange: Exchange::default() })
    }

    fn memory(&self) -> Option<Box<dyn Memory>> {
        Some(Box::new(Sessions::default()))
    }
}

impl Memory for Sessions {
    fn record(&mut self, inspected: &mut Inspected, _: &mut dyn FnMut(Conclusion)) {
        let Inspected { origin, packet, dissection, .. } = inspected;
        if let Some(OpenMv { judgement, exchange }) = <dyn Any>::downcast_mut(&mut **dissection) {
            *exchange =
                self.see(origin.capture, packet.carrier, &packet.payload, judgement.verdict);
        }
    }

    fn finish(&mut self, tell: &mut dyn FnMut(Conclusion)) {
        if let waiting @ 1.. = self.unfinished() {
            let messages = Count(waiting, "OpenMV message");
            tell(Conclusion::Warning(format!(
                "could not join {messages}: the input ends before the last fragment"
            )));
        }
    }

    fn reached(&self) -> Vec<Limit> {
        self.overflowed.then_some(limits::CAMERAS).into_iter().collect()
    }
}
