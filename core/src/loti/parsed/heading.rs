//! What can be told from a datagram whether or not all of it is there.

use std::ops::Range;

use super::form::Form;
use super::view::Parsed;
use crate::base::fields::{Field, FieldKind, Value};
use crate::base::reader::{Observer, Place, Reader};
use crate::loti::fields as f;
use crate::loti::wire::{self, Datagram, Message, NodeId, Reference, WireHash};

/// The first fields of a datagram, as far as they go.
#[derive(Clone, Copy, Debug, Default)]
pub struct Heading<'a> {
    /// The node that sent this hop.
    pub sender: Option<NodeId>,
    /// The node that asked.
    pub originator: Option<NodeId>,
    /// The event in question.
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

    /// For bytes that have no outline, or that do not parse to their end.
    pub(crate) fn of(payload: &'a [u8]) -> Self {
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
        // The parse may fail: the fields before the fault are all that is wanted.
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

impl<'a> Parsed<'a> {
    /// The first fields, if the packet is a datagram.
    #[inline]
    pub fn heading(&self) -> Heading<'a> {
        match &self.datagram() {
            Some(datagram) => datagram.into(),
            None if self.is_file() => Heading::default(),
            None => Heading::of(self.bytes),
        }
    }

    /// Whether any node id in the packet, up to a fault, is wanted.
    pub fn mentions(&self, is_wanted: impl Fn(NodeId) -> bool) -> bool {
        let is_outside_records = match &self.form() {
            Form::Datagram(Ok(datagram)) => {
                let Heading { sender, originator, event } = datagram.into();
                let path = match datagram.message {
                    Message::Notification(_) => None,
                    Message::Request(request) => Some(request.path),
                    Message::Response(response) => Some(response.path),
                };
                let ends = [sender, originator, event.map(|it| it.creator)].into_iter().flatten();
                ends.chain(path.iter().flat_map(|it| it.iter())).any(&is_wanted)
            }
            Form::Proof(Ok(proof)) => is_wanted(proof.reference),
            Form::Bundle(_) => false,
            Form::Datagram(Err(_)) | Form::Proof(Err(_)) => {
                let mut found = false;
                let look = |field: &Field, bytes| {
                    found |= field.kind == FieldKind::NodeId && node(bytes).is_some_and(&is_wanted);
                };
                self.replay(&mut Reader::new(self.bytes, Each(self.bytes, look)));
                found
            }
        };
        let records = self.all_records().iter();
        let mut names = records.flat_map(|(_, it)| it.references.iter().chain([it.name()]));
        is_outside_records || names.any(|name| is_wanted(name.creator))
    }
}
