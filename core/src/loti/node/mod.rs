//! A LOTI node as a state machine. It takes the time and datagrams, and hands back [`Output`]s.

mod clock;
mod config;
mod covering;
mod discovery;
mod errors;
mod extend;
mod forward;
mod history;
mod hurry;
mod output;
mod query;
mod relay;
mod routing;
mod rows;
mod snapshot;
mod table;

pub use crate::loti::wire::layout::CHAINS;
use crate::loti::wire::layout::COARSEST;
pub use config::{Config, LEAST_STEP};
pub use errors::{Dropped, LoadError, QueryError, Refused};
pub use history::History;
pub use output::Output;
pub use query::{QueryId, Question};
pub use routing::{Flood, Route, Routing};
pub use rows::{OwnTick, Slot};
pub use snapshot::{Backup, Import, Restored};
pub use table::{Changes, End, Row, RowKeys, Stored};

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;

use loti_proof::doubt::{can_pose_as_tick, ends_like_reference};

use crate::base::limits;
use crate::base::random::Random;
use crate::loti::identity::Identity;
use crate::loti::verify::{Cache, Keys};
use crate::loti::wire::layout::{HASH, ID, MIN_REFERENCE, PREFIX};
use crate::loti::wire::*;
use config::NOT_STARTED;
use covering::MOST_EVENTS_PER_TICK;

/// The most events in one interval, on average. A proof holds a reference for each event that is
/// published until a neighbor's next tick.
pub(crate) const EVENTS_PER_INTERVAL: i64 = 320;
/// How many may come at once.
const EVENTS_AT_ONCE: i64 = 64;
/// For up to this many ticks, a new node holds back its first events until it has heard a neighbor.
const TICKS_FOR_FIRST_LINK: u64 = 3;
/// The most content for which the manual's guarantee holds.
pub const GUARANTEED_CONTENT: usize = 8192;

struct Neighbor {
    address: SocketAddr,
    /// The last hash that the neighbor announced on each chain.
    tips: [Option<Digest>; CHAINS],
    heard: Option<Timestamp>,
    /// When the neighbor's finest chain last ticked, and the times between its earlier ticks.
    last_beat: Option<Timestamp>,
    gaps: [i64; 3],
    /// Whether the neighbor's last notification echoed a recent clock event of this node.
    hears_us: bool,
}

/// The signatures that ed25519-dalek has checked. The nodes of a simulation share them.
#[derive(Clone)]
pub struct CheckedSignatures(Arc<Cache>);

impl Default for CheckedSignatures {
    fn default() -> Self {
        Self(Arc::new(Cache::plain()))
    }
}

/// A LOTI node. Its driver gives it the time and datagrams, and does what [`Self::poll`] says.
pub struct Node {
    identity: Identity,
    config: Config,
    random: Random,
    history: History,
    neighbors: BTreeMap<NodeId, Neighbor>,
    router: routing::Router,
    next_ticks: [Timestamp; CHAINS],
    /// When the events so far would all have been published, at the steady rate.
    paced_until: Timestamp,
    last_step: Option<(Timestamp, i64)>,
    hurry: hurry::Hurry,
    queries: BTreeMap<QueryId, query::Query>,
    last_query: u64,
    keys: Keys,
    cache: CheckedSignatures,
    outputs: VecDeque<Output>,
}

impl Node {
    /// The node ticks at the first [`Self::wake`], so add its neighbors before that.
    pub fn new(
        identity: Identity,
        config: Config,
        history: History,
        random: Random,
        cache: CheckedSignatures,
    ) -> Self {
        Self {
            identity,
            config,
            random,
            history,
            neighbors: BTreeMap::new(),
            router: Default::default(),
            next_ticks: [NOT_STARTED; CHAINS],
            paced_until: NOT_STARTED,
            last_step: None,
            hurry: Default::default(),
            queries: BTreeMap::new(),
            last_query: 0,
            keys: Keys::default(),
            cache,
            outputs: VecDeque::new(),
        }
    }

