//! The fields of each LOTI datagram as arguments, and sound values for those left out.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use loti_core::craft::{self, ChainPlan, Keyring};
use loti_core::identity::Identity;
use loti_core::limits;
use loti_core::random::Random;
use loti_core::text::parse_number;
use loti_core::wire::*;

use super::Faults;
use crate::{files, values};

/// A datagram's type, with those of its fields that were given.
#[derive(clap::Subcommand)]
pub enum Fields {
    Notification(NotificationArgs),
    Request(RequestArgs),
    Response(Box<ResponseArgs>),
}

impl Fields {
    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Notification => Self::Notification(Default::default()),
            Kind::Request => Self::Request(Default::default()),
            Kind::Response => Self::Response(Default::default()),
        }
    }

    /// The simplest datagram that can have these faults.
    pub fn bearing(faults: &Faults) -> Option<Self> {
        match faults.mistake {
            Some(_) => {
                Some(Self::Response(Box::new(ResponseArgs { hops: Some(2), ..Default::default() })))
            }
            None => faults.simplest_kind().map(Self::of),
        }
    }

    /// The node that a response's event is to be of.
    pub fn creator(&self) -> Option<NodeId> {
        if let Self::Response(response) = self { response.parties.creator } else { None }
    }
}

/// A notification, in which a node tells a neighbor of a new clock event
#[derive(clap::Args, Default)]
#[command(after_help = "Example:\n  loti-tool craft notification --sender 7 --neighbor-hash ''")]
pub struct NotificationArgs {
    /// The node that sends the notification
    #[arg(long, value_name = "ID")]
    sender: Option<NodeId>,

    /// The clock chain that ticked
    #[arg(long, value_name = "N", default_value = "0", value_parser = parse_number::<u64>)]
    chain: u64,

    /// The sender's new clock event
    #[arg(long, value_name = "HEX", value_parser = values::hash)]
    last_hash: Option<HashBuf>,

    /// The receiver's clock event that the new clock event references; may be empty
    #[arg(long, value_name = "HEX", value_parser = values::hash)]
    neighbor_hash: Option<HashBuf>,
}

/// The nodes of a request or a response.
#[derive(clap::Args, Default)]
struct Parties {
    /// The node that sends this hop
    #[arg(long, value_name = "ID")]
    sender: Option<NodeId>,

    /// The node that asked
    #[arg(long, value_name = "ID")]
    originator: Option<NodeId>,

    /// The node that published the event
    #[arg(long, value_name = "ID")]
    creator: Option<NodeId>,

    /// The path, with commas between the ids. With no value, the path is empty
    #[arg(long, value_name = "ID", value_delimiter = ',', num_args = 0..=1)]
    path: Option<Vec<NodeId>>,
}

/// A request for the proof of an event
#[derive(clap::Args, Default)]
#[command(after_help = "Example:\n  loti-tool craft request --sender 7 --creator 1 --hop-limit 4")]
pub struct RequestArgs {
    #[command(flatten)]
    parties: Parties,

    /// The event's hash, or CREATOR:HASH
    #[arg(long, value_name = "HASH", value_parser = event_name)]
    event: Option<(Option<NodeId>, HashBuf)>,

    /// The start of the range, in nanoseconds or RFC 3339 [default: any time]
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    lo: Option<Timestamp>,

    /// The end of the range [default: any time]
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    hi: Option<Timestamp>,

    /// The longest path; 0 is no limit
    #[arg(long, value_name = "N", default_value = "0", value_parser = parse_number::<u64>)]
    hop_limit: u64,
}

/// A response with a real chain: hashed, linked and signed
#[derive(clap::Args, Default)]
#[command(after_help = "\
To set a field of one clock event, edit the output of `--format json` and give it to --from-json.

Example:
  loti-tool craft response --hops 2 --content 'my idea' --lower 2026-01-01T00:00:00Z")]
pub struct ResponseArgs {
    #[command(flatten)]
    parties: Parties,

    /// How many nodes have added to the chain, the creator included [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=200))]
    hops: Option<u8>,

    /// The event's content, as text
    #[arg(long, value_name = "TEXT", group = "data", allow_hyphen_values = true)]
    content: Option<String>,

    /// The event's content, in hex
    #[arg(long, value_name = "HEX", group = "data", value_parser = values::bytes)]
    content_hex: Option<Bytes>,

    /// The event's content, from a file
    #[arg(long, value_name = "FILE", group = "data")]
    pub content_file: Option<PathBuf>,

    /// The event's content: this file's SHA-256, in hex
    #[arg(long, value_name = "FILE", group = "data")]
    pub digest_of: Option<PathBuf>,

    /// The event's salt
    #[arg(long, value_name = "HEX")]
    salt: Option<Salt>,

    /// The lower bound, in nanoseconds or RFC 3339
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    lower: Option<Timestamp>,

    /// The upper bound
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    upper: Option<Timestamp>,

    /// The clock events' chain
    #[arg(long, value_name = "N", default_value = "0", value_parser = parse_number::<u64>)]
    chain: u64,

    /// Sign nothing
    #[arg(long)]
    unsigned: bool,

    /// Make 64-byte signatures, which do not carry their key
    #[arg(long, conflicts_with = "unsigned")]
    short_signatures: bool,
}

fn event_name(text: &str) -> Result<(Option<NodeId>, HashBuf)> {
    match text.split_once(':').filter(|(_, hash)| !hash.contains(':')) {
        Some((creator, hash)) => Ok((Some(creator.parse()?), values::hash(hash)?)),
        None => Ok((None, values::hash(text)?)),
    }
}

