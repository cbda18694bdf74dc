//! Runs the parser, and keeps its result without a borrow of the bytes.

use super::form::Form;
use super::watch::{ListSpan, RecordOutline, Span, Watch};
use crate::base::finding::Finding;
use crate::base::reader::Reader;
use crate::loti::bundle::{self, BundleHead, Statement};
use crate::loti::proof::{Proof, ProofKind};
use crate::loti::wire::*;

/// What the parser found in one datagram or file.
#[derive(Clone, Debug)]
pub(crate) struct Outline {
    shape: Shape,
    /// Where the bytes start that follow the end.
    trailing: usize,
    /// `None` for nearly every notification, so that a notification needs no allocation.
    details: Option<Box<Details>>,
}

#[derive(Clone, Debug)]
struct Details {
    /// List after list, each in time order.
    records: Vec<RecordOutline>,
    oddities: Vec<Finding>,
}

#[derive(Clone, Debug)]
enum Shape {
    Notification {
        sender: NodeId,
        chain: u64,
        last_hash: Span,
        neighbor_hash: Span,
    },
    Request(Box<RequestOutline>),
    Response(Box<ResponseOutline>),
    Proof(Box<ProofOutline>),
    Bundle(Option<Box<(Statement, bool)>>),
    /// The bytes do not parse, for the given reason.
    Damaged(Box<Form<'static>>),
}

#[derive(Clone, Debug)]
struct RequestOutline {
    sender: NodeId,
    originator: NodeId,
    event: (NodeId, Span),
    range: TimeRange,
    hop_limit: u64,
    path: ListSpan,
}

#[derive(Clone, Debug)]
struct ResponseOutline {
    sender: NodeId,
    originator: NodeId,
    chain: ChainOutline,
    path: ListSpan,
}

#[derive(Clone, Debug)]
struct ProofOutline {
    kind: ProofKind,
    reference: NodeId,
    public_key: Span,
    chain: ChainOutline,
    second: Option<(ChainOutline, i8)>,
}

#[derive(Clone, Copy, Debug)]
struct ChainOutline {
    /// The event's place among the outline's records.
    event: usize,
    lower: ListSpan,
    upper: ListSpan,
}

impl ChainOutline {
    /// The chain's records start at `first`. The event is the first on the wire, and moves to its place in time.
    fn new(chain: &Chain, records: &mut [RecordOutline], first: usize) -> Self {
        let [lower, upper] =
            [chain.lower, chain.upper].map(|it| ListSpan::new(it.span(), it.len()));
        let event = first + lower.count;
        records[first..=event].rotate_left(1);
        Self { event, lower, upper }
    }

    #[inline]
    fn view<'a>(&self, records: &[RecordOutline], bytes: &'a [u8]) -> Chain<'a> {
        let Self { event, lower, upper } = *self;
        Chain {
            event: records[event].view(bytes),
            lower: lower.view(bytes),
            upper: upper.view(bytes),
        }
    }
}

impl Shape {
    #[inline(always)]
    fn of_datagram(datagram: &Datagram, records: &mut [RecordOutline], bytes: &[u8]) -> Self {
        let (sender, span) = (datagram.sender, |hash: WireHash| Span::of(hash.0, bytes));
        let list = |path: Path| ListSpan::new(path.span(), path.len());
        match datagram.message {
            Message::Notification(Notification { chain, last_hash, neighbor_hash }) => {
                let (last_hash, neighbor_hash) = (span(last_hash), span(neighbor_hash));
                Self::Notification { sender, chain, last_hash, neighbor_hash }
            }
            Message::Request(Request { originator, event, range, hop_limit, path }) => {
                let (event, path) = ((event.creator, span(event.hash)), list(path));
                Self::Request(
                    RequestOutline { sender, originator, event, range, hop_limit, path }.into(),
                )
            }
            Message::Response(Response { originator, ref chain, path }) => {
                let (chain, path) = (ChainOutline::new(chain, records, 0), list(path));
                Self::Response(ResponseOutline { sender, originator, chain, path }.into())
            }
        }
    }

    fn of_proof(proof: &Proof, records: &mut [RecordOutline], bytes: &[u8]) -> Self {
        let after_first = proof.chain.record_count();
        Self::Proof(Box::new(ProofOutline {
            kind: proof.kind,
            reference: proof.reference,
            public_key: Span::of(proof.public_key, bytes),
            chain: ChainOutline::new(&proof.chain, records, 0),
            second: proof
                .second
                .map(|(it, order)| (ChainOutline::new(&it, records, after_first), order)),
        }))
    }
}

