//! A LOTI node as a state machine. It takes the time and datagrams, and hands back [`Output`]s.

mod config;
mod discovery;
mod errors;
mod extend;
mod forward;
mod history;
mod output;
mod query;
mod relay;
mod routing;
mod snapshot;

pub use crate::loti::wire::layout::CHAINS;
pub use config::Config;
pub use errors::{Dropped, LoadError, QueryError, Refused};
pub use history::{History, Slot};
pub use output::{Entry, Output};
pub use query::{QueryId, Question};
pub use routing::{Flood, Route, Routing};

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;

use crate::base::limits;
use crate::base::random::Random;
use crate::loti::identity::Identity;
use crate::loti::verify::{Cache, Keys, can_pose_as_tick, ends_like_reference};
use crate::loti::wire::layout::{HASH, ID, MIN_REFERENCE, PREFIX};
use crate::loti::wire::*;
use history::{MOST_EVENTS_PER_TICK, OwnTick};

/// Each chain is this many times slower than the one before.
const SLOWDOWN: i64 = 8;
const NOT_STARTED: Timestamp = Timestamp(i64::MIN);

struct Neighbor {
    address: SocketAddr,
    /// The last hash that it announced on each chain.
    tips: [Option<Digest>; CHAINS],
}

pub struct Node {
    identity: Identity,
    config: Config,
    random: Random,
    history: History,
    neighbors: BTreeMap<NodeId, Neighbor>,
    router: routing::Router,
    next_ticks: [Timestamp; CHAINS],
    queries: BTreeMap<QueryId, query::Query>,
    last_query: u64,
    keys: Keys,
    cache: Arc<Cache>,
    outputs: VecDeque<Output>,
}

impl Node {
    /// It ticks at the first [`Self::wake`], so give it its neighbors before that.
    pub fn new(
        identity: Identity,
        config: Config,
        history: History,
        random: Random,
        cache: Arc<Cache>,
    ) -> Self {
        Self {
            identity,
            config,
            random,
            history,
            neighbors: BTreeMap::new(),
            router: Default::default(),
            next_ticks: [NOT_STARTED; CHAINS],
            queries: BTreeMap::new(),
            last_query: 0,
            keys: Keys::default(),
            cache,
            outputs: VecDeque::new(),
        }
    }

