//! Drives a node with real time, UDP, a store and a control socket.

mod backups;
pub mod control;
mod links;
pub mod log;
mod peers;
mod recording;
mod requests;
mod run;
mod socket;
mod store;
mod telling;

pub use backups::open_snapshot;
pub use socket::Udp;
pub use store::Store;

use std::collections::{BTreeMap, VecDeque};
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender, bounded};
use loti_core::node::{History, Node, QueryId};
use loti_core::wire::{NodeId, Timestamp};

use crate::values::Place;
use control::{ABORTED, Answer, Call, ControlReply, Refusal};
use recording::Recording;
use telling::Telling;

/// Past this many, datagrams wait in the kernel, which drops what it cannot hold.
const QUEUE: usize = 256;

pub struct Daemon {
    node: Node,
    udp: Udp,
    store: Store,
    capture: Option<Recording>,
    /// The files that no backup may replace.
    own_files: Vec<PathBuf>,
    verbose: bool,
    inbox: Inbox,
    arrivals: Receiver<Incoming>,
    waiting: BTreeMap<QueryId, (Sender<Answer>, Telling)>,
    /// Replies that are held until what they report is on disk.
    replies: Vec<(Sender<Answer>, Answer)>,
    /// Lines for the log, held in the same way.
    notes: Vec<String>,
    /// Content that waits for its turn.
    unpublished: VecDeque<(Sender<Answer>, Vec<u8>)>,
    peers: BTreeMap<NodeId, Peer>,
    /// The peers and routes of the last start that gave any by flags, as stored lines.
    flags: Vec<String>,
    /// A restore that is under way holds a clone.
    restoring: Arc<()>,
    /// What a restore has made unneeded.
    discarded: Vec<(Store, History)>,
    troubles: log::Troubles,
    must_commit: bool,
    stopping: bool,
    last_warning: Option<Instant>,
}

/// A neighbor, as the operator named it.
struct Peer {
    place: Place,
    /// The addresses that the peer's name had at the last lookup.
    found: Vec<SocketAddr>,
    /// `None` while a lookup is under way.
    next_lookup: Option<Instant>,
}

enum Incoming {
    /// From where, to which address of this host, and the payload.
    Datagram(SocketAddr, Option<IpAddr>, Vec<u8>),
    Call(Call),
    Task(Task),
}

/// What another thread has the daemon's own thread do.
type Task = Box<dyn FnOnce(&mut Daemon, Timestamp) + Send>;

/// How other threads reach the daemon.
#[derive(Clone)]
struct Inbox(Sender<Incoming>);

impl Inbox {
    /// Tells whether the daemon still runs.
    fn send(&self, incoming: Incoming) -> bool {
        self.0.send(incoming).is_ok()
    }

    /// A view of the node's records as they are now.
    fn history(&self) -> Option<History> {
        let (reply, replied) = bounded(1);
        self.send(Incoming::Task(Box::new(move |daemon, _| {
            _ = reply.send(daemon.node.history().clone())
        })));
        replied.recv().ok()
    }

    /// Has the daemon do `task`. Gives the outcome once that is on disk.
    fn ask(
        &self,
        task: impl FnOnce(&mut Daemon, Timestamp) -> ControlReply + Send + 'static,
    ) -> ControlReply {
        let (reply, replied) = bounded(1);
        self.send(Incoming::Task(Box::new(|daemon, now| {
            let outcome = task(daemon, now);
            daemon.replies.push((reply, Answer::Now(outcome)));
        })));
        match replied.recv() {
            Ok(Answer::Now(outcome)) => outcome,
            _ => Err(Refusal::new(ABORTED, "the node is stopping")),
        }
    }
}

impl Daemon {
    pub fn new(node: Node, udp: Udp, store: Store, own_files: Vec<PathBuf>, verbose: bool) -> Self {
        let (inbox, arrivals) = bounded(QUEUE);
        Self {
            node,
            udp,
            store,
            own_files,
            verbose,
            inbox: Inbox(inbox),
            arrivals,
            capture: None,
            waiting: BTreeMap::new(),
            replies: Vec::new(),
            notes: Vec::new(),
            must_commit: false,
            stopping: false,
            last_warning: None,
            unpublished: VecDeque::new(),
            peers: BTreeMap::new(),
            flags: Vec::new(),
            restoring: Arc::new(()),
            discarded: Vec::new(),
            troubles: log::Troubles::default(),
        }
    }
}