impl Outline {
    pub const BLANK: Self = Self { shape: Shape::Bundle(None), trailing: 0, details: None };

    #[inline(always)]
    pub fn new(bytes: &[u8], is_file: bool) -> Self {
        match is_file {
            false => Self::of_datagram(bytes),
            true if bundle::is_bundle(bytes) => Self::of_bundle(bytes),
            true => Self::of_proof(bytes),
        }
    }

    #[inline(always)]
    pub fn of_datagram(bytes: &[u8]) -> Self {
        let mut reader = Reader::new(bytes, Watch::default());
        let shape = match &parse::datagram(&mut reader) {
            Ok(datagram) => Shape::of_datagram(datagram, &mut reader.observer.records, bytes),
            Err(error) => Shape::Damaged(Form::Datagram(Err(*error)).into()),
        };
        Self::finish(shape, reader.offset(), reader.observer)
    }

    pub fn of_proof(bytes: &[u8]) -> Self {
        let mut reader = Reader::new(bytes, Watch::default());
        let shape = match &loti_proof::proof::proof(&mut reader) {
            Ok(proof) => Shape::of_proof(proof, &mut reader.observer.records, bytes),
            Err(error) => Shape::Damaged(Form::Proof(Err(*error)).into()),
        };
        Self::finish(shape, reader.offset(), reader.observer)
    }

    fn of_bundle(bytes: &[u8]) -> Self {
        let mut watch = Watch::default();
        let keep = |label, record: &Record| watch.records.push(RecordOutline::new(label, record));
        let (shape, trailing) = match bundle::read(bytes, keep) {
            Ok(head) => {
                (Shape::Bundle(head.claim.map(Box::new)), bytes.len() - head.trailing.len())
            }
            Err(error) => (Shape::Damaged(Form::Bundle(Err(error)).into()), 0),
        };
        Self::finish(shape, trailing, watch)
    }

    #[inline(always)]
    fn finish(shape: Shape, trailing: usize, Watch { mut records, oddities }: Watch) -> Self {
        if let Shape::Damaged(_) = shape {
            records = Vec::new();
        }
        let has_details = !records.is_empty() || !oddities.is_empty();
        Self { shape, trailing, details: has_details.then(|| Details { records, oddities }.into()) }
    }

    /// Whether the parser got to the end, and found no more after that.
    #[inline]
    pub fn is_exact(&self, bytes: &[u8]) -> bool {
        self.trailing == bytes.len() && !matches!(self.shape, Shape::Damaged(_))
    }

    /// Whether the packet holds any record.
    #[inline]
    pub fn has_records(&self) -> bool {
        !self.records().is_empty()
    }

    /// About how much heap memory the outline takes.
    pub fn heap_size(&self) -> usize {
        size_of_val(self.records())
    }

    #[inline]
    pub(super) fn records(&self) -> &[RecordOutline] {
        self.details.as_ref().map_or(&[], |details| &details.records)
    }

    pub(super) fn oddities(&self) -> &[Finding] {
        self.details.as_ref().map_or(&[], |details| &details.oddities)
    }

    /// Whether the packet is a notification with no odd value and no trailing bytes.
    #[inline]
    pub(super) fn is_plain_notification(&self, bytes: &[u8]) -> bool {
        matches!(self.shape, Shape::Notification { .. })
            && self.details.is_none()
            && self.is_exact(bytes)
    }

    #[inline]
    pub(super) fn is_file(&self) -> bool {
        match &self.shape {
            Shape::Damaged(form) => !matches!(**form, Form::Datagram(_)),
            shape => matches!(shape, Shape::Proof(_) | Shape::Bundle(_)),
        }
    }

    /// How many lists the records make, and how many records the first list has.
    #[inline]
    pub(super) fn lists(&self) -> (usize, usize) {
        match &self.shape {
            Shape::Proof(proof) if proof.second.is_some() => {
                (2, proof.chain.event + 1 + proof.chain.upper.count)
            }
            Shape::Response(_) | Shape::Proof(_) | Shape::Bundle(_) => (1, self.records().len()),
            _ => (0, 0),
        }
    }