    /// The node's id.
    pub fn id(&self) -> NodeId {
        self.identity.id
    }

    /// The node's id and key.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// The node's settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The node's records.
    pub fn history(&self) -> &History {
        &self.history
    }

    /// For [`History::save`].
    pub fn history_mut(&mut self) -> &mut History {
        &mut self.history
    }

    /// Each neighbor, with its address.
    pub fn neighbors(&self) -> impl ExactSizeIterator<Item = (NodeId, SocketAddr)> {
        self.neighbors.iter().map(|(id, neighbor)| (*id, neighbor.address))
    }

    /// Adds a neighbor, or moves a neighbor to a new address.
    pub fn add_neighbor(&mut self, id: NodeId, address: SocketAddr) -> Result<(), Refused> {
        if id == self.id() {
            return Err(Refused::Itself(id));
        }
        if self.neighbors.len() >= limits::NEIGHBORS.most && !self.neighbors.contains_key(&id) {
            return Err(Refused::Limit(limits::NEIGHBORS));
        }
        if !self.neighbors.contains_key(&id) {
            self.hurry.start();
        }
        self.neighbors
            .entry(id)
            .or_insert(Neighbor {
                address,
                tips: Default::default(),
                heard: None,
                last_beat: None,
                gaps: [0; 3],
                hears_us: false,
            })
            .address = address;
        Ok(())
    }

    /// Also removes the routes through that neighbor.
    pub fn remove_neighbor(&mut self, id: NodeId) -> bool {
        for routes in self.router.routes.values_mut() {
            routes.retain(|route| route.next_hop != id);
        }
        self.neighbors.remove(&id).is_some()
    }

    /// When the neighbor's last notification came.
    pub fn last_heard(&self, id: NodeId) -> Option<Timestamp> {
        self.neighbors.get(&id)?.heard
    }

    /// Whether the neighbor's notifications show that it hears this node. `None` if the neighbor is silent.
    pub fn hears_us(&self, now: Timestamp, id: NodeId) -> Option<bool> {
        let neighbor = self.neighbors.get(&id)?;
        (now.since(neighbor.heard?) < self.config.silence()).then_some(neighbor.hears_us)
    }

    /// The earliest time for the next event. A driver holds events back until then, so that every event
    /// can be proven.
    pub fn next_publication(&self) -> Timestamp {
        let paced =
            self.paced_until.plus(-EVENTS_AT_ONCE * (self.config.interval / EVENTS_PER_INTERVAL));
        if self.awaits_first_link() { paced.max(self.next_ticks[0]) } else { paced }
    }

    /// An event can be proven to a neighbor only if it follows a clock event that references that neighbor.
    fn awaits_first_link(&self) -> bool {
        let is_linked = |tip: &RecordBuf| tip.references.iter().any(|it| it.creator != self.id());
        !self.neighbors.is_empty()
            && self.config.interval <= Config::DEFAULT.interval
            && self.history.tip_slot(0).is_some_and(|tip| tip.serial <= TICKS_FOR_FIRST_LINK)
            && !self.history.tip(0).is_some_and(is_linked)
    }

    /// The next thing that the driver must do.
    pub fn poll(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    /// The most content with which the smallest response, the creator's to a neighbor, still fits.
    pub(crate) fn largest_content(&self) -> usize {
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

    /// Returns the new event's hash. The event counts as published once its [`Output::Store`] is done.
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
        self.history.add_event(&event);
        self.outputs.push_back(Output::Store);
        self.paced_until =
            self.paced_until.max(now).plus(self.config.interval / EVENTS_PER_INTERVAL);
        if self.history.waiting(0) >= MOST_EVENTS_PER_TICK {
            self.tick(now, 0);
        }
        Ok(hash)
    }

    fn own_event(&self, name: &ReferenceBuf) -> Option<RecordBuf> {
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