    pub fn id(&self) -> NodeId {
        self.identity.id
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    pub fn neighbors(&self) -> impl ExactSizeIterator<Item = (NodeId, SocketAddr)> {
        self.neighbors.iter().map(|(id, neighbor)| (*id, neighbor.address))
    }

    /// Adds a neighbor, or moves one to a new address.
    pub fn add_neighbor(&mut self, id: NodeId, address: SocketAddr) -> Result<(), Refused> {
        if id == self.id() {
            return Err(Refused::Itself(id));
        }
        if self.neighbors.len() >= limits::NEIGHBORS.most && !self.neighbors.contains_key(&id) {
            return Err(Refused::Limit(limits::NEIGHBORS));
        }
        self.neighbors
            .entry(id)
            .or_insert(Neighbor { address, tips: Default::default() })
            .address = address;
        Ok(())
    }

    pub fn add_route(&mut self, destination: NodeId, route: Route) {
        self.router.routes.entry(destination).or_default().push(route);
    }

    pub fn poll(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    /// When [`Self::wake`] is next due.
    pub fn next_wake(&self) -> Timestamp {
        let retries = self.queries.values().map(|query| query.next_try);
        retries.chain(self.next_ticks).min().unwrap_or_default()
    }

    /// Does whatever is due.
    pub fn wake(&mut self, now: Timestamp) {
        for chain in 0..CHAINS {
            let period = self.config.interval.saturating_mul(SLOWDOWN.pow(chain as u32));
            let due = self.next_ticks[chain];
            let late = now.since(self.next_ticks[chain]);
            if (-period..0).contains(&late) {
                continue;
            }
            // After a pause, or a step of the system clock, the beat starts anew.
            self.next_ticks[chain] =
                if (0..period).contains(&late) { due } else { now }.plus(period);
            // A new node's first events need the finest chain to be provable at once, and the
            // coarsest to stay so. First ticks of the others would only make them larger.
            let is_starting = due == NOT_STARTED && self.history.tip(chain).is_none();
            if !(is_starting && (1..CHAINS - 1).contains(&chain)) {
                self.tick(now, chain);
            }
        }
        self.retry_queries(now);
    }

    fn tick(&mut self, now: Timestamp, chain: usize) {
        let tips = (0..CHAINS).filter_map(|chain| self.history.tip(chain)?.tick());
        let timestamp = tips.map(|tick| tick.timestamp).fold(now, Timestamp::max);
        let heard = self.neighbors.iter().filter_map(|(id, neighbor)| {
            Some(ReferenceBuf { creator: *id, hash: neighbor.tips[chain]?.into() })
        });
        let events = self.history.awaiting_tick(chain).iter().map(RecordBuf::name);
        let references = self
            .history
            .tip(chain)
            .map(RecordBuf::name)
            .into_iter()
            .chain(heard)
            .chain(events)
            .collect();
        let body = BodyBuf::Tick(Tick { chain: chain as u64, timestamp });
        let record = self.identity.record(body, self.random.salt(), references);
        let last_hash = record.hash.clone();
        let slot = self.history.add_tick(chain, OwnTick { record, back_links: Vec::new() });
        self.outputs.push_back(Output::Store(Entry::Tick(slot)));
        while let Some(pruned) = self.history.prune(chain, self.config.keep) {
            self.outputs.push_back(Output::StoreLater(Entry::Tick(pruned)));
        }
        for neighbor in self.neighbors.values() {
            let neighbor_hash = neighbor.tips[chain].map(HashBuf::from).unwrap_or_default();
            let tick = NotificationBuf {
                chain: chain as u64,
                last_hash: last_hash.clone(),
                neighbor_hash,
            };
            let payload = DatagramBuf::new(self.id(), MessageBuf::Notification(tick)).encode();
            self.outputs.push_back(Output::Send(neighbor.address, payload));
        }
    }

    /// The most content with which the smallest response, the creator's to a neighbor, still fits.
    pub fn largest_content(&self) -> usize {
        let signature =
            if self.identity.public_key().is_some() { layout::KEYED_SIGNATURE } else { 0 };
        let record = |body: usize, references: usize| {
            ID + PREFIX
                + HASH
                + body
                + layout::NUMBER
                + PREFIX
                + references * (MIN_REFERENCE + HASH)
                + PREFIX
                + signature
        };
        let links = 1 + self.neighbors.len().max(1);
        let tick = 2 * layout::NUMBER;
        let envelope = 1 + 2 * ID + 3 * PREFIX;
        MAX_DATAGRAM
            - envelope
            - record(PREFIX, CHAINS)
            - record(tick, links)
            - record(tick, links + 1)
    }

    /// Gives the new event's hash. It counts as published once its [`Output::Store`] is done.
    pub fn publish(&mut self, now: Timestamp, content: Vec<u8>) -> Result<Digest, Refused> {
        let most = self.largest_content();
        if content.len() > most {
            return Err(Refused::TooLarge { size: content.len(), most });
        } else if can_pose_as_tick(&content) {
            return Err(Refused::CanPose(content.len()));
        } else if ends_like_reference(&content, self.id()) {
            return Err(Refused::EndsLikeReference);
        }
        self.wake(now);
        let tips =
            (0..CHAINS).filter_map(|chain| self.history.tip(chain)).map(RecordBuf::name).collect();
        let event = self.identity.record(BodyBuf::Content(content), self.random.salt(), tips);
        let hash = event.compute_hash();
        self.outputs.push_back(Output::Store(Entry::Event(self.history.events().len() as u64)));
        self.history.add_event(event);
        for chain in 0..CHAINS {
            if self.history.awaiting_tick(chain).len() >= MOST_EVENTS_PER_TICK {
                self.tick(now, chain);
            }
        }
        Ok(hash)
    }

    fn own_event(&self, name: &ReferenceBuf) -> Option<&RecordBuf> {
        self.history.event(name.hash.view().digest().filter(|_| name.creator == self.id())?)
    }

    fn has_heard(&self, node: NodeId) -> bool {
        self.neighbors.get(&node).is_some_and(|neighbor| neighbor.tips.iter().any(Option::is_some))
    }

    fn send(&mut self, to: NodeId, message: MessageBuf) -> Result<(), Dropped> {
        let address = self.neighbors.get(&to).ok_or(Dropped::Stranger(to))?.address;
        let payload = DatagramBuf::new(self.id(), message).encode();
        self.outputs.push_back(match payload.len() {
            ..=MAX_DATAGRAM => Output::Send(address, payload),
            size => Output::Warning(format!("dropped {}", Dropped::TooLarge(size, to))),
        });
        Ok(())
    }
}
