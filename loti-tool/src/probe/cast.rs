//! What the names in a script's line stand for, and the datagram or the pattern that the line then gives.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use loti_core::identity::Identity;
use loti_core::inspect::Names;
use loti_core::random::Random;
use loti_core::text::{Escaped, parse_number};
use loti_core::wire::{ChainBuf, MessageBuf, NodeId, ReferenceBuf, parse_hex};

use crate::crafting::{Fault, Faults, Fields, LOTI_FAULTS, Maker};
use crate::environment::{self, SEEDED_TIME};
use crate::keys;
use crate::pattern::{Pattern, PatternArgs};
use crate::values::{self, one_of};
use crate::words::{self, replace_values};

/// The name of the node under test.
pub const NODE: &str = "node";
/// Any neighbor, or any event that the node has acted on.
pub const ANY: &str = "any";

/// Whose event a name stands for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Node,
    Any,
    Neighbor(usize),
}

/// Gives an owner's event, and publishes it first if need be.
pub type Events<'a> = &'a mut dyn FnMut(Owner) -> Result<ReferenceBuf>;

pub struct Member {
    pub name: String,
    pub identity: Identity,
    pub address: SocketAddr,
}

pub struct Cast {
    pub node: (NodeId, SocketAddr),
    /// The neighbors that the script has started so far.
    pub members: Vec<Member>,
    /// The last sound chain that has met an expectation.
    pub proof: Option<ChainBuf>,
}

#[derive(clap::Args)]
pub struct FaultArgs {
    #[arg(long = "fault", global = true, value_name = "CODE", value_delimiter = ',', value_parser = one_of(&LOTI_FAULTS, Fault::name))]
    pub faults: Vec<Fault>,
}

#[derive(clap::Args)]
struct SendArgs {
    #[command(subcommand)]
    fields: Option<Fields>,
    #[arg(long, value_parser = values::bytes)]
    hex: Option<Bytes>,
    #[command(flatten)]
    faults: FaultArgs,
    #[arg(long = "patch", global = true, value_name = "OFFSET=HEX", value_parser = patch)]
    patches: Vec<(usize, Vec<u8>)>,
    #[arg(long = "key", global = true, value_name = "FILE")]
    keys: Vec<PathBuf>,
    #[arg(long, global = true, value_name = "N")]
    seed: Option<u64>,
    #[arg(long, global = true)]
    replay: bool,
    #[arg(long, global = true, value_name = "[ADDR:]PORT")]
    from: Option<String>,
}

fn patch(text: &str) -> Result<(usize, Vec<u8>)> {
    let (offset, bytes) =
        text.split_once('=').context("expected OFFSET=HEX, as in 109=ffffffff")?;
    Ok((parse_number(offset)?, parse_hex(bytes)?))
}

#[derive(clap::Args)]
struct ExpectArgs {
    #[arg(long, value_name = "S", value_parser = values::seconds)]
    within: Option<Duration>,
    #[command(flatten)]
    pattern: PatternArgs,
}

impl Cast {
    fn names(&self) -> Names {
        let mut names = Names::default();
        names.insert(self.node.0, NODE);
        self.members.iter().for_each(|it| names.insert(it.identity.id, &it.name));
        names
    }

    fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|it| it.name == name)
    }

    fn owner(&self, name: &str) -> Option<Owner> {
        match name {
            NODE => Some(Owner::Node),
            ANY => Some(Owner::Any),
            _ => self.members.iter().position(|it| it.name == name).map(Owner::Neighbor),
        }
    }

    /// A word that is no name must be a value, and not a mistyped name.
    fn plain(word: &str) -> Result<String> {
        let is_name = word.starts_with(char::is_alphabetic)
            && (word.len() < 8 || !word.chars().all(|it| it.is_ascii_hexdigit() || it == ':'));
        ensure!(!is_name, "no neighbor is called {} so far", Escaped(word));
        Ok(word.into())
    }

    fn id(&self, word: &str) -> Result<String> {
        self.names().node_called(word).map_or_else(|| Self::plain(word), |id| Ok(id.to_string()))
    }

    /// As `CREATOR:HASH`.
    fn event(&self, word: &str, events: Events) -> Result<String> {
        match (self.owner(word), word.split_once(':').filter(|it| self.owner(it.0).is_some())) {
            (Some(owner), _) => {
                events(owner).map(|it| format!("{}:{}", it.creator, it.hash.view()))
            }
            (_, Some((creator, hash))) => Ok(format!("{}:{hash}", self.id(creator)?)),
            _ => Self::plain(word),
        }
    }

    /// The bytes of a `send` line, and the address that they are to come from in place of the neighbor's.
    pub fn datagram(
        &self,
        by: usize,
        words: &[String],
        events: Events,
    ) -> Result<(Vec<u8>, Option<SocketAddr>)> {
        let words =
            replace_values(words, &["--sender", "--originator", "--creator", "--path"], |it| {
                self.id(it)
            })?;
        let words = replace_values(&words, &["--event"], |it| self.event(it, events))?;
        let (args, sender) = (words::parse::<SendArgs>(&words)?, &self.members[by]);
        let faults = Faults::of(&args.faults.faults)?;
        let mut payload = match (args.hex, args.fields.or_else(|| Fields::bearing(&faults))) {
            (Some(_), Some(_)) => bail!("--hex goes with no type and no --fault"),
            (None, None) => {
                bail!("say what to send: notification, request, response, --fault or --hex")
            }
            (Some(bytes), None) => bytes.to_vec(),
            (None, Some(fields)) => {
                let is_creator = |it: &&Member| {
                    Some(it.identity.id) == fields.creator() && it.name != sender.name
                };
                let mut keys = keys::read_keyring(&args.keys)?;
                keys.0.extend(
                    self.members
                        .iter()
                        .filter(is_creator)
                        .chain([sender])
                        .map(|it| it.identity.clone()),
                );
                let (random, now) = match args.seed {
                    Some(seed) => (Random::from_seed(seed), SEEDED_TIME),
                    None => (environment::random()?, environment::now()),
                };
                let mut datagram = Maker::new(&keys, random, now).datagram(fields)?;
                match (&mut datagram.message, args.replay) {
                    (MessageBuf::Response(response), true) => {
                        self.proof.iter().for_each(|it| response.chain = it.clone())
                    }
                    (_, replays) => ensure!(!replays, "--replay goes with a response"),
                }
                faults.plant(datagram, &keys)?
            }
        };
        for (offset, bytes) in args.patches {
            let size = payload.len();
            let place = payload.get_mut(offset..).and_then(|rest| rest.get_mut(..bytes.len()));
            place
                .with_context(|| format!("--patch goes past the datagram's {size} bytes"))?
                .copy_from_slice(&bytes);
        }
        crate::write::check_fits(payload.len(), self.node.1)?;
        let from = args.from.map(|text| {
            let port = text.parse().map(|port| SocketAddr::new(sender.address.ip(), port));
            port.or_else(|_| text.parse()).context("--from takes a port, or an address with a port")
        });
        Ok((payload, from.transpose()?))
    }

    /// The pattern of an `expect` or `expect-none` line, and its `--within`.
    pub fn pattern(&self, words: &[String], events: Events) -> Result<(Pattern, Option<Duration>)> {
        let hash =
            |it: &str| Ok(self.event(it, events)?.rsplit(':').next().unwrap_or_default().into());
        let words = replace_values(words, &["--event"], hash)?;
        let address = |it: &str| {
            self.member(it).map_or_else(|| Self::plain(it), |it| Ok(it.address.to_string()))
        };
        let args = words::parse::<ExpectArgs>(&replace_values(&words, &["--receiver"], address)?)?;
        Ok((args.pattern.resolve(&self.names())?, args.within))
    }

    /// The request of a `control` line. A name is an event in a question, and an id in a command about peers.
    pub fn control_line(&self, words: &[String], events: Events) -> Result<String> {
        let verb = words.first().map_or("", String::as_str);
        let mut spell = |word: &String| match verb {
            "bounds" | "chain" | "order" | "prove" if self.owner(word).is_some() => {
                self.event(word, events)
            }
            "peer-add" | "peer-rm" | "route-add" | "route-rm" => Ok(word
                .split(':')
                .map(|it| self.id(it).unwrap_or(it.into()))
                .collect::<Vec<_>>()
                .join(":")),
            _ => Ok(word.clone()),
        };
        let rest = words.iter().skip(1).map(&mut spell).collect::<Result<Vec<_>>>()?;
        Ok([vec![verb.to_string()], rest].concat().join(" "))
    }
}