    /// `None` if the bytes do not parse.
    #[inline]
    pub(super) fn trailing<'a>(&self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        bytes.get(self.trailing..).filter(|_| !matches!(self.shape, Shape::Damaged(_)))
    }

    #[inline(always)]
    pub(super) fn datagram<'a>(&self, bytes: &'a [u8]) -> Option<Datagram<'a>> {
        let (trailing, hash) = (self.trailing(bytes)?, |span: Span| WireHash(span.slice(bytes)));
        match &self.shape {
            &Shape::Notification { sender, chain, last_hash, neighbor_hash } => {
                let (last_hash, neighbor_hash) = (hash(last_hash), hash(neighbor_hash));
                let message =
                    Message::Notification(Notification { chain, last_hash, neighbor_hash });
                Some(Datagram { sender, message, trailing })
            }
            Shape::Request(request) => {
                let RequestOutline { sender, originator, event, range, hop_limit, path } =
                    **request;
                let (event, path) =
                    (Reference { creator: event.0, hash: hash(event.1) }, path.view(bytes));
                let message =
                    Message::Request(Request { originator, event, range, hop_limit, path });
                Some(Datagram { sender, message, trailing })
            }
            Shape::Response(response) => {
                let ResponseOutline { sender, originator, chain, path } = **response;
                let (chain, path) = (chain.view(self.records(), bytes), path.view(bytes));
                let message = Message::Response(Response { originator, chain, path });
                Some(Datagram { sender, message, trailing })
            }
            _ => None,
        }
    }

    pub(super) fn form<'a>(&self, bytes: &'a [u8]) -> Form<'a> {
        let (records, trailing) = (self.records(), self.trailing(bytes).unwrap_or_default());
        match &self.shape {
            Shape::Proof(proof) => Form::Proof(Ok(Proof {
                kind: proof.kind,
                reference: proof.reference,
                public_key: proof.public_key.slice(bytes),
                chain: proof.chain.view(records, bytes),
                second: proof.second.map(|(chain, order)| (chain.view(records, bytes), order)),
                trailing,
            })),
            Shape::Bundle(claim) => {
                Form::Bundle(Ok(BundleHead { claim: claim.as_deref().copied(), trailing }))
            }
            Shape::Damaged(form) => **form,
            // The outline can overrun the bytes only if they are not the bytes that were parsed.
            _ => Form::Datagram(self.datagram(bytes).map_or_else(|| parse(bytes), Ok)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::loti::proof::{self, ProofBuf};
    use crate::loti::testing::Author;

    /// The bytes, each start of them, one more, and each with one byte changed.
    fn variants(sound: Vec<u8>) -> Vec<Vec<u8>> {
        let changed = |(at, mask): (usize, u8)| {
            let mut bytes = sound.clone();
            bytes[at] ^= mask;
            bytes
        };
        let changes = (0..sound.len()).flat_map(|at| [1, 32].map(|mask| (at, mask))).map(changed);
        let starts = (0..=sound.len()).map(|end| sound[..end].to_vec());
        changes.chain(starts).chain([[&sound[..], &[0]].concat()]).collect()
    }

    #[test]
    fn the_view_of_an_outline_is_what_the_parser_gives() {
        let node = Author::new(0);
        let (id, chain) = (node.id(), node.proof(b"deed", 1, 2));
        let (event, hash, path) = (chain.event.name(), chain.event.hash.clone(), vec![id]);
        let messages = [
            MessageBuf::Notification(NotificationBuf {
                chain: 1,
                last_hash: hash.clone(),
                neighbor_hash: hash,
            }),
            MessageBuf::Request(RequestBuf {
                originator: id,
                event,
                range: TimeRange::ANY,
                hop_limit: 3,
                path: path.clone(),
            }),
            MessageBuf::Response(ResponseBuf { originator: id, chain: chain.clone(), path }),
        ];
        let second = Some((node.proof(b"will", 3, 4), -1));
        let order = ProofBuf { kind: ProofKind::Order, second, ..ProofBuf::bounds(id, chain) };
        let datagrams = messages.map(|it| (DatagramBuf::new(id, it).encode(), false));
        for (sound, is_file) in datagrams.into_iter().chain([(order.encode(), true)]) {
            for bytes in variants(sound) {
                let outline = Outline::new(&bytes, is_file);
                let parsed = outline.view(&bytes);
                let expected = match is_file {
                    true => Form::Proof(proof::parse(&bytes)),
                    false => Form::Datagram(parse(&bytes)),
                };
                assert_eq!(format!("{:?}", parsed.form()), format!("{expected:?}"));
                let walked: Vec<_> = parsed.chains().map(|it| it.labelled(<[_]>::to_vec)).collect();
                assert_eq!(format!("{:?}", parsed.records()), format!("{walked:?}"));
            }
        }
    }
}