pub struct Maker<'a> {
    keys: &'a Keyring,
    random: Random,
    now: Timestamp,
    next_sample: usize,
}

impl<'a> Maker<'a> {
    pub fn new(keys: &'a Keyring, mut random: Random, now: Timestamp) -> Self {
        Self { keys, next_sample: random.below(Identity::SAMPLES), random, now }
    }

    fn somebody(&mut self) -> Identity {
        self.next_sample += 1;
        Identity::sample(self.next_sample)
    }

    fn sender(&mut self, given: Option<NodeId>) -> NodeId {
        given.or(self.keys.0.last().map(|key| key.id)).unwrap_or_else(|| self.somebody().id)
    }

    pub fn datagram(&mut self, fields: Fields) -> Result<DatagramBuf> {
        match fields {
            Fields::Notification(fields) => Ok(self.notification(fields)),
            Fields::Request(fields) => Ok(self.request(fields)),
            Fields::Response(fields) => self.response(*fields),
        }
    }

    fn notification(&mut self, fields: NotificationArgs) -> DatagramBuf {
        let mut hash = |given: Option<HashBuf>| given.unwrap_or(self.random.digest().into());
        let last_hash = hash(fields.last_hash);
        let neighbor_hash = hash(fields.neighbor_hash);
        let message = MessageBuf::Notification(NotificationBuf {
            chain: fields.chain,
            last_hash,
            neighbor_hash,
        });
        DatagramBuf::new(self.sender(fields.sender), message)
    }

    fn request(
        &mut self,
        RequestArgs { parties, event, lo, hi, hop_limit }: RequestArgs,
    ) -> DatagramBuf {
        let path = parties.path.as_deref().unwrap_or_default();
        let sender = self.sender(parties.sender.or(path.last().copied()));
        let originator = parties.originator.or(path.first().copied()).unwrap_or(sender);
        let (creator, hash) = event.unwrap_or((None, self.random.digest().into()));
        let creator = parties.creator.or(creator).unwrap_or_else(|| self.somebody().id);
        let range =
            TimeRange { lo: lo.unwrap_or(TimeRange::ANY.lo), hi: hi.unwrap_or(TimeRange::ANY.hi) };
        let path = parties.path.unwrap_or_else(|| RequestBuf::shortest_path(originator, sender));
        let event = ReferenceBuf { creator, hash };
        DatagramBuf::new(
            sender,
            MessageBuf::Request(RequestBuf { originator, event, range, hop_limit, path }),
        )
    }

    fn response(&mut self, fields: ResponseArgs) -> Result<DatagramBuf> {
        let nodes = self.nodes(&fields)?;
        let content = match (fields.content, fields.content_hex, fields.content_file) {
            _ if let Some(path) = &fields.digest_of => {
                files::digest_of(path)?.to_string().into_bytes()
            }
            (Some(text), ..) => text.into_bytes(),
            (_, Some(bytes), _) => bytes.to_vec(),
            (.., Some(path)) => files::read_at_most(&path, limits::PROOF_BYTES.most)?,
            _ => b"Crafted by loti-tool".to_vec(),
        };
        let width = (2 * nodes.len() as i64 - 1) * Timestamp::SECOND;
        let upper =
            fields.upper.or(fields.lower.map(|lower| lower.plus(width))).unwrap_or(self.now);
        let lower = fields.lower.unwrap_or(upper.plus(-width));
        let salt = fields.salt.unwrap_or(self.random.salt());
        let plan = ChainPlan {
            creator: &nodes[0],
            relays: &nodes[1..],
            content,
            salt,
            chain: fields.chain,
            lower,
            upper,
        };
        let mut chain = craft::chain(plan, &mut self.random);
        if fields.short_signatures {
            craft::shorten_signatures(&mut chain);
        }
        let path = fields.parties.path.unwrap_or_default();
        let originator = fields
            .parties
            .originator
            .or(path.first().copied())
            .unwrap_or_else(|| self.somebody().id);
        Ok(DatagramBuf::new(
            nodes[nodes.len() - 1].id,
            MessageBuf::Response(ResponseBuf { originator, chain, path }),
        ))
    }

    /// From the creator to the sender; at least one.
    fn nodes(&mut self, fields: &ResponseArgs) -> Result<Vec<Identity>> {
        let keys = &self.keys.0;
        let parties = &fields.parties;
        let sender = parties.sender.or(keys.last().map(|key| key.id));
        let two_ends =
            parties.creator.zip(sender).is_some_and(|(creator, sender)| creator != sender);
        let least = keys.len().max(if two_ends { 2 } else { 1 });
        let hops = fields.hops.map_or(least, usize::from);
        ensure!(hops >= least, "--hops {hops} is too few for the {least} nodes that were named");
        let mut nodes: Vec<_> =
            (keys.len()..hops).map(|_| self.somebody()).chain(keys.iter().cloned()).collect();
        for (at, node) in [(0, parties.creator), (hops - 1, parties.sender)] {
            let Some(node) = node else { continue };
            nodes[at] = match fields.unsigned {
                true => Identity::unsigned(node),
                false => self.keys.find(node).cloned().with_context(|| {
                    format!(
                        "there is no key to sign as {node}. Give it with --key, or add --unsigned"
                    )
                })?,
            };
        }
        for node in nodes.iter_mut().filter(|_| fields.unsigned) {
            *node = Identity::unsigned(node.id);
        }
        Ok(nodes)
    }
}
