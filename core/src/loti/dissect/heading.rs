//! What can be told from a datagram whether or not all of it is there.

use std::ops::Range;

use super::{Loti, Parsed};
use crate::base::fields::{Field, FieldKind, Value};
use crate::base::reader::{Observer, Place, Reader};
use crate::loti::fields as f;
use crate::loti::wire::{self, Datagram, Message, NodeId, Reference, WireHash};

/// The first fields of a datagram, as far as they go.
#[derive(Clone, Copy, Debug, Default)]
pub struct Heading<'a> {
    pub sender: Option<NodeId>,
    pub originator: Option<NodeId>,
    pub event: Option<Reference<'a>>,
}

/// Calls a function with each field and its bytes.
struct Each<'a, F>(&'a [u8], F);

impl<'a, F: FnMut(&Field, &'a [u8])> Observer for Each<'a, F> {
    fn field(&mut self, field: &'static Field, _: &Place, span: Range<usize>, _: Value) {
        self.1(field, &self.0[span]);
    }
}

fn node(bytes: &[u8]) -> Option<NodeId> {
    bytes.try_into().ok().map(NodeId)
}

impl<'a> Heading<'a> {
    /// The sender alone, which every type has in the same place.
    pub fn sender_of(payload: &[u8]) -> Option<NodeId> {
        payload.get(1..)?.first_chunk().copied().map(NodeId)
    }

    pub fn of(payload: &'a [u8]) -> Self {
        let mut heading = Self::default();
        let mut creator = None;
        let note = |field: &Field, bytes| match field {
            _ if field.is(&f::SENDER) => heading.sender = node(bytes),
            _ if field.is(&f::ORIGINATOR) => heading.originator = node(bytes),
            _ if field.is(&f::EVENT_CREATOR) => creator = node(bytes),
            _ if field.is(&f::EVENT_HASH) => {
                heading.event = creator.map(|creator| Reference { creator, hash: WireHash(bytes) });
            }
            _ => {}
        };
        // The fields before a fault are just what is wanted.
        let _ = wire::parse::datagram(&mut Reader::new(payload, Each(payload, note)));
        heading
    }
}

impl<'a> From<&Datagram<'a>> for Heading<'a> {
    fn from(datagram: &Datagram<'a>) -> Self {
        let (originator, event) = match &datagram.message {
            Message::Notification(_) => None,
            Message::Request(request) => Some((request.originator, request.event)),
            Message::Response(response) => Some((response.originator, response.chain.event.name())),
        }
        .unzip();
        Self { sender: Some(datagram.sender), originator, event }
    }
}

impl Loti<'_> {
    /// Whether any node id in it, up to a fault, is one that is wanted.
    pub fn mentions(&self, is_wanted: impl Fn(NodeId) -> bool) -> bool {
        if let Some(bundle) = self.parsed.bundle() {
            let mut names =
                bundle.records.iter().flat_map(|(_, it)| it.references.iter().chain([it.name()]));
            return names.any(|name| is_wanted(name.creator));
        }
        let mut found = false;
        let look = |field: &Field, bytes| {
            found |= field.kind == FieldKind::NodeId && node(bytes).is_some_and(&is_wanted);
        };
        self.parsed.read_again(&mut Reader::new(self.bytes, Each(self.bytes, look)));
        found
    }
}

impl Parsed<'_> {
    /// Runs the same parser under an observer, and tells whether it got to the end.
    pub(super) fn read_again(&self, reader: &mut Reader<impl Observer>) -> bool {
        match self {
            Self::Datagram(_) => wire::parse::datagram(reader).is_ok(),
            Self::Proof(_) => loti_proof::proof::proof(reader).is_ok(),
            Self::Bundle(_) => false,
        }
    }
}
